/* The numeric phase of the sparse path on the CPU. Threads own block rows. */
#include <stdatomic.h>
#include <string.h>

#include "sparse/cpu/kernels.h"

static twi_row_multiplier *const FLOAT_MULTIPLIERS[][TWI_DTYPES] =
    TWI_REAL_VARIANT_TABLE(twi_multiply_floats);
static twi_row_multiplier *const INTEGER_MULTIPLIERS[] = TWI_ISA_TABLE(twi_multiply_integers);

typedef struct multiplying {
    twi_row_product product;
    twi_row_multiplier *kernel;
    char *slots;
    int64_t slot_bytes;     /* for each thread */
    atomic_bool *saw_zeros; /* or NULL */
} multiplying;

static int64_t slot_bytes(const twi_factors *factors) {
    return twi_round_up(twi_block_cols(&factors->b) * (int64_t)sizeof(int32_t), 128);
}

static int most_threads(const tw_context *context, const twi_factors *factors) {
    return twi_threads_with_scratch(context, slot_bytes(factors));
}

static bool is_zero_block(const tw_bsr *c, int64_t block) {
    const int width = c->block_size * c->block_size;
    const uint32_t *values = (const uint32_t *)c->values + block * width;
    for (int at = 0; at < width; ++at)
        if (values[at] != 0)
            return false;
    return true;
}

static void multiply_rows(const void *argument, int thread, int64_t first, int64_t last) {
    const multiplying *job = argument;
    const tw_bsr *c = &job->product.c;
    int32_t *slots = (int32_t *)(job->slots + thread * job->slot_bytes);
    if (!job->saw_zeros && !twi_has_padding(c)) {
        job->kernel(&job->product, slots, first, last);
        return;
    }
    bool seeks_zeros = job->saw_zeros;
    for (int64_t row = first; row < last; ++row) { /* each is finished while it is in the cache */
        job->kernel(&job->product, slots, row, row + 1);
        twi_clear_padding(c, row, row + 1);
        for (int64_t block = c->indptr[row]; block < c->indptr[row + 1] && seeks_zeros; ++block)
            seeks_zeros = !is_zero_block(c, block);
    }
    if (job->saw_zeros && !seeks_zeros)
        *job->saw_zeros = true;
}

/* Fitted on a Xeon with AVX-512 and an EPYC with AVX2, for one thread. */
static double nanoseconds_per_product(const tw_context *context, const tw_bsr *a) {
    static const double PER_TUNED_TERM[] = {0.15, 0.06, 0.055};
    const double m = a->block_size;
    const bool is_tuned = m == 4 || m == 8;
    return 3 + m * m * m * (is_tuned ? PER_TUNED_TERM[context->isa] : 0.2 + 1.5 / m);
}

/* The blocks of B's last block row, if it has padding below. */
static int64_t padded_blocks(const tw_bsr *b) {
    return b->indptr[twi_block_rows(b)] - b->indptr[b->rows / b->block_size];
}

static int64_t workspace(const tw_context *context, const twi_factors *factors) {
    return most_threads(context, factors) * slot_bytes(factors) +
           padded_blocks(&factors->b) * twi_block_bytes(&factors->b);
}

static void copy_padded_row(const tw_bsr *b, char *to) {
    const int64_t m = b->block_size, bytes = twi_block_bytes(b), count = padded_blocks(b);
    for (int64_t block = 0; block < count; ++block, to += bytes) {
        memcpy(to, (const char *)b->values + (b->indptr[b->rows / m] + block) * bytes,
               (size_t)bytes);
        twi_crop_block(to, m, (int64_t)tw_dtype_size(b->dtype), b->rows % m, m);
    }
}

static int threads_for(const tw_context *context, const twi_factors *factors) {
    return twi_threads_for_product(factors, most_threads(context, factors),
                                   nanoseconds_per_product(context, &factors->a));
}

static tw_status run(tw_context *context, const twi_factors *factors, void *memory,
                     bool *saw_zeros) {
    twi_note_kernel(context, "sparse", "gustavson");
    const tw_dtype dtype = factors->a.dtype;
    atomic_bool seen = false;
    char *padded_row = (char *)memory + most_threads(context, factors) * slot_bytes(factors);
    copy_padded_row(&factors->b, padded_row);
    const multiplying job = {
        {factors->a, factors->b, factors->c, factors->b.rows / factors->b.block_size, padded_row},
        dtype == TW_U16 ? INTEGER_MULTIPLIERS[context->isa]
                        : FLOAT_MULTIPLIERS[context->isa][dtype],
        memory,
        slot_bytes(factors),
        saw_zeros ? &seen : NULL};
    const int64_t rows = twi_block_rows(&factors->c);
    const int threads = threads_for(context, factors);
    twi_parallel_for(context, threads, rows, twi_rows_at_once(rows, threads), multiply_rows, &job);
    if (saw_zeros)
        *saw_zeros = seen;
    return TW_OK;
}

static double seconds(const tw_context *context, const twi_factors *factors, int64_t products) {
    return 1e-9 * (double)products * nanoseconds_per_product(context, &factors->a) /
           threads_for(context, factors);
}

const twi_numeric_phase TWI_CPU_SPARSE = {workspace, run, seconds};

tw_status twi_drop_zeros_on_cpu(tw_context *context, tw_bsr *c) {
    (void)context;
    const int64_t rows = twi_block_rows(c), bytes = twi_block_bytes(c);
    int64_t kept = 0;
    for (int64_t row = 0, block = 0; row < rows; c->indptr[++row] = kept)
        for (; block < c->indptr[row + 1]; ++block) {
            if (is_zero_block(c, block))
                continue;
            if (kept < block) {
                c->indices[kept] = c->indices[block];
                memcpy((char *)c->values + kept * bytes, (char *)c->values + block * bytes,
                       (size_t)bytes);
            }
            ++kept;
        }
    c->blocks = kept;
    return TW_OK;
}
