/* The factorization of large matrices by tiles, as the host launches it. */
#ifndef TW_BATCHED_CHOLESKY_GPU_TILED_H
#define TW_BATCHED_CHOLESKY_GPU_TILED_H

#include "batched/gpu/large.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The integers start as zeros. */
typedef struct twi_tiled_cholesky {
    twi_run run;
    twi_operand u; /* L^T, by rows and padded to whole tiles */
    int32_t *statuses;
    int *counters; /* the tickets, and then for each column of tiles those that are finished */
} twi_tiled_cholesky;

/* It also writes the factors and statuses of a run that asks for them. */
tw_status TWI_VARIANT(twi_factor_by_tiles)(tw_context *context, const twi_tiled_cholesky *job);

#ifdef __cplusplus
}
#endif

#endif
