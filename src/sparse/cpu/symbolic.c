/* The symbolic phase: row i of C is the union of the rows k of B for which A(i,k) exists. It runs
 * once to count each row's blocks, and again to list them. A thread marks a row's columns in a
 * bitmap, and then visits only the words that it touched. It marks from B's own bitmaps where B is
 * dense enough, through bytes where the columns lie close, or else directly. */
#include "core/sort.h"
#include "cpu/vector.h"
#include "sparse/cpu/kernels.h"

enum { WORD = 64, SCANNED_SPREAD = 8 }; /* words per touched one, up to which a scan beats a sort */

/* Columns that are marked in bytes, which should stay in the cache. */
enum { MOST_BYTES = 1 << 17 };

typedef struct joining {
    const twi_factors *factors;
    uint64_t *scratch;  /* each thread's bytes, count of products, bitmap and touched words */
    uint64_t *bit_rows; /* of B, or NULL */
    int64_t words;
    bool counts; /* or else lists */
} joining;

static int64_t words_of(const twi_factors *factors) {
    return twi_divide_up(twi_block_cols(&factors->b), WORD);
}

static int64_t byte_words(int64_t words) { return twi_min(words * WORD, MOST_BYTES) / 8; }
static int64_t scratch_words(int64_t words) {
    return twi_round_up(byte_words(words) + 2 * words + 2, 16);
}

static int most_threads(const tw_context *context, const twi_factors *factors) {
    return twi_threads_with_scratch(context, scratch_words(words_of(factors)) * 8);
}

static void make_bit_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const joining *job = argument;
    const tw_bsr *b = &job->factors->b;
    memset(job->bit_rows + first * job->words, 0, (size_t)((last - first) * job->words) * 8);
    for (int64_t row = first; row < last; ++row)
        for (int64_t at = b->indptr[row], end = b->indptr[row + 1]; at < end; ++at)
            job->bit_rows[row * job->words + b->indices[at] / WORD] |= UINT64_C(1)
                                                                       << b->indices[at] % WORD;
}

typedef struct extent {
    int64_t products, least, most;
} extent;

static extent survey(const tw_bsr *a, const tw_bsr *b, int64_t row) {
    extent span = {0, INT32_MAX, 0};
    for (int64_t source = a->indptr[row]; source < a->indptr[row + 1]; ++source) {
        const int64_t *range = b->indptr + a->indices[source];
        if (range[0] < range[1])
            span = (extent){span.products + range[1] - range[0],
                            twi_min(span.least, b->indices[range[0]]),
                            twi_max(span.most, b->indices[range[1] - 1])};
    }
    return span;
}

static int64_t list_touched(const uint64_t *restrict bitmap, int64_t first, int64_t end,
                            uint64_t *restrict touched) {
    int64_t count = 0;
    for (int64_t word = first; word < end; ++word) {
        touched[count] = (uint64_t)word;
        count += bitmap[word] != 0;
    }
    return count;
}

/* These mark a row, and return the number of words that they list as touched. */

static int64_t mark_bit_rows(const joining *job, int64_t row, uint64_t *restrict bitmap,
                             uint64_t *restrict touched) {
    const tw_bsr *a = &job->factors->a;
    const int64_t words = job->words, first = a->indptr[row], end = a->indptr[row + 1];
    for (int64_t source = first, full = 0; source < end && full < words; ++source) {
        const uint64_t *bits = job->bit_rows + a->indices[source] * words;
        for (int64_t word = full; word < words; ++word)
            bitmap[word] |= bits[word];
        while (full < words && bitmap[full] == UINT64_MAX)
            ++full;
    }
    return list_touched(bitmap, 0, words, touched);
}

static int64_t mark_bits(const tw_bsr *a, const tw_bsr *b, int64_t row, uint64_t *restrict bitmap,
                         uint64_t *restrict touched) {
    int64_t count = 0;
    for (int64_t source = a->indptr[row]; source < a->indptr[row + 1]; ++source) {
        const int64_t *range = b->indptr + a->indices[source];
        for (int64_t at = range[0], end = range[1]; at < end; ++at) {
            const uint32_t column = (uint32_t)b->indices[at];
            const uint64_t before = bitmap[column / WORD];
            bitmap[column / WORD] = before | UINT64_C(1) << column % WORD;
            touched[count] = column / WORD;
            count += before == 0;
        }
    }
    return count;
}

/* The top bits of WORD bytes. */
TWI_INLINE uint64_t top_bits(const uint8_t *bytes) {
    uint64_t bits = 0;
#if TWI_VECTOR_BYTES == 64
    bits = _mm512_movepi8_mask(*(const __m512i *)bytes);
#elif TWI_VECTOR_BYTES == 32
    for (int at = 0; at < WORD; at += 32)
        bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(*(const __m256i *)(bytes + at)) << at;
#else
    for (int at = 0; at < WORD; at += 8) {
        uint64_t eight;
        memcpy(&eight, bytes + at, sizeof eight);
        bits |= (eight & 0x8080808080808080) * 0x0002040810204081 >> 56 << at;
    }
#endif
    return bits;
}

/* Bytes, unlike bits, are set without being read, so no mark waits for another. */
static int64_t mark_bytes(const tw_bsr *a, const tw_bsr *b, int64_t row, extent span,
                          uint8_t *restrict bytes, uint64_t *restrict bitmap,
                          uint64_t *restrict touched) {
    enum { BATCH = 4 }; /* loads before stores, in case the processor will not reorder them */
    const int64_t left = span.least / WORD * WORD;
    for (int64_t source = a->indptr[row], last = a->indptr[row + 1]; source < last; ++source) {
        const int64_t *range = b->indptr + a->indices[source];
        const int32_t *at = b->indices + range[0], *end = b->indices + range[1];
        for (int32_t columns[BATCH]; end - at >= BATCH; at += BATCH) {
            memcpy(columns, at, sizeof columns);
            for (int i = 0; i < BATCH; ++i)
                bytes[columns[i] - left] = UINT8_MAX;
        }
        for (; at < end; ++at)
            bytes[*at - left] = UINT8_MAX;
    }
    const int64_t first = left / WORD, words = span.most / WORD + 1 - first;
    for (int64_t word = 0; word < words; ++word) {
        bitmap[first + word] = top_bits(bytes + word * WORD);
        memset(bytes + word * WORD, 0, WORD);
    }
    return list_touched(bitmap, first, first + words, touched);
}

static void order_touched(const uint64_t *bitmap, int64_t first, int64_t words, uint64_t *touched,
                          int64_t count) {
    if (words < SCANNED_SPREAD * count)
        list_touched(bitmap, first, first + words, touched);
    else
        twi_sort_distinct(touched, count);
}

static void join_rows(const void *argument, int thread, int64_t first, int64_t last) {
    const joining *job = argument;
    const tw_bsr a = job->factors->a, b = job->factors->b, c = job->factors->c;
    uint8_t *bytes = (uint8_t *)(job->scratch + thread * scratch_words(job->words));
    uint64_t *products = (uint64_t *)bytes + byte_words(job->words);
    uint64_t *bitmap = products + 1, *touched = bitmap + job->words;
    for (int64_t row = first; row < last; ++row) {
        const extent span = survey(&a, &b, row);
        const int64_t words = span.most / WORD + 1 - span.least / WORD;
        int64_t count = 0;
        if (span.products > 0 && job->bit_rows) {
            count = mark_bit_rows(job, row, bitmap, touched);
        } else if (span.products > 0 && words <= twi_min(span.products, MOST_BYTES / WORD)) {
            count = mark_bytes(&a, &b, row, span, bytes, bitmap, touched);
        } else if (span.products > 0) {
            count = mark_bits(&a, &b, row, bitmap, touched);
            if (!job->counts) /* the other two list them in order */
                order_touched(bitmap, span.least / WORD, words, touched, count);
        }
        *products += (uint64_t)span.products;
        if (job->counts) {
            int64_t blocks = 0;
            for (int64_t i = 0; i < count; bitmap[touched[i++]] = 0)
                blocks += __builtin_popcountll(bitmap[touched[i]]);
            c.indptr[row + 1] = blocks;
            continue;
        }
        int32_t *to = c.indices + c.indptr[row];
        for (int64_t i = 0; i < count; bitmap[touched[i++]] = 0)
            for (uint64_t bits = bitmap[touched[i]]; bits; bits &= bits - 1)
                *to++ = (int32_t)(touched[i] * WORD + (uint64_t)__builtin_ctzll(bits));
    }
}

static int64_t workspace(const tw_context *context, const twi_factors *factors) {
    const int64_t words = words_of(factors);
    const int64_t bit_rows = twi_uses_bit_rows(&factors->b) ? twi_block_rows(&factors->b) : 0;
    return (most_threads(context, factors) * scratch_words(words) + bit_rows * words) * 8;
}

/* Returns the number of products. */
static int64_t join(const tw_context *context, const twi_factors *factors, void *memory,
                    bool counts) {
    const int threads = twi_threads_for_product(factors, most_threads(context, factors), 1);
    const int64_t rows = twi_block_rows(&factors->a), b_rows = twi_block_rows(&factors->b);
    joining job = {factors, memory, NULL, words_of(factors), counts};
    const int64_t each = scratch_words(job.words);
    for (int thread = 0; thread < threads; ++thread)
        memset(job.scratch + thread * each, 0, (size_t)(byte_words(job.words) + 1 + job.words) * 8);
    if (twi_uses_bit_rows(&factors->b)) {
        job.bit_rows = job.scratch + threads * each;
        twi_parallel_for(context, threads, b_rows, twi_rows_at_once(b_rows, threads), make_bit_rows,
                         &job);
    }
    twi_parallel_for(context, threads, rows, twi_rows_at_once(rows, threads), join_rows, &job);
    uint64_t products = 0;
    for (int thread = 0; thread < threads; ++thread)
        products += job.scratch[thread * each + byte_words(job.words)];
    return (int64_t)products;
}

static tw_status count(tw_context *context, twi_factors *factors, void *memory, int64_t *products) {
    *products = join(context, factors, memory, true);
    factors->c.blocks = twi_sum_row_counts(&factors->c);
    return TW_OK;
}

static tw_status fill_indices(tw_context *context, const twi_factors *factors, void *memory) {
    join(context, factors, memory, false);
    return TW_OK;
}

const twi_symbolic_phase TWI_VARIANT(TWI_CPU_SYMBOLIC) = {workspace, count, fill_indices};
