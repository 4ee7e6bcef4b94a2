/* Context: a tw_context as a Python object. */
#include "native.h"

#include "core/internal.h"

enum { WORKSPACE_ALIGNMENT = 64 };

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

bool succeeded(PyObject *self, PyThreadState *saved, tw_status status) {
    PyEval_RestoreThread(saved);
    return check_status(context_of(self), status);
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
    } else if (device == TW_CPU) {
        PyErr_SetString(PyExc_RuntimeError, TWI_NO_CPU_KERNELS);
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

bool lend_workspace(tw_context *context, PyObject *source) {
    tw_view memory;
    const int64_t bytes = read_view(source, true, &memory);
    const int64_t skipped = (int64_t)(-(uintptr_t)memory.data % WORKSPACE_ALIGNMENT);
    return bytes >= 0 &&
           check_status(context, bytes > skipped ? tw_context_set_workspace(
                                                       context, (char *)memory.data + skipped,
                                                       (size_t)(bytes - skipped))
                                                 : tw_context_set_workspace(context, NULL, 0));
}

static PyObject *set_workspace(PyObject *self, PyObject *source) {
    return lend_workspace(context_of(self), source) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *set_threads(PyObject *self, PyObject *arguments) {
    int threads;
    if (!PyArg_ParseTuple(arguments, "i", &threads))
        return NULL;
    return none_or_raise(self, tw_context_set_threads(context_of(self), threads));
}

/* Between two dense arrays of one size and type. It waits. */
static PyObject *copy(PyObject *self, PyObject *arguments) {
    PyObject *destination;
    tw_view to, from;
    if (!PyArg_ParseTuple(arguments, "OO&", &destination, to_view, &from))
        return NULL;
    const int64_t bytes = read_view(destination, true, &to);
    if (bytes < 0)
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    const tw_status status = tw_copy(context_of(self), to.data, from.data, (size_t)bytes);
    return none_if_succeeded(self, saved,
                             status ? status : tw_context_synchronize(context_of(self)));
}

static PyObject *synchronize(PyObject *self, PyObject *unused) {
    (void)unused;
    PyThreadState *saved = PyEval_SaveThread();
    const tw_status status = tw_context_synchronize(context_of(self));
    PyEval_RestoreThread(saved);
    return none_or_raise(self, status);
}

static const char EVENT[] = "tilework.event";

static void destroy_event(PyObject *capsule) {
    tw_internal_destroy_event(PyCapsule_GetPointer(capsule, EVENT));
}

static PyObject *record_event(PyObject *self, PyObject *unused) {
    (void)unused;
    void *made;
    const tw_status status = tw_internal_record_event(context_of(self), &made);
    if (!made)
        return none_or_raise(self, status);
    PyObject *capsule =
        check_status(context_of(self), status) ? PyCapsule_New(made, EVENT, destroy_event) : NULL;
    if (!capsule)
        tw_internal_destroy_event(made);
    return capsule;
}

PyObject *has_passed(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule;
    int waits;
    void *own = PyArg_ParseTuple(arguments, "Op", &capsule, &waits)
                    ? PyCapsule_GetPointer(capsule, EVENT)
                    : NULL;
    if (!own)
        return NULL;
    PyThreadState *saved = waits ? PyEval_SaveThread() : NULL;
    const int passed = tw_internal_has_passed(own, waits);
    if (saved)
        PyEval_RestoreThread(saved);
    return PyBool_FromLong(passed);
}

static PyObject *force_kernel(PyObject *self, PyObject *arguments) {
    const char *family, *name;
    if (!PyArg_ParseTuple(arguments, "zz", &family, &name))
        return NULL;
    if (!name || strcmp(name, "unguarded") != 0)
        return none_or_raise(self, tw_context_force_kernel(context_of(self), family, name));
    tw_internal_force_unguarded(context_of(self));
    return Py_NewRef(Py_None);
}

static PyObject *force_isa(PyObject *self, PyObject *arguments) {
    const char *isa;
    return PyArg_ParseTuple(arguments, "z", &isa)
               ? none_or_raise(self, tw_internal_force_isa(context_of(self), isa))
               : NULL;
}

static PyObject *last_kernel(PyObject *self, PyObject *unused) {
    (void)unused;
    const tw_kernel found = tw_context_last_kernel(context_of(self));
    return Py_BuildValue("zz", found.family, found.name);
}

static PyMethodDef methods[] = {
    {"run", (PyCFunction)(void (*)(void))batched_run, METH_FASTCALL, NULL},
    {"result_shapes", batched_shapes, METH_VARARGS, NULL},
    {"multiply", (PyCFunction)(void (*)(void))multiply_arrays, METH_FASTCALL, NULL},
    {"program_create", program_create, METH_O, NULL},
    {"program_workspace", program_workspace, METH_VARARGS, NULL},
    {"program_explain", program_explain, METH_VARARGS, NULL},
    {"program_run", program_run, METH_VARARGS, NULL},
    {"set_workspace", set_workspace, METH_O, NULL},
    {"synchronize", synchronize, METH_NOARGS, NULL},
    {"record_event", record_event, METH_NOARGS, NULL},
    {"force_kernel", force_kernel, METH_VARARGS, NULL},
    {"force_isa", force_isa, METH_VARARGS, NULL},
    {"last_kernel", last_kernel, METH_NOARGS, NULL},
    {"set_threads", set_threads, METH_VARARGS, NULL},
    {"copy", copy, METH_VARARGS, NULL},
    {"sparse_check", sparse_check, METH_VARARGS, NULL},
    {"sparse_convert", sparse_convert, METH_VARARGS, NULL},
    {"sparse_from_dense", sparse_from_dense, METH_VARARGS, NULL},
    {"sparse_move", sparse_move, METH_VARARGS, NULL},
    {"sparse_add", sparse_add, METH_VARARGS, NULL},
    {"sparse_multiply", sparse_multiply, METH_VARARGS, NULL},
    {"sparse_copy_values", sparse_copy_values, METH_VARARGS, NULL},
    {"sparse_transpose", sparse_transpose, METH_VARARGS, NULL},
    {"sparse_rows", sparse_rows, METH_VARARGS, NULL},
    {"sparse_multiply_dense", (PyCFunction)(void (*)(void))sparse_multiply_dense, METH_FASTCALL,
     NULL},
    {"sparse_count_workspace", sparse_count_workspace, METH_VARARGS, NULL},
    {"sparse_count", sparse_count, METH_VARARGS, NULL},
    {"sparse_fill", sparse_fill, METH_VARARGS, NULL},
    {"sparse_write_dense", sparse_write_dense, METH_VARARGS, NULL},
    {"sparse_save", sparse_save, METH_VARARGS, NULL},
    {"sizes_create", sizes_create, METH_O, NULL},
    {"ragged_run", ragged_run, METH_VARARGS, NULL},
    {"sparse_ragged_blocks", sparse_ragged_blocks, METH_VARARGS, NULL},
    {"bits_convert", bits_convert, METH_VARARGS, NULL},
    {"bits_multiply", bits_multiply, METH_VARARGS, NULL},
    {"boolean_workspace", boolean_workspace, METH_VARARGS, NULL},
    {"graph_from_arrays", graph_from_arrays, METH_VARARGS, NULL},
    {"graph_from_sparse", graph_from_sparse, METH_VARARGS, NULL},
    {"graph_from_dense", graph_from_dense, METH_VARARGS, NULL},
    {"graph_copy", graph_copy, METH_VARARGS, NULL},
    {"graph_arrays", graph_arrays, METH_VARARGS, NULL},
    {"graph_components", graph_components, METH_VARARGS, NULL},
    {"graph_condense", graph_condense, METH_VARARGS, NULL},
    {"graph_mutual", graph_mutual, METH_VARARGS, NULL},
    {"closure_create", closure_create, METH_VARARGS, NULL},
    {"closure_count", closure_count, METH_VARARGS, NULL},
    {"closure_reaches", closure_reaches, METH_VARARGS, NULL},
    {"closure_pairs", closure_pairs, METH_VARARGS, NULL},
    {"closure_rows", closure_rows, METH_VARARGS, NULL},
    {0}};

static PyType_Slot slots[] = {
    {Py_tp_new, (void *)create}, {Py_tp_dealloc, (void *)destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec CONTEXT_SPEC = {"tilework._native.Context", sizeof(context_object), 0,
                            Py_TPFLAGS_DEFAULT, slots};
