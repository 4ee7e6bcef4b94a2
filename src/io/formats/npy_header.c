/* The header of NumPy's format: a magic string, a version, and a Python dictionary as text. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "io/formats/formats.h"

enum { MAGIC_BYTES = sizeof TWI_NPY_MAGIC - 1, LONGEST_HEADER = 1 << 16, HEADER_ALIGNMENT = 64 };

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
    if (*at == 'O')
        return reject(h, "pickled objects are not supported");
    const twi_span code = {at, name.end};
    *type = (twi_type){*at, at + 2 == name.end ? at[1] - '0' : twi_span_is(code, "c16") ? 16 : 0};
    const bool wide = type->size == 2 || type->size == 4 || type->size == 8;
    if ((type->size == 1 && strchr("biu", *at)) || (wide && strchr("iuf", *at)) ||
        (*at == 'c' && twi_dtype_of(*type)))
        return true;
    if (twi_span_is_among(code, "f12 f16 c24 c32"))
        return reject(h, "long double is not supported: the widest types are f64 and c128");
    char cause[160];
    snprintf(cause, sizeof cause,
             "the type '%s' is not supported: only Booleans, integers and floats up to 64 bits, "
             "c64 and c128 are",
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

bool twi_read_npy_header(twi_source *source) {
    char text[LONGEST_HEADER + 1];
    header h = {.reader = &source->reader, .text = text, .at = text};
    const bool ok = read_header(&h, text, &source->header, &source->npy.start);
    source->npy.is_swapped = h.swapped;
    source->npy.is_fortran = h.fortran_order;
    return ok;
}

void twi_write_npy_header(twi_writer *writer, const twi_array *array) {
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
}
