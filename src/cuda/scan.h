/* Prefix sums on a GPU. */
#ifndef TW_CUDA_SCAN_H
#define TW_CUDA_SCAN_H

#include "core/context.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { TWI_SCAN_SCRATCH = 512 }; /* integers */

/* Replaces each of `count` values by the sum of those before it, and writes the total both after
 * the last and to `total`. */
tw_status twi_cuda_scan(tw_context *context, int64_t *values, int64_t count, int64_t *scratch,
                        int64_t *total);

#ifdef __cplusplus
}
#endif

#endif
