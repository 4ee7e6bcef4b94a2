// The kernel for solves with a matrix that fits in shared memory. A block owns a system, or some
// columns of one, and keeps the matrix in a tile. Bound by the bandwidth of that memory, and with
// few columns by the latency of the divisions.
//
// A System has warps_for(run, kib); matrix(run), the operand to load; prepare(run, tile, m), which
// all threads call, and which gives the status; and substitute(run, tile, chunk).
#ifndef TW_BATCHED_TRIANGULAR_GPU_TILE_SOLVER_CUH
#define TW_BATCHED_TRIANGULAR_GPU_TILE_SOLVER_CUH

#include "batched/gpu/large.h"
#include "batched/triangular/gpu/tile_job.cuh"
#include "batched/triangular/gpu/tile_substitution.cuh"

constexpr int SOLVER_THREADS = 8 * WARP;

// For a tile of that size, given the largest for 1, 2 and 4 warps. Few warps waste less at
// barriers, but as shared memory holds fewer tiles each needs more.
inline int warps_within(const int (&most_kib)[3], int64_t kib) {
    return 1 << ((kib > most_kib[0]) + (kib > most_kib[1]) + (kib > most_kib[2]));
}

inline int solver_warps(int64_t kib) { return warps_within({10, 24, 56}, kib); }

template <typename System, typename T>
__global__ void __launch_bounds__(SOLVER_THREADS, TILE_BLOCKS<T>)
    solve_in_tile(const __grid_constant__ SquareJob job) {
    const twi_run &run = job.run;
    const SquareTile<T> tile = {
        shared_memory<T>(), int(run.n), job.size, job.pitch, {int(threadIdx.x), int(blockDim.x)}};
    const int64_t m = blockIdx.x / job.slices, slice = blockIdx.x % job.slices;
    tile.load(System::matrix(run), m);
    if (job.chunks > 0)
        tile.load(run, job.chunk_at(m, slice), nullptr);
    await_copies();
    __syncthreads();
    const int info = System::prepare(run, tile, m);
    if (!twi_shares_columns(&run) && threadIdx.x == 0)
        report(run, m, info);
#pragma unroll 1
    for (int64_t index = slice; index < job.chunks; index += job.slices) {
        const ColumnChunk chunk = job.chunk_at(m, index);
        if (index > slice)
            tile.load(run, chunk, nullptr);
        await_copies();
        __syncthreads();
        System::substitute(run, tile, chunk);
        tile.store(run, chunk, nullptr, info != 0);
        job.report_chunk(chunk, tile.group, info);
        __syncthreads();
    }
}

template <typename System, typename T> struct TileSolver {
    using Tile = SquareTile<T>;
    static constexpr int SLICES_PER_MULTIPROCESSOR = 16;

    static int64_t bytes_for(int64_t n, int64_t columns) {
        return int64_t(sizeof(T)) * Tile::size_for(n) * Tile::pitch_for(n, columns);
    }

    static bool fits(const tw_context *context, int64_t n, int columns) {
        return bytes_for(n, columns) <= context->gpu.shared_bytes;
    }

    // With few columns at a time, the updates are slow.
    static bool has_room(const tw_context *context, int64_t n) { return fits(context, n, WARP); }

    static bool supports_size(const tw_context *context, int64_t n) {
        return !twi_is_large(context, n);
    }

    static tw_status run(tw_context *context, const twi_run *run, void *) {
        const int64_t n = run->n, multiprocessors = context->gpu.multiprocessors;
        // Short columns need more to fill a block, and few systems smaller chunks to fill the GPU.
        int room = n <= 16 ? 256 : 128;
        while (!fits(context, n, room) ||
               (room > WARP && run->count * run->k < room * multiprocessors))
            room /= 2;
        const SquareJob job = job_for<T>(*run, room, SLICES_PER_MULTIPROCESSOR * multiprocessors);
        const int64_t bytes = bytes_for(n, job.pitch - job.size), kib = bytes >> 10;
        const int warps = System::warps_for(*run, kib);
        return launch(context, solve_in_tile<System, T>, {job.matrices * job.slices, 1},
                      warps * WARP, bytes, job);
    }
};

#endif
