/* Updates of blocks on one thread. A few vectors of each row of B stay in the level 1 cache while A
 * passes, with a tile of C in registers. Multiply-adds bound that, and memory a single column. */
#include "batched/triangular/cpu/blocks.h"

enum { TILE_VECTORS = FUSES_MULTIPLY_ADD ? 3 : 2, UNROLLED = BLOCK / ROW_GROUP };

static void copy_rows(loose_real *to, int64_t to_pitch, const loose_real *from, int64_t from_pitch,
                      int64_t rows) {
    for (int64_t i = 0; i < rows; ++i, to += to_pitch, from += from_pitch)
#pragma GCC unroll 8
        for (int v = 0; v < BLOCK / LANES; ++v)
            ((loose_vec *)to)[v] = vec_in_register(((const loose_vec *)from)[v]);
}

void twi_pack_block(real *packed, int64_t pitch, strided from, int64_t rows, int64_t cols) {
    const int64_t width = twi_round_up(cols, LINE_ENTRIES), height = twi_round_up(rows, ROW_GROUP);
    for (int64_t i = cols < width ? 0 : rows; i < height; ++i)
        for (int64_t j = i < rows ? width - LINE_ENTRIES : 0; j < width; j += LINE_ENTRIES)
            memset(packed + i * pitch + j, 0, CACHE_LINE);
    if (cols == BLOCK && from.col_stride == 1)
        copy_rows(packed, pitch, from.data, from.row_stride, rows);
    else
        pack_rows(packed, pitch, from, rows, cols);
}

void twi_unpack_block(real *packed, int64_t pitch, strided to, int64_t rows, int64_t cols) {
    if (cols == BLOCK && to.col_stride == 1)
        copy_rows(to.data, to.row_stride, packed, pitch, rows);
    else
        unpack_rows(packed, pitch, to, rows, cols);
}

TWI_INLINE void rank_1_update(int vectors, vec sums[][3], const loose_real *a, const real *b) {
    vec right[3];
#pragma GCC unroll 3
    for (int v = 0; v < vectors; ++v)
        right[v] = vec_in_register(((const vec *)b)[v]);
#pragma GCC unroll 8
    for (int i = 0; i < ROW_GROUP; ++i) {
        const vec left = vec_in_register(vec_splat(a[i * BLOCK]));
#pragma GCC unroll 3
        for (int v = 0; v < vectors; ++v)
            sums[i][v] = vec_minus_product(sums[i][v], left, right[v]);
    }
}

TWI_INLINE void update_tile(int vectors, const block_update *u, int64_t row, int64_t col) {
    const int64_t pitch = u->pitch, depth = u->depth, step = u->descends ? -1 : 1;
    const unsigned one_by_one = (unsigned)(u->one_by_one >> row);
    const loose_real *a = u->a + row * BLOCK;
    const real *b = u->b + col;
    real *c = u->c + row * pitch + col;
    vec sums[ROW_GROUP][3];
#pragma GCC unroll 8
    for (int i = 0; i < ROW_GROUP; ++i)
#pragma GCC unroll 3
        for (int v = 0; v < vectors; ++v)
            sums[i][v] = one_by_one >> i & 1 ? ((vec *)(c + i * pitch))[v] : (vec){0};
    /* Prefetches are spread out, since a burst of them would stall the loads behind it. */
    for (int64_t k = 0, next = row; k < depth; ++next) {
        for (int s = 0; s < 2 && u->ahead[0].data; ++s)
            for (int j = 0; j < vectors * LANES; j += LINE_ENTRIES)
                __builtin_prefetch(u->ahead[s].data + next * u->ahead[s].row_stride + col + j, 0,
                                   2);
        const int64_t end = twi_min(k + UNROLLED, depth);
#pragma GCC unroll 2
        for (; k < end; ++k, a += step, b += step * pitch)
            rank_1_update(vectors, sums, a, b);
    }
#pragma GCC unroll 8
    for (int i = 0; i < ROW_GROUP; ++i, c += pitch) {
#pragma GCC unroll 3
        for (int v = 0; v < vectors; ++v)
            if (!(one_by_one >> i & 1))
                sums[i][v] += ((vec *)c)[v];
#pragma GCC unroll 3
        for (int v = 0; v < vectors; ++v)
            ((vec *)c)[v] = sums[i][v];
    }
}

void twi_update_block(const block_update *u) {
    for (int64_t left = twi_divide_up(u->cols, LANES), col = 0; left > 0;) {
        /* A tile of one vector has too few sums to hide their latency, so 4 are 2 and 2. */
        const int64_t vectors = left == 4 ? 2 : twi_min(left, TILE_VECTORS);
        for (int64_t row = u->is_lower ? col & -ROW_GROUP : 0; row < u->rows; row += ROW_GROUP)
            if (vectors == 3)
                update_tile(TILE_VECTORS, u, row, col);
            else if (vectors == 2)
                update_tile(2, u, row, col);
            else
                update_tile(1, u, row, col);
        left -= vectors;
        col += vectors * LANES;
    }
}

/* Memory is fast only in long runs, at rising addresses. Short ones are prefetched. */
enum { SHORT_RUN = 2, LONGEST_RUN = 32 }; /* in blocks */
enum { ROW_VECTORS = LANES < 8 ? 8 / LANES : 1, ROWS_AT_ONCE = ROW_VECTORS * LANES };

/* Block column j of an A that is stored by columns. A few at a time are read from top to bottom. */
static void update_by_columns(const column_update *u, int64_t j) {
    enum { COLUMNS = 8, VECTORS = BLOCK / LANES };
    const int64_t stride = u->a.first.col_stride, top = u->step > 0 ? 0 : 1 - u->down;
    const real *b = u->b + u->step * j * BLOCK * u->pitch;
    vec sums[TALLEST_BAND * VECTORS];
    memset(sums, 0, (size_t)u->down * VECTORS * sizeof(vec));
    for (int k = 0; k < BLOCK; k += COLUMNS) {
        vec known[COLUMNS];
        for (int p = 0; p < COLUMNS; ++p)
            known[p] = vec_splat(b[(k + p) * u->pitch]);
        for (int64_t i = 0; i < u->down; ++i) {
            const loose_real *a = block_at(u->a, top + i, u->step * j).data + k * stride;
#pragma GCC unroll 1
            for (int v = 0; v < VECTORS; ++v, a += LANES) {
                for (int p = 0;
                     u->down <= SHORT_RUN && v * LANES % LINE_ENTRIES == 0 && p < COLUMNS; ++p)
                    __builtin_prefetch(a + (COLUMNS + p) * stride, 0, 2);
                vec sum = sums[i * VECTORS + v];
#pragma GCC unroll 8
                for (int p = 0; p < COLUMNS; ++p)
                    sum = vec_minus_product(sum, *(const loose_vec *)(a + p * stride), known[p]);
                sums[i * VECTORS + v] = sum;
            }
        }
    }
    for (int64_t row = 0; row < u->down * BLOCK; ++row)
        u->c[(top * BLOCK + row) * u->pitch] += ((loose_real *)sums)[row];
}

/* A few rows of `count` blocks that are stored by rows, with their part of B together at `b`. The
 * rows are transposed in registers, so that each sum keeps its order. */
static void update_by_rows(const column_update *u, real *c, const loose_real *a, const real *b,
                           int64_t count) {
    const int64_t stride = u->a.first.row_stride;
    vec sums[LONGEST_RUN][ROW_VECTORS], totals[ROW_VECTORS];
    for (int64_t j = 0; j < count; ++j, a += u->a.across, b += BLOCK) {
        vec sum[ROW_VECTORS] = {0};
#pragma GCC unroll 1
        for (int k = 0; k < BLOCK; k += PIECE) {
            for (int r = 0; count <= SHORT_RUN && k % LINE_ENTRIES == 0 && r < ROWS_AT_ONCE; ++r)
                __builtin_prefetch(a + (ROWS_AT_ONCE + r) * stride + k, 0, 2);
#pragma GCC unroll 4
            for (int v = 0; v < ROW_VECTORS; ++v) {
                vec columns[PIECE];
                vec_load_transposed(a + v * LANES * stride + k, stride, columns);
#pragma GCC unroll 4
                for (int p = 0; p < PIECE; ++p)
                    sum[v] = vec_minus_product(sum[v], columns[p], vec_splat(b[k + p]));
            }
        }
#pragma GCC unroll 4
        for (int v = 0; v < ROW_VECTORS; ++v)
            sums[j][v] = sum[v];
    }
    for (int r = 0; r < ROWS_AT_ONCE; ++r)
        ((loose_real *)totals)[r] = c[r * u->pitch];
    for (int64_t j = 0; j < count; ++j)
        for (int v = 0; v < ROW_VECTORS; ++v)
            totals[v] += sums[u->step > 0 ? j : count - 1 - j][v];
    for (int r = 0; r < ROWS_AT_ONCE; ++r)
        c[r * u->pitch] = ((loose_real *)totals)[r];
}

void twi_update_column(const column_update *u) {
    const bool by_rows = u->a.first.col_stride == 1;
    for (int64_t j = 0; !by_rows && j < u->across; ++j)
        update_by_columns(u, j);
    for (int64_t done = 0, count; by_rows && done < u->across; done += count) {
        count = twi_min(u->across - done, LONGEST_RUN);
        const int64_t left = u->step > 0 ? done : 1 - done - count;
        real b[LONGEST_RUN * BLOCK];
        for (int64_t k = 0; k < count * BLOCK; ++k)
            b[k] = u->b[(left * BLOCK + k) * u->pitch];
        for (int64_t i = 0; i != u->step * u->down; i += u->step)
            for (int row = 0; row < BLOCK; row += ROWS_AT_ONCE)
                update_by_rows(u, u->c + (i * BLOCK + row) * u->pitch,
                               strided_at(block_at(u->a, i, left), row, 0).data, b, count);
    }
}
