/* Functions that turn names into addresses and back. A name that is absent stays absent. */
#include "probe.h"

#include <dlfcn.h>

enum { RETURN_INSTRUCTION = 0xc3 };

static word return_instruction_near(word caller) {
    struct object object;
    if (!object_at(caller, &object))
        return 0;
    const Elf64_Phdr *code = segment_at(&object, PT_LOAD, caller);
    if (!(code->p_flags & PF_R))
        return 0;
    return (word)memchr((const void *)(object.base + code->p_vaddr), RETURN_INSTRUCTION, code->p_filesz);
}

/* A program that is not position-independent stands in for a function with an entry of its own PLT,
 * which leads to a stub already. */
static bool is_defined_at(word address, const char *name) {
    struct object object;
    return address && object_at(address, &object) && symbol_in(&object, name);
}

static struct outcome look_up(const struct binding *binding, struct frame *frame) {
    void *handle = (void *)frame->registers[0];
    const char *name = (const char *)frame->registers[1];
    patch_new_objects(AT_LOOKUP);
    /* Whoever asks for the next definition is a wrapper, and its callers are timed already. */
    const struct call *call = name && handle != RTLD_NEXT ? find_call(name) : NULL;
    if (!call)
        return pass_on(binding);
    word target = LOAD(binding->target), way_back = handle == RTLD_DEFAULT ? return_instruction_near(frame->caller) : 0;
    word found = way_back ? invoke_from(target, frame->registers, way_back, binding->plt_index)
                          : invoke(target, frame->registers, 0, binding->plt_index);
    return (struct outcome){.value = is_defined_at(found, name) ? stub_for(call, found) : found};
}

/* Programs find their ROCm or MPI by asking which file holds one of its functions. */
static struct outcome describe_address(const struct binding *binding, struct frame *frame) {
    const struct binding *stub = binding_at(frame->registers[0]);
    if (stub)
        frame->registers[0] = stub->target;
    return pass_on(binding);
}

/* hipGetProcAddress(name, &function, ...) may answer with another version of the function, whose
 * arguments the table does not describe. Only the function exported under that name is timed. */
static struct outcome look_up_in_hip(const struct binding *binding, struct frame *frame) {
    word result = invoke(LOAD(binding->target), frame->registers, 0, binding->plt_index);
    const char *name = (const char *)frame->registers[0];
    word *function = (word *)frame->registers[1];
    const struct call *call = (int)result == 0 && name && function ? find_call(name) : NULL;
    struct object object;
    if (call && object_at(*function, &object) && (word)symbol_in(&object, name) == *function)
        *function = stub_for(call, *function);
    return (struct outcome){.value = result};
}

struct outcome dispatch_lookup(const struct binding *binding, struct frame *frame) {
    switch (binding->call->action) {
    case ACTION_DESCRIBE_ADDRESS: return describe_address(binding, frame);
    case ACTION_LOOK_UP_IN_HIP: return look_up_in_hip(binding, frame);
    default: return look_up(binding, frame);
    }
}
