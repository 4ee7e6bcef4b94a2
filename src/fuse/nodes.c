#include "fuse/nodes.h"

#include <math.h>

#include "core/hash.h"

int twi_add_node(twi_builder *to, twi_node node, const int *arguments) {
    twi_scalar_code *code = to->code;
    uint64_t fields[] = {(uint64_t)node.kind, (uint64_t)node.operand, (uint64_t)node.entry, 0};
    memcpy(&fields[3], &node.number, sizeof node.number);
    const size_t bytes = (size_t)node.count * sizeof *arguments;
    uint64_t hash = twi_hash(twi_hash(TWI_EMPTY_HASH, fields, sizeof fields), arguments, bytes);
    for (hash >>= 32; to->table[hash & (to->table_length - 1)]; ++hash) {
        const int found = to->table[hash & (to->table_length - 1)] - 1;
        const twi_node *old = &code->nodes[found];
        if (old->kind == node.kind && old->operand == node.operand && old->entry == node.entry &&
            old->number == node.number && !signbit(old->number) == !signbit(node.number) &&
            (!bytes || memcmp(twi_arguments_of(code, found), arguments, bytes) == 0))
            return found;
    }
    node.first = code->argument_count;
    for (int i = 0; i < node.count; ++i)
        code->arguments[code->argument_count++] = arguments[i];
    code->nodes[code->count++] = node;
    to->table[hash & (to->table_length - 1)] = code->count;
    return code->count - 1;
}

int twi_add_number(twi_builder *to, double value) {
    return twi_add_node(
        to, (twi_node){TWI_NUMBER, .number = to->dtype == TW_F32 ? (float)value : value}, NULL);
}

static bool is_number(const twi_builder *to, int node) {
    return to->code->nodes[node].kind == TWI_NUMBER;
}

static bool equals(const twi_builder *to, int node, double value) {
    return is_number(to, node) && to->code->nodes[node].number == value;
}

/* The node that a step on two numbers gives, or -1. */
static int fold(twi_builder *to, int kind, double a, double b) {
    switch (kind) {
    case TW_STEP_ADD:
        return twi_add_number(to, a + b);
    case TW_STEP_SUBTRACT:
        return twi_add_number(to, a - b);
    case TW_STEP_MULTIPLY:
        return twi_add_number(to, a * b);
    case TW_STEP_DIVIDE:
        return twi_add_number(to, a / b);
    case TW_STEP_LESS:
        return twi_add_number(to, a < b);
    case TW_STEP_LESS_EQUAL:
        return twi_add_number(to, a <= b);
    case TW_STEP_EQUAL:
        return twi_add_number(to, a == b);
    default:
        return -1;
    }
}

/* The node that zeros and ones leave of a step, or -1. */
static int simplify(twi_builder *to, int kind, int a, int b, int c) { // NOLINT(misc-no-recursion)
    const twi_node *nodes = to->code->nodes;
    switch (kind) {
    case TWI_STEP_COPY:
        return a;
    case TW_STEP_NEGATIVE:
        return is_number(to, a) ? twi_add_number(to, -nodes[a].number) : -1;
    case TW_STEP_ADD:
        return equals(to, b, 0) ? a : equals(to, a, 0) ? b : -1;
    case TW_STEP_SUBTRACT:
    case TW_STEP_DIVIDE:
        return equals(to, b, kind == TW_STEP_DIVIDE) ? a : -1;
    case TW_STEP_MULTIPLY:
        return equals(to, a, 0) || equals(to, b, 1)   ? a
               : equals(to, b, 0) || equals(to, a, 1) ? b
                                                      : -1;
    case TWI_MULTIPLY_ADD:
        if (equals(to, c, 0))
            return twi_add_arithmetic(to, TW_STEP_MULTIPLY, a, b, 0);
        return twi_add_arithmetic(to, TW_STEP_ADD,
                                  twi_add_arithmetic(to, TW_STEP_MULTIPLY, a, b, 0), c, 0);
    case TW_STEP_WHERE:
        return b == c ? b : !is_number(to, a) ? -1 : equals(to, a, 0) ? c : b;
    default:
        return -1;
    }
}

static bool is_zero_or_one(const twi_builder *to, int node) {
    return equals(to, node, 0) || equals(to, node, 1);
}

int twi_add_arithmetic(twi_builder *to, int kind, int a, int b,
                       int c) { // NOLINT(misc-no-recursion)
    const bool multiplies = kind == TWI_MULTIPLY_ADD;
    const int count = multiplies || kind == TW_STEP_WHERE ? 3 : kind >= TW_STEP_ADD ? 2 : 1;
    int found = -1;
    if (count == 2 && is_number(to, a) && is_number(to, b))
        found = fold(to, kind, to->code->nodes[a].number, to->code->nodes[b].number);
    else if (!multiplies || is_zero_or_one(to, a) || is_zero_or_one(to, b) || equals(to, c, 0))
        found = simplify(to, kind, a, b, c);
    /* Sorting the operands shows that the two triangles of A^T A are the same. */
    const bool swaps = a > b && (multiplies || kind == TW_STEP_ADD || kind == TW_STEP_MULTIPLY);
    return found >= 0 ? found
                      : twi_add_node(to, (twi_node){kind, .count = count},
                                     (int[]){swaps ? b : a, swaps ? a : b, c});
}
