// A warp's walk through the products of a few neighbouring rows of A, a row tile. A's blocks there
// are the sources, each of which names a row of B. Lanes take products in turn, however long those
// rows are, and look their columns up in a hash table in shared memory.
#ifndef TW_SPARSE_GPU_SPGEMM_ROW_TILES_CUH
#define TW_SPARSE_GPU_SPGEMM_ROW_TILES_CUH

#include "cuda/reduce.cuh"
#include "sparse/bsr.h"

constexpr int MOST_TILE_ROWS = WARP - 1; // so that no key is EMPTY

// The lane whose `end` is the first above `at`, among `count` lanes whose ends rise.
TWI_DEVICE int lane_holding(int at, int end, int count) {
    int lane = 0;
    for (int step = 1 << (31 - __clz((count - 1) | 1)); count > 1 && step > 0; step /= 2) {
        const int probed = __shfl_sync(ALL_LANES, end, lane + step - 1);
        lane += lane + step < count && probed <= at ? step : 0;
    }
    return lane;
}

// An entry is a word of 16 neighbouring columns in one row, since the columns of most matrices come
// in runs. Its key has the row above the word's number, so keys sort as C's blocks do.
struct ColumnTable {
    static constexpr int LOG_SIZE = 9, SIZE = 1 << LOG_SIZE, MOST_WORDS = SIZE * 3 / 4;
    static constexpr int WORD = 16, ROW_SHIFT = 27;
    static constexpr unsigned EMPTY = UINT32_MAX;

    struct alignas(8) Entry {
        unsigned key, bits; // a bit for each column, and above them anything
    };

    // Double hashing: a warp waits for its longest search.
    struct Search {
        unsigned key, place;
        Entry found;

        TWI_DEVICE void advance() {
            place = (place + (key * 0x85ebca6bU >> (32 - LOG_SIZE) | 1)) % SIZE;
        }
    };

    alignas(16) Entry entries[SIZE];

    static TWI_DEVICE unsigned key_of(int row, int col) {
        return unsigned(row) << ROW_SHIFT | unsigned(col) / WORD;
    }
    static TWI_DEVICE unsigned bit_of(int col) { return 1U << unsigned(col) % WORD; }
    static TWI_DEVICE Search start(unsigned key) {
        return {key, key * 0x9e3779b1U >> (32 - LOG_SIZE), {}};
    }

    TWI_DEVICE void clear(int lane) {
        __syncwarp();
#pragma unroll
        for (int at = 0; at < SIZE / 2; at += WARP)
            reinterpret_cast<uint4 *>(entries)[at + lane] = {EMPTY, 0, EMPTY, 0};
        __syncwarp();
    }

    // Stops at the key, or at the place for it.
    TWI_DEVICE Search find(unsigned key) const {
        Search search = start(key);
        while (search.found = entries[search.place],
               search.found.key != key && search.found.key != EMPTY)
            search.advance();
        return search;
    }

    // Goes on until the search is at its key. Returns whether that is new.
    TWI_DEVICE bool claim(Search &search) {
        for (;; search.advance()) {
            const unsigned held = atomicCAS(&entries[search.place].key, EMPTY, search.key);
            if (held == EMPTY || held == search.key)
                return held == EMPTY;
        }
    }
};

// Lane r knows where row r of the tile ends, counted in sources from `first`.
struct RowTile {
    int64_t first;
    int rows, sources, end;

    // Each lane gives the bounds of its row in A. The tile has fewer than 2^31 sources.
    static TWI_DEVICE RowTile of(int64_t start, int64_t end, int rows) {
        const int64_t first = __shfl_sync(ALL_LANES, start, 0);
        return {first, rows, __shfl_sync(ALL_LANES, int(end - first), rows - 1), int(end - first)};
    }
};

struct alignas(16) Source {
    int64_t origin; // the block of B for product p is origin + p
    int index;      // in the tile
    uint16_t row, place_in_row;
};

// The products of up to 32 sources, numbered in order.
struct ProductBatch {
    Source *sources; // in shared memory, without those that have no products
    int start, length, total, passed;

    // Rows of B count as no longer than `longest`.
    static TWI_DEVICE ProductBatch load(const tw_bsr &a, const tw_bsr &b, const RowTile &tile,
                                        int first, int longest, Source *sources, int lane) {
        const int index = first + lane;
        const int64_t *range =
            b.indptr + __ldg(a.indices + tile.first + min(index, tile.sources - 1));
        const int64_t origin = __ldg(range);
        const int length = index < tile.sources ? min(int(__ldg(range + 1) - origin), longest) : 0;
        const int row = lane_holding(index, tile.end, tile.rows),
                  above = __shfl_sync(ALL_LANES, tile.end, row - 1);
        const int end = warp_running_sum(length), start = end - length;
        const unsigned used = __ballot_sync(ALL_LANES, length > 0);
        __syncwarp();
        if (length > 0)
            sources[__popc(used & lanes_before(lane))] = {origin - start, index, uint16_t(row),
                                                          uint16_t(row ? index - above : index)};
        __syncwarp();
        return {sources, start, length, __shfl_sync(ALL_LANES, end, WARP - 1), -1};
    }

    // The source of product first + lane, and how many of this step's come before it. Steps are
    // taken in order. Past the total, the source is the last.
    TWI_DEVICE Source step(int first, int lane, int &earlier) {
        const unsigned offset = start - first;
        const unsigned starts =
            __reduce_or_sync(ALL_LANES, length > 0 && offset < WARP ? 1U << offset : 0);
        const int begun = __popc(starts << (WARP - 1 - lane));
        const Source own = sources[passed + begun];
        earlier = begun - int(starts & 1);
        passed += __popc(starts);
        return own;
    }
};

#endif
