/* How the probe gets control, and how it finds its supervisor's shared memory. */
#include "probe.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Weak, so that a musl program can load the probe; it then stays idle. */
extern const char *gnu_get_libc_version(void) __attribute__((weak));
extern int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *) __attribute__((weak));

struct shared *shared;

/* Copied, because the program may change its environment before its next thread needs a slot. */
static char shared_path[64];

void *map_shared(size_t offset, size_t size) {
    int saved = errno;
    void *memory = NULL;
    int fd = open(shared_path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0) {
        /* The path holds a process id, which may belong to another program once the supervisor has ended. */
        uint64_t magic = 0;
        if (pread(fd, &magic, sizeof magic, 0) == sizeof magic && magic == SHARED_MAGIC)
            memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
        close(fd);
    }
    if (memory == MAP_FAILED)
        memory = NULL;
    if (memory)
        madvise(memory, size, MADV_DONTDUMP);
    errno = saved;
    return memory;
}

static void after_fork(void) {
    forget_slot();
    unlock_handles();
}

static bool attach(void) {
    static bool tried;
    if (tried || !environ)
        return shared != NULL;
    tried = true;
    const char *path = getenv(SHARED_VARIABLE);
    if (!gnu_get_libc_version || !__register_atfork || !path || strlen(path) >= sizeof shared_path)
        return false;
    strcpy(shared_path, path);
    shared = map_shared(0, sizeof *shared);
    if (!shared)
        return false;
    __register_atfork(NULL, NULL, after_fork, NULL);
    ADD(shared->processes, 1);
    return true;
}

/* Every library's start-up code calls this gprof hook if it exists: after the loader has relocated
 * the library, and before its constructors run. That gives the probe each dlopen without wrapping
 * dlopen, which would change whose RUNPATH is searched. */
EXPORTED void __gmon_start__(void);
EXPORTED void __gmon_start__(void) {
    if (attach())
        patch_new_objects(BEFORE_CONSTRUCTORS);
}

__attribute__((constructor)) static void start(int argc, char **argv) {
    if (!attach())
        return;
    int saved = errno;
    hand_over_if_launcher(argc, argv);
    count_if_stray_rank();
    patch_new_objects(BEFORE_CONSTRUCTORS);
    errno = saved;
}
