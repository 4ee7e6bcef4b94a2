// Gustavson's method, C(i,:) += A(i,k) B(k,:), for the smallest blocks. A warp holds the sums of a
// row tile in shared memory, and a lane takes one product at a time. Sources of one row add in
// turn, so the sums are in rising order of k. Instruction issue and shared memory bound it.
#include <stdlib.h>

#include "sparse/gpu/block_math.cuh"
#include "sparse/gpu/spgemm/numeric.cuh"
#include "sparse/gpu/spgemm/row_tiles.cuh"
#include "sparse/padding.h"

namespace {

constexpr int WARPS = 2, TILE_BLOCKS = 256; // unless one row has more
static_assert(SURELY_HASHED == ColumnTable::MOST_WORDS, "a word may hold a single column");

struct Job {
    tw_bsr a, b, c;
    int64_t rows;
    int warp_rows, warp_bytes;
    LongRows long_rows;
    int *flag;
};

template <typename T, int COUNT>
struct alignas(COUNT % 2                ? sizeof(T)
               : COUNT * sizeof(T) < 16 ? 8
                                        : 16) Values {
    T at[COUNT];
};

template <typename T, int M, bool PADDED> struct HashedSums {
    using Out = typename Stored<T>::Out;
    using Block = Values<T, M * M>;
    using Sums = Values<Out, M * M>;
    static constexpr int AT_ONCE = sizeof(Block) <= 8 ? 4 : sizeof(Block) <= 16 ? 2 : 1;
    static constexpr int SLOT_SHIFT = ColumnTable::WORD; // an entry has its word's first slot there

    ColumnTable table;
    Source sources[WARP];

    TWI_DEVICE Sums *sums() { return reinterpret_cast<Sums *>(this + 1); }

    // Lane r gives the end of row r among the tile's blocks. False if the table fills up.
    TWI_DEVICE bool fill_table(const int32_t *cols, int count, int end, int rows, int lane) {
        table.clear(lane);
        unsigned last_key = ColumnTable::EMPTY;
        for (int slot = lane, words = 0, col = __ldcs(cols + min(slot, count - 1));
             slot - lane < count; slot += WARP) {
            const unsigned key = ColumnTable::key_of(lane_holding(slot, end, rows), col),
                           bit = ColumnTable::bit_of(col);
            col = __ldcs(cols + min(slot + WARP, count - 1));
            const unsigned above = __shfl_up_sync(ALL_LANES, key, 1);
            const bool opens_word = slot < count && key != (lane ? above : last_key);
            last_key = __shfl_sync(ALL_LANES, key, WARP - 1);
            if ((words += __popc(__ballot_sync(ALL_LANES, opens_word))) > ColumnTable::MOST_WORDS)
                return false;
            if (slot < count) {
                ColumnTable::Search search = ColumnTable::start(key);
                table.claim(search);
                atomicOr(&table.entries[search.place].bits,
                         bit | (opens_word ? slot << SLOT_SHIFT : 0));
                sums()[slot] = {};
            }
        }
        return true;
    }

    TWI_DEVICE int slot_of(int row, int col) const {
        const unsigned bits = table.find(ColumnTable::key_of(row, col)).found.bits;
        return int(bits >> SLOT_SHIFT) + __popc(bits & (ColumnTable::bit_of(col) - 1));
    }

    // Only the first `inner` columns of A's block take part.
    TWI_DEVICE void add(int slot, const Block &a, const Block &b, int inner) {
        Sums own = sums()[slot];
#pragma unroll
        for (int k = 0; k < M; ++k)
#pragma unroll
            for (int at = 0; at < M * M; ++at)
                if (!PADDED || k < inner)
                    own.at[at] = Stored<T>::plus_product(own.at[at], a.at[at / M * M + k],
                                                         b.at[k * M + at % M]);
        sums()[slot] = own;
    }

    TWI_DEVICE void add_batch(const Job &job, const RowTile &tile, ProductBatch batch, int lane) {
        const auto *a = static_cast<const Block *>(job.a.values) + tile.first;
        const auto *b = static_cast<const Block *>(job.b.values);
        for (int product = 0; product < batch.total; product += AT_ONCE * WARP) {
            int cols[AT_ONCE], rows[AT_ONCE], turns[AT_ONCE], inners[AT_ONCE];
            Block left[AT_ONCE], right[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i) {
                const int at = product + i * WARP;
                const Source source = batch.step(at, lane, turns[i]);
                const int64_t block = source.origin + min(at + lane, batch.total - 1);
                // Different rows share turns, and both numbers rise along a row.
                turns[i] = at + lane < batch.total ? min(turns[i], int(source.place_in_row)) : -1;
                rows[i] = source.row;
                cols[i] = __ldg(job.b.indices + block);
                right[i] = b[block];
                left[i] = a[source.index];
                inners[i] =
                    PADDED ? int(job.a.cols) - __ldg(job.a.indices + tile.first + source.index) * M
                           : M;
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i) {
                if (product + i * WARP >= batch.total)
                    break;
                const int slot = slot_of(rows[i], cols[i]);
#pragma unroll 1
                for (int turn = 0, last = __reduce_max_sync(ALL_LANES, turns[i]); turn <= last;
                     ++turn) {
                    if (turn == turns[i])
                        add(slot, left[i], right[i], inners[i]);
                    __syncwarp();
                }
            }
        }
    }

    TWI_DEVICE void store(const Job &job, int64_t first, int count, int lane) {
        const Out *own = sums()->at;
        Out *to = static_cast<Out *>(job.c.values) + first * M * M;
        bool saw_zeros = false;
        for (int at = lane; at < count * M * M; at += WARP) {
            const Out sum = PADDED && twi_is_padding(&job.c, first * M * M + at) ? 0 : own[at];
            saw_zeros |= sum == 0 && at % (M * M) == 0;
            __stcs(to + at, sum);
        }
        if (sizeof(T) == sizeof(uint16_t) && saw_zeros)
            *job.flag = 1;
    }
};

template <typename T, int M, bool PADDED>
__global__ void __launch_bounds__(WARPS *WARP, M == 1 ? 16 : 8)
    sum_row_tiles(const __grid_constant__ Job job) {
    const int lane = lane_index(), warp = warp_index();
    auto &own = *reinterpret_cast<HashedSums<T, M, PADDED> *>(shared_memory<char>() +
                                                              warp * job.warp_bytes);
    int64_t row = (int64_t(blockIdx.x) * WARPS + warp) * job.warp_rows;
    for (const int64_t end = min(row + job.warp_rows, job.rows); row < end;) {
        const int64_t probed = min(row + lane, end - 1);
        const int64_t a_start = __ldg(job.a.indptr + probed),
                      a_end = __ldg(job.a.indptr + probed + 1);
        const int64_t c_start = __ldg(job.c.indptr + probed),
                      c_end = __ldg(job.c.indptr + probed + 1);
        const int64_t first = __shfl_sync(ALL_LANES, c_start, 0);
        const bool fits =
            row + lane < end && !job.long_rows.has(a_end - a_start, c_end - c_start) &&
            (lane == 0 || c_end - first <= min(TILE_BLOCKS, job.long_rows.most_blocks));
        const int rows = __ffs(__ballot_sync(ALL_LANES, !fits)) - 1;
        const int count = __shfl_sync(ALL_LANES, int(c_end - first), max(rows - 1, 0));
        if (count > 0 && rows > 0 &&
            own.fill_table(job.c.indices + first, count, int(c_end - first), rows, lane)) {
            const RowTile tile = RowTile::of(a_start, a_end, rows);
            for (int source = 0; source < tile.sources; source += WARP)
                own.add_batch(
                    job, tile,
                    ProductBatch::load(job.a, job.b, tile, source, INT32_MAX, own.sources, lane),
                    lane);
            own.store(job, first, count, lane);
        } else if (count > 0 && lane == 0) {
            job.long_rows.add(row);
        }
        row += max(rows, 1);
    }
}

template <typename T, int M> auto kernel_for(bool is_padded) {
    return is_padded ? sum_row_tiles<T, M, (M > 1)> : sum_row_tiles<T, M, false>;
}

template <typename T> auto kernel_for(int m, bool is_padded) {
    if constexpr (sizeof(T) > 2)
        if (m == 3)
            return kernel_for<T, 3>(is_padded);
    return (m == 1 ? kernel_for<T, 1> : kernel_for<T, 2>)(is_padded);
}

} // namespace

// Room for the longest row, unless a few long ones would then leave a multiprocessor few warps.
int twi_hash_capacity(const twi_factors *factors) {
    constexpr int MOST_BYTES = 24 << 10, USUAL_BYTES = 4 << 10, SPREAD = 3;
    const tw_bsr &c = factors->c;
    const bool is_aligned = is_aligned_16(factors->a.values) && is_aligned_16(factors->b.values);
    if (c.block_size > (c.dtype == TW_U32 ? 2 : 3) || (c.block_size == 2 && !is_aligned))
        return 0;
    const int64_t bytes = twi_block_bytes(&c);
    const int64_t usual = twi_max(USUAL_BYTES / bytes, SPREAD * c.blocks / twi_block_rows(&c));
    return int(
        twi_min(twi_min(twi_max(factors->longest_c, c.block_size < 3 ? TILE_BLOCKS : 128), usual),
                MOST_BYTES / bytes));
}

tw_status twi_sum_hashed_rows(tw_context *context, const twi_factors *factors, LongRows long_rows,
                              int *flag) {
    constexpr int WARPS_PER_PROCESSOR = 32;
    const tw_bsr &a = factors->a, &b = factors->b, &c = factors->c;
    const int64_t rows = twi_block_rows(&c);
    const int64_t filling = twi_min(TILE_BLOCKS, long_rows.most_blocks) * rows / c.blocks;
    const int warp_rows =
        int(twi_max(twi_min(twi_min(filling, MOST_TILE_ROWS),
                            rows / (WARPS_PER_PROCESSOR * context->gpu.multiprocessors)),
                    1));
    const int warp_bytes = int(twi_round_up(
        sizeof(HashedSums<float, 1, false>) + long_rows.most_blocks * twi_block_bytes(&c), 16));
    const auto pick = a.dtype == TW_U16   ? kernel_for<uint16_t>
                      : a.dtype == TW_F32 ? kernel_for<float>
                                          : kernel_for<double>;
    return launch(context, pick(a.block_size, twi_has_padding(&a) || twi_has_padding(&b)),
                  {twi_divide_up(rows, WARPS * warp_rows), 1}, WARPS * WARP, WARPS * warp_bytes,
                  Job{a, b, c, rows, warp_rows, warp_bytes, long_rows, flag});
}
