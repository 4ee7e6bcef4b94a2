/* Least squares for a matrix that may be rank-deficient, as in LAPACK's gelss: with A = U S W^T,
 * X = conj(W) S^+ U^H B, and for the transpose U and W change places. */
#ifndef TW_BATCHED_QR_LEAST_NORM_H
#define TW_BATCHED_QR_LEAST_NORM_H

#include "batched/qr/algorithm.h"
#include "batched/svd/algorithm.h"

typedef struct least_norm_storage {
    twi_run thin; /* says which SVD is wanted */
    storage svd;
    region b;
    int64_t b_scales, size;
} least_norm_storage;

static inline least_norm_storage least_norm_storage_for(const twi_run *run) {
    least_norm_storage s;
    memset(&s, 0, sizeof s);
    storage all = s.svd = storage_for(&s.thin, (int)run->m, (int)run->n);
    s.b = take_region(&all, (int)run->m, (int)twi_min(run->k, 8));
    s.b_scales = take_numbers(&all, s.b.cols);
    s.size = all.size;
    return s;
}

/* For a kernel that runs both algorithms in the same memory. */
static inline int64_t numbers_for(const twi_run *run) {
    return twi_max(qr_storage_for(run).size,
                   twi_may_defer(run) ? least_norm_storage_for(run).size : 0);
}

/* Makes infinite the values that are at most `tolerance` times the largest, and counts the rest. */
TWI_KERNEL_INLINE number truncate_values(thread_group group, number *values, int n,
                                         number tolerance) {
    number largest = constant(0), rank = constant(0);
    TWI_ROLLED
    for (int j = 0; j < n; ++j)
        largest = choose(is_greater(values[j], largest), values[j], largest);
    const number cutoff = tolerance * largest;
    TWI_ROLLED
    for (int j = 0; j < n; ++j)
        rank = choose(is_greater(values[j], cutoff), rank + constant(1), rank);
    barrier(group);
    TWI_ROLLED
    for (int j = group.thread; j < n; j += group.threads)
        values[j] = choose(is_greater(values[j], cutoff), values[j], constant(INFINITY));
    barrier(group);
    return rank;
}

TWI_KERNEL_INLINE void run_least_norm(thread_group group, const twi_run *run,
                                      const least_norm_storage *s, number *memory,
                                      const mover *moves) {
    const tile a = tile_of(memory, s->svd.a), u = tile_of(memory, s->svd.u),
               v = tile_of(memory, s->svd.v);
    const tile left = twi_transposes(run) ? v : u, right = twi_transposes(run) ? u : v;
    number *values = memory + s->svd.d, *scales = memory + s->b_scales;
    element *y = elements_at(memory + s->svd.work);
    load_tile(group, moves, TWI_A, a, 0);
    const number scale = reciprocal(normalize_tile(group, a).unscale); /* S must stay in range */
    const number status = decompose(group, &s->thin, &s->svd, memory);
    const number rank = truncate_values(group, values, a.cols, constant(run->tolerance));
    report_outcome(group, moves, status, rank);
    conjugate_tile(group, right);
    TWI_ROLLED
    for (int64_t first = 0; first < run->k; first += s->b.cols) {
        const tile b = load_columns(group, run, moves, tile_of(memory, s->b), first, scales);
        TWI_ROLLED
        for (int c = 0; c < b.cols; ++c) {
            TWI_ROLLED
            for (int j = 0; j < a.cols; ++j) {
                const element along =
                    inner_product(group, column_of(left, j), column_of(b, c), 0, left.rows);
                if (group.thread == 0)
                    y[j] =
                        element_of(real_part(along) / values[j], imaginary_part(along) / values[j]);
            }
            barrier(group);
            combine_columns(group, right, 0, y, column_of(b, c));
        }
        store_columns(group, run, moves, b, first, scales, scale, constant(0));
    }
}

#endif
