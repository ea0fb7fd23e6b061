/* Makes the calls that a stop or a signal would disturb, for some seconds each, and fails if one is disturbed. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EXPECT(condition) do if (!(condition)) { printf("line %d: not %s (errno %d)\n", __LINE__, #condition, errno); exit(1); } while (0)

enum { SIZE = 1 << 20 };
static unsigned char out[SIZE], in[SIZE];
static double seconds;
static volatile sig_atomic_t handled;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

#define REPEAT for (double end = now() + seconds; now() < end;)

static void count(int number) { handled += number > 0; }

static void waits(void) {
    int poller = epoll_create1(0), ends[2];
    struct epoll_event event;
    sigset_t none;
    sigemptyset(&none);
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1}, sizeof(struct timeval));
    for (double end = now() + 2 * seconds; now() < end;) {
        for (int i = 0; i < 100; i++)
            EXPECT(sigtimedwait(&none, NULL, &(struct timespec){0, 1000}) < 0 && errno == EAGAIN);
        EXPECT(epoll_wait(poller, &event, 1, 1) == 0);
        EXPECT(recv(ends[0], in, 1, 0) < 0 && errno == EAGAIN);
        EXPECT(nanosleep(&(struct timespec){0, 1000}, NULL) == 0);
    }
}

static void transfers(int is_socket) {
    int ends[2], status;
    EXPECT((is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) == 0);
    if (fork() == 0) {
        close(ends[1]);
        for (ssize_t at = 0, got; (got = is_socket ? recv(ends[0], in, SIZE, MSG_WAITALL) : read(ends[0], in, SIZE - at)); at = (at + got) % SIZE)
            EXPECT(got > 0 && (!is_socket || got == SIZE) && !memcmp(in, out + at, got));
        exit(0);
    }
    close(ends[0]);
    struct iovec parts[] = {{out, 1000}, {out, 0}, {out + 1000, SIZE / 2 - 1000}, {out + SIZE / 2, SIZE / 2}};
    REPEAT {
        EXPECT(write(ends[1], out, SIZE) == SIZE);
        EXPECT(writev(ends[1], parts, 4) == SIZE);
        EXPECT(!is_socket || send(ends[1], out, SIZE, 0) == SIZE);
        EXPECT(!is_socket || sendmsg(ends[1], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 4}, 0) == SIZE);
    }
    close(ends[1]);
    EXPECT(wait(&status) > 0 && status == 0);
}

static void *brief(void *unused) {
    for (double end = now() + 0.03; now() < end;)
        continue;
    return unused;
}

int main(int argc, char **argv) {
    seconds = argc > 1 ? atof(argv[1]) : 0.2;
    for (int i = 0; i < SIZE; i++)
        out[i] = i % 251;
    waits();
    transfers(0);
    transfers(1);
    int zero = open("/dev/zero", O_RDONLY), sent = 0;
    REPEAT EXPECT(read(zero, in, SIZE) == SIZE && getrandom(in, SIZE / 8, 0) == SIZE / 8);
    signal(SIGRTMIN, count);
    REPEAT sent += raise(SIGRTMIN) == 0;
    EXPECT(handled == sent);
    pthread_t thread;
    REPEAT EXPECT(pthread_create(&thread, NULL, brief, NULL) == 0 && pthread_join(thread, NULL) == 0);
    return 42;
}
