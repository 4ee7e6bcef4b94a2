// What the kernels of the sparse path share. A warp owns a stretch of C's blocks, whatever rows
// they are in, so that uneven rows make even work. It takes them a row's part at a time.
#ifndef TW_SPARSE_STRETCHES_CUH
#define TW_SPARSE_STRETCHES_CUH

#include "cuda/team.cuh"
#include "sparse/bsr.h"

constexpr int STRETCH_WARPS = 4;

struct StretchJob {
    tw_bsr a, b, c;
    int64_t rows;
    int stretch; // blocks for each warp
    int *flag;
};

// C's blocks [first, end), which lie in one row.
struct RowPart {
    int64_t row, first, end;
    bool starts_row, ends_row;
};

struct StretchKernel {
    void (*function)(StretchJob);
    int segment; // the blocks that a warp takes at once
};

// For a type, and a block size that is 0 where the values are not aligned. The second has no
// function for most sizes.
StretchKernel twi_pull_kernel(tw_dtype dtype, int block_size);
StretchKernel twi_push_kernel(tw_dtype dtype, int block_size);

// The row that holds a block, which is `first` or later. The lanes probe 32 places at a time.
TWI_DEVICE int64_t row_holding(const StretchJob &job, int64_t block, int64_t first, int lane) {
    for (int64_t count = job.rows - first; count > 1;) {
        const int64_t step = (count + WARP - 1) / WARP;
        const bool reached = lane * step < count && job.c.indptr[first + lane * step] <= block;
        const int64_t skipped = (__popc(__ballot_sync(ALL_LANES, reached)) - 1) * step;
        first += skipped;
        count = min(step, count - skipped);
    }
    return first;
}

// A Method is a warp's share of shared memory. Its multiply() returns whether this lane met a zero.
template <typename Method, int RESIDENT>
__global__ void __launch_bounds__(STRETCH_WARPS *WARP, RESIDENT)
    multiply_stretches(StretchJob job) {
    __shared__ Method methods[STRETCH_WARPS];
    const int lane = lane_index(), warp = warp_index();
    const int64_t first = (int64_t(blockIdx.x) * STRETCH_WARPS + warp) * job.stretch;
    const int64_t end = min(first + job.stretch, job.c.blocks);
    bool saw_zeros = false;
    // Segments count from the start of their row, and belong to the stretch in which they begin.
    for (int64_t block = first, row = -1; block < end;) {
        const bool follows = row >= 0 && job.c.indptr[row + 2] > block;
        row = follows ? row + 1 : row_holding(job, block, row + 1, lane);
        const int64_t row_first = job.c.indptr[row], row_end = job.c.indptr[row + 1];
        const int64_t own_first = block + ((row_first - block) & (Method::SEGMENT - 1));
        const int64_t own_end = min(end + ((row_first - end) & (Method::SEGMENT - 1)), row_end);
        if (own_first < own_end)
            saw_zeros |= methods[warp].multiply(
                job, {row, own_first, own_end, own_first == row_first, own_end == row_end}, lane);
        block = row_end;
    }
    if (job.c.dtype == TW_U32 && __any_sync(ALL_LANES, saw_zeros) && lane == 0)
        *job.flag = 1;
}

template <typename Method, int RESIDENT> StretchKernel stretch_kernel() {
    return {multiply_stretches<Method, RESIDENT>, Method::SEGMENT};
}

#endif
