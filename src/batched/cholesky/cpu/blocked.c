/* Blocked CPU Cholesky, A = L L^H, for n <= 256. A thread owns a matrix, packs its triangle in row
 * blocks in the workspace, and factors it left-looking in register tiles. Bound by memory and the
 * latency of the pivots up to about n = 128, and then by multiply-adds. */
#include "batched/cholesky/cpu/blocked.h"

#include "batched/cholesky/cpu/blocked_factor.h"
#include "batched/cpu/partition.h"
#include "batched/cpu/row_layout.h"
#include "batched/triangular/cpu/divider.h"

enum {
    LARGEST_OVERLAPPED = 1 << 18, /* bytes of a matrix; three such fit in a level 2 cache */
    MIN_VECTOR_RHS = 3            /* right-hand sides that are worth a pass of whole vectors */
};

/* A thread's area holds the triangle, the right-hand sides, 1 / diag(L) and the staging. */
typedef struct sizes {
    int64_t size, matrix_bytes, work_bytes, staging_bytes, thread_bytes;
} sizes;

typedef struct job {
    const twi_run *run;
    sizes sizes;
    bool prefetches, streams;
    char *workspace;
} job;

static sizes sizes_for(int64_t n) {
    sizes s = {.size = twi_round_up(n, LANES), .matrix_bytes = n * n * (int64_t)sizeof(scalar)};
    s.work_bytes = twi_round_up((s.size * (s.size + LANES) / 2 + s.size * LANES + s.size) *
                                    (int64_t)sizeof(scalar),
                                CACHE_LINE);
    s.staging_bytes =
        s.matrix_bytes <= LARGEST_OVERLAPPED ? traffic_staging_bytes(s.matrix_bytes) : 0;
    s.thread_bytes = s.work_bytes + 2 * s.staging_bytes;
    return s;
}

static int32_t first_unusable_pivot(packed_triangle l) {
    for (int64_t i = l.padding; i < l.size; ++i)
        if (!(scalar_abs1(lane_load(packed_entry(l, i, i))) > 0))
            return (int32_t)(i - l.padding) + 1;
    return 0;
}

int32_t twi_cholesky_in_place(scalar *a, int64_t pitch, int64_t n, scalar_vec *scratch) {
    const int64_t size = twi_round_up(n, LANES);
    const packed_triangle l = {scratch, size, size - n};
    const twi_operand layout = {a, 0, pitch, 1};
    traffic idle = traffic_open((char *)scratch, 0);
    pack_triangle(l, a, layout, &idle);
    blocked_factor(l, (scalar *)row_block_at(l, size), &idle);
    const int32_t info = first_unusable_pivot(l);
    unpack_triangle(l, a, layout, info != 0, &idle);
    return info;
}

static void solve(const twi_run *run, int64_t m, packed_triangle l, const scalar *inverse,
                  scalar_vec *x) {
    for (int64_t c = 0, columns; c < run->k; c += columns) {
        columns = run->k - c < MIN_VECTOR_RHS ? 1 : twi_min(run->k - c, LANES);
        const int64_t pitch = columns == 1 ? 1 : LANES;
        loose_scalar *rows = (loose_scalar *)x + l.padding * pitch;
        if (columns < LANES || twi_inverts(run))
            memset(x, 0, (size_t)(l.size * pitch) * sizeof(scalar));
        for (int64_t j = 0; twi_inverts(run) && j < columns; ++j)
            rows[(c + j) * pitch + j] = scalar_of(1, 0);
        if (!twi_inverts(run))
            pack_rows(rows, pitch, strided_of(run->b, m, c), run->n, columns);
        const int64_t vectors = columns == 1 ? l.size / LANES : l.size;
        separate_parts(x, vectors);
        if (twi_conjugates(run))
            conjugate_vectors(x, vectors);
        if (columns == 1)
            blocked_solve_one(l, inverse, x);
        else
            blocked_solve_many(l, inverse, x, twi_inverts(run) ? c : 0);
        if (twi_conjugates(run))
            conjugate_vectors(x, vectors);
        join_parts(x, vectors);
        unpack_rows(rows, pitch, strided_of(run->out, m, c), run->n, columns);
    }
}

static void fill_with_nan(const twi_run *run, int64_t m) {
    scalar not_a_number = scalar_of(NAN, NAN);
    for (int64_t c = 0; c < run->k; ++c)
        unpack_rows(&not_a_number, 0, strided_of(run->out, m, c), run->n, 1);
}

static void run_range(const void *argument, int thread, int64_t begin, int64_t end) {
    const job *work = argument;
    const twi_run *run = work->run;
    const sizes *s = &work->sizes;
    char *area = work->workspace + thread * s->thread_bytes;
    const packed_triangle l = {(scalar_vec *)area, s->size, s->size - run->n};
    scalar_vec *x = row_block_at(l, l.size);
    scalar *inverse = (scalar *)(x + l.size);
    traffic flow = traffic_open(area + s->work_bytes, s->staging_bytes);

    for (int64_t m = begin; m < end; ++m) {
        const bool is_last = m + 1 == end;
        traffic_begin(&flow, s->matrix_bytes, matrix_of(run->a, m + !is_last),
                      work->prefetches && !is_last ? s->matrix_bytes : 0);
        pack_triangle(l, matrix_of(run->a, m), run->a, &flow);
        if (twi_has_factors(run))
            for (int64_t i = l.padding; i < l.size; ++i)
                inverse[i] = reciprocal_of(lane_load(packed_entry(l, i, i)));
        else
            blocked_factor(l, inverse, &flow);
        const int32_t info = first_unusable_pivot(l);
        report(run, m, 1, info);

        if (twi_solves(run) && info != 0) {
            fill_with_nan(run, m);
        } else if (twi_solves(run)) {
            solve(run, m, l, inverse, x);
        } else {
            loose_scalar *out = matrix_of(run->out, m);
            unpack_triangle(l, work->streams ? traffic_staging(&flow, out) : out, run->out,
                            info != 0, &flow);
            if (work->streams)
                traffic_send(&flow, out, s->matrix_bytes, m == begin, is_last);
        }
    }
}

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    return (size_t)(twi_min(twi_thread_limit(context), run->count) *
                    sizes_for(run->n).thread_bytes);
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    job work = {.run = run, .sizes = sizes_for(run->n), .workspace = workspace};
    const bool overlaps = work.sizes.staging_bytes > 0;
    work.prefetches = overlaps && twi_is_dense(&run->a, run->n);
    work.streams = overlaps && work.sizes.matrix_bytes >= CACHE_LINE && twi_run_streams(run);
    twi_partition_run(context, run, 1, run_range, &work);
    return TW_OK;
}

const twi_kernel TWI_VARIANT(twi_cholesky_blocked) = {run_kernel, fits_one_thread,
                                                      .workspace = workspace_of};
