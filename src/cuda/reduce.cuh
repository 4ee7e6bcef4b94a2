// Sums and minima over a thread group: one warp, or a whole block of WARPS warps.
#ifndef TW_CUDA_REDUCE_CUH
#define TW_CUDA_REDUCE_CUH

#include "cuda/kernel.cuh"

TWI_DEVICE unsigned lanes_before(int lane) { return (1U << (lane & (WARP - 1))) - 1; }

// The sum over this lane and those before it.
template <typename T> TWI_DEVICE T warp_running_sum(T value) {
#pragma unroll
    for (int step = 1; step < WARP; step *= 2) {
        const T earlier = __shfl_up_sync(ALL_LANES, value, step);
        value += int(threadIdx.x % WARP) >= step ? earlier : 0;
    }
    return value;
}

template <typename T> TWI_DEVICE T warp_sum(T value) {
#pragma unroll
    for (int step = 1; step < WARP; step *= 2)
        value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

// Each function takes a value on which a warp's lanes agree, and is called by the whole group.
template <int WARPS> struct ThreadGroup {
    static constexpr int THREADS = WARPS * WARP;

    static TWI_DEVICE int warp() { return WARPS == 1 ? 0 : warp_index(); }
    static TWI_DEVICE int thread() { return int(threadIdx.x % THREADS); }
    static TWI_DEVICE void sync() { WARPS == 1 ? __syncwarp() : __syncthreads(); }

    // Lane w gets the value of warp w, and any further lanes `absent`.
    template <typename T> static TWI_DEVICE T gather(T value, T absent) {
        __shared__ T values[WARPS];
        const int lane = int(threadIdx.x % WARP);
        if (lane == 0)
            values[threadIdx.x / WARP] = value;
        __syncthreads();
        value = lane < WARPS ? values[lane] : absent;
        __syncthreads();
        return value;
    }

    // The sum over the warps before this one.
    template <typename T> static TWI_DEVICE T sum_before(T value, T &total) {
        total = value;
        if constexpr (WARPS == 1) {
            return 0;
        } else {
            const T running = warp_running_sum(gather<T>(value, 0));
            total = __shfl_sync(ALL_LANES, running, WARP - 1);
            return __shfl_sync(ALL_LANES, running, warp()) - value;
        }
    }

    // The sum over the threads before this one, each of which has its own value.
    template <typename T> static TWI_DEVICE T sum_before_thread(T value, T &total) {
        const T running = warp_running_sum(value);
        return running - value + sum_before(__shfl_sync(ALL_LANES, running, WARP - 1), total);
    }

    static TWI_DEVICE int least(int value) {
        if constexpr (WARPS == 1)
            return value;
        else
            return __reduce_min_sync(ALL_LANES, gather(value, INT32_MAX));
    }
};

#endif
