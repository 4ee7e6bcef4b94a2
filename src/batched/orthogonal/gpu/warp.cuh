// Eigenvalues and SVDs of middling size. 2 to 32 lanes own a matrix, in shared memory. They share
// out the columns for reflectors and the rows for rotations, and the first of them iterates on the
// tridiagonal or bidiagonal. The latency of that bounds it, since shared memory holds few matrices.
#ifndef TW_BATCHED_ORTHOGONAL_GPU_WARP_CUH
#define TW_BATCHED_ORTHOGONAL_GPU_WARP_CUH

#include "batched/orthogonal/gpu/global_to_tiles.cuh"

// In a TALL matrix there are too few columns to share out, so the lanes split each of them.
template <typename Family, int G, bool TALL>
__global__ void __launch_bounds__(WARP)
    decompose_in_warp(const __grid_constant__ DecompositionJob job) {
    const int lane = int(threadIdx.x % G);
    const thread_group group = {
        lane,         G,       lane, G, TALL ? lane : 0, TALL ? G : 1, TALL ? 0 : lane,
        TALL ? 1 : G, nullptr, false};
    decompose_tiles<Family, WARP / G, true>(job, group, shared_memory<number>(),
                                            int64_t(blockIdx.x) * (WARP / G));
}

template <typename Family> struct WarpKernel {
    static constexpr int LARGEST = 64;
    static constexpr int MOST_BYTES = 96 << 10;     // which every GPU has
    static constexpr int BYTES_PER_WARP = 24 << 10; // more leaves too few warps to hide latency

    static int64_t bytes_of(const twi_run *run) {
        return stride_for(Family::storage_of(run)) * int64_t(sizeof(number));
    }

    static bool supports_size(const tw_context *, int64_t n) { return n <= LARGEST; }
    static bool supports_operation(const twi_run *run) { return bytes_of(run) <= MOST_BYTES; }

    template <bool TALL, int G> static tw_status start(tw_context *context, const twi_run &run) {
        const int64_t bytes = WARP / G * bytes_of(&run);
        const char *trial = getenv("TW_TRIAL_G");
        if constexpr (G < WARP)
            if (trial ? G < atoi(trial) || bytes > 220000 : bytes > BYTES_PER_WARP)
                return start<TALL, (TALL && G == 8 ? WARP : 2 * G)>(context, run);
        const storage s = Family::storage_of(&run);
        return launch(context, decompose_in_warp<Family, G, TALL>,
                      {twi_divide_up(run.count, WARP / G), 1}, WARP, size_t(bytes),
                      DecompositionJob{run, s, stride_for(s), nullptr, 0});
    }

    static tw_status run(tw_context *context, const twi_run *run, void *) {
        if constexpr (Family::HAS_RECTANGLES)
            if (run->m >= 4 * run->n && run->m >= 4 * WIDTH)
                return start<true, 4>(context, *run);
        return start<false, 2>(context, *run);
    }

    static constexpr twi_kernel KERNEL = {run, supports_size, supports_operation};
};

#endif
