// An asynchronous copy to shared memory that writes zeros where its source is past an end.
#ifndef TW_CUDA_COPY_OR_ZERO_CUH
#define TW_CUDA_COPY_OR_ZERO_CUH

#include "cuda/kernel.cuh"

#define TWI_COPY_OR_ZERO(cache)                                                                    \
    asm volatile("{\n.reg .pred absent;\nsetp.eq.s32 absent, %3, 0;\ncp.async." cache              \
                 ".shared.global.L2::128B [%0], [%1], %2, absent;\n}"                              \
                 :                                                                                 \
                 : "r"(shared), "l"(global), "n"(BYTES), "r"(int(is_present))                      \
                 : "memory")

template <int BYTES>
TWI_DEVICE void copy_or_zero(unsigned shared, const void *global, bool is_present) {
    if constexpr (BYTES == 16)
        TWI_COPY_OR_ZERO("cg");
    else
        TWI_COPY_OR_ZERO("ca");
}

#undef TWI_COPY_OR_ZERO

#endif
