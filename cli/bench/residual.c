#include "cli/bench/residual.h"

#include "core/numbers.h"

twi_complex bench_product_at(bench_matrix x, const bench_matrix *d, bench_matrix y, int64_t i,
                             int64_t j, int64_t terms) {
    if (x.array->type.kind != 'c') { /* a quarter of the arithmetic */
        double sum = 0;
        for (int64_t k = 0; k < terms; ++k)
            sum +=
                bench_real_at(x, i, k) * (d ? bench_real_at(*d, k, 0) : 1) * bench_real_at(y, k, j);
        return sum;
    }
    twi_complex sum = 0;
    for (int64_t k = 0; k < terms; ++k)
        sum += bench_at(x, i, k) * (d ? bench_real_at(*d, k, 0) : 1) * bench_at(y, k, j);
    return sum;
}

static double column_norm(bench_matrix m, int64_t n, int64_t j) {
    double sum = 0;
    for (int64_t i = 0; i < n; ++i)
        sum += bench_magnitude(bench_at(m, i, j));
    return sum;
}

double bench_norm(bench_matrix m, int64_t n) {
    double largest = 0;
    for (int64_t j = 0; j < n; ++j)
        largest = bench_larger(largest, column_norm(m, n, j));
    return largest;
}

/* Entry (i, j) of L L^H, or of L U with the unit diagonal implied. */
static twi_complex factors_at(const bench_case *c, bench_matrix factors, int64_t i, int64_t j) {
    if (c->method == METHOD_CHOLESKY)
        return bench_product_at(factors, NULL, bench_adjoint(factors), i, j, twi_min(i, j) + 1);
    return bench_product_at(factors, NULL, factors, i, j, twi_min(i, j + 1)) +
           (i <= j ? bench_at(factors, i, j) : 0);
}

/* Entry (i, j) of L L^H - A, L U - P A Q, A X - B or A X - I. */
static twi_complex error_at(const bench_case *c, const bench_system *s, int64_t i, int64_t j) {
    if (c->operation != BENCH_FACTOR)
        return bench_product_at(s->a, NULL, s->out, i, j, c->n) -
               (c->operation == BENCH_SOLVE ? bench_at(s->b, i, j) : i == j);
    const twi_complex product = factors_at(c, s->out, i, j);
    const int64_t row = s->rows ? s->rows[i] : i, col = s->cols ? s->cols[j] : j;
    return row >= 0 && row < c->n && col >= 0 && col < c->n ? product - bench_at(s->a, row, col)
                                                            : NAN;
}

double bench_residual(const bench_case *c, const bench_system *s) {
    const int64_t n = c->n;
    const double size = (double)n * (c->operation == BENCH_INVERSE ? bench_norm(s->out, n) : 1);
    double worst = 0;
    for (int64_t j = 0; j < bench_cols(c); ++j) {
        double error = 0;
        for (int64_t i = 0; i < n; ++i)
            error += bench_magnitude(error_at(c, s, i, j));
        if (error != 0)
            worst = bench_larger(
                worst, error / (c->operation == BENCH_SOLVE ? column_norm(s->out, n, j) : size));
    }
    return worst / bench_norm(s->a, n) / bench_roundoff(c);
}

void bench_play_exchanges(const int32_t *exchanges, int64_t n, int32_t *order) {
    for (int32_t i = 0; i < n; ++i)
        order[i] = i;
    for (int64_t k = 0; k < n; ++k) {
        const int64_t other = twi_min(twi_max(exchanges[k] - 1, 0), n - 1);
        const int32_t item = order[k];
        order[k] = order[other];
        order[other] = item;
    }
}
