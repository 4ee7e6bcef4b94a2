// Eigenvalues by thread groups; see warp.cuh, block.cuh and global.cuh.
#include "batched/eigh/algorithm.h"
#include "batched/orthogonal/gpu/block.cuh"
#include "batched/orthogonal/gpu/global.cuh"
#include "batched/orthogonal/gpu/warp.cuh"

namespace {

struct Eigh {
    static constexpr bool HAS_RECTANGLES = false;
};

} // namespace

TWI_DEFINE_KERNEL(twi_eigh_warp) = WarpKernel<Eigh>::KERNEL;
TWI_DEFINE_KERNEL(twi_eigh_block) = BlockKernel<Eigh>::KERNEL;
TWI_DEFINE_KERNEL(twi_eigh_global) = GlobalKernel<Eigh>::KERNEL;
