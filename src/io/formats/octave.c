/* Octave's text format, with one real matrix: comments of the form "# key: value", and then the
 * values. Those are by rows, or after "ndims" and the sizes by columns; a diagonal matrix has only
 * its diagonal, and a sparse one a row, a column and a value for each entry. */
#include <inttypes.h>

#include "core/numbers.h"
#include "io/formats/formats.h"
#include "io/text/complex_numerals.h"

typedef struct parser {
    twi_reader *reader;
    twi_array *array;
    twi_span line; /* what is left of it */
    bool has_name, has_type, is_sparse, is_diagonal, is_by_columns;
    int64_t promised, capacity;
} parser;

static bool read_type(parser *p, twi_span type) {
    const bool is_scalar = twi_span_holds(type, "scalar") || twi_span_is(type, "bool");
    p->has_type = true;
    p->is_sparse = twi_span_holds(type, "sparse");
    p->is_diagonal = twi_span_holds(type, "diagonal");
    p->array->shape[0] = p->array->shape[1] = is_scalar ? 1 : -1;
    if (twi_span_holds(type, "complex"))
        return TWI_REJECT(p->reader, "Octave's type '%s' is not supported: " TWI_COMPLEX_FORMATS,
                          twi_span_excerpt(type).text);
    if ((!is_scalar && !twi_span_holds(type, "matrix")) || twi_span_holds(type, "permutation") ||
        twi_span_holds(type, "struct"))
        return TWI_REJECT(p->reader, "Octave's type '%s' is not supported; save one real matrix",
                          twi_span_excerpt(type).text);
    return true;
}

static bool read_comment(parser *p, twi_span line) {
    twi_span key;
    int64_t axes;
    ++line.begin;
    twi_span_word(&line, &key);
    line = twi_span_trim(line);
    if (twi_span_is(key, "name:") && p->has_name)
        return TWI_REJECT(p->reader, "this Octave file has a second variable, '%s'; save one alone",
                          twi_span_excerpt(line).text);
    p->has_name |= twi_span_is(key, "name:");
    if (p->array->entries > 0)
        return true;
    if (twi_span_is(key, "type:"))
        return read_type(p, line);
    if (twi_span_is(key, "ndims:")) {
        p->is_by_columns = twi_parse_integer(line, &axes) == TWI_NUMBER && axes == 2;
        return p->is_by_columns ||
               TWI_REJECT(p->reader, "this Octave array has %s axes, but only matrices are read",
                          twi_span_excerpt(line).text);
    }
    int64_t *size = twi_span_is(key, "rows:")      ? &p->array->shape[0]
                    : twi_span_is(key, "columns:") ? &p->array->shape[1]
                    : twi_span_is(key, "nnz:")     ? &p->promised
                                                   : NULL;
    return !size || twi_reader_count(p->reader, line, "a size", size);
}

/* The word is empty at the end. */
static bool next_word(parser *p, twi_span *word) {
    while (!twi_span_word(&p->line, word) && twi_reader_line(p->reader, &p->line))
        if (twi_span_starts(p->line, "#")) {
            if (!read_comment(p, p->line))
                return false;
            p->line.begin = p->line.end;
        }
    return !p->reader->input.failed;
}

/* Reads the two counts that start at `word`, and moves on to the word after them. */
static bool read_pair(parser *p, twi_span *word, const char *what, int64_t pair[2]) {
    return twi_reader_count(p->reader, *word, what, &pair[0]) && next_word(p, word) &&
           twi_reader_count(p->reader, *word, what, &pair[1]) && next_word(p, word);
}

static bool read_entry(parser *p, twi_span word) {
    twi_array *array = p->array;
    const int64_t at = array->entries, *shape = array->shape;
    int64_t place[2] = {at + 1, at + 1};
    if (p->is_sparse && !read_pair(p, &word, "an index", place))
        return false;
    twi_entry entry = p->is_sparse || p->is_diagonal ? (twi_entry){place[0] - 1, place[1] - 1, 0}
                      : p->is_by_columns             ? (twi_entry){at % shape[0], at / shape[0], 0}
                                                     : (twi_entry){at / shape[1], at % shape[1], 0};
    if (entry.row < 0 || entry.row >= shape[0] || entry.col < 0 || entry.col >= shape[1])
        return TWI_REJECT(p->reader, "the entry (%" PRId64 ", %" PRId64 ") is outside the shape %s",
                          place[0], place[1], twi_array_shape(array).text);
    double value;
    return twi_reader_real(p->reader, word, array->type.size, &value) &&
           twi_array_append(array, &p->capacity, (twi_entry){entry.row, entry.col, value},
                            p->reader->input.name, p->reader->input.error);
}

bool twi_read_octave(twi_reader *reader, int size, twi_array *array) {
    *array = (twi_array){.type = twi_float(size), .rank = 2, .sparse = true};
    parser p = {.reader = reader, .array = array, .line = {reader->at, reader->at}};
    const int64_t *shape = array->shape;
    twi_span word;
    if (!next_word(&p, &word) || (p.is_by_columns && !read_pair(&p, &word, "a size", array->shape)))
        return false;
    if (!p.has_type || shape[0] < 0 || shape[1] < 0)
        return TWI_REJECT(reader, "Octave's header lacks the type, the rows or the columns");
    const int64_t total = p.is_sparse     ? p.promised
                          : p.is_diagonal ? twi_min(shape[0], shape[1])
                                          : twi_array_count(array, 2);
    while (twi_span_length(word) > 0) {
        if (array->entries == total)
            return TWI_REJECT(
                reader, "there are more values than the %" PRId64 " that Octave's header promises",
                total);
        if (!read_entry(&p, word) || !next_word(&p, &word))
            return false;
    }
    if (array->entries < total)
        return TWI_REJECT(
            reader, "Octave's header promises %" PRId64 " values, but the file ends after %" PRId64,
            total, array->entries);
    return p.is_sparse ||
           twi_array_to_dense(array, array->type, reader->input.name, reader->input.error);
}

/* As in other tables, two columns are edges, and so is any matrix that is not square. */
bool twi_octave_may_list_edges(twi_span text, bool is_asked) {
    int64_t names = 0, sizes[2] = {0};
    bool is_plain = false;
    for (twi_span line, key; twi_span_line(&text, &line);) {
        if (!twi_span_starts(line, "# "))
            continue;
        line.begin += 2;
        twi_span_word(&line, &key);
        names += twi_span_is(key, "name:");
        is_plain |= twi_span_is(key, "type:") && twi_span_is(twi_span_trim(line), "matrix");
        if (twi_span_is_among(key, "rows: columns:"))
            twi_parse_integer(twi_span_trim(line), &sizes[twi_span_is(key, "columns:")]);
    }
    return names == 1 && is_plain && sizes[1] >= 2 &&
           (is_asked || sizes[0] != sizes[1] || sizes[1] == 2);
}
