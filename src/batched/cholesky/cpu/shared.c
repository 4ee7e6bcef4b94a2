/* CPU solves X = L^-H L^-1 B in which few factors serve many columns. A thread owns some columns,
 * one to a lane, and reads L where it lies. Bound by multiply-adds. */
#include "batched/cholesky/cpu/blocked.h"
#include "batched/triangular/cpu/column_groups.h"

typedef struct job {
    const twi_run *run;
    scalar_vec *workspace; /* for each thread, a column and then 1 / diag(L) */
} job;

static prepared_system prepare(const void *argument, int thread, int64_t index) {
    const job *work = argument;
    const twi_run *run = work->run;
    scalar_vec *scratch = work->workspace + 2 * run->n * thread, *reciprocals = scratch + run->n;
    prepared_system s = {.matrix = strided_of(run->a, index, 0), reciprocals, .scratch = scratch};
    for (int64_t i = run->n - 1; i >= 0; --i) {
        const scalar pivot = s.matrix.data[i * (s.matrix.row_stride + s.matrix.col_stride)];
        reciprocals[i] = svec_splat(reciprocal_of(pivot));
        s.info = scalar_abs1(pivot) > 0 ? s.info : (int32_t)i + 1;
    }
    if (run->aux[1].data) /* a failed factor is all NaN, and does not show which pivot failed */
        s.info = *(int32_t *)twi_matrix_at(&run->aux[1], index, sizeof s.info);
    return s;
}

static void solve(const twi_run *run, const prepared_system *s, scalar_vec *x) {
    substitute_cholesky(triangles_of(s->matrix, run->n, s->diagonal),
                        triangles_of(strided_transpose(s->matrix), run->n, s->diagonal), x);
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    return share_columns(context, run, &(job){run, workspace}, prepare, solve);
}

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    return (size_t)(twi_min(twi_thread_limit(context), run->count) * 2 * run->n) *
           sizeof(scalar_vec);
}

const twi_kernel TWI_VARIANT(twi_cholesky_shared) = {
    run_kernel, fits_one_thread, .supports_operation = twi_shares_columns,
    .workspace = workspace_of, .shares_columns = true};
