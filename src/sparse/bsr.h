/* Sizes and parts of block compressed rows, for host code and kernels alike. */
#ifndef TW_SPARSE_BSR_H
#define TW_SPARSE_BSR_H

#include "core/anywhere.h"
#include "core/numbers.h"
#include "tilework.h"

#define TWI_NO_COMPLEX_SPARSE "complex sparse matrices and products are not supported"

TWI_SHARED_INLINE int64_t twi_block_rows(const tw_bsr *matrix) {
    return twi_divide_up(matrix->rows, matrix->block_size);
}

TWI_SHARED_INLINE int64_t twi_block_cols(const tw_bsr *matrix) {
    return twi_divide_up(matrix->cols, matrix->block_size);
}

static inline int64_t twi_block_bytes(const tw_bsr *matrix) {
    return (int64_t)tw_dtype_size(matrix->dtype) * matrix->block_size * matrix->block_size;
}

static inline int64_t twi_indptr_bytes(const tw_bsr *matrix) {
    return (twi_block_rows(matrix) + 1) * (int64_t)sizeof *matrix->indptr;
}

static inline int64_t twi_index_bytes(const tw_bsr *matrix) {
    return twi_product(matrix->blocks, sizeof *matrix->indices);
}

static inline int64_t twi_value_bytes(const tw_bsr *matrix) {
    return twi_product(matrix->blocks, twi_block_bytes(matrix));
}

/* The entries in each row of a block row, less padding. */
TWI_SHARED_INLINE int64_t twi_row_entries(const tw_bsr *matrix, int64_t block_row) {
    const int64_t m = matrix->block_size, first = matrix->indptr[block_row],
                  end = matrix->indptr[block_row + 1];
    return first == end
               ? 0
               : (end - first - 1) * m + twi_min(m, matrix->cols - matrix->indices[end - 1] * m);
}

/* Turns each block row's count, at indptr[row + 1] on the host, into indptr. Returns the total. */
static inline int64_t twi_sum_row_counts(const tw_bsr *matrix) {
    const int64_t rows = twi_block_rows(matrix);
    matrix->indptr[0] = 0;
    for (int64_t row = 0; row < rows; ++row)
        matrix->indptr[row + 1] += matrix->indptr[row];
    return matrix->indptr[rows];
}

static inline tw_view twi_values_view(const tw_bsr *matrix) {
    return tw_row_major(matrix->values, matrix->dtype, matrix->blocks, matrix->block_size,
                        matrix->block_size);
}

static inline tw_bsr twi_transposed_sizes(const tw_bsr *matrix) {
    const tw_bsr sizes = {
        matrix->dtype, matrix->block_size, matrix->cols, matrix->rows, matrix->blocks, NULL, NULL,
        NULL};
    return sizes;
}

/* The first block row before which there is so much work, where a block counts as 1 and a row as
 * `row_cost`; or the number of block rows. The arrays are on the host. */
static inline int64_t twi_row_from(const tw_bsr *matrix, int64_t work, int64_t row_cost) {
    int64_t first = 0, end = twi_block_rows(matrix);
    while (first < end) {
        const int64_t middle = first + (end - first) / 2;
        if (matrix->indptr[middle] - matrix->indptr[0] + middle * row_cost < work)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static inline tw_dtype twi_result_dtype(tw_dtype operands) {
    return operands == TW_U16 ? TW_U32 : operands;
}

/* The first place in [first, end) whose index is at least `wanted`, or `end`. */
TWI_SHARED_INLINE int64_t twi_lower_bound(const int32_t *indices, int64_t first, int64_t end,
                                          int64_t wanted) {
    while (first < end) {
        const int64_t middle = first + (end - first) / 2;
        if (indices[middle] < wanted)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

#endif
