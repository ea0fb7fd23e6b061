/* hangs SCENARIO: on 4 ranks, a job that never ends. */
#include <mpi.h>
#include <string.h>
#include <unistd.h>

static const char *scenario;

static int is(const char *name) { return strcmp(scenario, name) == 0; }

__attribute__((noinline)) int read_input(void) {
    int ends[2], value = 0;
    return pipe(ends) == 0 && read(ends[0], &value, sizeof value) > 0;
}

/* Rank 0 has had its message from rank 1, which has gone on. That from rank 3 never comes. */
static void half_an_exchange(int rank) {
    int values[2];
    MPI_Request requests[2];
    if (rank == 1)
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Irecv(&values[0], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(&values[1], 1, MPI_INT, 3, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    pause();
}

int main(int argc, char **argv) {
    int rank, value = 0, sum;
    MPI_Comm team;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    scenario = argv[1];
    for (int i = 0; i < 3; i++)
        MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (is("missing") && rank == 3)
        value = read_input();
    if (is("mismatch") && rank == 1)
        MPI_Barrier(MPI_COMM_WORLD);
    if (is("cycle") && rank < 3)
        MPI_Recv(&value, 1, MPI_INT, (rank + 1) % 3, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (is("waitall"))
        half_an_exchange(rank);
    if (is("server"))
        MPI_Comm_split(MPI_COMM_WORLD, rank == 0, rank, &team);
    while (is("server") && rank > 0 && usleep(20000) == 0)
        MPI_Barrier(team);
    if (!is("finished") || rank != 2)
        MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
