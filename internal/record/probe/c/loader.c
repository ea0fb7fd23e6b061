/* Keeps a table of the loaded objects.
 *
 * The obvious way to list them, dl_iterate_phdr, takes a lock that programs hold during their own callbacks, and
 * that glibc leaves locked in the child of a fork. So the probe walks the loader's list itself, under the other
 * lock of the loader, which dlopen and dlsym take and fork resets. It does so only at the start, and where the
 * program is in one of those two calls anyway. No order of locks arises that the program would not have had. */
#include "probe.h"

#include <dlfcn.h>
#include <sys/mman.h>

/* Before 2.34 these are in libdl.so.2, under these versions. musl lacks the second. */
__asm__(".symver dlsym, dlsym@GLIBC_2.2.5");
__asm__(".symver dladdr1, dladdr1@GLIBC_2.3.3");
#pragma weak dladdr1

extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

struct object *objects;
size_t object_count;
static size_t capacity;

static const struct link_map *first_map;
static size_t headers_offset;

/* The private part of a link_map has had these three fields in a row since glibc 2.0. */
struct map_headers {
    const Elf64_Phdr *headers;
    word entry;
    uint16_t count;
};

static const struct map_headers *headers_of(const struct link_map *map, size_t offset) {
    return (const struct map_headers *)((const char *)map + offset);
}

/* Where those fields lie differs between releases, so they are looked for in the probe's own link_map. */
bool find_loader(void) {
    enum { MOST_OFFSET = 1024 };
    Dl_info info;
    struct link_map *own = NULL;
    if (!dladdr1 || !dladdr1(stubs, &info, (void **)&own, RTLD_DL_LINKMAP) || !own)
        return false;
    const void *own_headers = (const char *)&__ehdr_start + __ehdr_start.e_phoff;
    for (size_t offset = sizeof *own; !headers_offset && offset < MOST_OFFSET; offset += sizeof(word)) {
        if (headers_of(own, offset)->headers == own_headers && headers_of(own, offset)->count == __ehdr_start.e_phnum)
            headers_offset = offset;
    }
    first_map = own;
    while (first_map->l_prev)
        first_map = first_map->l_prev;
    return headers_offset != 0;
}

static bool make_room(size_t count) {
    if (count < capacity)
        return true;
    size_t more = capacity ? 2 * capacity : 128;
    struct object *larger = map_private(more * sizeof *objects);
    if (!larger)
        return false;
    struct object *smaller = objects;
    if (smaller)
        memcpy(larger, smaller, capacity * sizeof *objects);
    STORE(objects, larger);
    if (smaller)
        munmap(smaller, capacity * sizeof *objects);
    capacity = more;
    return true;
}

static void read_mapped(struct object *object, const struct link_map *map) {
    const struct map_headers *fields = headers_of(map, headers_offset);
    read_object(object, map, fields->headers, fields->count);
}

static void load_object(struct object *object, const struct link_map *map) {
    read_mapped(object, map);
    note_runtime(object);
    note_file_functions(object);
    note_openmp(object);
    note_module(object);
}

static void forget_object(const struct object *object) {
    forget_runtime(object);
    forget_module(object);
}

void reload_object(struct object *object) {
    forget_object(object);
    load_object(object, object->map);
}

/* One library may have been closed and another opened, with a link_map, a base and a dynamic section at the very same
 * addresses. Only their contents tell them apart, which takes too long to check unless symbols are about to be read. */
void check_objects(void) {
    for (struct object *object = objects; object < objects + object_count; object++) {
        struct object current;
        read_mapped(&current, object->map);
        if (memcmp(&current, object, offsetof(struct object, stage)) != 0)
            reload_object(object);
    }
}

static bool is_same(const struct object *object, const struct link_map *map) {
    const struct map_headers *fields = headers_of(map, headers_offset);
    return object->map == map && object->base == map->l_addr && object->dynamic == map->l_ld &&
           object->headers == fields->headers && object->header_count == fields->count;
}

/* The loader only appends to its list and removes from it, so one pass through both lists finds what has changed. */
static void update_objects(void) {
    size_t old_count = object_count;
    size_t next_old = 0;
    size_t count = 0;
    /* The child of a fork that comes meanwhile starts afresh. */
    STORE(object_count, 0);
    for (const struct link_map *map = first_map; map; map = map->l_next) {
        while (next_old < old_count && !is_same(&objects[next_old], map))
            forget_object(&objects[next_old++]);
        if (next_old < old_count) {
            if (count != next_old)
                objects[count] = objects[next_old];
            next_old++;
        } else if (make_room(count)) {
            load_object(&objects[count], map);
        } else {
            ADD(shared->hooks_missed, 1);
            break;
        }
        count++;
    }
    while (next_old < old_count)
        forget_object(&objects[next_old++]);
    STORE(object_count, count);
}

struct object *object_at(word address) {
    for (size_t i = 0; i < object_count; i++) {
        if (object_holds(&objects[i], address) && segment_at(&objects[i], PT_LOAD, address))
            return &objects[i];
    }
    return NULL;
}

static __thread struct {
    void (*work)(void *);
    void *argument;
    bool running;
} job;

/* dlsym runs an indirect function's resolver with the lock held. That is the only way to take it. */
static void nothing(void) {}
__attribute__((used)) static void (*resolve_by_working(void))(void) {
    if (job.running && job.work) {
        update_objects();
        job.work(job.argument);
        job.work = NULL;
    }
    return nothing;
}
EXPORTED void rankprof_locked(void) __attribute__((ifunc("resolve_by_working")));

void with_objects(void (*work)(void *), void *argument) {
    if (job.running) /* dlsym may allocate, and an allocator may call dlsym */
        return;
    int saved = errno;
    job.running = true;
    job.work = work;
    job.argument = argument;
    if (!dlsym(RTLD_DEFAULT, "rankprof_locked"))
        ADD(shared->hooks_missed, 1);
    job.running = false;
    errno = saved;
}
