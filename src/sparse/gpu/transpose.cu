// A transpose, by a stable sort of the blocks by column. Single values go through the sort, and
// larger blocks are gathered after it. Memory bounds the speed.
#include "cuda/ranks.cuh"
#include "cuda/scratch.cuh"
#include "cuda/sort.h"
#include "sparse/padding.h"
#include "sparse/steps.h"

namespace {

// A thread block owns a run of the result's blocks, and a thread some of their values.
template <typename T> struct GatherBlocks {
    static constexpr int PER_THREAD = 4, RUN = PER_THREAD * GRID_STRIDE_THREADS;
    const T *from;
    tw_bsr to;
    const uint32_t *positions;
    Divisor m, width;
    bool has_padding;

    TWI_DEVICE void operator()(int64_t item) const {
        const int64_t start = item / GRID_STRIDE_THREADS * RUN, first_block = start / width.value;
        const int64_t origin = first_block * width.value, end = to.blocks * width.value;
        const int first = int(start - origin + item % GRID_STRIDE_THREADS);
        T values[PER_THREAD];
#pragma unroll
        for (int step = 0; step < PER_THREAD; ++step) {
            const int at = first + step * GRID_STRIDE_THREADS, block = width.divide(at);
            const int entry = at - block * width.value, i = m.divide(entry),
                      j = entry - i * m.value;
            values[step] =
                origin + at >= end || (has_padding && twi_is_padding(&to, origin + at))
                    ? T(0)
                    : from[int64_t(positions[first_block + block]) * width.value + j * m.value + i];
        }
#pragma unroll
        for (int step = 0; step < PER_THREAD; ++step)
            if (origin + first + step * GRID_STRIDE_THREADS < end)
                static_cast<T *>(to.values)[origin + first + step * GRID_STRIDE_THREADS] =
                    values[step];
    }
};

template <typename T>
tw_status gather(tw_context *context, const twi_transposition &job, const uint32_t *positions) {
    const int m = job.to.block_size;
    return for_each_item(
        context, twi_divide_up(job.to.blocks * m * m, GatherBlocks<T>::RUN) * GRID_STRIDE_THREADS,
        GatherBlocks<T>{static_cast<const T *>(job.from.values), job.to, positions, Divisor::of(m),
                        Divisor::of(m * m), twi_has_padding(&job.to)});
}

tw_status transpose(Scratch &scratch, const twi_transposition &job) {
    tw_context *context = scratch.context;
    const tw_bsr &from = job.from, &to = job.to;
    const int64_t count = from.blocks, room = twi_round_up(count, WARP),
                  cols = twi_block_cols(&from);
    const int size = int(tw_dtype_size(from.dtype));
    const bool sorts_values = !job.positions && from.block_size == 1 && size >= 4,
               gathers = !job.positions && !sorts_values;
    uint32_t *rows;
    TWI_TRY(scratch.allocate((2 + gathers) * room, rows));
    uint32_t *sorted_cols = rows + room, *positions = gathers ? rows + 2 * room : job.positions;
    TWI_TRY(for_each_entry(context, from.indptr, twi_block_rows(&from), count,
                           WriteRank<uint32_t>{rows}));
    TWI_TRY(twi_cuda_sort(
        context, count, cols, sorts_values ? size : 4,
        {reinterpret_cast<uint32_t *>(from.indices), rows, sorts_values ? from.values : nullptr},
        {sorted_cols, reinterpret_cast<uint32_t *>(to.indices),
         sorts_values ? to.values : positions}));
    TWI_TRY(twi_zero(context, to.indptr, sizeof *to.indptr));
    TWI_TRY(for_each_rank(context, sorted_cols, count, cols, WriteRank<int64_t>{to.indptr + 1}));
    return !gathers ? TW_OK
                    : (size == 2   ? gather<uint16_t>
                       : size == 4 ? gather<uint32_t>
                                   : gather<uint64_t>)(context, job, positions);
}

} // namespace

tw_status twi_transpose_on_gpu(tw_context *context, const twi_transposition *job) {
    return with_scratch(context, [&](Scratch &scratch) { return transpose(scratch, *job); });
}
