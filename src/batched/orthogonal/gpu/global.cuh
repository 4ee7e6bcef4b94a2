// Eigenvalues and SVDs of any size. A block owns one matrix after another, in workspace. It is not
// tuned: each QR step reads and writes all the vectors, and the caches bound that.
#ifndef TW_BATCHED_ORTHOGONAL_GPU_GLOBAL_CUH
#define TW_BATCHED_ORTHOGONAL_GPU_GLOBAL_CUH

#include "batched/orthogonal/gpu/job.cuh"

constexpr int MOST_GLOBAL_THREADS = 512;

struct GlobalJob : TileJob {
    number *workspace;
    int parts;
};

template <typename Family>
__global__ void __launch_bounds__(MOST_GLOBAL_THREADS)
    decompose_in_workspace(const __grid_constant__ GlobalJob job) {
    const thread_group group = group_of_block(job.parts, shared_memory<number>());
    number *memory = job.workspace + blockIdx.x * job.stride;
    for (int64_t index = blockIdx.x; index < job.run.count; index += gridDim.x) {
        load_tiles<false>(job, group, memory, index, 1);
        const number status = decompose(group, &job.run, &job.arrays, memory);
        store_tiles<true>(job, group, memory, index, 1, int(status));
        __syncthreads();
    }
}

template <typename Family> struct GlobalKernel {
    static constexpr int64_t WORKSPACE_GOAL = 1 << 30; // fewer blocks run rather than pass it

    static int threads_for(const twi_run *run) {
        return int(
            twi_min(twi_round_up(twi_max(run->n, run->m / WIDTH), 2 * WARP), MOST_GLOBAL_THREADS));
    }

    static int64_t blocks_for(const tw_context *context, const twi_run *run) {
        const int resident = MOST_GLOBAL_THREADS / threads_for(run);
        return twi_min(twi_min(run->count, twi_max(WORKSPACE_GOAL / bytes_of(job_of(run)), 1)),
                       int64_t(resident) * context->gpu.multiprocessors);
    }

    static size_t workspace_of(const tw_context *context, const twi_run *run) {
        return size_t(blocks_for(context, run) * bytes_of(job_of(run)));
    }

    // Neighbouring lanes split a column, so that their accesses coalesce.
    static tw_status run(tw_context *context, const twi_run *run, void *workspace) {
        const int parts = run->m > 64 * WIDTH ? WARP : 8;
        return launch(context, decompose_in_workspace<Family>, {blocks_for(context, run), 1},
                      threads_for(run), sizeof(vector),
                      GlobalJob{job_of(run), static_cast<number *>(workspace), parts});
    }

    static constexpr twi_kernel KERNEL = {run,     nullptr, nullptr,     nullptr,
                                          nullptr, false,   workspace_of};
};

#endif
