/* Times calls on files.
 *
 * Each call counts in its file's totals, and only a long one goes into the timeline. A call inside another that the
 * probe times is that one's business, so no byte counts twice. Whatever is not a file is passed on at once. */
#include "files.h"

#include <stdio.h>
#include <sys/prctl.h>

/* Set once the program may have forbidden the system calls that the probe makes to name a file. */
static bool is_confined;

static HOT int descriptor_in(const struct call *call, const struct frame *frame) {
    if (call->descriptor != ABSENT)
        return (int)frame->registers[call->descriptor];
    const FILE *stream = (const FILE *)frame->registers[call->stream];
    return stream ? stream->_fileno : -1;
}

static HOT word call_with(const struct binding *binding, const struct frame *frame) {
    return invoke(LOAD(binding->target), frame->registers, 0, binding->plt_index);
}

static HOT bool is_long(const struct event *event) {
    return (int64_t)(event->end - event->start) >= (shared->use_tsc ? LONG_FILE_CALL_TICKS : LONG_FILE_CALL_NS);
}

/* Returns false if the process must leave the thread's state to its parent. */
static HOT bool prepare_thread(void) {
    if (!RARELY(lacks_slot_for_files()))
        return true;
    if (!is_own_process())
        return false;
    claim_slot_for_files();
    return true;
}

static HOT void count_on_file(const struct call *call, uint32_t file, struct event *event) {
    if (file == NOT_A_FILE || !prepare_thread())
        return;
    event->name = name_on_file(call->name, file);
    if (RARELY(is_long(event)) && held_slot()) {
        add_to_total(LONG_FILE_CALLS, 1, 0, 0);
        record_event(event, true);
    } else {
        uint64_t ticks = event->end > event->start ? event->end - event->start : 0;
        add_to_total((uint32_t)event->name, 1, ticks, event->fields & FIELD_BYTES ? event->bytes : 0);
    }
}

__attribute__((noinline)) static struct outcome time_on_file(const struct binding *binding, struct frame *frame, int fd) {
    const struct call *call = binding->call;
    const word *place = &frame->caller;
    uint32_t file = remembered_file(fd);
    begin_hiding(place);
    if (RARELY(file == UNKNOWN_FILE || file == NOT_A_FILE))
        file = look_up_descriptor(fd);
    if (RARELY(file == NOT_A_FILE || !prepare_thread())) {
        end_hiding();
        return pass_on(binding);
    }
    if (call->action == ACTION_CLOSE)
        forget_descriptor(fd);

    struct event event;
    event.fields = 0;
    event.start = begin_file_call(place, name_on_file(call->name, file));
    word result = call_with(binding, frame);
    if (RARELY(!is_hiding_below(place)))
        return (struct outcome){.value = result};
    event.end = now();
    end_file_call(place);

    if (call->action == ACTION_TRANSFER && (long)result >= 0)
        set_bytes(&event, result);
    else if ((int)result < 0)
        event.fields |= FIELD_FAILED;
    /* A close that fails has freed the descriptor all the same, and another thread may have got it by now. */
    if (call->action != ACTION_CLOSE && RARELY(is_due_for_check(fd) || is_long(&event)) && !LOAD(is_confined))
        file = look_up_descriptor(fd);
    count_on_file(call, file, &event);
    end_hiding();
    return (struct outcome){.value = result};
}

static HOT struct outcome forward_on_descriptor(const struct binding *binding, struct frame *frame) {
    int fd = descriptor_in(binding->call, frame);
    uint32_t file = remembered_file(fd);
    bool closes = binding->call->action == ACTION_CLOSE;
    /* Programs close thousands of descriptors that they never had, so one that was never used is not looked up. */
    bool may_be_file = file == NOT_A_FILE ? !closes && is_due_for_check(fd) : file != UNKNOWN_FILE || !closes;
    if (may_be_file && may_time_on_file(&frame->caller))
        return time_on_file(binding, frame, fd);
    if (closes && file != UNKNOWN_FILE)
        forget_descriptor(fd);
    return pass_on(binding);
}

/* After these the kernel has read the path, so the probe can. */
static bool has_read_path(int error) {
    return error == ENOENT || error == EEXIST || error == EACCES || error == ENOTDIR || error == ENOTEMPTY;
}

static bool has_failed(const struct call *call, word result) {
    return call->action == ACTION_OPEN_STREAM || call->action == ACTION_OPEN_FOLDER ? !result : (int)result < 0;
}

static uint32_t file_of_path_call(const struct call *call, const struct frame *frame, word result) {
    bool failed = has_failed(call, result);
    if (!failed && (call->action == ACTION_OPEN || call->action == ACTION_OPEN_STREAM)) {
        int fd = call->action == ACTION_OPEN ? (int)result : ((const FILE *)result)->_fileno;
        forget_descriptor(fd);
        return look_up_descriptor(fd);
    }
    const char *path = call->path == ABSENT ? NULL : (const char *)frame->registers[call->path];
    if (!path || (failed && !has_read_path(errno)) || !path[0])
        return NOT_A_FILE;
    int folder = call->folder == ABSENT ? AT_FDCWD : (int)frame->registers[call->folder];
    return look_up_path(folder, path, failed ? MISSING : LOOKED_AT);
}

/* Only the result tells whether the path is valid, and whether it is a file's. */
__attribute__((noinline)) static struct outcome time_on_path(const struct binding *binding, struct frame *frame) {
    const struct call *call = binding->call;
    begin_hiding(&frame->caller);
    struct event event;
    event.start = now();
    word result = call_with(binding, frame);
    if (!is_hiding_below(&frame->caller))
        return (struct outcome){.value = result};
    event.end = now();
    event.fields = has_failed(call, result) ? FIELD_FAILED : 0;
    if (!LOAD(is_confined))
        count_on_file(call, file_of_path_call(call, frame, result), &event);
    end_hiding();
    return (struct outcome){.value = result};
}

/* freopen first flushes the old file, so the descriptor is forgotten afterwards. */
__attribute__((noinline)) static struct outcome replace_descriptor(const struct binding *binding, struct frame *frame) {
    int fd = descriptor_in(binding->call, frame);
    word result = call_with(binding, frame);
    forget_descriptor(fd);
    return (struct outcome){.value = result};
}

static bool asks_for_lock(int command) {
    enum { OPEN_FILE_LOCK = 37, OPEN_FILE_LOCK_WAITING = 38 };
    return command == F_SETLK || command == F_SETLKW || command == OPEN_FILE_LOCK || command == OPEN_FILE_LOCK_WAITING;
}

/* Without privileges, a filter of system calls needs one of these first. */
static bool announces_filter(int option) {
    return option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS;
}

HOT struct outcome forward_on_file(const struct binding *binding, struct frame *frame) {
    const struct call *call = binding->call;
    if (RARELY(!knows_descriptors() || LOAD(is_confined)))
        return pass_on(binding);
    switch (call->action) {
    case ACTION_REPLACE: return replace_descriptor(binding, frame);
    case ACTION_CLOSE_MANY: forget_descriptors(); return pass_on(binding);
    case ACTION_CONFINE:
        if (announces_filter((int)frame->registers[0]) && is_own_process())
            STORE(is_confined, true);
        return pass_on(binding);
    case ACTION_CONTROL:
        if (!asks_for_lock((int)frame->registers[1]))
            return pass_on(binding);
        break;
    default: break;
    }
    if (call->descriptor != ABSENT || call->stream != ABSENT)
        return forward_on_descriptor(binding, frame);
    return may_time_on_file(&frame->caller) ? time_on_path(binding, frame) : pass_on(binding);
}
