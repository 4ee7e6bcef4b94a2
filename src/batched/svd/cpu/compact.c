/* Compact CPU SVDs. A thread owns a group in cache, and a vector lane owns a matrix. Bound by
 * the latency of the rotations, and at the larger sizes by the cache. */
#define TWI_COMPACT
#include "batched/orthogonal/cpu/compact.h"
#include "batched/svd/algorithm.h"

enum { LARGEST = 48 };

static bool supports_size(const tw_context *context, int64_t n) {
    (void)context;
    return n <= LARGEST;
}

/* A group must stay in the second-level cache. */
static bool supports_operation(const twi_run *run) {
    return run->m * (run->flags & TWI_FULL ? run->m : run->n) <= (int64_t)LARGEST * LARGEST;
}

const twi_kernel TWI_VARIANT(twi_svd_compact) = {compact_run, supports_size, supports_operation,
                                                 .workspace = compact_workspace};
