/* Steps of 5 ms with many calls, for argv[1] seconds. In the last tenth of that time, rank 1 has 45 ms more to do. */
#include <mpi.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

__attribute__((noinline)) static void remesh(double end) {
    do {
        for (volatile int i = 0; i < 100000; i++) {}
    } while (now() < end);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double length = atof(argv[1]), start = now(), elapsed = 0, own = 0, sum;
    while (elapsed < length) {
        usleep(5000);
        for (int i = 0; i < 1000; i++) MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF);
        if (rank == 1 && elapsed > 0.9 * length) remesh(now() + 0.045);
        own = now() - start;
        MPI_Allreduce(&own, &elapsed, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
