/* Does what its arguments say, and writes down all that it observes. Some actions take a block, between [ and ].
 * Its journal is descriptor 20, so that actions are free to change the lower ones. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { JOURNAL = 20, MOST_WORDS = 1024 };

#define SAY(...) dprintf(JOURNAL, __VA_ARGS__)
#define IS(name) (strcmp(action, name) == 0)

int hipDeviceSynchronize(void);
int hipLaunchHostFunc(void *stream, void (*function)(void *), void *data);

struct block {
    char **first, **end;
};

static void run(struct block block);

static char *self;
static void *plugin;
static int caught[NSIG], values[NSIG];
static pthread_mutex_t program_lock = PTHREAD_MUTEX_INITIALIZER;

static int number(struct block *rest) { return atoi(*rest->first++); }

static struct block inner(struct block *rest) {
    struct block block = {++rest->first, NULL};
    for (int depth = 1; depth; rest->first++)
        depth += (**rest->first == '[') - (**rest->first == ']');
    block.end = rest->first - 1;
    return block;
}

static void rest_for(int milliseconds) {
    struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&time, &time) != 0)
        continue;
}

static void await(pid_t child) {
    int status = -1;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    SAY("child ended with %d\n", status);
}

/* Threads */

static void *run_thread(void *block) {
    run(*(struct block *)block);
    return NULL;
}

static int under_lock(struct dl_phdr_info *info, size_t size, void *data) {
    pthread_mutex_lock(&program_lock);
    pthread_mutex_unlock(&program_lock);
    return !info || !size || data;
}

struct noise {
    const char *action;
    int stop;
};

static void *make_noise(void *argument) {
    struct noise *noise = argument;
    const char *action = noise->action;
    while (!__atomic_load_n(&noise->stop, __ATOMIC_ACQUIRE)) {
        if (IS("lookups"))
            dlsym(RTLD_DEFAULT, "hipDeviceSynchronize");
        else if (IS("listing"))
            dl_iterate_phdr(under_lock, NULL);
        else if (IS("calls"))
            hipDeviceSynchronize();
        sched_yield();
    }
    return NULL;
}

static void run_beside(const char *action, struct block block) {
    struct noise noise = {action, 0};
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, make_noise, &noise);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    run(block);
    __atomic_store_n(&noise.stop, 1, __ATOMIC_RELEASE);
    if (!error)
        pthread_join(thread, NULL);
}

/* Processes */

static void execute(const char *action, struct block block) {
    char *args[MOST_WORDS] = {self}, line[16 * MOST_WORDS] = "exec", *bare[] = {NULL};
    memcpy(args + 1, block.first, (size_t)(block.end - block.first) * sizeof *args);
    for (char **arg = args; *arg; arg++)
        sprintf(line + strlen(line), " '%s'", *arg);
    pid_t child;
    if (IS("execv"))
        execv(self, args);
    else if (IS("execvpe"))
        execvpe(self, args, environ);
    else if (IS("execle"))
        execle("/bin/sh", "sh", "-c", line, "a", "b", "c", "d", NULL, environ);
    else if (IS("exec-bare"))
        execve(self, args, bare);
    else if (IS("system"))
        SAY("system gave %d\n", system(line));
    else if (IS("spawn") && posix_spawn(&child, self, NULL, NULL, args, environ) == 0)
        await(child);
    else if (IS("vfork") && (child = vfork()) == 0)
        _exit(execve(self, args, environ));
    else if (IS("vfork"))
        await(child);
}

/* The child goes on when the process that was started first has ended. */
static void leave_behind(struct block block) {
    if (fork() != 0)
        return;
    setsid();
    char path[64];
    sprintf(path, "/proc/%s/exe", getenv("TOP"));
    while (access(path, F_OK) == 0)
        rest_for(2);
    run(block);
    _exit(0);
}

/* Signals */

static void count(int signal, siginfo_t *info, void *context) {
    (void)context;
    values[signal] += info->si_code == SI_QUEUE ? info->si_value.sival_int : 0;
    __atomic_fetch_add(&caught[signal], 1, __ATOMIC_RELEASE);
}

static void handle(int signal) { sigaction(signal, &(struct sigaction){.sa_sigaction = count, .sa_flags = SA_SIGINFO}, NULL); }

static void mask(int how, int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    pthread_sigmask(how, &set, NULL);
}

/* A helper sends the signal as an outsider would: to the process that was started first, or to its group. */
static void be_signalled(const char *action, int signal) {
    pid_t top = atoi(getenv("TOP"));
    handle(signal);
    mask(SIG_UNBLOCK, signal);
    int times = signal >= SIGRTMIN ? 3 : 1, wanted = caught[signal] + times;
    pid_t helper = fork();
    for (int i = 0; !helper && i < times; i++) {
        if (IS("queued"))
            sigqueue(top, signal, (union sigval){.sival_int = 7});
        else
            kill(IS("to-group") ? -top : top, signal);
    }
    if (!helper)
        _exit(0);
    while (__atomic_load_n(&caught[signal], __ATOMIC_ACQUIRE) < wanted)
        rest_for(1);
    rest_for(150); /* for a duplicate */
    await(helper);
}

static void show_signals(void) {
    sigset_t blocked, pending;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    sigpending(&pending);
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction action = {0};
        sigaction(signal, NULL, &action);
        int kind = action.sa_handler == SIG_DFL ? 0 : action.sa_handler == SIG_IGN ? 1 : 2;
        if (kind || sigismember(&blocked, signal) || caught[signal])
            SAY("signal %d: action %d, blocked %d, pending %d, caught %d, values %d\n", signal, kind,
                sigismember(&blocked, signal), sigismember(&pending, signal), caught[signal], values[signal]);
    }
}

static int signal_action(const char *action, struct block *rest) {
    if (IS("handle"))
        handle(number(rest));
    else if (IS("ignore"))
        signal(number(rest), SIG_IGN);
    else if (IS("block"))
        mask(SIG_BLOCK, number(rest));
    else if (IS("unblock"))
        mask(SIG_UNBLOCK, number(rest));
    else if (IS("raise"))
        raise(number(rest));
    else if (IS("to-process") || IS("to-group") || IS("queued"))
        be_signalled(action, number(rest));
    else if (IS("signals"))
        show_signals();
    else
        return 0;
    return 1;
}

/* Limits and descriptors */

static void limit(int resource, int value) {
    struct rlimit now;
    getrlimit(resource, &now);
    now.rlim_cur = (rlim_t)value * (resource == RLIMIT_NOFILE ? 1 : 1 << 20);
    setrlimit(resource, &now);
}

static void show_state(void) {
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit now;
        getrlimit(resource, &now);
        SAY("%ld ", (long)now.rlim_cur);
    }
    SAY("slack %d\nopen:", prctl(PR_GET_TIMERSLACK));
    for (int fd = 0; fd < 300; fd++) {
        if (fcntl(fd, F_GETFD) >= 0)
            SAY(" %d/%d/%o", fd, fcntl(fd, F_GETFD), fcntl(fd, F_GETFL));
    }
    SAY("\nany child: %d\n", waitpid(-1, NULL, WNOHANG) >= 0);
}

/* Takes every descriptor for a block, which thus finds none. */
static void run_without_descriptors(struct block block) {
    int taken[MOST_WORDS], count = 0;
    while (count < MOST_WORDS && (taken[count] = fcntl(JOURNAL, F_DUPFD_CLOEXEC, 0)) >= 0)
        count++;
    SAY("took %d descriptors\n", count);
    run(block);
    while (count)
        close(taken[--count]);
}

static void transfer(void) {
    enum { SIZE = 8 << 20 };
    int ends[2];
    char *data = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return;
    pid_t sender = fork();
    if (!sender)
        _exit(send(ends[1], data, SIZE, 0) != SIZE);
    struct iovec whole = {data, SIZE};
    SAY("received %zd\n", recvmsg(ends[0], &(struct msghdr){.msg_iov = &whole, .msg_iovlen = 1}, MSG_WAITALL));
    await(sender);
    close(ends[0]);
    close(ends[1]);
    munmap(data, SIZE);
}

static int descriptor_action(const char *action, struct block *rest) {
    char text[6] = "";
    if (IS("nofile"))
        limit(RLIMIT_NOFILE, number(rest));
    else if (IS("fsize"))
        limit(RLIMIT_FSIZE, number(rest));
    else if (IS("stack"))
        limit(RLIMIT_STACK, number(rest));
    else if (IS("memory"))
        limit(RLIMIT_AS, number(rest));
    else if (IS("close"))
        close(number(rest));
    else if (IS("dup"))
        dup2(JOURNAL, number(rest));
    else if (IS("open"))
        SAY("opened %d\n", open("/dev/null", O_RDONLY));
    else if (IS("read"))
        SAY("read %zd: %s\n", read(0, text, sizeof text - 1), text);
    else if (IS("write"))
        SAY("wrote %zd\n", write(1, "out\n", 4));
    else if (IS("state"))
        show_state();
    else if (IS("exhausted"))
        run_without_descriptors(inner(rest));
    else if (IS("transfer"))
        transfer();
    else
        return 0;
    return 1;
}

/* The loader, and calls that the probe sees */

static void jump_back(void *place) { longjmp(*(jmp_buf *)place, 1); }
static void switch_back(void *context) { setcontext(context); }

static void leave_calls(void) {
    jmp_buf place;
    ucontext_t context;
    volatile int switched = 0;
    if (!setjmp(place))
        hipLaunchHostFunc(NULL, jump_back, &place);
    getcontext(&context);
    if (!switched++)
        hipLaunchHostFunc(NULL, switch_back, &context);
    SAY("came back\n");
}

static void look_up(const char *name) {
    pthread_mutex_lock(&program_lock);
    int found = 0;
    for (int i = 0; i < 200; i++)
        found = dlsym(RTLD_DEFAULT, name) != NULL;
    pthread_mutex_unlock(&program_lock);
    hipDeviceSynchronize();
    SAY("%s: %d, error %d\n", name, found, dlerror() != NULL);
}

static int loader_action(const char *action, struct block *rest) {
    errno = EDOM;
    if (IS("call"))
        SAY("call gave %d, errno kept %d\n", hipDeviceSynchronize(), errno == EDOM);
    else if (IS("jump"))
        leave_calls();
    else if (IS("lookup"))
        look_up(*rest->first++);
    else if (IS("load")) {
        plugin = dlopen(*rest->first++, RTLD_LAZY);
        SAY("answer %d\n", plugin ? ((int (*)(void))dlsym(plugin, "answer"))() : -1);
    } else if (IS("unload")) {
        SAY("unloaded %d\n", plugin && dlclose(plugin) == 0);
        plugin = NULL;
    } else
        return 0;
    return 1;
}

static void run(struct block rest) {
    while (rest.first < rest.end) {
        const char *action = *rest.first++;
        pthread_t thread;
        struct block block;
        if (signal_action(action, &rest) || descriptor_action(action, &rest) || loader_action(action, &rest))
            continue;
        if (IS("exit"))
            exit(number(&rest));
        if (IS("become")) /* the rest of the arguments are a command */
            _exit(execvp(*rest.first, rest.first));
        block = inner(&rest);
        if (IS("thread")) {
            if (pthread_create(&thread, NULL, run_thread, &block) == 0)
                pthread_join(thread, NULL);
        } else if (IS("lookups") || IS("listing") || IS("calls")) {
            run_beside(action, block);
        } else if (IS("fork")) {
            pid_t child = fork();
            if (!child) {
                run(block);
                _exit(0);
            }
            await(child);
        } else if (IS("daemon")) {
            leave_behind(block);
        } else {
            execute(action, block);
        }
    }
}

int main(int argc, char **argv) {
    self = argv[0];
    if (fcntl(JOURNAL, F_GETFD) < 0) {
        char top[16];
        sprintf(top, "%d", getpid());
        setenv("TOP", top, 1);
        dup2(1, JOURNAL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    }
    run((struct block){argv + 1, argv + argc});
    return 0;
}
