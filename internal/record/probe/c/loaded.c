/* Notes which libraries a rank's processes load, each once. The recorder could read /proc/PID/maps,
 * but would miss short programs and what is unloaded again. */
#include "probe.h"

static word padded(word size) { return (size + 3) & ~(word)3; }

static const void *build_id_among(const struct object *object, const Elf64_Phdr *notes, size_t *size) {
    word at = object->base + notes->p_vaddr, end = at + notes->p_filesz;
    const Elf64_Phdr *segment = segment_at(object, PT_LOAD, at);
    if (!segment || !(segment->p_flags & PF_R) || segment != segment_at(object, PT_LOAD, end - 1) || at % 4)
        return NULL;
    while (at + sizeof(Elf64_Nhdr) <= end) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *)at;
        word content = at + sizeof *note + padded(note->n_namesz);
        at = content + padded(note->n_descsz);
        if (at <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && strcmp((const char *)(note + 1), "GNU") == 0 &&
            note->n_descsz <= sizeof shared->loaded->build) {
            *size = note->n_descsz;
            return (const void *)content;
        }
    }
    return NULL;
}

/* The size is 0 if it has none. */
const void *build_id_of(const struct object *object, size_t *size) {
    *size = 0;
    for (size_t i = 0; i < object->header_count; i++) {
        const void *id = object->headers[i].p_type == PT_NOTE ? build_id_among(object, &object->headers[i], size) : NULL;
        if (id)
            return id;
    }
    return "";
}

/* The table of keys is twice as large as the list, so a search ends soon. */
static bool is_first_to_note(const char *path) {
    enum { KEYS = sizeof shared->loaded_keys / sizeof *shared->loaded_keys };
    uint64_t key = 14695981039346656037u; /* FNV-1a */
    for (const char *c = path; *c; c++)
        key = (key ^ (unsigned char)*c) * 1099511628211u;
    for (size_t step = 0; step < KEYS; step++) {
        uint64_t *place = &shared->loaded_keys[(key + step) % KEYS];
        if (SWAP_IF(*place, 0, key))
            return true;
        if (LOAD(*place) == key)
            return false;
    }
    return false;
}

void note_library(const struct object *object, const char *path) {
    enum { ROOM = sizeof shared->loaded / sizeof *shared->loaded };
    if (!shared->notes_loaded || !path || !strchr(path, '/') || strlen(path) >= sizeof shared->loaded->path ||
        LOAD(shared->loaded_used) >= ROOM || !is_first_to_note(path))
        return;
    uint32_t index = ADD(shared->loaded_used, 1);
    if (index >= ROOM)
        return;
    struct loaded *entry = &shared->loaded[index];
    strcpy(entry->path, path);
    size_t size;
    const void *build = build_id_of(object, &size);
    memcpy(entry->build, build, size);
    entry->build_size = (uint32_t)size;
    STORE(entry->complete, 1);
}
