/* Spends time where the kernel takes no samples, and prints how much: "function seconds" by its own clock.
 * The arguments are the number of steps, and the functions that each step calls. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))

static volatile double sink;
static char block[16 << 20];
static int file;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t held;

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

#define FOR(length) for (double end = seconds() + (length); seconds() < end;)

APART void compute(void) { FOR(0.02) for (int i = 0; i < 20000; i++) sink += i; }
APART void nap(void) { sink = usleep(10000); } /* about the period of sampling */
APART void doze(void) { sink = usleep(30000); }
APART void write_much(void) { FOR(0.03) sink = pwrite(file, block, sizeof block, 0); }
APART void flush(void) { FOR(0.03) sink = pwrite(file, block, 4096, 0) + fsync(file); }

APART void touch(void) {
    FOR(0.03) {
        char *pages = mmap(NULL, sizeof block, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t at = 0; at < sizeof block; at += 4096)
            pages[at] = 1;
        munmap(pages, sizeof block);
    }
}

static void *hold(void *unused) {
    for (;;) {
        pthread_barrier_wait(&held);
        pthread_mutex_lock(&lock);
        pthread_barrier_wait(&held);
        usleep(30000);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

APART void contend(void) {
    pthread_barrier_wait(&held);
    pthread_barrier_wait(&held);
    pthread_mutex_lock(&lock);
    sink = pthread_mutex_unlock(&lock);
}

static struct {
    const char *name;
    void (*function)(void);
    double seconds;
} parts[] = {{"compute", compute}, {"nap", nap}, {"doze", doze}, {"write_much", write_much},
             {"flush", flush}, {"touch", touch}, {"contend", contend}};

enum { PARTS = sizeof parts / sizeof *parts };

int main(int argc, char **argv) {
    pthread_t holder;
    file = open(".", O_TMPFILE | O_WRONLY, 0600);
    pthread_barrier_init(&held, NULL, 2);
    pthread_create(&holder, NULL, hold, NULL);
    for (int step = 0; step < atoi(argv[1]); step++)
        for (int word = 2; word < argc; word++)
            for (int i = 0; i < PARTS; i++)
                if (!strcmp(argv[word], parts[i].name)) {
                    double start = seconds();
                    parts[i].function();
                    parts[i].seconds += seconds() - start;
                }
    for (int i = 0; i < PARTS; i++)
        if (parts[i].seconds > 0)
            printf("%s %.3f\n", parts[i].name, parts[i].seconds);
    return file < 0;
}
