/* Copies between a matrix of an operand and a tile with vectors down its columns. */
#ifndef TW_BATCHED_ORTHOGONAL_CPU_TILE_COPY_H
#define TW_BATCHED_ORTHOGONAL_CPU_TILE_COPY_H

#include "batched/cpu/operand.h"
#include "batched/orthogonal/tile.h"
#include "core/numbers.h"

/* A few rows at a time, so that both sides stay in the cache whichever way the operand lies. */
TWI_INLINE void move_tile(bool loads, tile a, twi_operand operand, int64_t index) {
    enum { ROWS = 64 };
    for (int first = 0; operand.data && first < a.rows; first += ROWS)
        for (int j = 0; j < a.cols; ++j) {
            element *own = column_of(a, j);
            loose_scalar *given = matrix_of(operand, index) + j * operand.col_stride;
            for (int64_t i = first; i < twi_min(first + ROWS, a.rows); ++i) {
                if (loads)
                    own[i] = scalar_load(given + i * operand.row_stride);
                else
                    scalar_store(given + i * operand.row_stride, own[i]);
            }
        }
}

#endif
