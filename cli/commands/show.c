#include <complex.h>
#include <inttypes.h>
#include <math.h>

#include "cli/commands/picture.h"
#include "cli/graph/run.h"
#include "core/numbers.h"
#include "io/formats/sparse.h"
#include "sparse/bsr.h"

typedef struct survey {
    const options *given;
    twi_source source;
    twi_error error;
    tw_context *context;
    twi_array array, piece;
    tw_sparse *matrix;
    twi_named_graph graph;
    picture pattern;
    double least, most;
    int64_t not_finite;
} survey;

static void see(survey *s, int64_t row, int64_t col, double value) {
    if (value != 0)
        mark(&s->pattern, row, col);
    if (!isfinite(value)) {
        ++s->not_finite;
    } else if (value != 0) {
        s->least = value < s->least ? value : s->least;
        s->most = value > s->most ? value : s->most;
    }
}

/* A complex number counts by its magnitude. */
static double value_at(const twi_array *array, int64_t at) {
    return array->type.kind == 'c' ? cabs(twi_array_get_scalar(array, at))
                                   : twi_array_get(array, at);
}

/* Only the first matrix is drawn. The rest is read too, unless the file's size vouches for it. */
static bool survey_dense(survey *s) {
    enum { AT_ONCE = 1 << 18 };
    const twi_array *array = &s->array;
    const twi_input *input = &s->source.reader.input;
    const int64_t total = twi_array_count(array, array->rank);
    const int64_t cols = array->rank > 1 ? array->shape[array->rank - 1] : 1;
    const int64_t rows = array->rank > 1 ? array->shape[array->rank - 2] : total;
    const int64_t drawn = total ? rows * cols : 0;
    const bool is_pending = s->source.is_pending;
    const int64_t needed = is_pending && !input->size_is_exact ? total : drawn;
    start_picture(&s->pattern, total ? rows : 0, cols);
    s->piece = (twi_array){.type = array->type, .rank = 1, .shape = {AT_ONCE}};
    if (!twi_array_allocate(&s->piece, input->name, &s->error))
        return false;
    for (int64_t first = 0; first < needed; first += AT_ONCE) {
        const int64_t count = twi_min(AT_ONCE, needed - first);
        if (is_pending && !twi_source_take(&s->source, array->type, s->piece.data, count))
            return false;
        for (int64_t at = first; at < twi_min(first + count, drawn); ++at)
            see(s, at / cols, at % cols,
                is_pending ? value_at(&s->piece, at - first) : value_at(array, at));
    }
    return true;
}

static bool survey_sparse(survey *s) {
    if (!twi_array_to_sparse_pattern(&s->array, s->context, s->source.reader.input.name, &s->matrix,
                                     &s->error))
        return false;
    const tw_bsr bsr = tw_sparse_arrays(s->matrix);
    const twi_array values = {.type = twi_type_of(bsr.dtype), .data = bsr.values};
    const int64_t m = bsr.block_size;
    start_picture(&s->pattern, bsr.rows, bsr.cols);
    for (int64_t row = 0, rows = twi_block_rows(&bsr); row < rows; ++row)
        for (int64_t block = bsr.indptr[row]; block < bsr.indptr[row + 1]; ++block)
            for (int64_t at = 0; at < m * m; ++at)
                see(s, row * m + at / m, bsr.indices[block] * m + at % m,
                    twi_array_get(&values, block * m * m + at));
    return true;
}

static bool survey_array(survey *s) {
    if (!twi_source_begin(&s->source, (twi_load_options){.keeps_blocks = true}, &s->array))
        return false;
    /* Only its length tells whether batch text holds matrices or vectors. */
    if (s->source.format == TWI_BATCH_TEXT && !twi_source_finish(&s->source, &s->array))
        return false;
    return s->array.sparse ? survey_sparse(s) : survey_dense(s);
}

static bool survey_graph(survey *s, twi_graph_options how) {
    if (!twi_read_graph(&s->source, how, s->context, &s->graph))
        return false;
    const tw_csr csr = tw_graph_arrays(s->graph.graph);
    pass_on_notices(&s->graph, s->source.reader.input.name);
    start_picture(&s->pattern, csr.nodes, csr.nodes);
    for (int64_t tail = 0; tail < csr.nodes; ++tail)
        for (int64_t edge = csr.indptr[tail]; edge < csr.indptr[tail + 1]; ++edge)
            mark(&s->pattern, tail, csr.indices[edge]);
    s->array = (twi_array){.type = {'b', 1}, .rank = 2, .shape = {csr.nodes, csr.nodes}};
    return true;
}

static twi_text type_name(twi_type type) {
    twi_text name = {"bool"};
    if (type.kind != 'b')
        snprintf(name.text, sizeof name.text, "%s%d",
                 type.kind == 'f'   ? "f"
                 : type.kind == 'c' ? "c"
                 : type.kind == 'i' ? "int"
                                    : "uint",
                 8 * type.size);
    return name;
}

static const char *format_name(const survey *s) {
    return twi_format_name(s->graph.graph ? s->graph.format : s->source.format);
}

static void print_json(const survey *s) {
    printf("{\"format\": \"%s\", \"gzip\": %s, \"dtype\": \"%s\", \"shape\": [", format_name(s),
           s->source.reader.input.is_gzip ? "true" : "false", type_name(s->array.type).text);
    for (int axis = 0; axis < s->array.rank; ++axis)
        printf("%s%" PRId64, axis ? ", " : "", s->array.shape[axis]);
    printf("], \"nonzeros\": %" PRId64, s->pattern.marked);
    if (s->array.block_size)
        printf(", \"block_size\": %d, \"blocks\": %" PRId64, s->array.block_size, s->array.entries);
    if (s->graph.graph)
        printf(", \"nodes\": %" PRId64 ", \"edges\": %" PRId64, s->pattern.rows, s->pattern.marked);
    puts("}");
}

static void print_values(const survey *s) {
    const twi_array *array = &s->array;
    const int64_t batch = twi_array_count(array, array->rank - 2);
    printf("type:      %s\n", type_name(array->type).text);
    if (array->block_size)
        printf("blocks:    %" PRId64 " of size %d\n", array->entries, array->block_size);
    if (batch > 1)
        printf("batch:     %" PRId64 " matrices, of which the first is shown\n", batch);
    else if (array->vectors)
        printf("batch:     %" PRId64 " vectors, one to a row\n", *array->shape);
    printf("non-zeros: %" PRId64, s->pattern.marked);
    if (s->least <= s->most)
        printf(", %sfrom %g to %g", array->type.kind == 'c' ? "of magnitudes " : "", s->least,
               s->most);
    if (s->not_finite)
        printf(", and %" PRId64 " of them not finite", s->not_finite);
    puts("");
}

static void print_text(const survey *s) {
    const twi_input *input = &s->source.reader.input;
    printf("file:      %s\nformat:    %s%s%s%s\nshape:     %s\n", input->name, format_name(s),
           s->source.format != TWI_MATRIX_MARKET ? ""
           : s->array.sparse                     ? ", coordinate"
                                                 : ", array",
           s->source.npy.is_fortran ? ", in Fortran order" : "", input->is_gzip ? ", gzipped" : "",
           twi_array_shape(&s->array).text);
    if (s->graph.graph)
        printf("nodes:     %" PRId64 ", named by %s\nedges:     %" PRId64 "\n", s->pattern.rows,
               s->graph.names.text ? "text" : "integers", s->pattern.marked);
    else
        print_values(s);
    print_picture(&s->pattern);
}

static int show(survey *s) {
    const options *given = s->given;
    twi_graph_options how;
    CLI_TRY(reading_asked(given, &how));
    CLI_TRY(open_context(given, TW_CPU, false, &s->context));
    const twi_expected expected = how.input == TWI_MATRIX_INPUT ? TWI_AN_ARRAY
                                  : how.input || how.header || how.columns[0] || how.has_no_comments
                                      ? TWI_A_GRAPH
                                      : TWI_ANYTHING;
    if (!twi_source_open(&s->source, given->operands[0], expected, given->files, &s->error) ||
        !(twi_holds_graph(s->source.format) || expected == TWI_A_GRAPH ? survey_graph(s, how)
                                                                       : survey_array(s)))
        return fail_with(&s->error);
    end_progress();
    (has(given, OPTION_JSON) ? print_json : print_text)(s);
    return EXIT_DONE;
}

static int run(const options *given) {
    survey s = {.given = given, .least = INFINITY, .most = -INFINITY};
    const int exit_status = show(&s);
    twi_source_close(&s.source);
    twi_array_free(&s.array);
    twi_array_free(&s.piece);
    tw_sparse_destroy(s.matrix);
    twi_named_graph_free(&s.graph);
    tw_context_destroy(s.context);
    return exit_status;
}

const command SHOW_COMMAND = {
    .name = "show",
    .operands = "FILE ",
    .summary = "Describe a file, and draw its pattern",
    .details =
        "Of a batch, the first matrix is drawn. A text with names, or a narrow table that\n"
        "starts with two columns of integers, is shown as an edge list unless --input says not.",
    .example = "tilework show stiffness.mtx.gz",
    .fewest_operands = 1,
    .most_operands = 1,
    .accepts = {OPTION_INPUT, OPTION_HEADER, OPTION_NO_HEADER, OPTION_COLUMNS, OPTION_NO_COMMENTS,
                OPTION_THREADS, OPTION_JSON},
    .run = run};
