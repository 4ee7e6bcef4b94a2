/* Where one matrix's decomposition keeps its arrays. A family fills this in, and the kernels of
 * either device load `a`, call the family's algorithm, sort, and store the results. */
#ifndef TW_BATCHED_ORTHOGONAL_STORAGE_H
#define TW_BATCHED_ORTHOGONAL_STORAGE_H

#include "batched/orthogonal/givens.h"
#include "batched/orthogonal/operands.h"

/* A tile, by its offset in numbers. Its pitch counts elements, except in that of the values. */
typedef struct region {
    int64_t offset;
    int pitch, rows, cols;
} region;

typedef enum ordering { UNSORTED, RISING, FALLING } ordering;

typedef struct storage {
    region a, u, v;
    int64_t d, e, taus, work, rotations;
    int64_t size;               /* of it all */
    region values, left, right; /* the results, with no columns if there are none */
    ordering order;
} storage;

/* A tile's columns are an odd number of vectors apart, which spreads a row over the banks of shared
 * memory, or the sets of a cache. */
static inline region take_region(storage *s, int rows, int cols) {
    const region taken = {s->size, ((rows + WIDTH - 1) / WIDTH | 1) * WIDTH, rows, cols};
    s->size += (int64_t)taken.pitch * cols * ELEMENT_NUMBERS;
    return taken;
}

/* Aligned for vectors and for rotations. */
static inline int64_t take_numbers(storage *s, int count) {
    const int64_t offset = (s->size + 1) / 2 * 2;
    s->size = offset + (int64_t)(count + VECTOR_NUMBERS - 1) / VECTOR_NUMBERS * VECTOR_NUMBERS;
    return offset;
}

static inline int64_t take_elements(storage *s, int count) {
    return take_numbers(s, count * ELEMENT_NUMBERS);
}

TWI_KERNEL_INLINE tile tile_of(number *memory, region r) {
    const tile a = {elements_at(memory + r.offset), r.pitch, r.rows, r.cols};
    return a;
}

#endif
