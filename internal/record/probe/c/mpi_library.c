/* Finds out which MPI the program has loaded. With an unknown one, calls are only timed. */
#include "mpi_library.h"

struct mpi_library mpi;
struct runtime *known_mpi;

static const struct mpi_abi open_mpi = {
    .name = ABI_OPEN_MPI, .handle_mask = UINTPTR_MAX, .in_place = 1, .status_ignore = 0, .status_size = 24,
    .root = -4, .any_source = -1, .source_in_status = 0, .cartesian = 1, .graph = 2,
};

/* Shared by MPICH, Cray MPICH, Intel MPI and MVAPICH. */
static const struct mpi_abi mpich = {
    .name = ABI_MPICH, .handle_mask = UINT32_MAX, .in_place = UINTPTR_MAX, .status_ignore = 1, .status_size = 20,
    .root = -3, .any_source = -2, .source_in_status = 2, .cartesian = 2, .graph = 1,
};

static int learning;
static word (*comm_from_fortran)(int), (*type_from_fortran)(int);

#define FIND(function, name) ((function) = (__typeof__(function))symbol_in(library, name))

static bool find_functions(const struct object *library) {
    return FIND(mpi.type_size, "PMPI_Type_size_x") &&
           FIND(mpi.comm_size, "PMPI_Comm_size") && FIND(mpi.comm_rank, "PMPI_Comm_rank") &&
           FIND(mpi.comm_remote_size, "PMPI_Comm_remote_size") && FIND(mpi.comm_test_inter, "PMPI_Comm_test_inter") &&
           FIND(mpi.comm_group, "PMPI_Comm_group") && FIND(mpi.group_free, "PMPI_Group_free") &&
           FIND(mpi.group_translate_ranks, "PMPI_Group_translate_ranks") && FIND(mpi.topo_test, "PMPI_Topo_test") &&
           FIND(mpi.cartdim_get, "PMPI_Cartdim_get") && FIND(mpi.graph_neighbors_count, "PMPI_Graph_neighbors_count") &&
           FIND(mpi.dist_graph_neighbors_count, "PMPI_Dist_graph_neighbors_count") &&
           FIND(mpi.cart_shift, "PMPI_Cart_shift") && FIND(mpi.graph_neighbors, "PMPI_Graph_neighbors") &&
           FIND(mpi.dist_graph_neighbors, "PMPI_Dist_graph_neighbors") && FIND(mpi.group_size, "PMPI_Group_size") &&
           FIND(mpi.comm_remote_group, "PMPI_Comm_remote_group") && FIND(mpi.win_get_group, "PMPI_Win_get_group") &&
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

/* Only between these two calls may the predefined handles be used. */
static bool is_running(const struct object *library) {
    int (*initialized)(int *), (*finalized)(int *);
    int has_begun = 0;
    int has_ended = 1;
    return FIND(initialized, "PMPI_Initialized") && initialized(&has_begun) == 0 && has_begun &&
           FIND(finalized, "PMPI_Finalized") && finalized(&has_ended) == 0 && !has_ended;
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

bool learn_mpi(struct runtime *library) {
    if (!library || !library->is_mpi || LOAD(library->is_unknown) || !LOAD(library->is_loaded))
        return false;
    if (!is_running(&library->object) || !SWAP_IF(learning, 0, 1))
        return LOAD(known_mpi) == library;
    if (!find_functions(&library->object) || !find_abi(&library->object)) {
        STORE(library->is_unknown, true);
        STORE(learning, 0);
        return false;
    }
    find_predefined_handles();
    register_world();
    STORE(known_mpi, library);
    return true;
}
