/* Makes and frees as many communicators as its argument says, which gives a report much to hold. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int one = 1, sum;
    MPI_Init(&argc, &argv);
    for (long i = atol(argv[1]); i > 0; i--) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
        MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, copy);
        MPI_Comm_free(&copy);
    }
    MPI_Finalize();
    puts("ok");
}
