/* Finds out which MPI the program has loaded. With an unknown one, calls are only timed. */
#include "mpi_library.h"

struct mpi_library mpi;
bool mpi_is_known;

static const struct mpi_abi open_mpi = {
    .name = ABI_OPEN_MPI, .handle_mask = UINTPTR_MAX, .in_place = 1, .status_ignore = 0, .status_size = 24,
    .root = -4, .any_source = -1, .source_in_status = 0, .cartesian = 1, .graph = 2,
};

/* Shared by MPICH, Cray MPICH, Intel MPI and MVAPICH. */
static const struct mpi_abi mpich = {
    .name = ABI_MPICH, .handle_mask = UINT32_MAX, .in_place = UINTPTR_MAX, .status_ignore = 1, .status_size = 20,
    .root = -3, .any_source = -2, .source_in_status = 2, .cartesian = 2, .graph = 1,
};

static enum { UNSEEN, BUSY, FOUND, UNKNOWN } state;
static word (*comm_from_fortran)(int), (*type_from_fortran)(int);

#define FIND(function, name) ((function) = (__typeof__(function))symbol_in(library, name))

static bool find_functions(const struct object *library) {
    return FIND(mpi.initialized, "PMPI_Initialized") && FIND(mpi.type_size, "PMPI_Type_size_x") &&
           FIND(mpi.comm_size, "PMPI_Comm_size") && FIND(mpi.comm_rank, "PMPI_Comm_rank") &&
           FIND(mpi.comm_remote_size, "PMPI_Comm_remote_size") && FIND(mpi.comm_test_inter, "PMPI_Comm_test_inter") &&
           FIND(mpi.comm_group, "PMPI_Comm_group") && FIND(mpi.group_free, "PMPI_Group_free") &&
           FIND(mpi.group_translate_ranks, "PMPI_Group_translate_ranks") && FIND(mpi.topo_test, "PMPI_Topo_test") &&
           FIND(mpi.cartdim_get, "PMPI_Cartdim_get") && FIND(mpi.graph_neighbors_count, "PMPI_Graph_neighbors_count") &&
           FIND(mpi.dist_graph_neighbors_count, "PMPI_Dist_graph_neighbors_count") &&
           FIND(mpi.test_cancelled, "PMPI_Test_cancelled");
}

static bool find_abi(const struct object *library) {
    /* libmpi_abi has the standard's own interface, whichever library is behind it. */
    if (strstr(library->soname, "_abi"))
        return false;
    if (symbol_in(library, "ompi_mpi_comm_world")) {
        mpi.abi = open_mpi;
        return FIND(comm_from_fortran, "PMPI_Comm_f2c") && FIND(type_from_fortran, "PMPI_Type_f2c");
    }
    mpi.abi = mpich;
    return symbol_in(library, "MPIR_Dup_fn") != NULL;
}

static bool find_library(word function) {
    struct object library;
    /* The function may be another tool's wrapper, or an entry that is not resolved yet. */
    bool direct = object_at(function, &library) && symbol_in(&library, "PMPI_Comm_rank");
    return (direct || object_defining("PMPI_Comm_rank", &library)) && find_functions(&library) && find_abi(&library);
}

static void find_predefined_handles(void) {
    if (mpi.abi.name == ABI_MPICH) {
        mpi.world = 0x44000000, mpi.self = 0x44000001, mpi.null_comm = 0x04000000, mpi.null_type = 0x0c000000;
        return;
    }
    /* Not the addresses of Open MPI's symbols: a program may hold its own copies of those objects. */
    mpi.world = comm_from_fortran(0), mpi.self = comm_from_fortran(1), mpi.null_comm = comm_from_fortran(2);
    mpi.null_type = type_from_fortran(0);
}

bool learn_mpi(word function) {
    if (SWAP_IF(state, UNSEEN, BUSY))
        STORE(state, find_library(function) ? FOUND : UNKNOWN);
    int initialized = 0;
    if (LOAD(state) != FOUND || mpi.initialized(&initialized) != 0 || !initialized || !SWAP_IF(state, FOUND, BUSY))
        return LOAD(mpi_is_known);
    find_predefined_handles();
    register_world();
    STORE(mpi_is_known, true);
    return true;
}
