/* What the CPU's product kernels share: strided blocks, packing them, and the epilogue. */
#ifndef TW_GEMM_CPU_BLOCKS_H
#define TW_GEMM_CPU_BLOCKS_H

#include "cpu/partial.h"
#include "gemm/cpu/dispatch.h"

enum { LINE_ENTRIES = CACHE_LINE / sizeof(real) };

typedef struct block {
    loose_real *data;
    int64_t row_stride, col_stride;
} block;

TWI_INLINE block block_of(twi_operand operand, int64_t matrix) {
    return (block){(loose_real *)operand.data + matrix * operand.batch_stride, operand.row_stride,
                   operand.col_stride};
}

TWI_INLINE block block_at(block whole, int64_t row, int64_t col) {
    whole.data += row * whole.row_stride + col * whole.col_stride;
    return whole;
}

/* vec_gather_first, but a whole vector is loaded entry by entry, which AMD's processors do up to
 * twice as fast as their gather. */
TWI_INLINE vec load_strided(const loose_real *from, int64_t stride, lanes some) {
    if (some.count < LANES)
        return vec_gather_first(from, stride, some);
    vec values = {0};
#pragma GCC unroll 16
    for (int lane = 0; lane < LANES; ++lane)
        values[lane] = from[lane * stride];
    return values;
}

/* It is not inlined, since its many addresses would slow the copies of other layouts. */
static __attribute__((noinline, unused)) void copy_scattered(real *to, int64_t pitch, block from,
                                                             int64_t rows, int64_t cols) {
    for (int64_t i = 0; i < rows; ++i)
        for (int64_t j = 0; j < cols; j += LANES)
            *(vec *)(to + i * pitch + j) =
                load_strided(block_at(from, i, j).data, from.col_stride, first_lanes(cols - j));
}

/* The rows of `to` are `pitch` apart. Each is filled with zeros up to a whole vector. */
TWI_INLINE void copy_block(real *to, int64_t pitch, block from, int64_t rows, int64_t cols) {
    const int64_t whole = cols / LANES * LANES, transposed = rows / PIECE * PIECE;
    if (from.col_stride == 1) {
        for (int64_t i = 0; i < rows; ++i, to += pitch, from.data += from.row_stride) {
            for (int64_t j = 0; j < whole; j += LANES)
                *(vec *)(to + j) = vec_in_register(*(const loose_vec *)(from.data + j));
            if (whole < cols)
                *(vec *)(to + whole) = vec_load_first(from.data + whole, first_lanes(cols - whole));
        }
        return;
    }
    if (from.row_stride != 1) {
        copy_scattered(to, pitch, from, rows, cols);
        return;
    }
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

typedef struct scaling {
    real alpha, beta;
} scaling;

TWI_INLINE scaling scaling_of(const twi_gemm *product) {
    return (scaling){(real)product->alpha, (real)product->beta};
}

/* For a kernel that takes this many entries of an operand at a time, in several streams: the bytes
 * to prefetch ahead, since the hardware stops at a page. That reaches the next such entries if they
 * will stay in the cache, and is otherwise further along each stream. */
TWI_INLINE int64_t prefetch_distance(int64_t entries) {
    enum { LEAST = 4096, MOST = 128 << 10, ALONG = 1024 };
    const int64_t bytes = entries * (int64_t)sizeof(real);
    return bytes <= MOST ? twi_max(bytes, LEAST) : ALONG;
}

/* sum + a b, rounded as a lane of vec_plus_product is. */
TWI_INLINE real plus_product(real sum, real a, real b) {
    if (!FUSES_MULTIPLY_ADD)
        return sum + a * b;
    return TWI_BITS == 32 ? fmaf((float)a, (float)b, (float)sum) : (real)fma(a, b, sum);
}

/* c = alpha sum + beta c. */
TWI_INLINE void finish_entry(loose_real *c, real sum, scaling by) {
    sum *= by.alpha;
    *c = by.beta == 0 ? sum : plus_product(sum, by.beta, *c);
}

/* It is not inlined, since the kernels would have hundreds of copies to compile. */
static __attribute__((noinline, unused)) void finish_scattered(loose_real *c, int64_t stride,
                                                               int count, vec sums, scaling by) {
    for (int lane = 0; lane < count; ++lane)
        finish_entry(c + lane * stride, sums[lane], by);
}

/* C = alpha sums + beta C, on some entries that are `stride` apart. */
TWI_INLINE void finish_entries(loose_real *c, int64_t stride, lanes some, vec sums, scaling by) {
    if (__builtin_expect(stride != 1, 0)) {
        finish_scattered(c, stride, some.count, sums, by);
        return;
    }
    sums *= by.alpha;
    if (by.beta != 0)
        sums = vec_plus_product(sums, vec_splat(by.beta), vec_load_first(c, some));
    vec_store_first(c, some, sums);
}

#endif
