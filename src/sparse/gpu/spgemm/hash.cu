// Gustavson's method, C(i,:) += A(i,k) B(k,:), for the smallest blocks. A warp holds the sums of a
// row tile in shared memory, and a lane takes one product at a time. It finds the sum in a hash
// table if the columns come in runs, and otherwise by bisection. Sources of one row add in turn, so
// the sums are in rising order of k. Instruction issue and shared memory bound it.
#include "sparse/gpu/spgemm/bisect.cuh"
#include "sparse/gpu/spgemm/numeric.cuh"
#include "sparse/gpu/spgemm/row_tiles.cuh"
#include "sparse/padding.h"

namespace {

constexpr int WARPS = 2, MOST_BLOCKS = 2048;
constexpr int TILE_BLOCKS = 256; // unless one row has more

struct Job {
    tw_bsr a, b, c;
    int64_t rows;
    int warp_rows, warp_bytes, sums_at; // the last two are in a warp's shared memory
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

    Source *sources;
    unsigned *keys; // of the tile's blocks, or else a table
    Sums *sums;
    int count = 0;
    bool is_hashed = false;

    TWI_DEVICE ColumnTable &table() const { return *reinterpret_cast<ColumnTable *>(keys); }

    // Lane r gives the end of row r among the tile's blocks. False if the words are too many to
    // pay.
    TWI_DEVICE bool fill_table(const int32_t *cols, int end, int rows, int lane) {
        unsigned last_key = NO_KEY, col = __ldg(cols + min(lane, count - 1));
        for (int slot = lane, words = 0; slot - lane < count; slot += WARP) {
            const unsigned key = ColumnTable::key_of(
                               unsigned(lane_holding(slot, end, rows)) << ROW_SHIFT, col),
                           bit = ColumnTable::bit_of(col);
            col = __ldg(cols + min(slot + WARP, count - 1));
            const unsigned above = __shfl_up_sync(ALL_LANES, key, 1);
            const bool opens_word = slot < count && key != (lane ? above : last_key);
            last_key = __shfl_sync(ALL_LANES, key, WARP - 1);
            words += __popc(__ballot_sync(ALL_LANES, opens_word));
            if (words > min(ColumnTable::SIZE / 2, 2 * (slot - lane + WARP) / 3))
                return false;
            if (slot == lane)
                table().clear(lane);
            // The first lane of each run of one word claims it for them all.
            const unsigned firsts = __ballot_sync(ALL_LANES, opens_word) | 1;
            unsigned place = ColumnTable::home_of(key);
            if (firsts >> lane & 1)
                table().claim(key, place);
            place = __shfl_sync(ALL_LANES, place, 31 - __clz(firsts & ~(~1U << lane)));
            if (slot < count)
                atomicOr(table().bits + place, bit | (opens_word ? slot << SLOT_SHIFT : 0));
        }
        return true;
    }

    TWI_DEVICE void start(const int32_t *cols, int blocks, int end, int rows, int lane) {
        count = blocks;
        is_hashed = fill_table(cols, end, rows, lane);
        __syncwarp();
#pragma unroll 4
        for (int slot = lane; !is_hashed && slot - lane < count; slot += WARP) {
            const unsigned row_bits = unsigned(lane_holding(slot, end, rows)) << ROW_SHIFT;
            if (slot < count)
                keys[slot] = row_bits + __ldg(cols + slot);
        }
        for (int at = lane; at < int((count * sizeof(Sums) + 15) / 16); at += WARP)
            reinterpret_cast<uint4 *>(sums)[at] = {0, 0, 0, 0};
    }

    TWI_DEVICE void find_slots(const unsigned *rows, const unsigned *cols, int *slots) const {
        unsigned wanted[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i) {
            wanted[i] = rows[i] + cols[i];
            slots[i] = 0;
        }
        if (!is_hashed) {
            bisect<MOST_BLOCKS, AT_ONCE>(keys, count, wanted, slots);
            return;
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE; ++i) {
            const unsigned bits = table().find(ColumnTable::key_of(rows[i], cols[i]));
            slots[i] = int(bits >> SLOT_SHIFT) + __popc(bits & (ColumnTable::bit_of(cols[i]) - 1));
        }
    }

    // Only the first `inner` columns of A's block take part.
    TWI_DEVICE void add(int slot, const Block &a, const Block &b, int inner) {
        Sums own = sums[slot];
#pragma unroll
        for (int k = 0; k < M; ++k)
#pragma unroll
            for (int at = 0; at < M * M; ++at)
                if (!PADDED || k < inner)
                    own.at[at] = Stored<T>::plus_product(own.at[at], a.at[at / M * M + k],
                                                         b.at[k * M + at % M]);
        sums[slot] = own;
    }

    TWI_DEVICE void add_batch(const Job &job, const RowTile &tile, ProductBatch batch, int lane) {
        const auto *a = static_cast<const Block *>(job.a.values) + tile.first;
        const auto *b = static_cast<const Block *>(job.b.values);
        for (int product = 0; product < batch.total; product += AT_ONCE * WARP) {
            unsigned rows[AT_ONCE], cols[AT_ONCE];
            int slots[AT_ONCE], turns[AT_ONCE], inners[AT_ONCE];
            Block left[AT_ONCE], right[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i) {
                const int at = product + i * WARP;
                const Source source = batch.step(at, lane, turns[i]);
                const int64_t block = source.origin;
                // Different rows share turns, and both numbers rise along a row.
                turns[i] = at + lane < batch.total ? min(turns[i], int(source.place_in_row)) : -1;
                rows[i] = source.row_bits;
                cols[i] = __ldg(job.b.indices + block);
                right[i] = b[block];
                left[i] = a[source.index];
                inners[i] =
                    PADDED ? int(job.a.cols) - __ldg(job.a.indices + tile.first + source.index) * M
                           : M;
            }
            find_slots(rows, cols, slots);
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i) {
#pragma unroll 1
                for (int turn = 0, last = __reduce_max_sync(ALL_LANES, turns[i]); turn <= last;
                     ++turn) {
                    if (turn == turns[i])
                        add(slots[i], left[i], right[i], inners[i]);
                    __syncwarp();
                }
            }
        }
    }

    TWI_DEVICE void store(const Job &job, int64_t first, int lane) {
        const Out *own = sums->at;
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
    using Own = HashedSums<T, M, PADDED>;
    char *memory = shared_memory<char>() + warp * job.warp_bytes;
    Own own = {reinterpret_cast<Source *>(memory),
               reinterpret_cast<unsigned *>(memory + WARP * sizeof(Source)),
               reinterpret_cast<typename Own::Sums *>(memory + job.sums_at)};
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
        if (count > 0 && rows > 0) {
            own.start(job.c.indices + first, count, int(c_end - first), rows, lane);
            const RowTile tile = RowTile::of(a_start, a_end, rows);
            for (int source = 0; source < tile.sources; source += WARP)
                own.add_batch(
                    job, tile,
                    ProductBatch::load(job.a, job.b, tile, source, INT32_MAX, own.sources, lane),
                    lane);
            own.store(job, first, lane);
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
    constexpr int MOST_BYTES = 24 << 10, USUAL_BYTES = 6 << 10, SPREAD = 3, FEWEST = 128;
    const tw_bsr &c = factors->c;
    const bool is_aligned = is_aligned_16(factors->a.values) && is_aligned_16(factors->b.values);
    if (c.block_size > (c.dtype == TW_U32 ? 2 : 3) || (c.block_size == 2 && !is_aligned))
        return 0;
    const int64_t bytes = twi_block_bytes(&c), longest = factors->found.longest_c;
    const bool are_even = longest * twi_block_rows(&c) <= SPREAD * c.blocks;
    const int64_t most = twi_min((are_even && c.block_size == 1 ? MOST_BYTES : USUAL_BYTES) / bytes,
                                 are_even ? MOST_BLOCKS : MOST_BLOCKS / 2);
    return int(
        twi_min(twi_max(longest, c.block_size < 3 ? TILE_BLOCKS : FEWEST), twi_max(most, FEWEST)));
}

tw_status twi_sum_hashed_rows(tw_context *context, const twi_factors *factors, LongRows long_rows,
                              int *flag) {
    constexpr int WARPS_PER_PROCESSOR = 32;
    const tw_bsr &a = factors->a, &b = factors->b, &c = factors->c;
    const int64_t rows = twi_block_rows(&c), capacity = twi_round_up(long_rows.most_blocks, 4);
    const int64_t filling = twi_min(TILE_BLOCKS, capacity) * rows / c.blocks;
    const int warp_rows =
        int(twi_max(twi_min(twi_min(filling, most_tile_rows(b)),
                            rows / (WARPS_PER_PROCESSOR * context->gpu.multiprocessors)),
                    1));
    const int sums_at = int(WARP * sizeof(Source) + twi_max(sizeof(ColumnTable), 4 * capacity));
    const int warp_bytes = int(sums_at + capacity * twi_block_bytes(&c));
    const auto pick = a.dtype == TW_U16   ? kernel_for<uint16_t>
                      : a.dtype == TW_F32 ? kernel_for<float>
                                          : kernel_for<double>;
    return launch(context, pick(a.block_size, twi_has_padding(&a) || twi_has_padding(&b)),
                  {twi_divide_up(rows, WARPS * warp_rows), 1}, WARPS * WARP, WARPS * warp_bytes,
                  Job{a, b, c, rows, warp_rows, warp_bytes, sums_at, long_rows, flag});
}
