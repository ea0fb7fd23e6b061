/* The one wrapper that every traced call passes through. */
#include "probe.h"

/* The frame of the call being timed. Calls made inside it are the library's own business: timing them
 * would count a Fortran call, or the HIP calls inside an RCCL call, twice. A frame's address, unlike
 * a depth counter, recovers by itself when the program leaves a call in a way that we do not see. */
static __thread const struct frame *outermost;

static void leave_call(void) {
    outermost = NULL;
    record_abandon();
}

/* glibc keeps the stack pointer in a jmp_buf's seventh word, mixed with the thread's pointer guard. */
static struct outcome long_jump(const struct binding *binding, const struct frame *frame) {
    word mangled = ((const word *)frame->registers[0])[6], guard;
    __asm__("mov %%fs:0x30, %0" : "=r"(guard));
    if (outermost && ((mangled >> 17 | mangled << 47) ^ guard) > (word)outermost)
        leave_call();
    return pass_on(binding);
}

static struct outcome forward(const struct binding *binding, struct frame *frame) {
    const struct call *call = binding->call;
    struct visit visit;
    visit.call = call;
    visit.binding = binding;
    visit.comm = NULL;
    visit.described = false;
    visit.event = (struct event){.name = call->name, .polls = !call->blocks};
    memcpy(visit.arguments, frame->registers, sizeof frame->registers);
    for (unsigned i = 0; i < call->stack_words; i++)
        visit.arguments[REGISTER_WORDS + i] = frame->stack[i];

    if (call->library == LIBRARY_MPI)
        before_mpi(&visit);
    else
        before_gpu(&visit);
    record_begin(&visit.event);
    word result = invoke(LOAD(binding->target), visit.arguments, call->stack_words, binding->plt_index);
    visit.event.end = now();

    if (call->library == LIBRARY_ROCTX)
        track_range(&visit, result);
    else if ((int)result != 0 && !(call->library == LIBRARY_NCCL && (int)result == NCCL_IN_PROGRESS))
        visit.event.fields |= FIELD_FAILED;
    else if (call->library == LIBRARY_MPI)
        after_mpi(&visit);
    else
        after_gpu(&visit);
    record_end(&visit.event);
    return (struct outcome){.value = result};
}

__attribute__((visibility("hidden"))) struct outcome dispatch(uint32_t index, struct frame *frame);
struct outcome dispatch(uint32_t index, struct frame *frame) {
    const struct binding *binding = &bindings[index];
    const struct call *call = binding->call;
    if (call->library == LIBRARY_LOADER)
        return call->action == ACTION_LONG_JUMP ? long_jump(binding, frame) : dispatch_lookup(binding, frame);
    if (frame < outermost) {
        if (call->library == LIBRARY_MPI)
            before_nested_mpi(call, frame->registers);
        return pass_on(binding);
    }
    outermost = frame;
    struct outcome outcome = forward(binding, frame);
    outermost = NULL;
    return outcome;
}

/* The personality routine of invoke (Itanium C++ ABI, section 1.6): an exception, or a thread's
 * cancellation, is leaving a traced call. Having our own saves a dependency on libgcc_s. */
__attribute__((visibility("hidden"))) int on_unwind(int version, int actions);
int on_unwind(int version, int actions) {
    enum { CLEANUP_PHASE = 2, CONTINUE_UNWIND = 8 };
    (void)version;
    if (actions & CLEANUP_PHASE)
        leave_call();
    return CONTINUE_UNWIND;
}
