/* A user's own profiling wrapper. */
#include <mpi.h>
#include <stdio.h>

static int calls;

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    calls++;
    return PMPI_Allreduce(in, out, count, type, op, comm);
}

__attribute__((destructor)) static void print(void) {
    if (calls)
        printf("tool saw %d\n", calls);
}
