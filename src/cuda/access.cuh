// Shared memory, and 16-byte and asynchronous accesses. NVRTC compiles this too, so it has nothing
// of the host.
#ifndef TW_CUDA_ACCESS_CUH
#define TW_CUDA_ACCESS_CUH

#include <cuda_pipeline_primitives.h>
#include <stdint.h>

#define TWI_DEVICE __device__ __forceinline__
#define TWI_ANYWHERE __host__ __device__ __forceinline__

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffff;

extern __shared__ __align__(16) unsigned char twi_shared_bytes[];

// Call with the whole warp. Without the shuffle, the assembler works the address out again from a
// special register before every asynchronous copy.
template <typename T> TWI_DEVICE T *shared_memory() {
    const auto address = unsigned(__cvta_generic_to_shared(twi_shared_bytes));
    return static_cast<T *>(__cvta_shared_to_generic(__shfl_sync(ALL_LANES, address, 0)));
}

// The shuffle tells the compiler that a warp's lanes agree on it, and so branch together.
TWI_DEVICE int warp_index() { return __shfl_sync(ALL_LANES, int(threadIdx.x) / WARP, 0); }

// Opaque to the compiler, which would otherwise read the slow special register again at each use.
TWI_DEVICE int lane_index() { return __shfl_xor_sync(ALL_LANES, int(threadIdx.x % WARP), 0); }

// The widest access that a thread can make.
template <typename T> struct alignas(16) Vec16 {
    static constexpr int SIZE = 16 / sizeof(T);
    T at[SIZE];
};

template <typename T> TWI_DEVICE Vec16<T> &vec16(T *pointer) {
    return *reinterpret_cast<Vec16<T> *>(pointer);
}

template <typename T> TWI_DEVICE const Vec16<T> &vec16(const T *pointer) {
    return *reinterpret_cast<const Vec16<T> *>(pointer);
}

// COUNT values, which are whole 16-byte vectors, between memory and an array in registers.
template <int COUNT, typename T> TWI_DEVICE void load_vec16(const T *from, T *values) {
#pragma unroll
    for (int first = 0; first < COUNT; first += Vec16<T>::SIZE) {
        const Vec16<T> vector = vec16(from + first);
#pragma unroll
        for (int e = 0; e < Vec16<T>::SIZE; ++e)
            values[first + e] = vector.at[e];
    }
}

template <int COUNT, typename T> TWI_DEVICE void store_vec16(T *to, const T *values) {
#pragma unroll
    for (int first = 0; first < COUNT; first += Vec16<T>::SIZE) {
        Vec16<T> vector;
#pragma unroll
        for (int e = 0; e < Vec16<T>::SIZE; ++e)
            vector.at[e] = values[first + e];
        vec16(to + first) = vector;
    }
}

TWI_ANYWHERE bool is_aligned_16(const void *pointer) { return uintptr_t(pointer) % 16 == 0; }

// Global to shared memory without passing through registers, so any number can be in flight.
template <typename T> TWI_DEVICE void copy_async(T *shared, const T *global) {
    __pipeline_memcpy_async(shared, global, sizeof(T));
}

// The same where a warp takes whole lines. Gaps in shared memory split its requests, and then it
// pays to ask for a line at its first vector.
template <typename T> TWI_DEVICE void copy_lines_async(T *shared, const T *global) {
    if constexpr (sizeof(T) == 16)
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;"
                     :
                     : "r"(unsigned(__cvta_generic_to_shared(shared))), "l"(global)
                     : "memory");
    else
        copy_async(shared, global);
}

// Waits for this thread's copies. Other threads see them after a barrier.
TWI_DEVICE void await_copies() {
    __pipeline_commit();
    __pipeline_wait_prior(0);
}

// Conditional accesses whose address is worked out regardless, so that they need no branch.
template <typename T> TWI_DEVICE void load_if(bool condition, T &value, const T *global) {
    asm("" : "+l"(global));
    __builtin_assume(__isGlobal(global));
    if (condition)
        value = *global;
}

template <typename T> TWI_DEVICE void store_if(bool condition, T *global, T value) {
    asm("" : "+l"(global));
    __builtin_assume(__isGlobal(global));
    if (condition)
        *global = value;
}

TWI_DEVICE void prefetch_line(const void *global) {
    asm volatile("prefetch.global.L2 [%0];" : : "l"(global));
}

// global + stride, as an addition. In an unrolled loop the compiler would multiply instead.
template <typename T> TWI_DEVICE T *stepped(T *global, int64_t stride) {
    global += stride;
    asm("" : "+l"(global));
    __builtin_assume(__isGlobal(global));
    return global;
}

// global + stride * times, in one multiply-add. The compiler would make a chain of additions.
template <typename T> TWI_DEVICE T *strided_by(T *global, int stride, int times) {
    asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(global) : "r"(stride), "r"(times * int(sizeof(T))));
    __builtin_assume(__isGlobal(global));
    return global;
}

#endif
