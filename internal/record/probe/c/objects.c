/* Reads loaded ELF objects from memory. dlsym would do for symbols, but it clears the program's dlerror. */
#include "probe.h"

/* The loader makes these addresses absolute, except where the dynamic section is read-only. */
static const void *located(const struct object *object, word address) {
    return (const void *)(object_holds(object, address) ? address : address + object->base);
}

static void read_dynamic(struct object *object, const Elf64_Dyn *entry) {
    word soname = 0;
    for (; entry->d_tag != DT_NULL; entry++) {
        word value = entry->d_un.d_val;
        switch (entry->d_tag) {
        case DT_SYMTAB: object->symbols = located(object, value); break;
        case DT_STRTAB: object->strings = located(object, value); break;
        case DT_GNU_HASH: object->gnu_hash = located(object, value); break;
        case DT_HASH: object->sysv_hash = located(object, value); break;
        case DT_RELA: object->data_relocations = located(object, value); break;
        case DT_JMPREL: object->plt_relocations = located(object, value); break;
        case DT_RELASZ: object->data_count = value / sizeof(Elf64_Rela); break;
        case DT_PLTRELSZ: object->plt_count = value / sizeof(Elf64_Rela); break;
        case DT_RELACOUNT: object->relative_count = value; break;
        case DT_SONAME: soname = value; break;
        default: break;
        }
    }
    object->soname = object->strings ? object->strings + soname : "";
}

void read_object(struct object *object, const struct link_map *map, const Elf64_Phdr *headers, size_t count) {
    *object = (struct object){
        .map = map, .base = map->l_addr, .dynamic = map->l_ld, .low = UINTPTR_MAX, .soname = "",
        .headers = headers, .header_count = count,
    };
    for (size_t i = 0; headers && i < count; i++) {
        const Elf64_Phdr *header = &headers[i];
        word start = object->base + header->p_vaddr;
        if (header->p_type == PT_LOAD && start < object->low)
            object->low = start;
        if (header->p_type == PT_LOAD && start + header->p_memsz > object->high)
            object->high = start + header->p_memsz;
    }
    if (object_holds(object, (word)object->dynamic))
        read_dynamic(object, object->dynamic);
}

const Elf64_Phdr *segment_at(const struct object *object, uint32_t type, word address) {
    for (size_t i = 0; i < object->header_count; i++) {
        const Elf64_Phdr *header = &object->headers[i];
        if (header->p_type == type && address - (object->base + header->p_vaddr) < header->p_memsz)
            return header;
    }
    return NULL;
}

static void *if_defined(const struct object *object, uint32_t index, const char *name) {
    const Elf64_Sym *symbol = &object->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ||
        strcmp(object->strings + symbol->st_name, name) != 0)
        return NULL;
    return (void *)(object->base + symbol->st_value);
}

/* DT_GNU_HASH: bucket count, first hashed symbol, Bloom words, shift; the filter; buckets; chains. */
static void *by_gnu_hash(const struct object *object, const char *name) {
    const uint32_t *table = object->gnu_hash, *buckets = table + 4 + 2 * table[2], *chains = buckets + table[0];
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++)
        hash = hash * 33 + (unsigned char)*c;
    uint32_t index = table[0] ? buckets[hash % table[0]] : 0;
    if (index == 0 || index < table[1])
        return NULL;
    for (;; index++) {
        uint32_t chained = chains[index - table[1]];
        void *found = (chained ^ hash) >> 1 ? NULL : if_defined(object, index, name);
        if (found || chained & 1)
            return found;
    }
}

/* DT_HASH is rare by now, so it serves only for its count of symbols. */
static void *by_scan(const struct object *object, const char *name) {
    void *found = NULL;
    for (uint32_t index = 1; !found && index < object->sysv_hash[1]; index++)
        found = if_defined(object, index, name);
    return found;
}

void *symbol_in(const struct object *object, const char *name) {
    if (!has_symbols(object))
        return NULL;
    if (object->gnu_hash)
        return by_gnu_hash(object, name);
    return object->sysv_hash ? by_scan(object, name) : NULL;
}

static bool refers_to(const struct object *object, const Elf64_Rela *table, size_t first, size_t count, const char *prefix) {
    for (size_t i = first; table && i < count; i++) {
        const Elf64_Sym *symbol = &object->symbols[ELF64_R_SYM(table[i].r_info)];
        if (symbol->st_shndx == SHN_UNDEF && strncmp(object->strings + symbol->st_name, prefix, strlen(prefix)) == 0)
            return true;
    }
    return false;
}

bool imports(const struct object *object, const char *prefix) {
    return refers_to(object, object->plt_relocations, 0, object->plt_count, prefix) ||
           refers_to(object, object->data_relocations, object->relative_count, object->data_count, prefix);
}
