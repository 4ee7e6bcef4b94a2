/* c_ij = A(i, :) B(:, j) as dot products. Where there are several columns they are contiguous, and
 * so are several rows, unless A is small enough to copy. Four are summed at a time, and share the
 * shuffles that add up their lanes. Preferred for a matrix times a few vectors, which memory
 * bounds. */
#include "gemm/cpu/blocks.h"

enum {
    GROUP = 4,
    SUMS = PARTS * GROUP,         /* vectors: one for each part of each result */
    CHUNK_K = 32 * VECTOR_ENTRIES /* a long dot product is summed in chunks, for accuracy */
};

/* Rows of A or columns of B. */
typedef struct lines {
    const loose_scalar *data;
    int64_t step, stride; /* from a line to the next, and along k */
    int64_t ahead;        /* the distance of prefetches, in bytes; 0 if the line is cached */
    bool is_conjugate;
} lines;

/* Lane i gets the sum of the lanes of vector i. It overwrites the vectors. */
TWI_INLINE piece sums_of_lanes(vec values[PIECE]) {
    vec_transpose_pieces(values);
    union {
        vec whole;
        piece parts[LANES / PIECE];
    } sums = {values[0] + values[1]};
    if (PIECE == 4)
        sums.whole += values[PIECE - 2] + values[PIECE - 1];
#pragma GCC unroll 2
    for (int half = LANES / PIECE / 2; half > 0; half /= 2)
#pragma GCC unroll 2
        for (int part = 0; part < half; ++part)
            sums.parts[part] += sums.parts[part + half];
    return sums.parts[0];
}

TWI_INLINE vec load_along_k(bool prefetches, lines x, int64_t line, int64_t first, lanes some,
                            int skipped) {
    const loose_scalar *from = x.data + line * x.step + first * x.stride;
    if (prefetches)
        __builtin_prefetch((const char *)from + x.ahead, 0, 2);
    vec values;
    if (x.stride != 1)
        values = load_strided(from, x.stride, some);
    else if (some.count == LANES)
        values = load_vector(from);
    else
        values = load_entries(from, some);
    if (skipped)
        values = vec_from_lane(values, PARTS * skipped);
    return values;
}

/* Lines beyond `count` repeat the last, and the first `skipped` entries count as zero. */
TWI_INLINE void add_products(int group, bool shares_a, bool prefetches, vec sums[SUMS], lines a,
                             lines b, int64_t count, int64_t first, lanes some, int skipped) {
    vec left = load_along_k(prefetches, a, 0, first, some, skipped);
#pragma GCC unroll 4
    for (int j = 0; j < group; ++j) {
        const int64_t line = j ? twi_min(j, count - 1) : 0;
        if (j && !shares_a)
            left = load_along_k(prefetches, a, line, first, some, skipped);
        const vec right = load_along_k(prefetches, b, line, first, some, skipped);
        sums[PARTS * j] = vec_plus_product(sums[PARTS * j], left, right);
#if TWI_COMPLEX
        sums[2 * j + 1] = vec_plus_product(sums[2 * j + 1], exchanged_parts(left), right);
#endif
    }
}

/* The dot products over [first, end), in the lanes of `found`. */
TWI_INLINE void sum_chunk(int group, bool shares_a, lines a, lines b, int64_t count, int64_t first,
                          int64_t end, piece found[SUMS / PIECE]) {
    const int64_t tail = end & (VECTOR_ENTRIES - 1), whole = end - tail;
    vec sums[SUMS] = {0};
    if (b.ahead == 0 && a.stride == 1 && b.stride == 1)
        for (int64_t kk = first; kk < whole; kk += VECTOR_ENTRIES)
            add_products(group, shares_a, false, sums, a, b, count, kk,
                         first_entries(VECTOR_ENTRIES), 0);
    else
        for (int64_t kk = first; kk < whole; kk += VECTOR_ENTRIES)
            add_products(group, shares_a, true, sums, a, b, count, kk,
                         first_entries(VECTOR_ENTRIES), 0);
    /* Without AVX-512, a last vector that overlaps is faster than a partial one. */
    if (tail && whole && TWI_VECTOR_BYTES < 64)
        add_products(group, shares_a, true, sums, a, b, count, end - VECTOR_ENTRIES,
                     first_entries(VECTOR_ENTRIES), VECTOR_ENTRIES - (int)tail);
    else if (tail)
        add_products(group, shares_a, true, sums, a, b, count, whole, first_entries(tail), 0);
#if TWI_COMPLEX /* the lanes hold re(a) re(b) and im(a) im(b), and im(a) re(b) and re(a) im(b) */
#pragma GCC unroll 4
    for (int j = 0; j < 2 * group; j += 2) {
        sums[j] = with_signs(sums[j], false, a.is_conjugate == b.is_conjugate);
        sums[j + 1] = with_signs(sums[j + 1], a.is_conjugate, b.is_conjugate);
    }
#endif
#pragma GCC unroll 4
    for (int j = 0; j < PARTS * group; j += PIECE)
        found[j / PIECE] = sums_of_lanes(sums + j);
}

/* `count` dot products, but at most `group`, into entries of C that are `step` apart. */
TWI_INLINE void multiply_lines(int group, bool shares_a, lines a, lines b, loose_scalar *c,
                               int64_t step, int64_t count, int64_t k, scaling by) {
    double totals[SUMS] = {0};
    for (int64_t first = 0; first < k; first += CHUNK_K) {
        piece found[SUMS / PIECE];
        sum_chunk(group, shares_a, a, b, count, first, twi_min(first + CHUNK_K, k), found);
#pragma GCC unroll 8
        for (int j = 0; j < PARTS * group; ++j)
            totals[j] += found[j / PIECE][j % PIECE];
    }
#pragma GCC unroll 4
    for (int j = 0; j < group; ++j)
        if (j < count)
            finish_entry(c + j * step,
                         scalar_of((real)totals[PARTS * j], (real)totals[PARTS * j + PARTS - 1]),
                         by);
}

/* Contiguous vectors times matrices, where k is one chunk, alpha is real and beta is 0. All else
 * would cost as much as such short sums, so the last group overlaps the one before, and a group is
 * one store. */
static void multiply_short(const twi_gemm *p, bool prefetches) {
    const int64_t k = p->k, last = p->n - GROUP, ahead = prefetches * prefetch_distance(GROUP * k);
    const int64_t steps[] = {p->a.batch_stride, p->b.batch_stride, p->c.batch_stride};
    const real alpha = (real)p->alpha;
    lines a = {p->a.data, 0, 1, p->count > 1 && steps[0] ? ahead : 0, p->conjugates_a},
          b = {p->b.data, p->b.col_stride, 1, ahead, p->conjugates_b};
    loose_scalar *c = p->c.data;
    for (int64_t left = p->count; left > 0; --left) {
        for (int64_t next = 0; next < last + GROUP; next += GROUP) {
            const int64_t col = twi_min(next, last);
            piece found[SUMS / PIECE];
            sum_chunk(GROUP, true, a,
                      (lines){b.data + col * b.step, b.step, 1, ahead, b.is_conjugate}, GROUP, 0, k,
                      found);
#pragma GCC unroll 4
            for (int j = 0; j < SUMS; j += PIECE)
                *(loose_piece *)(c + col + j / PARTS) = found[j / PIECE] * alpha;
        }
        a.data += steps[0];
        b.data += steps[1];
        c += steps[2];
    }
}

static __attribute__((noinline)) void multiply_one(lines a, lines b, loose_scalar *c, int64_t k,
                                                   scaling by) {
    multiply_lines(1, true, a, b, c, 0, 1, k, by);
}

/* Where each product is one number, a group is made of several products. */
static void multiply_across_batch(const twi_gemm *p, bool prefetches) {
    const int64_t k = p->k;
    const scaling by = scaling_of(p);
    const bool is_grouped = p->count > 1 && p->a.col_stride == 1 && p->b.row_stride == 1;
    const int64_t group = is_grouped ? GROUP : 1, ahead = prefetches * prefetch_distance(group * k);
    for (int64_t first = 0; first < p->count; first += group) {
        const loose_scalar *a = block_of(p->a, first).data, *b = block_of(p->b, first).data;
        loose_scalar *c = block_of(p->c, first).data;
        if (is_grouped)
            multiply_lines(GROUP, false, (lines){a, p->a.batch_stride, 1, ahead, p->conjugates_a},
                           (lines){b, p->b.batch_stride, 1, ahead, p->conjugates_b}, c,
                           p->c.batch_stride, p->count - first, k, by);
        else
            multiply_one((lines){a, 0, p->a.col_stride, ahead, p->conjugates_a},
                         (lines){b, 0, p->b.row_stride, ahead, p->conjugates_b}, c, k, by);
    }
}

/* Each group of B's columns is read once, and the rows of A stay in the cache. */
static void multiply_matrices(const twi_gemm *product, bool prefetches) {
    vec copied[TWI_DOTS_COPIED_BYTES / sizeof(vec)];
    const twi_gemm p = *product;
    const scaling by = scaling_of(&p);
    const bool copies = p.a.col_stride != 1 && twi_dots_can_copy_a(&p);
    const int64_t pitch = twi_round_up(p.k, VECTOR_ENTRIES),
                  b_ahead = prefetches * prefetch_distance(GROUP * p.k),
                  a_ahead = p.count > 1 && p.a.batch_stride && !copies ? b_ahead : 0;
    for (int64_t matrix = 0; matrix < p.count; ++matrix) {
        const block left =
            copies ? (block){(loose_scalar *)copied, pitch, 1} : block_of(p.a, matrix);
        if (copies && (matrix == 0 || p.a.batch_stride))
            copy_block((scalar *)copied, pitch, block_of(p.a, matrix), p.m, p.k);
        for (int64_t col = 0; col < p.n; col += GROUP)
            for (int64_t row = 0; row < p.m; ++row) {
                const lines a = {block_at(left, row, 0).data, 0, left.col_stride, a_ahead,
                                 p.conjugates_a},
                            b = {block_at(block_of(p.b, matrix), 0, col).data, p.b.col_stride, 1,
                                 b_ahead, p.conjugates_b};
                loose_scalar *c = block_at(block_of(p.c, matrix), row, col).data;
                if (col + 1 == p.n)
                    multiply_one(a, b, c, p.k, by);
                else
                    multiply_lines(GROUP, true, a, b, c, p.c.col_stride, p.n - col, p.k, by);
            }
    }
}

twi_dot_products TWI_VARIANT(twi_multiply_dots);
void TWI_VARIANT(twi_multiply_dots)(const twi_gemm *product, bool prefetches) {
    const bool is_tall = product->m > product->n && product->a.col_stride == 1;
    const twi_gemm p = is_tall ? twi_gemm_transposed(product) : *product;
    if (p.m == 1 && p.n == 1)
        multiply_across_batch(&p, prefetches);
    else if (p.m == 1 && p.n >= GROUP && p.k > 0 && p.k <= CHUNK_K && !twi_gemm_adds(&p) &&
             p.imaginary_alpha == 0 && p.a.col_stride == 1 && p.c.col_stride == 1)
        multiply_short(&p, prefetches);
    else
        multiply_matrices(&p, prefetches);
}
