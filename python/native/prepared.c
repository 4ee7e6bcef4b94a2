/* Functions of PyTorch's tensors that remember, for each signature, how they were served. Between
 * PyTorch's own calls the interpreter runs from cold caches, and checking a call there takes longer
 * than a small kernel. The enums are the fields of BySignature and of Prepared, in
 * tilework/torch/_prepared.py. */
#include "native.h"

#include "core/internal.h"

// clang-format off
enum { CHOOSE, OTHERWISE, UNREADABLE, THREADS, CHOSEN, COUNTERS, LABEL,
       TABLE, HAS_STORAGE, PLAIN_DISPATCH, PER_THREAD, DECLINED };
// clang-format on
enum { OPERATION, FLAGS, SCALAR, OPERANDS, TRANSPOSED, CHECKS, RESULTS };
enum { MOST_ARGUMENTS = 8, MOST_WORDS = 6 + TW_MAX_RANK, MOST_SIGNATURES = 1024 };

static PyObject *TORCH_DISPATCH, *IS_NEG, *IS_CONJ, *CONTEXTS;

/* A signature has the options that are Booleans or strings, and each tensor's class, device, type,
 * lazy sign and conjugation, and shape. */
typedef struct arguments {
    int count, length;
    int64_t signature[MOST_ARGUMENTS * MOST_WORDS];
    PyObject *tensors[MOST_ARGUMENTS];
    tw_view views[MOST_ARGUMENTS];
    int device; /* of the last tensor */
} arguments;

static PyObject *item(PyObject *tuple, int i) { return PyTuple_GetItem(tuple, i); }
static long number(PyObject *tuple, int i) { return PyLong_AsLong(item(tuple, i)); }

/* Takes over the reference. */
static bool is(PyObject *found, const PyObject *expected) {
    Py_XDECREF(found);
    return found == expected;
}

/* False for what has no memory that we can read, perhaps with an exception set. */
static bool read_argument(PyObject *self, arguments *all, PyObject *name, PyObject *x) {
    if (all->length > (MOST_ARGUMENTS - 1) * MOST_WORDS || all->count == MOST_ARGUMENTS)
        return false;
    int64_t *next = all->signature + all->length;
    *next++ = name ? PyObject_Hash(name) : 0;
    if (x == Py_None || PyLong_Check(x) || PyFloat_Check(x) || PyComplex_Check(x)) {
        *next++ = -1 - (x == Py_True);
    } else if (PyUnicode_Check(x)) {
        *next++ = -3;
        *next++ = PyObject_Hash(x);
    } else {
        tw_view *view = &all->views[all->count];
        if (!is(PyObject_GetAttr((PyObject *)Py_TYPE(x), TORCH_DISPATCH),
                item(self, PLAIN_DISPATCH)) ||
            !is(PyObject_CallFunctionObjArgs(item(self, HAS_STORAGE), x, NULL), Py_True) ||
            !read_exchanged(item(self, TABLE), x, view, &all->device))
            return false;
        all->tensors[all->count++] = x;
        *next++ = view->rank;
        *next++ = (intptr_t)Py_TYPE(x);
        *next++ = all->device;
        *next++ = view->dtype;
        const bool is_conjugate = tw_dtype_describe(view->dtype)->kind == 'c' &&
                                  is(PyObject_CallMethodObjArgs(x, IS_CONJ, NULL), Py_True);
        *next++ = 2 * is_conjugate + is(PyObject_CallMethodObjArgs(x, IS_NEG, NULL), Py_True);
        for (int axis = 0; axis < view->rank; ++axis)
            *next++ = view->shape[axis];
    }
    all->length = (int)(next - all->signature);
    return !PyErr_Occurred();
}

static bool read_arguments(PyObject *self, arguments *all, PyObject *given, PyObject *options) {
    all->count = all->length = 0;
    bool ok = true;
    for (int i = 0; ok && i < PyTuple_Size(given); ++i)
        ok = read_argument(self, all, NULL, item(given, i));
    PyObject *name, *x;
    for (Py_ssize_t at = 0; ok && options && PyDict_Next(options, &at, &name, &x);)
        ok = read_argument(self, all, name, x);
    return ok;
}

/* Returns whether no other exception is set. */
static bool clear(PyObject *kind) {
    if (PyErr_Occurred() && PyErr_ExceptionMatches(kind))
        PyErr_Clear();
    return !PyErr_Occurred();
}

/* None stands for a signature that is declined. */
static PyObject *chosen_for(PyObject *self, const arguments *all, PyObject *given,
                            PyObject *options) {
    PyObject *chosen = item(self, CHOSEN);
    PyObject *key = PyBytes_FromStringAndSize((const char *)all->signature,
                                              all->length * (Py_ssize_t)sizeof *all->signature);
    PyObject *way = key ? Py_XNewRef(PyDict_GetItem(chosen, key)) : NULL;
    if (key && !way) {
        way = PyObject_Call(item(self, CHOOSE), given, options);
        if (!way && clear(item(self, DECLINED)))
            way = Py_NewRef(Py_None);
        if (PyDict_Size(chosen) >= MOST_SIGNATURES)
            PyDict_Clear(chosen);
        if (way && PyDict_SetItem(chosen, key, way) != 0)
            Py_CLEAR(way);
    }
    Py_XDECREF(key);
    return way;
}

/* This thread's Context for the device's current stream. */
static PyObject *current_context(PyObject *self, int device) {
    void *stream = NULL;
    if (device != TW_CPU && !read_stream(item(self, TABLE), device, &stream))
        return NULL;
    PyObject *place = Py_BuildValue("iN", device, PyLong_FromVoidPtr(stream));
    PyObject *contexts = place ? PyObject_GetAttr(item(self, PER_THREAD), CONTEXTS) : NULL;
    PyObject *context = contexts ? PyObject_GetItem(contexts, place) : NULL;
    PyObject *threads = context ? PyObject_CallNoArgs(item(self, THREADS)) : NULL;
    if (!threads ||
        !check_status(context_of(context),
                      tw_context_set_threads(context_of(context), (int)PyLong_AsLong(threads))))
        Py_CLEAR(context);
    Py_XDECREF(threads);
    Py_XDECREF(contexts);
    Py_XDECREF(place);
    return context;
}

static void transpose(tw_view *view) {
    const tw_view old = *view;
    for (int back = 1; back <= 2; ++back) {
        view->shape[old.rank - back] = old.shape[old.rank - 3 + back];
        view->strides[old.rank - back] = old.strides[old.rank - 3 + back];
    }
}

/* Gives each operand its tensor, or None, and its view. */
static bool take_operands(PyObject *self, PyObject *call, const arguments *all, PyObject **tensors,
                          tw_view *views) {
    PyObject *operands = item(call, OPERANDS);
    for (int i = 0; i < PyTuple_Size(operands); ++i) {
        PyObject *source = item(operands, i);
        int device;
        if (source == Py_None) {
            tensors[i] = Py_NewRef(Py_None);
            views[i] = (tw_view){0};
        } else if (PyLong_Check(source)) {
            tensors[i] = Py_NewRef(all->tensors[PyLong_AsLong(source)]);
            views[i] = all->views[PyLong_AsLong(source)];
        } else {
            tensors[i] = PyObject_CallNoArgs(source);
            if (!tensors[i] || !read_exchanged(item(self, TABLE), tensors[i], &views[i], &device))
                return false;
        }
        if (number(call, TRANSPOSED) >> i & 1)
            transpose(&views[i]);
    }
    return true;
}

/* Lends the context a new tensor, whose memory follows PyTorch's streams and graph captures. */
static PyObject *borrow(PyObject *self, tw_context *context, PyObject *like, tw_dtype dtype,
                        size_t bytes) {
    enum { SLACK = 64 }; /* for aligning it */
    PyObject *workspace = PyObject_CallMethod(
        like, "new_empty", "n", (Py_ssize_t)((bytes + SLACK) / tw_dtype_size(dtype) + 1));
    PyObject *exported = workspace ? PyTuple_Pack(2, item(self, TABLE), workspace) : NULL;
    if (!exported || !lend_workspace(context, exported))
        Py_CLEAR(workspace);
    Py_XDECREF(exported);
    return workspace;
}

/* False without an exception if the library refuses the operands, or a matrix fails its check. */
static bool launch(PyObject *self, PyObject *call, tw_context *context, PyObject *like,
                   const tw_view *views) {
    const table_call what = {tw_operation_at((int)number(call, OPERATION)), number(call, FLAGS),
                             PyFloat_AsDouble(item(call, SCALAR))};
    /* A capture cannot wait, so there a failed matrix is NaN. */
    const bool checks = item(call, CHECKS) == Py_True && !tw_internal_is_capturing(context);
    const tw_view *info = checks ? &views[what.operation->operand_count - 1] : NULL;
    size_t bytes = 0;
    tw_status status = tw_context_device(context) == TW_CPU
                           ? TW_OK
                           : run_table_call(context, &what, views, &bytes);
    PyObject *workspace = bytes ? borrow(self, context, like, views->dtype, bytes) : NULL;
    int64_t failures = 0;
    if (status == TW_OK && !PyErr_Occurred()) {
        PyThreadState *saved = PyEval_SaveThread();
        status = run_table_call(context, &what, views, NULL);
        if (status == TW_OK && info)
            status =
                tw_count_failures(context, info->data, element_count(info, info->rank), &failures);
        PyEval_RestoreThread(saved);
    }
    const bool ok = !PyErr_Occurred() && status != TW_ERROR_ARGUMENT &&
                    check_status(context, status) && !failures;
    if (workspace)
        tw_context_set_workspace(context, NULL, 0);
    Py_XDECREF(workspace);
    return ok;
}

static PyObject *results_of(PyObject *places, PyObject *const *tensors) {
    if (!PyTuple_Check(places))
        return Py_NewRef(tensors[PyLong_AsLong(places)]);
    PyObject *results = PyTuple_New(PyTuple_Size(places));
    for (int i = 0; results && i < PyTuple_Size(places); ++i)
        PyTuple_SetItem(results, i, Py_NewRef(tensors[number(places, i)]));
    return results;
}

static PyObject *run_prepared(PyObject *self, PyObject *call, const arguments *all) {
    PyObject *context = current_context(self, all->device), *tensors[TW_MAX_OPERANDS] = {0};
    tw_view views[TW_MAX_OPERANDS];
    PyObject *results = context && take_operands(self, call, all, tensors, views) &&
                                launch(self, call, context_of(context), tensors[0], views)
                            ? results_of(item(call, RESULTS), tensors)
                            : NULL;
    for (int i = 0; i < TW_MAX_OPERANDS; ++i)
        Py_XDECREF(tensors[i]);
    Py_XDECREF(context);
    return results;
}

static bool count(PyObject *counters, PyObject *label) {
    bool ok = true;
    for (Py_ssize_t i = 0; ok && i < PyList_Size(counters); ++i) {
        PyObject *counter = PyList_GetItem(counters, i), *old = PyDict_GetItem(counter, label);
        PyObject *calls = PyLong_FromLongLong(old ? PyLong_AsLongLong(old) + 1 : 1);
        ok = calls && PyDict_SetItem(counter, label, calls) == 0;
        Py_XDECREF(calls);
    }
    return ok;
}

static PyObject *serve(PyObject *self, PyObject *given, PyObject *options) {
    arguments all;
    if (!read_arguments(self, &all, given, options)) {
        return clear(PyExc_Exception) ? PyObject_Call(item(self, UNREADABLE), given, options)
                                      : NULL;
    }
    PyObject *way = chosen_for(self, &all, given, options);
    PyObject *result = !way || way == Py_None ? NULL
                       : PyTuple_Check(way)   ? run_prepared(self, way, &all)
                                              : PyObject_Call(way, given, options);
    Py_XDECREF(way);
    if (result && !count(item(self, COUNTERS), item(self, LABEL)))
        Py_CLEAR(result);
    return result || !clear(item(self, DECLINED))
               ? result
               : PyObject_Call(item(self, OTHERWISE), given, options);
}

PyObject *by_signature(PyObject *module, PyObject *description) {
    (void)module;
    static PyMethodDef function = {"serve", (PyCFunction)(void (*)(void))serve,
                                   METH_VARARGS | METH_KEYWORDS, NULL};
    TORCH_DISPATCH = PyUnicode_InternFromString("__torch_dispatch__");
    IS_NEG = PyUnicode_InternFromString("is_neg");
    IS_CONJ = PyUnicode_InternFromString("is_conj");
    CONTEXTS = PyUnicode_InternFromString("contexts");
    return PyErr_Occurred() ? NULL : PyCFunction_New(&function, description);
}
