#include "cli/common/cli.h"
#include "cli/common/output.h"
#include "cli/common/suggest.h"
#include "cli/random/graph.h"
#include "cli/random/random.h"
#include "cli/random/sparse.h"
#include "io/formats/graphs/graph_writer.h"

#define KINDS "spd|general|vectors|blocks|graph"
enum { SPD, GENERAL, VECTORS, BLOCKS, GRAPH };

static int describe_array(const options *given, int kind, twi_array *array) {
    int64_t n;
    CLI_TRY(size_asked(given, 8, &n));
    if (kind != VECTORS && has(given, OPTION_RHS))
        return fail(EXIT_BAD_INPUT, "--rhs goes with the kind vectors");
    const bool vectors = kind == VECTORS && !has(given, OPTION_RHS);
    *array =
        (twi_array){.type = type_asked(given, twi_type_of(TW_F32)),
                    .rank = vectors ? 2 : 3,
                    .shape = {value_or(given, OPTION_BATCH, 1), n, value_or(given, OPTION_RHS, n)},
                    .vectors = vectors};
    return EXIT_DONE;
}

static int fill_items(void *job, twi_array *items, int64_t first) {
    const options *given = job;
    const int kind = choice_index(KINDS, given->operands[0]);
    /* The kind joins the seed, so that matrices and vectors with one seed are unrelated. */
    const uint64_t seed = (uint64_t)value_or(given, OPTION_SEED, 0) ^ (uint64_t)kind << 60;
    (kind == SPD ? fill_positive_definite : fill_uniform)(items, seed, first);
    return EXIT_DONE;
}

static int generate_array(const options *given, int kind) {
    twi_array array;
    output planned;
    CLI_TRY(describe_array(given, kind, &array));
    CLI_TRY(plan_output(given->text[OPTION_OUTPUT], TWI_BATCH_TEXT, &array, &planned));
    return stream_output(&planned, kind == SPD ? 2 : 0, fill_items, (void *)given, given);
}

static int generate_blocks(const options *given) {
    int64_t n;
    double share;
    if (has(given, OPTION_BATCH) || has(given, OPTION_RHS))
        return fail(EXIT_BAD_INPUT, "--batch and --rhs do not go with the kind blocks");
    CLI_TRY(size_asked(given, 1024, &n));
    CLI_TRY(share_asked(given, &share));
    CLI_TRY(check_sparse_type_asked(given));
    const bool has_floats = has(given, OPTION_DTYPE);
    tw_context *context = NULL;
    tw_sparse *matrix = NULL;
    int exit_status = open_device_context(TW_CPU, &context);
    if (!exit_status)
        exit_status = random_blocks(context, has_floats ? dtype_asked(given) : TW_U16, n,
                                    (int)value_or(given, OPTION_BLOCKS, 4), share,
                                    (uint64_t)value_or(given, OPTION_SEED, 0), &matrix);
    if (!exit_status)
        exit_status = write_sparse(given->text[OPTION_OUTPUT],
                                   has_floats ? TWI_MATRIX_MARKET : TWI_BLOCKS, matrix, given);
    tw_sparse_destroy(matrix);
    tw_context_destroy(context);
    return exit_status;
}

static int write_graph(const options *given, tw_csr graph) {
    const char *path = has(given, OPTION_OUTPUT) ? given->text[OPTION_OUTPUT] : "-";
    twi_error error;
    if (twi_format_of_name(path) == TWI_NPY || twi_format_of_name(path) == TWI_BLOCKS)
        return fail(EXIT_BAD_INPUT, "%s: a graph is written as an edge list, or as .mtx", path);
    return twi_save_edges(path, graph, &(twi_names){.count = graph.nodes}, &error)
               ? EXIT_DONE
               : fail_with(&error);
}

static int generate_graph(const options *given) {
    int64_t n;
    if (has(given, OPTION_BATCH) || has(given, OPTION_RHS) || has(given, OPTION_DTYPE))
        return fail(EXIT_BAD_INPUT, "--batch, --rhs and --dtype do not go with the kind graph");
    CLI_TRY(size_asked(given, 1024, &n));
    tw_context *context = NULL;
    tw_graph *graph = NULL;
    int exit_status = open_device_context(TW_CPU, &context);
    if (!exit_status)
        exit_status = random_graph(context, (graph_shape)value_or(given, OPTION_SHAPE, UNIFORM), n,
                                   value_or(given, OPTION_DEGREE, USUAL_DEGREE),
                                   (uint64_t)value_or(given, OPTION_SEED, 0), &graph);
    if (!exit_status)
        exit_status = write_graph(given, tw_graph_arrays(graph));
    tw_graph_destroy(graph);
    tw_context_destroy(context);
    return exit_status;
}

static int run(const options *given) {
    const int kind = choice_index(KINDS, given->operands[0]);
    if (kind < 0)
        return fail(EXIT_BAD_INPUT, "the kind must be " KINDS ", not '%s'%s", given->operands[0],
                    nearest_of(given->operands[0], KINDS).text);
    if (kind != GRAPH && (has(given, OPTION_SHAPE) || has(given, OPTION_DEGREE)))
        return fail(EXIT_BAD_INPUT, "--shape and --degree go with the kind graph");
    if (kind == BLOCKS)
        return generate_blocks(given);
    if (has(given, OPTION_BLOCKS) || has(given, OPTION_SHARE))
        return fail(EXIT_BAD_INPUT, "--blocks and --share go with the kind blocks");
    if (kind == GRAPH)
        return generate_graph(given);
    return generate_array(given, kind);
}

const command GENERATE_COMMAND = {
    .name = "generate",
    .operands = KINDS " ",
    .summary = "Make random matrices, right-hand sides or graphs",
    .details =
        "Values are uniform in [-1, 1); spd is symmetric, with a dominant diagonal. vectors are\n"
        "(B, N), or with --rhs (B, N, K). The defaults are N = 8, B = 1, seed 0 and f32.\n"
        "In c64 and c128 both parts are uniform, and spd is Hermitian.\n"
        "blocks is one sparse matrix, by default with N = 1024, M = 4 and uint16 values.\n"
        "graph is an edge list, by default of N = 1024 nodes and twice as many random edges.",
    .example = "tilework generate spd -n 6 --batch 1000000 -o a.npy",
    .fewest_operands = 1,
    .most_operands = 1,
    .accepts = {OPTION_OUTPUT, OPTION_SIZE, OPTION_BATCH, OPTION_RHS, OPTION_BLOCKS, OPTION_SHARE,
                OPTION_SHAPE, OPTION_DEGREE, OPTION_SEED, OPTION_DTYPE, OPTION_DIGITS},
    .run = run};
