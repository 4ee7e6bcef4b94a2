/* Reads the data of a .npy file, whole or a few values at a time. */
#include <inttypes.h>
#include <string.h>

#include "core/numbers.h"
#include "io/formats/formats.h"

enum { FIRST_READ = 1 << 20, SLAB_BYTES = 1 << 25 };

static int64_t data_bytes(const twi_array *array) {
    return twi_product(twi_array_count(array, array->rank), array->type.size);
}

static bool reject_truncated(twi_source *source, int64_t end) {
    const int64_t bytes = data_bytes(&source->header);
    return TWI_REJECT(&source->reader,
                      "byte %" PRId64 ": the file is truncated: shape %s needs %s%s of data", end,
                      twi_array_shape(&source->header).text, bytes == INT64_MAX ? "over " : "",
                      twi_byte_size((double)bytes).text);
}

static bool reject_surplus(twi_source *source) {
    return TWI_REJECT(
        &source->reader, "byte %" PRId64 ": there is surplus data after an array of shape %s",
        source->npy.start + data_bytes(&source->header), twi_array_shape(&source->header).text);
}

bool twi_begin_npy(twi_source *source) {
    const twi_input *input = &source->reader.input;
    if (!twi_read_npy_header(source))
        return false;
    const int64_t bytes = data_bytes(&source->header), most = input->most_bytes - source->npy.start;
    source->npy.is_fortran &= source->header.rank > 1 && bytes > 0;
    if (bytes > most)
        return reject_truncated(source,
                                input->size_is_exact ? input->most_bytes : source->npy.start);
    return !input->size_is_exact || bytes == most || reject_surplus(source);
}

static void swap_bytes(void *data, int64_t values, twi_type type) {
    const int64_t count = values * twi_parts(type), size = twi_part_type(type).size;
    for (int64_t at = 0; size == 2 && at < count; ++at)
        ((uint16_t *)data)[at] = __builtin_bswap16(((uint16_t *)data)[at]);
    for (int64_t at = 0; size == 4 && at < count; ++at)
        ((uint32_t *)data)[at] = __builtin_bswap32(((uint32_t *)data)[at]);
    for (int64_t at = 0; size == 8 && at < count; ++at)
        ((uint64_t *)data)[at] = __builtin_bswap64(((uint64_t *)data)[at]);
}

/* The next values in the file's own order and type, from the `first`. */
static bool read_values(twi_source *source, void *to, int64_t first, int64_t count) {
    const int size = source->header.type.size;
    const int64_t got = twi_reader_bytes(&source->reader, to, count * size);
    char surplus;
    if (got < count * size)
        return reject_truncated(source, source->npy.start + first * size + got);
    if (source->npy.is_swapped)
        swap_bytes(to, count, source->header.type);
    return (first + count) * size < data_bytes(&source->header) ||
           twi_reader_bytes(&source->reader, &surplus, 1) == 0 || reject_surplus(source);
}

static inline void copy_run(char *to, int64_t step, const char *from, int64_t count, size_t size) {
    for (int64_t at = 0; at < count; ++at)
        memcpy(to + at * step * (int64_t)size, from + at * (int64_t)size, size);
}

/* A few of the leading axis go at a time, so that what they are written to stays in the cache. */
static bool reorder_from_fortran(const twi_input *input, twi_array *array) {
    enum { TOGETHER = 32 };
    twi_array ordered = *array;
    if (!twi_array_allocate(&ordered, input->name, input->error))
        return false;
    const int64_t leading = array->shape[0], size = array->type.size;
    int64_t strides[TWI_ARRAY_RANK] = {0}, rest = 1;
    for (int axis = array->rank - 1; axis > 0; rest *= array->shape[axis--])
        strides[axis] = rest;
    for (int64_t first = 0; first < leading; first += TOGETHER) {
        int64_t index[TWI_ARRAY_RANK] = {0}, place = first * rest;
        for (int64_t run = 0, count = twi_min(TOGETHER, leading - first); run < rest; ++run) {
            char *to = (char *)ordered.data + place * size;
            const char *from = (const char *)array->data + (run * leading + first) * size;
            if (size == sizeof(float)) /* a known size makes each copy one move */
                copy_run(to, rest, from, count, sizeof(float));
            else if (size == sizeof(double))
                copy_run(to, rest, from, count, sizeof(double));
            else if (size == sizeof(twi_complex))
                copy_run(to, rest, from, count, sizeof(twi_complex));
            else
                copy_run(to, rest, from, count, (size_t)size);
            for (int axis = 1; axis < array->rank; index[axis++] = 0) {
                place += strides[axis];
                if (++index[axis] < array->shape[axis])
                    break;
                place -= strides[axis] * index[axis];
            }
        }
    }
    twi_array_free(array);
    *array = ordered;
    return true;
}

bool twi_finish_npy(twi_source *source, twi_array *array) {
    const twi_input *input = &source->reader.input;
    const int64_t total = twi_array_count(array, array->rank), size = array->type.size;
    int64_t capacity = 0, done = 0;
    do {
        const int64_t goal = input->size_is_exact ? total : twi_min(total, done + FIRST_READ);
        if (!twi_array_grow(array, &capacity, goal * size, total * size, input->name,
                            input->error) ||
            !read_values(source, (char *)array->data + done * size, done, goal - done))
            return false;
        done = goal;
    } while (done < total);
    return !source->npy.is_fortran || reorder_from_fortran(input, array);
}

/* Where the file cannot be read out of order, or its runs would be short, the slab is all of it. */
static bool read_slab(twi_source *source) {
    enum { SHORTEST_RUN = 64 };
    twi_input *input = &source->reader.input;
    twi_array *slab = &source->npy.slab;
    const int64_t leading = source->header.shape[0], size = source->header.type.size;
    const int64_t rest = data_bytes(&source->header) / size / leading, first = source->taken / rest;
    const int64_t usual = twi_max(SLAB_BYTES / size / rest, SHORTEST_RUN);
    twi_array_free(slab);
    *slab = source->header;
    slab->shape[0] = input->size_is_exact ? twi_min(usual, leading - first) : leading;
    source->npy.slab_end = (first + slab->shape[0]) * rest;
    if (slab->shape[0] == leading)
        return twi_finish_npy(source, slab);
    if (!twi_array_allocate(slab, input->name, input->error))
        return false;
    for (int64_t run = 0, bytes = slab->shape[0] * size; run < rest; ++run)
        if (!twi_input_read_at(input, (char *)slab->data + run * bytes, bytes,
                               source->npy.start + (run * leading + first) * size))
            return false;
    if (source->npy.is_swapped)
        swap_bytes(slab->data, slab->shape[0] * rest, slab->type);
    return reorder_from_fortran(input, slab);
}

bool twi_take_npy(twi_source *source, twi_type type, void *to, int64_t count) {
    const twi_input *input = &source->reader.input;
    const twi_array *slab = &source->npy.slab;
    uint64_t room[1 << 13];
    twi_array from = {.type = source->header.type};
    const bool is_direct = twi_same_type(type, from.type);
    for (int64_t done = 0, some; done < count; done += some, source->taken += some) {
        twi_array rest = {.type = type, .data = (char *)to + done * type.size};
        if (source->npy.is_fortran) {
            if (source->taken == source->npy.slab_end && !read_slab(source))
                return false;
            const int64_t left = source->npy.slab_end - source->taken;
            some = twi_min(count - done, left);
            from.data = (char *)slab->data + data_bytes(slab) - left * from.type.size;
        } else {
            some = is_direct ? count : twi_min(count - done, (int64_t)sizeof room / from.type.size);
            from.data = is_direct ? to : room;
            if (!read_values(source, from.data, source->taken, some))
                return false;
        }
        if (from.data != to && !twi_array_copy(&rest, &from, some, input->name, input->error))
            return false;
    }
    return true;
}
