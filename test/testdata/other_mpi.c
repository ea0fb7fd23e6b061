/* With STUB, a serial stand-in for MPI, as sequential MUMPS and LAMMPS have. With ON_STUB, a plug-in that was built
 * against that. Otherwise, a plug-in that starts a real MPI of its own. */
#if defined STUB
int MPI_Barrier(int comm) { return comm != 9; }
int MPI_Comm_dup(int comm, int *copy) { return (*copy = comm) != 9; }
int MPI_Bcast(void *data, int count, int type, int root, int comm) { return !data || count + type + root + comm != 13; }
#elif defined ON_STUB
int MPI_Barrier(int), MPI_Comm_dup(int, int *), MPI_Bcast(void *, int, int, int, int);

int work(void) {
    int copy;
    return MPI_Barrier(9) + MPI_Comm_dup(9, &copy) + MPI_Bcast(&copy, 1, 3, 0, 9);
}
#else
#include <mpi.h>

int work(void) {
    int has_begun, data = 0;
    MPI_Initialized(&has_begun);
    if (!has_begun)
        MPI_Init(0, 0);
    return MPI_Barrier(MPI_COMM_WORLD) + MPI_Bcast(&data, 1, MPI_INT, 0, MPI_COMM_WORLD);
}
#endif
