/* Conversions between a permutation and LAPACK's pivots, for both devices. At step k, LAPACK
 * exchanges row k with row swaps[k]. Each takes O(n) steps for a matrix. */
#ifndef TW_BATCHED_LU_SWAPS_H
#define TW_BATCHED_LU_SWAPS_H

#include "batched/lu/lu.h"

/* The auxiliary operands. */
enum { TWI_GIVEN = 0, TWI_CONVERTED = 1 };

TWI_SHARED_INLINE bool twi_swaps_to_rows(int n, int base, const int32_t *swaps, int32_t *rows) {
    for (int k = 0; k < n; ++k)
        rows[k] = k;
    for (int k = 0; swaps && k < n; ++k) {
        const uint32_t other = (uint32_t)swaps[k] - (uint32_t)base;
        if (other >= (uint32_t)n)
            return false;
        const int32_t row = rows[other];
        rows[other] = rows[k];
        rows[k] = row;
    }
    return true;
}

TWI_SHARED_INLINE bool twi_rows_to_swaps(int n, int base, const int32_t *rows, int32_t *swaps) {
    for (int k = 0; k < n; ++k)
        swaps[k] = 0;
    for (int k = 0; rows && k < n; ++k) /* `swaps` first counts each row */
        if ((uint32_t)rows[k] >= (uint32_t)n || swaps[rows[k]]++)
            return false;
    /* A row that stood at j < k and was no pivot has been moved to swaps[j]. */
    for (int k = 0; k < n; ++k) {
        int place = rows ? rows[k] : k;
        while (place < k)
            place = swaps[place] - base;
        swaps[k] = place + base;
    }
    return true;
}

/* The includer defines `twi_pivot` as the type of an entry. */
TWI_SHARED_INLINE bool twi_is_zero_pivot(twi_pivot pivot) {
#if TWI_COMPLEX
    return pivot.re == 0 && pivot.im == 0;
#else
    return pivot == 0;
#endif
}

/* Converts matrix m's indices, which may be NULL for the identity, and returns its status. */
TWI_SHARED_INLINE int32_t twi_convert_pivots(const twi_run *run, int64_t m, const int32_t *given,
                                             int32_t *converted) {
    const int n = (int)run->n, base = run->flags & TW_OPTION_ONE_BASED ? 1 : 0;
    const bool to_rows = run->flags & TWI_FROM_SWAPS;
    if (!(to_rows ? twi_swaps_to_rows(n, base, given, converted)
                  : twi_rows_to_swaps(n, base, given, converted))) {
        for (int k = 0; k < n; ++k)
            converted[k] = -1;
        return TWI_BAD_PERMUTATION;
    }
    const twi_pivot *diagonal = (const twi_pivot *)twi_matrix_at(&run->a, m, sizeof(twi_pivot));
    int32_t first_zero = 0;
    for (int k = to_rows || !run->info.data ? 0 : n; k > 0; --k)
        first_zero = twi_is_zero_pivot(diagonal[(k - 1) * (run->a.row_stride + run->a.col_stride)])
                         ? k
                         : first_zero;
    return first_zero;
}

#endif
