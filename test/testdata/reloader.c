/* reloader PLUGIN...: a thread for each plugin opens, calls and closes it, over and over. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static void *reload(void *path) {
    long sum = 0;
    for (int i = 0; i < 200; i++) {
        void *plugin = dlopen(path, RTLD_LAZY | RTLD_LOCAL | (i % 2 ? RTLD_DEEPBIND : 0));
        sum += ((int (*)(void))dlsym(plugin, "answer"))();
        dlclose(plugin);
    }
    return (void *)sum;
}

int main(int argc, char **argv) {
    pthread_t threads[argc];
    long total = 0;
    for (int i = 1; i < argc; i++)
        pthread_create(&threads[i], NULL, reload, argv[i]);
    for (int i = 1; i < argc; i++) {
        void *sum;
        pthread_join(threads[i], &sum);
        total += (long)sum;
    }
    printf("%ld\n", total);
    return 0;
}
