/* Y = A X for floats on the CPU. Memory bounds it, and for uneven rows the branch at each row's
 * end. */
#include "cpu/partial.h"
#include "sparse/cpu/float_types.h"
#include "sparse/cpu/sampling.h"
#include "sparse/cpu/spmm_rows.h"

TWI_INLINE void prefetch_streams(const real *values, const int32_t *indices) {
    __builtin_prefetch((const char *)values + STREAM_AHEAD);
    __builtin_prefetch((const char *)indices + STREAM_AHEAD);
}

/* Several sums, so that no addition waits for the one before. */
TWI_INLINE real long_row(const real *values, const int32_t *indices, int64_t count,
                         const loose_real *x, int64_t stride) {
    real sums[4] = {0};
    int64_t at = 0;
    for (; at + 8 <= count; at += 8) {
        prefetch_streams(values + at, indices + at);
#pragma GCC unroll 8
        for (int i = 0; i < 8; ++i)
            sums[i % 4] = in_register(sums[i % 4] + values[at + i] * x[indices[at + i] * stride]);
    }
    for (; at < count; ++at)
        sums[0] = in_register(sums[0] + values[at] * x[indices[at] * stride]);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Blocks of 1, in rows whose lengths the processor predicts. */
TWI_INLINE void even_rows(const twi_spmm_operands *job, int64_t first, int64_t last, int64_t col,
                          int64_t stride) {
    const int64_t *indptr = job->a.indptr, y_stride = job->y.row_stride;
    const int32_t *indices = job->a.indices;
    const real *values = job->a.values;
    const loose_real *x = (const loose_real *)job->x.data + col * job->x.col_stride;
    loose_real *y = entry_of_y(&job->y, first, col);
    for (int64_t row = first, at = indptr[first]; row < last; ++row, y += y_stride) {
        const int64_t end = indptr[row + 1];
        real sum = 0;
        if (__builtin_expect(end - at >= 16, 0)) {
            sum = long_row(values + at, indices + at, end - at, x, stride);
            at = end;
        } else if (end - at > 2) {
            prefetch_streams(values + at, indices + at);
        }
        for (; at < end; ++at)
            sum = in_register(sum + values[at] * x[indices[at] * stride]);
        *y = sum;
    }
}

typedef real quad __attribute__((vector_size(4 * sizeof(real)), aligned(sizeof(real)), may_alias));
typedef real_bits quad_mask
    __attribute__((vector_size(4 * sizeof(real)), aligned(sizeof(real)), may_alias));

/* The sum of `count` products, with no branch up to 8 of them. It reads up to 8 more. */
TWI_INLINE real sum_products(const real *products, int64_t count) {
    static const real_bits MASKS[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    quad sums[2] = {0};
    for (; count > 8; count -= 8, products += 8)
        for (int half = 0; half < 2; ++half)
            sums[half] += ((const quad *)products)[half];
    for (int half = 0; half < 2; ++half)
        sums[half] += (quad)(((const quad_mask *)products)[half] &
                             ((const quad_mask *)(MASKS + 8 - count))[half]);
    const quad all = sums[0] + sums[1];
    return (all[0] + all[2]) + (all[1] + all[3]);
}

/* Blocks of 1, in uneven rows. The products of many are formed in one loop, and then summed by
 * rows. */
TWI_INLINE void uneven_rows(const twi_spmm_operands *job, int64_t first, int64_t last, int64_t col,
                            int64_t stride) {
    enum { ROOM = 1024, LONGEST = 256 };
    const int64_t *indptr = job->a.indptr, y_stride = job->y.row_stride;
    const int32_t *indices = job->a.indices;
    const real *values = job->a.values;
    const loose_real *x = (const loose_real *)job->x.data + col * job->x.col_stride;
    loose_real *y = entry_of_y(&job->y, first, col);
    real products[ROOM + 8];
    for (int64_t row = first, start = indptr[first], end = start; row < last;
         ++row, y += y_stride) {
        const int64_t own = indptr[row], count = indptr[row + 1] - own;
        if (__builtin_expect(count > LONGEST, 0)) {
            *y = long_row(values + own, indices + own, count, x, stride);
            continue;
        }
        if (__builtin_expect(own + count > end, 0)) {
            start = own;
            end = twi_min(start + ROOM, indptr[last]);
            int64_t at = start;
            for (; at + 8 <= end; at += 8) {
                prefetch_streams(values + at, indices + at);
#pragma GCC unroll 8
                for (int i = 0; i < 8; ++i)
                    products[at - start + i] =
                        in_register(values[at + i] * x[indices[at + i] * stride]);
            }
            for (; at < end; ++at)
                products[at - start] = in_register(values[at] * x[indices[at] * stride]);
        }
        *y = sum_products(products + (own - start), count);
    }
}

#if TWI_VECTOR_BYTES == 64
typedef real octet __attribute__((vector_size(8 * sizeof(real))));

/* Up to 8 products, and zeros after them. */
TWI_INLINE octet gather_products(const real *values, const int32_t *indices, const void *x,
                                 __mmask8 mask) {
    const __m256i cols = _mm256_maskz_loadu_epi32(mask, indices);
#if TWI_BITS == 64
    return _mm512_maskz_loadu_pd(mask, values) *
           _mm512_mask_i32gather_pd((octet){0}, mask, cols, x, 8);
#else
    return _mm256_maskz_loadu_ps(mask, values) *
           _mm256_mmask_i32gather_ps((octet){0}, mask, cols, x, 4);
#endif
}

/* Blocks of 1, by the gather instruction, with no branch in a row of up to 8. */
static void masked_rows(const twi_spmm_operands *operands, int64_t first, int64_t last,
                        int64_t col) {
    const twi_spmm_operands job = *operands;
    const real *values = job.a.values;
    const loose_real *x = (const loose_real *)job.x.data + col * job.x.col_stride;
    loose_real *y = entry_of_y(&job.y, first, col);
    for (int64_t row = first; row < last; ++row, y += job.y.row_stride) {
        const int64_t end = job.a.indptr[row + 1];
        int64_t at = job.a.indptr[row];
        octet sums = {0};
        for (; end - at > 8; at += 8) {
            prefetch_streams(values + at, job.a.indices + at);
            sums += gather_products(values + at, job.a.indices + at, x, 0xff);
        }
        prefetch_streams(values + at, job.a.indices + at);
        sums +=
            gather_products(values + at, job.a.indices + at, x, (__mmask8)((1U << (end - at)) - 1));
        const octet stored = sums; /* taking their own address would keep the sums in memory */
        const quad all = ((const quad *)&stored)[0] + ((const quad *)&stored)[1];
        *y = (all[0] + all[2]) + (all[1] + all[3]);
    }
}
#endif

/* Blocks of 1, where most runs of rows are empty. */
static __attribute__((noinline)) void few_rows(const twi_spmm_operands *job, int64_t first,
                                               int64_t last, int64_t col) {
    enum { RUN = 16 };
    const int64_t *indptr = job->a.indptr, y_stride = job->y.row_stride;
    int64_t row = first;
    for (loose_real *y = entry_of_y(&job->y, first, col); row + RUN <= last;
         row += RUN, y += RUN * y_stride)
        if (indptr[row] < indptr[row + RUN])
            even_rows(job, row, row + RUN, col, 1);
        else
            for (int i = 0; i < RUN; ++i)
                y[i * y_stride] = 0;
    even_rows(job, row, last, col, 1);
}

/* Blocks of 1, and a contiguous x. */
static __attribute__((noinline)) void scalar_rows(const twi_spmm_operands *job, int64_t first,
                                                  int64_t last, int64_t col) {
    enum { LEARNT_ROWS = 1 << 14 }; /* whose lengths the processor learns, as products repeat */
    const bool is_even = twi_regularity_of(&job->a).has_even_rows;
#if TWI_VECTOR_BYTES == 64
    /* Gathers are fast on Intel's processors with bf16. Elsewhere plain loads beat them. */
    if (__builtin_cpu_is("intel") && __builtin_cpu_supports("avx512bf16") &&
        job->a.blocks >= (is_even ? 6 : 3) * job->a.rows) {
        masked_rows(job, first, last, col);
        return;
    }
#endif
    if (job->a.blocks < job->a.rows / 16)
        few_rows(job, first, last, col);
    else if (is_even || job->a.rows <= LEARNT_ROWS)
        even_rows(job, first, last, col, 1);
    else
        uneven_rows(job, first, last, col, 1);
}

/* Blocks of 1 in a transposed pattern, with one sum: twi_scatter_floats gives the same bits. */
static void gather_rows(const twi_spmm_operands *operands, int64_t first, int64_t last,
                        int64_t col) {
    const twi_spmm_operands job = *operands;
    const real *values = job.a.values;
    const loose_real *x = (const loose_real *)job.x.data + col * job.x.col_stride;
    for (int64_t row = first; row < last; ++row) {
        real sum = 0;
        for (int64_t at = job.a.indptr[row], end = job.a.indptr[row + 1]; at < end; ++at) {
            __builtin_prefetch(values +
                               job.positions[twi_min(at + 2 * BLOCKS_AHEAD, job.a.blocks - 1)]);
            sum = in_register(sum +
                              values[job.positions[at]] * x[job.a.indices[at] * job.x.row_stride]);
        }
        *entry_of_y(&job.y, row, col) = sum;
    }
}

/* y += x(i) A(i,:) for each row i of the source, which is read in order. */
void TWI_VARIANT(twi_scatter_floats)(const twi_spmm_operands *job, int64_t first, int64_t last) {
    const tw_bsr a = *job->source;
    const real *values = a.values;
    const loose_real *x = job->x.data;
    loose_real *y = memset(job->y.data, 0, (size_t)a.cols * sizeof *y);
    for (int64_t row = first, at = 0, stride = job->x.row_stride; row < last; ++row) {
        const int64_t end = a.indptr[row + 1];
        const real factor = x[row * stride];
        for (; at + 4 <= end; at += 4) { /* a row's columns differ, so its loads may come first */
            real sums[4];
            int32_t cols[4];
            __builtin_prefetch((const char *)(values + at) + STREAM_AHEAD);
            __builtin_prefetch((const char *)(a.indices + at) + STREAM_AHEAD);
#pragma GCC unroll 4
            for (int i = 0; i < 4; ++i)
                sums[i] = in_register(y[cols[i] = a.indices[at + i]] + values[at + i] * factor);
#pragma GCC unroll 4
            for (int i = 0; i < 4; ++i)
                y[cols[i]] = sums[i];
        }
        for (; at < end; ++at)
            y[a.indices[at]] = in_register(y[a.indices[at]] + values[at] * factor);
    }
}

/* One column, for sizes that fill no vector. A block is cut into vectors as it lies in memory,
 * across its rows, and x is permuted to match. */
TWI_INLINE void permuted_rows(const twi_spmm_operands *operands, int64_t first, int64_t last,
                              int64_t col, int m) {
    enum { MOST_VECTORS = (7 * 7 + LANES - 1) / LANES };
    const twi_spmm_operands job = *operands;
    if (m > LANES || TWI_VECTOR_BYTES == 16 || job.x.row_stride != 1) {
        spmv_rows(operands, first, last, col, m);
        return;
    }
    const int vectors = (m * m + LANES - 1) / LANES, down = job.positions ? 1 : m,
              across = job.positions ? m : 1;
    const loose_real *x = (const loose_real *)job.x.data + col * job.x.col_stride;
    const lanes of_x = first_lanes(m), of_tail = first_lanes(m * m - (vectors - 1) * LANES);
    vec_mask picks[MOST_VECTORS];
    for (int at = 0; at < vectors * LANES; ++at)
        picks[at / LANES][at % LANES] = at / across % m;
    for (int64_t row = first; row < last; ++row) {
        vec sums[MOST_VECTORS] = {0};
        for (int64_t block = job.a.indptr[row], end = whole_end(&job.a, row, m); block < end;
             ++block) {
            const real *values = block_of(&job, block, m);
            const vec right = vec_load_first(x + (int64_t)job.a.indices[block] * m, of_x);
            prefetch_block(&job, block, m);
#pragma GCC unroll 8
            for (int v = 0; v < vectors; ++v)
                sums[v] += (v + 1 < vectors ? (vec) * (const loose_vec *)(values + v * LANES)
                                            : vec_load_first(values + v * LANES, of_tail)) *
                           vec_permute(right, picks[v]);
        }
        real all[MOST_VECTORS * LANES];
#pragma GCC unroll 8
        for (int v = 0; v < vectors; ++v)
            *(loose_vec *)(all + v * LANES) = sums[v];
        for (int i = 0; i < m && row * m + i < job.a.rows; ++i) {
            real sum = 0;
            for (int k = 0; k < m; ++k)
                sum += all[i * down + k * across];
            *entry_of_y(&job.y, row * m + i, col) = sum;
        }
    }
}

static int64_t multiply_columns(const twi_spmm_operands *job, int64_t first, int64_t last) {
    switch (job->a.block_size) {
    case 1:
        return spmm_rows(job, first, last, 1, 1);
    case 2:
        return spmm_rows(job, first, last, 2, 2);
    case 3:
        return spmm_rows(job, first, last, 3, 3);
    case 4:
        return spmm_rows(job, first, last, 4, 4);
    case 6:
        return spmm_rows(job, first, last, 6, 6);
    case 8:
        return spmm_rows(job, first, last, 8, 8);
    default:
        return spmm_rows(job, first, last, job->a.block_size, 1);
    }
}

static void multiply_column(const twi_spmm_operands *job, int64_t first, int64_t last,
                            int64_t col) {
    const int m = job->a.block_size;
    if (m == 1 && job->positions)
        gather_rows(job, first, last, col);
    else if (m == 1 && job->x.row_stride != 1)
        even_rows(job, first, last, col, job->x.row_stride);
    else if (m == 1)
        scalar_rows(job, first, last, col);
    else if (m == 2)
        spmv_rows(job, first, last, col, 2);
    else if (m == 3)
        permuted_rows(job, first, last, col, 3);
    else if (m == 4)
        spmv_rows(job, first, last, col, 4);
    else if (m == 5)
        permuted_rows(job, first, last, col, 5);
    else if (m == 6)
        permuted_rows(job, first, last, col, 6);
    else if (m == 7)
        permuted_rows(job, first, last, col, 7);
    else if (m == 8)
        spmv_rows(job, first, last, col, 8);
    else
        spmv_rows(job, first, last, col, m);
}

void TWI_VARIANT(twi_spmm_floats)(const twi_spmm_operands *job, int64_t first, int64_t last) {
    for (int64_t col = has_dense_rows(job) ? multiply_columns(job, first, last) : 0;
         col < job->x.cols; ++col)
        multiply_column(job, first, last, col);
    add_padded_blocks(job, first, last);
}
