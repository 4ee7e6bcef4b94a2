// What the kernels of the symbolic phase share. Each runs once to count its rows' blocks, and again
// to list them.
#ifndef TW_SPARSE_GPU_SPGEMM_SYMBOLIC_JOB_CUH
#define TW_SPARSE_GPU_SPGEMM_SYMBOLIC_JOB_CUH

#include "cuda/scan.h"
#include "sparse/gpu/spgemm/product_list.cuh"

// The start of the workspace.
struct Counters {
    unsigned long long products, blocks;
    int longest_a, longest_c;
    unsigned heavy_rows, shared_rows, taken_rows;
    int64_t scan_scratch[TWI_SCAN_SCRATCH + 1];
};

constexpr int SHARED_SOURCES = 8192, MOST_SHARED_ROWS = 1024;

// A heavy row is too much for a warp. A shared row has more than SHARED_SOURCES, and is too much
// for a thread block: the whole GPU marks its columns, in a bitmap of its own, while there is room.
struct SymbolicJob {
    tw_bsr a, b, c;
    int64_t rows;
    Counters *counters;
    int32_t *listed;    // heavy rows from its start, and shared ones from its end
    unsigned *bit_rows; // of B, or NULL
    unsigned *bitmaps;  // of the shared rows
    int words;          // in either
    unsigned most_shared;
    bool counts;                                // or else lists
    int tile_rows, most_sources, most_products; // for a warp
    bool has_large_rows; // with more products, as a rule, than a table has room
    int window_words;    // for a thread block

    TWI_DEVICE Range sources_of(int64_t row) const { return {a.indptr[row], a.indptr[row + 1]}; }

    TWI_DEVICE Range row_of_b(int64_t source, int64_t end) const {
        if (source >= end)
            return {0, 0};
        const int32_t row = a.indices[source];
        return {b.indptr[row], b.indptr[row + 1]};
    }

    TWI_DEVICE int32_t *destination(int64_t row) const {
        return counts ? nullptr : c.indices + c.indptr[row];
    }

    // Called by a whole warp.
    TWI_DEVICE void leave(int64_t row, int sources, int lane) const {
        unsigned which = most_shared;
        if (lane == 0 && sources > SHARED_SOURCES && most_shared > 0)
            which = atomicAdd(&counters->shared_rows, 1);
        if (lane == 0)
            listed[which < most_shared ? rows - 1 - which : atomicAdd(&counters->heavy_rows, 1)] =
                int32_t(row);
        which = __shfl_sync(ALL_LANES, which, 0);
        for (int at = lane; which < most_shared && at < words; at += WARP)
            bitmaps[int64_t(which) * words + at] = 0;
    }
};

// What a thread has counted.
struct Totals {
    unsigned long long products, blocks;
    int longest_a, longest_c;

    TWI_DEVICE void add_row(const SymbolicJob &job, int64_t row, int sources, int count) {
        job.c.indptr[row] = count;
        blocks += count;
        longest_a = max(longest_a, sources);
        longest_c = max(longest_c, count);
    }

    // Called by a whole thread block, in which each warp's first lane has its products. Atomics on
    // one address take turns, so the block sends one of each.
    template <int WARPS> TWI_DEVICE void report(Counters *counters) const {
        __shared__ Totals of_warps[WARPS];
        const Totals own = {products, warp_sum(blocks), __reduce_max_sync(ALL_LANES, longest_a),
                            __reduce_max_sync(ALL_LANES, longest_c)};
        if (threadIdx.x % WARP == 0)
            of_warps[threadIdx.x / WARP] = own;
        __syncthreads();
        if (threadIdx.x != 0)
            return;
        Totals all = {};
        for (const Totals &warp : of_warps)
            all = {all.products + warp.products, all.blocks + warp.blocks,
                   max(all.longest_a, warp.longest_a), max(all.longest_c, warp.longest_c)};
        atomicAdd(&counters->products, all.products);
        atomicAdd(&counters->blocks, all.blocks);
        atomicMax(&counters->longest_a, all.longest_a);
        atomicMax(&counters->longest_c, all.longest_c);
    }
};

struct Extent {
    int64_t products;
    int least, most; // columns
};

template <int WARPS>
TWI_DEVICE Extent survey(const SymbolicJob &job, Range sources, bool finds_columns) {
    using Group = ThreadGroup<WARPS>;
    Extent own = {0, INT32_MAX, 0};
    for (int64_t at = sources.first + Group::thread(); at < sources.end; at += Group::THREADS) {
        const Range range = job.row_of_b(at, sources.end);
        own.products += range.length();
        if (range.length() > 0 && finds_columns) {
            own.least = min(own.least, job.b.indices[range.first]);
            own.most = max(own.most, job.b.indices[range.end - 1]);
        }
    }
    Extent all;
    Group::sum_before(warp_sum(own.products), all.products);
    all.least = Group::least(__reduce_min_sync(ALL_LANES, own.least));
    all.most = -Group::least(-__reduce_max_sync(ALL_LANES, own.most));
    return all;
}

tw_status twi_join_heavy_rows(tw_context *context, SymbolicJob job, bool has_shared_rows);

#endif
