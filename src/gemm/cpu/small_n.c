/* A matrix times a few columns that are stored by rows, without packing. A vector holds a row of C,
 * and A is read once, a few rows at a time. A multiply-add for each of its entries takes less time
 * than memory does. */
#include "gemm/cpu/small.h"

enum { MOST_ROWS = 8 }; /* at a time: enough sums to hide the latency of an addition */

/* For each `period` steps along k, a cache line is prefetched for each row of A and column of B. */
typedef struct prefetcher {
    int64_t a_ahead, b_ahead; /* bytes */
    int64_t a_ahead_per_row;
    int64_t a_step, b_lines, period;
} prefetcher;

typedef struct tile {
    block a, b, c;
    int64_t k;
    lanes some;
    scaling by;
    prefetcher next;
    conjugation signs;
} tile;

TWI_INLINE void multiply_rows(int rows, const tile *t) {
    block a = t->a, b = t->b;
    const block c = t->c;
    const int64_t k = t->k;
    const lanes some = t->some;
    const scaling by = t->by;
    const prefetcher next = t->next;
    vec sums[MOST_ROWS] = {0};
    for (int64_t kk = 0; kk < k;) {
#pragma GCC unroll 8
        for (int i = 0; i < rows; ++i)
            __builtin_prefetch((const char *)(a.data + i * next.a_step) + next.a_ahead, 0, 2);
        for (int64_t line = 0; line < next.b_lines; ++line)
            __builtin_prefetch((const char *)(b.data + line * LINE_ENTRIES) + next.b_ahead, 0, 2);
#pragma GCC unroll 1
        for (const int64_t end = twi_min(kk + next.period, k); kk < end; ++kk) {
            const scalar_vec right = right_factor(load_entries(b.data, some), t->signs);
#pragma GCC unroll 8
            for (int i = 0; i < rows; ++i)
                sums[i] = plus_products(sums[i], splat_entry(a.data + i * a.row_stride), right);
            a.data += a.col_stride;
            b.data += b.row_stride;
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < rows; ++i)
        finish_entries(c.data + i * c.row_stride, c.col_stride, some, sums[i], by);
}

#define TWI_WITH_ROWS(rows)                                                                        \
    static void multiply_##rows(const tile *t) { multiply_rows(rows, t); }
#define TWI_LIST(rows) multiply_##rows,
TWI_TO_8(TWI_WITH_ROWS)
static void (*const WITH_ROWS[MOST_ROWS])(const tile *) = {TWI_TO_8(TWI_LIST)};

/* A single row has one sum for each block along k, so it takes several blocks at once. B is dense,
 * and a whole vector reads on into its next rows. Returns the k that it has done. */
static int64_t multiply_long_row(block a, block b, block c, int64_t k, int64_t block_k, lanes some,
                                 scaling by, conjugation signs) {
    enum { BLOCKS = 4 };
    int64_t done = 0;
    for (; done + BLOCKS * block_k + VECTOR_ENTRIES <= k; done += BLOCKS * block_k) {
        vec sums[BLOCKS] = {0};
        for (int64_t kk = done; kk < done + block_k; ++kk) {
            const int64_t ahead = done + BLOCKS * (block_k + kk - done);
            __builtin_prefetch(a.data + ahead * a.col_stride, 0, 2);
            __builtin_prefetch(b.data + ahead * b.row_stride, 0, 2);
            __builtin_prefetch(b.data + (ahead + BLOCKS / 2) * b.row_stride, 0, 2);
#pragma GCC unroll 4
            for (int i = 0; i < BLOCKS; ++i)
                sums[i] = plus_products(
                    sums[i], splat_entry(block_at(a, 0, kk + i * block_k).data),
                    right_factor(load_vector(block_at(b, kk + i * block_k, 0).data), signs));
        }
        for (int i = 0; i < BLOCKS; ++i, by.beta = scalar_of(1, 0))
            finish_entries(c.data, c.col_stride, some, sums[i], by);
    }
    return done;
}

/* Rows from `first` to `end` take each block of B together, while it is in the cache. */
TWI_INLINE void multiply_row_range(const twi_gemm *p, int64_t matrix, int64_t first, int64_t end,
                                   int64_t block_k, prefetcher next, tile *t) {
    const int64_t done = p->m > 1 || p->k <= block_k || p->b.row_stride != p->n
                             ? 0
                             : multiply_long_row(block_of(p->a, matrix), block_of(p->b, matrix),
                                                 block_of(p->c, matrix), p->k, block_k, t->some,
                                                 scaling_of(p), t->signs);
    for (int64_t kk = done; kk < p->k; kk += block_k) {
        t->b = block_at(block_of(p->b, matrix), kk, 0);
        t->k = twi_min(block_k, p->k - kk);
        t->by.beta = scaling_from(scaling_of(p), kk).beta;
        for (int64_t top = first; top < end; top += MOST_ROWS) {
            t->a = block_at(block_of(p->a, matrix), top, kk);
            t->c = block_at(block_of(p->c, matrix), top, 0);
            t->next.a_ahead = next.a_ahead + top * next.a_ahead_per_row;
            t->next.b_lines = top ? 0 : next.b_lines;
            WITH_ROWS[twi_min(MOST_ROWS, end - top) - 1](t);
        }
    }
}

twi_blocked_product TWI_VARIANT(twi_multiply_small_n);
void TWI_VARIANT(twi_multiply_small_n)(const twi_gemm *product, int64_t block_k) {
    const twi_gemm p = *product;
    /* A row may have gaps, so long as each of its cache lines holds several entries. */
    const int64_t step = p.a.col_stride;
    const bool by_rows = step == 1 || (step > 1 && step < twi_min(LINE_ENTRIES, p.a.row_stride));
    /* A tall A is read from end to end, a few rows at a time. */
    const int64_t height = p.m > TWI_MOST_SMALL ? MOST_ROWS : p.m, k = twi_min(p.k, block_k);
    const prefetcher next = {.a_ahead = prefetch_distance(height * (by_rows ? p.k * step : k)),
                             .b_ahead = prefetch_distance(p.n * k),
                             .a_ahead_per_row = by_rows ? 0 : CACHE_LINE,
                             .a_step = by_rows ? p.a.row_stride : LINE_ENTRIES,
                             .b_lines = p.count > 1 && !p.b.batch_stride ? 0 : p.n,
                             .period = by_rows ? LINE_ENTRIES / step : LINE_ENTRIES};
    tile t = {.some = first_entries(p.n),
              .by = scaling_of(&p),
              .next = next,
              .signs = conjugation_of(&p)};
    for (int64_t matrix = 0; matrix < p.count; ++matrix)
        for (int64_t first = 0; first < p.m; first += height)
            multiply_row_range(&p, matrix, first, twi_min(first + height, p.m), block_k, next, &t);
}
