/* The GPU's kernels for dense products. A line is a row of A or a column of B, and its entries are
 * terms. */
#ifndef TW_GEMM_GEMM_GPU_H
#define TW_GEMM_GEMM_GPU_H

#include "gemm/gemm.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Too few tiles cannot fill a GPU, so the terms are then cut into slices. Each slice of each
 * product is a part, and has a matrix of its own in `product.c`. */
typedef struct twi_sliced_gemm {
    twi_gemm product;
    int64_t slices, slice_terms;
} twi_sliced_gemm;

/* The tiles of C that a block can own: 128 by 128, 64 by 64, 32 by 32, 64 by 32 and 128 by 16. */
typedef enum twi_tile { TWI_LARGE, TWI_MEDIUM, TWI_LITTLE, TWI_NARROW, TWI_THIN } twi_tile;

tw_status twi_multiply_native(tw_context *context, const twi_sliced_gemm *work, twi_tile tile);

/* These split f32 into halves, or round it to TF32, for medium tiles, or for large ones with wgmma.
 * A tile that a split cannot vouch for is done natively if it `falls_back`, and else not written.
 */
enum { TWI_PANEL_TERMS = 64 };
bool twi_has_wgmma(const tw_context *context);
int64_t twi_split_workspace(const twi_sliced_gemm *work, twi_tile tile);
tw_status twi_multiply_split(tw_context *context, const twi_sliced_gemm *work, twi_tile tile,
                             void *workspace, bool falls_back);

tw_status twi_multiply_dots(tw_context *context, const twi_sliced_gemm *work);

/* Finishes `product` from the dense matrices of its parts. */
tw_status twi_add_slices(tw_context *context, const twi_gemm *product, const void *parts,
                         int64_t slices);

/* For products whose three matrices have at most this many entries together. It takes each sum in
 * one go, which is accurate only while that is short. */
enum { TWI_MOST_SMALL_ENTRIES = 3 * 24 * 24, TWI_MOST_SMALL_TERMS = 128 };
tw_status twi_multiply_small(tw_context *context, const twi_gemm *product);

#ifdef __cplusplus
}
#endif

#endif
