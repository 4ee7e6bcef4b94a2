#include "cli/bench/harness.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/bench/qr.h"
#include "cli/bench/residual.h"
#include "cli/bench/spectral.h"
#include "cli/common/cli.h"
#include "cli/random/random.h"
#include "core/numbers.h"

enum { PAGE = 4096 };

static bool on_cpu(const bench *b) { return tw_context_device(b->context) == TW_CPU; }
static int64_t element_of(const bench *b) { return (int64_t)tw_dtype_size(b->current.dtype); }
static int64_t out_cols(const bench *b) { return bench_cols(&b->current); }

/* How many permutations our factorization writes. */
static int permutations_of(const bench_case *c) {
    return c->operation != BENCH_FACTOR || c->method == METHOD_CHOLESKY ? 0
           : c->method == METHOD_COMPLETE                               ? 2
                                                                        : 1;
}

static int64_t batch_bytes(const bench *b, int64_t cols) {
    return twi_product(twi_product(b->current.batch, b->current.n * element_of(b)), cols);
}

int64_t bench_standard_bytes(const tw_context *context) {
    return tw_context_device(context) == TW_CPU ? 128 << 20 : 512 << 20;
}

static int64_t bytes_of(const tw_view *view) {
    int64_t bytes = (int64_t)tw_dtype_size(view->dtype);
    for (int axis = 0; axis < view->rank; ++axis)
        bytes = twi_product(bytes, view->shape[axis]);
    return bytes;
}

double bench_traffic(const bench *b) {
    double bytes = 0;
    for (int i = b->current.shared; i < b->current.row->operand_count; ++i)
        bytes += (double)bytes_of(&b->views[i]);
    return bytes;
}

static int reserve(bench *b, bench_buffer *buffer, int64_t bytes) {
    if ((size_t)bytes <= buffer->bytes)
        return EXIT_DONE;
    tw_free(b->context, buffer->data);
    *buffer = (bench_buffer){0};
    CLI_TRY(check_call(b->context, tw_allocate(b->context, (size_t)bytes, &buffer->data)));
    buffer->bytes = (size_t)bytes;
    if (on_cpu(b))
        memset(buffer->data, 1, buffer->bytes);
    return EXIT_DONE;
}

/* On the CPU it uses as many threads as the calls that it is compared with. */
static int copy(bench *b, void *to, const void *from, int64_t bytes) {
    const int threads = on_cpu(b) && bytes > PAGE * PAGE ? b->threads : 1;
    if (threads == 1)
        return check_call(b->context, tw_copy(b->context, to, from, (size_t)bytes));
#pragma omp parallel for num_threads(threads)
    for (int part = 0; part < threads; ++part) {
        const int64_t first = bytes * part / threads, end = bytes * (part + 1) / threads;
        memcpy((char *)to + first, (const char *)from + first, (size_t)(end - first));
    }
    return EXIT_DONE;
}

/* Fills `bytes` by repeating the first `period`. */
static int repeat(bench *b, char *data, int64_t period, int64_t bytes) {
    for (int64_t done = period; done < bytes; done *= 2)
        CLI_TRY(copy(b, data + done, data, twi_min(done, bytes - done)));
    return check_call(b->context, tw_context_synchronize(b->context));
}

/* Copies the distinct systems of `host` over a batch, in the case's layout. */
static int spread(bench *b, const twi_array *host, char *to, int64_t batch) {
    const bench_case *c = &b->current;
    const int64_t distinct = host->shape[0], rows = host->shape[1], cols = host->shape[2];
    const int64_t entries = rows * cols, element = element_of(b);
    twi_array laid = *host;
    twi_error error;
    if (!twi_array_allocate(&laid, "bench", &error))
        return fail_with(&error);
    for (int64_t index = 0; index < distinct * entries; ++index) {
        const int64_t m = index / entries, e = index % entries;
        twi_array_set_scalar(&laid,
                             c->layout == BENCH_ROWS      ? index
                             : c->layout == BENCH_COLUMNS ? m * entries + e % cols * rows + e / cols
                                                          : e * distinct + m,
                             twi_array_get_scalar(host, index));
    }
    /* An interleaved batch repeats within each entry, and any other as a whole. */
    const int64_t stretches = c->layout == BENCH_INTERLEAVED ? entries : 1;
    const int64_t unit = entries / stretches * element;
    int exit_status = EXIT_DONE;
    for (int64_t s = 0; s < stretches && !exit_status; ++s) {
        char *stretch = to + s * batch * unit;
        exit_status = copy(b, stretch, (char *)laid.data + s * distinct * unit, distinct * unit);
        if (!exit_status)
            exit_status = repeat(b, stretch, distinct * unit, batch * unit);
    }
    twi_array_free(&laid);
    return exit_status;
}

static int generate(bench *b, twi_array *host, int64_t count, int64_t cols,
                    void (*fill)(twi_array *, uint64_t, int64_t)) {
    twi_error error;
    twi_array_free(host);
    *host = (twi_array){
        .type = twi_type_of(b->current.dtype), .rank = 3, .shape = {count, b->current.m, cols}};
    if (!twi_array_allocate(host, "bench", &error))
        return fail_with(&error);
    fill(host, host == &b->host_a ? 1 : 2, 0);
    return EXIT_DONE;
}

/* Describes the operands, and gives each its buffer. Of the optional ones it has the statuses, and
 * the permutations that a factorization needs, and all outputs of an orthogonal method. */
static int lay_out(bench *b) {
    const bench_case *c = &b->current;
    const int first = c->row->input_count, last = c->row->operand_count - 1;
    bench_buffer *const further[] = {&b->rows, &b->cols};
    memset(b->views, 0, sizeof b->views);
    b->views[0] = bench_view(c->layout, NULL, c->dtype, c->shared ? 1 : c->batch, c->m, c->n);
    if (c->rhs)
        b->views[1] = bench_view(c->layout, NULL, c->dtype, c->batch, c->m, c->rhs);
    CLI_TRY(check_call(b->context, tw_result_shapes(b->context, c->row, NULL, b->views)));
    for (int i = 0; i <= last; ++i) {
        tw_view *view = &b->views[i];
        if (c->row->operands[i].is_optional && i < last && c->operation != BENCH_SPECTRAL &&
            c->operation != BENCH_QR && (i < first || i > first + permutations_of(c))) {
            *view = (tw_view){0};
            continue;
        }
        bench_buffer *buffer = i == last    ? &b->info
                               : i == 0     ? &b->a
                               : i < first  ? &b->b
                               : i == first ? &b->out
                                            : further[i - first - 1];
        CLI_TRY(reserve(b, buffer, bytes_of(view)));
        if (view->rank == 3)
            *view = bench_view(c->layout, NULL, view->dtype, view->shape[0], view->shape[1],
                               view->shape[2]);
        view->data = buffer->data;
    }
    return EXIT_DONE;
}

/* The diagonal dominates. */
static void fill_triangular(twi_array *array, uint64_t seed, int64_t first) {
    const int64_t n = array->shape[1];
    fill_positive_definite(array, seed, first);
    for (int64_t index = 0; index < twi_array_count(array, 3); ++index)
        if (index % n > index / n % n)
            twi_array_set_scalar(array, index, 0);
}

static void fill_symmetric(twi_array *array, uint64_t seed, int64_t first) {
    const int64_t n = array->shape[1];
    fill_positive_definite(array, seed, first);
    for (int64_t index = 0; index < twi_array_count(array, 3); ++index)
        if (index % n == index / n % n) /* a dominant diagonal would make the iteration easier */
            twi_array_set_scalar(array, index, random_uniform(array, seed, first + index));
}

/* Uniform, with a shift of the diagonal, which then dominates both rows and columns. */
static void fill_dominant(twi_array *array, uint64_t seed, int64_t first) {
    const int64_t n = array->shape[1];
    fill_uniform(array, seed, first);
    for (int64_t row = 0; row < twi_array_count(array, 2); ++row) {
        const int64_t index = row * n + row % n;
        twi_array_set_scalar(array, index,
                             twi_array_get_scalar(array, index) + dominant_shift(array, n));
    }
}

static int load(bench *b, bench_case next) {
    static void (*const FILLS[])(twi_array *, uint64_t,
                                 int64_t) = {[TW_GENERAL] = fill_uniform,
                                             [TW_DEFINITE] = fill_positive_definite,
                                             [TW_TRIANGULAR] = fill_triangular,
                                             [TW_SYMMETRIC] = fill_symmetric};
    b->current = next;
    const int64_t standard = bench_standard_bytes(b->context),
                  matrices = next.shared ? 1 : next.batch;
    CLI_TRY(reserve(b, &b->a, standard));
    CLI_TRY(reserve(b, &b->out, standard));
    if (next.method < METHOD_CHOLESKY) /* for a peer's exchanges */
        CLI_TRY(reserve(b, &b->rows, twi_product(matrices, next.n * (int64_t)sizeof(int32_t))));
    CLI_TRY(lay_out(b));
    CLI_TRY(
        generate(b, &b->host_a, next.shared ? 1 : next.distinct, next.n,
                 next.flags & TW_OPTION_UNPIVOTED ? fill_dominant : FILLS[next.row->structure]));
    CLI_TRY(spread(b, &b->host_a, b->a.data, matrices));
    if (!next.rhs)
        return EXIT_DONE;
    CLI_TRY(generate(b, &b->host_b, next.distinct, next.rhs, fill_uniform));
    return spread(b, &b->host_b, b->b.data, next.batch);
}

static int restore_inputs(bench *b) {
    const int64_t a_bytes = batch_bytes(b, b->current.n);
    if (b->current.operation == BENCH_FACTOR)
        return copy(b, b->out.data, b->a.data, a_bytes);
    CLI_TRY(copy(b, b->spare.data, b->a.data, a_bytes));
    return copy(b, b->out.data, b->b.data, batch_bytes(b, b->current.rhs));
}

/* A set of results on the host. `permutations` has their rows, their columns, and room for one
 * more. */
typedef struct sample {
    twi_array out, permutations;
} sample;

static int fetch_sample(bench *b, bench_layout layout, int64_t first, const sample *host) {
    const bench_case *c = &b->current;
    const int64_t entries = c->n * out_cols(b),
                  stretches = layout == BENCH_INTERLEAVED ? entries : 1;
    const int64_t unit = entries / stretches * element_of(b),
                  order = c->n * (int64_t)sizeof(int32_t);
    for (int64_t s = 0; s < stretches; ++s)
        CLI_TRY(copy(b, (char *)host->out.data + s * c->distinct * unit,
                     (char *)b->out.data + (s * c->batch + first) * unit, c->distinct * unit));
    for (int list = 0; list < permutations_of(c); ++list)
        CLI_TRY(copy(b, (char *)host->permutations.data + list * c->distinct * order,
                     (char *)(list ? b->cols : b->rows).data + first * order, c->distinct * order));
    return check_call(b->context, tw_context_synchronize(b->context));
}

int bench_fetch(bench *b, int operand, int64_t first, const twi_array *host) {
    const bench_case *c = &b->current;
    const tw_view *view = &b->views[operand];
    const int64_t entries = host->shape[1] * host->shape[2];
    const int64_t stretches = c->layout == BENCH_INTERLEAVED && view->rank == 3 ? entries : 1;
    const int64_t unit = entries / stretches * host->type.size;
    for (int64_t s = 0; s < stretches; ++s)
        CLI_TRY(copy(b, (char *)host->data + s * c->distinct * unit,
                     (char *)view->data + (s * c->batch + first) * unit, c->distinct * unit));
    return check_call(b->context, tw_context_synchronize(b->context));
}

/* Raises *worst to the residuals of systems [first, first + distinct). */
static int check_stretch(bench *b, bool is_peer, int64_t first, const sample *host, double *worst) {
    const bench_case *c = &b->current;
    const int64_t n = c->n;
    const bench_layout layout = is_peer ? BENCH_COLUMNS : c->layout;
    const tw_view view = bench_view(layout, NULL, c->dtype, c->distinct, n, out_cols(b));
    const bool transposed = layout != c->layout;
    int32_t *rows = host->permutations.data, *cols = rows + c->distinct * n,
            *played = cols + c->distinct * n;
    CLI_TRY(fetch_sample(b, layout, first, host));
    for (int64_t m = 0; m < c->distinct && !isnan(*worst); ++m) {
        const int64_t source = (first + m) % c->distinct;
        bench_system s = {
            {&b->host_a, c->shared ? 0 : source * n * n, transposed ? 1 : n, transposed ? n : 1},
            {&b->host_b, source * n * c->rhs, c->rhs, 1},
            {&host->out, m * view.strides[0], view.strides[1], view.strides[2]},
            permutations_of(c) > 0 ? rows + m * n : NULL,
            permutations_of(c) > 1 && !is_peer ? cols + m * n : NULL};
        if (is_peer && permutations_of(c) > 0) {
            bench_play_exchanges(rows + m * n, n, played);
            s.rows = played;
        }
        const double residual = bench_residual(c, &s);
        *worst = residual <= *worst ? *worst : residual;
    }
    return EXIT_DONE;
}

/* For a result that no ratio checks: *worst is NaN if its last value is. */
static int check_written(bench *b, double *worst) {
    const tw_view *result = &b->views[b->current.row->input_count];
    const int64_t element = (int64_t)tw_dtype_size(result->dtype);
    twi_complex room;
    const twi_array last = {.type = twi_type_of(result->dtype), .data = &room};
    CLI_TRY(copy(b, &room, (char *)result->data + bytes_of(result) - element, element));
    CLI_TRY(check_call(b->context, tw_context_synchronize(b->context)));
    *worst = isnan(bench_magnitude(twi_array_get_scalar(&last, 0))) ? NAN : 0;
    return EXIT_DONE;
}

/* Checks a full set of the distinct systems at the start, the middle and the end of the batch. */
static int check(bench *b, bool is_peer, double *worst) {
    const bench_case *c = &b->current;
    if (c->operation == BENCH_OTHER)
        return check_written(b, worst);
    if (c->operation == BENCH_SPECTRAL)
        return bench_check_spectral(b, worst);
    if (c->operation == BENCH_QR)
        return bench_check_qr(b, worst);
    sample host = {
        {.type = b->host_a.type, .rank = 3, .shape = {c->distinct, c->n, out_cols(b)}},
        {.type = {'i', sizeof(int32_t)}, .rank = 2, .shape = {2 * c->distinct + 1, c->n}}};
    twi_error error;
    const bool allocated = twi_array_allocate(&host.out, "bench", &error) &&
                           twi_array_allocate(&host.permutations, "bench", &error);
    int exit_status = allocated ? EXIT_DONE : fail_with(&error);
    *worst = 0;
    for (int place = 0; place < (c->distinct < c->batch ? 3 : 1) && allocated && !exit_status;
         ++place)
        exit_status = check_stretch(b, is_peer, (c->batch - c->distinct) * place / 2, &host, worst);
    twi_array_free(&host.out);
    twi_array_free(&host.permutations);
    return exit_status;
}

static int poison_outputs(bench *b) {
    const int32_t all_ones = -1; /* NaN in every float type */
    for (int i = b->current.row->input_count; i < b->current.row->operand_count; ++i) {
        const tw_view *view = &b->views[i];
        if (!view->data)
            continue;
        CLI_TRY(copy(b, view->data, &all_ones, sizeof all_ones));
        CLI_TRY(repeat(b, view->data, sizeof all_ones, bytes_of(view)));
    }
    return EXIT_DONE;
}

static int run_own(bench *b, void *state) {
    (void)state;
    const tw_options flags = {sizeof flags, b->current.flags, TW_DEFAULT_TOLERANCE};
    return check_call(b->context, tw_run(b->context, b->current.row, &flags, b->views));
}

const contender BENCH_TILEWORK = {.name = "tilework", .run = run_own};

static int run_copy(bench *b, void *state) {
    (void)state;
    return copy(b, b->out.data, b->a.data, bench_standard_bytes(b->context));
}

/* The device starts idle, or work that was queued before would hide the cost of the launch. */
static int time_once(bench *b, int (*run)(bench *, void *), void *state, double *seconds) {
    CLI_TRY(check_call(b->context, tw_context_synchronize(b->context)));
    CLI_TRY(check_call(b->context, tw_context_start_timer(b->context)));
    CLI_TRY(run(b, state));
    return check_call(b->context, tw_context_stop_timer(b->context, seconds));
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double bench_median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

int bench_copy_rate(bench *b, double *rate) {
    enum { COPIES = 9 };
    const int64_t bytes = bench_standard_bytes(b->context);
    double seconds[COPIES];
    CLI_TRY(reserve(b, &b->a, bytes));
    CLI_TRY(reserve(b, &b->out, bytes));
    for (int i = 0; i < COPIES; ++i)
        CLI_TRY(time_once(b, run_copy, NULL, &seconds[i]));
    *rate = 2 * (double)bytes / bench_median(seconds, COPIES);
    return EXIT_DONE;
}

/* The copy and the contenders take turns, since the speed of a shared machine drifts. Round 0 warms
 * up, and the last round is checked. */
static int run_rounds(bench *b, void *const *states, bench_outcome *outcome) {
    double copies[1 + MOST_TRIALS], seconds[BENCH_MOST_CONTENDERS][1 + MOST_TRIALS];
    const int trials = b->current.trials, count = outcome->count;
    for (int round = 0; round <= trials; ++round) {
        CLI_TRY(time_once(b, run_copy, NULL, &copies[round]));
        for (int i = 0; i < count; ++i) {
            bench_result *result = &outcome->results[i];
            const bool is_peer = result->who->is_peer;
            if (is_peer || round == trials)
                CLI_TRY(is_peer ? restore_inputs(b) : poison_outputs(b));
            CLI_TRY(time_once(b, result->who->run, states[i], &seconds[i][round]));
            result->kernel = is_peer ? "" : tw_context_last_kernel(b->context).name;
            if (round == trials)
                CLI_TRY(check(b, is_peer, &result->residual));
        }
    }
    outcome->copy_rate =
        2 * (double)bench_standard_bytes(b->context) / bench_median(copies + 1, trials);
    for (int i = 0; i < count; ++i)
        outcome->results[i].seconds = bench_median(seconds[i] + 1, trials);
    return EXIT_DONE;
}

int bench_measure(bench *b, bench_case next, bench_outcome *outcome) {
    void *states[BENCH_MOST_CONTENDERS] = {0};
    int exit_status = load(b, next);
    outcome->count = 0;
    for (const contender *const *who = BENCH_CONTENDERS; *who && !exit_status; ++who) {
        if ((*who)->is_peer && (next.operation >= BENCH_SPECTRAL ||
                                next.method == METHOD_TRIANGULAR || !(*who)->supports(b)))
            continue;
        if ((*who)->is_peer && next.operation != BENCH_FACTOR)
            exit_status = reserve(b, &b->spare, batch_bytes(b, next.n));
        if (!exit_status && (*who)->set_up)
            exit_status = (*who)->set_up(b, &states[outcome->count]);
        outcome->results[outcome->count++].who = *who;
    }
    if (!exit_status)
        exit_status = run_rounds(b, states, outcome);
    for (int i = 0; i < outcome->count; ++i)
        if (states[i])
            outcome->results[i].who->tear_down(b, states[i]);
    return exit_status;
}

void bench_close(bench *b) {
    const bench_buffer *buffers[] = {&b->a,    &b->b,    &b->out,  &b->info,
                                     &b->rows, &b->cols, &b->spare};
    for (int i = 0; i < TWI_COUNT_OF(buffers); ++i)
        tw_free(b->context, buffers[i]->data);
    twi_array_free(&b->host_a);
    twi_array_free(&b->host_b);
    tw_context_destroy(b->context);
}
