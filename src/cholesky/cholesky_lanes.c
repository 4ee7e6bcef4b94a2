/* CPU Cholesky for n <= 128, with a matrix in each vector lane. A thread transposes a cache-sized
 * chunk into lanes, works on it there, and transposes it back. Bound by memory at first, then by
 * the transposes, and from about n = 32 by multiply-adds. */
#include "batched/share.h"
#include "cholesky/cholesky_cpu.h"
#include "cholesky/lane_math.h"

enum {
    CHUNK_BYTES = 8192,  /* of matrices; with its triangles and staging it stays in level 1 */
    STRETCH_BYTES = 512, /* of each entry of an interleaved batch, for memory to run at speed */
    INTERLEAVED_CHUNK_BYTES = 1 << 20, /* the most that this may make a chunk grow */
    STAGED_COLUMNS = 16,               /* a cache line of floats */
};

/* How a run's workspace is divided: the plans, then an area for each thread. */
typedef struct sizes {
    int chunk;   /* matrices */
    int columns; /* staged at a time */
    int64_t plan_bytes, matrix_bytes, column_bytes, staging_bytes, thread_bytes;
} sizes;

typedef struct job {
    const twi_run *run;
    sizes sizes;
    lane_plan a, factor;
    lane_plan b[2], x[2]; /* for a full set of columns, and for the last set */
    bool prefetches, streams;
    char *thread_areas;
} job;

static sizes sizes_for(int64_t n, int64_t rhs, bool interleaved) {
    const int64_t group_bytes = n * n * (int64_t)sizeof(vec);
    int64_t groups = twi_max(CHUNK_BYTES / group_bytes, 1);
    if (interleaved)
        groups = twi_max(
            groups, twi_min(STRETCH_BYTES / sizeof(vec), INTERLEAVED_CHUNK_BYTES / group_bytes));
    sizes s = {.chunk = (int)groups * LANES, .columns = (int)twi_min(rhs, STAGED_COLUMNS)};
    s.plan_bytes =
        twi_round_up((2 * n * n + 4 * n * s.columns) * (int64_t)sizeof(lane_move), CACHE_LINE);
    s.matrix_bytes = twi_round_up(groups * group_slots((int)n) * (int64_t)sizeof(vec), CACHE_LINE);
    s.column_bytes = twi_round_up(groups * n * s.columns * (int64_t)sizeof(vec), CACHE_LINE);
    s.staging_bytes = traffic_staging_bytes(groups * group_bytes);
    s.thread_bytes = s.matrix_bytes + twi_max(s.column_bytes, 2 * s.staging_bytes);
    return s;
}

static vec_mask failed_lanes(vec *group, int n) {
    vec_mask usable = ~(vec_mask){0};
    const vec *diagonal = group;
    for (int i = 0; i < n; diagonal += i + 2, ++i)
        usable &= (*diagonal > 0) | (*diagonal < 0);
    return ~usable;
}

/* Reports a group that has failures, and fills their triangles with NaN, which solves then spread
 * to every unknown. */
static void fail_lanes(const twi_run *run, vec *group, int64_t first, int lanes) {
    const int n = (int)run->n;
    for (int lane = 0; run->info && lane < lanes; ++lane) {
        int i = 0;
        while (i < n && fabs(row_of(group, i)[i][lane]) > 0)
            ++i;
        run->info[(first + lane) * run->info_stride] = i < n ? i + 1 : 0;
    }
    const vec_mask failed = failed_lanes(group, n);
    for (int slot = 0; slot < group_slots(n); ++slot)
        group[slot] = vec_select(failed, vec_splat(NAN), group[slot]);
}

static void settle_statuses(const twi_run *run, lane_chunk chunk, int64_t first) {
    const int n = (int)run->n;
    if (run->info && run->info_stride == 1)
        memset(run->info + first, 0, (size_t)chunk.matrices * sizeof *run->info);
    else
        for (int m = 0; run->info && m < chunk.matrices; ++m)
            run->info[(first + m) * run->info_stride] = 0;
    vec *group = chunk.slots;
    for (int m = 0; m < chunk.matrices; m += LANES, group += chunk.pitch) {
        group[triangle_slots(n)] = (vec){0};
        /* In a factorization, a failed pivot makes every later one NaN. */
        if (vec_any(run->factored ? failed_lanes(group, n) : ~(group[triangle_slots(n) - 1] > 0)))
            fail_lanes(run, group, first + m, (int)twi_min(LANES, chunk.matrices - m));
    }
}

TWI_INLINE void solve_groups(lane_chunk factors, int n, lane_chunk chunk, int columns,
                             traffic *flow) {
    for (int group = 0; group < groups_of(chunk); ++group) {
        for (int c = 0; c < columns; ++c)
            lane_solve(factors.slots + group * factors.pitch, n,
                       chunk.slots + group * chunk.pitch + c * n);
        if (n > PANEL || group % BURST == 0)
            traffic_step(flow);
    }
}

static void solve_chunk(const job *work, lane_chunk factors, vec *area, int64_t first,
                        traffic *flow) {
    const twi_run *run = work->run;
    const int n = (int)run->n, most = work->sizes.columns;
    const lane_chunk chunk = {area, n * most, factors.matrices};
    for (int64_t column = 0; column < run->rhs; column += most) {
        const int columns = (int)twi_min(most, run->rhs - column), plan = columns < most;
        lane_gather(&work->b[plan], matrix_of(run->b, first) + column * run->b.col_stride, chunk,
                    flow);
        /* A constant size unrolls the loops, whose upkeep would cost more than their work. */
        if (n == 2)
            solve_groups(factors, 2, chunk, columns, flow);
        else if (n == 3)
            solve_groups(factors, 3, chunk, columns, flow);
        else if (n == 4)
            solve_groups(factors, 4, chunk, columns, flow);
        else
            solve_groups(factors, n, chunk, columns, flow);
        lane_scatter(&work->x[plan], matrix_of(run->out, first) + column * run->out.col_stride,
                     chunk, flow);
    }
}

static void run_range(const void *argument, int thread, int64_t begin, int64_t end) {
    const job *work = argument;
    const twi_run *run = work->run;
    const sizes *s = &work->sizes;
    const int n = (int)run->n;
    const int64_t matrix_bytes = run->n * run->n * (int64_t)sizeof(real);
    char *area = work->thread_areas + thread * s->thread_bytes, *rest = area + s->matrix_bytes;
    traffic flow = traffic_open(rest, s->staging_bytes);

    for (int64_t first = begin; first < end; first += s->chunk) {
        const lane_chunk chunk = {(vec *)area, group_slots(n), (int)twi_min(s->chunk, end - first)};
        const int64_t next = first + chunk.matrices;
        const int64_t ahead = work->prefetches ? twi_min(s->chunk, end - next) : 0;
        traffic_begin(&flow, s->chunk * matrix_bytes, matrix_of(run->a, ahead ? next : first),
                      ahead * matrix_bytes);
        lane_gather(&work->a, matrix_of(run->a, first), chunk, &flow);
        if (run->factored)
            for (int group = 0; group < groups_of(chunk); ++group)
                lane_invert_diagonal(chunk.slots + group * chunk.pitch, n);
        else
            lane_factor(chunk, n, &flow);
        settle_statuses(run, chunk, first);

        if (run->solves) {
            solve_chunk(work, chunk, (vec *)rest, first, &flow);
        } else {
            loose_real *out = matrix_of(run->out, first);
            lane_scatter(&work->factor, work->streams ? traffic_staging(&flow, out) : out, chunk,
                         &flow);
            if (work->streams)
                traffic_send(&flow, out, chunk.matrices * matrix_bytes, first == begin,
                             next == end);
        }
    }
}

static void make_plans(job *work, lane_move *moves) {
    const twi_run *run = work->run;
    const int n = (int)run->n, most = work->sizes.columns;
    const lane_shape triangle = {n, n, true};
    work->a = lane_plan_make(run->a, triangle, true, moves);
    moves += work->a.count;
    if (!run->solves)
        work->factor = lane_plan_make(run->out, triangle, false, moves);
    for (int last = 0; last < 2 && most > 0; ++last) {
        const lane_shape columns = {n, last ? (int)(run->rhs % most) : most, false};
        work->b[last] = lane_plan_make(run->b, columns, true, moves);
        moves += work->b[last].count;
        work->x[last] = lane_plan_make(run->out, columns, false, moves);
        moves += work->x[last].count;
    }
}

size_t TWI_VARIANT(twi_cholesky_lanes_workspace)(const tw_context *context, int64_t count,
                                                 int64_t n) {
    const sizes s = sizes_for(n, STAGED_COLUMNS, true);
    const int64_t threads = twi_min(twi_thread_limit(context), twi_divide_up(count, LANES));
    return (size_t)(s.plan_bytes + threads * s.thread_bytes);
}

void TWI_VARIANT(twi_cholesky_lanes_run)(const tw_context *context, const twi_run *run,
                                         void *workspace) {
    job work = {.run = run,
                .sizes = sizes_for(run->n, run->rhs, run->n > 1 && run->a.batch_stride == 1)};
    work.prefetches = twi_is_dense(&run->a, run->n);
    work.streams = twi_run_streams(run);
    work.thread_areas = (char *)workspace + work.sizes.plan_bytes;
    make_plans(&work, workspace);
    twi_share_run(context, run, LANES, run_range, &work);
}
