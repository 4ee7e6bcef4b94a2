// The symbolic phase of a row tile: its columns are gathered in a hash table, and counted or
// listed.
#ifndef TW_SPARSE_GPU_SPGEMM_HASHED_ROWS_CUH
#define TW_SPARSE_GPU_SPGEMM_HASHED_ROWS_CUH

#include "sparse/gpu/spgemm/row_tiles.cuh"

// A bitonic sort of COUNT keys in each lane, of which the first lane gets the least.
template <int COUNT> TWI_DEVICE void sort_in_registers(unsigned *keys, int lane) {
    // Each key meets the one whose index differs in the bits of `gap`.
    const auto exchange = [&](int gap) {
        const int lanes = gap / COUNT, within = gap % COUNT;
        unsigned others[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; ++i)
            others[i] =
                lanes ? __shfl_xor_sync(ALL_LANES, keys[i ^ within], lanes) : keys[i ^ within];
#pragma unroll
        for (int i = 0; i < COUNT; ++i)
            keys[i] = (lanes ? lane < (lane ^ lanes) : i < (i ^ within)) ? min(keys[i], others[i])
                                                                         : max(keys[i], others[i]);
    };
#pragma unroll
    for (int level = 1; 1 << level <= COUNT * WARP; ++level) {
        exchange((1 << level) - 1);
#pragma unroll
        for (int bit = level - 2; bit >= 0; --bit)
            exchange(1 << bit);
    }
}

// A warp's share of shared memory.
struct HashedRows {
    static constexpr int MOST_PRODUCTS = 1 << 15, AT_ONCE = 4;
    ColumnTable table;
    Source sources[WARP];
    unsigned keys[ColumnTable::MOST_WORDS + WARP]; // in use

    struct Tally {
        int words, products;
        int blocks; // in this lane's row and those before it
    };

    // False if the table fills up, or there are too many products for one warp.
    template <bool COUNTS>
    TWI_DEVICE bool gather(const tw_bsr &a, const tw_bsr &b, const RowTile &tile, Tally &tally,
                           int lane) {
        tally = {};
        table.clear(lane);
        for (int first = 0; first < tile.sources; first += WARP) {
            ProductBatch batch =
                ProductBatch::load(a, b, tile, first, MOST_PRODUCTS + 1, sources, lane);
            if ((tally.products += batch.total) > MOST_PRODUCTS)
                return false;
            const int next_row = __shfl_sync(ALL_LANES, batch.start, max(tile.end - first, 0));
            const int row_end = tile.end - first < WARP ? next_row : batch.total;
            for (int product = 0; product < batch.total; product += AT_ONCE * WARP) {
                int cols[AT_ONCE], rows[AT_ONCE], unused;
#pragma unroll
                for (int i = 0; i < AT_ONCE; ++i) {
                    const int at = product + i * WARP;
                    const Source source = batch.step(at, lane, unused);
                    rows[i] = source.row;
                    cols[i] = at + lane < batch.total
                                  ? __ldg(b.indices + source.origin + (at + lane))
                                  : -1;
                }
#pragma unroll
                for (int i = 0; i < AT_ONCE; ++i) {
                    const int at = product + i * WARP;
                    if (at >= batch.total)
                        break;
                    const unsigned added = add<COUNTS>(rows[i], cols[i], tally.words, lane);
                    tally.blocks +=
                        __popc(added & __funnelshift_lc(UINT32_MAX, 0, max(row_end - at, 0)));
                    if (tally.words > ColumnTable::MOST_WORDS)
                        return false;
                }
            }
        }
        return true;
    }

    // Returns the lanes whose column is new. Most are not, and need no atomic operation.
    template <bool COUNTS> TWI_DEVICE unsigned add(int row, int col, int &words, int lane) {
        const unsigned key = ColumnTable::key_of(row, col), bit = ColumnTable::bit_of(col);
        ColumnTable::Search search = table.find(key);
        bool is_new = col >= 0 && !(search.found.bits & bit), is_new_word = false;
        if (!__any_sync(ALL_LANES, is_new))
            return 0;
        __syncwarp();
        if (is_new && search.found.key != key)
            is_new_word = table.claim(search);
        if (is_new)
            is_new = !(atomicOr(&table.entries[search.place].bits, bit) & bit);
        const unsigned new_words = __ballot_sync(ALL_LANES, is_new_word);
        if (!COUNTS && is_new_word)
            keys[words + __popc(new_words & lanes_before(lane))] = key;
        words += __popc(new_words);
        __syncwarp();
        return COUNTS ? __ballot_sync(ALL_LANES, is_new) : 0;
    }

    template <int COUNT> TWI_DEVICE void sort_keys(int words, int lane) {
        unsigned own[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; ++i)
            own[i] = i * WARP + lane < words ? keys[i * WARP + lane] : ColumnTable::EMPTY;
        sort_in_registers<COUNT>(own, lane);
        __syncwarp();
#pragma unroll
        for (int i = 0; i < COUNT; ++i)
            if (lane * COUNT + i < words)
                keys[lane * COUNT + i] = own[i];
        __syncwarp();
    }

    TWI_DEVICE void list(int words, int32_t *to, int lane) {
        if (words <= WARP)
            sort_keys<1>(words, lane);
        else if (words <= 2 * WARP)
            sort_keys<2>(words, lane);
        else if (words <= 4 * WARP)
            sort_keys<4>(words, lane);
        else if (words <= 8 * WARP)
            sort_keys<8>(words, lane);
        else
            sort_keys<16>(words, lane);
        for (int at = lane; at - lane < words; at += WARP) {
            const unsigned key = keys[min(at, words - 1)];
            unsigned bits = at < words ? table.find(key).found.bits : 0;
            const int end = warp_running_sum(__popc(bits)),
                      left = int(key % (1U << ColumnTable::ROW_SHIFT)) * ColumnTable::WORD;
            for (int32_t *own = to + end - __popc(bits); bits; bits &= bits - 1)
                *own++ = left + __ffs(bits) - 1;
            to += __shfl_sync(ALL_LANES, end, WARP - 1);
        }
    }
};

#endif
