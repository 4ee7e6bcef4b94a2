#include "gemm/cpu/split_k.h"

#include "cpu/processor.h"

enum {
    FEW_PRODUCTS = 64,        /* more are work enough for the threads, */
    LONG_SIDE = 1024,         /* and so are this many rows or columns in all */
    LARGEST_RESULT = 1 << 16, /* entries of the whole batch */
    MOST_PARTIALS = 1 << 20,  /* entries */
    LEAST_K = 1024,           /* of a chunk, so that its result costs little */
    LEAST_K_OF_FEW_ROWS = 128,
    K_UNIT = 16,
    LINE_BYTES = 64,
    REDUCED_COLS = 256 /* at a time */
};

/* The caller's arrays may have any alignment. */
typedef float loose_float __attribute__((aligned(1), may_alias));
typedef double loose_double __attribute__((aligned(1), may_alias));

static int64_t chunks_of(const twi_gemm *p, twi_cpu_gemm_kernel kernel) {
    /* Cutting the columns of a wide B would leave each thread a short piece of every row. */
    const bool reads_rows = kernel == TWI_CPU_SMALL_M;
    const int64_t least_k = reads_rows ? LEAST_K_OF_FEW_ROWS : LEAST_K;
    if (p->k < 2 * least_k || p->count >= FEW_PRODUCTS || p->count * p->m * p->n > LARGEST_RESULT ||
        (!reads_rows && p->count * twi_max(p->m, p->n) >= LONG_SIDE))
        return 1;
    const int64_t most = twi_min(p->k / least_k, MOST_PARTIALS / (p->count * p->m * p->n));
    const double shares = twi_gemm_shares(p) / (double)p->count / 2;
    return shares < (double)most ? twi_max((int64_t)shares, 1) : most;
}

twi_split_k twi_plan_split_k(const twi_gemm *product, twi_cpu_gemm_kernel kernel) {
    twi_split_k split = {*product, chunks_of(product, kernel), product->k, 0, 0, NULL};
    if (split.chunks == 1)
        return split;
    const int64_t entry = twi_gemm_entry_bytes(product);
    split.chunk_k = twi_round_up(twi_divide_up(product->k, split.chunks), K_UNIT);
    split.chunks = twi_divide_up(product->k, split.chunk_k);
    split.pitch = twi_round_up(product->m * product->n, LINE_BYTES / entry);
    split.bytes = product->count * split.chunks * split.pitch * entry;
    return split;
}

twi_gemm twi_split_k_chunk(const twi_split_k *split, int64_t number) {
    twi_gemm p = twi_gemm_from(&split->whole, number / split->chunks, 1);
    if (split->chunks == 1)
        return p;
    const int64_t first = number % split->chunks * split->chunk_k, entry = twi_gemm_entry_bytes(&p);
    p.a.data = (char *)p.a.data + first * p.a.col_stride * entry;
    p.b.data = (char *)p.b.data + first * p.b.row_stride * entry;
    p.k = twi_min(split->chunk_k, p.k - first);
    char *const partial = (char *)split->partials + number * split->pitch * entry;
    return twi_gemm_unscaled(&p, (twi_operand){partial, 0, p.n, 1});
}

static void finish_real(const twi_gemm *p, int64_t at, double sum) {
    if (p->dtype == TW_F32) {
        loose_float *c = (loose_float *)p->c.data + at;
        *c = (float)p->alpha * (float)sum + ((float)p->beta == 0 ? 0 : (float)p->beta * *c);
    } else {
        loose_double *c = (loose_double *)p->c.data + at;
        *c = p->alpha * sum + (p->beta == 0 ? 0 : p->beta * *c);
    }
}

/* to += (re + i im) z. An `im` of zero is left out, since it would make NaN of an infinity. */
static void add_multiple(double to[2], double re, double im, const double z[2]) {
    for (int part = 0; part < 2; ++part)
        to[part] += re * z[part] + (im == 0 ? 0 : (part ? im : -im) * z[1 - part]);
}

static void finish_complex(const twi_gemm *p, int64_t at, const double sum[2]) {
    double result[2] = {0};
    if (p->dtype == TW_C64) {
        loose_float *c = (loose_float *)p->c.data + 2 * at;
        add_multiple(result, (float)p->alpha, (float)p->imaginary_alpha, sum);
        if ((float)p->beta != 0 || (float)p->imaginary_beta != 0)
            add_multiple(result, (float)p->beta, (float)p->imaginary_beta, (double[]){c[0], c[1]});
        c[0] = (float)result[0];
        c[1] = (float)result[1];
    } else {
        loose_double *c = (loose_double *)p->c.data + 2 * at;
        add_multiple(result, p->alpha, p->imaginary_alpha, sum);
        if (twi_gemm_adds(p))
            add_multiple(result, p->beta, p->imaginary_beta, (double[]){c[0], c[1]});
        c[0] = result[0];
        c[1] = result[1];
    }
}

/* An item is REDUCED_COLS entries of a product's result, taken by rows. */
static void reduce_some(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const twi_split_k *split = argument;
    const twi_gemm *p = &split->whole;
    const int64_t each = twi_divide_up(p->m * p->n, REDUCED_COLS);
    const int64_t parts = twi_parts_of(p->dtype);
    const bool is_single = twi_real_type(p->dtype) == TW_F32;
    for (int64_t item = first; item < last; ++item) {
        const int64_t matrix = item / each, start = item % each * REDUCED_COLS,
                      count = twi_min(REDUCED_COLS, p->m * p->n - start);
        double sums[2 * REDUCED_COLS];
        memset(sums, 0, (size_t)(parts * count) * sizeof *sums);
        for (int64_t chunk = 0; chunk < split->chunks; ++chunk) {
            const int64_t at = parts * ((matrix * split->chunks + chunk) * split->pitch + start);
            for (int64_t i = 0; i < parts * count; ++i)
                sums[i] += is_single ? ((const float *)split->partials)[at + i]
                                     : ((const double *)split->partials)[at + i];
        }
        for (int64_t i = 0; i < count; ++i) {
            const int64_t at = matrix * p->c.batch_stride + (start + i) / p->n * p->c.row_stride +
                               (start + i) % p->n * p->c.col_stride;
            parts == 1 ? finish_real(p, at, sums[i]) : finish_complex(p, at, sums + 2 * i);
        }
    }
}

void twi_split_k_reduce(const tw_context *context, const twi_split_k *split) {
    enum { WEIGHT = 8 }; /* bytes in other cores' caches are slower than a pass over memory */
    const twi_gemm *p = &split->whole;
    const int64_t items = p->count * twi_divide_up(p->m * p->n, REDUCED_COLS);
    const int threads = (int)twi_min(twi_threads_for_bytes(context, WEIGHT * split->bytes), items);
    twi_parallel_for(context, threads, items, 1, reduce_some, split);
}
