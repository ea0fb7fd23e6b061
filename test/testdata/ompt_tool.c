/* A tool of the user's, which prints where each region was begun. The numbers are those of OpenMP 5's omp-tools.h. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

enum { PARALLEL_BEGIN = 3 };

static void on_begin(void *task, void *frame, void *region, unsigned threads, int flags, const char *caller) {
    Dl_info info = {0};
    dladdr(caller, &info);
    printf("%u threads at %s+%#lx\n", threads, info.dli_fname, caller - (const char *)info.dli_fbase);
}

static int initialise(void *(*look_up)(const char *), int device, void *data) {
    int (*set_callback)(int, void *) = look_up("ompt_set_callback");
    return set_callback(PARALLEL_BEGIN, on_begin);
}

static void finalise(void *data) {}

void *ompt_start_tool(unsigned version, const char *runtime) {
    static void *tool[3] = {initialise, finalise};
    return tool;
}
