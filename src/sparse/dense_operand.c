/* The public calls between a sparse matrix and dense ones: they check, and pick the device. */
#include "sparse/dense_operand.h"

#include <inttypes.h>

#include "core/view.h"
#include "pointers/sizes.h"
#include "sparse/matrix.h"

/* Checks a well-formed view as the output of a call that reads `matrix`. */
static tw_status check_output(tw_context *context, const tw_view *view, const char *name,
                              const tw_bsr *matrix, tw_dtype dtype, int64_t rows, int64_t cols) {
    const twi_dense dense = twi_last_axes(view);
    const tw_view values = twi_values_view(matrix);
    if (view->dtype != dtype)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is %s, but the result is %s", name,
                        twi_dtype_name(view->dtype), twi_dtype_name(dtype));
    if (dense.rows != rows || dense.cols != cols)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "%s has shape %s, but the result is (%" PRId64 ", %" PRId64 ")", name,
                        twi_shape_of(view).text, rows, cols);
    if (twi_view_overlaps_itself(view) || twi_views_overlap(view, &values))
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s overlaps itself or the sparse matrix",
                        name);
    return TW_OK;
}

static tw_status multiply(tw_context *context, twi_spmm_operands job, tw_view x, tw_view y) {
    TWI_TRY(twi_dense_of(context, &x, "x", &job.x));
    TWI_TRY(twi_dense_of(context, &y, "y", &job.y));
    TWI_TRY(twi_check_operand_types(context, job.a.dtype, x.dtype, "x"));
    if (job.x.rows != job.a.cols)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "%s has shape (%" PRId64 ", %" PRId64 ") and x has shape %s: x needs a row "
                        "for each column of it",
                        job.source ? "a's transpose" : "a", job.a.rows, job.a.cols,
                        twi_shape_of(&x).text);
    TWI_TRY(
        check_output(context, &y, "y", &job.a, twi_result_dtype(x.dtype), job.a.rows, job.x.cols));
    if (twi_views_overlap(&x, &y))
        return twi_fail(context, TW_ERROR_ARGUMENT, "the result overlaps x");
    return twi_view_is_empty(&y) ? TW_OK : TWI_ON_DEVICE(context->device, twi_spmm)(context, &job);
}

tw_status tw_sparse_multiply_dense(tw_context *context, const tw_sparse *a, tw_view x, tw_view y) {
    TWI_TRY(twi_check_matrix(context, a, "a"));
    return multiply(context, (twi_spmm_operands){.a = a->arrays}, x, y);
}

tw_status tw_internal_sparse_multiply_dense(tw_context *context, const tw_bsr *a,
                                            const tw_bsr *transposed, const uint32_t *positions,
                                            tw_view x, tw_view y) {
    twi_spmm_operands job = {.a = transposed ? *transposed : *a,
                             .positions = positions,
                             .source = transposed ? a : NULL};
    job.a.dtype = a->dtype;
    job.a.values = a->values;
    return multiply(context, job, x, y);
}

tw_status tw_sparse_multiply_transposed(tw_context *context, const tw_sparse *a,
                                        const tw_transposed_pattern *pattern, tw_view x,
                                        tw_view y) {
    TWI_TRY(twi_check_matrix(context, a, "a"));
    TWI_TRY(twi_check_matrix(context, pattern ? pattern->matrix : NULL, "pattern"));
    const tw_bsr *own = &a->arrays, *transposed = &pattern->matrix->arrays;
    if (own->rows != transposed->cols || own->cols != transposed->rows ||
        own->block_size != transposed->block_size || own->blocks != transposed->blocks)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "pattern was made from a matrix with another shape, block size or number "
                        "of blocks than a");
    return tw_internal_sparse_multiply_dense(context, own, transposed, pattern->positions, x, y);
}

size_t tw_internal_sparse_dense_workspace(tw_context *context, const tw_bsr *a, int64_t columns) {
#ifdef TW_WITH_CUDA
    if (twi_on_gpu(context))
        return (size_t)twi_spmm_gpu_workspace(a, columns);
#endif
    (void)context, (void)a, (void)columns;
    return 0;
}

tw_status tw_sparse_multiply_dense_workspace(tw_context *context, const tw_sparse *a,
                                             int64_t columns, size_t *bytes) {
    TWI_TRY(twi_check_matrix(context, a, "a"));
    if (!bytes || columns < 0)
        return twi_fail(context, TW_ERROR_ARGUMENT, "bytes is NULL, or columns is negative");
    const tw_bsr transposed = twi_transposed_sizes(&a->arrays);
    *bytes =
        (size_t)twi_max((int64_t)tw_internal_sparse_dense_workspace(context, &a->arrays, columns),
                        (int64_t)tw_internal_sparse_dense_workspace(context, &transposed, columns));
    return TW_OK;
}

tw_status tw_sparse_diagonal(tw_context *context, const tw_sparse *matrix, tw_view diagonal) {
    twi_dense column;
    TWI_TRY(twi_check_matrix(context, matrix, "matrix"));
    TWI_TRY(twi_dense_of(context, &diagonal, "diagonal", &column));
    const tw_bsr *arrays = &matrix->arrays;
    TWI_TRY(check_output(context, &diagonal, "diagonal", arrays, arrays->dtype,
                         twi_min(arrays->rows, arrays->cols), 1));
    const twi_extraction job = {*arrays, {column.data, 1, 1, 1, 1}, column.rows, column.row_stride};
    return job.windows == 0 ? TW_OK : TWI_ON_DEVICE(context->device, twi_extract)(context, &job);
}

tw_status tw_sparse_to_dense(tw_context *context, const tw_sparse *matrix, tw_view dense) {
    TWI_TRY(twi_check_matrix(context, matrix, "matrix"));
    const tw_bsr *arrays = &matrix->arrays;
    twi_extraction job = {.matrix = *arrays, .windows = 1};
    TWI_TRY(twi_dense_of(context, &dense, "dense", &job.window));
    TWI_TRY(
        check_output(context, &dense, "dense", arrays, arrays->dtype, arrays->rows, arrays->cols));
    return twi_view_is_empty(&dense) ? TW_OK
                                     : TWI_ON_DEVICE(context->device, twi_extract)(context, &job);
}

static tw_status check_square(tw_context *context, const tw_bsr *arrays) {
    if (arrays->rows != arrays->cols)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "diagonal blocks need a square matrix, not (%" PRId64 ", %" PRId64 ")",
                        arrays->rows, arrays->cols);
    return TW_OK;
}

tw_status tw_sparse_diagonal_blocks(tw_context *context, const tw_sparse *matrix, tw_view blocks) {
    TWI_TRY(twi_check_matrix(context, matrix, "matrix"));
    TWI_TRY(twi_view_check(context, &blocks, "blocks"));
    const tw_bsr *arrays = &matrix->arrays;
    const twi_extraction job = {*arrays, twi_last_axes(&blocks), blocks.shape[0],
                                blocks.strides[0]};
    const int64_t m = job.window.rows;
    TWI_TRY(check_square(context, arrays));
    if (blocks.rank != 3 || m == 0 || job.windows != twi_divide_up(arrays->rows, m))
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "blocks has shape %s, but must be (count, m, m) and just cover %" PRId64
                        " rows",
                        twi_shape_of(&blocks).text, arrays->rows);
    TWI_TRY(check_output(context, &blocks, "blocks", arrays, arrays->dtype, m, m));
    return job.windows == 0 ? TW_OK : TWI_ON_DEVICE(context->device, twi_extract)(context, &job);
}

tw_status tw_sparse_ragged_blocks(tw_context *context, const tw_sparse *matrix,
                                  const tw_sizes *sizes, void *blocks) {
    TWI_TRY(twi_check_matrix(context, matrix, "matrix"));
    TWI_TRY(twi_refuse_gpu(context));
    const tw_bsr *arrays = &matrix->arrays;
    TWI_TRY(check_square(context, arrays));
    if (!sizes || (sizes->count > 0 && sizes->groups[0].size < 0))
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "sizes is NULL, or has one that is out of range");
    const twi_sums all = sizes->before[sizes->count];
    if (all.sizes != arrays->rows)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "the sizes add up to %" PRId64 ", but the matrix has %" PRId64 " rows",
                        all.sizes, arrays->rows);
    const tw_view flat = tw_row_major(blocks, arrays->dtype, 1, 1, all.squares);
    TWI_TRY(twi_view_check(context, &flat, "blocks"));
    TWI_TRY(check_output(context, &flat, "blocks", arrays, arrays->dtype, 1, all.squares));
    twi_extract_ragged(context, arrays, sizes, blocks);
    return TW_OK;
}
