/* Compact CPU LU, P A Q = L U, for small n. A thread owns a chunk in cache, and a vector lane owns
 * a matrix. Bound by memory, transposes and loop overhead up to about n = 8, and then by the
 * selects that swap rows. */
#include "batched/cpu/compact_driver.h"
#include "batched/lu/cpu/compact_elimination.h"
#include "batched/lu/cpu/determinant.h"
#include "batched/triangular/cpu/substitution.h"

TWI_INLINE compact_group group_of(compact_chunk chunk, int group, int n) {
    return group_at(chunk.slots + group * chunk.pitch, n);
}

TWI_INLINE int lanes_in(compact_chunk chunk, int group) {
    return (int)twi_min(LANES, chunk.matrices - group * LANES);
}

/* All groups take each step together, so that their searches and divisions overlap. */
TWI_INLINE void eliminate(compact_chunk chunk, int n, bool complete, traffic *flow) {
#pragma GCC unroll 1
    for (int k = 0; k < n; ++k)
        for (int group = 0; group < groups_of(chunk); ++group) {
            eliminate_step(group_of(chunk, group, n), k, complete);
            if (n > COLUMNS_AT_ONCE || group % BURST == 0)
                traffic_step(flow);
        }
}

/* A constant size unrolls the loops, whose overhead would cost more than their work. */
TWI_INLINE bool is_unrolled(int n, int size) { return size <= 4 / PARTS && n == size; }

TWI_INLINE void eliminate_small(compact_chunk chunk, int n, bool complete, traffic *flow) {
    for (int group = 0; group < groups_of(chunk); ++group) {
#pragma GCC unroll 4
        for (int k = 0; k < n; ++k)
            eliminate_step(group_of(chunk, group, n), k, complete);
        if (n > 2 || group % BURST == 0)
            traffic_step(flow);
    }
}

TWI_INLINE void eliminate_small_unpivoted(compact_chunk chunk, int n, traffic *flow) {
    for (int group = 0; group < groups_of(chunk); ++group) {
#pragma GCC unroll 4
        for (int k = 0; k < n; ++k)
            eliminate_step_unpivoted(group_of(chunk, group, n), k);
        if (n > 2 || group % BURST == 0)
            traffic_step(flow);
    }
}

/* It stands apart, so that it takes no registers from the loops that pivot. */
static __attribute__((noinline)) void eliminate_unpivoted(compact_chunk chunk, int n,
                                                          traffic *flow) {
    if (is_unrolled(n, 2))
        eliminate_small_unpivoted(chunk, 2, flow);
    else if (is_unrolled(n, 3))
        eliminate_small_unpivoted(chunk, 3, flow);
    else if (is_unrolled(n, 4))
        eliminate_small_unpivoted(chunk, 4, flow);
    else
        for (int k = 0; k < n; ++k)
            for (int group = 0; group < groups_of(chunk); ++group) {
                eliminate_step_unpivoted(group_of(chunk, group, n), k);
                traffic_step(flow);
            }
}

/* Reads permutations. A lane with an invalid one gets the identity, and a bit in the result. */
static unsigned load_perms(const twi_run *run, const twi_operand *perms, int64_t first, int lanes,
                           vec *packed) {
    const int n = (int)run->n;
    unsigned invalid = 0;
    for (int i = 0; i < n; ++i)
        packed[i] = vec_splat((real)i);
    for (int lane = 0; perms->data && lane < lanes; ++lane) {
        const int32_t *perm = twi_permutation_at(perms, first + lane);
        uint64_t seen = 0;
        for (int i = 0; i < n; ++i)
            seen |= UINT64_C(1) << twi_min((uint32_t)perm[i], n);
        if (seen + 1 != UINT64_C(1) << n)
            invalid |= 1U << lane;
        else
            for (int i = 0; i < n; ++i)
                ((loose_real *)&packed[i])[lane] = (real)perm[i];
    }
    return invalid;
}

/* Applies the swaps, if any, to the identity, which gives the permutations. */
static void store_perms(const twi_operand *perms, int64_t first, int lanes, compact_group g,
                        const vec *swaps) {
    if (!perms->data)
        return;
    for (int i = 0; i < g.n; ++i)
        g.spare[i] = svec_from_real(vec_splat((real)i));
    for (int k = 0; swaps && k + 1 < g.n; ++k)
        swap_update_block(g.spare, 1, g.n, k, swaps[k], NULL);
    for (int i = 0; i < g.n; ++i) /* lanes inside, since for tiny n that is the longer loop */
        for (int lane = 0; lane < lanes; ++lane)
            twi_permutation_at(perms, first + lane)[i] = (int32_t)((loose_real *)&g.spare[i])[lane];
}

static void store_determinants(const twi_run *run, compact_group g, int64_t first, int lanes) {
    determinant product = determinant_start(false);
    for (int k = 0; k < g.n; ++k) {
        const scalar_vec pivot = g.a[k * (g.n + 1)];
        const vec_mask flips = (g.rows[k] != (real)k) ^ (g.cols[k] != (real)k);
        determinant_multiply(&product, svec_select(flips, svec_negative(pivot), pivot));
    }
    determinant_report(run, product, first, lanes);
}

/* Reports a group that has failures, and makes their dividers NaN, which solves then spread to
 * every unknown. */
static void fail_lanes(const twi_run *run, compact_group g, int64_t first, int lanes,
                       unsigned bad_perms) {
    for (int lane = 0; lane < lanes; ++lane) {
        int k = 0;
        while (k < g.n && is_usable_scalar(svec_lane(g.a[k * (g.n + 1)], lane)))
            ++k;
        const int32_t info = bad_perms >> lane & 1 ? TWI_BAD_PERMUTATION : k < g.n ? k + 1 : 0;
        report(run, first + lane, 1, info);
        for (int i = 0; info != 0 && i < g.n; ++i)
            ((loose_real *)&g.dividers[i].scale)[lane] = NAN;
    }
}

static void finish_group(const twi_run *run, compact_group g, int64_t first, int lanes) {
    const int n = g.n;
    unsigned bad_perms = 0;
    if (twi_has_factors(run))
        bad_perms = load_perms(run, &run->aux[TWI_ROWS], first, lanes, g.rows) |
                    load_perms(run, &run->aux[TWI_COLS], first, lanes, g.cols);
    vec_mask usable = ~(vec_mask){0};
    for (int k = 0; k < n; ++k) {
        usable &= is_usable(g.a[k * (n + 1)]);
        if (twi_has_factors(run))
            g.dividers[k] = divider_of(g.a[k * (n + 1)]);
    }
    if (vec_any(~usable) || bad_perms)
        fail_lanes(run, g, first, lanes, bad_perms);
    if (run->task == TWI_REDUCE) {
        store_determinants(run, g, first, lanes);
    } else if (!twi_solves(run)) {
        const bool swaps = twi_searches_for_pivots(run);
        for (int k = 1; swaps && k + 1 < n; ++k)
            swap_update(g.a, k, n, k, g.rows[k], NULL);
        store_perms(&run->aux[TWI_ROWS], first, lanes, g, swaps ? g.rows : NULL);
        store_perms(&run->aux[TWI_COLS], first, lanes, g, swaps ? g.cols : NULL);
    }
}

static void prepare(const twi_run *run, compact_chunk chunk, int64_t first, traffic *flow) {
    const int n = (int)run->n;
    if (twi_has_factors(run))
        traffic_step(flow);
    else if (!twi_searches_for_pivots(run))
        eliminate_unpivoted(chunk, n, flow);
    else if (is_unrolled(n, 2))
        eliminate_small(chunk, 2, twi_pivots_completely(run), flow);
    else if (is_unrolled(n, 3))
        eliminate_small(chunk, 3, twi_pivots_completely(run), flow);
    else if (is_unrolled(n, 4))
        eliminate_small(chunk, 4, twi_pivots_completely(run), flow);
    else
        eliminate(chunk, n, twi_pivots_completely(run), flow);
    compact_clear_info(run, chunk, first);
    for (int group = 0; group < groups_of(chunk); ++group) {
        finish_group(run, group_of(chunk, group, n), first + group * LANES, lanes_in(chunk, group));
        if (!twi_solves(run) && n > 2)
            traffic_step(flow);
    }
}

TWI_INLINE triangles factors_of(compact_group g) {
    return (triangles){g.a, STRIDED_VECTORS, g.n, 1, g.n, g.dividers};
}

TWI_INLINE void solve_eliminated(compact_group g, const twi_run *run, scalar_vec *x, int columns) {
    const bool complete = twi_pivots_completely(run);
    if (twi_searches_for_pivots(run))
        for (int k = 0; k + 1 < g.n; ++k)
            swap_update(x, columns, g.n, k, g.rows[k], g.a + k * g.n);
    else
        for (int k = 0; k + 1 < g.n; ++k)
            update_columns(x, columns, g.n, k, g.a + k * g.n);
    for (int c = 0; c < columns; ++c)
        substitute(false, factors_of(g), DIVIDERS, x + c * g.n);
    for (int k = g.n - 2; complete && k >= 0; --k)
        swap_update(x, columns, g.n, k, g.cols[k], NULL);
}

/* to[i] = from[perm[i]], or if it scatters to[perm[i]] = from[i]. */
TWI_INLINE void permute(bool scatters, const vec *perm, int n, scalar_vec *to,
                        const scalar_vec *from) {
    vec index = {0};
    for (int i = 0; i < n; ++i, index += 1) {
        scalar_vec entry = from[i];
        vec other = {0};
        for (int j = 0; j < n; ++j, other += 1)
            entry = svec_choose(scatters ? vec_equal(perm[j], index) : vec_equal(perm[i], other),
                                from[j], entry);
        to[i] = entry;
    }
}

static void solve_factored(const twi_run *run, compact_group g, scalar_vec *x) {
    permute(false, g.rows, g.n, g.spare, x);
    substitute_lu(factors_of(g), twi_transposes(run), g.spare);
    if (run->aux[TWI_COLS].data)
        permute(true, g.cols, g.n, x, g.spare);
    else
        memcpy(x, g.spare, (size_t)g.n * sizeof *x);
}

static void solve_columns(const twi_run *run, compact_chunk matrices, compact_chunk chunk,
                          int columns, traffic *flow) {
    const int n = (int)run->n;
    for (int group = 0; group < groups_of(chunk); ++group) {
        scalar_vec *x = chunk.slots + group * chunk.pitch;
        if (twi_has_factors(run))
            for (int c = 0; c < columns; ++c)
                solve_factored(run, group_of(matrices, group, n), x + c * n);
        else if (is_unrolled(n, 2))
            solve_eliminated(group_of(matrices, group, 2), run, x, columns);
        else if (is_unrolled(n, 3))
            solve_eliminated(group_of(matrices, group, 3), run, x, columns);
        else if (is_unrolled(n, 4))
            solve_eliminated(group_of(matrices, group, 4), run, x, columns);
        else
            solve_eliminated(group_of(matrices, group, n), run, x, columns);
        if (n > 2 || group % BURST == 0)
            traffic_step(flow);
    }
}

static void run_range(const void *job, int thread, int64_t begin, int64_t end) {
    compact_range(job, thread, begin, end, prepare, solve_columns);
}

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    return compact_workspace(context, run->count, run->n, group_slots((int)run->n));
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    return compact_run(context, run, workspace, false, group_slots((int)run->n), run_range);
}

/* Above it, the selects that exchange rows cost more than waiting for each pivot. */
static bool supports_size(const tw_context *context, int64_t n) {
    (void)context;
    return n <= 32;
}

/* With few matrices most lanes would be idle. Many columns can fill them too, and then need no
 * selects to be permuted. */
static bool is_preferred(const tw_context *context, const twi_run *run) {
    enum { FEWEST = 4, SMALLEST_BY_ROWS = 8 };
    (void)context;
    if (run->count < FEWEST)
        return twi_max(run->n, run->k) < SMALLEST_BY_ROWS;
    if (run->n < SMALLEST_BY_ROWS || (run->a.row_stride != 1 && run->a.col_stride != 1))
        return true;
    if (2 * run->count <= LANES)
        return run->n < 2 * SMALLEST_BY_ROWS && run->k < LANES;
    return twi_has_factors(run) ? run->k < LANES : run->n * run->k < 128 * LANES / PARTS;
}

const twi_kernel TWI_VARIANT(twi_lu_compact) = {
    run_kernel, supports_size, .is_preferred = is_preferred, .workspace = workspace_of};
