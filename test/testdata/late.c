/* Four ranks, of which rank 2 comes late to each call of the families that the argument names. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define MPI_Allreduce_init MPIX_Allreduce_init
#define MPI_Barrier_init MPIX_Barrier_init
#define MPI_Neighbor_allgather_init MPIX_Neighbor_allgather_init
#endif

enum { LATE_RANK = 2, LATE_US = 150000 };

static int rank, out, in[4];
static MPI_Comm world, control;
static MPI_Request request;

#define LATE(...) (usleep(rank == LATE_RANK ? LATE_US : 0), __VA_ARGS__)

static void communicators(void) {
    MPI_Comm made;
    MPI_Group all;
    LATE(MPI_Comm_dup(world, &made));
    LATE(MPI_Comm_split(world, 0, rank, &made));
    MPI_Comm_group(world, &all);
    LATE(MPI_Comm_create_group(world, all, 1, &made));
    LATE(MPI_Comm_idup(world, &made, &request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void windows(void) {
    MPI_Win window;
    MPI_Group all, late, others;
    int *memory, late_rank = LATE_RANK;
    LATE(MPI_Win_allocate(4 * sizeof out, sizeof out, MPI_INFO_NULL, world, &memory, &window));
    MPI_Win_fence(0, window);
    MPI_Put(&out, 1, MPI_INT, (rank + 1) % 4, 0, 1, MPI_INT, window);
    LATE(MPI_Win_fence(MPI_MODE_NOSUCCEED, window));
    MPI_Comm_group(world, &all);
    MPI_Group_incl(all, 1, &late_rank, &late);
    MPI_Group_excl(all, 1, &late_rank, &others);
    if (rank == LATE_RANK) {
        LATE(MPI_Win_start(others, 0, window));
        MPI_Win_complete(window);
        LATE(MPI_Win_post(others, 0, window));
        MPI_Win_wait(window);
    } else {
        MPI_Win_post(late, 0, window);
        MPI_Win_wait(window);
        MPI_Win_start(late, 0, window);
        MPI_Win_complete(window);
    }
    LATE(MPI_Win_free(&window));
}

static void files(void) {
    MPI_File file;
    LATE(MPI_File_open(world, "late.bin", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    LATE(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    LATE(MPI_File_write_at_all(file, rank, &out, 1, MPI_INT, MPI_STATUS_IGNORE));
    LATE(MPI_File_write_at_all_begin(file, rank, &out, 1, MPI_INT));
    MPI_File_write_at_all_end(file, &out, MPI_STATUS_IGNORE);
    LATE(MPI_File_iwrite_at_all(file, rank, &out, 1, MPI_INT, &request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    LATE(MPI_File_close(&file));
}

/* In a row of ranks, rank 0 is no neighbour of the late one. */
static void neighbours(void) {
    MPI_Comm row, graph;
    int size = 4, periodic = 0, sides[] = {rank ? rank - 1 : 1, rank + 1}, count = rank % 3 ? 2 : 1, weights[] = {1, 1};
    MPI_Cart_create(world, 1, &size, &periodic, 0, &row);
    MPI_Dist_graph_create_adjacent(world, count, sides, weights, count, sides, weights, MPI_INFO_NULL, 0, &graph);
    LATE(MPI_Neighbor_allgather(&out, 1, MPI_INT, in, 1, MPI_INT, row));
    MPI_Barrier(world);
    LATE(MPI_Ineighbor_allgather(&out, 1, MPI_INT, in, 1, MPI_INT, graph, &request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(world);
    MPI_Neighbor_allgather_init(&out, 1, MPI_INT, in, 1, MPI_INT, row, MPI_INFO_NULL, &request);
    LATE(MPI_Start(&request));
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    MPI_Request_free(&request);
    MPI_Barrier(world);
}

static void persistent(void) {
    MPI_Request both[2];
    MPI_Allreduce_init(&out, in, 1, MPI_INT, MPI_SUM, world, MPI_INFO_NULL, &both[0]);
    MPI_Barrier_init(world, MPI_INFO_NULL, &both[1]);
    LATE(MPI_Start(&both[0]));
    MPI_Wait(&both[0], MPI_STATUS_IGNORE);
    if (rank == LATE_RANK) {
        LATE(MPI_Start(&both[0]));
        MPI_Start(&both[1]);
    } else {
        MPI_Startall(2, both);
    }
    MPI_Waitall(2, both, MPI_STATUSES_IGNORE);
    MPI_Request_free(&both[0]);
    MPI_Request_free(&both[1]);
}

/* The late rank is the first of the second group. The last one is later still at the broadcast, but has no part in it. */
static void two_groups(void) {
    MPI_Comm half, between, merged;
    MPI_Comm_split(world, rank / 2, rank, &half);
    LATE(MPI_Intercomm_create(half, 0, world, rank < 2 ? 2 : 0, 7, &between));
    if (rank < 2)
        MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, 0, between, MPI_STATUS_IGNORE);
    for (int to = 0; rank == LATE_RANK && to < 2; to++) {
        usleep(to ? 0 : LATE_US);
        MPI_Send(&out, 1, MPI_INT, to, 0, between);
    }
    MPI_Barrier(world);
    LATE(MPI_Allreduce(&out, in, 1, MPI_INT, MPI_SUM, between));
    MPI_Barrier(world);
    usleep(rank == 3 ? LATE_US + 30000 : 0);
    LATE(MPI_Bcast(&out, 1, MPI_INT, rank < 2 ? 0 : rank == LATE_RANK ? MPI_ROOT : MPI_PROC_NULL, between));
    MPI_Barrier(world);
    LATE(MPI_Intercomm_merge(between, rank / 2, &merged));
}

static void *listen_for_stop(void *unused) {
    MPI_Recv(in, 1, MPI_INT, 0, 0, control, MPI_STATUS_IGNORE);
    return unused;
}

static void *reduce(void *unused) {
    for (int step = 0; step < 3; step++)
        LATE(MPI_Allreduce(MPI_IN_PLACE, &out, 1, MPI_INT, MPI_SUM, world));
    return unused;
}

static void with_listeners(void) {
    pthread_t helper;
    MPI_Comm_dup(world, &control);
    pthread_create(&helper, NULL, listen_for_stop, NULL);
    reduce(NULL);
    for (int to = 0; rank == 0 && to < 4; to++)
        MPI_Send(&out, 1, MPI_INT, to, 0, control);
    pthread_join(helper, NULL);
}

static void in_a_thread(void) {
    pthread_t worker;
    pthread_create(&worker, NULL, reduce, NULL);
    pthread_join(worker, NULL);
}

/* Rank 0 waits for rank 1, which waits for the one that dies. */
static void death(void) {
    MPI_Barrier(world);
    if (rank == LATE_RANK) {
        usleep(5 * LATE_US);
        raise(SIGSEGV);
    }
    if (rank < 2)
        MPI_Recv(in, 1, MPI_INT, rank + 1, 0, world, MPI_STATUS_IGNORE);
    MPI_Barrier(world);
}

int main(int argc, char **argv) {
    const char *scene = argv[1], *launched_as = getenv("PMI_RANK") ? getenv("PMI_RANK") : getenv("OMPI_COMM_WORLD_RANK");
    int provided, is_at_ends = strstr(scene, "ends") != NULL, has_threads = strstr(scene, "thread") != NULL;
    usleep(is_at_ends && atoi(launched_as) == LATE_RANK ? 5 * LATE_US : 0);
    MPI_Init_thread(&argc, &argv, has_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    world = MPI_COMM_WORLD;
    MPI_Comm_rank(world, &rank);
    const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"communicators", communicators}, {"windows", windows}, {"files", files}, {"neighbours", neighbours},
        {"persistent", persistent}, {"two_groups", two_groups}, {"helper_thread", with_listeners},
        {"in_a_thread", in_a_thread}, {"death", death},
    };
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        if (strstr(scene, scenes[i].name))
            scenes[i].play();
    }
    usleep(is_at_ends && rank == LATE_RANK ? LATE_US : 0);
    return MPI_Finalize();
}
