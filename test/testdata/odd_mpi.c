/* Uses MPI in ways that are allowed, and that a profiler could get wrong. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

static int errors, data[64];
static ucontext_t context, fibre;
static void *jump_buffer[5];
static const char *how;

static void on_error(MPI_Comm *comm, int *code, ...) {
    (void)comm, (void)code;
    errors++;
    if (strcmp(how, "setcontext") == 0)
        setcontext(&context);
    if (strcmp(how, "unseen-jump") == 0)
        __builtin_longjmp(jump_buffer, 1);
    if (strcmp(how, "fibre") == 0)
        swapcontext(&context, &fibre);
}

__attribute__((noinline)) static void deeper_barrier(void) {
    volatile char room[512];
    room[0] = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    room[1] = room[0];
}

static void barriers(void) {
    for (int i = 0; i < 50; i++)
        deeper_barrier();
}

/* The fibre's stack lies below the frame of the call that it interrupts, as a nested call's would. */
static void run_a_fibre_within_a_call(void) {
    static char stack[1 << 20];
    getcontext(&fibre);
    fibre.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fibre.uc_link = &context;
    makecontext(&fibre, barriers, 0);
    MPI_Send(data, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
}

static void leave_a_call(void) {
    getcontext(&context);
    if (!__builtin_setjmp(jump_buffer) && !errors)
        MPI_Send(data, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    barriers();
}

/* The errors on the copy are returned. Any that reached the world's handler would be counted. */
static void pass_bad_handles(void) {
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    printf("null type: %d\n", MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, copy) != MPI_SUCCESS);
#ifdef MPICH
    MPI_Datatype bad = (MPI_Datatype)MPI_COMM_WORLD;
    printf("bad type: %d\n", MPI_Send(data, 1, bad, 0, 0, copy) != MPI_SUCCESS);
    printf("bad types: %d\n", MPI_Alltoallw(data, (int[]){1}, (int[]){0}, &bad, data + 8, (int[]){1}, (int[]){0}, &bad, copy) != 0);
    printf("bad communicator: %d\n", MPI_Barrier((MPI_Comm)MPI_INT) != MPI_SUCCESS);
#endif
    printf("null communicator: %d\n", MPI_Barrier(MPI_COMM_NULL) != MPI_SUCCESS);
}

/* Each datatype gets the handle of the one before. */
static void reuse_types(void) {
    for (int count = 1; count <= 10; count++) {
        MPI_Datatype type;
        MPI_Type_contiguous(count, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Bcast(data, 1, type, 0, MPI_COMM_WORLD);
        MPI_Bcast(data, 2, type, 0, MPI_COMM_SELF);
        if (count % 2)
            MPI_Type_free(&type);
        else
            PMPI_Type_free(&type);
    }
}

/* Topologies without neighbours, or with the rank itself, and epochs without partners. */
static void meet_nobody(void) {
    MPI_Comm shapes[5];
    MPI_Win window = MPI_WIN_NULL;
    MPI_File file = MPI_FILE_NULL;
    int one[] = {1, 1}, self[] = {0, 0}, *memory;
    int *volatile unweighted = MPI_UNWEIGHTED; /* or the compiler takes it for an empty array */
    MPI_Cart_create(MPI_COMM_WORLD, 2, one, (int[]){0, 1}, 0, &shapes[0]);
    MPI_Cart_sub(shapes[0], self, &shapes[1]);
    MPI_Graph_create(MPI_COMM_WORLD, 1, one, self, 0, &shapes[2]);
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 0, self, one, 0, self, one, MPI_INFO_NULL, 0, &shapes[3]);
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, self, unweighted, 2, self, unweighted, MPI_INFO_NULL, 0, &shapes[4]);
    for (int i = 0; i < 5; i++) {
        MPI_Request request = MPI_REQUEST_NULL;
        data[0] = i;
        MPI_Ineighbor_allgather(data, 1, MPI_INT, data + 8, 1, MPI_INT, shapes[i], &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Neighbor_allgather(data, 1, MPI_INT, data + 8, 1, MPI_INT, shapes[i]);
        MPI_Comm_free(&shapes[i]);
        printf("got %d %d\n", data[8], data[10]);
    }
    printf("no topology: %d\n", MPI_Neighbor_allgather(data, 1, MPI_INT, data + 8, 1, MPI_INT, MPI_COMM_WORLD) != 0);
    printf("no file: %d\n", MPI_File_close(&file) != MPI_SUCCESS);
    printf("no window: %d\n", MPI_Win_free(&window) != MPI_SUCCESS);
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_post(MPI_GROUP_EMPTY, 0, window);
    MPI_Win_start(MPI_GROUP_EMPTY, 0, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Win_free(&window);
}

static void use_plugin(const char *path) {
    void *plugin = dlopen(path, RTLD_LAZY | RTLD_LOCAL | RTLD_DEEPBIND);
    for (int i = 0; i < 3; i++) {
        printf("plugin gave %d\n", ((int (*)(void))dlsym(plugin, "work"))());
        MPI_Allreduce(data, data + 8, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
}

int main(int argc, char **argv) {
    MPI_Errhandler handler;
    how = argv[1];
    MPI_Init(&argc, &argv);
    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    if (strcmp(how, "bad-handles") == 0)
        pass_bad_handles();
    else if (strcmp(how, "types") == 0)
        reuse_types();
    else if (strcmp(how, "nobody") == 0)
        meet_nobody();
    else if (strcmp(how, "plugin") == 0)
        use_plugin(argv[2]);
    else if (strcmp(how, "fibre") == 0)
        run_a_fibre_within_a_call();
    else
        leave_a_call();
    printf("%d errors\n", errors);
    return MPI_Finalize();
}
