/* What the kernels for batches of small products share. */
#ifndef TW_GEMM_CPU_SMALL_H
#define TW_GEMM_CPU_SMALL_H

#include "cpu/traffic.h"
#include "gemm/cpu/blocks.h"

#define TWI_TO_8(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)

/* `flow` is NULL, or streams out the results of the last call. */
typedef void small_kernel(const twi_gemm *product, traffic *flow);

/* For k from 1 to TWI_MOST_SMALL_K. */
small_kernel TWI_VARIANT(twi_multiply_small_k);

/* A matrix that has no unit stride is prefetched with its gaps, as far as the next matrix. */
TWI_INLINE int64_t prefetched_entries(twi_operand x, int64_t rows, int64_t cols) {
    const int64_t step = twi_min(twi_abs(x.row_stride), twi_abs(x.col_stride));
    return twi_max(rows * cols, twi_min(rows * cols * twi_min(step, LINE_ENTRIES), x.batch_stride));
}

/* Not for C: in a new array, each prefetch would search the page tables for an absent page. */
TWI_INLINE void prefetch_ahead(const loose_scalar *entries, int64_t count) {
    enum { AHEAD_BYTES = 12288 }; /* past the largest operand; the hardware stops at a page */
#pragma GCC unroll 1
    for (int64_t at = 0; at < count; at += LINE_ENTRIES)
        __builtin_prefetch((const char *)(entries + at) + AHEAD_BYTES, 0, 2);
}

#endif
