/* What is noted before and after a call of HIP or of RCCL, whose interface is NCCL's. */
#include "probe.h"

enum { UNIQUE_ID_WORDS = 16 };

/* By ncclDataType_t: int8, uint8, int32, uint32, int64, uint64, half, float, double, bfloat16, two 8-bit floats. */
static const uint8_t nccl_type_sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};

static struct known *keep_nccl_comm(word handle, uint64_t id, int size, int rank) {
    struct known comm = {.id = id, .size = size, .rank = rank};
    comm.index = publish_comm(&comm);
    return keep_handle(NCCL_COMM, handle, &comm);
}

static void note_nccl_comm(struct visit *visit) {
    word handle = ARGUMENT(visit, comm);
    struct known *comm = find_handle(NCCL_COMM, handle);
    if (!comm && handle)
        comm = keep_nccl_comm(handle, 0, 0, 0);
    set_comm(&visit->event, comm);
    if (comm && visit->call->sequenced) {
        visit->event.fields |= FIELD_SEQUENCE;
        visit->event.sequence = comm->sequence++;
    }
    if (visit->call->action == ACTION_FREE_COMM)
        forget_handle(NCCL_COMM, handle);
}

void before_gpu(struct visit *visit) {
    if (HAS(visit, count)) {
        uint64_t bytes = ARGUMENT(visit, count) * visit->call->element_size;
        if (HAS(visit, rows))
            bytes *= ARGUMENT(visit, rows);
        if (HAS(visit, type)) {
            uint32_t type = (uint32_t)ARGUMENT(visit, type);
            bytes *= type < sizeof nccl_type_sizes ? nccl_type_sizes[type] : 0;
        }
        set_bytes(&visit->event, bytes);
    }
    if (HAS(visit, comm))
        note_nccl_comm(visit);
    if (HAS(visit, root))
        set_peer(&visit->event, (int)ARGUMENT(visit, root));
    if (HAS(visit, peer))
        set_peer(&visit->event, (int)ARGUMENT(visit, peer));
}

/* ncclCommInitRank(&comm, size, id, rank): the id is passed on the stack, so rank is the third register. */
void after_nccl(struct visit *visit) {
    if (visit->call->action != ACTION_CREATE_COMM || !visit->arguments[0])
        return;
    uint64_t id = 0;
    for (int i = 0; i < UNIQUE_ID_WORDS; i++)
        id = mix(id, visit->arguments[REGISTER_WORDS + i]);
    keep_nccl_comm(*(const word *)visit->arguments[0], id, (int)visit->arguments[1], (int)visit->arguments[2]);
}
