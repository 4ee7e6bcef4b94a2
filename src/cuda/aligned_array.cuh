#ifndef TW_CUDA_ALIGNED_ARRAY_CUH
#define TW_CUDA_ALIGNED_ARRAY_CUH

#include "cuda/kernel.cuh"

// Neighbours in a row of a product, which one access can move.
template <typename T, int SIZE> struct alignas(SIZE * sizeof(T)) AlignedArray {
    T at[SIZE];
};

#endif
