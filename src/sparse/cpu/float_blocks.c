/* C(i,j) += A(i,k) B(k,j) for float blocks on the CPU. A block of C is cut into vectors as it lies
 * in memory, across its rows, so that odd sizes waste no lanes and touch nothing outside it.
 * Multiply-adds and the cache bound it. */
#include "sparse/cpu/float_types.h"
#include "sparse/cpu/row_loops.h"
#include "sparse/cpu/small_blocks.h"

/* 64-byte vectors would be longer than the smallest blocks. */
enum { CHUNK_BYTES = TWI_VECTOR_BYTES > 16 ? 32 : 16, WIDTH = CHUNK_BYTES / sizeof(real) };
enum { LARGEST_TUNED = 8 };
typedef real chunk __attribute__((vector_size(CHUNK_BYTES), aligned(sizeof(real)), may_alias));
typedef real_bits chunk_lanes __attribute__((vector_size(CHUNK_BYTES)));

/* Lane l gets the entry of `block` that multiplies into entry first + l of C in step k: from row k
 * of B, or from column k of A. It loads two windows inside the block, and picks from them. */
TWI_INLINE chunk factors(const real *block, int m, int first, int k, bool of_b) {
    const int least = of_b ? k * m + (m % WIDTH ? 0 : first % m) : first / m * m + k;
    const int most = of_b ? least + (m % WIDTH ? m : WIDTH) - 1 : (first + WIDTH - 1) / m * m + k;
    if (least == most)
        return block[least] - (chunk){0};
    const int front = least + WIDTH <= m * m ? least : m * m - WIDTH;
    const int back = most >= front + WIDTH ? most + 1 - WIDTH : front;
    chunk_lanes lanes = {0};
    chunk picked = {0};
#pragma GCC unroll 8
    for (int lane = 0; lane < WIDTH; ++lane) {
        const int at = of_b ? k * m + (first + lane) % m : (first + lane) / m * m + k;
        lanes[lane] = at < front + WIDTH ? at - front : at - back + WIDTH;
        picked[lane] = block[at];
    }
#ifndef __clang__
    picked =
        __builtin_shuffle(*(const chunk *)(block + front), *(const chunk *)(block + back), lanes);
#endif
    return picked;
}

/* The vectors of A that each vector of C needs in each step. */
typedef chunk spread_block[LARGEST_TUNED * LARGEST_TUNED / WIDTH][LARGEST_TUNED];

TWI_INLINE void add_product(const real *restrict a, spread_block left, const real *restrict b,
                            real *restrict c, int m) {
    const int whole = m * m / WIDTH * WIDTH;
    __asm__("" : "+r"(a)); /* or the compiler hoists A's loads, only to spill them */
    chunk sums[LARGEST_TUNED * LARGEST_TUNED / WIDTH];
#pragma GCC unroll 32
    for (int first = 0; first < whole; first += WIDTH)
        sums[first / WIDTH] = *(chunk *)(c + first);
#pragma GCC unroll 8
    for (int k = 0; k < m; ++k)
#pragma GCC unroll 32
        for (int first = 0; first < whole; first += WIDTH)
            sums[first / WIDTH] +=
                (m % WIDTH ? left[first / WIDTH][k] : factors(a, m, first, k, false)) *
                factors(b, m, first, k, true);
#pragma GCC unroll 8
    for (int at = whole; at < m * m; ++at) {
        real sum = c[at];
#pragma GCC unroll 8
        for (int k = 0; k < m; ++k)
            sum += a[at / m * m + k] * b[k * m + at % m];
        c[at] = sum;
    }
#pragma GCC unroll 32
    for (int first = 0; first < whole; first += WIDTH)
        *(chunk *)(c + first) = sums[first / WIDTH];
}

TWI_INLINE void add_tuned(const real *a, row_targets targets, int m, bool unused) {
    /* Small products overlap once their addresses are known. */
    enum { BATCH = 3, LARGEST_BATCHED = 4 };
    (void)unused;
    /* A's vectors are made once, unless each is one value, which loads as fast as a vector. */
    const int prepared = m % WIDTH ? m * m / WIDTH * WIDTH : 0;
    spread_block left;
#pragma GCC unroll 32
    for (int first = 0; first < prepared; first += WIDTH)
#pragma GCC unroll 8
        for (int k = 0; k < m; ++k)
            left[first / WIDTH][k] = factors(a, m, first, k, false);
    int64_t which = 0;
    for (; m <= LARGEST_BATCHED && which + BATCH <= targets.count; which += BATCH) {
        real *sums[BATCH] = {targets.sums[which], targets.sums[which + 1], targets.sums[which + 2]};
        __asm__("" : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]));
#pragma GCC unroll 3
        for (int i = 0; i < BATCH; ++i)
            add_product(a, left, targets.values + (which + i) * m * m, sums[i], m);
    }
    for (; which < targets.count; ++which) {
        if (m > LARGEST_BATCHED)
            prefetch_after(targets, which, m);
        add_product(a, left, targets.values + which * m * m, targets.sums[which], m);
    }
}

/* A row of a block of 3, and one lane that is never used. */
typedef real quad __attribute__((vector_size(4 * sizeof(real)), may_alias));
typedef real loose_quad
    __attribute__((vector_size(4 * sizeof(real)), aligned(sizeof(real)), may_alias));

TWI_INLINE void add_to_quads(const real *restrict a, row_targets targets, int m, bool unused) {
    (void)m;
    (void)unused;
    enum { AHEAD = 8 }; /* blocks */
    quad left[9];
#pragma GCC unroll 9
    for (int at = 0; at < 9; ++at)
        left[at] = a[at] - (quad){0};
    const real *b = targets.values;
    quad *following = (quad *)targets.sums[0];
    for (int64_t which = 0; which < targets.count; ++which, b += 9) {
        __builtin_prefetch(b + 9 * AHEAD);
        quad *sums = following;
        following = (quad *)targets.sums[twi_min(which + 1, targets.count - 1)];
        const quad first = *(const loose_quad *)b, second = *(const loose_quad *)(b + 3);
        const quad end = *(const loose_quad *)(b + 5), third = {end[1], end[2], end[3], end[3]};
#pragma GCC unroll 3
        for (int i = 0; i < 3; ++i)
            sums[i] =
                sums[i] + left[3 * i] * first + left[3 * i + 1] * second + left[3 * i + 2] * third;
    }
}

/* Short rows are summed apart, with aligned blocks, and so need no shuffles. */
static void multiply_threes(const twi_row_product *job, int32_t *slots, int64_t first,
                            int64_t last) {
    enum { LONGEST_APART = 256 };
    quad sums[3 * LONGEST_APART];
    for (int64_t row = first; row < last; ++row) {
        const int64_t start = job->c.indptr[row], count = job->c.indptr[row + 1] - start;
        if (count > LONGEST_APART) {
            multiply_rows(job, slots, row, row + 1, 3, add_tuned, false);
            continue;
        }
        sum_row(job, slots, row, (real *)sums, 3 * 4, 3, add_to_quads, false);
        for (int64_t line = 0; line < 3 * count; ++line)
            memcpy((real *)job->c.values + (3 * start + line) * 3, &sums[line], 3 * sizeof(real));
    }
}

void TWI_VARIANT(twi_multiply_floats)(const twi_row_product *job, int32_t *slots, int64_t first,
                                      int64_t last) {
    switch (job->a.block_size) {
    case 1:
        multiply_scalars(job, slots, first, last);
        break;
    case 2:
        if (job->a.cols % 2 == 0)
            multiply_twos(job, slots, first, last);
        else
            multiply_rows(job, slots, first, last, 2, add_tuned, false);
        break;
    case 3:
        multiply_threes(job, slots, first, last);
        break;
    case 4:
        multiply_rows(job, slots, first, last, 4, add_tuned, false);
        break;
    case 6:
        multiply_rows(job, slots, first, last, 6, add_tuned, false);
        break;
    case 8:
        multiply_rows(job, slots, first, last, 8, add_tuned, false);
        break;
    default:
        multiply_rows(job, slots, first, last, job->a.block_size, add_any, false);
    }
}
