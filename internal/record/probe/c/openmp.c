/* Follows a program through its calls to an OpenMP runtime.
 *
 * A compiler moves a region's body into a function, and hands that to the runtime. The probe hands over one of its
 * own instead, which each thread of the team then runs around the body. A task's function is replaced by a stub.
 * This works alike for libgomp, which has no interface for tools, and for LLVM's runtime, whose interface (OMPT) has
 * room for one tool only and is left to the user's.
 *
 * Only the outermost region is followed. One inside it is work of the thread that begins it. */
#include "openmp.h"

#include <stdlib.h>

/* A tool of the user's tells regions apart by their caller or by their function, and would find the probe's in all.
 * So where there is one, the calls pass through untouched. */
static bool has_ompt_runtime, has_ompt_tool, has_openmp_wrapper;

void note_openmp(const struct object *object) {
    bool starts_tool = symbol_in(object, "ompt_start_tool");
    bool begins_regions = symbol_in(object, "GOMP_parallel") || symbol_in(object, "__kmpc_fork_call");
    if (begins_regions && !symbol_in(object, "omp_get_num_procs")) {
        STORE(has_openmp_wrapper, true);
    } else if (begins_regions && starts_tool) {
        const char *tools = getenv("OMP_TOOL_LIBRARIES");
        STORE(has_ompt_runtime, true);
        if (tools && *tools)
            STORE(has_ompt_tool, true);
    } else if (starts_tool && strncmp(object->soname, "libarcher", strlen("libarcher")) != 0) {
        /* The runtime tries Archer in every program. It needs neither callers nor functions to find races. */
        STORE(has_ompt_tool, true);
    }
}

static bool is_left_to_other_tool(void) {
    return LOAD(has_openmp_wrapper) || (LOAD(has_ompt_runtime) && LOAD(has_ompt_tool));
}

/* The frame below which this thread is inside a region, or NULL. If the program jumps out of the region, its next one
 * begins no deeper than that, unless it is deeper in the program too. */
static __thread const void *region_frame;

/* What the runtime passes to each thread in the place of the body's own arguments. */
struct launch {
    word first_word; /* of the body's data */
    word body;
    const word *arguments;
    size_t count;
    struct team *team;
    const void *leader; /* tells its thread from the others */
};

static HOT void run_body(const struct launch *launch, const word *arguments, size_t count) {
    const void *outer = region_frame;
    region_frame = __builtin_frame_address(0);
    join_team(launch->team, launch->leader == &region_frame);
    invoke(launch->body, arguments, count > REGISTER_WORDS ? count - REGISTER_WORDS : 0, 0);
    leave_body();
    region_frame = outer;
}

static void run_gomp_body(const struct launch *launch) {
    word arguments[REGISTER_WORDS] = {launch->arguments[0]};
    run_body(launch, arguments, 1);
}

static void run_kmpc_body(word global_thread, word thread, const struct launch *launch) {
    word arguments[REGISTER_WORDS + launch->count];
    arguments[0] = global_thread;
    arguments[1] = thread;
    for (size_t i = 0; i < launch->count; i++)
        arguments[2 + i] = launch->arguments[i];
    run_body(launch, arguments, 2 + launch->count);
}

/* Rewrites the arguments of a call that begins a region. Returns how many there then are, at most. */
static size_t launch_instead(struct launch *launch, const struct call *call, word *arguments, size_t count) {
    switch (call->action) {
    case ACTION_FORK_CALL:
    case ACTION_FORK_CALL_IF: {
        size_t first = call->action == ACTION_FORK_CALL ? 3 : 4;
        launch->arguments += first;
        launch->count = call->action == ACTION_FORK_CALL ? (uint32_t)arguments[1] : 1;
        arguments[1] = 1;
        arguments[2] = (word)run_kmpc_body;
        arguments[first] = (word)launch;
        return REGISTER_WORDS;
    }
    default:
        launch->arguments += 1;
        if (call->action == ACTION_BEGIN_REDUCING)
            launch->first_word = *(const word *)arguments[1];
        arguments[0] = (word)run_gomp_body;
        arguments[1] = (word)launch;
        return count;
    }
}

static HOT word call_runtime(const struct binding *binding, const word *arguments, size_t count) {
    return invoke(LOAD(binding->target), arguments, count - REGISTER_WORDS, binding->plt_index);
}

static word run_measured(const struct binding *binding, const word *arguments, size_t count, struct team *team) {
    const struct call *call = binding->call;
    struct launch launch = {.body = arguments[call->body], .arguments = arguments, .team = team, .leader = &region_frame};
    word changed[MAX_WORDS];
    for (size_t i = 0; i < (size_t)REGISTER_WORDS + call->stack_words; i++)
        changed[i] = arguments[i];
    word result = call_runtime(binding, changed, launch_instead(&launch, call, changed, count));
    close_team(team);
    return result;
}

static word run_outermost(const struct binding *binding, const word *arguments, size_t count, word caller) {
    struct region_site *site = region_site_of(arguments[binding->call->body], caller);
    struct team *team = is_worth_measuring(site) ? open_team(site) : NULL;
    if (team)
        return run_measured(binding, arguments, count, team);
    uint64_t start = now();
    word result = call_runtime(binding, arguments, count);
    count_unmeasured(site, start, now());
    return result;
}

/* There are never fewer than the registers. */
static size_t count_arguments(const struct call *call, const struct frame *frame) {
    size_t count = call->action == ACTION_FORK_CALL ? 3 + (size_t)(uint32_t)frame->registers[1] : 0;
    return count > REGISTER_WORDS ? count : (size_t)REGISTER_WORDS + call->stack_words;
}

static struct outcome begin_region(const struct binding *binding, const struct frame *frame) {
    bool is_nested = (const void *)frame < region_frame;
    if (is_nested && !is_working()) {
        note_nested_region();
        return pass_on(binding);
    }
    if (!is_nested && RARELY(is_left_to_other_tool())) {
        STORE(shared->regions_left, 1);
        return pass_on(binding);
    }
    size_t count = count_arguments(binding->call, frame);
    word arguments[count];
    for (size_t i = 0; i < count; i++)
        arguments[i] = word_of(frame, i);
    word result;
    if (is_nested) {
        note_nested_region();
        begin_aside();
        result = call_runtime(binding, arguments, count);
        end_aside();
    } else {
        region_frame = frame;
        result = run_outermost(binding, arguments, count, frame->caller);
        region_frame = NULL;
    }
    return (struct outcome){.value = result};
}

static struct outcome wait_in_team(const struct binding *binding, struct frame *frame) {
    if (!is_working())
        return pass_on(binding);
    for (unsigned i = 0; i < binding->call->stack_words; i++)
        frame->registers[REGISTER_WORDS + i] = frame->stack[i];
    stop_working();
    word result = invoke(LOAD(binding->target), frame->registers, binding->call->stack_words, binding->plt_index);
    if (binding->call->action == ACTION_TEAM_BARRIER)
        pass_barrier();
    else
        resume_working();
    return (struct outcome){.value = result};
}

/* The stubs of tasks have this in the place of a row of the table. */
static const struct call task_body = {.symbol = "", .library = LIBRARY_OPENMP};

static void watch_task(word *body) {
    enum { CACHED = 1024 };
    static word cache[CACHED];
    note_task();
    word *cached = &cache[*body / 16 % CACHED];
    word stub = LOAD(*cached);
    if (RARELY(!stub || binding_at(stub)->target != *body)) {
        stub = stub_for(&task_body, *body);
        if (binding_at(stub))
            STORE(*cached, stub);
    }
    *body = stub;
}

static struct outcome run_task(const struct binding *binding, const struct frame *frame) {
    if (!is_waiting())
        return pass_on(binding);
    const void *outer = region_frame;
    region_frame = frame;
    begin_task();
    word result = invoke(binding->target, frame->registers, 0, 0);
    end_task();
    region_frame = outer;
    return (struct outcome){.value = result};
}

__attribute__((noinline)) struct outcome follow_openmp(const struct binding *binding, struct frame *frame) {
    const struct call *call = binding->call;
    if (call == &task_body)
        return run_task(binding, frame);
    switch (call->action) {
    case ACTION_BEGIN_SERIAL: begin_aside(); break;
    case ACTION_END_SERIAL: end_aside(); break;
    case ACTION_TEAM_BARRIER:
    case ACTION_TEAM_WAIT: return wait_in_team(binding, frame);
    case ACTION_MAKE_TASK:
    case ACTION_RUN_TASKS:
        if (is_in_team())
            watch_task(&frame->registers[call->body]);
        return call->action == ACTION_RUN_TASKS ? wait_in_team(binding, frame) : pass_on(binding);
    default: return begin_region(binding, frame);
    }
    return pass_on(binding);
}
