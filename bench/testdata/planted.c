/* Carries out a generated job for real.
 *
 *   planted SCRIPT     one rank, under Open MPI
 *   planted rival N    keeps the Nth core busy
 *
 * A line of the script is a simulator.Op with its rank; diagnosis_real.go writes them. FUNCTIONS lists the names that
 * they may have. Each becomes a real function that can do any operation itself, so stacks, call sites and regions have
 * the job's names and no helper's. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { NOBODY = -1, ANYONE = -2, ASK_TAG = 70, ANSWER_TAG = 71 };
enum { MOST_RANKS = 4, MOST_THREADS = 8, MOST_COMMS = 64, MOST_REQUESTS = 4096, MOST_OPS = 20000, BLOCK = 1 << 20 };

#define KINDS                                                                                                        \
    K(compute) K(sleep) K(write) K(read) K(region) K(deal) K(ask) K(listen) K(join) K(MPI_Init_thread) K(MPI_Finalize) \
    K(MPI_Comm_split) K(MPI_Barrier) K(MPI_Allreduce) K(MPI_Allgather) K(MPI_Alltoall) K(MPI_Bcast) K(MPI_Reduce)     \
    K(MPI_Gather) K(MPI_Iallreduce) K(MPI_Send) K(MPI_Recv) K(MPI_Sendrecv) K(MPI_Isend) K(MPI_Irecv) K(MPI_Waitall)
#define K(name) DO_##name,
enum kind { KINDS };
#undef K

struct op {
    enum kind kind;
    void (*function)(const struct op *);
    int is_in_step;
    long ns, bytes;
    int comm, peer, from, tag, first_task, task_count, threads;
    long thread_ns[MOST_THREADS];
    char path[64];
};

static struct op ops[MOST_OPS], tasks[MOST_OPS];
static int op_count, task_count, rank, pending;
static MPI_Comm comms[MOST_COMMS];
static MPI_Request requests[MOST_REQUESTS];
static pthread_t listener;
/* Nothing is done with the data, but for the number of a task. Open receives have a place each. */
static double sent[MOST_RANKS * MOST_BYTES / 8], received[MOST_RANKS * MOST_BYTES / 8];
static char block[BLOCK] __attribute__((aligned(4096)));

static void fail(const char *what, const char *which) {
    fprintf(stderr, "planted: %s %s\n", what, which);
    exit(1);
}

static long now(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec * 1000000000L + t.tv_nsec;
}

static int peer_of(int peer) { return peer == NOBODY ? MPI_PROC_NULL : peer == ANYONE ? MPI_ANY_SOURCE : peer; }

#define COMPUTE(ns)                                                                  \
    for (long end = now(CLOCK_THREAD_CPUTIME_ID) + (ns); now(CLOCK_THREAD_CPUTIME_ID) < end;) \
        for (volatile int i = 0; i < 20000; i++)

#define SLEEP(ns) nanosleep(&(struct timespec){(ns) / 1000000000, (ns) % 1000000000}, NULL)

/* Goes to the disk until the time is up. A read must bypass the cache for that. */
#define USE_FILE(op, call)                                                              \
    long end = now(CLOCK_MONOTONIC) + op->ns;                                           \
    int file = open(op->path, O_RDWR | O_CREAT | O_DIRECT | O_DSYNC, 0600);             \
    if (file < 0 || (lseek(file, 0, SEEK_END) == 0 && write(file, block, BLOCK) < 0))   \
        fail("cannot use", op->path);                                                   \
    while (now(CLOCK_MONOTONIC) < end)                                                  \
        if (call(file, block, BLOCK, 0) < 0) fail("cannot use", op->path);              \
    close(file)

#define DEAL(op)                                                                                          \
    int size;                                                                                             \
    MPI_Comm_size(comm, &size);                                                                           \
    for (int dealt = 0; dealt < op->task_count + size - 1; dealt++) {                                     \
        MPI_Status status;                                                                                \
        MPI_Recv(received, count, MPI_DOUBLE, MPI_ANY_SOURCE, ASK_TAG, comm, &status);                    \
        sent[0] = dealt < op->task_count ? op->first_task + dealt : NOBODY;                               \
        COMPUTE(dealt < op->task_count ? op->ns : 0);                                                     \
        MPI_Send(sent, count, MPI_DOUBLE, status.MPI_SOURCE, ANSWER_TAG, comm);                           \
    }

/* A region's threads sleep, since they outnumber the cores. */
#define PERFORM(op)                                                                                                   \
    MPI_Comm comm = comms[op->comm];                                                                                  \
    int count = (op->bytes + 7) / 8, peer = peer_of(op->peer), level;                                                 \
    switch (op->kind) {                                                                                               \
    case DO_compute: COMPUTE(op->ns); break;                                                                          \
    case DO_sleep: SLEEP(op->ns); break;                                                                              \
    case DO_write: { USE_FILE(op, pwrite); break; }                                                                   \
    case DO_read: { USE_FILE(op, pread); break; }                                                                     \
    case DO_region:                                                                                                   \
        _Pragma("omp parallel num_threads(op->threads)") SLEEP(op->thread_ns[omp_get_thread_num()]);                  \
        break;                                                                                                        \
    case DO_deal: { DEAL(op) break; }                                                                                 \
    case DO_ask:                                                                                                      \
        MPI_Send(sent, count, MPI_DOUBLE, 0, ASK_TAG, comm);                                                          \
        MPI_Recv(received, count, MPI_DOUBLE, 0, ANSWER_TAG, comm, MPI_STATUS_IGNORE);                                \
        break;                                                                                                        \
    case DO_listen: MPI_Recv(&level, 1, MPI_INT, 0, op->tag, comm, MPI_STATUS_IGNORE); break;                         \
    case DO_join: pthread_join(listener, NULL); break;                                                                \
    case DO_MPI_Init_thread: MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level); break;                         \
    case DO_MPI_Finalize: MPI_Finalize(); break;                                                                      \
    case DO_MPI_Comm_split: MPI_Comm_split(MPI_COMM_WORLD, op->comm, rank, &comms[op->comm]); break;                  \
    case DO_MPI_Barrier: MPI_Barrier(comm); break;                                                                    \
    case DO_MPI_Allreduce: MPI_Allreduce(sent, received, count, MPI_DOUBLE, MPI_SUM, comm); break;                    \
    case DO_MPI_Allgather: MPI_Allgather(sent, count, MPI_DOUBLE, received, count, MPI_DOUBLE, comm); break;          \
    case DO_MPI_Alltoall: MPI_Alltoall(sent, count, MPI_DOUBLE, received, count, MPI_DOUBLE, comm); break;            \
    case DO_MPI_Bcast: MPI_Bcast(received, count, MPI_DOUBLE, peer, comm); break;                                     \
    case DO_MPI_Reduce: MPI_Reduce(sent, received, count, MPI_DOUBLE, MPI_SUM, peer, comm); break;                    \
    case DO_MPI_Gather: MPI_Gather(sent, count, MPI_DOUBLE, received, count, MPI_DOUBLE, peer, comm); break;          \
    case DO_MPI_Iallreduce:                                                                                           \
        MPI_Iallreduce(sent, received, count, MPI_DOUBLE, MPI_SUM, comm, &requests[pending++]);                       \
        break;                                                                                                        \
    case DO_MPI_Send: MPI_Send(sent, op->bytes, MPI_BYTE, peer, op->tag, comm); break;                                \
    case DO_MPI_Recv: MPI_Recv(received, op->bytes, MPI_BYTE, peer, op->tag, comm, MPI_STATUS_IGNORE); break;         \
    case DO_MPI_Sendrecv:                                                                                             \
        MPI_Sendrecv(sent, op->bytes, MPI_BYTE, peer, op->tag, received, op->bytes, MPI_BYTE, peer_of(op->from),      \
                     op->tag, comm, MPI_STATUS_IGNORE);                                                               \
        break;                                                                                                        \
    case DO_MPI_Isend: MPI_Isend(sent, op->bytes, MPI_BYTE, peer, op->tag, comm, &requests[pending++]); break;        \
    case DO_MPI_Irecv:                                                                                                \
        MPI_Irecv(received + op->tag * count, op->bytes, MPI_BYTE, peer, op->tag, comm, &requests[pending++]);        \
        break;                                                                                                        \
    case DO_MPI_Waitall:                                                                                              \
        MPI_Waitall(pending, requests, MPI_STATUSES_IGNORE);                                                          \
        pending = 0;                                                                                                  \
        break;                                                                                                        \
    }

/* A function that is given another's operation calls that one. So advance_step stands between main and the rest. */
#define X(name)                                                        \
    __attribute__((noipa)) static void name(const struct op *op) {     \
        if (op->function != name) {                                    \
            op->function(op);                                          \
            return;                                                    \
        }                                                              \
        PERFORM(op)                                                    \
    }
FUNCTIONS
#undef X

static void describe(struct op *op, const char *kind, const char *function) {
    int is_known = 0;
#define K(name) \
    if (strcmp(kind, #name) == 0) op->kind = DO_##name, is_known = 1;
    KINDS
#define X(name) \
    if (strcmp(function, #name) == 0) op->function = name;
    FUNCTIONS
    if (!is_known) fail("unknown operation", kind);
    if (!op->function && strcmp(function, "main") != 0) fail("unknown function", function);
}

static void read_script(const char *path) {
    FILE *script = fopen(path, "r");
    if (!script) fail("cannot read", path);
    char kind[64], function[64], caller[64];
    int owner;
    for (struct op op = {0};
         fscanf(script, "%d %63s %63s %63s %ld %ld %d %d %d %d %d %d %63s %d", &owner, kind, function, caller, &op.ns,
                &op.bytes, &op.comm, &op.peer, &op.from, &op.tag, &op.first_task, &op.task_count, op.path,
                &op.threads) == 14;
         op = (struct op){0}) {
        for (int i = 0; i < op.threads; i++)
            if (i == MOST_THREADS || fscanf(script, "%ld", &op.thread_ns[i]) != 1) fail("bad threads in", path);
        if (op_count == MOST_OPS || task_count == MOST_OPS) fail("too many operations in", path);
        describe(&op, kind, function);
        op.is_in_step = strcmp(caller, "main") != 0;
        if (owner == rank) ops[op_count++] = op;
        if (owner == ANYONE) tasks[task_count++] = op;
    }
    if (!feof(script)) fail("a bad line in", path);
    fclose(script);
}

static void *run_listener(void *op) {
    listen_for_stop(op);
    return NULL;
}

static void be_rival(int core) {
    cpu_set_t allowed, chosen;
    CPU_ZERO(&chosen);
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && core-- == 0) CPU_SET(cpu, &chosen);
    if (sched_setaffinity(0, sizeof chosen, &chosen) != 0) fail("has no core", "to take");
    alarm(60); /* in case nobody ends it */
    for (;;) {
    }
}

int main(int argc, char **argv) {
    if (argc == 3) be_rival(atoi(argv[2]));
    if (argc != 2 || !getenv("OMPI_COMM_WORLD_RANK")) fail("usage:", "mpirun planted SCRIPT, or planted rival CORE");
    rank = atoi(getenv("OMPI_COMM_WORLD_RANK"));
    comms[0] = MPI_COMM_WORLD;
    read_script(argv[1]);
    for (struct op *op = ops; op < ops + op_count; op++) {
        if (op->kind == DO_listen) {
            pthread_create(&listener, NULL, run_listener, op);
        } else if (op->kind == DO_ask) {
            for (advance_step(op); received[0] != NOBODY; advance_step(op)) advance_step(&tasks[(int)received[0]]);
        } else if (op->is_in_step) {
            advance_step(op);
        } else if (op->function) {
            op->function(op);
        } else {
            PERFORM(op)
        }
    }
}
