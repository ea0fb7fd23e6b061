/* A library for ctypes. Its step spends known shares of its time in three functions, which take turns quickly. */
#include <stdlib.h>

static volatile unsigned long state;

static inline __attribute__((always_inline)) void work(int parts) {
    for (long i = parts * (20000L + rand() % 40000); i > 0; i--)
        state = state * 3 + 1;
}

__attribute__((noipa, aligned(64))) void five_tenths(void) { work(5); }
__attribute__((noipa, aligned(64))) void three_tenths(void) { work(3); }
__attribute__((noipa, aligned(64))) void two_tenths(void) { work(2); }

void step(void) {
    for (int i = 0; i < 5; i++) {
        five_tenths();
        three_tenths();
        two_tenths();
    }
}
