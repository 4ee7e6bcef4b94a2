/* GEMM on one thread. A block of B is packed into the L2 cache. A few rows of A at a time are
 * packed into L1 and multiply that block, with a tile of C in registers. Multiply-adds bound it.
 * A complex product is a real one with twice the k and the columns, as in BLIS's 1m method: each
 * row b of B is packed as b and i b. */
#include "gemm/cpu/prefetch.h"

enum {
    TILE_ROWS = VECTOR_REGISTERS == 32 ? 12
                                       : 6, /* two vectors of sums each, and registers to spare */
    TILE_REALS = 2 * LANES,
    TILE_COLS = TILE_REALS / PARTS,
    ROW_UNIT = TILE_ROWS / 3,
    LINE_REALS = CACHE_LINE / sizeof(real),
    BLOCK_K = TWI_BITS == 32 ? TWI_F32_BLOCK_K : TWI_F64_BLOCK_K,
    PITCH = BLOCK_K + LINE_REALS, /* of packed A, whose rows then differ in cache set */
    TRANSPOSED_ROWS = 48,         /* A that is stored by columns is packed in whole cache lines */
    B_AHEAD = 512 / sizeof(real)
};
_Static_assert(sizeof(real) * TRANSPOSED_ROWS * PITCH <= TWI_PACKED_A_BYTES, "packed A fits");

typedef struct tile {
    const real *a, *b;
    block c;
    int64_t rows, cols, k; /* k counts real numbers */
    scaling by;
    const loose_real *ahead[2]; /* the next rows of A to be packed, which this tile prefetches */
    prefetcher *next;
} tile;

TWI_INLINE void rank_1_update(int rows, int vectors, vec sums[][2], const real *a, const real *b) {
    const vec right[] = {*(const vec *)b, *(const vec *)(b + LANES)};
    for (int at = 0; at < vectors * LANES; at += LINE_REALS)
        __builtin_prefetch(b + B_AHEAD + at);
#pragma GCC unroll 12
    for (int i = 0; i < rows; ++i) {
        const vec left = vec_in_register(vec_splat(a[i * PITCH]));
#pragma GCC unroll 2
        for (int v = 0; v < vectors; ++v)
            sums[i][v] = vec_plus_product(sums[i][v], left, right[v]);
    }
}

static void finish_edge(const tile *t, const vec sums[][2]) {
    for (int64_t col = 0; col < t->cols; col += VECTOR_ENTRIES)
        for (int64_t i = 0; i < t->rows; ++i)
            finish_entries(block_at(t->c, i, col).data, t->c.col_stride,
                           first_entries(t->cols - col), sums[i][col / VECTOR_ENTRIES], t->by);
}

TWI_INLINE void finish_tile(int rows, int vectors, vec sums[][2], const tile *t) {
    const scaling by = t->by;
    const block c = t->c;
    vec kept[TILE_ROWS][2];
    const bool is_whole = t->rows == rows && t->cols == vectors * VECTOR_ENTRIES &&
                          c.col_stride == 1 && scalar_imag(by.alpha) == 0 &&
                          scalar_imag(by.beta) == 0;
#pragma GCC unroll 12
    for (int i = 0; i < rows; ++i)
#pragma GCC unroll 2
        for (int v = 0; v < vectors; ++v) {
            loose_vec *entries = (loose_vec *)(c.data + i * c.row_stride + v * VECTOR_ENTRIES);
            if (!is_whole)
                kept[i][v] = sums[i][v];
            else if (!reads_c(by))
                *entries = times_alpha(sums[i][v], by);
            else
                *entries = plus_beta_times(times_alpha(sums[i][v], by), by, *entries);
        }
    if (!is_whole)
        finish_edge(t, kept);
}

TWI_INLINE void multiply_tile(int rows, int vectors, const tile *t) {
    vec sums[TILE_ROWS][2];
#pragma GCC unroll 12
    for (int i = 0; i < rows; ++i)
        sums[i][0] = sums[i][1] = (vec){0};
    const real *a = t->a, *b = t->b;
    const int64_t k = t->k;
    int64_t kk = 0;
    /* Prefetches are spread out, since a burst of them would stall the loads behind it. */
    for (int64_t row = 0; kk + LINE_REALS <= k; kk += LINE_REALS, ++row) {
        __builtin_prefetch(t->ahead[0] + kk, 0, 2);
        __builtin_prefetch(t->ahead[1] + kk, 0, 2);
        prefetch_step(t->next);
        if (row < t->rows) {
            const loose_scalar *c = t->c.data + row * t->c.row_stride;
            __builtin_prefetch(c, 0, 2);
            __builtin_prefetch(c + VECTOR_ENTRIES, 0, 2);
            __builtin_prefetch(c + TILE_COLS - 1, 0, 2);
        }
#pragma GCC unroll 4
        for (int i = 0; i < LINE_REALS; ++i, ++a, b += TILE_REALS)
            rank_1_update(rows, vectors, sums, a, b);
    }
    for (; kk < k; ++kk, ++a, b += TILE_REALS)
        rank_1_update(rows, vectors, sums, a, b);
    finish_tile(rows, vectors, sums, t);
}

static __attribute__((noinline)) void multiply_full_tile(const tile *t) {
    multiply_tile(TILE_ROWS, 2, t);
}

static __attribute__((noinline)) void multiply_lesser_tile(const tile *t) {
    const int64_t units = twi_divide_up(t->rows, ROW_UNIT);
    if (t->cols > VECTOR_ENTRIES)
        units == 1 ? multiply_tile(ROW_UNIT, 2, t) : multiply_tile(2 * ROW_UNIT, 2, t);
    else if (units < 3)
        units == 1 ? multiply_tile(ROW_UNIT, 1, t) : multiply_tile(2 * ROW_UNIT, 1, t);
    else
        multiply_tile(TILE_ROWS, 1, t);
}

/* Each row b becomes the two rows b and i b. */
TWI_INLINE void expand_rows(vec *packed, int64_t rows, int64_t cols, conjugation signs) {
    for (int64_t row = 0; row < rows; ++row, packed += 4)
        for (int v = 0; v < (cols > VECTOR_ENTRIES ? 2 : 1); ++v) {
            const scalar_vec both = right_factor(packed[v], signs);
            packed[v] = svec_real(both);
            packed[2 + v] = svec_imag(both);
        }
}

/* Into block columns of TILE_COLS. A few rows of B at a time keep the reads close together. */
static void pack_b(scalar *to, block b, int64_t k, int64_t cols, conjugation signs) {
    const int64_t step = b.col_stride == 1 ? 8 : k;
    for (int64_t kk = 0; kk < k; kk += step)
        for (int64_t col = 0; col < cols; col += TILE_COLS) {
            scalar *packed = to + PARTS * (col * k + kk * TILE_COLS);
            const int64_t rows = twi_min(step, k - kk);
            if (cols - col >= TILE_COLS)
                copy_block(packed, TILE_REALS, block_at(b, kk, col), rows, TILE_COLS);
            else
                copy_block(packed, TILE_REALS, block_at(b, kk, col), rows, cols - col);
            if (TWI_COMPLEX)
                expand_rows((vec *)packed, rows, cols - col, signs);
        }
}

static void pack_a(real *to, block a, int64_t rows, int64_t k) {
    copy_block((scalar *)to, PITCH / PARTS, a, rows, k / PARTS);
    for (int64_t row = rows; row % ROW_UNIT; ++row)
        memset(to + row * PITCH, 0, (size_t)k * sizeof *to);
}

/* C = alpha A B + beta C for one packed block of B. `t` has that block, k, the scaling and C. */
static void multiply_block(tile t, block a, real *packed_a, int64_t rows, int64_t cols) {
    const int64_t packed_rows = a.col_stride == 1 ? TILE_ROWS : TRANSPOSED_ROWS;
    const real *const packed_b = t.b;
    const block c = t.c;
    for (int64_t row = 0; row < rows; row += TILE_ROWS) {
        if (row % packed_rows == 0)
            pack_a(packed_a, block_at(a, row, 0), twi_min(packed_rows, rows - row), t.k);
        t.a = packed_a + row % packed_rows * PITCH;
        t.rows = twi_min(TILE_ROWS, rows - row);
        const int64_t end = a.col_stride == 1 ? twi_min(row + 2 * (int64_t)TILE_ROWS, rows) : 0;
        for (int64_t col = 0, next = row + TILE_ROWS; col < cols; col += TILE_COLS) {
            for (int i = 0; i < 2; ++i, ++next)
                t.ahead[i] = next < end ? (const loose_real *)block_at(a, next, 0).data : t.a;
            t.b = packed_b + PARTS * col * t.k;
            t.c = block_at(c, row, col);
            t.cols = twi_min(TILE_COLS, cols - col);
            if (t.rows > 2 * (int64_t)ROW_UNIT && t.cols > VECTOR_ENTRIES)
                multiply_full_tile(&t);
            else
                multiply_lesser_tile(&t);
        }
    }
}

static void multiply_one(const twi_gemm *p, int64_t matrix, prefetcher next, int64_t block_k,
                         int64_t block_cols, void *workspace) {
    real *const packed_b = (real *)((char *)workspace + TWI_PACKED_A_BYTES);
    for (int64_t col = 0; col < p->n; col += block_cols)
        for (int64_t kk = 0; kk < p->k; kk += block_k) {
            const int64_t cols = twi_min(block_cols, p->n - col);
            const tile first = {.b = packed_b,
                                .c = block_at(block_of(p->c, matrix), 0, col),
                                .k = PARTS * twi_min(block_k, p->k - kk),
                                .by = scaling_from(scaling_of(p), kk),
                                .next = &next};
            pack_b((scalar *)packed_b, block_at(block_of(p->b, matrix), kk, col), first.k / PARTS,
                   cols, conjugation_of(p));
            multiply_block(first, block_at(block_of(p->a, matrix), 0, kk), workspace, p->m, cols);
        }
}

twi_packed_product TWI_VARIANT(twi_multiply_packed);
void TWI_VARIANT(twi_multiply_packed)(const twi_gemm *p, int64_t block_k, int64_t block_cols,
                                      void *workspace) {
    const int64_t steps =
        twi_divide_up(p->m, TILE_ROWS) * twi_divide_up(p->n, TILE_COLS) * (p->k / LINE_ENTRIES);
    for (int64_t matrix = 0; matrix < p->count; ++matrix)
        multiply_one(p, matrix, prefetcher_of(p, matrix, steps), block_k, block_cols, workspace);
}
