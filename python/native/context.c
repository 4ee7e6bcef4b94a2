/* Context: a tw_context, with the library's calls as methods. They release the GIL. */
#include "native.h"

#include "core/internal.h"

typedef struct context_object {
    PyObject base;
    tw_context *context;
} context_object;

static tw_context *context_of(PyObject *self) { return ((context_object *)self)->context; }

bool check_status(const tw_context *context, tw_status status) {
    if (status != TW_OK)
        PyErr_SetString(status == TW_ERROR_ARGUMENT ? PyExc_ValueError
                        : status == TW_ERROR_MEMORY ? PyExc_MemoryError
                                                    : PyExc_RuntimeError,
                        tw_context_message(context));
    return status == TW_OK;
}

static PyObject *none_or_raise(PyObject *self, tw_status status) {
    return check_status(context_of(self), status) ? Py_NewRef(Py_None) : NULL;
}

tw_context *open_context(int device, void *stream) {
    tw_context *context;
    const char *reason = "it is absent, or older than compute capability 8.0";
    const tw_status status = tw_context_create(device, &context);
    if (status == TW_OK) {
        tw_context_set_stream(context, stream);
        tw_internal_trust_pointers(context);
    } else if (status == TW_ERROR_MEMORY) {
        PyErr_NoMemory();
    } else {
        tw_gpu_count(&reason);
        PyErr_Format(PyExc_RuntimeError, "tilework cannot use cuda:%d: %s", device, reason);
    }
    return context;
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    int device;
    PyObject *stream;
    if (!PyArg_ParseTuple(arguments, "iO!", &device, &PyLong_Type, &stream))
        return NULL;
    tw_context *context = open_context(device, PyLong_AsVoidPtr(stream));
    context_object *self = context ? PyObject_New(context_object, type) : NULL;
    if (self)
        self->context = context;
    else
        tw_context_destroy(context);
    return (PyObject *)self;
}

static void destroy(PyObject *self) {
    tw_context_destroy(context_of(self));
    free_instance(self);
}

enum { A, B, OUT, INFO, OPERANDS };

static int64_t element_count(const tw_view *view, int axes) {
    int64_t count = 1;
    for (int axis = 0; axis < axes; ++axis)
        count *= view->shape[axis];
    return count;
}

static size_t bytes_of(const tw_view *view) {
    return (size_t)element_count(view, view->rank) * tw_dtype_size(view->dtype);
}

typedef struct request {
    operand operands[OPERANDS];
    int upper, factored, vectors, waits;
} request;

static tw_status call_cholesky(tw_context *context, const request *r, int32_t *info) {
    const tw_view a = r->operands[A].view, b = r->operands[B].view, out = r->operands[OUT].view;
    const tw_triangle triangle = r->upper ? TW_UPPER : TW_LOWER;
    if (b.rank == 0)
        return tw_cholesky(context, a, out, triangle, info);
    return (r->factored ? tw_cholesky_solve_factored : tw_cholesky_solve)(context, a, b, out,
                                                                          triangle, info);
}

/* Without an info array, the statuses go to the host; the package sees that they fit. */
static tw_status run(tw_context *context, const request *r, int64_t *failures) {
    const tw_view *out = &r->operands[OUT].view;
    const int64_t count = element_count(out, out->rank - 2);
    const bool to_host = r->operands[INFO].view.dtype == 0;
    int32_t *info = r->operands[INFO].view.data;
    tw_status status = to_host ? tw_internal_host_statuses(context, &info) : TW_OK;
    if (status == TW_OK)
        status = call_cholesky(context, r, info);
    if (status != TW_OK || !r->waits)
        return status;
    if (!to_host)
        return tw_count_failures(context, info, count, failures);
    status = tw_context_synchronize(context);
    for (int64_t m = 0; m < count; ++m)
        *failures += info[m] != 0;
    return status;
}

static PyObject *cholesky(PyObject *self, PyObject *arguments) {
    PyObject *sources[OPERANDS];
    request r;
    int threads, held = 0;
    if (!PyArg_ParseTuple(arguments, "OOOOppppi", &sources[A], &sources[B], &sources[OUT],
                          &sources[INFO], &r.upper, &r.factored, &r.vectors, &r.waits, &threads))
        return NULL;
    tw_context *context = context_of(self);
    bool ok = check_status(context, tw_context_set_threads(context, threads));
    for (; ok && held < OPERANDS; ++held)
        ok = operand_borrow(sources[held], held >= OUT, r.vectors && (held == B || held == OUT),
                            &r.operands[held]);
    int64_t failures = 0;
    if (ok) {
        PyThreadState *saved = PyEval_SaveThread();
        const tw_status status = run(context, &r, &failures);
        PyEval_RestoreThread(saved);
        ok = check_status(context, status);
    }
    while (held > 0)
        operand_release(&r.operands[--held]);
    return ok ? PyLong_FromLongLong(failures) : NULL;
}

static PyObject *copy_host_statuses(PyObject *self, PyObject *destination) {
    tw_context *context = context_of(self);
    operand info;
    int32_t *statuses;
    const bool ok =
        operand_borrow(destination, true, false, &info) &&
        check_status(context, tw_internal_host_statuses(context, &statuses)) &&
        check_status(context, tw_copy(context, info.view.data, statuses, bytes_of(&info.view)));
    operand_release(&info);
    return ok ? none_or_raise(self, tw_context_synchronize(context)) : NULL;
}

static PyObject *cholesky_workspace(PyObject *self, PyObject *arguments) {
    int item_size;
    long long batch, n;
    size_t bytes;
    if (!PyArg_ParseTuple(arguments, "iLL", &item_size, &batch, &n))
        return NULL;
    const tw_dtype dtype = twi_float_dtype(item_size);
    const tw_status status = tw_cholesky_workspace(context_of(self), dtype, batch, n, &bytes);
    return check_status(context_of(self), status) ? PyLong_FromSize_t(bytes) : NULL;
}

static PyObject *set_workspace(PyObject *self, PyObject *source) {
    operand memory;
    const bool ok = operand_borrow(source, true, false, &memory);
    const size_t bytes = bytes_of(&memory.view);
    operand_release(&memory);
    return ok ? none_or_raise(self,
                              tw_context_set_workspace(context_of(self), memory.view.data, bytes))
              : NULL;
}

static PyObject *synchronize(PyObject *self, PyObject *unused) {
    (void)unused;
    PyThreadState *saved = PyEval_SaveThread();
    const tw_status status = tw_context_synchronize(context_of(self));
    PyEval_RestoreThread(saved);
    return none_or_raise(self, status);
}

static PyObject *is_idle(PyObject *self, PyObject *unused) {
    (void)unused;
    return PyBool_FromLong(tw_internal_is_idle(context_of(self)));
}

static PyObject *force_kernel(PyObject *self, PyObject *arguments) {
    const char *kernel, *isa;
    if (!PyArg_ParseTuple(arguments, "zz", &kernel, &isa))
        return NULL;
    return none_or_raise(self, tw_internal_force_kernel(context_of(self), kernel, isa));
}

static PyObject *cholesky_kernel(PyObject *self, PyObject *arguments) {
    int item_size;
    long long n;
    if (!PyArg_ParseTuple(arguments, "iL", &item_size, &n))
        return NULL;
    const tw_dtype dtype = twi_float_dtype(item_size);
    return Py_BuildValue("z", tw_internal_cholesky_kernel(context_of(self), dtype, n));
}

static PyMethodDef methods[] = {{"cholesky", cholesky, METH_VARARGS, NULL},
                                {"cholesky_workspace", cholesky_workspace, METH_VARARGS, NULL},
                                {"copy_host_statuses", copy_host_statuses, METH_O, NULL},
                                {"set_workspace", set_workspace, METH_O, NULL},
                                {"synchronize", synchronize, METH_NOARGS, NULL},
                                {"is_idle", is_idle, METH_NOARGS, NULL},
                                {"force_kernel", force_kernel, METH_VARARGS, NULL},
                                {"cholesky_kernel", cholesky_kernel, METH_VARARGS, NULL},
                                {0}};

static PyType_Slot slots[] = {
    {Py_tp_new, (void *)create}, {Py_tp_dealloc, (void *)destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec CONTEXT_SPEC = {"tilework._native.Context", sizeof(context_object), 0,
                            Py_TPFLAGS_DEFAULT, slots};
