/* The loaded MPI library as the probe sees it. This is not MPI's header: handles are machine words. */
#ifndef RANKPROF_MPI_LIBRARY_H
#define RANKPROF_MPI_LIBRARY_H

#include "probe.h"

#pragma GCC visibility push(hidden)

/* Constants that the two binary interfaces fix differently. */
struct mpi_abi {
    uint32_t name;
    word handle_mask, in_place, status_ignore, status_size;
    int root, any_source, source_in_status, cartesian, graph;
};

struct mpi_library {
    struct mpi_abi abi;
    word world, self, null_comm, null_type;
    int (*type_size)(word, int64_t *);
    int (*comm_size)(word, int *), (*comm_rank)(word, int *), (*comm_remote_size)(word, int *);
    int (*comm_test_inter)(word, int *), (*comm_group)(word, word *), (*group_free)(word *);
    int (*group_translate_ranks)(word, int, const int *, word, int *);
    int (*topo_test)(word, int *), (*cartdim_get)(word, int *), (*graph_neighbors_count)(word, int, int *);
    int (*dist_graph_neighbors_count)(word, int *, int *, int *);
    int (*cart_shift)(word, int, int, int *, int *), (*graph_neighbors)(word, int, int, int *);
    int (*dist_graph_neighbors)(word, int, int *, int *, int, int *, int *);
    int (*comm_remote_group)(word, word *), (*win_get_group)(word, word *), (*group_size)(word, int *);
    int (*test_cancelled)(word, int *);
};

/* mpi_library.c. The probe describes the calls of one library: the first that is initialised.
 * mpi is valid once known_mpi is set. */
extern struct mpi_library mpi;
extern struct runtime *known_mpi;
bool learn_mpi(struct runtime *library);

static HOT struct runtime *mpi_of(const struct binding *binding) {
    word target = LOAD(binding->target);
    struct runtime *library = LOAD(binding->mpi);
    return RARELY(!library || (target != binding->expected && target != binding->unresolved)) ? runtime_at(target) : library;
}

static HOT bool leads_to_known_mpi(const struct binding *binding) {
    struct runtime *known = LOAD(known_mpi);
    if (RARELY(!known))
        return learn_mpi(mpi_of(binding));
    return mpi_of(binding) == known && LOAD(known->is_loaded);
}

static inline word handle_of(word argument) {
    return argument & mpi.abi.handle_mask;
}

/* MPICH's communicators, windows and requests are ints; Open MPI's are pointers. */
static inline word handle_at(word pointer) {
    return mpi.abi.handle_mask == UINT32_MAX ? *(const uint32_t *)pointer : *(const word *)pointer;
}

static inline word handle_size(void) {
    return mpi.abi.handle_mask == UINT32_MAX ? sizeof(uint32_t) : sizeof(word);
}

static HOT void set_partner(struct event *event, int peer) {
    if (RARELY(peer == mpi.abi.any_source))
        event->fields |= FIELD_FROM_ANY;
    set_peer(event, peer);
}

/* mpi_requests.c */
void before_requests(struct visit *visit);
void after_requests(struct visit *visit);

/* mpi_neighbours.c */
struct rank_list *neighbours_of(const struct visit *visit); /* NULL if they are not known yet */
void await_each(struct visit *visit, const struct rank_list *list, struct event part);
void record_each(const struct rank_list *list, struct event part);
void before_meeting(struct visit *visit);
void after_meeting(struct visit *visit);
void before_epoch(struct visit *visit);
void after_epoch(struct visit *visit);

/* mpi.c */
bool was_freed_since(word handle, uint64_t time);
bool may_ask_about(const struct visit *visit, word handle);

/* mpi_comms.c */
void register_world(void);
bool describe_comm(word handle, struct known *comm);
struct known *learn_comm(word handle);
void register_new_comm(struct visit *visit);
struct known derive_comm(const struct visit *visit);
void note_progress(uint32_t index, uint64_t sequence, uint64_t name);

static inline bool has_company(const struct known *comm) {
    return comm && comm->size + comm->remote_size > 1;
}

/* mpi_bytes.c */
void measure_bytes(struct visit *visit);
void measure_plain_bytes(struct visit *visit);

#pragma GCC visibility pop
#endif
