/* The table of operations, and Context.run, which makes any of its calls without the GIL. */
#include "call.h"

#include "core/internal.h"

PyObject *list_operations(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    PyObject *rows = PyList_New(0);
    for (int index = 0; rows && tw_operation_at(index); ++index) {
        const tw_operation *operation = tw_operation_at(index);
        PyObject *operands = PyTuple_New(operation->operand_count);
        for (int i = 0; operands && i < operation->operand_count; ++i) {
            const tw_operand *operand = &operation->operands[i];
            PyObject *item = Py_BuildValue("ssNNN", operand->name, operand->axes,
                                           PyBool_FromLong(operand->element == TW_INDEX),
                                           PyBool_FromLong(operand->is_optional),
                                           PyBool_FromLong(operand->element == TW_REAL));
            if (!item || PyTuple_SetItem(operands, i, item) != 0)
                Py_CLEAR(operands);
        }
        PyObject *row = Py_BuildValue("szIiN", operation->name, operation->failure,
                                      operation->flags, operation->input_count, operands);
        if (!row || PyList_Append(rows, row) != 0)
            Py_CLEAR(rows);
        Py_XDECREF(row);
    }
    return rows;
}

tw_status run_table_call(tw_context *context, const table_call *call, const tw_view *views,
                         size_t *bytes) {
    if (!call->operation) {
        const tw_view *a = views, *b = a + 1, *c = a + 2;
        const tw_gemm_options options = product_options(call->flags, call->scalar);
        return bytes ? tw_gemm_workspace(context, &options, *a, *b, *c, bytes)
                     : tw_gemm(context, &options, *a, *b, *c);
    }
    const tw_options options = {sizeof options, (unsigned)call->flags, call->scalar};
    return bytes ? tw_workspace(context, call->operation, &options, views, bytes)
                 : tw_run(context, call->operation, &options, views);
}

/* As in NumPy, right-hand sides with one axis are one vector. */
static bool shape_results(tw_context *context, const tw_operation *operation, tw_options *options,
                          tw_view *views) {
    for (int i = 0; i < operation->operand_count; ++i)
        if (i >= operation->input_count)
            views[i].data = NULL;
        else if (views[i].rank == 1 && strchr(operation->operands[i].axes, 'k'))
            options->flags |= TW_OPTION_VECTORS;
    return check_status(context, tw_result_shapes(context, operation, options, views));
}

PyObject *batched_shapes(PyObject *self, PyObject *arguments) {
    int index;
    tw_options options = {.size = sizeof options};
    PyObject *shapes;
    tw_view views[TW_MAX_OPERANDS] = {0};
    if (!PyArg_ParseTuple(arguments, "iIO", &index, &options.flags, &shapes))
        return NULL;
    const tw_operation *operation = tw_operation_at(index);
    for (int i = 0; i < PyTuple_Size(shapes); ++i) {
        views[i].dtype = operation->operands[i].element == TW_INDEX ? TW_I32 : TW_F32;
        views[i].rank = read_sizes(PyTuple_GetItem(shapes, i), views[i].shape);
        if (views[i].rank < 0)
            return NULL;
    }
    if (!shape_results(context_of(self), operation, &options, views))
        return NULL;
    PyObject *results = PyTuple_New(operation->operand_count - operation->input_count);
    for (int i = operation->input_count; results && i < operation->operand_count; ++i) {
        PyObject *shape = shape_of(&views[i]);
        if (!shape || PyTuple_SetItem(results, i - operation->input_count, shape) != 0)
            Py_CLEAR(results);
    }
    return results;
}

typedef struct request {
    const tw_operation *operation;
    tw_options options;
    long absent; /* a bit for each optional output that is not wanted */
    bool waits;
} request;

/* Runs a call that waits, and counts the failures. The statuses of a small batch go to the host,
 * which saves an allocation and on a GPU a launch, and they get an array only if some matrix has
 * failed. */
static bool run_and_count(array_call *call, const request *r, int64_t *failures) {
    tw_context *context = context_of(call->self);
    const int last = r->operation->operand_count - 1;
    tw_view *info = &call->views[last];
    const int64_t count = element_count(info, info->rank);
    int32_t own[TW_INTERNAL_HOST_STATUSES], *on_host = call->arrays[last] ? NULL : own;
    if (on_host && tw_context_device(context) != TW_CPU &&
        !check_status(context, tw_internal_host_statuses(context, &on_host)))
        return false;
    info->data = on_host ? on_host : info->data;
    PyThreadState *saved = PyEval_SaveThread();
    tw_status status = tw_run(context, r->operation, &r->options, call->views);
    if (status == TW_OK)
        status = on_host ? tw_context_synchronize(context)
                         : tw_count_failures(context, info->data, count, failures);
    info->data = on_host ? NULL : info->data;
    if (!succeeded(call->self, saved, status))
        return false;
    for (int64_t m = 0; on_host && m < count; ++m)
        *failures += on_host[m] != 0;
    if (!on_host || *failures == 0)
        return true;
    /* Making the array runs Python code, which could make another call. */
    memmove(own, on_host, (size_t)count * sizeof *own);
    return take_output(call, last, Py_None) &&
           check_status(context, tw_copy(context, info->data, own, (size_t)count * sizeof *own)) &&
           check_status(context, tw_context_synchronize(context));
}

/* `out` is for the first output, or is a tuple with an array or None for each. */
static bool run(array_call *call, request *r, PyObject *out, int64_t *failures) {
    tw_context *context = context_of(call->self);
    const tw_operation *operation = r->operation;
    const int first = operation->input_count, last = operation->operand_count - 1;
    if (!shape_results(context, operation, &r->options, call->views))
        return false;
    /* A capture cannot wait, so it has no statuses, and a failed matrix is NaN. */
    const bool is_captured = r->waits && tw_internal_is_capturing(context);
    r->waits &= !is_captured;
    const bool is_small =
        element_count(&call->views[last], call->views[last].rank) <= TW_INTERNAL_HOST_STATUSES;
    for (int i = first; i <= last; ++i) {
        PyObject *given = PyTuple_CheckExact(out) ? PyTuple_GetItem(out, i - first)
                          : i == first            ? out
                                                  : Py_None;
        if (r->absent >> i & 1 || (i == last && is_captured))
            call->views[i] = (tw_view){0};
        else if (!(i == last && r->waits && is_small && given == Py_None) &&
                 !take_output(call, i, given))
            return false;
    }
    size_t bytes;
    if (borrows_workspace(call) &&
        !(check_status(context,
                       tw_workspace(context, operation, &r->options, call->views, &bytes)) &&
          borrow_workspace(call, bytes)))
        return false;
    if (r->waits)
        return run_and_count(call, r, failures);
    PyThreadState *saved = PyEval_SaveThread();
    return succeeded(call->self, saved, tw_run(context, operation, &r->options, call->views)) &&
           keep_alive(call);
}

/* The arguments are in _native.pyi. It gives the number of failures, and then the outputs. */
PyObject *batched_run(PyObject *self, PyObject *const *arguments, Py_ssize_t count) {
    enum { LIBRARY, THREADS, OPERATION, FLAGS, TOLERANCE, ABSENT, WAITS, OUT, INPUTS };
    request r = {tw_operation_at((int)PyLong_AsLong(arguments[OPERATION])),
                 {sizeof r.options, (unsigned)PyLong_AsLong(arguments[FLAGS]),
                  PyFloat_AsDouble(arguments[TOLERANCE])},
                 PyLong_AsLong(arguments[ABSENT]),
                 arguments[WAITS] == Py_True};
    array_call call;
    int64_t failures = 0;
    bool ok = begin_call(&call, self, arguments[LIBRARY], arguments[THREADS]) && !PyErr_Occurred();
    for (int i = 0; ok && i < r.operation->input_count; ++i)
        ok = take_input(&call, INPUTS + i < count ? arguments[INPUTS + i] : Py_None);
    ok = ok && run(&call, &r, arguments[OUT], &failures);
    const int first = r.operation->input_count, outputs = r.operation->operand_count - first;
    PyObject *results = ok ? PyList_New(1 + outputs) : NULL;
    for (int i = 0; results && i <= outputs; ++i) {
        PyObject *item = i ? result_of(&call, first + i - 1) : PyLong_FromLongLong(failures);
        if (!item || PyList_SetItem(results, i, item) != 0)
            Py_CLEAR(results);
    }
    end_call(&call);
    return results;
}
