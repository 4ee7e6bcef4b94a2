// Reachability on a GPU. A block owns a tile, so one launch goes through every stage or step with
// no more than the block's barrier between them. Eight threads own an edge, and OR the tail's row
// into the head's in the second-level cache. Each stage pays that cache's latency, so narrow levels
// are taken in chunks.
#include "graph/gpu/chunks.cuh"

namespace {

static_assert(THREADS == TWI_TILE_COLUMNS, "a thread seeds each column");
constexpr int EDGES_AT_ONCE = THREADS / TWI_TILE_WORDS;
using Word = unsigned long long; // as the atomic functions name it

struct Filling {
    twi_reach reach;
    char *scratch; // for bounded steps, by tile
    int64_t scratch_bytes;
};

struct Tile {
    const twi_reach &reach;
    Word *words;
    int part;

    TWI_DEVICE explicit Tile(const twi_reach &reach)
        : reach(reach), words(reinterpret_cast<Word *>(twi_tile_row(&reach, blockIdx.x, 0))),
          part(int(threadIdx.x % TWI_TILE_WORDS)) {}

    TWI_DEVICE Word *at(int64_t row, int word) const { return words + row * TWI_TILE_WORDS + word; }

    // The row of this thread's column, or -1.
    TWI_DEVICE int source() const {
        return grid_thread() < reach.columns ? reach.row_of_column[grid_thread()] : -1;
    }

    // Sets each column's bit in its row's successors, and tells `changed` of them.
    template <typename Changed> TWI_DEVICE void seed(Changed changed) const {
        share_edges(
            reach.rows, source() < 0 ? EdgeRun() : EdgeRun::of(reach.rows, source()),
            [](int) { return 0; },
            [&](int column, int head, int) {
                atomicOr(at(head, column / 64), Word(1) << column % 64);
                changed(head);
            });
    }

    // Follows those that lead to the row `beyond` or further.
    TWI_DEVICE void follow_edges(int64_t first, int64_t end, int beyond) const {
        constexpr int AT_ONCE = 4;
        for (first += threadIdx.x / TWI_TILE_WORDS; first < end; first += AT_ONCE * EDGES_AT_ONCE) {
            int tails[AT_ONCE], heads[AT_ONCE];
            Word bits[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i) {
                const int64_t edge = first + i * EDGES_AT_ONCE;
                tails[i] = edge < end ? __ldg(reach.tails + edge) : -1;
                heads[i] = edge < end ? __ldg(reach.rows.indices + edge) : -1;
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i)
                bits[i] = heads[i] >= beyond ? __ldcg(at(tails[i], part)) : 0;
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i)
                if (bits[i])
                    atomicOr(at(heads[i], part), bits[i]);
        }
    }

    template <bool HAS_CHUNKS> TWI_DEVICE void follow_stages() const {
        seed([](int) {});
        const int top =
            Block::least(__reduce_min_sync(ALL_LANES, source() < 0 ? INT32_MAX : source()));
        const unsigned top_edge = unsigned(reach.rows.indptr[top]);
        const int count = int(reach.stage_count);
        int index = 0;
        for (int span = count; span > 1; span -= span / 2)
            index += reach.stages[index + span / 2].first <= top ? span / 2 : 0;
        for (twi_stage stage = reach.stages[index]; index < count;) {
            const twi_stage next = reach.stages[min(++index, count - 1)];
            if constexpr (HAS_CHUNKS) {
                if (next.place != TWI_NO_CHUNK && int(threadIdx.x) < next.end - next.first)
                    prefetch_line(at(next.first + threadIdx.x, 0));
                if (stage.place != TWI_NO_CHUNK)
                    cross_chunk(reach, stage, reinterpret_cast<uint4 *>(words));
            }
            follow_edges(max(stage.first_edge, top_edge), stage.end_edge, stage.end);
            __syncthreads();
            stage = next;
        }
    }

    // Each round ORs the rows that the round before changed into their successors.
    TWI_DEVICE void take_steps(char *scratch) const {
        __shared__ int changes;
        const int64_t rows = reach.rows.nodes;
        Word *copies = reinterpret_cast<Word *>(scratch);
        int *active = reinterpret_cast<int *>(copies + rows * TWI_TILE_WORDS),
            *changed = active + rows, *stamps = changed + rows, step = 1;
        const auto record_change = [&](int row) {
            if (atomicExch(stamps + row, step) != step)
                changed[atomicAdd(&changes, 1)] = row;
        };
        for (int64_t row = threadIdx.x; row < rows; row += THREADS)
            stamps[row] = 0;
        if (threadIdx.x == 0)
            changes = 0;
        seed(record_change);
        while (step++ < reach.steps) {
            const int count = changes;
            if (!__syncthreads_or(count))
                return;
            if (threadIdx.x == 0)
                changes = 0;
            int *emptied = active;
            active = changed;
            changed = emptied;
            for (int64_t i = threadIdx.x; i < int64_t(count) * TWI_TILE_WORDS; i += THREADS)
                copies[i] = __ldcg(at(active[i / TWI_TILE_WORDS], part));
            for (int64_t first = 0; first < count; first += THREADS)
                share_edges<TWI_TILE_WORDS>(
                    reach.rows,
                    first + threadIdx.x < count
                        ? EdgeRun::of(reach.rows, active[first + threadIdx.x])
                        : EdgeRun(),
                    [&](int head) { return __ldcg(at(head, part)); },
                    [&](int owner, int head, Word held) {
                        const Word bits = copies[(first + owner) * TWI_TILE_WORDS + part] & ~held;
                        if (bits) {
                            atomicOr(at(head, part), bits);
                            record_change(head);
                        }
                    });
        }
    }
};

__global__ void __launch_bounds__(THREADS, 2) fill_tiles(const __grid_constant__ Filling job) {
    const Tile tile(job.reach);
    if (job.reach.steps == TW_ANY_STEPS)
        tile.follow_stages<false>();
    else if (job.reach.steps == 1)
        tile.seed([](int) {});
    else
        tile.take_steps(job.scratch + blockIdx.x * job.scratch_bytes);
}

// A kernel of its own, since chunks take registers and shared memory that other graphs need not
// pay.
__global__ void __launch_bounds__(THREADS, 2) fill_deep_tiles(const __grid_constant__ Filling job) {
    Tile(job.reach).follow_stages<true>();
}

__global__ void __launch_bounds__(THREADS) close_stages(const __grid_constant__ twi_reach reach) {
    if (reach.stages[blockIdx.x].place != TWI_NO_CHUNK)
        close_chunk(reach, reach.stages + blockIdx.x);
}

tw_status close_chunks(tw_context *context, const twi_reach *reach) {
    return launch(context, close_stages, {reach->stage_count, 1}, THREADS, 0, *reach);
}

struct Counting {
    twi_reach reach;
    twi_weighting weighting;
    Word *pairs;
};

// Several blocks share each tile.
__global__ void __launch_bounds__(THREADS, 3) count_tiles(const __grid_constant__ Counting job) {
    const twi_reach &reach = job.reach;
    const twi_weighting &weighting = job.weighting;
    const int64_t parts = gridDim.x / weighting.count;
    const int64_t place = blockIdx.x / parts, part = blockIdx.x % parts;
    const int64_t word = place * TWI_TILE_WORDS + threadIdx.x % TWI_TILE_WORDS;
    const uint64_t *words = twi_tile_row(&reach, twi_weighted_tile(&weighting, place), 0) +
                            threadIdx.x % TWI_TILE_WORDS;
    const uint64_t counted = weighting.counted ? weighting.counted[word] : UINT64_MAX,
                   shared = weighting.shared[word];
    const int32_t *weights = weighting.weights + 64 * word;
    const unsigned rows = unsigned(reach.rows.nodes), step = unsigned(parts) * EDGES_AT_ONCE;
    int64_t pairs = 0, total;
#pragma unroll 4
    for (unsigned row = unsigned(part) * EDGES_AT_ONCE + threadIdx.x / TWI_TILE_WORDS; row < rows;
         row += step) {
        const uint64_t held = words[row * reach.row_stride] & counted;
        int sources = __popcll(held);
        for (uint64_t bits = held & shared; bits; bits &= bits - 1)
            sources += weights[__ffsll(int64_t(bits)) - 1] - 1;
        pairs += int64_t(sources) * reach.sizes[row];
    }
    if (reach.reflexive && part == 0)
        pairs -= twi_column_loops(&reach, &weighting, place, int(threadIdx.x));
    Block::sum_before(warp_sum(pairs), total);
    if (threadIdx.x == 0)
        atomicAdd(job.pairs, Word(total));
}

tw_status add_pairs(tw_context *context, const twi_reach *reach, twi_weighting weighting,
                    void *sum) {
    const int64_t parts = twi_divide_up(reach->rows.nodes, 16 * EDGES_AT_ONCE);
    return launch(context, count_tiles, {weighting.count * parts, 1}, THREADS, 0,
                  Counting{*reach, weighting, static_cast<Word *>(sum)});
}

tw_status count_pairs(tw_context *context, const twi_reach *reach, twi_weighting weighting,
                      int64_t *pairs) {
    return add_up(context, 0, pairs,
                  [&](void *sum, char *) { return add_pairs(context, reach, weighting, sum); });
}

tw_status fill(tw_context *context, const twi_reach *reach, int64_t *pairs) {
    const int64_t tiles = twi_divide_up(reach->columns, TWI_TILE_COLUMNS);
    const int64_t bytes =
        reach->steps > 1 ? twi_round_up(reach->rows.nodes * TWI_ROUND_BYTES, 64) : 0;
    return add_up(context, tiles * bytes, pairs, [&](void *sum, char *scratch) {
        const Filling job = {*reach, scratch, bytes};
        TWI_TRY(twi_zero(context, reach->words, 8 * tiles * reach->tile_stride));
        TWI_TRY(launch(context, reach->descendants ? fill_deep_tiles : fill_tiles, {tiles, 1},
                       THREADS, 0, job));
        return add_pairs(context, reach, twi_weighting_of(reach), sum);
    });
}

struct Answer {
    twi_reach reach;
    twi_queries queries;
    int *strays;

    TWI_DEVICE void operator()(int64_t at) const {
        if (!twi_answer(&reach, &queries, at))
            *strays = 1;
    }
};

tw_status answer(tw_context *context, const twi_reach *reach, twi_queries queries,
                 bool *all_nodes) {
    int64_t strays = 0;
    TWI_TRY(add_up(context, 0, &strays, [&](void *sum, char *) {
        return for_each_item(context, queries.count,
                             Answer{*reach, queries, static_cast<int *>(sum)});
    }));
    *all_nodes = strays == 0;
    return TW_OK;
}

// A thread writes a sector of a row. Neighbouring sources have neighbouring columns, so a warp's
// reads of one target mostly fall in one sector too.
struct WriteRows {
    static constexpr int WORDS = 4;
    twi_reach reach;
    int64_t first;
    tw_bits rows;

    TWI_DEVICE void operator()(int64_t item) const {
        const int64_t row = item % rows.rows, source = first + row, left = item / rows.rows * WORDS;
        const int column = reach.column_of[source], own = max(column, 0);
        const unsigned *halves =
            reinterpret_cast<unsigned *>(twi_tile_row(&reach, own / TWI_TILE_COLUMNS, 0)) +
            own % TWI_TILE_COLUMNS / 32;
        for (int64_t word = left; word < min(left + WORDS, twi_words_for(rows.cols)); ++word) {
            const int count = column < 0 ? 0 : int(min(rows.cols - 64 * word, int64_t(64)));
            uint64_t bits = uint64_t(reach.reflexive && source / 64 == word) << source % 64;
#pragma unroll 16
            for (int at = 0; at < count; ++at) {
                const int64_t target = __ldg(reach.row_of + 64 * word + at);
                bits |= uint64_t(__ldg(halves + 2 * reach.row_stride * target) >> own % 32 & 1)
                        << at;
            }
            rows.words[row * rows.stride + word] = bits;
        }
    }
};

tw_status write_rows(tw_context *context, const twi_reach *reach, int64_t first, tw_bits rows) {
    return for_each_item(context, rows.rows * twi_divide_up(rows.cols, 64 * WriteRows::WORDS),
                         WriteRows{*reach, first, rows});
}

struct Marking {
    tw_csr graph;
    bool with_identity;
    tw_bits bits;
};

__global__ void __launch_bounds__(THREADS) mark_heads(Marking job) {
    const auto mark = [&](int tail, int head) {
        atomicOr(reinterpret_cast<unsigned *>(job.bits.words + head * job.bits.stride) + tail / 32,
                 1U << tail % 32);
    };
    for_each_index(int(job.graph.nodes), [&](int node) {
        __shared__ int tails[THREADS];
        tails[threadIdx.x] = node;
        if (node >= 0 && job.with_identity)
            mark(node, node);
        share_edges(
            job.graph, node < 0 ? EdgeRun() : EdgeRun::of(job.graph, node), [](int) { return 0; },
            [&](int owner, int head, int) { mark(tails[owner], head); });
    });
}

tw_status mark_edges(tw_context *context, tw_csr graph, bool with_identity, tw_bits bits) {
    TWI_TRY(twi_zero(context, bits.words, 8 * bits.rows * bits.stride));
    return launch(context, mark_heads, grid_for(context, graph.nodes), THREADS, 0,
                  Marking{graph, with_identity, bits});
}

} // namespace

const twi_reach_kernels TWI_GPU_REACH = {fill,       count_pairs, answer,
                                         write_rows, mark_edges,  close_chunks};
