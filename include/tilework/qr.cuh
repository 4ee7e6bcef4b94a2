// Householder QR in a thread's registers, with LAPACK's signs, and least squares from it.
#ifndef TILEWORK_QR_CUH
#define TILEWORK_QR_CUH

#include "svd.cuh"

namespace tw {
namespace detail {

// H^H = I + weight v v^H takes a column to a real beta times a unit vector. Its entry there is
// alpha, and the squares below sum to `tail`. v is the column with `head` for alpha, so nothing is
// rescaled.
template <typename T> struct Householder {
    using Real = RealOf<T>;
    T weight, head;
    Real beta;

    Householder() = default;

    __device__ __forceinline__ Householder(T alpha, Real tail) {
        if constexpr (is_complex<T>)
            tail = plus_square(tail, alpha.im);
        const bool is_reduced = tail < Thresholds<Real>::smallest_square;
        const Real first = real_part(alpha);
        const Real square = fma(first, first, tail), inverse = inverse_root(square);
        const Real norm = copysign(square * inverse, first);
        head = is_reduced ? T(0) : alpha + T(norm);
        if constexpr (is_complex<T>) // norm |head|^2 could underflow
            weight = is_reduced ? T(0)
                                : conjugate(head) * copysign(inverse, first) *
                                      -reciprocal(squared_magnitude(head));
        else
            weight = is_reduced ? T(0) : -reciprocal(norm * head);
        beta = is_reduced ? first : -norm;
    }
};

// Multiplies by two powers of two, which are joined unless their product is out of range. Then they
// lie on one side of 1, and an entry passes nothing beyond its result.
template <typename T> struct Unscaling {
    T first, second;

    __device__ __forceinline__ Unscaling(T x, T y) {
        const bool joins = Scaling<T>(high_word(x * y)).unscale == x * y;
        first = joins ? T(1) : x;
        second = joins ? x * y : y;
    }

    template <typename Entry> __device__ __forceinline__ Entry operator()(Entry entry) const {
        return fma(entry * first, second, Entry(0));
    }
};

// The factors of a matrix, which keeps R above its diagonal and the reflectors below. Each column
// is first scaled by its own power of two, so that none underflows beside another.
template <typename T, int Rows, int N> struct QrFactors {
    static_assert(Rows >= N, "the matrix needs at least as many rows as columns");
    using Real = RealOf<T>;
    using Matrix = T[Rows][N];
    Householder<T> reflectors[N];
    Real unscales[N];
    int largest_word;

    __device__ __forceinline__ void factor(Matrix &a) {
        largest_word = 0;
#pragma unroll
        for (int j = 0; j < N; ++j) {
            int word = 0;
#pragma unroll
            for (int i = 0; i < Rows; ++i)
                word = max(word, magnitude_word(a[i][j]));
            const Scaling<Real> scaling(word);
            scale_column(a, j, scaling.scale);
            unscales[j] = scaling.unscale;
            largest_word = max(largest_word, word);
        }
#pragma unroll
        for (int k = 0; k < N; ++k) {
            Real tail = 0;
#pragma unroll
            for (int i = k + 1; i < Rows; ++i)
                tail = plus_square(tail, a[i][k]);
            reflectors[k] = Householder<T>(a[k][k], tail);
#pragma unroll
            for (int j = k + 1; j < N; ++j)
                reflect<true>(a, k, a, j);
        }
    }

    __device__ __forceinline__ int status() const {
        return Scaling<Real>(largest_word).status(true);
    }
    __device__ __forceinline__ T fault() const { return status() ? not_a_number<T>() : T(0); }

    // y[:, j] = H_k y[:, j], or H_k^H y[:, j]
    template <bool Adjoint, int K>
    __device__ __forceinline__ void reflect(const Matrix &a, int k, T (&y)[Rows][K], int j) const {
        T sum = conjugate(reflectors[k].head) * y[k][j];
#pragma unroll
        for (int i = k + 1; i < Rows; ++i)
            sum = fma(conjugate(a[i][k]), y[i][j], sum);
        sum *= conjugate_if(!Adjoint, reflectors[k].weight);
        y[k][j] = fma(sum, reflectors[k].head, y[k][j]);
#pragma unroll
        for (int i = k + 1; i < Rows; ++i)
            y[i][j] = fma(sum, a[i][k], y[i][j]);
    }

    // Of scale R.
    __device__ __forceinline__ T entry_of_r(const Matrix &a, int i, int j, Real scale = 1) const {
        return i > j ? fault()
                     : fma(i == j ? T(reflectors[j].beta) : a[i][j], unscales[j] * scale, fault());
    }

    // In place of the matrix, as in LAPACK's ung2r.
    __device__ __forceinline__ void form_q(Matrix &a) {
        reflectors[0].weight += fault(); // which reaches every entry
#pragma unroll
        for (int k = N - 1; k >= 0; --k) {
#pragma unroll
            for (int j = k + 1; j < N; ++j) {
                a[k][j] = 0;
                reflect<false>(a, k, a, j);
            }
            const T along = conjugate(reflectors[k].weight * reflectors[k].head);
            a[k][k] = fma(along, reflectors[k].head, T(1));
#pragma unroll
            for (int i = k + 1; i < Rows; ++i)
                a[i][k] = fma(along, a[i][k], T(0));
        }
    }
};

// y = R^-1 y, or R^-H y, in the first N rows of column j. R's diagonal holds real reciprocals.
template <bool Transposes, typename T, int Rows, int N, int K>
__device__ __forceinline__ void substitute(const T (&r)[N][N], T (&y)[Rows][K], int j) {
#pragma unroll
    for (int step = 0; step < N; ++step) {
        const int i = Transposes ? step : N - 1 - step;
#pragma unroll
        for (int known = 0; known < N; ++known)
            if (Transposes ? known < i : known > i)
                y[i][j] =
                    fma(Transposes ? -conjugate(r[known][i]) : -r[i][known], y[known][j], y[i][j]);
        y[i][j] *= real_part(r[i][i]);
    }
}

// Whether |R|_F |R^-1|_F shows that no singular value is within twice the tolerance.
template <typename T, int N>
__device__ __forceinline__ bool has_full_rank(const T (&r)[N][N], RealOf<T> squares,
                                              RealOf<T> tolerance) {
    RealOf<T> inverse_squares = 0;
#pragma unroll
    for (int j = 0; j < N; ++j) {
        T column[N];
#pragma unroll
        for (int i = j; i >= 0; --i) {
            T sum = i == j ? T(tolerance) : -T(0);
#pragma unroll
            for (int known = i + 1; known <= j; ++known)
                sum = fma(-r[i][known], column[known], sum);
            column[i] = sum * real_part(r[i][i]);
            inverse_squares = plus_square(inverse_squares, column[i]);
        }
    }
    return squares * inverse_squares < RealOf<T>(0.25);
}

// Y = R^+ Y, or (R^+)^H Y, by the SVD of R. Returns the status.
template <bool Transposes, typename T, int Rows, int N, int K>
__device__ __forceinline__ int solve_by_svd(T (&u)[N][N], T (&y)[Rows][K], RealOf<T> tolerance,
                                            int &rank) {
    using Real = RealOf<T>;
    Real values[N], unscale, largest = 0;
    T v[N][N];
    const int info = signed_svd<true>(u, values, v, unscale);
#pragma unroll
    for (int i = 0; i < N; ++i)
        largest = fmax(largest, fabs(values[i]));
#pragma unroll
    for (int i = 0; i < N; ++i) {
        const bool is_kept = fabs(values[i]) > tolerance * largest;
        rank -= !is_kept;
        values[i] = (is_kept ? 1 / values[i] : Real(0)) / unscale;
    }
#pragma unroll
    for (int j = 0; j < K; ++j) {
        T along[N] = {};
#pragma unroll
        for (int e = 0; e < N * N; ++e)
            along[e % N] =
                fma(conjugate((Transposes ? v : u)[e / N][e % N]), y[e / N][j], along[e % N]);
#pragma unroll
        for (int e = 0; e < N * N; ++e)
            y[e / N][j] = fma((Transposes ? u : v)[e / N][e % N], along[e % N] * values[e % N],
                              e % N ? y[e / N][j] : T(0));
    }
    return info;
}

// Y = A^+ Y, or (A^+)^H Y. The shorter of B and X is at the top of Y, with zeros below a B.
template <bool Transposes, typename T, int Rows, int N, int K>
__device__ __forceinline__ int least_squares(T (&a)[Rows][N], T (&y)[Rows][K], RealOf<T> tolerance,
                                             int &rank) {
    using Real = RealOf<T>;
    QrFactors<T, Rows, N> qr;
    qr.factor(a);
    const Real scale = Scaling<Real>(qr.largest_word).scale;
    T r[N][N];
    Real squares = 0, unscales[K];
#pragma unroll
    for (int e = 0; e < N * N; ++e) {
        const T entry = qr.entry_of_r(a, e / N, e % N, scale);
        squares = plus_square(squares, entry);
        r[e / N][e % N] = e / N == e % N ? T(reciprocal(real_part(entry))) : entry;
    }
#pragma unroll
    for (int j = 0; j < K; ++j) {
        int word = 0;
#pragma unroll
        for (int i = 0; i < Rows; ++i)
            word = max(word, magnitude_word(y[i][j]));
        scale_column(y, j, Scaling<Real>(word).scale);
        unscales[j] = Scaling<Real>(word).unscale;
#pragma unroll
        for (int k = 0; !Transposes && k < N; ++k)
            qr.template reflect<true>(a, k, y, j);
    }
    tolerance = tolerance < 0 ? Rows * Thresholds<Real>::epsilon
                              : fmax(tolerance, Thresholds<Real>::smallest_square);
    int info = qr.status();
    rank = N;
    if (info || has_full_rank(r, squares, tolerance)) {
#pragma unroll
        for (int j = 0; j < K; ++j)
            substitute<Transposes>(r, y, j);
    } else {
#pragma unroll
        for (int i = 0; i < N; ++i)
            r[i][i] = qr.entry_of_r(a, i, i, scale);
        info = solve_by_svd<Transposes>(r, y, tolerance, rank);
    }
#pragma unroll
    for (int j = 0; j < K; ++j) {
#pragma unroll
        for (int k = N - 1; Transposes && k >= 0; --k)
            qr.template reflect<false>(a, k, y, j);
        const Unscaling<Real> unscaling(unscales[j], scale);
#pragma unroll
        for (int i = 0; i < Rows; ++i)
            y[i][j] = unscaling(y[i][j]);
    }
    rank = info ? -1 : rank;
    return info;
}

} // namespace detail

// A = Q R, for Rows >= N. Q overwrites `a`, and R's diagonal is real. Returns 0, or 1 if A is not
// finite; then both are NaN.
template <typename T, int Rows, int N>
__device__ __forceinline__ int qr(T (&a)[Rows][N], T (&r)[N][N]) {
    detail::QrFactors<T, Rows, N> factors;
    factors.factor(a);
#pragma unroll
    for (int e = 0; e < N * N; ++e)
        r[e / N][e % N] = factors.entry_of_r(a, e / N, e % N);
    factors.form_q(a);
    return factors.status();
}

// The X of least norm that minimizes |A X - B|, for any shape and rank. Singular values of at most
// `tolerance` times the largest count as zero; a negative one stands for max(Rows, N) times the
// machine epsilon. The status is as in svd, and after a failure the rank is -1.
template <typename T, int Rows, int N, int K>
__device__ __forceinline__ int lstsq(const T (&a)[Rows][N], const T (&b)[Rows][K], T (&x)[N][K],
                                     int &rank, double tolerance = -1) {
    constexpr bool is_wide = Rows < N;
    constexpr int longer = is_wide ? N : Rows, shorter = is_wide ? Rows : N;
    T tall[longer][shorter], y[longer][K] = {};
#pragma unroll
    for (int e = 0; e < Rows * N; ++e)
        tall[is_wide ? e % N : e / N][is_wide ? e / N : e % N] =
            detail::conjugate_if(is_wide, a[e / N][e % N]);
#pragma unroll
    for (int e = 0; e < Rows * K; ++e)
        y[e / K][e % K] = b[e / K][e % K];
    const int info = detail::least_squares<is_wide>(tall, y, RealOf<T>(tolerance), rank);
#pragma unroll
    for (int e = 0; e < N * K; ++e)
        x[e / K][e % K] = y[e / K][e % K];
    return info;
}

// The same for one right-hand side.
template <typename T, int Rows, int N>
__device__ __forceinline__ int lstsq(const T (&a)[Rows][N], const T (&b)[Rows], T (&x)[N],
                                     int &rank, double tolerance = -1) {
    T column[Rows][1], solution[N][1];
#pragma unroll
    for (int i = 0; i < Rows; ++i)
        column[i][0] = b[i];
    const int info = lstsq(a, column, solution, rank, tolerance);
#pragma unroll
    for (int i = 0; i < N; ++i)
        x[i] = solution[i][0];
    return info;
}

// The pseudoinverse, with the tolerance and the status of lstsq.
template <typename T, int Rows, int N>
__device__ __forceinline__ int pinv(const T (&a)[Rows][N], T (&inverse)[N][Rows],
                                    double tolerance = -1) {
    constexpr bool is_wide = Rows < N;
    constexpr int longer = is_wide ? N : Rows, shorter = is_wide ? Rows : N;
    T tall[longer][shorter], y[longer][shorter];
    int rank;
    // From A^H comes A^+, and from conj(A) its transpose.
#pragma unroll
    for (int e = 0; e < Rows * N; ++e) {
        const int i = e / shorter, j = e % shorter;
        tall[i][j] = detail::conjugate(a[is_wide ? j : i][is_wide ? i : j]);
        y[i][j] = T(RealOf<T>(i == j));
    }
    const int info = detail::least_squares<true>(tall, y, RealOf<T>(tolerance), rank);
#pragma unroll
    for (int e = 0; e < Rows * N; ++e)
        inverse[e / Rows][e % Rows] =
            y[is_wide ? e / Rows : e % Rows][is_wide ? e % Rows : e / Rows];
    return info;
}

} // namespace tw

#endif
