/* Numerical ranks. A thread reads some matrices' diagonals. Bound by memory. */
#include "batched/cpu/operand.h"
#include "batched/cpu/partition.h"

typedef loose_scalar twi_pivot;
#include "batched/lu/rank.h"

static void rank_range(const void *job, int thread, int64_t begin, int64_t end) {
    (void)thread;
    const twi_run *run = job;
    const double epsilon = tw_dtype_describe(run->dtype)->epsilon;
    for (int64_t m = begin; m < end; ++m)
        report(run, m, 1, twi_rank_of(run, m, epsilon));
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    (void)workspace;
    twi_partition_run(context, run, 1, rank_range, run);
    return TW_OK;
}

const twi_kernel TWI_VARIANT(twi_lu_rank) = {.run = run_kernel};
