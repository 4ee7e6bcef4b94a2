/* The dense path on the CPU. B is packed once, into column blocks whose words pair rows k and k +
 * 1. A thread owns a tile of C, and unpacks the part of A that it needs, 256 values of k at a time.
 * The dot-product instructions bound it. */
#include "sparse/cpu/integer_dots.h"
#include "sparse/cpu/kernels.h"

enum {
    ROWS = 3, /* of the sums in registers, with two for each vector */
    VECTORS = VECTOR_REGISTERS / 8,
    NR = VECTORS * LANES,
    PAIRS = MOST_K / 2,
    TILE_ROWS = 120, /* with the bytes of A, a tile stays in the second-level cache */
    TILE_COLS = 512
};

/* ROWS rows of A: for each, the low bytes and then the high ones. */
typedef struct byte_rows {
    uint32_t starts[2 * ROWS];
    uint32_t pairs[2 * ROWS][PAIRS];
} byte_rows;

typedef struct scratch {
    _Alignas(CACHE_LINE) uint32_t sums[TILE_ROWS][TILE_COLS];
    uint16_t values[TILE_ROWS][MOST_K];
    byte_rows bytes[TILE_ROWS / ROWS];
} scratch;

typedef struct tiling {
    const twi_factors *factors;
    int64_t rows, cols, pairs; /* with the padding of the last blocks */
    int64_t tile_rows, tile_cols, column_blocks;
    scratch *scratch;
    uint32_t *packed; /* [column block][pair][column] */
} tiling;

static tiling tiling_of(const twi_factors *factors) {
    const int64_t m = factors->a.block_size;
    const int64_t rows = twi_block_rows(&factors->a) * m, cols = twi_block_cols(&factors->b) * m;
    return (tiling){.factors = factors,
                    .rows = rows,
                    .cols = cols,
                    .pairs = twi_divide_up(twi_block_rows(&factors->b) * m, 2),
                    .tile_rows = twi_divide_up(rows, TILE_ROWS),
                    .tile_cols = twi_divide_up(cols, TILE_COLS),
                    .column_blocks = twi_divide_up(cols, NR)};
}

/* A work item is two block rows, so that it holds whole pairs. The padding below B stays zero, and
 * so cancels that on A's right. */
static void pack_b(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    typedef uint16_t half __attribute__((may_alias));
    const tiling *job = argument;
    const tw_bsr *b = &job->factors->b;
    const int64_t m = b->block_size, end_pair = twi_min(last * m, job->pairs);
    for (int64_t column_block = 0; column_block < job->column_blocks; ++column_block)
        for (int64_t at = first * m * NR; at < end_pair * NR; ++at)
            job->packed[column_block * job->pairs * NR + at] = BOTH_OFFSETS;
    for (int64_t row = 2 * first; row < twi_min(2 * last, twi_block_rows(b)); ++row)
        for (int64_t block = b->indptr[row]; block < b->indptr[row + 1]; ++block)
            for (int64_t j = 0; j < m; ++j) {
                const uint64_t col = (uint64_t)(b->indices[block] * m + j);
                half *to = (half *)(job->packed + col / NR * job->pairs * NR + col % NR);
                const uint16_t *from = (const uint16_t *)b->values + block * m * m + j;
                for (uint64_t k = row * m; k < (uint64_t)twi_min(row * m + m, b->rows);
                     ++k, from += m)
                    to[k / 2 * 2 * NR + k % 2] = *from ^ 1 << OFFSET_BITS;
            }
}

/* Copies between a rectangle of a matrix and the parts of its blocks that lie there. Returns
 * whether there were any. */
TWI_INLINE bool copy_blocks(const tw_bsr *matrix, int64_t top, int64_t bottom, int64_t left,
                            int64_t width, char *dense, int64_t size, bool to_dense) {
    const int64_t m = matrix->block_size, right = left + width;
    bool found = false;
    for (int64_t row = top / m; row * m < bottom; ++row) {
        const int64_t end = matrix->indptr[row + 1];
        for (int64_t block = twi_lower_bound(matrix->indices, matrix->indptr[row], end, left / m);
             block < end && matrix->indices[block] * m < right; ++block, found = true) {
            const int64_t col = matrix->indices[block] * m, first = twi_max(col, left);
            const size_t bytes = (size_t)((twi_min(col + m, right) - first) * size);
            for (int64_t i = twi_max(row * m, top); i < twi_min(row * m + m, bottom); ++i) {
                char *stored =
                    (char *)matrix->values + ((block * m + i - row * m) * m + first - col) * size;
                char *spread = dense + ((i - top) * width + first - left) * size;
                char *to = to_dense ? spread : stored, *from = to_dense ? stored : spread;
                if (bytes == (size_t)(4 * size)) /* the tuned sizes need no call */
                    memcpy(to, from, (size_t)(4 * size));
                else if (bytes == (size_t)(8 * size))
                    memcpy(to, from, (size_t)(8 * size));
                else
                    memcpy(to, from, bytes);
            }
        }
    }
    return found;
}

static void split_bytes(scratch *own, int64_t rows) {
    for (int64_t i = 0; i < rows; ++i) {
        byte_rows *to = &own->bytes[i / ROWS];
        const int64_t line = i % ROWS * 2;
        words low = {0}, high = {0};
        for (int pair = 0; pair < PAIRS; pair += LANES) {
            const words values = *(const words *)&own->values[i][2 * pair];
            low += *(loose_words *)&to->pairs[line][pair] = values & BOTH_LOW_BYTES;
            high += *(loose_words *)&to->pairs[line + 1][pair] = values >> 8 & BOTH_LOW_BYTES;
        }
        uint32_t sums[2] = {0, 0}; /* of 128 bytes in each half */
        for (int lane = 0; lane < LANES; ++lane) {
            sums[0] += low[lane];
            sums[1] += high[lane];
        }
        for (int part = 0; part < 2; ++part)
            to->starts[line + part] = ((sums[part] & 0xffff) + (sums[part] >> 16)) << OFFSET_BITS;
    }
}

TWI_INLINE void microkernel(const byte_rows *a, const words *b, int64_t pairs, uint32_t *c,
                            bool fused) {
    words sums[2 * ROWS][VECTORS];
#pragma GCC unroll 32
    for (int at = 0; at < 2 * ROWS * VECTORS; ++at)
        sums[at / VECTORS][at % VECTORS] = a->starts[at / VECTORS] + (words){0};
    for (int64_t pair = 0; pair < pairs; ++pair, b += VECTORS)
#pragma GCC unroll 32
        for (int at = 0; at < 2 * ROWS * VECTORS; ++at)
            sums[at / VECTORS][at % VECTORS] =
                words_dot(sums[at / VECTORS][at % VECTORS],
                          a->pairs[at / VECTORS][pair] + (words){0}, b[at % VECTORS], fused);
#pragma GCC unroll 16
    for (int at = 0; at < ROWS * VECTORS; ++at) {
        const int i = at / VECTORS, v = at % VECTORS;
        words *sum = (words *)(c + i * TILE_COLS) + v;
        *sum = words_add_saturating(*sum, sums[2 * i + 1][v], sums[2 * i][v]);
    }
}

static void multiply_k_block(const tiling *job, scratch *own, int64_t rows, int64_t left,
                             int64_t pair) {
    const int64_t pairs = twi_min(PAIRS, job->pairs - pair);
    const bool fused = can_fuse_dots();
    for (int64_t j = 0; j < twi_min(TILE_COLS, job->cols - left); j += NR) {
        const words *b = (const words *)(job->packed + ((left + j) / NR * job->pairs + pair) * NR);
        for (int64_t i = 0; i < rows; i += ROWS)
            if (fused)
                microkernel(&own->bytes[i / ROWS], b, pairs, &own->sums[i][j], true);
            else
                microkernel(&own->bytes[i / ROWS], b, pairs, &own->sums[i][j], false);
    }
}

static void multiply_tiles(const void *argument, int thread, int64_t first, int64_t last) {
    const tiling *job = argument;
    scratch *own = job->scratch + thread;
    for (int64_t tile = first; tile < last; ++tile) {
        const int64_t top = tile % job->tile_rows * TILE_ROWS,
                      left = tile / job->tile_rows * TILE_COLS;
        const int64_t bottom = twi_min(top + TILE_ROWS, job->rows),
                      rows = twi_round_up(bottom - top, ROWS);
        memset(own->sums, 0, (size_t)rows * sizeof own->sums[0]);
        for (int64_t pair = 0; pair < job->pairs; pair += PAIRS) {
            memset(own->values, 0, (size_t)rows * sizeof own->values[0]);
            if (!copy_blocks(&job->factors->a, top, bottom, 2 * pair, MOST_K, (char *)own->values,
                             sizeof(uint16_t), true))
                continue;
            split_bytes(own, rows);
            multiply_k_block(job, own, rows, left, pair);
        }
        copy_blocks(&job->factors->c, top, bottom, left, TILE_COLS, (char *)own->sums,
                    sizeof(uint32_t), false);
    }
}

static int threads_for(const tw_context *context, const tiling *job) {
    return (int)twi_min(twi_threads_with_scratch(context, sizeof(scratch)),
                        twi_max(job->tile_rows * job->tile_cols, 1));
}

static int64_t workspace(const tw_context *context, const twi_factors *factors) {
    const tiling job = tiling_of(factors);
    const int64_t own = threads_for(context, &job) * (int64_t)sizeof(scratch);
    return twi_min(twi_product(job.column_blocks * job.pairs, NR * sizeof *job.packed),
                   INT64_MAX - own) +
           own;
}

static tw_status run(tw_context *context, const twi_factors *factors, void *memory,
                     bool *saw_zeros) {
    twi_note_kernel(context, "sparse", "packed");
    tiling job = tiling_of(factors);
    const int threads = threads_for(context, &job);
    const int64_t row_pairs = twi_divide_up(twi_block_rows(&factors->b), 2);
    job.scratch = memory;
    job.packed = (uint32_t *)(job.scratch + threads);
    twi_parallel_for(context, threads, row_pairs, twi_rows_at_once(row_pairs, threads), pack_b,
                     &job);
    twi_parallel_for(context, threads, job.tile_rows * job.tile_cols, 1, multiply_tiles, &job);
    twi_clear_padding(&factors->c, 0, twi_block_rows(&factors->c));
    if (saw_zeros)
        *saw_zeros = true; /* looking costs little beside a dense product */
    return TW_OK;
}

static double seconds(const tw_context *context, const twi_factors *factors, int64_t products) {
    (void)products;
    /* Fitted on a Xeon with AVX-512 and an EPYC with AVX2, for one thread. */
    const double per_dot = can_fuse_dots() ? 3e-10 : TWI_VECTOR_BYTES == 64 ? 5e-10 : 2.6e-10;
    const double per_value = 1e-9;
    const tiling job = tiling_of(factors);
    const double terms = 2 * (double)job.pairs, cols = (double)(job.column_blocks * NR);
    const double values =
        terms * (cols + (double)(job.rows * job.tile_cols) / 8) + (double)job.rows * cols;
    return ((double)job.rows * cols * terms / LANES * per_dot + values * per_value) /
           threads_for(context, &job);
}

const twi_numeric_phase TWI_VARIANT(TWI_CPU_DENSE) = {workspace, run, seconds};
