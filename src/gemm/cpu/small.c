/* Batches of small products, read in place, since packing would cost as much as the arithmetic. A
 * vector holds part of a row of C. Memory bounds the speed, up to about n = 16. */
#include "gemm/cpu/small.h"

enum {
    STREAMED_ENTRIES = (4 << 20) / sizeof(scalar),
    CHUNK_BYTES = 8192, /* holds the largest result, and two stay in the first-level cache */
    MOST_ROWS = 8,      /* at a time: enough sums to hide the latency of an addition */
    MOST_VECTORS = VECTOR_REGISTERS / 16, /* across those rows, which then share their loads */
    STEP_K = MOST_VECTORS == 2 ? 8 : TWI_MOST_SMALL /* one vector across makes enough steps */
};

/* Prefetches a share of A and of B per step, since a burst would stall the loads behind it. */
typedef struct prefetcher {
    const loose_scalar *ahead[2];
    int64_t shares[2];
    traffic *flow;
} prefetcher;

TWI_INLINE void prefetch_step(prefetcher *next) {
    if (next->flow)
        traffic_step(next->flow);
#pragma GCC unroll 2
    for (int i = 0; i < 2; ++i) {
        prefetch_ahead(next->ahead[i], next->shares[i]);
        next->ahead[i] += next->shares[i];
    }
}

static __attribute__((noinline)) void copy_small_block(scalar *to, block from, int64_t rows,
                                                       int64_t cols) {
    copy_block(to, TWI_MOST_SMALL, from, rows, cols);
}

/* C(:, J) = alpha A B(:, J) + beta C(:, J), for one or two vectors of columns. B is by rows. */
typedef struct block_column {
    block a, b, c;
    int64_t height, k;
    lanes last; /* of the last vector; any other is whole */
    scaling by;
    conjugation signs;
} block_column;

TWI_INLINE void multiply_rows(int rows, int vectors, block_column s, int64_t top,
                              prefetcher *next) {
    block a = block_at(s.a, top, 0), b = s.b;
    vec sums[MOST_ROWS][2];
#pragma GCC unroll 8
    for (int i = 0; i < rows; ++i)
        sums[i][0] = sums[i][1] = (vec){0};
    for (int64_t kk = 0; kk < s.k;) {
        prefetch_step(next);
        for (const int64_t end = twi_min(s.k, kk + STEP_K); kk < end; ++kk) {
            scalar_vec right[2];
            if (vectors == 2)
                right[0] = right_factor(vec_in_register(load_vector(b.data)), s.signs);
            right[vectors - 1] = right_factor(
                load_entries(b.data + (int64_t)(vectors - 1) * VECTOR_ENTRIES, s.last), s.signs);
#pragma GCC unroll 8
            for (int i = 0; i < rows; ++i)
#pragma GCC unroll 2
                for (int v = 0; v < vectors; ++v)
                    sums[i][v] =
                        plus_products(sums[i][v], splat_entry(a.data + i * a.row_stride), right[v]);
            a.data += a.col_stride;
            b.data += b.row_stride;
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < rows; ++i)
#pragma GCC unroll 2
        for (int v = 0; v < vectors; ++v)
            finish_entries(block_at(s.c, top + i, (int64_t)v * VECTOR_ENTRIES).data, s.c.col_stride,
                           v == vectors - 1 ? s.last : first_entries(VECTOR_ENTRIES), sums[i][v],
                           s.by);
}

/* The rows come in groups of MOST_ROWS, and then one of `rest`. */
TWI_INLINE void multiply_block_column(int rest, int vectors, block_column s, prefetcher *next) {
    int64_t top = 0;
    for (; top + rest < s.height; top += MOST_ROWS)
        multiply_rows(MOST_ROWS, vectors, s, top, next);
    multiply_rows(rest, vectors, s, top, next);
}

/* `rest` and `vectors`, the width of a whole block column, are constants in the caller. */
TWI_INLINE void multiply_batch(int rest, int vectors, twi_gemm p, traffic *flow) {
    vec copied[TWI_MOST_SMALL * TWI_MOST_SMALL / VECTOR_ENTRIES];
    const int64_t width = (int64_t)vectors * VECTOR_ENTRIES;
    const int64_t steps = twi_divide_up(p.m, MOST_ROWS) * twi_divide_up(p.n, width) *
                          twi_divide_up(twi_max(p.k, 1), STEP_K);
    const int64_t shares[] = {twi_divide_up(prefetched_entries(p.a, p.m, p.k), steps),
                              twi_divide_up(prefetched_entries(p.b, p.k, p.n), steps)};
    const conjugation signs = conjugation_of(&p);
    block a = block_of(p.a, 0), b = block_of(p.b, 0), c = block_of(p.c, 0);
    for (int64_t matrix = 0; matrix < p.count; ++matrix) {
        prefetcher next = {{a.data, b.data}, {shares[0], shares[1]}, flow};
        const block right =
            p.b.col_stride == 1 ? b : (block){(loose_scalar *)copied, TWI_MOST_SMALL, 1};
        if (p.b.col_stride != 1 && (matrix == 0 || p.b.batch_stride))
            copy_small_block((scalar *)copied, b, p.k, p.n);
        for (int64_t col = 0; col < p.n; col += width) {
            const bool has_two = vectors == 2 && p.n - col > VECTOR_ENTRIES;
            const block_column s = {.a = a,
                                    .b = block_at(right, 0, col),
                                    .c = block_at(c, 0, col),
                                    .height = p.m,
                                    .k = p.k,
                                    .last =
                                        first_entries(p.n - col - (has_two ? VECTOR_ENTRIES : 0)),
                                    .by = scaling_of(&p),
                                    .signs = signs};
            has_two ? multiply_block_column(rest, 2, s, &next)
                    : multiply_block_column(rest, 1, s, &next);
        }
        a.data += p.a.batch_stride;
        b.data += p.b.batch_stride;
        c.data += p.c.batch_stride;
    }
}

/* Contiguous row-major square matrices, for which all offsets are constants. */
TWI_INLINE void multiply_squares(int n, const twi_gemm *given, traffic *flow) {
    twi_gemm p = *given;
    p.m = p.n = p.k = n;
    p.beta = p.imaginary_beta = 0;
    p.a = (twi_operand){p.a.data, p.n * p.n, n, 1};
    p.b = (twi_operand){p.b.data, p.n * p.n, n, 1};
    p.c = (twi_operand){p.c.data, p.n * p.n, n, 1};
    multiply_batch((n - 1) % MOST_ROWS + 1, 1, p, flow);
}

#define TWI_SQUARES(n)                                                                             \
    static void multiply_squares_##n(const twi_gemm *p, traffic *flow) {                           \
        multiply_squares(n, p, flow);                                                              \
    }
#define TWI_ANY(rest)                                                                              \
    static void multiply_any_##rest(const twi_gemm *p, traffic *flow) {                            \
        multiply_batch(rest, MOST_VECTORS, *p, flow);                                              \
    }
#if TWI_COMPLEX /* larger ones have arithmetic enough to hide their offsets */
#define TWI_SQUARE_SIZES(X) TWI_TO_8(X)
#else
#define TWI_SQUARE_SIZES(X) TWI_TO_8(X) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16)
#endif
TWI_SQUARE_SIZES(TWI_SQUARES)
TWI_TO_8(TWI_ANY)

#define TWI_LIST_SQUARES(n) multiply_squares_##n,
#define TWI_LIST_ANY(rest) multiply_any_##rest,
static small_kernel *const SQUARES[] = {TWI_SQUARE_SIZES(TWI_LIST_SQUARES)};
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
    return rows * cols <= VECTOR_ENTRIES && has_no_gaps(x, rows, cols);
}

static int64_t products_in_a_vector(const twi_gemm *p) {
    return VECTOR_ENTRIES / twi_max(twi_max(p->m, p->n) * p->k, p->m * p->n);
}

/* Each vector holds as many whole matrices as fit. Permutes bring a_ik and b_kj to c_ij's lane. */
static void multiply_within_vectors(const twi_gemm *product, traffic *flow) {
    const twi_gemm p = *product;
    const int64_t together = products_in_a_vector(&p);
    vec_mask lefts[VECTOR_ENTRIES] = {0}, rights[VECTOR_ENTRIES] = {0};
    for (int64_t line = 0; line < together * p.m; ++line)
        for (int64_t col = 0, matrix = line / p.m, row = line % p.m; col < p.n; ++col)
            for (int64_t kk = 0, lane = PARTS * offset_of(p.c, matrix, row, col); kk < p.k; ++kk)
                for (int part = 0; part < PARTS; ++part) {
                    lefts[kk][lane + part] = (real_bits)(PARTS * offset_of(p.a, matrix, row, kk));
                    rights[kk][lane + part] =
                        (real_bits)(PARTS * offset_of(p.b, matrix, kk, col) + part);
                }
    const conjugation signs = conjugation_of(&p);
    const scaling by = scaling_of(&p);
    for (int64_t first = 0; first < p.count;) { /* once, and again for the last few */
        const int64_t count = twi_min(together, p.count - first);
        const lanes of_a = first_entries(count * p.m * p.k),
                    of_b = first_entries(count * p.k * p.n),
                    of_c = first_entries(count * p.m * p.n);
        for (; first + count <= p.count; first += count) {
            loose_scalar *a = block_of(p.a, first).data, *b = block_of(p.b, first).data,
                         *c = block_of(p.c, first).data;
            const vec left = load_entries(a, of_a), right = load_entries(b, of_b);
            vec sums = {0};
            prefetch_ahead(a, 1);
            prefetch_ahead(b, 1);
            if (flow)
                traffic_step(flow);
            else
                prefetch_ahead(c, 1);
            for (int64_t kk = 0; kk < p.k; ++kk)
                sums = plus_products(sums,
                                     svec_of(vec_permute(left, lefts[kk]),
                                             vec_permute(left, lefts[kk] + TWI_COMPLEX)),
                                     right_factor(vec_permute(right, rights[kk]), signs));
            finish_entries(c, 1, of_c, sums, by);
        }
    }
}

/* A lane for each product, where the batch index is the fastest. */
static void multiply_interleaved(twi_gemm p) {
    enum { STRETCH = 1024 / sizeof(scalar) }; /* products for which each entry is read at a time */
    const scaling by = scaling_of(&p);
    const conjugation signs = conjugation_of(&p);
    for (int64_t first = 0; first < p.count; first += STRETCH)
        for (int64_t entry = 0; entry < p.m * p.n; ++entry) {
            const int64_t row = entry / p.n, col = entry % p.n;
            for (int64_t at = first; at < twi_min(first + STRETCH, p.count); at += VECTOR_ENTRIES) {
                const block a = block_of(p.a, at), b = block_of(p.b, at);
                const lanes some = first_entries(p.count - at);
                vec sums = {0};
                for (int64_t kk = 0; kk < p.k; ++kk)
                    sums = plus_products(
                        sums, spread_parts(load_entries(block_at(a, row, kk).data, some)),
                        right_factor(load_entries(block_at(b, kk, col).data, some), signs));
                finish_entries(block_at(block_of(p.c, at), row, col).data, 1, some, sums, by);
            }
        }
}

/* A short vector holds too few products to pay for its permutes and masks. */
static bool pays_within_vectors(const twi_gemm *p) {
    enum { FEWEST_TOGETHER = TWI_VECTOR_BYTES == 64 ? 1 : 4 };
    return p->count >= VECTOR_ENTRIES && p->k > 0 && fits_a_vector(p->a, p->m, p->k) &&
           fits_a_vector(p->b, p->k, p->n) && fits_a_vector(p->c, p->m, p->n) &&
           products_in_a_vector(p) >= FEWEST_TOGETHER;
}

static small_kernel *kernel_for(const twi_gemm *p) {
    const int64_t n = p->n;
    if (pays_within_vectors(p))
        return multiply_within_vectors;
    const bool is_plain = p->m == n && p->k == n && !twi_gemm_adds(p) && is_by_rows(p->a, n) &&
                          is_by_rows(p->b, n) && is_by_rows(p->c, n);
    if (is_plain && n <= TWI_COUNT_OF(SQUARES))
        return SQUARES[n - 1];
    return p->k > 0 && p->k <= TWI_MOST_SMALL_K ? TWI_VARIANT(twi_multiply_small_k)
                                                : ANY[(p->m - 1) % MOST_ROWS];
}

/* Results that outgrow the caches are staged and then streamed out, so that C is never read. */
static void multiply_streaming(const twi_gemm *p) {
    enum { STAGING_BYTES = CHUNK_BYTES + CACHE_LINE };
    _Alignas(CACHE_LINE) char staging[2 * STAGING_BYTES];
    traffic flow = traffic_open(staging, STAGING_BYTES);
    small_kernel *const kernel = kernel_for(p);
    const int64_t bytes = p->m * p->n * (int64_t)sizeof(scalar), most = CHUNK_BYTES / bytes;
    for (int64_t first = 0; first < p->count; first += most) {
        twi_gemm chunk = twi_gemm_from(p, first, twi_min(most, p->count - first));
        void *const destination = chunk.c.data;
        chunk.c.data = traffic_staging(&flow, destination);
        traffic_begin(&flow, most * bytes, staging, 0);
        kernel(&chunk, &flow);
        traffic_send(&flow, destination, chunk.count * bytes, first == 0, first + most >= p->count);
    }
}

/* A step of the stream is a cache line, and would be a large part of a smaller product's time. */
static bool is_worth_streaming(const twi_gemm *p) {
    const int64_t entries = p->m * p->n;
    return !twi_gemm_adds(p) && p->k > 0 && has_no_gaps(p->c, p->m, p->n) &&
           p->count * entries >= STREAMED_ENTRIES &&
           entries * (int64_t)sizeof(scalar) <= CHUNK_BYTES &&
           ((entries >= LINE_ENTRIES && p->n > 1) ||
            kernel_for(p) != TWI_VARIANT(twi_multiply_small_k));
}

twi_batch_product TWI_VARIANT(twi_multiply_small);
void TWI_VARIANT(twi_multiply_small)(const twi_gemm *p) {
    if (p->m * p->n > 1 && p->a.batch_stride == 1 && p->b.batch_stride == 1 &&
        p->c.batch_stride == 1)
        multiply_interleaved(*p);
    else if (is_worth_streaming(p))
        multiply_streaming(p);
    else
        kernel_for(p)(p, NULL);
}
