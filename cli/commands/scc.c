#include <inttypes.h>

#include "cli/graph/run.h"
#include "core/numbers.h"

static twi_array node_list(const graph_run *run, int size) {
    return (twi_array){.type = {'i', size}, .rank = 1, .shape = {run->nodes}};
}

/* `scratch` has a zero for each node. */
static void count_components(graph_run *run, const int32_t *labels, int64_t *scratch) {
    int64_t components = 0, largest = 0;
    for (int64_t node = 0; node < run->nodes; ++node) {
        components += labels[node] == node;
        largest = twi_max(largest, ++scratch[labels[node]]);
    }
    snprintf(run->counts, sizeof run->counts, "\"components\": %" PRId64 ", \"largest\": %" PRId64,
             components, largest);
}

/* An array cannot hold text, and has such a label's place among the names instead. */
static int write_labels(graph_run *run, const int32_t *labels, twi_array *scratch) {
    const twi_names *names = &run->input.names;
    if (run->format == TWI_NPY || run->format == TWI_MATRIX_MARKET) {
        for (int64_t node = 0, *named = scratch->data; node < run->nodes; ++node)
            named[node] =
                names->numbers ? names->numbers[labels[node]] : names->first + labels[node];
        twi_write(&run->result, run->format, scratch, run->given->files);
        return EXIT_DONE;
    }
    int32_t *nodes = scratch->data;
    for (int32_t node = 0; node < run->nodes; ++node)
        nodes[node] = node;
    CLI_TRY(open_pairs(run));
    twi_write_pairs(&run->pairs, run->nodes, nodes, labels);
    return EXIT_DONE;
}

static int label(graph_run *run, bool writes) {
    twi_array *labels, scratch = node_list(run, sizeof(int64_t));
    void *on_device;
    CLI_TRY(allocate_array(run, node_list(run, sizeof(int32_t)), &labels, &on_device));
    CLI_TRY(fetch_array(run, tw_strong_components(run->context, run->graph, on_device), labels,
                        on_device));
    if (!twi_array_allocate(&scratch, "the result", &run->error))
        return fail_with(&run->error);
    if (has(run->given, OPTION_JSON))
        count_components(run, labels->data, scratch.data);
    const int exit_status = writes ? write_labels(run, labels->data, &scratch) : EXIT_DONE;
    twi_array_free(&scratch);
    lap(&run->watch, WRITE);
    return exit_status;
}

static int draw(graph_run *run) {
    twi_array *components;
    void *on_device;
    tw_graph *condensed;
    CLI_TRY(allocate_array(run, node_list(run, sizeof(int32_t)), &components, &on_device));
    CLI_TRY(
        check_call(run->context, tw_condensation(run->context, run->graph, on_device, &condensed)));
    const tw_status status = tw_graph_copy(run->host, condensed, &run->condensed);
    tw_graph_destroy(condensed);
    CLI_TRY(check_call(run->host, status));
    CLI_TRY(fetch_array(run, TW_OK, components, on_device));
    return twi_write_dot(&run->drawing, tw_graph_arrays(run->condensed), components->data,
                         &run->input.names)
               ? EXIT_DONE
               : fail_with(&run->error);
}

static int find_components(graph_run *run) {
    const bool writes_matrix = run->path && has(run->given, OPTION_MATRIX),
               writes_labels = run->path && !writes_matrix;
    if (writes_matrix) {
        CLI_TRY(check_matrix_room(run));
        CLI_TRY(write_matrix(run));
    }
    if (writes_labels || has(run->given, OPTION_JSON))
        CLI_TRY(label(run, writes_labels));
    return has(run->given, OPTION_DOT) ? draw(run) : EXIT_DONE;
}

static int run(const options *given) {
    if (has(given, OPTION_STEPS) && !has(given, OPTION_MATRIX))
        return fail(EXIT_BAD_INPUT, "--steps needs --matrix, since reaching each other within K "
                                    "steps does not divide the nodes into components");
    const twi_graph_result wanted = has(given, OPTION_STEPS) ? TWI_PAIRS
                                    : has(given, OPTION_DOT) ? TWI_CONDENSATION
                                                             : TWI_LABELS;
    return run_on_graph(given, wanted, find_components);
}

const command SCC_COMMAND = {
    .name = "scc",
    .operands = "GRAPH ",
    .summary = "Find the strongly connected components of a directed graph",
    .details =
        "GRAPH is an edge or adjacency list, a DIMACS or METIS file, or a square matrix.\n"
        "Each line of the result has a node and its label, the least node of its component;\n"
        "a .npy file has the labels alone.",
    .example = "tilework scc imports.csv --dot cycles.dot",
    .fewest_operands = 1,
    .most_operands = 1,
    .accepts = {OPTION_OUTPUT, OPTION_MATRIX, OPTION_STEPS, OPTION_DOT, GRAPH_OPTIONS},
    .run = run};
