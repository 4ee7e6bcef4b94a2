/* A graph as text: how its rows are laid out, and the readers of what they hold. */
#ifndef TW_IO_GRAPH_TEXT_H
#define TW_IO_GRAPH_TEXT_H

#include "io/graph.h"

typedef struct twi_graph_text {
    twi_reader *reader;
    twi_span all; /* it ends with a line end, and may be written */
    twi_graph_options options;
    twi_named_graph *loaded;

    twi_span data, header; /* what follows any title and header; the header, or nothing */
    char separator;
    int64_t columns[2];  /* from 0 */
    const char *odd_row; /* the first that lacks a separator which those before it have */
    char odd_separator;
    bool is_matrix, has_labels; /* a matrix's labels are its header and its first column */
} twi_graph_text;

/* Rejects the file, blaming the line that `at` is on. */
#define TWI_REJECT_AT(text, at, ...)                                                               \
    ((text)->reader->line = twi_line_of((text)->all, at), TWI_REJECT((text)->reader, __VA_ARGS__))

/* text_layout.c */
bool twi_find_layout(twi_graph_text *text);
const char *twi_separator_name(char separator);

/* edge_list.c. Both number the nodes, and list each edge's tail and then its head as int64. */
bool twi_read_edge_list(twi_graph_text *text, twi_array *ends);
bool twi_read_adjacency(twi_graph_text *text, twi_array *ends);

#endif
