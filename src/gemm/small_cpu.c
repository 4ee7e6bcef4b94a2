/* Batches of small products, read where they lie, since packing would cost as much as the
 * arithmetic. A vector holds part of a row of C. Memory bounds the speed. */
#include "cpu/traffic.h"
#include "gemm/blocks.h"

enum {
    STREAMED_ENTRIES = (4 << 20) / sizeof(real),
    CHUNK_BYTES = 8192, /* holds the largest result, and two stay in the first-level cache */
    MOST_ROWS = 8,      /* at a time: enough sums to hide the latency of an addition */
    AHEAD_BYTES = 4096  /* the hardware's prefetcher stops at each page */
};

/* `flow` is NULL, or streams out the results of the last call. */
typedef void small_kernel(const twi_gemm *product, traffic *flow);

TWI_INLINE void prefetch_ahead(const loose_real *entries, int64_t count) {
    for (int64_t at = 0; at < count; at += LINE_ENTRIES)
        __builtin_prefetch((const char *)(entries + at) + AHEAD_BYTES);
}

/* A share of each operand at each step, since a burst would stall the loads behind it. */
TWI_INLINE void keep_memory_busy(const loose_real *ahead[3], const int64_t shares[3],
                                 traffic *flow) {
    if (flow)
        traffic_step(flow);
#pragma GCC unroll 3
    for (int i = 0; i < 3; ++i) {
        prefetch_ahead(ahead[i], flow && i == 2 ? 0 : shares[i]);
        ahead[i] += shares[i];
    }
}

static __attribute__((noinline)) void copy_small_block(real *to, block from, int64_t rows,
                                                       int64_t cols) {
    copy_block(to, TWI_MOST_SMALL, from, rows, cols);
}

/* Rows of C, in the lanes of one vector. The entries of B's rows are neighbours. */
TWI_INLINE void multiply_rows(int rows, block a, block b, block c, int64_t terms, lanes some,
                              scaling by) {
    vec sums[MOST_ROWS];
#pragma GCC unroll 8
    for (int i = 0; i < rows; ++i)
        sums[i] = (vec){0};
    for (int64_t term = 0; term < terms; ++term, a.data += a.col_stride, b.data += b.row_stride) {
        const vec right = vec_load_first(b.data, some);
#pragma GCC unroll 8
        for (int i = 0; i < rows; ++i)
            sums[i] = vec_plus_product(sums[i], vec_splat(a.data[i * a.row_stride]), right);
    }
#pragma GCC unroll 8
    for (int i = 0; i < rows; ++i)
        finish_entries(c.data + i * c.row_stride, c.col_stride, some, sums[i], by);
}

/* The products' rows come in groups of `rows`. Where that does not divide their number, the last
 * group is as high as `rest`. Both are constants in the caller. */
TWI_INLINE void multiply_batch(int rows, int rest, twi_gemm p, traffic *flow) {
    vec copied[TWI_MOST_SMALL * TWI_MOST_SMALL / LANES];
    const scaling by = scaling_of(&p);
    const int64_t steps = twi_divide_up(p.m, rows) * twi_divide_up(p.n, LANES);
    const int64_t shares[] = {twi_divide_up(p.m * p.k, steps), twi_divide_up(p.k * p.n, steps),
                              twi_divide_up(p.m * p.n, steps)};
    block a = block_of(p.a, 0), b = block_of(p.b, 0), c = block_of(p.c, 0);
    const block right = p.b.col_stride == 1 ? b : (block){(real *)copied, TWI_MOST_SMALL, 1};
    for (int64_t matrix = 0; matrix < p.count; ++matrix) {
        const loose_real *ahead[] = {a.data, b.data, c.data};
        if (p.b.col_stride != 1 && (matrix == 0 || p.b.batch_stride))
            copy_small_block((real *)copied, b, p.k, p.n);
        for (int64_t col = 0; col < p.n; col += LANES) {
            const lanes some = first_lanes(p.n - col);
            const block cols = {(p.b.col_stride == 1 ? b.data : right.data) + col, right.row_stride,
                                1};
            int64_t row = 0;
            for (; row + rest < p.m; row += rows) {
                keep_memory_busy(ahead, shares, flow);
                multiply_rows(rows, block_at(a, row, 0), cols, block_at(c, row, col), p.k, some,
                              by);
            }
            keep_memory_busy(ahead, shares, flow);
            multiply_rows(rest, block_at(a, row, 0), cols, block_at(c, row, col), p.k, some, by);
        }
        a.data += p.a.batch_stride;
        b.data += p.b.batch_stride;
        c.data += p.c.batch_stride;
    }
}

/* Square matrices that follow each other by rows, for which all addresses are constants. */
TWI_INLINE void multiply_squares(int n, const twi_gemm *given, traffic *flow) {
    twi_gemm p = *given;
    p.m = p.n = p.k = n;
    p.beta = 0;
    p.a = (twi_operand){p.a.data, p.n * p.n, n, 1};
    p.b = (twi_operand){p.b.data, p.n * p.n, n, 1};
    p.c = (twi_operand){p.c.data, p.n * p.n, n, 1};
    multiply_batch(MOST_ROWS, (n - 1) % MOST_ROWS + 1, p, flow);
}

#define TWI_SQUARES(n)                                                                             \
    static void multiply_squares_##n(const twi_gemm *p, traffic *flow) {                           \
        multiply_squares(n, p, flow);                                                              \
    }
#define TWI_ANY(rest)                                                                              \
    static void multiply_any_##rest(const twi_gemm *p, traffic *flow) {                            \
        multiply_batch(MOST_ROWS, rest, *p, flow);                                                 \
    }
#define TWI_TO_8(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
#define TWI_TO_16(X) TWI_TO_8(X) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16)
TWI_TO_16(TWI_SQUARES)
TWI_TO_8(TWI_ANY)

#define TWI_LIST_SQUARES(n) multiply_squares_##n,
#define TWI_LIST_ANY(rest) multiply_any_##rest,
static small_kernel *const SQUARES[] = {TWI_TO_16(TWI_LIST_SQUARES)};
static small_kernel *const ANY[MOST_ROWS] = {TWI_TO_8(TWI_LIST_ANY)};

static bool is_by_rows(twi_operand x, int64_t n) {
    return twi_is_dense(&x, n) && x.col_stride == 1;
}

static int64_t offset_of(twi_operand x, int64_t matrix, int64_t row, int64_t col) {
    return matrix * x.batch_stride + row * x.row_stride + col * x.col_stride;
}

static bool has_no_gaps(twi_operand x, int64_t rows, int64_t cols) {
    const bool by_rows = x.col_stride == 1 && x.row_stride == cols,
               by_columns = x.row_stride == 1 && (x.col_stride == rows || cols == 1);
    return x.batch_stride == rows * cols && (by_rows || by_columns);
}

static bool fits_a_vector(twi_operand x, int64_t rows, int64_t cols) {
    return rows * cols <= LANES && has_no_gaps(x, rows, cols);
}

/* Whole matrices, as many as fit, in each vector. A lane of C's picks its factors from the others.
 */
static void multiply_within_vectors(const twi_gemm *product, traffic *flow) {
    const twi_gemm p = *product;
    const int64_t together = LANES / twi_max(twi_max(p.m, p.n) * p.k, p.m * p.n);
    vec_mask lefts[LANES] = {0}, rights[LANES] = {0};
    for (int64_t line = 0; line < together * p.m; ++line)
        for (int64_t col = 0, matrix = line / p.m, row = line % p.m; col < p.n; ++col)
            for (int64_t term = 0, lane = offset_of(p.c, matrix, row, col); term < p.k; ++term) {
                lefts[term][lane] = (real_bits)offset_of(p.a, matrix, row, term);
                rights[term][lane] = (real_bits)offset_of(p.b, matrix, term, col);
            }
    const scaling by = scaling_of(&p);
    for (int64_t first = 0; first < p.count;) { /* once, and again for the last few */
        const int64_t count = twi_min(together, p.count - first);
        const lanes of_a = first_lanes(count * p.m * p.k), of_b = first_lanes(count * p.k * p.n),
                    of_c = first_lanes(count * p.m * p.n);
        for (; first + count <= p.count; first += count) {
            loose_real *a = block_of(p.a, first).data, *b = block_of(p.b, first).data,
                       *c = block_of(p.c, first).data;
            const vec left = vec_load_first(a, of_a), right = vec_load_first(b, of_b);
            vec sums = {0};
            prefetch_ahead(a, 1);
            prefetch_ahead(b, 1);
            if (flow)
                traffic_step(flow);
            else
                prefetch_ahead(c, 1);
            for (int64_t term = 0; term < p.k; ++term)
                sums = vec_plus_product(sums, vec_permute(left, lefts[term]),
                                        vec_permute(right, rights[term]));
            finish_entries(c, 1, of_c, sums, by);
        }
    }
}

/* A lane for each product, where the batch index is the fastest. */
static void multiply_interleaved(twi_gemm p) {
    enum { STRETCH = 1024 / sizeof(real) }; /* products for which each entry is read at a time */
    const scaling by = scaling_of(&p);
    for (int64_t first = 0; first < p.count; first += STRETCH)
        for (int64_t entry = 0; entry < p.m * p.n; ++entry) {
            const int64_t row = entry / p.n, col = entry % p.n;
            for (int64_t at = first; at < twi_min(first + STRETCH, p.count); at += LANES) {
                const block a = block_of(p.a, at), b = block_of(p.b, at);
                const lanes some = first_lanes(p.count - at);
                vec sums = {0};
                for (int64_t term = 0; term < p.k; ++term)
                    sums = vec_plus_product(sums, vec_load_first(block_at(a, row, term).data, some),
                                            vec_load_first(block_at(b, term, col).data, some));
                finish_entries(block_at(block_of(p.c, at), row, col).data, 1, some, sums, by);
            }
        }
}

static small_kernel *kernel_for(const twi_gemm *p) {
    const int64_t n = p->n;
    if (p->count >= LANES && p->k > 0 && fits_a_vector(p->a, p->m, p->k) &&
        fits_a_vector(p->b, p->k, n) && fits_a_vector(p->c, p->m, n))
        return multiply_within_vectors;
    const bool is_plain = p->m == n && p->k == n && p->beta == 0 && is_by_rows(p->a, n) &&
                          is_by_rows(p->b, n) && is_by_rows(p->c, n);
    return is_plain && n <= TWI_COUNT_OF(SQUARES) ? SQUARES[n - 1] : ANY[(p->m - 1) % MOST_ROWS];
}

/* Results that outgrow the caches are staged and written past them, so that C is never fetched. */
static void multiply_streaming(const twi_gemm *p) {
    enum { STAGING_BYTES = CHUNK_BYTES + CACHE_LINE };
    _Alignas(CACHE_LINE) char staging[2 * STAGING_BYTES];
    traffic flow = traffic_open(staging, STAGING_BYTES);
    small_kernel *const kernel = kernel_for(p);
    const int64_t bytes = p->m * p->n * (int64_t)sizeof(real), most = CHUNK_BYTES / bytes;
    for (int64_t first = 0; first < p->count; first += most) {
        twi_gemm chunk = twi_gemm_from(p, first, twi_min(most, p->count - first));
        void *const destination = chunk.c.data;
        chunk.c.data = traffic_staging(&flow, destination);
        traffic_begin(&flow, most * bytes, staging, 0);
        kernel(&chunk, &flow);
        traffic_send(&flow, destination, chunk.count * bytes, first == 0, first + most >= p->count);
    }
}

twi_batch_product TWI_VARIANT(twi_multiply_small);
void TWI_VARIANT(twi_multiply_small)(const twi_gemm *p) {
    const int64_t entries = p->m * p->n;
    if (entries > 1 && p->a.batch_stride == 1 && p->b.batch_stride == 1 && p->c.batch_stride == 1)
        multiply_interleaved(*p);
    else if (p->beta == 0 && p->k > 0 && has_no_gaps(p->c, p->m, p->n) &&
             p->count * entries >= STREAMED_ENTRIES)
        multiply_streaming(p);
    else
        kernel_for(p)(p, NULL);
}
