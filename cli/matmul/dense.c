/* The product of two dense arrays. Vectors and leading axes are taken as in numpy.matmul. */
#include <complex.h>
#include <math.h>

#include "cli/matmul/matmul.h"

#include "cli/common/output.h"
#include "core/numbers.h"

static size_t bytes_of(const twi_array *array) {
    return (size_t)twi_array_count(array, array->rank) * (size_t)array->type.size;
}

static double from_end(const twi_array *array, int back) {
    return back <= array->rank ? (double)array->shape[array->rank - back] : 1;
}

/* Each operand is sent once, however it broadcasts, and the whole batch of results comes back. */
bool gpu_pays_for_arrays(const multiplication *work) {
    const tw_dtype dtype = work->operands.dtype;
    const twi_type type = twi_type_of(dtype);
    const double f32_terms = type.size / 4.0 * twi_parts(type); /* that take as long as one term */
    const double terms_per_thread = dtype == TW_BOOL ? 4e12 : 5e10 / f32_terms;
    const twi_array *a = &work->operands.a.array, *b = &work->operands.b->array;
    const bool has_vectors = b->rank == 1 || has(work->given, OPTION_VECTORS);
    double results = from_end(a, 2) * (has_vectors ? 1 : from_end(b, 1));
    for (int back = 3; back <= twi_max(a->rank, b->rank + has_vectors); ++back)
        results *= from_end(a, back) == 1 ? from_end(b, back - has_vectors) : from_end(a, back);
    const double bytes = (double)(bytes_of(a) + bytes_of(b)) +
                         (work->operands.beta != 0 ? 2 : 1) * results * a->type.size;
    return GPU_START_SECONDS + bytes / GPU_TRANSFER_RATE <
           results * from_end(a, 1) / terms_per_thread / cpu_threads(work->given);
}

static void set_strides(tw_view *view) {
    int64_t stride = 1;
    for (int axis = view->rank - 1; axis >= 0; --axis) {
        view->strides[axis] = stride;
        stride = twi_product(stride, view->shape[axis]);
    }
}

/* A view of that many axes. Vectors are rows, unless they are to be columns. */
static tw_view view_of(const twi_array *array, tw_dtype dtype, int rank, bool has_columns) {
    tw_view view = {array->data, dtype, rank, {1, 1, 1, 1, 1, 1, 1, 1}, {0}};
    const int first = rank - array->rank - has_columns;
    memcpy(view.shape + first, array->shape, (size_t)array->rank * sizeof *view.shape);
    set_strides(&view);
    return view;
}

static int refuse_shapes(const factors *operands, const char *rule) {
    return fail(EXIT_BAD_INPUT, "%s has shape %s and %s has shape %s: %s", operands->a.name,
                twi_array_shape(&operands->a.array).text, operands->b->name,
                twi_array_shape(&operands->b->array).text, rule);
}

static int describe_product(const factors *operands, bool has_vectors, tw_view views[3],
                            twi_array *result) {
    const twi_array *left = &operands->a.array, *right = &operands->b->array;
    has_vectors |= right->rank == 1;
    const int rank = (int)twi_max(twi_max(left->rank, right->rank + has_vectors), 2);
    if (left->rank == 0 || right->rank == 0 || rank > TW_MAX_RANK)
        return refuse_shapes(operands, "each must have 1 to 8 axes");
    const tw_view a = views[0] = view_of(left, operands->dtype, rank, false),
                  b = views[1] = view_of(right, operands->dtype, rank, has_vectors);
    if (a.shape[rank - 1] != b.shape[rank - 2])
        return refuse_shapes(operands, "the second needs a row for each column of the first");
    views[2] = a;
    for (int axis = 0; axis < rank; ++axis) {
        const bool is_batch = axis < rank - 2;
        if (is_batch && a.shape[axis] != b.shape[axis] && a.shape[axis] != 1 && b.shape[axis] != 1)
            return refuse_shapes(operands, "their batch axes do not broadcast");
        if (axis == rank - 1 || (is_batch && a.shape[axis] == 1))
            views[2].shape[axis] = b.shape[axis];
        if (is_batch || (axis == rank - 1 ? !has_vectors : left->rank > 1))
            result->shape[result->rank++] = views[2].shape[axis];
    }
    set_strides(&views[2]);
    result->vectors = has_vectors && result->rank > 0;
    twi_array_infer_vectors(result);
    return EXIT_DONE;
}

/* Text gives a matrix a batch axis, and a vector a second one, so axes of 1 do not count. */
static bool have_one_shape(const twi_array *one, const twi_array *other) {
    for (int i = 0, j = 0;; ++i, ++j) {
        while (i < one->rank && one->shape[i] == 1)
            ++i;
        while (j < other->rank && other->shape[j] == 1)
            ++j;
        if (i == one->rank || j == other->rank)
            return i == one->rank && j == other->rank;
        if (one->shape[i] != other->shape[j])
            return false;
    }
}

/* The result starts as the addend, whose memory it takes, or as zeros. */
static int start_result(factor *addend, twi_array *result) {
    twi_error error;
    if (!addend->path)
        return twi_array_allocate(result, "matmul", &error) ? EXIT_DONE : fail_with(&error);
    if (!have_one_shape(&addend->array, result))
        return fail(EXIT_BAD_INPUT, "%s has shape %s, but the product has shape %s", addend->name,
                    twi_array_shape(&addend->array).text, twi_array_shape(result).text);
    result->data = addend->array.data;
    addend->array.data = NULL;
    return EXIT_DONE;
}

static tw_status multiply_views(const multiplication *work, const tw_view views[3]) {
    const twi_complex alpha = work->operands.alpha, beta = work->operands.beta;
    const tw_gemm_options how = {
        .size = sizeof how,
        .alpha = {creal(alpha), cimag(alpha)},
        .beta = {creal(beta), cimag(beta)},
        .precision = (tw_precision)value_or(work->given, OPTION_PRECISION, TW_PRECISION_AUTO)};
    return work->operands.dtype == TW_BOOL
               ? tw_boolean_multiply(work->context, views[0], views[1], views[2])
               : tw_gemm(work->context, &how, views[0], views[1], views[2]);
}

static int produce(multiplication *work, twi_array *result) {
    const options *given = work->given;
    const twi_array *arrays[] = {&work->operands.a.array, &work->operands.b->array, result};
    tw_view views[3];
    output planned;
    CLI_TRY(describe_product(&work->operands, has(given, OPTION_VECTORS), views, result));
    if (writes_result(given))
        CLI_TRY(plan_output(given->text[OPTION_OUTPUT], work->operands.a.format, result, &planned));
    CLI_TRY(start_result(&work->operands.addend, result));
    views[2].data = result->data;
    for (int i = 0; i < 3; ++i)
        CLI_TRY(stage(&work->staged, work->context, bytes_of(arrays[i]),
                      i < 2 || work->operands.beta != 0, &views[i].data));
    lap(&work->watch, TRANSFER);
    CLI_TRY(finish_staged(work->context, &work->watch, multiply_views(work, views), result->data,
                          views[2].data, bytes_of(result)));
    const int exit_status =
        writes_result(given) ? write_output(&planned, result, given) : EXIT_DONE;
    lap(&work->watch, WRITE);
    return exit_status;
}

int multiply_arrays(multiplication *work) {
    if (has(work->given, OPTION_BLOCKS))
        return fail(EXIT_BAD_INPUT, "--blocks needs a sparse operand");
    twi_array result = {.type = work->operands.a.array.type};
    const int exit_status = produce(work, &result);
    twi_array_free(&result);
    return exit_status;
}
