/* Gustavson's method for blocks of 1 and 2, where finding a sum takes longer than adding to it. The
 * types are those of row_loops.h. */
#ifndef TW_SPARSE_CPU_SMALL_BLOCKS_H
#define TW_SPARSE_CPU_SMALL_BLOCKS_H

#include "sparse/cpu/kernels.h"
#include "sparse/cpu/sources.h"

/* A row of B has no column twice, so several sums may be read before any is written. */
TWI_INLINE void add_scaled_row(outcome *sums, const int32_t *slots, const int32_t *cols,
                               const operand *values, operand factor, int64_t count) {
    enum { BATCH = 4 };
    int64_t at = 0;
    for (; at + BATCH <= count; at += BATCH) {
        int64_t places[BATCH];
        wide_sum totals[BATCH];
#pragma GCC unroll 4
        for (int i = 0; i < BATCH; ++i)
            totals[i] = sums[places[i] = slots[cols[at + i]]] +
                        in_register((wide_sum)factor * values[at + i]);
#pragma GCC unroll 4
        for (int i = 0; i < BATCH; ++i)
            sums[places[i]] = outcome_of(in_register(totals[i]));
    }
    for (; at < count; ++at)
        sums[slots[cols[at]]] =
            outcome_of(sums[slots[cols[at]]] + in_register((wide_sum)factor * values[at]));
}

TWI_INLINE void add_listed(outcome *sums, const int32_t *slots, const int32_t *cols,
                           const outcome *terms, int64_t count) {
    for (int64_t at = 0; at < count; ++at) {
        outcome *sum = sums + slots[cols[at]];
        *sum = outcome_of((wide_sum)*sum + terms[at]);
    }
}

TWI_INLINE void copy_run(int32_t *restrict cols, outcome *restrict terms, const tw_bsr *b,
                         int64_t from, operand factor) {
    memcpy(cols, b->indices + from, RUN * sizeof *cols);
#pragma GCC unroll 1
    for (int i = 0; i < RUN; ++i)
        terms[i] = (outcome)factor * ((const operand *)b->values)[from + i];
}

TWI_INLINE void sum_scalars(const twi_row_product *job, int32_t *slots, int64_t first, int64_t last,
                            bool copies) {
    const tw_bsr a = job->a, b = job->b, c = job->c;
    const int64_t horizon = prefetch_horizon(&a, &b, last);
    const operand *values = b.values, *factors = a.values;
    int32_t cols[LIST_ROOM];
    outcome terms[LIST_ROOM];
    for (int64_t row = first, source = a.indptr[first]; row < last; ++row) {
        const int64_t start = c.indptr[row], count = c.indptr[row + 1] - start,
                      end = a.indptr[row + 1];
        outcome *sums = (outcome *)c.values + start;
        if (end - source == 1) {
            const operand *from = values + b.indptr[a.indices[source]], factor = factors[source++];
            for (int64_t at = 0; at < count; ++at)
                sums[at] = outcome_of(in_register((wide_sum)factor * from[at]) + 0);
            continue;
        }
        const int32_t *own = c.indices + start;
        const outcome zero = outcome_of(in_register(0)); /* a call of memset would take longer */
        for (int64_t slot = 0; slot < count; ++slot) {
            slots[own[slot]] = (int32_t)slot;
            sums[slot] = zero;
        }
        int64_t listed = 0;
        for (; source < end; ++source) {
            const int64_t *range = b.indptr + a.indices[source], from = range[0], to = range[1];
            prefetch_sources(&a, &b, source, horizon, sizeof(operand));
            if (!copies || !is_copied(&b, from, to) || listed > LISTED) {
                add_listed(sums, slots, cols, terms, listed);
                add_scaled_row(sums, slots, b.indices + from, values + from, factors[source],
                               to - from);
                listed = 0;
                continue;
            }
            copy_run(cols + listed, terms + listed, &b, from, factors[source]);
            if (to - from > RUN)
                copy_run(cols + listed + RUN, terms + listed + RUN, &b, from + RUN,
                         factors[source]);
            listed += to - from;
        }
        add_listed(sums, slots, cols, terms, listed);
    }
}

static __attribute__((noinline)) void multiply_scalars(const twi_row_product *job, int32_t *slots,
                                                       int64_t first, int64_t last) {
    if (twi_regularity_of(&job->b).has_even_rows)
        sum_scalars(job, slots, first, last, false);
    else
        sum_scalars(job, slots, first, last, true);
}

/* For operands without padding between them. */
static void multiply_twos(const twi_row_product *job, int32_t *slots, int64_t first, int64_t last) {
    typedef wide_sum square __attribute__((vector_size(4 * sizeof(wide_sum))));
    const tw_bsr a = job->a, b = job->b, c = job->c;
    const int64_t horizon = prefetch_horizon(&a, &b, last);
    for (int64_t row = first, source = a.indptr[first]; row < last; ++row) {
        const int64_t start = c.indptr[row], count = c.indptr[row + 1] - start;
        outcome *sums = (outcome *)c.values + 4 * start;
        for (int32_t slot = 0; slot < count; ++slot) {
            slots[c.indices[start + slot]] = slot;
            memset(sums + 4 * (int64_t)slot, 0, 4 * sizeof *sums);
        }
        for (; source < a.indptr[row + 1]; ++source) {
            const operand *x = (const operand *)a.values + 4 * source;
            const square left = {x[0], x[0], x[2], x[2]}, right = {x[1], x[1], x[3], x[3]};
            prefetch_sources(&a, &b, source, horizon, 4 * sizeof(operand));
            for (int64_t at = b.indptr[a.indices[source]], end = b.indptr[a.indices[source] + 1];
                 at < end; ++at) {
                const operand *y = (const operand *)b.values + 4 * at;
                outcome *sum = sums + 4 * (int64_t)slots[b.indices[at]];
                const square total = (square){sum[0], sum[1], sum[2], sum[3]} +
                                     left * (square){y[0], y[1], y[0], y[1]} +
                                     right * (square){y[2], y[3], y[2], y[3]};
                for (int i = 0; i < 4; ++i)
                    sum[i] = outcome_of(total[i]);
            }
        }
    }
}

#endif
