/* C(i,j) += A(i,k) B(k,j) for uint16 blocks on the CPU. A block of C is cut into vectors as it lies
 * in memory, and each product is added to it with saturation, which gives the same result in any
 * order. Vector instructions bound it. */
#include "sparse/cpu/integer_dots.h"

typedef uint16_t operand;
typedef uint64_t wide_sum;
typedef uint32_t outcome;
TWI_INLINE outcome outcome_of(wide_sum sum) { return sum < UINT32_MAX ? (outcome)sum : UINT32_MAX; }
TWI_INLINE wide_sum in_register(wide_sum sum) { return sum; }

#include "sparse/cpu/row_loops.h"
#include "sparse/cpu/small_blocks.h"
#include "sparse/cpu/spmm_rows.h"

enum { LARGEST_TUNED = 8, MOST_CHUNKS = LARGEST_TUNED * LARGEST_TUNED / LANES };

/* A block of A, as each vector of C needs it: the low bytes, and then the high ones. */
typedef struct spread_bytes {
    words starts[MOST_CHUNKS][2];
    words pairs[MOST_CHUNKS][LARGEST_TUNED / 2][2];
} spread_bytes;

TWI_INLINE void spread(const uint16_t *a, int m, spread_bytes *left) {
    uint32_t copy[LARGEST_TUNED * LARGEST_TUNED / 2 + LANES] = {0};
    memcpy(copy, a, (size_t)(m * m) * sizeof *a);
#pragma GCC unroll 16
    for (int chunk = 0; chunk < m * m / LANES; ++chunk) {
        const int top = chunk * LANES / m * m / 2, window = top / LANES * LANES;
        const words rows = (words_indices() + chunk * LANES) / (uint32_t)m * (m / 2) - window;
        words low = {0}, high = {0};
#pragma GCC unroll 4
        for (int pair = 0; pair < m / 2; ++pair) {
            const words values = words_permuted(*(const loose_words *)(copy + window), rows + pair);
            low += left->pairs[chunk][pair][0] = values & BOTH_LOW_BYTES;
            high += left->pairs[chunk][pair][1] = values >> 8 & BOTH_LOW_BYTES;
        }
        left->starts[chunk][0] = ((low & 0xffff) + (low >> 16)) << OFFSET_BITS;
        left->starts[chunk][1] = ((high & 0xffff) + (high >> 16)) << OFFSET_BITS;
    }
}

/* Two rows of B from column j on, paired, and repeated for every row of C that a vector holds. */
TWI_INLINE words paired_rows(const uint16_t *b, int m, int j) {
    const four_words first = interleave_four(b + j, b + m + j);
    return words_alternating(first, m > 4 ? interleave_four(b + 4, b + m + 4) : first) ^
           BOTH_OFFSETS;
}

TWI_INLINE void add_tuned(const uint16_t *a, row_targets targets, int m, bool fused) {
    spread_bytes left;
    spread(a, m, &left);
    for (int64_t which = 0; which < targets.count; ++which) {
        const uint16_t *b = targets.values + which * m * m;
        loose_words *c = (loose_words *)targets.sums[which];
        prefetch_after(targets, which, m);
        words right[2][LARGEST_TUNED / 2];
#pragma GCC unroll 2
        for (int j = 0; j < m; j += LANES)
#pragma GCC unroll 4
            for (int pair = 0; pair < m / 2; ++pair)
                right[j / LANES][pair] = paired_rows(b + 2 * pair * m, m, j);
#pragma GCC unroll 16
        for (int chunk = 0; chunk < m * m / LANES; ++chunk) {
            words low = left.starts[chunk][0], high = left.starts[chunk][1];
#pragma GCC unroll 4
            for (int pair = 0; pair < m / 2; ++pair) {
                const words terms = right[chunk * LANES % m / LANES][pair];
                low = words_dot(low, terms, left.pairs[chunk][pair][0], fused);
                high = words_dot(high, terms, left.pairs[chunk][pair][1], fused);
            }
            c[chunk] = words_add_saturating(c[chunk], high, low);
        }
    }
}

TWI_INLINE void multiply_tuned(const twi_row_product *job, int32_t *slots, int64_t first,
                               int64_t last, int m) {
    if (can_fuse_dots())
        multiply_rows(job, slots, first, last, m, add_tuned, true);
    else
        multiply_rows(job, slots, first, last, m, add_tuned, false);
}

void TWI_VARIANT(twi_multiply_integers)(const twi_row_product *job, int32_t *slots, int64_t first,
                                        int64_t last) {
    switch (job->a.block_size) {
    case 1:
        multiply_scalars(job, slots, first, last);
        break;
    case 2:
        if (job->a.cols % 2 == 0)
            multiply_twos(job, slots, first, last);
        else
            multiply_rows(job, slots, first, last, 2, add_any, false);
        break;
    case 4:
        multiply_tuned(job, slots, first, last, 4);
        break;
    case 8:
        multiply_tuned(job, slots, first, last, 8);
        break;
    default:
        multiply_rows(job, slots, first, last, job->a.block_size, add_any, false);
    }
}

void TWI_VARIANT(twi_spmm_integers)(const twi_spmm_operands *job, int64_t first, int64_t last) {
    const int m = job->a.block_size;
    for (int64_t col = has_dense_rows(job) ? spmm_rows(job, first, last, m, 1) : 0;
         col < job->x.cols; ++col)
        if (m == 1)
            spmv_rows(job, first, last, col, 1);
        else if (m == 4)
            spmv_rows(job, first, last, col, 4);
        else if (m == 8)
            spmv_rows(job, first, last, col, 8);
        else
            spmv_rows(job, first, last, col, m);
    add_padded_blocks(job, first, last);
}
