/* Context.run and its relatives: the library's batched calls, by number. They release the GIL. */
#include "native.h"

#include "core/internal.h"

/* As in _operations.py. The Cholesky calls come first. */
typedef enum operation {
    CHOLESKY,
    CHOLESKY_SOLVE,
    CHOLESKY_SOLVE_FACTORED,
    CHOLESKY_INVERSE,
    LU,
    LU_SOLVE,
    LU_SOLVE_FACTORED,
    LU_INVERSE,
    DETERMINANT,
    LOG_DETERMINANT
} operation;

/* FIRST and SECOND are the permutations, or the signs and the logarithms. */
enum { A, B, OUT, INFO, FIRST, SECOND, OPERANDS };

typedef struct request {
    operand operands[OPERANDS];
    int operation;
    int option; /* the triangle, the pivoting, or whether to transpose */
    int vectors, waits;
} request;

static tw_status call(tw_context *context, const request *r, int32_t *info) {
    const tw_view a = r->operands[A].view, b = r->operands[B].view, out = r->operands[OUT].view;
    void *first = r->operands[FIRST].view.data, *second = r->operands[SECOND].view.data;
    const tw_triangle triangle = (tw_triangle)r->option;
    const tw_pivoting pivoting = (tw_pivoting)r->option;
    switch ((operation)r->operation) {
    case CHOLESKY:
        return tw_cholesky(context, a, out, triangle, info);
    case CHOLESKY_SOLVE:
        return tw_cholesky_solve(context, a, b, out, triangle, info);
    case CHOLESKY_SOLVE_FACTORED:
        return tw_cholesky_solve_factored(context, a, b, out, triangle, info);
    case CHOLESKY_INVERSE:
        return tw_cholesky_inverse(context, a, out, triangle, info);
    case LU:
        return tw_lu(context, a, out, pivoting, first, second, info);
    case LU_SOLVE:
        return tw_lu_solve(context, a, b, out, pivoting, info);
    case LU_SOLVE_FACTORED:
        return tw_lu_solve_factored(context, a, first, second, b, out, (tw_transpose)r->option,
                                    info);
    case LU_INVERSE:
        return tw_lu_inverse(context, a, out, pivoting, info);
    case DETERMINANT:
        return tw_determinant(context, a, first, pivoting, info);
    case LOG_DETERMINANT:
        return tw_log_determinant(context, a, first, second, pivoting, info);
    }
    return TW_ERROR_ARGUMENT;
}

/* A call that waits may come without an info array. Then the statuses go to the host; the package
 * sees that they fit. */
static tw_status run(tw_context *context, const request *r, int64_t *failures) {
    int32_t *info = r->operands[INFO].view.data;
    if (!r->waits)
        return call(context, r, info);
    const tw_view *out = &r->operands[OUT].view;
    const int64_t count = element_count(out, out->rank - 2);
    const bool to_host = r->operands[INFO].view.dtype == 0;
    tw_status status = to_host ? tw_internal_host_statuses(context, &info) : TW_OK;
    if (status == TW_OK)
        status = call(context, r, info);
    if (status != TW_OK)
        return status;
    if (!to_host)
        return tw_count_failures(context, info, count, failures);
    status = tw_context_synchronize(context);
    for (int64_t m = 0; m < count; ++m)
        *failures += info[m] != 0;
    return status;
}

PyObject *context_run(PyObject *self, PyObject *arguments) {
    PyObject *sources[OPERANDS] = {[FIRST] = Py_None, [SECOND] = Py_None};
    request r;
    int threads, held = 0;
    if (!PyArg_ParseTuple(arguments, "iippiOOOO|OO", &r.operation, &r.option, &r.vectors, &r.waits,
                          &threads, &sources[A], &sources[B], &sources[OUT], &sources[INFO],
                          &sources[FIRST], &sources[SECOND]))
        return NULL;
    tw_context *context = context_of(self);
    bool ok = check_status(context, tw_context_set_threads(context, threads));
    for (; ok && held < OPERANDS; ++held)
        ok = operand_borrow(sources[held], held == OUT, r.vectors && (held == B || held == OUT),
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

PyObject *context_rank(PyObject *self, PyObject *arguments) {
    PyObject *factor_source, *rank_source;
    double tolerance;
    int threads;
    if (!PyArg_ParseTuple(arguments, "OOdi", &factor_source, &rank_source, &tolerance, &threads))
        return NULL;
    tw_context *context = context_of(self);
    operand factors = {0}, ranks = {0};
    bool ok = check_status(context, tw_context_set_threads(context, threads)) &&
              operand_borrow(factor_source, false, false, &factors) &&
              operand_borrow(rank_source, true, false, &ranks);
    if (ok) {
        PyThreadState *saved = PyEval_SaveThread();
        const tw_status status = tw_lu_rank(context, factors.view, tolerance, ranks.view.data);
        PyEval_RestoreThread(saved);
        ok = check_status(context, status);
    }
    operand_release(&factors);
    operand_release(&ranks);
    return ok ? Py_NewRef(Py_None) : NULL;
}

PyObject *context_workspace(PyObject *self, PyObject *arguments) {
    int number, item_size;
    long long batch, n;
    size_t bytes;
    if (!PyArg_ParseTuple(arguments, "iiLL", &number, &item_size, &batch, &n))
        return NULL;
    const tw_status status = (number < LU ? tw_cholesky_workspace : tw_lu_workspace)(
        context_of(self), twi_float_dtype(item_size), batch, n, &bytes);
    return check_status(context_of(self), status) ? PyLong_FromSize_t(bytes) : NULL;
}

PyObject *context_kernel(PyObject *self, PyObject *arguments) {
    int number, item_size;
    long long n;
    if (!PyArg_ParseTuple(arguments, "iiL", &number, &item_size, &n))
        return NULL;
    return Py_BuildValue("z", (number < LU ? tw_internal_cholesky_kernel : tw_internal_lu_kernel)(
                                  context_of(self), twi_float_dtype(item_size), n));
}
