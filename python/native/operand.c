/* Views of Python arrays. */
#include "native.h"

#include <dlpack/dlpack.h>

#include "core/internal.h"

static bool refuse(const char *cause) {
    PyErr_SetString(PyExc_ValueError, cause);
    return false;
}

/* Only the width is known here. */
static tw_dtype dtype_of_size(int64_t size) {
    return size == 1 ? TW_BOOL : size == sizeof(uint16_t) ? TW_U16 : twi_float_dtype(size);
}

static bool set_rank(tw_view *view, Py_ssize_t rank) {
    view->rank = (int32_t)rank;
    return rank <= TW_MAX_RANK ||
           refuse("arrays may have at most 6 batch axes; reshape to merge some");
}

/* Turns strides that count `unit` bytes into strides that count elements. */
static bool rescale_strides(tw_view *view, int64_t unit) {
    const int64_t element = (int64_t)tw_dtype_size(view->dtype);
    for (int axis = 0; axis < view->rank; ++axis) {
        if (view->shape[axis] > 1 && view->strides[axis] * unit % element != 0)
            return refuse("an array's strides are not whole elements; pass a copy");
        view->strides[axis] = view->strides[axis] * unit / element;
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

static bool from_tuple(PyObject *source, tw_view *view) {
    PyObject *address, *shape, *strides;
    Py_ssize_t item_size, unit;
    if (!PyArg_ParseTuple(source, "OnOOn", &address, &item_size, &shape, &strides, &unit))
        return false;
    view->data = PyLong_AsVoidPtr(address);
    view->dtype = dtype_of_size(item_size);
    view->rank = read_sizes(shape, view->shape);
    return view->rank >= 0 && read_sizes(strides, view->strides) >= 0 &&
           rescale_strides(view, unit);
}

static bool from_tensor(const DLTensor *tensor, tw_view *view) {
    if (!set_rank(view, tensor->ndim))
        return false;
    view->data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
    view->dtype = dtype_of_size(tensor->dtype.bits / 8);
    int64_t dense = 1;
    for (int axis = view->rank - 1; axis >= 0; dense *= view->shape[axis--]) {
        view->shape[axis] = tensor->shape[axis];
        view->strides[axis] = tensor->strides ? tensor->strides[axis] : dense;
    }
    return true;
}

/* The capsule is not consumed: it keeps the array alive for as long as the package keeps it. */
static bool from_capsule(PyObject *capsule, bool writes, tw_view *view) {
    if (!PyCapsule_IsValid(capsule, "dltensor_versioned")) {
        const DLManagedTensor *managed = PyCapsule_GetPointer(capsule, "dltensor");
        return managed && from_tensor(&managed->dl_tensor, view);
    }
    const DLManagedTensorVersioned *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (managed->version.major != DLPACK_MAJOR_VERSION)
        return refuse("the array uses an unknown version of DLPack");
    if (writes && managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY)
        return refuse("out is read-only");
    return from_tensor(&managed->dl_tensor, view);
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

static bool from_exchange(PyObject *pair, tw_view *view) {
    const DLPackExchangeAPI *table = exchange_table(PyTuple_GetItem(pair, 0));
    DLTensor tensor;
    if (!table)
        return refuse("the array uses an unknown version of DLPack");
    return table->dltensor_from_py_object_no_sync(PyTuple_GetItem(pair, 1), &tensor) == 0 &&
           from_tensor(&tensor, view);
}

static bool from_buffer(PyObject *source, bool writes, operand *borrowed) {
    Py_buffer *buffer = &borrowed->buffer;
    tw_view *view = &borrowed->view;
    if (PyObject_GetBuffer(source, buffer, PyBUF_STRIDES) != 0 || !set_rank(view, buffer->ndim))
        return false;
    if (writes && buffer->readonly)
        return refuse("out is read-only");
    view->data = buffer->buf;
    view->dtype = dtype_of_size(buffer->itemsize);
    for (int axis = 0; axis < view->rank; ++axis) {
        view->shape[axis] = buffer->shape[axis];
        view->strides[axis] = buffer->strides[axis];
    }
    return rescale_strides(view, 1);
}

bool operand_borrow(PyObject *source, bool writes, bool add_column_axis, operand *borrowed) {
    tw_view *view = &borrowed->view;
    *borrowed = (operand){0};
    if (source == Py_None)
        return true;
    bool ok;
    if (PyTuple_CheckExact(source))
        ok = PyTuple_Size(source) == 2 ? from_exchange(source, view) : from_tuple(source, view);
    else if (PyCapsule_CheckExact(source))
        ok = from_capsule(source, writes, view);
    else
        ok = from_buffer(source, writes, borrowed);
    if (!ok || !add_column_axis)
        return ok;
    if (!set_rank(view, view->rank + 1))
        return false;
    view->shape[view->rank - 1] = view->strides[view->rank - 1] = 1;
    return true;
}

void operand_release(operand *borrowed) {
    if (borrowed->buffer.obj)
        PyBuffer_Release(&borrowed->buffer);
}

int to_view(PyObject *source, void *view) {
    operand borrowed;
    const bool ok = operand_borrow(source, false, false, &borrowed);
    *(tw_view *)view = borrowed.view;
    operand_release(&borrowed);
    return ok;
}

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
