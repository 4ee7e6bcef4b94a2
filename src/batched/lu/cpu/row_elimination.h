/* Right-looking LU of one matrix stored by rows, so that swaps and updates run along vectors. Each
 * entry goes through the same operations in the same order as in compact_elimination.h. */
#ifndef TW_BATCHED_LU_CPU_ROW_ELIMINATION_H
#define TW_BATCHED_LU_CPU_ROW_ELIMINATION_H

#include "batched/triangular/cpu/divider.h"
#include "cpu/traffic.h"

/* PANEL columns are factored between updates. An update keeps TILE_VECTORS of those rows of U in
 * registers, with TILE_ROWS rows of sums. */
enum {
    PANEL = VECTOR_REGISTERS == 32 ? 8 : 8 / PARTS,
    TILE_ROWS = VECTOR_REGISTERS == 32 ? 4 : 4 / PARTS,
    TILE_VECTORS = VECTOR_REGISTERS == 32 ? 2 / PARTS : 1,
    ROWS_AT_A_TIME = 32 /* so that they stay in level 1 across a row */
};

/* The rows are padded with zeros to `width`, and LANES rows of junk follow them. */
typedef struct row_matrix {
    scalar *a;
    int64_t n, width, pitch;
    int32_t *rows, *cols;
    divider *dividers;
    scalar_vec *scratch; /* PANEL vectors for every LANES rows, and PANEL more */
    int32_t *swaps;      /* the row that each step swapped with, unless it is NULL */
    bool odd;            /* the parity of the swaps */
} row_matrix;

TWI_INLINE loose_scalar *row_of(const row_matrix *m, int64_t i) { return m->a + i * m->pitch; }

TWI_INLINE scalar_vec vector_at(const row_matrix *m, int64_t i, int64_t j) {
    return svec_load_aligned(row_of(m, i) + j);
}

static inline void swap_perm(row_matrix *m, int32_t *perm, int64_t k, int64_t other) {
    const int32_t item = perm[k];
    perm[k] = perm[other];
    perm[other] = item;
    m->odd ^= k != other;
}

TWI_INLINE void swap_rows(row_matrix *m, int64_t k, int64_t other) {
    vec *top = (vec *)row_of(m, k), *chosen = (vec *)row_of(m, other);
    for (int64_t v = 0, count = PARTS * m->width / LANES; v < count; ++v) {
        const vec entry = top[v];
        top[v] = chosen[v];
        chosen[v] = entry;
    }
    swap_perm(m, m->rows, k, other);
    if (m->swaps)
        m->swaps[k] = (int32_t)other;
}

/* The first entry of that magnitude in vectors `step` apart. There must be one. */
TWI_INLINE int64_t find_magnitude(const scalar_vec *vectors, int step, vec magnitude) {
    for (int64_t v = 0;; ++v) {
        const unsigned hits = vec_test_bits(vec_equal(svec_abs1(vectors[v * step]), magnitude));
        if (hits)
            return v * LANES + __builtin_ctz(hits);
    }
}

/* Entry (i, j) of a panel, whose vectors run down its columns. */
TWI_INLINE loose_real *panel_entry(scalar_vec *panel, uint64_t i, int j) {
    return (loose_real *)(panel + i / LANES * PANEL + j) + i % LANES;
}

/* Step k of a panel. It takes each lane's largest magnitude in column k, and returns those of
 * column k + 1. The pivot row moves to `u` and zeros take its place, so no vector needs a mask. */
TWI_INLINE vec panel_step(row_matrix *m, int64_t top, int k, vec maxima, scalar u[PANEL]) {
    scalar_vec *panel = m->scratch, above[PANEL];
    const vec largest = vec_largest_lane(maxima);
    const int64_t p = largest[0] > 0 ? find_magnitude(panel + k, PANEL, largest) : k;
    loose_real *chosen = panel_entry(panel, (uint64_t)p, 0),
               *first = panel_entry(panel, (uint64_t)k, 0);
#pragma GCC unroll 8
    for (int j = 0; j < PANEL; ++j) {
        above[j] = svec_splat(u[j] = lane_load(chosen + j * SVEC_REALS));
        lane_store(chosen + j * SVEC_REALS, lane_load(first + j * SVEC_REALS));
        lane_store(first + j * SVEC_REALS, scalar_of(0, 0));
    }
    const divider by = m->dividers[top + k] = divider_of(above[k]);
    swap_rows(m, top + k, top + p);
    maxima = (vec){0};
    const scalar_vec *end = panel + twi_divide_up(m->n - top, LANES) * PANEL;
    for (scalar_vec *entries = panel + (k + 1) / LANES * PANEL; entries < end; entries += PANEL) {
        const scalar_vec multiplier = entries[k] = multiplier_of(by, entries[k]);
#pragma GCC unroll 8
        for (int j = k + 1; j < PANEL; ++j) {
            const scalar_vec entry = entries[j] =
                svec_minus_product(entries[j], multiplier, above[j]);
            maxima = j == k + 1 ? vec_larger(maxima, svec_abs1(entry)) : maxima;
        }
    }
    return maxima;
}

/* Without pivoting, L11 and U11 come first, and then each vector of L21 = A21 U11^-1 takes all its
 * steps in registers. The lanes of the first PANEL rows end as junk, since `u` holds those. */
static inline void factor_unpivoted(row_matrix *m, int64_t top, scalar u[PANEL][PANEL]) {
    divider *by = m->dividers + top;
    scalar_vec *panel = m->scratch;
    const int64_t height = m->n - top;
    scalar_vec *below = panel + twi_divide_up(twi_min(height, PANEL), LANES) * PANEL;
    const scalar_vec *end = panel + twi_divide_up(height, LANES) * PANEL;
#pragma GCC unroll 8
    for (int k = 0; k < PANEL; ++k) {
        if (k >= height)
            return;
#pragma GCC unroll 8
        for (int j = 0; j < PANEL; ++j)
            u[k][j] = lane_load(panel_entry(panel, (uint64_t)k, j));
        by[k] = divider_of(svec_splat(u[k][k]));
        for (scalar_vec *entries = panel + (k + 1) / LANES * PANEL; entries < below;
             entries += PANEL) {
            const scalar_vec multiplier = entries[k] = multiplier_of(by[k], entries[k]);
#pragma GCC unroll 8
            for (int j = k + 1; j < PANEL; ++j)
                entries[j] = svec_minus_product(entries[j], multiplier, svec_splat(u[k][j]));
        }
    }
    for (scalar_vec *entries = below; entries < end; entries += PANEL) {
        scalar_vec l[PANEL];
#pragma GCC unroll 8
        for (int j = 0; j < PANEL; ++j) {
            scalar_vec sum = entries[j];
#pragma GCC unroll 8
            for (int k = 0; k < j; ++k)
                sum = svec_minus_product(sum, l[k], svec_splat(u[k][j]));
            entries[j] = l[j] = multiplier_of(by[j], sum);
        }
    }
}

static inline void factor_panel(row_matrix *m, int64_t top, bool searches, traffic *flow) {
    const int64_t height = m->n - top;
    scalar_vec *entries = m->scratch;
    vec maxima = {0};
    for (int64_t i = 0; i < height; i += LANES, entries += PANEL) {
        const vec_test real_rows = vec_greater(vec_splat((real)(height - i)), vec_indices());
#pragma GCC unroll 4
        for (int j = 0; j < PANEL; j += PIECE) {
            scalar_vec columns[PIECE];
            svec_load_transposed(row_of(m, top + i) + top + j, m->pitch, columns);
#pragma GCC unroll 4
            for (int p = 0; p < PIECE; ++p)
                entries[j + p] = svec_choose(real_rows, columns[p], (scalar_vec){0});
        }
        maxima = vec_larger(maxima, svec_abs1(entries[0]));
    }
    scalar u[PANEL][PANEL];
    if (!searches)
        factor_unpivoted(m, top, u);
#pragma GCC unroll 8
    for (int k = 0; k < PANEL; ++k)
        if (k < height) {
            if (searches)
                maxima = panel_step(m, top, k, maxima, u[k]);
            traffic_step(flow);
        }
    for (int64_t i = PANEL / LANES * LANES; i < height; i += LANES)
#pragma GCC unroll 4
        for (int j = 0; j < PANEL; j += PIECE) {
            scalar_vec columns[PIECE];
            memcpy(columns, m->scratch + i / LANES * PANEL + j, sizeof columns);
            svec_store_transposed(row_of(m, top + i) + top + j, m->pitch, columns);
        }
    for (int k = 0; k < twi_min(PANEL, height); ++k)
        memcpy(row_of(m, top + k) + top, u[k], sizeof u[k]);
}

/* The lanes of the vector at column j that lie at or after column `first`. */
TWI_INLINE vec_test lanes_from(int64_t first, int64_t j) {
    return vec_greater(vec_indices(), vec_splat((real)(first - j - 1)));
}

/* U12 = L11^-1 A12, in the vector at column j. */
TWI_INLINE void solve_u12(const row_matrix *m, int64_t top, int64_t j) {
    scalar_vec x[PANEL];
#pragma GCC unroll 8
    for (int i = 0; i < PANEL; ++i) {
        const scalar_vec old = x[i] = vector_at(m, top + i, j);
#pragma GCC unroll 8
        for (int k = 0; k < i; ++k)
            x[i] = svec_minus_product(x[i], svec_splat(row_of(m, top + i)[top + k]), x[k]);
        svec_store_aligned(row_of(m, top + i) + j,
                           svec_choose(lanes_from(top + PANEL, j), x[i], old));
    }
}

/* A22 -= L21 U12, in `vectors` from column j on and rows [begin, end), rounded up into the junk. */
TWI_INLINE void update_trailing(const row_matrix *m, int64_t top, int64_t begin, int64_t end,
                                int64_t j, int vectors) {
    const int64_t pitch = m->pitch;
    scalar_vec u[PANEL][TILE_VECTORS];
#pragma GCC unroll 8
    for (int k = 0; k < PANEL; ++k)
#pragma GCC unroll 2
        for (int v = 0; v < vectors; ++v) {
            u[k][v] = vector_at(m, top + k, j + v * LANES);
            if (PANEL % LANES != 0 && v == 0)
                u[k][v] = svec_choose(lanes_from(top + PANEL, j), u[k][v], (scalar_vec){0});
        }
    for (loose_scalar *row = row_of(m, begin), *last = row_of(m, end); row < last;
         row += TILE_ROWS * pitch) {
        scalar_vec sum[TILE_ROWS][TILE_VECTORS];
#pragma GCC unroll 8
        for (int e = 0; e < TILE_ROWS * vectors; ++e)
            sum[e / vectors][e % vectors] =
                svec_load_aligned(row + e / vectors * pitch + j + e % vectors * LANES);
#pragma GCC unroll 8
        for (int k = 0; k < PANEL; ++k)
#pragma GCC unroll 8
            for (int e = 0; e < TILE_ROWS * vectors; ++e)
                sum[e / vectors][e % vectors] = svec_minus_product(
                    sum[e / vectors][e % vectors], svec_splat(row[e / vectors * pitch + top + k]),
                    u[k][e % vectors]);
#pragma GCC unroll 8
        for (int e = 0; e < TILE_ROWS * vectors; ++e)
            svec_store_aligned(row + e / vectors * pitch + j + e % vectors * LANES,
                               sum[e / vectors][e % vectors]);
    }
}

/* Factors the columns [left, right) with partial pivoting or none. Later ones are only swapped. */
static inline void eliminate_columns(row_matrix *m, int64_t left, int64_t right, bool searches,
                                     traffic *flow) {
    const int64_t n = m->n;
    for (int64_t top = left; top < right; top += PANEL) {
        factor_panel(m, top, searches, flow);
        const int64_t next = top + PANEL, first = next / LANES * LANES;
        for (int64_t j = first; next < right && j < right; j += LANES)
            solve_u12(m, top, j);
        for (int64_t i = next; next < right && i < n; i += ROWS_AT_A_TIME) {
            const int64_t end = twi_min(i + ROWS_AT_A_TIME, n);
            int64_t j = first;
            for (; j + (TILE_VECTORS - 1) * LANES < right; j += TILE_VECTORS * LANES) {
                update_trailing(m, top, i, end, j, TILE_VECTORS);
                traffic_step(flow);
            }
            if (TILE_VECTORS > 1 && j < right)
                update_trailing(m, top, i, end, j, 1);
        }
    }
}

/* A22 -= l u^T for step k - 1, if k > 0, and finds the next pivot's row and magnitude. */
static inline int64_t update_and_search(row_matrix *m, int64_t k, vec *largest) {
    const int64_t first = k / LANES * LANES, vectors = (m->width - first) / LANES;
    const vec_test remaining = lanes_from(k, first);
    scalar_vec *above = m->scratch;
    vec best = {0}, best_row = {0};
    for (int64_t v = 0; v < vectors; ++v)
        above[v] = k > 0 ? vector_at(m, k - 1, first + v * LANES) : (scalar_vec){0};
    for (int64_t i = k; i < m->n; ++i) {
        loose_scalar *entries = row_of(m, i) + first;
        scalar_vec multiplier = {0};
        if (k > 0)
            multiplier = multiplier_of(m->dividers[k - 1], svec_splat(row_of(m, i)[k - 1]));
        const scalar_vec old = svec_load_aligned(entries),
                         lead = svec_minus_product(old, multiplier, above[0]);
        vec maxima = vec_larger((vec){0}, vec_choose(remaining, svec_abs1(lead), (vec){0}));
        svec_store_aligned(entries, svec_choose(remaining, lead, old));
        for (int64_t v = 1; v < vectors; ++v) {
            const scalar_vec entry =
                svec_minus_product(svec_load_aligned(entries + v * LANES), multiplier, above[v]);
            svec_store_aligned(entries + v * LANES, entry);
            maxima = vec_larger(maxima, svec_abs1(entry));
        }
        if (k > 0)
            row_of(m, i)[k - 1] = svec_lane(multiplier, 0);
        best_row = vec_choose(vec_greater(maxima, best), vec_splat((real)(m->n - i)), best_row);
        best = vec_larger(best, maxima);
    }
    *largest = vec_largest_lane(best);
    const vec rows_left = vec_choose(vec_equal(best, *largest), best_row, (vec){0});
    return (*largest)[0] > 0 ? m->n - (int64_t)vec_largest_lane(rows_left)[0] : k;
}

static inline void factor_complete_pivoting(row_matrix *m, traffic *flow) {
    for (int64_t k = 0; k < m->n; ++k) {
        vec largest;
        swap_rows(m, k, update_and_search(m, k, &largest));
        int64_t q = k;
        while (largest[0] > 0 && scalar_abs1(row_of(m, k)[q]) != largest[0])
            ++q;
        for (loose_scalar *row = m->a, *end = row_of(m, m->n); row < end; row += m->pitch) {
            const scalar entry = row[k];
            row[k] = row[q];
            row[q] = entry;
        }
        swap_perm(m, m->cols, k, q);
        m->dividers[k] = divider_of(svec_splat(row_of(m, k)[k]));
        traffic_step(flow);
    }
}

#endif
