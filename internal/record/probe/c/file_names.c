/* Decides under which name a file's calls are counted.
 *
 * A rank may touch millions of files, and has room for a few hundred. So a file gets a name of its own only while its
 * kin leave room: those whose paths differ from its own in their numbers alone, and those in its folder. Then it counts
 * under a pattern such as out.*.h5, or under the nearest folder that has a name or can get one. Each of these steps may
 * use a larger part of the budget than the one before, so that a wider name can still be made when the narrower ones
 * have run out. Files that are written have a part to themselves, since they are often met last.
 *
 * A rank's processes share the tables without a lock, as in names.c. Paths are told apart by 48 bits of their hash. */
#include "files.h"

enum { INDEX_SIZE = sizeof shared->file_index / sizeof *shared->file_index, VALUE_MASK = 0xffff };

/* Sixteenths of the budget. */
enum { SHARE_LOOKED_AT = 5, SHARE_WRITTEN = 9, SHARE_PATTERNS = 11, SHARE_FOLDERS = 12, SHARE_MOST = 15 };
enum { MOST_NUMBERED = 32, MOST_IN_FOLDER = 96, MOST_PATTERNS = 8, MOST_SUBFOLDERS = 16 };

/* What a key of the index stands for, if not a path. */
enum { KEY_NAME = 1, KEY_NUMBERED, KEY_PATTERNS, KEY_SUBFOLDERS, KEY_IN_FOLDER };

/* Returns the key's entry, or the empty one where it would go. The budget keeps the index from filling up. */
static HOT uint64_t *index_entry(uint64_t key) {
    uint64_t *entry = NULL;
    for (uint32_t step = 0; step < INDEX_SIZE; step++) {
        entry = &shared->file_index[((key >> 16) + step) % INDEX_SIZE];
        if (!LOAD(*entry) || (LOAD(*entry) ^ key) <= VALUE_MASK)
            break;
    }
    return entry;
}

static HOT uint32_t indexed(uint64_t key) {
    uint64_t entry = LOAD(*index_entry(key));
    return (entry ^ key) <= VALUE_MASK ? entry & VALUE_MASK : 0;
}

/* If another thread comes between, the value is not stored, and is worked out again when it is next needed. */
static void set_indexed(uint64_t key, uint32_t value) {
    uint64_t *entry = index_entry(key), before = LOAD(*entry);
    if (!before || (before ^ key) <= VALUE_MASK)
        SWAP_IF(*entry, before, (key & ~(uint64_t)VALUE_MASK) | value);
}

static void count_indexed(uint64_t key) {
    set_indexed(key, indexed(key) + 1);
}

static uint64_t hash_of_text(const char *text, size_t length) {
    uint64_t hash = length, chunk;
    for (; length >= sizeof chunk; text += sizeof chunk, length -= sizeof chunk) {
        memcpy(&chunk, text, sizeof chunk);
        hash = mix(hash, chunk);
    }
    for (chunk = 0; length; length--)
        chunk = chunk << 8 | (unsigned char)*text++;
    return mix(hash, chunk);
}

uint64_t hash_of_path(const struct path *path) {
    return hash_of_text(path->text, path->length);
}

/* Returns where the last of the parts before an end begins. */
static size_t part_before(const struct path *path, size_t end) {
    while (end && path->text[end - 1] != '/')
        end--;
    return end;
}

static bool has_share(uint32_t sixteenths) {
    uint32_t limit = shared->file_name_budget * sixteenths / 16;
    return LOAD(shared->file_names_used) < limit && LOAD(shared->files_used) < limit;
}

static uint32_t add_file(const struct path *path) {
    uint32_t index = take(&shared->files_used, 1, MAX_FILE_NAMES);
    if (index == MAX_FILE_NAMES)
        return OTHER_FILES;
    for (size_t i = 0; i < path->length; i++)
        shared->files[index].text[i] = path->text[i];
    set_indexed(hash_of_path(path), index + 1);
    return index + 1;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Returns where the numbers end that a pattern leaves open. That in an ending such as .h5 is none of them. */
static size_t end_of_numbers(const struct path *path) {
    for (size_t at = path->length; at && path->text[at - 1] != '/'; at--) {
        if (path->text[at - 1] == '.')
            return at < path->length && !is_digit(path->text[at]) && path->length - at <= 4 ? at : path->length;
    }
    return path->length;
}

/* Puts a star for each number in the last parts. */
static void widen_to_pattern(struct path *path, int parts) {
    size_t from = path->length + 1, end = end_of_numbers(path);
    for (; parts && from; parts--)
        from = part_before(path, from - 1);
    size_t length = from;
    for (size_t at = from; at < path->length; at++) {
        if (at >= end || !is_digit(path->text[at]))
            path->text[length++] = path->text[at];
        else if (!length || path->text[length - 1] != '*')
            path->text[length++] = '*';
    }
    path->length = length;
}

enum { PARTS_OF_WIDE_PATTERN = 3 };

__attribute__((noinline)) static uint64_t hash_of_kin(const struct path *path) {
    struct path wide = *path;
    widen_to_pattern(&wide, PARTS_OF_WIDE_PATTERN);
    return hash_of_path(&wide);
}

/* end is just after the folder's slash. */
static uint32_t number_folder(struct path *path, size_t end, uint32_t share) {
    for (; end; share += share < SHARE_MOST) {
        path->text[end] = '*';
        path->length = end + 1;
        uint32_t file = indexed(hash_of_path(path));
        if (file)
            return file;
        end = part_before(path, end - 1);
        uint64_t siblings = mix(KEY_SUBFOLDERS, hash_of_text(path->text, end));
        if (has_share(share) && indexed(siblings) < MOST_SUBFOLDERS) {
            count_indexed(siblings);
            return add_file(path);
        }
    }
    return OTHER_FILES;
}

/* Returns UNKNOWN_FILE if there is no room. */
static uint32_t number_pattern(struct path *path, uint64_t kin) {
    uint64_t patterns = mix(KEY_PATTERNS, kin);
    uint32_t file = UNKNOWN_FILE;
    for (int parts = 1; !file && parts <= PARTS_OF_WIDE_PATTERN; parts++) {
        widen_to_pattern(path, parts);
        file = indexed(hash_of_path(path));
        if (indexed(patterns) < (uint32_t)parts * MOST_PATTERNS)
            break;
    }
    if (file || !has_share(SHARE_PATTERNS))
        return file;
    count_indexed(patterns);
    return add_file(path);
}

static bool has_at(const struct path *path, size_t at, const char *text) {
    for (; *text; text++, at++) {
        if (at >= path->length || path->text[at] != *text)
            return false;
    }
    return true;
}

static bool is_of_the_system(const struct path *path) {
    return has_at(path, 0, "/proc/") || has_at(path, 0, "/sys/") || has_at(path, 0, "/dev/") || has_at(path, 0, "/memfd:");
}

/* An import reads thousands of modules, which nobody wants to see one by one.
 * Returns the end of the folder that holds them, or 0. */
static size_t end_of_modules(const struct path *path) {
    static const char starts[][16] = {"/lib/python3", "/lib64/python3", "/site-packages/", "/dist-packages/", "/__pycache__/"};
    for (size_t at = 0; at < path->length; at++) {
        for (size_t i = 0; path->text[at] == '/' && i < sizeof starts / sizeof *starts; i++) {
            if (!has_at(path, at, starts[i]))
                continue;
            size_t end = at + strlen(starts[i]);
            while (end < path->length && path->text[end - 1] != '/')
                end++;
            return end < path->length ? end : 0;
        }
    }
    return 0;
}

uint32_t known_file(struct path *path) {
    if (!has_at(path, 0, "/") || is_of_the_system(path))
        return NOT_A_FILE;
    size_t modules = end_of_modules(path);
    if (modules || path->length >= MAX_NAME_LENGTH)
        return number_folder(path, modules ? modules : part_before(path, MAX_NAME_LENGTH - 1), SHARE_FOLDERS);
    return indexed(hash_of_path(path));
}

uint32_t number_file(struct path *path, enum use use) {
    uint32_t file = UNKNOWN_FILE;
    size_t folder = part_before(path, path->length);
    if (use == MISSING)
        return number_folder(path, folder, SHARE_LOOKED_AT);
    uint64_t kin = hash_of_kin(path), numbered = mix(KEY_NUMBERED, kin);
    uint64_t neighbours = mix(KEY_IN_FOLDER + use, hash_of_text(path->text, folder));
    if (indexed(numbered) >= MOST_NUMBERED) {
        file = number_pattern(path, kin);
    } else if (indexed(neighbours) < MOST_IN_FOLDER && has_share(use == WRITTEN ? SHARE_WRITTEN : SHARE_LOOKED_AT)) {
        count_indexed(numbered);
        count_indexed(neighbours);
        file = add_file(path);
    }
    return file ? file : number_folder(path, part_before(path, path->length), SHARE_FOLDERS);
}

COLD static uint32_t add_name_on_file(uint64_t key, uint32_t name, uint32_t file) {
    if (file - 1 >= MAX_FILE_NAMES || LOAD(shared->file_names_used) >= shared->file_name_budget)
        return name;
    ADD(shared->file_names_used, 1);
    uint32_t id = intern_with_text(name, shared->files[file - 1].text);
    set_indexed(key, id);
    return id;
}

/* Returns the id that is like a name's, and has the file's path as its text. */
HOT uint32_t name_on_file(uint32_t name, uint32_t file) {
    uint64_t key = mix(KEY_NAME, (uint64_t)name << 32 | file);
    uint32_t id = indexed(key);
    return RARELY(!id) ? add_name_on_file(key, name, file) : id % MAX_NAMES;
}
