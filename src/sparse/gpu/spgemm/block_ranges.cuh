// What the numeric kernels of the sparse path share. A warp owns a range of C's blocks, whatever
// rows they are in, so that uneven rows make even work. It takes them a row's part at a time.
#ifndef TW_SPARSE_GPU_SPGEMM_BLOCK_RANGES_CUH
#define TW_SPARSE_GPU_SPGEMM_BLOCK_RANGES_CUH

#include "cuda/reduce.cuh"
#include "sparse/gpu/spgemm/numeric.cuh"

constexpr int RANGE_WARPS = 4;

struct RangeJob {
    tw_bsr a, b, c;
    int64_t rows;
    int range_blocks; // blocks for each warp
    int *flag;
    // A's block column after the whole ones, and the columns that it has. With none it has no
    // blocks.
    int padded_index, inner;
    LongRows long_rows;
};

// C's blocks [first, end), which lie in one row.
struct RowPart {
    int64_t row, first, end;
    bool starts_row, ends_row;
};

struct RangeKernel {
    void (*functions[2])(RangeJob); // for matrices without padding, and with it
    int segment;                    // the blocks that a warp takes at once
};

// For a type, and a block size that is 0 where the values are not aligned. The second has no
// functions for most sizes.
RangeKernel twi_inner_product_kernel(tw_dtype dtype, int block_size);
RangeKernel twi_gustavson_kernel(tw_dtype dtype, int block_size);

// The row that holds a block, which is `first` or later. The lanes probe 32 places at a time.
TWI_DEVICE int64_t row_holding(const RangeJob &job, int64_t block, int64_t first, int lane) {
    for (int64_t count = job.rows - first; count > 1;) {
        const int64_t step = (count + WARP - 1) / WARP;
        const bool reached = lane * step < count && job.c.indptr[first + lane * step] <= block;
        const int64_t skipped = (__popc(__ballot_sync(ALL_LANES, reached)) - 1) * step;
        first += skipped;
        count = min(step, count - skipped);
    }
    return first;
}

// Whether a row of A that ends before block `end` ends with padding.
TWI_DEVICE bool ends_with_padding(const RangeJob &job, int64_t end) {
    return job.a.indices[end - 1] == job.padded_index;
}

// Zeroes the padding of the blocks that this warp has just written. Above the last block row, only
// a row's last block can have any.
template <typename T> TWI_DEVICE void clear_padding(const tw_bsr &c, RowPart part, int lane) {
    const int m = c.block_size, height = int(c.rows - part.row * m);
    const int width = part.ends_row ? int(c.cols - int64_t(c.indices[part.end - 1]) * m) : m;
    if (min(height, width) >= m)
        return;
    __syncwarp();
    T *values = static_cast<T *>(c.values);
#pragma unroll 1
    for (int j = width; j < m && lane < m; ++j) // a lane for each row of the last block
        values[((part.end - 1) * m + lane) * m + j] = 0;
#pragma unroll 1
    for (int64_t block = part.first + lane; block < part.end && height < m; block += WARP)
#pragma unroll 1
        for (int at = height * m; at < m * m; ++at)
            values[block * m * m + at] = 0;
}

// A Method is a warp's share of shared memory. Its multiply() returns whether this lane met a zero.
// Handling the padding costs a few percent, and so has a kernel of its own.
template <typename Method, int RESIDENT, bool PADDED>
__global__ void __launch_bounds__(RANGE_WARPS *WARP, RESIDENT) multiply_block_ranges(RangeJob job) {
    __shared__ Method methods[RANGE_WARPS];
    const int lane = lane_index(), warp = warp_index();
    const int64_t first = (int64_t(blockIdx.x) * RANGE_WARPS + warp) * job.range_blocks;
    const int64_t end = min(first + job.range_blocks, job.c.blocks);
    bool saw_zeros = false;
    // Segments count from the start of their row, and belong to the range in which they begin.
    for (int64_t block = first, row = -1; block < end;) {
        const bool follows = row >= 0 && job.c.indptr[row + 2] > block;
        row = follows ? row + 1 : row_holding(job, block, row + 1, lane);
        const int64_t row_first = job.c.indptr[row], row_end = job.c.indptr[row + 1];
        const int64_t own_first = block + ((row_first - block) & (Method::SEGMENT - 1));
        const int64_t own_end = min(end + ((row_first - end) & (Method::SEGMENT - 1)), row_end);
        const RowPart part = {row, own_first, own_end, own_first == row_first, own_end == row_end};
        if (job.long_rows.counters &&
            job.long_rows.has(job.a.indptr[row + 1] - job.a.indptr[row], 0)) {
            if (block == row_first && lane == 0)
                job.long_rows.add(row);
        } else if (own_first < own_end) {
            saw_zeros |= methods[warp].template multiply<PADDED>(job, part, lane);
            if (PADDED)
                clear_padding<typename Method::Out>(job.c, part, lane);
        }
        block = row_end;
    }
    if (job.c.dtype == TW_U32 && __any_sync(ALL_LANES, saw_zeros) && lane == 0)
        *job.flag = 1;
}

template <typename Method, int RESIDENT> RangeKernel range_kernel() {
    return {{multiply_block_ranges<Method, RESIDENT, false>,
             multiply_block_ranges<Method, RESIDENT, Method::MAY_PAD>},
            Method::SEGMENT};
}

#endif
