/* A graph as text: how its rows are laid out, and the readers of what they hold. */
#ifndef TW_IO_GRAPH_TEXT_H
#define TW_IO_GRAPH_TEXT_H

#include "io/graph.h"

typedef struct twi_graph_text {
    tw_context *context;
    twi_reader *reader;
    twi_span all;   /* it ends with a line end, and may be written */
    bool is_legacy; /* it was not UTF-8 */
    twi_graph_options options;
    twi_named_graph *loaded;

    twi_span data, header; /* what follows any title and header; the header, or nothing */
    char separator;
    int64_t columns[2];  /* from 0 */
    const char *odd_row; /* the first that lacks a separator which those before it have */
    char odd_separator;
    bool is_matrix, has_labels; /* a matrix's labels are its header and its first column */

    twi_mentions ends; /* every edge's tail, and then every edge's head */
} twi_graph_text;

/* Rejects the file, blaming the line that `at` is on. */
#define TWI_REJECT_AT(text, at, ...)                                                               \
    ((text)->reader->line = twi_line_of((text)->all, at), TWI_REJECT((text)->reader, __VA_ARGS__))

/* graph_text.c. The first does the whole job. */
bool twi_read_graph_text(twi_graph_text *text);
bool twi_reserve_ends(twi_graph_text *text, int64_t edges, bool is_wide);
bool twi_mention(twi_graph_text *text, int64_t at, twi_field field);
void twi_move_keys(twi_mentions ends, int64_t to, int64_t from, int64_t count);
bool twi_number_ends(twi_graph_text *text);

/* text_layout.c. Unless it `is_thorough`, the separator is only known to be in the first rows. */
bool twi_find_layout(twi_graph_text *text, bool is_thorough);
const char *twi_separator_name(char separator);

/* integer_rows.c. The ends are worth nothing unless the rows `are_all` integers. */
bool twi_read_integer_rows(twi_graph_text *text, bool *are_all);
bool twi_integer_name(twi_span name, int64_t *value);

/* edge_list.c and adjacency.c. Both leave nodes in the ends. */
bool twi_read_edge_list(twi_graph_text *text);
bool twi_read_adjacency(twi_graph_text *text);

#endif
