/* The driver of the large Cholesky, LU and triangular kernels on the CPU. */
#ifndef TW_BATCHED_TRIANGULAR_CPU_LARGE_DRIVER_H
#define TW_BATCHED_TRIANGULAR_CPU_LARGE_DRIVER_H

#include "batched/cpu/partition.h"
#include "batched/triangular/cpu/block_substitution.h"

/* A matrix that is being worked on. Unless given factors can stay where they are, `system.matrix`
 * is a copy in block columns. Each is stored by rows, with junk after them, so that updates read it
 * as it is. */
typedef struct large_matrix {
    block_system system;
    progress *columns; /* one for each block column, from 0 */
    int32_t *indices;  /* 3 n */
    bool odd;
} large_matrix;

/* A thread's own memory. */
typedef struct large_scratch {
    scalar *blocks; /* two */
    void *rest;     /* in a factorization, at least 1 KiB for each of n + 16 rows */
} large_scratch;

typedef struct large_method {
    /* Loads and factors block column j. It may wait for those before it. */
    void (*factor)(const twi_run *run, large_matrix *m, int64_t j, large_scratch scratch);
    /* Completes any but the last once all are factored. It may be NULL. */
    void (*finish)(const twi_run *run, large_matrix *m, int64_t j);
    /* Completes the system, and writes any result but the factors, the solution and the status. */
    void (*examine)(const twi_run *run, large_matrix *m);
    bool is_lower; /* the factor: zeros stand above it, and NaN everywhere if it fails */
} large_method;

static inline scalar *packed_block(const large_matrix *m, int64_t i, int64_t j) {
    return (scalar *)block_at(m->system.matrix, i, j).data;
}

/* Copies block column j of A, from block row `top` down. */
static inline void load_block_column(const twi_run *run, const large_matrix *m, int64_t top,
                                     int64_t j) {
    const block_matrix a = blocks_of(strided_of(run->a, m->system.index, 0));
    for (int64_t i = top; i * BLOCK < run->n; ++i)
        twi_pack_block(packed_block(m, i, j), BLOCK, block_at(a, i, j), block_size(run->n, i),
                       block_size(run->n, j));
}

/* The 1-based index of the first diagonal entry that is zero or not finite, or 0. */
static inline int32_t first_unusable(block_matrix m, int64_t n) {
    for (int64_t k = 0; k < n; ++k)
        if (!is_usable_scalar(diagonal_at(m, k)))
            return (int32_t)k + 1;
    return 0;
}

/* Large kernels round differently from the others, so n alone chooses between them. */
static inline bool large_is_preferred(const tw_context *context, const twi_run *run) {
    return !twi_is_small(context, run->n);
}

#define twi_large_workspace TWI_VARIANT(twi_large_workspace)
#define twi_large_run TWI_VARIANT(twi_large_run)

/* It is 0 at the sizes that do not reach the kernel, unless the family is forced to use it. */
size_t twi_large_workspace(const tw_context *context, const twi_run *run, const char *family);
tw_status twi_large_run(const tw_context *context, const twi_run *run, void *workspace,
                        const large_method *method);

#endif
