// NVRTC has no system headers. This stands for each that the device code includes.
#ifndef TW_FUSE_GPU_SYSTEM_CUH
#define TW_FUSE_GPU_SYSTEM_CUH

using int32_t = int;
using int64_t = long;
using uintptr_t = unsigned long;

#define INT_MAX 0x7fffffff
#define INT_MIN (-INT_MAX - 1)
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#define M_LN2 0.693147180559945309417
#define M_SQRT1_2 0.707106781186547524401

// For 4 or 8 bytes.
__device__ __forceinline__ void __pipeline_memcpy_async(void *shared, const void *global,
                                                        size_t bytes) {
    const auto address = unsigned(__cvta_generic_to_shared(shared));
    if (bytes == 4)
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;"
                     :
                     : "r"(address), "l"(global)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], 8;"
                     :
                     : "r"(address), "l"(global)
                     : "memory");
}

__device__ __forceinline__ void __pipeline_commit() { asm volatile("cp.async.commit_group;"); }

// It waits for all, which is never too few.
__device__ __forceinline__ void __pipeline_wait_prior(int) {
    asm volatile("cp.async.wait_group 0;" : : : "memory");
}

#endif
