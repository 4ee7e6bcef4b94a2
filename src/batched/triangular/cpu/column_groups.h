/* Solves for LANES right-hand sides at once, with a matrix that is read where it lies, and shares
 * such groups of columns out among the threads. */
#ifndef TW_BATCHED_TRIANGULAR_CPU_COLUMN_GROUPS_H
#define TW_BATCHED_TRIANGULAR_CPU_COLUMN_GROUPS_H

#include "batched/cpu/partition.h"
#include "batched/cpu/row_layout.h"
#include "batched/triangular/cpu/substitution.h"

/* A system that is ready for its right-hand sides: X[cols] = T^-1 B[rows]. */
typedef struct prepared_system {
    strided matrix;
    const void *diagonal;
    const int32_t *rows, *cols; /* NULL for the identity */
    scalar_vec *scratch;        /* 2 n */
    int32_t info;
} prepared_system;

typedef prepared_system system_preparer(const void *job, int thread, int64_t index);

/* x = T^-1 x. */
typedef void system_solver(const twi_run *run, const prepared_system *system, scalar_vec *x);

TWI_INLINE triangles triangles_of(strided matrix, int64_t n, const void *diagonal) {
    return (triangles){matrix.data,       STRIDED_SCALARS,   n,
                       matrix.row_stride, matrix.col_stride, diagonal};
}

/* Up to LANES right-hand sides, from that column of that system on. With `across` they are the same
 * column of several systems. */
typedef struct column_group {
    int64_t system, column, lanes;
    bool across;
} column_group;

static inline strided columns_of(twi_operand operand, column_group g) {
    strided columns = strided_of(operand, g.system, g.column);
    columns.col_stride = g.across ? operand.batch_stride : operand.col_stride;
    return columns;
}

static inline void solve_group(const twi_run *run, const prepared_system *s, system_solver *solve,
                               column_group g) {
    const int64_t n = run->n;
    scalar_vec *staged = s->scratch, *x = s->rows ? staged + n : staged;
    if (twi_inverts(run)) {
        const vec units = vec_splat((real)g.column) + (g.across ? (vec){0} : vec_indices());
        for (int64_t i = 0; i < n; ++i)
            x[i] = svec_from_real(
                vec_choose(vec_equal(units, vec_splat((real)(s->rows ? s->rows[i] : i))),
                           vec_splat(1), (vec){0}));
    } else if (g.lanes == 1) {
        const strided b = columns_of(run->b, g);
        for (int64_t i = 0; i < n; ++i)
            x[i] = svec_splat(b.data[(s->rows ? s->rows[i] : i) * b.row_stride]);
    } else {
        if (g.lanes < LANES)
            memset(staged, 0, (size_t)n * sizeof(scalar_vec));
        pack_rows((loose_scalar *)staged, LANES, columns_of(run->b, g), n, g.lanes);
        separate_parts(staged, n);
        for (int64_t i = 0; s->rows && i < n; ++i)
            x[i] = staged[s->rows[i]];
    }
    if (twi_conjugates(run))
        conjugate_vectors(x, n);
    solve(run, s, x);
    if (twi_conjugates(run))
        conjugate_vectors(x, n);
    for (int64_t i = 0; (s->cols || s->info) && i < n; ++i)
        staged[s->cols ? s->cols[i] : i] = s->info ? svec_splat(scalar_of(NAN, NAN)) : x[i];
    join_parts(staged, n);
    unpack_rows((loose_scalar *)staged, LANES, columns_of(run->out, g), n, g.lanes);
}

static inline void solve_system(const twi_run *run, const prepared_system *s, system_solver *solve,
                                int64_t index) {
    report(run, index, 1, s->info);
    for (int64_t column = 0; column < run->k; column += LANES)
        solve_group(run, s, solve,
                    (column_group){index, column, twi_min(run->k - column, LANES), false});
}

typedef struct shared_columns {
    const twi_run *run;
    const void *job;
    system_preparer *prepare;
    system_solver *solve;
    bool across;
    int64_t groups; /* of LANES systems, or of LANES columns in each system */
} shared_columns;

/* An item is a group of systems with all their columns, or a group of one system's columns. */
static inline void solve_items(const void *argument, int thread, int64_t begin, int64_t end) {
    const shared_columns *work = argument;
    const twi_run *run = work->run;
    int64_t system = work->across ? 0 : begin / work->groups, group = begin - system * work->groups;
    prepared_system s = work->prepare(work->job, thread, system);
    for (int64_t item = begin; item < end; ++item, ++group) {
        if (group == work->groups) {
            group = 0;
            ++system;
            if (!twi_has_one_matrix(run))
                s = work->prepare(work->job, thread, system);
        }
        const int64_t first = group * LANES;
        const int64_t lanes = twi_min((work->across ? run->count : run->k) - first, LANES);
        if (work->across || group == 0)
            report(run, work->across ? first : system, work->across ? lanes : 1, s.info);
        if (!work->across)
            solve_group(run, &s, work->solve, (column_group){system, first, lanes, false});
        for (int64_t column = 0; work->across && column < run->k; ++column)
            solve_group(run, &s, work->solve, (column_group){first, column, lanes, true});
    }
}

static inline tw_status share_columns(const tw_context *context, const twi_run *run,
                                      const void *job, system_preparer *prepare,
                                      system_solver *solve) {
    const bool across = twi_has_one_matrix(run) && run->k < LANES;
    const shared_columns work = {run,   job,    prepare,
                                 solve, across, twi_divide_up(across ? run->count : run->k, LANES)};
    const twi_run items = {.dtype = run->dtype,
                           .count = work.groups * (across ? 1 : run->count),
                           .n = run->n,
                           .k = LANES};
    twi_partition_run(context, &items, 1, solve_items, &work);
    return TW_OK;
}

#endif
