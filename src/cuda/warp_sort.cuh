// Bitonic sorts by one warp.
#ifndef TW_CUDA_WARP_SORT_CUH
#define TW_CUDA_WARP_SORT_CUH

#include "cuda/kernel.cuh"

// With COUNT keys in each lane's registers.
template <int COUNT> TWI_DEVICE void sort_in_registers(unsigned *shared, int count, int lane) {
    unsigned keys[COUNT];
    // Each key meets the one whose index differs in the bits of `gap`.
    const auto exchange = [&](int gap) {
        const int lanes = gap / COUNT, within = gap % COUNT;
        unsigned others[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; ++i)
            others[i] =
                lanes ? __shfl_xor_sync(ALL_LANES, keys[i ^ within], lanes) : keys[i ^ within];
#pragma unroll
        for (int i = 0; i < COUNT; ++i)
            keys[i] = (lanes ? lane < (lane ^ lanes) : i < (i ^ within)) ? min(keys[i], others[i])
                                                                         : max(keys[i], others[i]);
    };
#pragma unroll
    for (int i = 0; i < COUNT; ++i)
        keys[i] = i * WARP + lane < count ? shared[i * WARP + lane] : UINT32_MAX;
#pragma unroll
    for (int level = 1; 1 << level <= COUNT * WARP; ++level) {
        exchange((1 << level) - 1);
#pragma unroll
        for (int bit = level - 2; bit >= 0; --bit)
            exchange(1 << bit);
    }
    __syncwarp();
    if constexpr (COUNT >= Vec16<unsigned>::SIZE) {
        store_vec16<COUNT>(shared + lane * COUNT, keys);
    } else {
#pragma unroll
        for (int i = 0; i < COUNT; ++i)
            shared[lane * COUNT + i] = keys[i];
    }
}

TWI_DEVICE void sort_in_place(unsigned *keys, int count, int lane) {
    const int size = 1 << (32 - __clz(count - 1));
    for (int at = count + lane; at < size; at += WARP)
        keys[at] = UINT32_MAX;
    for (int run = 2; run <= size; run *= 2)
        for (int gap = run / 2; gap > 0; gap /= 2) {
            __syncwarp();
            for (int pair = lane; pair < size / 2; pair += WARP) {
                const int low = 2 * pair - (pair & (gap - 1));
                const unsigned x = keys[low], y = keys[low + gap];
                if ((x > y) == ((low & run) == 0)) {
                    keys[low] = y;
                    keys[low + gap] = x;
                }
            }
        }
}

constexpr int MOST_KEYS_IN_REGISTERS = 16 * WARP;

// The keys are in shared memory, aligned to 16 bytes, with room up to a power of two and a warp.
static __device__ __noinline__ void warp_sort(unsigned *keys, int count) {
    __builtin_assume(__isShared(keys));
    const int lane = int(threadIdx.x % WARP);
    __syncwarp();
    if (count <= WARP)
        sort_in_registers<1>(keys, count, lane);
    else if (count <= 2 * WARP)
        sort_in_registers<2>(keys, count, lane);
    else if (count <= 4 * WARP)
        sort_in_registers<4>(keys, count, lane);
    else if (count <= 8 * WARP)
        sort_in_registers<8>(keys, count, lane);
    else if (count <= MOST_KEYS_IN_REGISTERS)
        sort_in_registers<16>(keys, count, lane);
    else
        sort_in_place(keys, count, lane);
    __syncwarp();
}

#endif
