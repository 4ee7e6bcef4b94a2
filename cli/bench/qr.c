#include "cli/bench/qr.h"

#include <string.h>

#include "cli/bench/residual.h"
#include "cli/common/cli.h"
#include "core/numbers.h"

enum { MOST_OUTPUTS = 2 };

/* Without an array, it is the identity. */
typedef struct rectangle {
    bench_matrix entries;
    int64_t rows, cols;
} rectangle;

/* One system and its results. A pseudoinverse has the identity for B. */
typedef struct results {
    rectangle a, b, out[MOST_OUTPUTS];
    twi_complex *column; /* room for m values */
} results;

static twi_complex at(rectangle x, int64_t i, int64_t j) {
    return x.entries.array ? bench_at(x.entries, i, j) : i == j;
}

static rectangle adjoint(rectangle x) {
    return (rectangle){bench_adjoint(x.entries), x.cols, x.rows};
}

/* Entry (i, j) of X Y. */
static twi_complex product_at(rectangle x, rectangle y, int64_t i, int64_t j) {
    return bench_product_at(x.entries, NULL, y.entries, i, j, x.cols);
}

static double column_norm(rectangle x, int64_t j) {
    double sum = 0;
    for (int64_t i = 0; i < x.rows; ++i)
        sum += bench_magnitude(at(x, i, j));
    return sum;
}

/* The larger of the 1-norms of X and its transpose. */
static double scale_of(rectangle x) {
    double largest = 0;
    for (int side = 0; side < 2; ++side, x = adjoint(x))
        for (int64_t j = 0; j < x.cols; ++j)
            largest = bench_larger(largest, column_norm(x, j));
    return largest;
}

static double over(double error, double scale) { return error == 0 ? 0 : error / scale; }

/* ||X Y - Z||, or with `is_gram` ||X Y - Z^H Z||. */
static double product_error(rectangle x, rectangle y, rectangle z, bool is_gram) {
    double worst = 0;
    for (int64_t j = 0; j < y.cols; ++j) {
        double error = 0;
        for (int64_t i = 0; i < x.rows; ++i)
            error += bench_magnitude(product_at(x, y, i, j) -
                                     (is_gram ? product_at(adjoint(z), z, i, j) : at(z, i, j)));
        worst = bench_larger(worst, error);
    }
    return worst;
}

static bool is_upper(rectangle r) {
    for (int64_t i = 1; i < r.rows; ++i)
        for (int64_t j = 0; j < twi_min(i, r.cols); ++j)
            if (at(r, i, j) != 0)
                return false;
    return true;
}

static double qr_error(const results *s) {
    const rectangle q = s->out[0], r = s->out[1], identity = {{0}};
    double norm = 0;
    for (int64_t j = 0; j < s->a.cols; ++j)
        norm = bench_larger(norm, column_norm(s->a, j));
    return is_upper(r) ? bench_larger(over(product_error(q, r, s->a, false), norm),
                                      product_error(adjoint(q), q, identity, false))
                       : NAN;
}

/* Without Q, what can be checked is R^H R = A^H A. */
static double r_error(const results *s) {
    const rectangle r = s->out[0];
    const double scale = scale_of(s->a);
    return is_upper(r) ? over(product_error(adjoint(r), r, s->a, true), scale * scale) : NAN;
}

/* ||A^H (b - A x)|| / (||A|| (||b|| + ||A|| ||x||)), for the worst column. */
static double least_squares_error(const results *s) {
    const rectangle a = s->a, x = s->out[0];
    const double scale = scale_of(a);
    double worst = 0;
    for (int64_t j = 0; j < x.cols; ++j) {
        double error = 0;
        for (int64_t i = 0; i < a.rows; ++i)
            s->column[i] = at(s->b, i, j) - product_at(a, x, i, j);
        for (int64_t k = 0; k < a.cols; ++k) {
            twi_complex sum = 0;
            for (int64_t i = 0; i < a.rows; ++i)
                sum += conj(at(a, i, k)) * s->column[i];
            error += bench_magnitude(sum);
        }
        worst = bench_larger(
            worst, over(error, scale * (column_norm(s->b, j) + scale * column_norm(x, j))));
    }
    return worst;
}

typedef struct measure {
    const char *name;
    double (*error)(const results *s); /* max(m, n) u times the ratio */
    int outputs;                       /* that it reads */
} measure;

static const measure *measure_named(const char *name) {
    static const measure MEASURES[] = {{"qr", qr_error, 2},
                                       {"qr_full", qr_error, 2},
                                       {"qr_r", r_error, 1},
                                       {"lstsq", least_squares_error, 1},
                                       {"pinv", least_squares_error, 1}};
    for (int i = 0; i < TWI_COUNT_OF(MEASURES); ++i)
        if (strcmp(name, MEASURES[i].name) == 0)
            return &MEASURES[i];
    return NULL;
}

bool bench_is_qr(const tw_operation *row) { return measure_named(row->name) != NULL; }

static rectangle item_of(const twi_array *array, bench_layout layout, int64_t index) {
    const int64_t *shape = array->shape;
    const tw_view view = bench_view(layout, NULL, TW_F32, shape[0], shape[1], shape[2]);
    return (rectangle){
        {array, index * view.strides[0], view.strides[1], view.strides[2]}, shape[1], shape[2]};
}

/* Raises *worst to the ratios of systems [first, first + distinct). */
static int check_stretch(bench *b, int64_t first, const twi_array *outputs, twi_complex *column,
                         double *worst) {
    const bench_case *c = &b->current;
    const measure *how = measure_named(c->row->name);
    for (int i = 0; i < how->outputs; ++i)
        CLI_TRY(bench_fetch(b, c->row->input_count + i, first, &outputs[i]));
    for (int64_t index = 0; index < c->distinct; ++index) {
        const int64_t source = (first + index) % c->distinct;
        results s = {item_of(&b->host_a, BENCH_ROWS, c->shared ? 0 : source),
                     c->rhs ? item_of(&b->host_b, BENCH_ROWS, source)
                            : (rectangle){{0}, c->m, c->m}};
        s.column = column;
        for (int i = 0; i < how->outputs; ++i)
            s.out[i] = item_of(&outputs[i], c->layout, index);
        *worst =
            bench_larger(*worst, how->error(&s) / (double)twi_max(c->m, c->n) / bench_roundoff(c));
    }
    return EXIT_DONE;
}

static int check_stretches(bench *b, twi_array *outputs, twi_array *column, double *worst) {
    const bench_case *c = &b->current;
    twi_error error;
    if (!twi_array_allocate(column, "bench", &error))
        return fail_with(&error);
    for (int i = 0; i < measure_named(c->row->name)->outputs; ++i) {
        const int64_t *shape = b->views[c->row->input_count + i].shape;
        outputs[i] = (twi_array){
            .type = b->host_a.type, .rank = 3, .shape = {c->distinct, shape[1], shape[2]}};
        if (!twi_array_allocate(&outputs[i], "bench", &error))
            return fail_with(&error);
    }
    *worst = 0;
    for (int place = 0; place < (c->distinct < c->batch ? 3 : 1); ++place)
        CLI_TRY(
            check_stretch(b, (c->batch - c->distinct) * place / 2, outputs, column->data, worst));
    return EXIT_DONE;
}

int bench_check_qr(bench *b, double *worst) {
    twi_array outputs[MOST_OUTPUTS] = {{{0}}};
    twi_array column = {.type = twi_type_of(TW_C128), .rank = 1, .shape = {b->current.m}};
    const int exit_status = check_stretches(b, outputs, &column, worst);
    for (int i = 0; i < MOST_OUTPUTS; ++i)
        twi_array_free(&outputs[i]);
    twi_array_free(&column);
    return exit_status;
}
