/* Cholesky and solves on one packed triangle. Each entry goes through the same operations in the
 * same order as in compact_factor.h, so the two give the same bits. */
#ifndef TW_BATCHED_CHOLESKY_CPU_BLOCKED_FACTOR_H
#define TW_BATCHED_CHOLESKY_CPU_BLOCKED_FACTOR_H

#include "batched/cpu/packed_triangle.h"

/* A register tile is TILE_BLOCKS row blocks by PANEL columns, and leaves room for its operands. */
enum {
    TILE_BLOCKS = 3 - TWI_COMPLEX,
    WIDEST_PANEL = VECTOR_REGISTERS / 4 / PARTS,
    /* NOLINTNEXTLINE(readability-redundant-casting): GCC warns of comparing two enums */
    PANEL = (int)WIDEST_PANEL < LANES ? WIDEST_PANEL : LANES
};

/* L21 = (A21 - L20 L10^H) L11^-H, for `width` columns from `column` on and `height` row blocks from
 * row `top` on. With `finds_pivots`, the first block holds L11, which is factored too. */
TWI_INLINE void factor_tile(packed_triangle l, scalar *inverse, int64_t top, int height,
                            int64_t column, int width, bool finds_pivots) {
    loose_real *pivot_rows = packed_entry(l, column, 0);
    scalar_vec *rows[TILE_BLOCKS], sum[PANEL][TILE_BLOCKS];
#pragma GCC unroll 3
    for (int s = 0; s < height; ++s) {
        rows[s] = row_block_at(l, top + (int64_t)s * LANES);
#pragma GCC unroll 8
        for (int j = 0; j < width; ++j)
            sum[j][s] = rows[s][column + j];
    }
    for (int64_t k = l.padding; k < column; ++k) {
        scalar_vec left[TILE_BLOCKS];
#pragma GCC unroll 3
        for (int s = 0; s < height; ++s)
            left[s] = svec_in_register(rows[s][k]);
#pragma GCC unroll 8
        for (int j = 0; j < width; ++j) {
            const scalar_vec right = svec_splat(lane_load(pivot_rows + k * SVEC_REALS + j));
#pragma GCC unroll 3
            for (int s = 0; s < height; ++s)
                sum[j][s] = svec_minus_product_conjugate(sum[j][s], left[s], right);
        }
    }
    const int first_lane = (int)(column & (LANES - 1));
    real roots[PANEL];
#pragma GCC unroll 8
    for (int k = 0; k < width; ++k) {
        if (finds_pivots) {
            roots[k] = real_sqrt(vec_splat_lane(svec_real(sum[k][0]), first_lane + k)[0]);
            inverse[column + k] = scalar_of(1 / roots[k], 0);
        }
        const vec scale = vec_splat(scalar_real(inverse[column + k]));
#pragma GCC unroll 3
        for (int s = 0; s < height; ++s)
            rows[s][column + k] = sum[k][s] = svec_scaled(sum[k][s], scale);
#pragma GCC unroll 8
        for (int j = k + 1; j < width; ++j) {
            /* The next pivot waits for the first of these, so it does not go through memory. */
            const scalar_vec right =
                finds_pivots && j == k + 1
                    ? svec_splat_lane(sum[k][0], first_lane + j)
                    : svec_splat(lane_load(pivot_rows + (column + k) * SVEC_REALS + j));
#pragma GCC unroll 3
            for (int s = 0; s < height; ++s)
                sum[j][s] = svec_minus_product_conjugate(sum[j][s], sum[k][s], right);
        }
    }
#pragma GCC unroll 8
    for (int k = 0; k < width; ++k)
        if (finds_pivots)
            lane_store(pivot_rows + (column + k) * SVEC_REALS + k, scalar_of(roots[k], 0));
}

/* The same for those of the rows [top, bottom) that reach the panel. */
TWI_INLINE void factor_panel(packed_triangle l, scalar *inverse, int64_t top, int64_t bottom,
                             int64_t column, int width) {
    const int64_t own = column & -LANES;
    if (column < top) /* only the first tile row is short, and it has no columns to its left */
        factor_tile(l, inverse, top, TILE_BLOCKS, column, width, false);
    else if (TILE_BLOCKS > 2 && bottom - own == TILE_BLOCKS * LANES)
        factor_tile(l, inverse, own, TILE_BLOCKS, column, width, true);
    else if (bottom - own == 2 * LANES)
        factor_tile(l, inverse, own, 2, column, width, true);
    else
        factor_tile(l, inverse, own, 1, column, width, true);
}

/* A = L L^H, a row of tiles at a time, so that it stays in the nearest cache. A failed pivot leaves
 * a diagonal entry that is zero or NaN. */
static inline void blocked_factor(packed_triangle l, scalar *inverse, traffic *flow) {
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

TWI_INLINE void load_square_by_rows(packed_triangle l, int64_t top, int64_t left,
                                    scalar_vec rows[LANES]) {
    for (int r = 0; r < LANES; r += PIECE) {
        vec parts[PARTS][PIECE];
#pragma GCC unroll 2
        for (int part = 0; part < PARTS; ++part)
            vec_load_transposed(packed_entry(l, top + r, left) + part * LANES, SVEC_REALS,
                                parts[part]);
#pragma GCC unroll 4
        for (int p = 0; p < PIECE; ++p)
            rows[r + p] = svec_of(parts[0][p], parts[PARTS - 1][p]);
    }
}

/* x = L^-H L^-1 x for one right-hand side, padded like the rows. The vectors run along it. */
static inline void blocked_solve_one(packed_triangle l, const scalar *inverse, scalar_vec *x) {
    for (int64_t top = 0; top < l.size; top += LANES) {
        const scalar_vec *row_block = row_block_at(l, top);
        scalar_vec sum = x[top / LANES];
        int64_t k = l.padding;
        for (; k < top; ++k)
            sum = svec_minus_product(sum, row_block[k], svec_splat(lane_load(lane_at(x, k))));
        for (; k < top + LANES; ++k) {
            const scalar_vec solved =
                svec_times(svec_splat_lane(sum, (int)(k - top)), svec_splat(inverse[k]));
            lane_store(lane_at(x, k), svec_lane(solved, 0));
            sum = svec_minus_product(sum, row_block[k], solved);
        }
    }
    conjugate_vectors(x, l.size / LANES); /* L^H x = y is L^T conj(x) = conj(y) */
    /* Back substitution needs the rows of L, so each square block is transposed as it is read. */
    for (int64_t top = l.size - LANES; top >= 0; top -= LANES)
        for (int64_t left = top; left >= 0; left -= LANES) {
            scalar_vec rows[LANES], sum = x[left / LANES];
            load_square_by_rows(l, top, left, rows);
            for (int64_t k = top + LANES - 1; left == top && k >= twi_max(top, l.padding); --k) {
                const scalar_vec solved =
                    svec_times(svec_splat_lane(sum, (int)(k - top)), svec_splat(inverse[k]));
                lane_store(lane_at(x, k), svec_lane(solved, 0));
                sum = svec_minus_product(sum, rows[k - top], solved);
            }
            for (int r = LANES - 1; left < top && r >= 0; --r)
                sum = svec_minus_product(sum, rows[r], svec_splat(lane_load(lane_at(x, top + r))));
            if (left < top)
                x[left / LANES] = sum;
        }
    conjugate_vectors(x, l.size / LANES);
}

/* Unknowns [top, top + height) of L Y = B. They lie in one row block. */
TWI_INLINE void substitute_forward(packed_triangle l, const scalar *inverse, scalar_vec *x,
                                   int64_t top, int height) {
    const loose_real *rows = packed_entry(l, top, 0);
    scalar_vec sum[PANEL];
#pragma GCC unroll 8
    for (int i = 0; i < height; ++i)
        sum[i] = x[top + i];
    for (int64_t k = l.padding; k < top; ++k)
#pragma GCC unroll 8
        for (int i = 0; i < height; ++i)
            sum[i] =
                svec_minus_product(sum[i], svec_splat(lane_load(rows + k * SVEC_REALS + i)), x[k]);
#pragma GCC unroll 8
    for (int k = 0; k < height; ++k) {
        x[top + k] = sum[k] = svec_times(sum[k], svec_splat(inverse[top + k]));
#pragma GCC unroll 8
        for (int i = k + 1; i < height; ++i)
            sum[i] = svec_minus_product(
                sum[i], svec_splat(lane_load(rows + (top + k) * SVEC_REALS + i)), sum[k]);
    }
}

/* The same unknowns of L^T X = Y. */
TWI_INLINE void substitute_backward(packed_triangle l, const scalar *inverse, scalar_vec *x,
                                    int64_t top, int height) {
    scalar_vec sum[PANEL];
#pragma GCC unroll 8
    for (int j = 0; j < height; ++j)
        sum[j] = x[top + j];
    for (int64_t k = l.size - 1; k >= top + height;) {
        const loose_real *row = packed_entry(l, k, top);
        for (const int64_t last = twi_max(k & -LANES, top + height); k >= last; --k, --row)
#pragma GCC unroll 8
            for (int j = 0; j < height; ++j)
                sum[j] =
                    svec_minus_product(sum[j], svec_splat(lane_load(row + j * SVEC_REALS)), x[k]);
    }
    const loose_real *corner = packed_entry(l, top, top);
#pragma GCC unroll 8
    for (int k = height - 1; k >= 0; --k) {
        x[top + k] = sum[k] = svec_times(sum[k], svec_splat(inverse[top + k]));
#pragma GCC unroll 8
        for (int j = 0; j < k; ++j)
            sum[j] = svec_minus_product(sum[j], svec_splat(lane_load(corner + j * SVEC_REALS + k)),
                                        sum[k]);
    }
}

/* X = L^-H L^-1 X for LANES right-hand sides, with a vector for each row of the padded matrix. Its
 * first `zeros` rows are zero, so going forward they count as padding. */
static inline void blocked_solve_many(packed_triangle l, const scalar *inverse, scalar_vec *x,
                                      int64_t zeros) {
    const int64_t aligned = twi_round_up(l.padding, PANEL);
    const packed_triangle rest = {l.data, l.size, twi_max((l.padding + zeros) & -PANEL, l.padding)};
    for (int64_t top = rest.padding; top < aligned; ++top)
        substitute_forward(rest, inverse, x, top, 1);
    for (int64_t top = twi_max(rest.padding, aligned); top < l.size; top += PANEL)
        substitute_forward(rest, inverse, x, top, PANEL);
    conjugate_vectors(x, l.size);
    for (int64_t top = l.size - PANEL; top >= aligned; top -= PANEL)
        substitute_backward(l, inverse, x, top, PANEL);
    for (int64_t top = aligned - 1; top >= l.padding; --top)
        substitute_backward(l, inverse, x, top, 1);
    conjugate_vectors(x, l.size);
}

#endif
