// Eigenvalues and SVDs of middling size. 2 to 32 lanes own a matrix, in shared memory. They share
// out the columns for reflectors and the rows for rotations, and the first of them iterates on the
// tridiagonal or bidiagonal. That lane's latency bounds the kernel, since shared memory holds too
// few matrices to hide it.
#ifndef TW_BATCHED_ORTHOGONAL_GPU_WARP_CUH
#define TW_BATCHED_ORTHOGONAL_GPU_WARP_CUH

#include "batched/orthogonal/gpu/job.cuh"

// In a TALL matrix there are too few columns to share out, so the lanes split each of them.
template <typename Family, int G, bool TALL>
__global__ void __launch_bounds__(WARP) decompose_in_warp(const __grid_constant__ TileJob job) {
    const thread_group group = group_in_warp(G, TALL);
    const int64_t first = int64_t(blockIdx.x) * (WARP / G);
    number *memory = shared_memory<number>();
    load_tiles<true>(job, group, memory, first, WARP / G);
    const number status =
        decompose(group, &job.run, &job.arrays, memory + threadIdx.x / G * int(job.stride));
    store_tiles<true>(job, group, memory, first, WARP / G, int(status));
}

template <typename Family> struct WarpKernel {
    static constexpr int LARGEST = 64;
    static constexpr int BYTES_PER_WARP = 24 << 10; // more leaves too few warps to hide latency

    static bool supports_size(const tw_context *, int64_t n) { return n <= LARGEST; }
    static bool supports_operation(const twi_run *run) {
        return bytes_of(job_of(run)) <= MOST_WARP_BYTES;
    }

    // With few matrices in shared memory, a block that overlaps their steps is faster. That needs
    // workspace, which sizes to 32 do without.
    static bool is_preferred(const tw_context *, const twi_run *run) {
        const int kibibytes = !twi_has_vectors(run) ? 12 : sizeof(number) == 4 ? 40 : 24;
        return run->n <= 32 || bytes_of(job_of(run)) <= kibibytes << 10;
    }

    template <bool TALL, int G> static tw_status start(tw_context *context, const TileJob &job) {
        const int64_t bytes = WARP / G * bytes_of(job);
        if constexpr (G < WARP)
            if (bytes > BYTES_PER_WARP)
                return start<TALL, 2 * G>(context, job);
        return launch(context, decompose_in_warp<Family, G, TALL>,
                      {twi_divide_up(job.run.count, WARP / G), 1}, WARP, size_t(bytes), job);
    }

    static tw_status run(tw_context *context, const twi_run *run, void *) {
        if constexpr (Family::HAS_RECTANGLES)
            if (run->m >= 4 * run->n && run->m >= 8 * WIDTH)
                return start<true, 8>(context, job_of(run));
        return start<false, 2>(context, job_of(run));
    }

    static constexpr twi_kernel KERNEL = {run, supports_size, supports_operation, is_preferred};
};

#endif
