// Rows of the table of operations for generated code, by the public device functions. Each takes
// its row's flags and operands, all as matrices of T or of its real type, and then the tolerance.
// Inputs may be overwritten. A solve has one column.
#ifndef TW_FUSE_GPU_CALLS_CUH
#define TW_FUSE_GPU_CALLS_CUH

#include "batched/lu/gpu/pivot_product.cuh"
#include "fuse/gpu/report.cuh"
#include "tilework_device.cuh"

namespace row {

// As in tilework.h, which NVRTC does not get. kernel.c checks them.
constexpr unsigned UPPER = 1, TRANSPOSE = 2, UNIT_DIAGONAL = 4, COMPLETE = 8, PROPER = 128,
                   CONJUGATE = 512;

using tw::RealOf;
template <typename T> using Number = RealOf<T>[1][1];

template <bool TRANSPOSES, bool CONJUGATES = false, typename T, int M, int N, int R, int C>
TWI_DEVICE void copy(const T (&from)[M][N], T (&to)[R][C]) {
#pragma unroll
    for (int e = 0; e < R * C; ++e)
        to[e / C][e % C] = tw::detail::conjugate_if(CONJUGATES, TRANSPOSES ? from[e % C][e / C]
                                                                           : from[e / C][e % C]);
}

template <typename From, typename To, int N>
TWI_DEVICE void convert(const From (&from)[N], To (&to)[N]) {
#pragma unroll
    for (int i = 0; i < N; ++i)
        to[i] = To(index_from(from[i]));
}

// The transpose of an upper triangle is the lower one of conj(A), and its factor is U^T.
template <unsigned FLAGS, typename T, int N>
TWI_DEVICE void cholesky(T (&a)[N][N], T (&factor)[N][N], Number<T> &info, double) {
    T l[N][N];
    copy<(FLAGS & UPPER) != 0>(a, l);
    const int status = tw::cholesky(l);
#pragma unroll
    for (int e = 0; e < N * N; ++e)
        l[e / N][e % N] = status           ? tw::detail::not_a_number<T>()
                          : e % N <= e / N ? l[e / N][e % N]
                                           : T(0);
    copy<(FLAGS & UPPER) != 0>(l, factor);
    info[0][0] = RealOf<T>(status);
}

// solve(x) turns b into the solution, and returns the status. conj(A) x = b is A conj(x) = conj(b).
template <bool CONJUGATES, typename T, int N, typename Solve>
TWI_DEVICE void solve_column(const T (&b)[N][1], T (&solution)[N][1], Number<T> &info,
                             Solve solve) {
    T x[1][N];
    copy<true, CONJUGATES>(b, x);
    info[0][0] = RealOf<T>(tw::detail::fill_with_nan_if_failed(solve(x[0]), x[0]));
    copy<true, CONJUGATES>(x, solution);
}

template <unsigned FLAGS, typename T, int N>
TWI_DEVICE void cholesky_solve_factored(T (&factor)[N][N], T (&b)[N][1], T (&solution)[N][1],
                                        Number<T> &info, double) {
    T l[N][N];
    copy<(FLAGS & UPPER) != 0>(factor, l);
    solve_column<(FLAGS & UPPER) != 0>(b, solution, info, [&](T(&x)[N]) {
        int status = 0;
#pragma unroll
        for (int k = N - 1; k >= 0; --k)
            status = tw::detail::abs1(l[k][k]) > 0 ? status : k + 1;
        tw::cholesky_solve_factored(l, x);
        return status;
    });
}

template <unsigned FLAGS, typename T, int N>
TWI_DEVICE void solve_triangular(T (&a)[N][N], T (&b)[N][1], T (&solution)[N][1], Number<T> &info,
                                 double) {
    solve_column<(FLAGS & CONJUGATE) != 0>(b, solution, info, [&](T(&x)[N]) {
        return tw::solve_triangular<(FLAGS & UPPER) != 0, (FLAGS & TRANSPOSE) != 0,
                                    (FLAGS & UNIT_DIAGONAL) != 0>(a, x);
    });
}

template <unsigned FLAGS, typename T, int N>
TWI_DEVICE void lu(T (&a)[N][N], T (&factors)[N][N], RealOf<T> (&rows)[1][N],
                   RealOf<T> (&cols)[1][N], Number<T> &info, double) {
    int own_rows[N], own_cols[N];
    tw::detail::eliminate<(FLAGS & COMPLETE) != 0>(a, own_rows, own_cols);
    copy<false>(a, factors);
    convert(own_rows, rows[0]);
    convert(own_cols, cols[0]);
    info[0][0] = RealOf<T>(tw::lu_info(a));
}

template <unsigned FLAGS, typename T, int N>
TWI_DEVICE void lu_solve_factored(T (&factors)[N][N], T (&b)[N][1], RealOf<T> (&rows)[1][N],
                                  RealOf<T> (&cols)[1][N], T (&solution)[N][1], Number<T> &info,
                                  double) {
    int own_rows[N], own_cols[N];
    convert(rows[0], own_rows);
    convert(cols[0], own_cols);
    unsigned seen_rows = 0, seen_cols = 0;
#pragma unroll
    for (int i = 0; i < N; ++i) {
        seen_rows |= 1U << min(unsigned(own_rows[i]), N);
        seen_cols |= 1U << min(unsigned(own_cols[i]), N);
    }
    solve_column<(FLAGS & CONJUGATE) != 0>(b, solution, info, [&](T(&x)[N]) {
        tw::lu_solve_factored<(FLAGS & TRANSPOSE) != 0>(factors, own_rows, own_cols, x);
        return (seen_rows & seen_cols) == (1U << N) - 1 ? tw::lu_info(factors) : -1;
    });
}

template <unsigned FLAGS, typename T, int N>
TWI_DEVICE PivotProduct<T> product_of_pivots(T (&a)[N][N], Number<T> &info) {
    int rows[N], cols[N], inversions = 0;
    tw::detail::eliminate<(FLAGS & COMPLETE) != 0>(a, rows, cols);
#pragma unroll
    for (int e = 0; e < N * N; ++e)
        inversions += e % N < e / N ? (rows[e % N] > rows[e / N]) + (cols[e % N] > cols[e / N]) : 0;
    PivotProduct<T> product(inversions);
#pragma unroll
    for (int k = 0; k < N; ++k)
        product.multiply(a[k][k]);
    info[0][0] = RealOf<T>(tw::lu_info(a));
    return product;
}

template <unsigned FLAGS, typename T, int N>
TWI_DEVICE void determinant(T (&a)[N][N], T (&value)[1][1], Number<T> &info, double) {
    value[0][0] = product_of_pivots<FLAGS>(a, info).value();
}

template <unsigned FLAGS, typename T, int N>
TWI_DEVICE void log_determinant(T (&a)[N][N], Number<T> &logarithm, T (&sign)[1][1],
                                Number<T> &info, double) {
    const PivotProduct<T> product = product_of_pivots<FLAGS>(a, info);
    logarithm[0][0] = product.logarithm();
    sign[0][0] = product.sign();
}

template <unsigned FLAGS, typename T, int N>
TWI_DEVICE void eigh(T (&a)[N][N], RealOf<T> (&values)[1][N], T (&vectors)[N][N], Number<T> &info,
                     double) {
    copy<(FLAGS & UPPER) != 0, (FLAGS & UPPER) != 0>(a, vectors);
    info[0][0] = RealOf<T>(tw::eigh(vectors, values[0]));
}

template <unsigned FLAGS, typename T, int N>
TWI_DEVICE void eigvalsh(T (&a)[N][N], RealOf<T> (&values)[1][N], Number<T> &info, double) {
    T lower[N][N];
    copy<(FLAGS & UPPER) != 0, (FLAGS & UPPER) != 0>(a, lower);
    info[0][0] = RealOf<T>(tw::eigvalsh(lower, values[0]));
}

// A wide matrix is decomposed as its transpose.
template <typename T, int M, int N> struct Tall {
    T at[M < N ? N : M][M < N ? M : N];
    TWI_DEVICE explicit Tall(const T (&a)[M][N]) { copy<(M < N)>(a, at); }
};

template <unsigned FLAGS, typename T, int M, int N, int P>
TWI_DEVICE void svd(T (&a)[M][N], T (&u)[M][P], RealOf<T> (&values)[1][P], T (&vh)[P][N],
                    Number<T> &info, double) {
    Tall<T, M, N> tall(a);
    T square[P][P];
    info[0][0] = RealOf<T>(tw::svd(tall.at, values[0], square));
    if constexpr (M < N) {
        copy<true>(square, u);
        copy<true>(tall.at, vh);
    } else {
        copy<false>(tall.at, u);
        copy<false>(square, vh);
    }
}

template <unsigned FLAGS, typename T, int N>
TWI_DEVICE void svd_full(T (&a)[N][N], T (&u)[N][N], RealOf<T> (&values)[1][N], T (&vh)[N][N],
                         Number<T> &info, double) {
    svd<FLAGS>(a, u, values, vh, info, 0);
}

template <unsigned FLAGS, typename T, int M, int N, int P>
TWI_DEVICE void svdvals(T (&a)[M][N], RealOf<T> (&values)[1][P], Number<T> &info, double) {
    Tall<T, M, N> tall(a);
    info[0][0] = RealOf<T>(tw::svdvals(tall.at, values[0]));
}

template <unsigned FLAGS, typename T, int M, int N>
TWI_DEVICE void cond(T (&a)[M][N], Number<T> &number, Number<T> &info, double) {
    Tall<T, M, N> tall(a);
    info[0][0] = RealOf<T>(tw::cond(tall.at, number[0][0]));
}

template <unsigned FLAGS, typename T, int N>
TWI_DEVICE void polar(T (&a)[N][N], T (&u)[N][N], T (&p)[N][N], Number<T> &info, double) {
    copy<false>(a, u);
    info[0][0] = RealOf<T>(tw::detail::polar(u, p, FLAGS & PROPER));
}

template <unsigned FLAGS, typename T, int M, int N>
TWI_DEVICE void qr(T (&a)[M][N], T (&q)[M][N], T (&r)[N][N], Number<T> &info, double) {
    copy<false>(a, q);
    info[0][0] = RealOf<T>(tw::qr(q, r));
}

template <unsigned FLAGS, typename T, int N>
TWI_DEVICE void qr_full(T (&a)[N][N], T (&q)[N][N], T (&r)[N][N], Number<T> &info, double) {
    qr<FLAGS>(a, q, r, info, 0);
}

template <unsigned FLAGS, typename T, int M, int N>
TWI_DEVICE void qr_r(T (&a)[M][N], T (&r)[N][N], Number<T> &info, double) {
    info[0][0] = RealOf<T>(tw::qr(a, r));
}

template <unsigned FLAGS, typename T, int M, int N, int K>
TWI_DEVICE void lstsq(T (&a)[M][N], T (&b)[M][K], T (&solution)[N][K], Number<T> &rank,
                      Number<T> &info, double tolerance) {
    int own_rank;
    info[0][0] = RealOf<T>(tw::lstsq(a, b, solution, own_rank, tolerance));
    rank[0][0] = RealOf<T>(own_rank);
}

template <unsigned FLAGS, typename T, int M, int N>
TWI_DEVICE void pinv(T (&a)[M][N], T (&inverse)[N][M], Number<T> &info, double tolerance) {
    info[0][0] = RealOf<T>(tw::pinv(a, inverse, tolerance));
}

} // namespace row

#endif
