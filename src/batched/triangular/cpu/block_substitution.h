/* Substitution by blocks, for large Cholesky, LU and triangular solves. With T in blocks,
 * X_i = T_ii^-1 (B_i - sum of T_ij X_j over the solved j). Each product is summed from zero, and
 * they are subtracted in the order of solving, so n alone fixes how a column rounds. */
#ifndef TW_BATCHED_TRIANGULAR_CPU_BLOCK_SUBSTITUTION_H
#define TW_BATCHED_TRIANGULAR_CPU_BLOCK_SUBSTITUTION_H

#include "batched/cpu/tasks.h"
#include "batched/triangular/cpu/one_column.h"

/* The lower triangle going forward, and otherwise the upper, of the matrix or its transpose. Only a
 * second triangle may be conjugated. */
typedef struct block_triangle {
    bool forward, transposed;
    diagonal_kind diagonal;
    bool conjugated;
} block_triangle;

/* X = T^-1 X for one diagonal block, whose pitch is BLOCK. Products are subtracted one by one. */
#define twi_substitute_block TWI_VARIANT(twi_substitute_block)
void twi_substitute_block(block_triangle shape, const scalar *t, int64_t size, scalar *x,
                          int64_t pitch, int64_t cols);

/* X[cols] = T^-1 B[rows], where T is one triangle of the matrix, or the product of two. */
typedef struct block_system {
    block_matrix matrix;
    block_triangle triangles[2];
    int passes;
    const int32_t *rows, *cols; /* NULL for the identity */
    int32_t info;
    int64_t index; /* in the run */
} block_system;

/* Some right-hand sides, packed by rows in `x`. Where one matrix serves the whole run, the columns
 * of all its systems are numbered through. */
typedef struct column_range {
    int64_t first, count, pitch;
    scalar *x;
    progress *solved; /* block rows, counted through both triangles */
} column_range;

/* Block rows [begin, end), counted in the order of solving. */
typedef struct band {
    int64_t begin, end;
} band;

/* Solves up to TALLEST_BAND block rows of triangle number `pass`, and waits for the earlier ones as
 * it needs them. `packed` has room for two blocks. */
#define twi_substitute_band TWI_VARIANT(twi_substitute_band)
void twi_substitute_band(const twi_run *run, const block_system *system, column_range columns,
                         int64_t pass, band rows, scalar *packed);

#endif
