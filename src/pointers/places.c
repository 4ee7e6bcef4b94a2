#include "pointers/places.h"

#include <math.h>

enum { LINE_BYTES = 64, BYTES_AHEAD = 4096 };

twi_places twi_places_for(const tw_matrices *x, int64_t size) {
    const int64_t rows = x->rows == TW_OWN_SIZE ? size : x->rows,
                  cols = x->cols == TW_OWN_SIZE ? size : x->cols,
                  entry_bytes = (int64_t)tw_dtype_size(x->dtype);
    const bool by_rows = x->order == TW_BY_ROWS;
    return (twi_places){x,
                        rows,
                        cols,
                        by_rows ? rows : cols,
                        by_rows ? cols : rows,
                        entry_bytes,
                        twi_product(twi_product(rows, cols), entry_bytes)};
}

static inline char *address_of(const twi_places *places, int64_t i) {
    const tw_matrices *x = places->x;
    if (x->pointers)
        return x->pointers[i];
    const int64_t before = x->rows >= 0 && x->cols >= 0 ? i * x->rows * x->cols
                           : x->rows < 0 && x->cols < 0
                               ? x->sizes->before[i].squares
                               : x->sizes->before[i].sizes * twi_max(x->rows, x->cols);
    return (char *)x->data + before * places->entry_bytes;
}

static inline int64_t leading_of(const twi_places *places, int64_t i) {
    const tw_matrices *x = places->x;
    return x->leadings ? x->leadings[i] : x->leading ? x->leading : places->length;
}

static tw_view view_at(const twi_places *places, void *data, int64_t count, int64_t leading) {
    const bool by_rows = places->x->order == TW_BY_ROWS;
    return (tw_view){
        data,
        places->x->dtype,
        3,
        {count, places->rows, places->cols},
        {twi_product(places->rows, places->cols), by_rows ? leading : 1, by_rows ? 1 : leading}};
}

tw_view twi_view_of_one(const twi_places *places, int64_t i) {
    return places->bytes ? view_at(places, address_of(places, i), 1, leading_of(places, i))
                         : twi_dense_batch(places, NULL, 1);
}

tw_view twi_dense_batch(const twi_places *places, void *buffer, int64_t count) {
    return view_at(places, buffer, count, places->length);
}

void twi_find_faults(const twi_places *places, const int64_t *members, int count, int32_t *faults) {
    if (!places->x->pointers || places->bytes == 0)
        return;
    const uintptr_t unaligned = tw_dtype_size(twi_real_type(places->x->dtype)) - 1;
    for (int j = 0; j < count; ++j) {
        const uintptr_t address = (uintptr_t)places->x->pointers[members[j]];
        if (leading_of(places, members[j]) < places->length)
            faults[j] = TW_BAD_SIZE;
        else if (!address || address & unaligned)
            faults[j] = TW_BAD_POINTER;
    }
}

/* The hardware cannot guess the next matrix, so those a few kilobytes later are prefetched. */
static inline void move_matrices(bool gathers, twi_places places, const int64_t *members, int count,
                                 char *buffer) {
    const int64_t line_bytes = places.length * places.entry_bytes;
    const int ahead = (int)twi_divide_up(BYTES_AHEAD, places.bytes + LINE_BYTES);
    for (int j = -ahead; j < count; ++j) {
        if (j + ahead < count && leading_of(&places, members[j + ahead]) < 2 * places.length) {
            const char *later = address_of(&places, members[j + ahead]);
            for (int64_t at = 0; at < twi_min(places.bytes, BYTES_AHEAD); at += LINE_BYTES)
                __builtin_prefetch(later + at);
            __builtin_prefetch(later + places.bytes - 1);
        }
        if (j < 0)
            continue;
        char *matrix = address_of(&places, members[j]);
        const int64_t pitch = leading_of(&places, members[j]) * places.entry_bytes,
                      step = pitch == line_bytes ? places.bytes : line_bytes;
        for (int64_t done = 0, at = 0; done < places.bytes;
             done += step, at += pitch, buffer += step)
            memcpy(gathers ? buffer : matrix + at, gathers ? matrix + at : buffer, (size_t)step);
    }
}

void twi_gather_matrices(const twi_places *places, const int64_t *members, int count,
                         char *buffer) {
    if (places->bytes > 0)
        move_matrices(true, *places, members, count, buffer);
}

void twi_scatter_matrices(const twi_places *places, const int64_t *members, int count,
                          char *buffer) {
    if (places->bytes > 0)
        move_matrices(false, *places, members, count, buffer);
}

void twi_fill_failed(const twi_places *places, int64_t i, int32_t index) {
    int32_t fault = 0;
    twi_find_faults(places, &i, 1, &fault);
    const tw_dtype real = twi_real_type(places->x->dtype);
    const int64_t parts = twi_parts_of(places->x->dtype);
    for (int64_t line = 0; !fault && places->bytes > 0 && line < places->lines; ++line) {
        void *start = address_of(places, i) + line * leading_of(places, i) * places->entry_bytes;
        for (int64_t at = 0; at < parts * places->length; ++at)
            if (real == TW_I32)
                ((int32_t *)start)[at] = index;
            else if (real == TW_F32)
                ((float *)start)[at] = NAN;
            else
                ((double *)start)[at] = NAN;
    }
}
