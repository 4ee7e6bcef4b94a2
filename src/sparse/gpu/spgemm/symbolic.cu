// The symbolic phase. Row i of C is the union of the rows k of B for which A(i,k) exists. A warp
// forms it in one of four ways:
//   bit rows  where B is dense enough, by OR-ing a bitmap of each;
//   hashing   if its columns fit in a table, together with its neighbours';
//   sorting   for up to a thousand products that lie far apart;
//   windows   otherwise.
// The latency of B's indices and instruction issue bound the speed.
#include <stdlib.h>

#include "core/memory.h"
#include "sparse/gpu/spgemm/hashed_rows.cuh"
#include "sparse/gpu/spgemm/windows.cuh"
#include "sparse/phases.h"

namespace {

constexpr int WARPS = 4, WINDOW_WORDS = MOST_WARP_WORDS;
constexpr int HEAVY_SOURCES = 2048, HEAVY_PASSES = 96; // over 32 sources, in all the windows
constexpr int SORTED_SPREAD = 256; // columns for each product, beyond which sorting beats a bitmap

// Calls visit(column, place among the warp's) for every block in the lanes' ranges. As many lanes
// share a range as the longest can use, and BATCH loads are in flight for each.
template <typename Visit>
TWI_DEVICE void visit_ranges(const SymbolicJob &job, Range own, Visit visit) {
    constexpr int BATCH = 4;
    const int lane = int(threadIdx.x % WARP), longest = __reduce_max_sync(ALL_LANES, own.length());
    const int log_width = min(32 - __clz(max(longest - 1, 0) / BATCH), 5), width = 1 << log_width;
    const int used = 32 - __clz(__ballot_sync(ALL_LANES, own.length() > 0));
    const int before = warp_running_sum(own.length()) - own.length();
    for (int owner = lane >> log_width, done = 0; done < used;
         owner += WARP >> log_width, done += WARP >> log_width) {
        const int32_t *indices = job.b.indices + __shfl_sync(ALL_LANES, own.first, owner);
        const unsigned length = __shfl_sync(ALL_LANES, own.length(), owner);
        const unsigned place = __shfl_sync(ALL_LANES, before, owner);
        for (unsigned at = lane & (width - 1); at < length; at += BATCH * width) {
            int columns[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; ++i)
                columns[i] = at + i * width < length ? indices[at + i * width] : -1;
#pragma unroll
            for (int i = 0; i < BATCH; ++i)
                if (columns[i] >= 0)
                    visit(columns[i], place + at + i * width);
        }
    }
}

TWI_DEVICE int join_bit_rows(const SymbolicJob &job, Range sources, int32_t *to) {
    const int lane = int(threadIdx.x % WARP);
    int count = 0;
    for (int first = 0; first < job.words; first += WARP) {
        const bool inside = first + lane < job.words;
        const unsigned *bits = job.bit_rows + (inside ? first + lane : 0);
        unsigned word = 0;
        for (int64_t at = sources.first; at < sources.end && __any_sync(ALL_LANES, ~word);
             at += WARP) {
            const int32_t row = job.a.indices[min(at + lane, sources.end - 1)];
#pragma unroll 16
            for (int owner = 0; owner < WARP; ++owner)
                word |= bits[int64_t(__shfl_sync(ALL_LANES, row, owner)) * job.words];
        }
        word = inside ? word : 0;
        count += to ? list_words(word, first * WARP, to + count)
                    : __reduce_add_sync(ALL_LANES, __popc(word));
    }
    return count;
}

TWI_DEVICE void bitonic_sort(unsigned *keys, int size) {
    for (int run = 2; run <= size; run *= 2)
        for (int gap = run / 2; gap > 0; gap /= 2) {
            __syncwarp();
            for (int pair = int(threadIdx.x % WARP); pair < size / 2; pair += WARP) {
                const int low = 2 * pair - (pair & (gap - 1));
                const unsigned x = keys[low], y = keys[low + gap];
                if ((x > y) == ((low & run) == 0)) {
                    keys[low] = y;
                    keys[low + gap] = x;
                }
            }
        }
    __syncwarp();
}

TWI_DEVICE int join_by_sorting(const SymbolicJob &job, Range sources, unsigned *keys, int32_t *to) {
    const int lane = int(threadIdx.x % WARP);
    int total = 0, count = 0;
    for (int64_t at = sources.first; at < sources.end; at += WARP) {
        const Range range = job.row_of_b(at + lane, sources.end);
        visit_ranges(job, range, [&](int column, unsigned place) { keys[total + place] = column; });
        total += __reduce_add_sync(ALL_LANES, range.length());
    }
    const int size = 1 << (32 - __clz(total - 1));
    for (int at = total + lane; at < size; at += WARP)
        keys[at] = UINT32_MAX;
    bitonic_sort(keys, size);
    for (int at = lane; at - lane < total; at += WARP) {
        const bool is_new = at < total && (at == 0 || keys[at] != keys[at - 1]);
        const unsigned news = __ballot_sync(ALL_LANES, is_new);
        if (is_new && to)
            to[count + __popc(news & lanes_before(lane))] = int32_t(keys[at]);
        count += __popc(news);
    }
    return count;
}

TWI_DEVICE int mark_window(const SymbolicJob &job, Range sources, Window window, unsigned *bitmap) {
    int next = INT32_MAX;
    for (int64_t at = sources.first; at < sources.end; at += WARP) {
        const Range range = job.row_of_b(at + threadIdx.x % WARP, sources.end);
        visit_ranges(job, window.part_of(job.b.indices, range, next),
                     [&](int column, unsigned) { mark_column(bitmap, column - window.left); });
    }
    return next;
}

// One row that the table cannot hold.
TWI_DEVICE void join_row(const SymbolicJob &job, int64_t row, unsigned *memory, Totals &totals,
                         int lane) {
    const Range sources = job.sources_of(row);
    const bool is_long = sources.length() > HEAVY_SOURCES;
    const Extent extent = is_long ? Extent{} : survey<1>(job, sources, true);
    const int span = extent.most - extent.least;
    const bool sorts = extent.products <= WINDOW_WORDS && span > SORTED_SPREAD * extent.products;
    const int passes = (span / (WINDOW_WORDS * WARP) + 1) * (sources.length() / WARP + 1);
    if (is_long || extent.products > HashedRows::MOST_PRODUCTS ||
        (!sorts && passes > HEAVY_PASSES)) {
        job.leave(row, sources.length(), lane);
        return;
    }
    int32_t *to = job.destination(row);
    __syncwarp();
    const int count =
        sorts ? join_by_sorting(job, sources, memory, to)
              : join_by_windows<1>(extent, memory, WINDOW_WORDS, to, [&](Window window) {
                    return mark_window(job, sources, window, memory);
                });
    totals.products += extent.products;
    if (job.counts && lane == 0)
        totals.add_row(job, row, sources.length(), count);
}

// A tile that is too much for the table is tried again with half the rows.
template <bool COUNTS>
__global__ void __launch_bounds__(WARPS *WARP, 8)
    join_row_tiles(const __grid_constant__ SymbolicJob job) {
    static_assert(sizeof(ColumnTable) >= WINDOW_WORDS * sizeof(unsigned), "it serves as a window");
    __shared__ HashedRows memory[WARPS];
    const int lane = lane_index(), warp = warp_index();
    HashedRows &own = memory[warp];
    Totals totals;
    for (int64_t top = (int64_t(blockIdx.x) * WARPS + warp) * job.tile_rows; top < job.rows;
         top += int64_t(gridDim.x) * WARPS * job.tile_rows) {
        const int64_t end = min(top + job.tile_rows, job.rows);
        int rows = MOST_TILE_ROWS;
        for (int64_t row = top; row < end;) {
            rows = int(min(end - row, int64_t(rows)));
            const Range sources = job.sources_of(min(row + lane, end - 1));
            const bool is_short = __shfl_sync(ALL_LANES, sources.end, rows - 1) -
                                      __shfl_sync(ALL_LANES, sources.first, 0) <=
                                  HEAVY_SOURCES;
            HashedRows::Tally tally;
            if (is_short && job.window_words == 0 &&
                own.gather<COUNTS>(job.a, job.b, RowTile::of(sources.first, sources.end, rows),
                                   tally, lane)) {
                const int above = __shfl_up_sync(ALL_LANES, tally.blocks, 1);
                totals.products += tally.products;
                if (!COUNTS)
                    own.list(tally.words, job.destination(row), lane);
                else if (lane < rows)
                    totals.add_row(job, row + lane, sources.length(),
                                   tally.blocks - (lane ? above : 0));
                row += rows;
                rows *= tally.words < ColumnTable::MOST_WORDS / 3 ? 2 : 1;
            } else if (rows > 1) {
                rows /= 2;
            } else {
                join_row(job, row++, &own.table.entries->key, totals, lane);
            }
        }
    }
    if (COUNTS)
        totals.report(job.counters);
}

__global__ void __launch_bounds__(WARPS *WARP)
    join_dense_rows(const __grid_constant__ SymbolicJob job) {
    const int lane = int(threadIdx.x % WARP);
    Totals totals;
    for (int64_t row = int64_t(blockIdx.x) * WARPS + warp_index(); row < job.rows;
         row += int64_t(gridDim.x) * WARPS) {
        const Range sources = job.sources_of(row);
        if (sources.length() > SHARED_SOURCES) {
            job.leave(row, sources.length(), lane);
            continue;
        }
        totals.products += job.counts ? survey<1>(job, sources, false).products : 0;
        const int count = join_bit_rows(job, sources, job.destination(row));
        if (job.counts && lane == 0)
            totals.add_row(job, row, sources.length(), count);
    }
    if (job.counts)
        totals.report(job.counters);
}

// A block for each row of B, and the lanes that share a word write it together.
__global__ void __launch_bounds__(WARPS *WARP) make_bit_rows(SymbolicJob job) {
    const int64_t row = blockIdx.x, end = job.b.indptr[row + 1];
    for (int64_t at = job.b.indptr[row] + threadIdx.x; at < end; at += WARPS * WARP) {
        const unsigned column = job.b.indices[at];
        const unsigned peers = __match_any_sync(__activemask(), column / WARP);
        const unsigned word = __reduce_or_sync(peers, 1U << column % WARP);
        if ((peers & lanes_before(int(threadIdx.x % WARP))) == 0)
            atomicOr(&job.bit_rows[row * job.words + column / WARP], word);
    }
}

// After the counters come the listed rows, any bit rows, and the shared rows' bitmaps. The last two
// take no more room than B's indices.
struct Layout {
    int64_t rows, words, bit_rows, most_shared;

    explicit Layout(const twi_factors *factors) {
        constexpr int SHORTEST_BIT_ROW = 16; // blocks
        const tw_bsr &a = factors->a, &b = factors->b;
        const int64_t inner = twi_block_rows(&b);
        rows = twi_block_rows(&a);
        words = twi_max(twi_divide_up(twi_block_cols(&b), WARP), 1);
        bit_rows = twi_uses_bit_rows(&b) && b.blocks >= SHORTEST_BIT_ROW * inner ? inner : 0;
        most_shared = inner <= SHARED_SOURCES
                          ? 0
                          : twi_min(twi_min(a.blocks / SHARED_SOURCES, MOST_SHARED_ROWS),
                                    b.blocks / words - bit_rows);
    }

    int64_t bytes_before_bitmaps() const {
        return int64_t(sizeof(Counters)) + 4 * (rows + bit_rows * words);
    }
};

int64_t workspace(const tw_context *, const twi_factors *factors) {
    const Layout layout(factors);
    return layout.bytes_before_bitmaps() + 4 * layout.most_shared * layout.words;
}

// As many rows as would half fill the table, if they are typical and no two products meet.
int tile_rows(const tw_context *context, const twi_factors *factors, int64_t rows) {
    constexpr int WARPS_PER_PROCESSOR = 32;
    const double products = double(factors->a.blocks) / double(rows) * double(factors->b.blocks) /
                            double(twi_max(twi_block_rows(&factors->b), 1));
    const int64_t fitting = int64_t(
        (getenv("TW_TILE") ? atoi(getenv("TW_TILE")) : ColumnTable::SIZE / 2) / (products + 0.5));
    return int(twi_max(twi_min(twi_min(fitting, MOST_TILE_ROWS),
                               rows / (WARPS_PER_PROCESSOR * context->gpu.multiprocessors)),
                       1));
}

tw_status join(tw_context *context, const twi_factors *factors, void *memory, bool counts) {
    constexpr int BLOCKS_PER_PROCESSOR = 48; // several waves, so that uneven rows even out
    const Layout layout(factors);
    const int64_t rows = layout.rows;
    auto *counters = static_cast<Counters *>(memory);
    auto *listed = reinterpret_cast<int32_t *>(counters + 1);
    auto *bits = reinterpret_cast<unsigned *>(listed + rows);
    const bool has_long_rows =
        (counts ? twi_block_rows(&factors->b) : factors->longest_a) > SHARED_SOURCES;
    TWI_TRY(twi_zero(context, memory,
                     layout.bit_rows ? layout.bytes_before_bitmaps() : offsetof(Counters, blocks)));
    if (rows == 0)
        return TW_OK;
    const SymbolicJob job = {factors->a,
                             factors->b,
                             factors->c,
                             rows,
                             counters,
                             listed,
                             layout.bit_rows ? bits : nullptr,
                             bits + layout.bit_rows * layout.words,
                             int(layout.words),
                             unsigned(has_long_rows ? layout.most_shared : 0),
                             layout.bit_rows ? 1 : tile_rows(context, factors, rows),
                             getenv("TW_NOHASH") != nullptr,
                             counts};
    const int64_t blocks = twi_min(twi_divide_up(rows, WARPS * job.tile_rows),
                                   context->gpu.multiprocessors * BLOCKS_PER_PROCESSOR);
    if (job.bit_rows)
        TWI_TRY(launch(context, make_bit_rows, {layout.bit_rows, 1}, WARPS * WARP, 0, job));
    TWI_TRY(launch(context,
                   job.bit_rows ? join_dense_rows
                   : counts     ? join_row_tiles<true>
                                : join_row_tiles<false>,
                   {blocks, 1}, WARPS * WARP, 0, job));
    return job.bit_rows && !has_long_rows ? TW_OK : twi_join_heavy_rows(context, job);
}

tw_status count(tw_context *context, twi_factors *factors, void *memory, int64_t *products) {
    auto *counters = static_cast<Counters *>(memory);
    int64_t *mailbox;
    TWI_TRY(twi_cuda_mailbox(context, &mailbox));
    TWI_TRY(join(context, factors, memory, true));
    TWI_TRY(twi_cuda_scan(context, factors->c.indptr, twi_block_rows(&factors->c),
                          counters->scan_scratch, &counters->blocks));
    TWI_TRY(twi_cuda_copy(context, mailbox, counters, offsetof(Counters, scan_scratch)));
    TWI_TRY(twi_cuda_synchronize(context));
    const auto *found = reinterpret_cast<const Counters *>(mailbox);
    *products = int64_t(found->products);
    factors->c.blocks = found->blocks;
    factors->longest_a = found->longest_a;
    factors->longest_c = found->longest_c;
    return TW_OK;
}

tw_status fill_indices(tw_context *context, const twi_factors *factors, void *memory) {
    return join(context, factors, memory, false);
}

} // namespace

const twi_symbolic_phase TWI_GPU_SYMBOLIC = {workspace, count, fill_indices};
