/* Looks at the environment that a program hands to the next.
 *
 * The probe's file can be opened only through the supervisor's entry in /proc. Where that is out of reach (the rank
 * has ended, or the process has changed its user, root or namespace), the loader would print an error into the
 * job's output. So the probe first takes itself out of LD_PRELOAD. This may run in the child of vfork, and
 * therefore edits the text in place. */
#include "probe.h"

#include <unistd.h>

static char *setting(char *const *env, const char *start) {
    for (; env && *env; env++) {
        if (strncmp(*env, start, strlen(start)) == 0)
            return *env;
    }
    return NULL;
}

static void withdraw(char *entry) {
    const char *rest = entry + strlen(shared->library);
    if (*rest == ':')
        rest++;
    else if (entry[-1] == ':')
        entry--;
    memmove(entry, rest, strlen(rest) + 1);
}

/* execle's environment follows its list of arguments, which goes on from the registers onto the stack. */
static char *const *after_arguments(const struct frame *frame) {
    size_t i = 1;
    while (word_of(frame, i))
        i++;
    return (char *const *)word_of(frame, i + 1);
}

static char *const *environment_of(const struct call *call, const struct frame *frame) {
    if (call->action == ACTION_EXEC_AFTER_LIST)
        return after_arguments(frame);
    return call->environment == ABSENT ? environ : (char *const *)word_of(frame, (size_t)call->environment);
}

void before_exec(const struct call *call, const struct frame *frame) {
    int saved = errno;
    char *const *env = environment_of(call, frame);
    char *preloads = setting(env, "LD_PRELOAD=");
    char *entry = preloads ? strstr(preloads, shared->library) : NULL;
    if (entry) {
        /* The supervisor stays a moment for a program that is starting, unless this sees that the rank has ended. */
        STORE(shared->exec_at, now());
        __atomic_fetch_add(&shared->starting, 1, __ATOMIC_SEQ_CST);
    }
    bool is_reachable = !LOAD(shared->ended) && access(shared->library, R_OK) == 0;
    /* ldd would list the probe among the program's libraries. */
    if (entry && (!is_reachable || setting(env, "LD_TRACE_LOADED_OBJECTS=")))
        withdraw(entry);
    if (!entry && is_reachable)
        STORE(shared->preload_replaced, 1);
    errno = saved;
}
