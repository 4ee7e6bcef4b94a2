/* The methods of Context for matrices of mixed sizes. A plan of sizes crosses in a capsule that
 * owns it, and an operand as None or (an array, its type's number, its columns or TW_OWN_SIZE). */
#include "native.h"

#include "sparse/matrix.h"

static const char SIZES[] = "tilework.sizes";

static void destroy_sizes(PyObject *capsule) {
    tw_sizes_destroy(PyCapsule_GetPointer(capsule, SIZES));
}

static int to_sizes(PyObject *capsule, void *sizes) {
    return (*(tw_sizes **)sizes = PyCapsule_GetPointer(capsule, SIZES)) != NULL;
}

PyObject *sizes_create(PyObject *self, PyObject *source) {
    tw_view sizes;
    tw_sizes *plan;
    if (!to_view(source, &sizes))
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    if (!succeeded(self, saved,
                   tw_sizes_create(context_of(self), sizes.data, sizes.shape[0], &plan)))
        return NULL;
    PyObject *capsule = PyCapsule_New(plan, SIZES, destroy_sizes);
    if (!capsule)
        tw_sizes_destroy(plan);
    return capsule;
}

static bool read_operands(PyObject *given, const tw_sizes *sizes, tw_matrices *operands) {
    for (Py_ssize_t i = 0; i < twi_min(PyTuple_Size(given), TW_MAX_OPERANDS); ++i) {
        PyObject *operand = PyTuple_GetItem(given, i);
        void *data;
        int dtype;
        long long cols;
        if (operand == Py_None)
            continue;
        if (!PyArg_ParseTuple(operand, "O&iL", to_pointer, &data, &dtype, &cols))
            return false;
        operands[i] = tw_ragged(data, (tw_dtype)dtype, sizes, TW_OWN_SIZE, cols);
    }
    return true;
}

/* A row of the table, or with -1 a product. */
PyObject *ragged_run(PyObject *self, PyObject *arguments) {
    tw_context *context = context_of(self);
    tw_matrices x[TW_MAX_OPERANDS] = {0};
    tw_sizes *sizes;
    PyObject *given;
    int number, flags;
    double scalar;
    if (!PyArg_ParseTuple(arguments, "O&iidO!", to_sizes, &sizes, &number, &flags, &scalar,
                          &PyTuple_Type, &given) ||
        !read_operands(given, sizes, x))
        return NULL;
    const tw_gemm_options product = product_options(flags, scalar);
    const tw_options options = {sizeof options, (unsigned)flags, scalar};
    PyThreadState *saved = PyEval_SaveThread();
    return none_if_succeeded(self, saved,
                             number < 0
                                 ? tw_gemm_pointers(context, &product, x[0], x[1], x[2], NULL)
                                 : tw_run_pointers(context, tw_operation_at(number), &options, x));
}

PyObject *sparse_ragged_blocks(PyObject *self, PyObject *arguments) {
    tw_context *context = context_of(self);
    tw_sparse matrix = {.device = tw_context_device(context)};
    tw_sizes *sizes;
    void *blocks;
    if (!PyArg_ParseTuple(arguments, "O&O&O&", to_bsr, &matrix.arrays, to_sizes, &sizes, to_pointer,
                          &blocks))
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    return none_if_succeeded(self, saved, tw_sparse_ragged_blocks(context, &matrix, sizes, blocks));
}
