/* Uses files where a wrapper could do harm, and prints what it saw, which is the same in every run. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static int create(const char *path) {
    return open(path, O_RDWR | O_CREAT | O_TRUNC, 0640);
}

#define SHOW(call) (errno = 4242, show(#call, (long)(call)))
static void show(const char *call, long result) {
    printf("%s = %ld, errno %d\n", call, result, errno);
}

static void errors(void) {
    const char *volatile wild = (const char *)8, *volatile none = NULL;
    static char long_path[9000];
    struct stat status;
    memset(long_path, 'x', sizeof long_path - 1);
    SHOW(create("file"));
    SHOW(fstat(3, &status) + (status.st_mode & 0777));
    SHOW(write(3, "abc", 3));
    SHOW(write(3, wild, 3));
    SHOW(write(-1, "abc", 3));
    SHOW(write(1 << 30, "abc", 3));
    SHOW(lseek(3, 0, SEEK_CUR));
    SHOW(open(wild, O_RDONLY));
    SHOW(open(wild, O_TMPFILE));
    SHOW(open(none, O_RDONLY));
    SHOW(open(long_path, O_RDONLY));
    SHOW(openat(77, "file", O_RDONLY));
    SHOW(stat("absent", &status));
    SHOW(fopen("absent", "r"));
    SHOW(fcntl(3, F_DUPFD, 9));
    SHOW(close(3));
    SHOW(close(3));
    long_path[200] = '\0';
    for (int depth = 0; depth < 4; depth++) {
        SHOW(mkdir(long_path, 0755) + chdir(long_path));
        SHOW(write(create("deep"), "abc", 3));
    }
    SHOW((void *)write == dlsym(RTLD_DEFAULT, "write"));
    printf("%g %g %g %d\n", 0.5, 1.5, 2.5, 3);
}

static int of_handler;
static sigjmp_buf back;
static volatile sig_atomic_t handled;

static void write_in_handler(int number) {
    int saved = errno;
    close(open("by-name", O_WRONLY | O_CREAT, 0644));
    assert(write(of_handler, &number, 1) == 1);
    handled++;
    errno = saved;
}

/* The handler's stack lies above the frames that it interrupts. */
static void handlers(void) {
    char stack[1 << 14];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = write_in_handler, .sa_flags = SA_ONSTACK | SA_RESTART}, NULL);
    of_handler = create("of-handler");
    int fd = create("file");
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (int i = 0; i < 50000; i++)
        assert(pwrite(fd, "ab", 2, 0) == 2);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    SHOW(lseek(of_handler, 0, SEEK_CUR) == handled);
}

static void jump_back(int number) {
    siglongjmp(back, number);
}

static void *wait_for_lock(void *unused) {
    fcntl(create("lock"), F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK});
    return unused;
}

static void leaving(void) {
    SHOW(fcntl(create("lock"), F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}));
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, wait_for_lock, NULL);
    usleep(20000);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    SHOW(result == PTHREAD_CANCELED);
    signal(SIGALRM, jump_back);
    if (!sigsetjmp(back, 1)) {
        ualarm(20000, 0);
        wait_for_lock(NULL);
    }
    SHOW(pwrite(create("file"), "abc", 3, 0));
}

static void *churn(void *path) {
    for (int i = 0; i < 200; i++) {
        FILE *stream = fopen(path, "a");
        fputs("ab", stream);
        fclose(stream);
    }
    return NULL;
}

static void threads(void) {
    pthread_t all[48];
    for (int i = 0; i < 48; i++)
        pthread_create(&all[i], NULL, churn, i % 2 ? "file" : "other");
    for (int i = 0; i < 48; i++)
        pthread_join(all[i], NULL);
    SHOW(unlink("file") + unlink("other"));
}

static void bare_fork(void) {
    int fd = create("file"), status;
    SHOW(write(fd, "abc", 3));
    if (syscall(SYS_fork) == 0)
        _exit(write(fd, "de", 2));
    wait(&status);
    SHOW(status);
}

static void filtered(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_readlink, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    SHOW(write(create("file"), "abc", 3));
    SHOW(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    SHOW(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}));
    SHOW(write(create("later"), "abc", 3));
}

int main(int argc, char **argv) {
    const char *names[] = {"errors", "handlers", "leaving", "threads", "bare-fork", "filtered"};
    void (*ways[])(void) = {errors, handlers, leaving, threads, bare_fork, filtered};
    system("rm -rf xxx*");
    for (size_t i = 0; argc > 1 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[1], names[i]) == 0)
            ways[i]();
    }
}
