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
    int (*initialized)(int *);
    int (*type_size)(word, int64_t *);
    int (*comm_size)(word, int *), (*comm_rank)(word, int *), (*comm_remote_size)(word, int *);
    int (*comm_test_inter)(word, int *), (*comm_group)(word, word *), (*group_free)(word *);
    int (*group_translate_ranks)(word, int, const int *, word, int *);
    int (*topo_test)(word, int *), (*cartdim_get)(word, int *), (*graph_neighbors_count)(word, int, int *);
    int (*dist_graph_neighbors_count)(word, int *, int *, int *);
    int (*test_cancelled)(word, int *);
};

/* mpi_library.c. mpi is valid once mpi_ready has returned true. */
extern struct mpi_library mpi;
extern bool mpi_is_known;
bool learn_mpi(word function);

static inline bool mpi_ready(const struct binding *binding) {
    return LOAD(mpi_is_known) || learn_mpi(binding->target);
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

/* mpi_requests.c */
void before_requests(struct visit *visit);
void after_requests(struct visit *visit);

/* mpi_comms.c */
void register_world(void);
struct known *comm_of(word handle);
void register_new_comm(const struct visit *visit);

/* mpi_bytes.c */
uint64_t mpi_bytes(const struct visit *visit);

#pragma GCC visibility pop
#endif
