/* What the CPU's Cholesky kernels share with the large one. */
#ifndef TW_BATCHED_CHOLESKY_CPU_BLOCKED_H
#define TW_BATCHED_CHOLESKY_CPU_BLOCKED_H

#include "cpu/scalar.h"
#include "tilework.h"

/* The sizes at which a thread owns a matrix. A packed triangle is faster than blocks up to here. */
static inline bool fits_one_thread(const tw_context *context, int64_t n) {
    (void)context;
    return n <= 256;
}

/* Factors a matrix that is stored by rows in place, and gives its status. `scratch` holds its
 * packed triangle and n more entries. */
#define twi_cholesky_in_place TWI_VARIANT(twi_cholesky_in_place)
int32_t twi_cholesky_in_place(scalar *a, int64_t pitch, int64_t n, scalar_vec *scratch);

#endif
