/* With LIBRARY, a stand-in for RCCL and HIP whose stream never drains. Without, a job in which rank 1 queues one collective too few. */
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    char bytes[128];
} ncclUniqueId;

int ncclCommInitRank(void **comm, int size, ncclUniqueId id, int rank), hipStreamSynchronize(void *stream);
int ncclAllReduce(const void *in, void *out, size_t count, int type, int op, void *comm, void *stream);

#ifdef LIBRARY
int ncclCommInitRank(void **comm, int size, ncclUniqueId id, int rank) { return !(*comm = comm); }
int ncclAllReduce(const void *in, void *out, size_t count, int type, int op, void *comm, void *stream) { return 0; }
int hipStreamSynchronize(void *stream) { return pause(); }
#else
int main(void) {
    int rank = atoi(getenv("PMI_RANK"));
    void *comm;
    ncclCommInitRank(&comm, 3, (ncclUniqueId){{1}}, rank);
    for (int i = 0; i < (rank == 1 ? 6 : 7); i++)
        ncclAllReduce(NULL, NULL, 1, 0, 0, comm, NULL);
    return hipStreamSynchronize(NULL);
}
#endif
