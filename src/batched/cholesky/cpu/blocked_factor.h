/* Cholesky and solves on one packed triangle. Each entry goes through the same operations in the
 * same order as in compact_factor.h, so the two give the same bits. */
#ifndef TW_BATCHED_CHOLESKY_CPU_BLOCKED_FACTOR_H
#define TW_BATCHED_CHOLESKY_CPU_BLOCKED_FACTOR_H

#include "batched/cpu/packed_triangle.h"

/* A register tile is TILE_BLOCKS row blocks by PANEL columns, and leaves room for its operands. */
enum { TILE_BLOCKS = 3, PANEL = VECTOR_REGISTERS / 4 < LANES ? VECTOR_REGISTERS / 4 : LANES };

/* L21 = (A21 - L20 L10^T) L11^-T, for `width` columns from `column` on and `height` row blocks from
 * row `top` on. With `finds_pivots`, the first block holds L11, which is factored too. */
TWI_INLINE void factor_tile(packed_triangle l, real *inverse, int64_t top, int height,
                            int64_t column, int width, bool finds_pivots) {
    loose_real *pivot_rows = packed_entry(l, column, 0);
    vec *rows[TILE_BLOCKS], sum[PANEL][TILE_BLOCKS];
#pragma GCC unroll 3
    for (int s = 0; s < height; ++s) {
        rows[s] = row_block_at(l, top + (int64_t)s * LANES);
#pragma GCC unroll 8
        for (int j = 0; j < width; ++j)
            sum[j][s] = rows[s][column + j];
    }
    for (int64_t k = l.padding; k < column; ++k) {
        vec left[TILE_BLOCKS];
#pragma GCC unroll 3
        for (int s = 0; s < height; ++s)
            left[s] = vec_in_register(rows[s][k]);
#pragma GCC unroll 8
        for (int j = 0; j < width; ++j) {
            const vec right = vec_splat(pivot_rows[k * LANES + j]);
#pragma GCC unroll 3
            for (int s = 0; s < height; ++s)
                sum[j][s] = vec_minus_product(sum[j][s], left[s], right);
        }
    }
    const int first_lane = (int)(column & (LANES - 1));
    real roots[PANEL];
#pragma GCC unroll 8
    for (int k = 0; k < width; ++k) {
        if (finds_pivots) {
            roots[k] = real_sqrt(vec_splat_lane(sum[k][0], first_lane + k)[0]);
            inverse[column + k] = 1 / roots[k];
        }
        const vec scale = vec_splat(inverse[column + k]);
#pragma GCC unroll 3
        for (int s = 0; s < height; ++s)
            rows[s][column + k] = sum[k][s] *= scale;
#pragma GCC unroll 8
        for (int j = k + 1; j < width; ++j) {
            /* The next pivot waits for the first of these, so it does not go through memory. */
            const vec right = finds_pivots && j == k + 1
                                  ? vec_splat_lane(sum[k][0], first_lane + j)
                                  : vec_splat(pivot_rows[(column + k) * LANES + j]);
#pragma GCC unroll 3
            for (int s = 0; s < height; ++s)
                sum[j][s] = vec_minus_product(sum[j][s], sum[k][s], right);
        }
    }
#pragma GCC unroll 8
    for (int k = 0; k < width; ++k)
        if (finds_pivots)
            pivot_rows[(column + k) * LANES + k] = roots[k];
}

/* The same for those of the rows [top, bottom) that reach the panel. */
TWI_INLINE void factor_panel(packed_triangle l, real *inverse, int64_t top, int64_t bottom,
                             int64_t column, int width) {
    const int64_t own = column & -LANES;
    if (column < top) /* only the first tile row is short, and it has no columns to its left */
        factor_tile(l, inverse, top, TILE_BLOCKS, column, width, false);
    else if (bottom - own == 3 * LANES)
        factor_tile(l, inverse, own, 3, column, width, true);
    else if (bottom - own == 2 * LANES)
        factor_tile(l, inverse, own, 2, column, width, true);
    else
        factor_tile(l, inverse, own, 1, column, width, true);
}

/* A = L L^T, a row of tiles at a time, so that it stays in the nearest cache. A failed pivot leaves
 * a diagonal entry that is zero or NaN. */
static inline void blocked_factor(packed_triangle l, real *inverse, traffic *flow) {
    enum { TILE_HEIGHT = TILE_BLOCKS * LANES };
    for (int64_t top = 0, bottom = (l.size - 1) % TILE_HEIGHT + 1; top < l.size;
         top = bottom, bottom += TILE_HEIGHT) {
        int64_t column = l.padding;
        for (; column % PANEL != 0; ++column)
            factor_panel(l, inverse, top, bottom, column, 1);
        for (; column < bottom; column += PANEL) {
            factor_panel(l, inverse, top, bottom, column, PANEL);
            for (int64_t work = column < top ? column : twi_min(column, LANES); work >= 0;
                 work -= LANES)
                traffic_step(flow);
        }
    }
}

/* x = L^-T L^-1 x for one right-hand side, padded like the rows. The vectors run along it. */
static inline void blocked_solve_one(packed_triangle l, const real *inverse, vec *x) {
    loose_real *known = (loose_real *)x;
    for (int64_t top = 0; top < l.size; top += LANES) {
        const vec *row_block = row_block_at(l, top);
        vec sum = x[top / LANES];
        int64_t k = l.padding;
        for (; k < top; ++k)
            sum = vec_minus_product(sum, row_block[k], vec_splat(known[k]));
        for (; k < top + LANES; ++k) {
            const vec solved = vec_splat_lane(sum, (int)(k - top)) * inverse[k];
            known[k] = solved[0];
            sum = vec_minus_product(sum, row_block[k], solved);
        }
    }
    /* Back substitution needs the rows of L, so each square block is transposed as it is read. */
    for (int64_t top = l.size - LANES; top >= 0; top -= LANES)
        for (int64_t left = top; left >= 0; left -= LANES) {
            vec rows[LANES], sum = x[left / LANES];
            for (int r = 0; r < LANES; r += PIECE)
                vec_load_transposed(packed_entry(l, top + r, left), LANES, rows + r);
            for (int64_t k = top + LANES - 1; left == top && k >= twi_max(top, l.padding); --k) {
                const vec solved = vec_splat_lane(sum, (int)(k - top)) * inverse[k];
                known[k] = solved[0];
                sum = vec_minus_product(sum, rows[k - top], solved);
            }
            for (int r = LANES - 1; left < top && r >= 0; --r)
                sum = vec_minus_product(sum, rows[r], vec_splat(known[top + r]));
            if (left < top)
                x[left / LANES] = sum;
        }
}

/* Unknowns [top, top + height) of L Y = B. They lie in one row block. */
TWI_INLINE void substitute_forward(packed_triangle l, const real *inverse, vec *x, int64_t top,
                                   int height) {
    const loose_real *rows = packed_entry(l, top, 0);
    vec sum[PANEL];
#pragma GCC unroll 8
    for (int i = 0; i < height; ++i)
        sum[i] = x[top + i];
    for (int64_t k = l.padding; k < top; ++k)
#pragma GCC unroll 8
        for (int i = 0; i < height; ++i)
            sum[i] = vec_minus_product(sum[i], vec_splat(rows[k * LANES + i]), x[k]);
#pragma GCC unroll 8
    for (int k = 0; k < height; ++k) {
        x[top + k] = sum[k] *= inverse[top + k];
#pragma GCC unroll 8
        for (int i = k + 1; i < height; ++i)
            sum[i] = vec_minus_product(sum[i], vec_splat(rows[(top + k) * LANES + i]), sum[k]);
    }
}

/* The same unknowns of L^T X = Y. */
TWI_INLINE void substitute_backward(packed_triangle l, const real *inverse, vec *x, int64_t top,
                                    int height) {
    vec sum[PANEL];
#pragma GCC unroll 8
    for (int j = 0; j < height; ++j)
        sum[j] = x[top + j];
    for (int64_t k = l.size - 1; k >= top + height;) {
        const loose_real *row = packed_entry(l, k, top);
        for (const int64_t last = twi_max(k & -LANES, top + height); k >= last; --k, --row)
#pragma GCC unroll 8
            for (int j = 0; j < height; ++j)
                sum[j] = vec_minus_product(sum[j], vec_splat(row[j * LANES]), x[k]);
    }
    const loose_real *corner = packed_entry(l, top, top);
#pragma GCC unroll 8
    for (int k = height - 1; k >= 0; --k) {
        x[top + k] = sum[k] *= inverse[top + k];
#pragma GCC unroll 8
        for (int j = 0; j < k; ++j)
            sum[j] = vec_minus_product(sum[j], vec_splat(corner[j * LANES + k]), sum[k]);
    }
}

/* X = L^-T L^-1 X for LANES right-hand sides, with a vector for each row of the padded matrix. Its
 * first `zeros` rows are zero, so going forward they count as padding. */
static inline void blocked_solve_many(packed_triangle l, const real *inverse, vec *x,
                                      int64_t zeros) {
    const int64_t aligned = twi_round_up(l.padding, PANEL);
    const packed_triangle rest = {l.data, l.size, twi_max((l.padding + zeros) & -PANEL, l.padding)};
    for (int64_t top = rest.padding; top < aligned; ++top)
        substitute_forward(rest, inverse, x, top, 1);
    for (int64_t top = twi_max(rest.padding, aligned); top < l.size; top += PANEL)
        substitute_forward(rest, inverse, x, top, PANEL);
    for (int64_t top = l.size - PANEL; top >= aligned; top -= PANEL)
        substitute_backward(l, inverse, x, top, PANEL);
    for (int64_t top = aligned - 1; top >= l.padding; --top)
        substitute_backward(l, inverse, x, top, 1);
}

#endif
