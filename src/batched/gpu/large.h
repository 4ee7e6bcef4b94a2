/* What the host and the kernels for large matrices agree on. Those work on square tiles. */
#ifndef TW_BATCHED_GPU_LARGE_H
#define TW_BATCHED_GPU_LARGE_H

#include "batched/kernel.h"
#include "core/numbers.h"

enum {
    TWI_SCALAR_BYTES = TWI_BITS / 8 << TWI_COMPLEX,
    /* Every supported card has shared memory for two such tiles, or for one such triangle. */
    TWI_TILE = TWI_SCALAR_BYTES < 16 ? 64 : 32,
    TWI_LARGEST_TRIANGLE = TWI_SCALAR_BYTES < 16 ? 128 : 96,
    TWI_AREA_ALIGNMENT = 256 /* of the parts of a workspace */
};

/* Whether a matrix with a few columns outgrows one block's shared memory. */
static inline bool twi_is_large(const tw_context *context, int64_t n) {
    const int64_t size = twi_round_up(n, 8);
    return size * ((size + 1) * TWI_SCALAR_BYTES + 20) + 512 > context->gpu.shared_bytes;
}

/* Takes the next `bytes` of a workspace. */
static inline void *twi_take_area(char **workspace, int64_t bytes) {
    void *area = *workspace;
    *workspace += twi_round_up(bytes, TWI_AREA_ALIGNMENT);
    return area;
}

#endif
