/* Turns addresses into sites and names, and remembers what has been worked out for each, so that a call costs one look
 * into a hash table. Threads share that table without a lock, as processes share those in names.c. */
#include "sites.h"

enum { MAX_MEMOS = 1 << 14, MEMO_BUCKET_BITS = 15 };

static struct memo memos[MAX_MEMOS];
static uint16_t memo_buckets[1 << MEMO_BUCKET_BITS];
static uint32_t memo_count = 1;

COLD static bool add_memo(uint16_t *bucket, word address, uint32_t topic) {
    uint32_t index = take(&memo_count, 1, MAX_MEMOS);
    if (index == MAX_MEMOS)
        return false;
    memos[index] = (struct memo){.address = address, .topic = topic};
    SWAP_IF(*bucket, 0, (uint16_t)index);
    return true;
}

/* Returns NULL if the table is full. */
HOT struct memo *memo_for(word address, uint32_t topic) {
    for (word at = (address + topic) * 0x9e3779b97f4a7c15u >> (64 - MEMO_BUCKET_BITS);; at++) {
        uint16_t *bucket = &memo_buckets[at % (1 << MEMO_BUCKET_BITS)];
        if (RARELY(!LOAD(*bucket)) && !add_memo(bucket, address, topic))
            return NULL;
        struct memo *memo = &memos[LOAD(*bucket)];
        if (!RARELY(memo->address != address || memo->topic != topic))
            return memo;
    }
}

/* Is that of the callers of a memo's frame. */
HOT uint32_t topic_after(const struct memo *inner) {
    return TOPIC_PAIR + (uint32_t)(inner - memos);
}

/* Another library may come to lie at these addresses. A step can depend on further frames than its own, so all go. */
void forget_sites(word low, word high) {
    uint32_t count = LOAD(memo_count) < MAX_MEMOS ? LOAD(memo_count) : MAX_MEMOS;
    bool is_affected = false;
    for (uint32_t i = 1; i < count; i++)
        is_affected |= low <= memos[i].address && memos[i].address < high;
    for (uint32_t i = 1; is_affected && i < count; i++)
        remember(&memos[i], (struct step){.action = STEP_UNKNOWN});
}

word site_in(uint32_t home, word offset, word inner) {
    uint32_t link[] = {home, (uint32_t)inner};
    return home ? intern_place(PLACE_OFFSET, link, sizeof link, offset) : NO_SITE;
}

/* Adds a caller to a site, which may be none. */
COLD word site_around(word address, word inner) {
    struct object object;
    word site = read_module(address, &object) ? site_in(home_of(&object), address - object.base, inner) : NO_SITE;
    return site == NO_SITE ? inner : site;
}

word site_at(word address) {
    return site_around(address, NO_SITE);
}

COLD struct step arrival(uint32_t kind, word site) {
    return (struct step){.action = STEP_ARRIVE, .name = (uint16_t)(site == NO_SITE ? kind : intern_name(kind, "", site))};
}

HOT uint32_t name_found_by(word (*find_site)(word address, word hint), uint32_t kind, word address, word hint) {
    struct memo *memo = memo_for(address, TOPIC_EXACT + kind);
    if (RARELY(!memo))
        return kind;
    struct step step = recall(memo);
    if (RARELY(!step.action))
        step = remember(memo, arrival(kind, find_site(address, hint)));
    return step.name;
}

HOT uint32_t name_at(uint32_t kind, word address) {
    return name_found_by(site_around, kind, address, NO_SITE);
}
