/* NumPy's archive, with one array or with the arrays of one of SciPy's sparse matrices. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/numbers.h"
#include "io/formats/formats.h"
#include "io/stream/zip.h"

typedef enum part { FORMAT, SHAPE, DATA, INDICES, INDPTR, ROW, COL, COORDS, OFFSETS, PARTS } part;

static const char *const PART_NAMES[PARTS] = {"format.npy",  "shape.npy",  "data.npy",
                                              "indices.npy", "indptr.npy", "row.npy",
                                              "col.npy",     "coords.npy", "offsets.npy"};

typedef struct archive {
    twi_zip zip;
    twi_zip_member members[PARTS]; /* without a name where absent */
    twi_array parts[PARTS];
    twi_array *matrix;
    int64_t capacity;
} archive;

static bool read_array(const archive *a, const twi_zip_member *member, twi_array *array) {
    const twi_input *input = &a->zip.reader->input;
    char name[PATH_MAX + 64];
    twi_source source = {0};
    twi_span content;
    void *memory;
    snprintf(name, sizeof name, "%s: %s", input->name, twi_span_excerpt(member->name).text);
    bool ok = twi_zip_unpack(&a->zip, member, &content, &memory);
    if (ok) {
        twi_reader_over(&source.reader, content, name, input);
        ok = (twi_span_starts(content, TWI_NPY_MAGIC) ||
              TWI_REJECT(&source.reader, "this is no .npy array")) &&
             twi_begin_npy(&source);
        *array = source.header;
        ok = ok && twi_finish_npy(&source, array);
    }
    free(memory);
    return ok;
}

/* It is a string, of bytes or of UTF-32, which follows the header's line. */
static bool read_format(const archive *a, char format[4]) {
    twi_span content;
    void *memory;
    const bool ok = twi_zip_unpack(&a->zip, &a->members[FORMAT], &content, &memory);
    int length = 3;
    for (const char *at = content.end; ok && at > content.begin && at[-1] != '\n' && length > 0;
         --at)
        if (at[-1])
            format[--length] = at[-1];
    free(memory);
    return ok;
}

static bool reject_part(const archive *a, part which) {
    return TWI_REJECT(a->zip.reader,
                      "the sparse matrix's %s is missing, or does not fit its other arrays",
                      PART_NAMES[which]);
}

/* Integers, of that length if it is not negative. */
static bool has_indices(const archive *a, part which, int64_t length) {
    const twi_array *array = &a->parts[which];
    return (array->data && strchr("iu", array->type.kind) &&
            (length < 0 || twi_array_count(array, array->rank) == length)) ||
           reject_part(a, which);
}

static int64_t index_at(const archive *a, part which, int64_t at) {
    const double value = twi_array_get(&a->parts[which], at);
    return value > 0x1p53    ? INT64_C(1) << 53
           : value < -0x1p53 ? -(INT64_C(1) << 53)
                             : (int64_t)value;
}

static bool add(archive *a, int64_t row, int64_t col, int64_t at) {
    const twi_input *input = &a->zip.reader->input;
    if (row < 0 || row >= a->matrix->shape[0] || col < 0 || col >= a->matrix->shape[1])
        return TWI_REJECT(a->zip.reader,
                          "the entry (%" PRId64 ", %" PRId64 ") is outside the shape %s", row, col,
                          twi_array_shape(a->matrix).text);
    return twi_array_append(a->matrix, &a->capacity,
                            (twi_entry){row, col, twi_array_get_scalar(&a->parts[DATA], at)},
                            input->name, input->error);
}

static bool list_coordinates(archive *a) {
    const int64_t count = twi_array_count(&a->parts[DATA], a->parts[DATA].rank);
    const bool is_stacked = a->parts[COORDS].data;
    bool ok = is_stacked ? has_indices(a, COORDS, 2 * count)
                         : has_indices(a, ROW, count) && has_indices(a, COL, count);
    for (int64_t at = 0; ok && at < count; ++at)
        ok = is_stacked ? add(a, index_at(a, COORDS, at), index_at(a, COORDS, count + at), at)
                        : add(a, index_at(a, ROW, at), index_at(a, COL, at), at);
    return ok;
}

/* CSR and CSC are BSR with blocks of 1, the second transposed. */
static bool list_compressed(archive *a, bool is_by_columns, bool has_blocks) {
    const twi_array *data = &a->parts[DATA];
    const int64_t height = has_blocks ? data->shape[1] : 1, width = has_blocks ? data->shape[2] : 1;
    if (data->rank != (has_blocks ? 3 : 1) || height < 1 || width < 1)
        return reject_part(a, DATA);
    const int64_t lines = a->matrix->shape[is_by_columns] / height;
    if (!has_indices(a, INDPTR, lines + 1) || !has_indices(a, INDICES, data->shape[0]))
        return false;
    for (int64_t line = 0, block = 0; line < lines; ++line) {
        const int64_t end = index_at(a, INDPTR, line + 1);
        if (block != index_at(a, INDPTR, line) || end < block || end > data->shape[0])
            return reject_part(a, INDPTR);
        for (; block < end; ++block)
            for (int64_t at = 0, index = index_at(a, INDICES, block); at < height * width; ++at) {
                const int64_t i = line * height + at / width;
                const int64_t j =
                    index < 0 || index > INT32_MAX ? index : index * width + at % width;
                if (!add(a, is_by_columns ? j : i, is_by_columns ? i : j,
                         block * height * width + at))
                    return false;
            }
    }
    return true;
}

/* data[d, j] is the entry in column j of diagonal d. As in SciPy, its zeros are no entries. */
static bool list_diagonals(archive *a) {
    const twi_array *data = &a->parts[DATA];
    bool ok = data->rank == 2 ? has_indices(a, OFFSETS, data->shape[0]) : reject_part(a, DATA);
    for (int64_t at = 0; ok && at < twi_array_count(data, 2); ++at) {
        const int64_t col = at % data->shape[1],
                      row = col - index_at(a, OFFSETS, at / data->shape[1]);
        if (row >= 0 && row < a->matrix->shape[0] && col < a->matrix->shape[1] &&
            twi_array_get_scalar(data, at) != 0)
            ok = add(a, row, col, at);
    }
    return ok;
}

static int compare_entries(const void *a, const void *b) {
    const twi_real_entry *x = a, *y = b;
    return x->row != y->row   ? (x->row > y->row) - (x->row < y->row)
           : x->col != y->col ? (x->col > y->col) - (x->col < y->col)
                              : (x->value < y->value) - (x->value > y->value);
}

/* Repeated entries add up, but True + True is True. */
static void drop_repeats(twi_array *matrix) {
    twi_real_entry *entries = matrix->data;
    int64_t kept = 1;
    qsort(entries, (size_t)matrix->entries, sizeof *entries, compare_entries);
    for (int64_t at = 1; at < matrix->entries; ++at)
        if (entries[at].row != entries[kept - 1].row || entries[at].col != entries[kept - 1].col)
            entries[kept++] = entries[at];
    matrix->entries = kept;
}

static bool read_sparse(archive *a, int float_size) {
    char format[4] = "???";
    if (!read_format(a, format))
        return false;
    for (int which = SHAPE; which < PARTS; ++which)
        if (a->members[which].name.begin && !read_array(a, &a->members[which], &a->parts[which]))
            return false;
    if (!has_indices(a, SHAPE, -1))
        return false;
    if (twi_array_count(&a->parts[SHAPE], a->parts[SHAPE].rank) != 2)
        return TWI_REJECT(a->zip.reader, "this sparse array does not have two axes");
    const twi_type type = a->parts[DATA].type;
    const twi_type asked = {type.kind == 'c' ? 'c' : 'f', twi_parts(type) * float_size};
    *a->matrix =
        (twi_array){.type = float_size                                ? asked
                            : twi_same_type(type, (twi_type){'u', 2}) ? type
                                                                      : twi_promoted(type, type),
                    .rank = 2,
                    .shape = {index_at(a, SHAPE, 0), index_at(a, SHAPE, 1)},
                    .sparse = true};
    if (a->matrix->shape[0] < 0 || a->matrix->shape[1] < 0)
        return reject_part(a, SHAPE);
    const twi_span name = {format, format + 3};
    const bool ok = twi_span_is(name, "coo")   ? list_coordinates(a)
                    : twi_span_is(name, "dia") ? list_diagonals(a)
                    : twi_span_is_among(name, "csr csc bsr")
                        ? list_compressed(a, twi_span_is(name, "csc"), twi_span_is(name, "bsr"))
                        : TWI_REJECT(a->zip.reader, "SciPy's format '%s' is unknown",
                                     twi_span_excerpt(name).text);
    if (ok && type.kind == 'b' && a->matrix->entries > 1)
        drop_repeats(a->matrix);
    return ok;
}

static bool is_array(twi_span name) {
    return twi_span_length(name) >= 4 && twi_span_is((twi_span){name.end - 4, name.end}, ".npy");
}

static bool read_archive(archive *a, twi_reader *reader, int float_size) {
    twi_zip_member member, firsts[2] = {0};
    int64_t arrays = 0;
    if (!twi_zip_open(&a->zip, reader))
        return false;
    for (int64_t at = 0; at < a->zip.members; ++at) {
        if (!twi_zip_next(&a->zip, &member))
            return false;
        for (int which = 0; which < PARTS; ++which)
            if (twi_span_is(member.name, PART_NAMES[which]))
                a->members[which] = member;
        if (is_array(member.name) && arrays++ < 2)
            firsts[arrays - 1] = member;
    }
    if (a->members[FORMAT].name.begin && a->members[SHAPE].name.begin &&
        a->members[DATA].name.begin)
        return read_sparse(a, float_size);
    if (arrays == 0)
        return TWI_REJECT(reader, "this is a zip archive without arrays, such as .xlsx; save the "
                                  "data alone, as .npy or .csv, plain or gzipped");
    if (arrays > 1)
        return TWI_REJECT(reader,
                          "this .npz archive has %" PRId64
                          " arrays, starting with '%s' and '%s'; save the one that is wanted alone",
                          arrays, twi_span_excerpt(firsts[0].name).text,
                          twi_span_excerpt(firsts[1].name).text);
    return read_array(a, firsts, a->matrix);
}

bool twi_read_npz(twi_reader *reader, int float_size, twi_array *array) {
    archive a = {.matrix = array};
    const bool ok = read_archive(&a, reader, float_size);
    for (int which = 0; which < PARTS; ++which)
        twi_array_free(&a.parts[which]);
    return ok;
}
