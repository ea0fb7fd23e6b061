/* Uses files in the way that its argument names. files_test.go knows the bytes. */
#define _GNU_SOURCE
#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

static char data[1 << 16];
/* The compiler cannot know this, and so uses the checking forms of calls. */
static volatile size_t hundred = 100;

static int create(const char *path) {
    int fd = open(path, O_RDWR | O_CREAT, 0644);
    assert(fd >= 0);
    return fd;
}

static void put(int fd, size_t count) {
    assert(write(fd, data, count) == (ssize_t)count);
}

static void posix(void) {
    struct iovec halves[] = {{data, 50}, {data, 50}};
    struct stat status;
    int fd = create("plain");
    put(fd, 100);
    assert(pwrite(fd, data, 100, 100) + writev(fd, halves, 2) + pwritev(fd, halves, 2, 300) == 300);
    assert(fsync(fd) + fdatasync(fd) + flock(fd, LOCK_EX) + fstat(fd, &status) + lseek(fd, 0, SEEK_SET) == 0);
    assert(read(fd, data, hundred) + pread(fd, data, hundred, 0) + readv(fd, halves, 2) + preadv(fd, halves, 2, 350) == 350);
    int copy = creat("copy", 0644);
    assert(sendfile(copy, fd, &(off_t){0}, 70) == 70);
    assert(close(copy) + close(fd) + stat("./sub/../plain", &status) == -1);
    assert(unlink("./plain") == 0);

    assert(mkdir("a", 0755) + mkdir("b", 0755) + chdir("a") == 0);
    put(create("same"), 1);
    put(openat(open("../b", O_RDONLY), "same", O_WRONLY | O_CREAT, 0644), 2);
    assert(chdir("..") == 0);
    put(1, 30);
    put(dup(1), 3);
}

static void not_files(void) {
    int ends[2];
    assert(pipe(ends) == 0);
    put(ends[1], 8);
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    put(ends[1], 8);
    put(eventfd(0, 0), 8);
    assert(mkfifo("fifo", 0644) == 0);
    put(create("fifo"), 8);
    put(create("/dev/null"), 8);
    assert(read(open("/proc/self/stat", O_RDONLY), data, 8) == 8);
}

static void streams(void) {
    FILE *out = fopen("text", "w");
    for (int i = 0; i < 10000; i++) {
        fprintf(out, "%4d %.2f", i, 0.25);
        putc_unlocked('\n', out);
    }
    fwrite(data, 1, sizeof data, out);
    fclose(out);
    FILE *in = fopen("text", "r");
    int number;
    double share;
    assert(fscanf(in, "%d %lf", &number, &share) == 2 && share == 0.25);
    while (getc(in) != EOF) {
    }
    fclose(in);
    fputws(L"wide", fopen("wide", "w"));
    fputs("flushed at exit", fopen("unclosed", "w"));
    printf("before");
    assert(freopen("reopened", "w", stdout));
    printf("and after");
}

/* Each file has the descriptor of the one before it. */
static void reuse(void) {
    int fd = create("first"), other = create("second"), ends[2];
    put(fd, 1);
    dup2(other, fd);
    put(fd, 2);
    closefrom(fd);
    assert(syscall(SYS_open, "third", O_WRONLY | O_CREAT, 0644) == fd);
    put(fd, 3);

    pid_t child = vfork();
    if (!child) {
        close(fd);
        put(create("of-the-child"), 1);
        _exit(0);
    }
    waitpid(child, NULL, 0);
    put(fd, 30);

    syscall(SYS_close, fd);
    assert(pipe(ends) == 0 && ends[0] == fd);
    if (!fork()) {
        usleep(300000);
        put(ends[1], 1000);
        put(create("forked"), 4);
        _exit(0);
    }
    assert(read(fd, data, 1000) == 1000);
    wait(NULL);

    syscall(SYS_close, fd);
    assert(syscall(SYS_open, "unseen", O_WRONLY | O_CREAT, 0644) == fd);
    for (int i = 0; i < 2000; i++)
        put(fd, 1);
}

static void write_named(const char *format, unsigned first, unsigned second) {
    char path[64];
    snprintf(path, sizeof path, format, first, second);
    int fd = create(path);
    put(fd, 10);
    close(fd);
    unlink(path);
}

static void many(void) {
    char folder[32];
    for (unsigned i = 0; i < 500; i++)
        write_named("out.%u.h5", i, 0);
    for (unsigned i = 0; i < 40; i++) {
        snprintf(folder, sizeof folder, "class%u", i);
        mkdir(folder, 0755);
        for (unsigned j = 0; j < 20; j++)
            write_named("class%u/image_%u.jpeg", i, j);
    }
    mkdir("hashed", 0755);
    for (unsigned i = 0; i < 2000; i++)
        write_named("hashed/%08x%08x", i * 2654435761u, i * 2246822519u);
    put(create("result"), 77);
}

int main(int argc, char **argv) {
    const char *names[] = {"posix", "not-files", "streams", "reuse", "many"};
    void (*ways[])(void) = {posix, not_files, streams, reuse, many};
    for (size_t i = 0; argc > 1 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[1], names[i]) == 0)
            ways[i]();
    }
}
