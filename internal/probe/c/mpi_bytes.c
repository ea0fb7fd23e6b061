/* The size of a call's send buffer or, where it has none, of its receive buffer. Only arguments that
 * the standard calls significant on this rank are read: the others may hold anything. */
#include "mpi_library.h"

/* Positions of one buffer's arguments. */
struct buffer {
    int8_t count, counts, type, types;
};

static uint64_t size_of(int64_t count, word type) {
    int64_t size = 0;
    if (count <= 0 || !type || type == mpi.null_type || mpi.type_size(type, &size) != 0 || size < 0)
        return 0;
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

/* Asks the library each time, since a stale length would read past the program's array. */
static int array_length(const struct visit *visit) {
    word comm = handle_of(ARGUMENT(visit, comm));
    int length = 0;
    if (visit->call->rule == RULE_NEIGHBOURS)
        return outgoing_neighbours(comm, visit->comm->rank);
    if (visit->comm->inter && visit->call->rule != RULE_LOCAL_GROUP)
        return mpi.comm_remote_size(comm, &length) == 0 ? length : 0;
    return mpi.comm_size(comm, &length) == 0 ? length : 0;
}

static uint64_t array_bytes(const struct visit *visit, struct buffer buffer, int first, int end) {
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
            bytes += size_of(count, handle_at(visit->arguments[buffer.types] + (word)i * handle_size()));
    }
    return buffer.types == ABSENT ? size_of(elements, handle_of(visit->arguments[buffer.type])) : bytes;
}

static inline uint64_t buffer_bytes(const struct visit *visit, struct buffer buffer) {
    if (buffer.counts != ABSENT)
        return array_bytes(visit, buffer, 0, array_length(visit));
    int64_t count = 1;
    if (buffer.count != ABSENT)
        count = visit->call->wide_counts ? (int64_t)visit->arguments[buffer.count] : (int)visit->arguments[buffer.count];
    return size_of(count, handle_of(visit->arguments[buffer.type]));
}

uint64_t mpi_bytes(const struct visit *visit) {
    const struct call *call = visit->call;
    const struct known *comm = visit->comm;
    struct buffer sent = {call->count, call->counts, call->type, call->types};
    if (HAS(visit, comm) && !comm)
        return 0;
    if (!HAS(visit, root) && !HAS(visit, buffer))
        return buffer_bytes(visit, sent);

    struct buffer received = {call->receive_count, call->receive_counts, call->receive_type, call->receive_types};
    bool has_received = received.count != ABSENT || received.counts != ABSENT;
    if (HAS(visit, root)) {
        int root = (int)ARGUMENT(visit, root);
        bool is_root = comm->inter ? root == mpi.abi.root : root == comm->rank;
        if (root < 0 && !is_root)
            return 0;
        if (call->rule == RULE_SCATTER)
            return buffer_bytes(visit, is_root ? sent : received);
        if (comm->inter && is_root && has_received)
            return buffer_bytes(visit, received);
    }
    if (!has_received || ARGUMENT(visit, buffer) != mpi.abi.in_place)
        return buffer_bytes(visit, sent);
    if (call->rule == RULE_OWN_ENTRY)
        return array_bytes(visit, received, comm->rank, comm->rank + 1);
    return buffer_bytes(visit, received);
}
