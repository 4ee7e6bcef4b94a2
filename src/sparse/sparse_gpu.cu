// The sparse path. A warp owns a stretch of C's blocks, whatever rows they are in, and takes it a
// segment at a time: it finds each block's pairs, sums them in registers and writes the block once.
// Only a row of A with more than 128 blocks makes further passes, which add to what is written.
// Instruction issue bounds it, since a warp's lanes wait for the block with the most pairs.
#include "sparse/block_math.cuh"
#include "sparse/pairs.cuh"
#include "sparse/phases.h"
#include "sparse/zero_flag.cuh"

namespace {

constexpr int WARPS = 4;

struct Job {
    tw_bsr a, b, c;
    int64_t rows;
    int stretch; // blocks for each warp
    int *flag;
};

struct Segment {
    int64_t first_source, first_block;
    int blocks;
    bool adds; // to an earlier pass's sums
};

// A thread owns a slice of a block. Slices pass through shared memory, to be written in whole lines.
template <typename Slice> struct Sliced {
    using In = typename Slice::In;
    using Out = typename Slice::Out;
    static constexpr int M = Slice::SIZE, PARTS = M / Slice::HEIGHT, VALUES = Slice::HEIGHT * M;
    static constexpr int BLOCK_BYTES = M * M * sizeof(In);
    using Result = Packet<Out, VALUES>;
    using Unit = typename Result::Unit;
    static constexpr int UNITS = Result::UNITS, PITCH = UNITS | 1; // odd, to spread over the banks

    Unit staged[WARP * PITCH];

    TWI_DEVICE void write(const Result &result, Out *to, int slices, int lane) {
        __syncwarp();
#pragma unroll
        for (int i = 0; i < UNITS; ++i)
            staged[lane * PITCH + i] = result.units[i];
        __syncwarp();
#pragma unroll
        for (int i = 0; i < UNITS; ++i) {
            const unsigned at = i * WARP + lane;
            if (at < unsigned(slices * UNITS))
                __stcs(reinterpret_cast<Unit *>(to) + at, staged[at + at / UNITS * (PITCH - UNITS)]);
        }
    }

    // Returns whether this lane met zeros.
    TWI_DEVICE bool multiply(const Job &job, const Pairs &pairs, Segment segment, int lane) {
        const In *a = static_cast<const In *>(job.a.values) + segment.first_source * M * M +
                      lane % PARTS * VALUES;
        const In *b = static_cast<const In *>(job.b.values);
        bool saw_zeros = false;
        for (int first = 0; first < segment.blocks; first += WARP / PARTS) {
            Out *to = static_cast<Out *>(job.c.values) + (segment.first_block + first) * M * M;
            const int slices = min((segment.blocks - first) * PARTS, WARP);
            Slice slice;
#pragma unroll
            for (int at = 0; at < VALUES; ++at)
                slice.start(at, 0);
            if (segment.adds && lane < slices) {
#pragma unroll
                for (int at = 0; at < VALUES; ++at)
                    slice.start(at, to[lane * VALUES + at]);
            }
            pairs.for_each(first + lane / PARTS, [&](int source, int64_t block) {
                slice.add(a + source * M * M, b + block * M * M);
            });
            const Result result = slice.result();
            saw_zeros |= lane < slices && result.at[0] == 0;
            write(result, to, slices, lane);
        }
        return saw_zeros;
    }
};

// Any block size and alignment: a thread owns a few rows of one column of a block.
template <typename T> struct AnySize {
    using In = T;
    static constexpr int ROWS = 4, BLOCK_BYTES = 0;
    using Out = typename Sum<In>::Out;

    TWI_DEVICE bool multiply(const Job &job, const Pairs &pairs, Segment segment, int lane) {
        const int m = job.a.block_size, parts = (m + ROWS - 1) / ROWS * m;
        bool saw_zeros = false;
        for (int task = lane; task < segment.blocks * parts; task += WARP) {
            const int slot = task / parts, top = task % parts / m * ROWS, j = task % m;
            const In *a = static_cast<const In *>(job.a.values) + (segment.first_source * m + top) * m;
            Out *to = static_cast<Out *>(job.c.values) + ((segment.first_block + slot) * m + top) * m + j;
            Sum<In> sums[ROWS];
#pragma unroll
            for (int i = 0; i < ROWS; ++i)
                sums[i].value = segment.adds && top + i < m ? to[i * m] : 0;
            pairs.for_each(slot, [&](int source, int64_t block) {
                const In *b = static_cast<const In *>(job.b.values) + block * m * m + j;
                for (int k = 0; k < m; ++k) {
                    const In right = __ldg(b + k * m);
#pragma unroll
                    for (int i = 0; i < ROWS; ++i)
                        if (top + i < m)
                            sums[i].add(__ldg(a + (source * m + i) * m + k), right);
                }
            });
            saw_zeros |= top + j == 0 && sums[0].value == 0;
#pragma unroll
            for (int i = 0; i < ROWS; ++i)
                if (top + i < m)
                    to[i * m] = sums[i].result();
        }
        return saw_zeros;
    }
};

// The row that holds a block, which is `first` or later. The lanes probe 32 places at a time.
TWI_DEVICE int64_t row_holding(const Job &job, int64_t block, int64_t first, int lane) {
    for (int64_t count = job.rows - first; count > 1;) {
        const int64_t step = (count + WARP - 1) / WARP;
        const bool reached = lane * step < count && job.c.indptr[first + lane * step] <= block;
        const int64_t skipped = (__popc(__ballot_sync(ALL_LANES, reached)) - 1) * step;
        first += skipped;
        count = min(step, count - skipped);
    }
    return first;
}

// Makes C's blocks [first, end), which lie in one row.
template <typename Math>
TWI_DEVICE bool multiply_part(const Job &job, Pairs &pairs, Math &math, int64_t row, int64_t first,
                              int64_t end, bool starts_row, int lane) {
    const int64_t first_source = job.a.indptr[row], end_source = job.a.indptr[row + 1];
    const int left = starts_row ? 0 : job.c.indices[first];
    const auto column_at = [&](int64_t block) {
        return block + lane < end ? __ldcs(job.c.indices + block + lane) : NO_COLUMN;
    };
    bool saw_zeros = false;
    for (int64_t source = first_source; source < end_source; source += SOURCES) {
        const int count = int(min(end_source - source, int64_t(SOURCES)));
        const bool adds = source > first_source;
        __syncwarp();
        int least = pairs.start(job.b, job.a.indices + source, count, left, lane);
        int column = column_at(first); // loaded a segment ahead
        for (int64_t block = first; block < end; block += WARP) {
            // A later pass skips the blocks that it has nothing for.
            if (adds && least > job.c.indices[end - 1])
                break;
            if (adds && least != __shfl_sync(ALL_LANES, column, 0)) {
                block = twi_lower_bound(job.c.indices, block, end, least);
                column = column_at(block);
            }
            const Segment segment = {source, block, int(min(end - block, int64_t(WARP))), adds};
            const int following = column_at(block + WARP);
            least = pairs.find<Math::BLOCK_BYTES>(job.b, count, column, lane);
            column = following;
            saw_zeros |= math.multiply(job, pairs, segment, lane);
        }
    }
    return saw_zeros;
}

template <typename Math, int RESIDENT>
__global__ void __launch_bounds__(WARPS *WARP, RESIDENT) multiply_stretches(Job job) {
    __shared__ Pairs pairs[WARPS];
    __shared__ Math math[WARPS];
    const int lane = lane_index(), warp = warp_index();
    const int64_t first = (int64_t(blockIdx.x) * WARPS + warp) * job.stretch;
    const int64_t end = min(first + job.stretch, job.c.blocks);
    bool saw_zeros = false;
    // Segments count from the start of their row, and belong to the stretch in which they begin.
    for (int64_t block = first, row = -1; block < end;) {
        const bool follows = row >= 0 && job.c.indptr[row + 2] > block;
        row = follows ? row + 1 : row_holding(job, block, row + 1, lane);
        const int64_t row_first = job.c.indptr[row], row_end = job.c.indptr[row + 1];
        const int64_t own_first = block + ((row_first - block) & (WARP - 1));
        const int64_t own_end = min(end + ((row_first - end) & (WARP - 1)), row_end);
        if (own_first < own_end)
            saw_zeros |= multiply_part(job, pairs[warp], math[warp], row, own_first, own_end,
                                       own_first == row_first, lane);
        block = row_end;
    }
    if (sizeof(typename Math::In) == sizeof(uint16_t) && __any_sync(ALL_LANES, saw_zeros) && lane == 0)
        *job.flag = 1;
}

using Kernel = void (*)(Job);

template <typename T, int M, int ROWS> Kernel float_kernel() {
    return multiply_stretches<Sliced<FloatSlice<T, M, ROWS>>, sizeof(T) * M * ROWS <= 64 ? 7 : 4>;
}

template <typename T> Kernel float_kernel(int m) {
    switch (m) {
    case 1:
        return float_kernel<T, 1, 1>();
    case 2:
        return float_kernel<T, 2, 2>();
    case 3:
        return float_kernel<T, 3, 3>();
    case 4:
        return float_kernel<T, 4, 4>();
    case 6:
        return float_kernel<T, 6, 3>();
    case 8:
        return float_kernel<T, 8, 2>();
    default:
        return multiply_stretches<AnySize<T>, 6>;
    }
}

Kernel integer_kernel(int m) {
    switch (m) {
    case 2:
        return multiply_stretches<Sliced<IntegerSlice<2, 2>>, 7>;
    case 4:
        return multiply_stretches<Sliced<IntegerSlice<4, 4>>, 5>;
    case 8:
        return multiply_stretches<Sliced<IntegerSlice<8, 2>>, 5>;
    default:
        return multiply_stretches<AnySize<uint16_t>, 6>;
    }
}

int64_t workspace(const tw_context *, const twi_factors *) { return FLAG_BYTES; }

tw_status run(tw_context *context, const twi_factors *factors, void *memory, bool *saw_zeros) {
    // Long stretches search less for their start, but there must be enough to even out.
    constexpr int STRETCHES_PER_PROCESSOR = 128, LONGEST_STRETCH = 1024;
    const tw_bsr &a = factors->a, &b = factors->b, &c = factors->c;
    const int64_t share = c.blocks / context->gpu.multiprocessors / STRETCHES_PER_PROCESSOR;
    const int stretch = int(twi_min(share / WARP * WARP + WARP, LONGEST_STRETCH));
    const bool aligned =
        is_wide_aligned(a.values) && is_wide_aligned(b.values) && is_wide_aligned(c.values);
    const int tuned_size = aligned ? a.block_size : 0;
    const Kernel kernel = a.dtype == TW_U16   ? integer_kernel(tuned_size)
                          : a.dtype == TW_F32 ? float_kernel<float>(tuned_size)
                                              : float_kernel<double>(tuned_size);
    const Job job = {a, b, c, twi_block_rows(&c), stretch, static_cast<int *>(memory)};
    return with_zero_flag(context, job.flag, saw_zeros, [&] {
        return launch(context, kernel, {twi_divide_up(c.blocks, WARPS * stretch), 1}, WARPS * WARP,
                      0, job);
    });
}

double seconds(const tw_context *context, const twi_factors *factors, int64_t products) {
    // Fitted on an H100, for one multiprocessor.
    constexpr double PER_PRODUCT = 1e-9, PER_TUNED_TERM = 2e-11, PER_OTHER_TERM = 1e-10;
    const double m = factors->a.block_size;
    const double per_term = m == 2 || m == 4 || m == 8 ? PER_TUNED_TERM : PER_OTHER_TERM;
    return double(products) * (PER_PRODUCT + m * m * m * per_term) / context->gpu.multiprocessors;
}

} // namespace

const twi_value_phase TWI_GPU_SPARSE = {workspace, run, seconds};
