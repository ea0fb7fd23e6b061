/* A time-stepping loop in which one rank has three times the work of the others. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

enum { STEPS = 30, SLOW_RANK = 2, HALO = 4096 };

/* Sleeping stands for computing, so that the example behaves alike on any number of cores. */
static void compute(long milliseconds) {
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

int main(int argc, char **argv) {
    static double sent[HALO], received[HALO];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double residual = 0;
    for (int step = 1; step <= STEPS; step++) {
        MPI_Sendrecv(sent, HALO, MPI_DOUBLE, (rank + 1) % size, 0, received, HALO, MPI_DOUBLE, (rank + size - 1) % size, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        compute(rank == SLOW_RANK % size ? 90 : 30);
        double own = 1.0 / step;
        MPI_Allreduce(&own, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("residual %.3f after %d steps on %d ranks\n", residual, STEPS, size);
    MPI_Finalize();
    return 0;
}
