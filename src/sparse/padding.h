/* The entries of the last blocks that lie outside the matrix. A caller may write anything there, so
 * no kernel may use them, and every result but a plain copy has zeros there. */
#ifndef TW_SPARSE_PADDING_H
#define TW_SPARSE_PADDING_H

#include <stdbool.h>
#include <string.h>

#include "sparse/bsr.h"

TWI_SHARED_INLINE bool twi_has_padding(const tw_bsr *matrix) {
    return matrix->rows % matrix->block_size != 0 || matrix->cols % matrix->block_size != 0;
}

/* Whether that place in the values is padding. */
TWI_SHARED_INLINE bool twi_is_padding(const tw_bsr *matrix, int64_t place) {
    const int m = matrix->block_size, rows = (int)matrix->rows;
    const int64_t block = place / (m * m);
    const int at = (int)(place - block * m * m);
    return (int64_t)matrix->indices[block] * m + at % m >= matrix->cols ||
           (block >= matrix->indptr[rows / m] && at / m >= rows % m);
}

/* The rest work in host memory. */

/* Zeroes all of a block but its first `height` rows and `width` columns, which may exceed m. */
static inline void twi_crop_block(void *block, int64_t m, int64_t size, int64_t height,
                                  int64_t width) {
    for (int64_t i = 0; i < m && twi_min(height, width) < m; ++i) {
        const int64_t kept = i < height ? twi_max(twi_min(width, m), 0) : 0;
        memset((char *)block + (i * m + kept) * size, 0, (size_t)((m - kept) * size));
    }
}

/* In block rows [first, last). Above the last block row, only a row's last block can have any. */
static inline void twi_clear_padding(const tw_bsr *matrix, int64_t first, int64_t last) {
    if (!twi_has_padding(matrix))
        return;
    const int64_t m = matrix->block_size, size = (int64_t)tw_dtype_size(matrix->dtype);
    for (int64_t row = first; row < last; ++row) {
        const int64_t height = matrix->rows - row * m, end = matrix->indptr[row + 1];
        for (int64_t block = twi_max(matrix->indptr[row], height < m ? 0 : end - 1); block < end;
             ++block)
            twi_crop_block((char *)matrix->values + block * m * m * size, m, size, height,
                           matrix->cols - matrix->indices[block] * m);
    }
}

#endif
