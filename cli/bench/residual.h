/* LAPACK's measures of a contender's results. */
#ifndef TW_CLI_BENCH_RESIDUAL_H
#define TW_CLI_BENCH_RESIDUAL_H

#include <complex.h>
#include <math.h>

#include "cli/bench/harness.h"

/* Entry (i, j) is element first + i * row_stride + j * col_stride of the array, or its conjugate.
 */
typedef struct bench_matrix {
    const twi_array *array;
    int64_t first, row_stride, col_stride;
    bool is_conjugate;
} bench_matrix;

static inline int64_t bench_index(bench_matrix m, int64_t i, int64_t j) {
    return m.first + i * m.row_stride + j * m.col_stride;
}

/* Of a real matrix. */
static inline double bench_real_at(bench_matrix m, int64_t i, int64_t j) {
    const int64_t index = bench_index(m, i, j);
    return m.array->type.size == sizeof(float) ? ((const float *)m.array->data)[index]
                                               : ((const double *)m.array->data)[index];
}

static inline twi_complex bench_at(bench_matrix m, int64_t i, int64_t j) {
    if (m.array->type.kind != 'c')
        return bench_real_at(m, i, j);
    const twi_complex value = twi_array_get_scalar(m.array, bench_index(m, i, j));
    return m.is_conjugate ? conj(value) : value;
}

static inline double bench_magnitude(twi_complex z) {
    return cimag(z) == 0 ? fabs(creal(z)) : cabs(z);
}

/* The conjugate transpose. */
static inline bench_matrix bench_adjoint(bench_matrix m) {
    return (bench_matrix){m.array, m.first, m.col_stride, m.row_stride, !m.is_conjugate};
}

/* Unlike fmax, it keeps a NaN. */
static inline double bench_larger(double a, double b) { return isnan(a) || a > b ? a : b; }

static inline double bench_roundoff(const bench_case *c) {
    return tw_dtype_describe(c->dtype)->epsilon / 2;
}

/* The sum over k < terms of X(i, k) d(k) Y(k, j). d is a real column, or NULL for ones. */
twi_complex bench_product_at(bench_matrix x, const bench_matrix *d, bench_matrix y, int64_t i,
                             int64_t j, int64_t terms);

/* The 1-norm of a matrix of n by n. */
double bench_norm(bench_matrix m, int64_t n);

/* `rows` and `cols` are the permutations of LU factors, or NULL for the identity. Of a Cholesky
 * factor, only the lower triangle is read. */
typedef struct bench_system {
    bench_matrix a, b, out;
    const int32_t *rows, *cols;
} bench_system;

double bench_residual(const bench_case *c, const bench_system *s);

/* Turns LAPACK's 1-based exchanges into the permutation that they make. */
void bench_play_exchanges(const int32_t *exchanges, int64_t n, int32_t *order);

#endif
