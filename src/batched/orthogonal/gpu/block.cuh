// Eigenvalues and SVDs of large matrices. A block owns one after another, in shared memory or in
// workspace. One thread iterates on the tridiagonal or bidiagonal, and its latency bounds the
// kernel.
#ifndef TW_BATCHED_ORTHOGONAL_GPU_BLOCK_CUH
#define TW_BATCHED_ORTHOGONAL_GPU_BLOCK_CUH

#include "batched/orthogonal/gpu/global_to_tiles.cuh"

constexpr int MOST_BLOCK_THREADS = 512;

// The first vector of shared memory is the group's mailbox.
template <typename Family, bool IN_SHARED>
__global__ void __launch_bounds__(MOST_BLOCK_THREADS)
    decompose_in_block(const __grid_constant__ DecompositionJob job) {
    const int thread = int(threadIdx.x), threads = int(blockDim.x), parts = job.parts;
    number *shared = shared_memory<number>();
    const thread_group group = {thread, threads,        thread % WARP,   WARP,   thread % parts,
                                parts,  thread / parts, threads / parts, shared, true};
    number *memory = IN_SHARED ? shared + WIDTH : job.workspace + blockIdx.x * job.stride;
    for (int64_t index = blockIdx.x; index < job.run.count; index += gridDim.x) {
        decompose_tiles<Family, 1, IN_SHARED>(job, group, memory, index);
        __syncthreads();
    }
}

template <typename Family> struct BlockKernel {
    static constexpr int THREADS_PER_MULTIPROCESSOR = 1024;
    static constexpr int64_t WORKSPACE_GOAL = 1 << 30; // fewer blocks run rather than pass it

    static int64_t bytes_of(const twi_run *run) {
        return stride_for(Family::storage_of(run)) * int64_t(sizeof(number));
    }

    static int threads_for(const twi_run *run) {
        return int(
            twi_min(twi_round_up(twi_max(run->n, run->m / WIDTH), 2 * WARP), MOST_BLOCK_THREADS));
    }

    static DecompositionJob job_for(const twi_run *run, void *workspace, int parts) {
        const storage s = Family::storage_of(run);
        return {*run, s, stride_for(s), static_cast<number *>(workspace), parts};
    }

    static bool fits(const tw_context *context, const twi_run *run) {
        return bytes_of(run) + int64_t(sizeof(vector)) <= context->gpu.shared_bytes;
    }

    static tw_status run_in_shared(tw_context *context, const twi_run *run, void *) {
        if (!fits(context, run))
            return twi_fail(context, TW_ERROR_ARGUMENT,
                            "the kernel 'block' does not support a matrix of %d by %d", int(run->m),
                            int(run->n));
        return launch(context, decompose_in_block<Family, true>, {twi_min(run->count, INT_MAX), 1},
                      threads_for(run), size_t(bytes_of(run)) + sizeof(vector),
                      job_for(run, nullptr, run->m >= 4 * run->n ? WARP : 1));
    }

    static int64_t blocks_for(const tw_context *context, const twi_run *run) {
        const int resident = THREADS_PER_MULTIPROCESSOR / threads_for(run);
        return twi_min(twi_min(run->count, twi_max(WORKSPACE_GOAL / bytes_of(run), 1)),
                       int64_t(resident) * context->gpu.multiprocessors);
    }

    static size_t workspace_of(const tw_context *context, const twi_run *run) {
        return size_t(blocks_for(context, run) * bytes_of(run));
    }

    // Neighbouring lanes split a column, so that their accesses coalesce.
    static tw_status run_in_workspace(tw_context *context, const twi_run *run, void *workspace) {
        return launch(context, decompose_in_block<Family, false>, {blocks_for(context, run), 1},
                      threads_for(run), sizeof(vector),
                      job_for(run, workspace, run->m > 64 * WIDTH ? WARP : 8));
    }

    static constexpr twi_kernel IN_SHARED = {run_in_shared, nullptr, nullptr, fits};
    static constexpr twi_kernel IN_WORKSPACE = {run_in_workspace, nullptr, nullptr,     nullptr,
                                                nullptr,          false,   workspace_of};
};

#endif
