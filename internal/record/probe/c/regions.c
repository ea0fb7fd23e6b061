/* A thread's open calls and ranges, the innermost last. The slot has a copy, from which the recorder sees where a rank
 * is that hangs or is killed.
 *
 * They need not close in order: a range begins inside the call that pushes it, and outlasts that call.
 * Only a thread that hides its calls may change the stack, so a signal handler never finds it half changed. */
#include "probe.h"

struct open_region {
    const word *place; /* of a call's return address; NULL for a range */
    uint64_t start;
    uint32_t name;
};

static __thread struct {
    uint32_t depth, calls;
    uint32_t ranges_beyond; /* pushed when there was no room */
    uint64_t posted;        /* when the last call started that may have posted a message */
    struct open_region open[MAX_REGIONS];
} regions;

/* A child of fork leaves its parent's regions to the parent. */
void forget_regions(void) {
    regions.depth = regions.calls = regions.ranges_beyond = 0;
}

static HOT void push_region(struct slot *slot, const word *place, uint32_t name, uint64_t start) {
    uint32_t depth = regions.depth;
    regions.open[depth] = (struct open_region){place, start, name};
    STORE(regions.depth, depth + 1);
    if (slot) {
        slot->regions[depth].start = start;
        slot->regions[depth].name = name;
        STORE(slot->depth, depth + 1);
    }
}

/* This comes before the region is counted, so that the recorder never sees it as both open and counted. */
static HOT void remove_region(uint32_t index) {
    struct slot *slot = held_slot();
    uint32_t depth = regions.depth;
    regions.depth = index;
    if (slot)
        STORE(slot->depth, index);
    for (index++; RARELY(index < depth); index++)
        push_region(slot, regions.open[index].place, regions.open[index].name, regions.open[index].start);
}

/* Returns the index of the innermost region with a place, or ABSENT. */
static HOT int find_region(const word *place) {
    int index = (int)regions.depth - 1;
    while (index >= 0 && RARELY(regions.open[index].place != place))
        index--;
    return index;
}

HOT bool has_room_for_call(void) {
    return regions.depth < MAX_REGIONS;
}

HOT bool has_open_call(void) {
    return regions.calls != 0;
}

bool is_open_call(const word *place) {
    return find_region(place) != ABSENT;
}

/* Returns NULL if there is none. */
const word *innermost_call(void) {
    uint32_t depth = regions.depth;
    while (depth && !regions.open[depth - 1].place)
        depth--;
    return depth ? regions.open[depth - 1].place : NULL;
}

/* Messages are matched in the order of their calls' starts, which are stored without their last GRAIN bits. So two
 * such calls must not start within one grain, which only the fastest machines can do. A coarse clock is left alone. */
static inline uint64_t time_of_posting(void) {
    uint64_t time;
    do
        time = now();
    while (time != regions.posted && (time ^ regions.posted) >> GRAIN == 0);
    return regions.posted = time;
}

HOT void begin_call(struct visit *visit) {
    struct event *event = &visit->event;
    struct slot *slot = own_slot();
    record_partners(slot, event);
    regions.calls++;
    event->start = visit->call->posts ? time_of_posting() : now();
    push_region(slot, visit->place, event->name, event->start);
}

HOT void end_call(const struct visit *visit) {
    int index = find_region(visit->place);
    if (RARELY(index == ABSENT))
        return;
    remove_region((uint32_t)index);
    regions.calls--;
    record_event(&visit->event, !visit->call->blocks);
}

HOT uint64_t begin_file_call(const word *place, uint32_t name) {
    uint64_t start = now();
    regions.calls++;
    push_region(held_slot(), place, name, start);
    return start;
}

HOT void end_file_call(const word *place) {
    int index = find_region(place);
    if (RARELY(index == ABSENT))
        return;
    remove_region((uint32_t)index);
    regions.calls--;
}

/* Counts as failed the open calls whose frames lie below an address. The program has left them without returning,
 * perhaps from a signal handler that came while one was being opened, so those that remain are counted afresh. */
void abandon_calls(word limit) {
    regions.calls = 0;
    for (uint32_t index = regions.depth; index-- > 0;) {
        struct open_region call = regions.open[index];
        if ((word)call.place >= limit) {
            regions.calls++;
        } else if (call.place) {
            remove_region(index);
            record_region(FIELD_FAILED, call.name, call.start, now());
        }
    }
}

void push_range(uint32_t name, uint64_t start) {
    if (regions.depth - regions.calls < MAX_RANGE_DEPTH && regions.depth < MAX_REGIONS && !regions.ranges_beyond) {
        push_region(own_slot(), NULL, name, start);
        return;
    }
    regions.ranges_beyond++;
    ADD(shared->beyond[BEYOND_REGIONS], 1);
}

void pop_range(uint64_t end) {
    int index = find_region(NULL);
    if (regions.ranges_beyond) {
        regions.ranges_beyond--;
    } else if (index != ABSENT) {
        struct open_region range = regions.open[index];
        remove_region((uint32_t)index);
        record_region(0, range.name, range.start, end);
    }
}
