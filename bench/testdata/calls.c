/* calls              only loads MPI.
 * calls N            prints the thread's CPU nanoseconds for each of N calls of MPI_Allreduce.
 * calls N memory     prints the bytes of private memory of the rank and of its supervisor's processes. */
#include <glob.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static double thread_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static FILE *open_proc(int pid, const char *name) {
    char path[128];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    FILE *file = fopen(path, "r");
    if (!file) {
        perror(path);
        exit(1);
    }
    return file;
}

/* Proportional shares count a page once over the processes that map it. Program text is left out:
 * all ranks of a node share it. */
static long private_bytes(int pid) {
    FILE *file = open_proc(pid, "smaps_rollup");
    char line[256];
    long total = 0, kib;
    while (fgets(line, sizeof line, file)) {
        if (sscanf(line, "Pss_Anon: %ld", &kib) == 1 || sscanf(line, "Pss_Shmem: %ld", &kib) == 1)
            total += kib * 1024;
    }
    fclose(file);
    return total;
}

static long with_supervisor(void) {
    char pattern[64];
    glob_t lists;
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/children", getppid());
    long total = private_bytes(getppid());
    int found_self = 0;
    if (glob(pattern, 0, NULL, &lists) != 0)
        exit(1);
    for (size_t i = 0; i < lists.gl_pathc; i++) {
        FILE *children = fopen(lists.gl_pathv[i], "r");
        for (int child; children && fscanf(children, "%d", &child) == 1; found_self |= child == getpid())
            total += private_bytes(child);
    }
    if (!found_self)
        exit(1);
    return total;
}

int main(int argc, char **argv) {
    if (argc < 2)
        return 0;
    MPI_Init(&argc, &argv);
    int calls = atoi(argv[1]);
    double start = thread_nanoseconds();
    for (int i = 0, sum; i < calls; i++)
        MPI_Allreduce(&i, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (argc > 2)
        printf("%ld\n", getenv("RANKPROF_SHARED") ? with_supervisor() : private_bytes(getpid()));
    else
        printf("%f\n", (thread_nanoseconds() - start) / calls);
    return MPI_Finalize();
}
