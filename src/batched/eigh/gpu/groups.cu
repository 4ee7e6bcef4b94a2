// Eigenvalues by thread groups; see warp.cuh and block.cuh.
#include "batched/eigh/algorithm.h"
#include "batched/orthogonal/gpu/block.cuh"
#include "batched/orthogonal/gpu/warp.cuh"

namespace {

struct Eigh {
    static constexpr bool HAS_RECTANGLES = false;

    static storage storage_of(const twi_run *run) {
        return eigh_storage(run, int(run->m), int(run->n));
    }

    static TWI_DEVICE number decompose(thread_group group, const twi_run *run, const storage *s,
                                       number *memory) {
        return eigh_decompose(group, run, s, memory);
    }
};

} // namespace

TWI_DEFINE_KERNEL(twi_eigh_warp) = WarpKernel<Eigh>::KERNEL;
TWI_DEFINE_KERNEL(twi_eigh_block) = BlockKernel<Eigh>::IN_SHARED;
TWI_DEFINE_KERNEL(twi_eigh_global) = BlockKernel<Eigh>::IN_WORKSPACE;
