/* Calls that wait for only some members of a communicator: neighbourhood collectives, and the epochs of a window that
 * MPI_Win_post and MPI_Win_start open. Each such member becomes a part of the call, as a message would.
 *
 * The members are asked for once and then kept. The lists are never freed, since a request may outlive its
 * communicator. */
#include "mpi_library.h"

#include <sys/mman.h>

enum { LISTS_SIZE = 4 << 20, MAX_LISTED = 1024 };

/* The tags of the two messages for which an epoch stands. */
enum { TAG_POSTED, TAG_COMPLETED };

struct rank_list {
    struct rank_list *origins; /* of a window, whose first list has its targets */
    word group;                /* from which a window's list was made, at listed_at */
    uint64_t listed_at;
    int count, capacity;
    int ranks[];
};

static struct rank_list nobody;

static struct rank_list *new_list(int capacity) {
    static char *lists;
    static uint32_t used;
    uint32_t size = (uint32_t)(sizeof(struct rank_list) + (size_t)(capacity + capacity % 2) * sizeof(int));
    if (!LOAD(lists)) {
        char *fresh = map_private(LISTS_SIZE);
        if (fresh && !SWAP_IF(lists, NULL, fresh))
            munmap(fresh, LISTS_SIZE);
    }
    uint32_t offset = LOAD(lists) && capacity <= MAX_LISTED ? take(&used, size, LISTS_SIZE) : LISTS_SIZE;
    if (offset == LISTS_SIZE) {
        ADD(shared->beyond[BEYOND_HANDLES], 1);
        return NULL;
    }
    struct rank_list *list = (struct rank_list *)(lists + offset);
    list->capacity = capacity;
    return list;
}

/* Fills found with the sources and the destinations, and returns their count. Weights go behind them. */
static int ask_for_neighbours(word comm, int rank, int *found, int room) {
    int topology = 0, count = 0, outgoing = 0, weighted = 0;
    if (mpi.topo_test(comm, &topology) != 0 || topology < 0)
        return 0;
    if (topology == mpi.abi.cartesian) {
        if (mpi.cartdim_get(comm, &count) != 0 || 2 * count > room)
            return 0;
        for (int i = 0; i < count; i++) {
            if (mpi.cart_shift(comm, i, 1, &found[2 * i], &found[2 * i + 1]) != 0)
                return 0;
        }
        return 2 * count;
    }
    if (topology == mpi.abi.graph) {
        bool fits = mpi.graph_neighbors_count(comm, rank, &count) == 0 && count <= room;
        return fits && mpi.graph_neighbors(comm, rank, count, found) == 0 ? count : 0;
    }
    if (mpi.dist_graph_neighbors_count(comm, &count, &outgoing, &weighted) != 0 || count + outgoing > room)
        return 0;
    int *weights = found + room;
    return mpi.dist_graph_neighbors(comm, count, found, weights, outgoing, found + count, weights + count) == 0 ? count + outgoing : 0;
}

/* A destination counts too, since a large block is not sent before it is wanted. */
COLD static struct rank_list *list_neighbours(word handle, int own) {
    int *found = (int *)thread_scratch();
    int count = found ? ask_for_neighbours(handle, own, found, 2 * MAX_LISTED) : 0;
    int kept = 0;
    for (int i = 0; i < count; i++) {
        int first = 0;
        while (first < kept && found[first] != found[i])
            first++;
        if (first == kept && found[i] >= 0 && found[i] != own)
            found[kept++] = found[i];
    }
    struct rank_list *list = kept ? new_list(kept) : NULL;
    if (!list)
        return &nobody;
    memcpy(list->ranks, found, (size_t)kept * sizeof(int));
    list->count = kept;
    return list;
}

struct rank_list *neighbours_of(const struct visit *visit) {
    struct known *comm = visit->comm;
    word handle = handle_of(ARGUMENT(visit, comm));
    if (comm && !comm->ranks && may_ask_about(visit, handle))
        comm->ranks = list_neighbours(handle, comm->rank);
    return comm ? comm->ranks : NULL;
}

__attribute__((noinline)) void await_each(struct visit *visit, const struct rank_list *list, struct event part) {
    for (int i = 0; list && i < list->count && i < MAX_AWAITED; i++) {
        set_peer(&part, list->ranks[i]);
        record_awaited(&visit->event, &part);
    }
}

__attribute__((noinline)) void record_each(const struct rank_list *list, struct event part) {
    for (int i = 0; list && i < list->count; i++) {
        set_peer(&part, list->ranks[i]);
        record_part(&part);
    }
}

void before_meeting(struct visit *visit) {
    struct event part = {.fields = FIELD_PART | FIELD_SEQUENCE, .name = PART_RECEIVED, .sequence = visit->event.sequence};
    set_comm(&part, visit->comm);
    await_each(visit, neighbours_of(visit), part);
}

/* The reader takes all but the peer from the call. So these parts are alike in every step, and pack into a few bits. */
void after_meeting(struct visit *visit) {
    const struct slot *slot = own_slot();
    if (slot)
        record_each(neighbours_of(visit), (struct event){.fields = FIELD_PART, .name = PART_RECEIVED, .start = slot->previous_end});
}

static struct rank_list *epoch_list(const struct visit *visit) {
    struct rank_list *targets = visit->comm ? visit->comm->ranks : NULL;
    bool exposes = visit->call->action == ACTION_EXPOSE || visit->call->action == ACTION_END_EXPOSURE;
    return targets && exposes ? targets->origins : targets;
}

static bool translate_group(word group, word window, struct rank_list *list) {
    word members = 0;
    int *numbers = (int *)thread_scratch();
    if (!numbers || mpi.group_size(group, &list->count) != 0 || list->count > list->capacity)
        return false;
    if (!list->count)
        return true;
    if (mpi.win_get_group(window, &members) != 0)
        return false;
    for (int i = 0; i < list->count; i++)
        numbers[i] = i;
    bool is_done = mpi.group_translate_ranks(group, list->count, numbers, members, list->ranks) == 0;
    mpi.group_free(&members);
    return is_done;
}

/* Most programs name the same group in every epoch. */
static void list_group(const struct visit *visit) {
    struct known *window = visit->comm;
    if (!window->ranks) {
        int capacity = window->size < MAX_LISTED ? window->size : MAX_LISTED;
        struct rank_list *targets = new_list(capacity);
        if (!targets)
            return;
        targets->origins = new_list(capacity);
        window->ranks = targets;
    }
    struct rank_list *list = epoch_list(visit);
    word group = handle_of(visit->arguments[0]);
    if (!list || (list->group == group && !was_freed_since(group, list->listed_at)))
        return;
    list->group = group;
    list->listed_at = visit->event.start;
    if (!may_ask_about(visit, group) || !translate_group(group, handle_of(ARGUMENT(visit, window)), list)) {
        list->group = 0;
        list->count = 0;
    }
}

static struct event epoch_part(const struct visit *visit, uint32_t kind, int tag) {
    struct event part = {.fields = FIELD_PART, .name = kind, .start = visit->event.start};
    set_comm(&part, visit->comm);
    set_tag(&part, tag);
    return part;
}

void before_epoch(struct visit *visit) {
    if (visit->call->action == ACTION_END_ACCESS)
        await_each(visit, epoch_list(visit), epoch_part(visit, PART_RECEIVED, TAG_POSTED));
    else if (visit->call->action == ACTION_END_EXPOSURE)
        await_each(visit, epoch_list(visit), epoch_part(visit, PART_RECEIVED, TAG_COMPLETED));
}

/* A library may wait for the targets' MPI_Win_post in MPI_Win_start, or put that off until MPI_Win_complete. */
void after_epoch(struct visit *visit) {
    uint8_t action = visit->call->action;
    if (!visit->comm || visit->comm->size == 1)
        return;
    if (action == ACTION_EXPOSE || action == ACTION_ACCESS)
        list_group(visit);
    const struct rank_list *list = epoch_list(visit);
    if (action == ACTION_EXPOSE) {
        record_each(list, epoch_part(visit, PART_SENT, TAG_POSTED));
    } else if (action == ACTION_ACCESS) {
        record_each(list, epoch_part(visit, PART_SEEN, TAG_POSTED));
    } else if (action == ACTION_END_ACCESS) {
        record_each(list, epoch_part(visit, PART_RECEIVED, TAG_POSTED));
        record_each(list, epoch_part(visit, PART_SENT, TAG_COMPLETED));
    } else if (!HAS(visit, flag) || *(const int *)ARGUMENT(visit, flag)) {
        record_each(list, epoch_part(visit, PART_RECEIVED, TAG_COMPLETED));
    }
}
