// Factorizations, solves, least squares, eigenvalues and SVDs for one small matrix held in a
// thread's registers. T is float, double, or a tw::Complex of either, and then a factor's ^T is ^H.
// Every loop unrolls, so the arrays stay in registers. Compile without fast-math.
#ifndef TILEWORK_DEVICE_CUH
#define TILEWORK_DEVICE_CUH

#include <limits.h>
#include <math.h>

#include "tilework/complex.cuh"
#include "tilework/eigh.cuh"
#include "tilework/qr.cuh"
#include "tilework/svd.cuh"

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

// A power of two near 1 / sqrt(|d|), with the sign of d.
__device__ __forceinline__ float signed_scale(float d) {
    const int bits = __float_as_int(d);
    return __int_as_float((0x5f000000 - (bits >> 1 & 0x3f800000)) | (bits & INT_MIN));
}

__device__ __forceinline__ double signed_scale(double d) {
    const int bits = __double2hiint(d);
    return __hiloint2double((0x5fe00000 - (bits >> 1 & 0x3ff00000)) | (bits & INT_MIN), 0);
}

// Estimates of 1 / d, for d of middling size, that one correction of a quotient makes up for.
__device__ __forceinline__ float rough_inverse(float d) {
#ifdef __CUDA_ARCH__
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(d));
#endif
    return d;
}

__device__ __forceinline__ double rough_inverse(double d) {
    double seed = 0;
#ifdef __CUDA_ARCH__
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(seed) : "d"(d));
#endif
    return fma(fma(-d, seed, 1.0), seed, seed);
}

__device__ __forceinline__ bool is_finite(float d) { return fabsf(d) < INFINITY; }

// Quicker than a comparison of doubles.
__device__ __forceinline__ bool is_finite(double d) { return ~__double2hiint(d) & 0x7ff00000; }

template <typename T> __device__ __forceinline__ bool is_finite(Complex<T> z) {
    return is_finite(z.re) & is_finite(z.im);
}

// A product that is never fused with a sum.
__device__ __forceinline__ float rounded_product(float a, float b) { return __fmul_rn(a, b); }
__device__ __forceinline__ double rounded_product(double a, double b) { return __dmul_rn(a, b); }

// Division by a pivot of any size, without branches. A quotient that is representable is exact
// unless the dividend is subnormal, so equal rows cancel; multiplying by a reciprocal would not do
// that. 0 / 0 gives 0.
template <typename T> struct Pivot {
    T scale, value, inverse; // value = |pivot * scale|

    __device__ __forceinline__ explicit Pivot(T pivot) : scale(signed_scale(pivot)) {
        // Rounding absorbs the addend unless the pivot is zero.
        value = fma(fabs(pivot), fabs(scale), T(sizeof(T) == 4 ? 0x1p-120 : 0x1p-700));
        inverse = rough_inverse(value);
    }

    // For a dividend that is no larger than the pivot.
    __device__ __forceinline__ T multiplier(T dividend) const {
        const T scaled = dividend * scale, rough = scaled * inverse;
        return fma(fma(-rough, value, scaled), inverse, rough);
    }

    __device__ __forceinline__ T quotient(T dividend) const {
        const T rough = dividend * scale * inverse;
        return is_finite(rough) ? multiplier(dividend) : rough;
    }
};

// x / p = x c / (p c), where c is conj(p) times a power of two that makes p c about sqrt |p|, with
// c or p c under 1. So nothing overflows or underflows on the way. p / p is exactly 1.
template <typename T> struct Pivot<Complex<T>> {
    Complex<T> scale; // c
    T value, inverse; // p c

    __device__ __forceinline__ explicit Pivot(Complex<T> pivot) {
        const T size = abs1(pivot), power = signed_scale(size); // which suits an infinity too
        scale = conjugate(pivot) * (power * power) * (power * T(0.5));
        // As with real numbers, x / 0 overflows and 0 / 0 gives 0.
        value = size == 0 ? T(sizeof(T) == 4 ? 0x1p-120 : 0x1p-700) : scaled(pivot).re;
        scale.re = size == 0 ? power : scale.re;
        inverse = rough_inverse(value);
    }

    __device__ __forceinline__ Complex<T> scaled(Complex<T> x) const {
        return {fma(x.re, scale.re, -(x.im * scale.im)),
                rounded_product(x.re, scale.im) + rounded_product(x.im, scale.re)};
    }

    template <bool MAY_OVERFLOW> __device__ __forceinline__ T over_value(T part) const {
        const T rough = part * inverse;
        return !MAY_OVERFLOW || is_finite(rough) ? fma(fma(-rough, value, part), inverse, rough)
                                                 : rough;
    }

    __device__ __forceinline__ Complex<T> multiplier(Complex<T> dividend) const {
        const Complex<T> x = scaled(dividend);
        return {over_value<false>(x.re), over_value<false>(x.im)};
    }

    __device__ __forceinline__ Complex<T> quotient(Complex<T> dividend) const {
        const Complex<T> x = scaled(dividend);
        return {over_value<true>(x.re), over_value<true>(x.im)};
    }
};

template <typename T> __device__ __forceinline__ bool is_usable_pivot(T pivot) {
    return pivot != T(0) && is_finite(pivot);
}

// 1 / d for the diagonal of a Cholesky factor, which a caller's own may have complex.
template <typename T> __device__ __forceinline__ T diagonal_inverse(T d) { return 1 / d; }

template <typename T> __device__ __forceinline__ Complex<T> diagonal_inverse(Complex<T> d) {
    return d.im == 0 ? Complex<T>(1 / d.re) : Pivot<Complex<T>>(d).quotient(1);
}

// x = T^-1 x, for a lower triangle going forward and otherwise an upper one. entry(i, k) is
// T[i][k], and divide(k, y) is y / T[k][k].
template <bool FORWARD, typename T, int N, typename Entry, typename Divide>
__device__ __forceinline__ void substitute(T (&x)[N], Entry entry, Divide divide) {
#pragma unroll
    for (int turn = 0; turn < N; ++turn) {
        const int k = FORWARD ? turn : N - 1 - turn;
        x[k] = divide(k, x[k]);
#pragma unroll
        for (int i = FORWARD ? k + 1 : 0; i < (FORWARD ? N : k); ++i)
            x[i] = fma(-entry(i, k), x[k], x[i]);
    }
}

// The same with a triangle of `a` or of its transpose, whose diagonal is 1 if UNIT.
template <bool FORWARD, bool TRANSPOSED, bool UNIT, typename T, int N>
__device__ __forceinline__ void substitute(const T (&a)[N][N], T (&x)[N]) {
    substitute<FORWARD>(
        x, [&](int i, int k) { return TRANSPOSED ? a[k][i] : a[i][k]; },
        [&](int k, T y) { return UNIT ? y : Pivot<T>(a[k][k]).quotient(y); });
}

// Unblocked LU: step k swaps the pivot to (k, k), sets l = A21 / pivot and does A22 -= l U12.
template <bool COMPLETE, typename T, int N>
__device__ __forceinline__ void eliminate(T (&a)[N][N], int (&rows)[N], int (&cols)[N]) {
#pragma unroll
    for (int i = 0; i < N; ++i)
        rows[i] = cols[i] = i;
#pragma unroll
    for (int k = 0; k + 1 < N; ++k) {
        T largest = a[k][k];
        int place = k << 8 | k; // row and column
#pragma unroll
        for (int i = k; i < N; ++i)
#pragma unroll
            for (int j = k; j < (COMPLETE ? N : k + 1); ++j) {
                // NaN wins a column, as in the library's larger kernels.
                const bool wins =
                    (abs1(a[i][j]) > abs1(largest)) | (!COMPLETE && isnan(abs1(a[i][j])));
                largest = wins ? a[i][j] : largest;
                place = wins ? i << 8 | j : place;
            }
#pragma unroll
        for (int other = k + 1; other < N; ++other) {
            const bool is_row = COMPLETE ? place >> 8 == other : place == (other << 8 | k);
            const bool is_column = COMPLETE && (place & 255) == other;
            swap_if(is_row, rows[k], rows[other]);
            swap_if(is_column, cols[k], cols[other]);
#pragma unroll
            for (int j = 0; j < N; ++j)
                swap_if(is_row, a[k][j], a[other][j]);
#pragma unroll
            for (int i = 0; i < N; ++i)
                swap_if(is_column, a[i][k], a[i][other]);
        }
        const Pivot<T> pivot(largest);
#pragma unroll
        for (int i = k + 1; i < N; ++i) {
            a[i][k] = pivot.multiplier(a[i][k]);
#pragma unroll
            for (int j = k + 1; j < N; ++j)
                a[i][j] = fma(-a[i][k], a[k][j], a[i][j]);
        }
    }
}

// to[i] = from[perm[i]], or with SCATTERS to[perm[i]] = from[i].
template <bool SCATTERS, typename T, int N>
__device__ __forceinline__ void permute(const int (&perm)[N], T (&x)[N]) {
    T from[N];
#pragma unroll
    for (int i = 0; i < N; ++i)
        from[i] = x[i];
#pragma unroll
    for (int i = 0; i < N; ++i)
#pragma unroll
        for (int j = 0; j < N; ++j)
            x[i] = (SCATTERS ? perm[j] == i : perm[i] == j) ? from[j] : x[i];
}

template <typename T, int N>
__device__ __forceinline__ int fill_with_nan_if_failed(int info, T (&x)[N]) {
#pragma unroll
    for (int i = 0; i < N; ++i)
        x[i] = info == 0 ? x[i] : not_a_number<T>();
    return info;
}

} // namespace detail

// Overwrites the lower triangle of `a` with L, where A = L L^T; the rest is not touched. Returns 0,
// or the 1-based index of the first pivot that is not positive, and then `a` is meaningless.
template <typename T, int N> __device__ __forceinline__ int cholesky(T (&a)[N][N]) {
    int info = 0;
#pragma unroll
    for (int k = 0; k < N; ++k) {
        if (info == 0 && !(detail::real_part(a[k][k]) > 0))
            info = k + 1;
        const auto pivot = detail::root_of(detail::real_part(a[k][k]));
        a[k][k] = pivot.value;
#pragma unroll
        for (int i = k + 1; i < N; ++i) {
            a[i][k] *= pivot.inverse;
#pragma unroll
            for (int j = k + 1; j <= i; ++j)
                a[i][j] = fma(-a[i][k], detail::conjugate(a[j][k]), a[i][j]);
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
        inverse[k] = detail::diagonal_inverse(l[k][k]);
    detail::substitute<true>(
        x, [&](int i, int k) { return l[i][k]; }, [&](int k, T y) { return y * inverse[k]; });
    detail::substitute<false>(
        x, [&](int i, int k) { return detail::conjugate(l[k][i]); },
        [&](int k, T y) { return y * detail::conjugate(inverse[k]); });
}

// 0, or the 1-based index of the first pivot of LU factors that is zero or not finite.
template <typename T, int N> __device__ __forceinline__ int lu_info(const T (&factors)[N][N]) {
    int info = 0;
#pragma unroll
    for (int k = N - 1; k >= 0; --k)
        info = detail::is_usable_pivot(factors[k][k]) ? info : k + 1;
    return info;
}

// Overwrites `a` with L and U, where A[rows] = L U, by partial pivoting. Returns lu_info.
template <typename T, int N> __device__ __forceinline__ int lu(T (&a)[N][N], int (&rows)[N]) {
    int identity[N];
    detail::eliminate<false>(a, rows, identity);
    return lu_info(a);
}

// The same by complete pivoting: A[rows][:, cols] = L U.
template <typename T, int N>
__device__ __forceinline__ int lu(T (&a)[N][N], int (&rows)[N], int (&cols)[N]) {
    detail::eliminate<true>(a, rows, cols);
    return lu_info(a);
}

// Overwrites b, held in x, with the solution of L U x = b, or of its transpose, which conjugates
// nothing. The solves are meaningless unless lu_info is 0.
template <bool TRANSPOSED = false, typename T, int N>
__device__ __forceinline__ void lu_solve_factored(const T (&factors)[N][N], T (&x)[N]) {
    detail::substitute<true, TRANSPOSED, !TRANSPOSED>(factors, x);
    detail::substitute<false, TRANSPOSED, TRANSPOSED>(factors, x);
}

// The same for A x = b, or its transpose, after partial pivoting.
template <bool TRANSPOSED = false, typename T, int N>
__device__ __forceinline__ void lu_solve_factored(const T (&factors)[N][N], const int (&rows)[N],
                                                  T (&x)[N]) {
    if (!TRANSPOSED)
        detail::permute<false>(rows, x);
    lu_solve_factored<TRANSPOSED>(factors, x);
    if (TRANSPOSED)
        detail::permute<true>(rows, x);
}

// And after complete pivoting.
template <bool TRANSPOSED = false, typename T, int N>
__device__ __forceinline__ void lu_solve_factored(const T (&factors)[N][N], const int (&rows)[N],
                                                  const int (&cols)[N], T (&x)[N]) {
    detail::permute<false>(TRANSPOSED ? cols : rows, x);
    lu_solve_factored<TRANSPOSED>(factors, x);
    detail::permute<true>(TRANSPOSED ? rows : cols, x);
}

// Factors and solves in one call: `a` becomes its factors and b, held in x, the solution. Each
// returns the factorization's status, and makes x NaN unless that is 0.
template <typename T, int N>
__device__ __forceinline__ int cholesky_solve(T (&a)[N][N], T (&x)[N]) {
    const int info = cholesky(a);
    cholesky_solve_factored(a, x);
    return detail::fill_with_nan_if_failed(info, x);
}

template <typename T, int N> __device__ __forceinline__ int lu_solve(T (&a)[N][N], T (&x)[N]) {
    int rows[N];
    const int info = lu(a, rows);
    lu_solve_factored(a, rows, x);
    return detail::fill_with_nan_if_failed(info, x);
}

template <typename T, int N>
__device__ __forceinline__ int lu_solve_complete(T (&a)[N][N], T (&x)[N]) {
    int rows[N], cols[N];
    const int info = lu(a, rows, cols);
    lu_solve_factored(a, rows, cols, x);
    return detail::fill_with_nan_if_failed(info, x);
}

// Overwrites b, held in x, with the solution of A x = b, or of its transpose, for triangular A.
// Only that triangle is read, and with UNIT not its diagonal. Returns 0, or the 1-based index of
// the first diagonal entry that is zero or not finite, and then x is NaN.
template <bool UPPER = false, bool TRANSPOSED = false, bool UNIT = false, typename T, int N>
__device__ __forceinline__ int solve_triangular(const T (&a)[N][N], T (&x)[N]) {
    detail::substitute<UPPER == TRANSPOSED, TRANSPOSED, UNIT>(a, x);
    return detail::fill_with_nan_if_failed(UNIT ? 0 : lu_info(a), x);
}

} // namespace tw

#endif
