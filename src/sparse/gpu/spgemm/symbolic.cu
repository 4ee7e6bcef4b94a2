// The symbolic phase. Row i of C is the union of the rows k of B for which A(i,k) exists. A warp
// forms it in one of four ways:
//   bit rows  where B is dense enough, by OR-ing a bitmap of each;
//   hashing   if its columns come in runs or repeat, and fit in a table;
//   sorting   for a few products that lie apart;
//   windows   otherwise.
// Instruction issue bounds the speed.
#include "core/memory.h"
#include "sparse/gpu/spgemm/tile_columns.cuh"
#include "sparse/gpu/spgemm/windows.cuh"
#include "sparse/phases.h"

namespace {

constexpr int WARPS = 4, WINDOW_WORDS = TileColumns::SPARE_WORDS;
constexpr int HEAVY_PASSES = 96;   // over 32 sources, in all the windows
constexpr int SORTED_SPREAD = 256; // columns for each product, beyond which sorting beats a bitmap
static_assert(WINDOW_WORDS <= MOST_WARP_WORDS);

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

// For rows of B that are about equally long. As many lanes share one as the longest can use, and
// each has a few loads in flight.
TWI_DEVICE void mark_even_rows(const int32_t *all, Range own, int longest, int left,
                               unsigned *bitmap, int lane) {
    constexpr int AT_ONCE = 4;
    const int log_width = min(32 - __clz(max(longest - 1, 0) / AT_ONCE), 5), width = 1 << log_width;
    const int used = 32 - __clz(__ballot_sync(ALL_LANES, own.length() > 0));
    for (int done = 0; done < used; done += WARP >> log_width) {
        const int owner = done + (lane >> log_width);
        const int32_t *indices = all + __shfl_sync(ALL_LANES, own.first, owner);
        const unsigned length = __shfl_sync(ALL_LANES, own.length(), owner);
        for (unsigned at = lane & (width - 1); at < length; at += AT_ONCE * width) {
            int columns[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i)
                columns[i] = at + i * width < length ? indices[at + i * width] : -1;
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i)
                if (columns[i] >= 0)
                    mark_column(bitmap, columns[i] - left);
        }
    }
}

TWI_DEVICE int mark_window(const SymbolicJob &job, Range sources, Window window, TileColumns &own,
                           int lane) {
    int next = INT32_MAX;
    for (int64_t at = sources.first; at < sources.end; at += WARP) {
        const Range range =
            window.part_of(job.b.indices, job.row_of_b(at + lane, sources.end), next);
        const int longest = __reduce_max_sync(ALL_LANES, range.length());
        if (longest * int(min(sources.end - at, int64_t(WARP))) <=
            2 * __reduce_add_sync(ALL_LANES, range.length()))
            mark_even_rows(job.b.indices, range, longest, window.left, own.spare, lane);
        else
            ProductBatch::of({range.first}, range.length(), own.sources, lane)
                .for_each_column(
                    job.b.indices, lane,
                    [&](unsigned, unsigned col, int) { mark_column(own.spare, col - window.left); },
                    [] { return true; });
    }
    return next;
}

// A warp's way through its tiles. Neighbouring rows are alike, so it first tries what suited the
// last. A tile that is too much is tried again with half the rows.
template <bool COUNTS> struct TileJoiner {
    enum Way { HASHING, SORTING, SORTING_MANY, WINDOWS };

    const SymbolicJob &job;
    TileColumns &own;
    int lane;
    Way way = job.has_large_rows ? WINDOWS : HASHING;
    Totals totals = {};

    // One row. False if it is to be sorted after all, or with `may_hash` hashed.
    TWI_DEVICE bool join_large_row(int64_t row, bool may_hash) {
        const Range sources = job.sources_of(row);
        const bool is_long = sources.length() > job.most_sources;
        const Extent extent = is_long ? Extent{} : survey<1>(job, sources, true);
        const int span = extent.most - extent.least, windows = span / (WINDOW_WORDS * WARP) + 1;
        const bool is_scattered =
            extent.products <= WINDOW_WORDS && span > SORTED_SPREAD * extent.products;
        if (!is_long && (is_scattered || (may_hash && windows > 1))) {
            way = may_hash ? HASHING : SORTING_MANY;
            return false;
        }
        way = HASHING;
        if (is_long || extent.products > job.most_products ||
            windows * (sources.length() / WARP + 1) > HEAVY_PASSES) {
            job.leave(row, sources.length(), lane);
            return true;
        }
        __syncwarp();
        const int count = join_by_windows<1>(
            extent, own.spare, WINDOW_WORDS, job.destination(row),
            [&](Window window) { return mark_window(job, sources, window, own, lane); });
        totals.products += extent.products;
        way = windows == 1 && job.has_large_rows ? WINDOWS
              : 2 * count > extent.products      ? SORTING
                                                 : HASHING;
        if (COUNTS && lane == 0)
            totals.add_row(job, row, sources.length(), count);
        return true;
    }

    // Returns the tile's words, or -1 if it is too much.
    TWI_DEVICE int join_tile(int64_t row, int rows) {
        const Range sources = job.sources_of(row + min(lane, rows - 1));
        const RowTile tile = RowTile::of(sources.first, sources.end, rows);
        if (__shfl_sync(ALL_LANES, sources.end, rows - 1) - tile.first > job.most_sources)
            return -1;
        int32_t *to = COUNTS ? nullptr : job.destination(row);
        Tally tally;
        if (!(way == HASHING
                  ? own.hash<COUNTS>(job.a, job.b, tile, job.most_products, tally, to, lane)
                  : own.sort<COUNTS>(job.a, job.b, tile,
                                     way == SORTING ? MOST_KEYS_IN_REGISTERS : WINDOW_WORDS, tally,
                                     to, lane)))
            return -1;
        totals.products += tally.products;
        if (COUNTS && lane < rows)
            totals.add_row(job, row + lane, sources.length(), own.counts[lane]);
        way = 3 * tally.words > 2 * tally.products ? SORTING : HASHING;
        return tally.words;
    }

    TWI_DEVICE void join_rows(int64_t row, int64_t end) {
        for (int rows = MOST_TILE_ROWS; row < end;) {
            way =
                Way(__shfl_sync(ALL_LANES, way, 0)); // so that the compiler knows that lanes agree
            rows = __shfl_sync(ALL_LANES, int(min(end - row, int64_t(rows))), 0);
            const int words = way == WINDOWS ? -1 : join_tile(row, rows);
            if (words >= 0) {
                row += rows;
                rows *= words < ColumnTable::MOST_WORDS / 3 ? 2 : 1;
            } else if (rows > 1) {
                rows /= 2;
            } else {
                row += __any_sync(ALL_LANES, join_large_row(row, way == WINDOWS));
            }
        }
    }
};

template <bool COUNTS>
__global__ void __launch_bounds__(WARPS *WARP, 8)
    join_row_tiles(const __grid_constant__ SymbolicJob job) {
    __shared__ TileColumns memory[WARPS];
    const int warp = warp_index();
    TileJoiner<COUNTS> joiner = {job, memory[warp], lane_index()};
    for (int64_t top = (int64_t(blockIdx.x) * WARPS + warp) * job.tile_rows; top < job.rows;
         top += int64_t(gridDim.x) * WARPS * job.tile_rows)
        joiner.join_rows(top, min(top + job.tile_rows, job.rows));
    if (COUNTS)
        joiner.totals.template report<WARPS>(job.counters);
}

__global__ void __launch_bounds__(WARPS *WARP)
    join_dense_rows(const __grid_constant__ SymbolicJob job) {
    const int lane = int(threadIdx.x % WARP);
    Totals totals = {};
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
        totals.report<WARPS>(job.counters);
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
        most_shared = inner <= SHARED_SOURCES || b.blocks > INT32_MAX
                          ? 0
                          : twi_min(twi_min(a.blocks / SHARED_SOURCES, MOST_SHARED_ROWS),
                                    b.blocks / words - bit_rows);
    }
};

int64_t workspace(const tw_context *, const twi_factors *factors) {
    const Layout layout(factors);
    return int64_t(sizeof(Counters)) +
           4 * (layout.rows + (layout.bit_rows + layout.most_shared) * layout.words);
}

// A tile has as many typical rows as would half fill the table if no two products met. A row is
// heavy if its warp would still be at it when the others have finished.
void set_limits(const tw_context *context, SymbolicJob &job) {
    constexpr int WARPS_PER_PROCESSOR = 32, SPREAD = 3;
    const double warps = WARPS_PER_PROCESSOR * context->gpu.multiprocessors,
                 rows = fmax(double(job.rows), 1);
    const double sources = double(job.a.blocks) / rows;
    const double products =
        sources * double(job.b.blocks) / double(twi_max(twi_block_rows(&job.b), 1));
    const double typical_rows = fmax(rows / warps, 1) * SPREAD;
    job.tile_rows = int(
        fmax(fmin(fmin(ColumnTable::SIZE / 2.0 / fmax(products, 1), double(most_tile_rows(job.b))),
                  rows / warps),
             1));
    job.most_sources = int(fmin(fmax(typical_rows * sources, 8 * WARP), 2048));
    job.most_products = int(
        fmin(fmax(fmax(typical_rows * products, sources * rows / 16), 2 * WINDOW_WORDS), 1 << 15));
    job.has_large_rows = products > ColumnTable::SIZE;
}

SymbolicJob job_for(const tw_context *context, const twi_factors *factors, void *memory,
                    bool counts) {
    const Layout layout(factors);
    auto *counters = static_cast<Counters *>(memory);
    auto *listed = reinterpret_cast<int32_t *>(counters + 1);
    auto *bits = reinterpret_cast<unsigned *>(listed + layout.rows);
    SymbolicJob job = {factors->a,
                       factors->b,
                       factors->c,
                       layout.rows,
                       counters,
                       listed,
                       layout.bit_rows ? bits : nullptr,
                       bits + layout.bit_rows * layout.words,
                       int(layout.words),
                       unsigned(layout.most_shared),
                       counts};
    set_limits(context, job);
    return job;
}

// All the rows but those that it lists as heavy or shared.
tw_status join_by_warps(tw_context *context, const SymbolicJob &job, bool needs_counters) {
    constexpr int BLOCKS_PER_PROCESSOR = 48; // several waves, so that uneven rows even out
    auto *start = reinterpret_cast<char *>(job.counters);
    if (needs_counters || job.bit_rows)
        TWI_TRY(twi_zero(context, start,
                         job.bit_rows ? reinterpret_cast<char *>(job.bitmaps) - start
                                      : offsetof(Counters, scan_scratch)));
    if (job.rows == 0)
        return TW_OK;
    if (job.bit_rows)
        TWI_TRY(launch(context, make_bit_rows, {twi_block_rows(&job.b), 1}, WARPS * WARP, 0, job));
    const int64_t blocks =
        twi_min(twi_divide_up(job.rows, WARPS * (job.bit_rows ? 1 : job.tile_rows)),
                context->gpu.multiprocessors * BLOCKS_PER_PROCESSOR);
    return launch(context,
                  job.bit_rows ? join_dense_rows
                  : job.counts ? join_row_tiles<true>
                               : join_row_tiles<false>,
                  {blocks, 1}, WARPS * WARP, 0, job);
}

// The scan is left running while the host makes room for the result.
tw_status count(tw_context *context, twi_factors *factors, void *memory, int64_t *products) {
    const SymbolicJob job = job_for(context, factors, memory, true);
    int64_t *mailbox;
    TWI_TRY(twi_cuda_mailbox(context, &mailbox));
    const auto *found = reinterpret_cast<const Counters *>(mailbox);
    const auto read_counters = [&] {
        TWI_TRY(twi_cuda_copy(context, mailbox, memory, offsetof(Counters, scan_scratch)));
        return twi_cuda_synchronize(context);
    };
    TWI_TRY(join_by_warps(context, job, true));
    TWI_TRY(read_counters());
    const bool has_heavy_rows = found->heavy_rows + found->shared_rows > 0;
    if (has_heavy_rows) {
        TWI_TRY(twi_join_heavy_rows(context, job, found->shared_rows > 0));
        TWI_TRY(read_counters());
    }
    *products = int64_t(found->products);
    factors->c.blocks = int64_t(found->blocks);
    factors->found = {found->longest_a, found->longest_c, has_heavy_rows};
    return twi_cuda_scan(context, factors->c.indptr, job.rows, job.counters->scan_scratch,
                         job.counters->scan_scratch + TWI_SCAN_SCRATCH);
}

// This run makes the same choices as the count did.
tw_status fill_indices(tw_context *context, const twi_factors *factors, void *memory) {
    const SymbolicJob job = job_for(context, factors, memory, false);
    TWI_TRY(join_by_warps(context, job, factors->found.has_heavy_rows));
    return factors->found.has_heavy_rows
               ? twi_join_heavy_rows(context, job, factors->found.longest_a > SHARED_SOURCES)
               : TW_OK;
}

} // namespace

const twi_symbolic_phase TWI_GPU_SYMBOLIC = {workspace, count, fill_indices};
