#include "core/view.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/backend.h"
#include "core/numbers.h"

/* No memory is this large, and sums of a few such spans cannot overflow. */
static const int64_t MAX_SPAN = INT64_C(1) << 53;

tw_view tw_row_major(const void *data, tw_dtype dtype, int64_t batch, int64_t rows, int64_t cols) {
    return (tw_view){
        (void *)data, dtype, 3, {batch, rows, cols}, {twi_product(rows, cols), cols, 1}};
}

tw_view tw_column_major(const void *data, tw_dtype dtype, int64_t batch, int64_t rows,
                        int64_t cols) {
    return (tw_view){
        (void *)data, dtype, 3, {batch, rows, cols}, {twi_product(rows, cols), 1, rows}};
}

tw_view tw_interleaved(const void *data, tw_dtype dtype, int64_t batch, int64_t rows,
                       int64_t cols) {
    return (tw_view){
        (void *)data, dtype, 3, {batch, rows, cols}, {1, twi_product(cols, batch), batch}};
}

tw_view tw_strided_batch(const void *data, tw_dtype dtype, int64_t batch, int64_t rows,
                         int64_t cols, int64_t leading, int64_t batch_stride) {
    return (tw_view){(void *)data, dtype, 3, {batch, rows, cols}, {batch_stride, 1, leading}};
}

twi_shape_text twi_shape_of(const tw_view *view) {
    twi_shape_text shape = {"("};
    size_t length = 1;
    for (int axis = 0; axis < view->rank; ++axis)
        length += (size_t)snprintf(shape.text + length, sizeof shape.text - length, "%s%" PRId64,
                                   axis ? ", " : "", view->shape[axis]);
    snprintf(shape.text + length, sizeof shape.text - length, "%s", view->rank == 1 ? ",)" : ")");
    return shape;
}

bool twi_view_is_empty(const tw_view *view) {
    for (int axis = 0; axis < view->rank; ++axis)
        if (view->shape[axis] == 0)
            return true;
    return false;
}

static bool fits_in_memory(const tw_view *view) {
    int64_t elements = 1;
    for (int axis = 0; axis < view->rank; ++axis) {
        const int64_t extent = view->shape[axis], stride = view->strides[axis];
        if (extent == 0)
            continue;
        elements = twi_product(elements, extent);
        if (extent > 1 && (stride == INT64_MIN || twi_product(extent, twi_abs(stride)) > MAX_SPAN))
            return false;
    }
    return elements <= MAX_SPAN;
}

tw_status twi_check_layout(tw_context *context, const tw_view *view, int least_rank,
                           const char *name) {
    if (!view->dtype && !view->rank && !view->data)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is required, but its view is empty", name);
    if (tw_dtype_size(view->dtype) == 0)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s has the unknown type %d", name,
                        (int)view->dtype);
    if (view->rank < least_rank || view->rank > TW_MAX_RANK)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s must have %d to %d axes, but has %d", name,
                        least_rank, TW_MAX_RANK, view->rank);
    for (int axis = 0; axis < view->rank; ++axis)
        if (view->shape[axis] < 0)
            return twi_fail(context, TW_ERROR_ARGUMENT, "%s has a negative size in its shape %s",
                            name, twi_shape_of(view).text);
    if (!fits_in_memory(view))
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s, of shape %s, spans over 2^53 elements",
                        name, twi_shape_of(view).text);
    return TW_OK;
}

tw_status twi_check_data(tw_context *context, const tw_view *view, const char *name) {
    if (twi_view_is_empty(view))
        return TW_OK;
    if (!view->data)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s has shape %s but its data is NULL", name,
                        twi_shape_of(view).text);
    return twi_on_gpu(context) ? TWI_GPU_BACKEND.check_pointer(context, view->data,
                                                               tw_dtype_size(view->dtype), name)
                               : TW_OK;
}

tw_status twi_view_check(tw_context *context, const tw_view *view, const char *name) {
    TWI_TRY(twi_check_layout(context, view, 2, name));
    if (view->dtype == TW_I32)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "%s is int32, which is only for statuses and permutations", name);
    return twi_check_data(context, view, name);
}

tw_status twi_dense_of(tw_context *context, const tw_view *view, const char *name,
                       twi_dense *dense) {
    TWI_TRY(twi_view_check(context, view, name));
    *dense = twi_last_axes(view);
    for (int axis = 0; axis < view->rank - 2; ++axis)
        if (view->shape[axis] != 1)
            return twi_fail(context, TW_ERROR_ARGUMENT, "%s must be one matrix, but has shape %s",
                            name, twi_shape_of(view).text);
    return TW_OK;
}

tw_status twi_check_array(tw_context *context, const void *array, int64_t count, size_t item_bytes,
                          const char *name) {
    if (count == 0)
        return TW_OK;
    if (!array)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is NULL", name);
    if ((uintptr_t)array % item_bytes != 0)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is not aligned to its %zu-byte elements",
                        name, item_bytes);
    return twi_on_gpu(context) ? TWI_GPU_BACKEND.check_pointer(context, array, item_bytes, name)
                               : TW_OK;
}

tw_status twi_shape_mismatch(tw_context *context, const char *name, const tw_view *view,
                             const char *other_name, const tw_view *other, const char *rule) {
    return twi_fail(context, TW_ERROR_ARGUMENT, "%s has shape %s and %s has shape %s: %s", name,
                    twi_shape_of(view).text, other_name, twi_shape_of(other).text, rule);
}

/* Gives a checked input the batch axes of a product's output, c. */
static tw_status broadcast(tw_context *context, const tw_view *input, const char *name,
                           const tw_view *out, tw_view *wide) {
    static const char RULE[] = "the batch axes of the first must broadcast to the second";
    *wide = *input;
    wide->rank = out->rank;
    for (int back = 1; back <= twi_max(input->rank, out->rank); ++back) {
        const int from = input->rank - back, to = out->rank - back;
        const int64_t extent = from >= 0 ? input->shape[from] : 1;
        if (back > 2 && extent != 1 && (to < 0 || extent != out->shape[to]))
            return twi_shape_mismatch(context, name, input, "c", out, RULE);
        if (to >= 0) {
            wide->shape[to] = back > 2 ? out->shape[to] : extent;
            wide->strides[to] = extent == 1 ? 0 : input->strides[from];
        }
    }
    return TW_OK;
}

tw_status twi_check_output(tw_context *context, const tw_view *view, const char *name) {
    return twi_view_overlaps_itself(view)
               ? twi_fail(context, TW_ERROR_ARGUMENT, "the strides of %s make its elements overlap",
                          name)
               : TW_OK;
}

tw_status twi_check_product_sizes(tw_context *context, const tw_view *a, const tw_view *b,
                                  const tw_view *c) {
    const twi_dense left = twi_last_axes(a), right = twi_last_axes(b), out = twi_last_axes(c);
    if (left.cols != right.rows)
        return twi_shape_mismatch(context, "a", a, "b", b, "b needs a row for each column of a");
    if (out.rows != left.rows || out.cols != right.cols)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "c has shape %s, but the product's matrices are (%" PRId64 ", %" PRId64 ")",
                        twi_shape_of(c).text, left.rows, right.cols);
    return TW_OK;
}

tw_status twi_check_apart(tw_context *context, const tw_view *a, const tw_view *b,
                          const tw_view *c) {
    return twi_views_overlap(a, c) || twi_views_overlap(b, c)
               ? twi_fail(context, TW_ERROR_ARGUMENT, "the result overlaps an operand")
               : TW_OK;
}

tw_status twi_check_product(tw_context *context, const tw_view *a, const tw_view *b,
                            const tw_view *c, tw_view *wide_a, tw_view *wide_b) {
    TWI_TRY(twi_check_output(context, c, "c"));
    TWI_TRY(twi_check_product_sizes(context, a, b, c));
    TWI_TRY(broadcast(context, a, "a", c, wide_a));
    TWI_TRY(broadcast(context, b, "b", c, wide_b));
    return twi_check_apart(context, a, b, c);
}
