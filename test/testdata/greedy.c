/* Starts threads until its user may have no more, works on until the file "stop" exists, and notes SIGUSR1 in the file "signalled". */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int hipDeviceSynchronize(void);

static volatile sig_atomic_t signalled;

static void note(int number) {
    signalled = number;
    close(open("signalled", O_WRONLY | O_CREAT, 0666));
}

static void *idle(void *unused) {
    for (;;)
        pause();
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    signal(SIGUSR1, note);
    FILE *pid = fopen("pid", "w");
    for (int round = 0; round < 100 || access("stop", F_OK) != 0; round++) {
        for (int i = 0; i < 500 && pthread_create(&thread, &small, idle, NULL) == 0; i++)
            continue;
        if (round == 0)
            fprintf(pid, "%d\n", getpid()), fclose(pid);
        if (round < 100)
            hipDeviceSynchronize();
        usleep(5000);
    }
    printf("finished after signal %d\n", signalled);
    return 7;
}
