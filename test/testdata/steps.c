/* steps [SCENARIO]: ten steps that end in MPI_Allreduce, with a planted cause of waiting or failure. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *scenario = "";
static int rank, size;

static int is(const char *name) { return strcmp(scenario, name) == 0; }
static void work(int milliseconds) { usleep(milliseconds * 1000); }

static void reduce(MPI_Comm comm) {
    int one = 1, sum;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
}

static void step(MPI_Comm team) {
    int value = 0;
    if (is("slow") || is("slow-in-team") || is("slow-beside-io"))
        work(rank == 2 ? 170 : 20);
    if (is("balanced") || is("idle-io") || is("busy-io"))
        work(60);
    if (is("slow-root")) {
        work(rank == 1 ? 150 : 0);
        MPI_Bcast(&value, 1, MPI_INT, 1, team);
    }
    if (is("slow-sender")) {
        work(rank == 2 ? 170 : 20);
        for (int peer = 0; peer < size; peer++)
            MPI_Sendrecv_replace(&value, 1, MPI_INT, peer ^ rank, 0, peer ^ rank, 0, team, MPI_STATUS_IGNORE);
    }
    reduce(team);
}

static void fail(void) {
    if (is("segv") && rank == 1)
        raise(SIGSEGV);
    if (is("kill") && rank == 1)
        raise(SIGKILL);
    if (is("abort") && rank == 1)
        MPI_Abort(MPI_COMM_WORLD, 42);
    if (is("hang")) {
        char name[32];
        snprintf(name, sizeof name, "pids-%d", rank);
        FILE *file = fopen(name, "w");
        fprintf(file, "%d %d\n", getppid(), getpid());
        fclose(file);
        if (rank == 1)
            pause();
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    scenario = argc > 1 ? argv[1] : "";
    for (int i = 0, flag; i <= rank; i++)
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);

    MPI_Comm team = MPI_COMM_WORLD;
    int has_io = is("idle-io") || is("busy-io") || is("slow-beside-io"), is_io = has_io && rank == size - 1;
    if (has_io || is("slow-in-team"))
        MPI_Comm_split(MPI_COMM_WORLD, has_io ? is_io : rank / 2, rank, &team);
    for (int number = 0; number < 10 && !is_io; number++)
        step(team);
    if (is_io && is("busy-io"))
        work(2000);
    fail();
    if (!is("busy-io"))
        MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks done\n", size);
    MPI_Finalize();
    if (is("exits") && (rank == 1 || rank == 3)) {
        work(rank == 3 ? 0 : 200);
        return 10 + rank;
    }
    return 0;
}
