// A warp's walk through the products of a few neighbouring rows of A, a row tile. A's blocks there
// are the sources, each of which names a row of B. Lanes take products in turn, however long those
// rows are.
#ifndef TW_SPARSE_GPU_SPGEMM_ROW_TILES_CUH
#define TW_SPARSE_GPU_SPGEMM_ROW_TILES_CUH

#include "cuda/reduce.cuh"
#include "sparse/bsr.h"

// A key has a row of the tile above a column or a word, so keys sort as C's blocks do. A matrix
// with too many columns for that has tiles of one row.
constexpr int ROW_SHIFT = 27, MOST_TILE_ROWS = WARP - 1;
constexpr unsigned NO_KEY = UINT32_MAX;

static inline int64_t most_tile_rows(const tw_bsr &b) {
    return twi_block_cols(&b) <= 1 << ROW_SHIFT ? MOST_TILE_ROWS : 1;
}

// The lane whose `end` is the first above `at`, among `count` lanes whose ends rise.
TWI_DEVICE int lane_holding(int at, int end, int count) {
    int lane = 0;
    for (int step = count > 1 ? 1 << (31 - __clz(count - 1)) : 0; step > 0; step /= 2) {
        const int probed = __shfl_sync(ALL_LANES, end, lane + step - 1);
        lane += lane + step < count && probed <= at ? step : 0;
    }
    return lane;
}

// A hash table in shared memory. An entry is a word of 16 neighbouring columns in one row, since
// the columns of meshes come in runs. It probes by double hashing, as a warp waits for its longest
// search.
struct alignas(16) ColumnTable {
    static constexpr int LOG_SIZE = 9, SIZE = 1 << LOG_SIZE, MOST_WORDS = SIZE * 3 / 4, WORD = 16;

    unsigned keys[SIZE];
    unsigned bits[SIZE]; // one for each column, and above them anything

    static TWI_DEVICE unsigned key_of(unsigned row_bits, unsigned col) {
        return row_bits + col / WORD;
    }
    static TWI_DEVICE unsigned bit_of(unsigned col) { return 1U << col % WORD; }
    static TWI_DEVICE unsigned home_of(unsigned key) {
        return key * 0x9e3779b1U >> (32 - LOG_SIZE);
    }
    static TWI_DEVICE unsigned step_of(unsigned key) {
        return key * 0x85ebca6bU >> (32 - LOG_SIZE) | 1;
    }

    TWI_DEVICE void clear(int lane) {
        __syncwarp();
#pragma unroll
        for (int at = 0; at < SIZE / 4; at += WARP) {
            reinterpret_cast<uint4 *>(keys)[at + lane] = {NO_KEY, NO_KEY, NO_KEY, NO_KEY};
            reinterpret_cast<uint4 *>(bits)[at + lane] = {0, 0, 0, 0};
        }
        __syncwarp();
    }

    // Of a key that is there.
    TWI_DEVICE unsigned find(unsigned key) const {
        unsigned place = home_of(key);
        while (__builtin_expect(keys[place] != key, 0))
            place = (place + step_of(key)) % SIZE;
        return bits[place];
    }

    // Moves `place` on until it has the key. Returns whether that is new.
    TWI_DEVICE bool claim(unsigned key, unsigned &place) {
        for (;; place = (place + step_of(key)) % SIZE) {
            const unsigned held = atomicCAS(keys + place, NO_KEY, key);
            if (held == NO_KEY || held == key)
                return held == NO_KEY;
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
    unsigned row_bits;
    uint16_t index, place_in_row; // the first is in the tile
};

// The products of up to 32 sources, numbered in order.
struct ProductBatch {
    const Source *passed; // the last source that has begun; those without products are left out
    int start, total;

    // Each lane gives a source, whose products start at its `origin`.
    static TWI_DEVICE ProductBatch of(Source own, int length, Source *shared, int lane) {
        const int end = warp_running_sum(length), start = end - length;
        const unsigned used = __ballot_sync(ALL_LANES, length > 0);
        own.origin -= start;
        __syncwarp();
        if (length > 0)
            shared[__popc(used & lanes_before(lane))] = own;
        __syncwarp();
        return {shared - 1, length > 0 ? start : -1, __shfl_sync(ALL_LANES, end, WARP - 1)};
    }

    // The tile's sources from `first`. Rows of B count as no longer than `longest`.
    static TWI_DEVICE ProductBatch load(const tw_bsr &a, const tw_bsr &b, const RowTile &tile,
                                        int first, int longest, Source *shared, int lane) {
        const int index = first + lane;
        const int64_t *range =
            b.indptr + __ldg(a.indices + tile.first + min(index, tile.sources - 1));
        const int64_t origin = __ldg(range);
        const int length = index < tile.sources ? min(int(__ldg(range + 1) - origin), longest) : 0;
        const int row = lane_holding(index, tile.end, tile.rows),
                  above = __shfl_sync(ALL_LANES, tile.end, row - 1);
        return of({origin, unsigned(row) << ROW_SHIFT, uint16_t(index),
                   uint16_t(row ? index - above : index)},
                  length, shared, lane);
    }

    // The source of product first + lane, with that product's block as its origin, and how many of
    // this step's sources come before it. Steps are taken in order. Spare lanes repeat the last
    // product.
    TWI_DEVICE Source step(int first, int lane, int &earlier) {
        const unsigned starts = __reduce_or_sync(ALL_LANES, __funnelshift_lc(0, 1, start - first));
        const int begun = __popc(starts << (WARP - 1 - lane));
        Source own = passed[begun];
        own.origin += unsigned(min(first + lane, total - 1));
        earlier = begun - int(starts & 1);
        passed += __popc(starts);
        return own;
    }

    // Every lane calls visit(row bits, column, product) for each step, and go_on() after every few.
    template <typename Visit, typename GoOn>
    TWI_DEVICE bool for_each_column(const int32_t *indices, int lane, Visit visit, GoOn go_on) {
        constexpr int AT_ONCE = 4;
        for (int first = 0; first < total; first += AT_ONCE * WARP) {
            unsigned rows[AT_ONCE], cols[AT_ONCE];
#pragma unroll
            for (int i = 0, unused; i < AT_ONCE; ++i) {
                const Source source = step(first + i * WARP, lane, unused);
                rows[i] = source.row_bits;
                cols[i] = __ldg(indices + source.origin);
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE && first + i * WARP < total; ++i)
                visit(rows[i], cols[i], first + i * WARP + lane);
            if (!go_on())
                return false;
        }
        return true;
    }
};

#endif
