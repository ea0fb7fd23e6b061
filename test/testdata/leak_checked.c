/* Ends while two threads run, which LeakSanitizer must then be able to stop with ptrace. */
#include <pthread.h>
#include <unistd.h>

static void *spin(void *unused) {
    for (volatile int running = 1; running;)
        continue;
    return unused;
}

int main(void) {
    pthread_t thread;
    for (int i = 0; i < 2; i++)
        pthread_create(&thread, NULL, spin, NULL);
    return usleep(150000);
}
