/* The phases of a product, which each device supplies. */
#ifndef TW_SPARSE_PHASES_H
#define TW_SPARSE_PHASES_H

#include "core/internal.h"
#include "cpu/variants.h"
#include "sparse/bsr.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int64_t twi_workspace_size(const tw_context *context, const twi_factors *job);

typedef struct twi_symbolic_phase {
    twi_workspace_size *workspace;
    /* Waits for C's number of blocks, and writes its indptr in stream order. */
    tw_status (*count)(tw_context *context, twi_factors *job, void *workspace, int64_t *products);
    tw_status (*fill_indices)(tw_context *context, const twi_factors *job, void *workspace);
} twi_symbolic_phase;

typedef struct twi_numeric_phase {
    twi_workspace_size *workspace;
    /* C has blocks. With `saw_zeros` it waits, and says whether an integer block may be zero. */
    tw_status (*run)(tw_context *context, const twi_factors *job, void *workspace, bool *saw_zeros);
    /* The time that the rule expects, of an integer product with C's number of blocks set. */
    double (*seconds)(const tw_context *context, const twi_factors *job, int64_t products);
} twi_numeric_phase;

/* Closes the gaps that C's blocks of zeros leave, and waits for its new number of blocks. */
typedef tw_status twi_zero_dropper(tw_context *context, tw_bsr *c);

extern const twi_symbolic_phase TWI_GPU_SYMBOLIC;
extern const twi_numeric_phase TWI_CPU_SPARSE, TWI_GPU_SPARSE, TWI_GPU_DENSE;
TWI_DECLARE_ISA_VARIANTS(extern const twi_symbolic_phase, TWI_CPU_SYMBOLIC);
TWI_DECLARE_ISA_VARIANTS(extern const twi_numeric_phase, TWI_CPU_DENSE);
twi_zero_dropper twi_drop_zeros_on_cpu, twi_drop_zeros_on_gpu;

/* Where a bit for each place in B takes no more room than its indices, the symbolic phase joins
 * whole rows of bits, and no longer visits every product. */
static inline bool twi_uses_bit_rows(const tw_bsr *b) {
    return b->blocks > 0 &&
           twi_block_rows(b) * twi_divide_up(twi_block_cols(b), 64) <= b->blocks / 2;
}

#ifdef __cplusplus
}
#endif

#endif
