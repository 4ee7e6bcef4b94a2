/* Copies between a matrix of an operand and a tile with vectors down its columns. */
#ifndef TW_BATCHED_ORTHOGONAL_CPU_TILE_COPY_H
#define TW_BATCHED_ORTHOGONAL_CPU_TILE_COPY_H

#include "batched/cpu/operand.h"
#include "batched/orthogonal/tile.h"
#include "core/numbers.h"

/* A real matrix that lies by rows moves by transposes in registers. Returns how many of the
 * columns that serves, in the rows that fill whole vectors. */
TWI_INLINE int move_by_transposes(bool loads, tile a, loose_real *matrix, int64_t row_stride) {
    const int cols = a.cols / PIECE * PIECE;
    for (int i = 0; i + LANES <= a.rows; i += LANES)
        for (int j = 0; j < cols; j += PIECE) {
            vec columns[PIECE];
            if (loads)
                vec_load_transposed(matrix + i * row_stride + j, row_stride, columns);
            TWI_UNROLL
            for (int p = 0; p < PIECE; ++p) {
                vec *own = (vec *)(column_of(a, j + p) + i);
                *(loads ? own : &columns[p]) = *(loads ? &columns[p] : own);
            }
            if (!loads)
                vec_store_transposed(matrix + i * row_stride + j, row_stride, columns);
        }
    return cols;
}

/* The rest goes a few rows at a time, so that both sides stay in the cache whichever way the
 * operand lies. */
TWI_INLINE void move_tile(bool loads, tile a, twi_operand operand, int64_t index) {
    enum { ROWS = 64 };
    if (!operand.data)
        return;
    loose_scalar *matrix = matrix_of(operand, index);
    const int moved = !TWI_COMPLEX && operand.col_stride == 1
                          ? move_by_transposes(loads, a, (loose_real *)matrix, operand.row_stride)
                          : 0;
    for (int first = 0; first < a.rows; first += ROWS)
        for (int j = 0; j < a.cols; ++j) {
            element *own = column_of(a, j);
            loose_scalar *given = matrix + j * operand.col_stride;
            for (int64_t i = j < moved ? twi_max(first, a.rows / LANES * LANES) : first;
                 i < twi_min(first + ROWS, a.rows); ++i) {
                if (loads)
                    own[i] = scalar_load(given + i * operand.row_stride);
                else
                    scalar_store(given + i * operand.row_stride, own[i]);
            }
        }
}

#endif
