/* The product of two Boolean arrays. Vectors and leading axes are taken as in numpy.matmul. */
#include "core/numbers.h"
#include "matmul.h"
#include "output.h"

static size_t bytes_of(const twi_array *array) {
    return (size_t)twi_array_count(array, array->rank);
}

bool boolean_gpu_pays(const multiplication *work) {
    const double terms_per_thread = 4e12;
    const twi_array *a = &work->operands.a.array, *b = &work->operands.b->array;
    const double terms = (double)bytes_of(a) * (b->rank > 1 ? (double)b->shape[b->rank - 1] : 1);
    return GPU_START_SECONDS + 3 * (double)bytes_of(a) / GPU_TRANSFER_RATE <
           terms / terms_per_thread / cpu_threads(work->given);
}

static void set_strides(tw_view *view) {
    int64_t stride = 1;
    for (int axis = view->rank - 1; axis >= 0; --axis) {
        view->strides[axis] = stride;
        stride = twi_product(stride, view->shape[axis]);
    }
}

/* A view of that many axes. A vector is a row on the left, and a column on the right. */
static tw_view view_of(const twi_array *array, int rank, bool is_right) {
    tw_view view = {array->data, TW_BOOL, rank, {1, 1, 1, 1, 1, 1, 1, 1}, {0}};
    const int first = rank - array->rank - (is_right && array->rank == 1);
    memcpy(view.shape + first, array->shape, (size_t)array->rank * sizeof *view.shape);
    set_strides(&view);
    return view;
}

static int refuse_shapes(const factors *operands, const char *rule) {
    return fail(EXIT_BAD_INPUT, "%s has shape %s and %s has shape %s: %s", operands->a.name,
                twi_array_shape(&operands->a.array).text, operands->b->name,
                twi_array_shape(&operands->b->array).text, rule);
}

static int describe_product(const factors *operands, tw_view views[3], twi_array *result) {
    const twi_array *left = &operands->a.array, *right = &operands->b->array;
    const int rank = (int)twi_max(twi_max(left->rank, right->rank), 2);
    if (left->rank == 0 || right->rank == 0 || rank > TW_MAX_RANK)
        return refuse_shapes(operands, "each must have 1 to 8 axes");
    const tw_view a = views[0] = view_of(left, rank, false),
                  b = views[1] = view_of(right, rank, true);
    if (a.shape[rank - 1] != b.shape[rank - 2])
        return refuse_shapes(operands, "the second needs a row for each column of the first");
    views[2] = a;
    for (int axis = 0; axis < rank; ++axis) {
        const bool is_batch = axis < rank - 2;
        if (is_batch && a.shape[axis] != b.shape[axis] && a.shape[axis] != 1 && b.shape[axis] != 1)
            return refuse_shapes(operands, "their batch axes do not broadcast");
        if (axis == rank - 1 || (is_batch && a.shape[axis] == 1))
            views[2].shape[axis] = b.shape[axis];
        if (is_batch || (axis == rank - 1 ? right : left)->rank > 1)
            result->shape[result->rank++] = views[2].shape[axis];
    }
    set_strides(&views[2]);
    twi_array_infer_vectors(result);
    return EXIT_DONE;
}

static int produce(multiplication *work, twi_array *result) {
    const options *given = work->given;
    const twi_array *arrays[] = {&work->operands.a.array, &work->operands.b->array, result};
    tw_view views[3];
    output planned;
    twi_error error;
    CLI_TRY(describe_product(&work->operands, views, result));
    if (writes_result(given))
        CLI_TRY(plan_output(given->text[OPTION_OUTPUT], TWI_NPY, result, &planned));
    if (!twi_array_allocate(result, "matmul", &error))
        return fail_with(&error);
    views[2].data = result->data;
    for (int i = 0; i < 3; ++i)
        CLI_TRY(stage(&work->staged, work->context, bytes_of(arrays[i]), i < 2, &views[i].data));
    lap(&work->watch, TRANSFER);
    CLI_TRY(finish_staged(work->context, &work->watch,
                          tw_boolean_multiply(work->context, views[0], views[1], views[2]),
                          result->data, views[2].data, bytes_of(result)));
    const int exit_status = writes_result(given) ? write_outputs(&planned, 1, given) : EXIT_DONE;
    lap(&work->watch, WRITE);
    return exit_status;
}

int multiply_booleans(multiplication *work) {
    if (has(work->given, OPTION_BLOCKS))
        return fail(EXIT_BAD_INPUT, "--blocks needs a sparse operand");
    twi_array result = {.type = {'b', 1}};
    const int exit_status = produce(work, &result);
    twi_array_free(&result);
    return exit_status;
}
