/* Knows which file a descriptor stands for.
 *
 * The kernel is asked at the first use, which serves inherited and duplicated descriptors too, and its answer is
 * remembered. That is only a cache: any entry may be dropped at any time, also by a signal handler or by the child of
 * vfork. A descriptor can be closed and reused where the probe does not see it, so the kernel is asked again after
 * every long call and every few hundred brief ones. No more than those brief ones can go to the wrong file. */
#include "files.h"

#include <sys/mman.h>
#include <unistd.h>

enum { CACHED_DESCRIPTORS = 4096, CALLS_BETWEEN_CHECKS = 256 };

/* One word, so that threads can share it. */
union descriptor {
    struct {
        uint16_t file;
        uint16_t high_bits; /* of its number */
        uint32_t hash;      /* of its path */
    };
    uint64_t whole;
};

static struct {
    long process;
    union descriptor entries[CACHED_DESCRIPTORS];
    uint8_t calls[CACHED_DESCRIPTORS];
} *descriptors;

void begin_descriptors(void) {
    if (descriptors) {
        forget_descriptors();
    } else {
        descriptors = map_private(sizeof *descriptors);
        /* A child of a bare clone would write to its parent's slot. It finds all this wiped, and times nothing. */
        enum { WIPE_ON_FORK = 18 };
        if (descriptors)
            ask_kernel(SYS_madvise, (word)descriptors, sizeof *descriptors, WIPE_ON_FORK);
    }
    if (descriptors)
        descriptors->process = ask_kernel(SYS_getpid, 0, 0, 0);
}

HOT bool knows_descriptors(void) {
    return descriptors && descriptors->process;
}

/* The child of vfork has its parent's memory, and descriptors of its own. */
bool is_own_process(void) {
    return descriptors->process == ask_kernel(SYS_getpid, 0, 0, 0);
}

static HOT union descriptor cached_descriptor(int fd) {
    union descriptor entry = {.whole = LOAD(descriptors->entries[(unsigned)fd % CACHED_DESCRIPTORS].whole)};
    return entry.high_bits == (unsigned)fd / CACHED_DESCRIPTORS ? entry : (union descriptor){.whole = 0};
}

HOT uint32_t remembered_file(int fd) {
    return cached_descriptor(fd).file;
}

/* Threads may lose each other's counts, which only puts the check off. */
HOT bool is_due_for_check(int fd) {
    uint8_t *calls = &descriptors->calls[(unsigned)fd % CACHED_DESCRIPTORS];
    uint8_t count = (uint8_t)((LOAD(*calls) + 1) % CALLS_BETWEEN_CHECKS);
    STORE(*calls, count);
    return count == 0;
}

void forget_descriptor(int fd) {
    STORE(descriptors->entries[(unsigned)fd % CACHED_DESCRIPTORS].whole, 0);
}

/* Pages that were never written stay unused. */
void forget_descriptors(void) {
    for (int fd = 0; fd < CACHED_DESCRIPTORS; fd++) {
        if (LOAD(descriptors->entries[fd].whole))
            forget_descriptor(fd);
    }
}

static bool ends_with(const struct path *path, const char *text, size_t length) {
    return path->length >= length && memcmp(path->text + path->length - length, text, length) == 0;
}

static bool read_path_of(int fd, struct path *path) {
    static const char deleted[] = " (deleted)";
    char link[32] = "/proc/self/fd/";
    size_t end = sizeof "/proc/self/fd/" - 1;
    for (int rest = fd; rest >= 10; rest /= 10)
        end++;
    for (int rest = fd; link[end] != '/'; rest /= 10)
        link[end--] = (char)('0' + rest % 10);
    long length = ask_kernel(SYS_readlink, (word)link, (word)path->text, MAX_NAME_LENGTH);
    path->length = length > 0 ? (size_t)length : 0;
    if (ends_with(path, deleted, sizeof deleted - 1))
        path->length -= sizeof deleted - 1;
    return length > 0;
}

/* Sockets, pipes and terminals cannot seek. fstat would tell too, but makes a parallel file system ask its servers. */
static bool can_seek(int fd) {
    return ask_kernel(SYS_lseek, (word)fd, 0, SEEK_CUR) != -ESPIPE;
}

static enum use use_of(int fd) {
    return (ask_kernel(SYS_fcntl, (word)fd, F_GETFL, 0) & O_ACCMODE) == O_RDONLY ? LOOKED_AT : WRITTEN;
}

__attribute__((noinline)) uint32_t look_up_descriptor(int fd) {
    if (fd < 0 || !is_own_process())
        return NOT_A_FILE;
    union descriptor before = cached_descriptor(fd);
    union descriptor entry = {.file = NOT_A_FILE, .high_bits = (uint16_t)((unsigned)fd / CACHED_DESCRIPTORS)};
    struct path path;
    if (can_seek(fd)) {
        if (!read_path_of(fd, &path)) {
            forget_descriptor(fd);
            return NOT_A_FILE;
        }
        entry.hash = (uint32_t)hash_of_path(&path);
        if (before.file && before.hash == entry.hash)
            return before.file;
        uint32_t file = known_file(&path);
        entry.file = (uint16_t)(file ? file : number_file(&path, use_of(fd)));
    }
    STORE(descriptors->entries[(unsigned)fd % CACHED_DESCRIPTORS].whole, entry.whole);
    return entry.file;
}

/* Adds the parts of a given path, with its dots worked out. Links are not followed, which would ask the file system. */
static void append_parts(struct path *path, const char *given) {
    while (*given) {
        size_t length = 0;
        while (given[length] && given[length] != '/')
            length++;
        if (length == 2 && given[0] == '.' && given[1] == '.') {
            while (path->length && path->text[--path->length] != '/') {
            }
        } else if (length > 1 || (length == 1 && given[0] != '.')) {
            for (size_t i = 0; i <= length && path->length < MAX_NAME_LENGTH; i++)
                path->text[path->length++] = i ? given[i - 1] : '/';
        }
        given += length + (given[length] == '/');
    }
}

__attribute__((noinline)) uint32_t look_up_path(int folder, const char *given, enum use use) {
    struct path path;
    path.length = 0;
    if (given[0] != '/' && folder == AT_FDCWD) {
        long size = ask_kernel(SYS_getcwd, (word)path.text, MAX_NAME_LENGTH, 0);
        if (size <= 0)
            return OTHER_FILES;
        path.length = (size_t)size - 1;
    } else if (given[0] != '/' && (folder < 0 || !read_path_of(folder, &path))) {
        return NOT_A_FILE;
    }
    if (path.length == 1) /* the root */
        path.length = 0;
    append_parts(&path, given);
    uint32_t file = known_file(&path);
    return file ? file : number_file(&path, use);
}
