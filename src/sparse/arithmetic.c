/* Sums and multiples of float matrices. */
#include <inttypes.h>

#include "sparse/steps.h"

static tw_status check_float(tw_context *context, const tw_sparse *matrix, const char *name) {
    TWI_TRY(twi_check_matrix(context, matrix, name));
    if (!twi_is_float(matrix->arrays.dtype))
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "%s is %s, but sums and multiples are for f32 and f64", name,
                        twi_dtype_name(matrix->arrays.dtype));
    return TW_OK;
}

static tw_status check_alike(tw_context *context, const tw_bsr *a, const tw_bsr *b) {
    if (a->rows != b->rows || a->cols != b->cols)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "a has shape (%" PRId64 ", %" PRId64 ") and b has shape (%" PRId64
                        ", %" PRId64 "): a sum needs one shape",
                        a->rows, a->cols, b->rows, b->cols);
    if (a->dtype != b->dtype)
        return twi_fail(context, TW_ERROR_ARGUMENT, "a is %s, but b is %s",
                        twi_dtype_name(a->dtype), twi_dtype_name(b->dtype));
    if (a->block_size != b->block_size)
        return twi_fail(context, TW_ERROR_ARGUMENT, "a has blocks of %d, but b has blocks of %d",
                        a->block_size, b->block_size);
    return TW_OK;
}

tw_status tw_sparse_add(tw_context *context, double alpha, const tw_sparse *a, double beta,
                        const tw_sparse *b, tw_sparse **c) {
    TWI_TRY(twi_check_result(context, c));
    TWI_TRY(check_float(context, a, "a"));
    TWI_TRY(check_float(context, b, "b"));
    TWI_TRY(check_alike(context, &a->arrays, &b->arrays));
    const twi_summands job = {alpha, beta, a->arrays, b->arrays};
    tw_sparse *made = NULL;
    tw_status status = twi_sparse_create(context, context->device, &job.a, &made);
    if (status == TW_OK)
        status = TWI_ON_DEVICE(context->device, twi_add)(context, &job, made);
    return twi_sparse_finish(context, status, made, c);
}

tw_status tw_sparse_scale(tw_context *context, double alpha, const tw_sparse *a, tw_sparse **c) {
    TWI_TRY(twi_check_result(context, c));
    TWI_TRY(check_float(context, a, "a"));
    tw_sparse *made = NULL;
    const tw_status status =
        twi_sparse_scaled_copy(context, &a->arrays, alpha, a->arrays.dtype, &made);
    return twi_sparse_finish(context, status, made, c);
}
