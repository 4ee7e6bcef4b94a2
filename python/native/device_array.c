/* DeviceArray: GPU memory of our own, handed over through DLPack. JAX needs it for results, since
 * its own arrays may never be written, and NumPy has none there. Work on it runs on the legacy
 * default stream. */
#include "native.h"

#include <dlpack/dlpack.h>
#include <stdlib.h>

#include "core/internal.h"
#include "core/numbers.h"

/* Holds no Python object, because the consumer may free it from any thread. */
typedef struct allocation {
    DLManagedTensor managed;
    tw_context *context;
    int64_t shape[TW_MAX_RANK], strides[TW_MAX_RANK];
} allocation;

typedef struct device_array {
    PyObject base;
    allocation *owned; /* NULL once it has been handed over */
    int device;
} device_array;

static void free_allocation(DLManagedTensor *managed) {
    allocation *memory = managed->manager_ctx;
    tw_free(memory->context, managed->dl_tensor.data);
    tw_context_destroy(memory->context);
    free(memory);
}

static bool allocate(allocation *memory, int device, PyObject *shape, DLDataType type) {
    const int rank = read_sizes(shape, memory->shape);
    memory->managed = (DLManagedTensor){.dl_tensor = {.device = {kDLCUDA, device},
                                                      .ndim = rank,
                                                      .dtype = type,
                                                      .shape = memory->shape,
                                                      .strides = memory->strides},
                                        .manager_ctx = memory,
                                        .deleter = free_allocation};
    memory->context = rank >= 0 ? open_context(device, NULL) : NULL;
    int64_t count = 1;
    for (int axis = rank - 1; axis >= 0; --axis) {
        memory->strides[axis] = count;
        count = twi_product(count, twi_max(memory->shape[axis], 1));
    }
    return memory->context &&
           check_status(memory->context,
                        tw_allocate(memory->context, (size_t)twi_product(count, type.bits / 8),
                                    &memory->managed.dl_tensor.data));
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    int device, item_size, kind;
    PyObject *shape;
    if (!PyArg_ParseTuple(arguments, "iOiC", &device, &shape, &item_size, &kind))
        return NULL;
    allocation *memory = calloc(1, sizeof *memory);
    if (!memory)
        return PyErr_NoMemory();
    const DLDataType element = {kind == 'f'   ? kDLFloat
                                : kind == 'c' ? kDLComplex
                                : kind == 'u' ? kDLUInt
                                : kind == 'b' ? kDLBool
                                              : kDLInt,
                                (uint8_t)(8 * item_size), 1};
    device_array *self =
        allocate(memory, device, shape, element) ? PyObject_New(device_array, type) : NULL;
    if (!self) {
        free_allocation(&memory->managed);
        return NULL;
    }
    self->owned = memory;
    self->device = device;
    return (PyObject *)self;
}

static void destroy(PyObject *self) {
    allocation *owned = ((device_array *)self)->owned;
    if (owned)
        free_allocation(&owned->managed);
    free_instance(self);
}

static allocation *still_owned(PyObject *self) {
    allocation *owned = ((device_array *)self)->owned;
    if (!owned)
        PyErr_SetString(PyExc_BufferError, "the array has already been handed over");
    return owned;
}

/* A capsule that owns nothing, for our own kernels to write through. */
static PyObject *lend(PyObject *self, PyObject *unused) {
    (void)unused;
    allocation *owned = still_owned(self);
    return owned ? PyCapsule_New(&owned->managed, "dltensor", NULL) : NULL;
}

static PyObject *address(PyObject *self, PyObject *unused) {
    (void)unused;
    allocation *owned = still_owned(self);
    return owned ? PyLong_FromVoidPtr(owned->managed.dl_tensor.data) : NULL;
}

static void drop_unconsumed(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor"))
        free_allocation(PyCapsule_GetPointer(capsule, "dltensor"));
}

static PyObject *hand_over(PyObject *self, PyObject *arguments, PyObject *keywords) {
    (void)arguments;
    allocation *owned = still_owned(self);
    if (!owned)
        return NULL;
    /* In DLPack, -1 asks for no ordering, and None and 1 name the stream that we used. */
    PyObject *stream = keywords ? PyDict_GetItemString(keywords, "stream") : NULL;
    if (stream && PyLong_Check(stream) && PyLong_AsLongLong(stream) > 1 &&
        !check_status(owned->context,
                      tw_internal_order_stream(owned->context, PyLong_AsVoidPtr(stream))))
        return NULL;
    PyObject *capsule = PyCapsule_New(&owned->managed, "dltensor", drop_unconsumed);
    if (capsule)
        ((device_array *)self)->owned = NULL;
    return capsule;
}

static PyObject *dlpack_device(PyObject *self, PyObject *unused) {
    (void)unused;
    return Py_BuildValue("ii", kDLCUDA, ((device_array *)self)->device);
}

static PyMethodDef methods[] = {
    {"address", address, METH_NOARGS, NULL},
    {"lend", lend, METH_NOARGS, NULL},
    {"__dlpack__", (PyCFunction)(void (*)(void))hand_over, METH_VARARGS | METH_KEYWORDS, NULL},
    {"__dlpack_device__", dlpack_device, METH_NOARGS, NULL},
    {0}};

static PyType_Slot slots[] = {
    {Py_tp_new, (void *)create}, {Py_tp_dealloc, (void *)destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec DEVICE_ARRAY_SPEC = {"tilework._native.DeviceArray", sizeof(device_array), 0,
                                 Py_TPFLAGS_DEFAULT, slots};
