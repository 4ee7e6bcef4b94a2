// SVDs by thread groups; see warp.cuh and block.cuh.
#include "batched/orthogonal/gpu/block.cuh"
#include "batched/orthogonal/gpu/warp.cuh"
#include "batched/svd/algorithm.h"

namespace {

struct Svd {
    static constexpr bool HAS_RECTANGLES = true;

    static storage storage_of(const twi_run *run) {
        return svd_storage(run, int(run->m), int(run->n));
    }

    static TWI_DEVICE number decompose(thread_group group, const twi_run *run, const storage *s,
                                       number *memory) {
        return svd_decompose(group, run, s, memory);
    }
};

} // namespace

TWI_DEFINE_KERNEL(twi_svd_warp) = WarpKernel<Svd>::KERNEL;
TWI_DEFINE_KERNEL(twi_svd_block) = BlockKernel<Svd>::IN_SHARED;
TWI_DEFINE_KERNEL(twi_svd_global) = BlockKernel<Svd>::IN_WORKSPACE;
