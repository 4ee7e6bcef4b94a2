#include "batched.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli.h"
#include "core/clock.h"
#include "core/internal.h"
#include "core/numbers.h"
#include "output.h"
#include "systems.h"

enum {
    GPU_CHUNK_BYTES = 1 << 28, /* large enough to hide launches, small enough for any card */
    FAILURES_NAMED = 5
};

typedef enum phase { READ, START, TRANSFER, COMPUTE, WRITE, PHASES } phase;

typedef struct job {
    const batched_operation *operation;
    const options *given;
    systems systems;
    tw_context *context;
    double seconds[PHASES], mark;
} job;

/* Charges the time since the last lap to a phase. */
static void lap(job *work, phase finished) {
    const double now = twi_now();
    work->seconds[finished] += now - work->mark;
    work->mark = now;
}

/* The rule of --device auto. A GPU must save more than its start-up and the transfers cost, and a
 * matrix occupies only one of its multiprocessors. */
static bool gpu_pays(const job *work) {
    const double start_seconds = 0.5, transfer_rate = 1e10, flops_per_processor = 4e10;
    const double multiprocessors = 100;
    const systems *s = &work->systems;
    tw_device_info cpu = {.size = sizeof cpu};
    tw_device_describe(TW_CPU, &cpu);
    const double n = (double)s->n, count = (double)s->count;
    const double k = s->solves ? (double)s->x.shape[s->x.rank - 1] : 0;
    const double threads = (double)value_or(work->given, OPTION_THREADS, cpu.processors);
    const double alone = n * n * (n / 3 + 2 * k) * s->a.type.size / 4 / flops_per_processor;
    const double bytes = count * s->a.type.size * n * (s->solves ? n + 2 * k : 2 * n);
    return start_seconds + bytes / transfer_rate + alone * ceil(count / multiprocessors) <
           alone * ceil(count / threads);
}

/* A dense view with a batch axis in front. The batch becomes one axis where broadcasting allows. */
static bool view_of(const twi_array *array, const systems *s, tw_view *view) {
    const int64_t a_count = twi_array_count(&s->a, s->a.rank - 2);
    const int64_t b_count = s->solves ? twi_array_count(&s->b, s->b.rank - 2) : 1;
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

enum { A, B, X, INFO, PARTS };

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
    for (int part = 0; part < PARTS; ++part) {
        gpu[part] = host[part] = slice(whole[part], first, count);
        gpu[part].data = buffers[part];
    }
    for (int part = A; part <= B; ++part)
        if (first == 0 || whole[part].shape[0] > 1)
            CLI_TRY(check_call(
                context, tw_copy(context, gpu[part].data, host[part].data, bytes_of(host[part]))));
    CLI_TRY(check_call(context, tw_context_synchronize(context)));
    lap(work, TRANSFER);
    CLI_TRY(check_call(context, work->operation->call(context, work->given, gpu[A], gpu[B], gpu[X],
                                                      gpu[INFO].data)));
    CLI_TRY(check_call(context, tw_context_synchronize(context)));
    lap(work, COMPUTE);
    for (int part = X; part <= INFO; ++part)
        CLI_TRY(check_call(
            context, tw_copy(context, host[part].data, gpu[part].data, bytes_of(host[part]))));
    return check_call(context, tw_context_synchronize(context));
}

static int run_on_gpu(job *work, const tw_view *whole) {
    const int64_t items = whole[X].shape[0];
    int64_t item_bytes = 0;
    for (int part = 0; part < PARTS; ++part)
        item_bytes += (int64_t)bytes_of(slice(whole[part], 0, 1));
    const int64_t chunk = twi_min(twi_max(GPU_CHUNK_BYTES / item_bytes, 1), items);
    void *buffers[PARTS] = {0};
    int exit_status = EXIT_DONE;
    for (int part = 0; part < PARTS && !exit_status; ++part)
        exit_status = check_call(
            work->context,
            tw_allocate(work->context, bytes_of(slice(whole[part], 0, chunk)), &buffers[part]));
    lap(work, START);
    for (int64_t first = 0; first < items && !exit_status; first += chunk)
        exit_status = run_chunk(work, whole, buffers, first, twi_min(chunk, items - first));
    for (int part = 0; part < PARTS; ++part)
        tw_free(work->context, buffers[part]);
    lap(work, TRANSFER);
    return exit_status;
}

static int compute(job *work) {
    const systems *s = &work->systems;
    tw_view views[PARTS] = {0};
    if (s->count == 0)
        return EXIT_DONE;
    if (!view_of(&s->a, s, &views[A]) || !view_of(&s->x, s, &views[X]) ||
        (s->solves && !view_of(&s->b, s, &views[B])))
        return fail(EXIT_BAD_INPUT, "broadcasting works over at most %d batch axes",
                    TW_MAX_RANK - 2);
    /* Only its extent is used, and int32 is as wide as f32. */
    views[INFO] = tw_row_major(s->info.data, TW_F32, views[X].shape[0],
                               s->count / twi_max(views[X].shape[0], 1), 1);
    if (tw_context_device(work->context) != TW_CPU)
        return run_on_gpu(work, views);
    const tw_status status = work->operation->call(work->context, work->given, views[A], views[B],
                                                   views[X], s->info.data);
    lap(work, COMPUTE);
    return check_call(work->context, status);
}

static int64_t report_failures(const job *work) {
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
    if (failed)
        complain("%" PRId64 " of %" PRId64 " matrices %s %s: %s; matrices count from 0", failed,
                 work->systems.count, failed == 1 ? "is" : "are", work->operation->failure, named);
    return failed;
}

static int report(const job *work) {
    const double *seconds = work->seconds;
    const int64_t failed = report_failures(work);
    const twi_text device = device_label(tw_context_device(work->context));
    if (has(work->given, OPTION_TIME))
        fprintf(stderr,
                "%s: read %.6f s, start %.6f s, transfer %.6f s, compute %.6f s, write %.6f s\n",
                device.text, seconds[READ], seconds[START], seconds[TRANSFER], seconds[COMPUTE],
                seconds[WRITE]);
    if (has(work->given, OPTION_JSON))
        printf("{\"device\": \"%s\", \"seconds\": %.6f, \"batch\": %" PRId64 ", \"n\": %" PRId64
               ", \"failed\": %" PRId64 "}\n",
               device.text,
               seconds[READ] + seconds[START] + seconds[TRANSFER] + seconds[COMPUTE] +
                   seconds[WRITE],
               work->systems.count, work->systems.n, failed);
    return failed ? EXIT_SOME_FAILED : EXIT_DONE;
}

static bool is_standard_output(const char *path) { return path && strcmp(path, "-") == 0; }

static int check_destinations(const options *given) {
    const char *result = given->text[OPTION_OUTPUT], *info = given->text[OPTION_INFO];
    if ((has(given, OPTION_JSON) || !result) + is_standard_output(result) +
            is_standard_output(info) >
        1)
        return fail(EXIT_BAD_INPUT,
                    "only one of the result, --info and --json can use standard output");
    return EXIT_DONE;
}

static int plan_outputs(const job *work, output *outputs, int *count) {
    const options *given = work->given;
    const systems *s = &work->systems;
    if (has(given, OPTION_OUTPUT) || !has(given, OPTION_JSON))
        CLI_TRY(
            plan_output(given->text[OPTION_OUTPUT], s->a_format, &s->result, &outputs[(*count)++]));
    if (has(given, OPTION_INFO)) {
        const char *path = given->text[OPTION_INFO];
        const twi_format format = format_for(path, s->a_format);
        outputs[(*count)++] = (output){path, &s->info, format == TWI_BATCH_TEXT ? TWI_TSV : format};
    }
    return EXIT_DONE;
}

static int run_job(job *work) {
    int device, count = 0;
    output outputs[2];
    CLI_TRY(check_destinations(work->given));
    CLI_TRY(device_asked(work->given, &device));
    lap(work, START);
    CLI_TRY(load_systems(work->given, work->operation->solves, &work->systems));
    CLI_TRY(plan_outputs(work, outputs, &count));
    lap(work, READ);
    CLI_TRY(
        open_context(work->given, device, device == DEVICE_AUTO && gpu_pays(work), &work->context));
    lap(work, START);
    CLI_TRY(compute(work));
    CLI_TRY(write_outputs(outputs, count, work->given));
    lap(work, WRITE);
    return report(work);
}

int run_batched(const batched_operation *operation, const options *given) {
    job work = {.operation = operation, .given = given, .mark = twi_now()};
    const int exit_status = run_job(&work);
    tw_context_destroy(work.context);
    free_systems(&work.systems);
    return exit_status;
}
