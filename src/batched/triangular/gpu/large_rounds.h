/* A run of large matrices on a GPU, in rounds whose factors fit in the workspace. */
#ifndef TW_BATCHED_TRIANGULAR_GPU_LARGE_ROUNDS_H
#define TW_BATCHED_TRIANGULAR_GPU_LARGE_ROUNDS_H

#include "batched/triangular/gpu/large_substitution.h"

typedef struct twi_large_method {
    /* What `factor` needs for each matrix: at least its size, and a multiple of the alignment. */
    int64_t (*bytes)(int64_t n);
    /* Finishes a run that solves nothing. Any other it turns into a solve from factors, which stay
     * in the workspace, with the auxiliary operands of factor_once.h. */
    tw_status (*factor)(tw_context *context, twi_run *run, char *workspace);
    twi_triangles (*triangles)(const twi_run *run); /* of a solve from factors */
} twi_large_method;

size_t TWI_VARIANT(twi_large_workspace)(const twi_large_method *method, const twi_run *run);
tw_status TWI_VARIANT(twi_large_run)(tw_context *context, const twi_large_method *method,
                                     const twi_run *run, char *workspace);

/* The kernels that hold a matrix in shared memory need no workspace. They lose with many columns,
 * if few fit beside it, or if there is no factoring for them to gain on. */
static inline bool twi_prefers_large(const tw_context *context, const twi_run *run) {
    enum { CROWDED = 24 };
    return twi_is_large(context, run->n) ||
           (run->n > 128 && (twi_has_factors(run) || twi_is_large(context, run->n + CROWDED)));
}

#endif
