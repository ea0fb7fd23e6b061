/* The size of a call's send buffer or, where it has none, of its receive buffer. Only arguments that
 * the standard calls significant on this rank are read: the others may hold anything.
 *
 * Before the call this is tried with the sizes that are known, since another thread may free a datatype while the call
 * blocks. If that takes a question to the library, the visit is marked as unsized, and measured again after the call. */
#include "mpi_library.h"

/* Positions of one buffer's arguments. */
struct buffer {
    int8_t count, counts, type, types;
};

static uint64_t size_of(struct visit *visit, int64_t count, word type) {
    if (count <= 0 || !type || type == mpi.null_type)
        return 0;
    const struct known *known = find_handle(MPI_TYPE, type);
    if (known)
        return (uint64_t)count * known->bytes;
    int64_t size = 0;
    if (!may_ask_about(visit, type) || mpi.type_size(type, &size) != 0 || size < 0) {
        visit->unsized = true;
        return 0;
    }
    keep_handle(MPI_TYPE, type, &(struct known){.bytes = (uint64_t)size});
    return (uint64_t)count * (uint64_t)size;
}

static int outgoing_neighbours(word comm, int rank) {
    int topology = 0, count = 0, incoming = 0, weighted = 0;
    if (mpi.topo_test(comm, &topology) != 0 || topology < 0)
        return 0;
    if (topology == mpi.abi.cartesian)
        return mpi.cartdim_get(comm, &count) == 0 ? 2 * count : 0;
    if (topology == mpi.abi.graph)
        return mpi.graph_neighbors_count(comm, rank, &count) == 0 ? count : 0;
    return mpi.dist_graph_neighbors_count(comm, &incoming, &count, &weighted) == 0 ? count : 0;
}

static int array_length(const struct visit *visit, const struct known *comm) {
    word handle = handle_of(ARGUMENT(visit, comm));
    int length = 0;
    if (visit->call->rule == RULE_NEIGHBOURS)
        return outgoing_neighbours(handle, comm->rank);
    if (comm->inter && visit->call->rule != RULE_LOCAL_GROUP)
        return mpi.comm_remote_size(handle, &length) == 0 ? length : 0;
    return comm->size;
}

static uint64_t array_bytes(struct visit *visit, struct buffer buffer, int first, int end) {
    word counts = visit->arguments[buffer.counts];
    uint64_t bytes = 0;
    int64_t elements = 0;
    if (!counts || (buffer.types != ABSENT && !visit->arguments[buffer.types]))
        return 0;
    for (int i = first; i < end; i++) {
        int64_t count = visit->call->wide_counts ? ((const int64_t *)counts)[i] : ((const int *)counts)[i];
        if (buffer.types == ABSENT)
            elements += count;
        else
            bytes += size_of(visit, count, handle_at(visit->arguments[buffer.types] + (word)i * handle_size()));
    }
    return buffer.types == ABSENT ? size_of(visit, elements, handle_of(visit->arguments[buffer.type])) : bytes;
}

static HOT int64_t count_at(const struct visit *visit, int position) {
    return visit->call->wide_counts ? (int64_t)visit->arguments[position] : (int)visit->arguments[position];
}

static inline uint64_t buffer_bytes(struct visit *visit, const struct known *comm, struct buffer buffer) {
    if (buffer.counts != ABSENT)
        return array_bytes(visit, buffer, 0, array_length(visit, comm));
    int64_t count = buffer.count == ABSENT ? 1 : count_at(visit, buffer.count);
    return size_of(visit, count, handle_of(visit->arguments[buffer.type]));
}

static uint64_t bytes_on(struct visit *visit, const struct known *comm) {
    const struct call *call = visit->call;
    struct buffer sent = {call->count, call->counts, call->type, call->types};
    if (!HAS(visit, root) && !HAS(visit, buffer))
        return buffer_bytes(visit, comm, sent);

    struct buffer received = {call->receive_count, call->receive_counts, call->receive_type, call->receive_types};
    bool has_received = received.count != ABSENT || received.counts != ABSENT;
    if (HAS(visit, root)) {
        int root = (int)ARGUMENT(visit, root);
        bool is_root = comm->inter ? root == mpi.abi.root : root == comm->rank;
        if (root < 0 && !is_root)
            return 0;
        if (call->rule == RULE_SCATTER)
            return buffer_bytes(visit, comm, is_root ? sent : received);
        if (comm->inter && is_root && has_received)
            return buffer_bytes(visit, comm, received);
    }
    if (!has_received || ARGUMENT(visit, buffer) != mpi.abi.in_place)
        return buffer_bytes(visit, comm, sent);
    if (call->rule == RULE_OWN_ENTRY)
        return array_bytes(visit, received, comm->rank, comm->rank + 1);
    return buffer_bytes(visit, comm, received);
}

/* What decides which arguments are read, and how far, is asked afresh. A communicator that was freed unseen
 * would otherwise lead past the end of the program's array, or to a datatype that is none. */
void measure_bytes(struct visit *visit) {
    const struct known *comm = visit->comm;
    struct known fresh;
    bool can_measure = true;
    if (HAS(visit, comm) && visit->returned) {
        word handle = handle_of(ARGUMENT(visit, comm));
        can_measure = may_ask_about(visit, handle) && describe_comm(handle, &fresh);
        comm = &fresh;
    } else if (HAS(visit, comm)) {
        can_measure = comm && !HAS(visit, counts) && !HAS(visit, receive_counts);
    }
    visit->unsized = !can_measure;
    uint64_t bytes = can_measure ? bytes_on(visit, comm) : 0;
    if (!visit->unsized)
        set_bytes(&visit->event, bytes);
}

/* A short way for most calls, whose size is one count of one datatype that is usually known. */
HOT void measure_plain_bytes(struct visit *visit) {
    const struct known *type = find_handle(MPI_TYPE, handle_of(ARGUMENT(visit, type)));
    int64_t count = count_at(visit, visit->call->count);
    if (RARELY(!type || count < 0))
        measure_bytes(visit);
    else
        set_bytes(&visit->event, (uint64_t)count * type->bytes);
}
