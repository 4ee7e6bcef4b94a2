/* Packing for CPU kernels that keep a matrix, or LANES right-hand sides, by rows. Packed
 * entries are laid out as the operands' are, with their parts side by side. */
#ifndef TW_BATCHED_CPU_ROW_LAYOUT_H
#define TW_BATCHED_CPU_ROW_LAYOUT_H

#include "batched/cpu/operand.h"
#include "core/numbers.h"
#include "cpu/scalar_lanes.h"

/* Entry (i, j) is at data[i * row_stride + j * col_stride]. */
typedef struct strided {
    loose_scalar *data;
    int64_t row_stride, col_stride;
} strided;

/* Matrix m, from that column on. */
static inline strided strided_of(twi_operand operand, int64_t m, int64_t column) {
    return (strided){matrix_of(operand, m) + column * operand.col_stride, operand.row_stride,
                     operand.col_stride};
}

TWI_INLINE strided strided_at(strided matrix, int64_t row, int64_t col) {
    matrix.data += row * matrix.row_stride + col * matrix.col_stride;
    return matrix;
}

TWI_INLINE strided strided_transpose(strided matrix) {
    return (strided){matrix.data, matrix.col_stride, matrix.row_stride};
}

TWI_INLINE void move_scalar(bool packs, loose_scalar *packed, loose_scalar *entry) {
    *(packs ? packed : entry) = *(packs ? entry : packed);
}

/* Moves LANES columns. The last transposed block overlaps the one before it. */
TWI_INLINE void move_column_block(bool packs, loose_scalar *packed, int64_t pitch, strided operand,
                                  int64_t rows) {
    for (int64_t i = 0; operand.col_stride == 1 && i < rows; ++i) {
        loose_scalar *inner = packed + i * pitch, *outer = operand.data + i * operand.row_stride;
        svec_copy(packs ? inner : outer, packs ? outer : inner);
    }
    for (int64_t next = 0; operand.col_stride != 1 && next < rows; next += PIECE) {
        const int64_t i = twi_min(next, rows - PIECE);
        scalar_vec square[PIECE];
        if (packs)
            svec_load_transposed(operand.data + i, operand.col_stride, square);
#pragma GCC unroll 4
        for (int p = 0; p < PIECE; ++p) {
            if (packs)
                svec_store(packed + (i + p) * pitch, square[p]);
            else
                square[p] = svec_load(packed + (i + p) * pitch);
        }
        if (!packs)
            svec_store_transposed(operand.data + i, operand.col_stride, square);
    }
}

/* Moves entries between an operand and rows that are `pitch` apart. */
TWI_INLINE void move_rows(bool packs, loose_scalar *packed, int64_t pitch, strided operand,
                          int64_t rows, int64_t cols) {
    const bool by_vectors =
        cols >= LANES && (operand.col_stride == 1 || (operand.row_stride == 1 && rows >= PIECE));
    if (by_vectors && operand.col_stride == 1 && cols > LANES) {
        for (int64_t i = 0; i < rows; ++i, packed += pitch, operand.data += operand.row_stride)
            for (int64_t next = 0; next < cols; next += LANES) {
                const int64_t j = twi_min(next, cols - LANES);
                loose_scalar *inner = packed + j, *outer = operand.data + j;
                svec_copy(packs ? inner : outer, packs ? outer : inner);
            }
        return;
    }
    for (int64_t next = 0; by_vectors && next < cols; next += LANES) {
        const int64_t j = twi_min(next, cols - LANES);
        move_column_block(packs, packed + j, pitch,
                          (strided){operand.data + j * operand.col_stride, operand.row_stride,
                                    operand.col_stride},
                          rows);
    }
    for (int64_t i = 0; !by_vectors && i < rows; ++i)
        for (int64_t j = 0; j < cols; ++j)
            move_scalar(packs, packed + i * pitch + j,
                        operand.data + i * operand.row_stride + j * operand.col_stride);
}

static inline void pack_rows(loose_scalar *packed, int64_t pitch, strided from, int64_t rows,
                             int64_t cols) {
    move_rows(true, packed, pitch, from, rows, cols);
}

static inline void unpack_rows(loose_scalar *packed, int64_t pitch, strided to, int64_t rows,
                               int64_t cols) {
    move_rows(false, packed, pitch, to, rows, cols);
}

#endif
