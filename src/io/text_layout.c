/* Works out a graph text's separator, title, header and columns, and whether it is a matrix. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/numbers.h"
#include "io/graph_text.h"

enum { MOST_TITLES = 8, SAMPLE_ROWS = 1000, SAMPLE_BYTES = 1 << 20, MOST_SAMPLED_COLUMNS = 16 };

/* The usual names of the tails' and the heads' columns, less any "node", "name" or "id". */
static const char *const COLUMN_NAMES[2] = {
    " from source src origin start tail parent caller sender follower citing 1 ",
    " to target dst dest destination tgt end head child callee receiver recipient followee cited "
    "2 "};

const char *twi_separator_name(char separator) {
    return separator == '\t' ? "tab" : separator == ';' ? "semicolon" : "comma";
}

static bool is_number(twi_span text) {
    double value;
    return twi_any_numeral(text, &value) && !isalpha((unsigned char)text.end[-1]);
}

static bool is_delimiter(char c) { return twi_is_space(c) || c == ',' || c == ';' || c == '"'; }

/* Whether a name stands on its own in the first of the rows that follow another. */
static bool recurs(twi_span name, twi_span rest) {
    const size_t length = (size_t)twi_span_length(name);
    const char *end = rest.begin + twi_min(twi_span_length(rest) - 1, SAMPLE_BYTES);
    for (const char *at = rest.begin; length > 0 && at < end; ++at) {
        at = memmem(at, (size_t)(end - at), name.begin, length);
        if (!at || (is_delimiter(at[-1]) && is_delimiter(at[length])))
            return at;
    }
    return false;
}

static bool is_column_name(twi_span field, int end) {
    static const char *const AFFIXES[] = {"node", "vertex", "name", "id"};
    char word[32] = " ";
    size_t length = 1;
    for (const char *at = field.begin; at < field.end && length < sizeof word - 2; ++at)
        if (isalnum((unsigned char)*at) || *at < 0)
            word[length++] = (char)tolower((unsigned char)*at);
    word[length] = ' ';
    for (int i = 0; i < TWI_COUNT_OF(AFFIXES); ++i) {
        char *affix = strstr(word, AFFIXES[i]);
        if (affix)
            memmove(affix, affix + strlen(AFFIXES[i]), strlen(affix) - strlen(AFFIXES[i]) + 1);
    }
    return !is_number(field) && strstr(COLUMN_NAMES[end], word);
}

/* Whether a row names a column of tails and one of heads, and which. Names such as node1 and
 * node2, or start and end, could be nodes too, and count only if they never recur. */
static bool has_column_names(twi_span row, twi_span rest, char separator, int64_t columns[2]) {
    twi_span names[2] = {0};
    twi_field field;
    for (int64_t column = 0; twi_take_field(&row, separator, &field); ++column)
        for (int end = 0; end < 2; ++end)
            if (!names[end].begin && is_column_name(field.text, end)) {
                names[end] = field.text;
                columns[end] = column;
            }
    if (!names[0].begin || !names[1].begin)
        return false;
    static const char *const SURE[] = {"from", "source", "src", "origin"};
    for (int i = 0; i < TWI_COUNT_OF(SURE); ++i)
        if (twi_span_is(names[0], SURE[i]))
            return true;
    return !recurs(names[0], rest) && !recurs(names[1], rest);
}

static bool has_only_numbers(twi_span rest, char separator, int64_t column) {
    twi_span row;
    int rows = 0;
    for (; rows < SAMPLE_ROWS && twi_take_row(&rest, &row); ++rows)
        if (!is_number(twi_field_at(row, separator, column).text))
            return false;
    return rows > 0;
}

static bool is_text_above_numbers(twi_span row, twi_span rest, char separator) {
    bool is_above = false;
    twi_field field;
    for (int column = 0; column < MOST_SAMPLED_COLUMNS && twi_take_field(&row, separator, &field);
         ++column) {
        if (is_number(field.text) || (column < 2 && recurs(field.text, rest)))
            return false;
        is_above |= twi_span_length(field.text) > 0 && has_only_numbers(rest, separator, column);
    }
    return is_above;
}

static bool has_two_values(twi_span row, char separator) {
    int values = 0;
    for (twi_field field; values < 2 && twi_take_field(&row, separator, &field);)
        values += twi_span_length(field.text) > 0;
    return values == 2;
}

/* Whether a row at the top is no damaged edge. One word must have a gap or a header after it. */
static bool is_title(twi_span row, twi_span rest, char separator) {
    twi_span words = twi_field_at(row, separator, 0).text, first, second, next, after = rest;
    int64_t columns[2];
    words = separator == ' ' ? row : words;
    twi_span_word(&words, &first);
    const bool has_second = twi_span_word(&words, &second);
    if (!twi_take_row(&after, &next) || recurs(first, rest) ||
        (is_number(first) && (!has_second || is_number(second))))
        return false;
    return has_second || twi_line_of((twi_span){row.end, next.begin}, next.begin) > 2 ||
           has_column_names(next, after, separator, columns);
}

static twi_span after_titles(twi_span text, char separator) {
    twi_span rest = text, row;
    for (int titles = 0; titles < MOST_TITLES && twi_take_row(&rest, &row) &&
                         !has_two_values(row, separator) && is_title(row, rest, separator);
         ++titles)
        text = rest;
    return text;
}

static bool has_separator(twi_span row, char separator) {
    for (const char *at = row.begin; at < row.end; ++at) {
        if (*at == '"' || (at == row.begin && *at == '\t'))
            return twi_count_fields(separator == '\t' ? twi_span_trim(row) : row, separator) > 1 ||
                   (separator == '\t' && twi_count_fields(row, separator) > 2);
        if (*at == separator)
            return true;
    }
    return false;
}

static void find_separator(twi_graph_text *text, int64_t most_rows) {
    text->odd_row = NULL;
    for (const char *choice = "\t;,"; *choice; ++choice) {
        twi_span rest = text->data = after_titles(text->all, *choice), row;
        int64_t rows = 0;
        bool has_all = true;
        while (has_all && rows < most_rows && twi_take_row(&rest, &row))
            rows += has_all = has_separator(row, *choice);
        text->separator = *choice;
        if (has_all) {
            text->odd_row = NULL;
            return;
        }
        if (rows > 0 && !text->odd_row) {
            text->odd_row = row.begin;
            text->odd_separator = *choice;
        }
    }
    text->separator = ' ';
    text->data = after_titles(text->all, ' ');
}

/* Whether a row is of details or of group names, above a header with the usual names. An edge has
 * two names, the first without a colon, and no blank row follows it. */
static bool is_heading(twi_span row, twi_span rest, char separator) {
    const twi_span first = twi_field_at(row, separator, 0).text;
    twi_span after = rest, next;
    int64_t columns[2];
    if (!twi_take_row(&after, &next))
        return false;
    const bool is_edge = twi_span_length(first) > 0 && first.end[-1] != ':' &&
                         twi_span_length(twi_field_at(row, separator, 1).text) > 0 &&
                         twi_line_of((twi_span){row.end, next.begin}, next.begin) <= 2;
    if (is_edge || is_number(first) || recurs(first, rest))
        return false;
    for (int rows = 0; rows < MOST_TITLES && twi_take_row(&rest, &next); ++rows)
        if (has_column_names(next, rest, separator, columns))
            return true;
    return false;
}

/* Returns whether the header has the usual names. */
static bool find_header(twi_graph_text *text) {
    const twi_header asked = text->options.header;
    twi_span rest = text->data, row;
    for (int titles = 0;
         asked != TWI_NO_HEADER && titles < MOST_TITLES && twi_take_row(&rest, &row); ++titles) {
        int64_t columns[2] = {0};
        const bool is_named = has_column_names(row, rest, text->separator, columns);
        if (is_named)
            memcpy(text->columns, columns, sizeof columns);
        if (is_named || asked == TWI_HAS_HEADER ||
            is_text_above_numbers(row, rest, text->separator)) {
            text->header = row;
            text->data = rest;
            return is_named;
        }
        if (is_heading(row, rest, text->separator))
            continue;
        /* Only prose is passed over: in a file with a separator, a row of single words is an edge.
         */
        const bool is_prose = twi_count_fields(row, ' ') > 2 || text->separator == ' ';
        if (!is_prose || !is_title(row, rest, ' '))
            break;
    }
    return false;
}

/* Whether there are that many rows, each of that many numbers after any label. */
static bool is_square(twi_span rest, char separator, int64_t width, twi_span labels) {
    int64_t rows = 0;
    twi_field field, label;
    if (labels.begin)
        twi_take_field(&labels, separator, &label);
    for (twi_span row; rows <= width && twi_take_row(&rest, &row); ++rows) {
        if (labels.begin &&
            !(twi_take_field(&labels, separator, &label) &&
              twi_take_field(&row, separator, &field) && twi_spans_equal(label.text, field.text)))
            return false;
        int64_t values = 0;
        while (twi_take_field(&row, separator, &field))
            values += is_number(field.text) ? 1 : width + 1;
        if (values != width)
            return false;
    }
    return rows == width;
}

static bool choose_content(twi_graph_text *text, twi_span with_header, bool is_named) {
    const twi_graph_options *options = &text->options;
    twi_span rest = text->data, row;
    text->is_matrix = options->input == TWI_MATRIX_INPUT;
    if (options->input == TWI_EDGE_INPUT || options->columns[0] || !twi_take_row(&rest, &row) ||
        (is_named && !text->is_matrix))
        return true;
    const int64_t width = twi_count_fields(row, text->separator);
    if (width >= 3 && is_square(text->data, text->separator, width, (twi_span){0}))
        return text->is_matrix ||
               TWI_REJECT(text->reader,
                          "a square table of numbers, %" PRId64
                          " wide, could be a matrix or a list "
                          "of edges; say which with --input matrix or --input edges",
                          width);
    twi_take_row(&with_header, &row);
    if (width >= 3 && is_square(with_header, text->separator, width - 1, row)) {
        text->is_matrix = text->has_labels = true;
        text->header = row;
        text->data = with_header;
    }
    return true;
}

static void give_notice(const twi_graph_text *text, twi_span row, const char *role) {
    char *notices = text->loaded->notices;
    snprintf(notices + strlen(notices), sizeof text->loaded->notices - strlen(notices),
             "line %" PRId64 ", '%s', is taken for %s\n", twi_line_of(text->all, row.begin),
             twi_span_excerpt(row).text, role);
}

static void describe(const twi_graph_text *text) {
    twi_span top = {text->all.begin, text->header.begin ? text->header.begin : text->data.begin};
    for (twi_span row; twi_take_row(&top, &row);)
        give_notice(text, row, "a title");
    char role[96] = "a header";
    if (!text->is_matrix && (text->columns[0] != 0 || text->columns[1] != 1))
        snprintf(role, sizeof role, "a header; edges go from column %" PRId64 " to column %" PRId64,
                 text->columns[0] + 1, text->columns[1] + 1);
    if (text->header.begin)
        give_notice(text, text->header, text->has_labels ? "the header of a matrix" : role);
}

bool twi_find_layout(twi_graph_text *text, bool is_thorough) {
    text->columns[0] = 0;
    text->columns[1] = 1;
    text->header = (twi_span){0};
    text->has_labels = false;
    *text->loaded->notices = '\0';
    find_separator(text, is_thorough ? INT64_MAX : SAMPLE_ROWS);
    const twi_span with_header = text->data;
    const bool is_named = find_header(text);
    for (int end = 0; end < 2 && text->options.columns[0]; ++end)
        text->columns[end] = text->options.columns[end] - 1;
    if (!choose_content(text, with_header, is_named))
        return false;
    describe(text);
    return true;
}
