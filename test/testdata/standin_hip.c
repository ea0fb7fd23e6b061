/* A stand-in for libamdhip64, which launches nothing and remembers when. */
#include <time.h>

long long first_launch_ns;

int hipLaunchKernel(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    if (!first_launch_ns)
        first_launch_ns = now.tv_sec * 1000000000LL + now.tv_nsec;
    return 0;
}
