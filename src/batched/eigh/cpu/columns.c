/* CPU eigenvalues for any size. A thread owns a matrix, with vectors down its columns. Bound by the
 * latency of the rotations, and from about n = 100 by the second-level cache. */
#include "batched/orthogonal/cpu/columns.h"
#include "batched/eigh/algorithm.h"

static void run_range(const void *job, int thread, int64_t begin, int64_t end) {
    columns_range(job, eigh_decompose, thread, begin, end);
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    const columns_job job = {run, eigh_storage(run, (int)run->m, (int)run->n), workspace};
    partition_run(context, run, 1, run_range, &job);
    return TW_OK;
}

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    return columns_workspace(context, run, eigh_storage(run, (int)run->m, (int)run->n));
}

const twi_kernel TWI_VARIANT(twi_eigh_columns) = {run_kernel, .workspace_of_run = workspace_of};
