// SVDs by thread groups; see warp.cuh and block.cuh.
#include "batched/orthogonal/gpu/block.cuh"
#include "batched/orthogonal/gpu/warp.cuh"
#include "batched/svd/algorithm.h"

namespace {

struct Svd {
    static constexpr int SIDES = 2;
};

} // namespace

TWI_DEFINE_KERNEL(twi_svd_warp) = WarpKernel<Svd>::KERNEL;
TWI_DEFINE_KERNEL(twi_svd_block) = BlockKernel<Svd, true>::KERNEL;
TWI_DEFINE_KERNEL(twi_svd_global) = BlockKernel<Svd, false>::KERNEL;
