/* Our own Cholesky calls as a contender, and the measure of any contender's accuracy. */
#include <float.h>
#include <math.h>

#include "cli.h"
#include "harness.h"

static bool supports(const bench *b) {
    (void)b;
    return true;
}

static int run(bench *b, void *state) {
    (void)state;
    const bench_case *c = &b->current;
    const tw_view a = bench_view(c->layout, b->a.data, c->dtype, c->batch, c->n, c->n);
    const tw_view out =
        bench_view(c->layout, b->out.data, c->dtype, c->batch, c->n, c->rhs ? c->rhs : c->n);
    tw_view rhs = out;
    rhs.data = b->b.data;
    return check_call(b->context,
                      c->rhs ? tw_cholesky_solve(b->context, a, rhs, out, TW_LOWER, b->info.data)
                             : tw_cholesky(b->context, a, out, TW_LOWER, b->info.data));
}

const contender BENCH_TILEWORK = {.name = "tilework", .supports = supports, .run = run};

static double value_at(const twi_array *array, int64_t index) {
    return array->type.size == sizeof(float) ? ((const float *)array->data)[index]
                                             : ((const double *)array->data)[index];
}

/* Unlike fmax, it keeps a NaN. */
static double larger(double a, double b) { return isnan(a) || a > b ? a : b; }

double bench_residual(const bench *b, int64_t m, const twi_array *out, int64_t first,
                      int64_t row_stride, int64_t col_stride) {
    const int64_t n = b->current.n, rhs = b->current.rhs, a = m * n * n;
    double a_norm = 0, worst = 0;
    for (int64_t j = 0; j < n; ++j) {
        double sum = 0;
        for (int64_t i = 0; i < n; ++i)
            sum += fabs(value_at(&b->host_a, a + j * n + i));
        a_norm = fmax(a_norm, sum);
    }
    for (int64_t j = 0; j < (rhs ? rhs : n); ++j) {
        double error = 0, x_norm = 0;
        for (int64_t i = 0; i < n; ++i) {
            double product = 0;
            for (int64_t k = 0; rhs && k < n; ++k)
                product += value_at(&b->host_a, a + i * n + k) *
                           value_at(out, first + k * row_stride + j * col_stride);
            for (int64_t k = 0; !rhs && k <= i && k <= j; ++k)
                product += value_at(out, first + i * row_stride + k * col_stride) *
                           value_at(out, first + j * row_stride + k * col_stride);
            error += fabs(product - (rhs ? value_at(&b->host_b, (m * n + i) * rhs + j)
                                         : value_at(&b->host_a, a + i * n + j)));
            x_norm += rhs ? fabs(value_at(out, first + i * row_stride + j * col_stride)) : 1;
        }
        worst = larger(worst, error == 0 ? 0 : error / x_norm);
    }
    return worst / a_norm / (b->current.dtype == TW_F32 ? FLT_EPSILON / 2 : DBL_EPSILON / 2);
}
