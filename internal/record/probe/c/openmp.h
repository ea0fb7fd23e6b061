/* What the files on OpenMP share. */
#ifndef RANKPROF_OPENMP_H
#define RANKPROF_OPENMP_H

#include "probe.h"

#pragma GCC visibility push(hidden)

/* Some time of a region, in ticks, with the work of its mean thread and that of its busiest. */
struct stretch {
    uint64_t start, end, mean, most;
};

/* Time stamp counters of two cores can differ by a few ticks. */
static inline uint64_t elapsed(uint64_t start, uint64_t end) {
    return end > start ? end - start : 0;
}

/* openmp_sites.c. A site is one region in the program's text. */
struct region_site;
struct region_site *region_site_of(word body, word caller);
bool is_worth_measuring(struct region_site *site);
void always_measure(struct region_site *site);
void count_measured(struct region_site *site, const struct stretch *stretch, uint32_t threads, uint32_t barriers,
                    bool is_first);
void count_unmeasured(struct region_site *site, uint64_t start, uint64_t end);

/* openmp_teams.c */
struct team;
struct team *open_team(struct region_site *site); /* NULL if there is none left */
void close_team(struct team *team);
void join_team(struct team *team, bool leads);
void leave_body(void);
bool is_in_team(void);
bool is_working(void);
bool is_waiting(void);
void stop_working(void);
void resume_working(void);
void pass_barrier(void);
void note_task(void); /* needs is_in_team */
void begin_task(void); /* needs is_waiting */
void end_task(void);
void begin_aside(void);
void end_aside(void);
void note_nested_region(void);

#pragma GCC visibility pop
#endif
