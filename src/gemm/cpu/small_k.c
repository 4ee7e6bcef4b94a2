/* Products with a small k, read in place. A block column of B stays in k registers, and each row of
 * C is k multiply-adds of them by entries of A. That is less than a cycle for each entry of A even
 * if only one lane is used, so memory bounds the speed. */
#include "gemm/cpu/small.h"

enum { FEW_COLS = 4 }; /* which are sooner taken one by one than gathered or scattered */

/* vec_store_first, but by halves in AVX2, whose masked store takes AMD's processors many cycles. */
TWI_INLINE void store_row(loose_real *to, lanes some, vec values) {
#if TWI_VECTOR_BYTES == 32
    if (some.count < LANES) {
        __m128 rest = _mm256_castps256_ps128((__m256)values);
        if (some.count & PIECE) {
            *(loose_piece *)to = (piece)rest;
            rest = _mm256_extractf128_ps((__m256)values, 1);
            to += PIECE;
        }
        if (some.count & PIECE / 2)
            _mm_storel_epi64((__m128i_u *)to, (__m128i)rest);
        if (some.count & PIECE / 4)
            to[some.count & 2] = some.count & 2 ? rest[2] : rest[0];
        return;
    }
#endif
    vec_store_first(to, some, values);
}

static __attribute__((noinline)) void copy_block_column(vec *to, block b, int64_t k, int64_t cols) {
    copy_block((scalar *)to, VECTOR_ENTRIES, b, k, cols);
}

/* C(:, J) = alpha A B(:, J) + beta C(:, J), for a vector of columns, with B by rows. */
TWI_INLINE void multiply_block_column(int k, block a, block b, block c, int64_t m, lanes some,
                                      scaling by, conjugation signs) {
    scalar_vec right[TWI_MOST_SMALL_K];
#pragma GCC unroll 8
    for (int kk = 0; kk < k; ++kk, b.data += b.row_stride)
        right[kk] = right_factor(load_entries(b.data, some), signs);
    do {
        vec sums = {0};
#pragma GCC unroll 8
        for (int kk = 0; kk < k; ++kk)
            sums = plus_products(sums, splat_entry(a.data + kk * a.col_stride), right[kk]);
        if (!reads_c(by) && c.col_stride == 1)
            store_row((loose_real *)c.data, some, times_alpha(sums, by));
        else
            finish_entries(c.data, c.col_stride, some, sums, by);
        a.data += a.row_stride;
        c.data += c.row_stride;
    } while (--m);
}

/* The same for one column, which if real is taken in scalars. */
TWI_INLINE void multiply_column(int k, block a, block b, block c, int64_t m, scaling by,
                                conjugation signs) {
#if TWI_COMPLEX
    c.col_stride = 1;
    multiply_block_column(k, a, b, c, m, first_entries(1), by, signs);
#else
    (void)signs;
    real right[TWI_MOST_SMALL_K];
#pragma GCC unroll 8
    for (int kk = 0; kk < k; ++kk)
        right[kk] = b.data[kk * b.row_stride];
    do {
        real sum = 0;
#pragma GCC unroll 8
        for (int kk = 0; kk < k; ++kk)
            sum = plus_product(sum, a.data[kk * a.col_stride], right[kk]);
        finish_entry(c.data, sum, by);
        a.data += a.row_stride;
        c.data += c.row_stride;
    } while (--m);
#endif
}

static int64_t prefetched(twi_operand x, int64_t rows, int64_t cols) {
    const bool is_small = rows * cols <= (int64_t)TWI_MOST_SMALL * TWI_MOST_SMALL;
    return x.batch_stride > 0 && is_small ? prefetched_entries(x, rows, cols) : 0;
}

/* The commonest forms have loops of their own, in which fewer strides and choices are left. */
typedef enum form { ONE_COLUMN, ONE_VECTOR, ANY } form;

TWI_INLINE void multiply_batch(int k, form shape, const twi_gemm *p, traffic *flow) {
    const int64_t m = p->m, n = p->n;
    const int64_t of_a = prefetched(p->a, m, k), of_b = prefetched(p->b, k, n);
    const int64_t steps[] = {p->a.batch_stride, p->b.batch_stride, p->c.batch_stride};
    const bool by_columns =
        n == 1 || (n <= FEW_COLS && (p->b.col_stride != 1 || p->c.col_stride != 1));
    const scaling by = {scaling_of(p).alpha, shape == ANY ? scaling_of(p).beta : scalar_of(0, 0)};
    const conjugation signs = conjugation_of(p);
    const lanes all = first_entries(n);
    block a = block_of(p->a, 0), b = block_of(p->b, 0), c = block_of(p->c, 0);
    if (shape == ONE_VECTOR)
        a.col_stride = b.col_stride = c.col_stride = 1;
    vec copied[TWI_MOST_SMALL_K];
    for (int64_t left = p->count; left > 0; --left) {
        prefetch_ahead(a.data, of_a);
        prefetch_ahead(b.data, of_b);
        if (flow)
            traffic_step(flow);
        if (shape == ONE_COLUMN)
            multiply_column(k, a, b, c, m, by, signs);
        else if (shape == ONE_VECTOR)
            multiply_block_column(k, a, b, c, m, all, by, signs);
        else if (by_columns)
            for (int64_t col = 0; col < n; ++col)
                multiply_column(k, a, block_at(b, 0, col), block_at(c, 0, col), m, by, signs);
        else
            for (int64_t col = 0; col < n; col += VECTOR_ENTRIES) {
                block right = block_at(b, 0, col);
                if (b.col_stride != 1) {
                    if (left == p->count || steps[1] || n > VECTOR_ENTRIES)
                        copy_block_column(copied, right, k, twi_min(n - col, VECTOR_ENTRIES));
                    right = (block){(loose_scalar *)copied, VECTOR_ENTRIES, 1};
                }
                multiply_block_column(k, a, right, block_at(c, 0, col), m, first_entries(n - col),
                                      by, signs);
            }
        a.data += steps[0];
        b.data += steps[1];
        c.data += steps[2];
    }
}

#define TWI_WITH_K(k)                                                                              \
    static void multiply_##k(form shape, const twi_gemm *p, traffic *flow) {                       \
        shape == ONE_COLUMN   ? multiply_batch(k, ONE_COLUMN, p, flow)                             \
        : shape == ONE_VECTOR ? multiply_batch(k, ONE_VECTOR, p, flow)                             \
                              : multiply_batch(k, ANY, p, flow);                                   \
    }
#define TWI_LIST(k) multiply_##k,
TWI_TO_8(TWI_WITH_K)

static form form_of(const twi_gemm *p) {
    if (twi_gemm_adds(p) || p->n > VECTOR_ENTRIES)
        return ANY;
    if (p->n == 1)
        return ONE_COLUMN;
    return p->a.col_stride == 1 && p->b.col_stride == 1 && p->c.col_stride == 1 ? ONE_VECTOR : ANY;
}

void TWI_VARIANT(twi_multiply_small_k)(const twi_gemm *product, traffic *flow) {
    static void (*const WITH_K[TWI_MOST_SMALL_K])(form, const twi_gemm *,
                                                  traffic *) = {TWI_TO_8(TWI_LIST)};
    const bool is_short_row = product->m == 1 && product->n <= FEW_COLS;
    const twi_gemm p = is_short_row ? twi_gemm_transposed(product) : *product;
    WITH_K[p.k - 1](form_of(&p), &p, flow);
}
