#include "cli/graph/run.h"

#include <inttypes.h>

#include "cli/common/background.h"
#include "io/formats/sparse.h"

static int columns_asked(const options *given, int64_t columns[2]) {
    const char *text = given->text[OPTION_COLUMNS], *comma = text ? strchr(text, ',') : NULL;
    if (!text)
        return EXIT_DONE;
    if (comma && twi_parse_integer((twi_span){text, comma}, &columns[0]) == TWI_NUMBER &&
        twi_parse_integer((twi_span){comma + 1, text + strlen(text)}, &columns[1]) == TWI_NUMBER &&
        columns[0] > 0 && columns[1] > 0 && columns[0] != columns[1])
        return EXIT_DONE;
    return fail(EXIT_BAD_INPUT,
                "--columns must be two different numbers from 1, as in 2,3, not '%s'", text);
}

int reading_asked(const options *given, twi_graph_options *how) {
    *how = (twi_graph_options){.input = (twi_graph_input)(value_or(given, OPTION_INPUT, -1) + 1),
                               .header = has(given, OPTION_HEADER)      ? TWI_HAS_HEADER
                                         : has(given, OPTION_NO_HEADER) ? TWI_NO_HEADER
                                                                        : TWI_GUESS_HEADER,
                               .has_no_comments = has(given, OPTION_NO_COMMENTS)};
    if (has(given, OPTION_HEADER) && has(given, OPTION_NO_HEADER))
        return fail(EXIT_BAD_INPUT, "--header and --no-header contradict each other");
    if (how->input == TWI_MATRIX_INPUT && has(given, OPTION_COLUMNS))
        return fail(EXIT_BAD_INPUT, "--columns is for a list of edges, not a matrix");
    return columns_asked(given, how->columns);
}

void pass_on_notices(const twi_named_graph *loaded, const char *name) {
    for (const char *line = loaded->notices; *line;) {
        const size_t length = strcspn(line, "\n");
        complain("%s: %.*s", name, (int)length, line);
        line += length + (line[length] != '\0');
    }
}

static int read_graph(graph_run *run, twi_graph_options how) {
    const char *path = run->given->operands[0];
    CLI_TRY(open_context(run->given, TW_CPU, false, &run->host));
    if (!twi_load_graph(path, how, run->given->files, run->host, &run->input, &run->error))
        return fail_with(&run->error);
    pass_on_notices(&run->input, input_name(path));
    run->graph = run->input.graph;
    run->nodes = tw_graph_arrays(run->graph).nodes;
    run->edges = tw_graph_arrays(run->graph).edges;
    return EXIT_DONE;
}

/* The rule of --device auto: a GPU must save the threads more than its start and the transfer. */
static int open_chosen_context(graph_run *run, int device, twi_graph_result wanted) {
    const twi_graph_work work = {wanted == TWI_PAIRS && !run->path ? TWI_PAIR_COUNT : wanted,
                                 run->steps, path_asked(run->given)};
    const double bytes = 8 * (double)run->nodes + 4 * (double)run->edges,
                 seconds =
                     (GPU_START_SECONDS + bytes / GPU_TRANSFER_RATE) * cpu_threads(run->given);
    bool gpu_pays = false;
    if (device == DEVICE_AUTO)
        CLI_TRY(check_call(run->host,
                           tw_internal_gpu_saves(run->host, run->graph, work, seconds, &gpu_pays)));
    return open_context(run->given, device, gpu_pays, &run->context);
}

static void *start_gpu(void *context) {
    tw_context_synchronize(context);
    return NULL;
}

static int read_and_place(graph_run *run, twi_graph_result wanted) {
    twi_graph_options how;
    background starting = {0};
    int device;
    CLI_TRY(reading_asked(run->given, &how));
    CLI_TRY(device_asked(run->given, &device));
    if (device >= 0) {
        CLI_TRY(open_device_context(device, &run->context));
        start_background(&starting, start_gpu, run->context);
    }
    const int exit_status = read_graph(run, how);
    lap(&run->watch, READ);
    await_background(&starting);
    CLI_TRY(exit_status);
    if (!run->context)
        CLI_TRY(open_chosen_context(run, device, wanted));
    tw_context_set_threads(run->context, cpu_threads(run->given));
    CLI_TRY(check_call(run->context, tw_context_synchronize(run->context)));
    lap(&run->watch, START);
    if (tw_context_device(run->context) != TW_CPU) {
        CLI_TRY(check_call(run->context, tw_graph_copy(run->context, run->graph, &run->copy)));
        run->graph = run->copy;
    }
    lap(&run->watch, TRANSFER);
    return EXIT_DONE;
}

static int open_files(graph_run *run) {
    const char *drawing = run->given->text[OPTION_DOT], *path = run->given->text[OPTION_OUTPUT];
    CLI_TRY(check_json_alone(run->given, OPTION_OUTPUT));
    CLI_TRY(check_json_alone(run->given, OPTION_DOT));
    if (is_standard_stream(drawing) && is_standard_stream(path))
        return fail(EXIT_BAD_INPUT, "only one of the result and --dot can use standard output");
    run->path = path || !writes_result(run->given) || is_standard_stream(drawing) ? path : "-";
    run->format = path ? twi_format_of_name(path) : TWI_NO_FORMAT;
    if (run->format == TWI_BLOCKS)
        return fail(EXIT_BAD_INPUT, "%s: block binary is for products; write .mtx or .npy", path);
    if ((run->path && !twi_writer_open(&run->result, run->path, &run->error)) ||
        (drawing && !twi_writer_open(&run->drawing, drawing, &run->error)))
        return fail_with(&run->error);
    if (run->path && drawing && twi_writers_collide(&run->result, &run->drawing))
        return fail(EXIT_BAD_INPUT, "two outputs both name %s", drawing);
    return EXIT_DONE;
}

static int commit_files(graph_run *run) {
    twi_writer *files[] = {&run->result, &run->drawing};
    for (int pass = 0; pass < 2; ++pass)
        for (int i = 0; i < 2; ++i)
            if (files[i]->name && !(pass ? twi_writer_commit : twi_writer_finish)(files[i]))
                return fail_with(&run->error);
    lap(&run->watch, WRITE);
    return EXIT_DONE;
}

static int run_steps(graph_run *run, twi_graph_result wanted, int (*work)(graph_run *run)) {
    CLI_TRY(open_files(run));
    CLI_TRY(read_and_place(run, wanted));
    CLI_TRY(work(run));
    CLI_TRY(commit_files(run));
    report_times(&run->watch, run->given, tw_context_device(run->context));
    if (has(run->given, OPTION_JSON))
        printf(", \"nodes\": %" PRId64 ", \"edges\": %" PRId64 ", %s}\n", run->nodes, run->edges,
               run->counts);
    return EXIT_DONE;
}

int run_on_graph(const options *given, twi_graph_result wanted, int (*work)(graph_run *run)) {
    graph_run run = {.given = given,
                     .watch = start_stopwatch(),
                     .steps = value_or(given, OPTION_STEPS, TW_ANY_STEPS)};
    const int exit_status = run_steps(&run, wanted, work);
    twi_pair_writer_close(&run.pairs);
    twi_writer_close(&run.result);
    twi_writer_close(&run.drawing);
    for (int i = 0; i < MOST_STAGED; ++i)
        twi_array_free(&run.arrays[i]);
    free_staged(&run.staged, run.context);
    tw_closure_destroy(run.closure);
    tw_graph_destroy(run.copy);
    tw_graph_destroy(run.condensed);
    twi_named_graph_free(&run.input);
    tw_context_destroy(run.context);
    tw_context_destroy(run.host);
    return exit_status;
}

static size_t bytes_of(const twi_array *array) {
    return (size_t)(twi_array_count(array, array->rank) * array->type.size);
}

int allocate_array(graph_run *run, twi_array array, twi_array **host, void **on_device) {
    for (*host = run->arrays; (*host)->data;)
        ++*host;
    **host = array;
    if (!twi_array_allocate(*host, "the result", &run->error))
        return fail_with(&run->error);
    *on_device = (*host)->data;
    return stage(&run->staged, run->context, bytes_of(&array), false, on_device);
}

int fetch_array(graph_run *run, tw_status status, const twi_array *host, const void *on_device) {
    return finish_staged(run->context, &run->watch, status, host->data, on_device, bytes_of(host));
}

int open_pairs(graph_run *run) {
    return twi_pair_writer_open(&run->pairs, &run->result, run->format, &run->input.names)
               ? EXIT_DONE
               : fail_with(&run->error);
}

int check_matrix_room(graph_run *run) {
    char what[96];
    snprintf(what, sizeof what, "a matrix of %" PRId64 " by %" PRId64, run->nodes, run->nodes);
    const double bytes = (double)run->nodes * (double)run->nodes * (run->format == TWI_NPY ? 1 : 2);
    return twi_writer_has_room(&run->result, bytes, what) ? EXIT_DONE : fail_with(&run->error);
}

int write_matrix(graph_run *run) {
    const twi_array square = {
        .type = twi_type_of(TW_BOOL), .rank = 2, .shape = {run->nodes, run->nodes}};
    twi_array *matrix;
    tw_view view = tw_row_major(NULL, TW_BOOL, 1, run->nodes, run->nodes);
    CLI_TRY(allocate_array(run, square, &matrix, &view.data));
    CLI_TRY(fetch_array(run,
                        run->closure ? tw_closure_to_dense(run->context, run->closure, 0, view)
                                     : tw_mutual_reach(run->context, run->graph, run->steps, view),
                        matrix, view.data));
    twi_write(&run->result, run->format ? run->format : TWI_TSV, matrix, run->given->files);
    lap(&run->watch, WRITE);
    return EXIT_DONE;
}
