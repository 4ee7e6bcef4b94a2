/* The CPU kernels, which are built for each instruction set, and how they share out the rows. */
#ifndef TW_SPARSE_CPU_KERNELS_H
#define TW_SPARSE_CPU_KERNELS_H

#include "cpu/processor.h"
#include "cpu/variants.h"
#include "sparse/dense_operand.h"
#include "sparse/padding.h"
#include "sparse/phases.h"

typedef struct twi_row_product {
    tw_bsr a, b, c;
    int64_t padded_index;   /* B's block row after the whole ones, if it has one */
    const void *padded_row; /* that row's values, with zeros in the padding */
} twi_row_product;

/* Computes C's values in some block rows, with anything in their padding. `slots` has room for each
 * of B's block columns. */
typedef void twi_row_multiplier(const twi_row_product *job, int32_t *slots, int64_t first,
                                int64_t last);

/* Y = A X for block rows [first, last) of A. */
typedef void twi_spmm_kernel(const twi_spmm_operands *job, int64_t first, int64_t last);

TWI_DECLARE_VARIANTS(twi_row_multiplier, twi_multiply_floats);
TWI_DECLARE_VARIANTS(twi_spmm_kernel, twi_spmm_floats);
TWI_DECLARE_VARIANTS(twi_spmm_kernel, twi_scatter_floats); /* takes all the rows of the source */
TWI_DECLARE_ISA_VARIANTS(twi_row_multiplier, twi_multiply_integers);
TWI_DECLARE_ISA_VARIANTS(twi_spmm_kernel, twi_spmm_integers);

/* The most threads that may each have scratch of this size, in whole cache lines. */
static inline int twi_threads_with_scratch(const tw_context *context, int64_t bytes) {
    enum { MOST_SCRATCH = 1 << 27 };
    return (int)twi_min(twi_thread_limit(context), twi_max(MOST_SCRATCH / twi_max(bytes, 1), 1));
}

/* Of those, as many as pay for being woken, if each of the products takes about `nanoseconds`. */
static inline int twi_threads_for_product(const twi_factors *job, int most, double nanoseconds) {
    const double sources = (double)(job->a.indptr[twi_block_rows(&job->a)] - job->a.indptr[0]);
    const double products =
        sources * (double)job->b.blocks / (double)twi_max(twi_block_rows(&job->b), 1);
    const double worthwhile = (sources + products) * nanoseconds / 5e4 + 1;
    return worthwhile < most ? (int)worthwhile : most;
}

/* Row ranges small enough to balance uneven rows among the threads. */
static inline int64_t twi_rows_at_once(int64_t rows, int threads) {
    return rows / (64 * (int64_t)threads) + 1;
}

#endif
