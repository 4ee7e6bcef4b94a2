#include "call.h"

#include "core/host_memory.h"
#include "io/array.h"

enum { MOST_DTYPES = 16 };

static PyObject *numpy_empty, *numpy_dtypes[MOST_DTYPES];
static PyObject *EXPORT, *NEW_RESULT, *DTYPES, *FINISH, *KEEP_ALIVE, *LENDS_WORKSPACE,
    *FREES_SAFELY;

bool prepare_calls(void) {
    PyObject *numpy = PyImport_ImportModule("numpy");
    numpy_empty = numpy ? PyObject_GetAttrString(numpy, "empty") : NULL;
    for (tw_dtype dtype = 1; numpy_empty && tw_dtype_size(dtype); ++dtype)
        numpy_dtypes[dtype] = PyObject_CallMethod(
            numpy, "dtype", "N",
            PyUnicode_FromFormat("%c%zu", tw_dtype_describe(dtype)->kind, tw_dtype_size(dtype)));
    Py_XDECREF(numpy);
    EXPORT = PyUnicode_InternFromString("export");
    NEW_RESULT = PyUnicode_InternFromString("new_result");
    DTYPES = PyUnicode_InternFromString("dtypes");
    FINISH = PyUnicode_InternFromString("finish");
    KEEP_ALIVE = PyUnicode_InternFromString("keep_alive");
    LENDS_WORKSPACE = PyUnicode_InternFromString("lends_workspace");
    FREES_SAFELY = PyUnicode_InternFromString("frees_safely");
    return !PyErr_Occurred();
}

static bool on_gpu(const array_call *call) {
    return tw_context_device(context_of(call->self)) != TW_CPU;
}

bool begin_call(array_call *call, PyObject *self, PyObject *library, PyObject *threads) {
    memset(call, 0, offsetof(array_call, views));
    call->self = self;
    call->library = library;
    return check_status(context_of(self),
                        tw_context_set_threads(context_of(self), (int)PyLong_AsLong(threads)));
}

void end_call(array_call *call) {
    if (call->workspace)
        tw_context_set_workspace(context_of(call->self), NULL, 0);
    Py_XDECREF(call->workspace);
    for (int i = 0; i < TW_MAX_OPERANDS; ++i) {
        Py_XDECREF(call->exports[i]);
        Py_XDECREF(call->arrays[i]);
    }
}

static PyObject *export(const array_call *call, PyObject *array) {
    return call->library == Py_None || array == Py_None
               ? Py_NewRef(array)
               : PyObject_CallMethodObjArgs(call->library, EXPORT, array, NULL);
}

/* Takes over the reference. */
static bool read_array(array_call *call, int i, PyObject *array, bool writes) {
    call->arrays[i] = array;
    call->exports[i] = array ? export(call, array) : NULL;
    return call->exports[i] && read_view(call->exports[i], writes, &call->views[i]) >= 0;
}

bool take_input(array_call *call, PyObject *array) {
    return read_array(call, call->given++, Py_NewRef(array), false);
}

PyObject *shape_of(const tw_view *view) {
    PyObject *shape = PyTuple_New(view->rank);
    for (int axis = 0; shape && axis < view->rank; ++axis) {
        PyObject *size = PyLong_FromLongLong(view->shape[axis]);
        if (!size || PyTuple_SetItem(shape, axis, size) != 0)
            Py_CLEAR(shape);
    }
    return shape;
}

/* The library's own name for a type. */
static PyObject *dtype_of(const array_call *call, tw_dtype dtype) {
    if (call->library == Py_None)
        return Py_NewRef(numpy_dtypes[dtype]);
    PyObject *all = PyObject_GetAttr(call->library, DTYPES);
    PyObject *own = all ? PySequence_GetItem(all, dtype) : NULL;
    Py_XDECREF(all);
    return own;
}

/* The host may promise more memory than it has, and end the process when that is used. */
static PyObject *make_array(const array_call *call, const tw_view *view) {
    double bytes = (double)tw_dtype_size(view->dtype);
    for (int axis = 0; axis < view->rank; ++axis)
        bytes *= (double)view->shape[axis];
    PyObject *shape = shape_of(view), *dtype = shape ? dtype_of(call, view->dtype) : NULL;
    PyObject *array = !dtype ? NULL
                      : !on_gpu(call) && !twi_host_can_hold(bytes)
                          ? PyErr_Format(PyExc_MemoryError, "a result of shape %R needs %s", shape,
                                         twi_byte_size(bytes).text)
                      : call->library == Py_None
                          ? PyObject_CallFunctionObjArgs(numpy_empty, shape, dtype, NULL)
                          : PyObject_CallMethodObjArgs(call->library, NEW_RESULT, call->arrays[0],
                                                       shape, dtype, NULL);
    Py_XDECREF(shape);
    Py_XDECREF(dtype);
    return array;
}

/* Takes over `wanted`. */
static bool refuse_out(PyObject *error, const char *what, PyObject *out, PyObject *wanted) {
    PyObject *given = wanted ? PyObject_GetAttrString(out, what) : NULL;
    PyObject *plain = given && PyTuple_Check(wanted) ? PySequence_Tuple(given) : Py_XNewRef(given);
    if (plain)
        PyErr_Format(error, "out has %s %S, but the result has %s %S", what, plain, what, wanted);
    Py_XDECREF(plain);
    Py_XDECREF(given);
    Py_XDECREF(wanted);
    return false;
}

bool take_output(array_call *call, int i, PyObject *out) {
    if (out == Py_None)
        return read_array(call, i, make_array(call, &call->views[i]), true);
    const tw_view wanted = call->views[i], *given = &call->views[i];
    call->given = i + 1;
    if (!read_array(call, i, Py_NewRef(out), true))
        return false;
    if (given->rank != wanted.rank ||
        memcmp(given->shape, wanted.shape, (size_t)wanted.rank * sizeof *wanted.shape) != 0)
        return refuse_out(PyExc_ValueError, "shape", out, shape_of(&wanted));
    return given->dtype == wanted.dtype ||
           refuse_out(PyExc_TypeError, "dtype", out, dtype_of(call, wanted.dtype));
}

static bool library_says(const array_call *call, PyObject *attribute) {
    PyObject *answer = PyObject_GetAttr(call->library, attribute);
    Py_XDECREF(answer);
    return answer == Py_True;
}

bool borrows_workspace(const array_call *call) {
    return on_gpu(call) && library_says(call, LENDS_WORKSPACE);
}

bool borrow_workspace(array_call *call, size_t bytes) {
    enum { SLACK = 64 }; /* for aligning it */
    if (bytes == 0)
        return true;
    const tw_view view = {.dtype = TW_I32, .rank = 1, .shape = {(int64_t)(bytes + SLACK) / 4 + 1}};
    call->workspace = make_array(call, &view);
    PyObject *exported = call->workspace ? export(call, call->workspace) : NULL;
    const bool ok = exported && lend_workspace(context_of(call->self), exported);
    Py_XDECREF(exported);
    return ok;
}

/* A new result needs no keeping: its memory can only be used again later on the same stream. */
bool keep_alive(const array_call *call) {
    if (!on_gpu(call) || library_says(call, FREES_SAFELY))
        return true;
    const int others = call->others ? (int)PyTuple_Size(call->others) : 0;
    PyObject *exports = PyTuple_New(call->given),
             *arguments = PyTuple_New(call->given + others + 2);
    PyObject *method = exports && arguments ? PyObject_GetAttr(call->library, KEEP_ALIVE) : NULL;
    PyObject *kept = NULL;
    if (method) {
        PyTuple_SetItem(arguments, 0, Py_NewRef(call->self));
        for (int i = 0; i < call->given; ++i) {
            PyTuple_SetItem(arguments, i + 1, Py_NewRef(call->arrays[i]));
            PyTuple_SetItem(exports, i, Py_NewRef(call->exports[i]));
        }
        for (int i = 0; i < others; ++i)
            PyTuple_SetItem(arguments, call->given + 1 + i,
                            Py_NewRef(PyTuple_GetItem(call->others, i)));
        PyTuple_SetItem(arguments, call->given + others + 1, Py_NewRef(exports));
        kept = PyObject_CallObject(method, arguments);
    }
    Py_XDECREF(kept);
    Py_XDECREF(method);
    Py_XDECREF(arguments);
    Py_XDECREF(exports);
    return kept != NULL;
}

PyObject *result_of(const array_call *call, int i) {
    if (!call->arrays[i] || call->library == Py_None)
        return Py_NewRef(call->arrays[i] ? call->arrays[i] : Py_None);
    return PyObject_CallMethodObjArgs(call->library, FINISH, call->arrays[i], call->arrays[0],
                                      NULL);
}
