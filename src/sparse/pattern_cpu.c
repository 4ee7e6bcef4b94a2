/* The pattern of a product: run once to count each row's blocks, and again to list them. A thread
 * marks a row's columns in a bitmap, and then visits only the words that it touched. */
#include "cpu/vector.h"
#include "sparse/cpu.h"
#include "sparse/sort.h"

enum { WORD = 64, SCANNED_SPREAD = 8 }; /* words per touched one, up to which a scan beats a sort */

typedef struct joining {
    const twi_factors *factors;
    uint64_t *scratch;  /* for each thread: its products, the bitmap, and the touched words */
    uint64_t *bit_rows; /* of B, or NULL */
    int64_t words;
    bool counts; /* or else lists */
} joining;

static int64_t words_of(const twi_factors *factors) {
    return twi_divide_up(twi_block_cols(&factors->b), WORD);
}

static int64_t scratch_words(int64_t words) { return twi_round_up(2 * words + 2, 16); }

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
            job->bit_rows[row * job->words + b->indices[at] / WORD] |= UINT64_C(1) << b->indices[at] % WORD;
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
    int64_t count = 0;
    for (int64_t word = 0; word < words && first < end; ++word) {
        touched[count] = (uint64_t)word;
        count += bitmap[word] != 0;
    }
    return count;
}

static int64_t mark_products(const joining *job, int64_t row, uint64_t *restrict bitmap,
                             uint64_t *restrict touched) {
    const tw_bsr a = job->factors->a, b = job->factors->b;
    int64_t count = 0;
    for (int64_t source = a.indptr[row], last = a.indptr[row + 1] - 1; source <= last; ++source) {
        __builtin_prefetch(b.indices + b.indptr[a.indices[twi_min(source + 2, last)]]);
        const int32_t *at = b.indices + b.indptr[a.indices[source]];
        for (const int32_t *end = b.indices + b.indptr[a.indices[source] + 1]; at < end; ++at) {
            const uint32_t column = (uint32_t)*at;
            const uint64_t before = bitmap[column / WORD];
            bitmap[column / WORD] = before | UINT64_C(1) << column % WORD;
            touched[count] = column / WORD;
            count += before == 0;
        }
    }
    return count;
}

static void order_touched(const uint64_t *bitmap, uint64_t *touched, int64_t count) {
    uint64_t least = UINT64_MAX, most = 0;
    for (int64_t i = 0; i < count; ++i) {
        least = touched[i] < least ? touched[i] : least;
        most = touched[i] > most ? touched[i] : most;
    }
    if (count == 0 || most - least > (uint64_t)(SCANNED_SPREAD * count)) {
        twi_sort_distinct(touched, count);
        return;
    }
    for (uint64_t word = least; word <= most; touched += bitmap[word++] != 0)
        *touched = word;
}

static void join_rows(const void *argument, int thread, int64_t first, int64_t last) {
    const joining *job = argument;
    const tw_bsr a = job->factors->a, b = job->factors->b, c = job->factors->c;
    uint64_t *products = job->scratch + thread * scratch_words(job->words);
    uint64_t *bitmap = products + 1, *touched = bitmap + job->words;
    for (int64_t row = first; row < last; ++row) {
        const int64_t count = job->bit_rows ? mark_bit_rows(job, row, bitmap, touched)
                                            : mark_products(job, row, bitmap, touched);
        if (job->counts) {
            int64_t blocks = 0;
            for (int64_t i = 0; i < count; bitmap[touched[i++]] = 0)
                blocks += __builtin_popcountll(bitmap[touched[i]]);
            c.indptr[row + 1] = blocks;
            continue;
        }
        order_touched(bitmap, touched, count);
        int32_t *to = c.indices + c.indptr[row];
        for (int64_t i = 0; i < count; bitmap[touched[i++]] = 0)
            for (uint64_t bits = bitmap[touched[i]]; bits; bits &= bits - 1)
                *to++ = (int32_t)(touched[i] * WORD + (uint64_t)__builtin_ctzll(bits));
    }
    for (int64_t source = a.indptr[first]; job->counts && source < a.indptr[last]; ++source)
        *products += (uint64_t)(b.indptr[a.indices[source] + 1] - b.indptr[a.indices[source]]);
}

static int64_t workspace(const tw_context *context, const twi_factors *factors) {
    const int64_t words = words_of(factors);
    const int64_t bit_rows = twi_uses_bit_rows(&factors->b) ? twi_block_rows(&factors->b) : 0;
    return (most_threads(context, factors) * scratch_words(words) + bit_rows * words) * 8;
}

/* Returns the number of products, if it counts. */
static int64_t join(const tw_context *context, const twi_factors *factors, void *memory, bool counts) {
    const int threads = twi_threads_for_product(factors, most_threads(context, factors), 1);
    const int64_t rows = twi_block_rows(&factors->a), b_rows = twi_block_rows(&factors->b);
    joining job = {factors, memory, NULL, words_of(factors), counts};
    const int64_t each = scratch_words(job.words);
    for (int thread = 0; thread < threads; ++thread)
        memset(job.scratch + thread * each, 0, (size_t)(job.words + 1) * 8);
    if (twi_uses_bit_rows(&factors->b)) {
        job.bit_rows = job.scratch + threads * each;
        twi_parallel_for(threads, b_rows, twi_rows_at_once(b_rows, threads), make_bit_rows, &job);
    }
    twi_parallel_for(threads, rows, twi_rows_at_once(rows, threads), join_rows, &job);
    uint64_t products = 0;
    for (int thread = 0; thread < threads; ++thread)
        products += job.scratch[thread * each];
    return (int64_t)products;
}

static tw_status count(tw_context *context, twi_factors *factors, void *memory, int64_t *products) {
    const int64_t rows = twi_block_rows(&factors->c);
    int64_t *indptr = factors->c.indptr;
    *products = join(context, factors, memory, true);
    indptr[0] = 0;
    for (int64_t row = 0; row < rows; ++row)
        indptr[row + 1] += indptr[row];
    factors->c.blocks = indptr[rows];
    return TW_OK;
}

static tw_status fill_indices(tw_context *context, const twi_factors *factors, void *memory) {
    join(context, factors, memory, false);
    return TW_OK;
}

const twi_pattern_phase TWI_VARIANT(TWI_CPU_PATTERN) = {workspace, count, fill_indices};
