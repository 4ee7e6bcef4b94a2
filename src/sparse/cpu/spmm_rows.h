/* Y = A X for some block rows, as the float and the integer kernels share it. A file that includes
 * this first defines the types `operand`, `wide_sum` and `outcome`, and outcome_of(wide_sum). The
 * sums are in registers, and the streams of A are prefetched, since one core cannot fill them
 * otherwise. */
#ifndef TW_SPARSE_CPU_SPMM_ROWS_H
#define TW_SPARSE_CPU_SPMM_ROWS_H

#include "cpu/vector.h"
#include "sparse/cpu/kernels.h"

enum { STREAM_AHEAD = 2048, BLOCKS_AHEAD = 16 }; /* bytes of values, and blocks of X */

enum { SUM_VECTORS = TWI_VECTOR_BYTES == 64 ? 16 : 8 }; /* half of the registers */

typedef operand loose_operand __attribute__((aligned(1), may_alias));
typedef outcome loose_outcome __attribute__((aligned(1), may_alias));

TWI_INLINE loose_outcome *entry_of_y(const twi_dense *y, int64_t i, int64_t j) {
    return (loose_outcome *)y->data + i * y->row_stride + j * y->col_stride;
}

TWI_INLINE const operand *block_of(const twi_spmm_operands *job, int64_t block, int m) {
    return (const operand *)job->a.values +
           (job->positions ? job->positions[block] : block) * m * m;
}

/* The end of a row's blocks, less one that has padding on its right. */
TWI_INLINE int64_t whole_end(const tw_bsr *a, int64_t row, int m) {
    const int64_t end = a->indptr[row + 1];
    return end -
           (m > 1 && end > a->indptr[row] && ((int64_t)a->indices[end - 1] + 1) * m > a->cols);
}

TWI_INLINE void prefetch_block(const twi_spmm_operands *job, int64_t block, int m) {
    const char *later =
        job->positions
            ? (const char *)block_of(job, twi_min(block + BLOCKS_AHEAD, job->a.blocks - 1), m)
            : (const char *)block_of(job, block, m) + STREAM_AHEAD;
    for (int at = 0; at < m * m * (int)sizeof(operand); at += CACHE_LINE)
        __builtin_prefetch(later + at);
}

/* One column. Each entry of the blocks has its own sum, so nothing crosses lanes until the end. */
TWI_INLINE void spmv_row(const twi_spmm_operands *job, int64_t row, int64_t col, int m,
                         bool transposed) {
    const int64_t stride = job->x.row_stride;
    const loose_operand *column = (const loose_operand *)job->x.data + col * job->x.col_stride;
    wide_sum sums[TW_MAX_BLOCK_SIZE * TW_MAX_BLOCK_SIZE];
    memset(sums, 0, (size_t)(m * m) * sizeof *sums);
    for (int64_t block = job->a.indptr[row], end = whole_end(&job->a, row, m); block < end;
         ++block) {
        const operand *values = block_of(job, block, m);
        const loose_operand *x = column + (int64_t)job->a.indices[block] * m * stride;
        operand right[TW_MAX_BLOCK_SIZE];
        prefetch_block(job, block, m);
        if (stride == 1)
            memcpy(right, x, (size_t)m * sizeof *right);
        else
            for (int k = 0; k < m; ++k)
                right[k] = x[k * stride];
#pragma GCC unroll 8
        for (int i = 0; i < m; ++i)
            for (int k = 0; k < m; ++k)
                sums[i * m + k] += (wide_sum)values[i * m + k] * right[transposed ? i : k];
    }
    for (int i = 0; i < m && row * m + i < job->a.rows; ++i) {
        wide_sum sum = 0;
        for (int k = 0; k < m; ++k)
            sum += sums[transposed ? k * m + i : i * m + k];
        *entry_of_y(&job->y, row * m + i, col) = outcome_of(sum);
    }
}

/* `height` rows from row `top` of a block row, times `width` neighbouring columns. */
TWI_INLINE void spmm_tile(const twi_spmm_operands *job, int64_t row, int top, int64_t col, int m,
                          int height, int width) {
    const int down = job->positions ? 1 : m, across = job->positions ? m : 1;
    const int64_t stride = job->x.row_stride;
    const loose_operand *columns = (const loose_operand *)job->x.data + col;
    const int run =
        width < LANES ? width : LANES; /* a loop of one vector leaves its sums in a register */
    wide_sum sums[SUM_VECTORS * LANES];
    memset(sums, 0, (size_t)(height * width) * sizeof *sums);
    for (int64_t block = job->a.indptr[row], end = whole_end(&job->a, row, m); block < end;
         ++block) {
        const operand *values = block_of(job, block, m) + top * down;
        const loose_operand *x = columns + (int64_t)job->a.indices[block] * m * stride;
        if (m == 1) {
            const char *later =
                (const char *)(columns +
                               job->a.indices[twi_min(block + BLOCKS_AHEAD, job->a.blocks - 1)] *
                                   stride);
            for (int at = 0; at < width * (int)sizeof(operand); at += CACHE_LINE)
                __builtin_prefetch(later + at);
            __builtin_prefetch(later + width * sizeof(operand) - 1);
        }
        if (m == height)
            prefetch_block(job, block, m);
        for (int k = 0; k < m; ++k, x += stride, values += across)
#pragma GCC unroll 8
            for (int i = 0; i < height; ++i)
#pragma GCC unroll 4
                for (int left = 0; left < width; left += run)
#pragma GCC unroll 1
                    for (int j = 0; j < run; ++j)
                        sums[i * width + left + j] += (wide_sum)values[i * down] * x[left + j];
    }
#pragma GCC unroll 8
    for (int i = 0; i < height; ++i) {
        loose_outcome *y = entry_of_y(&job->y, row * m + top + i, col);
        for (int j = 0; j < width && row * m + top + i < job->a.rows; ++j)
            y[j] = outcome_of(sums[i * width + j]);
    }
}

TWI_INLINE int64_t spmm_tiles(const twi_spmm_operands *job, int64_t first, int64_t last,
                              int64_t col, int m, int height, int width) {
    for (; col + width <= job->x.cols; col += width)
        for (int64_t row = first; row < last; ++row)
            for (int top = 0; top < m; top += height)
                spmm_tile(job, row, top, col, m, height, width);
    return col;
}

/* Returns the columns that it has done, which are all but the last of an odd number. */
TWI_INLINE int64_t spmm_rows(const twi_spmm_operands *operands, int64_t first, int64_t last, int m,
                             int height) {
    enum { SCALAR_ROWS = 32 }; /* at a time, since choosing the tiles outweighs a short row */
    const twi_spmm_operands job = *operands;
    for (int64_t row = first, end; row < last; row = end) {
        end = m == 1 ? twi_min(row + SCALAR_ROWS, last) : row + 1;
        int64_t col =
            4 * height <= SUM_VECTORS ? spmm_tiles(&job, row, end, 0, m, height, 4 * LANES) : 0;
        col = m == 1 ? spmm_tiles(&job, row, end, col, m, height, 2 * LANES) : col;
        col = spmm_tiles(&job, row, end, col, m, height, LANES);
        col = LANES > 8 ? spmm_tiles(&job, row, end, col, m, height, 8) : col;
        col = LANES > 4 ? spmm_tiles(&job, row, end, col, m, height, 4) : col;
        if (LANES > 2)
            spmm_tiles(&job, row, end, col, m, height, 2);
    }
    return job.x.cols / 2 * 2;
}

TWI_INLINE void spmv_rows(const twi_spmm_operands *operands, int64_t first, int64_t last,
                          int64_t col, int m) {
    const twi_spmm_operands job = *operands;
    for (int64_t row = first; row < last && job.positions; ++row)
        spmv_row(&job, row, col, m, true);
    for (int64_t row = first; row < last && !job.positions; ++row)
        spmv_row(&job, row, col, m, false);
}

/* Adds the blocks that have padding on their right, which may hold anything and takes no part. */
static void add_padded_blocks(const twi_spmm_operands *job, int64_t first, int64_t last) {
    const tw_bsr *a = &job->a;
    const int m = a->block_size, inner = (int)(a->cols % m);
    const int down = job->positions ? 1 : m, across = job->positions ? m : 1;
    for (int64_t row = first; row < last && inner > 0; ++row) {
        const int64_t block = whole_end(a, row, m);
        for (int i = 0; i < twi_min(m, a->rows - row * m) && block < a->indptr[row + 1]; ++i)
            for (int64_t col = 0; col < job->x.cols; ++col) {
                const loose_operand *x = (const loose_operand *)job->x.data +
                                         (a->cols - inner) * job->x.row_stride +
                                         col * job->x.col_stride;
                loose_outcome *y = entry_of_y(&job->y, row * m + i, col);
                wide_sum sum = *y;
                for (int k = 0; k < inner; ++k)
                    sum += (wide_sum)block_of(job, block, m)[i * down + k * across] *
                           x[k * job->x.row_stride];
                *y = outcome_of(sum);
            }
    }
}

static inline bool has_dense_rows(const twi_spmm_operands *job) {
    return job->x.cols > 1 && job->x.col_stride == 1 && job->y.col_stride == 1;
}

#endif
