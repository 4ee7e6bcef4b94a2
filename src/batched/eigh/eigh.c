/* The family of Hermitian eigenproblems and its public calls. Its kernels read a lower triangle.
 * They round differently, so the choice between them never depends on the batch. */
#include "batched/ops.h"
#include "batched/orthogonal/operands.h"

TWI_DECLARE_CPU_KERNEL(twi_eigh_large);
TWI_DECLARE_CPU_KERNEL(twi_eigh_compact);
TWI_DECLARE_CPU_KERNEL(twi_eigh_columns);
TWI_DECLARE_GPU_KERNEL(twi_eigh_large);
TWI_DECLARE_GPU_KERNEL(twi_eigh_thread);
TWI_DECLARE_GPU_KERNEL(twi_eigh_registers);
TWI_DECLARE_GPU_KERNEL(twi_eigh_warp);
TWI_DECLARE_GPU_KERNEL(twi_eigh_block);
TWI_DECLARE_GPU_KERNEL(twi_eigh_global);

// clang-format off
static const twi_named_kernel CPU[] = {
    TWI_CPU_KERNEL("large", twi_eigh_large)
    TWI_CPU_KERNEL("compact", twi_eigh_compact)
    TWI_CPU_KERNEL("columns", twi_eigh_columns)
    {0}};
static const twi_named_kernel GPU[] = {
    TWI_GPU_KERNEL("large", twi_eigh_large)
    TWI_GPU_KERNEL("thread", twi_eigh_thread)
    TWI_GPU_KERNEL("registers", twi_eigh_registers)
    TWI_GPU_KERNEL("warp", twi_eigh_warp)
    TWI_GPU_KERNEL("block", twi_eigh_block)
    TWI_GPU_KERNEL("global", twi_eigh_global)
    {0}};
// clang-format on

static void normalize(twi_run *run) {
    run->m = run->n;
    run->a = run->flags & TW_OPTION_UPPER ? twi_transposed(run->a) : run->a;
    twi_swap_operands(&run->out, &run->aux[TWI_VALUES]);
    run->real_slots = TWI_REAL_VALUES;
}

const twi_family TWI_EIGH = {"eigh", CPU, GPU, normalize, false};

tw_status tw_eigh(tw_context *context, tw_view a, void *values, tw_view vectors,
                  tw_triangle triangle, int32_t *info) {
    unsigned flags = 0;
    TWI_TRY(twi_add_flag(context, &flags, TW_OPTION_UPPER, triangle));
    return twi_run_named(context, "eigh", flags,
                         (tw_view[]){a, TWI_DENSE(values), vectors, TWI_DENSE(info)});
}

tw_status tw_eigvalsh(tw_context *context, tw_view a, void *values, tw_triangle triangle,
                      int32_t *info) {
    unsigned flags = 0;
    TWI_TRY(twi_add_flag(context, &flags, TW_OPTION_UPPER, triangle));
    return twi_run_named(context, "eigvalsh", flags,
                         (tw_view[]){a, TWI_DENSE(values), TWI_DENSE(info)});
}
