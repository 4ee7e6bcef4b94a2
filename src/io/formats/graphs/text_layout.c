/* Works out a graph text's separator, title, header and columns, and whether it is a matrix. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/numbers.h"
#include "io/formats/graphs/graph_text.h"
#include "io/text/complex_numerals.h"

enum { MOST_TITLES = 8, SAMPLE_ROWS = 1000, SAMPLE_BYTES = 1 << 20, MOST_SAMPLED_COLUMNS = 16 };

/* The usual names of the tails' and the heads' columns, less any "node", "name" or "id". */
static const char *const COLUMN_NAMES[2] = {
    " from source src origin start tail parent caller sender follower citing 1 ",
    " to target dst dest destination tgt end head child callee receiver recipient followee cited "
    "2 "};

const char *twi_separator_name(char separator) {
    return separator == '\t' ? "tab" : separator == ';' ? "semicolon" : "comma";
}

static bool ends_name(char c) { return twi_is_space(c) || c == ',' || c == ';' || c == '"'; }

/* Whether a name stands on its own in the first of the rows that follow another. */
static bool recurs(twi_span name, twi_span rest) {
    const size_t length = (size_t)twi_span_length(name);
    const char *end = rest.begin + twi_min(twi_span_length(rest) - 1, SAMPLE_BYTES);
    for (const char *at = rest.begin; length > 0 && at < end; ++at) {
        at = memmem(at, (size_t)(end - at), name.begin, length);
        if (!at || (ends_name(at[-1]) && ends_name(at[length])))
            return at;
    }
    return false;
}

static bool is_column_name(twi_span field, int end) {
    static const char *const AFFIXES[] = {"node", "vertex", "name", "id"};
    char word[32] = " ";
    size_t length = 1;
    for (const char *at = field.begin; at < field.end && length < sizeof word - 2; ++at)
        if (isalnum((unsigned char)*at) || (unsigned char)*at > 127)
            word[length++] = (char)tolower((unsigned char)*at);
    word[length] = ' ';
    for (int i = 0; i < TWI_COUNT_OF(AFFIXES); ++i) {
        char *affix = strstr(word, AFFIXES[i]);
        if (affix)
            memmove(affix, affix + strlen(AFFIXES[i]), strlen(affix) - strlen(AFFIXES[i]) + 1);
    }
    return !twi_is_number(field) && strstr(COLUMN_NAMES[end], word);
}

/* Names such as node1 and node2, or start and end, could be nodes too, and count only if they never
 * recur. */
bool twi_names_columns(twi_span row, twi_span rest, char separator, int64_t columns[2]) {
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
        if (!twi_is_number(twi_field_at(row, separator, column).text))
            return false;
    return rows > 0;
}

static bool is_text_above_numbers(twi_span row, twi_span rest, char separator) {
    bool is_above = false;
    twi_field field;
    for (int column = 0; column < MOST_SAMPLED_COLUMNS && twi_take_field(&row, separator, &field);
         ++column) {
        if (twi_is_number(field.text) || (column < 2 && recurs(field.text, rest)))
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
        (twi_is_number(first) && (!has_second || twi_is_number(second))))
        return false;
    return has_second || twi_line_of((twi_span){row.end, next.begin}, next.begin) > 2 ||
           twi_names_columns(next, after, separator, columns);
}

static twi_span after_titles(twi_span text, char separator) {
    twi_span rest = text, row;
    for (int titles = 0; titles < MOST_TITLES && twi_take_row(&rest, &row) &&
                         !has_two_values(row, separator) && is_title(row, rest, separator);
         ++titles)
        text = rest;
    return text;
}

static void find_separator(twi_graph_text *text, int64_t most_rows) {
    const twi_span top = twi_take_lone_counts(text);
    text->odd_row = NULL;
    for (const char *choice = "\t;,"; *choice; ++choice) {
        twi_span rest = text->data = after_titles(top, *choice), row;
        int64_t rows = 0;
        bool has_all = true;
        while (has_all && rows < most_rows && twi_take_row(&rest, &row))
            rows += has_all = twi_has_separator(row, *choice);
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
    text->data = after_titles(top, ' ');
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
    if (is_edge || twi_is_number(first) || recurs(first, rest))
        return false;
    for (int rows = 0; rows < MOST_TITLES && twi_take_row(&rest, &next); ++rows)
        if (twi_names_columns(next, rest, separator, columns))
            return true;
    return false;
}

static bool starts_empty(twi_span row, char separator) {
    return twi_span_length(twi_field_at(row, separator, 0).text) == 0;
}

static bool is_word(twi_span row, char separator, int64_t column) {
    const twi_span field = twi_field_at(row, separator, column).text;
    return twi_span_length(field) > 0 && !twi_is_number(field);
}

/* A header that is one field short may only have left out the weights. So an index must stand out:
 * by quotes, by starting to the left of the header, or by two columns of text after it. */
static bool stands_out(twi_span header, twi_span row, char separator) {
    return *row.begin == '"' || (*header.begin == ' ' && *row.begin != ' ') ||
           (is_word(row, separator, 1) && is_word(row, separator, 2));
}

/* Whether a row is a header that leaves a first column of integers without a name: by an empty
 * corner, as pandas and R's write.csv do, or by being one field short, as in R's write.table. */
static bool is_above_index(twi_span header, twi_span rest, char separator) {
    const bool is_short = !starts_empty(header, separator);
    const int64_t width = twi_count_fields(header, separator) + is_short;
    const twi_field first = twi_field_at(header, separator, 0);
    twi_span last = {header.end, header.end};
    int rows = 0;
    if (width < 3 ||
        (is_short && ((!first.is_quoted && twi_is_number(first.text)) || recurs(first.text, rest))))
        return false;
    for (twi_span row; rows < SAMPLE_ROWS && twi_take_row(&rest, &row); ++rows) {
        const twi_span index = twi_field_at(row, separator, 0).text;
        if (!twi_is_plain_integer(index) ||
            (is_short && (twi_count_fields(row, separator) != width ||
                          twi_spans_equal(index, last) || !stands_out(header, row, separator))))
            return false;
        last = index;
    }
    return rows > 0;
}

/* Returns whether the header has the usual names. */
static bool find_header(twi_graph_text *text) {
    const twi_header asked = text->options.header;
    twi_span rest = text->data, row;
    for (int titles = 0;
         asked != TWI_NO_HEADER && titles < MOST_TITLES && twi_take_row(&rest, &row); ++titles) {
        int64_t columns[2] = {0};
        const bool is_named = twi_names_columns(row, rest, text->separator, columns);
        text->has_index = is_above_index(row, rest, text->separator);
        const bool is_short = text->has_index && !starts_empty(row, text->separator);
        for (int end = 0; end < 2; ++end)
            text->columns[end] = is_named ? columns[end] + is_short : end + text->has_index;
        if (is_named || text->has_index || asked == TWI_HAS_HEADER ||
            is_text_above_numbers(row, rest, text->separator)) {
            text->header = row;
            text->data = rest;
            return is_named;
        }
        if (is_heading(row, rest, text->separator))
            continue;
        /* Only prose is skipped: in a file with a separator, a row of single words is an edge. */
        const bool is_prose = twi_count_fields(row, ' ') > 2 || text->separator == ' ';
        if (!is_prose || !is_title(row, rest, ' '))
            break;
    }
    return false;
}

/* Whether there are that many rows, each of that many numbers after any index. With `labels`, the
 * index must be those. */
static bool is_square(twi_span rest, char separator, int64_t width, bool has_index,
                      twi_span labels) {
    int64_t rows = 0;
    twi_field field = {0}, label;
    for (twi_span row; rows <= width && twi_take_row(&rest, &row); ++rows) {
        if (has_index)
            twi_take_field(&row, separator, &field);
        if (labels.begin && !(twi_take_field(&labels, separator, &label) &&
                              twi_spans_equal(label.text, field.text)))
            return false;
        int64_t values = 0;
        while (twi_take_field(&row, separator, &field))
            values +=
                twi_is_number(field.text) || twi_is_complex_numeral(field.text) ? 1 : width + 1;
        if (values != width)
            return false;
    }
    return rows == width;
}

/* Whether the first row has the same names as the first column, after any corner. */
static bool find_labels(twi_graph_text *text, twi_span rest) {
    twi_span header, row;
    twi_field first;
    if (!twi_take_row(&rest, &header) || !twi_take_row(&(twi_span){rest.begin, rest.end}, &row))
        return false;
    const int64_t width = twi_count_fields(row, text->separator) - 1;
    twi_span labels = header;
    twi_take_field(&labels, text->separator, &first);
    if (twi_count_fields(header, text->separator) == width &&
        (first.is_quoted || !twi_is_number(first.text)))
        labels = header;
    if (width < 2 || !is_square(rest, text->separator, width, true, labels))
        return false;
    text->is_matrix = text->has_index = true;
    text->labels = labels;
    text->header = header;
    text->data = rest;
    return true;
}

static bool has_only_bits(twi_span text) {
    while (text.begin < text.end && (*text.begin < '2' || *text.begin > '9'))
        ++text.begin;
    return text.begin == text.end;
}

/* The size of a square table of numbers three or more wide, or 0. A first row may give its sizes,
 * unless it could as well count three nodes and three edges with weights. */
static int64_t square_size(const twi_graph_text *text, twi_span *table) {
    twi_span rest = *table = text->data, row;
    int64_t size = 0, second = 0;
    twi_take_row(&rest, &row);
    const int64_t width = twi_count_fields(row, text->separator) - text->has_index;
    if (width == 2 && !text->header.begin &&
        twi_integer_name(twi_field_at(row, text->separator, 0).text, &size) &&
        twi_integer_name(twi_field_at(row, text->separator, 1).text, &second) && size == second &&
        size <= INT32_MAX && (size > 3 || text->is_matrix || has_only_bits(rest)))
        *table = rest;
    else
        size = width;
    return size >= 3 && is_square(*table, text->separator, size, text->has_index, (twi_span){0})
               ? size
               : 0;
}

static bool choose_content(twi_graph_text *text, twi_span with_header) {
    const twi_graph_options *options = &text->options;
    twi_span rest = text->data, row;
    text->is_matrix = options->input == TWI_MATRIX_INPUT;
    if (options->input == TWI_EDGE_INPUT || options->columns[0] || !twi_take_row(&rest, &row) ||
        (text->has_column_names && !text->is_matrix))
        return true;
    const int64_t size = square_size(text, &rest);
    if ((size == 0 || text->has_index) && find_labels(text, with_header))
        return true;
    text->data = size ? rest : text->data;
    return text->is_matrix || size == 0 ||
           TWI_REJECT(text->reader,
                      "a square table of numbers, %" PRId64
                      " wide, could be a matrix or a list of edges; say which with --input matrix "
                      "or --input edges",
                      size);
}

static void describe(const twi_graph_text *text) {
    twi_span top = {text->all.begin, text->header.begin ? text->header.begin : text->data.begin};
    twi_span row;
    for (int rows = 0; twi_take_row(&top, &row); ++rows)
        if (rows >= text->lone_counts)
            twi_give_notice(text, row, "a title");
    char role[96] = "a header";
    if (!text->is_matrix && (text->columns[0] != 0 || text->columns[1] != 1))
        snprintf(role, sizeof role, "a header; edges go from column %" PRId64 " to column %" PRId64,
                 text->columns[0] + 1, text->columns[1] + 1);
    if (text->header.begin)
        twi_give_notice(text, text->header, text->labels.begin ? "the header of a matrix" : role);
}

bool twi_find_layout(twi_graph_text *text, bool is_thorough) {
    text->columns[0] = 0;
    text->columns[1] = 1;
    text->header = text->labels = (twi_span){0};
    text->has_index = false;
    *text->loaded->notices = '\0';
    find_separator(text, is_thorough ? INT64_MAX : SAMPLE_ROWS);
    const twi_span with_header = text->data;
    text->has_column_names = find_header(text);
    for (int end = 0; end < 2 && text->options.columns[0]; ++end)
        text->columns[end] = text->options.columns[end] - 1;
    if (!choose_content(text, with_header))
        return false;
    describe(text);
    return true;
}
