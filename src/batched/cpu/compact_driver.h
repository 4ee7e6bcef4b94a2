/* The driver of the compact CPU kernels. A thread packs a cache-sized chunk of matrices, one to a
 * vector lane, factors or solves there, and unpacks the results. */
#ifndef TW_BATCHED_CPU_COMPACT_DRIVER_H
#define TW_BATCHED_CPU_COMPACT_DRIVER_H

#include "batched/cpu/compact_layout.h"
#include "batched/cpu/partition.h"
#include "cpu/scalar_lanes.h"

enum {
    CHUNK_BYTES = 8192,  /* of matrices; with its slots and staging it stays in level 1 */
    SEGMENT_BYTES = 512, /* of each entry of an interleaved batch, for memory to run at speed */
    INTERLEAVED_CHUNK_BYTES = 1 << 20, /* the most that this may make a chunk grow */
    STAGED_COLUMNS = 16,               /* a cache line of floats */
};

/* How a run's workspace is divided: the plans, then an area for each thread. */
typedef struct compact_sizes {
    int chunk;   /* matrices */
    int columns; /* staged at a time */
    int64_t plan_bytes, matrix_bytes, column_bytes, staging_bytes, thread_bytes;
} compact_sizes;

typedef struct compact_job {
    const twi_run *run;
    int group_slots;
    compact_sizes sizes;
    compact_plan a, factor;
    compact_plan b[2], x[2]; /* for a full set of columns, and for the last set */
    bool prefetches, streams;
    char *thread_areas;
} compact_job;

/* Factors the matrices from number `first` on, unless they are factors already, and sets info. */
typedef void compact_prepare(const twi_run *run, compact_chunk matrices, int64_t first,
                             traffic *flow);

/* B = A^-1 B, for `columns` right-hand sides of each system. */
typedef void compact_solver(const twi_run *run, compact_chunk factors, compact_chunk chunk,
                            int columns, traffic *flow);

static inline compact_sizes compact_sizes_for(int64_t n, int group_slots, int64_t rhs,
                                              bool interleaved) {
    const int64_t group_bytes = n * n * (int64_t)sizeof(scalar_vec);
    int64_t groups = twi_max(CHUNK_BYTES / group_bytes, 1);
    if (interleaved)
        groups = twi_max(groups, twi_min(SEGMENT_BYTES / sizeof(scalar_vec),
                                         INTERLEAVED_CHUNK_BYTES / group_bytes));
    compact_sizes s = {.chunk = (int)groups * LANES, .columns = (int)twi_min(rhs, STAGED_COLUMNS)};
    s.plan_bytes =
        twi_round_up((2 * n * n + 4 * n * s.columns) * (int64_t)sizeof(compact_move), CACHE_LINE);
    s.matrix_bytes = twi_round_up(groups * group_slots * (int64_t)sizeof(scalar_vec), CACHE_LINE);
    s.column_bytes = twi_round_up(groups * n * s.columns * (int64_t)sizeof(scalar_vec), CACHE_LINE);
    s.staging_bytes = traffic_staging_bytes(groups * group_bytes);
    s.thread_bytes = s.matrix_bytes + twi_max(s.column_bytes, 2 * s.staging_bytes);
    return s;
}

static inline size_t compact_workspace(const tw_context *context, int64_t count, int64_t n,
                                       int group_slots) {
    const compact_sizes s = compact_sizes_for(n, group_slots, STAGED_COLUMNS, true);
    const int64_t threads = twi_min(twi_thread_limit(context), twi_divide_up(count, LANES));
    return (size_t)(s.plan_bytes + threads * s.thread_bytes);
}

static inline void compact_identity(compact_chunk chunk, int n, int first_column, int columns) {
    memset(chunk.slots, 0, (size_t)(groups_of(chunk) * chunk.pitch) * sizeof(scalar_vec));
    for (int group = 0; group < groups_of(chunk); ++group)
        for (int c = 0; c < columns; ++c)
            chunk.slots[group * chunk.pitch + c * n + first_column + c] =
                svec_from_real(vec_splat(1));
}

TWI_INLINE void compact_conjugate(const twi_run *run, compact_chunk chunk, int n, int columns) {
    for (int group = 0; TWI_COMPLEX && twi_conjugates(run) && group < groups_of(chunk); ++group)
        conjugate_vectors(chunk.slots + group * chunk.pitch, n * columns);
}

TWI_INLINE void compact_solve_chunk(const compact_job *job, compact_chunk factors, scalar_vec *area,
                                    int64_t first, compact_solver *solve_columns, traffic *flow) {
    const twi_run *run = job->run;
    const int n = (int)run->n, most = job->sizes.columns;
    const compact_chunk chunk = {area, n * most, factors.matrices};
    for (int64_t column = 0; column < run->k; column += most) {
        const int columns = (int)twi_min(most, run->k - column), plan = columns < most;
        if (twi_inverts(run))
            compact_identity(chunk, n, (int)column, columns);
        else
            compact_pack(&job->b[plan], matrix_of(run->b, first) + column * run->b.col_stride,
                         chunk, flow);
        compact_conjugate(run, chunk, n, columns);
        solve_columns(run, factors, chunk, columns, flow);
        compact_conjugate(run, chunk, n, columns);
        compact_unpack(&job->x[plan], matrix_of(run->out, first) + column * run->out.col_stride,
                       chunk, flow);
    }
}

TWI_INLINE void compact_range(const compact_job *job, int thread, int64_t begin, int64_t end,
                              compact_prepare *prepare, compact_solver *solve_columns) {
    const twi_run *run = job->run;
    const compact_sizes *s = &job->sizes;
    const int64_t matrix_bytes = run->n * run->n * (int64_t)sizeof(scalar);
    char *area = job->thread_areas + thread * s->thread_bytes, *rest = area + s->matrix_bytes;
    traffic flow = traffic_open(rest, s->staging_bytes);

    for (int64_t first = begin; first < end; first += s->chunk) {
        const compact_chunk chunk = {(scalar_vec *)area, job->group_slots,
                                     (int)twi_min(s->chunk, end - first)};
        const int64_t next = first + chunk.matrices;
        const int64_t ahead = job->prefetches ? twi_min(s->chunk, end - next) : 0;
        traffic_begin(&flow, s->chunk * matrix_bytes, matrix_of(run->a, ahead ? next : first),
                      ahead * matrix_bytes);
        compact_pack(&job->a, matrix_of(run->a, first), chunk, &flow);
        prepare(run, chunk, first, &flow);

        if (twi_solves(run)) {
            compact_solve_chunk(job, chunk, (scalar_vec *)rest, first, solve_columns, &flow);
        } else if (run->task == TWI_FACTOR) {
            loose_scalar *out = matrix_of(run->out, first);
            compact_unpack(&job->factor, job->streams ? traffic_staging(&flow, out) : out, chunk,
                           &flow);
            if (job->streams)
                traffic_send(&flow, out, chunk.matrices * matrix_bytes, first == begin,
                             next == end);
        }
    }
}

static inline void compact_make_plans(compact_job *job, bool triangle, compact_move *moves) {
    const twi_run *run = job->run;
    const int n = (int)run->n, most = job->sizes.columns;
    const compact_shape matrix = {n, n, triangle};
    job->a = compact_plan_make(run->a, matrix, true, moves);
    moves += job->a.count;
    if (run->task == TWI_FACTOR)
        job->factor = compact_plan_make(run->out, matrix, false, moves);
    for (int last = 0; last < 2 && most > 0; ++last) {
        const compact_shape columns = {n, last ? (int)(run->k % most) : most, false};
        job->b[last] = compact_plan_make(run->b, columns, true, moves);
        moves += job->b[last].count;
        job->x[last] = compact_plan_make(run->out, columns, false, moves);
        moves += job->x[last].count;
    }
}

/* `range` calls compact_range with the operation's functions. A group has `group_slots`, of which
 * the first hold the matrix or its lower triangle. */
static inline tw_status compact_run(const tw_context *context, const twi_run *run, void *workspace,
                                    bool triangle, int group_slots, twi_loop_body *range) {
    compact_job job = {.run = run,
                       .group_slots = group_slots,
                       .sizes = compact_sizes_for(run->n, group_slots, run->k,
                                                  run->n > 1 && run->a.batch_stride == 1),
                       .prefetches = twi_is_dense(&run->a, run->n),
                       .streams = twi_run_streams(run)};
    job.thread_areas = (char *)workspace + job.sizes.plan_bytes;
    compact_make_plans(&job, triangle, workspace);
    twi_partition_run(context, run, LANES, range, &job);
    return TW_OK;
}

#endif
