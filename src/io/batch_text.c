/* Batch text: a count, a size n, and then n * n values for each matrix or n for each vector. */
#include <inttypes.h>
#include <stdio.h>

#include "core/numbers.h"
#include "io/formats.h"

static bool read_count(twi_reader *reader, const char *what, int64_t *value) {
    twi_span word;
    if (!twi_reader_word(reader, &word))
        return TWI_REJECT(reader, "the file ends before %s", what);
    return twi_reader_count(reader, word, what, value);
}

static bool reject_count(twi_reader *reader, const twi_array *array, const char *found) {
    const int64_t values = twi_array_count(array, array->rank);
    return TWI_REJECT(reader,
                      "%s: the header promises %" PRId64 " %s of size %" PRId64 ", or %s%" PRId64
                      " values",
                      found, array->shape[0], array->vectors ? "vectors" : "matrices",
                      array->shape[1], values == INT64_MAX ? "over " : "", values);
}

bool twi_read_batch_text(twi_reader *reader, twi_content content, int size, twi_array *array) {
    int64_t count, n;
    if (!read_count(reader, "the count", &count) || !read_count(reader, "the size", &n))
        return false;
    const bool vectors = content == TWI_VECTORS;
    *array = (twi_array){.type = twi_float(size),
                         .rank = vectors ? 2 : 3,
                         .shape = {count, n, n},
                         .vectors = vectors};
    const int64_t most = twi_array_count(array, array->rank);
    int64_t capacity = 0, found = 0;
    if (!twi_array_grow(array, &capacity, 0, 0, reader->name, reader->error))
        return false;
    for (twi_span word; twi_reader_word(reader, &word); ++found) {
        double value;
        if (!twi_reader_real(reader, word, size, &value))
            return false;
        if (found == most)
            return reject_count(reader, array, "there are surplus values");
        if (!twi_array_grow(array, &capacity, (found + 1) * size, twi_product(most, size),
                            reader->name, reader->error))
            return false;
        twi_array_set(array, found, value);
    }
    if (found < most && content == TWI_EITHER && found == twi_array_count(array, 2)) {
        array->rank = 2;
        array->vectors = true;
    } else if (found < most) {
        char cause[64];
        snprintf(cause, sizeof cause, "the file ends after %" PRId64 " values", found);
        return reject_count(reader, array, cause);
    }
    return true;
}

/* The number of trailing axes that make one item of the batch, or 0 if there is no such reading.
 * A matrix of one column is a vector. */
static int item_axes(const twi_array *array) {
    if (array->rank < 2 || array->vectors)
        return array->rank > 0;
    const int64_t rows = array->shape[array->rank - 2], cols = array->shape[array->rank - 1];
    return rows == cols || cols == 1 ? 2 : 0;
}

bool twi_batch_text_holds(const twi_array *array) { return item_axes(array) > 0; }

void twi_write_batch_text(twi_writer *writer, const twi_array *array, int digits) {
    const int batch_axes = array->rank - item_axes(array);
    const int64_t n = array->shape[batch_axes], values = twi_array_count(array, array->rank);
    twi_writer_print(writer, "%" PRId64 "\n%" PRId64 "\n", twi_array_count(array, batch_axes), n);
    for (int64_t first = 0; first < values && !writer->failed; first += n) {
        for (int64_t index = first; index < first + n; ++index)
            twi_writer_value(writer, array, index, digits, ' ');
        twi_writer_print(writer, "\n");
    }
}
