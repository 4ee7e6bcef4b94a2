#include "cli/bench/residual.h"

#include "core/numbers.h"

static double column_norm(bench_matrix m, int64_t n, int64_t j) {
    double sum = 0;
    for (int64_t i = 0; i < n; ++i)
        sum += fabs(bench_at(m, i, j));
    return sum;
}

double bench_norm(bench_matrix m, int64_t n) {
    double largest = 0;
    for (int64_t j = 0; j < n; ++j)
        largest = bench_larger(largest, column_norm(m, n, j));
    return largest;
}

/* Entry (i, j) of L L^T - A, L U - P A Q, A X - B or A X - I. */
static double error_at(const bench_case *c, const bench_system *s, int64_t i, int64_t j) {
    double product = 0;
    if (c->operation != BENCH_FACTOR) {
        for (int64_t k = 0; k < c->n; ++k)
            product += bench_at(s->a, i, k) * bench_at(s->out, k, j);
        return product - (c->operation == BENCH_SOLVE ? bench_at(s->b, i, j) : i == j);
    }
    for (int64_t k = 0; k <= twi_min(i, j); ++k)
        product += c->method == METHOD_CHOLESKY
                       ? bench_at(s->out, i, k) * bench_at(s->out, j, k)
                       : (k == i ? 1 : bench_at(s->out, i, k)) * bench_at(s->out, k, j);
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
            error += fabs(error_at(c, s, i, j));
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
