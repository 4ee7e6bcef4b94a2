// The unblocked steps on a large matrix in workspace, by one block: complete pivoting, and panels
// that are too tall for the registers of the whole GPU. It is not tuned: one multiprocessor's share
// of the caches bounds it.
#include "batched/lu/gpu/blocked_matrix.cuh"
#include "batched/lu/gpu/tile_unblocked.cuh"

namespace {

constexpr int THREADS = MOST_TILE_WARPS * WARP;

__global__ void __launch_bounds__(THREADS)
    factor_unblocked(const __grid_constant__ twi_blocked_lu job) {
    using Tile = SquareTile<Scalar, false>;
    __shared__ TilePivoting<Tile>::Scratch scratch;
    const BlockedMatrix matrix = {job, blockIdx.x};
    const int n = int(job.run.n);
    const Tile tile = {matrix.row(0), n, job.size, job.size, {int(threadIdx.x), THREADS}};
    const TilePivoting<Tile> pivoting = {
        &scratch, static_cast<Scalar *>(job.multipliers) + matrix.m * job.size, matrix.rows(),
        matrix.cols(), twi_searches_for_pivots(&job.run)};
    for (int i = threadIdx.x; i < job.size; i += THREADS)
        pivoting.multipliers[i] = 0;
    __syncthreads();
    const TileUnblocked<Tile> unblocked = {tile, pivoting};
    if (twi_pivots_completely(&job.run))
        return unblocked.eliminate<true>({0, n}, n);
    unblocked.eliminate<false>({job.top, min(job.top + PANEL, n)}, n);
    matrix.swaps().cancelled_before = job.top + PANEL; // any row may have
    if (threadIdx.x < PANEL)                           // those steps have swapped whole rows
        matrix.swaps().source[threadIdx.x] = matrix.swaps().target[threadIdx.x] = threadIdx.x;
    for (int k = threadIdx.x / WARP; k < PANEL; k += MOST_TILE_WARPS)
        matrix.keep_pivot_row(k, job.top + k);
}

} // namespace

tw_status TWI_VARIANT(twi_lu_factor_unblocked)(tw_context *context, const twi_blocked_lu *job) {
    return launch(context, factor_unblocked, {job->run.count, 1}, THREADS, 0, *job);
}
