/* What the LU kernels share. Each entry goes through the same operations in the same order in all
 * those of a device. */
#ifndef TW_BATCHED_LU_LU_H
#define TW_BATCHED_LU_LU_H

#include "batched/info.h"
#include "batched/kernel.h"

/* The auxiliary operands: the permutations, or the signs of determinants. With signs, the
 * determinants are logarithms. */
enum { TWI_ROWS = 0, TWI_COLS = 1, TWI_SIGNS = 0 };

TWI_SHARED_INLINE bool twi_pivots_completely(const twi_run *run) {
    return run->flags & TW_OPTION_COMPLETE;
}

/* Otherwise every pivot is the diagonal entry. */
TWI_SHARED_INLINE bool twi_searches_for_pivots(const twi_run *run) {
    return !(run->flags & TW_OPTION_UNPIVOTED);
}

/* The n indices of matrix i's permutation. */
TWI_SHARED_INLINE int32_t *twi_permutation_at(const twi_operand *permutations, int64_t i) {
    return (int32_t *)twi_matrix_at(permutations, i, sizeof(int32_t));
}

#endif
