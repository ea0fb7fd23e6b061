/* Decides which uses of the C library's file functions lead through the probe.
 *
 * Nearly every library imports some, so patching them must be quick. While glibc alone defines a function, it is certain
 * where the loader would send a lazy entry, and the entry gets the function's one stub at once. */
#include "files.h"

#include <stdlib.h>

static struct definers {
    word in_glibc;
    /* Another tool's wrapper, or an auditor of the loader, may take the call. */
    bool is_wrapped;
    /* A library has a function of its own with that name, whose arguments may be anything. */
    bool is_ambiguous;
} definers[SYMBOL_COUNT];

/* Before glibc 2.34 both have read and its like, which work alike. */
static bool is_glibc(const struct object *object) {
    return strcmp(object->soname, "libc.so.6") == 0 || strcmp(object->soname, "libpthread.so.0") == 0;
}

void note_file_functions(const struct object *object) {
    if (is_part_of_mpi(object)) /* most of a rank's libraries, which define none */
        return;
    bool in_glibc = is_glibc(object), is_audited = in_glibc && getenv("LD_AUDIT");
    for (size_t i = 0; i < FILE_CALL_COUNT; i++) {
        struct definers *known = &definers[file_calls[i]];
        word definition = (word)symbol_in(object, calls[file_calls[i]].symbol);
        if (!definition)
            continue;
        if (in_glibc && !known->in_glibc)
            known->in_glibc = definition;
        known->is_wrapped |= !in_glibc || is_audited;
        known->is_ambiguous |= !in_glibc && !imports(object, "dlsym") && !imports(object, "dlvsym");
    }
}

word certain_file_function(const struct call *call) {
    const struct definers *known = &definers[call - calls];
    return known->is_wrapped ? 0 : known->in_glibc;
}

bool is_file_function(const struct call *call, word target) {
    const struct definers *known = &definers[call - calls];
    return target == known->in_glibc || !known->is_ambiguous;
}

/* The files that MPI's own threads use are those of its session, and its shared memory. */
bool is_part_of_mpi(const struct object *object) {
    static const char starts[][16] = {
        "mca_", "libmca_", "libopen-pal", "libopen-rte", "libprrte", "libpmix", "libpmi.", "libpmi2.", "libpals",
        "libucs.", "libuct", "libucp.", "libucm", "libfabric", "libpsm", "libhwloc",
    };
    const char *slash = strrchr(object->map->l_name, '/'), *name = slash ? slash + 1 : object->map->l_name;
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
        if (strncmp(name, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return object != &objects[0] && object->runtime && object->runtime->is_mpi;
}

/* glibc's streams reach the kernel through tables of functions, and not through imports. With those patched, printf and
 * getc cost nothing until a buffer is full or empty, and the flush at exit counts too. */
void patch_streams(const struct object *object) {
    enum { TABLE_WORDS = 21 };
    static const char tables[][16] = {"_IO_file_jumps", "_IO_wfile_jumps"};
    static const char functions[][16] = {"_IO_file_read", "_IO_file_write", "_IO_file_close"};
    for (size_t t = 0; t < sizeof tables / sizeof *tables && is_glibc(object); t++) {
        const word *table = symbol_in(object, tables[t]);
        for (size_t f = 0; table && f < sizeof functions / sizeof *functions; f++) {
            word function = (word)symbol_in(object, functions[f]);
            for (size_t i = 0; function && i < TABLE_WORDS; i++) {
                if (table[i] == function)
                    overwrite(object, &table[i], stub_for(find_call(functions[f]), function));
            }
        }
    }
}
