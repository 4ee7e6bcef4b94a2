#include "batched.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli.h"
#include "core/internal.h"
#include "core/numbers.h"
#include "lists.h"
#include "output.h"
#include "stopwatch.h"

enum {
    GPU_CHUNK_BYTES = 1 << 28, /* large enough to hide launches, small enough for any card */
    FAILURES_NAMED = 5
};

typedef struct job {
    const batched_operation *operation;
    const options *given;
    systems systems;
    tw_context *context;
    stopwatch watch;
} job;

/* The rule of --device auto. A GPU must save more than its start-up and the transfers cost, and a
 * matrix occupies only one of its multiprocessors. */
static bool gpu_pays(const job *work) {
    const double flops_per_processor = 4e10, multiprocessors = 100;
    const systems *s = &work->systems;
    const double n = (double)s->n, count = (double)s->count;
    const bool solves = s->gives == GIVES_SOLUTIONS;
    const double k = solves ? (double)s->x.shape[s->x.rank - 1] : 0;
    const double threads = cpu_threads(work->given);
    const double alone =
        n * n * (n * work->operation->cubes + 2 * k) * s->a.type.size / 4 / flops_per_processor;
    const double bytes = count * s->a.type.size * n * (solves ? n + 2 * k : 2 * n);
    return GPU_START_SECONDS + bytes / GPU_TRANSFER_RATE + alone * ceil(count / multiprocessors) <
           alone * ceil(count / threads);
}

/* A dense view with a batch axis in front. The batch becomes one axis where broadcasting allows. */
static bool view_of(const twi_array *array, const systems *s, tw_view *view) {
    const int64_t a_count = twi_array_count(&s->a, s->a.rank - 2);
    const int64_t b_count = s->b.rank ? twi_array_count(&s->b, s->b.rank - 2) : 1;
    const bool flat =
        (a_count == 1 || a_count == s->count) && (b_count == 1 || b_count == s->count);
    *view = (tw_view){.data = array->data,
                      .dtype = twi_float_dtype(array->type.size),
                      .rank = flat ? 3 : s->x.rank};
    if (view->rank > TW_MAX_RANK)
        return false;
    int64_t stride = 1;
    for (int back = 1; back <= view->rank; ++back) {
        const int axis = view->rank - back;
        view->shape[axis] = flat && axis == 0     ? twi_array_count(array, array->rank - 2)
                            : back <= array->rank ? array->shape[array->rank - back]
                                                  : 1;
        view->strides[axis] = stride;
        stride = twi_product(stride, view->shape[axis]);
    }
    return true;
}

static bool is_input(const systems *s, int which) {
    return which == PART_A || (s->gives == GIVES_SOLUTIONS && which < PART_X);
}

static size_t bytes_of(tw_view view) {
    return (size_t)(view.shape[0] * view.strides[0]) * tw_dtype_size(view.dtype);
}

/* Items [first, first + count) of the leading axis, unless that axis broadcasts. */
static tw_view slice(tw_view view, int64_t first, int64_t count) {
    if (view.shape[0] > 1) {
        view.shape[0] = first;
        view.data = (char *)view.data + bytes_of(view);
        view.shape[0] = count;
    }
    return view;
}

static int run_chunk(job *work, const tw_view *whole, void *const *buffers, int64_t first,
                     int64_t count) {
    tw_context *context = work->context;
    tw_view host[PARTS], gpu[PARTS];
    for (int which = 0; which < PARTS; ++which) {
        gpu[which] = host[which] = slice(whole[which], first, count);
        gpu[which].data = buffers[which];
        if (is_input(&work->systems, which) && (first == 0 || whole[which].shape[0] > 1))
            CLI_TRY(check_call(context, tw_copy(context, gpu[which].data, host[which].data,
                                                bytes_of(host[which]))));
    }
    CLI_TRY(check_call(context, tw_context_synchronize(context)));
    lap(&work->watch, TRANSFER);
    CLI_TRY(check_call(context, work->operation->call(context, work->given, gpu)));
    CLI_TRY(check_call(context, tw_context_synchronize(context)));
    lap(&work->watch, COMPUTE);
    for (int which = 0; which < PARTS; ++which)
        if (!is_input(&work->systems, which))
            CLI_TRY(check_call(context, tw_copy(context, host[which].data, gpu[which].data,
                                                bytes_of(host[which]))));
    return check_call(context, tw_context_synchronize(context));
}

static int run_on_gpu(job *work, const tw_view *whole) {
    const int64_t items = whole[PART_X].shape[0];
    int64_t item_bytes = 0;
    for (int which = 0; which < PARTS; ++which)
        if (whole[which].shape[0] == items) /* a part that broadcasts is sent only once */
            item_bytes += (int64_t)bytes_of(slice(whole[which], 0, 1));
    const int64_t chunk = twi_min(twi_max(GPU_CHUNK_BYTES / twi_max(item_bytes, 1), 1), items);
    void *buffers[PARTS] = {0};
    int exit_status = EXIT_DONE;
    for (int which = 0; which < PARTS && !exit_status; ++which)
        exit_status = check_call(
            work->context,
            tw_allocate(work->context, bytes_of(slice(whole[which], 0, chunk)), &buffers[which]));
    lap(&work->watch, START);
    for (int64_t first = 0; first < items && !exit_status; first += chunk)
        exit_status = run_chunk(work, whole, buffers, first, twi_min(chunk, items - first));
    for (int which = 0; which < PARTS; ++which)
        tw_free(work->context, buffers[which]);
    lap(&work->watch, TRANSFER);
    return exit_status;
}

/* Integer parts are viewed as f32, which is as wide. */
static int compute(job *work) {
    const systems *s = &work->systems;
    tw_view views[PARTS] = {0};
    if (s->count == 0)
        return EXIT_DONE;
    for (int which = 0; which < PARTS; ++which)
        if (s->parts[which].rank && !view_of(&s->parts[which], s, &views[which]))
            return fail(EXIT_BAD_INPUT, "broadcasting works over at most %d batch axes",
                        TW_MAX_RANK - 2);
    if (tw_context_device(work->context) != TW_CPU)
        return run_on_gpu(work, views);
    const tw_status status = work->operation->call(work->context, work->given, views);
    lap(&work->watch, COMPUTE);
    return check_call(work->context, status);
}

/* Counts the matrices whose status is not 0, and names them if that is a failure. */
static int64_t report_statuses(const job *work) {
    const int32_t *info = work->systems.info.data;
    char named[FAILURES_NAMED * 64] = "";
    int64_t failed = 0;
    for (int64_t m = 0; m < work->systems.count; ++m)
        if (info[m] != 0 && ++failed <= FAILURES_NAMED)
            snprintf(named + strlen(named), sizeof named - strlen(named),
                     "%smatrix %" PRId64 " (pivot %d)", failed > 1 ? ", " : "", m, info[m]);
    if (failed > FAILURES_NAMED)
        snprintf(named + strlen(named), sizeof named - strlen(named), " and %" PRId64 " more",
                 failed - FAILURES_NAMED);
    if (failed && work->operation->failure)
        complain("%" PRId64 " of %" PRId64 " matrices %s %s: %s; matrices count from 0", failed,
                 work->systems.count, failed == 1 ? "is" : "are", work->operation->failure, named);
    return failed;
}

static int report(const job *work) {
    const int64_t flagged = report_statuses(work), failed = work->operation->failure ? flagged : 0;
    report_times(&work->watch, work->given, tw_context_device(work->context));
    if (has(work->given, OPTION_JSON)) {
        printf(", \"batch\": %" PRId64 ", \"n\": %" PRId64 ", \"failed\": %" PRId64,
               work->systems.count, work->systems.n, failed);
        if (!work->operation->failure)
            printf(", \"singular\": %" PRId64, flagged);
        puts("}");
    }
    return failed ? EXIT_SOME_FAILED : EXIT_DONE;
}

/* The options that name a file for a list. */
static const option_id LIST_OPTIONS[PARTS] = {[PART_ROWS] = OPTION_ROWS,
                                              [PART_COLS] = OPTION_COLS,
                                              [PART_RANKS] = OPTION_RANK,
                                              [PART_INFO] = OPTION_INFO};

static const char *destination_of(const job *work, int which) {
    return is_input(&work->systems, which) ? NULL : work->given->text[LIST_OPTIONS[which]];
}

static int check_destinations(const job *work) {
    const char *result = work->given->text[OPTION_OUTPUT];
    int users = (has(work->given, OPTION_JSON) || !result) + is_standard_stream(result);
    for (int which = 0; which < PARTS; ++which)
        users += is_standard_stream(destination_of(work, which));
    if (users > 1)
        return fail(EXIT_BAD_INPUT, "only one of the result, --json and the lists such as --info "
                                    "can use standard output");
    return EXIT_DONE;
}

/* Batch text is for matrices and vectors, so a number for each matrix goes in a table. */
static int plan_numbers(const char *path, twi_format usual, const twi_array *array,
                        output *planned) {
    if (format_for(path, usual) != TWI_BATCH_TEXT)
        return plan_output(path, usual, array, planned);
    *planned = (output){path, array, TWI_TSV};
    return EXIT_DONE;
}

/* `lists` has room for a part each, and must outlive the outputs. */
static int plan_outputs(const job *work, twi_array *lists, output *outputs, int *count) {
    const options *given = work->given;
    const systems *s = &work->systems;
    if (has(given, OPTION_OUTPUT) || !has(given, OPTION_JSON))
        CLI_TRY((s->gives == GIVES_NUMBERS ? plan_numbers : plan_output)(
            given->text[OPTION_OUTPUT], s->a_format, &s->result, &outputs[(*count)++]));
    for (int which = 0; which < PARTS; ++which) {
        const char *path = destination_of(work, which);
        if (!path)
            continue;
        lists[which] = list_of(s, (part)which);
        CLI_TRY((lists[which].vectors ? plan_output : plan_numbers)(
            path, s->a_format, &lists[which], &outputs[(*count)++]));
    }
    return EXIT_DONE;
}

static int run_job(job *work) {
    int device, count = 0;
    output outputs[MOST_OUTPUTS];
    twi_array lists[PARTS];
    CLI_TRY(check_destinations(work));
    CLI_TRY(device_asked(work->given, &device));
    lap(&work->watch, START);
    CLI_TRY(load_systems(work->given, work->operation->gives, &work->systems));
    CLI_TRY(prepare_lists(work->given, &work->systems));
    CLI_TRY(plan_outputs(work, lists, outputs, &count));
    lap(&work->watch, READ);
    CLI_TRY(
        open_context(work->given, device, device == DEVICE_AUTO && gpu_pays(work), &work->context));
    lap(&work->watch, START);
    CLI_TRY(compute(work));
    pair_signs(&work->systems);
    CLI_TRY(write_outputs(outputs, count, work->given));
    lap(&work->watch, WRITE);
    return report(work);
}

int run_batched(const batched_operation *operation, const options *given) {
    job work = {.operation = operation,
                .given = given,
                .systems = {.gives = operation->gives},
                .watch = start_stopwatch()};
    const int exit_status = run_job(&work);
    tw_context_destroy(work.context);
    free_systems(&work.systems);
    return exit_status;
}

const char *failure_of(const options *given) {
    return method_asked(given) != METHOD_CHOLESKY ? "singular or not finite"
           : has(given, OPTION_FACTORED)          ? "singular or NaN"
                                                  : "not positive definite";
}

int check_triangle(const options *given) {
    return has(given, OPTION_UPPER) && method_asked(given) != METHOD_CHOLESKY
               ? fail(EXIT_BAD_INPUT, "--upper needs --method cholesky; LU reads the whole matrix")
               : EXIT_DONE;
}
