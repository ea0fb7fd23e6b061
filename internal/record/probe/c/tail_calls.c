/* Finds a call that left no frame.
 *
 * A compiler turns a function's last call into a jump, so the return address is in that function's caller. The
 * instruction before it then names the function, and not the traced call. That function, and those that it jumps to,
 * are searched for jumps to the call's stub. Instructions are not decoded: bytes count as a jump only if they lead
 * exactly to that stub or to a function's start. Nothing can be told about a function that was called by a pointer. */
#include "sites.h"

enum { CALL = 0xe8, JUMP = 0xe9, SHORT_JUMP = 0xeb, LONGEST_FUNCTION = 64 << 10, MOST_JUMPS_IN_A_ROW = 2 };

static bool has_prefix(const struct object *object, word address, const char *bytes) {
    return has_bytes(object, address, strlen(bytes) + sizeof(int32_t)) && !memcmp((const void *)address, bytes, strlen(bytes));
}

static word relative_to_end(word operand) {
    int32_t distance;
    memcpy(&distance, (const void *)operand, sizeof distance);
    return operand + sizeof distance + (word)distance;
}

static word table_entry(const struct object *object, word operand) {
    word entry = relative_to_end(operand);
    return entry % sizeof(word) == 0 && has_bytes(object, entry, sizeof(word)) ? *(const word *)entry : 0;
}

/* Returns where an entry of the PLT leads, or the address itself if it is none. */
static word through_plt(const struct object *object, word address) {
    word at = address;
    at += has_prefix(object, at, "\xf3\x0f\x1e\xfa") ? 4 : 0; /* endbr64 */
    at += has_prefix(object, at, "\x41\xbb") ? 6 : 0;         /* mold's index in r11 */
    at += has_prefix(object, at, "\xf2") ? 1 : 0;             /* bnd */
    return has_prefix(object, at, "\xff\x25") ? table_entry(object, at + 2) : address;
}

/* Returns where the call leads that ends at an address, or 0 if its instruction does not tell. */
word callee_before(const struct object *caller, word end) {
    if (has_prefix(caller, end - 6, "\xff\x15"))
        return table_entry(caller, end - 4);
    if (has_bytes(caller, end - 5, 5) && *(const uint8_t *)(end - 5) == CALL)
        return through_plt(caller, relative_to_end(end - 4));
    return 0;
}

/* Returns 0 if the bytes are no jump that ends within the room, which is at least 2. */
static word target_of_jump(const struct object *object, word at, size_t room) {
    const uint8_t *code = (const uint8_t *)at;
    if (code[0] == SHORT_JUMP)
        return at + 2 + (word)(int8_t)code[1];
    if (code[0] == JUMP && room >= 5)
        return through_plt(object, relative_to_end(at + 1));
    if (room < 6)
        return 0;
    if (code[0] == 0x0f && (code[1] & 0xf0) == 0x80) /* on a condition */
        return through_plt(object, relative_to_end(at + 2));
    return code[0] == 0xff && code[1] == 0x25 ? table_entry(object, at + 2) : 0;
}

/* Counts the jumps by which a function reaches calls of a kind, and notes the last. */
static int count_jumps(const struct object *object, word start, uint32_t kind, int jumps_left, word *found) {
    struct extent function = function_at(object, start);
    size_t size = function.end - start;
    if (function.start != start || size > LONGEST_FUNCTION || !has_bytes(object, start, size))
        return 0;
    int count = 0;
    for (word at = start; at + 2 <= function.end; at++) {
        word target = target_of_jump(object, at, function.end - at);
        const struct binding *binding = binding_at(target);
        if (binding && binding->call && binding->call->name == kind) {
            *found = at;
            count++;
        } else if (jumps_left > 1 && object_holds(object, target) && target - start >= size) {
            count += count_jumps(object, target, kind, jumps_left - 1, found);
        }
    }
    return count;
}

/* Takes an address in the call that is on the stack. Returns that of the jump, or the function's own if it has several,
 * or the same address if there was no tail call. */
word find_tail_call(const struct object *caller, word address, uint32_t kind) {
    word callee = callee_before(caller, address + 1);
    struct object object;
    if (!callee || binding_at(callee) || !read_module(callee, &object) || role_of(&object) < OWN_CODE)
        return address;
    word jump = 0;
    int count = count_jumps(&object, callee, kind, MOST_JUMPS_IN_A_ROW, &jump);
    return count == 0 ? address : count == 1 ? jump : callee;
}
