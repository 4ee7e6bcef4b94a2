// Scaling, reflectors and rotations for a matrix in a thread's registers. Nothing here is public;
// include tilework_device.cuh.
#ifndef TILEWORK_ORTHOGONAL_CUH
#define TILEWORK_ORTHOGONAL_CUH

#include <limits.h>
#include <math.h>

namespace tw {
namespace detail {

constexpr int NOT_FINITE = 1, NOT_CONVERGED = 2, MOST_STEPS_PER_VALUE = 30;

// A matrix is scaled so that its largest entry is near 1. Then an entry under NEGLIGIBLE is far
// below rounding, and a sum of squares over SMALLEST_SQUARE has lost nothing to underflow.
template <typename T> struct Thresholds {
    static constexpr T EPSILON = sizeof(T) == 4 ? 0x1p-23 : 0x1p-52;
    static constexpr T NEGLIGIBLE = sizeof(T) == 4 ? 0x1p-46 : 0x1p-476;
    static constexpr T SMALLEST_SQUARE = sizeof(T) == 4 ? 0x1p-100 : 0x1p-960;
};

// 1 / sqrt(x) and 1 / x for normal numbers, without the slow paths of the library's.
__device__ __forceinline__ float inverse_root(float x) {
    float y;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return fmaf(fmaf(-x * y, y, 1), 0.5F * y, y);
}

__device__ __forceinline__ double inverse_root(double x) {
    double y;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
    const double error = fma(-x * y, y, 1.0);
    return fma(y * error, fma(error, 0.375, 0.5), y);
}

__device__ __forceinline__ float reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

__device__ __forceinline__ double reciprocal(double x) {
    double y;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
    const double error = fma(-x, y, 1.0);
    return fma(y, fma(error, error, error), y);
}

template <typename T> __device__ __forceinline__ T hypotenuse(T x, T y) {
    const T square = fma(x, x, y * y);
    return square * inverse_root(square);
}

// -size where `like` is negative, and otherwise size. Neither zero is negative.
template <typename T> __device__ __forceinline__ T with_sign(T size, T like) {
    return like < 0 ? -size : size;
}

// The word with the sign and the exponent.
__device__ __forceinline__ int high_word(float x) { return __float_as_int(x); }
__device__ __forceinline__ int high_word(double x) { return __double2hiint(x); }

// Powers of two for a matrix whose largest exponent is in `word`. Both are normal, or for a matrix
// that is not finite NaN, which ends the iteration at once and reaches every result.
template <typename T> struct Scaling {
    static constexpr int UNIT = sizeof(T) == 4 ? 1 << 23 : 1 << 20, EXPONENT = INT_MAX - (UNIT - 1);
    T scale, unscale;

    __device__ __forceinline__ explicit Scaling(int word) {
        const int kept = min(max(word & EXPONENT, UNIT), EXPONENT - 2 * UNIT);
        scale = word >= EXPONENT ? T(NAN) : from_word(EXPONENT - UNIT - kept);
        unscale = from_word(kept);
    }

    static __device__ __forceinline__ T from_word(int word) {
        return sizeof(T) == 4 ? T(__int_as_float(word)) : T(__hiloint2double(word, 0));
    }

    __device__ __forceinline__ int status(int steps_left) const {
        return isnan(scale) ? NOT_FINITE : steps_left < 0 ? NOT_CONVERGED : 0;
    }
};

template <bool LOWER_ONLY, typename T, int M, int N>
__device__ __forceinline__ Scaling<T> normalize(T (&a)[M][N]) {
    int word = 0;
#pragma unroll
    for (int i = 0; i < M; ++i)
#pragma unroll
        for (int j = 0; j < (LOWER_ONLY ? i + 1 : N); ++j)
            word = max(word, high_word(a[i][j]) & INT_MAX);
    const Scaling<T> scaling(word);
#pragma unroll
    for (int i = 0; i < M; ++i)
#pragma unroll
        for (int j = 0; j < (LOWER_ONLY ? i + 1 : N); ++j)
            a[i][j] *= scaling.scale;
    return scaling;
}

// Finds the H = I - tau v v^T that takes a[pivot:, j] to beta e_pivot, and leaves v there, with its
// leading 1. Returns beta. Unlike LAPACK's, H is never the identity, so its determinant is -1.
template <typename T, int M, int N>
__device__ __forceinline__ T make_reflector(T (&a)[M][N], int pivot, int j, T &tau) {
    const T alpha = a[pivot][j];
    T tail = 0;
#pragma unroll
    for (int i = pivot + 1; i < M; ++i)
        tail = fma(a[i][j], a[i][j], tail);
    const bool is_reduced = tail < Thresholds<T>::SMALLEST_SQUARE;
    const T square = fma(alpha, alpha, tail), inverse = inverse_root(square);
    const T signed_inverse = with_sign(inverse, alpha);
    tau = is_reduced ? T(2) : fma(fabs(alpha), inverse, T(1));
    const T scale = is_reduced ? T(0) : signed_inverse * reciprocal(tau); // 1 / (alpha - beta)
    a[pivot][j] = 1;
#pragma unroll
    for (int i = pivot + 1; i < M; ++i)
        a[i][j] *= scale;
    return is_reduced ? -alpha : -square * signed_inverse;
}

// Applies the reflector in column j, whose pivot row is j, to the columns after it. With
// ZERO_ROW, their row j is taken to be 0.
template <bool ZERO_ROW, typename T, int M, int N>
__device__ __forceinline__ void reflect_columns(T (&a)[M][N], int j, T tau) {
#pragma unroll
    for (int c = j + 1; c < N; ++c) {
        T sum = ZERO_ROW ? T(-0.0) : a[j][c]; // adding -0 costs nothing
#pragma unroll
        for (int i = j + 1; i < M; ++i)
            sum = fma(a[i][j], a[i][c], sum);
        sum *= -tau;
        a[j][c] = ZERO_ROW ? sum : a[j][c] + sum;
#pragma unroll
        for (int i = j + 1; i < M; ++i)
            a[i][c] = fma(sum, a[i][j], a[i][c]);
    }
}

// Q = H_FIRST ... H_(M - 2), in place of the reflectors, as in LAPACK's org2r.
template <int FIRST, typename T, int M, int N>
__device__ __forceinline__ void form_product(T (&q)[M][N], const T (&taus)[N]) {
#pragma unroll
    for (int j = N - 1; j >= 0; --j) {
        const bool reflects = j >= FIRST && j < M - 1;
#pragma unroll
        for (int c = j + 1; c < N; ++c)
            q[j][c] = 0;
        if (reflects)
            reflect_columns<true>(q, j, taus[j]);
        q[j][j] = reflects ? 1 - taus[j] : T(1);
#pragma unroll
        for (int i = j + 1; i < M; ++i)
            q[i][j] = reflects ? -taus[j] * q[i][j] : T(0);
    }
}

// The rotation that takes (x, z) to (r, 0). For z = 0 it is exactly the identity.
template <typename T> struct Rotation {
    T c, s, r;

    __device__ __forceinline__ Rotation(T x, T z) {
        const T square = fma(x, x, z * z), inverse = inverse_root(square);
        const bool skips = (z == 0) | (square < Thresholds<T>::SMALLEST_SQUARE);
        c = skips ? T(1) : x * inverse;
        s = skips ? T(0) : z * inverse;
        r = skips ? x : square * inverse;
    }

    __device__ __forceinline__ void apply(T &x, T &y) const {
        const T first = fma(c, x, s * y);
        y = fma(c, y, -s * x);
        x = first;
    }

    template <int M, int N> __device__ __forceinline__ void apply(T (&a)[M][N], int j) const {
#pragma unroll
        for (int i = 0; i < M; ++i)
            apply(a[i][j], a[i][j + 1]);
    }
};

// Whether e[i] is neither NaN nor negligible beside its neighbours on the diagonal d.
template <typename T, int N>
__device__ __forceinline__ bool is_unreduced(const T (&d)[N], const T (&e)[N], int i) {
    using Limit = Thresholds<T>;
    return fabs(e[i]) > fma(fabs(d[i]) + fabs(d[i + 1]), Limit::EPSILON, Limit::NEGLIGIBLE);
}

// The sign that makes a column's largest entry positive. Entries within 1 part in 1,024 count as
// tied, and the first of them decides, so that rounding cannot settle an exact tie.
template <typename T, int N>
__device__ __forceinline__ T sign_of_column(const T (&a)[N][N], int j, T one) {
    T largest = fabs(a[0][j]), first = a[N - 1][j];
#pragma unroll
    for (int i = 1; i < N; ++i)
        largest = fabs(a[i][j]) > largest ? fabs(a[i][j]) : largest;
    const T least = largest * T(1 - 0x1p-10);
#pragma unroll
    for (int i = N - 2; i >= 0; --i)
        first = fabs(a[i][j]) > least ? a[i][j] : first;
    return with_sign(one, first);
}

template <typename T, int M, int N>
__device__ __forceinline__ void scale_column(T (&a)[M][N], int j, T scale) {
#pragma unroll
    for (int i = 0; i < M; ++i)
        a[i][j] *= scale;
}

// Registers cannot be indexed at run time, so a swap is a select at every candidate position.
template <typename T> __device__ __forceinline__ void swap_if(bool condition, T &x, T &y) {
    const T first = x, second = y;
    x = condition ? second : first;
    y = condition ? first : second;
}

template <typename T, int M, int N>
__device__ __forceinline__ void swap_columns_if(bool condition, T (&a)[M][N], int j) {
#pragma unroll
    for (int i = 0; i < M; ++i)
        swap_if(condition, a[i][j], a[i][j + 1]);
}

// Odd-even transposition sort. swap(condition, j) exchanges whatever goes with j and j + 1.
template <bool RISING, typename T, int N, typename Swap>
__device__ __forceinline__ void sort(T (&values)[N], Swap swap) {
#pragma unroll
    for (int turn = 0; turn < N; ++turn)
#pragma unroll
        for (int j = turn % 2; j + 1 < N; j += 2) {
            const bool swaps = RISING ? values[j] > values[j + 1] : values[j] < values[j + 1];
            swap_if(swaps, values[j], values[j + 1]);
            swap(swaps, j);
        }
}

} // namespace detail
} // namespace tw

#endif
