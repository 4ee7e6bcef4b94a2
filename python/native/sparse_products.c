/* The methods of Context for products of sparse matrices whose results the caller's library holds.
 * They release the GIL. */
#include "call.h"

#include "core/internal.h"
#include "sparse/bsr.h"

/* A tuple of A, B, C and the count's findings. */
static int to_factors(PyObject *source, void *result) {
    twi_factors *job = result;
    return PyArg_ParseTuple(source, "O&O&O&(iii)", to_bsr, &job->a, to_bsr, &job->b, to_bsr,
                            &job->c, &job->found.longest_a, &job->found.longest_c,
                            &job->found.has_heavy_rows);
}

/* Takes the GIL and the workspace back. */
static bool finish(PyObject *self, PyThreadState *saved, tw_status status) {
    const bool ok = succeeded(self, saved, status);
    tw_context_set_workspace(context_of(self), NULL, 0);
    return ok;
}

PyObject *sparse_count_workspace(PyObject *self, PyObject *arguments) {
    tw_bsr a, b;
    if (!PyArg_ParseTuple(arguments, "O&O&", to_bsr, &a, to_bsr, &b))
        return NULL;
    return PyLong_FromSize_t(tw_internal_sparse_count_workspace(context_of(self), a, b));
}

PyObject *sparse_count(PyObject *self, PyObject *arguments) {
    twi_factors job;
    tw_sparse_work work;
    PyObject *workspace;
    int path;
    if (!PyArg_ParseTuple(arguments, "O&Oi", to_factors, &job, &workspace, &path) ||
        !lend_workspace(context_of(self), workspace))
        return NULL;
    PyThreadState *saved = PyEval_SaveThread();
    if (!finish(self, saved,
                tw_internal_sparse_count(context_of(self), &job, (tw_sparse_path)path, &work)))
        return NULL;
    return Py_BuildValue("LLKis(iii)", (long long)work.products, (long long)work.blocks,
                         (unsigned long long)work.workspace_bytes, (int)work.path, work.rule,
                         job.found.longest_a, job.found.longest_c, job.found.has_heavy_rows);
}

/* Writes C's indices if `lists`, and its values if it has any. A product that does both leaves out
 * integer blocks of zeros. It gives the number of blocks. */
PyObject *sparse_fill(PyObject *self, PyObject *arguments) {
    twi_factors job;
    PyObject *workspace;
    int path, lists;
    if (!PyArg_ParseTuple(arguments, "O&Oip", to_factors, &job, &workspace, &path, &lists) ||
        !lend_workspace(context_of(self), workspace))
        return NULL;
    int64_t kept = job.c.blocks;
    PyThreadState *saved = PyEval_SaveThread();
    tw_status status = lists ? tw_internal_sparse_indices(context_of(self), &job) : TW_OK;
    if (status == TW_OK && job.c.values)
        status = tw_internal_sparse_values(context_of(self), job, (tw_sparse_path)path,
                                           lists ? &kept : NULL);
    return finish(self, saved, status) ? PyLong_FromLongLong(kept) : NULL;
}

/* The addresses of a pattern, and with `positions` of its transpose too. */
typedef struct spmm_patterns {
    tw_bsr a, transposed;
    uint32_t *positions;
} spmm_patterns;

/* Reading the arrays anew would take longer than a small product. The caller keeps them alive. */
PyObject *sparse_patterns(PyObject *module, PyObject *arguments) {
    (void)module;
    spmm_patterns read = {0};
    return PyArg_ParseTuple(arguments, "O&|O&O&", to_bsr, &read.a, to_bsr, &read.transposed,
                            to_pointer, &read.positions)
               ? PyBytes_FromStringAndSize((const char *)&read, sizeof read)
               : NULL;
}

static bool multiply(array_call *call, const spmm_patterns *read, PyObject *out) {
    tw_context *context = context_of(call->self);
    const tw_bsr *used = read->positions ? &read->transposed : &read->a;
    tw_view *x = call->views, *y = x + 1;
    *y = (tw_view){
        .dtype = twi_result_dtype(x->dtype), .rank = x->rank, .shape = {used->rows, x->shape[1]}};
    if (!take_output(call, 1, out) ||
        (borrows_workspace(call) &&
         !borrow_workspace(
             call, tw_internal_sparse_dense_workspace(context, used, as_column(*x).shape[1]))))
        return false;
    PyThreadState *saved = PyEval_SaveThread();
    return succeeded(
               call->self, saved,
               tw_internal_sparse_multiply_dense(context, &read->a, read->positions ? used : NULL,
                                                 read->positions, as_column(*x), as_column(*y))) &&
           keep_alive(call);
}

/* The arguments are in _native.pyi. It gives None unless x can be read as it is, and fits the
 * matrix in type and shape. */
PyObject *sparse_multiply_dense(PyObject *self, PyObject *const *arguments, Py_ssize_t count) {
    enum { LIBRARY, THREADS, PATTERNS, VALUES, X, OUT, KEPT };
    spmm_patterns read;
    tw_view values;
    memcpy(&read, PyBytes_AsString(arguments[PATTERNS]), sizeof read);
    if (read_view(arguments[VALUES], false, &values) < 0)
        return NULL;
    read.a.values = values.data;
    read.a.dtype = read.transposed.dtype = values.dtype;
    array_call call;
    PyObject *product = NULL;
    const tw_view *x = call.views;
    if (!begin_call(&call, self, arguments[LIBRARY], arguments[THREADS]) ||
        !take_input(&call, arguments[X]) || x->dtype != values.dtype || x->dtype == TW_U32 ||
        x->rank < 1 || x->rank > 2 || x->shape[0] != (read.positions ? read.a.rows : read.a.cols)) {
        if (call.library == Py_None)
            PyErr_Clear();
        product = PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
    } else {
        call.others = count > KEPT ? arguments[KEPT] : NULL;
        product = multiply(&call, &read, count > OUT ? arguments[OUT] : Py_None)
                      ? result_of(&call, 1)
                      : NULL;
    }
    end_call(&call);
    return product;
}
