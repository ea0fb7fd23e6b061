/* What is noted before and after an MPI call. Sizes are asked before it, because another thread
 * may free a datatype while the call blocks. */
#include "mpi_library.h"

/* Launchers may kill all ranks at once, so every supervisor gets time for one more write. */
static void announce_abort(struct visit *visit) {
    shared->abort_code = (uint32_t)visit->arguments[1];
    STORE(shared->abort_at, now());
    record_begin(&visit->event);
    visit->event.end = visit->event.start;
    record_end(&visit->event);
    wake_supervisor();
    struct timespec rest = {.tv_nsec = GRACE_NANOSECONDS};
    while (nanosleep(&rest, &rest) != 0 && errno == EINTR) {
    }
}

static void release(const struct call *call, word pointer) {
    if (pointer)
        forget_handle(call->action == ACTION_FREE_COMM ? MPI_COMM : MPI_REQUEST, handle_at(pointer));
}

/* Libraries free their communicators from callbacks, inside other MPI calls. */
void before_nested_mpi(const struct call *call, const word *registers) {
    if (LOAD(mpi_is_known) && (call->action == ACTION_FREE_COMM || call->action == ACTION_FREE_REQUEST))
        release(call, registers[call->handle]);
}

/* Files are pointers in every MPI. */
static word window_or_file(const struct call *call, word argument) {
    return call->on_file ? argument : handle_of(argument);
}

static void note_partners(struct visit *visit) {
    struct event *event = &visit->event;
    if (HAS(visit, comm)) {
        visit->comm = comm_of(handle_of(ARGUMENT(visit, comm)));
        set_comm(event, visit->comm);
    } else if (HAS(visit, window)) {
        set_comm(event, find_handle(MPI_WINDOW, window_or_file(visit->call, ARGUMENT(visit, window))));
    }
    if (visit->call->sequenced && visit->comm) {
        event->fields |= FIELD_SEQUENCE;
        event->sequence = visit->comm->sequence++;
    }
    if (HAS(visit, root))
        set_peer(event, (int)ARGUMENT(visit, root));
    if (HAS(visit, peer))
        set_peer(event, (int)ARGUMENT(visit, peer));
    if (HAS(visit, tag))
        set_tag(event, (int)ARGUMENT(visit, tag));
    if (HAS(visit, status) && (~event->fields & (FIELD_PEER | FIELD_TAG)) && ARGUMENT(visit, status) == mpi.abi.status_ignore)
        ARGUMENT(visit, status) = (word)memset(visit->status, 0xff, sizeof visit->status);
}

void before_mpi(struct visit *visit) {
    const struct call *call = visit->call;
    if (call->action == ACTION_ABORT)
        announce_abort(visit);
    if (call->action == ACTION_FINALIZE)
        STORE(shared->finalize_at, now());
    if (call->action == ACTION_INIT || !mpi_ready(visit->binding))
        return;
    visit->described = true;
    note_partners(visit);
    if (HAS(visit, type) || HAS(visit, types))
        set_bytes(&visit->event, mpi_bytes(visit));
    if (call->has_requests)
        before_requests(visit);
    if (call->action == ACTION_FREE_COMM || call->action == ACTION_FREE_REQUEST)
        release(call, ARGUMENT(visit, handle));
}

void after_mpi(struct visit *visit) {
    const struct call *call = visit->call;
    if (call->action == ACTION_INIT) {
        mpi_ready(visit->binding);
        SWAP_IF(shared->initialised_at, 0, visit->event.end);
        STORE(shared->finalize_at, 0);
    }
    if (!visit->described)
        return;
    if (HAS(visit, status) && (~visit->event.fields & (FIELD_PEER | FIELD_TAG)) && ARGUMENT(visit, status)) {
        const int *source_and_tag = (const int *)ARGUMENT(visit, status) + mpi.abi.source_in_status;
        set_peer(&visit->event, source_and_tag[0]);
        set_tag(&visit->event, source_and_tag[1]);
    }
    if (call->action == ACTION_CREATE_COMM || call->action == ACTION_DUPLICATE_LATER)
        register_new_comm(visit);
    if (call->has_requests)
        after_requests(visit);
    if (call->action == ACTION_CREATE_WINDOW && visit->comm) {
        word created = ARGUMENT(visit, created);
        keep_handle(MPI_WINDOW, call->on_file ? *(const word *)created : handle_at(created), visit->comm);
    }
}
