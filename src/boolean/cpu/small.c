/* Batches of small Boolean products on the CPU. A thread owns a matrix, and packs B in blocks of 64
 * by 64, so that C(i, :) |= a_ik & B(k, :) is one masked OR. */
#include <string.h>

#include "boolean/boolean.h"
#include "boolean/bytes.h"
#include "core/internal.h"
#include "core/numbers.h"

typedef struct batch {
    const tw_view *a, *b, *c;
} batch;

static inline uint64_t pack_row(const uint8_t *row, int64_t stride, int count) {
    uint64_t bits = 0, bytes;
    int at = 0;
    for (; stride == 1 && at + 8 <= count; at += 8) {
        memcpy(&bytes, row + at, sizeof bytes);
        bits |= twi_bytes_to_bits(bytes) << at;
    }
    for (; at < count; ++at)
        bits |= (uint64_t)(row[at * stride] != 0) << at;
    return bits;
}

static inline void unpack_row(uint8_t *row, int64_t stride, int count, uint64_t bits) {
    int at = 0;
    for (; stride == 1 && at + 8 <= count; at += 8) {
        const uint64_t bytes = twi_bits_to_bytes(bits >> at);
        memcpy(row + at, &bytes, sizeof bytes);
    }
    for (; at < count; ++at)
        row[at * stride] = bits >> at & 1;
}

static inline uint8_t *entry(twi_dense matrix, int64_t row, int64_t col) {
    return (uint8_t *)matrix.data + row * matrix.row_stride + col * matrix.col_stride;
}

static inline void multiply_block(twi_dense a, twi_dense b, twi_dense c, int64_t left,
                                  int64_t first) {
    const int width = (int)twi_min(64, c.cols - left), k = (int)twi_min(64, a.cols - first);
    uint64_t rows[64];
    for (int kk = 0; kk < k; ++kk)
        rows[kk] = pack_row(entry(b, first + kk, left), b.col_stride, width);
    for (int64_t i = 0; i < c.rows; ++i) {
        uint64_t sum = first ? pack_row(entry(c, i, left), c.col_stride, width) : 0;
        for (int kk = 0; kk < k; ++kk)
            sum |= rows[kk] & -(uint64_t)(*entry(a, i, first + kk) != 0);
        unpack_row(entry(c, i, left), c.col_stride, width, sum);
    }
}

static void multiply_matrices(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const batch *job = argument;
    for (int64_t index = first; index < last; ++index) {
        const twi_dense a = twi_boolean_matrix(job->a, index),
                        b = twi_boolean_matrix(job->b, index),
                        c = twi_boolean_matrix(job->c, index);
        for (int64_t left = 0; c.data && left < c.cols; left += 64)
            for (int64_t kk = 0; kk == 0 || kk < a.cols; kk += 64)
                multiply_block(a, b, c, left, kk);
    }
}

tw_status twi_multiply_small_on_cpu(tw_context *context, const tw_view *a, const tw_view *b,
                                    const tw_view *c) {
    twi_note_kernel(context, "boolean", "small");
    const twi_dense left = twi_last_axes(a);
    const int64_t count = twi_matrices_in(c),
                  bytes = left.rows * (left.cols + twi_last_axes(c).cols);
    tw_internal_parallel_for(context, twi_product(count, 4 * bytes), count, (1 << 16) / bytes + 1,
                             multiply_matrices, &(batch){a, b, c});
    return TW_OK;
}
