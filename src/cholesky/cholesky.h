/* The Cholesky kernels. All work on the lower triangle; an upper one arrives transposed. */
#ifndef TW_CHOLESKY_CHOLESKY_H
#define TW_CHOLESKY_CHOLESKY_H

#include "batched/batch.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct twi_cholesky_kernel {
    const char *name;
    /* NULL if the kernel covers every size. */
    bool (*covers)(const tw_context *context, tw_dtype dtype, int64_t n);
    /* Whether it beats the next kernel on a run that it covers. NULL if it always does. */
    bool (*suits)(const tw_context *context, const twi_run *run);
    /* Enough for any run of up to `count` matrices. NULL if the kernel needs none. */
    size_t (*workspace)(const tw_context *context, tw_dtype dtype, int64_t count, int64_t n);
    tw_status (*run)(tw_context *context, const twi_run *run, void *workspace);
} twi_cholesky_kernel;

extern const twi_cholesky_kernel twi_cholesky_thread, twi_cholesky_warp, twi_cholesky_block,
    twi_cholesky_global;
extern const twi_cholesky_kernel twi_cholesky_lanes, twi_cholesky_strips;

#ifdef __cplusplus
}
#endif

#endif
