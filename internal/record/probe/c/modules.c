/* Tells which program or library holds an address, in the middle of a call.
 *
 * The table of objects needs the loader's lock, which a call must not take. So what a site needs of each object is
 * copied here, under that lock, and read without any. An entry is used again once its library is gone. Its generation
 * is even while it is free or being written, and a reader trusts a copy only if the generation has stayed the same. */
#include "sites.h"

#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_MODULES = 4096, LONGEST_PATH = 1024 };

struct module {
    uint32_t generation;
    uint32_t home; /* 0 until it is asked for, as is the role */
    enum role role;
    const struct link_map *map;
    const Elf64_Phdr *headers;
    size_t header_count;
    word low, high;
    uint64_t checksum; /* of the headers */
};

static struct module modules[MAX_MODULES];
static uint32_t module_count, free_modules;

/* The kernel tries the address, in a futex call that wakes and moves nobody. */
bool is_readable(word address) {
    int saved = errno;
    word place = address & ~(word)3;
    long result = syscall(SYS_futex, place, (long)FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, place, 0L);
    bool can_be_read = result == 0 || errno != EFAULT;
    errno = saved;
    return can_be_read;
}

static uint64_t checksum_of(const Elf64_Phdr *headers, size_t count) {
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum = sum * 131 + headers[i].p_vaddr + (headers[i].p_memsz << 24);
    return sum;
}

/* Returns the length of the object's absolute path, or 0. */
static size_t copy_path(const struct object *object, char *path) {
    const char *name = object->map->l_name;
    if (!name[0] && getauxval(AT_BASE)) {
        ssize_t length = readlink("/proc/self/exe", path, LONGEST_PATH);
        return length > 0 && length < LONGEST_PATH ? (size_t)length : 0;
    }
    if (!name[0]) /* the loader was run as a command */
        name = program_invocation_name;
    long folder = name[0] == '/' ? 0 : syscall(SYS_getcwd, path, (long)LONGEST_PATH);
    size_t length = strlen(name);
    if (folder < 0 || (size_t)folder + length > LONGEST_PATH)
        return 0;
    if (folder)
        path[folder - 1] = '/';
    memcpy(path + folder, name, length);
    return (size_t)folder + length;
}

__attribute__((noinline)) static uint32_t intern_library(const struct object *object) {
    int saved = errno;
    char path[LONGEST_PATH];
    size_t length = copy_path(object, path);
    errno = saved;
    size_t build_size = 0;
    const void *build = build_id_of(object, &build_size);
    uint32_t build_id = intern_place(PLACE_TEXT, build, build_size, 1);
    return length && build_id ? intern_place(PLACE_LIBRARY, path, length, build_id) : 0;
}

static struct module *free_module(void) {
    for (uint32_t i = 0; free_modules && i < module_count; i++) {
        if (modules[i].generation % 2 == 0) {
            free_modules--;
            return &modules[i];
        }
    }
    if (module_count == MAX_MODULES)
        return NULL;
    STORE(module_count, module_count + 1);
    return &modules[module_count - 1];
}

void note_module(struct object *object) {
    struct module *module = object->low < object->high ? free_module() : NULL;
    object->module = module;
    if (!module)
        return;
    const char *name = object->map->l_name;
    /* A relative path means something only until the program changes its folder. */
    module->home = name[0] != '/' && strchr(name, '/') ? intern_library(object) : 0;
    module->role = 0;
    module->map = object->map;
    module->headers = object->headers;
    module->header_count = object->header_count;
    module->low = object->low;
    module->high = object->high;
    module->checksum = checksum_of(object->headers, object->header_count);
    STORE(module->generation, module->generation + 1);
    note_python(object);
}

void forget_module(const struct object *object) {
    struct module *module = object->module;
    if (!module || module->generation % 2 == 0)
        return;
    STORE(module->generation, module->generation + 1);
    free_modules++;
    forget_python(object);
    forget_sites(module->low, module->high);
}

/* The probe learns that a library was closed only when the next one starts. Code that it never sees start, such as
 * that of a compiler in the program, may lie there meanwhile. */
static bool is_still_loaded(const struct module *module) {
    return is_readable((word)module->headers) && is_readable((word)(module->headers + module->header_count) - 1) &&
           checksum_of(module->headers, module->header_count) == module->checksum;
}

/* The address must be that of code which this thread is running, so that its library stays. */
bool read_module(word address, struct object *object) {
    for (uint32_t i = 0, count = LOAD(module_count); i < count; i++) {
        uint32_t generation = LOAD(modules[i].generation);
        struct module module = modules[i];
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (generation % 2 == 0 || address < module.low || address >= module.high ||
            LOAD(modules[i].generation) != generation || !is_still_loaded(&module))
            continue;
        read_object(object, module.map, module.headers, module.header_count);
        object->module = &modules[i];
        return segment_at(object, PT_LOAD, address) != NULL;
    }
    return false;
}

enum role role_of(const struct object *object) {
    if (!LOAD(object->module->role))
        STORE(object->module->role, find_role(object));
    return LOAD(object->module->role);
}

/* Returns the id of a module's file among the places, or 0. */
uint32_t home_of(const struct object *object) {
    if (!LOAD(object->module->home))
        STORE(object->module->home, intern_library(object));
    return LOAD(object->module->home);
}
