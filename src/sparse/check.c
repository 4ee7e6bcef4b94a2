/* Checks on the matrices and arrays that callers pass. */
#include <inttypes.h>

#include "core/view.h"
#include "sparse/element.h"
#include "sparse/padding.h"
#include "sparse/steps.h"

tw_status twi_check_result(tw_context *context, tw_sparse **result) {
    if (result)
        *result = NULL;
    if (!context)
        return TW_ERROR_ARGUMENT;
    return result ? TW_OK : twi_fail(context, TW_ERROR_ARGUMENT, "the result's pointer is NULL");
}

tw_status twi_check_source(tw_context *context, const tw_sparse *matrix, tw_sparse **result) {
    TWI_TRY(twi_check_result(context, result));
    return matrix ? TW_OK : twi_fail(context, TW_ERROR_ARGUMENT, "matrix is NULL");
}

tw_status twi_check_matrix(tw_context *context, const tw_sparse *matrix, const char *name) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (!matrix)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is NULL", name);
    if (matrix->device != context->device)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "%s is not on the context's device; copy it with tw_sparse_convert", name);
    return TW_OK;
}

tw_status twi_check_operand_types(tw_context *context, tw_dtype a, tw_dtype other,
                                  const char *name) {
    if (twi_is_complex(other))
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is %s: " TWI_NO_COMPLEX_SPARSE, name,
                        twi_dtype_name(other));
    if (a == other && a != TW_U32)
        return TW_OK;
    return twi_fail(context, TW_ERROR_ARGUMENT,
                    "a is %s and %s is %s: both must be uint16, f32 or f64", twi_dtype_name(a),
                    name, twi_dtype_name(other));
}

tw_status twi_check_sizes(tw_context *context, const tw_bsr *arrays) {
    if (tw_dtype_size(arrays->dtype) == 0)
        return twi_fail(context, TW_ERROR_ARGUMENT, "the type %d is unknown", (int)arrays->dtype);
    if (twi_is_complex(arrays->dtype))
        return twi_fail(context, TW_ERROR_ARGUMENT, "the type is %s: " TWI_NO_COMPLEX_SPARSE,
                        twi_dtype_name(arrays->dtype));
    if (arrays->dtype == TW_BOOL || arrays->dtype == TW_I32)
        return twi_fail(context, TW_ERROR_ARGUMENT, "a block-sparse matrix cannot be of %s",
                        twi_dtype_name(arrays->dtype));
    if (arrays->block_size < 1 || arrays->block_size > TW_MAX_BLOCK_SIZE)
        return twi_fail(context, TW_ERROR_ARGUMENT, "the block size must be 1 to %d, not %d",
                        TW_MAX_BLOCK_SIZE, arrays->block_size);
    if (twi_min(arrays->rows, arrays->cols) < 0 || twi_max(arrays->rows, arrays->cols) > INT32_MAX)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "a sparse matrix has 0 to %d rows and columns, not (%" PRId64 ", %" PRId64
                        ")",
                        INT32_MAX, arrays->rows, arrays->cols);
    if (arrays->blocks < 0)
        return twi_fail(context, TW_ERROR_ARGUMENT, "the count %" PRId64 " is negative",
                        arrays->blocks);
    return TW_OK;
}

static tw_status check_arrays(tw_context *context, const tw_bsr *arrays) {
    TWI_TRY(twi_check_sizes(context, arrays));
    TWI_TRY(twi_check_array(context, arrays->indptr, 1, sizeof(int64_t), "indptr"));
    TWI_TRY(twi_check_array(context, arrays->indices, arrays->blocks, sizeof(int32_t), "indices"));
    return twi_check_array(context, arrays->values, arrays->blocks, tw_dtype_size(arrays->dtype),
                           "values");
}

tw_status twi_check_indptr(tw_context *context, const tw_bsr *arrays) {
    const int64_t rows = twi_block_rows(arrays), *indptr = arrays->indptr;
    if (indptr[0] != 0 || indptr[rows] != arrays->blocks)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "indptr must run from 0 to the %" PRId64 " blocks, not from %" PRId64
                        " to %" PRId64,
                        arrays->blocks, indptr[0], indptr[rows]);
    for (int64_t row = 0; row < rows; ++row)
        if (indptr[row] > indptr[row + 1])
            return twi_fail(context, TW_ERROR_ARGUMENT, "indptr falls after row %" PRId64, row);
    return TW_OK;
}

tw_status twi_check_place(tw_context *context, const tw_bsr *arrays, int64_t row, int64_t col) {
    const int64_t rows = twi_block_rows(arrays), cols = twi_block_cols(arrays);
    if (row >= 0 && row < rows && col >= 0 && col < cols)
        return TW_OK;
    return twi_fail(context, TW_ERROR_ARGUMENT,
                    "the index (%" PRId64 ", %" PRId64 ") is out of range: there are %" PRId64
                    " by %" PRId64 " %s, counted from 0",
                    row, col, rows, cols, arrays->block_size == 1 ? "entries" : "blocks");
}

tw_status twi_check_padding(tw_context *context, const tw_bsr *arrays) {
    const int64_t m = arrays->block_size,
                  rows = twi_has_padding(arrays) ? twi_block_rows(arrays) : 0;
    for (int64_t row = 0; row < rows; ++row)
        for (int64_t block = arrays->indptr[row]; block < arrays->indptr[row + 1]; ++block) {
            const int64_t col = arrays->indices[block];
            const int64_t height = arrays->rows - row * m, width = arrays->cols - col * m;
            for (int64_t at = 0; twi_min(height, width) < m && at < m * m; ++at)
                if ((at / m >= height || at % m >= width) &&
                    twi_element(arrays->values, arrays->dtype, block * m * m + at) != 0)
                    return twi_fail(context, TW_ERROR_ARGUMENT,
                                    "block (%" PRId64 ", %" PRId64
                                    ") has a value outside the matrix, where padding must be zero",
                                    row, col);
        }
    return TW_OK;
}

tw_status twi_check_on_cpu(tw_context *context, const tw_bsr *arrays, bool *sorted) {
    TWI_TRY(twi_check_indptr(context, arrays));
    const int64_t rows = twi_block_rows(arrays), cols = twi_block_cols(arrays);
    *sorted = true;
    for (int64_t row = 0; row < rows; ++row)
        for (int64_t block = arrays->indptr[row], last = -1; block < arrays->indptr[row + 1];
             last = arrays->indices[block++]) {
            const int64_t col = arrays->indices[block];
            if (col < 0 || col >= cols)
                return twi_check_place(context, arrays, row, col);
            *sorted &= col > last;
        }
    return arrays->values ? twi_check_padding(context, arrays) : TW_OK;
}

tw_status tw_internal_sparse_check(tw_context *context, tw_bsr arrays, bool checks_padding,
                                   bool *sorted) {
    TWI_TRY(check_arrays(context, &arrays));
    if (!checks_padding || !twi_has_padding(&arrays))
        arrays.values = NULL;
    tw_status status = TWI_ON_DEVICE(context->device, twi_check)(context, &arrays, sorted);
    if (status != TW_ERROR_ARGUMENT || !twi_on_gpu(context))
        return status;
    tw_sparse *host = NULL;
    status = twi_sparse_copy(context, &(tw_sparse){arrays, context->device, true}, TW_CPU, &host);
    if (status == TW_OK)
        status = twi_check_on_cpu(context, &host->arrays, sorted);
    tw_sparse_destroy(host);
    return status;
}
