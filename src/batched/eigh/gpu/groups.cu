// Eigenvalues by thread groups; see warp.cuh and block.cuh.
#include "batched/eigh/algorithm.h"
#include "batched/orthogonal/gpu/block.cuh"
#include "batched/orthogonal/gpu/warp.cuh"

namespace {

struct Eigh {
    static constexpr int SIDES = 1;
};

} // namespace

TWI_DEFINE_KERNEL(twi_eigh_warp) = WarpKernel<Eigh>::KERNEL;
TWI_DEFINE_KERNEL(twi_eigh_block) = BlockKernel<Eigh, true>::KERNEL;
TWI_DEFINE_KERNEL(twi_eigh_global) = BlockKernel<Eigh, false>::KERNEL;
