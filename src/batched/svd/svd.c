/* The family of the SVD and its public calls. Its kernels round differently, so the choice between
 * them depends on the shape and the operation alone. */
#include "batched/ops.h"
#include "batched/orthogonal/operands.h"

TWI_DECLARE_CPU_KERNEL(twi_svd_large);
TWI_DECLARE_CPU_KERNEL(twi_svd_compact);
TWI_DECLARE_CPU_KERNEL(twi_svd_columns);
TWI_DECLARE_GPU_KERNEL(twi_svd_large);
TWI_DECLARE_GPU_KERNEL(twi_svd_thread);
TWI_DECLARE_GPU_KERNEL(twi_svd_tall);
TWI_DECLARE_GPU_KERNEL(twi_svd_registers);
TWI_DECLARE_GPU_KERNEL(twi_svd_narrow);
TWI_DECLARE_GPU_KERNEL(twi_svd_warp);
TWI_DECLARE_GPU_KERNEL(twi_svd_block);
TWI_DECLARE_GPU_KERNEL(twi_svd_global);
extern const twi_kernel twi_svd_tsqr;

// clang-format off
static const twi_named_kernel CPU[] = {
    TWI_COMPOSED_KERNEL("tsqr", twi_svd_tsqr)
    TWI_CPU_KERNEL("large", twi_svd_large)
    TWI_CPU_KERNEL("compact", twi_svd_compact)
    TWI_CPU_KERNEL("columns", twi_svd_columns)
    {0}};
static const twi_named_kernel GPU[] = {
    TWI_COMPOSED_KERNEL("tsqr", twi_svd_tsqr)
    TWI_GPU_KERNEL("large", twi_svd_large)
    TWI_GPU_KERNEL("thread", twi_svd_thread)
    TWI_GPU_KERNEL("tall", twi_svd_tall)
    TWI_GPU_KERNEL("registers", twi_svd_registers)
    TWI_GPU_KERNEL("narrow", twi_svd_narrow)
    TWI_GPU_KERNEL("warp", twi_svd_warp)
    TWI_GPU_KERNEL("block", twi_svd_block)
    TWI_GPU_KERNEL("global", twi_svd_global)
    {0}};
// clang-format on

/* A wide matrix is decomposed as its transpose, A^T = conj(V) S U^T. */
static void normalize(twi_run *run) {
    if (twi_is_polar(run)) {
        run->m = run->n;
        twi_swap_operands(&run->aux[TWI_VALUES], &run->aux[TWI_RIGHT]);
        return;
    }
    run->real_slots = TWI_REAL_VALUES;
    if (!twi_has_vectors(run))
        twi_swap_operands(&run->out, &run->aux[TWI_VALUES]);
    run->aux[TWI_RIGHT] = twi_transposed(run->aux[TWI_RIGHT]);
    if (run->m < run->n) {
        const int64_t shorter = run->m;
        run->m = run->n;
        run->n = shorter;
        run->a = twi_transposed(run->a);
        twi_swap_operands(&run->out, &run->aux[TWI_RIGHT]);
    }
}

const twi_family TWI_SVD = {"svd", CPU, GPU, normalize, false};

tw_status tw_svd(tw_context *context, tw_view a, tw_view u, void *values, tw_view vh,
                 tw_extent extent, int32_t *info) {
    unsigned is_full = 0;
    TWI_TRY(twi_add_flag(context, &is_full, TWI_FULL, extent));
    return twi_run_named(context, is_full ? "svd_full" : "svd", 0,
                         (tw_view[]){a, u, TWI_DENSE(values), vh, TWI_DENSE(info)});
}

tw_status tw_svdvals(tw_context *context, tw_view a, void *values, int32_t *info) {
    return twi_run_named(context, "svdvals", 0, (tw_view[]){a, TWI_DENSE(values), TWI_DENSE(info)});
}

tw_status tw_cond(tw_context *context, tw_view a, void *numbers, int32_t *info) {
    return twi_run_named(context, "cond", 0, (tw_view[]){a, TWI_DENSE(numbers), TWI_DENSE(info)});
}

tw_status tw_polar(tw_context *context, tw_view a, tw_view u, tw_view p, tw_orientation orientation,
                   int32_t *info) {
    unsigned flags = 0;
    TWI_TRY(twi_add_flag(context, &flags, TW_OPTION_PROPER, orientation));
    return twi_run_named(context, "polar", flags, (tw_view[]){a, u, p, TWI_DENSE(info)});
}
