/* NumPy's format: a magic string, a version, a Python dictionary as text, and the raw data. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/numbers.h"
#include "io/formats.h"

enum {
    MAGIC_BYTES = sizeof TWI_NPY_MAGIC - 1,
    LONGEST_HEADER = 1 << 16,
    HEADER_ALIGNMENT = 64,
    FIRST_READ = 1 << 20
};

static const char NATIVE_ORDER = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';

typedef struct header {
    twi_reader *reader;
    const char *text, *at;
    int64_t start; /* of the text, in the file */
    bool swapped, fortran_order;
} header;

static bool reject(const header *h, const char *cause) {
    return TWI_REJECT(h->reader, "byte %" PRId64 ": %s", h->start + (h->at - h->text), cause);
}

static bool accept(header *h, const char *token) {
    while (twi_is_space(*h->at))
        ++h->at;
    const bool found = strncmp(h->at, token, strlen(token)) == 0;
    h->at += found ? strlen(token) : 0;
    return found;
}

static bool parse_string(header *h, twi_span *string) {
    if (!accept(h, "'") && !accept(h, "\""))
        return false;
    *string = (twi_span){h->at, strchr(h->at, h->at[-1])};
    if (string->end)
        h->at = string->end + 1;
    return string->end != NULL;
}

static bool parse_type(header *h, twi_type *type) {
    twi_span name;
    if (accept(h, "["))
        return reject(h, "structured arrays are not supported");
    if (!parse_string(h, &name) || name.end - name.begin < 2)
        return reject(h, "the header's descr is not a type");
    const char *at = name.begin + (strchr("<>|=", *name.begin) != NULL);
    h->swapped = strchr("<>", *name.begin) && *name.begin != NATIVE_ORDER;
    if (*at == 'c' || *at == 'O')
        return reject(h, *at == 'c' ? "complex values are not supported"
                                    : "pickled objects are not supported");
    *type = (twi_type){*at, at + 2 == name.end ? at[1] - '0' : 0};
    const bool wide = type->size == 2 || type->size == 4 || type->size == 8;
    if ((type->size == 1 && strchr("biu", *at)) || (wide && strchr("iuf", *at)))
        return true;
    char cause[160];
    snprintf(cause, sizeof cause,
             "the type '%s' is not supported: only Booleans, integers and floats up to 64 bits are",
             twi_span_excerpt(name).text);
    return reject(h, cause);
}

static bool parse_shape(header *h, twi_array *array) {
    if (!accept(h, "("))
        return reject(h, "the header's shape is not a tuple");
    for (array->rank = 0; !accept(h, ")"); accept(h, ",")) {
        const twi_span digits = {h->at, h->at + strspn(h->at, "0123456789")};
        if (array->rank == TWI_ARRAY_RANK)
            return reject(h, "the shape has more than 32 axes");
        if (twi_parse_integer(digits, &array->shape[array->rank++]) != TWI_NUMBER)
            return reject(h, "the shape holds something other than sizes");
        h->at = digits.end;
        accept(h, "L"); /* as Python 2 wrote long integers */
    }
    return true;
}

static bool parse_order(header *h) {
    h->fortran_order = accept(h, "True");
    return h->fortran_order || accept(h, "False") ||
           reject(h, "the header's fortran_order is neither True nor False");
}

static bool parse_header(header *h, twi_array *array) {
    bool has_type = false, has_order = false, has_shape = false;
    if (!accept(h, "{"))
        return reject(h, "the header is not a dictionary");
    for (twi_span key; !accept(h, "}"); accept(h, ",")) {
        if (!parse_string(h, &key) || !accept(h, ":"))
            return reject(h, "the header is damaged");
        bool ok;
        if (twi_span_is(key, "descr"))
            ok = has_type = parse_type(h, &array->type);
        else if (twi_span_is(key, "fortran_order"))
            ok = has_order = parse_order(h);
        else if (twi_span_is(key, "shape"))
            ok = has_shape = parse_shape(h, array);
        else
            ok = reject(h, "the header has an unknown key");
        if (!ok)
            return false;
    }
    return (has_type && has_order && has_shape) ||
           reject(h, "the header lacks descr, fortran_order or shape");
}

/* `text` has room for LONGEST_HEADER bytes and a terminator. */
static bool read_header(header *h, char *text, twi_array *array, int64_t *data_start) {
    twi_reader *reader = h->reader;
    unsigned char lead[MAGIC_BYTES + 2] = {0}, size[4] = {0};
    h->start = twi_reader_bytes(reader, lead, sizeof lead);
    const int version = lead[MAGIC_BYTES], size_bytes = version == 1 ? 2 : 4;
    if (h->start == sizeof lead && (version < 1 || version > 3))
        return TWI_REJECT(reader, "byte %d: .npy version %d is not supported", MAGIC_BYTES,
                          version);
    h->start += twi_reader_bytes(reader, size, size_bytes);
    const int64_t length = size[0] | size[1] << 8 | size[2] << 16 | (int64_t)size[3] << 24;
    if (length > LONGEST_HEADER)
        return reject(h, "the header is longer than 64 KiB");
    *data_start = h->start + twi_reader_bytes(reader, text, length);
    if (*data_start < (int64_t)sizeof lead + size_bytes + length)
        return TWI_REJECT(reader, "byte %" PRId64 ": the file ends within its header", *data_start);
    text[length] = '\0';
    return parse_header(h, array);
}

static bool reject_truncated(twi_reader *reader, const twi_array *array, int64_t end,
                             int64_t bytes) {
    return TWI_REJECT(reader,
                      "byte %" PRId64 ": the file is truncated: shape %s needs %s%s of data", end,
                      twi_array_shape(array).text, bytes == INT64_MAX ? "over " : "",
                      twi_byte_size((double)bytes).text);
}

static bool read_data(twi_reader *reader, twi_array *array, int64_t start) {
    const int64_t bytes = twi_product(twi_array_count(array, array->rank), array->type.size);
    if (bytes > reader->most_bytes - start)
        return reject_truncated(reader, array, reader->size_is_exact ? reader->most_bytes : start,
                                bytes);
    int64_t capacity = 0, done = 0;
    do {
        const int64_t goal = reader->size_is_exact ? bytes : twi_min(bytes, done + FIRST_READ);
        if (!twi_array_grow(array, &capacity, goal, bytes, reader->name, reader->error))
            return false;
        done += twi_reader_bytes(reader, (char *)array->data + done, goal - done);
        if (done < goal)
            return reject_truncated(reader, array, start + done, bytes);
    } while (done < bytes);
    char surplus;
    return twi_reader_bytes(reader, &surplus, 1) == 0 ||
           TWI_REJECT(reader, "byte %" PRId64 ": there is surplus data after an array of shape %s",
                      start + bytes, twi_array_shape(array).text);
}

static void swap_bytes(twi_array *array) {
    const int size = array->type.size;
    char *element = array->data;
    for (int64_t left = twi_array_count(array, array->rank); left > 0; --left, element += size)
        for (int low = 0, high = size - 1; low < high; ++low, --high) {
            const char byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
}

static bool reorder_from_fortran(twi_reader *reader, twi_array *array) {
    twi_array ordered = *array;
    if (!twi_array_allocate(&ordered, reader->name, reader->error))
        return false;
    const int64_t count = twi_array_count(array, array->rank), size = array->type.size;
    int64_t index[TWI_ARRAY_RANK] = {0}, strides[TWI_ARRAY_RANK] = {0}, from = 0;
    for (int axis = 0; axis < array->rank; ++axis)
        strides[axis] = twi_array_count(array, axis);
    for (int64_t to = 0; to < count; ++to) {
        memcpy((char *)ordered.data + to * size, (char *)array->data + from * size, (size_t)size);
        for (int axis = array->rank - 1; axis >= 0; --axis) {
            from += strides[axis];
            if (++index[axis] < array->shape[axis])
                break;
            from -= strides[axis] * index[axis];
            index[axis] = 0;
        }
    }
    twi_array_free(array);
    *array = ordered;
    return true;
}

bool twi_read_npy(twi_reader *reader, twi_array *array) {
    char text[LONGEST_HEADER + 1];
    header h = {.reader = reader, .text = text, .at = text};
    int64_t start;
    if (!read_header(&h, text, array, &start) || !read_data(reader, array, start))
        return false;
    if (h.swapped)
        swap_bytes(array);
    return !h.fortran_order || reorder_from_fortran(reader, array);
}

void twi_write_npy(twi_writer *writer, const twi_array *array) {
    enum { LEAD = MAGIC_BYTES + 4 };
    char text[1024] = TWI_NPY_MAGIC "\1";
    size_t length = LEAD;
    length += (size_t)snprintf(text + length, sizeof text - length,
                               "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                               array->type.size == 1 ? '|' : NATIVE_ORDER, array->type.kind,
                               array->type.size);
    for (int axis = 0; axis < array->rank; ++axis)
        length += (size_t)snprintf(text + length, sizeof text - length, "%s%" PRId64,
                                   axis ? ", " : "", array->shape[axis]);
    length += (size_t)snprintf(text + length, sizeof text - length, "%s), }",
                               array->rank == 1 ? "," : "");
    while ((length + 1) % HEADER_ALIGNMENT != 0)
        text[length++] = ' ';
    text[length++] = '\n';
    text[LEAD - 2] = (char)((length - LEAD) & 0xff);
    text[LEAD - 1] = (char)((length - LEAD) >> 8);
    twi_writer_bytes(writer, text, length);
    twi_writer_bytes(writer, array->data,
                     (size_t)(twi_array_count(array, array->rank) * array->type.size));
}
