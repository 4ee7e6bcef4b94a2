/* A stage as instructions for a CPU's lanes. Each works on slots, which hold one entry of each item
 * of a chunk, and are some blocks long. */
#ifndef TW_FUSE_COMPACT_CODE_H
#define TW_FUSE_COMPACT_CODE_H

#include "fuse/scalar.h"

enum {
    TWI_BLOCK_BYTES = 256,
    TWI_MOST_BLOCKS = 16,
    TWI_SPARE_SLOT = 0, /* takes what is read and not needed */
    /* Workspace for each call, each operand, and each entry of an operand. */
    TWI_CALL_BYTES = 320,
    TWI_OPERAND_BYTES = 64,
    TWI_MOVE_BYTES = 16
};

/* A source is a slot, or if negative the complement of a place among the numbers that all items
 * share. The first of those is 0.
 *   entrywise:        to = f(a, b, c)
 *   TWI_MULTIPLY_ADD: to = c + the products of b pairs of sources, which start at lists[a]
 *   TWI_CALL:         calls[c]; lists[a] on has a source for each entry of its inputs, and then a
 *                     slot for each entry of its outputs */
typedef struct twi_instruction {
    int kind, to, a, b, c;
} twi_instruction;

/* It is one allocation. */
typedef struct twi_compact_code {
    twi_instruction *instructions;
    twi_scalar_call *calls;
    double *numbers; /* the constants; the entries of shared operands follow them at run time */
    int *lists;
    int *entries; /* the source of each entry of each operand, by rows */
    int length, number_count, status, blocks;
    /* Of a thread's workspace, which has these one after another. */
    int slots, call_slots, call_count, entry_count, shared_numbers;
    int64_t bytes;
} twi_compact_code;

#endif
