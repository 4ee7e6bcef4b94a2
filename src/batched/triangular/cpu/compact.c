/* Compact CPU triangular solves. A thread owns a chunk in cache, and a vector lane owns a system.
 * Bound by memory and the transposes. */
#include "batched/cpu/compact_driver.h"
#include "batched/triangular/cpu/substitution.h"

enum { LARGEST = 64, FEWEST = 4 };

/* A group is the packed triangle, a slot that takes writes above the diagonal, and the dividers. */
static int group_slots(int n) { return triangle_slots(n) + 1 + n * DIVIDER_SLOTS; }

TWI_INLINE divider *dividers_of(scalar_vec *group, int n) {
    return (divider *)(group + triangle_slots(n) + 1);
}

/* Reports a group that has failures, and makes their dividers NaN, which then reaches every
 * unknown. */
static void fail_lanes(const twi_run *run, scalar_vec *group, int64_t first, int lanes) {
    const int n = (int)run->n;
    for (int lane = 0; lane < lanes; ++lane) {
        int k = 0;
        while (k < n && is_usable_scalar(svec_lane(group[triangle_slots(k) + k], lane)))
            ++k;
        report(run, first + lane, 1, k < n ? k + 1 : 0);
        for (int i = 0; k < n && i < n; ++i)
            ((loose_real *)&dividers_of(group, n)[i].scale)[lane] = NAN;
    }
}

static void prepare(const twi_run *run, compact_chunk chunk, int64_t first, traffic *flow) {
    const int n = (int)run->n;
    compact_clear_info(run, chunk, first);
    scalar_vec *group = chunk.slots;
    for (int m = 0; m < chunk.matrices; m += LANES, group += chunk.pitch) {
        vec_mask usable = ~(vec_mask){0};
        for (int i = 0; i < n; ++i) {
            const scalar_vec pivot = run->flags & TW_OPTION_UNIT_DIAGONAL
                                         ? svec_from_real(vec_splat(1))
                                         : group[triangle_slots(i) + i];
            usable &= is_usable(pivot);
            dividers_of(group, n)[i] = divider_of(pivot);
        }
        if (vec_any(~usable))
            fail_lanes(run, group, first + m, (int)twi_min(LANES, chunk.matrices - m));
    }
    traffic_step(flow);
}

TWI_INLINE void solve_groups(bool forward, compact_chunk matrices, int n, compact_chunk chunk,
                             int columns, traffic *flow) {
    for (int group = 0; group < groups_of(chunk); ++group) {
        scalar_vec *own = matrices.slots + group * matrices.pitch;
        for (int c = 0; c < columns; ++c)
            substitute(forward, (triangles){own, PACKED_VECTORS, n, 0, 0, dividers_of(own, n)},
                       DIVIDERS, chunk.slots + group * chunk.pitch + c * n);
        if (n > 4 || group % BURST == 0)
            traffic_step(flow);
    }
}

static void solve_columns(const twi_run *run, compact_chunk matrices, compact_chunk chunk,
                          int columns, traffic *flow) {
    if (twi_transposes(run))
        solve_groups(false, matrices, (int)run->n, chunk, columns, flow);
    else
        solve_groups(true, matrices, (int)run->n, chunk, columns, flow);
}

static void run_range(const void *job, int thread, int64_t begin, int64_t end) {
    compact_range(job, thread, begin, end, prepare, solve_columns);
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    return compact_run(context, run, workspace, true, group_slots((int)run->n), run_range);
}

static bool supports_size(const tw_context *context, int64_t n) {
    (void)context;
    return n <= LARGEST;
}

/* With few matrices most lanes would be idle, and with many columns those can fill them. */
static bool is_preferred(const tw_context *context, const twi_run *run) {
    (void)context;
    return run->count >= FEWEST && (run->k < LANES || run->n < LANES);
}

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    return compact_workspace(context, run->count, run->n, group_slots((int)run->n));
}

const twi_kernel TWI_VARIANT(twi_triangular_compact) = {
    run_kernel, supports_size, .is_preferred = is_preferred, .workspace = workspace_of};
