// Y = A X for several columns, and the launch of every such product. Neighbouring lanes own
// neighbouring columns and share A's values, with the sums in registers. The cache traffic of X
// bounds it.
#include "cuda/reduce.cuh"
#include "sparse/gpu/spmm_ranges.cuh"

namespace {

// These methods read A where it lies, so a tile is a whole range.
template <typename T> struct InPlace {
    using In = T;
    static constexpr int TILE = 1 << 30;
    const SpmmJob &job;
    int64_t origin = 0;

    static TWI_DEVICE int log_width(const SpmmJob &job) { return job.log_width; }

    TWI_DEVICE void load(int64_t first, int count, int lane) {
        origin = first;
        if (lane * WARP < count) {
            prefetch_line(job.a.indices + first + lane * WARP);
            if (!job.positions && job.a.block_size == 1)
                prefetch_line(static_cast<const T *>(job.a.values) + first + lane * WARP);
        }
    }

    TWI_DEVICE const T *values_of(int at, int m) const {
        const int64_t block = job.positions ? __ldg(job.positions + origin + at) : origin + at;
        return static_cast<const T *>(job.a.values) + block * m * m;
    }
};

// A lane owns V neighbouring columns, in all the rows of a block.
template <typename T, int M, int V> struct Columns : InPlace<T> {
    static constexpr int AT_ONCE = M == 1 ? 4 : M == 2 ? 2 : 1;
    static constexpr int PER_MEMBER = M == 1 ? 8 : 32, MOST_PER_MEMBER = M == 1 ? 16 : 64;
    static constexpr int RESIDENT = M * V * sizeof(Sum<T>) <= 16   ? 8
                                    : M * V * sizeof(Sum<T>) <= 64 ? 6
                                                                   : 4;
    using InPlace<T>::job;
    int64_t col;
    Sum<T> sums[M][V] = {};

    struct alignas(V * sizeof(T)) Run {
        T at[V];
    };

    static TWI_DEVICE int size(const SpmmJob &) { return M; }
    static TWI_DEVICE int log_members(float mean) { return log_from(mean / PER_MEMBER); }

    TWI_DEVICE Columns(const SpmmJob &job, int64_t output, int)
        : InPlace<T>{job}, col(output * V) {}

    TWI_DEVICE Run run_of_x(int64_t i) const {
        const T *x = entry_of<T>(job.x, i, col);
        Run run;
        if constexpr (V == 1)
            run.at[0] = __ldg(x);
        else
            *reinterpret_cast<uint4 *>(&run) = __ldg(reinterpret_cast<const uint4 *>(x));
        return run;
    }

    // Only the first `inner` columns of the block take part.
    template <bool TRANSPOSED> TWI_DEVICE void add_block(const T *values, const Run *x, int inner) {
#pragma unroll
        for (int line = 0; line < M; ++line) {
            const auto own = Packet<T, M>::read_only(values + line * M);
#pragma unroll
            for (int at = 0; at < M; ++at) {
                const int i = TRANSPOSED ? at : line, k = TRANSPOSED ? line : at;
#pragma unroll
                for (int j = 0; j < V; ++j)
                    if (k < inner)
                        sums[i][j].add(own.at[at], x[k].at[j]);
            }
        }
    }

    TWI_DEVICE void add(int first, int end, int step) {
        const int width = int(job.x.rows);
        for (end = col < job.x.cols ? end : 0; first < end; first += AT_ONCE * step) {
            int lefts[AT_ONCE];
            const T *values[AT_ONCE];
            Run x[AT_ONCE][M];
#pragma unroll
            for (int u = 0; u < AT_ONCE; ++u) {
                const int at = first + u * step < end ? first + u * step : first;
                lefts[u] = __ldg(job.a.indices + this->origin + at) * M;
                values[u] = this->values_of(at, M);
            }
#pragma unroll
            for (int u = 0; u < AT_ONCE; ++u)
#pragma unroll
                for (int k = 0; k < M; ++k)
                    x[u][k] = run_of_x(lefts[u] + (k ? min(k, width - 1 - lefts[u]) : 0));
#pragma unroll
            for (int u = 0; u < AT_ONCE; ++u) {
                const int inner = u && first + u * step >= end ? 0 : M == 1 ? 1 : width - lefts[u];
                if (M > 1 && job.positions)
                    add_block<true>(values[u], x[u], inner);
                else
                    add_block<false>(values[u], x[u], inner);
            }
        }
    }

    template <typename Change> TWI_DEVICE void each(Change change) {
#pragma unroll
        for (int at = 0; at < M * V; ++at)
            change(sums[at / V][at % V]);
    }

    TWI_DEVICE void store(int64_t top) const {
#pragma unroll
        for (int i = 0; i < M; ++i) {
            if (col >= job.x.cols || top + i >= job.y.rows)
                return;
            if constexpr (V == 1) {
                store_sum(job.y, top + i, col, sums[i][0]);
            } else {
                Run run;
#pragma unroll
                for (int j = 0; j < V; ++j)
                    run.at[j] = sums[i][j].result();
                *reinterpret_cast<Run *>(const_cast<T *>(entry_of<T>(job.y, top + i, col))) = run;
            }
        }
    }

    TWI_DEVICE void carry(Sum<T> *to) const {
#pragma unroll
        for (int at = 0; at < M * V; ++at)
            if (col < job.x.cols)
                to[at / V * job.x.cols + col + at % V] = sums[at / V][at % V];
    }
};

// Any block size and alignment: a lane owns one entry of the block row of Y.
template <typename T> struct AnySize : InPlace<T> {
    static constexpr int PER_MEMBER = 4, MOST_PER_MEMBER = 16, RESIDENT = 10;
    using InPlace<T>::job;
    int64_t i, col;
    Sum<T> sum = {};

    static TWI_DEVICE int size(const SpmmJob &job) { return job.a.block_size; }
    static TWI_DEVICE int log_members(float mean) { return log_from(mean / PER_MEMBER); }

    TWI_DEVICE AnySize(const SpmmJob &job, int64_t output, int)
        : InPlace<T>{job}, i(output / job.x.cols), col(output - i * job.x.cols) {}

    TWI_DEVICE void add(int first, int end, int step) {
        const int m = size(job), across = job.positions ? m : 1, down = job.positions ? 1 : m;
        for (; i < m && first < end; first += step) {
            const int left = __ldg(job.a.indices + this->origin + first) * m;
            const T *values = this->values_of(first, m) + int(i) * down,
                    *x = entry_of<T>(job.x, left, col);
#pragma unroll 4
            for (int k = min(m, int(job.x.rows) - left); k > 0;
                 --k, values += across, x += job.x.row_stride)
                sum.add(__ldg(values), __ldg(x));
        }
    }

    template <typename Change> TWI_DEVICE void each(Change change) { change(sum); }

    TWI_DEVICE void store(int64_t top) const {
        if (i < size(job))
            store_sum(job.y, top + i, col, sum);
    }

    TWI_DEVICE void carry(Sum<T> *to) const {
        if (i < size(job))
            to[i * job.x.cols + col] = sum;
    }
};

// A lane owns a range, and y says which entries of the block row. The first range of a split row
// adds all its carries: alone if they are few, and otherwise with its warp.
template <typename T> __global__ void __launch_bounds__(SPMM_WARPS *WARP) add_carries(SpmmJob job) {
    constexpr int FEW = 8;
    const int range = int(grid_thread()), lane = range % WARP, m = job.a.block_size;
    await_earlier_kernel();
    const SplitRow split = range < job.ranges ? job.split_rows[range] : SplitRow{};
    const int count = split.ranges;
    if (!__any_sync(ALL_LANES, count > 0))
        return;
    const int64_t outputs = m * job.x.cols;
    for (int64_t output = blockIdx.y; output < outputs; output += gridDim.y) {
        const auto sum_of = [&](int first, int end, int step) {
            Sum<T> sum = {};
#pragma unroll 8
            for (; first < end; first += step)
                sum.value +=
                    static_cast<const Sum<T> *>(job.carries)[first * outputs + output].value;
            return sum;
        };
        const int64_t i = int64_t(split.row) * m + output / job.x.cols, col = output % job.x.cols;
        const bool writes = count > 0 && i < job.y.rows;
        const auto last_part = writes ? *entry_of<typename Sum<T>::Out>(job.y, i, col) : 0;
        Sum<T> sum = sum_of(range, count <= FEW ? range + count : 0, 1);
        for (unsigned owners = __ballot_sync(ALL_LANES, count > FEW); owners;
             owners &= owners - 1) {
            const int owner = __ffs(owners) - 1, first = range - lane + owner;
            const auto all = warp_sum(
                sum_of(first + lane, first + __shfl_sync(ALL_LANES, count, owner), WARP).value);
            sum.value = lane == owner ? all : sum.value;
        }
        sum.value += last_part;
        if (writes)
            store_sum(job.y, i, col, sum);
    }
}

bool has_whole_vectors(const twi_dense &x, int size) {
    return x.col_stride == 1 && x.cols * size % 16 == 0 && x.row_stride * size % 16 == 0 &&
           is_aligned_16(x.data);
}

template <typename T, int M> SpmmKernel columns_kernel(const twi_spmm_operands &job) {
    constexpr int V = Vec16<T>::SIZE, TILE = M == 1 ? 256 : 64;
    if constexpr (sizeof(T) > sizeof(uint16_t))
        if (has_whole_vectors(job.x, sizeof(T)) && has_whole_vectors(job.y, sizeof(T)))
            return {multiply_row_ranges<Columns<T, M, V>>, job.x.cols / V, TILE};
    return {multiply_row_ranges<Columns<T, M, 1>>, job.x.cols, TILE};
}

template <typename T, int... SIZES> SpmmKernel kernel_among(const twi_spmm_operands &job) {
    const int m = job.a.block_size, tuned_size = m % 2 || is_aligned_16(job.a.values) ? m : 0;
    SpmmKernel found = {};
    if (job.x.cols == 1 && twi_abs(job.x.row_stride) <= INT32_MAX / (m * int64_t(sizeof(T))))
        found = twi_spmv_kernel(job.a.dtype, tuned_size, job.positions);
    ((found = !found.function && tuned_size == SIZES ? columns_kernel<T, SIZES>(job) : found), ...);
    return found.function ? found : SpmmKernel{multiply_row_ranges<AnySize<T>>, m * job.x.cols, 64};
}

constexpr int64_t SHORTEST_RANGE = 8, MOST_RANGES = 1 << 15, MOST_CARRY_BYTES = 32 << 20;

int64_t carry_bytes(const tw_bsr &a, int64_t columns) {
    return twi_product(columns, a.block_size * (a.dtype == TW_F32 ? 4 : 8));
}

// A row is split only where it is longer than a range.
int64_t most_ranges(const tw_bsr &a, int64_t columns) {
    const int64_t work = a.blocks + twi_block_rows(&a);
    return twi_max(twi_min(twi_min(twi_divide_up(work, SHORTEST_RANGE), MOST_RANGES),
                           MOST_CARRY_BYTES / (twi_min(carry_bytes(a, columns), MOST_CARRY_BYTES) +
                                               int64_t(sizeof(SplitRow)))),
                   1);
}

// Where the context cannot give the workspace, it stays NULL.
tw_status find_workspace(tw_context *context, int64_t bytes, void **memory) {
    const bool is_at_hand = size_t(bytes) <= context->workspace.bytes ||
                            !(context->workspace.fixed || twi_cuda_is_capturing(context));
    return is_at_hand ? twi_workspace_get(context, size_t(bytes), memory) : TW_OK;
}

// Ranges are short while that fills the GPU, then grow to a few tiles, which pays for finding them,
// and then become more again, which evens them out. They are a little short of whole tiles.
int64_t range_work(const SpmmJob &job, int64_t tile, int64_t chunks) {
    constexpr int64_t RESIDENT_WARPS = 4096, USUAL_TILES = 3, MOST_WARPS = 16384;
    const int64_t blocks = twi_max(job.a.blocks, 1), work = blocks + job.rows,
                  tiles = twi_divide_up(blocks, tile) * chunks;
    const int64_t each = twi_max(twi_min(twi_divide_up(tiles, RESIDENT_WARPS), USUAL_TILES),
                                 twi_divide_up(tiles, MOST_WARPS)) *
                         tile;
    const int64_t own_blocks = each - twi_min(blocks / job.rows, tile / 8);
    return twi_max(own_blocks + twi_min(own_blocks * job.rows / blocks, 2 * each),
                   twi_divide_up(work, most_ranges(job.a, job.x.cols)));
}

template <typename T, int... SIZES>
tw_status run(tw_context *context, const twi_spmm_operands &operands) {
    constexpr int64_t MOST_OUTPUTS_AT_ONCE = 64;
    const tw_bsr &a = operands.a;
    const SpmmKernel kernel = kernel_among<T, SIZES...>(operands);
    SpmmJob job = {operands, int(twi_block_rows(&a))};
    while (1 << job.log_width < twi_min(kernel.lanes, WARP))
        ++job.log_width;
    const int64_t chunks = twi_divide_up(kernel.lanes, WARP), work = a.blocks + job.rows;
    job.range_work = range_work(job, twi_max(kernel.tile >> job.log_width, SHORTEST_RANGE), chunks);
    job.ranges = int(twi_divide_up(work, job.range_work));
    if (job.ranges > 1 && twi_block_cols(&a) > job.range_work)
        TWI_TRY(find_workspace(context, twi_spmm_gpu_workspace(&a, job.x.cols),
                               (void **)&job.split_rows));
    if (job.split_rows)
        job.carries = job.split_rows + job.ranges;
    TWI_TRY(launch(context, kernel.function, {twi_divide_up(job.ranges, SPMM_WARPS) * chunks, 1},
                   SPMM_WARPS * WARP, 0, job));
    if (!job.carries)
        return TW_OK;
    return (twi_has_wgmma(context)
                ? launch_early<SpmmJob>
                : launch<SpmmJob>)(context, add_carries<T>,
                                   {twi_divide_up(job.ranges, SPMM_WARPS * WARP),
                                    int(twi_min(a.block_size * job.x.cols, MOST_OUTPUTS_AT_ONCE))},
                                   SPMM_WARPS * WARP, 0, job);
}

} // namespace

int64_t twi_spmm_gpu_workspace(const tw_bsr *a, int64_t columns) {
    const int64_t ranges = most_ranges(*a, columns);
    return ranges > 1 ? ranges * (carry_bytes(*a, columns) + int64_t(sizeof(SplitRow))) : 0;
}

tw_status twi_spmm_on_gpu(tw_context *context, const twi_spmm_operands *job) {
    return job->a.dtype == TW_U16   ? run<uint16_t, 4, 8>(context, *job)
           : job->a.dtype == TW_F32 ? run<float, 1, 2, 3, 4, 5, 6, 7, 8>(context, *job)
                                    : run<double, 1, 2, 3, 4, 5, 6, 7, 8>(context, *job);
}
