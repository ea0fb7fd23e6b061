/* Calls MPI from known lines, in the ways that a compiler hides them. It is also valid C++. Rank 1 comes late once. */
#include <mpi.h>
#include <unistd.h>

static inline __attribute__((always_inline)) void inlined(int *value) {
    MPI_Bcast(value, 1, MPI_INT, 0, MPI_COMM_WORLD); /* line of inlined */
}

__attribute__((noinline)) static void last(void) {
    MPI_Barrier(MPI_COMM_WORLD); /* line of last */
}

__attribute__((noinline)) static void before_last(int rank) {
    usleep(rank == 1 ? 300000 : 0);
    last();
}

int main(int argc, char **argv) {
    int rank, sum = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < 3; i++)
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* line of loop */
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);     /* line of once */
    inlined(&sum);
    before_last(rank);
#ifdef __cplusplus
    MPI::COMM_WORLD.Reduce(&rank, &sum, 1, MPI::INT, MPI::SUM, 0); /* line of binding */
#endif
    MPI_Finalize();
    return 0;
}
