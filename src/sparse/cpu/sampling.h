/* What the processor can foresee in a matrix, judged on a sample of its rows. */
#ifndef TW_SPARSE_CPU_SAMPLING_H
#define TW_SPARSE_CPU_SAMPLING_H

#include <stdbool.h>

#include "sparse/bsr.h"

typedef struct twi_regularity {
    bool has_even_rows; /* their lengths repeat, so the branch at a row's end is predicted */
    bool is_scattered; /* their columns are far from those of the rows above, so need prefetching */
} twi_regularity;

/* One of the `step` rows from sample * step on, chosen so that no period of the matrix is met. */
static inline int64_t twi_row_in_stratum(int sample, int64_t step) {
    const uint64_t hash = (uint64_t)(sample + 1) * 0x9e3779b97f4a7c15 >> 32;
    return sample * step + (int64_t)(hash * (uint64_t)step >> 32);
}

static inline twi_regularity twi_regularity_of(const tw_bsr *matrix) {
    enum { SAMPLES = 16, PERIOD = 6, NEAR = 32, CACHED_BLOCKS = 1 << 15 };
    const int64_t rows = twi_block_rows(matrix) - PERIOD, step = rows / SAMPLES;
    const bool is_large = matrix->blocks > CACHED_BLOCKS;
    int even = 0, near = 0;
    for (int sample = 0; sample < SAMPLES && step > 0; ++sample) {
        const int64_t *above = matrix->indptr + twi_row_in_stratum(sample, step),
                      *own = above + PERIOD;
        const int64_t length = own[1] - own[0], length_above = above[1] - above[0];
        even += length == length_above;
        near += is_large && length > 0 && length_above > 0 &&
                twi_abs(matrix->indices[own[0] + length / 2] -
                        matrix->indices[above[0] + length_above / 2]) < NEAR;
    }
    return (twi_regularity){4 * even >= 3 * SAMPLES, is_large && 4 * near < 3 * SAMPLES};
}

#endif
