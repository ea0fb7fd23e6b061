/* Numbers what the calls' own ids cannot tell apart: a name that the program gives, at a site of the program.
 * Totals and events have only the number, so they are kept by name and site at no further cost.
 *
 * All processes of a rank share the table, and any may be killed at any point. So nobody waits: an entry is filled in
 * first, and then published in a hash table by one compare-and-swap. One that loses that race is left unused. */
#include "probe.h"

enum { NAME_BUCKETS = sizeof shared->name_buckets / sizeof *shared->name_buckets };

/* Takes count of a table's items. Returns the first, or limit if they do not fit. */
uint32_t take(uint32_t *used, uint32_t count, uint32_t limit) {
    if (LOAD(*used) + count > limit)
        return limit;
    uint32_t first = ADD(*used, count);
    return first + count > limit ? limit : first;
}

/* Returns the new entry's id, or 0 if the table is full. */
static uint32_t add_name(struct name name, const char *text) {
    name.offset = take(&shared->text_used, name.length, sizeof shared->text);
    uint32_t id = name.offset < sizeof shared->text ? take(&shared->names_used, 1, MAX_NAMES) : MAX_NAMES;
    if (id == MAX_NAMES)
        return 0;
    memcpy(shared->text + name.offset, text, name.length);
    shared->names[id] = name;
    return id;
}

static bool is_name(uint32_t id, const struct name *name, const char *text) {
    const struct name *other = &shared->names[id % MAX_NAMES];
    return other->kind == name->kind && other->site == name->site && other->length == name->length &&
           memcmp(shared->text + other->offset, text, name->length) == 0;
}

/* kind is the fixed id that says what sort of record this is. It also counts all that find the table full. */
uint32_t intern_name(uint32_t kind, const char *text, word site) {
    struct name name = {.kind = kind, .site = site, .length = (uint32_t)strnlen(text, MAX_NAME_LENGTH)};
    uint64_t hash = kind;
    for (uint32_t i = 0; i < name.length; i++)
        hash = hash * 131 + (unsigned char)text[i];
    hash = mix(hash, site);
    uint32_t added = 0;
    for (uint32_t step = 0; step < NAME_BUCKETS; step++) {
        uint32_t *place = &shared->name_buckets[(hash + step) % NAME_BUCKETS];
        if (!LOAD(*place)) {
            added = added ? added : add_name(name, text);
            if (!added)
                break;
            SWAP_IF(*place, 0, added);
        }
        if (is_name(LOAD(*place), &name, text))
            return LOAD(*place) % MAX_NAMES;
    }
    return kind;
}
