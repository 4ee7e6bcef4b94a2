/* The family of triangular solves and its public call. Its kernels all read a lower triangle L, and
 * solve L X = B, or with TW_OPTION_TRANSPOSE L^T X = B. They round as LU's substitution does. */
#include "batched/ops.h"

TWI_DECLARE_CPU_KERNEL(twi_triangular_large);
TWI_DECLARE_CPU_KERNEL(twi_triangular_compact);
TWI_DECLARE_CPU_KERNEL(twi_triangular_rows);
TWI_DECLARE_CPU_KERNEL(twi_triangular_in_place);
TWI_DECLARE_GPU_KERNEL(twi_triangular_thread);
TWI_DECLARE_GPU_KERNEL(twi_triangular_warp);
TWI_DECLARE_GPU_KERNEL(twi_triangular_left_looking);
TWI_DECLARE_GPU_KERNEL(twi_triangular_block);
TWI_DECLARE_GPU_KERNEL(twi_triangular_large);

// clang-format off
static const twi_named_kernel CPU[] = {
    TWI_CPU_KERNEL("large", twi_triangular_large)
    TWI_CPU_KERNEL("compact", twi_triangular_compact)
    TWI_CPU_KERNEL("rows", twi_triangular_rows)
    TWI_CPU_KERNEL("in_place", twi_triangular_in_place)
    {0}};
static const twi_named_kernel GPU[] = {
    TWI_GPU_KERNEL("thread", twi_triangular_thread)
    TWI_GPU_KERNEL("warp", twi_triangular_warp)
    TWI_REAL_GPU_KERNEL("left_looking", twi_triangular_left_looking)
    TWI_GPU_KERNEL("block", twi_triangular_block)
    TWI_GPU_KERNEL("large", twi_triangular_large)
    {0}};
// clang-format on

/* U = L^T, for the lower triangle L = U^T. */
static void normalize(twi_run *run) {
    if (run->flags & TW_OPTION_UPPER) {
        run->a = twi_transposed(run->a);
        run->flags ^= TW_OPTION_UPPER | TW_OPTION_TRANSPOSE;
    }
}

const twi_family TWI_TRIANGULAR = {"triangular", CPU, GPU, normalize, false};

tw_status tw_solve_triangular(tw_context *context, tw_view a, tw_view b, tw_view x,
                              tw_triangle triangle, tw_transpose transpose, tw_diagonal diagonal,
                              int32_t *info) {
    unsigned flags = 0;
    TWI_TRY(twi_add_flag(context, &flags, TW_OPTION_UPPER, triangle));
    TWI_TRY(twi_add_flag(context, &flags, TW_OPTION_TRANSPOSE, transpose));
    TWI_TRY(twi_add_flag(context, &flags, TW_OPTION_UNIT_DIAGONAL, diagonal));
    return twi_run_named(context, "solve_triangular", flags, (tw_view[]){a, b, x, TWI_DENSE(info)});
}
