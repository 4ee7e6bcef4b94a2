/* The Cholesky family and its public calls. Its kernels all work on the lower triangle. */
#include "batched/factor_once.h"
#include "batched/ops.h"

TWI_DECLARE_CPU_KERNEL(twi_cholesky_large);
TWI_DECLARE_CPU_KERNEL(twi_cholesky_shared);
TWI_DECLARE_CPU_KERNEL(twi_cholesky_compact);
TWI_DECLARE_CPU_KERNEL(twi_cholesky_blocked);
TWI_DECLARE_GPU_KERNEL(twi_cholesky_shared);
TWI_DECLARE_GPU_KERNEL(twi_cholesky_thread);
TWI_DECLARE_GPU_KERNEL(twi_cholesky_columns);
TWI_DECLARE_GPU_KERNEL(twi_cholesky_square);
TWI_DECLARE_GPU_KERNEL(twi_cholesky_panels);
TWI_DECLARE_GPU_KERNEL(twi_cholesky_warp);
TWI_DECLARE_GPU_KERNEL(twi_cholesky_block);
TWI_DECLARE_GPU_KERNEL(twi_cholesky_large);

// clang-format off
static const twi_named_kernel CPU[] = {
    TWI_CPU_KERNEL("large", twi_cholesky_large)
    TWI_CPU_KERNEL("shared", twi_cholesky_shared)
    TWI_CPU_KERNEL("compact", twi_cholesky_compact)
    TWI_CPU_KERNEL("blocked", twi_cholesky_blocked)
    {0}};
static const twi_named_kernel GPU[] = {
    TWI_GPU_KERNEL("shared", twi_cholesky_shared)
    TWI_GPU_KERNEL("thread", twi_cholesky_thread)
    TWI_REAL_GPU_KERNEL("columns", twi_cholesky_columns)
    TWI_GPU_KERNEL("square", twi_cholesky_square)
    TWI_REAL_GPU_KERNEL("panels", twi_cholesky_panels)
    TWI_GPU_KERNEL("warp", twi_cholesky_warp)
    TWI_GPU_KERNEL("block", twi_cholesky_block)
    TWI_GPU_KERNEL("large", twi_cholesky_large)
    {0}};
// clang-format on

/* U^T is a lower triangle, and the factor of A^T, which is the conjugate of A. */
static void normalize(twi_run *run) {
    if (!(run->flags & TW_OPTION_UPPER))
        return;
    run->a = twi_transposed(run->a);
    if (run->task == TWI_FACTOR)
        run->out = twi_transposed(run->out);
    else
        run->flags |= TW_OPTION_CONJUGATE;
}

const twi_family TWI_CHOLESKY = {"cholesky", CPU, GPU, normalize, false};

static tw_status call(tw_context *context, const char *name, tw_triangle triangle,
                      const tw_view *operands) {
    unsigned flags = 0;
    TWI_TRY(twi_add_flag(context, &flags, TW_OPTION_UPPER, triangle));
    return twi_run_named(context, name, flags, operands);
}

tw_status tw_cholesky(tw_context *context, tw_view a, tw_view factor, tw_triangle triangle,
                      int32_t *info) {
    return call(context, "cholesky", triangle, (tw_view[]){a, factor, TWI_DENSE(info)});
}

tw_status tw_cholesky_solve(tw_context *context, tw_view a, tw_view b, tw_view x,
                            tw_triangle triangle, int32_t *info) {
    return call(context, "cholesky_solve", triangle, (tw_view[]){a, b, x, TWI_DENSE(info)});
}

tw_status tw_cholesky_solve_factored(tw_context *context, tw_view factor, tw_view b, tw_view x,
                                     tw_triangle triangle, int32_t *info) {
    return call(context, "cholesky_solve_factored", triangle,
                (tw_view[]){factor, b, x, TWI_DENSE(info)});
}

tw_status tw_cholesky_inverse(tw_context *context, tw_view a, tw_view inverse, tw_triangle triangle,
                              int32_t *info) {
    return call(context, "cholesky_inverse", triangle, (tw_view[]){a, inverse, TWI_DENSE(info)});
}

tw_status tw_cholesky_workspace(tw_context *context, tw_dtype dtype, int64_t batch, int64_t n,
                                size_t *bytes) {
    TWI_TRY(twi_family_workspace(context, &TWI_CHOLESKY, dtype, batch, n, false, bytes));
    /* One shared matrix's factor is counted, so that the size does not grow with the batch. */
    return *bytes ? twi_factor_once_workspace(context, &TWI_CHOLESKY, dtype, 1, n, bytes) : TW_OK;
}
