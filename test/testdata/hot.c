/* Spends known amounts of CPU time in known places. The argument names the scene. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))

static volatile double sink;

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

#define BURN(seconds) for (double end = cpu_seconds() + (seconds); cpu_seconds() < end;) for (int i = 0; i < 200000; i++) sink += i

APART void heavy(void) { BURN(0.3); } /* line of heavy */
APART void light(void) { BURN(0.1); }
static inline __attribute__((always_inline)) void inlined(void) { BURN(0.1); }
APART void in_child(void) { BURN(0.15); }
APART void *in_thread(void *unused) { BURN(0.15); return unused; }
APART void in_handler(int number) { BURN(0.1); sink = number; }
APART int compare(const void *a, const void *b) { BURN(0.1); return a < b; }

APART void descend(int depth) {
    if (depth > 0)
        descend(depth - 1);
    else
        light();
    sink = depth;
}

APART void roomy(void) {
    volatile char array[1 << 20];
    array[0] = 1;
    BURN(0.4);
    sink = array[0];
}

/* Assembly without unwinding rules, as in BLAS kernels. */
void bare_loop(long turns);
__asm__(".text; .globl bare_loop; .type bare_loop, @function\n"
        "bare_loop: push %rbp; xor %ebp, %ebp; push %rbp; push %rbp; 1: dec %rdi; jnz 1b; add $16, %rsp; pop %rbp; ret\n"
        ".size bare_loop, . - bare_loop");

APART void call_bare(void) {
    for (double end = cpu_seconds() + 0.1; cpu_seconds() < end;)
        bare_loop(1000000);
}

APART void solve(void) {
    heavy();
    descend(100);
    inlined(); /* line of inlining */
}

APART void read_input(int descriptor) {
    char buffer[300];
    puts("reading");
    fflush(stdout);
    sink = read(descriptor, buffer, sizeof buffer); /* line of reading */
}

APART void team(void) {
#ifdef _OPENMP
#pragma omp parallel num_threads(3)
#endif
    BURN(0.15);
    sink = 0;
}

APART void early(void) { BURN(0.5); }
APART void late(void) { BURN(1.5); }
APART void *briefly(void *unused) { BURN(0.035); return unused; }

/* Works at the start, and again once its samples have thinned out: in one thread, and then in many that live briefly. */
APART void age(void) {
    early();
    sleep(10);
    late();
    for (int turn = 0; turn < 60; turn++) {
        pthread_t thread;
        pthread_create(&thread, NULL, briefly, NULL);
        pthread_join(thread, NULL);
    }
}

int main(int argc, char **argv) {
    const char *scene = argc > 1 ? argv[1] : "";
    int ends[2];
    if (!strcmp(scene, "shares")) {
        solve();
    } else if (!strcmp(scene, "awkward")) {
        signal(SIGUSR1, in_handler);
        raise(SIGUSR1);
        qsort(ends, 2, sizeof *ends, compare);
        call_bare();
    } else if (!strcmp(scene, "ageing")) {
        age();
    } else if (!strcmp(scene, "roomy")) {
        roomy();
    } else if (!strcmp(scene, "family")) {
        pthread_t thread;
        if (fork() == 0)
            return in_child(), 0;
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_join(thread, NULL);
        team();
        wait(NULL);
    } else if (!strcmp(scene, "plugin")) {
        void *library = dlopen(argv[2], RTLD_NOW);
        unlink(argv[3]);
        ((void (*)(void))dlsym(library, "heavy"))();
    } else if (!strcmp(scene, "blocked") && pipe(ends) == 0) {
        read_input(ends[0]);
    }
    return sink < 0;
}
