/* Numbers the names in a file. Integers in a narrow range index a table. */
#include "io/names.h"

#include <stdlib.h>
#include <string.h>

#include "core/internal.h"
#include "core/numbers.h"

void twi_names_free(twi_names *names) {
    free(names->numbers);
    free(names->text);
    free(names->starts);
    *names = (twi_names){0};
}

bool twi_is_plain_integer(twi_span text) {
    const char *digit = text.begin + (text.begin < text.end && *text.begin == '-');
    if (digit == text.end || (*digit == '0' && twi_span_length(text) > 1))
        return false;
    while (digit < text.end && *digit >= '0' && *digit <= '9')
        ++digit;
    return digit == text.end;
}

/* Within a range of less than 2^32, low halves tell keys apart. */
typedef struct ranking {
    uint32_t *lows, least;
    uint32_t *table; /* for each value: whether it occurs, and then its node */
} ranking;

static void mark_mentions(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const ranking job = *(const ranking *)argument;
    for (int64_t at = first; at < last; ++at)
        __atomic_store_n(&job.table[job.lows[at] - job.least], 1, __ATOMIC_RELAXED);
}

static void rank_mentions(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const ranking job = *(const ranking *)argument;
    for (int64_t at = first; at < last; ++at)
        job.lows[at] = job.table[job.lows[at] - job.least];
}

static bool rank_integers(tw_context *context, twi_mentions mentions, int64_t least, int64_t values,
                          twi_names *names) {
    enum { GRAIN = 1 << 16 };
    ranking job = {mentions.lows, (uint32_t)least, NULL};
    const int64_t room = twi_min(values, mentions.count) + 1;
    if (tw_allocate(context, (size_t)room * sizeof(int64_t), (void **)&names->numbers) != TW_OK ||
        tw_allocate(context, (size_t)values * sizeof *job.table, (void **)&job.table) != TW_OK)
        return false;
    memset(job.table, 0, (size_t)values * sizeof *job.table);
    /* Threads that marked a small table would fight over its lines. */
    tw_internal_parallel_for(context, values / 8, mentions.count, GRAIN, mark_mentions, &job);
    int64_t count = 0;
    for (int64_t value = 0; value < values; ++value) {
        const uint32_t occurs = job.table[value];
        names->numbers[count] = least + value;
        job.table[value] = (uint32_t)count;
        count += occurs;
    }
    names->count = count;
    tw_internal_parallel_for(context, 4 * mentions.count, mentions.count, GRAIN, rank_mentions,
                             &job);
    tw_free(context, job.table);
    return true;
}

static void find_extremes(twi_mentions mentions, int64_t *least, int64_t *most) {
    uint32_t low = mentions.count ? *mentions.lows : 0, high = low;
    for (int64_t at = 0; !mentions.highs && at < mentions.count; ++at) {
        low = mentions.lows[at] < low ? mentions.lows[at] : low;
        high = mentions.lows[at] > high ? mentions.lows[at] : high;
    }
    *least = mentions.highs && mentions.count ? INT64_MAX : low;
    *most = mentions.highs && mentions.count ? INT64_MIN : high;
    for (int64_t at = 0; mentions.highs && at < mentions.count; ++at) {
        *least = twi_min(*least, twi_key_at(mentions, at));
        *most = twi_max(*most, twi_key_at(mentions, at));
    }
}

bool twi_number_nodes(tw_context *context, twi_mentions mentions, twi_names *names) {
    int64_t least, most;
    *names = (twi_names){0};
    if (mentions.text)
        return twi_number_by_hashing(context, mentions, names);
    find_extremes(mentions, &least, &most);
    const uint64_t range = (uint64_t)most - (uint64_t)least;
    return range <= (uint64_t)twi_min(4 * mentions.count, INT32_MAX)
               ? rank_integers(context, mentions, least, (int64_t)range + 1, names)
               : twi_number_by_hashing(context, mentions, names);
}
