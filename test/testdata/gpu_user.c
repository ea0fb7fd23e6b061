/* gpu_user SCENARIO [COUNT]: calls the stand-in in the ways that programs call GPU libraries. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    uint32_t x, y, z;
} dim3;
typedef struct {
    char bytes[128];
} ncclUniqueId;

int hipDeviceSynchronize(void), hipMemcpy(void *, const void *, size_t, int), hipLaunchHostFunc(void *, void (*)(void *), void *);
int hipMemcpy2D(void *, size_t, const void *, size_t, size_t, size_t, int), hipLaunchKernel(const void *, dim3, dim3, void **, size_t, void *);
int ncclCommInitRank(void **, int, ncclUniqueId, int), ncclAllReduce(const void *, void *, size_t, int, int, void *, void *);
int roctxRangePushA(const char *), roctxRangePop(void);
uint64_t roctxRangeStartA(const char *);
void roctxRangeStop(uint64_t), roctxMarkA(const char *), listen_to_markers(void (*)(void *));

static int count;
static pthread_barrier_t together;
static jmp_buf escape;
int (*stored_pointer)(void) = hipDeviceSynchronize;

static void *synchronize(void *wait) {
    for (int i = 0; i < count; i++)
        assert(hipDeviceSynchronize() == 0);
    if (wait)
        pthread_barrier_wait(&together);
    return NULL;
}

static void call_inside(void *unused) {
    if (!setjmp(escape))
        longjmp(escape, 1);
    synchronize(unused);
}

static void jump_out(void *unused) { longjmp(escape, !unused); }

static void arguments(void) {
    void *comm;
    ncclUniqueId id = {{1}};
    id.bytes[127] = 2;
    errno = EDOM;
    assert(hipMemcpy((void *)1, (void *)2, (size_t)5 << 32, 4) == 0 && errno == EDOM);
    assert(hipMemcpy2D((void *)1, 64, (void *)2, 64, 10, 3, 4) == 0);
    assert(hipLaunchKernel((void *)1, (dim3){2, 3, 4}, (dim3){5, 6, 7}, NULL, 8, (void *)9) == 0);
    assert(ncclCommInitRank(&comm, 8, id, 3) == 0);
    assert(ncclAllReduce((void *)1, (void *)2, 1000, 9, 0, comm, (void *)9) == 0);
    assert(stored_pointer() == 0 && hipDeviceSynchronize() == 0);
    assert(stored_pointer == hipDeviceSynchronize && (void *)stored_pointer == dlsym(RTLD_DEFAULT, "hipDeviceSynchronize"));
}

static void *numbered_ranges(void *wait) {
    if (wait)
        pthread_barrier_wait(&together);
    for (int i = 0; i < count; i++) {
        char name[512];
        snprintf(name, sizeof name, "numbered %d %.*s", i, i % 2 * 200, (char *)memset((char[200]){0}, '<', 200));
        roctxRangePushA(name), roctxRangePop();
    }
    return NULL;
}

static void ranges(void) {
    uint64_t whole = roctxRangeStartA("=whole\033[2J run");
    for (int i = 0; i < 3; i++) {
        assert(roctxRangePushA("step") == 0 && roctxRangePushA("solve") == 1);
        usleep(20000);
        assert(roctxRangePop() == 1 && roctxRangePop() == 0);
    }
    roctxRangeStop(whole);
    numbered_ranges(NULL);
}

static void nested_ranges(void) {
    for (int i = 0; i < count; i++)
        roctxRangePushA("nested");
    synchronize(NULL);
    for (int i = 0; i < count; i++)
        roctxRangePop();
    roctxRangePushA("left open");
    if (fork() == 0)
        _exit(roctxRangePop());
    wait(NULL);
    usleep(30000);
}

static void mark_again(void *unused) {
    static int depth;
    if (++depth < count)
        roctxMarkA(unused);
}

/* A tool that listens to markers makes calls of its own, and leaves a marker without returning. */
static void markers(void) {
    listen_to_markers(call_inside);
    roctxMarkA(NULL);
    listen_to_markers(jump_out);
    if (!setjmp(escape))
        roctxMarkA(NULL);
    listen_to_markers(mark_again);
    roctxMarkA(NULL);
}

static void communicators(void) {
    void *comm;
    ncclUniqueId id = {{1}};
    id.bytes[127] = 2;
    for (int i = 0; i < count; i++)
        assert(ncclCommInitRank(&comm, 8, id, 3) == 0);
}

static void threads(int number, int at_once, void *(*work)(void *)) {
    pthread_t all[number];
    pthread_barrier_init(&together, NULL, number);
    for (int i = 0; i < number; i++) {
        assert(pthread_create(&all[i], NULL, work, at_once ? &together : NULL) == 0);
        if (!at_once)
            pthread_join(all[i], NULL);
    }
    for (int i = 0; i < number && at_once; i++)
        pthread_join(all[i], NULL);
}

static void children(char **argv) {
    synchronize(NULL);
    pid_t child = fork();
    synchronize(NULL);
    if (child == 0)
        execl(argv[0], argv[0], "loop", argv[2], NULL);
    int status;
    assert(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char **argv) {
    const char *scenario = argv[1];
    count = argc > 2 ? atoi(argv[2]) : 0;
    if (!strcmp(scenario, "arguments"))
        arguments();
    if (!strcmp(scenario, "ranges"))
        ranges();
    if (!strcmp(scenario, "racing-ranges"))
        threads(4, 1, numbered_ranges);
    if (!strcmp(scenario, "nested-ranges"))
        nested_ranges();
    if (!strcmp(scenario, "markers"))
        markers();
    if (!strcmp(scenario, "communicators"))
        communicators();
    if (!strcmp(scenario, "threads"))
        threads(300, 1, synchronize);
    if (!strcmp(scenario, "short-threads"))
        threads(600, 0, synchronize);
    if (!strcmp(scenario, "children"))
        children(argv);
    if (!strcmp(scenario, "nested"))
        hipLaunchHostFunc(NULL, call_inside, NULL);
    if (!strcmp(scenario, "longjmp") && !setjmp(escape))
        hipLaunchHostFunc(NULL, jump_out, NULL);
    if (!strcmp(scenario, "loop") || !strcmp(scenario, "longjmp"))
        synchronize(NULL);
    for (int i = 0; !strcmp(scenario, "paced") && i < 20; i++)
        synchronize(NULL), usleep(50000);
    puts("done");
    return 0;
}
