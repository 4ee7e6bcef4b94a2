// The kernel for solves from triangular matrices of any size. A block owns a system, or some
// columns of one, and keeps the matrix in a tile: in shared memory if it fits, and otherwise in
// workspace. Bound by the bandwidth of that memory, and with few columns by the latency of the
// divisions.
//
// A System has matrix(run), the operand to load; prepare(run, tile, m), which all threads call, and
// which gives the status; and substitute(run, tile, columns).
#ifndef TW_BATCHED_TRIANGULAR_GPU_TILE_SOLVER_CUH
#define TW_BATCHED_TRIANGULAR_GPU_TILE_SOLVER_CUH

#include "batched/triangular/gpu/tile_job.cuh"
#include "batched/triangular/gpu/tile_substitution.cuh"

constexpr int SOLVER_THREADS = 8 * WARP;

template <typename System, typename T, bool IN_SHARED>
__global__ void __launch_bounds__(SOLVER_THREADS, sizeof(T) == 4 && IN_SHARED ? 3 : 2)
    solve_in_tile(const __grid_constant__ SquareJob job) {
    const twi_run &run = job.run;
    T *memory = IN_SHARED ? shared_memory<T>() : (T *)(job.workspace + blockIdx.x * job.tile_bytes);
    const SquareTile<T, IN_SHARED> tile = {
        memory, int(run.n), job.size, job.pitch, {int(threadIdx.x), int(blockDim.x)}};
#pragma unroll 1
    for (int64_t item = blockIdx.x; item < job.matrices * job.slices; item += gridDim.x) {
        const int64_t m = job.slices > 1 ? item / job.slices : item, slice = item - m * job.slices;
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
            System::substitute(run, tile, chunk.columns);
            tile.store(run.out, chunk, nullptr, info != 0);
            job.report_chunk(chunk, tile.group, info);
            __syncthreads();
        }
        __syncthreads();
    }
}

template <typename System, typename T> struct TileSolver {
    using Tile = SquareTile<T, false>;
    static constexpr int COLUMNS_IN_WORKSPACE = 64, SLICES_PER_MULTIPROCESSOR = 16;

    static int64_t bytes_for(int64_t n, int64_t columns) {
        return int64_t(sizeof(T)) * Tile::size_for(n) * Tile::pitch_for(n, columns);
    }

    static bool fits(const tw_context *context, int64_t n, int columns = Vec16<T>::SIZE) {
        return bytes_for(n, columns) <= context->gpu.shared_bytes;
    }

    // Fewer blocks run rather than take over 1 GiB.
    static int64_t blocks_in_workspace(const tw_context *context, int64_t n) {
        return twi_min(twi_max((1 << 30) / bytes_for(n, COLUMNS_IN_WORKSPACE), 1),
                       context->gpu.multiprocessors);
    }

    static size_t workspace(const tw_context *context, const twi_run *run) {
        return fits(context, run->n) ? 0
                                     : twi_min(run->count, blocks_in_workspace(context, run->n)) *
                                           bytes_for(run->n, COLUMNS_IN_WORKSPACE);
    }

    static tw_status run(tw_context *context, const twi_run *run, void *workspace) {
        const int64_t n = run->n, multiprocessors = context->gpu.multiprocessors;
        if (!fits(context, n)) {
            const int64_t blocks = blocks_in_workspace(context, n);
            SquareJob job = job_for<T>(*run, COLUMNS_IN_WORKSPACE, blocks);
            job.workspace = static_cast<char *>(workspace);
            job.tile_bytes = bytes_for(n, COLUMNS_IN_WORKSPACE);
            return launch(context, solve_in_tile<System, T, false>,
                          {twi_min(job.matrices * job.slices, blocks), 1}, SOLVER_THREADS, 0, job);
        }
        // Short columns need more to fill a block, and few systems smaller chunks to fill the GPU.
        int room = n <= 16 ? 256 : 128;
        while (!fits(context, n, room) ||
               (room > WARP && run->count * run->k < room * multiprocessors))
            room /= 2;
        const SquareJob job = job_for<T>(*run, room, SLICES_PER_MULTIPROCESSOR * multiprocessors);
        const int64_t bytes = bytes_for(n, job.pitch - job.size), kib = bytes >> 10;
        // Few warps waste less at barriers, but as shared memory holds fewer tiles each needs more.
        const int warps = 1 << ((kib > 10) + (kib > 24) + (kib > 56));
        return launch(context, solve_in_tile<System, T, true>, {job.matrices * job.slices, 1},
                      warps * WARP, bytes, job);
    }
};

#endif
