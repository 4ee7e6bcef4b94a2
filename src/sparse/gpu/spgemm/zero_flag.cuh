// How a kernel tells the host that some block of its result may be all zero.
#ifndef TW_SPARSE_GPU_SPGEMM_ZERO_FLAG_CUH
#define TW_SPARSE_GPU_SPGEMM_ZERO_FLAG_CUH

#include "core/memory.h"
#include "cuda/kernel.cuh"

constexpr int FLAG_BYTES = 256; // at the start of the workspace; what follows stays aligned

// Runs launch_kernel(), which may set *flag, and with `saw_zeros` waits to read it.
template <typename Launch>
tw_status with_zero_flag(tw_context *context, int *flag, bool *saw_zeros, Launch launch_kernel) {
    if (!saw_zeros)
        return launch_kernel();
    int64_t *mailbox;
    TWI_TRY(twi_cuda_mailbox(context, &mailbox));
    TWI_TRY(twi_zero(context, flag, sizeof *mailbox));
    TWI_TRY(launch_kernel());
    TWI_TRY(twi_cuda_copy(context, mailbox, flag, sizeof *mailbox));
    TWI_TRY(twi_cuda_synchronize(context));
    *saw_zeros = *mailbox != 0;
    return TW_OK;
}

#endif
