/* Views of Python arrays. */
#include "native.h"

#include <dlpack/dlpack.h>

#include "core/numbers.h"

static bool refuse(const char *cause) {
    PyErr_SetString(PyExc_ValueError, cause);
    return false;
}

static bool set_rank(tw_view *view, Py_ssize_t rank) {
    view->rank = (int32_t)rank;
    return rank <= TW_MAX_RANK ||
           refuse("arrays may have at most 6 batch axes; reshape to merge some");
}

/* A view, and the width of its elements even if the library lacks their type. */
typedef struct sized_view {
    tw_view *view;
    int64_t element;
} sized_view;

static void set_type(sized_view *x, char kind, int64_t bytes) {
    x->view->dtype = tw_dtype_find(kind, (size_t)bytes);
    x->element = bytes;
}

/* Turns strides that count `unit` bytes into strides that count elements. */
static bool rescale_strides(const sized_view *x, int64_t unit) {
    tw_view *view = x->view;
    for (int axis = 0; axis < view->rank && x->element > 0; ++axis) {
        const int64_t bytes = view->strides[axis] * unit;
        view->strides[axis] = bytes / x->element;
        if (view->shape[axis] > 1 && view->strides[axis] * x->element != bytes)
            return refuse("an array's strides are not whole elements; pass a copy");
    }
    return true;
}

int read_sizes(PyObject *sequence, int64_t *sizes) {
    tw_view ranked;
    const Py_ssize_t count = PyTuple_Size(sequence);
    if (count < 0 || !set_rank(&ranked, count))
        return -1;
    for (Py_ssize_t i = 0; i < count; ++i)
        sizes[i] = PyLong_AsLongLong(PyTuple_GetItem(sequence, i));
    return PyErr_Occurred() ? -1 : (int)count;
}

static bool from_tuple(PyObject *source, sized_view *x) {
    tw_view *view = x->view;
    PyObject *address, *shape, *strides;
    int kind;
    Py_ssize_t item_size, unit;
    if (!PyArg_ParseTuple(source, "OCnOOn", &address, &kind, &item_size, &shape, &strides, &unit))
        return false;
    view->data = PyLong_AsVoidPtr(address);
    set_type(x, (char)kind, item_size);
    view->rank = read_sizes(shape, view->shape);
    return view->rank >= 0 && read_sizes(strides, view->strides) >= 0 && rescale_strides(x, unit);
}

static bool from_tensor(const DLTensor *tensor, sized_view *x) {
    static const char KINDS[UINT8_MAX + 1] = {
        [kDLInt] = 'i', [kDLUInt] = 'u', [kDLFloat] = 'f', [kDLComplex] = 'c', [kDLBool] = 'b'};
    tw_view *view = x->view;
    if (!set_rank(view, tensor->ndim))
        return false;
    view->data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    set_type(x, KINDS[tensor->dtype.code], tensor->dtype.bits / 8);
    int64_t dense = 1;
    for (int axis = view->rank - 1; axis >= 0; dense *= view->shape[axis--]) {
        view->shape[axis] = tensor->shape[axis];
        view->strides[axis] = tensor->strides ? tensor->strides[axis] : dense;
    }
    return true;
}

/* The capsule is not consumed: it keeps the array alive for as long as the package keeps it. */
static bool from_capsule(PyObject *capsule, bool writes, sized_view *x) {
    if (!PyCapsule_IsValid(capsule, "dltensor_versioned")) {
        const DLManagedTensor *managed = PyCapsule_GetPointer(capsule, "dltensor");
        return managed && from_tensor(&managed->dl_tensor, x);
    }
    const DLManagedTensorVersioned *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (managed->version.major != DLPACK_MAJOR_VERSION)
        return refuse("the array uses an unknown version of DLPack");
    if (writes && managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY)
        return refuse("out is read-only");
    return from_tensor(&managed->dl_tensor, x);
}

/* NULL unless the capsule holds a table of DLPack's C functions that we can use. */
static const DLPackExchangeAPI *exchange_table(PyObject *capsule) {
    static const char NAME[] = "dlpack_exchange_api";
    const DLPackExchangeAPI *table =
        PyCapsule_IsValid(capsule, NAME) ? PyCapsule_GetPointer(capsule, NAME) : NULL;
    return table && table->header.version.major == DLPACK_MAJOR_VERSION &&
                   table->dltensor_from_py_object_no_sync
               ? table
               : NULL;
}

PyObject *can_exchange(PyObject *module, PyObject *capsule) {
    (void)module;
    return PyBool_FromLong(exchange_table(capsule) != NULL);
}

static bool exchange(PyObject *capsule, PyObject *array, DLTensor *tensor) {
    const DLPackExchangeAPI *table = exchange_table(capsule);
    return table ? table->dltensor_from_py_object_no_sync(array, tensor) == 0
                 : refuse("the array uses an unknown version of DLPack");
}

static bool from_exchange(PyObject *pair, sized_view *x) {
    DLTensor tensor;
    return exchange(PyTuple_GetItem(pair, 0), PyTuple_GetItem(pair, 1), &tensor) &&
           from_tensor(&tensor, x);
}

bool read_exchanged(PyObject *capsule, PyObject *array, tw_view *view, int *device) {
    DLTensor tensor;
    *view = (tw_view){0};
    if (!exchange(capsule, array, &tensor) || !from_tensor(&tensor, &(sized_view){view, 0}))
        return false;
    const DLDeviceType kind = tensor.device.device_type;
    *device = kind == kDLCUDA ? tensor.device.device_id : TW_CPU;
    return kind == kDLCUDA || kind == kDLCPU || refuse("an array is on no CPU or CUDA device");
}

bool read_stream(PyObject *capsule, int device, void **stream) {
    const DLPackExchangeAPI *table = exchange_table(capsule);
    return table && table->current_work_stream(kDLCUDA, device, stream) == 0;
}

/* From a format of the struct module, or 0 for another byte order or type. */
static char kind_of_format(const char *format) {
    const char own_order = PY_LITTLE_ENDIAN ? '<' : '>';
    const char code = format[*format == '=' || *format == own_order];
    return strchr("fd", code)      ? 'f'
           : code == 'Z'           ? 'c'
           : strchr("bhilq", code) ? 'i'
           : strchr("BHILQ", code) ? 'u'
           : code == '?'           ? 'b'
                                   : 0;
}

static bool from_buffer(PyObject *source, bool writes, sized_view *x) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(source, &buffer, PyBUF_RECORDS_RO) != 0)
        return false;
    const bool ok = set_rank(x->view, buffer.ndim) &&
                    (!writes || !buffer.readonly || refuse("out is read-only"));
    x->view->data = buffer.buf;
    set_type(x, kind_of_format(buffer.format), buffer.itemsize);
    for (int axis = 0; ok && axis < buffer.ndim; ++axis) {
        x->view->shape[axis] = buffer.shape[axis];
        x->view->strides[axis] = buffer.strides[axis];
    }
    PyBuffer_Release(&buffer);
    return ok && rescale_strides(x, 1);
}

int64_t read_view(PyObject *source, bool writes, tw_view *view) {
    sized_view x = {view, 0};
    *view = (tw_view){0};
    const bool ok = source == Py_None ||
                    (PyTuple_CheckExact(source)
                         ? (PyTuple_Size(source) == 2 ? from_exchange : from_tuple)(source, &x)
                     : PyCapsule_CheckExact(source) ? from_capsule(source, writes, &x)
                                                    : from_buffer(source, writes, &x));
    return ok ? twi_product(x.element, element_count(view, view->rank)) : -1;
}

PyObject *has_whole_strides(PyObject *module, PyObject *array) {
    (void)module;
    Py_buffer buffer;
    if (PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES) != 0)
        return NULL;
    bool is_whole = true;
    for (int axis = 0; axis < buffer.ndim; ++axis)
        is_whole &= buffer.shape[axis] <= 1 || buffer.strides[axis] % buffer.itemsize == 0;
    PyBuffer_Release(&buffer);
    return PyBool_FromLong(is_whole);
}

int to_view(PyObject *source, void *view) { return read_view(source, false, view) >= 0; }

int to_pointer(PyObject *source, void *pointer) {
    tw_view view;
    const int ok = to_view(source, &view);
    *(void **)pointer = view.data;
    return ok;
}

int to_bsr(PyObject *source, void *result) {
    tw_bsr *arrays = result;
    int dtype;
    long long rows, cols, blocks;
    if (!PyArg_ParseTuple(source, "iiLLLO&O&O&", &dtype, &arrays->block_size, &rows, &cols, &blocks,
                          to_pointer, &arrays->indptr, to_pointer, &arrays->indices, to_pointer,
                          &arrays->values))
        return 0;
    arrays->dtype = (tw_dtype)dtype;
    arrays->rows = rows;
    arrays->cols = cols;
    arrays->blocks = blocks;
    return 1;
}
