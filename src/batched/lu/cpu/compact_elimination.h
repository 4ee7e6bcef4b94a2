/* Right-looking LU in the compact layout. Lanes pivot differently, so a swap is a pass of selects
 * over every row that it could reach. Swaps skip the finished columns of L, as in LINPACK, and
 * right-hand sides go through the same swaps and updates later. */
#ifndef TW_BATCHED_LU_CPU_COMPACT_ELIMINATION_H
#define TW_BATCHED_LU_CPU_COMPACT_ELIMINATION_H

#include "batched/triangular/cpu/divider.h"

enum {
    /* These share each row's test and multiplier. */
    COLUMNS_AT_ONCE = VECTOR_REGISTERS == 32 ? 4 : 4 / PARTS,
    TALL = 10 /* with up to 4 lanes, taller columns swap faster lane by lane than row by row */
};

/* A group's slots. Indices are reals, which every instruction set can compare. */
typedef struct compact_group {
    int n;
    scalar_vec *a;    /* column after column */
    vec *rows, *cols; /* what step k swapped with k; or, with given factors, the permutations */
    divider *dividers;
    scalar_vec *spare; /* a column */
} compact_group;

TWI_INLINE int group_slots(int n) { return n * (n + 2 / PARTS + 1 + DIVIDER_SLOTS); }

TWI_INLINE compact_group group_at(scalar_vec *slots, int n) {
    vec *rows = (vec *)(slots + n * n);
    scalar_vec *spare = (scalar_vec *)(rows + 2 * n);
    return (compact_group){n, slots, rows, rows + n, (divider *)(spare + n), spare};
}

/* x[i] -= multipliers[i] x[k] for i > k, in `count` neighbouring columns x. */
TWI_INLINE void update_columns(scalar_vec *columns, int count, int n, int k,
                               const scalar_vec *multipliers) {
    for (; count > 0; count -= 2, columns += 2 * n) {
        scalar_vec *second = count > 1 ? columns + n : columns;
        const scalar_vec above[2] = {columns[k], second[k]};
#pragma GCC unroll 2
        for (int i = k + 1; i < n; ++i) {
            const scalar_vec multiplier = multipliers[i], entries[2] = {columns[i], second[i]};
            columns[i] = svec_minus_product(entries[0], multiplier, above[0]);
            second[i] = svec_minus_product(entries[1], multiplier, above[1]);
        }
    }
}

/* Swaps entries k and `other` of `width` neighbouring columns x. Given `multipliers`, it then does
 * x[i] -= multipliers[i] x[k] for i > k. */
TWI_INLINE void swap_update_block(scalar_vec *columns, int width, int n, int k, vec other,
                                  const scalar_vec *multipliers) {
    scalar_vec old[COLUMNS_AT_ONCE], above[COLUMNS_AT_ONCE];
#pragma GCC unroll 4
    for (int c = 0; c < width; ++c)
        above[c] = old[c] = columns[c * n + k];
    vec index = vec_splat((real)k);
    for (int i = k + 1; i < n; ++i) {
        const vec_test chosen = vec_equal(other, index += 1);
#pragma GCC unroll 4
        for (int c = 0; c < width; ++c) {
            const scalar_vec entry = columns[c * n + i];
            above[c] = svec_choose(chosen, entry, above[c]);
            if (!multipliers)
                columns[c * n + i] = svec_choose(chosen, old[c], entry);
        }
    }
#pragma GCC unroll 4
    for (int c = 0; c < width; ++c)
        columns[c * n + k] = above[c];
    index = vec_splat((real)k);
    for (int i = k + 1; multipliers && i < n; ++i) {
        const vec_test chosen = vec_equal(other, index += 1);
        const scalar_vec multiplier = multipliers[i];
#pragma GCC unroll 4
        for (int c = 0; c < width; ++c)
            columns[c * n + i] = svec_minus_product(svec_choose(chosen, old[c], columns[c * n + i]),
                                                    multiplier, above[c]);
    }
}

/* The same, indexing each lane's pivot row instead of testing every row: less work when tall. */
TWI_INLINE void swap_update_by_lanes(scalar_vec *columns, int count, int n, int k, vec other,
                                     const scalar_vec *multipliers) {
    int rows[LANES];
    for (int lane = 0; lane < LANES; ++lane)
        rows[lane] = (int)other[lane];
    for (scalar_vec *column = columns; column < columns + count * n; column += n) {
        const scalar_vec old = column[k];
        scalar_vec above = old;
#pragma GCC unroll 16
        for (int lane = 0; lane < LANES; ++lane) {
            const vec_test own = vec_equal(vec_indices(), vec_splat((real)lane));
            const scalar_vec entry = column[rows[lane]];
            above = svec_choose(own, entry, above);
            column[rows[lane]] = svec_choose(own, old, entry);
        }
        column[k] = above;
    }
    if (multipliers)
        update_columns(columns, count, n, k, multipliers);
}

TWI_INLINE void swap_update(scalar_vec *columns, int count, int n, int k, vec other,
                            const scalar_vec *multipliers) {
    if (LANES <= 4 && n - k > TALL) {
        swap_update_by_lanes(columns, count, n, k, other, multipliers);
        return;
    }
    for (; count >= COLUMNS_AT_ONCE; count -= COLUMNS_AT_ONCE, columns += COLUMNS_AT_ONCE * n)
        swap_update_block(columns, COLUMNS_AT_ONCE, n, k, other, multipliers);
    if (COLUMNS_AT_ONCE > 3 && count == 3)
        swap_update_block(columns, 3, n, k, other, multipliers);
    else if (COLUMNS_AT_ONCE > 2 && count == 2)
        swap_update_block(columns, 2, n, k, other, multipliers);
    else if (count == 1)
        swap_update_block(columns, 1, n, k, other, multipliers);
}

typedef struct pivot_candidate {
    vec size, row, col;
} pivot_candidate;

/* The first entry of largest |re| + |im| in the rows from k on and the columns [k, end). */
TWI_INLINE pivot_candidate search_pivot(compact_group g, int k, int end) {
    const vec corner = vec_splat((real)k);
    pivot_candidate best = {{0}, corner, corner};
    vec row = corner;
    for (int i = k; i < g.n; ++i, row += 1) {
        vec size = svec_abs1(g.a[k * g.n + i]), where = corner, col = corner;
        for (int j = k + 1; j < end; ++j) {
            const vec next = svec_abs1(g.a[j * g.n + i]);
            where = vec_choose(vec_greater(next, size), col += 1, where);
            size = vec_larger(size, next);
        }
        const vec_test wins = vec_greater(size, best.size);
        best = (pivot_candidate){vec_larger(best.size, size), vec_choose(wins, row, best.row),
                                 vec_choose(wins, where, best.col)};
    }
    return best;
}

TWI_INLINE void swap_columns(compact_group g, int k, vec other) {
    scalar_vec *left = g.a + k * g.n;
    vec index = vec_splat((real)k);
    for (scalar_vec *right = left + g.n; right < g.a + g.n * g.n; right += g.n) {
        const vec_test chosen = vec_equal(other, index += 1);
        for (int i = 0; i < g.n; ++i) {
            const scalar_vec entry = left[i];
            left[i] = svec_choose(chosen, right[i], entry);
            right[i] = svec_choose(chosen, entry, right[i]);
        }
    }
}

TWI_INLINE void eliminate_step(compact_group g, int k, bool complete) {
    const int n = g.n;
    scalar_vec *column = g.a + k * n;
    const pivot_candidate best = complete ? search_pivot(g, k, n) : search_pivot(g, k, k + 1);
    g.rows[k] = best.row;
    g.cols[k] = best.col;
    if (complete)
        swap_columns(g, k, best.col);
    swap_update_block(column, 1, n, k, best.row, NULL);
    const divider by = g.dividers[k] = divider_of(column[k]);
    for (int i = k + 1; i < n; ++i)
        column[i] = multiplier_of(by, column[i]);
    swap_update(column + n, n - 1 - k, n, k, best.row, column);
}

TWI_INLINE void eliminate_step_unpivoted(compact_group g, int k) {
    scalar_vec *column = g.a + k * g.n;
    g.rows[k] = g.cols[k] = vec_splat((real)k);
    const divider by = g.dividers[k] = divider_of(column[k]);
    for (int i = k + 1; i < g.n; ++i)
        column[i] = multiplier_of(by, column[i]);
    update_columns(column + g.n, g.n - 1 - k, g.n, k, column);
}

#endif
