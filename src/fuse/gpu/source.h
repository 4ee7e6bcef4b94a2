/* The CUDA source of a stage's kernel. */
#ifndef TW_FUSE_GPU_SOURCE_H
#define TW_FUSE_GPU_SOURCE_H

#include "fuse/items.h"
#include "fuse/scalar.h"

#define TWI_FUSED_KERNEL "tilework_fused"

enum { WARP = 32, VECTOR_BYTES = 16 };

/* A warp's shared memory. */
typedef struct twi_staging {
    int offsets[TWI_KERNEL_OPERANDS], bytes;
    int warps; /* in a block */
} twi_staging;

/* The values that a thread should hold. The compiler needs its other registers, of 255. */
static inline int twi_register_room(const twi_plan *plan) {
    enum { BYTES = 160 * 4 };
    return BYTES / (int)tw_dtype_size(plan->program->dtype);
}

/* A shared value that a stage writes is its one item's. */
static inline bool twi_is_staged_once(const twi_plan *plan, const twi_stage *stage, int operand) {
    return operand < stage->inputs && plan->values[stage->operands[operand]].is_shared;
}

/* The shared memory of a value for each of a warp's items, as staging.cuh lays it out. */
int64_t twi_staged_bytes(const twi_plan *plan, int step);

/* Where registers would run short, a value that becomes an entry of an output by one more step, as
 * C does in C - A B, is kept in that entry's place. It is then read like an input, and no longer
 * counts as live. This fails only for want of memory. */
bool twi_spill_to_outputs(twi_scalar_code *code, int room);

/* An output takes the place of inputs that have been read before it is first written. */
twi_staging twi_plan_staging(const twi_plan *plan, const twi_stage *stage,
                             const twi_scalar_code *code);

/* The caller frees it. It is NULL for want of memory. */
char *twi_kernel_source(const twi_plan *plan, const twi_stage *stage, const twi_scalar_code *code,
                        const twi_staging *staging);

#endif
