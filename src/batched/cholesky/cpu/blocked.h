/* What the blocked CPU Cholesky lends the large one. */
#ifndef TW_BATCHED_CHOLESKY_CPU_BLOCKED_H
#define TW_BATCHED_CHOLESKY_CPU_BLOCKED_H

#include "cpu/vector.h"

/* Factors a matrix that is stored by rows in place, and gives its status. `scratch` holds its
 * packed triangle and n more entries. */
#define twi_cholesky_in_place TWI_VARIANT(twi_cholesky_in_place)
int32_t twi_cholesky_in_place(real *a, int64_t pitch, int64_t n, vec *scratch);

#endif
