/* The public conversions. They work on the context's device. */
#include "core/memory.h"
#include "sparse/element.h"
#include "sparse/steps.h"

static tw_status start(tw_context *context, tw_bsr sizes, int block_size, tw_sparse **result) {
    TWI_TRY(twi_check_result(context, result));
    if (block_size != TW_DETECT_BLOCKS && block_size != TW_DETECT_FULL_BLOCKS)
        sizes.block_size = block_size;
    return twi_check_sizes(context, &sizes);
}

static tw_status finish(tw_context *context, tw_status status, tw_sparse *made, int block_size,
                        tw_sparse **result) {
    if (status == TW_OK)
        status = twi_set_block_size(context, block_size, &made);
    return twi_sparse_finish(context, status, made, result);
}

static tw_status assemble_on_host(tw_context *context, twi_allocations *held, twi_block_list list,
                                  tw_sparse **made) {
    tw_bsr *arrays = &list.arrays;
    if (arrays->indptr)
        TWI_TRY(TWI_TO_HOST(context, held, twi_block_rows(arrays) + 1, arrays->indptr));
    else
        TWI_TRY(twi_to_host(context, held, twi_product(arrays->blocks, list.rows.size),
                            (void **)&list.rows.data));
    TWI_TRY(twi_to_host(context, held, twi_product(arrays->blocks, list.cols.size),
                        (void **)&list.cols.data));
    TWI_TRY(twi_to_host(context, held, twi_value_bytes(arrays), &arrays->values));
    return twi_assemble_blocks_on_cpu(context, &list, made);
}

/* The host takes over where a GPU has found a fault, or there are too many blocks for it. */
static tw_status assemble(tw_context *context, twi_block_list list, int block_size,
                          tw_sparse **result) {
    const tw_bsr *arrays = &list.arrays;
    TWI_TRY(twi_check_array(context, arrays->values, arrays->blocks, tw_dtype_size(arrays->dtype),
                            "values"));
    list.value_stride = twi_block_bytes(arrays);
    tw_sparse *made = NULL;
    tw_status status = TW_ERROR_ARGUMENT;
    if (twi_on_gpu(context) && twi_has_short_positions(arrays->blocks))
        status = TWI_ON_DEVICE(context->device, twi_assemble_blocks)(context, &list, &made);
    if (status == TW_ERROR_ARGUMENT) {
        twi_allocations held = {0};
        twi_sparse_release(context, made);
        made = NULL;
        status = assemble_on_host(context, &held, list, &made);
        twi_release(context, &held);
    }
    return finish(context, status, made, block_size, result);
}

/* Rows that are in order already need no sorting. */
static tw_status from_rows(tw_context *context, tw_bsr arrays, bool repeats_add, int block_size,
                           tw_sparse **result) {
    bool sorted;
    TWI_TRY(tw_internal_sparse_check(context, arrays, true, &sorted));
    if (!sorted)
        return assemble(context,
                        (twi_block_list){.arrays = arrays,
                                         .cols = {arrays.indices, sizeof(int32_t), sizeof(int32_t)},
                                         .repeats_add = repeats_add},
                        block_size, result);
    tw_sparse *made = NULL;
    const tw_status status = tw_internal_sparse_wrap(context, arrays, &made);
    return finish(context, status, made, block_size, result);
}

tw_status tw_sparse_from_bsr(tw_context *context, tw_bsr arrays, tw_sparse **matrix) {
    TWI_TRY(start(context, arrays, TW_DETECT_BLOCKS, matrix));
    return from_rows(context, arrays, false, arrays.block_size, matrix);
}

tw_status tw_sparse_borrow(tw_context *context, tw_bsr arrays, tw_sparse **matrix) {
    bool sorted;
    TWI_TRY(twi_check_result(context, matrix));
    TWI_TRY(tw_internal_sparse_check(context, arrays, true, &sorted));
    if (!sorted)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "the columns of some row do not rise; tw_sparse_from_bsr sorts them");
    return tw_internal_sparse_wrap(context, arrays, matrix);
}

static tw_status read_now(tw_context *context, void *to, const void *from, size_t bytes) {
    TWI_TRY(tw_copy(context, to, from, bytes));
    return tw_context_synchronize(context);
}

tw_status tw_sparse_from_csr(tw_context *context, tw_dtype dtype, int64_t rows, int64_t cols,
                             const int64_t *indptr, const int32_t *indices, const void *values,
                             int block_size, tw_sparse **matrix) {
    tw_bsr arrays = {dtype,         1, rows, cols, 0, (int64_t *)indptr, (int32_t *)indices,
                     (void *)values};
    TWI_TRY(start(context, arrays, block_size, matrix));
    TWI_TRY(twi_check_array(context, indptr, rows + 1, sizeof *indptr, "indptr"));
    TWI_TRY(read_now(context, &arrays.blocks, indptr + rows, sizeof *indptr));
    arrays.blocks = twi_max(arrays.blocks, 0);
    return from_rows(context, arrays, true, block_size, matrix);
}

tw_status tw_sparse_from_coordinates(tw_context *context, tw_dtype dtype, int64_t rows,
                                     int64_t cols, int64_t count, const int64_t *row_indices,
                                     const int64_t *col_indices, const void *values, int block_size,
                                     tw_sparse **matrix) {
    enum { SIZE = sizeof(int64_t) };
    const twi_block_list list = {
        .arrays = {dtype, 1, rows, cols, count, NULL, NULL, (void *)values},
        .rows = {row_indices, SIZE, SIZE},
        .cols = {col_indices, SIZE, SIZE},
        .repeats_add = true};
    TWI_TRY(start(context, list.arrays, block_size, matrix));
    TWI_TRY(twi_check_array(context, row_indices, count, SIZE, "row_indices"));
    TWI_TRY(twi_check_array(context, col_indices, count, SIZE, "col_indices"));
    return assemble(context, list, block_size, matrix);
}

tw_status tw_sparse_from_dense(tw_context *context, tw_view view, int block_size,
                               tw_sparse **matrix) {
    twi_dense dense;
    TWI_TRY(twi_check_result(context, matrix));
    TWI_TRY(twi_dense_of(context, &view, "dense", &dense));
    const tw_bsr sizes = {view.dtype, 1, dense.rows, dense.cols, 0, NULL, NULL, NULL};
    TWI_TRY(start(context, sizes, block_size, matrix));
    tw_sparse *made = NULL;
    tw_status status = twi_sparse_create(context, context->device, &sizes, &made);
    if (status == TW_OK)
        status = TWI_ON_DEVICE(context->device, twi_list_non_zeros)(context, dense, made);
    return finish(context, status, made, block_size, matrix);
}

tw_status tw_internal_sparse_copy_values(tw_context *context, tw_bsr from, double scale,
                                         tw_dtype dtype, void *values) {
    int64_t unfit = -1;
    if (from.blocks > 0)
        TWI_TRY(TWI_ON_DEVICE(context->device, twi_copy_values)(
            context, &from, dtype == TW_F32 ? (float)scale : scale, dtype, values, &unfit));
    if (unfit < 0)
        return TW_OK;
    const size_t size = tw_dtype_size(from.dtype);
    char value[sizeof(double)];
    TWI_TRY(read_now(context, value, (const char *)from.values + unfit * size, size));
    return twi_fail(context, TW_ERROR_ARGUMENT, "%s cannot hold the value %.10g",
                    twi_dtype_name(dtype), twi_element(value, from.dtype, 0));
}

tw_status twi_sparse_scaled_copy(tw_context *context, const tw_bsr *from, double scale,
                                 tw_dtype dtype, tw_sparse **copy) {
    tw_sparse pattern = {*from, context->device, true};
    pattern.arrays.dtype = dtype;
    pattern.arrays.values = NULL;
    TWI_TRY(twi_sparse_copy(context, &pattern, context->device, copy));
    tw_bsr *to = &(*copy)->arrays;
    TWI_TRY(twi_allocate_on(context, context->device, twi_value_bytes(to), &to->values));
    return tw_internal_sparse_copy_values(context, *from, scale, dtype, to->values);
}

tw_status tw_sparse_convert(tw_context *context, const tw_sparse *matrix, tw_dtype dtype,
                            int block_size, tw_sparse **converted) {
    TWI_TRY(twi_check_source(context, matrix, converted));
    tw_bsr sizes = matrix->arrays;
    sizes.dtype = dtype;
    TWI_TRY(start(context, sizes, block_size, converted));
    tw_sparse *made = NULL;
    tw_status status = twi_sparse_on(context, matrix, context->device, &made);
    if (status == TW_OK && dtype != matrix->arrays.dtype) {
        tw_sparse *original = made;
        made = NULL;
        status = twi_sparse_scaled_copy(context, &original->arrays, 1, dtype, &made);
        twi_sparse_release(context, original);
    }
    return finish(context, status, made, block_size, converted);
}

tw_status tw_internal_sparse_rows(tw_context *context, tw_bsr csr, int32_t *rows) {
    TWI_TRY(TWI_ON_DEVICE(context->device, twi_list_rows)(context, &csr, rows));
    return tw_context_synchronize(context);
}

static tw_status list_entries(tw_context *context, tw_sparse **matrix, int64_t *rows, int64_t *cols,
                              void *values) {
    TWI_TRY(twi_set_block_size(context, 1, matrix));
    const tw_bsr *csr = &(*matrix)->arrays;
    TWI_TRY(TWI_ON_DEVICE(context->device, twi_list_coordinates)(context, csr, rows, cols));
    return read_now(context, values, csr->values, (size_t)twi_value_bytes(csr));
}

tw_status tw_sparse_to_coordinates(tw_context *context, const tw_sparse *matrix,
                                   int64_t *row_indices, int64_t *col_indices, void *values,
                                   int64_t *count) {
    TWI_TRY(twi_check_matrix(context, matrix, "matrix"));
    const int64_t blocks = matrix->arrays.blocks;
    if (!count)
        return twi_fail(context, TW_ERROR_ARGUMENT, "count is NULL");
    TWI_TRY(twi_check_array(context, row_indices, blocks, sizeof(int64_t), "row_indices"));
    TWI_TRY(twi_check_array(context, col_indices, blocks, sizeof(int64_t), "col_indices"));
    TWI_TRY(
        twi_check_array(context, values, blocks, tw_dtype_size(matrix->arrays.dtype), "values"));
    tw_sparse *csr = NULL;
    tw_status status = tw_internal_sparse_wrap(context, matrix->arrays, &csr);
    if (status == TW_OK)
        status = list_entries(context, &csr, row_indices, col_indices, values);
    *count = status == TW_OK ? csr->arrays.blocks : 0;
    twi_sparse_release(context, csr);
    return status;
}
