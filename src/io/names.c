/* Numbers the names in a file. Integers in a narrow range are ranked in a bitmap; anything else
 * goes through a hash table and a sort. */
#include "io/names.h"

#include <stdlib.h>
#include <string.h>

#include "core/numbers.h"

enum { AHEAD = 16 }; /* mentions whose slots are being fetched */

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

typedef struct ranked_word {
    uint32_t bits, before;
} ranked_word;

static inline uint32_t count_bits(uint32_t bits) { /* the baseline processor has no instruction */
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

static bool rank_integers(twi_mentions mentions, int64_t least, int64_t words, twi_names *names) {
    ranked_word *ranks = calloc((size_t)words, sizeof *ranks);
    if (!ranks)
        return false;
    for (int64_t at = 0; at < mentions.count; ++at) {
        const int64_t offset = mentions.keys[at] -= least;
        ranks[offset >> 5].bits |= 1U << (offset & 31);
    }
    for (int64_t word = 0; word < words; names->count += count_bits(ranks[word++].bits))
        ranks[word].before = (uint32_t)names->count;
    names->numbers = malloc((size_t)(names->count + 1) * sizeof *names->numbers);
    for (int64_t word = 0, node = 0; names->numbers && word < words; ++word)
        for (uint32_t bits = ranks[word].bits; bits; bits &= bits - 1)
            names->numbers[node++] = least + (32 * word + __builtin_ctz(bits));
    for (int64_t at = 0; at < mentions.count; ++at) {
        const ranked_word word = ranks[mentions.keys[at] >> 5];
        mentions.keys[at] =
            word.before + count_bits(word.bits & ((1U << (mentions.keys[at] & 31)) - 1));
    }
    free(ranks);
    return names->numbers;
}

typedef struct slot {
    int64_t key;
    uint32_t hash, number; /* from 1 in the order of arrival, or 0 where the slot is free */
} slot;

typedef struct table {
    const char *text;
    slot *slots;
    int64_t size, used;
    bool is_numeric; /* every text is a plain integer */
} table;

static twi_span span_of(const table *t, int64_t key) {
    const char *begin = t->text + key / (TWI_LONGEST_NAME + 1);
    return (twi_span){begin, begin + key % (TWI_LONGEST_NAME + 1)};
}

static uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
    return (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9;
}

static uint32_t hash_of(const table *t, int64_t key) {
    if (!t->text)
        return (uint32_t)(mix((uint64_t)key) >> 32);
    twi_span name = span_of(t, key);
    uint64_t hash = 1, word;
    for (; twi_span_length(name) > 8; name.begin += 8) {
        memcpy(&word, name.begin, sizeof word);
        hash = mix(hash ^ word);
    }
    for (word = 0; name.begin < name.end; ++name.begin)
        word = word << 8 | (unsigned char)*name.begin;
    return (uint32_t)(mix(hash ^ word) >> 32);
}

static bool is_same(const table *t, int64_t a, int64_t b) {
    return t->text ? twi_spans_equal(span_of(t, a), span_of(t, b)) : a == b;
}

static slot *find_slot(const table *t, int64_t key, uint32_t hash) {
    for (int64_t at = hash;; ++at) {
        slot *found = &t->slots[at & (t->size - 1)];
        if (!found->number || (found->hash == hash && is_same(t, found->key, key)))
            return found;
    }
}

static bool grow(table *t) {
    const table old = *t;
    t->size = twi_max(2 * old.size, 1 << 10);
    t->slots = calloc((size_t)t->size, sizeof *t->slots);
    for (int64_t at = 0; t->slots && at < old.size; ++at)
        if (old.slots[at].number)
            *find_slot(t, old.slots[at].key, old.slots[at].hash) = old.slots[at];
    free(old.slots);
    return t->slots;
}

static bool collect(table *t, twi_mentions mentions) {
    for (int64_t first = 0; first < mentions.count; first += AHEAD) {
        int64_t *keys = mentions.keys + first;
        const int count = (int)twi_min(AHEAD, mentions.count - first);
        uint32_t hashes[AHEAD];
        if (2 * (t->used + AHEAD) > t->size && !grow(t))
            return false;
        for (int at = 0; at < count; ++at) {
            hashes[at] = hash_of(t, keys[at]);
            __builtin_prefetch(&t->slots[hashes[at] & (t->size - 1)]);
        }
        for (int at = 0; at < count; ++at) {
            slot *found = find_slot(t, keys[at], hashes[at]);
            if (!found->number) {
                *found = (slot){keys[at], hashes[at], (uint32_t)++t->used};
                t->is_numeric &= !t->text || twi_is_plain_integer(span_of(t, keys[at]));
            }
            keys[at] = found->number - 1;
        }
    }
    return true;
}

static int compare_slots(const void *left, const void *right, void *context) {
    const table *t = context;
    const int64_t x = ((const slot *)left)->key, y = ((const slot *)right)->key;
    if (!t->text)
        return (x > y) - (x < y);
    const twi_span a = span_of(t, x), b = span_of(t, y);
    const int longer = (int)(twi_span_length(a) - twi_span_length(b));
    const int order =
        memcmp(a.begin, b.begin, (size_t)twi_min(twi_span_length(a), twi_span_length(b)));
    if (!t->is_numeric || (*a.begin == '-') != (*b.begin == '-')) /* '-' is below the digits */
        return order ? order : longer;
    return (*a.begin == '-' ? -1 : 1) * (longer ? longer : order);
}

static bool copy_names(const table *t, twi_names *names) {
    const size_t bytes = (size_t)(t->used + 1) * sizeof(int64_t);
    if (!t->text) {
        names->numbers = malloc(bytes);
        for (int64_t node = 0; names->numbers && node < t->used; ++node)
            names->numbers[node] = t->slots[node].key;
        return names->numbers;
    }
    names->starts = calloc(bytes, 1);
    for (int64_t node = 0; names->starts && node < t->used; ++node)
        names->starts[node + 1] =
            names->starts[node] + twi_span_length(span_of(t, t->slots[node].key));
    names->text = names->starts ? malloc((size_t)names->starts[t->used] + 1) : NULL;
    for (int64_t node = 0; names->text && node < t->used; ++node) {
        const twi_span name = span_of(t, t->slots[node].key);
        memcpy(names->text + names->starts[node], name.begin, (size_t)twi_span_length(name));
    }
    return names->text;
}

static bool hash_names(table *t, twi_mentions mentions, twi_names *names) {
    if (!collect(t, mentions))
        return false;
    for (int64_t at = 0; at < t->size; ++at)
        if (t->slots[at].number)
            t->slots[names->count++] = t->slots[at];
    qsort_r(t->slots, (size_t)t->used, sizeof *t->slots, compare_slots, t);
    uint32_t *nodes = (uint32_t *)(t->slots + t->used); /* the table was at most half full */
    for (int64_t node = 0; node < t->used; ++node)
        nodes[t->slots[node].number - 1] = (uint32_t)node;
    for (int64_t at = 0; at < mentions.count; ++at)
        mentions.keys[at] = nodes[mentions.keys[at]];
    return copy_names(t, names);
}

bool twi_number_nodes(twi_mentions mentions, twi_names *names, const char *file, twi_error *error) {
    int64_t least = mentions.count ? mentions.keys[0] : 0, most = least;
    for (int64_t at = 0; at < mentions.count; ++at) {
        least = twi_min(least, mentions.keys[at]);
        most = twi_max(most, mentions.keys[at]);
    }
    const int64_t words = (int64_t)(((uint64_t)most - (uint64_t)least) / 32 + 1);
    table t = {.text = mentions.text, .is_numeric = true};
    *names = (twi_names){0};
    const bool ok = mentions.count == 0 || (!mentions.text && words <= mentions.count)
                        ? rank_integers(mentions, least, words, names)
                        : hash_names(&t, mentions, names);
    free(t.slots);
    if (ok && names->count > INT32_MAX)
        return TWI_RAISE(error, TWI_BAD_INPUT, "%s: a graph has at most 2^31 - 1 nodes", file);
    return ok || TWI_RAISE(error, TWI_NO_MEMORY, "%s: not enough memory for the names", file);
}
