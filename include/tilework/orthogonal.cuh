// Scaling, reflectors and rotations for a matrix in a thread's registers. Nothing here is public;
// include tilework_device.cuh. Constants and most template parameters are not in upper case, since
// programs have macros such as EPSILON and M.
#ifndef TILEWORK_ORTHOGONAL_CUH
#define TILEWORK_ORTHOGONAL_CUH

#include <limits.h>
#include <math.h>

#include "complex.cuh"

namespace tw {
namespace detail {

constexpr int not_finite = 1, not_converged = 2, most_steps_per_value = 30;

// A matrix is scaled so that its largest entry is near 1. Then an entry under negligible is far
// below rounding, and a sum of squares over smallest_square has lost nothing to underflow.
template <typename T> struct Thresholds {
    static constexpr T epsilon = sizeof(T) == 4 ? 0x1p-23 : 0x1p-52;
    static constexpr T negligible = sizeof(T) == 4 ? 0x1p-46 : 0x1p-476;
    static constexpr T smallest_square = sizeof(T) == 4 ? 0x1p-100 : 0x1p-960;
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

__device__ __forceinline__ float rough_root(float x) {
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

template <typename T> __device__ __forceinline__ T hypotenuse(T x, T y) {
    const T square = fma(x, x, y * y);
    return square * inverse_root(square);
}

template <typename T> __device__ __forceinline__ T squared_magnitude(Complex<T> z) {
    return fma(z.re, z.re, z.im * z.im);
}

// -size where `like` is negative, and otherwise size. Neither zero is negative.
template <typename T, typename Real> __device__ __forceinline__ T with_sign(T size, Real like) {
    return like < 0 ? -size : size;
}

// The word with the sign and the exponent.
__device__ __forceinline__ int high_word(float x) { return __float_as_int(x); }
__device__ __forceinline__ int high_word(double x) { return __double2hiint(x); }

// That word without its sign, of the larger part.
template <typename T> __device__ __forceinline__ int magnitude_word(T x) {
    return high_word(x) & INT_MAX;
}

template <typename T> __device__ __forceinline__ int magnitude_word(Complex<T> z) {
    return max(magnitude_word(z.re), magnitude_word(z.im));
}

// Powers of two for a matrix whose largest exponent is in `word`. Both are normal, or for a matrix
// that is not finite NaN, which ends the iteration at once and reaches every result.
template <typename T> struct Scaling {
    static constexpr int exponent_unit = sizeof(T) == 4 ? 1 << 23 : 1 << 20,
                         exponent_mask = INT_MAX - (exponent_unit - 1);
    T scale, unscale;

    __device__ __forceinline__ explicit Scaling(int word) {
        const int kept =
            min(max(word & exponent_mask, exponent_unit), exponent_mask - 2 * exponent_unit);
        scale = word >= exponent_mask ? T(NAN) : from_word(exponent_mask - exponent_unit - kept);
        unscale = from_word(kept);
    }

    static __device__ __forceinline__ T from_word(int word) {
        return sizeof(T) == 4 ? T(__int_as_float(word)) : T(__hiloint2double(word, 0));
    }

    __device__ __forceinline__ int status(bool has_converged) const {
        return isnan(scale) ? not_finite : has_converged ? 0 : not_converged;
    }
};

template <bool LowerOnly, typename T, int Rows, int N>
__device__ __forceinline__ Scaling<RealOf<T>> normalize(T (&a)[Rows][N]) {
    int word = 0;
#pragma unroll
    for (int i = 0; i < Rows; ++i)
#pragma unroll
        for (int j = 0; j < (LowerOnly ? i + 1 : N); ++j)
            word = max(word, magnitude_word(a[i][j]));
    const Scaling<RealOf<T>> scaling(word);
#pragma unroll
    for (int i = 0; i < Rows; ++i)
#pragma unroll
        for (int j = 0; j < (LowerOnly ? i + 1 : N); ++j)
            a[i][j] *= scaling.scale;
    return scaling;
}

// Whether a column with `length` entries from the pivot on needs a reflector. One of length 1 only
// turns a complex pivot onto the real axis.
template <typename T> __device__ __forceinline__ constexpr bool needs_reflector(int length) {
    return length > (is_complex<T> ? 0 : 1);
}

// Finds the H = I - tau v v^H whose H^H takes a[pivot:, j] to beta e_pivot, as in LAPACK's larfg,
// and leaves v there, with its leading 1. Returns beta, which is real. Unlike LAPACK's, H is never
// the identity, so a real one has the determinant -1.
template <typename T, int Rows, int N>
__device__ __forceinline__ RealOf<T> make_reflector(T (&a)[Rows][N], int pivot, int j, T &tau) {
    using Real = RealOf<T>;
    const Real alpha = real_part(a[pivot][j]), imaginary = imaginary_part(a[pivot][j]);
    Real tail = imaginary * imaginary;
#pragma unroll
    for (int i = pivot + 1; i < Rows; ++i)
        tail = plus_square(tail, a[i][j]);
    const bool is_reduced = tail < Thresholds<Real>::smallest_square;
    const Real square = fma(alpha, alpha, tail), inverse = inverse_root(square);
    const Real signed_inverse = with_sign(inverse, alpha);
    tau = is_reduced ? Real(2) : fma(fabs(alpha), inverse, Real(1));
    T scale; // 1 / (a[pivot][j] - beta)
    if constexpr (is_complex<T>) {
        tau.im = is_reduced ? Real(0) : imaginary * signed_inverse;
        const Real ratio = signed_inverse * reciprocal(squared_magnitude(tau));
        scale = conjugate(tau) * (is_reduced ? Real(0) : ratio);
    } else {
        scale = is_reduced ? T(0) : signed_inverse * reciprocal(tau);
    }
    a[pivot][j] = 1;
#pragma unroll
    for (int i = pivot + 1; i < Rows; ++i)
        a[i][j] *= scale;
    return is_reduced ? -alpha : -square * signed_inverse;
}

// Applies I - tau v v^H, with the v in column j, whose pivot row is j, to the columns after it.
// With ZeroRow, their row j is taken to be 0.
template <bool ZeroRow, typename T, int Rows, int N>
__device__ __forceinline__ void reflect_columns(T (&a)[Rows][N], int j, T tau) {
#pragma unroll
    for (int c = j + 1; c < N; ++c) {
        T sum = T(-0.0); // adding -0 costs nothing
        if (!ZeroRow)
            sum = a[j][c];
#pragma unroll
        for (int i = j + 1; i < Rows; ++i)
            sum = fma(conjugate(a[i][j]), a[i][c], sum);
        sum *= -tau;
        a[j][c] = ZeroRow ? sum : a[j][c] + sum;
#pragma unroll
        for (int i = j + 1; i < Rows; ++i)
            a[i][c] = fma(sum, a[i][j], a[i][c]);
    }
}

// Q = H_First H_(First + 1) ..., in place of the reflectors, as in LAPACK's org2r.
template <int First, typename T, int Rows, int N>
__device__ __forceinline__ void form_product(T (&q)[Rows][N], const T (&taus)[N]) {
#pragma unroll
    for (int j = N - 1; j >= 0; --j) {
        const bool reflects = j >= First && needs_reflector<T>(Rows - j);
#pragma unroll
        for (int c = j + 1; c < N; ++c)
            q[j][c] = 0;
        if (reflects)
            reflect_columns<true>(q, j, taus[j]);
        q[j][j] = reflects ? 1 - taus[j] : T(1);
#pragma unroll
        for (int i = j + 1; i < Rows; ++i)
            q[i][j] = reflects ? -taus[j] * q[i][j] : T(0);
    }
}

// The rotation that takes (x, z) to (r, 0). For z = 0 it is exactly the identity.
template <typename T> struct Rotation {
    T c, s, r;

    __device__ __forceinline__ Rotation(T x, T z) {
        const T square = fma(x, x, z * z), inverse = inverse_root(square);
        const bool skips = (z == 0) | (square < Thresholds<T>::smallest_square);
        c = skips ? T(1) : x * inverse;
        s = skips ? T(0) : z * inverse;
        r = skips ? x : square * inverse;
    }

    template <typename Entry> __device__ __forceinline__ void apply(Entry &x, Entry &y) const {
        const Entry first = fma(c, x, s * y);
        y = fma(c, y, -s * x);
        x = first;
    }

    template <typename Entry, int Rows, int N>
    __device__ __forceinline__ void apply(Entry (&a)[Rows][N], int j) const {
#pragma unroll
        for (int i = 0; i < Rows; ++i)
            apply(a[i][j], a[i][j + 1]);
    }
};

// Whether e is neither NaN nor negligible beside its neighbours on the diagonal.
template <typename T> __device__ __forceinline__ bool is_unreduced(T above, T e, T below) {
    using Limit = Thresholds<T>;
    return fabs(e) > fma(fabs(above) + fabs(below), Limit::epsilon, Limit::negligible);
}

// The 2 by 2 block that ends at row `last`, which need not be known until run time.
template <typename T> struct Block {
    T a, b, c;

    template <int N>
    __device__ __forceinline__ Block(const T (&d)[N], const T (&e)[N], int last)
        : a(d[0]), b(e[0]), c(d[1 % N]) {
#pragma unroll
        for (int i = 2; i < N; ++i) {
            a = i == last ? d[i - 1] : a;
            b = i == last ? e[i - 1] : b;
            c = i == last ? d[i] : c;
        }
    }

    __device__ __forceinline__ bool is_unreduced() const { return detail::is_unreduced(a, b, c); }
};

// Moves x to an eigenvalue beside it, by Laguerre's iteration on rows 0 to `last` of a tridiagonal
// matrix, whose off-diagonal is given as squares. It only serves as a shift, so floats are enough.
template <int N>
__device__ __forceinline__ float nearby_eigenvalue(float x, const float (&diagonal)[N],
                                                   const float (&squares)[N], int last) {
    const float degree = float(last + 1);
#pragma unroll 1
    for (int turn = 0; turn < 3; ++turn) {
        // det(T - x I), its derivative and half its second one, for the last two leading blocks.
        float p[3] = {diagonal[0] - x, -1, 0}, before[3] = {1, 0, 0};
#pragma unroll
        for (int i = 1; i < N; ++i) {
            if (i > last)
                break;
#pragma unroll
            for (int k = 2; k >= 0; --k) {
                const float rest =
                    fmaf(squares[i - 1], before[k], k > 0 ? p[max(k - 1, 0)] : -0.0F);
                before[k] = p[k];
                p[k] = fmaf(diagonal[i] - x, p[k], -rest);
            }
        }
        const float scaled = degree * p[0];
        const float root =
            rough_root(fabsf((degree - 1) * fmaf((degree - 1) * p[1], p[1], -2 * scaled * p[2])));
        x = fmaf(-scaled, reciprocal(p[1] + copysignf(root, p[1])), x);
    }
    return x;
}

// Makes QR steps until only the first block is left, and returns false if that takes too long. A
// warp waits for its slowest matrix, which with an accurate first shift needs 2 steps for a row and
// not 4. Code for each `last` is quicker, but only while it fits the instruction cache.
template <bool Unrolls, typename Steps, typename T, int N>
__device__ __forceinline__ bool iterate(Steps steps, T (&d)[N], T (&e)[N]) {
    int steps_left = most_steps_per_value * N;
    constexpr int copies = Unrolls ? N : 1;
#pragma unroll copies
    for (int last = N - 1; last > 1; --last) {
        Block<T> block(d, e, last);
        if (!block.is_unreduced())
            continue;
        T shift = steps.first_shift(d, e, block, last);
        while (--steps_left >= 0) {
            steps.take(d, e, shift, last);
            block = Block<T>(d, e, last);
            if (!block.is_unreduced())
                break;
            shift = steps.shift(block);
        }
    }
    return steps_left >= 0;
}

template <typename T, int Rows, int N, typename Scale>
__device__ __forceinline__ void scale_column(T (&a)[Rows][N], int j, Scale scale) {
#pragma unroll
    for (int i = 0; i < Rows; ++i)
        a[i][j] *= scale;
}

// Multiplies a column by `one` and by the sign that makes its largest entry positive, and returns
// that factor. Entries within 1 part in 1,024 count as tied, and the first of them decides, so that
// rounding cannot settle an exact tie.
template <typename T, int N> __device__ __forceinline__ T fix_sign(T (&a)[N][N], int j, T one) {
    T largest = fabs(a[0][j]), first = a[N - 1][j];
#pragma unroll
    for (int i = 1; i < N; ++i)
        largest = fabs(a[i][j]) > largest ? fabs(a[i][j]) : largest;
    const T least = largest * T(1 - 0x1p-10);
#pragma unroll
    for (int i = N - 2; i >= 0; --i)
        first = fabs(a[i][j]) > least ? a[i][j] : first;
    const T sign = with_sign(one, first);
    scale_column(a, j, sign);
    return sign;
}

// The same for a complex column of length 1 in the 2-norm. That entry becomes exactly real.
template <typename T, int N>
__device__ __forceinline__ Complex<T> fix_sign(Complex<T> (&a)[N][N], int j, T one) {
    T squares[N], largest = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) {
        squares[i] = squared_magnitude(a[i][j]);
        largest = fmax(largest, squares[i]);
    }
    const T least = largest * T((1 - 0x1p-10) * (1 - 0x1p-10));
    Complex<T> first = a[N - 1][j];
    int row = N - 1;
#pragma unroll
    for (int i = N - 2; i >= 0; --i) {
        first.re = squares[i] > least ? a[i][j].re : first.re;
        first.im = squares[i] > least ? a[i][j].im : first.im;
        row = squares[i] > least ? i : row;
    }
    const Complex<T> sign = conjugate(first) * (one * inverse_root(squared_magnitude(first)));
    scale_column(a, j, sign);
#pragma unroll
    for (int i = 0; i < N; ++i)
        a[i][j].im = i == row ? one - one : a[i][j].im; // `one` may be NaN
    return sign;
}

// Registers cannot be indexed at run time, so a swap is a select at every candidate position.
template <typename T> __device__ __forceinline__ void swap_if(bool condition, T &x, T &y) {
    const T first = x, second = y;
    x = condition ? second : first;
    y = condition ? first : second;
}

template <typename T>
__device__ __forceinline__ void swap_if(bool condition, Complex<T> &x, Complex<T> &y) {
    swap_if(condition, x.re, y.re);
    swap_if(condition, x.im, y.im);
}

template <typename T, int Rows, int N>
__device__ __forceinline__ void swap_columns_if(bool condition, T (&a)[Rows][N], int j) {
#pragma unroll
    for (int i = 0; i < Rows; ++i)
        swap_if(condition, a[i][j], a[i][j + 1]);
}

// Odd-even transposition sort. swap(condition, j) exchanges whatever goes with j and j + 1.
template <bool Rising, typename T, int N, typename Swap>
__device__ __forceinline__ void sort(T (&values)[N], Swap swap) {
#pragma unroll
    for (int turn = 0; turn < N; ++turn)
#pragma unroll
        for (int j = turn % 2; j + 1 < N; j += 2) {
            const bool swaps = Rising ? values[j] > values[j + 1] : values[j] < values[j + 1];
            swap_if(swaps, values[j], values[j + 1]);
            swap(swaps, j);
        }
}

} // namespace detail
} // namespace tw

#endif
