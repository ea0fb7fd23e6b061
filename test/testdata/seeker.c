/* seeker [PLUGIN ...]: prints what it finds when it looks for MPI and HIP, which it is not linked with. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

extern int MPI_Init(int *, char ***) __attribute__((weak));
extern int hipDeviceSynchronize(void) __attribute__((weak));

static void look(const char *where, void *handle, const char *name) {
    void *found = dlsym(handle, name);
    const char *error = dlerror();
    Dl_info info = {.dli_fname = "-", .dli_sname = "-"};
    if (found)
        dladdr(found, &info);
    printf("%s %s: %s %s, %s\n", where, name, info.dli_fname, info.dli_sname, error ? error : "no error");
}

int main(int argc, char **argv) {
    printf("weak: %d %d, %s\n", MPI_Init != NULL, hipDeviceSynchronize != NULL, dlerror() ? "error" : "no error");
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_LAZY | RTLD_LOCAL);
        if (!plugin)
            return puts(dlerror());
        printf("answer: %d\n", ((int (*)(void))dlsym(plugin, "answer"))());
        look("plugin", plugin, "hipDeviceSynchronize");
        printf("by handle: %d\n", ((int (*)(void))dlsym(plugin, "hipDeviceSynchronize"))());
        look("default", RTLD_DEFAULT, "hipDeviceSynchronize");
        if (i % 3 == 0)
            dlclose(plugin);
    }
    look("default", RTLD_DEFAULT, "MPI_Init");
    look("next", RTLD_NEXT, "MPI_Init");
    look("next", RTLD_NEXT, "puts");
    return 0;
}
