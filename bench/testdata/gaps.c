/* Reads the clock for two seconds of CPU time, and prints the nanoseconds that interruptions took from it.
 * Longer gaps are other programs' turns. The stack is deep enough that a sample copies all it can. */
#include <stdio.h>
#include <time.h>

static long long now(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec * 1000000000LL + t.tv_nsec;
}

int main(void) {
    volatile char ballast[32 << 10];
    long long stolen = 0;
    for (unsigned i = 0; i < sizeof ballast; i++)
        ballast[i] = 0;
    while (now(CLOCK_THREAD_CPUTIME_ID) < 2000000000LL) {
        long long before = now(CLOCK_MONOTONIC);
        for (int i = 0; i < 1000000; i++) {
            long long after = now(CLOCK_MONOTONIC), gap = after - before;
            stolen += gap > 500 && gap < 200000 ? gap : 0;
            before = after;
        }
    }
    printf("%lld\n", stolen);
    return ballast[0];
}
