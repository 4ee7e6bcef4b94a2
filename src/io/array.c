#include "io/array.h"

#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/host_memory.h"
#include "core/numbers.h"

static bool is_single(twi_type type) {
    const twi_type part = twi_part_type(type);
    return part.kind == 'f' && part.size <= (int)sizeof(float);
}

twi_type twi_promoted(twi_type a, twi_type b) {
    const int size = is_single(a) && is_single(b) ? sizeof(float) : sizeof(double);
    return a.kind == 'c' || b.kind == 'c' ? (twi_type){'c', 2 * size} : twi_float(size);
}

twi_text twi_array_shape(const twi_array *array) {
    twi_text shape = {"("};
    size_t length = 1;
    for (int axis = 0; axis < array->rank && length < sizeof shape.text - 32; ++axis)
        length += (size_t)snprintf(shape.text + length, sizeof shape.text - length, "%s%" PRId64,
                                   axis ? ", " : "", array->shape[axis]);
    snprintf(shape.text + length, sizeof shape.text - length, "%s", array->rank == 1 ? ",)" : ")");
    return shape;
}

twi_text twi_byte_size(double bytes) {
    static const char *const UNITS[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    for (; bytes >= 1024 && unit + 1 < TWI_COUNT_OF(UNITS); ++unit)
        bytes /= 1024;
    twi_text size;
    snprintf(size.text, sizeof size.text, "%.4g %s", bytes, UNITS[unit]);
    return size;
}

int64_t twi_array_count(const twi_array *array, int axes) {
    int64_t count = 1;
    for (int axis = 0; axis < axes; ++axis)
        count = twi_product(count, array->shape[axis]);
    return count;
}

bool twi_array_allocate(twi_array *array, const char *name, twi_error *error) {
    double bytes = array->type.size;
    for (int axis = 0; axis < array->rank; ++axis)
        bytes = array->shape[axis] ? bytes * (double)array->shape[axis] : 0;
    array->data = twi_host_can_hold(bytes) ? calloc((size_t)bytes + 1, 1) : NULL;
    if (!array->data)
        return TWI_RAISE(error, TWI_NO_MEMORY, "%s: not enough memory: shape %s needs %s", name,
                         twi_array_shape(array).text, twi_byte_size(bytes).text);
    return true;
}

void twi_array_free(twi_array *array) {
    free(array->data);
    array->data = NULL;
}

bool twi_array_grow(twi_array *array, int64_t *capacity, int64_t needed, int64_t most,
                    const char *name, twi_error *error) {
    if (needed <= *capacity && array->data)
        return true;
    const int64_t bytes = twi_max(twi_max(needed, twi_min(2 * *capacity, most)), 1);
    void *grown = !twi_host_can_hold((double)needed) ? NULL
                  : array->data                      ? realloc(array->data, (size_t)bytes)
                                                     : twi_host_allocate((size_t)bytes);
    if (!grown)
        return TWI_RAISE(error, TWI_NO_MEMORY, "%s: not enough memory: its data needs %s%s", name,
                         most == INT64_MAX ? "at least " : "",
                         twi_byte_size((double)(most == INT64_MAX ? needed : most)).text);
    array->data = grown;
    *capacity = bytes;
    return true;
}

bool twi_array_append(twi_array *array, int64_t *capacity, twi_entry entry, const char *name,
                      twi_error *error) {
    const bool is_complex = array->type.kind == 'c';
    const int64_t bytes = is_complex ? sizeof(twi_entry) : sizeof(twi_real_entry);
    if (!twi_array_grow(array, capacity, (array->entries + 1) * bytes, INT64_MAX, name, error))
        return false;
    if (is_complex)
        ((twi_entry *)array->data)[array->entries++] = entry;
    else
        ((twi_real_entry *)array->data)[array->entries++] =
            (twi_real_entry){entry.row, entry.col, creal(entry.value)};
    return true;
}

twi_entry twi_array_entry(const twi_array *list, int64_t index) {
    if (list->type.kind == 'c')
        return ((const twi_entry *)list->data)[index];
    const twi_real_entry entry = ((const twi_real_entry *)list->data)[index];
    return (twi_entry){entry.row, entry.col, entry.value};
}

static double from_half(uint16_t bits) {
    const int exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
    const double size = exponent == 0x1f ? (fraction ? NAN : INFINITY)
                        : exponent == 0  ? ldexp(fraction, -24)
                                         : ldexp(fraction + 0x400, exponent - 25);
    return bits >> 15 ? -size : size;
}

double twi_array_get(const twi_array *array, int64_t index) {
    const void *data = array->data;
    const char kind = array->type.kind;
    switch (array->type.size) {
    case 1:
        if (kind == 'b')
            return ((const uint8_t *)data)[index] != 0;
        return kind == 'i' ? ((const int8_t *)data)[index] : ((const uint8_t *)data)[index];
    case 2:
        if (kind == 'f')
            return from_half(((const uint16_t *)data)[index]);
        return kind == 'i' ? ((const int16_t *)data)[index] : ((const uint16_t *)data)[index];
    case 4:
        if (kind == 'f')
            return ((const float *)data)[index];
        return kind == 'i' ? (double)((const int32_t *)data)[index]
                           : (double)((const uint32_t *)data)[index];
    default:
        if (kind == 'f')
            return ((const double *)data)[index];
        return kind == 'i' ? (double)((const int64_t *)data)[index]
                           : (double)((const uint64_t *)data)[index];
    }
}

twi_complex twi_array_get_scalar(const twi_array *array, int64_t index) {
    if (array->type.kind != 'c')
        return twi_array_get(array, index);
    return is_single(array->type) ? ((const float complex *)array->data)[index]
                                  : ((const double complex *)array->data)[index];
}

void twi_array_set_scalar(twi_array *array, int64_t index, twi_complex value) {
    if (array->type.kind != 'c')
        twi_array_set(array, index, creal(value));
    else if (is_single(array->type))
        ((float complex *)array->data)[index] = (float complex)value;
    else
        ((double complex *)array->data)[index] = value;
}

bool twi_type_holds(twi_type to, twi_type from, const char *name, twi_error *error) {
    return to.kind == 'c' || from.kind != 'c' ||
           TWI_RAISE(error, TWI_BAD_INPUT,
                     "%s: the values are complex, and %s would drop their imaginary parts; use c64 "
                     "or c128",
                     name, tw_dtype_describe(twi_dtype_of(to))->name);
}

/* Refuses to turn a finite value into infinity. */
static inline bool fits(twi_type type, double part, const char *name, twi_error *error) {
    return !is_single(type) || !isinf((float)part) || !isfinite(part) ||
           TWI_RAISE(error, TWI_BAD_INPUT, "%s: the value %g is too large for %s", name, part,
                     tw_dtype_describe(twi_dtype_of(type))->name);
}

static inline bool store(twi_array *to, int64_t index, twi_complex value, const char *name,
                         twi_error *error) {
    twi_array_set_scalar(to, index, value);
    return fits(to->type, creal(value), name, error) && fits(to->type, cimag(value), name, error);
}

static bool add(twi_array *to, int64_t index, twi_complex value, const char *name,
                twi_error *error) {
    const twi_complex old = twi_array_get_scalar(to, index);
    return store(to, index, old == 0 ? value : old + value, name, error); /* keeps -0 */
}

bool twi_array_copy(twi_array *to, const twi_array *from, int64_t count, const char *name,
                    twi_error *error) {
    if (twi_same_type(to->type, from->type)) {
        memcpy(to->data, from->data, (size_t)(count * to->type.size));
        return true;
    }
    bool ok = twi_type_holds(to->type, from->type, name, error);
    if (to->type.kind == 'c') {
        for (int64_t k = 0; ok && k < count; ++k)
            ok = store(to, k, twi_array_get_scalar(from, k), name, error);
        return ok;
    }
    twi_array reals = *to; /* whose type no store can change */
    for (int64_t k = 0; ok && k < count; ++k) {
        const double value = twi_array_get(from, k);
        twi_array_set(&reals, k, value);
        ok = fits(reals.type, value, name, error);
    }
    return ok;
}

static bool replace(twi_array *array, twi_array *with, bool ok) {
    twi_array_free(ok ? array : with);
    if (ok)
        *array = *with;
    return ok;
}

bool twi_array_to_dense(twi_array *array, twi_type type, const char *name, twi_error *error) {
    if (!array->sparse && twi_same_type(array->type, type))
        return true;
    twi_array dense = *array;
    dense.type = type;
    dense.sparse = dense.hermitian = false;
    dense.data = NULL;
    bool ok =
        twi_type_holds(type, array->type, name, error) && twi_array_allocate(&dense, name, error);
    for (int64_t k = 0; ok && array->sparse && k < array->entries; ++k) {
        const twi_entry entry = twi_array_entry(array, k);
        ok = add(&dense, entry.row * array->shape[1] + entry.col, entry.value, name, error);
    }
    ok = ok && (array->sparse ||
                twi_array_copy(&dense, array, twi_array_count(array, array->rank), name, error));
    return replace(array, &dense, ok);
}

bool twi_array_recast_list(twi_array *array, twi_type type, const char *name, twi_error *error) {
    if (twi_same_type(array->type, type))
        return true;
    twi_array list = *array;
    list.type = type;
    list.entries = 0;
    list.data = NULL;
    bool ok = twi_type_holds(type, array->type, name, error);
    for (int64_t k = 0, capacity = 0; ok && k < array->entries; ++k)
        ok = twi_array_append(&list, &capacity, twi_array_entry(array, k), name, error);
    return replace(array, &list, ok);
}

bool twi_array_to_blocks(twi_array *array, int64_t m, twi_type type, const char *name,
                         twi_error *error) {
    const int64_t n = array->shape[array->rank - 1];
    twi_array blocks = {.type = type, .rank = 3, .shape = {twi_divide_up(n, m), m, m}};
    bool ok =
        twi_type_holds(type, array->type, name, error) && twi_array_allocate(&blocks, name, error);
    /* Entry (i, j) of a diagonal block is at i * m + j % m. */
    for (int64_t k = 0; ok && array->sparse && k < array->entries; ++k) {
        const twi_entry entry = twi_array_entry(array, k);
        if (entry.row / m == entry.col / m)
            ok = add(&blocks, entry.row * m + entry.col % m, entry.value, name, error);
    }
    for (int64_t i = 0; !array->sparse && i < n; ++i)
        for (int64_t j = i - i % m; ok && j < twi_min(i - i % m + m, n); ++j)
            ok = store(&blocks, i * m + j % m, twi_array_get_scalar(array, i * n + j), name, error);
    for (int64_t i = n; ok && i % m != 0; ++i)
        twi_array_set_scalar(&blocks, i * m + i % m, 1);
    return replace(array, &blocks, ok);
}

bool twi_array_to_ragged(twi_array *array, const int32_t *sizes, int64_t count, twi_type type,
                         const char *name, twi_error *error) {
    /* Row i of the matrix has its block in the columns from `left` to `right`, stored from `at`. */
    struct {
        int64_t left, right, at;
    } *rows;
    const int64_t n = array->shape[array->rank - 1];
    twi_array table = {.type = twi_float(8), .rank = 2, .shape = {n, 3}},
              blocks = {.type = type, .rank = 1};
    if (!twi_type_holds(type, array->type, name, error) || !twi_array_allocate(&table, name, error))
        return false;
    rows = table.data;
    for (int64_t block = 0, left = 0; block < count; left += sizes[block++])
        for (int64_t i = left; i < left + sizes[block]; ++i, blocks.shape[0] += sizes[block])
            rows[i].left = left, rows[i].right = left + sizes[block], rows[i].at = blocks.shape[0];
    bool ok = twi_array_allocate(&blocks, name, error);
    for (int64_t k = 0; ok && array->sparse && k < array->entries; ++k) {
        const twi_entry entry = twi_array_entry(array, k);
        const int64_t i = entry.row, j = entry.col;
        if (j >= rows[i].left && j < rows[i].right)
            ok = add(&blocks, rows[i].at + j - rows[i].left, entry.value, name, error);
    }
    for (int64_t i = 0; !array->sparse && i < n; ++i)
        for (int64_t j = rows[i].left; ok && j < rows[i].right; ++j)
            ok = store(&blocks, rows[i].at + j - rows[i].left,
                       twi_array_get_scalar(array, i * n + j), name, error);
    twi_array_free(&table);
    return replace(array, &blocks, ok);
}
