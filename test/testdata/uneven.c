/* Each rank passes 1,000 bytes times its number plus one to the next. Rank 1 alone refines its mesh; rank 0 saves it. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static volatile double sum;

/* By CPU time, so that the samples do not depend on what else the machine does. */
static inline __attribute__((always_inline)) void compute(long milliseconds) {
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (int i = 0; i < 50000; i++)
            sum += i;
}

__attribute__((noinline)) void smooth(void) { compute(10); }
__attribute__((noinline)) void refine_mesh(void) { compute(90); }

int main(int argc, char **argv) {
    static char sent[64000], received[64000];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < 12; step++) {
        MPI_Sendrecv(sent, 1000 * (rank + 1), MPI_CHAR, (rank + 1) % size, 0, received, sizeof received, MPI_CHAR,
                     (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        smooth();
        if (rank == 1)
            refine_mesh();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    FILE *mesh = rank == 0 ? fopen("mesh.out", "w") : NULL;
    if (mesh) {
        fwrite(sent, 1, sizeof sent, mesh);
        fclose(mesh);
    }
    MPI_Finalize();
    return 0;
}
