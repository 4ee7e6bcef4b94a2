// Factorizations and solves for one small matrix held in a thread's registers. T is float or
// double. Every loop unrolls, so the arrays stay in registers. Compile without fast-math.
#ifndef TILEWORK_DEVICE_CUH
#define TILEWORK_DEVICE_CUH

#include <math.h>

namespace tw {
namespace detail {

template <typename T> struct Root {
    T value;   // sqrt(d)
    T inverse; // 1 / value
};

// Estimates of 1 / sqrt(d) that one more Newton step takes to full precision.
__device__ __forceinline__ float rough_inverse_root(float d) { return rsqrtf(d); }

__device__ __forceinline__ double rough_inverse_root(double d) {
    // The hardware seed reads a subnormal as zero, so those are scaled around it.
    const bool subnormal = __double2hiint(d) < 0x00100000;
    const double scaled = subnormal ? d * 0x1p108 : d;
    double seed;
#ifdef __CUDA_ARCH__
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(seed) : "d"(scaled));
#else
    seed = 1 / sqrt(scaled);
#endif
    seed = __hiloint2double(__double2hiint(seed) + (subnormal ? 54 << 20 : 0), 0);
    return fma(fma(-d * seed, seed, 1.0), 0.5 * seed, seed);
}

// A square root and its reciprocal, without the branches and slow paths of sqrt and division.
template <typename T> __device__ __forceinline__ Root<T> root_of(T d) {
    const T rough = rough_inverse_root(d);
    T value = d * rough;
    value = fma(fma(-value, value, d), T(0.5) * rough, value);
    const T inverse = fma(fma(-value, rough, T(1)), rough, rough);
    const bool infinite = d == T(INFINITY); // the steps above turn it into NaN
    return {infinite ? d : value, infinite ? T(0) : inverse};
}

} // namespace detail

// Overwrites the lower triangle of `a` with L, where A = L L^T; the rest is not touched. Returns 0,
// or the 1-based index of the first pivot that is not positive, and then `a` is meaningless.
template <typename T, int N> __device__ __forceinline__ int cholesky(T (&a)[N][N]) {
    int info = 0;
#pragma unroll
    for (int k = 0; k < N; ++k) {
        if (info == 0 && !(a[k][k] > 0))
            info = k + 1;
        const detail::Root<T> pivot = detail::root_of(a[k][k]);
        a[k][k] = pivot.value;
#pragma unroll
        for (int i = k + 1; i < N; ++i) {
            a[i][k] *= pivot.inverse;
#pragma unroll
            for (int j = k + 1; j <= i; ++j)
                a[i][j] = fma(-a[i][k], a[j][k], a[i][j]);
        }
    }
    return info;
}

// Overwrites b, held in x, with the solution of L L^T x = b.
template <typename T, int N>
__device__ __forceinline__ void cholesky_solve_factored(const T (&l)[N][N], T (&x)[N]) {
    T inverse[N];
#pragma unroll
    for (int k = 0; k < N; ++k)
        inverse[k] = 1 / l[k][k];
#pragma unroll
    for (int k = 0; k < N; ++k) {
        x[k] *= inverse[k];
#pragma unroll
        for (int i = k + 1; i < N; ++i)
            x[i] = fma(-l[i][k], x[k], x[i]);
    }
#pragma unroll
    for (int k = N - 1; k >= 0; --k) {
        x[k] *= inverse[k];
#pragma unroll
        for (int i = 0; i < k; ++i)
            x[i] = fma(-l[k][i], x[k], x[i]);
    }
}

} // namespace tw

#endif
