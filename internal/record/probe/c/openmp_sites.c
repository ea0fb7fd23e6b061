/* Counts the runs of each OpenMP region, and decides which of them are measured.
 *
 * Every run is counted and timed. Measuring its threads costs each of them a cache miss or two at every barrier, which
 * is as much as the briefest regions take. So a region is measured at random, as seldom as keeps that cost at a few
 * thousandths of its time, and the other runs are taken to be as even as those. Threads that begin the same region
 * share what is known of it without a lock: a lost update only changes an estimate. */
#include "openmp.h"
#include "sites.h"

enum {
    ALWAYS_MEASURED_RUNS = 16,
    LONGEST_STRIDE = 64,
    /* Measuring one thread's arrival at a barrier takes some 200 ticks. */
    TICKS_PER_ARRIVAL = 50000,
    /* Sums are halved after so many runs, so that they follow a program that changes. */
    REMEMBERED_RUNS = 1024,
    /* Some 0.2 ms. At that length, regions fill a timeline no faster than a busy program's calls. */
    LEAST_STORED_TICKS = 500000,
    SHARE_BITS = 12,
};

struct region_site {
    uint32_t name, team_name;
    uint32_t runs, measured_runs;
    uint64_t ticks;
    uint64_t measured_ticks, mean, most;
    uint64_t ticks_to_measure; /* how long a run must be for each to be measured */
    uint16_t mean_share, most_share;
    bool has_threads, is_always_measured;
};

static struct region_site region_sites[MAX_NAMES];

/* A function that ends with a region jumps to the runtime, which then returns to that function's caller.
 * The call there shows which function it was. */
static word function_with_region(word caller) {
    struct object object;
    word called = read_module(caller - 1, &object) ? callee_before(&object, caller) : 0;
    return called && !binding_at(called) ? called : caller - 1;
}

/* Some compilers name a body after the function that has it, and others do not. So the site has both. */
COLD static word site_of_region(word body, word caller) {
    word inner = site_at(body);
    word both = site_around(function_with_region(caller), inner);
    return both == NO_SITE ? inner : both;
}

HOT struct region_site *region_site_of(word body, word caller) {
    uint32_t name = name_found_by(site_of_region, KIND_PARALLEL, body, caller);
    struct region_site *site = &region_sites[name];
    if (RARELY(!LOAD(site->team_name))) {
        site->name = name;
        STORE(site->team_name, intern_name(KIND_TEAM, "", name));
    }
    return site;
}

HOT bool is_worth_measuring(struct region_site *site) {
    static __thread uint32_t random;
    if (site->measured_runs < ALWAYS_MEASURED_RUNS || site->is_always_measured)
        return true;
    uint64_t wanted = site->ticks_to_measure * site->runs;
    uint32_t stride = 1;
    while (stride < LONGEST_STRIDE && site->ticks * stride < wanted)
        stride *= 2;
    random = random * 1664525 + 1013904223;
    return (random >> 24 & (stride - 1)) == 0;
}

/* Threads that run a region unmeasured do not know that they are in one, and would count those inside it. */
void always_measure(struct region_site *site) {
    if (!site->is_always_measured)
        site->is_always_measured = true;
}

/* In a region's total, the place of the bytes counts its events. An event has there how uneven it was. */
static HOT void count_stretch(struct region_site *site, const struct stretch *stretch, bool is_first) {
    uint64_t ticks = stretch->end - stretch->start;
    bool is_stored = ticks >= LEAST_STORED_TICKS && site->has_threads;
    if (++site->runs >= REMEMBERED_RUNS) {
        site->runs /= 2;
        site->ticks /= 2;
    }
    site->ticks += ticks;
    begin_hiding((const word *)stretch);
    own_slot();
    add_to_total(site->name, is_first, ticks, is_stored);
    add_to_total(site->team_name, 1, stretch->most, stretch->mean);
    if (RARELY(is_stored)) {
        uint64_t uneven = ((stretch->most - stretch->mean) * WHOLLY_UNEVEN + ticks / 2) / ticks;
        store_event(&(struct event){
            .fields = FIELD_BYTES, .name = site->name, .start = stretch->start, .end = stretch->end, .bytes = uneven});
    }
    end_hiding();
}

static uint16_t share_of(uint64_t part, uint64_t whole) {
    return (uint16_t)(part < whole ? (part << SHARE_BITS) / whole : 1 << SHARE_BITS);
}

void count_measured(struct region_site *site, const struct stretch *stretch, uint32_t threads, uint32_t barriers,
                    bool is_first) {
    if (++site->measured_runs >= REMEMBERED_RUNS) {
        site->measured_runs /= 2;
        site->measured_ticks /= 2;
        site->mean /= 2;
        site->most /= 2;
    }
    site->measured_ticks += stretch->end - stretch->start;
    site->mean += stretch->mean;
    site->most += stretch->most;
    site->mean_share = share_of(site->mean, site->measured_ticks);
    site->most_share = share_of(site->most, site->measured_ticks);
    site->ticks_to_measure = (uint64_t)threads * barriers * TICKS_PER_ARRIVAL;
    site->has_threads = threads > 1;
    count_stretch(site, stretch, is_first);
}

HOT void count_unmeasured(struct region_site *site, uint64_t start, uint64_t end) {
    uint64_t ticks = elapsed(start, end);
    uint64_t most = ticks * site->most_share >> SHARE_BITS;
    uint64_t mean = ticks * site->mean_share >> SHARE_BITS;
    count_stretch(site, &(struct stretch){start, start + ticks, mean < most ? mean : most, most}, true);
}
