/* The packed product on the CPU, by the method of four Russians. A thread owns a tile of C that is
 * one cache line wide. For each word of A's rows it tabulates the ORs of B's rows, four at a time,
 * so that 64 steps of k cost 16 loads. The first-level cache's rate bounds the speed. */
#include "boolean/boolean.h"
#include "core/numbers.h"
#include "cpu/line.h"
#include "cpu/processor.h"

enum { TILE_ROWS = 512, TABLES = 16, CHOICES = 16 };

typedef struct product {
    tw_bits a, b, c;
    int64_t tile_cols;
} product;

typedef struct tile {
    uint64_t tables[TABLES][CHOICES][LINE_WORDS];
    uint64_t sums[TILE_ROWS][LINE_WORDS];
    uint64_t a_words[LINE_WORDS][TILE_ROWS]; /* a cache line of each open row of A */
    uint64_t entries[LINE_WORDS];            /* the bits that are columns of C */
    int open[TILE_ROWS], open_count;         /* the rows that are not yet all true */
    int64_t top, left, width;                /* the last two in words */
} tile;

static void tabulate(tile *t, tw_bits b, int64_t first_k) {
    for (int table = 0; table < TABLES; ++table) {
        uint64_t (*choices)[LINE_WORDS] = t->tables[table];
        line_store(choices[0], (line){0});
        for (int bit = 0; bit < 4; ++bit) {
            const int64_t kk = first_k + 4 * table + bit;
            uint64_t edge[LINE_WORDS] = {0};
            const uint64_t *words = kk < b.rows ? b.words + kk * b.stride + t->left : edge;
            if (kk + 64 < b.rows)
                __builtin_prefetch(words + 64 * b.stride + t->width - 1);
            if (t->width < LINE_WORDS && kk < b.rows)
                words = memcpy(edge, words, (size_t)t->width * sizeof *edge);
            const line row = line_load(words);
            for (int lower = 0; lower < 1 << bit; ++lower)
                line_store(choices[lower + (1 << bit)], line_or(line_load(choices[lower]), row));
        }
    }
}

static void add_word(tile *t, const uint64_t *a_words) {
    for (int at = 0; at < t->open_count; ++at) {
        const uint64_t word = a_words[at];
        if (!word)
            continue;
        line halves[2] = {line_load(t->sums[t->open[at]])};
#pragma GCC unroll 16
        for (int table = 0; table < TABLES; ++table)
            halves[table % 2] =
                line_or(halves[table % 2], line_load(t->tables[table][word >> 4 * table & 15]));
        line_store(t->sums[t->open[at]], line_or(halves[0], halves[1]));
    }
}

static void close_full_rows(tile *t) {
    int kept = 0;
    for (int at = 0; at < t->open_count; ++at) {
        t->open[kept] = t->open[at];
        kept += line_exceeds(line_load(t->entries), line_load(t->sums[t->open[at]]));
    }
    t->open_count = kept;
}

static void add_cache_line_of_a(tile *t, const product *job, int64_t first) {
    const int64_t count = twi_min(LINE_WORDS, twi_words_for(job->a.cols) - first);
    uint64_t used[LINE_WORDS] = {0};
    for (int at = 0; at < t->open_count; ++at) {
        const uint64_t *words = job->a.words + (t->top + t->open[at]) * job->a.stride + first;
        for (int word = 0; word < count; ++word)
            used[word] |= t->a_words[word][at] = words[word];
    }
    for (int word = 0; word < count; ++word)
        if (used[word]) {
            tabulate(t, job->b, 64 * (first + word));
            add_word(t, t->a_words[word]);
        }
}

static void multiply_tiles(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const product *job = argument;
    const tw_bits c = job->c;
    _Alignas(CACHE_LINE) tile t;
    for (int64_t index = first; index < last; ++index) {
        t.top = index / job->tile_cols * TILE_ROWS;
        t.left = index % job->tile_cols * LINE_WORDS;
        t.width = twi_min(LINE_WORDS, twi_words_for(c.cols) - t.left);
        const int height = t.open_count = (int)twi_min(TILE_ROWS, c.rows - t.top);
        for (int word = 0; word < LINE_WORDS; ++word)
            t.entries[word] = word < t.width ? twi_word_mask(c.cols, t.left + word) : 0;
        for (int row = 0; row < height; ++row) {
            t.open[row] = row;
            line_store(t.sums[row], (line){0});
        }
        for (int64_t word = 0; 64 * word < job->a.cols && t.open_count; word += LINE_WORDS) {
            add_cache_line_of_a(&t, job, word);
            close_full_rows(&t);
        }
        for (int row = 0; row < height; ++row)
            for (int word = 0; word < t.width; ++word)
                c.words[(t.top + row) * c.stride + t.left + word] =
                    t.sums[row][word] & t.entries[word];
    }
}

tw_status TWI_VARIANT(twi_multiply_bits)(tw_context *context, tw_bits a, tw_bits b, tw_bits c,
                                         void *workspace) {
    twi_note_kernel(context, "boolean", "four_russians");
    (void)workspace;
    const product job = {a, b, c, twi_divide_up(c.cols, 64 * LINE_WORDS)};
    const int64_t tiles = twi_divide_up(c.rows, TILE_ROWS) * job.tile_cols;
    twi_parallel_for(context, (int)twi_min(twi_thread_limit(context), tiles), tiles, 1,
                     multiply_tiles, &job);
    return TW_OK;
}
