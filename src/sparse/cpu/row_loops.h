/* The loops over a block row that the float and the integer kernels share. A file that includes
 * this first defines the types `operand`, `wide_sum` and `outcome`, and outcome_of(wide_sum). */
#ifndef TW_SPARSE_CPU_ROW_LOOPS_H
#define TW_SPARSE_CPU_ROW_LOOPS_H

#include "cpu/vector.h"
#include "sparse/cpu/kernels.h"

enum { TARGETS = 256 }; /* looked up at a time, so that no store waits for its address */

/* Blocks of one row of B, and where their products go in the row of C. */
typedef struct row_targets {
    const operand *values;
    outcome *const *sums;
    int64_t count;
} row_targets;

/* Large blocks overflow the first-level cache, in an order that the hardware cannot predict. */
TWI_INLINE void prefetch_after(row_targets targets, int64_t which, int m) {
    enum { AHEAD = 3 };
    const int64_t later = twi_min(which + AHEAD, targets.count - 1);
#pragma GCC unroll 8
    for (int at = 0; at < m * m; at += CACHE_LINE / sizeof(outcome))
        __builtin_prefetch(targets.sums[later] + at, 1);
#pragma GCC unroll 8
    for (int at = 0; at < m * m; at += CACHE_LINE / sizeof(operand))
        __builtin_prefetch(targets.values + (which + 2 * AHEAD) * m * m + at);
}

/* Adds one block of A times each of the targets. */
typedef void row_adder(const operand *a, row_targets targets, int m, bool option);

/* Copies a block of A's last block column, with zeros in the padding on its right. */
static __attribute__((noinline, cold)) const operand *cropped(const tw_bsr *a, int64_t block,
                                                              operand *room) {
    const int64_t m = a->block_size;
    memcpy(room, (const operand *)a->values + block * m * m, (size_t)(m * m) * sizeof *room);
    twi_crop_block(room, m, sizeof *room, m, a->cols % m);
    return room;
}

/* Gustavson's method: C(i,:) += A(i,k) B(k,:) for each block k of row i. The sums of the row,
 * `pitch` to a block, stay in the cache meanwhile. */
TWI_INLINE void sum_row(const twi_row_product *job, int32_t *slots, int64_t row, outcome *sums,
                        int pitch, int m, row_adder *add, bool option) {
    const tw_bsr a = job->a, b = job->b, c = job->c;
    const int64_t start = c.indptr[row], count = c.indptr[row + 1] - start;
    if (count == 0)
        return;
    memset(sums, 0, (size_t)(count * pitch) * sizeof *sums);
    for (int32_t slot = 0; slot < count; ++slot)
        slots[c.indices[start + slot]] = slot;
    for (int64_t source = a.indptr[row], end = a.indptr[row + 1]; source < end; ++source) {
        const int64_t *range = b.indptr + a.indices[source];
        const int64_t ahead = b.indptr[a.indices[twi_min(source + 1, end - 1)]];
        __builtin_prefetch(b.indices + ahead);
        __builtin_prefetch((const operand *)b.values + ahead * m * m);
        const operand *left = (const operand *)a.values + source * m * m;
        const operand *right = b.values;
        int64_t origin = 0; /* the block that `right` starts with */
        operand room[TW_MAX_BLOCK_SIZE * TW_MAX_BLOCK_SIZE];
        if (m > 1 && a.indices[source] == job->padded_index) {
            if (sizeof(operand) > sizeof(uint16_t)) /* B's zeros cancel any integer, but no NaN */
                left = cropped(&job->a, source, room);
            right = job->padded_row;
            origin = range[0];
        }
        for (int64_t block = range[0], stop = range[1]; block < stop; block += TARGETS) {
            outcome *targets[TARGETS];
            const int64_t length = twi_min(stop - block, TARGETS);
#pragma GCC unroll 4
            for (int64_t i = 0; i < length; ++i) {
                int64_t slot = slots[b.indices[block + i]];
                __asm__("" : "+r"(slot)); /* vectorised, this loop is slower */
                targets[i] = sums + slot * pitch;
            }
            add(left, (row_targets){right + (block - origin) * m * m, targets, length}, m, option);
        }
    }
}

TWI_INLINE void multiply_rows(const twi_row_product *job, int32_t *slots, int64_t first,
                              int64_t last, int m, row_adder *add, bool option) {
    for (int64_t row = first; row < last; ++row)
        sum_row(job, slots, row, (outcome *)job->c.values + job->c.indptr[row] * m * m, m * m, m,
                add, option);
}

/* For any size. The compiler vectorises along a block's rows. */
TWI_INLINE void add_any(const operand *a, row_targets targets, int m, bool unused) {
    (void)unused;
    for (int64_t which = 0; which < targets.count; ++which) {
        const operand *b = targets.values + which * m * m;
        outcome *c = targets.sums[which];
        for (int i = 0; i < m; ++i) {
            wide_sum sums[TW_MAX_BLOCK_SIZE];
            for (int j = 0; j < m; ++j)
                sums[j] = (wide_sum)c[i * m + j] + (wide_sum)a[i * m] * b[j];
            for (int k = 1; k < m; ++k)
                for (int j = 0; j < m; ++j)
                    sums[j] += (wide_sum)a[i * m + k] * b[k * m + j];
            for (int j = 0; j < m; ++j)
                c[i * m + j] = outcome_of(sums[j]);
        }
    }
}

#endif
