/* CPU LU, P A Q = L U, for n <= 128, and solves that factor once for many columns. A thread owns a
 * matrix, factors a copy by rows in the workspace, and solves for LANES right-hand sides at once.
 * Bound by the latency of the pivots up to about n = 64, and then by multiply-adds. */
#include "batched/lu/cpu/determinant.h"
#include "batched/lu/cpu/permutation.h"
#include "batched/lu/cpu/row_elimination.h"
#include "batched/triangular/cpu/column_groups.h"

enum { CRITICAL_STRIDE = 512 }; /* rows a multiple of this apart use few sets of a cache */

/* A thread's area holds these, in this order. */
typedef struct sizes {
    int64_t width, pitch;
    int64_t matrix_bytes, scratch_bytes, divider_bytes, perm_bytes, staging_bytes, thread_bytes;
} sizes;

typedef struct job {
    const twi_run *run;
    sizes sizes;
    bool prefetches, streams;
    char *workspace;
} job;

static int64_t dense_bytes(int64_t n) { return n * n * (int64_t)sizeof(scalar); }
static int64_t whole_lines(int64_t count, size_t item) {
    return twi_round_up(count * (int64_t)item, CACHE_LINE);
}

static sizes sizes_for(int64_t n) {
    sizes s = {.width = twi_round_up(n, twi_max(LANES, PANEL))};
    s.pitch =
        s.width + (s.width * sizeof(scalar) % CRITICAL_STRIDE ? 0 : CACHE_LINE / sizeof(real));
    s.matrix_bytes = whole_lines((n + LANES + PANEL) * s.pitch, sizeof(scalar));
    s.scratch_bytes = whole_lines(twi_max(2 * n, (n / LANES + 2) * PANEL), sizeof(scalar_vec));
    s.divider_bytes = whole_lines(n, sizeof(divider));
    s.perm_bytes = whole_lines(2 * n, sizeof(int32_t));
    s.staging_bytes = traffic_staging_bytes(dense_bytes(n));
    s.thread_bytes =
        s.matrix_bytes + s.scratch_bytes + s.divider_bytes + s.perm_bytes + 2 * s.staging_bytes;
    return s;
}

static row_matrix matrix_for(const job *work, int thread) {
    const sizes *s = &work->sizes;
    const int64_t n = work->run->n;
    char *area = work->workspace + thread * s->thread_bytes, *scratch = area + s->matrix_bytes;
    char *dividers = scratch + s->scratch_bytes;
    int32_t *rows = (int32_t *)(dividers + s->divider_bytes);
    return (row_matrix){
        (scalar *)area,        n,    s->width, s->pitch, rows, rows + n, (divider *)dividers,
        (scalar_vec *)scratch, NULL, false};
}

/* Given factors are used where they are, unless the solutions overwrite them. */
static prepared_system factor(const twi_run *run, row_matrix *m, int64_t index, traffic *flow) {
    const int64_t n = m->n;
    prepared_system s = {
        strided_of(run->a, index, 0), m->dividers, m->rows, m->cols, m->scratch, 0};
    if (!twi_has_factors(run) || twi_overwrites_a(run)) {
        for (int64_t i = 0; n < m->width && i < n; ++i)
            for (int64_t j = n / LANES * LANES; j < m->width; j += LANES)
                *(scalar_vec *)(row_of(m, i) + j) = (scalar_vec){0};
        memset(row_of(m, n), 0, (size_t)((TILE_ROWS - 1) * m->pitch) * sizeof(scalar));
        pack_rows(m->a, m->pitch, s.matrix, n, n);
        s.matrix = (strided){m->a, m->pitch, 1};
    }
    const bool rows_valid = load_perm(run, &run->aux[TWI_ROWS], index, m->rows);
    const bool perms_valid = load_perm(run, &run->aux[TWI_COLS], index, m->cols) && rows_valid;
    m->odd = false;
    if (!twi_has_factors(run) && twi_pivots_completely(run))
        factor_complete_pivoting(m, flow);
    else if (!twi_has_factors(run))
        eliminate_columns(m, 0, n, twi_searches_for_pivots(run), flow);
    for (int64_t k = n - 1; k >= 0; --k) {
        const scalar pivot = s.matrix.data[k * (s.matrix.row_stride + s.matrix.col_stride)];
        if (twi_has_factors(run))
            m->dividers[k] = divider_of(svec_splat(pivot));
        s.info = is_usable_scalar(pivot) ? s.info : (int32_t)k + 1;
    }
    s.info = perms_valid ? s.info : TWI_BAD_PERMUTATION;
    return s;
}

static prepared_system prepare(const void *argument, int thread, int64_t index) {
    const job *work = argument;
    row_matrix m = matrix_for(work, thread);
    traffic idle = traffic_open(work->workspace, 0);
    return factor(work->run, &m, index, &idle);
}

static void solve(const twi_run *run, const prepared_system *s, scalar_vec *x) {
    substitute_lu(triangles_of(s->matrix, run->n, s->diagonal), twi_transposes(run), x);
}

static void store_determinant(const twi_run *run, const row_matrix *m, int64_t index) {
    determinant product = determinant_start(m->odd);
    for (int64_t k = 0; k < m->n; ++k)
        determinant_multiply(&product, svec_splat(row_of(m, k)[k]));
    determinant_report(run, product, index, 1);
}

static void run_range(const void *argument, int thread, int64_t begin, int64_t end) {
    const job *work = argument;
    const twi_run *run = work->run;
    const int64_t bytes = dense_bytes(run->n);
    row_matrix m = matrix_for(work, thread);
    traffic flow = traffic_open((char *)m.rows + work->sizes.perm_bytes, work->sizes.staging_bytes);

    for (int64_t index = begin; index < end; ++index) {
        const bool is_last = index + 1 == end;
        traffic_begin(&flow, bytes, matrix_of(run->a, index + !is_last),
                      work->prefetches && !is_last ? bytes : 0);
        const prepared_system s = factor(run, &m, index, &flow);
        solve_system(run, &s, solve, index);
        if (run->task == TWI_REDUCE) {
            store_determinant(run, &m, index);
        } else if (!twi_solves(run)) {
            const strided out = strided_of(run->out, index, 0);
            unpack_rows(m.a, m.pitch,
                        (strided){work->streams ? traffic_staging(&flow, out.data) : out.data,
                                  out.row_stride, out.col_stride},
                        m.n, m.n);
            if (work->streams)
                traffic_send(&flow, out.data, bytes, index == begin, is_last);
            store_perm(run, &run->aux[TWI_ROWS], index, m.rows);
            store_perm(run, &run->aux[TWI_COLS], index, m.cols);
        }
    }
}

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    return (size_t)(twi_min(twi_thread_limit(context), run->count) *
                    sizes_for(run->n).thread_bytes);
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    job work = {.run = run, .sizes = sizes_for(run->n), .workspace = workspace};
    if (twi_shares_columns(run))
        return share_columns(context, run, &work, prepare, solve);
    work.prefetches = twi_is_dense(&run->a, run->n);
    work.streams = dense_bytes(run->n) >= CACHE_LINE && twi_run_streams(run);
    twi_partition_run(context, run, 1, run_range, &work);
    return TW_OK;
}

const twi_kernel TWI_VARIANT(twi_lu_rows) = {run_kernel, twi_is_small, .workspace = workspace_of,
                                             .shares_columns = true};
