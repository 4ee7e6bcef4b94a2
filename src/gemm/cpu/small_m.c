/* A few rows times a matrix that is stored by rows: C(i, :) += a_ik B(k, :), without packing. B is
 * read once, a few rows at a time, and the sums stay in the first-level cache. Memory bounds it. */
#include "gemm/cpu/blocks.h"

enum { STEP_K = 8, SUM_VECTORS = (16 << 10) / sizeof(vec) };

/* sums += A(0, :) B, for `rows` rows of B. Their products are added up first, for accuracy. */
TWI_INLINE void add_rows(int rows, vec *sums, bool is_first, block a, block b, int64_t cols,
                         int64_t ahead, conjugation signs) {
    scalar_vec left[STEP_K];
#pragma GCC unroll 8
    for (int kk = 0; kk < rows; ++kk)
        left[kk] = splat_entry(a.data + kk * a.col_stride);
    for (; cols > 0; cols -= VECTOR_ENTRIES, b.data += VECTOR_ENTRIES, ++sums) {
        vec some = {0};
        if (cols >= VECTOR_ENTRIES) {
#pragma GCC unroll 8
            for (int kk = 0; kk < rows; ++kk) {
                const loose_scalar *from = b.data + kk * b.row_stride;
                if (ahead)
                    __builtin_prefetch((const char *)from + ahead, 0, 2);
                some = plus_products(some, left[kk], right_factor(load_vector(from), signs));
            }
        } else {
#pragma GCC unroll 8
            for (int kk = 0; kk < rows; ++kk) {
                const loose_scalar *from = b.data + kk * b.row_stride;
                if (ahead)
                    __builtin_prefetch((const char *)from + ahead, 0, 2);
                some = plus_products(some, left[kk],
                                     right_factor(load_entries(from, first_entries(cols)), signs));
            }
        }
        if (!is_first)
            some += *sums;
        *sums = some;
    }
}

/* C = alpha A B + beta C, for a block along k and as many columns as the sums hold. */
TWI_INLINE void multiply_block(block a, block b, block c, int64_t m, int64_t cols, int64_t k,
                               scaling by, int64_t ahead, conjugation signs) {
    vec sums[SUM_VECTORS];
    const int64_t pitch = twi_divide_up(cols, VECTOR_ENTRIES);
    for (int64_t kk = 0, rows; kk < k; kk += rows) {
        rows = k - kk >= STEP_K ? STEP_K : k - kk >= STEP_K / 2 ? STEP_K / 2 : 1;
        const block right = block_at(b, kk, 0);
        for (int64_t i = 0; i < m; ++i) {
            const block left = block_at(a, i, kk);
            vec *row = sums + i * pitch;
            __builtin_prefetch((const char *)left.data + ahead, 0, 2);
            if (rows == STEP_K)
                add_rows(STEP_K, row, kk == 0, left, right, cols, ahead, signs);
            else if (rows == 1)
                add_rows(1, row, kk == 0, left, right, cols, ahead, signs);
            else
                add_rows(STEP_K / 2, row, kk == 0, left, right, cols, ahead, signs);
        }
    }
    for (int64_t i = 0; i < m; ++i)
        for (int64_t col = 0; col < cols; col += VECTOR_ENTRIES)
            finish_entries(block_at(c, i, col).data, c.col_stride, first_entries(cols - col),
                           sums[i * pitch + col / VECTOR_ENTRIES], by);
}

twi_small_m_product TWI_VARIANT(twi_multiply_small_m);
void TWI_VARIANT(twi_multiply_small_m)(const twi_gemm *product, int64_t block_k, bool prefetches) {
    const twi_gemm p = *product;
    const int64_t width = SUM_VECTORS / p.m * VECTOR_ENTRIES,
                  ahead = prefetches * prefetch_distance(STEP_K * twi_abs(p.b.row_stride));
    for (int64_t matrix = 0; matrix < p.count; ++matrix)
        for (int64_t kk = 0; kk < p.k; kk += block_k)
            for (int64_t col = 0; col < p.n; col += width)
                multiply_block(block_at(block_of(p.a, matrix), 0, kk),
                               block_at(block_of(p.b, matrix), kk, col),
                               block_at(block_of(p.c, matrix), 0, col), p.m,
                               twi_min(width, p.n - col), twi_min(block_k, p.k - kk),
                               scaling_from(scaling_of(&p), kk), ahead, conjugation_of(&p));
}
