/* OpenMP regions of four threads whose balance is known. The threads sleep, so a crowded machine changes little.
 * The arguments name the regions to run. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

int omp_get_thread_num(void);

#define REGION __attribute__((noinline)) static void

enum { UNIT_US = 60000 };

static void work(int units) {
    if (units)
        usleep(units * UNIT_US);
}

static void work_if(int thread) { work(omp_get_thread_num() == thread ? 2 : 0); }

REGION even(void) {
#pragma omp parallel num_threads(4) /* even */
    work(4);
}

REGION one_slow(void) {
#pragma omp parallel num_threads(4) /* one_slow */
    work(omp_get_thread_num() == 1 ? 5 : 1);
}

/* Over the whole region, all threads work alike. */
REGION in_turn(void) {
#pragma omp parallel num_threads(4) /* in_turn */
    {
        work_if(0);
#pragma omp barrier
#pragma omp for schedule(runtime)
        for (int i = 0; i < 4; i++)
            work(i == 1 ? 2 : 0);
#pragma omp sections
        {
#pragma omp section
            work(2);
        }
        work_if(3);
    }
}

REGION dynamic(void) {
#pragma omp parallel for schedule(dynamic) num_threads(4) /* dynamic */
    for (int i = 0; i < 2; i++)
        work(4);
}

REGION reducing(void) {
    int sum = 0;
#pragma omp parallel for reduction(+ : sum) num_threads(8) /* reducing */
    for (int i = 0; i < 8; i++) {
        work(i >= 6 ? 4 : 0);
        sum += i;
    }
    printf("%d\n", sum);
}

/* The tasks run while their threads wait: at a barrier, and at the end. */
REGION tasks(void) {
#pragma omp parallel num_threads(4) /* tasks */
    {
#pragma omp master
        {
#pragma omp task
            work(4);
            work(1);
        }
        work(1);
#pragma omp barrier
#pragma omp master
        {
#pragma omp taskloop num_tasks(1) nogroup
            for (int i = 0; i < 4; i++)
                work(1);
            work(1);
        }
        work(1);
    }
}

static void inner(int is_active) {
#pragma omp parallel num_threads(2) if (is_active)
    {
        work(1);
#pragma omp barrier
        work(1);
    }
}

REGION nested(void) {
#pragma omp parallel num_threads(4) /* nested */
    if (omp_get_thread_num() < 2) {
        inner(omp_get_thread_num());
        inner(!omp_get_thread_num());
    }
}

REGION alone(void) {
#pragma omp parallel num_threads(1) /* alone */
    work(1);
}

REGION tiny(void) {
    static volatile int last;
    for (int i = 0; i < 300; i++) {
#pragma omp parallel num_threads(2) /* tiny */
        last = i;
    }
    (void)last;
}

REGION killed(void) {
#pragma omp parallel num_threads(4) /* killed */
    for (int step = 0;; step++) {
        work_if(2);
#pragma omp barrier
        if (step == 5 && omp_get_thread_num() == 0)
            raise(SIGKILL);
    }
}

#ifdef WITH_MPI
/* One thread waits for rank 0, which comes late. */
REGION calling(void) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    work(rank == 0 ? 6 : 0);
#pragma omp parallel num_threads(4) /* calling */
    {
        work(4);
        if (omp_get_thread_num() == 2)
            MPI_Barrier(MPI_COMM_WORLD);
    }
}
#endif

int main(int argc, char **argv) {
#define RUN(name) if (strcmp(argv[i], #name) == 0) name();
#ifdef WITH_MPI
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
#endif
    for (int i = 1; i < argc; i++) {
        RUN(even) RUN(one_slow) RUN(in_turn) RUN(dynamic) RUN(reducing) RUN(tasks) RUN(nested)
        RUN(alone) RUN(tiny) RUN(killed)
#ifdef WITH_MPI
        RUN(calling)
#endif
    }
#ifdef WITH_MPI
    MPI_Finalize();
#endif
}
