// What the kernels of Y = A X share. A warp owns a range of A with an equal share of the blocks
// plus the rows, found along the merge path. A range ends between two rows, unless the row is long.
// Then the warp leaves its part of the sums as a carry, which a second kernel adds in a fixed
// order.
#ifndef TW_SPARSE_GPU_SPMM_RANGES_CUH
#define TW_SPARSE_GPU_SPMM_RANGES_CUH

#include "cuda/dependent_launch.cuh"
#include "cuda/ranks.cuh"
#include "sparse/bsr.h"
#include "sparse/dense_operand.h"
#include "sparse/gpu/block_math.cuh"

constexpr int SPMM_WARPS = 4;

// A row whose first carry is a range's, and the ranges that have one for it; or 0 ranges.
struct alignas(8) SplitRow {
    int row, ranges;
};

struct SpmmJob : twi_spmm_operands {
    int rows, ranges;
    int64_t range_work;
    int log_width;        // of the lanes that share a block, each for its own entries of Y
    SplitRow *split_rows; // of each range. Without them, no row is split.
    void *carries;        // by range, row of the block, and column
};

struct SpmmKernel {
    void (*function)(SpmmJob);
    int64_t lanes; // that a block row needs, for all its entries of Y
    int tile;      // the fewest blocks that keep a warp busy, if they all share one block
};

// For one column, or with no function if the size is not tuned.
SpmmKernel twi_spmv_kernel(tw_dtype dtype, int block_size, bool is_transposed);

struct RangeEnd {
    int row;
    int64_t block;
    bool splits;
};

// The lower half of the warp gets the start of the range, and the upper half its end.
TWI_DEVICE RangeEnd find_range(const SpmmJob &job, int range, int lane) {
    const int64_t *indptr = job.a.indptr, work = (range + lane / (WARP / 2)) * job.range_work;
    const int64_t row =
        search_by_halves(job.rows, [&](int64_t at) { return __ldg(indptr + at + 1) + at < work; });
    const int64_t first = __ldg(indptr + row),
                  end = row < job.rows ? __ldg(indptr + row + 1) : first;
    const bool splits = job.split_rows && end - first > job.range_work && work - row > first;
    return {int(row), splits ? work - row : first, splits};
}

TWI_DEVICE int log_from(float least) { return 32 - __clz(max(int(least), 1) - 1); }

// A Method holds a lane's sums. It loads a tile of A, adds parts of it, and stores the sums in Y or
// as a carry.
//
// Thread groups take a row each, and are as wide as suits the range's mean row. A row far longer
// than that has the whole warp.
template <typename Method>
__global__ void __launch_bounds__(SPMM_WARPS *WARP, Method::RESIDENT)
    multiply_row_ranges(const __grid_constant__ SpmmJob job) {
    using Total = Sum<typename Method::In>;
    admit_next_kernel();
    const int lane = lane_index(), log_width = Method::log_width(job), m = Method::size(job);
    const unsigned per_chunk = (job.ranges + SPMM_WARPS - 1) / SPMM_WARPS,
                   chunk = blockIdx.x / per_chunk;
    const int range = int(blockIdx.x - chunk * per_chunk) * SPMM_WARPS + warp_index();
    if (range >= job.ranges)
        return;
    const RangeEnd own = find_range(job, range, lane);
    int row = __shfl_sync(ALL_LANES, own.row, 0);
    int64_t first = __shfl_sync(ALL_LANES, own.block, 0);
    const int last_row = __shfl_sync(ALL_LANES, own.row, WARP - 1);
    const int64_t last = __shfl_sync(ALL_LANES, own.block, WARP - 1);
    const bool carries = __shfl_sync(ALL_LANES, own.splits, WARP - 1);
    if (job.split_rows && chunk == 0 && lane == 0) {
        const bool is_first = carries && !(own.splits && row == last_row);
        job.split_rows[range] = {
            last_row,
            is_first ? int((job.a.indptr[last_row + 1] + last_row) / job.range_work) - range : 0};
    }
    const float mean = __fdividef(float(last - first), float(last_row - row + 1));
    const int usual_log_group = min(log_width + Method::log_members(mean), 5);
    const unsigned longest = usual_log_group == 5
                                 ? UINT32_MAX
                                 : Method::MOST_PER_MEMBER << (usual_log_group - log_width);
    // A range has fewer than 2^32 blocks, so the low halves of indptr will do.
    const auto end_of_row = [&] {
        return __ldg(reinterpret_cast<const unsigned *>(job.a.indptr +
                                                        (row + min(lane + 1, last_row - row))));
    };

    Method method(job, (int64_t(chunk) << log_width) + (lane & ((1 << log_width) - 1)), lane);
    unsigned row_end = end_of_row(), left = unsigned(last - first);
    do {
        const unsigned count = min(left, unsigned(Method::TILE));
        method.load(first, int(count), lane);
        left -= count;
        for (unsigned passed = 0, is_open = false; !is_open;) {
            // Lane l looks at row + l.
            const unsigned distance =
                lane < last_row - row ? row_end - unsigned(first) : UINT32_MAX;
            const unsigned end = min(distance, count), above = __shfl_up_sync(ALL_LANES, end, 1);
            const unsigned start = lane ? above : passed;
            const unsigned are_long = __ballot_sync(ALL_LANES, end - start > longest);
            const int log_group = are_long & 1 ? 5 : usual_log_group, slot = lane >> log_group;
            const int taken = min(WARP >> log_group, __clz(__brev(are_long & ~1U)));
            const int done = min(taken, __popc(__ballot_sync(ALL_LANES, distance <= count)));
            const int member = (lane & ((1 << log_group) - 1)) >> log_width;
            const int own_start = int(__shfl_sync(ALL_LANES, start, slot)),
                      own_end = int(__shfl_sync(ALL_LANES, end, slot));
            const int own_row = row + slot;
            passed = __shfl_sync(ALL_LANES, end, taken - 1);
            is_open = done < taken;
            row += done;
            row_end = end_of_row();

            method.add(own_start + member, slot < taken ? own_end : 0,
                       1 << (log_group - log_width));
#pragma unroll 1
            for (int step = 1 << log_width; step < 1 << log_group; step *= 2)
                method.each(
                    [&](Total &sum) { sum.value += __shfl_xor_sync(ALL_LANES, sum.value, step); });
            if (member == 0 && slot < done)
                method.store(int64_t(own_row) * m);
            if (is_open) // the first lanes go on with that row
                method.each([&](Total &sum) {
                    sum.value = __shfl_sync(ALL_LANES, sum.value, (done << log_group) + lane);
                });
            method.each(
                [&](Total &sum) { sum.value = is_open && lane >> log_width == 0 ? sum.value : 0; });
        }
        first += count;
    } while (left > 0);

    if (carries && lane >> log_width == 0)
        method.carry(static_cast<Total *>(job.carries) + int64_t(range) * m * job.x.cols);
}

template <typename T> TWI_DEVICE const T *entry_of(const twi_dense &x, int64_t i, int64_t j) {
    return static_cast<const T *>(x.data) + i * x.row_stride + j * x.col_stride;
}

template <typename T>
TWI_DEVICE void store_sum(const twi_dense &y, int64_t i, int64_t j, Sum<T> sum) {
    if (i < y.rows)
        static_cast<typename Sum<T>::Out *>(y.data)[i * y.row_stride + j * y.col_stride] =
            sum.result();
}

#endif
