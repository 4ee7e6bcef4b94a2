/* Left-looking CPU LU, P A = L U, for large n. A thread owns a block column, applies the panels
 * before it as their owners finish them, and then factors it. So the other threads update later
 * columns while one factors a panel. Bound by multiply-adds, and with many threads by the chain of
 * panels. Complete pivoting has one thread to a matrix, but solves like the rest. */
#include "batched/lu/cpu/determinant.h"
#include "batched/lu/cpu/permutation.h"
#include "batched/lu/cpu/row_elimination.h"
#include "batched/triangular/cpu/large_driver.h"

enum { LEAF = 16 }; /* columns at which the recursion of a panel ends: whole vectors */

static const block_triangle UNIT_LOWER = {true, false, UNIT_DIAGONAL, false};

/* The indices are the two permutations, and then what each step swapped with, counted from the top
 * of its panel. */
static int32_t *swaps_of(const large_matrix *m, int64_t n, int64_t k) {
    return m->indices + 2 * n + k * BLOCK;
}

/* Applies the swaps of panel k to block column j. */
static void apply_swaps(const large_matrix *m, int64_t n, int64_t k, int64_t j) {
    enum { AHEAD = 4 };
    const int32_t *swaps = swaps_of(m, n, k);
    const int64_t count = block_size(n, k), cols = block_size(n, j);
    scalar *top = packed_block(m, k, j);
    for (int64_t i = 0; i < count; ++i) {
        scalar *row = top + i * BLOCK, *other = top + swaps[i] * BLOCK;
        for (int64_t col = 0; i + AHEAD < count && col < cols; col += LINE_ENTRIES)
            __builtin_prefetch(top + swaps[i + AHEAD] * BLOCK + col, 1);
        for (int64_t col = 0; other != row && col < cols; col += LANES) {
            const scalar_vec entries = *(scalar_vec *)(row + col);
            *(scalar_vec *)(row + col) = *(scalar_vec *)(other + col);
            *(scalar_vec *)(other + col) = entries;
        }
    }
}

/* The rows of L21 whose last multiplier is zero or a power of two in each part. A row that was
 * equal to a pivot row is among them, and cancels exactly only if it is updated as that row of U12
 * was. */
static uint64_t rows_that_may_cancel(const scalar *l, int64_t rows) {
    uint64_t found = 0;
    for (int64_t i = 0; i < rows; ++i) {
        unsigned_bits bits[PARTS];
        memcpy(bits, l + i * BLOCK + BLOCK - 1, sizeof bits);
        found |= (uint64_t)((bits[0] | bits[PARTS - 1]) << (TWI_BITS - FRACTION_BITS) == 0) << i;
    }
    return found;
}

/* U12 = L11^-1 A12 and A22 -= L21 U12, where L has `depth` columns, and both have `height` rows. */
static void apply_panel(scalar *l, scalar *a, int64_t height, int64_t depth, int64_t cols) {
    twi_substitute_block(UNIT_LOWER, l, depth, a, BLOCK, cols);
    for (int64_t top = depth; top < height; top += BLOCK) {
        const int64_t rows = twi_min(height - top, BLOCK);
        scalar *c = a + top * BLOCK, *l21 = l + top * BLOCK;
        twi_update_block(&(block_update){
            c, l21, a, BLOCK, rows, cols, depth,
            depth < BLOCK ? UINT64_MAX : rows_that_may_cancel(l21, rows),
            .ahead = {{c + BLOCK_ENTRIES, BLOCK, 1}, {l21 + BLOCK_ENTRIES, BLOCK, 1}}});
    }
}

/* Recursive LU, as a loop: when a left half is factored, it updates its right half. */
static void factor_recursively(row_matrix *panel, int64_t cols, bool searches) {
    traffic idle = traffic_open((char *)panel->scratch, 0);
    for (int64_t left = 0; left < cols; left += LEAF) {
        const int64_t end = left + LEAF, half = end & -end;
        eliminate_columns(panel, left, twi_min(end, cols), searches, &idle);
        scalar *corner = panel->a + (end - half) * (BLOCK + 1);
        if (end < cols)
            apply_panel(corner, corner + half, panel->n - (end - half), half,
                        twi_min(half, cols - end));
    }
}

/* The copy is stored by whole rows instead. */
static void factor_completely(const twi_run *run, large_matrix *m, row_matrix *whole) {
    traffic idle = traffic_open((char *)whole->scratch, 0);
    whole->width = twi_round_up(run->n, WIDTH_MULTIPLE);
    whole->pitch = (whole->width / WIDTH_MULTIPLE | 1) * WIDTH_MULTIPLE;
    twi_pack_block(whole->a, whole->pitch, strided_of(run->a, m->system.index, 0), run->n, run->n);
    factor_complete_pivoting(whole, &idle);
    m->system.matrix = blocks_of((strided){whole->a, whole->pitch, 1});
}

static void factor(const twi_run *run, large_matrix *m, int64_t j, large_scratch scratch) {
    const int64_t n = run->n, top = j * BLOCK, cols = block_size(n, j);
    if (twi_pivots_completely(run) && j > 0)
        return;
    row_matrix panel = {.a = packed_block(m, j, j),
                        .n = n - top,
                        .width = twi_round_up(cols, WIDTH_MULTIPLE),
                        .pitch = BLOCK,
                        .rows = m->indices + top,
                        .cols = m->indices + n,
                        .swaps = swaps_of(m, n, j),
                        .dividers = scratch.rest,
                        .scratch = (scalar_vec *)((divider *)scratch.rest + n)};
    if (j == 0) {
        identity_perm(panel.rows, n);
        identity_perm(panel.cols, n);
    }
    if (twi_pivots_completely(run)) {
        factor_completely(run, m, &panel);
    } else {
        load_block_column(run, m, 0, j);
        for (int64_t k = 0; k < j; ++k) {
            wait_for(&m->columns[k], 1);
            if (twi_searches_for_pivots(run))
                apply_swaps(m, n, k, j);
            apply_panel(packed_block(m, k, k), packed_block(m, k, j), n - k * BLOCK, BLOCK, cols);
        }
        factor_recursively(&panel, cols, twi_searches_for_pivots(run));
    }
    m->odd ^= panel.odd;
    publish(&m->columns[j], 1);
}

/* A panel keeps its order of rows while others read it, and takes the later swaps at the end. */
static void finish(const twi_run *run, large_matrix *m, int64_t j) {
    for (int64_t k = j + 1; k * BLOCK < run->n; ++k)
        apply_swaps(m, run->n, k, j);
}

static void examine(const twi_run *run, large_matrix *m) {
    block_system *s = &m->system;
    const int64_t n = run->n;
    int32_t *rows = m->indices, *cols = rows + n;
    s->passes = 2;
    s->triangles[0] =
        (block_triangle){true, false, twi_transposes(run) ? DIVIDERS : UNIT_DIAGONAL, false};
    s->triangles[1] =
        (block_triangle){false, false, twi_transposes(run) ? UNIT_DIAGONAL : DIVIDERS, false};
    s->info = first_unusable(s->matrix, n);
    if (twi_has_factors(run)) {
        s->rows = run->aux[TWI_ROWS].data ? rows : NULL;
        s->cols = run->aux[TWI_COLS].data ? cols : NULL;
        const bool rows_valid = load_perm(run, &run->aux[TWI_ROWS], s->index, rows);
        if (!load_perm(run, &run->aux[TWI_COLS], s->index, cols) || !rows_valid)
            s->info = TWI_BAD_PERMUTATION;
    } else if (twi_solves(run)) {
        s->rows = twi_searches_for_pivots(run) ? rows : NULL;
        s->cols = twi_pivots_completely(run) ? cols : NULL;
    } else if (run->task == TWI_FACTOR) {
        store_perm(run, &run->aux[TWI_ROWS], s->index, rows);
        store_perm(run, &run->aux[TWI_COLS], s->index, cols);
    } else {
        determinant product = determinant_start(m->odd);
        for (int64_t k = 0; k < n; ++k)
            determinant_multiply(&product, svec_splat(diagonal_at(s->matrix, k)));
        determinant_report(run, product, s->index, 1);
    }
}

static tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    const bool defers_swaps = twi_searches_for_pivots(run) && !twi_pivots_completely(run);
    return twi_large_run(context, run, workspace,
                         &(large_method){factor, defers_swaps ? finish : NULL, examine, false});
}

static size_t workspace_of(const tw_context *context, const twi_run *run) {
    return twi_large_workspace(context, run, "lu");
}

const twi_kernel TWI_VARIANT(twi_lu_large) = {run_kernel, .is_preferred = large_is_preferred,
                                              .workspace = workspace_of, .shares_columns = true,
                                              .spreads = true};
