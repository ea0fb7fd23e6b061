/* Makes calls of every kind on three ranks, checks their results, and prints a line
 * "RANK NAME BYTES" for each, with the bytes that the report must show or -1 for none. */
#include <assert.h>
#include <mpi.h>
#include <stdio.h>

enum { RANKS = 3 };
#define WORLD MPI_COMM_WORLD
#define NONE (-1)
#define CALL(bytes, name, ...) (fprintf(expected, "%d MPI_" #name " %d\n", rank, (int)(bytes)), assert(MPI_##name(__VA_ARGS__) == MPI_SUCCESS))
/* Arguments that are not significant on a rank may hold anything. */
#define WILD_TYPE ((MPI_Datatype)8)
#define WILD_COUNTS ((int *)8)

static FILE *expected;
static int rank, next, previous;
static double in[256], out[256];
static const int counts[RANKS] = {1, 2, 3}, offsets[RANKS] = {0, 8, 16};

static void point_to_point(void) {
    MPI_Request requests[2];
    MPI_Status status;
    MPI_Datatype triple;
    MPI_Type_contiguous(3, MPI_DOUBLE, &triple);
    MPI_Type_commit(&triple);
    in[0] = rank;
    CALL(48, Irecv, out, 2, triple, previous, 7, WORLD, &requests[0]);
    CALL(48, Send, in, 2, triple, next, 7, WORLD);
    CALL(NONE, Wait, &requests[0], &status);
    assert(out[0] == previous && status.MPI_TAG == 7);
    CALL(5, Isend, in, 5, MPI_CHAR, next, 8, WORLD, &requests[0]);
    CALL(NONE, Probe, MPI_ANY_SOURCE, 8, WORLD, &status);
    CALL(9, Recv, out, 9, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    CALL(NONE, Waitall, 1, requests, MPI_STATUSES_IGNORE);
    CALL(16, Sendrecv, in, 4, MPI_INT, next, 1, out, 6, MPI_INT, previous, 1, WORLD, &status);
    assert(status.MPI_SOURCE == previous);
    CALL(NONE, Send_init, in, 2, MPI_DOUBLE, next, 2, WORLD, &requests[0]);
    CALL(NONE, Recv_init, out, 3, MPI_DOUBLE, previous, 2, WORLD, &requests[1]);
    CALL(40, Startall, 2, requests);
    CALL(NONE, Waitall, 2, requests, MPI_STATUSES_IGNORE);
    CALL(24, Start, &requests[1]);
    CALL(16, Start, &requests[0]);
    CALL(NONE, Waitall, 2, requests, MPI_STATUSES_IGNORE);
    CALL(NONE, Request_free, &requests[0]);
    CALL(NONE, Request_free, &requests[1]);
#if MPI_VERSION >= 4
    fprintf(expected, "%d MPI_Bcast 56\n", rank);
    MPI_Bcast_c(in, 7, MPI_DOUBLE, 0, WORLD);
#endif
}

static void collectives(void) {
    int root = rank == 1, mine[RANKS] = {rank + 1, rank + 1, rank + 1}, twos[RANKS] = {2, 2, 2};
    MPI_Datatype types[RANKS] = {MPI_CHAR, MPI_INT, MPI_DOUBLE}, own[RANKS] = {types[rank], types[rank], types[rank]};
    MPI_Request request;
    CALL(NONE, Barrier, WORLD);
    CALL(12, Bcast, in, 3, MPI_INT, 1, WORLD);
    in[0] = 1;
    CALL(16, Allreduce, MPI_IN_PLACE, in, 2, MPI_DOUBLE, MPI_SUM, WORLD);
    assert(in[0] == RANKS);
    CALL(8, Reduce, in, out, 2, MPI_INT, MPI_SUM, 1, WORLD);
    CALL(4, Scan, in, out, 1, MPI_INT, MPI_SUM, WORLD);
    CALL(8, Gather, root ? MPI_IN_PLACE : in, root ? 99 : 2, root ? WILD_TYPE : MPI_INT, out, 2, root ? MPI_INT : WILD_TYPE, 1, WORLD);
    CALL(4 * counts[rank], Gatherv, root ? MPI_IN_PLACE : in, counts[rank], MPI_INT, out, root ? counts : WILD_COUNTS, offsets, MPI_INT, 1, WORLD);
    CALL(8, Scatter, in, 2, root ? MPI_INT : WILD_TYPE, out, 2, MPI_INT, 1, WORLD);
    CALL(root ? 24 : 4 * counts[rank], Scatterv, in, root ? counts : WILD_COUNTS, offsets, MPI_INT, out, counts[rank], MPI_INT, 1, WORLD);
    CALL(24, Allgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, 3, MPI_DOUBLE, WORLD);
    CALL(4 * counts[rank], Allgatherv, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, counts, offsets, MPI_INT, WORLD);
    CALL(8, Alltoall, in, 2, MPI_INT, out, 2, MPI_INT, WORLD);
    CALL(24, Alltoallv, in, counts, offsets, MPI_INT, out, mine, offsets, MPI_INT, WORLD);
    CALL(26, Alltoallw, in, twos, (int[]){0, 16, 32}, types, out, twos, (int[]){0, 16, 32}, own, WORLD);
    CALL(24, Reduce_scatter, in, out, counts, MPI_INT, MPI_SUM, WORLD);
    CALL(32, Iallreduce, in, out, 4, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    CALL(NONE, Wait, &request, MPI_STATUS_IGNORE);
    CALL(NONE, Ibarrier, WORLD, &request);
    CALL(NONE, Wait, &request, MPI_STATUS_IGNORE);
}

static void use_and_free(MPI_Comm *comm) {
    CALL(NONE, Barrier, *comm);
    CALL(NONE, Comm_free, comm);
}

static void communicators(void) {
    MPI_Comm comm, half, between;
    MPI_Group world, pair;
    MPI_Request request;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 2, (int[]){0, 2}, &pair);
    /* Only two ranks make these, and the freed handles are used again below. */
    for (int i = 0; i < 2 && rank != 1; i++) {
        CALL(NONE, Comm_create_group, WORLD, pair, 0, &comm);
        use_and_free(&comm);
    }
    CALL(NONE, Comm_dup, WORLD, &comm);
    use_and_free(&comm);
    CALL(NONE, Comm_idup, WORLD, &comm, &request);
    CALL(NONE, Wait, &request, MPI_STATUS_IGNORE);
    use_and_free(&comm);
    CALL(NONE, Comm_split, WORLD, rank ? 0 : MPI_UNDEFINED, -rank, &comm);
    if (rank)
        use_and_free(&comm);
    CALL(NONE, Cart_create, WORLD, 1, (int[]){RANKS}, (int[]){1}, 0, &comm);
    CALL(16, Neighbor_alltoallv, in, (int[]){2, 2}, offsets, MPI_INT, out, (int[]){2, 2}, offsets, MPI_INT, comm);
    use_and_free(&comm);
    CALL(NONE, Comm_split, WORLD, rank == 2, rank, &half);
    CALL(NONE, Intercomm_create, half, 0, WORLD, rank == 2 ? 0 : 2, 5, &between);
    CALL(rank == 1 ? 0 : 8, Ibcast, in, 2, MPI_INT, rank == 0 ? MPI_ROOT : rank == 1 ? MPI_PROC_NULL : 0, between, &request);
    CALL(NONE, Wait, &request, MPI_STATUS_IGNORE);
    CALL(NONE, Intercomm_merge, between, rank == 2, &comm);
    use_and_free(&comm);
    use_and_free(&half);
    CALL(NONE, Barrier, MPI_COMM_SELF);
}

static void one_sided_and_files(void) {
    MPI_Win window;
    MPI_File file;
    double *memory;
    CALL(NONE, Win_allocate, 64, 8, MPI_INFO_NULL, WORLD, &memory, &window);
    CALL(NONE, Win_fence, 0, window);
    CALL(16, Put, in, 2, MPI_DOUBLE, next, 0, 2, MPI_DOUBLE, window);
    CALL(NONE, Win_fence, 0, window);
    CALL(NONE, Win_lock, MPI_LOCK_SHARED, next, 0, window);
    CALL(8, Fetch_and_op, in, out, MPI_DOUBLE, next, 3, MPI_SUM, window);
    CALL(24, Get, out + 8, 3, MPI_DOUBLE, next, 4, 3, MPI_DOUBLE, window);
    CALL(NONE, Win_unlock, next, window);
    CALL(NONE, Win_free, &window);
    CALL(NONE, File_open, WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    CALL(80, File_write_at_all, file, rank * 80, in, 10, MPI_DOUBLE, MPI_STATUS_IGNORE);
    CALL(12, File_read, file, out, 3, MPI_INT, MPI_STATUS_IGNORE);
    CALL(NONE, File_close, &file);
}

/* The probe must not turn an error that the program handles into a fatal one. */
static void handled_errors(void) {
    MPI_Comm comm;
    CALL(NONE, Comm_dup, WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    assert(MPI_Ssend(in, 1, MPI_DATATYPE_NULL, next, 0, comm) != MPI_SUCCESS);
    assert(MPI_Ssend(in, 1, MPI_INT, 99, 0, comm) != MPI_SUCCESS);
    fprintf(expected, "%d MPI_Ssend 0\n%d MPI_Ssend 4\n", rank, rank);
}

int main(int argc, char **argv) {
    char name[32];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    snprintf(name, sizeof name, "expected-%d", rank);
    expected = fopen(name, "w");
    fprintf(expected, "%d MPI_Init -1\n%d MPI_Finalize -1\n", rank, rank);
    next = (rank + 1) % RANKS, previous = (rank + RANKS - 1) % RANKS;
    point_to_point();
    collectives();
    communicators();
    one_sided_and_files();
    handled_errors();
    fclose(expected);
    return MPI_Finalize();
}
