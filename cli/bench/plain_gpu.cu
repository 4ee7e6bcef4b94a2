// The two classic kernels. In both a thread owns one entry of C.
#include "cli/bench/plain.h"

#include "tilework/complex.cuh"

namespace {

constexpr int SIDE = 16;

// Every factor is read from global memory, so the caches bound the speed.
template <typename T> __global__ void from_global(const T *a, const T *b, T *c, int64_t n) {
    const int64_t row = blockIdx.y * SIDE + threadIdx.y, col = blockIdx.x * SIDE + threadIdx.x;
    if (row >= n || col >= n)
        return;
    T sum = 0;
    for (int64_t term = 0; term < n; ++term)
        sum += a[row * n + term] * b[term * n + col];
    c[row * n + col] = sum;
}

// A block reads each square of A and B once. Two shared reads for each product bound the speed.
template <typename T> __global__ void from_shared(const T *a, const T *b, T *c, int64_t n) {
    __shared__ T left[SIDE][SIDE], right[SIDE][SIDE];
    const unsigned y = threadIdx.y, x = threadIdx.x;
    const int64_t row = blockIdx.y * SIDE + y, col = blockIdx.x * SIDE + x;
    T sum = 0;
    for (int64_t first = 0; first < n; first += SIDE) {
        left[y][x] = row < n && first + x < n ? a[row * n + first + x] : T(0);
        right[y][x] = col < n && first + y < n ? b[(first + y) * n + col] : T(0);
        __syncthreads();
        for (int term = 0; term < SIDE; ++term)
            sum += left[y][term] * right[term][x];
        __syncthreads();
    }
    if (row < n && col < n)
        c[row * n + col] = sum;
}

template <typename T> const char *run(bool shares, square_product p) {
    const auto kernel = shares ? from_shared<T> : from_global<T>;
    const auto blocks = unsigned((p.n + SIDE - 1) / SIDE);
    cudaError_t error = cudaSetDevice(p.device);
    const cudaLaunchConfig_t config = {dim3(blocks, blocks), dim3(SIDE, SIDE)};
    if (error == cudaSuccess)
        error = cudaLaunchKernelEx(&config, kernel, static_cast<T *>(p.a), static_cast<T *>(p.b),
                                   static_cast<T *>(p.c), p.n);
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

const char *run_in_type(bool shares, square_product p) {
    switch (p.dtype) {
    case TW_F32:
        return run<float>(shares, p);
    case TW_F64:
        return run<double>(shares, p);
    case TW_C64:
        return run<tw::Complex<float>>(shares, p);
    default:
        return run<tw::Complex<double>>(shares, p);
    }
}

} // namespace

const char *multiply_in_global_memory(const square_product *p) { return run_in_type(false, *p); }
const char *multiply_in_shared_memory(const square_product *p) { return run_in_type(true, *p); }
