/* What is noted before and after an MPI call.
 *
 * Asking MPI about an invalid handle raises an error, and usually on another error handler than the program's own
 * call would have. So before a call the probe uses only its own tables. It asks about a handle after the library has
 * accepted it in a call that succeeded, and then only if no other thread has freed it since that call began. */
#include "mpi_library.h"

enum { RELEASE_BUCKETS = 1024 };

/* When a handle was last freed. Handles share entries, so now and then a harmless question is left out. */
static uint64_t released_at[RELEASE_BUCKETS];

static uint64_t *release_time(word handle) {
    return &released_at[mix(0, handle) % RELEASE_BUCKETS];
}

bool was_freed_since(word handle, uint64_t time) {
    return LOAD(*release_time(handle)) >= time;
}

bool may_ask_about(const struct visit *visit, word handle) {
    return visit->returned && !was_freed_since(handle, visit->event.start);
}

/* Launchers may kill all ranks at once, so every recorder gets time for one more write. */
COLD static void announce_abort(struct visit *visit) {
    shared->abort_code = (uint32_t)visit->arguments[1];
    STORE(shared->abort_at, now());
    begin_call(visit);
    visit->event.end = visit->event.start;
    end_call(visit);
    wake_recorder();
    struct timespec rest = {.tv_nsec = GRACE_NANOSECONDS};
    while (nanosleep(&rest, &rest) != 0 && errno == EINTR) {
    }
}

static bool frees_handle(const struct call *call) {
    return call->action == ACTION_FREE_COMM || call->action == ACTION_FREE_TYPE || call->action == ACTION_FREE_REQUEST;
}

static void release(const struct call *call, word pointer) {
    if (!pointer)
        return;
    word handle = handle_at(pointer);
    if (call->action == ACTION_FREE_REQUEST) {
        forget_handle(MPI_REQUEST, handle);
        return;
    }
    STORE(*release_time(handle), now());
    forget_handle(call->action == ACTION_FREE_COMM ? MPI_COMM : MPI_TYPE, handle);
}

/* Datatypes are not timed, and libraries free their communicators from callbacks, inside other MPI calls. */
void before_untimed_mpi(const struct binding *binding, const word *registers) {
    if (frees_handle(binding->call) && LOAD(known_mpi) && leads_to_known_mpi(binding))
        release(binding->call, registers[binding->call->handle]);
}

/* Files are pointers in every MPI. */
static word window_or_file(const struct call *call, word argument) {
    return call->on_file ? argument : handle_of(argument);
}

static HOT void note_comm(struct visit *visit, struct known *comm) {
    visit->comm = comm;
    set_comm(&visit->event, comm);
    if (comm && visit->call->sequenced) {
        visit->event.fields |= FIELD_SEQUENCE;
        visit->event.sequence = comm->sequence++;
    }
}

/* A rank that has a window or a file to itself waits for nobody. */
static void note_window(struct visit *visit, word handle) {
    struct known *window = find_handle(MPI_WINDOW, handle);
    if (has_company(window))
        note_comm(visit, window);
    else
        set_comm(&visit->event, window);
}

static word window_or_file_at(const struct call *call, word pointer) {
    return call->on_file ? *(const word *)pointer : handle_at(pointer);
}

/* Freeing is the last collective on a handle. */
COLD static void note_freed(struct visit *visit, word pointer) {
    if (visit->call->action == ACTION_FREE_COMM) {
        note_comm(visit, find_handle(MPI_COMM, handle_at(pointer)));
        return;
    }
    word handle = window_or_file_at(visit->call, pointer);
    note_window(visit, handle);
    forget_handle(MPI_WINDOW, handle);
}

/* The root of an intercommunicator's collective has no number on it, and is given the one after all members'. */
static HOT void note_root(struct visit *visit, int root) {
    if (RARELY(root == mpi.abi.root) && visit->comm && visit->comm->remote_size)
        root = visit->comm->size + visit->comm->remote_size;
    set_peer(&visit->event, root);
}

static HOT void note_partners(struct visit *visit) {
    struct event *event = &visit->event;
    if (HAS(visit, comm))
        note_comm(visit, find_handle(MPI_COMM, handle_of(ARGUMENT(visit, comm))));
    else if (HAS(visit, window))
        note_window(visit, window_or_file(visit->call, ARGUMENT(visit, window)));
    if (HAS(visit, root))
        note_root(visit, (int)ARGUMENT(visit, root));
    if (HAS(visit, peer))
        set_partner(event, (int)ARGUMENT(visit, peer));
    if (HAS(visit, tag))
        set_tag(event, (int)ARGUMENT(visit, tag));
    if (HAS(visit, status) && (~event->fields & (FIELD_PEER | FIELD_TAG)) && ARGUMENT(visit, status) == mpi.abi.status_ignore)
        ARGUMENT(visit, status) = (word)memset(visit->status, 0xff, sizeof visit->status);
}

HOT void before_mpi(struct visit *visit) {
    const struct call *call = visit->call;
    if (RARELY(call->action == ACTION_ABORT))
        announce_abort(visit);
    if (RARELY(call->action == ACTION_FINALIZE))
        STORE(shared->finalize_at, now());
    if (RARELY(call->action == ACTION_INIT || !leads_to_known_mpi(visit->binding)))
        return;
    if (RARELY(call->action == ACTION_FINALIZE))
        mpi.world = 0; /* communicators of a session may still be made */
    visit->described = true;
    visit->unsized = false;
    if (RARELY(call->on_file))
        before_mpi_file(visit);
    note_partners(visit);
    if (call->has_plain_size)
        measure_plain_bytes(visit);
    else if (HAS(visit, type) || HAS(visit, types))
        measure_bytes(visit);
    if (call->has_requests)
        before_requests(visit);
    if (RARELY(call->sequenced && HAS(visit, handle)) && ARGUMENT(visit, handle))
        note_freed(visit, ARGUMENT(visit, handle));
    if (RARELY(frees_handle(call)))
        release(call, ARGUMENT(visit, handle));
}

static HOT void ask_what_was_unknown(struct visit *visit) {
    if (RARELY(!visit->comm && HAS(visit, comm)) && may_ask_about(visit, handle_of(ARGUMENT(visit, comm))))
        note_comm(visit, learn_comm(handle_of(ARGUMENT(visit, comm))));
    if (RARELY(visit->unsized))
        measure_bytes(visit);
}

HOT void after_mpi(struct visit *visit) {
    const struct call *call = visit->call;
    if (RARELY(call->action == ACTION_INIT)) {
        leads_to_known_mpi(visit->binding);
        SWAP_IF(shared->initialised_at, 0, visit->event.end);
        STORE(shared->finalize_at, 0);
    }
    /* On a first call, only now is it certain where the loader has sent it. */
    if (RARELY(!visit->described || !leads_to_known_mpi(visit->binding)))
        return;
    ask_what_was_unknown(visit);
    if (RARELY(call->on_file))
        after_mpi_file(visit);
    if (HAS(visit, status) && (~visit->event.fields & (FIELD_PEER | FIELD_TAG)) && ARGUMENT(visit, status)) {
        const int *source_and_tag = (const int *)ARGUMENT(visit, status) + mpi.abi.source_in_status;
        set_peer(&visit->event, source_and_tag[0]);
        set_tag(&visit->event, source_and_tag[1]);
    }
    if (RARELY(call->action == ACTION_CREATE_COMM || call->action == ACTION_DUPLICATE_LATER))
        register_new_comm(visit);
    if (call->has_requests)
        after_requests(visit);
    if (RARELY(call->action == ACTION_CREATE_WINDOW && visit->comm)) {
        struct known window = derive_comm(visit);
        keep_handle(MPI_WINDOW, window_or_file_at(call, ARGUMENT(visit, created)), &window);
    }
}
