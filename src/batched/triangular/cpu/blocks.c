/* Updates of blocks on one thread. A few vectors of each row of B stay in the level 1 cache while A
 * passes, with a tile of C in registers. Bound by multiply-adds. */
#include "batched/triangular/cpu/blocks.h"

enum { TILE_VECTORS = FUSES_MULTIPLY_ADD && !TWI_COMPLEX ? 3 : 2, UNROLLED = BLOCK / ROW_GROUP };

static void copy_rows(loose_scalar *to, int64_t to_pitch, const loose_scalar *from,
                      int64_t from_pitch, int64_t rows) {
    for (int64_t i = 0; i < rows; ++i, to += to_pitch, from += from_pitch)
#pragma GCC unroll 8
        for (int v = 0; v < PARTS * BLOCK / LANES; ++v)
            ((loose_vec *)to)[v] = vec_in_register(((const loose_vec *)from)[v]);
}

void twi_pack_block(scalar *packed, int64_t pitch, strided from, int64_t rows, int64_t cols) {
    const int64_t width = twi_round_up(cols, WIDTH_MULTIPLE),
                  height = twi_round_up(rows, ROW_GROUP);
    for (int64_t i = cols < width ? 0 : rows; i < height; ++i)
        for (int64_t j = i < rows ? width - WIDTH_MULTIPLE : 0; j < width; j += WIDTH_MULTIPLE)
            memset(packed + i * pitch + j, 0, WIDTH_MULTIPLE * sizeof(scalar));
    if (cols == BLOCK && from.col_stride == 1)
        copy_rows(packed, pitch, from.data, from.row_stride, rows);
    else
        pack_rows(packed, pitch, from, rows, cols);
}

void twi_unpack_block(scalar *packed, int64_t pitch, strided to, int64_t rows, int64_t cols) {
    if (cols == BLOCK && to.col_stride == 1)
        copy_rows(to.data, to.row_stride, packed, pitch, rows);
    else
        unpack_rows(packed, pitch, to, rows, cols);
}

TWI_INLINE void rank_1_update(int vectors, scalar_vec sums[][3], const loose_scalar *a,
                              const scalar *b) {
    scalar_vec right[3];
#pragma GCC unroll 3
    for (int v = 0; v < vectors; ++v)
        right[v] = svec_in_register(svec_load_aligned(b + v * LANES));
#pragma GCC unroll 8
    for (int i = 0; i < ROW_GROUP; ++i) {
        const scalar_vec left = svec_in_register(svec_splat(a[i * BLOCK]));
#pragma GCC unroll 3
        for (int v = 0; v < vectors; ++v)
            sums[i][v] = svec_minus_product(sums[i][v], left, right[v]);
    }
}

TWI_INLINE void update_tile(int vectors, const block_update *u, int64_t row, int64_t col) {
    const int64_t pitch = u->pitch, depth = u->depth, step = u->descends ? -1 : 1;
    const unsigned one_by_one = (unsigned)(u->one_by_one >> row);
    const loose_scalar *a = u->a + row * BLOCK;
    const scalar *b = u->b + col;
    scalar *c = u->c + row * pitch + col;
    scalar_vec sums[ROW_GROUP][3];
#pragma GCC unroll 8
    for (int i = 0; i < ROW_GROUP; ++i)
#pragma GCC unroll 3
        for (int v = 0; v < vectors; ++v)
            sums[i][v] = one_by_one >> i & 1 ? svec_load_aligned(c + i * pitch + v * LANES)
                                             : (scalar_vec){0};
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
                sums[i][v] = svec_sum(sums[i][v], svec_load_aligned(c + v * LANES));
#pragma GCC unroll 3
        for (int v = 0; v < vectors; ++v)
            svec_store_aligned(c + v * LANES, sums[i][v]);
    }
}

void twi_update_block(const block_update *u) {
    for (int64_t left = twi_divide_up(u->cols, LANES), col = 0; left > 0;) {
        /* A tile of one vector has too few sums to hide their latency, so 4 are 2 and 2. */
        const int64_t vectors = left == 4 ? 2 : twi_min(left, TILE_VECTORS);
        for (int64_t row = u->is_lower ? col & -ROW_GROUP : 0; row < u->rows; row += ROW_GROUP)
            if (TILE_VECTORS == 3 && vectors == 3)
                update_tile(TILE_VECTORS, u, row, col);
            else if (vectors == 2)
                update_tile(2, u, row, col);
            else
                update_tile(1, u, row, col);
        left -= vectors;
        col += vectors * LANES;
    }
}
