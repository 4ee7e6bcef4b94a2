/* The methods of Context for products of arrays. They release the GIL. */
#include "native.h"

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

PyObject *boolean_multiply(PyObject *self, PyObject *arguments) {
    tw_view a, b, c;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", to_view, &a, to_view, &b, to_view, &c) ||
        !make_matrices(&a, &b, &c))
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    return none_if_succeeded(self, saved, tw_boolean_multiply(context_of(self), a, b, c));
}

PyObject *matmul(PyObject *self, PyObject *arguments) {
    tw_view a, b, c;
    int precision;
    double alpha, beta;
    if (!PyArg_ParseTuple(arguments, "O&O&O&idd", to_view, &a, to_view, &b, to_view, &c, &precision,
                          &alpha, &beta) ||
        !make_matrices(&a, &b, &c))
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    return none_if_succeeded(
        self, saved, tw_matmul(context_of(self), alpha, a, b, beta, c, (tw_precision)precision));
}

PyObject *matmul_workspace(PyObject *self, PyObject *arguments) {
    tw_view a, b, c;
    int precision;
    size_t bytes = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&O&i", to_view, &a, to_view, &b, to_view, &c,
                          &precision) ||
        !make_matrices(&a, &b, &c) ||
        !check_status(context_of(self), tw_matmul_workspace(context_of(self), a, b, c,
                                                            (tw_precision)precision, &bytes)))
        return NULL;
    return PyLong_FromSize_t(bytes);
}
