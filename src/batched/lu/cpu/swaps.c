/* LAPACK's pivots from permutations, and back. A thread converts some matrices' indices. Each step
 * reads where the last one wrote, which bounds it. */
#include "batched/cpu/operand.h"
#include "batched/cpu/partition.h"

typedef loose_real twi_pivot;
#include "batched/lu/swaps.h"

static void convert_range(const void *job, int thread, int64_t begin, int64_t end) {
    (void)thread;
    const twi_run *run = job;
    const twi_operand *given = &run->aux[TWI_GIVEN];
    for (int64_t m = begin; m < end; ++m)
        report(run, m, 1,
               twi_convert_pivots(run, m, given->data ? twi_permutation_at(given, m) : NULL,
                                  twi_permutation_at(&run->aux[TWI_CONVERTED], m)));
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    (void)workspace;
    twi_partition_run(context, run, 1, convert_range, run);
    return TW_OK;
}

const twi_kernel TWI_VARIANT(twi_lu_swaps) = {.run = run_kernel};
