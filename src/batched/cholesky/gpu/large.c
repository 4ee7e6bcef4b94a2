/* Cholesky for matrices that outgrow shared memory: tiled.cu, and then large_substitution.h. */
#include "batched/cholesky/gpu/tiled.h"
#include "batched/triangular/gpu/large_rounds.h"
#include "core/memory.h"

static int64_t size_for(int64_t n) { return twi_round_up(n, TWI_TILE); }

/* A status, a ticket counter, and a counter for each column of tiles. */
static int64_t integer_bytes(int64_t n) {
    return (2 + size_for(n) / TWI_TILE) * (int64_t)sizeof(int);
}

static int64_t matrix_bytes(int64_t n) {
    return size_for(n) * size_for(n) * TWI_SCALAR_BYTES +
           twi_round_up(integer_bytes(n), TWI_AREA_ALIGNMENT);
}

static tw_status factor(tw_context *context, twi_run *run, char *workspace) {
    const int64_t size = size_for(run->n);
    void *const u = twi_take_area(&workspace, run->count * size * size * TWI_SCALAR_BYTES);
    int32_t *const statuses = (int32_t *)workspace;
    const twi_tiled_cholesky job = {
        *run, {u, size * size, size, 1}, statuses, statuses + run->count};
    run->aux[0] = run->a;
    run->aux[1] = (twi_operand){statuses, 1, 1, 1};
    run->a = twi_transposed(job.u);
    TWI_TRY(twi_zero(context, statuses, run->count * integer_bytes(run->n)));
    return TWI_VARIANT(twi_factor_by_tiles)(context, &job);
}

static twi_triangles triangles_of(const twi_run *run) {
    return (twi_triangles){.lower = run->a,
                           .upper = twi_transposed(run->a),
                           .statuses = run->aux[1],
                           .of_lower = TWI_BY_RECIPROCAL,
                           .of_upper = TWI_BY_RECIPROCAL,
                           .conjugates_upper = true};
}

static const twi_large_method METHOD = {matrix_bytes, factor, triangles_of};

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    (void)context;
    return TWI_VARIANT(twi_large_workspace)(&METHOD, run);
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    return TWI_VARIANT(twi_large_run)(context, &METHOD, run, workspace);
}

/* It factors in another order than the kernels for smaller matrices, and substitutes in the same.
 * So at their sizes it takes only solves from factors. */
static bool is_preferred(const tw_context *context, const twi_run *run) {
    return run->n > TWI_LARGEST_TRIANGLE &&
           (run->task == TWI_SUBSTITUTE ? twi_prefers_large(context, run)
                                        : twi_is_large(context, run->n));
}

const twi_kernel TWI_VARIANT(twi_cholesky_large) = {run_kernel, .is_preferred = is_preferred,
                                                    .workspace = workspace_of,
                                                    .shares_columns = true, .spreads = true};
