/* A stage as straight-line code on single entries, which both back ends translate. Slices,
 * transposes and concatenations vanish in it, as do repeats and constant zeros and ones. Every
 * node is real: entry e of a complex value counts as the entries 2e and 2e + 1. */
#ifndef TW_FUSE_SCALAR_H
#define TW_FUSE_SCALAR_H

#include "fuse/plan.h"

/* A node has one of these kinds, or an entrywise step's. */
enum {
    TWI_LOAD = TW_STEP_INPUT,   /* an entry of one of the stage's operands */
    TWI_STORE = TW_STEP_OUTPUT, /* likewise */
    TWI_REPORT = TW_STEP_CHECK, /* of the item's status */
    TWI_NUMBER = TW_STEP_CONSTANT,
    TWI_MULTIPLY_ADD = TW_STEP_PRODUCT, /* a b + c */
    TWI_CALL = TW_STEP_CALL,            /* its arguments are its inputs' entries, by rows */
    TWI_RESULT = TW_STEP_RESULT         /* an entry of one of its argument's operands */
};

typedef struct twi_node {
    int kind, operand, entry; /* a call's operand is its place in `calls` */
    int first, count;         /* of its arguments */
    double number;
    bool ends_tree; /* it is a term of a long sum, which should not wait for the others */
    int spilled_to; /* the store in whose place a GPU keeps it meanwhile, or 0 */
} twi_node;

/* An absent operand has no rows. */
typedef struct twi_scalar_call {
    const tw_operation *operation;
    unsigned flags;
    double tolerance;
    int rows[TW_MAX_OPERANDS], cols[TW_MAX_OPERANDS];
    bool is_complex;
} twi_scalar_call;

static inline int twi_call_parts(const twi_scalar_call *call, int o) {
    return 1 + (call->is_complex && call->operation->operands[o].element == TW_SCALAR);
}

static inline int twi_call_reals(const twi_scalar_call *call, int o) {
    return call->rows[o] * call->cols[o] * twi_call_parts(call, o);
}

/* Nodes follow their arguments. */
typedef struct twi_scalar_code {
    twi_node *nodes;
    int *arguments;
    twi_scalar_call *calls;
    int count, argument_count, call_count;

    /* twi_schedule gives these: the needed nodes but for loads and numbers, in the order in which
     * they run; the values that are live as each starts; and the most that ever are. */
    int *order, *live, length, peak;
} twi_scalar_code;

static inline bool twi_is_leaf(const twi_node *node) {
    return node->kind == TWI_LOAD || node->kind == TWI_NUMBER;
}

static inline bool twi_is_arithmetic(const twi_node *node) {
    return twi_is_entrywise(node->kind) || node->kind == TWI_MULTIPLY_ADD;
}

static inline const int *twi_arguments_of(const twi_scalar_code *code, int node) {
    return code->arguments + code->nodes[node].first;
}

/* A bound on a stage's nodes, which is quick to find. */
int64_t twi_scalar_size(const twi_plan *plan, const twi_stage *stage);

/* These fail only for want of memory. For a GPU, a solve becomes a factorization and a substitution
 * for each column, as the device functions have it. */
bool twi_scalarize(const twi_plan *plan, const twi_stage *stage, twi_scalar_code *code);
bool twi_schedule(twi_scalar_code *code);
void twi_free_scalar_code(twi_scalar_code *code);

#endif
