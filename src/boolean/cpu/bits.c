/* Packing, counting and listing on the CPU. Threads share out the rows. */
#include "boolean/boolean.h"
#include "boolean/bytes.h"
#include "core/internal.h"
#include "core/numbers.h"
#include "cpu/processor.h"
#include "cpu/vector.h"

/* Rows that are handled together, so that a matrix stored by columns is read by whole lines. */
enum { BAND = 64 };

typedef struct conversion {
    twi_dense dense;
    tw_dtype dtype;
    tw_bits bits;
} conversion;

static void for_rows(tw_context *context, tw_bits bits, int64_t bytes, twi_loop_body *body,
                     const void *job) {
    tw_internal_parallel_for(context, bytes, bits.rows, BAND, body, job);
}

TWI_INLINE bool has_whole_bytes(const conversion *job, int64_t word) {
    return job->dtype == TW_BOOL && job->dense.col_stride == 1 && 64 * word + 64 <= job->dense.cols;
}

TWI_INLINE void pack_word(const conversion *job, int64_t row, int64_t word) {
    const twi_dense dense = job->dense;
    const int64_t first = row * dense.row_stride + 64 * word * dense.col_stride;
    uint64_t bits = 0, bytes;
    if (has_whole_bytes(job, word))
        for (int at = 0; at < 64; at += 8) {
            memcpy(&bytes, (const uint8_t *)dense.data + first + at, sizeof bytes);
            bits |= twi_bytes_to_bits(bytes) << at;
        }
    else
        for (int at = 0; at < twi_min(64, dense.cols - 64 * word); ++at)
            bits |= (uint64_t)twi_is_true(dense.data, job->dtype, first + at * dense.col_stride)
                    << at;
    job->bits.words[row * job->bits.stride + word] = bits;
}

TWI_INLINE void unpack_word(const conversion *job, int64_t row, int64_t word) {
    const twi_dense dense = job->dense;
    uint8_t *first = (uint8_t *)dense.data + row * dense.row_stride + 64 * word * dense.col_stride;
    const uint64_t bits = job->bits.words[row * job->bits.stride + word];
    if (has_whole_bytes(job, word))
        for (int at = 0; at < 64; at += 8) {
            const uint64_t bytes = twi_bits_to_bytes(bits >> at);
            memcpy(first + at, &bytes, sizeof bytes);
        }
    else
        for (int at = 0; at < twi_min(64, dense.cols - 64 * word); ++at)
            first[at * dense.col_stride] = bits >> at & 1;
}

TWI_INLINE void convert_rows(conversion job, int64_t first, int64_t last, bool packs) {
    const int64_t band = twi_abs(job.dense.row_stride) < twi_abs(job.dense.col_stride) ? BAND : 1;
    for (int64_t top = first; top < last; top += band)
        for (int64_t word = 0; word < twi_words_for(job.bits.cols); ++word)
            for (int64_t row = top; row < twi_min(top + band, last); ++row)
                (packs ? pack_word : unpack_word)(&job, row, word);
}

static void pack_rows(const void *job, int thread, int64_t first, int64_t last) {
    (void)thread;
    convert_rows(*(const conversion *)job, first, last, true);
}

static void unpack_rows(const void *job, int thread, int64_t first, int64_t last) {
    (void)thread;
    convert_rows(*(const conversion *)job, first, last, false);
}

static tw_status pack(tw_context *context, twi_dense dense, tw_dtype dtype, tw_bits bits) {
    for_rows(context, bits, bits.rows * bits.cols, pack_rows, &(conversion){dense, dtype, bits});
    return TW_OK;
}

static tw_status unpack(tw_context *context, tw_bits bits, twi_dense dense) {
    for_rows(context, bits, bits.rows * bits.cols, unpack_rows,
             &(conversion){dense, TW_BOOL, bits});
    return TW_OK;
}

typedef struct counting {
    tw_bits bits;
    int64_t *counts;
} counting;

static void count_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const counting job = *(const counting *)argument;
    for (int64_t row = first; row < last; ++row) {
        int64_t count = 0;
        for (int64_t word = 0; word < twi_words_for(job.bits.cols); ++word)
            count += __builtin_popcountll(job.bits.words[row * job.bits.stride + word]);
        job.counts[row] = count;
    }
}

static tw_status count(tw_context *context, tw_bits bits, int64_t *starts, int64_t *total) {
    for_rows(context, bits, bits.rows * bits.cols / 8, count_rows, &(counting){bits, starts + 1});
    starts[0] = 0;
    for (int64_t row = 0; row < bits.rows; ++row)
        starts[row + 1] += starts[row];
    *total = starts[bits.rows];
    return TW_OK;
}

static void list_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const twi_listing job = *(const twi_listing *)argument;
    for (int64_t row = first; row < last; ++row) {
        const int64_t begin = twi_max(job.starts[row], job.skipped) - job.skipped,
                      end = twi_min(job.starts[row + 1], job.end) - job.skipped;
        const uint64_t *words = job.bits.words + row * job.bits.stride;
        for (int64_t at = job.starts[row] - job.skipped, word = 0; begin < end && at < end; ++word)
            for (uint64_t bits = words[word]; bits && at < end; bits &= bits - 1, ++at)
                if (at >= 0)
                    job.cols[at] = (int32_t)(64 * word + __builtin_ctzll(bits));
        for (int64_t at = begin; job.rows && at < end; ++at)
            job.rows[at] = job.first_row + (int32_t)row;
    }
}

static tw_status list(tw_context *context, const twi_listing *listing) {
    for_rows(context, listing->bits, 8 * (listing->end - listing->skipped), list_rows, listing);
    return TW_OK;
}

/* Another thread may be clearing a mirror bit, but only if this one is clear already. */
static void keep_mutual_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const tw_bits matrix = *(const tw_bits *)argument;
    for (int64_t top = first; top < last; top += BAND)
        for (int64_t word = 0; word < twi_words_for(matrix.cols); ++word)
            for (int64_t row = top; row < twi_min(top + BAND, last); ++row) {
                uint64_t *own = matrix.words + row * matrix.stride + word, kept = 0;
                for (uint64_t bits = *own; bits; bits &= bits - 1) {
                    const int at = __builtin_ctzll(bits);
                    const uint64_t *mirror =
                        matrix.words + (64 * word + at) * matrix.stride + row / 64;
                    kept |= (__atomic_load_n(mirror, __ATOMIC_RELAXED) >> row % 64 & 1) << at;
                }
                __atomic_store_n(own, kept, __ATOMIC_RELAXED);
            }
}

static tw_status keep_mutual(tw_context *context, tw_bits bits) {
    for_rows(context, bits, bits.rows * bits.cols, keep_mutual_rows, &bits);
    return TW_OK;
}

const twi_bit_kernels TWI_VARIANT(TWI_CPU_BITS) = {pack, unpack, count, list, keep_mutual};
