#include "cli/bench/spectral.h"

#include <string.h>

#include "cli/bench/residual.h"
#include "cli/common/cli.h"
#include "core/numbers.h"

enum { MOST_OUTPUTS = 3 };

/* One matrix and its results, of which values are a column. `values` are those of the reference. */
typedef struct results {
    int64_t n;
    bench_matrix a, out[MOST_OUTPUTS], values;
} results;

/* ||X diag(d) Y - A||. Without d or A, the identity takes its place. */
static double product_error(int64_t n, bench_matrix x, const bench_matrix *d, bench_matrix y,
                            const bench_matrix *a) {
    double worst = 0;
    for (int64_t j = 0; j < n; ++j) {
        double error = 0;
        for (int64_t i = 0; i < n; ++i)
            error += bench_magnitude(bench_product_at(x, d, y, i, j, n) -
                                     (a ? bench_at(*a, i, j) : i == j));
        worst = bench_larger(worst, error);
    }
    return worst;
}

static double relative(const results *r, double error) {
    return error == 0 ? 0 : error / bench_norm(r->a, r->n);
}

static double orthogonality(int64_t n, bench_matrix q) {
    return product_error(n, bench_adjoint(q), NULL, q, NULL);
}

static double eigh_error(const results *r) {
    const bench_matrix v = r->out[1];
    return bench_larger(relative(r, product_error(r->n, v, &r->out[0], bench_adjoint(v), &r->a)),
                        orthogonality(r->n, v));
}

static double svd_error(const results *r) {
    const bench_matrix u = r->out[0], vh = r->out[2];
    return bench_larger(
        relative(r, product_error(r->n, u, &r->out[1], vh, &r->a)),
        bench_larger(orthogonality(r->n, u), orthogonality(r->n, bench_adjoint(vh))));
}

static double values_error(const results *r) {
    double worst = 0;
    for (int64_t i = 0; i < r->n; ++i)
        worst = bench_larger(worst,
                             fabs(bench_real_at(r->out[0], i, 0) - bench_real_at(r->values, i, 0)));
    return relative(r, worst);
}

/* The reciprocal is what is well determined. */
static double cond_error(const results *r) {
    const double least = bench_real_at(r->values, r->n - 1, 0);
    return fabs(1 / bench_real_at(r->out[0], 0, 0) -
                (least ? least / bench_real_at(r->values, 0, 0) : 0));
}

/* Of all P with A = UP, only the semidefinite one has the singular values' sum for its trace. */
static double polar_error(const results *r) {
    const bench_matrix u = r->out[0], p = r->out[1];
    twi_complex excess = 0;
    for (int64_t i = 0; i < r->n; ++i)
        excess += bench_at(p, i, i) - bench_at(r->values, i, 0);
    const double error = bench_larger(product_error(r->n, u, NULL, p, &r->a),
                                      product_error(r->n, u, NULL, bench_adjoint(p), &r->a));
    return bench_larger(relative(r, bench_larger(error, bench_magnitude(excess) / (double)r->n)),
                        orthogonality(r->n, u));
}

/* As in LAPACK's tests, values alone are held against those of a decomposition that is checked. */
typedef struct measure {
    const char *name;
    double (*error)(const results *r); /* n u times the ratio */
    const char *reference;             /* or NULL */
} measure;

static const measure *measure_named(const char *name) {
    static const measure MEASURES[] = {{"eigh", eigh_error},
                                       {"eigvalsh", values_error, "eigh"},
                                       {"svd", svd_error},
                                       {"svd_full", svd_error},
                                       {"svdvals", values_error, "svd"},
                                       {"cond", cond_error, "svd"},
                                       {"polar", polar_error, "svd"}};
    for (int i = 0; i < TWI_COUNT_OF(MEASURES); ++i)
        if (strcmp(name, MEASURES[i].name) == 0)
            return &MEASURES[i];
    return NULL;
}

bool bench_is_spectral(const tw_operation *row) { return measure_named(row->name) != NULL; }

/* A row's outputs for the distinct matrices, on the host. */
typedef struct sample {
    const tw_operation *row;
    twi_array arrays[MOST_OUTPUTS];
    tw_view views[MOST_OUTPUTS];
} sample;

static int outputs_of(const sample *s) { return s->row->operand_count - 2; }
static int axes_of(const sample *s, int i) { return (int)strlen(s->row->operands[1 + i].axes); }

static int allocate(const bench *b, bench_layout layout, sample *s) {
    const bench_case *c = &b->current;
    for (int i = 0; i < MOST_OUTPUTS; ++i) {
        const int axes = i < outputs_of(s) ? axes_of(s, i) : 0;
        const twi_type type = axes > 1 ? b->host_a.type : twi_part_type(b->host_a.type);
        twi_array *array = &s->arrays[i];
        twi_error error;
        *array = (twi_array){.type = type,
                             .rank = 3,
                             .shape = {c->distinct, axes > 0 ? c->n : 1, axes > 1 ? c->n : 1}};
        if (!twi_array_allocate(array, "bench", &error))
            return fail_with(&error);
        s->views[i] = bench_view(axes > 1 ? layout : BENCH_ROWS, array->data, twi_dtype_of(type),
                                 c->distinct, array->shape[1], array->shape[2]);
    }
    return EXIT_DONE;
}

static bench_matrix output_at(const sample *s, int i, int64_t m) {
    const int64_t *strides = s->views[i].strides;
    return (bench_matrix){&s->arrays[i], m * strides[0], strides[1], strides[2]};
}

/* Raises *worst to the ratios of a sample that starts at matrix `first` of the batch. A row that
 * needs no reference is its own. */
static void measure_sample(const bench *b, const sample *s, int64_t first, const sample *reference,
                           double *worst) {
    const bench_case *c = &b->current;
    const measure *how = measure_named(s->row->name);
    for (int64_t m = 0; m < c->distinct; ++m) {
        const int64_t source = (first + m) % c->distinct;
        results r = {c->n, {&b->host_a, source * c->n * c->n, c->n, 1}};
        for (int i = 0; i < MOST_OUTPUTS; ++i)
            r.out[i] = output_at(s, i, m);
        r.values = output_at(reference, axes_of(reference, 0) == 1 ? 0 : 1, source);
        *worst = bench_larger(*worst, how->error(&r) / (double)c->n / bench_roundoff(c));
    }
}

static int decompose_on_cpu(const bench *b, sample *s) {
    const bench_case *c = &b->current;
    CLI_TRY(allocate(b, BENCH_ROWS, s));
    tw_view views[TW_MAX_OPERANDS] = {
        tw_row_major(b->host_a.data, c->dtype, c->distinct, c->n, c->n)};
    for (int i = 0; i < outputs_of(s); ++i) {
        views[1 + i] = s->views[i];
        views[1 + i].rank = 1 + axes_of(s, i);
    }
    tw_context *context = NULL;
    int exit_status = open_device_context(TW_CPU, &context);
    if (!exit_status)
        exit_status = check_call(context, tw_run(context, s->row, NULL, views));
    tw_context_destroy(context);
    return exit_status;
}

static int check_samples(bench *b, sample *timed, sample *reference, double *worst) {
    const bench_case *c = &b->current;
    *worst = 0;
    if (reference->row) {
        CLI_TRY(decompose_on_cpu(b, reference));
        measure_sample(b, reference, 0, reference, worst);
    }
    CLI_TRY(allocate(b, c->layout, timed));
    for (int place = 0; place < (c->distinct < c->batch ? 3 : 1); ++place) {
        const int64_t first = (c->batch - c->distinct) * place / 2;
        for (int i = 0; i < outputs_of(timed); ++i)
            CLI_TRY(bench_fetch(b, 1 + i, first, &timed->arrays[i]));
        measure_sample(b, timed, first, reference->row ? reference : timed, worst);
    }
    return EXIT_DONE;
}

int bench_check_spectral(bench *b, double *worst) {
    sample timed = {b->current.row};
    sample reference = {tw_operation_named(measure_named(timed.row->name)->reference)};
    const int exit_status = check_samples(b, &timed, &reference, worst);
    for (int i = 0; i < MOST_OUTPUTS; ++i) {
        twi_array_free(&timed.arrays[i]);
        twi_array_free(&reference.arrays[i]);
    }
    return exit_status;
}
