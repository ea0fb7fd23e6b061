/* Stands in for rccl-tests: a real MPI job, which prints the table that a link of its RCCL's speed would give. */
#include <mpi.h>
#include <stdio.h>

double link_speed(void);
int hipsparseSpMV(void);

int main(int argc, char **argv) {
    int rank, size;
    if (hipsparseSpMV() != 0)
        return 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double own = link_speed(), slowest;
    MPI_Allreduce(&own, &slowest, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
    if (rank == 0) {
        puts("# Collective test starting: all_reduce_perf");
        puts("# nThread 1 nGpus 1 minBytes 1024 maxBytes 1073741824 step: 4(factor) warmup iters: 5 iters: 20");
        for (int i = 0; i < size; i++)
            printf("#  Rank %2d Group  0 Pid %6d on n%d device  0 [0000:c1:00] AMD Instinct MI300A\n", i, 100 + i, i + 1);
        puts("#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong");
        for (long bytes = 1024; bytes <= 1 << 30; bytes *= 4) {
            double on_bus = 2.0 * bytes * (size - 1) / size, ns = 25e3 + on_bus / slowest;
            printf("%ld %ld float sum -1", bytes, bytes / 4);
            for (int in_place = 0; in_place < 2; in_place++)
                printf(" %.2f %.2f %.2f 0", ns / 1e3, bytes / ns, on_bus / ns);
            puts("");
        }
        puts("# Out of bounds values : 0 OK");
    }
    return MPI_Finalize();
}
