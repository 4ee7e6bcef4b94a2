/* CSV and TSV: one dense matrix with a row on each line. One column is a vector. */
#include <inttypes.h>

#include "io/formats.h"

static char separator_of(twi_span line) {
    for (const char *choice = "\t;"; *choice; ++choice)
        if (twi_span_find(line, *choice))
            return *choice;
    return ',';
}

static twi_span unquoted(twi_span field) {
    field = twi_span_trim(field);
    if (field.end - field.begin >= 2 && *field.begin == '"' && field.end[-1] == '"')
        return twi_span_trim((twi_span){field.begin + 1, field.end - 1});
    return field;
}

/* Appends a line's values after the `*count` that the array holds. */
static bool read_row(twi_reader *reader, twi_span line, char separator, twi_array *array,
                     int64_t *capacity, int64_t *count) {
    for (int64_t column = 1;; ++column) {
        const char *next = twi_span_find(line, separator);
        const twi_span field = unquoted((twi_span){line.begin, next ? next : line.end});
        double value;
        if (field.begin == field.end)
            return TWI_REJECT(reader, "the value in column %" PRId64 " is missing", column);
        if (!twi_reader_real(reader, field, array->type.size, &value) ||
            !twi_array_grow(array, capacity, (*count + 1) * array->type.size, INT64_MAX,
                            reader->name, reader->error))
            return false;
        twi_array_set(array, (*count)++, value);
        if (!next)
            return true;
        line.begin = next + 1;
    }
}

bool twi_read_table(twi_reader *reader, int size, twi_array *array) {
    *array = (twi_array){.type = twi_float(size)};
    int64_t capacity = 0, count = 0, rows = 0, cols = 0;
    char separator = ',';
    for (twi_span line; twi_reader_line(reader, &line);) {
        const twi_span content = twi_span_trim(line);
        if (content.begin == content.end)
            continue;
        if (rows == 0)
            separator = separator_of(content);
        if (!read_row(reader, line, separator, array, &capacity, &count))
            return false;
        if (rows == 0)
            cols = count;
        if (count - rows * cols != cols)
            return TWI_REJECT(reader, "this row has %" PRId64 " values, but the first has %" PRId64,
                              count - rows * cols, cols);
        ++rows;
    }
    array->rank = cols == 1 && rows > 1 ? 1 : 2;
    array->shape[0] = rows;
    array->shape[1] = cols;
    return true;
}

void twi_write_table(twi_writer *writer, const twi_array *array, char separator, int digits) {
    const int64_t rows = twi_matrix_rows(array), cols = twi_matrix_cols(array);
    const int64_t matrix_rows = array->rank > 2 ? array->shape[array->rank - 2] : rows;
    for (int64_t i = 0; i < rows && cols > 0 && !writer->failed; ++i) {
        if (i > 0 && i % matrix_rows == 0)
            twi_writer_print(writer, "\n");
        for (int64_t j = 0; j < cols; ++j)
            twi_writer_value(writer, array, i * cols + j, digits,
                             (char)(j + 1 < cols ? separator : '\n'));
    }
}
