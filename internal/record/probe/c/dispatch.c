/* The one wrapper that every traced call passes through. */
#include "probe.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

/* The call being timed. Calls made inside it are the library's own business: timing them would count a Fortran
 * call, or the HIP calls inside an RCCL call, twice.
 *
 * A program may leave a call without returning from it. Exceptions, longjmp and glibc's contexts are seen as they
 * happen. Any other way shows at a later call: either that call's frame lies above the old one, or the old frame no
 * longer holds its return address. */
static __thread struct {
    const struct frame *frame;
    word caller;
    uint32_t nested_calls;
} outermost;

static void leave_call(void) {
    outermost.frame = NULL;
    record_abandon();
}

static void jump_to(word stack_pointer) {
    if (outermost.frame && stack_pointer > (word)outermost.frame)
        leave_call();
}

/* glibc keeps the stack pointer in a jmp_buf's seventh word, mixed with the thread's pointer guard. */
static word stack_of_jump_buffer(word buffer) {
    word mangled = ((const word *)buffer)[6];
    word guard;
    __asm__("mov %%fs:0x30, %0" : "=r"(guard));
    return (mangled >> 17 | mangled << 47) ^ guard;
}

/* The frame may be on a fibre's stack that has been unmapped, so the kernel compares it, in a futex call that
 * wakes and moves nobody. */
static bool outermost_is_intact(void) {
    int saved = errno;
    const word *place = &outermost.frame->caller;
    long result = syscall(SYS_futex, place, (long)FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, place, (long)(uint32_t)outermost.caller);
    bool is_intact = result == 0 || (errno != EAGAIN && errno != EFAULT);
    errno = saved;
    return is_intact;
}

static bool is_nested(const struct frame *frame) {
    if (frame >= outermost.frame)
        return false;
    /* A library may make thousands of nested calls, so only the 1st, 2nd, 4th and so on pay for the check. */
    uint32_t count = ++outermost.nested_calls;
    return (count & (count - 1)) || outermost_is_intact();
}

static struct outcome forward(const struct binding *binding, struct frame *frame) {
    const struct call *call = binding->call;
    struct visit visit;
    visit.call = call;
    visit.binding = binding;
    visit.comm = NULL;
    visit.described = false;
    visit.returned = false;
    visit.event = (struct event){.name = call->name, .polls = !call->blocks, .posts = call->posts};
    memcpy(visit.arguments, frame->registers, sizeof frame->registers);
    for (unsigned i = 0; i < call->stack_words; i++)
        visit.arguments[REGISTER_WORDS + i] = frame->stack[i];

    if (call->library == LIBRARY_MPI)
        before_mpi(&visit);
    else
        before_gpu(&visit);
    record_begin(&visit.event);
    word result = invoke(LOAD(binding->target), visit.arguments, call->stack_words, binding->plt_index);
    /* A fibre may return to a call that was counted when the fibre was switched out. */
    if (outermost.frame != frame)
        return (struct outcome){.value = result};
    visit.event.end = now();
    visit.returned = true;

    if (call->library == LIBRARY_ROCTX)
        track_range(&visit, result);
    else if ((int)result != 0 && !(call->library == LIBRARY_NCCL && (int)result == NCCL_IN_PROGRESS))
        visit.event.fields |= FIELD_FAILED;
    else if (call->library == LIBRARY_MPI)
        after_mpi(&visit);
    else
        after_gpu(&visit);
    record_end(&visit.event);
    outermost.frame = NULL;
    return (struct outcome){.value = result};
}

static struct outcome watch(const struct binding *binding, struct frame *frame) {
    switch (binding->call->action) {
    case ACTION_LOOK_UP: return look_up(binding, frame);
    case ACTION_LOOK_UP_IN_HIP: return look_up_in_hip(binding, frame);
    case ACTION_DESCRIBE_ADDRESS: return describe_address(binding, frame);
    case ACTION_LONG_JUMP: jump_to(stack_of_jump_buffer(frame->registers[0])); break;
    case ACTION_SET_CONTEXT: jump_to((word)((const ucontext_t *)frame->registers[0])->uc_mcontext.gregs[REG_RSP]); break;
    case ACTION_SWAP_CONTEXT: leave_call(); break;
    case ACTION_FREE_TYPE: before_untimed_mpi(binding, frame->registers); break;
    default: before_exec(binding->call, frame); break;
    }
    return pass_on(binding);
}

__attribute__((visibility("hidden"))) struct outcome dispatch(uint32_t index, struct frame *frame);
struct outcome dispatch(uint32_t index, struct frame *frame) {
    const struct binding *binding = &bindings[index];
    if (binding->call->library == LIBRARY_WATCHED)
        return watch(binding, frame);
    if (outermost.frame) {
        if (is_nested(frame)) {
            if (binding->call->library == LIBRARY_MPI)
                before_untimed_mpi(binding, frame->registers);
            return pass_on(binding);
        }
        leave_call();
    }
    outermost.caller = frame->caller;
    outermost.nested_calls = 0;
    outermost.frame = frame;
    return forward(binding, frame);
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
