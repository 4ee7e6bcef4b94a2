/* Reads a graph from text, or from a matrix in any format. */
#include "io/formats/graphs/graph.h"

#include <string.h>

#include "io/formats/formats.h"
#include "io/formats/graphs/graph_text.h"
#include "io/formats/sparse.h"

/* Each Boolean takes the place of a part of its own element, or of an earlier one. */
static void mark_non_zeros(twi_array *array) {
    const int64_t count = array->type.size > 1 ? twi_array_count(array, 2) : 0;
    for (int64_t at = 0; at < count; ++at)
        ((uint8_t *)array->data)[at] = twi_array_get_scalar(array, at) != 0;
    array->type = (twi_type){'b', 1};
}

static bool from_matrix(const twi_reader *reader, twi_array *array, tw_context *context,
                        twi_named_graph *loaded) {
    if (array->rank == 3 && array->shape[0] == 1) { /* batch text has no other way to hold one */
        memmove(array->shape, array->shape + 1, 2 * sizeof *array->shape);
        array->rank = 2;
    }
    if (array->rank != 2 || array->shape[0] != array->shape[1])
        return TWI_RAISE(reader->input.error, TWI_BAD_INPUT,
                         "%s: a graph's matrix must be square, not %s", reader->input.name,
                         twi_array_shape(array).text);
    const bool is_from_one =
        loaded->format == TWI_MATRIX_MARKET || (loaded->format == TWI_OCTAVE && array->sparse);
    loaded->names = (twi_names){.count = array->shape[0], .first = is_from_one};
    if (!array->sparse) {
        mark_non_zeros(array);
        return twi_succeeded(tw_graph_from_dense(context, twi_view_of(array), &loaded->graph),
                             context, reader->input.name, reader->input.error);
    }
    tw_sparse *matrix = NULL;
    const bool ok = twi_array_to_sparse_pattern(array, context, reader->input.name, &matrix,
                                                reader->input.error) &&
                    twi_succeeded(tw_graph_from_sparse(context, matrix, &loaded->graph), context,
                                  reader->input.name, reader->input.error);
    tw_sparse_destroy(matrix);
    return ok;
}

static bool asks_for_rows(twi_graph_options options) {
    return options.input > TWI_MATRIX_INPUT || options.header || options.columns[0];
}

static bool read_matrix(twi_source *source, twi_graph_options options, tw_context *context,
                        twi_named_graph *loaded) {
    if (asks_for_rows(options))
        return TWI_REJECT(&source->reader, "the file holds a matrix, not a list of edges with "
                                           "columns or a header");
    twi_array array;
    const bool ok = twi_source_begin(source,
                                     (twi_load_options){.content = TWI_MATRICES,
                                                        .float_size = sizeof(double),
                                                        .keeps_blocks = true},
                                     &array) &&
                    twi_source_finish(source, &array) &&
                    from_matrix(&source->reader, &array, context, loaded);
    twi_array_free(&array);
    return ok;
}

bool twi_read_graph(twi_source *source, twi_graph_options options, tw_context *context,
                    twi_named_graph *loaded) {
    if (source->format == TWI_OCTAVE && options.input != TWI_MATRIX_INPUT &&
        twi_octave_may_list_edges(twi_reader_all(&source->reader), asks_for_rows(options)))
        source->format = TWI_EDGES;
    *loaded = (twi_named_graph){.format = source->format};
    twi_graph_text text = {
        .context = context, .reader = &source->reader, .options = options, .loaded = loaded};
    return twi_holds_graph(source->format) ? twi_read_graph_text(&text)
                                           : read_matrix(source, options, context, loaded);
}

bool twi_load_graph(const char *path, twi_graph_options options, twi_client *client,
                    tw_context *context, twi_named_graph *loaded, twi_error *error) {
    twi_source source;
    *loaded = (twi_named_graph){0};
    const bool ok = twi_source_open(&source, path, TWI_A_GRAPH, client, error) &&
                    twi_read_graph(&source, options, context, loaded);
    twi_source_close(&source);
    return ok;
}

void twi_named_graph_free(twi_named_graph *loaded) {
    tw_graph_destroy(loaded->graph);
    twi_names_free(&loaded->names);
}
