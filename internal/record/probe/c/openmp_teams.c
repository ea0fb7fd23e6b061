/* Measures how evenly the threads of a team work.
 *
 * Barriers cut a region into phases. A phase lasts as long as its busiest thread works, and would last as long as the
 * mean one does if all were even. So both are summed phase by phase. A thread's clock runs from when it enters the
 * body or leaves a barrier until it next waits, and while it runs a task there. It thus counts neither spinning nor
 * the time until a woken thread gets a core. It also stands still in MPI, where a thread waits for other ranks.
 *
 * A thread adds to its phase's sums before it waits, and the leader, who began the region, collects them when the
 * barrier opens. No thread is ever more than one phase ahead of the leader, so two sets of sums take turns.
 *
 * Teams are never freed. A thread that runs a task after the end of the body can thus always ask whether its team is
 * still open, and a program that jumps out of a region leaves no pointer to its stack behind. */
#include "openmp.h"

enum {
    MAX_TEAMS = 64,
    CACHE_LINE = 64,
    /* Telling the team costs a cache miss, so a thread saves up this much work first: some 4 microseconds. */
    LEAST_TOLD_TICKS = 10000,
    /* A region may last for the whole run, and the rank be killed in it. It is counted about every 0.1 s. */
    STRETCH_TICKS = 1 << 28,
};

#define OWN_LINE __attribute__((aligned(CACHE_LINE)))

struct team {
    uint64_t generation OWN_LINE; /* odd while it is open */
    struct region_site *site;
    uint32_t task_phase; /* in which the latest task was made */
    uint32_t threads OWN_LINE;
    struct {
        uint64_t work, most;
    } phases[2];
    /* The rest is the leader's alone, and is of the time that has not been counted yet. */
    uint64_t start OWN_LINE;
    uint64_t work, most;
    uint32_t barriers;
    bool was_counted;
};

static struct team teams[MAX_TEAMS];

static __thread struct {
    struct team *team;
    uint64_t generation;
    uint64_t since, phase_work, untold;
    uint32_t phase;
    uint32_t asides; /* tasks and inner regions, which are work whatever they do */
    bool leads, works, has_told;
    bool has_passed; /* the barrier in which it still waits */
} member;

static uint64_t work_clock(void) {
    return now() - ticks_in_mpi;
}

struct team *open_team(struct region_site *site) {
    for (struct team *team = teams; team < teams + MAX_TEAMS; team++) {
        uint64_t generation = LOAD(team->generation);
        if (generation % 2 || !SWAP_IF(team->generation, generation, generation + 1))
            continue;
        team->site = site;
        team->task_phase = 0;
        team->threads = 0;
        memset(team->phases, 0, sizeof team->phases);
        team->was_counted = false;
        team->start = now();
        return team;
    }
    return NULL;
}

void join_team(struct team *team, bool leads) {
    member = (__typeof__(member)){.team = team, .generation = team->generation, .leads = leads};
    resume_working();
}

HOT bool is_in_team(void) {
    if (member.team && LOAD(member.team->generation) != member.generation)
        member.team = NULL;
    return member.team != NULL;
}

HOT bool is_working(void) {
    return member.works && !member.asides && is_in_team();
}

HOT bool is_waiting(void) {
    return !member.works && !member.asides && is_in_team();
}

static void tell_team(struct team *team) {
    uint64_t *most = &team->phases[member.phase % 2].most;
    ADD(team->phases[member.phase % 2].work, member.untold);
    for (uint64_t seen = LOAD(*most); seen < member.phase_work && !SWAP_IF(*most, seen, member.phase_work);)
        seen = LOAD(*most);
    if (!member.has_told)
        ADD(team->threads, 1);
    member.has_told = true;
    member.untold = 0;
}

void resume_working(void) {
    member.works = true;
    member.since = work_clock();
}

void stop_working(void) {
    uint64_t work = elapsed(member.since, work_clock());
    member.works = false;
    member.phase_work += work;
    member.untold += work;
    if (member.team && (member.untold >= LEAST_TOLD_TICKS || !member.has_told))
        tell_team(member.team);
}

void leave_body(void) {
    stop_working();
    if (member.team && member.untold)
        tell_team(member.team);
}

void begin_aside(void) {
    member.asides++;
}

void end_aside(void) {
    member.asides -= member.asides != 0;
}

void note_nested_region(void) {
    if (is_in_team())
        always_measure(member.team->site);
}

static uint64_t collect(uint64_t *sum) {
    return LOAD(*sum) ? __atomic_exchange_n(sum, 0, __ATOMIC_ACQ_REL) : 0;
}

/* In a phase too brief for the threads to tell of it, the leader's own work stands for the most. */
static void end_phase(struct team *team) {
    uint64_t told = collect(&team->phases[member.phase % 2].most);
    team->most += told > member.phase_work ? told : member.phase_work;
    team->work += collect(&team->phases[member.phase % 2].work);
    team->barriers++;
}

static void end_stretch(struct team *team, uint64_t end) {
    uint32_t threads = LOAD(team->threads);
    uint64_t length = elapsed(team->start, end);
    uint64_t mean = team->work / (threads ? threads : 1);
    uint64_t most = team->most > mean ? team->most : mean;
    if (most > length) {
        mean = (uint64_t)((mean << 10) / most * length) >> 10;
        most = length;
    }
    struct stretch stretch = {team->start, team->start + length, mean, most};
    count_measured(team->site, &stretch, threads, team->barriers, !team->was_counted);
    team->start = end;
    team->work = 0;
    team->most = 0;
    team->barriers = 0;
    team->was_counted = true;
}

static void begin_next_phase(void) {
    struct team *team = member.team;
    if (team && member.leads) {
        uint64_t time = member.since + ticks_in_mpi;
        end_phase(team);
        if (RARELY(elapsed(team->start, time) > STRETCH_TICKS))
            end_stretch(team, time);
    }
    member.phase++;
    member.phase_work = 0;
}

void pass_barrier(void) {
    resume_working();
    if (!member.has_passed)
        begin_next_phase();
    member.has_passed = false;
}

void note_task(void) {
    if (LOAD(member.team->task_phase) != member.phase)
        STORE(member.team->task_phase, member.phase);
}

/* A thread that is slow to leave a barrier may be given a task of those who have left. */
void begin_task(void) {
    resume_working();
    if (LOAD(member.team->task_phase) == member.phase + 1 && !member.has_passed) {
        begin_next_phase();
        member.has_passed = true;
    }
    begin_aside();
}

void end_task(void) {
    end_aside();
    stop_working();
}

void close_team(struct team *team) {
    end_phase(team);
    end_stretch(team, now());
    STORE(team->generation, team->generation + 1);
}
