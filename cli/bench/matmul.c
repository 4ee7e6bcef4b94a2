/* tilework bench matmul: times and checks plain and tuned kernels on the Park-Miller input. */
#include <complex.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "cli/bench/bench.h"
#include "cli/bench/plain.h"
#include "cli/common/staging.h"
#include "core/internal.h"
#include "core/numbers.h"
#include "core/types.h"

enum { USUAL_SIZE = 1024, LARGEST_SIZE = 1 << 19, USUAL_TRIALS = 10, FEWEST_CHECKED_ROWS = 4 };

/* Rows are checked, evenly spread, until that has taken this many multiply-adds. */
static const int64_t CHECKED_TERMS = INT64_C(1) << 30;

typedef struct contender {
    const char *name;
    bool on_gpu;
    plain_kernel *plain; /* or else the library, with this precision */
    tw_precision precision;
} contender;

static const contender CONTENDERS[] = {
    {"loop", false, multiply_in_a_loop, TW_PRECISION_NATIVE},
    {"tuned", false, NULL, TW_PRECISION_NATIVE},
#ifdef TW_WITH_CUDA
    {"global", true, multiply_in_global_memory, TW_PRECISION_NATIVE},
    {"shared", true, multiply_in_shared_memory, TW_PRECISION_NATIVE},
#endif
    {"native", true, NULL, TW_PRECISION_NATIVE},
    {"auto", true, NULL, TW_PRECISION_AUTO},
    {"tf32", true, NULL, TW_PRECISION_TF32}};

typedef struct race {
    const options *given;
    tw_context *context;
    square_product product; /* on the device */
    twi_array matrices[3], exact;
    twi_array scales; /* |A||B|, where that is not the exact product */
    staging staged;
    int rows_printed;
} race;

static void fill_park_miller(twi_array *array, int64_t *state) {
    twi_array parts = {.type = twi_part_type(array->type), .data = array->data};
    for (int64_t at = 0, count = twi_array_count(array, 2) * twi_parts(array->type); at < count;
         ++at) {
        *state = *state * 16807 % INT32_MAX;
        twi_array_set(&parts, at, (double)*state * 4.656612875e-10);
    }
}

static inline double entry_of(const twi_array *array, int64_t at) {
    return array->type.size == sizeof(float) ? ((const float *)array->data)[at]
                                             : ((const double *)array->data)[at];
}

static int64_t checked_row(const race *r, int64_t index) {
    return index * (r->product.n - 1) / twi_max(r->exact.shape[0] - 1, 1);
}

static void multiply_exactly(const void *job, int thread, int64_t first, int64_t last) {
    const race *r = job;
    const twi_array b = r->matrices[1];
    const int64_t n = r->product.n;
    (void)thread;
    for (int64_t index = first; index < last; ++index) {
        double *sums = (double *)r->exact.data + index * n;
        for (int64_t term = 0; term < n; ++term) {
            const double left = entry_of(&r->matrices[0], checked_row(r, index) * n + term);
            for (int64_t col = 0; col < n; ++col)
                sums[col] += left * entry_of(&b, term * n + col);
        }
    }
}

/* As in the tests of the BLAS, the magnitude of a complex factor is |re| + |im|. */
static void multiply_complex_exactly(const void *job, int thread, int64_t first, int64_t last) {
    const race *r = job;
    const twi_array b = {.type = twi_part_type(r->matrices[1].type), .data = r->matrices[1].data};
    const int64_t n = r->product.n;
    (void)thread;
    for (int64_t index = first; index < last; ++index) {
        double *sums = (double *)r->exact.data + 2 * index * n;
        double *scales = (double *)r->scales.data + index * n;
        for (int64_t term = 0; term < n; ++term) {
            const twi_complex left =
                twi_array_get_scalar(&r->matrices[0], checked_row(r, index) * n + term);
            for (int64_t col = 0; col < n; ++col) {
                const double re = entry_of(&b, 2 * (term * n + col)),
                             im = entry_of(&b, 2 * (term * n + col) + 1);
                sums[2 * col] += creal(left) * re - cimag(left) * im;
                sums[2 * col + 1] += creal(left) * im + cimag(left) * re;
                scales[col] += (creal(left) + cimag(left)) * (re + im);
            }
        }
    }
}

/* Real operands are positive, so |A||B| is the product itself. NaN marks an unwritten entry. */
static double worst_error(const race *r) {
    const int64_t n = r->product.n;
    double worst = 0;
    for (int64_t at = 0; at < n * n; ++at) {
        const twi_complex found = twi_array_get_scalar(&r->matrices[2], at);
        if (isnan(creal(found)) || isnan(cimag(found)))
            return INFINITY;
    }
    for (int64_t at = 0; at < r->exact.shape[0] * n; ++at) {
        const twi_complex found =
            twi_array_get_scalar(&r->matrices[2], checked_row(r, at / n) * n + at % n);
        worst = fmax(worst, cabs(found - twi_array_get_scalar(&r->exact, at)) /
                                entry_of(r->scales.data ? &r->scales : &r->exact, at));
    }
    return worst;
}

static size_t matrix_bytes(const square_product *p) {
    return (size_t)(p->n * p->n) * tw_dtype_size(p->dtype);
}

static int prepare(race *r) {
    square_product *p = &r->product;
    void **const on_device[] = {&p->a, &p->b, &p->c};
    int64_t state = 123456789;
    twi_error error;
    for (int i = 0; i < 3; ++i) {
        twi_array *matrix = &r->matrices[i];
        *matrix = (twi_array){twi_type_of(p->dtype), 2, {p->n, p->n}};
        if (!twi_array_allocate(matrix, "bench matmul", &error))
            return fail_with(&error);
        if (i < 2)
            fill_park_miller(matrix, &state);
        *on_device[i] = matrix->data;
        CLI_TRY(stage(&r->staged, r->context, matrix_bytes(p), i < 2, on_device[i]));
    }
    const int64_t rows = twi_min(twi_max(CHECKED_TERMS / (p->n * p->n), FEWEST_CHECKED_ROWS), p->n);
    const bool is_complex = twi_is_complex(p->dtype);
    r->exact = (twi_array){twi_type_of(is_complex ? TW_C128 : TW_F64), 2, {rows, p->n}};
    r->scales = (twi_array){twi_type_of(TW_F64), 2, {rows, p->n}};
    if (!twi_array_allocate(&r->exact, "bench matmul", &error) ||
        (is_complex && !twi_array_allocate(&r->scales, "bench matmul", &error)))
        return fail_with(&error);
    tw_internal_parallel_for(r->context, rows * (int64_t)matrix_bytes(p), rows, 1,
                             is_complex ? multiply_complex_exactly : multiply_exactly, r);
    return EXIT_DONE;
}

static int time_once(const race *r, const contender *who, double *seconds) {
    const square_product *p = &r->product;
    CLI_TRY(check_call(r->context, tw_context_start_timer(r->context)));
    const char *failure = who->plain ? who->plain(p) : NULL;
    if (failure)
        return fail(EXIT_NO_RESOURCE, "the %s kernel failed: %s", who->name, failure);
    if (!who->plain)
        CLI_TRY(check_call(r->context,
                           tw_matmul(r->context, 1, tw_row_major(p->a, p->dtype, 1, p->n, p->n),
                                     tw_row_major(p->b, p->dtype, 1, p->n, p->n), 0,
                                     tw_row_major(p->c, p->dtype, 1, p->n, p->n), who->precision)));
    return check_call(r->context, tw_context_stop_timer(r->context, seconds));
}

static void print_row(race *r, const contender *who, const double *seconds, int trials,
                      double error, bool is_right) {
    const double n = (double)r->product.n;
    const char *dtype = twi_dtype_name(r->product.dtype);
    double mean = 0, best = INFINITY;
    for (int at = 0; at < trials; ++at) {
        mean += seconds[at] / trials;
        best = fmin(best, seconds[at]);
    }
    const double rate = (twi_is_complex(r->product.dtype) ? 8 : 2) * n * n * n / best;
    if (!has(r->given, OPTION_JSON)) {
        printf("%-7s %-4s %6.0f %11.4f %11.4f %13.1f %9.1e  %s\n", who->name, dtype, n, 1e3 * mean,
               1e3 * best, rate / 1e9, error, is_right ? "right" : "WRONG");
        fflush(stdout);
        return;
    }
    printf("%s\n{\"kernel\": \"%s\", \"dtype\": \"%s\", \"n\": %.0f, \"mean_seconds\": %.5g, "
           "\"best_seconds\": %.5g, \"flops_per_second\": %.5g, \"error\": %.3g, \"right\": %s, "
           "\"trials\": [",
           r->rows_printed++ ? "," : "", who->name, dtype, n, mean, best, rate,
           fmin(error, FLT_MAX), is_right ? "true" : "false");
    for (int at = 0; at < trials; ++at)
        printf("%s%.5g", at ? ", " : "", seconds[at]);
    printf("]}");
}

static int run_contender(race *r, const contender *who) {
    const square_product *p = &r->product;
    void *const on_host = r->matrices[2].data;
    const int trials = (int)value_or(r->given, OPTION_TRIALS, USUAL_TRIALS);
    double seconds[MOST_TRIALS + 1];
    stopwatch unused = start_stopwatch();
    memset(on_host, 0xff, matrix_bytes(p));
    if (on_host != p->c)
        CLI_TRY(check_call(r->context, tw_copy(r->context, p->c, on_host, matrix_bytes(p))));
    for (int at = 0; at <= trials; ++at) /* the first warms up */
        CLI_TRY(time_once(r, who, &seconds[at]));
    CLI_TRY(finish_staged(r->context, &unused, TW_OK, on_host, p->c, matrix_bytes(p)));
    /* Sums of n terms stay far inside this, unless their rounding errors all have one sign. */
    const double limit = (16 + 4 * sqrt((double)p->n)) * tw_dtype_describe(p->dtype)->epsilon / 2 +
                         (who->precision == TW_PRECISION_TF32 ? 0x1p-10 : 0);
    const double error = worst_error(r);
    print_row(r, who, seconds + 1, trials, error, error <= limit);
    return error <= limit ? EXIT_DONE : EXIT_SOME_FAILED;
}

static int run_all(race *r) {
    CLI_TRY(prepare(r));
    if (!has(r->given, OPTION_JSON))
        printf("%-7s %-4s %6s %11s %11s %13s %9s\n", "kernel", "type", "n", "mean, ms", "best, ms",
               "best GFLOP/s", "error");
    int worst = EXIT_DONE;
    for (const contender *who = CONTENDERS;
         who < CONTENDERS + TWI_COUNT_OF(CONTENDERS) && worst <= EXIT_SOME_FAILED; ++who)
        if (who->on_gpu == (r->product.device != TW_CPU) &&
            (twi_real_type(r->product.dtype) == TW_F32 || who->precision == TW_PRECISION_NATIVE))
            worst = (int)twi_max(worst, run_contender(r, who));
    return worst;
}

int bench_matmul(const options *given, tw_context *context) {
    race r = {given,
              context,
              {tw_context_device(context), has(given, OPTION_DTYPE) ? dtype_asked(given) : TW_F32}};
    CLI_TRY(size_asked(given, USUAL_SIZE, &r.product.n));
    if (r.product.n < 1 || r.product.n > LARGEST_SIZE)
        return fail(EXIT_BAD_INPUT, "-n must be 1 to %d, not %" PRId64, LARGEST_SIZE, r.product.n);
    if (has(given, OPTION_BATCH))
        return fail(EXIT_BAD_INPUT, "bench matmul times one product, and takes no --batch");
    const int exit_status = run_all(&r);
    free_staged(&r.staged, context);
    for (int i = 0; i < 3; ++i)
        twi_array_free(&r.matrices[i]);
    twi_array_free(&r.exact);
    twi_array_free(&r.scales);
    return exit_status;
}
