/* The LU families and their public calls. */
#include "batched/lu/lu.h"

#include "batched/factor_once.h"
#include "batched/ops.h"

TWI_DECLARE_CPU_KERNEL(twi_lu_large);
TWI_DECLARE_CPU_KERNEL(twi_lu_compact);
TWI_DECLARE_CPU_KERNEL(twi_lu_rows);
TWI_DECLARE_CPU_KERNEL(twi_lu_rank);
TWI_DECLARE_CPU_KERNEL(twi_lu_swaps);
TWI_DECLARE_GPU_KERNEL(twi_lu_unpivoted);
TWI_DECLARE_GPU_KERNEL(twi_lu_thread);
TWI_DECLARE_GPU_KERNEL(twi_lu_panels);
TWI_DECLARE_GPU_KERNEL(twi_lu_warp);
TWI_DECLARE_GPU_KERNEL(twi_lu_block);
TWI_DECLARE_GPU_KERNEL(twi_lu_large);
TWI_DECLARE_GPU_KERNEL(twi_lu_tall);
TWI_DECLARE_GPU_KERNEL(twi_lu_rank);
TWI_DECLARE_GPU_KERNEL(twi_lu_swaps);

// clang-format off
static const twi_named_kernel CPU[] = {
    TWI_CPU_KERNEL("large", twi_lu_large)
    TWI_CPU_KERNEL("compact", twi_lu_compact)
    TWI_CPU_KERNEL("rows", twi_lu_rows)
    {0}};
static const twi_named_kernel GPU[] = {
    TWI_GPU_KERNEL("thread", twi_lu_thread)
    TWI_REAL_GPU_KERNEL("unpivoted", twi_lu_unpivoted)
    TWI_GPU_KERNEL("panels", twi_lu_panels)
    TWI_GPU_KERNEL("warp", twi_lu_warp)
    TWI_GPU_KERNEL("block", twi_lu_block)
    TWI_GPU_KERNEL("large", twi_lu_large)
    TWI_GPU_KERNEL("tall", twi_lu_tall)
    {0}};
static const twi_named_kernel CPU_RANK[] = {TWI_CPU_KERNEL("thread", twi_lu_rank) {0}};
static const twi_named_kernel GPU_RANK[] = {TWI_GPU_KERNEL("thread", twi_lu_rank) {0}};
static const twi_named_kernel CPU_SWAPS[] = {TWI_CPU_KERNEL("thread", twi_lu_swaps) {0}};
static const twi_named_kernel GPU_SWAPS[] = {TWI_GPU_KERNEL("thread", twi_lu_swaps) {0}};
// clang-format on

/* A^T[cols][:, rows] = U^T L^T. So for given factors the flag stays, to say that the diagonal
 * belongs to the lower triangle. */
static void normalize(twi_run *run) {
    if (!twi_transposes(run))
        return;
    const twi_operand rows = run->aux[TWI_ROWS];
    run->a = twi_transposed(run->a);
    run->aux[TWI_ROWS] = run->aux[TWI_COLS];
    run->aux[TWI_COLS] = rows;
    if (!twi_has_factors(run))
        run->flags &= ~(unsigned)TW_OPTION_TRANSPOSE;
}

const twi_family TWI_LU = {"lu", CPU, GPU, normalize, true};
const twi_family TWI_LU_RANK = {"lu_rank", CPU_RANK, GPU_RANK, NULL, false};
const twi_family TWI_LU_SWAPS = {"lu_swaps", CPU_SWAPS, GPU_SWAPS, NULL, false};

static tw_status call(tw_context *context, const char *name, tw_pivoting pivoting,
                      const tw_view *operands) {
    unsigned flags = 0;
    TWI_TRY(twi_add_pivoting(context, &flags, pivoting));
    return twi_run_named(context, name, flags, operands);
}

tw_status tw_lu(tw_context *context, tw_view a, tw_view factors, tw_pivoting pivoting,
                int32_t *rows, int32_t *cols, int32_t *info) {
    return call(context, "lu", pivoting,
                (tw_view[]){a, factors, TWI_DENSE(rows), TWI_DENSE(cols), TWI_DENSE(info)});
}

tw_status tw_lu_solve(tw_context *context, tw_view a, tw_view b, tw_view x, tw_pivoting pivoting,
                      int32_t *info) {
    return call(context, "lu_solve", pivoting, (tw_view[]){a, b, x, TWI_DENSE(info)});
}

tw_status tw_lu_solve_factored(tw_context *context, tw_view factors, const int32_t *rows,
                               const int32_t *cols, tw_view b, tw_view x, tw_transpose transpose,
                               int32_t *info) {
    unsigned flags = 0;
    TWI_TRY(twi_add_flag(context, &flags, TW_OPTION_TRANSPOSE, transpose));
    return twi_run_named(
        context, "lu_solve_factored", flags,
        (tw_view[]){factors, b, TWI_DENSE(rows), TWI_DENSE(cols), x, TWI_DENSE(info)});
}

tw_status tw_lu_inverse(tw_context *context, tw_view a, tw_view inverse, tw_pivoting pivoting,
                        int32_t *info) {
    return call(context, "lu_inverse", pivoting, (tw_view[]){a, inverse, TWI_DENSE(info)});
}

tw_status tw_determinant(tw_context *context, tw_view a, void *determinants, tw_pivoting pivoting,
                         int32_t *info) {
    return call(context, "determinant", pivoting,
                (tw_view[]){a, TWI_DENSE(determinants), TWI_DENSE(info)});
}

tw_status tw_log_determinant(tw_context *context, tw_view a, void *signs, void *logarithms,
                             tw_pivoting pivoting, int32_t *info) {
    return call(context, "log_determinant", pivoting,
                (tw_view[]){a, TWI_DENSE(logarithms), TWI_DENSE(signs), TWI_DENSE(info)});
}

tw_status tw_lu_rank(tw_context *context, tw_view factors, double tolerance, int32_t *ranks) {
    return tw_run(context, tw_operation_named("lu_rank"),
                  &(tw_options){sizeof(tw_options), 0, tolerance},
                  (tw_view[]){factors, TWI_DENSE(ranks)});
}

static tw_status convert(tw_context *context, const char *name, int base, const tw_view *operands) {
    unsigned flags = 0;
    TWI_TRY(twi_add_flag(context, &flags, TW_OPTION_ONE_BASED, base));
    return twi_run_named(context, name, flags, operands);
}

tw_status tw_lu_swaps(tw_context *context, tw_view factors, const int32_t *rows, int32_t *swaps,
                      int base, int32_t *info) {
    return convert(context, "lu_swaps", base,
                   (tw_view[]){factors, TWI_DENSE(rows), TWI_DENSE(swaps), TWI_DENSE(info)});
}

tw_status tw_lu_from_swaps(tw_context *context, tw_view factors, const int32_t *swaps,
                           int32_t *rows, int base, int32_t *info) {
    return convert(context, "lu_from_swaps", base,
                   (tw_view[]){factors, TWI_DENSE(swaps), TWI_DENSE(rows), TWI_DENSE(info)});
}

tw_status tw_lu_workspace(tw_context *context, tw_dtype dtype, int64_t batch, int64_t n,
                          size_t *bytes) {
    TWI_TRY(twi_family_workspace(context, &TWI_LU, dtype, batch, n, false, bytes));
    return twi_factor_once_workspace(context, &TWI_LU, dtype, batch, n, bytes);
}
