/* LU for matrices that outgrow shared memory, on a copy in workspace. Within a block of panels it
 * is Crout's method, and after each block it updates the trailing matrix. Solves follow by
 * large_substitution.h. */
#include "batched/lu/gpu/blocked.h"
#include "batched/triangular/gpu/large_rounds.h"

/* A wider block reads the trailing matrix less often, but more of the work is in narrow updates. */
static int block_width(int64_t n) { return n > 2048 ? TWI_WIDEST_BLOCK : TWI_WIDEST_BLOCK / 2; }

enum { A, PIVOT_ROWS, CANDIDATES, MULTIPLIERS, ROWS, COLS, SWAPS, AREAS };

/* For one matrix. Tiles of the last panel reach past A, into the next area. */
static int64_t area_bytes(int area, int64_t n) {
    const int64_t size = twi_round_up(n, TWI_PANEL);
    const int64_t bytes[] = {[A] = size * size * TWI_SCALAR_BYTES,
                             [PIVOT_ROWS] = TWI_PANEL * TWI_WIDEST_BLOCK * TWI_SCALAR_BYTES,
                             [CANDIDATES] = twi_panel_blocks((int)size) * TWI_CANDIDATE_BYTES,
                             [MULTIPLIERS] = size * TWI_SCALAR_BYTES,
                             [ROWS] = size * (int64_t)sizeof(int32_t),
                             [COLS] = size * (int64_t)sizeof(int32_t),
                             [SWAPS] = sizeof(twi_panel_swaps)};
    return bytes[area];
}

static int64_t matrix_bytes(int64_t n) {
    int64_t bytes = 0;
    for (int area = 0; area < AREAS; ++area)
        bytes += twi_round_up(area_bytes(area, n), TWI_AREA_ALIGNMENT);
    return bytes;
}

static twi_blocked_lu job_for(const twi_run *run, char *workspace) {
    void *areas[AREAS];
    for (int area = 0; area < AREAS; ++area)
        areas[area] = twi_take_area(&workspace, run->count * area_bytes(area, run->n));
    return (twi_blocked_lu){.run = *run,
                            .size = (int)twi_round_up(run->n, TWI_PANEL),
                            .a = areas[A],
                            .pivot_rows = areas[PIVOT_ROWS],
                            .candidates = areas[CANDIDATES],
                            .multipliers = areas[MULTIPLIERS],
                            .rows = areas[ROWS],
                            .cols = areas[COLS],
                            .swaps = areas[SWAPS]};
}

static tw_status eliminate(tw_context *context, twi_blocked_lu job, int most_blocks) {
    for (; job.top < job.size; job.top += TWI_PANEL) {
        const bool starts_block = job.top - job.first == block_width(job.run.n);
        if (job.top > 0)
            TWI_TRY(TWI_VARIANT(twi_lu_update)(context, &job,
                                               starts_block ? job.size - job.top : TWI_PANEL));
        job.first = starts_block ? job.top : job.first;
        TWI_TRY(twi_panel_blocks(job.size - job.top) <= most_blocks
                    ? TWI_VARIANT(twi_lu_factor_panel)(context, &job)
                    : TWI_VARIANT(twi_lu_factor_unblocked)(context, &job));
        TWI_TRY(TWI_VARIANT(twi_lu_finish_rows)(context, &job));
    }
    return TW_OK;
}

/* A panel that needs over `most_blocks` blocks at once is factored by one. */
static tw_status factor_with(tw_context *context, twi_run *run, char *workspace, int most_blocks) {
    const twi_blocked_lu job = job_for(run, workspace);
    TWI_TRY(TWI_VARIANT(twi_lu_load)(context, &job));
    TWI_TRY(twi_pivots_completely(run) ? TWI_VARIANT(twi_lu_factor_unblocked)(context, &job)
                                       : eliminate(context, job, most_blocks));
    if (!twi_solves(run))
        return TWI_VARIANT(twi_lu_store)(context, &job);
    run->a = (twi_operand){job.a, (int64_t)job.size * job.size, job.size, 1};
    run->aux[TWI_ROWS] = (twi_operand){job.rows, job.size, 1, 1};
    run->aux[TWI_COLS] =
        (twi_operand){twi_pivots_completely(run) ? job.cols : NULL, job.size, 1, 1};
    return TW_OK;
}

static tw_status factor(tw_context *context, twi_run *run, char *workspace) {
    return factor_with(context, run, workspace, context->gpu.multiprocessors);
}

static tw_status factor_as_if_too_tall(tw_context *context, twi_run *run, char *workspace) {
    return factor_with(context, run, workspace, 0);
}

static twi_triangles triangles_of(const twi_run *run) {
    return (twi_triangles){.lower = run->a,
                           .upper = run->a,
                           .rows = run->aux[TWI_ROWS],
                           .cols = run->aux[TWI_COLS],
                           .of_lower = twi_transposes(run) ? TWI_BY_DIVISION : TWI_UNIT_DIAGONAL,
                           .of_upper = twi_transposes(run) ? TWI_UNIT_DIAGONAL : TWI_BY_DIVISION};
}

static const twi_large_method METHOD = {matrix_bytes, factor, triangles_of},
                              TALL = {matrix_bytes, factor_as_if_too_tall, triangles_of};

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    (void)context;
    return TWI_VARIANT(twi_large_workspace)(&METHOD, run);
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    return TWI_VARIANT(twi_large_run)(context, &METHOD, run, workspace);
}

static bool is_preferred(const tw_context *context, const twi_run *run) {
    return twi_pivots_completely(run) ? twi_is_large(context, run->n)
                                      : twi_prefers_large(context, run);
}

static tw_status run_tall(tw_context *context, const twi_run *run, void *workspace) {
    return TWI_VARIANT(twi_large_run)(context, &TALL, run, workspace);
}

const twi_kernel TWI_VARIANT(twi_lu_large) = {run_kernel, .is_preferred = is_preferred,
                                              .workspace = workspace_of, .shares_columns = true,
                                              .spreads = true};

/* Only ever forced: it takes every panel as `large` takes those that all blocks cannot hold. */
const twi_kernel TWI_VARIANT(twi_lu_tall) = {run_tall, .workspace = workspace_of,
                                             .shares_columns = true, .spreads = true};
