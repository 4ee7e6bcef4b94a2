/* Compact CPU SVDs. A thread owns a group in cache, and a vector lane owns a matrix. Bound by
 * the latency of the rotations, and at the larger sizes by the cache. */
#define TWI_COMPACT
#include "batched/orthogonal/cpu/compact.h"
#include "batched/svd/algorithm.h"

enum { LARGEST = 48 };

static void run_range(const void *argument, int thread, int64_t begin, int64_t end) {
    const compact_job *job = argument;
    const storage s = job->storage;
    compact_range(job, &s, svd_decompose, thread, begin, end);
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    return compact_run(context, run, svd_storage(run, (int)run->m, (int)run->n), workspace,
                       run_range);
}

static bool supports_size(const tw_context *context, int64_t n) {
    (void)context;
    return n <= LARGEST;
}

/* A group must stay in the second-level cache. */
static bool supports_operation(const twi_run *run) {
    return run->m * (run->flags & TWI_FULL ? run->m : run->n) <= (int64_t)LARGEST * LARGEST;
}

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    return compact_workspace(context, run, svd_storage(run, (int)run->m, (int)run->n));
}

const twi_kernel TWI_VARIANT(twi_svd_compact) = {run_kernel, supports_size, supports_operation,
                                                 .workspace_of_run = workspace_of};
