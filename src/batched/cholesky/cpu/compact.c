/* Compact CPU Cholesky, A = L L^H, for n <= 128. A thread owns a chunk in cache, and a vector lane
 * owns a matrix. Bound by square roots and transposes below n = 4, then by memory and transposes,
 * and from about n = 32 by multiply-adds. Only one triangle is read, but both are written. */
#include "batched/cholesky/cpu/compact_factor.h"
#include "batched/cpu/compact_driver.h"
#include "batched/triangular/cpu/substitution.h"

enum {
    LARGEST_FACTORED = 88, /* above it, a group and its staged output outgrow a level 2 cache */
    LARGEST_REREAD = 48 / PARTS, /* above it, each right-hand side reads the group from there */
    SMALLEST_BLOCKED = 16,       /* below it, a column does not fill a vector */
    FEWEST = 4,                  /* with fewer matrices, most lanes would be idle */
    PAGE = 4096
};

static vec_mask failed_lanes(scalar_vec *group, int n) {
    vec_mask usable = ~(vec_mask){0};
    const scalar_vec *diagonal = group;
    for (int i = 0; i < n; diagonal += i + 2, ++i)
        usable &= svec_abs1(*diagonal) > 0;
    return ~usable;
}

/* Reports a group that has failures, and fills their triangles with NaN, which solves then spread
 * to every unknown. */
static void fail_lanes(const twi_run *run, scalar_vec *group, int64_t first, int lanes) {
    const int n = (int)run->n;
    for (int lane = 0; lane < lanes; ++lane) {
        int i = 0;
        while (i < n && scalar_abs1(svec_lane(row_of(group, i)[i], lane)) > 0)
            ++i;
        report(run, first + lane, 1, i < n ? i + 1 : 0);
    }
    const vec_mask failed = failed_lanes(group, n);
    for (int slot = 0; slot < group_slots(n); ++slot)
        group[slot] = svec_select(failed, svec_splat(scalar_of(NAN, NAN)), group[slot]);
}

static void prepare(const twi_run *run, compact_chunk chunk, int64_t first, traffic *flow) {
    const int n = (int)run->n;
    if (twi_has_factors(run))
        for (int group = 0; group < groups_of(chunk); ++group)
            compact_invert_diagonal(chunk.slots + group * chunk.pitch, n);
    else
        compact_factor(chunk, n, flow);
    compact_clear_info(run, chunk, first);
    scalar_vec *group = chunk.slots;
    for (int m = 0; m < chunk.matrices; m += LANES, group += chunk.pitch) {
        group[triangle_slots(n)] = (scalar_vec){0};
        /* In a factorization, a failed pivot makes every later one NaN. */
        if (vec_any(twi_has_factors(run) ? failed_lanes(group, n)
                                         : ~(svec_real(group[triangle_slots(n) - 1]) > 0)))
            fail_lanes(run, group, first + m, (int)twi_min(LANES, chunk.matrices - m));
    }
}

TWI_INLINE void solve_groups(compact_chunk factors, int n, compact_chunk chunk, int columns,
                             traffic *flow) {
    for (int group = 0; group < groups_of(chunk); ++group) {
        scalar_vec *own = factors.slots + group * factors.pitch,
                   *x = chunk.slots + group * chunk.pitch;
        const triangles l = {own, PACKED_VECTORS, n, 0, 0, inverse_of(own, n)};
        for (int c = 0; c < columns; ++c, x += n)
            substitute_cholesky(l, l, x);
        if (n > PANEL || group % BURST == 0)
            traffic_step(flow);
    }
}

/* A constant size unrolls the loops, whose overhead would cost more than their work. */
static void solve_columns(const twi_run *run, compact_chunk factors, compact_chunk chunk,
                          int columns, traffic *flow) {
    if (run->n == 2)
        solve_groups(factors, 2, chunk, columns, flow);
    else if (!TWI_COMPLEX && run->n == 3)
        solve_groups(factors, 3, chunk, columns, flow);
    else if (!TWI_COMPLEX && run->n == 4)
        solve_groups(factors, 4, chunk, columns, flow);
    else
        solve_groups(factors, (int)run->n, chunk, columns, flow);
}

static void run_range(const void *job, int thread, int64_t begin, int64_t end) {
    compact_range(job, thread, begin, end, prepare, solve_columns);
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    return compact_run(context, run, workspace, true, group_slots((int)run->n), run_range);
}

static bool is_preferred(const tw_context *context, const twi_run *run) {
    (void)context;
    if (run->count < FEWEST)
        return twi_max(run->n, run->k) < SMALLEST_BLOCKED;
    if (run->n < SMALLEST_BLOCKED || (run->a.row_stride != 1 && run->a.col_stride != 1))
        return true;
    if (twi_solves(run)) /* many columns fill the lanes too */
        return run->k < 2 * LANES || (run->n <= LARGEST_REREAD && run->count >= LANES);
    /* Sixteen lanes a whole number of pages apart compete for one cache set of twelve lines. */
    const bool collides =
        LANES == 16 && run->out.batch_stride * (int64_t)sizeof(scalar) % PAGE == 0;
    return run->n <= LARGEST_FACTORED && !collides;
}

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    return compact_workspace(context, run->count, run->n, group_slots((int)run->n));
}

const twi_kernel TWI_VARIANT(twi_cholesky_compact) = {
    run_kernel, twi_is_small, .is_preferred = is_preferred, .workspace = workspace_of};
