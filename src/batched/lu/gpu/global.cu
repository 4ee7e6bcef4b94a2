// LU for any size. A block owns one matrix after another, and keeps it in a tile in workspace. It
// is not tuned: instruction issue, the latency of the pivots and then the caches bound it.
#include "batched/lu/gpu/tile_work.cuh"

namespace {

constexpr int THREADS = MOST_TILE_WARPS * WARP, BLOCKS_PER_MULTIPROCESSOR = 1;
constexpr int COLUMNS = 64;                 // right-hand sides beside a tile
constexpr int64_t WORKSPACE_GOAL = 1 << 30; // fewer blocks run rather than pass it

template <typename T>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_MULTIPROCESSOR)
    lu_global(const __grid_constant__ SquareJob job) {
    char *shared = shared_memory<char>();
    T *memory = (T *)(job.workspace + blockIdx.x * job.tile_bytes);
    for (int64_t item = blockIdx.x; item < job.matrices * job.slices; item += gridDim.x) {
        process_item<T, false>(job, shared, memory, item);
        __syncthreads();
    }
}

int64_t bytes_of_tile(int64_t n) { return tile_bytes<Scalar, false>(n, COLUMNS); }

int64_t blocks_for(const tw_context *context, int64_t n) {
    return twi_min(twi_max(WORKSPACE_GOAL / bytes_of_tile(n), 1),
                   BLOCKS_PER_MULTIPROCESSOR * context->gpu.multiprocessors);
}

size_t workspace_of(const tw_context *context, const twi_run *run) {
    return twi_min(run->count, blocks_for(context, run->n)) * bytes_of_tile(run->n);
}

template <typename T>
tw_status launch_for(tw_context *context, const twi_run &run, void *workspace) {
    const int64_t blocks = blocks_for(context, run.n);
    SquareJob job = job_for<T>(run, COLUMNS, blocks);
    job.workspace = static_cast<char *>(workspace);
    job.tile_bytes = bytes_of_tile(run.n);
    return launch(context, lu_global<T>, {twi_min(job.matrices * job.slices, blocks), 1}, THREADS,
                  SCRATCH_BYTES<T>, job);
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *workspace) {
    return launch_for<Scalar>(context, *run, workspace);
}

} // namespace

TWI_DEFINE_KERNEL(twi_lu_global) = {run_kernel, nullptr, nullptr, nullptr, workspace_of, true};
