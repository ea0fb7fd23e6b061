/* Reads an object's rules for unwinding from its .eh_frame (LSB Core 5.0, section 10.6; DWARF 5, section 6.4).
 *
 * The C library's and libgcc's unwinders take the loader's lock, allocate, and work every frame out anew. This one only
 * has to get past a few compiled functions, each stopped at a call. So it follows just the stack pointer and rbp, and
 * gives up on any other rule. */
#include "sites.h"

enum { RBP = 6, RSP = 7, OTHER_REGISTER = 99, MOST_REMEMBERED = 4 };

struct cursor {
    const uint8_t *at, *end;
};

/* Beyond the end everything is 0. */
static uint64_t next_bytes(struct cursor *cursor, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size && cursor->at < cursor->end; i++)
        value |= (uint64_t)*cursor->at++ << 8 * i;
    return value;
}

static int64_t next_leb128(struct cursor *cursor, bool is_signed) {
    uint64_t value = 0;
    for (int shift = 0; shift < 56;) {
        uint64_t byte = next_bytes(cursor, 1);
        value |= (byte & 0x7f) << shift;
        shift += 7;
        if (byte < 0x80)
            return (int64_t)(is_signed && byte & 0x40 ? value | UINT64_MAX << shift : value);
    }
    return 0;
}

static void skip_block(struct cursor *cursor) {
    int64_t size = next_leb128(cursor, false);
    cursor->at = size < cursor->end - cursor->at ? cursor->at + size : cursor->end;
}

bool has_bytes(const struct object *object, word address, size_t size) {
    const Elf64_Phdr *segment = segment_at(object, PT_LOAD, address);
    return segment && segment->p_flags & PF_R && size <= object->base + segment->p_vaddr + segment->p_memsz - address;
}

/* Returns the body of a CIE or an FDE, which is empty if it lies outside the object. */
static struct cursor entry_at(const struct object *object, word address) {
    uint32_t length = 0;
    if (has_bytes(object, address, sizeof length))
        memcpy(&length, (const void *)address, sizeof length);
    const uint8_t *body = (const uint8_t *)address + sizeof length;
    return (struct cursor){body, has_bytes(object, (word)body, length) ? body + length : body};
}

/* Searches .eh_frame_hdr, as all linkers write it, for the last FDE that starts at or before an address. */
static word find_fde(const struct object *object, word address, word *start) {
    struct index {
        uint8_t encodings[4];
        uint32_t section, count;
        struct {
            int32_t start, fde;
        } rows[];
    } const *index = NULL;
    for (size_t i = 0; i < object->header_count; i++) {
        if (object->headers[i].p_type == PT_GNU_EH_FRAME)
            index = (const struct index *)(object->base + object->headers[i].p_vaddr);
    }
    if (!index || !has_bytes(object, (word)index, sizeof *index) || memcmp(index->encodings, "\x01\x1b\x03\x3b", 4) != 0 ||
        !has_bytes(object, (word)index, sizeof *index + index->count * sizeof *index->rows))
        return 0;
    uint32_t low = 0, high = index->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if ((word)index + (word)index->rows[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return 0;
    *start = (word)index + (word)index->rows[low - 1].start;
    return (word)index + (word)index->rows[low - 1].fde;
}

struct description {
    struct extent code;
    int64_t code_factor, data_factor;
    struct cursor common, own; /* the instructions of the CIE and of the FDE */
};

static size_t pointer_size(uint64_t encoding) {
    return (encoding & 7) == 3 ? 4 : 8;
}

/* Returns the size of the addresses in its FDEs, or 0 if it is of an unknown form, or that of a signal's frame. */
static size_t read_cie(struct cursor cie, struct description *description) {
    next_bytes(&cie, 5); /* its id and version */
    struct cursor letters = cie;
    while (next_bytes(&cie, 1))
        continue;
    if (next_bytes(&letters, 1) != 'z')
        return 0;
    description->code_factor = next_leb128(&cie, false);
    description->data_factor = next_leb128(&cie, true);
    next_leb128(&cie, false); /* the column of the return address */
    description->common = cie;
    skip_block(&description->common);
    next_leb128(&cie, false);
    size_t size = sizeof(word);
    for (uint64_t letter; (letter = next_bytes(&letters, 1));) {
        uint64_t encoding = next_bytes(&cie, 1);
        if (letter == 'R')
            size = pointer_size(encoding);
        else if (letter == 'P')
            next_bytes(&cie, pointer_size(encoding));
        else if (letter != 'L')
            return 0;
    }
    return size;
}

static bool describe_function(const struct object *object, word address, struct description *description) {
    word start = 0;
    word at = find_fde(object, address, &start);
    if (!at)
        return false;
    struct cursor fde = entry_at(object, at);
    word cie = (word)fde.at;
    cie -= next_bytes(&fde, 4);
    size_t size = read_cie(entry_at(object, cie), description);
    next_bytes(&fde, size);
    description->code = (struct extent){start, start + next_bytes(&fde, size)};
    skip_block(&fde);
    description->own = fde;
    return address < description->code.end;
}

/* It is empty if the object has no rules for the address. */
struct extent function_at(const struct object *object, word address) {
    struct description description;
    return describe_function(object, address, &description) ? description.code : (struct extent){0, 0};
}

struct rules {
    int64_t base, offset; /* of the frame's end, which DWARF calls the CFA */
    int64_t saved_at;     /* rbp's offset from there; 0 if rbp is unchanged, and above 0 if it is lost */
};

struct machine {
    struct rules row, initial, remembered[MOST_REMEMBERED];
    int depth;
    word location;
};

static void set_rule(struct machine *machine, int64_t column, int64_t saved_at) {
    if (column == RBP)
        machine->row.saved_at = saved_at;
}

/* Returns false for an instruction that is not known. */
static bool execute(struct machine *machine, struct cursor *code, const struct description *description) {
    enum { LOST = 1 };
    struct rules *row = &machine->row;
    int64_t operation = (int64_t)next_bytes(code, 1), column = operation & 0x3f;
    if (operation >= 0x40)
        operation &= 0xc0;
    else if (operation && strchr("\x05\x06\x07\x08\x09\x0c\x0d\x10\x11\x12\x16", (int)operation))
        column = next_leb128(code, false);
    switch (operation) {
    case 0x00: break;
    case 0x40: machine->location += (word)(column * description->code_factor); break; /* advance_loc */
    case 0x02: case 0x03: case 0x04: /* advance_loc1, 2 and 4 */
        machine->location += next_bytes(code, (size_t)1 << (operation - 2)) * (word)description->code_factor;
        break;
    case 0x80: case 0x05: case 0x11: /* offset, offset_extended and offset_extended_sf */
        set_rule(machine, column, next_leb128(code, operation == 0x11) * description->data_factor);
        break;
    case 0xc0: case 0x06: set_rule(machine, column, machine->initial.saved_at); break; /* restore */
    case 0x07: set_rule(machine, column, LOST); break;                                 /* undefined */
    case 0x08: set_rule(machine, column, 0); break;                                    /* same_value */
    case 0x09: /* register */
        next_leb128(code, false);
        set_rule(machine, column, LOST);
        break;
    case 0x10: case 0x16: /* expression and val_expression */
        skip_block(code);
        set_rule(machine, column, LOST);
        break;
    case 0x0a: /* remember_state */
        if (machine->depth == MOST_REMEMBERED)
            return false;
        machine->remembered[machine->depth++] = *row;
        break;
    case 0x0b: /* restore_state */
        if (machine->depth == 0)
            return false;
        *row = machine->remembered[--machine->depth];
        break;
    case 0x0c: /* def_cfa */
        row->base = column;
        row->offset = next_leb128(code, false);
        break;
    case 0x12: /* def_cfa_sf */
        row->base = column;
        row->offset = next_leb128(code, true) * description->data_factor;
        break;
    case 0x0d: row->base = column; break;                                               /* def_cfa_register */
    case 0x0e: row->offset = next_leb128(code, false); break;                           /* def_cfa_offset */
    case 0x13: row->offset = next_leb128(code, true) * description->data_factor; break; /* def_cfa_offset_sf */
    case 0x0f: /* def_cfa_expression */
        skip_block(code);
        row->base = OTHER_REGISTER;
        break;
    case 0x2e: next_leb128(code, false); break; /* GNU_args_size */
    default: return false;
    }
    return true;
}

static bool execute_until(struct machine *machine, struct cursor code, const struct description *description, word address) {
    while (code.at < code.end && machine->location <= address) {
        if (!execute(machine, &code, description))
            return false;
    }
    return true;
}

/* Its offset is 0 if there is no way that the probe can follow. */
struct way_out way_out_at(const struct object *object, word address) {
    const struct way_out none = {0};
    struct description description;
    if (!describe_function(object, address, &description))
        return none;
    struct machine machine = {.row.base = OTHER_REGISTER, .location = description.code.start};
    if (!execute_until(&machine, description.common, &description, address))
        return none;
    machine.initial = machine.row;
    if (!execute_until(&machine, description.own, &description, address))
        return none;
    struct rules row = machine.row;
    struct way_out way = {
        .offset = (uint32_t)row.offset & 0x7fffff, .is_from_rbp = row.base == RBP, .rbp_words = (uint8_t)(-row.saved_at / 8),
    };
    bool fits = way.offset == row.offset && row.offset % 8 == 0 && way.rbp_words * -8 == row.saved_at;
    return fits && (row.base == RBP || row.base == RSP) ? way : none;
}
