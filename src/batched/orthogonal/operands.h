/* The runs of eigh and the SVD reach their kernels with m >= n, the eigenvectors or left vectors in
 * `out`, and these auxiliary operands. The right vectors are columns, and conjugated, since
 * their operand is the transpose of V^H. */
#ifndef TW_BATCHED_ORTHOGONAL_OPERANDS_H
#define TW_BATCHED_ORTHOGONAL_OPERANDS_H

#include "batched/run.h"
#include "core/numbers.h"

enum { TWI_VALUES, TWI_RIGHT };
enum { TWI_REAL_VALUES = 1 << (TWI_AUX + TWI_VALUES) }; /* their real_slots */

TWI_SHARED_INLINE bool twi_has_vectors(const twi_run *run) {
    return !(run->flags & TWI_VALUES_ONLY);
}

TWI_SHARED_INLINE bool twi_is_polar(const twi_run *run) { return run->flags & TWI_POLAR; }

/* What a matrix costs the CPU, in bytes that it would move in the same time. */
static inline int64_t twi_spectral_cost(const twi_run *run) {
    return twi_product(run->m * run->n, run->n + 32);
}

static inline void twi_swap_operands(twi_operand *x, twi_operand *y) {
    const twi_operand first = *x;
    *x = *y;
    *y = first;
}

#endif
