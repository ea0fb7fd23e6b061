/* Knows which MPI or HIP library a call leads to.
 *
 * A process may hold several MPIs, or a serial stub of one beside the real thing, and a handle of one means nothing
 * to another. So each binding notes the library behind it, and a call that leads to no known library is only timed.
 * The table of runtimes only grows, so that calls can read it without a lock. */
#include "probe.h"

enum { MAX_RUNTIMES = 64 };

static struct runtime runtimes[MAX_RUNTIMES];
static uint32_t runtime_count;

void note_runtime(struct object *object) {
    bool is_mpi = symbol_in(object, "PMPI_Comm_rank");
    if ((!is_mpi && !symbol_in(object, "hipGetProcAddress")) || runtime_count == MAX_RUNTIMES)
        return;
    object->runtime = &runtimes[runtime_count];
    *object->runtime = (struct runtime){.object = *object, .is_mpi = is_mpi, .is_loaded = true};
    STORE(runtime_count, runtime_count + 1);
}

void forget_runtime(const struct object *object) {
    if (object->runtime)
        STORE(object->runtime->is_loaded, false);
}

struct runtime *runtime_at(word address) {
    for (uint32_t i = LOAD(runtime_count); i > 0; i--) {
        struct runtime *runtime = &runtimes[i - 1];
        if (LOAD(runtime->is_loaded) && object_holds(&runtime->object, address))
            return runtime;
    }
    return NULL;
}

static struct runtime *only_mpi(void) {
    struct runtime *found = NULL;
    for (uint32_t i = 0; i < runtime_count; i++) {
        if (!runtimes[i].is_loaded || !runtimes[i].is_mpi)
            continue;
        if (found)
            return NULL;
        found = &runtimes[i];
    }
    return found;
}

/* A tool's wrappers reach the real library by its profiling names, or by dlsym. A stub may use dlsym for its own
 * ends, but unlike such a tool it has to define MPI_Comm_rank. */
static bool wraps_mpi(struct object *object) {
    if (object->wraps_mpi == UNEXAMINED) {
        bool wraps = imports(object, "PMPI_") || (imports(object, "dlsym") && !symbol_in(object, "MPI_Comm_rank"));
        object->wraps_mpi = wraps ? YES : NO;
    }
    return object->wraps_mpi == YES;
}

static struct runtime *mpi_behind(struct object *object) {
    if (object->runtime)
        return object->runtime;
    return wraps_mpi(object) ? only_mpi() : NULL;
}

static bool is_mpi_call(const struct binding *binding) {
    return strncmp(binding->call->symbol, "MPI", 3) == 0;
}

void route_resolved(struct binding *binding) {
    struct object *definer = is_mpi_call(binding) ? object_at(binding->target) : NULL;
    binding->expected = binding->target;
    STORE(binding->mpi, definer ? mpi_behind(definer) : NULL);
}

/* The loader has yet to choose, so the library is known only if all definitions of the name lead to the same. */
void route_unresolved(struct binding *binding, const char *name) {
    struct runtime *common = NULL;
    binding->expected = 0;
    for (size_t i = 0; is_mpi_call(binding) && i < object_count; i++) {
        word definition = (word)symbol_in(&objects[i], name);
        if (!definition)
            continue;
        struct runtime *behind = mpi_behind(&objects[i]);
        if (!binding->expected) {
            binding->expected = definition;
            common = behind;
        } else if (behind != common) {
            common = NULL;
            break;
        }
    }
    STORE(binding->mpi, common);
}
