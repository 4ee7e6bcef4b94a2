// The SVD in a thread's registers, as in LAPACK's gesvd: reflectors reduce A to a real bidiagonal
// matrix with the diagonal d and the superdiagonal e, and implicit QR steps diagonalize it.
#ifndef TILEWORK_SVD_CUH
#define TILEWORK_SVD_CUH

#include "orthogonal.cuh"

namespace tw {
namespace detail {

// A = U B V^H, with U in place of A. Without Vectors, the two hold only their reflectors.
template <bool Vectors, typename T, int Rows, int N>
__device__ __forceinline__ void bidiagonalize(T (&a)[Rows][N], RealOf<T> (&d)[N], RealOf<T> (&e)[N],
                                              T (&v)[N][N]) {
    T left_taus[N], right_taus[N];
#pragma unroll
    for (int k = 0; k < N; ++k) {
        const bool reflects = needs_reflector<T>(Rows - k);
        d[k] = reflects ? make_reflector(a, k, k, left_taus[k]) : real_part(a[k][k]);
        if (reflects)
            reflect_columns<false>(a, k, conjugate(left_taus[k]));
        e[k] = k + 1 < N ? real_part(a[k][(k + 1) % N]) : 0;
        if (!needs_reflector<T>(N - k - 1))
            continue;
#pragma unroll
        for (int j = k + 1; j < N; ++j)
            v[j][k + 1] = conjugate(a[k][j]);
        e[k] = make_reflector(v, k + 1, k + 1, right_taus[k + 1]);
#pragma unroll
        for (int i = k + 1; i < Rows; ++i) {
            T sum = a[i][k + 1];
#pragma unroll
            for (int j = k + 2; j < N; ++j)
                sum = fma(a[i][j], v[j][k + 1], sum);
            sum *= -right_taus[k + 1];
#pragma unroll
            for (int j = k + 1; j < N; ++j)
                a[i][j] = fma(sum, conjugate(v[j][k + 1]), a[i][j]);
        }
    }
    if (Vectors) {
        form_product<0>(a, left_taus);
        form_product<1>(v, right_taus);
    }
}

template <bool Vectors, typename Entry, int Rows, int N> struct BidiagonalSteps {
    using T = RealOf<Entry>;
    Entry (&u)[Rows][N], (&v)[N][N];

    // The smaller singular value of the last block.
    static __device__ __forceinline__ T shift(Block<T> block) {
        const T above = fabs(block.a), below = fabs(block.c);
        const T twice_larger =
            hypotenuse(above + below, block.b) + hypotenuse(above - below, block.b);
        return (above + above) * below * reciprocal(twice_larger);
    }

    // The smallest singular value, from B^T B, which is accurate enough for a shift.
    static __device__ __forceinline__ T first_shift(const T (&d)[N], const T (&e)[N], Block<T>,
                                                    int last) {
        float diagonal[N], squares[N], above = -0.0F;
#pragma unroll
        for (int i = 0; i < N; ++i) {
            const float own = float(d[i]) * float(d[i]);
            diagonal[i] = own + above;
            above = float(e[i]) * float(e[i]);
            squares[i] = own * above;
        }
        const float found = nearby_eigenvalue(0, diagonal, squares, last);
        return found > 0 && found < 4 * Rows * N ? T(rough_root(found)) : T(0); // it may be NaN
    }

    // One step on each unreduced block of rows 0 to `last`. A zero on the diagonal would stop the
    // bulge z, and then a step with no shift moves that zero to the bottom, where it deflates.
    __device__ __forceinline__ void take(T (&d)[N], T (&e)[N], T shift, int last) const {
        using Limit = Thresholds<T>;
        bool stays[N], has_tiny_diagonal = false;
#pragma unroll
        for (int i = 0; i < N - 1; ++i) {
            stays[i] = i == last - 1 || (i < last && is_unreduced(d[i], e[i], d[i + 1]));
            e[i] = stays[i] ? e[i] : T(0);
            has_tiny_diagonal |=
                stays[i] & (fabs(d[i]) < fma(fabs(e[i]), Limit::epsilon, Limit::negligible));
        }
        shift = has_tiny_diagonal ? T(0) : shift;
        T x = 0, z = 0;
#pragma unroll
        for (int i = 0; i < N - 1; ++i) {
            if (i >= last)
                break;
            const bool starts = i == 0 || !stays[max(i - 1, 0)];
            if (starts) { // (d^2 - shift^2, d e) over |d| + shift
                const T sum = fabs(d[i]) + shift + Limit::smallest_square;
                x = shift == 0 ? d[i] : fabs(d[i]) - shift;
                z = shift == 0 ? e[i] : e[i] * d[i] * reciprocal(sum);
            }
            const Rotation<T> of_columns(x, z);
            if (i > 0)
                e[i - 1] = starts ? T(0) : of_columns.r;
            of_columns.apply(d[i], e[i]);
            const Rotation<T> of_rows(d[i], of_columns.s * d[i + 1]);
            d[i] = of_rows.r;
            d[i + 1] *= of_columns.c;
            of_rows.apply(e[i], d[i + 1]);
            x = e[i];
            z = of_rows.s * e[i + 1];
            e[i + 1] *= of_rows.c;
            if (Vectors) {
                of_rows.apply(u, i);
                of_columns.apply(v, i);
            }
        }
    }
};

// The first 2 by 2 block, [a b; 0 c], without iteration: a rotation of its rows makes it symmetric,
// and Jacobi's diagonalizes that. The smaller value comes from the determinant, so it keeps its
// digits.
template <bool Vectors, typename T, typename Entry, int Rows, int N>
__device__ __forceinline__ void diagonalize_block(T &a, T b, T &c, Entry (&u)[Rows][N],
                                                  Entry (&v)[N][N]) {
    Rotation<T> of_rows(a + c, -b);
    const T top = of_rows.c * a, beside = -of_rows.s * a,
            bottom = fma(of_rows.c, c, -of_rows.s * b);
    const T half_gap = T(0.5) * (top - bottom), mean = T(0.5) * (top + bottom);
    const T radius = hypotenuse(half_gap, beside), larger = mean + radius; // mean is not negative
    const T smaller = a * reciprocal(larger) * c;
    const Rotation<T> of_columns(half_gap + with_sign(radius, half_gap), beside);
    a = half_gap < 0 ? smaller : larger;
    c = half_gap < 0 ? larger : smaller;
    const T cosine = fma(of_rows.c, of_columns.c, -of_rows.s * of_columns.s);
    of_rows.s = fma(of_rows.s, of_columns.c, of_rows.c * of_columns.s);
    of_rows.c = cosine;
    if (Vectors) {
        of_rows.apply(u, 0);
        of_columns.apply(v, 0);
    }
}

// A = unscale U diag(d) V^H, with d in any order and of either sign. After a failure, unscale is
// NaN.
template <bool Vectors, typename T, int Rows, int N>
__device__ __forceinline__ int signed_svd(T (&a)[Rows][N], RealOf<T> (&d)[N], T (&v)[N][N],
                                          RealOf<T> &unscale) {
    using Real = RealOf<T>;
    static_assert(Rows >= N, "decompose a wide matrix as its transpose");
    const Scaling<Real> scaling = normalize<false>(a);
    Real e[N];
    bidiagonalize<Vectors>(a, d, e, v);
    const int info =
        scaling.status(iterate<(N <= 4)>(BidiagonalSteps<Vectors, T, Rows, N>{a, v}, d, e));
    if constexpr (N > 1)
        if (is_unreduced(d[0], e[0], d[1]))
            diagonalize_block<Vectors>(d[0], e[0], d[1], a, v);
    unscale = info ? Real(NAN) : scaling.unscale;
    return info;
}

// The singular values, falling, before they are multiplied by `unscale`.
template <typename T, int Rows, int N>
__device__ __forceinline__ int scaled_values(T (&a)[Rows][N], RealOf<T> (&values)[N],
                                             RealOf<T> &unscale) {
    T reflectors[N][N];
    const int info = signed_svd<false>(a, values, reflectors, unscale);
#pragma unroll
    for (int j = 0; j < N; ++j)
        values[j] = fabs(values[j]);
    sort<false>(values, [](bool, int) {});
    return info;
}

template <typename T, int N> __device__ __forceinline__ T ratio_of(const T (&values)[N], int info) {
    return info ? T(NAN) : values[N - 1] == 0 ? T(INFINITY) : values[0] / values[N - 1];
}

template <typename T, int N>
__device__ __forceinline__ int polar(T (&a)[N][N], T (&p)[N][N], bool proper) {
    using Real = RealOf<T>;
    T v[N][N];
    Real d[N], unscale;
    const int info = signed_svd<true>(a, d, v, unscale);
    // Rotations have determinant 1, and from N = 2 on there is an odd number of real reflectors.
    bool reflects = N > 1;
    int smallest = 0;
    Real least = fabs(d[0]);
#pragma unroll
    for (int k = 0; k < N; ++k) {
        reflects ^= d[k] < 0;
        smallest = fabs(d[k]) > least ? smallest : k;
        least = fabs(d[k]) > least ? least : fabs(d[k]);
    }
#pragma unroll
    for (int k = 0; k < N; ++k) {
        const bool flips = (d[k] < 0) != (proper && reflects && k == smallest);
        scale_column(a, k, info ? Real(NAN) : flips ? Real(-1) : Real(1));
        d[k] = flips ? -d[k] : d[k];
    }
#pragma unroll
    for (int i = 0; i < N; ++i) {
        T row[N];
#pragma unroll
        for (int j = 0; j < N; ++j) {
            T stretch = row[j] = T(-0.0);
#pragma unroll
            for (int k = 0; k < N; ++k) {
                row[j] = fma(a[i][k], conjugate(v[j][k]), row[j]);
                stretch = fma(v[i][k] * d[k], conjugate(v[j][k]), stretch);
            }
            if (j == i)
                stretch = real_part(stretch);
            if (j <= i) {
                p[j][i] = conjugate(stretch * unscale);
                p[i][j] = stretch * unscale;
            }
        }
#pragma unroll
        for (int j = 0; j < N; ++j)
            a[i][j] = row[j];
    }
    return info;
}

} // namespace detail

// A = U diag(values) Vh, for Rows >= N. U overwrites `a`. The values fall, and none is negative.
// Returns 0, or 1 if A is not finite, or 2 if the iteration did not converge; then the results are
// NaN.
template <typename T, int Rows, int N>
__device__ __forceinline__ int svd(T (&a)[Rows][N], RealOf<T> (&values)[N], T (&vh)[N][N]) {
    using Real = RealOf<T>;
    T v[N][N];
    Real unscale;
    const int info = detail::signed_svd<true>(a, values, v, unscale);
#pragma unroll
    for (int j = 0; j < N; ++j) {
        const T sign = detail::fix_sign(v, j, info ? Real(NAN) : Real(1));
        detail::scale_column(a, j, detail::with_sign(sign, values[j]));
        values[j] = fabs(values[j]);
    }
    detail::sort<false>(values, [&](bool swaps, int j) {
        detail::swap_columns_if(swaps, a, j);
        detail::swap_columns_if(swaps, v, j);
    });
#pragma unroll
    for (int j = 0; j < N; ++j) {
        values[j] *= unscale;
#pragma unroll
        for (int i = 0; i < N; ++i)
            vh[j][i] = detail::conjugate(v[i][j]);
    }
    return info;
}

// The same without the vectors. This and the next leave `a` meaningless.
template <typename T, int Rows, int N>
__device__ __forceinline__ int svdvals(T (&a)[Rows][N], RealOf<T> (&values)[N]) {
    RealOf<T> unscale;
    const int info = detail::scaled_values(a, values, unscale);
#pragma unroll
    for (int j = 0; j < N; ++j)
        values[j] *= unscale;
    return info;
}

// The largest singular value over the smallest, or infinity if that is 0.
template <typename T, int Rows, int N>
__device__ __forceinline__ int cond(T (&a)[Rows][N], RealOf<T> &number) {
    RealOf<T> values[N], unscale;
    const int info = detail::scaled_values(a, values, unscale);
    number = detail::ratio_of(values, info);
    return info;
}

// A = U P, where U overwrites `a` and is the nearest orthogonal or unitary matrix, and P is
// Hermitian. The status is as in svd.
template <typename T, int N> __device__ __forceinline__ int polar(T (&a)[N][N], T (&p)[N][N]) {
    return detail::polar(a, p, false);
}

// The same for a real matrix, where with `proper` U is the nearest with determinant +1.
template <typename T, int N>
__device__ __forceinline__ int polar(T (&a)[N][N], T (&p)[N][N], bool proper) {
    static_assert(!detail::is_complex<T>, "only a real matrix has a proper polar factor");
    return detail::polar(a, p, proper);
}

} // namespace tw

#endif
