/* The methods of Context for sparse matrices. A matrix crosses as a tuple: its type's number, block
 * size, rows, columns and blocks, and then its three arrays. They release the GIL. */
#include "native.h"

#include "sparse/matrix.h"

PyObject *sparse_to_python(PyTypeObject *file_data, tw_sparse *matrix) {
    const tw_bsr arrays = tw_internal_sparse_release(matrix);
    return Py_BuildValue("iiLLNNN", (int)arrays.dtype, arrays.block_size, (long long)arrays.rows,
                         (long long)arrays.cols,
                         own_bytes(file_data, arrays.indptr, twi_indptr_bytes(&arrays)),
                         own_bytes(file_data, arrays.indices, twi_index_bytes(&arrays)),
                         own_bytes(file_data, arrays.values, twi_value_bytes(&arrays)));
}

static const char MADE[] = "tilework.sparse";

/* The capsule's context is the matrix, until sparse_move has taken it. */
static void destroy_made(PyObject *capsule) { tw_sparse_destroy(PyCapsule_GetContext(capsule)); }

/* A matrix on a GPU gives its sizes, its blocks and a capsule, so that the caller can make arrays.
 */
static PyObject *made(PyObject *self, PyThreadState *saved, tw_status status, tw_sparse *matrix) {
    if (!succeeded(self, saved, status))
        return NULL;
    if (tw_sparse_device(matrix) == TW_CPU)
        return sparse_to_python(*(PyTypeObject **)PyType_GetModuleState(Py_TYPE(self)), matrix);
    const tw_bsr own = tw_sparse_arrays(matrix);
    PyObject *capsule = PyCapsule_New(matrix, MADE, destroy_made);
    if (capsule)
        PyCapsule_SetContext(capsule, matrix);
    else
        tw_sparse_destroy(matrix);
    return Py_BuildValue("iiLLLN", (int)own.dtype, own.block_size, (long long)own.rows,
                         (long long)own.cols, (long long)own.blocks, capsule);
}

PyObject *sparse_move(PyObject *self, PyObject *arguments) {
    PyObject *capsule;
    tw_bsr to;
    if (!PyArg_ParseTuple(arguments, "OO&", &capsule, to_bsr, &to))
        return NULL;
    tw_sparse *matrix = PyCapsule_GetContext(capsule);
    PyCapsule_SetContext(capsule, NULL);
    PyThreadState *saved = PyEval_SaveThread();
    return none_if_succeeded(self, saved, tw_internal_sparse_move(context_of(self), matrix, to));
}

PyObject *sparse_check(PyObject *self, PyObject *arguments) {
    tw_bsr arrays;
    int checks_padding;
    bool sorted = false;
    if (!PyArg_ParseTuple(arguments, "O&p", to_bsr, &arrays, &checks_padding))
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    const tw_status status =
        tw_internal_sparse_check(context_of(self), arrays, checks_padding, &sorted);
    return succeeded(self, saved, status) ? PyBool_FromLong(sorted) : NULL;
}

/* As in _storage.py. For coordinates, indptr and indices are the rows and columns. */
typedef enum source_kind { BSR, CSR, COORDINATES, MATRIX, TRANSPOSE } source_kind;

static tw_status convert(tw_context *context, source_kind kind, tw_bsr from, tw_dtype dtype,
                         int block_size, tw_sparse **result) {
    if (kind == BSR)
        return tw_sparse_from_bsr(context, from, result);
    if (kind == CSR)
        return tw_sparse_from_csr(context, from.dtype, from.rows, from.cols, from.indptr,
                                  from.indices, from.values, block_size, result);
    if (kind == COORDINATES)
        return tw_sparse_from_coordinates(context, from.dtype, from.rows, from.cols, from.blocks,
                                          from.indptr, (void *)from.indices, from.values,
                                          block_size, result);
    const tw_sparse matrix = {from, tw_context_device(context), true};
    return kind == TRANSPOSE ? tw_sparse_transpose(context, &matrix, result)
                             : tw_sparse_convert(context, &matrix, dtype, block_size, result);
}

PyObject *sparse_convert(PyObject *self, PyObject *arguments) {
    tw_bsr from;
    int kind, dtype, block_size;
    tw_sparse *result = NULL;
    if (!PyArg_ParseTuple(arguments, "iO&ii", &kind, to_bsr, &from, &dtype, &block_size))
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    const tw_status status =
        convert(context_of(self), (source_kind)kind, from, (tw_dtype)dtype, block_size, &result);
    return made(self, saved, status, result);
}

PyObject *sparse_from_dense(PyObject *self, PyObject *arguments) {
    tw_view dense;
    int dtype, block_size;
    tw_sparse *result = NULL;
    if (!PyArg_ParseTuple(arguments, "O&ii", to_view, &dense, &dtype, &block_size))
        return NULL;
    dense.dtype = (tw_dtype)dtype;
    PyThreadState *saved = PyEval_SaveThread();
    const tw_status status = tw_sparse_from_dense(context_of(self), dense, block_size, &result);
    return made(self, saved, status, result);
}

/* alpha A + beta B. */
PyObject *sparse_add(PyObject *self, PyObject *arguments) {
    tw_context *context = context_of(self);
    double alpha, beta;
    tw_bsr left, right;
    if (!PyArg_ParseTuple(arguments, "dO&dO&", &alpha, to_bsr, &left, &beta, to_bsr, &right))
        return NULL;
    const int device = tw_context_device(context);
    tw_sparse *sum;
    PyThreadState *saved = PyEval_SaveThread();
    const tw_status status = tw_sparse_add(context, alpha, &(tw_sparse){left, device, true}, beta,
                                           &(tw_sparse){right, device, true}, &sum);
    return made(self, saved, status, sum);
}

/* A product on the host, in one call. */
PyObject *sparse_multiply(PyObject *self, PyObject *arguments) {
    tw_bsr a, b;
    int path;
    if (!PyArg_ParseTuple(arguments, "O&O&i", to_bsr, &a, to_bsr, &b, &path))
        return NULL;
    const tw_sparse_options options = {.size = sizeof options, .path = (tw_sparse_path)path};
    tw_sparse *product;
    PyThreadState *saved = PyEval_SaveThread();
    const tw_status status = tw_sparse_multiply(context_of(self), &(tw_sparse){a, TW_CPU, true},
                                                &(tw_sparse){b, TW_CPU, true}, &options, &product);
    return made(self, saved, status, product);
}

PyObject *sparse_copy_values(PyObject *self, PyObject *arguments) {
    tw_bsr from;
    double scale;
    int dtype;
    void *out;
    if (!PyArg_ParseTuple(arguments, "O&diO&", to_bsr, &from, &scale, &dtype, to_pointer, &out))
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    return none_if_succeeded(
        self, saved,
        tw_internal_sparse_copy_values(context_of(self), from, scale, (tw_dtype)dtype, out));
}

/* With positions, `to` has no values. */
PyObject *sparse_transpose(PyObject *self, PyObject *arguments) {
    tw_bsr from, to;
    uint32_t *positions;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", to_bsr, &from, to_bsr, &to, to_pointer, &positions))
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    return none_if_succeeded(self, saved,
                             tw_internal_sparse_transpose(context_of(self), from, to, positions));
}

/* The row of each entry of a matrix with blocks of 1. It waits. */
PyObject *sparse_rows(PyObject *self, PyObject *arguments) {
    tw_bsr csr;
    int32_t *rows;
    if (!PyArg_ParseTuple(arguments, "O&O&", to_bsr, &csr, to_pointer, &rows))
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    return none_if_succeeded(self, saved, tw_internal_sparse_rows(context_of(self), csr, rows));
}

/* Fills `out` with the diagonal, the matrix or its diagonal blocks, if it has 1, 2 or 3 axes. */
PyObject *sparse_write_dense(PyObject *self, PyObject *arguments) {
    tw_context *context = context_of(self);
    tw_sparse matrix = {.device = tw_context_device(context)};
    tw_view out;
    if (!PyArg_ParseTuple(arguments, "O&O&", to_bsr, &matrix.arrays, to_view, &out))
        return NULL;
    out.dtype = matrix.arrays.dtype;
    PyThreadState *saved = PyEval_SaveThread();
    return none_if_succeeded(self, saved,
                             out.rank == 1   ? tw_sparse_diagonal(context, &matrix, as_column(out))
                             : out.rank == 2 ? tw_sparse_to_dense(context, &matrix, out)
                                             : tw_sparse_diagonal_blocks(context, &matrix, out));
}

PyObject *sparse_save(PyObject *self, PyObject *arguments) {
    const char *path;
    tw_bsr arrays;
    tw_sparse *matrix;
    int threads;
    if (!PyArg_ParseTuple(arguments, "yO&i", &path, to_bsr, &arrays, &threads) ||
        !check_status(context_of(self), tw_internal_sparse_wrap(context_of(self), arrays, &matrix)))
        return NULL;
    PyObject *result = save_sparse_file(path, matrix, threads);
    tw_sparse_destroy(matrix);
    return result;
}
