// The Hermitian eigenproblem in a thread's registers, as in LAPACK's syev and heev: reflectors
// reduce A to a real tridiagonal matrix with the diagonal d and the off-diagonal e, and implicit QR
// steps diagonalize it.
#ifndef TILEWORK_EIGH_CUH
#define TILEWORK_EIGH_CUH

#include "orthogonal.cuh"

namespace tw {
namespace detail {

// A = Q T Q^H, from the lower triangle. Reflector k + 1 ends in column k + 1 of `q`. Each step does
// A += v w^H + w v^H, with w = y - (tau y^H v / 2) v and y = -tau A v.
template <typename T, int N>
__device__ __forceinline__ void tridiagonalize(T (&a)[N][N], RealOf<T> (&d)[N], RealOf<T> (&e)[N],
                                               T (&q)[N][N], T (&taus)[N]) {
#pragma unroll
    for (int k = 0; k < N; ++k) {
        d[k] = real_part(a[k][k]);
        e[k] = k + 1 < N ? real_part(a[(k + 1) % N][k]) : 0;
        if (!needs_reflector<T>(N - k - 1))
            continue;
        T tau, w[N], along = T(-0.0);
        e[k] = make_reflector(a, k + 1, k, tau);
        taus[k + 1] = tau;
        if (k + 2 >= N) // a phase leaves the last entry as it is
            continue;
#pragma unroll
        for (int i = k + 1; i < N; ++i) {
            q[i][k + 1] = a[i][k];
            w[i] = T(-0.0);
#pragma unroll
            for (int j = k + 1; j < N; ++j)
                w[i] = j < i    ? fma(a[i][j], a[j][k], w[i])
                       : j == i ? fma(real_part(a[i][i]), a[j][k], w[i])
                                : fma(conjugate(a[j][i]), a[j][k], w[i]);
            w[i] *= -tau;
            along = fma(conjugate(w[i]), a[i][k], along);
        }
        along *= RealOf<T>(-0.5) * tau;
#pragma unroll
        for (int i = k + 1; i < N; ++i) {
            w[i] = fma(real_part(along), a[i][k], w[i]);
#pragma unroll
            for (int j = k + 1; j <= i; ++j)
                a[i][j] = fma(a[i][k], conjugate(w[j]), fma(w[i], conjugate(a[j][k]), a[i][j]));
        }
    }
}

// Half the gap on the block's diagonal, moved away from 0 by the root of its discriminant.
template <typename T> __device__ __forceinline__ T widened_gap(Block<T> block) {
    const T half_gap = T(0.5) * (block.a - block.c);
    return half_gap + copysign(hypotenuse(half_gap, block.b), half_gap);
}

// T = G^T T G at i and i + 1, and Q = Q G.
template <bool Vectors, typename T, typename Entry, int N>
__device__ __forceinline__ void rotate_block(Rotation<T> g, T (&d)[N], T (&e)[N], int i,
                                             Entry (&q)[N][N]) {
    const T t = fma(g.s, d[i + 1] - d[i], (e[i] + e[i]) * g.c);
    d[i] = fma(g.s, t, d[i]);
    d[i + 1] = fma(-g.s, t, d[i + 1]);
    e[i] = fma(g.c, t, -e[i]);
    if (Vectors)
        g.apply(q, i);
}

template <bool Vectors, typename Entry, int N> struct TridiagonalSteps {
    using T = RealOf<Entry>;
    Entry (&q)[N][N];

    // Wilkinson's: the eigenvalue of the last block that is nearer its last entry.
    static __device__ __forceinline__ T shift(Block<T> block) {
        return fma(-block.b * block.b, reciprocal(widened_gap(block)), block.c);
    }

    static __device__ __forceinline__ T first_shift(const T (&d)[N], const T (&e)[N],
                                                    Block<T> block, int last) {
        float diagonal[N], squares[N];
#pragma unroll
        for (int i = 0; i < N; ++i)
            diagonal[i] = float(d[i]), squares[i] = float(e[i]) * float(e[i]);
        const float found = nearby_eigenvalue(float(shift(block)), diagonal, squares, last);
        return fabsf(found) < 2 * N ? T(found) : block.c; // underflow can leave NaN
    }

    // One step on each unreduced block of rows 0 to `last`. The bulge z lies under e[i - 1].
    __device__ __forceinline__ void take(T (&d)[N], T (&e)[N], T shift, int last) const {
        bool starts[N] = {true};
#pragma unroll
        for (int i = 1; i < N - 1; ++i) {
            starts[i] = i < last && !is_unreduced(d[i - 1], e[i - 1], d[i]);
            e[i - 1] = starts[i] ? T(0) : e[i - 1];
        }
        T z = 0;
#pragma unroll
        for (int i = 0; i < N - 1; ++i) {
            if (i >= last)
                break;
            const Rotation<T> g(starts[i] ? d[i] - shift : e[max(i - 1, 0)], starts[i] ? e[i] : z);
            if (i > 0)
                e[i - 1] = starts[i] ? T(0) : g.r;
            rotate_block<Vectors>(g, d, e, i, q);
            z = g.s * e[i + 1];
            e[i + 1] *= g.c;
        }
    }
};

template <bool Vectors, typename T, int N>
__device__ __forceinline__ int eigh(T (&a)[N][N], RealOf<T> (&d)[N]) {
    using Real = RealOf<T>;
#pragma unroll
    for (int i = 0; i < N; ++i)
        a[i][i] = real_part(a[i][i]);
    const Scaling<Real> scaling = normalize<true>(a);
    Real e[N];
    T q[N][N], taus[N];
    tridiagonalize(a, d, e, q, taus);
    if (Vectors)
        form_product<1>(q, taus);
    const int info = scaling.status(iterate<(N <= 5)>(TridiagonalSteps<Vectors, T, N>{q}, d, e));
    if constexpr (N > 1) // one rotation diagonalizes the first block
        if (const Block<Real> block(d, e, 1); block.is_unreduced())
            rotate_block<Vectors>(Rotation<Real>(widened_gap(block), block.b), d, e, 0, q);

    const Real one = info ? Real(NAN) : Real(1);
    sort<true>(d, [&](bool swaps, int j) {
        if (Vectors)
            swap_columns_if(swaps, q, j);
    });
#pragma unroll
    for (int j = 0; j < N; ++j) {
        d[j] *= scaling.unscale * one;
        if (Vectors)
            fix_sign(q, j, one);
#pragma unroll
        for (int i = 0; Vectors && i < N; ++i)
            a[i][j] = q[i][j];
    }
    return info;
}

} // namespace detail

// A = V diag(values) V^H, from the lower triangle of `a`, which V overwrites. The diagonal's
// imaginary part is ignored. The values rise, and the eigenvectors are columns. Returns 0, or 1 if
// A is not finite, or 2 if the iteration did not converge; then the results are NaN.
template <typename T, int N>
__device__ __forceinline__ int eigh(T (&a)[N][N], RealOf<T> (&values)[N]) {
    return detail::eigh<true>(a, values);
}

// The same without the vectors. It leaves the lower triangle of `a` meaningless.
template <typename T, int N>
__device__ __forceinline__ int eigvalsh(T (&a)[N][N], RealOf<T> (&values)[N]) {
    return detail::eigh<false>(a, values);
}

} // namespace tw

#endif
