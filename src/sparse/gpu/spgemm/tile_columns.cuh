// The symbolic phase of a row tile. Its products' columns are made distinct by a hash table, or
// where few of them share a word by sorting, and are then counted or listed.
#ifndef TW_SPARSE_GPU_SPGEMM_TILE_COLUMNS_CUH
#define TW_SPARSE_GPU_SPGEMM_TILE_COLUMNS_CUH

#include "cuda/warp_sort.cuh"
#include "sparse/gpu/spgemm/row_tiles.cuh"

struct Tally {
    int products, words;
};

// A warp's share of shared memory. It counts each row's columns, or lists them all at `to`.
struct TileColumns {
    static constexpr int SPARE_WORDS = sizeof(ColumnTable) / sizeof(unsigned);
    union {
        ColumnTable table;
        alignas(16) unsigned spare[SPARE_WORDS];
    };
    alignas(16) unsigned used_keys[ColumnTable::SIZE];
    Source sources[WARP];
    int counts[WARP];

    TWI_DEVICE void list_table(int words, int32_t *to, int lane) {
        constexpr int EACH = ColumnTable::SIZE / WARP;
        unsigned keys[EACH];
        int used = 0;
#pragma unroll
        for (int i = 0; i < EACH; i += 4)
            load_vec16<4>(table.keys + i * WARP + 4 * lane, keys + i);
#pragma unroll
        for (int i = 0; i < EACH; ++i)
            used += keys[i] != NO_KEY;
        unsigned *next = used_keys + warp_running_sum(used) - used;
#pragma unroll
        for (int i = 0; i < EACH; ++i)
            if (keys[i] != NO_KEY)
                *next++ = keys[i];
        warp_sort(used_keys, words);
        for (int at = lane; at - lane < words; at += WARP) {
            const unsigned key = used_keys[at];
            unsigned bits = at < words ? table.find(key) : 0;
            const int end = warp_running_sum(__popc(bits)),
                      left = int(key % (1U << ROW_SHIFT)) * ColumnTable::WORD;
            for (int32_t *own = to + end - __popc(bits); bits; bits &= bits - 1)
                *own++ = left + __ffs(bits) - 1;
            to += __shfl_sync(ALL_LANES, end, WARP - 1);
        }
    }

    // False if the table fills up, or there are more than `most` products.
    template <bool COUNTS>
    TWI_DEVICE bool hash(const tw_bsr &a, const tw_bsr &b, const RowTile &tile, int most,
                         Tally &tally, int32_t *to, int lane) {
        int own_words = 0;
        tally = {};
        __syncwarp();
        counts[lane] = 0;
        table.clear(lane);
        const auto add = [&](unsigned row_bits, unsigned col, int) {
            const unsigned key = ColumnTable::key_of(row_bits, col), bit = ColumnTable::bit_of(col);
            unsigned place = ColumnTable::home_of(key);
            const bool is_there = table.keys[place] == key;
            __syncwarp();
            if (!is_there)
                own_words += table.claim(key, place);
            __syncwarp();
            if (!(atomicOr(table.bits + place, bit) & bit) && COUNTS)
                atomicAdd(counts + (row_bits >> ROW_SHIFT), 1);
        };
        const auto has_room = [&] {
            return (tally.words = __reduce_add_sync(ALL_LANES, own_words)) <=
                   ColumnTable::MOST_WORDS;
        };
        for (int first = 0; first < tile.sources; first += WARP) {
            ProductBatch batch = ProductBatch::load(a, b, tile, first, most + 1, sources, lane);
            tally.products += batch.total;
            if (tally.products > most || !batch.for_each_column(b.indices, lane, add, has_room))
                return false;
        }
        __syncwarp();
        if (!COUNTS)
            list_table(tally.words, to, lane);
        return true;
    }

    // False if there are more than `most` products, which must fit in the spare words.
    template <bool COUNTS>
    TWI_DEVICE bool sort(const tw_bsr &a, const tw_bsr &b, const RowTile &tile, int most,
                         Tally &tally, int32_t *to, int lane) {
        tally = {};
        __syncwarp();
        counts[lane] = 0;
        for (int first = 0; first < tile.sources; first += WARP) {
            ProductBatch batch = ProductBatch::load(a, b, tile, first, most + 1, sources, lane);
            unsigned *keys = spare + tally.products;
            tally.products += batch.total;
            if (tally.products > most)
                return false;
            batch.for_each_column(
                b.indices, lane,
                [&](unsigned row_bits, unsigned col, int product) {
                    if (product < batch.total)
                        keys[product] = row_bits + col;
                },
                [] { return true; });
        }
        warp_sort(spare, tally.products);
        const unsigned col_mask = tile.rows > 1 ? (1U << ROW_SHIFT) - 1 : UINT32_MAX;
        for (int at = lane; at - lane < tally.products; at += WARP) {
            const unsigned key = spare[at], change = at >= tally.products ? 0
                                                     : at                 ? key ^ spare[at - 1]
                                                                          : UINT32_MAX;
            const unsigned news = __ballot_sync(ALL_LANES, change);
            tally.words += __popc(__ballot_sync(ALL_LANES, change >= ColumnTable::WORD));
            if (change && COUNTS)
                atomicAdd(counts + ((key & ~col_mask) >> ROW_SHIFT), 1);
            if (change && !COUNTS)
                to[__popc(news & lanes_before(lane))] = int32_t(key & col_mask);
            to += __popc(news);
        }
        __syncwarp();
        return true;
    }
};

#endif
