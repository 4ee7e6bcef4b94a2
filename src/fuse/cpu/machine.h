/* The state of a thread that runs compact code. */
#ifndef TW_FUSE_CPU_MACHINE_H
#define TW_FUSE_CPU_MACHINE_H

#include "batched/cpu/compact_layout.h"
#include "batched/dispatch.h"
#include "fuse/compact_code.h"

enum { GROUPS = TWI_BLOCK_BYTES / sizeof(vec), BLOCK_ITEMS = GROUPS * LANES };

/* As much of a slot as registers hold. */
typedef struct block {
    vec at[GROUPS];
} block;

typedef struct packed_operand {
    compact_plan plan; /* without moves if all items share the operand */
    loose_real *first;
    int64_t chunk_bytes; /* 0 unless a chunk is adjacent in memory, and so can be prefetched */
} packed_operand;

typedef struct prepared_call {
    twi_run run;
    twi_choice choice;
} prepared_call;

_Static_assert(sizeof(packed_operand) <= TWI_OPERAND_BYTES &&
                   sizeof(prepared_call) <= TWI_CALL_BYTES &&
                   sizeof(compact_move) <= TWI_MOVE_BYTES,
               "the workspace has room");

typedef struct machine {
    const twi_compact_code *code;
    int blocks; /* in a slot */
    block *slots, *call_slots;
    real *numbers;
    prepared_call *calls;
    packed_operand *operands;
    int operand_count;
    /* The next chunk's operands are prefetched, a few lines with each instruction. */
    const char *ahead, *ahead_end;
    int next_operand, lines;
    int64_t next_item;
} machine;

TWI_INLINE block *slot_at(const machine *m, int slot) { return m->slots + slot * m->blocks; }

/* Block b of a source. */
TWI_INLINE void read_source(const machine *m, int source, int b, vec *to) {
    if (source >= 0) {
#pragma GCC unroll 16
        for (int g = 0; g < GROUPS; ++g)
            to[g] = slot_at(m, source)[b].at[g];
    } else {
#pragma GCC unroll 16
        for (int g = 0; g < GROUPS; ++g)
            to[g] = vec_splat(m->numbers[~source]);
    }
}

#endif
