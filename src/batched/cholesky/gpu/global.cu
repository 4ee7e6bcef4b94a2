// Cholesky for any size. A block owns one matrix after another, and keeps its triangle in a tile in
// workspace. Bound by the reads of earlier columns, which the caches hold only in part.
#include "batched/cholesky/gpu/block_column_factor.cuh"
#include "batched/cholesky/gpu/tile_columns.cuh"

namespace {

constexpr int WARPS = BlockColumnFactor<float>::WARPS;
constexpr size_t WORKSPACE_GOAL = size_t(1) << 30; // fewer blocks run rather than pass it

struct Job {
    twi_run run;
    int size;
    int64_t group_elements;
    void *workspace;
};

// C is the number of right-hand sides that a warp solves at once, or 0 to store the factor.
template <typename T, int C>
__global__ void __launch_bounds__(WARPS *WARP, BlockColumnFactor<T>::RESIDENT_BLOCKS)
    cholesky_global(const __grid_constant__ Job job) {
    using Storage = Tile<T, false>;
    const twi_run &run = job.run;
    auto &shared = *shared_memory<typename BlockColumnFactor<T>::Shared>();
    const Storage tile = {static_cast<T *>(job.workspace) + blockIdx.x * job.group_elements,
                          job.size, job.size - int(run.n)};
    // Blocks number their warps differently, so that no one scheduler gets all diagonal squares.
    const WarpGroup group = {int(warp_index() + blockIdx.x) % WARPS, WARPS, lane_index()};
    for (int64_t m = blockIdx.x; m < run.count; m += gridDim.x) {
        if constexpr (C > 0)
            TileColumns<Storage, C>{run, m, tile, group}.load_first();
        int status;
        if (C > 0 && twi_has_factors(&run)) {
            tile.load(run.a, m, group);
            tile.clear_padding(group);
            __syncthreads();
            prepare_factor(tile, group);
            status = tile.status();
        } else {
            status = BlockColumnFactor<T>{run, m, tile, shared, group}.factor();
        }
        if (group.thread() == 0)
            report(run, m, status);
        if constexpr (C > 0)
            TileColumns<Storage, C>{run, m, tile, group}.solve(status != 0);
        __syncthreads();
    }
}

int64_t blocks_for(const tw_context *context, int64_t count, int64_t n) {
    const int64_t affordable = twi_max(WORKSPACE_GOAL / most_group_bytes(n, WARPS), 1);
    const int64_t resident = BlockColumnFactor<Scalar>::RESIDENT_BLOCKS;
    return twi_min(twi_min(count, affordable), resident * context->gpu.multiprocessors);
}

template <typename T>
tw_status launch_for(tw_context *context, const twi_run &run, void *workspace) {
    static void (*const KERNELS[])(Job) = {cholesky_global<T, 0>, cholesky_global<T, 1>,
                                           cholesky_global<T, COLUMNS_AT_ONCE>};
    const Job job = {run, tile_size_for(run.n), group_elements(run.n, run.k, WARPS), workspace};
    return launch(context, KERNELS[columns_class(run, WARPS)],
                  {blocks_for(context, run.count, run.n), 1}, WARPS * WARP,
                  sizeof(typename BlockColumnFactor<T>::Shared), job);
}

size_t workspace_of(const tw_context *context, const twi_run *run) {
    return blocks_for(context, run->count, run->n) * most_group_bytes(run->n, WARPS);
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    return launch_for<Scalar>(context, *run, workspace);
}

} // namespace

TWI_DEFINE_KERNEL(twi_cholesky_global) = {run_kernel, nullptr, nullptr, nullptr, workspace_of};
