/* Cholesky and solves in the compact layout, where the code reads like the scalar algorithm. A
 * group is a packed triangle, its spare slot, and 1 / diag(L). The imaginary part of A's diagonal
 * reaches no result. */
#ifndef TW_BATCHED_CHOLESKY_CPU_COMPACT_FACTOR_H
#define TW_BATCHED_CHOLESKY_CPU_COMPACT_FACTOR_H

#include "batched/cpu/compact_layout.h"
#include "batched/triangular/cpu/divider.h"

/* A register tile is TILE_ROWS by PANEL, and leaves room for its operands. */
enum { PANEL = 4 / PARTS, TILE_ROWS = VECTOR_REGISTERS == 32 ? 4 : 3 - TWI_COMPLEX };

TWI_INLINE int group_slots(int n) { return triangle_slots(n) + 1 + n; }
TWI_INLINE scalar_vec *row_of(scalar_vec *group, int i) { return group + triangle_slots(i); }
TWI_INLINE scalar_vec *inverse_of(scalar_vec *group, int n) {
    return group + triangle_slots(n) + 1;
}

/* L11 = chol(A11 - L10 L10^H), for the `width` by `width` diagonal block at `column`. */
TWI_INLINE void factor_diagonal(scalar_vec *group, int n, int column, int width) {
    scalar_vec *rows[PANEL], sum[PANEL][PANEL];
#pragma GCC unroll 4
    for (int i = 0; i < width; ++i) {
        rows[i] = row_of(group, column + i);
#pragma GCC unroll 4
        for (int j = 0; j <= i; ++j)
            sum[i][j] = rows[i][column + j];
    }
    for (int k = 0; k < column; ++k)
#pragma GCC unroll 4
        for (int i = 0; i < width; ++i)
#pragma GCC unroll 4
            for (int j = 0; j <= i; ++j)
                sum[i][j] = svec_minus_product_conjugate(sum[i][j], rows[i][k], rows[j][k]);
#pragma GCC unroll 4
    for (int k = 0; k < width; ++k) {
        const vec root = vec_sqrt(svec_real(sum[k][k])), inverse = 1 / root;
        rows[k][column + k] = svec_from_real(root);
        inverse_of(group, n)[column + k] = svec_from_real(inverse);
#pragma GCC unroll 4
        for (int i = k + 1; i < width; ++i) {
            rows[i][column + k] = sum[i][k] = svec_scaled(sum[i][k], inverse);
#pragma GCC unroll 4
            for (int j = k + 1; j <= i; ++j)
                sum[i][j] = svec_minus_product_conjugate(sum[i][j], sum[i][k], sum[j][k]);
        }
    }
}

/* L21 = (A21 - L20 L10^H) L11^-H, for `height` rows from `top` on in the panel at `column`. */
TWI_INLINE void factor_tile(scalar_vec *group, int n, int column, int width, int top, int height) {
    scalar_vec *rows[TILE_ROWS], *pivots[PANEL], sum[TILE_ROWS][PANEL];
#pragma GCC unroll 4
    for (int j = 0; j < width; ++j)
        pivots[j] = j ? pivots[j - 1] + column + j : row_of(group, column);
#pragma GCC unroll 4
    for (int i = 0; i < height; ++i) {
        rows[i] = i ? rows[i - 1] + top + i : row_of(group, top);
#pragma GCC unroll 4
        for (int j = 0; j < width; ++j)
            sum[i][j] = rows[i][column + j];
    }
    for (int k = 0; k < column; ++k) {
        scalar_vec left[TILE_ROWS];
#pragma GCC unroll 4
        for (int i = 0; i < height; ++i)
            left[i] = svec_in_register(rows[i][k]);
#pragma GCC unroll 4
        for (int j = 0; j < width; ++j) {
            const scalar_vec right = svec_in_register(pivots[j][k]);
#pragma GCC unroll 4
            for (int i = 0; i < height; ++i)
                sum[i][j] = svec_minus_product_conjugate(sum[i][j], left[i], right);
        }
    }
#pragma GCC unroll 4
    for (int j = 0; j < width; ++j) {
#pragma GCC unroll 4
        for (int k = 0; k < j; ++k) {
            const scalar_vec right = pivots[j][column + k];
#pragma GCC unroll 4
            for (int i = 0; i < height; ++i)
                sum[i][j] = svec_minus_product_conjugate(sum[i][j], sum[i][k], right);
        }
        const vec inverse = svec_real(inverse_of(group, n)[column + j]);
#pragma GCC unroll 4
        for (int i = 0; i < height; ++i)
            rows[i][column + j] = sum[i][j] = svec_scaled(sum[i][j], inverse);
    }
}

/* All groups take each step together, so that their square roots and divisions overlap. */
TWI_INLINE void factor_panel(compact_chunk chunk, int n, int column, int width, traffic *flow) {
    scalar_vec *const end = chunk.slots + groups_of(chunk) * chunk.pitch;
    for (scalar_vec *group = chunk.slots; group < end;) {
        for (int burst = BURST / width / width; burst >= 0 && group < end; --burst) {
            factor_diagonal(group, n, column, width);
            group += chunk.pitch;
        }
        traffic_step(flow);
    }
    for (scalar_vec *group = chunk.slots; column + width < n && group < end; group += chunk.pitch) {
        int top = column + width;
        for (; top + TILE_ROWS <= n; top += TILE_ROWS) {
            factor_tile(group, n, column, width, top, TILE_ROWS);
            traffic_step(flow);
        }
        if (TILE_ROWS > 2 && n - top == 2)
            factor_tile(group, n, column, width, top, 2);
        else if (n - top == 1)
            factor_tile(group, n, column, width, top, 1);
    }
}

/* The narrow panel goes first, where nothing has to be subtracted. A failed pivot leaves a diagonal
 * entry that is zero or NaN. */
static inline void compact_factor(compact_chunk chunk, int n, traffic *flow) {
    if (n % PANEL == 1)
        factor_panel(chunk, n, 0, 1, flow);
    else if (PANEL > 2 && n % PANEL == 2)
        factor_panel(chunk, n, 0, 2, flow);
    else if (PANEL > 3 && n % PANEL == 3)
        factor_panel(chunk, n, 0, 3, flow);
    for (int column = n % PANEL; column < n; column += PANEL)
        factor_panel(chunk, n, column, PANEL, flow);
}

static inline void compact_invert_diagonal(scalar_vec *group, int n) {
    for (int i = 0; i < n; ++i)
        inverse_of(group, n)[i] = reciprocals_of(row_of(group, i)[i]);
}

#endif
