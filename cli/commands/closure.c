#include <inttypes.h>

#include "cli/graph/run.h"
#include "core/numbers.h"

enum { CHUNK = 1 << 21 }; /* pairs */

/* Adds those from a range of sources. */
static int count_pairs(graph_run *run, int64_t first, int64_t end, int64_t *pairs) {
    int64_t some;
    CLI_TRY(
        check_call(run->context, tw_closure_count(run->context, run->closure, first, end, &some)));
    *pairs += some;
    lap(&run->watch, COMPUTE);
    return EXIT_DONE;
}

/* Counting by source ranges can take as long as listing. So it is left out where every pair would
 * fit, and on a large graph it stops once the output is known to be too large. */
static int check_room(graph_run *run, int64_t *pairs) {
    enum { FIRST_SOURCES = 1 << 12, LARGE = 1 << 18 };
    const int64_t nodes = run->nodes;
    const double most = twi_pair_bytes(&run->pairs, (double)nodes * (double)nodes);
    if (run->format != TWI_MATRIX_MARKET && twi_writer_has_room(&run->result, most, ""))
        return EXIT_DONE;
    const bool is_quick = nodes <= LARGE || tw_closure_is_whole(run->closure);
    for (int64_t first = 0, end = is_quick ? nodes : FIRST_SOURCES; first < nodes;
         first = end, end = twi_min(2 * end, nodes)) {
        char what[128];
        CLI_TRY(count_pairs(run, first, end, pairs));
        const int length = snprintf(what, sizeof what, "%" PRId64 " pairs", *pairs);
        if (end < nodes)
            snprintf(what + length, sizeof what - (size_t)length,
                     " from only the first %" PRId64 " of %" PRId64 " nodes", end, nodes);
        if (!twi_writer_has_room(&run->result, twi_pair_bytes(&run->pairs, (double)*pairs), what))
            return fail_with(&run->error);
    }
    return EXIT_DONE;
}

static int list_pairs(graph_run *run, int64_t *pairs) {
    const int64_t room = twi_min(CHUNK, run->nodes * run->nodes + 1);
    twi_array *chunk;
    int32_t *on_device;
    CLI_TRY(open_pairs(run));
    CLI_TRY(check_room(run, pairs));
    CLI_TRY(allocate_array(run, (twi_array){.type = {'i', 4}, .rank = 2, .shape = {2, room}},
                           &chunk, (void **)&on_device));
    twi_begin_pairs(&run->pairs, *pairs);
    *pairs = 0;
    for (int64_t listed = room; listed == room && !run->result.failed; *pairs += listed) {
        CLI_TRY(fetch_array(run,
                            tw_closure_pairs(run->context, run->closure, *pairs, room, on_device,
                                             on_device + room, &listed),
                            chunk, on_device));
        twi_write_pairs(&run->pairs, listed, chunk->data, (int32_t *)chunk->data + room);
        report_progress(listed == room ? ((int32_t *)chunk->data)[room - 1] : run->nodes,
                        run->nodes);
        lap(&run->watch, WRITE);
    }
    return EXIT_DONE;
}

static int find_closure(graph_run *run) {
    const options *given = run->given;
    const tw_closure_options how = {sizeof how, has(given, OPTION_REFLEXIVE), path_asked(given),
                                    (size_t)value_or(given, OPTION_MEMORY, 0) << 20};
    const bool writes_matrix = run->format == TWI_NPY;
    int64_t pairs = 0;
    if (writes_matrix)
        CLI_TRY(check_matrix_room(run));
    CLI_TRY(check_call(run->context, tw_closure_create(run->context, run->graph, run->steps, &how,
                                                       &run->closure)));
    if (writes_matrix)
        CLI_TRY(write_matrix(run));
    if (run->path && !writes_matrix)
        CLI_TRY(list_pairs(run, &pairs));
    else if (has(given, OPTION_JSON))
        CLI_TRY(count_pairs(run, 0, run->nodes, &pairs));
    snprintf(run->counts, sizeof run->counts, "\"pairs\": %" PRId64, pairs);
    return EXIT_DONE;
}

static int run(const options *given) { return run_on_graph(given, TWI_PAIRS, find_closure); }

const command CLOSURE_COMMAND = {
    .name = "closure",
    .operands = "GRAPH ",
    .summary = "List the pairs of nodes that a path leads between",
    .details =
        "GRAPH is an edge list or a square matrix. Each line of the result has two nodes; a .npy\n"
        "file has the Boolean matrix. With --json and no -o, the pairs are only counted.",
    .example = "tilework closure imports.csv --steps 3 -o near.tsv",
    .fewest_operands = 1,
    .most_operands = 1,
    .accepts = {OPTION_OUTPUT, OPTION_STEPS, OPTION_REFLEXIVE, OPTION_MEMORY, OPTION_PATH,
                GRAPH_OPTIONS},
    .run = run};
