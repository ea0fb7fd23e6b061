/* Gives a call the id of its name at its site. What has been worked out for an address is remembered, so a call costs
 * one look into a hash table. Threads share that table without a lock, as processes share the one in names.c. */
#include "probe.h"

enum { MAX_MEMOS = 1 << 14, MEMO_BUCKET_BITS = 15 };

/* What is known of the calls of one kind that come by an address. */
struct memo {
    word address;
    uint32_t kind;
    uint32_t name; /* 0 if it is yet to be worked out */
};

static struct memo memos[MAX_MEMOS];
static uint16_t memo_buckets[1 << MEMO_BUCKET_BITS];
static uint32_t memo_count = 1;

COLD static bool add_memo(uint16_t *bucket, word address, uint32_t kind) {
    uint32_t index = take(&memo_count, 1, MAX_MEMOS);
    if (index == MAX_MEMOS)
        return false;
    memos[index] = (struct memo){.address = address, .kind = kind};
    SWAP_IF(*bucket, 0, (uint16_t)index);
    return true;
}

/* Returns NULL if the table is full. */
static HOT struct memo *memo_for(word address, uint32_t kind) {
    for (word at = (address + kind) * 0x9e3779b97f4a7c15u >> (64 - MEMO_BUCKET_BITS);; at++) {
        uint16_t *bucket = &memo_buckets[at % (1 << MEMO_BUCKET_BITS)];
        if (RARELY(!LOAD(*bucket)) && !add_memo(bucket, address, kind))
            return NULL;
        struct memo *memo = &memos[LOAD(*bucket)];
        if (!RARELY(memo->address != address || memo->kind != kind))
            return memo;
    }
}

/* Another library may come to lie at these addresses. */
void forget_sites(word low, word high) {
    for (uint32_t i = 1; i < MAX_MEMOS && i < LOAD(memo_count); i++) {
        if (low <= memos[i].address && memos[i].address < high)
            STORE(memos[i].name, 0);
    }
}

static word site_in(uint32_t home, word offset, word inner) {
    uint32_t link[] = {home, (uint32_t)inner};
    return home ? intern_place(PLACE_OFFSET, link, sizeof link, offset) : NO_SITE;
}

COLD word site_around(word address, word inner) {
    struct object object;
    return read_module(address, &object) ? site_in(home_of(&object), address - object.base, inner) : NO_SITE;
}

COLD word site_at(word address) {
    return site_around(address, NO_SITE);
}

COLD static uint32_t learn_name(struct memo *memo, word site) {
    uint32_t name = site == NO_SITE ? memo->kind : intern_name(memo->kind, "", site);
    STORE(memo->name, name);
    return name;
}

HOT uint32_t name_found_by(word (*find_site)(word address, word hint), uint32_t kind, word address, word hint) {
    struct memo *memo = memo_for(address, kind);
    if (RARELY(!memo))
        return kind;
    uint32_t name = LOAD(memo->name);
    return RARELY(!name) ? learn_name(memo, find_site(address, hint)) : name;
}

HOT uint32_t name_at(uint32_t kind, word address) {
    return name_found_by(site_around, kind, address, NO_SITE);
}

HOT uint32_t name_at_caller(uint32_t kind, const struct frame *frame) {
    return name_at(kind, frame->caller - 1);
}
