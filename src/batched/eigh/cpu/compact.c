/* Compact CPU eigenvalues. A thread owns a group in cache, and a vector lane owns a matrix. Bound
 * by the latency of the rotations, and at the larger sizes by the cache. */
#define TWI_COMPACT
#include "batched/orthogonal/cpu/compact.h"
#include "batched/eigh/algorithm.h"

enum { LARGEST = 48 };

static bool supports_size(const tw_context *context, int64_t n) {
    (void)context;
    return n <= LARGEST;
}

const twi_kernel TWI_VARIANT(twi_eigh_compact) = {compact_run, supports_size,
                                                  .workspace = compact_workspace};
