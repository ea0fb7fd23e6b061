/* A library that uses its own copy of HIP, from its constructor on. */
#define _GNU_SOURCE
#include <dlfcn.h>

int hipDeviceSynchronize(void);

static int at_load;

__attribute__((constructor)) static void load(void) { at_load = hipDeviceSynchronize(); }

int answer(void) {
    int (*by_name)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "hipDeviceSynchronize");
    return at_load * 100 + hipDeviceSynchronize() * 10 + (by_name ? by_name() : 0);
}
