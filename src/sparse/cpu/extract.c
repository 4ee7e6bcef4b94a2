/* Dense submatrices (windows) of a sparse matrix, a row at a time. */
#include "core/internal.h"
#include "pointers/sizes.h"
#include "sparse/bsr.h"
#include "sparse/dense_operand.h"
#include "sparse/element.h"

enum { ROWS_AT_ONCE = 64 };

/* A row of the matrix from column `left`, to that of the window which is at `start`. */
static void extract_row(const tw_bsr *matrix, int64_t row, int64_t left, const twi_dense *window,
                        int64_t start) {
    const tw_dtype dtype = matrix->dtype;
    const int64_t m = matrix->block_size;
    for (int64_t j = 0; j < window->cols; ++j)
        twi_set_element(window->data, dtype, start + j * window->col_stride,
                        row >= matrix->rows && row == left + j);
    if (row >= matrix->rows)
        return;
    const int64_t right = twi_min(left + window->cols, matrix->cols),
                  end = matrix->indptr[row / m + 1];
    for (int64_t block = twi_lower_bound(matrix->indices, matrix->indptr[row / m], end, left / m);
         block < end && matrix->indices[block] * m < right; ++block) {
        const int64_t first = matrix->indices[block] * m, source = (block * m + row % m) * m;
        for (int64_t col = twi_max(first, left); col < twi_min(first + m, right); ++col)
            twi_set_element(window->data, dtype, start + (col - left) * window->col_stride,
                            twi_element(matrix->values, dtype, source + col - first));
    }
}

static void extract_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const twi_extraction *job = argument;
    const twi_dense *window = &job->window;
    for (int64_t row = first; row < last; ++row) {
        const int64_t which = row / window->rows;
        extract_row(&job->matrix, row, which * window->cols, window,
                    which * job->window_stride + row % window->rows * window->row_stride);
    }
}

/* The diagonal of a matrix with blocks of 1, whose windows are single entries. */
static void extract_diagonal(const void *argument, int thread, int64_t first, int64_t last) {
    enum { SHORT_ROW = 16 };
    (void)thread;
    const twi_extraction job = *(const twi_extraction *)argument;
    const tw_bsr a = job.matrix;
    for (int64_t row = first; row < last; ++row) {
        const int64_t start = a.indptr[row], end = a.indptr[row + 1];
        int64_t at = end - start > SHORT_ROW ? twi_lower_bound(a.indices, start, end, row) : start;
        while (at < end && a.indices[at] < row)
            ++at;
        twi_set_element(job.window.data, a.dtype, row * job.window_stride,
                        at < end && a.indices[at] == row ? twi_element(a.values, a.dtype, at) : 0);
    }
}

tw_status twi_extract_on_cpu(tw_context *context, const twi_extraction *job) {
    const int64_t rows = job->windows * job->window.rows;
    const int64_t bytes = rows * job->window.cols * (int64_t)tw_dtype_size(job->matrix.dtype);
    const bool is_diagonal = job->matrix.block_size == 1 && job->window.rows == 1 &&
                             job->window.cols == 1 && rows <= job->matrix.rows;
    tw_internal_parallel_for(context, bytes, rows, ROWS_AT_ONCE,
                             is_diagonal ? extract_diagonal : extract_rows, job);
    return TW_OK;
}

typedef struct ragged_extraction {
    const tw_bsr *matrix;
    const tw_sizes *sizes;
    void *blocks;
} ragged_extraction;

static void extract_blocks(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const ragged_extraction *job = argument;
    for (const twi_sums *before = job->sizes->before + first; first < last; ++first, ++before) {
        const int64_t n = before[1].sizes - before->sizes;
        for (int64_t i = 0; i < n; ++i)
            extract_row(job->matrix, before->sizes + i, before->sizes,
                        &(twi_dense){job->blocks, n, n, n, 1}, before->squares + i * n);
    }
}

void twi_extract_ragged(tw_context *context, const tw_bsr *matrix, const tw_sizes *sizes,
                        void *blocks) {
    const int64_t bytes =
        sizes->before[sizes->count].squares * (int64_t)tw_dtype_size(matrix->dtype);
    tw_internal_parallel_for(context, bytes, sizes->count, ROWS_AT_ONCE, extract_blocks,
                             &(ragged_extraction){matrix, sizes, blocks});
}
