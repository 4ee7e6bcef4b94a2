/* Reads CSV and TSV: one dense matrix with a row on each line. One column is a vector. */
#include <inttypes.h>

#include "io/fields.h"
#include "io/formats.h"
#include "io/number_rows.h"
#include "io/numerals.h"

enum { SAMPLE_ROWS = 100 };

typedef struct table {
    twi_reader *reader;
    twi_span data, header; /* what follows any title; the last row before it, or nothing */
    const char *counted;   /* the reader's line is that of this place */
    char separator;
    int64_t margin; /* empty columns on the left */
    bool has_labels;
    twi_notation notation;
    twi_array *array;
    int64_t capacity, count, rows, cols;
} table;

static void move_to(table *t, twi_span row) {
    t->reader->line += twi_line_of((twi_span){t->counted, row.begin}, row.begin) - 1;
    t->counted = row.begin;
}

static bool is_number(twi_span text) {
    double value;
    return twi_any_numeral(text, &value);
}

/* Titles say nothing about it, and so only rows of numbers are asked, or else the last row. */
static char find_separator(twi_span text) {
    twi_span row = {0}, last = {0};
    for (int rows = 0, numeric = 0; rows < SAMPLE_ROWS; ++rows) {
        if (!twi_take_row(&text, &row))
            return numeric ? ' ' : twi_separator_of(last);
        const bool is_numeric = twi_count_numbers(last = row) > 0;
        numeric += is_numeric;
        if (is_numeric && twi_separator_of(row) != ' ')
            return twi_separator_of(row);
    }
    return twi_separator_of(last);
}

static int64_t margin_of(twi_span row, char separator) {
    int64_t margin = 0;
    for (twi_field field; twi_take_field(&row, separator, &field); ++margin)
        if (twi_span_length(field.text) > 0)
            break;
    return margin;
}

/* A row with numbers could be damaged data, and needs more to show for it. */
static bool is_title(const table *t, twi_span row, twi_span rest) {
    const twi_span first = twi_field_at(row, t->separator, margin_of(row, t->separator)).text;
    int64_t numbers = 0, words = 0;
    twi_span fields = row, next;
    for (twi_field field; twi_take_field(&fields, t->separator, &field);) {
        const bool is_value = is_number(field.text) || twi_is_placeholder(field.text);
        numbers += is_value;
        words += !is_value && twi_span_length(field.text) > 0;
    }
    if (words == 0 || !twi_has_prose(row) || !twi_take_row(&rest, &next))
        return false;
    const bool has_gap = twi_line_of((twi_span){row.end, next.begin}, next.begin) > 2;
    return numbers == 0 || words > numbers || first.end[-1] == ':' ||
           (has_gap && words == numbers && !t->header.begin);
}

static bool counts_from(twi_span text, int64_t expected) {
    int64_t value;
    return twi_parse_integer(text, &value) == TWI_NUMBER && value == expected;
}

/* Whether a row is an empty corner, and then names or the numbers from 0, as data frames have. */
static bool has_corner(const table *t, twi_span row, bool is_counted) {
    twi_field field;
    int64_t column = 0;
    for (; twi_take_field(&row, t->separator, &field); ++column)
        if (column == 0  ? twi_span_length(field.text) > 0
            : is_counted ? !counts_from(field.text, column - 1)
                         : twi_span_length(field.text) == 0)
            return false;
    return column > 1;
}

/* Whether each row starts with a name or, below an empty corner, with its own number. */
static bool has_labels(const table *t, twi_span header, twi_span rest) {
    bool are_names = true, are_counts = has_corner(t, header, false);
    int64_t rows = 0, first = 0;
    for (twi_span row; (are_names || are_counts) && twi_take_row(&rest, &row); ++rows) {
        const twi_span label = twi_field_at(row, t->separator, t->margin).text;
        first = rows == 0 ? counts_from(label, 1) : first;
        are_names &= twi_has_prose(label) && !is_number(label);
        are_counts &= counts_from(label, first + rows);
    }
    return rows > 0 && (are_names || are_counts);
}

static void find_layout(table *t) {
    twi_span rest = t->data, row;
    t->separator = find_separator(rest);
    for (int titles = 0; titles < TWI_MOST_TITLE_ROWS && twi_take_row(&rest, &row); ++titles) {
        const bool is_counted = has_corner(t, row, true) && has_labels(t, row, rest);
        if (!is_counted && !is_title(t, row, rest))
            break;
        move_to(t, row);
        twi_reader_note(t->reader, row, "a title or a header");
        t->header = row;
        t->data = rest;
    }
    rest = t->data;
    if (!twi_take_row(&rest, &row))
        return;
    t->margin = margin_of(row, t->separator);
    t->has_labels = t->header.begin && twi_count_fields(row, t->separator) > t->margin + 1 &&
                    has_labels(t, t->header, t->data);
    move_to(t, row);
    if (t->has_labels)
        twi_reader_note(t->reader, twi_field_at(row, t->separator, t->margin).text,
                        "a row's name, as is the rest of its column");
}

static void find_notation(table *t) {
    twi_field field;
    for (twi_span rest = t->data, row; !t->notation.decimal_mark && twi_take_row(&rest, &row);)
        for (int64_t column = 0; twi_take_field(&row, t->separator, &field); ++column)
            if (column >= t->margin + t->has_labels)
                twi_survey(&t->notation, field.text);
    twi_settle(&t->notation, t->separator == ';');
}

static bool skip_margin(const table *t, twi_span *row) {
    twi_field field;
    for (int64_t column = 0; column < t->margin && twi_take_field(row, t->separator, &field);
         ++column)
        if (twi_span_length(field.text) > 0)
            return TWI_REJECT(t->reader,
                              "this row has a value in column %" PRId64
                              ", which is missing in the first row",
                              column + 1);
    if (t->has_labels && twi_take_field(row, t->separator, &field) &&
        twi_span_is_among(field.text, "total totals sum"))
        return TWI_REJECT(t->reader, "the row '%s' seems to add up the others; remove or rename it",
                          twi_span_excerpt(field.text).text);
    return true;
}

static bool append(table *t, twi_span word) {
    const twi_input *input = &t->reader->input;
    const int size = t->array->type.size;
    double value;
    if (!twi_read_numeral(t->reader, &t->notation, word, size, &value) ||
        !twi_array_grow(t->array, &t->capacity, (t->count + 1) * size, INT64_MAX, input->name,
                        input->error))
        return false;
    twi_array_set(t->array, t->count++, value);
    return true;
}

static bool read_row(table *t, twi_span row) {
    int64_t values = 0, empties = 0;
    bool has_more = false;
    if (!skip_margin(t, &row))
        return false;
    for (twi_field field; !has_more && twi_take_field(&row, t->separator, &field);) {
        const bool is_empty = twi_span_length(field.text) == 0;
        has_more = !is_empty && empties > 0;
        empties += is_empty;
        values += !empties;
        if (!empties && !append(t, field.text))
            return false;
    }
    t->cols = t->rows++ == 0 ? values : t->cols;
    if (has_more || values == 0 || (values < t->cols && empties > 0))
        return TWI_REJECT(t->reader, "the value in column %" PRId64 " is missing",
                          t->margin + t->has_labels + values + 1);
    const bool may_be_decimals = t->separator == ',' && values + t->cols == 3;
    return values == t->cols ||
           TWI_REJECT(t->reader, "this row has %" PRId64 " values, but the first has %" PRId64 "%s",
                      values, t->cols,
                      may_be_decimals
                          ? "; if the commas mark decimals, end each row with a semicolon"
                          : "");
}

bool twi_read_table(twi_reader *reader, int size, twi_array *array) {
    table t = {.reader = reader, .array = array};
    bool is_legacy;
    *array = (twi_array){.type = twi_float(size)};
    if (!twi_reader_rest(reader, &t.data, &is_legacy))
        return false;
    t.counted = t.data.begin;
    reader->line = 1;
    find_layout(&t);
    find_notation(&t);
    for (twi_span rest = t.data, row; twi_take_row(&rest, &row);) {
        move_to(&t, row);
        if (!read_row(&t, row))
            return false;
    }
    array->rank = t.cols == 1 && t.rows > 1 ? 1 : 2;
    array->shape[0] = t.rows;
    array->shape[1] = t.cols;
    return t.rows > 0 || TWI_REJECT(reader, "the file has no values");
}
