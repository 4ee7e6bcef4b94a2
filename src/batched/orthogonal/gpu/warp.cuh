// Eigenvalues and SVDs too large for registers, and rectangles. 16 or 32 lanes own a matrix, in
// shared memory. They share out the columns for reflectors and the rows for rotations, and the
// first of them iterates on the tridiagonal or bidiagonal. That lane's latency bounds the kernel,
// since shared memory holds too few matrices to hide it.
#ifndef TW_BATCHED_ORTHOGONAL_GPU_WARP_CUH
#define TW_BATCHED_ORTHOGONAL_GPU_WARP_CUH

#include "batched/orthogonal/gpu/job.cuh"

template <typename Family, int G>
__global__ void __launch_bounds__(WARP) decompose_in_warp(const __grid_constant__ TileJob job) {
    const thread_group group = group_in_warp(G, 1);
    const int64_t first = int64_t(blockIdx.x) * (WARP / G);
    number *memory = shared_memory<number>();
    load_tiles<true>(job, group, memory, first, WARP / G);
    const number status =
        decompose(group, &job.run, &job.arrays, memory + threadIdx.x / G * int(job.stride));
    store_tiles<true>(job, group, memory, first, WARP / G, int(status));
}

template <typename Family> struct WarpKernel {
    static constexpr int LARGEST = 64;

    static bool supports_size(const tw_context *, int64_t n) { return n <= LARGEST; }
    static bool supports_operation(const twi_run *run) {
        return bytes_of(job_of(run)) <= MOST_WARP_BYTES;
    }

    static tw_status run(tw_context *context, const twi_run *run, void *) {
        const TileJob job = job_of(run);
        const int count = 2 * bytes_of(job) > BYTES_PER_WARP ? 1 : 2;
        return launch(
            context,
            count == 1 ? decompose_in_warp<Family, WARP> : decompose_in_warp<Family, WARP / 2>,
            {twi_divide_up(run->count, count), 1}, WARP, size_t(count * bytes_of(job)), job);
    }

    static constexpr twi_kernel KERNEL = {run, supports_size, supports_operation, suits_a_warp};
};

#endif
