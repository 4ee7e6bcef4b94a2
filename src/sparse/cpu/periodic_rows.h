/* Rows that repeat an earlier one, some columns to the right. If a row of A and its sources in B
 * are each the row p above, p columns on, then so is that row of A B. Bands, regular grids, and
 * nodes with p unknowns have such a period p. */
#ifndef TW_SPARSE_CPU_PERIODIC_ROWS_H
#define TW_SPARSE_CPU_PERIODIC_ROWS_H

#include "cpu/partial.h"
#include "sparse/cpu/sampling.h"

/* Whether a row is that `above` rows higher, `shift` columns on. */
TWI_INLINE bool follows(const tw_bsr *matrix, int64_t row, int64_t above, int32_t shift) {
    const int64_t *own = matrix->indptr + row, *earlier = own - above, length = own[1] - own[0];
    if (earlier[1] - earlier[0] != length)
        return false;
    for (int64_t at = 0; at < length; ++at)
        if (matrix->indices[own[0] + at] - matrix->indices[earlier[0] + at] != shift)
            return false;
    return true;
}

TWI_INLINE void copy_shifted(int32_t *to, const int32_t *from, int64_t count, int32_t shift) {
    if (count == 1) {
        *to = *from + shift;
        return;
    }
    for (int64_t at = 0; at < count; at += LANES) {
        const lanes some = first_lanes(count - at);
        vec_store_first(
            (loose_real *)(to + at), some,
            (vec)((vec_mask)vec_load_first((const loose_real *)(from + at), some) + shift));
    }
}

enum { SAMPLED_ROWS = 16, LONGEST_PERIOD = 128, LONGEST_SAMPLED_ROW = 256 };

/* The sampled rows that have a period, or 0 once it is clear that they are not over `least`. */
static int rows_with_period(const tw_bsr *matrix, int32_t period, int least) {
    int found = SAMPLED_ROWS;
    for (int sample = 0; sample < SAMPLED_ROWS && found > least; ++sample) {
        const int64_t row =
            period + twi_row_in_stratum(sample, (twi_block_rows(matrix) - period) / SAMPLED_ROWS);
        found -= matrix->indptr[row + 1] - matrix->indptr[row] > LONGEST_SAMPLED_ROW ||
                 !follows(matrix, row, period, period);
    }
    return found > least ? found : 0;
}

/* The period of most rows, or 0. It is sought among the numbers of unknowns that a node may have,
 * and the steps along a grid's axes, which the columns of a row reveal. */
static int32_t period_of(const tw_bsr *matrix) {
    enum { MOST_UNKNOWNS = 6, MOST_STEPS = 4 };
    const int64_t rows = twi_block_rows(matrix), middle = rows / 2 + rows / 7;
    if (rows < 2 * LONGEST_PERIOD)
        return 0;
    const int32_t *last = matrix->indices + matrix->indptr[middle + 1];
    const int64_t steps = twi_min(matrix->indptr[middle + 1] - matrix->indptr[middle], MOST_STEPS);
    int32_t best = 0;
    for (int tried = 1, most = SAMPLED_ROWS / 2;
         tried <= MOST_UNKNOWNS + steps && most < SAMPLED_ROWS - 1; ++tried) {
        const int64_t period =
            tried <= MOST_UNKNOWNS ? tried : last[MOST_UNKNOWNS - tried] - middle;
        const int found = period > 0 && period <= LONGEST_PERIOD
                              ? rows_with_period(matrix, (int32_t)period, most)
                              : 0;
        if (found) {
            best = (int32_t)period;
            most = found;
        }
    }
    return best;
}

/* Whether a row of A B has the period. `is_periodic` says which rows of B have it. */
TWI_INLINE bool product_has_period(const tw_bsr *a, int64_t row, int32_t period,
                                   const uint8_t *is_periodic) {
    if (!follows(a, row, period, period))
        return false;
    for (int64_t at = a->indptr[row]; at < a->indptr[row + 1]; ++at)
        if (!is_periodic[a->indices[at]])
            return false;
    return true;
}

#endif
