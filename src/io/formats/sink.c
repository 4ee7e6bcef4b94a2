#include "io/formats/sink.h"

#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/numbers.h"
#include "io/formats/formats.h"

/* Threads print parts of the values side by side, each into its own room. */
enum { PARTS = 32, PART_ROOM = 1 << 18, LARGEST_PIECE = 1 << 22 };

/* The number of trailing axes that make one item of batch text, or 0 if there is no such reading.
 * A matrix of one column is a vector. */
static int item_axes(const twi_array *array) {
    if (array->rank < 2 || array->vectors)
        return array->rank > 0;
    const int64_t rows = array->shape[array->rank - 2], cols = array->shape[array->rank - 1];
    return rows == cols || cols == 1 ? 2 : 0;
}

bool twi_format_holds(twi_format format, const twi_array *array, const char *name,
                      twi_error *error) {
    if (array->type.kind == 'c' && format != TWI_NPY && format != TWI_MATRIX_MARKET)
        return TWI_RAISE(
            error, TWI_BAD_INPUT,
            "%s: %s cannot hold complex numbers; write a .npy file, or .mtx for one matrix", name,
            twi_format_name(format));
    const char *limit = NULL;
    if (format == TWI_BLOCKS)
        limit = "block binary holds a sparse matrix of integers";
    else if (format == TWI_BATCH_TEXT)
        limit = item_axes(array) > 0 ? NULL : "batch text holds square matrices or vectors";
    else if (format != TWI_NPY && twi_array_count(array, array->rank - 2) != 1)
        limit = "this format holds one matrix";
    else if ((format == TWI_CSV || format == TWI_TSV) && twi_array_count(array, array->rank) == 0)
        limit = "a table needs at least one value";
    return !limit || TWI_RAISE(error, TWI_BAD_INPUT, "%s: %s, not shape %s; write a .npy file",
                               name, limit, twi_array_shape(array).text);
}

/* As one matrix, a vector is a column and leading axes stack. */
static int64_t matrix_cols(const twi_array *array) {
    return array->rank >= 2 ? array->shape[array->rank - 1] : 1;
}

static int64_t matrix_rows(const twi_array *array) {
    return twi_array_count(array, array->rank >= 2 ? array->rank - 1 : array->rank);
}

/* Then only all of its values tell what its banner is. */
static bool may_be_hermitian(const twi_array *array) {
    return array->type.kind == 'c' && matrix_cols(array) > 1 &&
           matrix_rows(array) == matrix_cols(array);
}

static bool is_identical(double a, double b) { return a == b && !signbit(a) == !signbit(b); }

/* Whether the lower triangle would read back as the whole matrix, bit for bit. */
static bool is_hermitian(const twi_array *matrix, int64_t n) {
    for (int64_t i = 0; i < n; ++i) {
        if (cimag(twi_array_get_scalar(matrix, i * n + i)) != 0)
            return false;
        for (int64_t j = 0; j < i; ++j) {
            const twi_complex upper = twi_array_get_scalar(matrix, j * n + i),
                              read = twi_hermitian_mirror(twi_array_get_scalar(matrix, i * n + j));
            if (!is_identical(creal(upper), creal(read)) ||
                !is_identical(cimag(upper), cimag(read)))
                return false;
        }
    }
    return true;
}

void twi_sink_open(twi_sink *sink, twi_writer *writer, twi_format format, const twi_array *array,
                   twi_client *client) {
    *sink = (twi_sink){.writer = writer,
                       .client = client,
                       .format = format,
                       .whole = *array,
                       .total = twi_array_count(array, array->rank),
                       .cols = 1};
    sink->whole.data = NULL;
    client->writing.total += twi_min(sink->total, INT64_MAX - client->writing.total);
    if (format == TWI_NPY) {
        twi_write_npy_header(writer, array);
    } else if (format == TWI_MATRIX_MARKET) {
        if (!may_be_hermitian(array))
            twi_write_array_header(writer, array->type, matrix_rows(array), matrix_cols(array),
                                   false);
    } else if (format == TWI_BATCH_TEXT) {
        const int batch_axes = array->rank - item_axes(array);
        sink->cols = array->shape[batch_axes];
        sink->separator = ' ';
        twi_writer_print(writer, "%" PRId64 "\n%" PRId64 "\n", twi_array_count(array, batch_axes),
                         sink->cols);
    } else {
        sink->cols = matrix_cols(array);
        sink->separator = format == TWI_CSV ? ',' : '\t';
        sink->paragraph =
            array->rank > 2 ? twi_product(array->shape[array->rank - 2], sink->cols) : 0;
    }
}

typedef struct printing {
    const twi_sink *sink;
    twi_array values;
    int64_t first, count, per_part; /* `first` is a place in the file's order */
    int64_t origin;                 /* the place of the first of the values */
    int64_t rows;                   /* if not 0, the values are all there, and go by columns */
    char **ends;
} printing;

static inline char *print_value(char *to, const twi_array *values, int64_t at, int digits) {
    const twi_type type = values->type;
    if (twi_same_type(type, twi_float(sizeof(float)))) /* the usual type saves a call */
        return twi_print_real(to, ((const float *)values->data)[at], type.size, digits);
    if (type.kind == 'f')
        return twi_print_real(to, twi_array_get(values, at), type.size, digits);
    if (type.kind == 'u' && type.size == sizeof(uint64_t))
        return twi_print_unsigned(to, ((const uint64_t *)values->data)[at]);
    return twi_print_integer(to, type.size == sizeof(int64_t) ? ((const int64_t *)values->data)[at]
                                                              : (int64_t)twi_array_get(values, at));
}

static char *print_complex(char *to, const twi_array *values, int64_t at, int digits,
                           twi_format format) {
    const twi_complex value = twi_array_get_scalar(values, at);
    const int size = twi_part_type(values->type).size;
    to = twi_print_real(to, creal(value), size, digits);
    if (format == TWI_MATRIX_MARKET) {
        *to++ = ' ';
        return twi_print_real(to, cimag(value), size, digits);
    }
    *to++ = signbit(cimag(value)) && !isnan(cimag(value)) ? '-' : '+';
    to = twi_print_real(to, fabs(cimag(value)), size, digits);
    *to++ = 'j';
    return to;
}

static char *print_run(const printing *job, char *to, int64_t first, int64_t end) {
    const twi_sink sink = *job->sink;
    const int digits = sink.client->digits;
    for (int64_t place = first, col = first % sink.cols; place < end; ++place) {
        if (col == 0 && sink.paragraph && place > 0 && place % sink.paragraph == 0)
            *to++ = '\n';
        const int64_t at = job->rows
                               ? place % job->rows * matrix_cols(&sink.whole) + place / job->rows
                               : place - job->origin;
        to = sink.whole.type.kind == 'c' ? print_complex(to, &job->values, at, digits, sink.format)
                                         : print_value(to, &job->values, at, digits);
        col = col + 1 < sink.cols ? col + 1 : 0;
        if (col > 0 || sink.format == TWI_BATCH_TEXT)
            *to++ = sink.separator;
        if (col == 0)
            *to++ = '\n';
    }
    return to;
}

static void print_parts(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const printing *job = argument;
    for (int64_t part = first; part < last; ++part)
        job->ends[part] =
            print_run(job, job->sink->text + part * PART_ROOM, job->first + part * job->per_part,
                      job->first + twi_min((part + 1) * job->per_part, job->count));
}

static bool reserve_text(twi_sink *sink, int64_t bytes) {
    twi_array room = {.data = sink->text};
    sink->writer->failed |= !twi_array_grow(&room, &sink->text_bytes, bytes, bytes,
                                            sink->writer->name, sink->writer->error);
    sink->text = room.data;
    return !sink->writer->failed;
}

static void print(twi_sink *sink, const void *values, int64_t origin, int64_t count, int64_t rows) {
    enum { SHORT_NUMBER = 28 }; /* with what follows it */
    const twi_type type = sink->whole.type, real = twi_part_type(type);
    const int digits = sink->client->digits;
    const int longest = twi_parts(type) * (real.kind != 'f' || digits < 0 ? SHORT_NUMBER
                                           : real.size < 8 ? 2 * SHORT_NUMBER + digits
                                                           : TWI_NUMBER_ROOM);
    char *ends[PARTS];
    printing job = {.sink = sink,
                    .values = {.type = type, .data = (void *)values},
                    .per_part = (PART_ROOM - TWI_NUMBER_ROOM) / longest,
                    .origin = origin,
                    .rows = rows,
                    .ends = ends};
    for (job.first = origin; job.first < origin + count; job.first += job.count) {
        job.count = twi_min(origin + count - job.first, PARTS * job.per_part);
        const int parts = (int)twi_divide_up(job.count, job.per_part);
        if (sink->writer->failed || !reserve_text(sink, (int64_t)parts * PART_ROOM))
            return;
        twi_share_out(sink->client, job.count * longest, parts, print_parts, &job);
        for (int64_t part = 0; part < parts; ++part)
            twi_writer_bytes(sink->writer, sink->text + part * PART_ROOM,
                             (size_t)(ends[part] - sink->text - part * PART_ROOM));
        sink->client->writing.done += job.count;
    }
}

static void copy(const twi_sink *sink, const char *values, int64_t count) {
    const int64_t size = sink->whole.type.size;
    for (int64_t first = 0, piece; first < count && !sink->writer->failed; first += piece) {
        piece = twi_min(count - first, LARGEST_PIECE);
        twi_writer_bytes(sink->writer, values + first * size, (size_t)(piece * size));
        sink->client->writing.done += piece;
    }
}

static void print_matrix(twi_sink *sink, const void *values) {
    const twi_array matrix = {.type = sink->whole.type, .data = (void *)values};
    const int64_t n = matrix_rows(&sink->whole);
    const bool is_triangle = may_be_hermitian(&sink->whole) && is_hermitian(&matrix, n);
    if (may_be_hermitian(&sink->whole))
        twi_write_array_header(sink->writer, matrix.type, n, n, is_triangle);
    if (!is_triangle)
        print(sink, values, 0, sink->total, n);
    for (int64_t col = 0; is_triangle && col < n; ++col)
        print(sink, values, col * n + col, n - col, n);
}

static void print_by_columns(twi_sink *sink, const void *values, int64_t count) {
    twi_array *whole = &sink->whole;
    if (count < sink->total) {
        sink->writer->failed |=
            !whole->data && !twi_array_allocate(whole, sink->writer->name, sink->writer->error);
        if (!whole->data)
            return;
        memcpy((char *)whole->data + sink->added * whole->type.size, values,
               (size_t)(count * whole->type.size));
        values = whole->data;
    }
    if (sink->added + count == sink->total)
        print_matrix(sink, values);
}

void twi_sink_add(twi_sink *sink, const void *values, int64_t count) {
    count = twi_min(count, sink->total - sink->added);
    if (count == 0 || sink->writer->failed)
        return;
    if (sink->format == TWI_NPY)
        copy(sink, values, count);
    else if (sink->format == TWI_MATRIX_MARKET && matrix_cols(&sink->whole) > 1)
        print_by_columns(sink, values, count);
    else
        print(sink, values, sink->added, count, 0);
    sink->added += count;
}

void twi_sink_close(twi_sink *sink) {
    twi_array_free(&sink->whole);
    free(sink->text);
}

void twi_write(twi_writer *writer, twi_format format, const twi_array *array, twi_client *client) {
    if (array->sparse) {
        twi_write_list(writer, array, client->digits);
        return;
    }
    twi_sink sink;
    twi_sink_open(&sink, writer, format, array, client);
    twi_sink_add(&sink, array->data, sink.total);
    twi_sink_close(&sink);
}
