/* CPU triangular solves for n <= 128. A thread owns a system, or some columns of one, reads the
 * matrix where it lies, and has a right-hand side in each lane. Bound by the matrix's loads. */
#include "batched/triangular/cpu/column_groups.h"

typedef struct job {
    const twi_run *run;
    char *workspace;
} job;

/* A thread's area holds the scratch, the dividers and, if X overwrites A, a copy of that. */
static int64_t thread_bytes(int64_t n, bool copies) {
    return twi_round_up(
        n * (int64_t)(sizeof(scalar_vec) + sizeof(divider) + copies * n * sizeof(scalar)),
        CACHE_LINE);
}

static prepared_system prepare(const void *argument, int thread, int64_t index) {
    const job *work = argument;
    const twi_run *run = work->run;
    const int64_t n = run->n;
    scalar_vec *scratch =
        (scalar_vec *)(work->workspace + thread * thread_bytes(n, twi_overwrites_a(run)));
    divider *dividers = (divider *)(scratch + n);
    prepared_system s = {.matrix = strided_of(run->a, index, 0), dividers, .scratch = scratch};
    if (twi_overwrites_a(run)) {
        pack_rows((loose_scalar *)(dividers + n), n, s.matrix, n, n);
        s.matrix = (strided){(loose_scalar *)(dividers + n), n, 1};
    }
    for (int64_t i = n - 1; i >= 0; --i) {
        const scalar pivot = run->flags & TW_OPTION_UNIT_DIAGONAL
                                 ? scalar_of(1, 0)
                                 : s.matrix.data[i * (s.matrix.row_stride + s.matrix.col_stride)];
        dividers[i] = divider_of(svec_splat(pivot));
        s.info = is_usable_scalar(pivot) ? s.info : (int32_t)i + 1;
    }
    return s;
}

static void solve(const twi_run *run, const prepared_system *s, scalar_vec *x) {
    if (twi_transposes(run))
        substitute(false, triangles_of(strided_transpose(s->matrix), run->n, s->diagonal), DIVIDERS,
                   x);
    else
        substitute(true, triangles_of(s->matrix, run->n, s->diagonal), DIVIDERS, x);
}

static void run_range(const void *argument, int thread, int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
        const prepared_system s = prepare(argument, thread, index);
        solve_system(((const job *)argument)->run, &s, solve, index);
    }
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    const job work = {run, workspace};
    if (twi_shares_columns(run))
        return share_columns(context, run, &work, prepare, solve);
    twi_partition_run(context, run, 1, run_range, &work);
    return TW_OK;
}

static bool keeps_a(const twi_run *run) { return !twi_overwrites_a(run); }

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    return (size_t)(twi_min(twi_thread_limit(context), run->count) * thread_bytes(run->n, false));
}

static size_t workspace_with_copies(const tw_context *context, const twi_run *run) {
    return (size_t)(twi_min(twi_thread_limit(context), run->count) * thread_bytes(run->n, true));
}

const twi_kernel TWI_VARIANT(twi_triangular_rows) = {
    run_kernel, twi_is_small, .supports_operation = keeps_a, .workspace = workspace_of,
    .shares_columns = true};
const twi_kernel TWI_VARIANT(twi_triangular_in_place) = {run_kernel, twi_is_small,
                                                         .workspace = workspace_with_copies};
