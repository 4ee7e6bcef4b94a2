// Memory that a step holds while it runs. It comes from the context's pool, not from its workspace,
// which a caller may have fixed.
#ifndef TW_CUDA_SCRATCH_CUH
#define TW_CUDA_SCRATCH_CUH

#include "core/memory.h"
#include "cuda/runtime.h"
#include "cuda/scan.h"

// The library has no C++ runtime, so this has no destructor: see with_scratch.
struct Scratch {
    tw_context *context;
    twi_allocations held;

    template <typename T> tw_status allocate(int64_t count, T *&array) {
        return TWI_ALLOCATE(context, &held, context->device, count, array);
    }

    template <typename T> tw_status allocate_zeros(int64_t count, T *&array) {
        TWI_TRY(allocate(count, array));
        return twi_zero(context, array, count * int64_t(sizeof(T)));
    }

    // Waits for a few values.
    template <typename T> tw_status read(const T *array, int count, T *host) const {
        int64_t *mailbox;
        TWI_TRY(twi_cuda_mailbox(context, &mailbox));
        TWI_TRY(twi_cuda_copy(context, mailbox, array, count * sizeof(T)));
        TWI_TRY(twi_cuda_synchronize(context));
        memcpy(host, mailbox, count * sizeof(T));
        return TW_OK;
    }

    // As twi_cuda_scan, and waits for the total.
    tw_status scan(int64_t *values, int64_t count, int64_t &total) {
        int64_t *sums, *mailbox;
        TWI_TRY(twi_cuda_mailbox(context, &mailbox));
        TWI_TRY(allocate(TWI_SCAN_SCRATCH, sums));
        TWI_TRY(twi_cuda_scan(context, values, count, sums, mailbox));
        TWI_TRY(twi_cuda_synchronize(context));
        total = *mailbox;
        return TW_OK;
    }
};

// Runs step(scratch), and gives the memory back in stream order.
template <typename Step> tw_status with_scratch(tw_context *context, Step step) {
    Scratch scratch = {context, {}};
    const tw_status status = step(scratch);
    twi_release(context, &scratch.held);
    return status;
}

#endif
