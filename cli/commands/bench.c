#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/bench/bench.h"
#include "cli/bench/harness.h"
#include "cli/bench/qr.h"
#include "cli/bench/spectral.h"
#include "cli/common/cli.h"
#include "cli/common/suggest.h"
#include "core/clock.h"
#include "core/numbers.h"

#define OPERATIONS "cholesky|lu|solve|inverse|sparse|graph|matmul"
/* The batched ones come first. BY_NAME is any row of the library's table. */
enum { BY_NAME = -1, CHOLESKY, LU, SOLVE, INVERSE, SPARSE, GRAPH, MATMUL };

static const char *const OPERATION_NAMES[] = {"cholesky", "lu", "solve", "inverse"};
static const char *const METHOD_NAMES[] = {"partial", "complete", "unpivoted", "cholesky",
                                           "triangular"};

enum {
    LARGEST_SIZE = 4096,
    DISTINCT_VALUES = 1 << 16, /* in a standard batch; checking costs n times as many operations */
    RESIDUAL_LIMIT = 30        /* LAPACK's */
};

typedef struct sweep {
    const options *given;
    bench bench;
    int rows;
    bool all_right;
} sweep;

/* `rows` is 0 for square matrices. */
typedef struct range {
    long rows, first, last;
} range;

/* Takes "5", "1-32" or "64x8", and any comma after it, off the front of a list. */
static bool take_range(const char **list, range *r) {
    char *end;
    *r = (range){.first = strtol(*list, &end, 10)};
    if (*end == 'x' && r->first >= 1 && r->first <= LARGEST_SIZE) {
        r->rows = r->first;
        r->first = strtol(end + 1, &end, 10);
    }
    r->last = *end == '-' ? strtol(end + 1, &end, 10) : r->first;
    *list = end + (*end == ',');
    return r->first >= 1 && r->first <= r->last && r->last <= LARGEST_SIZE &&
           (*end == ',' || !*end);
}

static void print_row(sweep *s, int chosen, bench_result result, double copy_rate) {
    const bench_case *c = &s->bench.current;
    const char *operation = chosen == BY_NAME ? c->row->name : OPERATION_NAMES[chosen],
               *how = chosen == BY_NAME && !(c->row->flags & TW_OPTION_COMPLETE)
                          ? "-"
                          : METHOD_NAMES[c->method],
               *dtype = tw_dtype_describe(c->dtype)->name;
    char residual[32] = "-";
    if (c->operation != BENCH_OTHER)
        snprintf(residual, sizeof residual, "%.2f", result.residual);
    const double floor_seconds = bench_traffic(&s->bench) / copy_rate;
    if (!has(s->given, OPTION_JSON)) {
        char size[48];
        if (c->m == c->n)
            snprintf(size, sizeof size, "%" PRId64, c->n);
        else
            snprintf(size, sizeof size, "%" PRId64 "x%" PRId64, c->m, c->n);
        const int excess = (int)twi_max((int64_t)strlen(size) - 4, 0); /* taken from the batch's */
        printf("%-9s %-10s %-4s %4s %*" PRId64 "  %-12s %9.3f %9.3f %11.0f%% %14s  %s\n", operation,
               how, dtype, size, 10 - excess, c->batch, result.who->name, 1e3 * result.seconds,
               1e3 * floor_seconds, 100 * floor_seconds / result.seconds, residual, result.kernel);
        fflush(stdout);
        return;
    }
    printf("%s\n{\"operation\": \"%s\", \"method\": \"%s\", \"dtype\": \"%s\", \"n\": %" PRId64
           ", \"rhs\": %" PRId64 ", \"batch\": %" PRId64
           ", \"library\": \"%s\", \"kernel\": \"%s\", \"seconds\": %.5g, \"floor_seconds\": %.5g"
           ", \"copy_bytes_per_second\": %.5g, \"residual\": ",
           s->rows++ ? "," : "", operation, how, dtype, c->n, c->rhs, c->batch, result.who->name,
           result.kernel, result.seconds, floor_seconds, copy_rate);
    if (isfinite(result.residual) && c->operation != BENCH_OTHER)
        printf("%.3g", result.residual);
    else
        printf("null");
    if (c->operation == BENCH_QR)
        printf(", \"m\": %" PRId64, c->m);
    putchar('}');
}

static int run_case(sweep *s, int chosen, int64_t m, int64_t n) {
    const options *given = s->given;
    const method how = chosen == CHOLESKY ? METHOD_CHOLESKY : method_asked(given);
    const tw_operation *row = tw_operation_named(chosen == BY_NAME        ? given->operands[0]
                                                 : chosen == SOLVE        ? solve_named(how)
                                                 : chosen != INVERSE      ? OPERATION_NAMES[chosen]
                                                 : how == METHOD_CHOLESKY ? "cholesky_inverse"
                                                                          : "lu_inverse");
    const bool solves = row->input_count > 1 && row->operands[1].element != TW_INDEX;
    bench_case next = {.row = row,
                       .flags = flags_asked(given) & row->flags,
                       .operation = bench_is_spectral(row) ? BENCH_SPECTRAL
                                    : bench_is_qr(row)     ? BENCH_QR
                                    : chosen == BY_NAME    ? BENCH_OTHER
                                    : chosen == SOLVE      ? BENCH_SOLVE
                                    : chosen == INVERSE    ? BENCH_INVERSE
                                                           : BENCH_FACTOR,
                       .method = how,
                       .dtype = has(given, OPTION_DTYPE) ? dtype_asked(given) : TW_F32,
                       .layout = (bench_layout)value_or(given, OPTION_LAYOUT, BENCH_ROWS),
                       .m = m,
                       .n = n,
                       .rhs = solves ? value_or(given, OPTION_RHS, 1) : 0,
                       .shared = solves && has(given, OPTION_SHARED),
                       .trials = (int)value_or(given, OPTION_TRIALS, 7)};
    const int64_t cols = strcmp(row->operands[1].axes, "mm") == 0 ? twi_max(m, n) : n;
    const int64_t values =
        next.shared ? twi_max(m, n) * next.rhs : twi_max(m * cols, twi_max(m, n) * next.rhs);
    const bool is_halved =
        next.operation == BENCH_SPECTRAL && tw_context_device(s->bench.context) != TW_CPU;
    const int64_t standard =
        (bench_standard_bytes(s->bench.context) >> is_halved) / (int64_t)tw_dtype_size(next.dtype);
    next.batch = value_or(given, OPTION_BATCH, twi_max(standard / values, 1));
    next.distinct =
        has(given, OPTION_BATCH) ? next.batch : twi_min(DISTINCT_VALUES / values | 1, next.batch);
    bench_outcome outcome;
    CLI_TRY(bench_measure(&s->bench, next, &outcome));
    for (int i = 0; i < outcome.count; ++i) {
        const bench_result result = outcome.results[i];
        s->all_right &= result.who->is_peer || result.residual < RESIDUAL_LIMIT;
        print_row(s, chosen, result, outcome.copy_rate);
    }
    return EXIT_DONE;
}

static void print_heading(sweep *s, bool in_full) {
    const int device = tw_context_device(s->bench.context);
    tw_device_info info = {.size = sizeof info};
    tw_device_describe(device, &info);
    s->bench.threads = device == TW_CPU ? cpu_threads(s->given) : 0;
    if (has(s->given, OPTION_JSON)) {
        putchar('{');
        print_device_fields(device, &info);
        printf(", \"threads\": %d, \"results\": [", s->bench.threads);
        return;
    }
    if (in_full) {
        print_device(device, &info);
        if (device == TW_CPU)
            printf("threads in use: %d\n", s->bench.threads);
        return;
    }
    printf("%s: %s, %s", device_label(device).text, info.name, info.architecture);
    if (device == TW_CPU)
        printf(", %d thread%s", s->bench.threads, s->bench.threads == 1 ? "" : "s");
    putchar('\n');
}

static int bench_batched(sweep *s, const char *sizes, int chosen) {
    if (!has(s->given, OPTION_JSON))
        printf("%-9s %-10s %-4s %4s %10s  %-12s %9s %9s %12s %14s  %s\n", "operation", "method",
               "type", "n", "batch", "library", "time, ms", "floor, ms", "memory speed",
               "worst residual", "kernel");
    const method how = method_asked(s->given);
    for (int operation = BY_NAME; operation < SPARSE; ++operation) {
        const bool wanted =
            s->given->operands[0] ? operation == chosen
            : how == METHOD_TRIANGULAR
                ? operation == SOLVE
                : operation != BY_NAME && (operation != LU || how != METHOD_CHOLESKY);
        range r;
        for (const char *list = sizes; wanted && take_range(&list, &r);)
            for (long n = r.first; n <= r.last; ++n)
                CLI_TRY(run_case(s, operation, r.rows ? r.rows : n, n));
    }
    return s->all_right ? EXIT_DONE : EXIT_SOME_FAILED;
}

static int run_sweep(sweep *s, const char *sizes, int chosen) {
    const double start = twi_now();
    print_heading(s, chosen == MATMUL);
    const int exit_status =
        chosen == SPARSE
            ? bench_sparse(s->given, tw_context_device(s->bench.context), s->bench.threads)
        : chosen == MATMUL ? bench_matmul(s->given, s->bench.context)
        : chosen == GRAPH  ? bench_graph(s->given, s->bench.context)
                           : bench_batched(s, sizes, chosen);
    if (exit_status > EXIT_SOME_FAILED)
        return exit_status;
    if (has(s->given, OPTION_JSON))
        printf("],\n\"seconds\": %.3f}\n", twi_now() - start);
    else if (chosen == SPARSE)
        puts("The floor is the writing of the result's values. An error of up to 1 is right.");
    else if (chosen == MATMUL)
        puts("The error is the largest |C - exact| / (|A||B|) in the rows that were checked.");
    else if (chosen != GRAPH)
        puts("The floor is a copy of as many bytes. Residuals are LAPACK's ratios: under 30 is "
             "right.");
    return exit_status ? fail(exit_status, "a result failed its check") : EXIT_DONE;
}

static int check_sizes(const char *sizes, const tw_operation *row) {
    range r;
    for (const char *list = sizes; *list;) {
        if (!take_range(&list, &r))
            return fail(EXIT_BAD_INPUT,
                        "-n must list sizes from 1 to %d, as in 6 or 1-8,16, not '%s'",
                        LARGEST_SIZE, sizes);
        if (r.rows && !(row && bench_is_qr(row)))
            return fail(
                EXIT_BAD_INPUT,
                "-n must list single sizes, not '%s': rectangles go with qr, lstsq and pinv",
                sizes);
    }
    return EXIT_DONE;
}

static int run(const options *given) {
    const int chosen = given->operands[0] ? choice_index(OPERATIONS, given->operands[0]) : -1;
    if (given->operands[0] && chosen == BY_NAME && !tw_operation_named(given->operands[0]))
        return fail(EXIT_BAD_INPUT,
                    "the operation must be " OPERATIONS
                    ", or a C call's name such as determinant, not '%s'%s",
                    given->operands[0], nearest_of(given->operands[0], OPERATIONS).text);
    const method how = method_asked(given);
    if (has(given, OPTION_SOLVE_METHOD) && given->operands[0] && chosen < SPARSE &&
        chosen != SOLVE &&
        (how == METHOD_TRIANGULAR ||
         (chosen != INVERSE && (how == METHOD_CHOLESKY) != (chosen == CHOLESKY))))
        return fail(EXIT_BAD_INPUT, "%s cannot use --method %s", given->operands[0],
                    given->text[OPTION_SOLVE_METHOD]);
    if (chosen != SPARSE &&
        ((has(given, OPTION_CASE) && chosen != GRAPH) || has(given, OPTION_BLOCKS) ||
         has(given, OPTION_SHARE) || has(given, OPTION_PATH)))
        return fail(EXIT_BAD_INPUT, "--case, --blocks, --share and --path go with bench sparse");
    if (chosen == SPARSE)
        CLI_TRY(check_sparse_type_asked(given));
    if (value_or(given, OPTION_BATCH, 1) == 0)
        return fail(EXIT_BAD_INPUT, "--batch must be at least 1");
    const char *sizes = has(given, OPTION_SIZE) ? given->text[OPTION_SIZE] : "3,6,8,16,32,64,128";
    if (chosen < SPARSE)
        CLI_TRY(check_sizes(sizes, tw_operation_named(given->operands[0])));
    int device;
    sweep s = {.given = given, .all_right = true};
    CLI_TRY(device_asked(given, &device));
    int exit_status = open_context(given, device, true, &s.bench.context);
    if (!exit_status)
        exit_status = run_sweep(&s, sizes, chosen);
    bench_close(&s.bench);
    return exit_status;
}

const command BENCH_COMMAND = {
    .name = "bench",
    .operands = "[" OPERATIONS "] ",
    .summary = "Time the kernels against the speed of memory",
    .details =
        "The data is already on the device, which by default is a GPU if there is one. -n takes\n"
        "a list such as 1-8,16. The default batch fills 512 MiB on a GPU and 128 MiB on the CPU.\n"
        "sparse multiplies the matrices of --case (S1, S2, M1, M2, D1, D2, D3, mesh, or files), "
        "or\n"
        "random ones of -n, --blocks and --share. graph finds the components of the graphs of "
        "--case\n"
        "(uniform, rmat, grid, path or cycle), of -n nodes. matmul multiplies two matrices of size "
        "-n\nwith plain kernels and with tuned ones, ten times each. Any other batched call goes "
        "by\nits C name without tw_, such as determinant or eigh. Eigenvalues, the SVD and "
        "polar\nfactors get 256 MiB on a GPU. --method unpivoted gets diagonally dominant "
        "matrices.\nFor qr, lstsq and pinv, -n also takes rectangles, such as 64x8 for 64 rows.",
    .example = "tilework bench solve -n 6 --batch 1000000",
    .most_operands = 1,
    .accepts = {OPTION_SIZE, OPTION_SOLVE_METHOD, OPTION_BATCH, OPTION_RHS, OPTION_SHARED,
                OPTION_LAYOUT, OPTION_CASE, OPTION_BLOCKS, OPTION_SHARE, OPTION_PATH, OPTION_TRIALS,
                OPTION_DEVICE, OPTION_DTYPE, OPTION_THREADS, OPTION_JSON},
    .prints_as_it_goes = true,
    .run = run};
