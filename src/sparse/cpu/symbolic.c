/* The symbolic phase: row i of C is the union of the rows k of B for which A(i,k) exists. It runs
 * once to count each row's blocks, and again to list them. A row may follow from one of B or from
 * a row above. Otherwise a thread forms the union: from B's own bitmaps where B is dense enough,
 * by collecting the columns if they are few, or else in a bitmap. */
#include "sparse/cpu/kernels.h"
#include "sparse/cpu/periodic_rows.h"
#include "sparse/cpu/row_union.h"

enum { MOST_BYTE_MARKS = 1 << 22 };

typedef struct joining {
    const twi_factors *factors;
    uint64_t *scratch;    /* each thread's bytes and stamps, and then its thread_state */
    uint64_t *bit_rows;   /* of B, or NULL */
    uint8_t *is_periodic; /* for each row of B */
    int32_t period;       /* of B, or 0 */
    int64_t words;
    bool has_even_rows; /* B has */
} joining;

typedef struct thread_state {
    uint64_t products, last_stamp;
    uint64_t bitmap[]; /* and after it the list of the words that were touched */
} thread_state;

static int64_t words_of(const twi_factors *factors) {
    return twi_divide_up(twi_block_cols(&factors->b), WORD);
}

static int64_t mark_words(int64_t words) {
    return words * WORD <= MOST_BYTE_MARKS ? 3 * words * WORD / 8 : 0;
}

static int64_t scratch_words(int64_t words) {
    return twi_round_up(mark_words(words) + (int64_t)sizeof(thread_state) / 8 + 2 * words + 1, 16);
}

static thread_state *state_of(const joining *job, int thread) {
    return (thread_state *)(job->scratch + thread * scratch_words(job->words) +
                            mark_words(job->words));
}

static int most_threads(const tw_context *context, const twi_factors *factors) {
    return twi_threads_with_scratch(context, scratch_words(words_of(factors)) * 8);
}

/* Both are as much work as reading B, which a small A would not repay. */
static bool uses_bit_rows(const twi_factors *factors) {
    enum { SHORTEST_BIT_ROW = 8 };
    return twi_uses_bit_rows(&factors->b) &&
           factors->b.blocks >= SHORTEST_BIT_ROW * twi_block_rows(&factors->b);
}

static bool seeks_period(const twi_factors *factors) {
    const int64_t inner = twi_block_rows(&factors->b), rows = twi_block_rows(&factors->a);
    return !uses_bit_rows(factors) && inner <= factors->b.blocks && 2 * rows >= inner &&
           factors->a.blocks > 2 * rows;
}

static void survey_rows_of_b(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const joining job = *(const joining *)argument;
    const tw_bsr b = job.factors->b;
    for (int64_t row = first; row < last && job.period; ++row)
        job.is_periodic[row] = row >= job.period && follows(&b, row, job.period, job.period);
    if (job.bit_rows)
        memset(job.bit_rows + first * job.words, 0, (size_t)((last - first) * job.words) * 8);
    for (int64_t row = first; row < last && job.bit_rows; ++row)
        for (int64_t at = b.indptr[row], end = b.indptr[row + 1]; at < end; ++at)
            job.bit_rows[row * job.words + b.indices[at] / WORD] |= UINT64_C(1)
                                                                    << b.indices[at] % WORD;
}

/* Returns the number of columns in a row, and lists them unless `to` is NULL. */
TWI_INLINE int64_t join_long_row(const joining *job, const tw_bsr *a, const tw_bsr *b, int64_t row,
                                 int64_t horizon, marks own, int32_t *to, int64_t *products) {
    const int64_t *range = job->factors->c.indptr + row;
    if (to && range[1] - range[0] == twi_block_cols(b)) {
        for (int32_t col = 0, cols = (int32_t)twi_block_cols(b); col < cols; ++col)
            to[col] = col;
        return range[1] - range[0];
    }
    const extent span = survey(a, b, row, horizon);
    *products = span.products;
    if (!to && span.longest_source == twi_block_cols(b))
        return span.longest_source;
    const int64_t touched = job->bit_rows ? mark_bit_rows(a, row, job->bit_rows, own)
                                          : mark_sources(a, b, row, span, horizon, own);
    if (!to)
        return count_marked(own, touched);
    list_marked(own, touched, to);
    return range[1] - range[0];
}

TWI_INLINE void join_rows(const joining *job, int thread, int64_t first, int64_t last, bool counts,
                          bool copies) {
    const tw_bsr a = job->factors->a, b = job->factors->b, c = job->factors->c;
    thread_state *state = state_of(job, thread);
    uint64_t *start = job->scratch + thread * scratch_words(job->words);
    uint8_t *bytes = mark_words(job->words) ? (uint8_t *)start : NULL;
    const marks own = {mark_words(job->words) ? (uint16_t *)((uint8_t *)start + job->words * WORD)
                                              : NULL,
                       bytes, state->bitmap, state->bitmap + job->words, job->words};
    uint64_t stamp = state->last_stamp;
    const int64_t horizon = prefetch_horizon(&a, &b, last);
    /* Collecting pays for few products, unless they are more than the words that bytes would scan.
     */
    const int64_t most_sources =
        twi_min(twi_max(job->words, WORD), LISTED) * twi_block_rows(&b) / twi_max(b.blocks, 1);
    const uint8_t *is_periodic = job->is_periodic;
    const int32_t period = job->period;
    int32_t found[LIST_ROOM + 4 * LANES] = {0};
    int64_t recent_products[LONGEST_PERIOD], products = 0, sum = 0;
    for (int64_t row = first; row < last; ++row, sum += products) {
        int32_t *to = counts ? NULL : c.indices + c.indptr[row];
        int64_t count;
        if (a.indptr[row + 1] == a.indptr[row]) {
            count = products = 0;
        } else if (a.indptr[row + 1] - a.indptr[row] == 1) {
            const int64_t *range = b.indptr + a.indices[a.indptr[row]];
            count = products = range[1] - range[0];
            if (!counts)
                copy_shifted(to, b.indices + range[0], count, 0);
        } else if (period && row - first >= period &&
                   product_has_period(&a, row, period, is_periodic)) {
            const int64_t *range = c.indptr + row - period;
            count = counts ? range[1] : range[1] - range[0];
            if (counts)
                products = recent_products[(uint64_t)(row - period) % LONGEST_PERIOD];
            else
                copy_shifted(to, c.indices + range[0], count, period);
        } else if (row > first && follows(&a, row, 1, 0)) {
            count = counts ? c.indptr[row] : c.indptr[row + 1] - c.indptr[row];
            if (!counts)
                copy_shifted(to, to - count, count, 0);
        } else {
            count = own.bytes && !job->bit_rows && a.indptr[row + 1] - a.indptr[row] <= most_sources
                        ? collect(&a, &b, row, horizon, copies, own, next_stamp(own, &stamp),
                                  !counts, found, &products)
                        : -1;
            if (count < 0) {
                count = join_long_row(job, &a, &b, row, horizon, own, to, &products);
            } else if (!counts) {
                list_collected(own, found, count, to);
            }
        }
        if (counts) {
            c.indptr[row + 1] = count;
            recent_products[(uint64_t)row % LONGEST_PERIOD] = products;
        }
    }
    state->products += (uint64_t)sum;
    state->last_stamp = stamp;
}

static void count_rows(const void *job, int thread, int64_t first, int64_t last) {
    if (((const joining *)job)->has_even_rows)
        join_rows(job, thread, first, last, true, false);
    else
        join_rows(job, thread, first, last, true, true);
}

static void list_rows(const void *job, int thread, int64_t first, int64_t last) {
    if (((const joining *)job)->has_even_rows)
        join_rows(job, thread, first, last, false, false);
    else
        join_rows(job, thread, first, last, false, true);
}

static int64_t workspace(const tw_context *context, const twi_factors *factors) {
    const int64_t words = words_of(factors), inner = twi_block_rows(&factors->b);
    return most_threads(context, factors) * scratch_words(words) * 8 +
           inner * (uses_bit_rows(factors) ? words * 8 : seeks_period(factors));
}

/* Returns the number of products. */
static int64_t join(const tw_context *context, const twi_factors *factors, void *memory,
                    bool counts) {
    const int threads = twi_threads_for_product(factors, most_threads(context, factors), 1);
    const int64_t rows = twi_block_rows(&factors->a), inner = twi_block_rows(&factors->b);
    joining job = {factors,
                   memory,
                   NULL,
                   NULL,
                   seeks_period(factors) ? period_of(&factors->b) : 0,
                   words_of(factors),
                   twi_regularity_of(&factors->b).has_even_rows};
    const int64_t each = scratch_words(job.words);
    for (int thread = 0; thread < threads; ++thread)
        memset(job.scratch + thread * each, 0,
               sizeof(thread_state) + (size_t)(mark_words(job.words) + job.words) * 8);
    if (uses_bit_rows(factors))
        job.bit_rows = job.scratch + threads * each;
    if (job.period)
        job.is_periodic = (uint8_t *)(job.scratch + threads * each);
    if (job.bit_rows || job.period)
        twi_parallel_for(context, threads, inner, twi_rows_at_once(inner, threads),
                         survey_rows_of_b, &job);
    twi_parallel_for(context, threads, rows, twi_rows_at_once(rows, threads),
                     counts ? count_rows : list_rows, &job);
    uint64_t products = 0;
    for (int thread = 0; thread < threads; ++thread)
        products += state_of(&job, thread)->products;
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
