/* Times roctx ranges under their own names. */
#include "probe.h"

enum { MAX_DEPTH = 32, UNUSED = 0, WRITING, READY, PATIENCE = 1 << 20 };

static __thread struct {
    uint64_t starts[MAX_DEPTH];
    uint16_t names[MAX_DEPTH];
    uint32_t depth;
} pushed;

/* The last name is kept for all ranges that find the table full. */
static uint32_t name_range(const char *text) {
    const uint32_t named = MAX_RANGES - 1;
    text = text ? text : "";
    size_t length = strnlen(text, sizeof shared->ranges[0].text - 1);
    uint32_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = hash * 31 + (unsigned char)text[i];
    for (uint32_t step = 0; step < named; step++) {
        uint32_t index = (hash % named + step) % named;
        struct range_name *name = &shared->ranges[index];
        if (LOAD(name->state) == UNUSED && SWAP_IF(name->state, UNUSED, WRITING)) {
            memcpy(name->text, text, length);
            STORE(name->state, READY);
        }
        /* Bounded, since the writer may be a process that was killed. */
        for (int spins = 0; LOAD(name->state) != READY && spins < PATIENCE; spins++) {
        }
        if (LOAD(name->state) == READY && strncmp(name->text, text, length) == 0 && !name->text[length])
            return FIRST_RANGE + index;
    }
    return FIRST_RANGE + named;
}

static void close_range(uint32_t name, uint64_t start, uint64_t end) {
    record_range(&(struct event){.name = name, .start = start, .end = end});
}

void track_range(const struct visit *visit, word result) {
    const char *text = (const char *)visit->arguments[0];
    const struct known *open;
    switch (visit->call->action) {
    case ACTION_PUSH_RANGE:
        if (pushed.depth < MAX_DEPTH) {
            pushed.names[pushed.depth] = (uint16_t)name_range(text);
            pushed.starts[pushed.depth] = visit->event.end;
        }
        pushed.depth++;
        break;
    case ACTION_POP_RANGE:
        if (pushed.depth && --pushed.depth < MAX_DEPTH)
            close_range(pushed.names[pushed.depth], pushed.starts[pushed.depth], visit->event.start);
        break;
    case ACTION_START_RANGE:
        keep_handle(OPEN_RANGE, result, &(struct known){.index = name_range(text), .start = visit->event.end});
        break;
    case ACTION_STOP_RANGE:
        if ((open = find_handle(OPEN_RANGE, visit->arguments[0]))) {
            close_range(open->index, open->start, visit->event.start);
            forget_handle(OPEN_RANGE, visit->arguments[0]);
        }
        break;
    default:
        break;
    }
}
