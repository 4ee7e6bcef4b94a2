/* A copy between two arrays of any strides, on the context's device. */
#ifndef TW_BATCHED_STRIDED_COPY_H
#define TW_BATCHED_STRIDED_COPY_H

#include "core/context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct twi_copy_axis {
    int64_t extent, to_stride, from_stride;
} twi_copy_axis;

/* Elements have 4 or 8 bytes. */
typedef struct twi_strided_copy {
    void *to;
    const void *from;
    int element_bytes, rank;
    twi_copy_axis axes[TW_MAX_RANK];
} twi_strided_copy;

tw_status twi_copy_strided(tw_context *context, twi_strided_copy copy);

/* Its first axis is the innermost, and it has fewer than 2^31 elements. */
tw_status twi_copy_strided_on_gpu(tw_context *context, twi_strided_copy copy);

#ifdef __cplusplus
}
#endif

#endif
