/* Reachability on the CPU. A thread owns a tile, whose rows are a cache line each, and visits only
 * the rows that the tile's sources reach. The caches' rate on scattered lines bounds the speed. */
#include "graph/reach.h"
#include "core/internal.h"
#include "cpu/line.h"
#include "cpu/processor.h"

_Static_assert(CACHE_LINE == TWI_TILE_WORDS * sizeof(uint64_t), "a tile's row is a line");

static const uint64_t NO_BITS[LINE_WORDS];

typedef struct filling {
    const twi_reach *reach;
    char *scratch; /* for bounded steps, by thread */
    int64_t *pairs;
} filling;

typedef struct tile {
    tw_csr rows;
    uint64_t *words;
    uint8_t *touched;
} tile;

TWI_INLINE line row_bits(tile t, int64_t row) {
    return line_load(t.touched[row] ? t.words + row * LINE_WORDS : NO_BITS);
}

TWI_INLINE void add_bits(tile t, int64_t row, line bits) {
    line_store(t.words + row * LINE_WORDS, line_or(row_bits(t, row), bits));
    t.touched[row] = 1;
}

/* The first touched row from `row` on, or the number of rows. */
TWI_INLINE int64_t next_touched(tile t, int64_t row) {
    if (row == t.rows.nodes || t.touched[row])
        return row;
    const uint8_t *found = memchr(t.touched + row, 1, (size_t)(t.rows.nodes - row));
    return found ? found - t.touched : t.rows.nodes;
}

#define FOR_TOUCHED(row, t)                                                                        \
    for (int64_t row = next_touched(t, 0); (row) < (t).rows.nodes;                                 \
         (row) = next_touched(t, (row) + 1))

TWI_INLINE void add_to_successors(tile t, int64_t row, line bits) {
    for (int64_t edge = t.rows.indptr[row], end = t.rows.indptr[row + 1]; edge < end; ++edge)
        add_bits(t, t.rows.indices[edge], bits);
}

/* Each round ORs the rows that the round before changed into their successors. */
static void take_steps(tile t, int64_t steps, char *scratch) {
    uint64_t *copies = (uint64_t *)scratch;
    int32_t *active = (int32_t *)(copies + t.rows.nodes * LINE_WORDS),
            *changed = active + t.rows.nodes, *stamps = changed + t.rows.nodes;
    int64_t count = 0;
    FOR_TOUCHED(row, t) {
        active[count++] = (int32_t)row;
        stamps[row] = 0;
    }
    for (int32_t step = 1; step < steps && count > 0; ++step) {
        int64_t changes = 0;
        for (int64_t at = 0; at < count; ++at)
            line_store(copies + at * LINE_WORDS, row_bits(t, active[at]));
        for (int64_t at = 0; at < count; ++at) {
            const line bits = line_load(copies + at * LINE_WORDS);
            const int64_t *edges = t.rows.indptr + active[at], end = edges[1];
            for (int64_t edge = edges[0]; edge < end; ++edge) {
                const int32_t head = t.rows.indices[edge];
                if (!line_exceeds(bits, row_bits(t, head)))
                    continue;
                if (!t.touched[head] || stamps[head] != step)
                    changed[changes++] = head;
                stamps[head] = step;
                add_bits(t, head, bits);
            }
        }
        int32_t *emptied = active;
        active = changed;
        changed = emptied;
        count = changes;
    }
}

/* Inlined, so that a fill pays nothing for the masks and the stride that it does not need. */
TWI_INLINE int64_t count_tile(const twi_reach *reach, tile t, int64_t stride,
                              const twi_weighting *weighting, int64_t place) {
    const int32_t *weights = weighting->weights + place * TWI_TILE_COLUMNS;
    const uint64_t *shared = weighting->shared + place * LINE_WORDS;
    const bool has_shared = line_exceeds(line_load(shared), line_load(NO_BITS));
    uint64_t counted[LINE_WORDS];
    for (int word = 0; word < LINE_WORDS; ++word)
        counted[word] =
            weighting->counted ? weighting->counted[place * LINE_WORDS + word] : UINT64_MAX;
    int64_t pairs = 0;
    for (int64_t row = 0; (row = t.touched ? next_touched(t, row) : row) < t.rows.nodes; ++row) {
        const uint64_t *words = t.words + row * stride;
        int64_t sources = 0;
        for (int word = 0; word < LINE_WORDS; ++word)
            sources += __builtin_popcountll(words[word] & counted[word]);
        for (int word = 0; has_shared && word < LINE_WORDS; ++word)
            for (uint64_t bits = words[word] & shared[word]; bits; bits &= bits - 1)
                sources += weights[64 * word + __builtin_ctzll(bits)] - 1;
        pairs += sources * reach->sizes[row];
    }
    for (int offset = 0; reach->reflexive && offset < TWI_TILE_COLUMNS; ++offset)
        pairs -= twi_column_loops(reach, weighting, place, offset);
    return pairs;
}

static int64_t scratch_bytes(const twi_reach *reach) {
    return reach->steps > 1 ? twi_round_up(reach->rows.nodes * TWI_ROUND_BYTES, CACHE_LINE) : 0;
}

static void fill_tiles(const void *argument, int thread, int64_t first, int64_t last) {
    const filling *job = argument;
    const twi_reach *reach = job->reach;
    const twi_weighting all = twi_weighting_of(reach);
    for (int64_t index = first; index < last; ++index) {
        const tile t = {reach->rows, twi_tile_row(reach, index, 0),
                        reach->touched + index * reach->rows.nodes};
        const int64_t left = index * TWI_TILE_COLUMNS,
                      width = twi_min(TWI_TILE_COLUMNS, reach->columns - left);
        memset(t.touched, 0, (size_t)t.rows.nodes);
        for (int64_t column = 0; column < width; ++column) {
            uint64_t own[LINE_WORDS] = {0};
            twi_set_bit(own, column);
            add_to_successors(t, reach->row_of_column[left + column], line_load(own));
        }
        if (reach->steps > 1)
            take_steps(t, reach->steps, job->scratch + thread * scratch_bytes(reach));
        if (reach->steps == TW_ANY_STEPS) {
            FOR_TOUCHED(row, t) { add_to_successors(t, row, row_bits(t, row)); }
        }
        __atomic_fetch_add(job->pairs, count_tile(reach, t, LINE_WORDS, &all, index),
                           __ATOMIC_RELAXED);
    }
}

static tw_status fill(tw_context *context, const twi_reach *reach, int64_t *pairs) {
    const int64_t tiles = twi_divide_up(reach->columns, TWI_TILE_COLUMNS);
    const int threads = (int)twi_min(
        twi_threads_for_bytes(context, tiles * (reach->rows.edges + reach->rows.nodes) * 8), tiles);
    filling job = {reach, NULL, pairs};
    TWI_TRY(twi_workspace_get(context, (size_t)(threads * scratch_bytes(reach)),
                              (void **)&job.scratch));
    *pairs = 0;
    twi_parallel_for(context, threads, tiles, 1, fill_tiles, &job);
    return TW_OK;
}

typedef struct counting {
    const twi_reach *reach;
    twi_weighting weighting;
    int64_t *pairs;
} counting;

static void count_tiles(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const counting *job = argument;
    const twi_reach *reach = job->reach;
    for (int64_t place = first; place < last; ++place) {
        const int64_t index = twi_weighted_tile(&job->weighting, place);
        const tile t = {reach->rows, twi_tile_row(reach, index, 0),
                        reach->touched ? reach->touched + index * reach->rows.nodes : NULL};
        __atomic_fetch_add(job->pairs,
                           count_tile(reach, t, reach->row_stride, &job->weighting, place),
                           __ATOMIC_RELAXED);
    }
}

static tw_status count_pairs(tw_context *context, const twi_reach *reach, twi_weighting weighting,
                             int64_t *pairs) {
    *pairs = 0;
    tw_internal_parallel_for(context, weighting.count * reach->rows.nodes * CACHE_LINE,
                             weighting.count, 1, count_tiles, &(counting){reach, weighting, pairs});
    return TW_OK;
}

typedef struct answering {
    const twi_reach *reach;
    twi_queries queries;
    bool *all_nodes;
} answering;

static void answer_some(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const answering job = *(const answering *)argument;
    const twi_reach reach = *job.reach;
    for (int64_t at = first; at < last; ++at)
        if (!twi_answer(&reach, &job.queries, at))
            __atomic_store_n(job.all_nodes, false, __ATOMIC_RELAXED);
}

static tw_status answer(tw_context *context, const twi_reach *reach, twi_queries queries,
                        bool *all_nodes) {
    *all_nodes = true;
    tw_internal_parallel_for(context, twi_product(queries.count, CACHE_LINE), queries.count,
                             1 << 13, answer_some, &(answering){reach, queries, all_nodes});
    return TW_OK;
}

/* A thread writes a band of words in the rows of one tile's sources. */
enum { BAND_WORDS = 256 };

typedef struct writing {
    const twi_reach *reach;
    int64_t first, bands;
    tw_bits rows;
} writing;

/* Transposes eight squares of 64 bits side by side. */
static void transpose_squares(uint64_t lines[64][LINE_WORDS]) {
    uint64_t mask = UINT32_MAX;
    for (int half = 32; half > 0; half /= 2, mask ^= mask << half)
        for (int top = 0; top < 64; top = (top + half + 1) & ~half)
            for (int part = 0; part < LINE_PARTS; ++part) {
                line_part *upper = (line_part *)lines[top] + part,
                          *lower = (line_part *)lines[top + half] + part;
                const line_part differing = (*upper >> half ^ *lower) & mask;
                *upper ^= differing << half;
                *lower ^= differing;
            }
}

/* Gathers what a tile's columns reach among 64 nodes. False if that is nothing. */
static bool gather_word(const twi_reach *reach, int64_t index, int64_t word,
                        uint64_t lines[64][LINE_WORDS]) {
    const int32_t *rows = reach->row_of + 64 * word;
    const int count = (int)twi_min(64, reach->nodes - 64 * word);
    uint64_t touched = 0;
    for (int at = 0; at < count; ++at)
        touched |= (uint64_t)twi_is_touched(reach, index, rows[at]) << at;
    for (int at = 0; touched && at < 64; ++at)
        line_store(lines[at],
                   line_load(touched >> at & 1 ? twi_tile_row(reach, index, rows[at]) : NO_BITS));
    return touched;
}

/* A column is written for the first source that has it, and copied for the others. */
static void write_band(const writing *job, int64_t index, int64_t left, int64_t right) {
    const int32_t *columns = job->reach->column_of + job->first;
    uint64_t *owners[TWI_TILE_COLUMNS] = {0};
    bool is_used = false;
    for (int64_t row = job->rows.rows - 1; row >= 0; --row)
        if ((uint32_t)columns[row] / TWI_TILE_COLUMNS == index) {
            owners[columns[row] % TWI_TILE_COLUMNS] = job->rows.words + row * job->rows.stride;
            is_used = true;
        }
    _Alignas(CACHE_LINE) uint64_t lines[64][LINE_WORDS];
    for (int64_t word = left; is_used && word < right; ++word) {
        if (!gather_word(job->reach, index, word, lines))
            continue;
        transpose_squares(lines);
        for (int column = 0; column < TWI_TILE_COLUMNS; ++column)
            if (owners[column])
                owners[column][word] = lines[column % 64][column / 64];
    }
    for (int64_t row = 0; is_used && row < job->rows.rows; ++row) {
        uint64_t *own = job->rows.words + row * job->rows.stride;
        const uint64_t *owner = owners[(uint32_t)columns[row] % TWI_TILE_COLUMNS];
        if ((uint32_t)columns[row] / TWI_TILE_COLUMNS == index && owner != own)
            memcpy(own + left, owner + left, (size_t)(right - left) * sizeof *own);
    }
}

static void write_bands(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const writing *job = argument;
    for (int64_t item = first; item < last; ++item) {
        const int64_t left = item % job->bands * BAND_WORDS;
        write_band(job, item / job->bands, left,
                   twi_min(left + BAND_WORDS, twi_words_for(job->rows.cols)));
    }
}

static void clear_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const tw_bits *bits = argument;
    for (int64_t row = first; row < last; ++row)
        memset(bits->words + row * bits->stride, 0, (size_t)twi_words_for(bits->cols) * 8);
}

static tw_status write_rows(tw_context *context, const twi_reach *reach, int64_t first,
                            tw_bits rows) {
    const writing job = {reach, first, twi_divide_up(rows.cols, 64 * BAND_WORDS), rows};
    const int threads = twi_threads_for_bytes(context, rows.rows * rows.cols / 8);
    twi_parallel_for(context, threads, rows.rows, 32, clear_rows, &rows);
    twi_parallel_for(context, threads, twi_divide_up(reach->columns, TWI_TILE_COLUMNS) * job.bands,
                     1, write_bands, &job);
    for (int64_t row = 0; reach->reflexive && row < rows.rows; ++row)
        twi_set_bit(rows.words + row * rows.stride, first + row);
    return TW_OK;
}

typedef struct marking {
    tw_csr graph;
    bool with_identity;
    tw_bits bits;
} marking;

/* A thread's tails are whole lines of every row. */
static void mark_tails(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const marking job = *(const marking *)argument;
    for (int64_t tail = first; tail < last; ++tail) {
        for (int64_t edge = job.graph.indptr[tail], end = job.graph.indptr[tail + 1]; edge < end;
             ++edge)
            twi_set_bit(job.bits.words + job.graph.indices[edge] * job.bits.stride, tail);
        if (job.with_identity)
            twi_set_bit(job.bits.words + tail * job.bits.stride, tail);
    }
}

static tw_status mark_edges(tw_context *context, tw_csr graph, bool with_identity, tw_bits bits) {
    TWI_TRY(twi_zero(context, bits.words, 8 * bits.rows * bits.stride));
    tw_internal_parallel_for(context, 8 * graph.edges, graph.nodes, TWI_TILE_COLUMNS, mark_tails,
                             &(marking){graph, with_identity, bits});
    return TW_OK;
}

const twi_reach_kernels TWI_VARIANT(TWI_CPU_REACH) = {fill,       count_pairs, answer,
                                                      write_rows, mark_edges,  NULL};
