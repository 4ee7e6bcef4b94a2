// Finds, for a segment of 32 blocks in a row of C, the pairs of blocks whose products land in each.
// A warp does so for up to 128 of A's blocks at a time, the sources. A lane walks along the row of
// B that a source names, and records the slots of the segment that it hits. Transposing those bits
// gives each slot its sources, in rising order, which is why float sums are reproducible.
#ifndef TW_SPARSE_GPU_SPGEMM_PAIRS_CUH
#define TW_SPARSE_GPU_SPGEMM_PAIRS_CUH

#include "cuda/reduce.cuh"
#include "sparse/bsr.h"

constexpr int GROUPS = 4, SOURCES = GROUPS * WARP;
constexpr int SECTOR = 32; // bytes; smaller blocks are not worth prefetching
constexpr int NO_COLUMN = INT32_MAX;

// Bit j of lane i becomes bit i of lane j.
TWI_DEVICE unsigned transpose_bits(unsigned bits, int lane) {
    bits = __byte_perm(bits, __shfl_xor_sync(ALL_LANES, bits, 16), lane & 16 ? 0x3276 : 0x5410);
    bits = __byte_perm(bits, __shfl_xor_sync(ALL_LANES, bits, 8), lane & 8 ? 0x3715 : 0x6240);
#pragma unroll
    for (int step = 4; step > 0; step /= 2) {
        const unsigned low = step == 4 ? 0x0f0f0f0f : step == 2 ? 0x33333333 : 0x55555555;
        const unsigned other = __shfl_xor_sync(ALL_LANES, bits, step);
        const unsigned kept = lane & step ? ~low : low;
        const unsigned moved = __funnelshift_l(other, other, lane & step ? WARP - step : step);
        bits = (bits & kept) | (moved & ~kept);
    }
    return bits;
}

// A warp's share of shared memory.
struct Pairs {
    static constexpr int TABLE = 1024;

    struct alignas(16) Cursor {
        int64_t first; // B's first block in the segment
        unsigned hits; // the slots that it and those after it land in
        int remaining; // in its row, from `first`
    };

    Cursor cursors[SOURCES];
    int next[SOURCES];   // the column of each source's first block after the segment
    uint4 sources[WARP]; // a bit for each, by slot
    int columns[WARP];
    uint8_t slots[TABLE]; // by the column's low bits

    // Points `count` sources at their first blocks from column `left`. Returns the least column.
    TWI_DEVICE int start(const tw_bsr &b, const int32_t *rows, int count, int left, int lane) {
        int least = NO_COLUMN;
        for (int source = lane; source - lane < count; source += WARP) {
            const int32_t row = source < count ? rows[source] : 0;
            const int64_t begin = b.indptr[row], end = source < count ? b.indptr[row + 1] : begin;
            const int64_t first = left ? twi_lower_bound(b.indices, begin, end, left) : begin;
            cursors[source] = {first, 0, int(end - first)};
            least = min(least, next[source] = first < end ? b.indices[first] : NO_COLUMN);
        }
        return __reduce_min_sync(ALL_LANES, least);
    }

    TWI_DEVICE int search_slot(int column) const {
        int slot = 0;
#pragma unroll
        for (int step = WARP / 2; step > 0; step /= 2)
            slot += columns[slot + step] <= column ? step : 0;
        return slot;
    }

    // Moves one source past the columns up to `right`, and returns the slots that it hits.
    template <int BLOCK_BYTES, bool HAS_TABLE>
    TWI_DEVICE unsigned walk(const tw_bsr &b, int source, int right) {
        constexpr int AHEAD = 4; // loads in flight
        Cursor cursor = cursors[source];
        const int passed = __popc(cursor.hits);
        cursor = {cursor.first + passed, 0, cursor.remaining - passed};
        const int32_t *indices = b.indices + cursor.first;
        const char *values = static_cast<const char *>(b.values) + cursor.first * BLOCK_BYTES;
        int column = next[source];
        for (int at = 1; column <= right; at += AHEAD) {
            int later[AHEAD];
#pragma unroll
            for (int i = 0; i < AHEAD; ++i)
                later[i] = i < cursor.remaining - at ? indices[at + i] : NO_COLUMN;
#pragma unroll
            for (int i = 0; i < AHEAD; ++i)
                if (column <= right) {
                    cursor.hits |=
                        1U << (HAS_TABLE ? slots[column % unsigned(TABLE)] : search_slot(column));
                    if (BLOCK_BYTES >= SECTOR)
                        prefetch_line(values + int64_t(at + i - 1) * BLOCK_BYTES);
                    column = later[i];
                }
        }
        cursors[source] = cursor;
        next[source] = column;
        return cursor.hits;
    }

    // Each lane passes its slot's column, or NO_COLUMN. Returns the least column after the segment.
    // `padded` is the source whose block has padding on its right, or -1.
    template <int BLOCK_BYTES>
    TWI_DEVICE int find(const tw_bsr &b, int count, int padded, int column, int lane) {
        const bool exists = column != NO_COLUMN;
        const int right = __reduce_max_sync(ALL_LANES, exists ? column : 0);
        const int left = __reduce_min_sync(ALL_LANES, column);
        const unsigned key = exists ? column % unsigned(TABLE) : TABLE + lane;
        const bool has_table =
            right - left < TABLE ||
            __all_sync(ALL_LANES, __match_any_sync(ALL_LANES, key) == 1U << lane);
        __syncwarp();
        if (!has_table)
            columns[lane] = column;
        else if (exists)
            slots[key] = uint8_t(lane);
        sources[lane] = {0, 0, 0, 0};
        __syncwarp();
        int least = NO_COLUMN;
        for (int source = lane; source - lane < count; source += WARP) {
            const unsigned hits = has_table ? walk<BLOCK_BYTES, true>(b, source, right)
                                            : walk<BLOCK_BYTES, false>(b, source, right);
            least = min(least, next[source]);
            reinterpret_cast<unsigned *>(&sources[lane])[source / WARP] =
                transpose_bits(padded >= 0 && source == padded ? 0 : hits, lane);
        }
        __syncwarp();
        return __reduce_min_sync(ALL_LANES, least);
    }

    // Calls visit(source, B's block) for each pair of one slot, but for the padded source's.
    template <typename Visit> TWI_DEVICE void for_each(int slot, Visit visit) const {
        const unsigned earlier = lanes_before(slot);
        uint4 bits = sources[slot];
        for (int base = 0; bits.x | bits.y | bits.z | bits.w; bits.x &= bits.x - 1) {
            if ((bits.x | bits.y) == 0) {
                bits = {bits.z, bits.w, 0, 0};
                base += 2 * WARP;
            }
            if (bits.x == 0) {
                bits = {bits.y, bits.z, bits.w, 0};
                base += WARP;
            }
            const int source = base + __ffs(bits.x) - 1;
            const Cursor cursor = cursors[source];
            visit(source, cursor.first + __popc(cursor.hits & earlier));
        }
    }

    // The same for that one. It is the last of its row, so the order of the sums holds.
    template <typename Visit> TWI_DEVICE void for_padded(int slot, int padded, Visit visit) const {
        if (padded >= 0 && cursors[padded].hits >> slot & 1)
            visit(padded,
                  cursors[padded].first + __popc(cursors[padded].hits & lanes_before(slot)));
    }
};

#endif
