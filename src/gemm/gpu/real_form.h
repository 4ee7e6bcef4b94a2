/* A complex product as a real one of four times the multiply-adds, as in BLIS's 1m method. Complex
 * entries that are contiguous along an axis are real ones with that axis twice as long, so two of
 * the three matrices are used in place, and one is expanded to a real 2 by 2 block for each entry:
 *
 *   B, if A's and C's rows are contiguous: (m by 2k) (2k by 2n), with the rows b and i b for each
 *      row b of B. The transposed product expands A instead.
 *   C, if A's columns and B's rows are, as in A^H B: (2m by k) (k by 2n) gives the four products of
 *      real and imaginary parts, which are then combined. */
#ifndef TW_GEMM_GPU_REAL_FORM_H
#define TW_GEMM_GPU_REAL_FORM_H

#include "gemm/gpu/dispatch.h"

#ifdef __cplusplus
extern "C" {
#endif

/* For k > 0. These are as twi_estimate_product and twi_launch_product. */
bool twi_estimate_real_form(const tw_context *context, const twi_gemm *product,
                            twi_gemm_cost *cost);
tw_status twi_launch_real_form(tw_context *context, const twi_gemm *product, char *workspace);

/* Writes the dense real form of op(B) for op(A). */
tw_status twi_expand_b(tw_context *context, const twi_gemm *product, void *to, bool by_columns);

/* C = beta C. */
tw_status twi_scale_c(tw_context *context, const twi_gemm *product);

/* Finishes C from the dense 2m by 2n products of parts. */
tw_status twi_combine_parts(tw_context *context, const twi_gemm *product, const void *parts);

#ifdef __cplusplus
}
#endif

#endif
