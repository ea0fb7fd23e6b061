/* Four threads, each with collectives on a communicator of its own. */
#include <mpi.h>
#include <pthread.h>

enum { THREADS = 4 };

static void *reduce(void *comm) {
    for (int i = 0, sum; i < 10; i++)
        MPI_Allreduce(&i, &sum, 1, MPI_INT, MPI_SUM, *(MPI_Comm *)comm);
    return NULL;
}

int main(int argc, char **argv) {
    int provided;
    MPI_Comm comms[THREADS];
    pthread_t threads[THREADS];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, reduce, &comms[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    MPI_Finalize();
    return provided != MPI_THREAD_MULTIPLE;
}
