/* Gives each communicator an id that is equal on all its members, without any communication.
 * Handles will not do: they differ between ranks, and are reused. */
#include "mpi_library.h"

enum { BATCH = 256 };

static uint64_t world_id;

bool describe_comm(word handle, struct known *comm) {
    int inter = 0;
    *comm = (struct known){0};
    if (!handle || handle == mpi.null_comm || mpi.comm_test_inter(handle, &inter) != 0)
        return false;
    comm->inter = inter;
    return mpi.comm_size(handle, &comm->size) == 0 && mpi.comm_rank(handle, &comm->rank) == 0;
}

static struct known *keep(word handle, struct known *comm, uint64_t id) {
    comm->id = id;
    comm->sequence = 0;
    comm->index = publish_comm(id, comm->size, comm->rank);
    return keep_handle(MPI_COMM, handle, comm);
}

void register_world(void) {
    struct known world;
    if (!describe_comm(mpi.world, &world))
        return;
    /* A rank's script may run several MPI programs in turn. */
    uint32_t earlier = ADD(shared->mpi_programs, 1);
    world_id = mix(1, earlier);
    keep(mpi.world, &world, world_id);
    if (!earlier) {
        shared->world_rank = (uint32_t)world.rank;
        shared->world_size = (uint32_t)world.size;
        STORE(shared->mpi_abi, mpi.abi.name);
    }
}

/* A communicator whose creation was not seen gets no id, and its collectives stay unmatched. */
struct known *learn_comm(word handle) {
    struct known comm;
    return describe_comm(handle, &comm) ? keep(handle, &comm, 0) : NULL;
}

/* Hashes the ranks that the first count members of a communicator have in another. 0 if one has none. */
static uint64_t hash_members(word comm, int count, word other) {
    word group = 0, other_group = 0;
    if (!other || mpi.comm_group(comm, &group) != 0)
        return 0;
    uint64_t hash = mpi.comm_group(other, &other_group) == 0;
    for (int first = 0; hash && first < count; first += BATCH) {
        int ranks[BATCH], translated[BATCH], length = count - first < BATCH ? count - first : BATCH;
        for (int i = 0; i < length; i++)
            ranks[i] = first + i;
        if (mpi.group_translate_ranks(group, length, ranks, other_group, translated) != 0)
            hash = 0;
        for (int i = 0; hash && i < length; i++)
            hash = translated[i] < 0 ? 0 : mix(hash, (uint64_t)translated[i]);
    }
    mpi.group_free(&group);
    if (other_group)
        mpi.group_free(&other_group);
    return hash;
}

/* One collective call on the parent makes communicators without common members, so the call's
 * number and the first member tell them apart. */
static uint64_t id_by_parent(const struct visit *visit, uint64_t first_member) {
    return first_member && visit->comm && visit->comm->id ? mix(mix(visit->comm->id, visit->event.sequence), first_member) : 0;
}

/* For calls that only the new members make: their list, and how often that list was made before. */
static uint64_t id_by_members(word handle, int size) {
    uint64_t members = hash_members(handle, size, mpi.world);
    struct known *list = members ? find_handle(MEMBER_LIST, members) : NULL;
    if (members && !list)
        list = keep_handle(MEMBER_LIST, members, &(struct known){0});
    return list ? mix(mix(world_id, members), ADD(list->sequence, 1)) : 0;
}

void register_new_comm(const struct visit *visit) {
    word handle = handle_at(ARGUMENT(visit, created));
    struct known comm;
    if (visit->call->action == ACTION_DUPLICATE_LATER) {
        /* The new communicator may not be asked anything until the request completes. */
        if (visit->comm) {
            comm = *visit->comm;
            keep(handle, &comm, id_by_parent(visit, 1));
        }
    } else if (describe_comm(handle, &comm)) {
        uint64_t id = 0;
        word parent = visit->call->sequenced && visit->comm && visit->comm->id ? handle_of(ARGUMENT(visit, comm)) : 0;
        if (!comm.inter && parent)
            id = may_ask_about(visit, parent) ? id_by_parent(visit, hash_members(handle, 1, parent)) : 0;
        else if (!comm.inter)
            id = id_by_members(handle, comm.size);
        keep(handle, &comm, id);
    }
}
