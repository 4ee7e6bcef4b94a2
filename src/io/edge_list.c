/* The rows of a graph text: edges, or a matrix. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "io/graph_text.h"

typedef struct parser {
    twi_graph_text *text;
    twi_array *ends; /* its entries count the keys */
    int64_t capacity;
} parser;

static inline bool append(parser *p, int64_t key) {
    twi_array *ends = p->ends;
    const int64_t needed = (ends->entries + 1) * (int64_t)sizeof key;
    if (needed > p->capacity && !twi_array_grow(ends, &p->capacity, needed, INT64_MAX,
                                                p->text->reader->name, p->text->reader->error))
        return false;
    ((int64_t *)ends->data)[ends->entries++] = key;
    return true;
}

/* Returns the end of a plain integer of up to 18 digits, or NULL. */
static inline const char *take_digits(const char *first, int64_t *value) {
    const char *at = first;
    uint64_t sum = 0;
    for (unsigned digit; (digit = (unsigned)(*at - '0')) < 10; ++at)
        sum = 10 * sum + digit;
    *value = (int64_t)sum;
    return at == first || at - first > 18 || (*first == '0' && at > first + 1) ? NULL : at;
}

/* Takes a row of the usual kind at a glance, and returns the next, or NULL for any other. */
static inline const char *take_simple_row(const char *at, char separator, int64_t ends[2]) {
    at = take_digits(at, &ends[0]);
    at = at && *at == separator ? take_digits(at + 1, &ends[1]) : NULL;
    if (!at || (*at != separator && !twi_is_line_end(*at)))
        return NULL;
    while (!twi_is_line_end(*at))
        ++at;
    return at + 1 + (*at == '\r' && at[1] == '\n');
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
    if (twi_count_fields(row, text->separator) == 1)
        return TWI_REJECT_AT(text, row.begin, "'%s' has one name, but an edge needs two",
                             twi_span_excerpt(row).text);
    return TWI_REJECT_AT(text, row.begin,
                         "'%s' has no name in column %" PRId64 ", and an edge needs two names",
                         twi_span_excerpt(row).text, column + 1);
}

static bool take_names(const twi_graph_text *text, twi_span row, twi_field names[2]) {
    for (int end = 0; end < 2; ++end) {
        names[end] = twi_field_at(row, text->separator, text->columns[end]);
        if (twi_span_length(names[end].text) == 0)
            return reject_row(text, row, text->columns[end]);
    }
    return true;
}

static bool integer_of(twi_span name, int64_t *value) {
    return twi_is_plain_integer(name) && twi_parse_integer(name, value) == TWI_NUMBER;
}

/* Stops at the first name that is no 64-bit integer. */
static bool read_integers(parser *p, bool *are_all) {
    const twi_graph_text *text = p->text;
    const bool is_usual = text->columns[0] == 0 && text->columns[1] == 1;
    twi_field names[2];
    int64_t ends[2];
    for (twi_span rest = text->data, row; rest.begin < rest.end;) {
        const char *next = is_usual ? take_simple_row(rest.begin, text->separator, ends) : NULL;
        if (next)
            rest.begin = next;
        else if (!twi_take_row(&rest, &row))
            break;
        else if (!take_names(text, row, names))
            return false;
        else if (!integer_of(names[0].text, &ends[0]) || !integer_of(names[1].text, &ends[1]))
            return true;
        if (!append(p, ends[0]) || !append(p, ends[1]))
            return false;
    }
    *are_all = true;
    return true;
}

static bool append_name(parser *p, twi_field field) {
    const twi_span name = twi_unescape(field);
    if (twi_span_length(name) > TWI_LONGEST_NAME)
        return TWI_REJECT_AT(p->text, name.begin, "the name '%s' is longer than %d bytes",
                             twi_span_excerpt(name).text, TWI_LONGEST_NAME);
    return append(p, twi_text_key(p->text->all.begin, name));
}

static bool read_names(parser *p) {
    twi_field names[2];
    p->ends->entries = 0;
    for (twi_span rest = p->text->data, row; twi_take_row(&rest, &row);)
        if (!take_names(p->text, row, names) || !append_name(p, names[0]) ||
            !append_name(p, names[1]))
            return false;
    return true;
}

static bool number_nodes(const parser *p, bool are_integers) {
    const twi_graph_text *text = p->text;
    const twi_mentions mentions = {are_integers ? NULL : text->all.begin, p->ends->data,
                                   p->ends->entries};
    return twi_number_nodes(mentions, &text->loaded->names, text->reader->name,
                            text->reader->error);
}

static void warn_of_doubts(const twi_graph_text *text, const twi_array *ends, bool are_integers) {
    twi_named_graph *loaded = text->loaded;
    const int64_t *nodes = ends->data;
    int64_t at = 2;
    while (at < ends->entries && nodes[at] != nodes[0] && nodes[at] != nodes[1])
        ++at;
    twi_span rest = text->data, row;
    if (text->odd_row && !are_integers)
        snprintf(loaded->warning, sizeof loaded->warning,
                 "line %" PRId64 " has no %s, so the names of every line are split at spaces",
                 twi_line_of(text->all, text->odd_row), twi_separator_name(text->odd_separator));
    else if (at > 2 && at == ends->entries && !text->header.begin &&
             text->options.header == TWI_GUESS_HEADER && twi_take_row(&rest, &row))
        snprintf(loaded->warning, sizeof loaded->warning,
                 "line %" PRId64 ", '%s', is taken for an edge, but its names never recur; "
                 "--header or --no-header settles it",
                 twi_line_of(text->all, row.begin), twi_span_excerpt(row).text);
}

bool twi_read_edge_list(twi_graph_text *text, twi_array *ends) {
    parser p = {text, ends, 0};
    bool are_integers = false;
    if (!read_integers(&p, &are_integers) || (!are_integers && !read_names(&p)) ||
        !number_nodes(&p, are_integers))
        return false;
    warn_of_doubts(text, ends, are_integers);
    return true;
}

static bool read_matrix_row(parser *p, twi_span row, int64_t tail, int64_t *width) {
    const twi_graph_text *text = p->text;
    const char *start = row.begin;
    twi_field field;
    int64_t head = 0;
    if (text->has_labels)
        twi_take_field(&row, text->separator, &field);
    for (double value; twi_take_field(&row, text->separator, &field); ++head) {
        if (!twi_field_number(field.text, &value))
            return TWI_REJECT_AT(text, start, "'%s', in column %" PRId64 ", is not a number",
                                 twi_span_excerpt(field.text).text, head + 1);
        if (value != 0 && !(append(p, tail) && append(p, head)))
            return false;
    }
    *width = tail == 0 ? head : *width;
    return head == *width ||
           TWI_REJECT_AT(text, start, "this row has %" PRId64 " values, but the first has %" PRId64,
                         head, *width);
}

static bool apply_labels(twi_graph_text *text, twi_array *ends, twi_array *labels) {
    parser p = {text, labels, 0};
    twi_span header = text->header;
    twi_field field;
    bool are_integers = true;
    twi_take_field(&header, text->separator, &field);
    twi_span again = header;
    for (int64_t value = 0; are_integers && twi_take_field(&header, text->separator, &field);) {
        are_integers = integer_of(field.text, &value);
        if (!append(&p, value))
            return false;
    }
    for (labels->entries *= are_integers;
         !are_integers && twi_take_field(&again, text->separator, &field);)
        if (!append_name(&p, field))
            return false;
    if (!number_nodes(&p, are_integers))
        return false;
    for (int64_t at = 0, *nodes = ends->data; at < ends->entries; ++at)
        nodes[at] = ((const int64_t *)labels->data)[nodes[at]];
    return true;
}

bool twi_read_adjacency(twi_graph_text *text, twi_array *ends) {
    parser p = {text, ends, 0};
    int64_t rows = 0, width = 0;
    if (text->odd_row && text->odd_separator != '\t')
        return TWI_REJECT_AT(text, text->odd_row, "this row has no %s, but those above it have",
                             twi_separator_name(text->odd_separator));
    for (twi_span rest = text->data, row; twi_take_row(&rest, &row); ++rows)
        if (!read_matrix_row(&p, row, rows, &width))
            return false;
    if (rows == 0)
        return TWI_REJECT(text->reader, "the file is empty");
    if (rows != width)
        return TWI_REJECT(text->reader,
                          "a graph's matrix must be square, not (%" PRId64 ", %" PRId64 ")", rows,
                          width);
    text->loaded->names.count = rows;
    twi_array labels = {0};
    const bool ok = !text->has_labels || apply_labels(text, ends, &labels);
    twi_array_free(&labels);
    return ok;
}
