/* What the CPU's product kernels share: strided blocks, and packing them. */
#ifndef TW_GEMM_CPU_BLOCKS_H
#define TW_GEMM_CPU_BLOCKS_H

#include "gemm/cpu/epilogue.h"

typedef struct block {
    loose_scalar *data;
    int64_t row_stride, col_stride;
} block;

TWI_INLINE block block_of(twi_operand operand, int64_t matrix) {
    return (block){(loose_scalar *)operand.data + matrix * operand.batch_stride, operand.row_stride,
                   operand.col_stride};
}

TWI_INLINE block block_at(block whole, int64_t row, int64_t col) {
    whole.data += row * whole.row_stride + col * whole.col_stride;
    return whole;
}

/* It is not inlined, since its many addresses would slow the copies of other layouts. */
static __attribute__((noinline, unused)) void copy_scattered(scalar *to, int64_t pitch, block from,
                                                             int64_t rows, int64_t cols) {
    for (int64_t i = 0; i < rows; ++i)
        for (int64_t j = 0; j < cols; j += VECTOR_ENTRIES)
            *(vec *)(to + i * pitch + j) =
                load_strided(block_at(from, i, j).data, from.col_stride, first_entries(cols - j));
}

/* A few columns at a time, so that each of their cache lines is read once. */
#if TWI_COMPLEX
static __attribute__((noinline, unused)) void copy_transposed(scalar *to, int64_t pitch, block from,
                                                              int64_t rows, int64_t cols) {
    for (int64_t j = 0; j < cols; j += VECTOR_ENTRIES)
        for (int64_t i = 0; i < rows; ++i)
            *(vec *)(to + i * pitch + j) =
                load_strided(block_at(from, i, j).data, from.col_stride, first_entries(cols - j));
}
#else
TWI_INLINE void copy_transposed(real *to, int64_t pitch, block from, int64_t rows, int64_t cols) {
    const int64_t whole = cols / LANES * LANES, transposed = rows / PIECE * PIECE;
    for (int64_t j = 0; j < whole; j += LANES)
        for (int64_t i = 0; i < transposed; i += PIECE) {
            vec vectors[PIECE];
            vec_load_transposed(block_at(from, i, j).data, from.col_stride, vectors);
            for (int p = 0; p < PIECE; ++p)
                *(vec *)(to + (i + p) * pitch + j) = vectors[p];
        }
    for (int64_t i = 0; i < rows; ++i)
        for (int64_t j = i < transposed ? whole : 0; j < cols; j += LANES)
            *(vec *)(to + i * pitch + j) =
                vec_gather_first(block_at(from, i, j).data, from.col_stride, first_lanes(cols - j));
}
#endif

/* The rows of `to` are `pitch` apart. Each is filled with zeros up to a whole vector. */
TWI_INLINE void copy_block(scalar *to, int64_t pitch, block from, int64_t rows, int64_t cols) {
    const int64_t whole = cols / VECTOR_ENTRIES * VECTOR_ENTRIES;
    if (from.col_stride == 1) {
        for (int64_t i = 0; i < rows; ++i, to += pitch, from.data += from.row_stride) {
            for (int64_t j = 0; j < whole; j += VECTOR_ENTRIES)
                *(vec *)(to + j) = vec_in_register(load_vector(from.data + j));
            if (whole < cols)
                *(vec *)(to + whole) = load_entries(from.data + whole, first_entries(cols - whole));
        }
    } else if (from.row_stride != 1) {
        copy_scattered(to, pitch, from, rows, cols);
    } else {
        copy_transposed(to, pitch, from, rows, cols);
    }
}

/* For a kernel that takes this many entries of an operand at a time, in several streams: the bytes
 * to prefetch ahead, since the hardware stops at a page. That reaches the next such entries if they
 * will stay in the cache, and is otherwise further along each stream. */
TWI_INLINE int64_t prefetch_distance(int64_t entries) {
    enum { LEAST = 4096, MOST = 128 << 10, ALONG = 1024 };
    const int64_t bytes = entries * (int64_t)sizeof(scalar);
    return bytes <= MOST ? twi_max(bytes, LEAST) : ALONG;
}

#endif
