/* Where an operand's matrices of one size are, and copies between them and a dense batch. */
#ifndef TW_POINTERS_PLACES_H
#define TW_POINTERS_PLACES_H

#include "core/numbers.h"
#include "pointers/sizes.h"

/* A matrix has `lines` rows or columns, each of `length` adjacent entries. */
typedef struct twi_places {
    const tw_matrices *x;
    int64_t rows, cols, lines, length, entry_bytes, bytes;
} twi_places;

twi_places twi_places_for(const tw_matrices *x, int64_t size);

/* That of matrix i if it were the only one, or with a `buffer` that of a dense batch there. */
tw_view twi_view_of_one(const twi_places *places, int64_t i);
tw_view twi_dense_batch(const twi_places *places, void *buffer, int64_t count);

/* Sets faults[j] to TW_BAD_SIZE or TW_BAD_POINTER where that holds for matrix members[j]. */
void twi_find_faults(const twi_places *places, const int64_t *members, int count, int32_t *faults);

void twi_gather_matrices(const twi_places *places, const int64_t *members, int count, char *buffer);
void twi_scatter_matrices(const twi_places *places, const int64_t *members, int count,
                          char *buffer);

/* Fills matrix i with NaN, or with `index` if it holds integers, unless it is at fault itself. */
void twi_fill_failed(const twi_places *places, int64_t i, int32_t index);

#endif
