// Bisections of an array in shared memory, at three instructions a step.
#ifndef TW_SPARSE_GPU_SPGEMM_BISECT_CUH
#define TW_SPARSE_GPU_SPGEMM_BISECT_CUH

#include "cuda/kernel.cuh"

// Moves each of COUNT places to the last of the `size` values from it that is at most its `wanted`.
// After a first step that leaves a power of two, every offset is a constant.
template <int MOST_SIZE, int COUNT>
TWI_DEVICE void bisect(const unsigned *sorted, int size, const unsigned *wanted, int *places) {
    const auto base = unsigned(__cvta_generic_to_shared(sorted));
    const int power = 1 << (31 - __clz(size));
    unsigned at[COUNT];
    const auto probe = [&](int step) {
#pragma unroll
        for (int i = 0; i < COUNT; ++i)
            asm("{.reg .pred p; setp.le.u32 p, %1, %2; @p add.u32 %0, %0, %3;}"
                : "+r"(at[i])
                : "r"(static_cast<const unsigned *>(__cvta_shared_to_generic(at[i]))[step]),
                  "r"(wanted[i]), "r"(4 * step));
    };
#pragma unroll
    for (int i = 0; i < COUNT; ++i)
        at[i] = base + 4 * places[i];
    probe(size - power);
#pragma unroll
    for (int step = MOST_SIZE / 2; step > 0; step /= 2)
        if (step < power)
            probe(step);
#pragma unroll
    for (int i = 0; i < COUNT; ++i)
        places[i] = int((at[i] - base) / 4);
}

#endif
