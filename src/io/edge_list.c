/* An edge list with any names, and what is said about one that is damaged or doubtful. */
#include <inttypes.h>
#include <stdio.h>

#include "io/graph_text.h"

static bool reject_unclosed(const twi_graph_text *text, twi_span row, twi_span name) {
    return TWI_REJECT_AT(text, row.begin,
                         "the quote in '%s' is not closed on its line, and a name cannot hold a "
                         "line end",
                         twi_span_excerpt(name).text);
}

static bool reject_row(const twi_graph_text *text, twi_span row, int64_t column) {
    if (text->odd_row && twi_span_find(row, text->odd_separator)) {
        twi_span rest = {text->odd_row, text->all.end};
        twi_take_row(&rest, &row);
        if (twi_count_fields(row, ' ') > 1)
            return TWI_REJECT_AT(text, row.begin, "'%s' has one name, with no %s before another",
                                 twi_span_excerpt(row).text,
                                 twi_separator_name(text->odd_separator));
    }
    if (twi_field_at(row, text->separator, 0).is_unclosed)
        return reject_unclosed(text, row, row);
    if (twi_count_fields(row, text->separator) == 1)
        return TWI_REJECT_AT(text, row.begin, "'%s' has one name, but an edge needs two",
                             twi_span_excerpt(row).text);
    return TWI_REJECT_AT(text, row.begin,
                         "'%s' has no name in column %" PRId64 ", and an edge needs two names",
                         twi_span_excerpt(row).text, column + 1);
}

static bool read_names(twi_graph_text *text) {
    const int64_t room = twi_line_of(text->data, text->data.end);
    int64_t edges = 0;
    if (!twi_reserve_ends(text, room, true))
        return false;
    for (twi_span rest = text->data, row; twi_take_row(&rest, &row); ++edges) {
        twi_field names[2];
        for (int end = 0; end < 2; ++end) {
            names[end] = twi_field_at(row, text->separator, text->columns[end]);
            if (twi_span_length(names[end].text) == 0)
                return reject_row(text, row, text->columns[end]);
            if (names[end].is_unclosed && text->separator != '\t')
                return reject_unclosed(text, row, names[end].text);
        }
        if (!twi_mention(text, edges, names[0]) || !twi_mention(text, room + edges, names[1]))
            return false;
    }
    twi_move_keys(text->ends, edges, room, edges);
    text->ends.count = 2 * edges;
    return true;
}

static void warn_of_doubts(const twi_graph_text *text) {
    twi_named_graph *loaded = text->loaded;
    const int64_t edges = text->ends.count / 2;
    const uint32_t *tails = text->ends.lows, *heads = tails + edges;
    int64_t edge = 1;
    while (edge < edges && tails[edge] != *tails && tails[edge] != *heads &&
           heads[edge] != *tails && heads[edge] != *heads)
        ++edge;
    twi_span rest = text->data, row;
    if (text->odd_row && text->ends.text)
        snprintf(loaded->warning, sizeof loaded->warning,
                 "line %" PRId64 " has no %s, so the names of every line are split at spaces",
                 twi_line_of(text->all, text->odd_row), twi_separator_name(text->odd_separator));
    else if (edge > 1 && edge == edges && !text->header.begin &&
             text->options.header == TWI_GUESS_HEADER && twi_take_row(&rest, &row))
        snprintf(loaded->warning, sizeof loaded->warning,
                 "line %" PRId64 ", '%s', is taken for an edge, but its names never recur; "
                 "--header or --no-header settles it",
                 twi_line_of(text->all, row.begin), twi_span_excerpt(row).text);
}

/* Rows that all give two integers have borne out a separator that was found in a sample. */
bool twi_read_edge_list(twi_graph_text *text) {
    const char sampled = text->separator;
    bool are_integers = false;
    if (!twi_read_integer_rows(text, &are_integers) ||
        (!are_integers && !twi_find_layout(text, true)) ||
        (text->separator != sampled && !twi_read_integer_rows(text, &are_integers)) ||
        (!are_integers && !read_names(text)) || !twi_number_ends(text))
        return false;
    warn_of_doubts(text);
    return true;
}
