#include "io/file.h"

#include <string.h>

#include "core/numbers.h"
#include "io/fields.h"
#include "io/formats.h"
#include "io/sparse.h"

enum { SNIFF_BYTES = 1 << 16 };

twi_format twi_format_of_name(const char *path) {
    static const char *const EXTENSIONS[] = {
        [TWI_NPY] = ".npy", [TWI_BATCH_TEXT] = ".txt", [TWI_MATRIX_MARKET] = ".mtx",
        [TWI_CSV] = ".csv", [TWI_TSV] = ".tsv",        [TWI_BLOCKS] = ".blk"};
    for (int format = TWI_NPY; format < TWI_COUNT_OF(EXTENSIONS); ++format)
        if (twi_has_extension(path, EXTENSIONS[format]))
            return (twi_format)format;
    return TWI_NO_FORMAT;
}

static bool starts_with(twi_span text, const char *prefix) {
    return (size_t)(text.end - text.begin) >= strlen(prefix) &&
           memcmp(text.begin, prefix, strlen(prefix)) == 0;
}

/* Bare numbers could be a table or batch text. Only there does the name decide. */
static twi_format recognise_text(twi_span text, twi_format named) {
    if (*text.begin == '%')
        return TWI_MATRIX_MARKET;
    twi_span line = {text.begin, text.begin};
    while (line.end < text.end && *line.end != '\n' && *line.end != '\r')
        ++line.end;
    if (named == TWI_CSV || named == TWI_TSV)
        return named;
    if (twi_span_find(line, ',') || twi_span_find(line, ';'))
        return TWI_CSV;
    if (named == TWI_BATCH_TEXT || named == TWI_MATRIX_MARKET)
        return named;
    twi_span first;
    int64_t count;
    twi_span_word(&text, &first);
    const bool counted = twi_parse_integer(first, &count) != TWI_NOT_A_NUMBER;
    return counted && !twi_span_find(twi_span_trim(line), '\t') ? TWI_BATCH_TEXT : TWI_TSV;
}

/* An edge list may start with a comment, and so Matrix Market needs its banner or its name. */
static twi_format recognise_graph_text(twi_span text, twi_format named) {
    twi_span count, size;
    int64_t value;
    if (twi_span_word(&text, &count) && *count.begin == '%') {
        count.begin += 1 + starts_with(count, "%%");
        count.end = count.begin + twi_min(count.end - count.begin, sizeof "matrix" - 1);
        return named == TWI_MATRIX_MARKET || twi_span_is(count, "matrix") ? TWI_MATRIX_MARKET
                                                                          : TWI_TSV;
    }
    const bool is_batch = twi_span_is(count, "1") && twi_span_word(&text, &size) &&
                          twi_parse_integer(size, &value) == TWI_NUMBER && size.end < text.end &&
                          twi_is_line_end(*count.end) && twi_is_line_end(*size.end);
    return is_batch ? TWI_BATCH_TEXT : named == TWI_MATRIX_MARKET ? named : TWI_TSV;
}

static bool recognise(twi_reader *reader, const char *path, bool is_graph, twi_format *format) {
    twi_span text = twi_reader_peek(reader, SNIFF_BYTES);
    const twi_format named = twi_format_of_name(path);
    *format = TWI_NPY;
    if (starts_with(text, TWI_NPY_MAGIC))
        return true;
    *format = TWI_BLOCKS;
    if (twi_is_block_binary(text, -1) || (named == TWI_BLOCKS && twi_span_find(text, '\0')) ||
        (reader->size_is_exact && twi_is_block_binary(text, reader->most_bytes)))
        return true;
    if (starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff"))
        return TWI_REJECT(reader, "byte 0: the text is UTF-16; save it as UTF-8");
    if (starts_with(text, "PK\x03\x04"))
        return TWI_REJECT(reader, "byte 0: this is a zip archive, such as .npz or .xlsx; save the "
                                  "array alone, as .npy or .csv");
    if (twi_span_find(text, '\0'))
        return TWI_REJECT(reader, "byte 0: the file is neither text nor a .npy array, and as block "
                                  "binary its header is truncated or damaged");
    if (starts_with(text, "\xef\xbb\xbf")) {
        char mark[3];
        text.begin += twi_reader_bytes(reader, mark, sizeof mark);
    }
    text = twi_span_trim(text);
    const bool may_be_edges =
        is_graph && named != TWI_NPY && named != TWI_MATRIX_MARKET && named != TWI_BLOCKS;
    if (text.begin == text.end && !may_be_edges)
        return TWI_REJECT(reader, "the file is empty");
    *format = (is_graph ? recognise_graph_text : recognise_text)(text, named);
    return true;
}

static bool read_as(twi_reader *reader, twi_format format, twi_load_options options,
                    twi_array *array) {
    const int usual = format == TWI_BATCH_TEXT ? sizeof(float) : sizeof(double);
    const int size = options.float_size ? options.float_size : usual;
    switch (format) {
    case TWI_NPY:
        return twi_read_npy(reader, array);
    case TWI_BATCH_TEXT:
        return twi_read_batch_text(reader, options.content, size, array);
    case TWI_MATRIX_MARKET:
        return twi_read_matrix_market(reader, size, array);
    case TWI_BLOCKS:
        return twi_read_block_binary(reader, array) &&
               (options.keeps_blocks || reader->failed ||
                twi_array_list_entries(array, reader->name, reader->error));
    default:
        return twi_read_table(reader, size, array);
    }
}

static bool open_source(twi_source *source, const char *path, bool is_graph, twi_error *error) {
    if (!twi_reader_open(&source->reader, path, twi_is_block_binary, error))
        return false;
    if (recognise(&source->reader, path, is_graph, &source->format))
        return true;
    twi_reader_close(&source->reader);
    return false;
}

bool twi_source_open(twi_source *source, const char *path, twi_error *error) {
    return open_source(source, path, false, error);
}

bool twi_graph_source_open(twi_source *source, const char *path, twi_error *error) {
    return open_source(source, path, true, error);
}

bool twi_source_read(twi_source *source, twi_load_options options, twi_array *array) {
    *array = (twi_array){0};
    if (read_as(&source->reader, source->format, options, array) && !source->reader.failed)
        return true;
    twi_array_free(array);
    return false;
}

bool twi_load(const char *path, twi_load_options options, twi_array *array, twi_format *format,
              twi_error *error) {
    twi_source source;
    *array = (twi_array){0};
    if (!twi_source_open(&source, path, error))
        return false;
    const bool ok = twi_source_read(&source, options, array);
    *format = source.format;
    twi_reader_close(&source.reader);
    return ok;
}

bool twi_format_holds(twi_format format, const twi_array *array, const char *name,
                      twi_error *error) {
    const char *limit = NULL;
    if (format == TWI_BLOCKS)
        limit = "block binary holds a sparse matrix of integers";
    else if (format == TWI_BATCH_TEXT)
        limit = twi_batch_text_holds(array) ? NULL : "batch text holds square matrices or vectors";
    else if (format != TWI_NPY && twi_array_count(array, array->rank - 2) != 1)
        limit = "this format holds one matrix";
    else if ((format == TWI_CSV || format == TWI_TSV) && twi_array_count(array, array->rank) == 0)
        limit = "a table needs at least one value";
    return !limit || TWI_RAISE(error, TWI_BAD_INPUT, "%s: %s, not shape %s; write a .npy file",
                               name, limit, twi_array_shape(array).text);
}

void twi_write(twi_writer *writer, twi_format format, const twi_array *array, int digits) {
    if (format == TWI_NPY)
        twi_write_npy(writer, array);
    else if (format == TWI_BATCH_TEXT)
        twi_write_batch_text(writer, array, digits);
    else if (format == TWI_MATRIX_MARKET)
        twi_write_matrix_market(writer, array, digits);
    else
        twi_write_table(writer, array, format == TWI_CSV ? ',' : '\t', digits);
}
