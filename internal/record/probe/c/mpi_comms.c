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
    comm->index = publish_comm(comm);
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

/* Hashes the ranks that the first count members of one of a communicator's groups have in another communicator.
 * 0 if one has none. */
static uint64_t hash_members(int (*group_of)(word, word *), word comm, int count, word other) {
    word group = 0, other_group = 0;
    if (!other || group_of(comm, &group) != 0)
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
static uint64_t id_by_members(uint64_t members) {
    struct known *list = members ? find_handle(MEMBER_LIST, members) : NULL;
    if (members && !list)
        list = keep_handle(MEMBER_LIST, members, &(struct known){0});
    return list ? mix(mix(world_id, members), ADD(list->sequence, 1)) : 0;
}

/* The two groups of an intercommunicator are published as one, in the order of their hashes. */
static uint64_t id_of_both_groups(word handle, struct known *comm) {
    int remote_size = 0;
    if (mpi.comm_remote_size(handle, &remote_size) != 0)
        return 0;
    uint64_t local = hash_members(mpi.comm_group, handle, comm->size, mpi.world);
    uint64_t remote = hash_members(mpi.comm_remote_group, handle, remote_size, mpi.world);
    if (!local || !remote)
        return 0;
    comm->remote_size = remote_size;
    comm->is_second = remote < local;
    return id_by_members(comm->is_second ? mix(remote, local) : mix(local, remote));
}

static uint64_t id_of_new_comm(const struct visit *visit, word handle, struct known *comm) {
    if (comm->inter)
        return id_of_both_groups(handle, comm);
    if (!visit->call->sequenced || !visit->comm || !visit->comm->id || visit->comm->inter)
        return id_by_members(hash_members(mpi.comm_group, handle, comm->size, mpi.world));
    word parent = handle_of(ARGUMENT(visit, comm));
    return may_ask_about(visit, parent) ? id_by_parent(visit, hash_members(mpi.comm_group, handle, 1, parent)) : 0;
}

/* For a collective whose number is known only after its call has begun. */
void note_progress(uint32_t index, uint64_t sequence, uint64_t name) {
    if (index)
        STORE(shared->comms[index - 1].progress, (sequence + 1) << 16 | name);
}

void register_new_comm(struct visit *visit) {
    word handle = handle_at(ARGUMENT(visit, created));
    struct known comm;
    if (visit->call->action == ACTION_DUPLICATE_LATER) {
        /* The new communicator may not be asked anything until the request completes. */
        if (visit->comm) {
            comm = *visit->comm;
            keep(handle, &comm, id_by_parent(visit, 1));
        }
        return;
    }
    struct known *made = describe_comm(handle, &comm) ? keep(handle, &comm, id_of_new_comm(visit, handle, &comm)) : NULL;
    if (made && made->id && made->index && visit->call->rule == RULE_AMONG_NEW_MEMBERS) {
        set_comm(&visit->event, made);
        visit->event.fields |= FIELD_SEQUENCE;
        visit->event.sequence = made->sequence++;
        note_progress(made->index, 0, visit->event.name);
    }
}

/* The collectives of a window, a file or a persistent request keep an order only among themselves. So each gets a
 * communicator of its own, with the members of the one on which the call made it. */
struct known derive_comm(const struct visit *visit) {
    struct known comm = *visit->comm;
    comm.ranks = NULL;
    comm.sequence = 0;
    if (has_company(&comm)) {
        comm.id = id_by_parent(visit, 1);
        comm.index = publish_comm(&comm);
    }
    return comm;
}
