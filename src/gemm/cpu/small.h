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

/* Not for C: in a new array, each prefetch would search the page tables for an absent page. */
TWI_INLINE void prefetch_ahead(const loose_real *entries, int64_t count) {
    enum { AHEAD_BYTES = 12288 }; /* past the largest operand; the hardware stops at a page */
#pragma GCC unroll 1
    for (int64_t at = 0; at < count; at += LINE_ENTRIES)
        __builtin_prefetch((const char *)(entries + at) + AHEAD_BYTES, 0, 2);
}

#endif
