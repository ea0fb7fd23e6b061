/* causes SCENARIO: on 4 ranks, rank 2 is the root of all waiting, each time in another way. */
#include <mpi.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { STEPS = 5, SLOW = 2, LARGE = 1 << 18 };

static const char *scenario;
static int rank, small[4];
static char large[LARGE];

static int is(const char *name) { return strcmp(scenario, name) == 0; }

__attribute__((noinline)) void refine_mesh(void) {
    static volatile double sum;
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 8;)
        for (int i = 0; i < 100000; i++)
            sum += i;
}

__attribute__((noinline)) void fetch_tile(void) {
    usleep(430000);
    small[0]++;
}

static void complete_all(int count, MPI_Request *requests) {
    int index, done = 0, indices[4];
    if (is("waitany"))
        for (int i = 0; i < count; i++)
            MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE);
    else if (is("waitsome"))
        for (; done != MPI_UNDEFINED;)
            MPI_Waitsome(count, requests, &done, indices, MPI_STATUSES_IGNORE);
    else
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

static void exchange(MPI_Comm comm) {
    static MPI_Request requests[4];
    static int are_made;
    int own, left, right;
    MPI_Comm_rank(comm, &own);
    left = (own + 3) % 4, right = (own + 1) % 4;
    if (is("persistent")) {
        if (!are_made++) {
            MPI_Recv_init(&small[0], 1, MPI_INT, left, 1, comm, &requests[0]);
            MPI_Recv_init(&small[1], 1, MPI_INT, right, 2, comm, &requests[1]);
            MPI_Send_init(&small[2], 1, MPI_INT, right, 1, comm, &requests[2]);
            MPI_Send_init(&small[3], 1, MPI_INT, left, 2, comm, &requests[3]);
        }
        MPI_Startall(4, requests);
    } else {
        MPI_Irecv(&small[0], 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &requests[0]);
        MPI_Irecv(&small[1], 1, MPI_INT, right, is("waitany") ? 2 : MPI_ANY_TAG, comm, &requests[1]);
        MPI_Isend(&small[2], 1, MPI_INT, right, 1, comm, &requests[2]);
        MPI_Isend(&small[3], 1, MPI_INT, left, 2, comm, &requests[3]);
    }
    complete_all(4, requests);
}

static void step(MPI_Comm shuffled) {
    MPI_Request request;
    if (rank == SLOW && is("function"))
        refine_mesh();
    else if (rank == SLOW && is("sleeper"))
        fetch_tile();
    else
        usleep(rank == SLOW ? 130000 : 10000);
    if (is("chain") || is("function") || is("sleeper")) {
        if (rank < SLOW)
            MPI_Recv(small, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1 || rank == SLOW)
            MPI_Send(small, 1, MPI_INT, rank - 1, 0, MPI_COMM_WORLD);
    } else if (is("receiver")) {
        if (rank != SLOW)
            MPI_Send(large, LARGE, MPI_CHAR, SLOW, 0, MPI_COMM_WORLD);
        for (int i = 0; rank == SLOW && i < 3; i++)
            MPI_Recv(large, LARGE, MPI_CHAR, i < SLOW ? i : 3, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (is("iallreduce")) {
        MPI_Iallreduce(&small[0], &small[1], 1, MPI_INT, MPI_SUM, shuffled, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        exchange(shuffled);
    }
}

int main(int argc, char **argv) {
    MPI_Comm shuffled;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    scenario = argv[1];
    MPI_Comm_split(MPI_COMM_WORLD, 0, 3 - rank, &shuffled);
    for (int i = 0; i < STEPS; i++)
        step(shuffled);
    MPI_Finalize();
    return 0;
}
