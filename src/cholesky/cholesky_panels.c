/* CPU Cholesky for any n, a matrix at a time. A thread copies the triangle into bands of rows, each
 * stored column after column so that a vector runs down a column, and factors it left-looking in
 * register tiles. Bound by multiply-adds while the triangle fits in cache. */
#include "cholesky/cholesky_cpu.h"
#include "core/numbers.h"
#include "cpu/processor.h"
#include "cpu/vector.h"

/* A register tile is one band by PANEL columns. PANEL divides BAND. */
enum { BAND_VECTORS = 2, BAND = BAND_VECTORS * LANES, PANEL = VECTOR_REGISTERS == 32 ? 8 : 4 };

typedef struct job {
    const twi_run *run;
    char *workspace;
} job;

/* The matrix is padded with the identity to a whole number of bands. */
typedef struct banded {
    real *data, *inverse, *column;
    int64_t size;
} banded;

static real *band_of(const banded *l, int64_t top) { return l->data + top * (top + BAND) / 2; }

static real *entry_of(const banded *l, int64_t i, int64_t j) {
    return band_of(l, i - i % BAND) + j * BAND + i % BAND;
}

static int64_t thread_bytes(int64_t n) {
    const int64_t size = twi_round_up(n, BAND);
    return twi_round_up((size * (size + BAND) / 2 + 2 * size) * (int64_t)sizeof(real), CACHE_LINE);
}

static void copy_in(const banded *l, const loose_real *a, twi_operand layout, int64_t n) {
    for (int64_t top = 0; top < l->size; top += BAND) {
        real *band = band_of(l, top);
        for (int64_t j = 0; j < top + BAND; ++j)
            for (int64_t i = top; i < top + BAND; ++i)
                *band++ = i < n && j <= i ? a[i * layout.row_stride + j * layout.col_stride]
                                          : (real)(i == j);
    }
}

static void copy_out(const banded *l, loose_real *out, twi_operand layout, int64_t n, bool failed) {
    for (int64_t top = 0; top < n; top += BAND) {
        const real *band = band_of(l, top);
        for (int64_t left = 0; left < n; left += BAND)
            for (int64_t i = top; i < twi_min(top + BAND, n); ++i)
                for (int64_t j = left; j < twi_min(left + BAND, n); ++j)
                    out[i * layout.row_stride + j * layout.col_stride] =
                        failed   ? NAN
                        : j <= i ? band[j * BAND + i - top]
                                 : 0;
    }
}

/* Finishes the panel at `column` within the band at `top`. The band that holds the diagonal comes
 * first, and finds the pivots; its entries above the diagonal become junk that nothing reads. */
TWI_INLINE void factor_tile(const banded *l, int64_t top, int64_t column, bool holds_diagonal) {
    vec(*band)[BAND_VECTORS] = (vec(*)[BAND_VECTORS])band_of(l, top);
    real *pivots = entry_of(l, column, 0);
    vec sum[PANEL][BAND_VECTORS];
#pragma GCC unroll 8
    for (int j = 0; j < PANEL; ++j)
#pragma GCC unroll 2
        for (int v = 0; v < BAND_VECTORS; ++v)
            sum[j][v] = band[column + j][v];
    for (int64_t k = 0; k < column; ++k)
#pragma GCC unroll 8
        for (int j = 0; j < PANEL; ++j)
#pragma GCC unroll 2
            for (int v = 0; v < BAND_VECTORS; ++v)
                sum[j][v] =
                    vec_minus_product(sum[j][v], band[k][v], vec_splat(pivots[k * BAND + j]));
#pragma GCC unroll 8
    for (int k = 0; k < PANEL; ++k) {
        real *pivot_column = pivots + (column + k) * BAND, root = 0;
        if (holds_diagonal) {
            memcpy(band[column + k], sum[k], sizeof sum[k]);
            root = (real)sqrt(pivot_column[k]);
            l->inverse[column + k] = 1 / root;
        }
#pragma GCC unroll 2
        for (int v = 0; v < BAND_VECTORS; ++v)
            band[column + k][v] = sum[k][v] *= l->inverse[column + k];
        if (holds_diagonal)
            pivot_column[k] = root;
#pragma GCC unroll 8
        for (int j = k + 1; j < PANEL; ++j)
#pragma GCC unroll 2
            for (int v = 0; v < BAND_VECTORS; ++v)
                sum[j][v] = vec_minus_product(sum[j][v], sum[k][v], vec_splat(pivot_column[j]));
    }
}

/* Band after band, so that the one being finished stays in the nearest cache. */
static void factor(const banded *l) {
    for (int64_t top = 0; top < l->size; top += BAND) {
        for (int64_t column = 0; column < top; column += PANEL)
            factor_tile(l, top, column, false);
        for (int64_t column = top; column < top + BAND; column += PANEL)
            factor_tile(l, top, column, true);
    }
}

static int32_t first_unusable_pivot(const banded *l, int64_t n) {
    for (int64_t i = 0; i < n; ++i)
        if (!(fabs(*entry_of(l, i, i)) > 0))
            return (int32_t)i + 1;
    return 0;
}

/* L y = b, on l->column. */
static void substitute_forward(const banded *l, int64_t n) {
    real *x = l->column;
    for (int64_t top = 0; top < n; top += BAND) {
        const real *band = band_of(l, top);
        vec sum[BAND_VECTORS];
        memcpy(sum, x + top, sizeof sum);
        for (int64_t k = 0; k < top; ++k)
            for (int v = 0; v < BAND_VECTORS; ++v)
                sum[v] =
                    vec_minus_product(sum[v], ((const vec *)(band + k * BAND))[v], vec_splat(x[k]));
        memcpy(x + top, sum, sizeof sum);
        const int64_t end = twi_min(top + BAND, n);
        for (int64_t k = top; k < end; ++k) {
            x[k] *= l->inverse[k];
            for (int64_t i = k + 1; i < end; ++i)
                x[i] -= band[k * BAND + i - top] * x[k];
        }
    }
}

/* L^T x = y, on l->column. */
static void substitute_backward(const banded *l, int64_t n) {
    real *x = l->column;
    for (int64_t i = n; i < l->size; ++i)
        x[i] = 0;
    for (int64_t k = n - 1; k >= 0; --k) {
        const int64_t own = k - k % BAND;
        vec sums[BAND_VECTORS] = {{0}};
        for (int64_t top = own + BAND; top < n; top += BAND)
            for (int v = 0; v < BAND_VECTORS; ++v)
                sums[v] = vec_minus_product(sums[v], ((const vec *)(band_of(l, top) + k * BAND))[v],
                                            ((const vec *)(x + top))[v]);
        const vec both = sums[0] + sums[1];
        real sum = x[k];
        for (int lane = 0; lane < LANES; ++lane)
            sum += both[lane];
        const real *column = band_of(l, own) + k * BAND;
        for (int64_t i = twi_min(own + BAND, n) - 1; i > k; --i)
            sum -= column[i - own] * x[i];
        x[k] = sum * l->inverse[k];
    }
}

static void solve(const banded *l, const twi_run *run, int64_t m, bool failed) {
    for (int64_t c = 0; c < run->rhs; ++c) {
        const loose_real *b =
            (const loose_real *)run->b.data + m * run->b.batch_stride + c * run->b.col_stride;
        loose_real *x =
            (loose_real *)run->out.data + m * run->out.batch_stride + c * run->out.col_stride;
        for (int64_t i = 0; i < l->size; ++i)
            l->column[i] = i < run->n ? b[i * run->b.row_stride] : 0;
        substitute_forward(l, run->n);
        substitute_backward(l, run->n);
        for (int64_t i = 0; i < run->n; ++i)
            x[i * run->out.row_stride] = failed ? NAN : l->column[i];
    }
}

static void run_range(const void *argument, int thread, int64_t begin, int64_t end) {
    const job *work = argument;
    const twi_run *run = work->run;
    const int64_t n = run->n;
    banded l = {.data = (real *)(work->workspace + thread * thread_bytes(n)),
                .size = twi_round_up(n, BAND)};
    l.inverse = band_of(&l, l.size);
    l.column = l.inverse + l.size;
    for (int64_t m = begin; m < end; ++m) {
        copy_in(&l, (const loose_real *)run->a.data + m * run->a.batch_stride, run->a, n);
        if (run->factored)
            for (int64_t i = 0; i < n; ++i)
                l.inverse[i] = 1 / *entry_of(&l, i, i);
        else
            factor(&l);
        const int32_t info = first_unusable_pivot(&l, n);
        if (run->info)
            run->info[m * run->info_stride] = info;
        if (run->solves)
            solve(&l, run, m, info != 0);
        else
            copy_out(&l, (loose_real *)run->out.data + m * run->out.batch_stride, run->out, n,
                     info != 0);
    }
}

size_t TWI_VARIANT(twi_cholesky_panels_workspace)(const tw_context *context, int64_t count,
                                                  int64_t n) {
    return (size_t)(twi_min(twi_thread_limit(context), count) * thread_bytes(n));
}

void TWI_VARIANT(twi_cholesky_panels_run)(const tw_context *context, const twi_run *run,
                                          void *workspace) {
    const job work = {run, workspace};
    twi_parallel_for((int)twi_min(twi_thread_limit(context), run->count), run->count, 1, run_range,
                     &work);
}
