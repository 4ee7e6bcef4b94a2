/* The steps of blocked LU on large matrices, as the host launches them. */
#ifndef TW_BATCHED_LU_GPU_BLOCKED_H
#define TW_BATCHED_LU_GPU_BLOCKED_H

#include "batched/gpu/large.h"
#include "batched/lu/lu.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    TWI_PANEL = 32,                                     /* columns */
    TWI_PANEL_ROWS = TWI_SCALAR_BYTES < 16 ? 512 : 256, /* that one block holds */
    TWI_WIDEST_BLOCK = 256, /* of panels, between updates of the trailing matrix */
    TWI_CANDIDATE_BYTES = 2 * TWI_PANEL * 2 * TWI_SCALAR_BYTES /* for each block of a panel */
};

/* What a panel leaves for the steps after it. Rows count from its top. */
typedef struct twi_panel_swaps {
    int source[TWI_PANEL], target[TWI_PANEL]; /* where its rows come from, and the old ones go */
    int cancelled_before; /* the end of the last panel in which a row may have cancelled, or 0 */
} twi_panel_swaps;

/* Each array has its part for one matrix after another. */
typedef struct twi_blocked_lu {
    twi_run run;
    int size;         /* n, padded with zeros to whole panels */
    int first, top;   /* the first columns of the current block of panels, and of its current one */
    void *a;          /* size by size, by rows */
    void *pivot_rows; /* TWI_PANEL by TWI_WIDEST_BLOCK: their L in the block's earlier panels */
    void *candidates; /* for pivots, which the blocks of a panel pass to each other */
    void *multipliers;    /* size, for a panel in one block */
    int32_t *rows, *cols; /* size */
    twi_panel_swaps *swaps;
} twi_blocked_lu;

TWI_SHARED_INLINE int twi_panel_blocks(int height) {
    return (height + TWI_PANEL_ROWS - 1) / TWI_PANEL_ROWS;
}

/* Copies A in, and sets the permutations and the candidates. */
tw_status TWI_VARIANT(twi_lu_load)(tw_context *context, const twi_blocked_lu *job);

/* Writes the factors or the determinants, and the statuses. */
tw_status TWI_VARIANT(twi_lu_store)(tw_context *context, const twi_blocked_lu *job);

/* Factors the panel (getf2). The first needs all its blocks to run at once. The second is slow, and
 * under complete pivoting it factors the whole matrix. */
tw_status TWI_VARIANT(twi_lu_factor_panel)(tw_context *context, const twi_blocked_lu *job);
tw_status TWI_VARIANT(twi_lu_factor_unblocked)(tw_context *context, const twi_blocked_lu *job);

/* Swaps the panel's rows in the other columns (laswp), and finds its rows of U:
 * U12 = L11^-1 (A12 - L10 U02), where 0 stands for the block's earlier panels. */
tw_status TWI_VARIANT(twi_lu_finish_rows)(tw_context *context, const twi_blocked_lu *job);

/* A[top:, top:top + width] -= L[top:, first:top] U[first:top, top:top + width] */
tw_status TWI_VARIANT(twi_lu_update)(tw_context *context, const twi_blocked_lu *job, int width);

#ifdef __cplusplus
}
#endif

#endif
