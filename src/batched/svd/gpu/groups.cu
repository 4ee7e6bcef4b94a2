// SVDs by thread groups; see warp.cuh, block.cuh and global.cuh.
#include "batched/orthogonal/gpu/block.cuh"
#include "batched/orthogonal/gpu/global.cuh"
#include "batched/orthogonal/gpu/warp.cuh"
#include "batched/svd/algorithm.h"

namespace {

struct Svd {
    static constexpr bool HAS_RECTANGLES = true;
};

} // namespace

TWI_DEFINE_KERNEL(twi_svd_warp) = WarpKernel<Svd>::KERNEL;
TWI_DEFINE_KERNEL(twi_svd_block) = BlockKernel<Svd>::KERNEL;
TWI_DEFINE_KERNEL(twi_svd_global) = GlobalKernel<Svd>::KERNEL;
