/* Points each object's imports of traced functions at stubs. The loader has already chosen, or will
 * still choose, every target, so scopes, versions, weak symbols and other preloads work as without us. */
#include "probe.h"

#include <dlfcn.h>
#include <sys/mman.h>

/* Before 2.34 dlsym is in libdl.so.2, under this version. */
__asm__(".symver dlsym, dlsym@GLIBC_2.2.5");

enum { PAGE = 4096 };

struct scan {
    size_t position, skipped;
    struct object program;
};

static int protection_at(const struct object *object, word address) {
    const Elf64_Phdr *segment = segment_at(object, PT_LOAD, address);
    if (!segment)
        return PROT_NONE;
    /* The loader protects whole pages of the RELRO range, rounding both of its ends down. */
    if (segment_at(object, PT_GNU_RELRO, address | (PAGE - 1)))
        return PROT_READ;
    return (segment->p_flags & PF_R ? PROT_READ : 0) | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
           (segment->p_flags & PF_X ? PROT_EXEC : 0);
}

static bool overwrite(const struct object *object, const word *place, word value) {
    int protection = protection_at(object, (word)place);
    void *page = (void *)((word)place & -(word)PAGE);
    bool locked = !(protection & PROT_WRITE);
    if (protection == PROT_NONE || (locked && mprotect(page, PAGE, protection | PROT_WRITE) != 0)) {
        ADD(shared->hooks_missed, 1);
        return false;
    }
    STORE(*(word *)place, value);
    if (locked)
        mprotect(page, PAGE, protection);
    return true;
}

/* The loader resolves this entry at its first call, and would overwrite the stub with the result.
 * With the relocation pointed at the binding, the result becomes the stub's target instead. */
static void patch_lazy(const struct object *object, const Elf64_Rela *relocation, word *slot, const struct call *call) {
    struct binding *binding = lazy_binding(call, slot);
    if (!binding)
        return;
    binding->plt_index = (word)(relocation - object->plt_relocations);
    binding->target = *slot;
    if (overwrite(object, &relocation->r_offset, (word)&binding->target - object->base))
        overwrite(object, slot, stub_of(binding));
}

/* Fortran bindings call the C library by its profiling names. Timing them there gives C handles and
 * the C spelling for all three Fortran interfaces. */
static bool is_fortran_binding(const struct object *object) {
    return symbol_in(object, "mpi_barrier_") || symbol_in(object, "mpi_barrier_f08_");
}

static const struct call *imported_call(const struct object *object, const Elf64_Sym *symbol, bool is_program) {
    const char *name = object->strings + symbol->st_name;
    if (symbol->st_shndx != SHN_UNDEF)
        return NULL;
    if (name[0] != 'P' || strncmp(name, "PMPI_", 5) != 0)
        return find_call(name);
    /* A program with its own MPI_ wrappers linked in reaches the library by these names alone. */
    return is_fortran_binding(object) || (is_program && symbol_in(object, name + 1)) ? find_call(name + 1) : NULL;
}

static void patch_relocation(const struct scan *scan, const struct object *object, const Elf64_Rela *relocation) {
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
    if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && (type != R_X86_64_64 || relocation->r_addend))
        return;
    bool is_program = object->low == scan->program.low;
    const struct call *call = imported_call(object, &object->symbols[ELF64_R_SYM(relocation->r_info)], is_program);
    word *slot = (word *)(object->base + relocation->r_offset);
    if (!call || !object_holds(object, (word)slot) || (word)slot % sizeof(word))
        return;
    word target = *slot;
    bool unrelocated = object->base && object_holds(object, target + object->base);
    if (!target || unrelocated || binding_at(target))
        return;
    if (object_holds(object, target)) {
        if (type == R_X86_64_JUMP_SLOT)
            patch_lazy(object, relocation, slot, call);
    } else if (!object_holds(&scan->program, target)) {
        /* An address in the program leads through the program's own imports, which are patched. */
        overwrite(object, slot, stub_for(call, target));
    }
}

static int patch_object(struct dl_phdr_info *info, size_t size, void *data) {
    (void)size;
    struct scan *scan = data;
    struct object object;
    if (scan->position == 0)
        read_object(info, &scan->program);
    if (scan->position++ < scan->skipped || !read_object(info, &object) || object_holds(&object, (word)stubs))
        return 0;
    note_library(&object, info->dlpi_name);
    for (size_t i = object.relative_count; object.data_relocations && i < object.data_count; i++)
        patch_relocation(scan, &object, &object.data_relocations[i]);
    for (size_t i = 0; object.plt_relocations && i < object.plt_count; i++)
        patch_relocation(scan, &object, &object.plt_relocations[i]);
    return 0;
}

static int read_loads(struct dl_phdr_info *info, size_t size, void *loads) {
    (void)size;
    *(uint64_t *)loads = info->dlpi_adds;
    return 1;
}

static uint64_t loads_so_far(void) {
    uint64_t loads = 0;
    dl_iterate_phdr(read_loads, &loads);
    return loads;
}

static int count_object(struct dl_phdr_info *info, size_t size, void *count) {
    (void)info, (void)size;
    ++*(size_t *)count;
    return 0;
}

/* A look-up can come from inside the loader, while objects are not yet relocated, so what it has
 * seen is scanned once more before constructors run. */
static uint64_t loads_patched[2];
static __thread enum occasion current_occasion;
static __thread bool patching;

static void patch_locked(void) {
    uint64_t loads = loads_so_far(), fresh = loads - loads_patched[current_occasion];
    size_t count = 0;
    dl_iterate_phdr(count_object, &count);
    /* New objects are last in the list. */
    dl_iterate_phdr(patch_object, &(struct scan){.skipped = fresh < count ? count - fresh : 0});
    STORE(loads_patched[current_occasion], loads);
    STORE(loads_patched[AT_LOOKUP], loads);
}

/* dlsym runs an indirect function's resolver with the loader's lock held. That is the only way
 * to keep other threads from loading or unloading objects during the scan. */
static void nothing(void) {}
__attribute__((used)) static void (*resolve_by_patching(void))(void) {
    if (patching)
        patch_locked();
    return nothing;
}
EXPORTED void rankprof_patch(void) __attribute__((ifunc("resolve_by_patching")));

void patch_new_objects(enum occasion occasion) {
    if (patching || loads_so_far() == LOAD(loads_patched[occasion]))
        return;
    int saved = errno;
    patching = true;
    current_occasion = occasion;
    if (!dlsym(RTLD_DEFAULT, "rankprof_patch"))
        ADD(shared->hooks_missed, 1);
    patching = false;
    errno = saved;
}
