/* Context.multiply, for products of float, complex or Boolean arrays. It releases the GIL. */
#include "call.h"

/* Gives a view a new axis of one entry, before the last `later` ones. */
static bool insert_axis(tw_view *view, int later) {
    if (view->rank == TW_MAX_RANK) {
        PyErr_SetString(PyExc_ValueError, "arrays may have at most 6 batch axes");
        return false;
    }
    const int axis = view->rank++ - later;
    view->shape[axis + later] = view->shape[axis];
    view->strides[axis + later] = view->strides[axis];
    view->shape[axis] = view->strides[axis] = 1;
    return true;
}

/* As in NumPy, a vector is a row on the left and a column on the right, and the result lacks that
 * axis. */
static bool make_matrices(tw_view *a, tw_view *b, tw_view *c) {
    return (b->rank != 1 || (insert_axis(b, 0) && insert_axis(c, 0))) &&
           (a->rank != 1 || (insert_axis(a, 1) && insert_axis(c, 1)));
}

static int64_t size_from_end(const tw_view *view, int back) {
    return back <= view->rank ? view->shape[view->rank - back] : 1;
}

static bool refuse_shapes(const char *format, const tw_view *a, const tw_view *b) {
    PyObject *left = shape_of(a), *right = left ? shape_of(b) : NULL;
    if (right)
        PyErr_Format(PyExc_ValueError, format, left, right);
    Py_XDECREF(left);
    Py_XDECREF(right);
    return false;
}

static bool shape_product(const tw_view *a, const tw_view *b, tw_view *c) {
    if (!a->rank || !b->rank)
        return refuse_shapes("shapes %R and %R do not fit: a scalar is no vector or matrix", a, b);
    if (size_from_end(a, 1) != size_from_end(b, b->rank > 1 ? 2 : 1))
        return refuse_shapes("shapes %R and %R do not fit: the second needs a row for each column",
                             a, b);
    c->dtype = a->dtype;
    c->rank = 0;
    for (int back = (int)twi_max(a->rank, b->rank); back > 2; --back) {
        const int64_t left = size_from_end(a, back), right = size_from_end(b, back);
        if (left != right && left != 1 && right != 1)
            return refuse_shapes("the batch axes of shapes %R and %R do not broadcast", a, b);
        c->shape[c->rank++] = left == 1 ? right : left;
    }
    if (a->rank > 1)
        c->shape[c->rank++] = size_from_end(a, 2);
    if (b->rank > 1)
        c->shape[c->rank++] = size_from_end(b, 1);
    return true;
}

PyObject *check_product(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *left, *right;
    tw_view a = {0}, b = {0}, c;
    return PyArg_ParseTuple(arguments, "OO", &left, &right) &&
                   (a.rank = read_sizes(left, a.shape)) >= 0 &&
                   (b.rank = read_sizes(right, b.shape)) >= 0 && shape_product(&a, &b, &c)
               ? Py_NewRef(Py_None)
               : NULL;
}

static bool multiply(array_call *call, PyObject *out, const tw_gemm_options *options) {
    tw_context *context = context_of(call->self);
    tw_view *a = call->views, *b = a + 1, *c = a + 2;
    if (!shape_product(a, b, c) || !take_output(call, 2, out) || !make_matrices(a, b, c))
        return false;
    const bool is_boolean = a->dtype == TW_BOOL;
    size_t bytes;
    if (borrows_workspace(call) &&
        !(check_status(context,
                       is_boolean
                           ? tw_boolean_workspace(context, size_from_end(c, 2), size_from_end(c, 1),
                                                  size_from_end(a, 1), &bytes)
                           : tw_gemm_workspace(context, options, *a, *b, *c, &bytes)) &&
          borrow_workspace(call, bytes)))
        return false;
    PyThreadState *saved = PyEval_SaveThread();
    return succeeded(call->self, saved,
                     is_boolean ? tw_boolean_multiply(context, *a, *b, *c)
                                : tw_gemm(context, options, *a, *b, *c)) &&
           keep_alive(call);
}

static bool are_plain(const tw_view *a, const tw_view *b) {
    return a->dtype == b->dtype && tw_dtype_describe(a->dtype)->epsilon > 0;
}

static bool read_scale(PyObject *number, double parts[2]) {
    const bool is_complex = PyComplex_Check(number);
    parts[0] = is_complex ? PyComplex_RealAsDouble(number) : PyFloat_AsDouble(number);
    parts[1] = is_complex ? PyComplex_ImagAsDouble(number) : 0;
    return !PyErr_Occurred();
}

/* The arguments are in _native.pyi. Without a library it gives None unless both arrays can be read
 * as they are, as floats or complex numbers of one type. */
PyObject *multiply_arrays(PyObject *self, PyObject *const *arguments, Py_ssize_t count) {
    enum { LIBRARY, THREADS, A, B, OUT, FLAGS, ALPHA, BETA };
    const bool has_options = count > FLAGS;
    tw_gemm_options options = product_options(has_options ? PyLong_AsLong(arguments[FLAGS]) : 0, 1);
    if (has_options && (PyErr_Occurred() || !read_scale(arguments[ALPHA], options.alpha) ||
                        !read_scale(arguments[BETA], options.beta)))
        return NULL;
    array_call call;
    PyObject *product = NULL;
    const bool are_read = begin_call(&call, self, arguments[LIBRARY], arguments[THREADS]) &&
                          take_input(&call, arguments[A]) && take_input(&call, arguments[B]);
    if (call.library == Py_None && !(are_read && are_plain(call.views, call.views + 1))) {
        PyErr_Clear();
        product = Py_NewRef(Py_None);
    } else if (are_read && multiply(&call, arguments[OUT], &options)) {
        product = result_of(&call, 2);
    }
    end_call(&call);
    return product;
}
