/* Writes totals and events into the calling thread's slot of shared memory. A slot has one writer,
 * so there are no locks. docs/run-folder.md describes the plain encoding, which the recorder packs. */
#include "probe.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

static __thread struct {
    struct slot *slot;
    uint64_t ring_size;
    uint64_t start;  /* of the call in progress */
    uint64_t posted; /* when the last call started that may have posted a message */
    /* Bytes written past the ring's head. A call's parts and its event are published together, or not at all. */
    uint64_t staged;
    uint32_t name, index;
    bool in_call, claimed, overflowed;
} self;

/* Kept across threads and forks, so that a program with short-lived threads maps each slot once. */
static struct slot *mapped[MAX_SLOTS];
static void *scratch[MAX_SLOTS];

static uint64_t ring_size(uint32_t index) {
    return index < LARGE_RINGS ? LARGE_RING_SIZE : SMALL_RING_SIZE;
}

static size_t slot_offset(uint32_t index) {
    size_t offset = FIRST_SLOT_OFFSET;
    for (uint32_t i = 0; i < index; i++)
        offset += RING_OFFSET + ring_size(i);
    return offset;
}

/* After exec the owner is this very thread. */
static bool is_available(uint64_t owner, uint64_t me) {
    return !owner || owner == me || (syscall(SYS_tgkill, (long)(owner >> 32), (long)(uint32_t)owner, 0L) != 0 && errno == ESRCH);
}

__attribute__((noinline)) static void claim_slot(void) {
    int saved = errno;
    uint64_t me = (uint64_t)syscall(SYS_getpid) << 32 | (uint32_t)syscall(SYS_gettid);
    self.claimed = true;
    for (uint32_t index = 0; index < shared->slot_count; index++) {
        uint64_t owner = LOAD(shared->owners[index]);
        if (!is_available(owner, me) || !SWAP_IF(shared->owners[index], owner, me))
            continue;
        self.index = index;
        self.ring_size = ring_size(index);
        if (!mapped[index])
            mapped[index] = map_slot(slot_offset(index), RING_OFFSET + self.ring_size);
        self.slot = mapped[index];
        break;
    }
    errno = saved;
}

static inline struct slot *own_slot(void) {
    if (!self.claimed)
        claim_slot();
    return self.slot;
}

/* Returns SCRATCH_SIZE bytes that are the calling thread's own, or 0. */
word thread_scratch(void) {
    if (!own_slot())
        return 0;
    if (!scratch[self.index])
        scratch[self.index] = map_private(SCRATCH_SIZE);
    return (word)scratch[self.index];
}

void forget_slot(void) {
    self.slot = NULL;
    self.claimed = false;
}

void wake_recorder(void) {
    int saved = errno;
    ADD(shared->wake, 1);
    syscall(SYS_futex, &shared->wake, (long)FUTEX_WAKE, 1L, NULL, NULL, 0L);
    errno = saved;
}

static inline uint8_t *put(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline uint8_t *encode(uint8_t *out, const struct event *event, uint64_t end, uint64_t previous_end) {
    uint64_t gap = event->start - previous_end;
    *out++ = (uint8_t)event->fields;
    out = put(out, event->name);
    out = put(out, gap << 1 ^ (uint64_t)((int64_t)gap >> 63));
    if (!(event->fields & FIELD_PART))
        out = put(out, end - event->start);
    if (event->fields & FIELD_BYTES)
        out = put(out, event->bytes);
    if (event->fields & FIELD_COMM)
        out = put(out, event->comm);
    if (event->fields & FIELD_SEQUENCE)
        out = put(out, event->sequence);
    if (event->fields & FIELD_PEER)
        out = put(out, event->peer);
    if (event->fields & FIELD_TAG)
        out = put(out, event->tag);
    return out;
}

static inline void stage(struct slot *slot, const struct event *event, uint64_t end) {
    uint64_t head = slot->head + self.staged, size = self.ring_size, at = head & (size - 1);
    if (head + MAX_EVENT_SIZE - LOAD(slot->tail) > size) {
        self.overflowed = true;
        return;
    }
    uint8_t *ring = (uint8_t *)slot + RING_OFFSET, spare[MAX_EVENT_SIZE];
    uint8_t *out = at + MAX_EVENT_SIZE <= size ? ring + at : spare;
    uint64_t length = (uint64_t)(encode(out, event, end, slot->previous_end) - out);
    for (uint64_t i = 0; out == spare && i < length; i++)
        ring[(at + i) & (size - 1)] = spare[i];
    self.staged += length;
}

__attribute__((noinline)) void record_part(const struct event *part) {
    if (self.slot && self.in_call) {
        stage(self.slot, part, part->start);
        self.slot->lost_messages |= self.overflowed;
    }
}

/* Tells the call in progress from all others of all threads. */
uint64_t next_call_mark(void) {
    return self.slot ? (uint64_t)(self.index + 1) << 48 | self.slot->stored : 0;
}

/* If the marked call is recent, the part only points to it. Had that call been dropped, a gap would say so. */
void record_part_like(const struct event *part, uint64_t mark) {
    uint64_t back = next_call_mark() - mark;
    if (mark && back >= 1 && back <= MAX_BACK)
        record_part(&(struct event){.fields = FIELD_PART, .name = part->name + PART_KINDS * (uint32_t)back, .start = self.slot->previous_end});
    else
        record_part(part);
}

static inline void append(struct slot *slot, const struct event *event, uint64_t end) {
    /* A loop of polls must not crowd out the call that ends it. */
    if (event->polls && !self.staged && !self.overflowed && slot->head - LOAD(slot->tail) > self.ring_size / 4 * 3)
        return;
    if (slot->lost_messages)
        stage(slot, &(struct event){.fields = FIELD_PART, .name = PART_GAP, .start = event->start}, event->start);
    bool has_parts = self.staged != 0;
    stage(slot, event, end);
    uint64_t head = slot->head, length = self.staged;
    self.staged = 0;
    if (self.overflowed) {
        self.overflowed = false;
        slot->lost_messages |= has_parts || (!event->polls && (event->fields & (FIELD_PEER | FIELD_SEQUENCE)) == FIELD_PEER);
        return;
    }
    slot->lost_messages = 0;
    slot->stored++;
    slot->previous_end = end;
    STORE(slot->head, head + length);
    if ((head ^ (head + length)) >= self.ring_size / 4)
        wake_recorder();
}

static inline void store(const struct event *event) {
    /* Time stamp counters of two cores can differ by a few ticks. */
    uint64_t end = event->end > event->start ? event->end : event->start;
    uint64_t bytes = event->fields & FIELD_BYTES ? event->bytes : 0;
    struct slot *slot = self.slot;
    if (!slot) {
        struct total *total = &shared->slotless[event->name];
        ADD(total->ticks, end - event->start);
        ADD(total->bytes, bytes);
        ADD(total->calls, 1);
        return;
    }
    struct total *total = &slot->totals[event->name];
    STORE(total->ticks, total->ticks + (end - event->start));
    STORE(total->bytes, total->bytes + bytes);
    STORE(total->calls, total->calls + 1);
    append(slot, event, end);
}

static inline void describe(struct partners *partners, const struct event *event) {
    *partners = (struct partners){event->fields, event->name, event->comm, event->peer, event->tag, event->sequence};
}

/* Notes, before a call begins, something that it may wait for. */
void record_awaited(struct event *event, const struct event *part) {
    if (own_slot() && event->awaited < MAX_AWAITED)
        describe(&self.slot->awaited[event->awaited++], part);
}

/* Messages are matched in the order of their calls' starts, which are stored without their last GRAIN bits. So two
 * such calls must not start within one grain, which only the fastest machines can do. A coarse clock is left alone. */
static inline uint64_t time_of_posting(void) {
    uint64_t time;
    do
        time = now();
    while (time != self.posted && (time ^ self.posted) >> GRAIN == 0);
    return self.posted = time;
}

void record_begin(struct event *event) {
    if (own_slot()) {
        describe(&self.slot->arguments, event);
        self.slot->awaited_count = event->awaited;
    }
    if ((event->fields & (FIELD_COMM | FIELD_SEQUENCE)) == (FIELD_COMM | FIELD_SEQUENCE))
        STORE(shared->comms[event->comm - 1].progress, (event->sequence + 1) << 16 | event->name);
    self.in_call = true;
    self.name = event->name;
    self.start = event->start = event->posts ? time_of_posting() : now();
    if (self.slot) {
        STORE(self.slot->call_start, event->start);
        STORE(self.slot->call, event->name + 1);
    }
}

void record_end(const struct event *event) {
    if (!self.in_call)
        return;
    self.in_call = false;
    /* Cleared first, so that the recorder never sees a call as both running and counted. */
    if (self.slot)
        STORE(self.slot->call, 0);
    store(event);
}

void record_abandon(void) {
    record_end(&(struct event){.fields = FIELD_FAILED, .name = self.name, .start = self.start, .end = now()});
}

void record_range(const struct event *event) {
    store(event);
}
