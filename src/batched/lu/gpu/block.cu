// LU for large sizes, and factor-once solves, in which few factors serve many columns. A block owns
// a matrix and keeps it in a tile in shared memory. Bound by instruction issue and the bandwidth of
// shared memory, and then by the latency of the pivots. From n = 113 in f64 a multiprocessor holds
// one matrix, so nothing hides its pivots or back substitution; two or eight warps are slower there
// than four. Multiply-adds bound a factor-once solve from about n = 32.
#include "batched/gpu/large.h"
#include "batched/lu/gpu/tile_work.cuh"

namespace {

constexpr int MOST_THREADS = 8 * WARP;

template <typename T>
__global__ void __launch_bounds__(MOST_THREADS, TILE_BLOCKS<T>)
    lu_block(const __grid_constant__ SquareJob job) {
    process_item<T>(job, shared_memory<char>());
}

template <typename T> int64_t shared_bytes(int64_t n, int64_t columns) {
    return SCRATCH_BYTES<T> + tile_bytes<T>(n, columns);
}

// A power of two. Few warps waste less at barriers, but as shared memory holds fewer matrices each
// needs more.
int warps_for(const twi_run &run, int64_t bytes) {
    // The largest tiles, in KiB, for 1, 2 and 4 warps in f32 and wider types. In blocked
    // elimination some warps wait for the one that factors the panel; in the other tasks all have
    // work.
    constexpr int PANELS[2][3] = {{28, 28, 136}, {22, 56, 136}},
                  OTHERS[2][3] = {{17, 28, 60}, {20, 44, 75}};
    const int *most = (twi_pivots_completely(&run) || run.k > 16 || twi_shares_columns(&run)
                           ? OTHERS
                           : PANELS)[sizeof(Scalar) > 4];
    const int64_t kib = bytes >> 10;
    return 1 << ((kib > most[0]) + (kib > most[1]) + (kib > most[2]));
}

template <typename T> tw_status launch_for(tw_context *context, const twi_run &run) {
    constexpr int SLICES_PER_MULTIPROCESSOR = 16;
    int room = twi_shares_columns(&run) && run.n <= 16
                   ? 256
                   : 128; // short columns need more to fill a block
    while (shared_bytes<T>(run.n, room) > context->gpu.shared_bytes && room > Vec16<T>::SIZE)
        room /= 2;
    SquareJob job = job_for<T>(run, room, SLICES_PER_MULTIPROCESSOR * context->gpu.multiprocessors);
    job.prefetch = twi_shares_columns(&run) ? Prefetch{} : Prefetch::of(run);
    const int64_t bytes = shared_bytes<T>(run.n, job.pitch - job.size);
    return launch(context, lu_block<T>, {job.matrices * job.slices, 1},
                  warps_for(run, bytes) * WARP, bytes, job);
}

bool supports_size(const tw_context *context, int64_t n) { return !twi_is_large(context, n); }

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    return launch_for<Scalar>(context, *run);
}

} // namespace

TWI_DEFINE_KERNEL(twi_lu_block) = {run_kernel, supports_size, nullptr, nullptr, nullptr, true};
