/* A graph's matrix as a table of text, with or without the nodes' names along its sides. */
#include <inttypes.h>

#include "io/formats/graphs/graph_text.h"
#include "io/text/complex_numerals.h"

/* Appends an edge for each value that is not zero, as two int32. */
static bool read_row(twi_graph_text *text, twi_span row, int32_t tail, twi_array *edges,
                     int64_t *capacity, int64_t *width) {
    const char *start = row.begin;
    twi_field field;
    int32_t head = 0;
    if (text->has_index)
        twi_take_field(&row, text->separator, &field);
    for (double value; head < INT32_MAX && twi_take_field(&row, text->separator, &field); ++head) {
        if (!twi_any_numeral(field.text, &value))
            return TWI_REJECT_AT(text, start, "'%s', in column %d, is %s",
                                 twi_span_excerpt(field.text).text, head + 1,
                                 twi_instead_of_real(field.text));
        if (value == 0)
            continue;
        if (!twi_array_grow(edges, capacity, 8 * (edges->entries + 1), INT64_MAX,
                            text->reader->input.name, text->reader->input.error))
            return false;
        int32_t *edge = (int32_t *)edges->data + 2 * edges->entries++;
        edge[0] = tail;
        edge[1] = head;
    }
    *width = tail == 0 ? head : *width;
    return head == *width ||
           TWI_REJECT_AT(text, start, "this row has %d values, but the first has %" PRId64, head,
                         *width);
}

static bool read_rows(twi_graph_text *text, twi_array *edges) {
    int64_t rows = 0, width = 0, capacity = 0;
    if (text->odd_row && text->odd_separator != '\t')
        return TWI_REJECT_AT(text, text->odd_row, "this row has no %s, but those above it have",
                             twi_separator_name(text->odd_separator));
    for (twi_span rest = text->data, row; twi_take_row(&rest, &row); ++rows)
        if (!read_row(text, row, (int32_t)rows, edges, &capacity, &width))
            return false;
    text->loaded->names.count = rows;
    if (rows == 0)
        return TWI_REJECT(text->reader, "the file is empty");
    return rows == width ||
           TWI_REJECT(text->reader,
                      "a graph's matrix must be square, not (%" PRId64 ", %" PRId64 ")", rows,
                      width);
}

static bool apply_labels(twi_graph_text *text, twi_array *edges) {
    const int64_t count = text->loaded->names.count;
    bool are_integers = true;
    twi_field field;
    if (!twi_reserve_ends(text, count, true))
        return false;
    for (int pass = 0; pass < 2; ++pass) {
        twi_span header = text->labels;
        for (int64_t at = 0, value = 0;
             at < count && twi_take_field(&header, text->separator, &field); ++at)
            if (pass == 0) {
                are_integers &= twi_integer_name(field.text, &value);
                twi_set_key(text->ends, at, value);
            } else if (!are_integers && !twi_mention(text, at, field)) {
                return false;
            }
    }
    text->ends.count = count;
    if (!twi_number_ends(text))
        return false;
    int32_t *ends = edges->data;
    for (int64_t at = 0; at < 2 * edges->entries; ++at)
        ends[at] = (int32_t)text->ends.lows[ends[at]];
    return true;
}

bool twi_read_adjacency(twi_graph_text *text) {
    twi_array edges = {0};
    const bool ok = read_rows(text, &edges) &&
                    (!text->labels.begin || apply_labels(text, &edges)) &&
                    twi_reserve_ends(text, edges.entries, false);
    for (int64_t at = 0; ok && at < 2 * edges.entries; ++at)
        text->ends.lows[at % 2 * edges.entries + at / 2] = ((const uint32_t *)edges.data)[at];
    twi_array_free(&edges);
    return ok;
}
