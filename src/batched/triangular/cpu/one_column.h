/* Updates and diagonal blocks for a single right-hand side, whose entries are `pitch` apart. It
 * gets the bits that it would have among others. */
#ifndef TW_BATCHED_TRIANGULAR_CPU_ONE_COLUMN_H
#define TW_BATCHED_TRIANGULAR_CPU_ONE_COLUMN_H

#include "batched/triangular/cpu/blocks.h"
#include "batched/triangular/cpu/substitution.h"

/* c -= A b, with `down` by `across` whole blocks of A that are read
 * where they lie, by rows or by columns. From the first on, the blocks of A, b and c follow each
 * other in the direction `step`, which is 1 or -1. */
typedef struct column_update {
    scalar *c;
    block_matrix a;
    const scalar *b;
    int64_t pitch, step, down, across;
} column_update;

enum { TALLEST_BAND = 16 }; /* the most that `down` may be */

#define twi_update_column TWI_VARIANT(twi_update_column)
void twi_update_column(const column_update *update);

/* The same for one block of any size, which is packed by columns. */
#define twi_update_packed_column TWI_VARIANT(twi_update_packed_column)
void twi_update_packed_column(scalar *c, const scalar *a, const scalar *b, int64_t pitch,
                              int64_t rows, int64_t depth);

/* x = T^-1 x, for a diagonal block that is packed by columns. */
#define twi_substitute_column TWI_VARIANT(twi_substitute_column)
void twi_substitute_column(bool forward, diagonal_kind kind, const scalar *t, int64_t size,
                           scalar *x, int64_t pitch);

#endif
