/* Uses the loader in two ways that are safe only if dlsym takes no lock but its own. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t listing, may_end;

/* As threadpoolctl does, whose callback waits for Python's lock. */
static int wait_in_callback(struct dl_phdr_info *info, size_t size, void *data) {
    sem_post(&listing);
    sem_wait(&may_end);
    return info && size && !data;
}

static void *list(void *unused) {
    dl_iterate_phdr(wait_in_callback, NULL);
    return unused;
}

static void *look_up_for_ever(void *library) {
    for (;;)
        dlsym(library, "hipDeviceSynchronize");
    return NULL;
}

static int call_by_name(void *library) {
    return ((int (*)(void))dlsym(library, "hipDeviceSynchronize"))();
}

int main(int argc, char **argv) {
    void *library = dlopen(argv[argc - 1], RTLD_NOW | RTLD_GLOBAL);
    pthread_t thread;
    int failures = 0;
    alarm(30);
    if (strcmp(argv[1], "listing") == 0) {
        pthread_create(&thread, NULL, list, NULL);
        sem_wait(&listing);
        failures = call_by_name(library) + call_by_name(RTLD_DEFAULT);
        sem_post(&may_end);
    } else {
        pthread_create(&thread, NULL, look_up_for_ever, library);
        for (int i = 0; i < 200; i++) {
            int status;
            if (fork() == 0) {
                alarm(10);
                _exit(call_by_name(library));
            }
            wait(&status);
            failures += status != 0;
        }
    }
    printf("%d failures\n", failures);
    fflush(stdout);
    _exit(0);
}
