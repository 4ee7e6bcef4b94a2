/* Matrix Market: a banner, comments, a size line, and then one entry on each line. */
#include <complex.h>
#include <inttypes.h>

#include "core/numbers.h"
#include "io/formats/formats.h"

typedef enum field { REAL, COMPLEX, INTEGER, PATTERN } field;

typedef struct parser {
    twi_reader *reader;
    twi_array *array;
    bool coordinate;
    field field;
    int mirror; /* entry (j, i) is this times entry (i, j) or its conjugate; 0 if general */
    int64_t promised, capacity;
    int64_t row, col; /* of the next value of an array */
} parser;

static bool reject_word(const parser *p, const char *what, twi_span word, const char *choices) {
    return TWI_REJECT(p->reader, "the banner's %s is '%s', not %s", what,
                      twi_span_excerpt(word).text, choices);
}

static bool read_banner(parser *p) {
    twi_span line = {0}, magic = {0}, object, layout, type, symmetry;
    while (twi_reader_line(p->reader, &line) && !twi_span_word(&line, &magic)) {
    }
    if (!twi_span_is(magic, "%%matrixmarket") && !twi_span_is(magic, "%matrixmarket"))
        return TWI_REJECT(p->reader,
                          "the Matrix Market banner is missing or damaged: the file must "
                          "start with %%%%MatrixMarket");
    twi_span_word(&line, &object);
    twi_span_word(&line, &layout);
    twi_span_word(&line, &type);
    twi_span_word(&line, &symmetry);
    if (twi_span_is(object, "vector"))
        return TWI_REJECT(p->reader,
                          "vector objects are not supported; use a matrix of one column");
    if (!twi_span_is(object, "matrix"))
        return reject_word(p, "object", object, "matrix");

    p->coordinate = twi_span_is(layout, "coordinate");
    if (!p->coordinate && !twi_span_is(layout, "array"))
        return reject_word(p, "format", layout, "coordinate or array");

    p->field = twi_span_is_among(type, "integer unsigned-integer") ? INTEGER
               : twi_span_is(type, "pattern")                      ? PATTERN
               : twi_span_is(type, "complex")                      ? COMPLEX
                                                                   : REAL;
    if (p->field == REAL && !twi_span_is_among(type, "real double float"))
        return reject_word(p, "field", type, "real, complex, integer or pattern");
    if (p->field == PATTERN && !p->coordinate)
        return TWI_REJECT(p->reader, "the banner says pattern, which needs the coordinate format");

    if (p->field == COMPLEX)
        p->array->type = (twi_type){'c', 2 * p->array->type.size};

    p->array->hermitian = p->field == COMPLEX && twi_span_is(symmetry, "hermitian");
    p->mirror = twi_span_is_among(symmetry, "symmetric hermitian") -
                twi_span_is(symmetry, "skew-symmetric");
    return p->mirror != 0 || twi_span_is(symmetry, "general") ||
           reject_word(p, "symmetry", symmetry, "general, symmetric, skew-symmetric or hermitian");
}

static bool next_data_line(const parser *p, twi_span *line) {
    while (twi_reader_line(p->reader, line)) {
        *line = twi_span_trim(*line);
        if (line->begin < line->end && *line->begin != '%')
            return true;
    }
    return false;
}

static bool take_count(const parser *p, twi_span *line, const char *what, int64_t *value) {
    twi_span word;
    if (!twi_span_word(line, &word))
        return TWI_REJECT(p->reader, "%s is missing", what);
    return twi_reader_count(p->reader, word, what, value);
}

static bool at_line_end(const parser *p, twi_span line) {
    twi_span word;
    return !twi_span_word(&line, &word) ||
           TWI_REJECT(p->reader, "there is a surplus value, '%s'", twi_span_excerpt(word).text);
}

static bool read_sizes(parser *p) {
    twi_span line;
    int64_t *shape = p->array->shape;
    if (!next_data_line(p, &line))
        return TWI_REJECT(p->reader, "the file ends before the size line");
    if (!take_count(p, &line, "the number of rows", &shape[0]) ||
        !take_count(p, &line, "the number of columns", &shape[1]) ||
        (p->coordinate && !take_count(p, &line, "the number of entries", &p->promised)) ||
        !at_line_end(p, line))
        return false;
    if (p->mirror && shape[0] != shape[1])
        return TWI_REJECT(p->reader, "a %s matrix must be square, not %s",
                          p->array->hermitian ? "Hermitian" : "symmetric",
                          twi_array_shape(p->array).text);
    if (!p->coordinate) {
        const int64_t all = twi_array_count(p->array, 2);
        p->promised = !p->mirror || all == INT64_MAX ? all : (all + p->mirror * shape[0]) / 2;
        p->row = p->mirror < 0;
    }
    const int shortest_line = p->coordinate ? sizeof "1 1" : sizeof "1";
    return !twi_reader_falls_short(p->reader, twi_product(p->promised, shortest_line)) ||
           TWI_REJECT(p->reader,
                      "the header promises %" PRId64 " entries, but the file is too short",
                      p->promised);
}

static bool take_index(const parser *p, twi_span *line, int axis, int64_t *index) {
    const char *what = axis == 0 ? "the row index" : "the column index";
    if (!take_count(p, line, what, index))
        return false;
    if (*index < 1 || *index > p->array->shape[axis])
        return TWI_REJECT(p->reader, "%s %" PRId64 " is outside 1 to %" PRId64, what, *index,
                          p->array->shape[axis]);
    --*index;
    return true;
}

static bool take_part(const parser *p, twi_span *line, const char *what, double *value) {
    twi_span word;
    int64_t integer;
    if (!twi_span_word(line, &word))
        return TWI_REJECT(p->reader, "%s is missing", what);
    if (p->field == INTEGER && twi_parse_integer(word, &integer) == TWI_NOT_A_NUMBER)
        return TWI_REJECT(p->reader, "'%s' is not an integer, as the banner says it is",
                          twi_span_excerpt(word).text);
    return twi_reader_real(p->reader, word, twi_part_type(p->array->type).size, value);
}

static bool take_value(const parser *p, twi_span *line, twi_complex *value) {
    double real = 1, imaginary = 0;
    const bool ok = (p->field == PATTERN || take_part(p, line, "the value", &real)) &&
                    (p->field != COMPLEX || take_part(p, line, "the imaginary part", &imaginary));
    *value = twi_complex_of(real, imaginary);
    return ok;
}

static bool append(parser *p, twi_entry entry) {
    return twi_array_append(p->array, &p->capacity, entry, p->reader->input.name,
                            p->reader->input.error);
}

static bool read_entry(parser *p, twi_span line) {
    twi_entry entry = {p->row, p->col, 0};
    if (p->coordinate) {
        if (!take_index(p, &line, 0, &entry.row) || !take_index(p, &line, 1, &entry.col))
            return false;
    } else if (++p->row ==
               p->array->shape[0]) { /* down the columns, of the lower triangle if mirrored */
        ++p->col;
        p->row = p->mirror ? p->col + (p->mirror < 0) : 0;
    }
    if (!take_value(p, &line, &entry.value) || !at_line_end(p, line) || !append(p, entry))
        return false;
    const twi_complex mirrored = p->array->hermitian ? twi_hermitian_mirror(entry.value)
                                 : p->mirror < 0     ? -entry.value
                                                     : entry.value;
    return !p->mirror || entry.row == entry.col ||
           append(p, (twi_entry){entry.col, entry.row, mirrored});
}

bool twi_read_matrix_market(twi_reader *reader, int size, twi_array *array) {
    *array = (twi_array){.type = twi_float(size), .rank = 2, .sparse = true};
    parser p = {.reader = reader, .array = array};
    if (!read_banner(&p) || !read_sizes(&p))
        return false;
    int64_t found = 0;
    for (twi_span line; next_data_line(&p, &line); ++found) {
        if (found == p.promised)
            return TWI_REJECT(
                reader, "there are more entries than the %" PRId64 " that the header promises",
                p.promised);
        if (!read_entry(&p, line))
            return false;
    }
    if (found < p.promised)
        return TWI_REJECT(
            reader, "the header promises %" PRId64 " entries, but the file ends after %" PRId64,
            p.promised, found);
    return p.coordinate ||
           twi_array_to_dense(array, array->type, reader->input.name, reader->input.error);
}

static void write_banner(twi_writer *writer, const char *layout, twi_type type, bool is_hermitian) {
    twi_writer_print(writer, "%%%%MatrixMarket matrix %s %s %s\n", layout,
                     type.kind == 'f'   ? "real"
                     : type.kind == 'c' ? "complex"
                                        : "integer",
                     is_hermitian ? "hermitian" : "general");
}

void twi_write_coordinate_header(twi_writer *writer, const twi_array *sizes, int64_t entries) {
    write_banner(writer, "coordinate", sizes->type, sizes->hermitian);
    twi_writer_print(writer, "%" PRId64 " %" PRId64 " %" PRId64 "\n", sizes->shape[0],
                     sizes->shape[1], entries);
}

void twi_write_coordinate(twi_writer *writer, twi_type type, twi_entry entry, int digits) {
    const bool is_complex = type.kind == 'c';
    twi_writer_integer(writer, entry.row + 1, ' ');
    twi_writer_integer(writer, entry.col + 1, ' ');
    twi_writer_real(writer, twi_part_type(type), creal(entry.value), digits,
                    is_complex ? ' ' : '\n');
    if (is_complex)
        twi_writer_real(writer, twi_part_type(type), cimag(entry.value), digits, '\n');
}

static bool is_written(const twi_array *list, twi_entry entry) {
    return !list->hermitian || entry.row >= entry.col;
}

void twi_write_list(twi_writer *writer, const twi_array *list, int digits) {
    int64_t written = 0;
    for (int64_t k = 0; k < list->entries; ++k)
        written += is_written(list, twi_array_entry(list, k));
    twi_write_coordinate_header(writer, list, written);
    for (int64_t k = 0; k < list->entries && !writer->failed; ++k)
        if (is_written(list, twi_array_entry(list, k)))
            twi_write_coordinate(writer, list->type, twi_array_entry(list, k), digits);
}

void twi_write_array_header(twi_writer *writer, twi_type type, int64_t rows, int64_t cols,
                            bool is_hermitian) {
    write_banner(writer, "array", type, is_hermitian);
    twi_writer_print(writer, "%" PRId64 " %" PRId64 "\n", rows, cols);
}
