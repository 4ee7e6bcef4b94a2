// What every kernel file needs: launching, and the accesses of access.cuh.
#ifndef TW_CUDA_KERNEL_CUH
#define TW_CUDA_KERNEL_CUH

#include "core/numbers.h"
#include "cuda/access.cuh"
#include "cuda/runtime.h"

template <typename Job>
tw_status launch(tw_context *context, void (*kernel)(Job), twi_grid grid, int threads,
                 size_t shared_bytes, Job job) {
    return twi_cuda_launch(context, (const void *)kernel, grid, threads, shared_bytes, &job);
}

// Division by a number fixed before the launch, exact while dividend * divisor < 2^31.
struct Divisor {
    int value;
    unsigned magic;

    static Divisor of(int64_t value) { return {int(value), unsigned((1U << 31) / value + 1)}; }
    TWI_DEVICE int divide(int dividend) const { return int(__umulhi(2 * dividend, magic)); }
};

#endif
