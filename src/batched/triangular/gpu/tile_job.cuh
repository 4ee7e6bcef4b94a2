// How a run's right-hand sides are cut into chunks that fit beside a matrix in a tile.
#ifndef TW_BATCHED_TRIANGULAR_GPU_TILE_JOB_CUH
#define TW_BATCHED_TRIANGULAR_GPU_TILE_JOB_CUH

#include "batched/gpu/prefetch.cuh"
#include "batched/gpu/square_tile.cuh"
#include "tilework_device.cuh"

// A launch bound, which holds blocks of 8 warps to 80, 128 or 255 registers. With those, shared
// memory mostly fills first.
template <typename T> constexpr int TILE_BLOCKS = sizeof(T) == 4 ? 3 : sizeof(T) == 8 ? 2 : 1;

// A block takes one slice of a matrix's chunks. Only runs that share columns out have several.
struct SquareJob {
    twi_run run;
    int size, pitch;
    int64_t matrices, chunks, chunks_per_system;
    int slices, systems_per_chunk;
    Divisor columns_per_system; // of a chunk
    Prefetch prefetch;

    TWI_DEVICE ColumnChunk chunk_at(int64_t m, int64_t index) const {
        const int each = columns_per_system.value;
        if (chunks_per_system == 1) {
            const int64_t system = m + index * systems_per_chunk;
            return {system, 0, matrices_from(run, system, systems_per_chunk) * each,
                    columns_per_system};
        }
        const int64_t system = index / chunks_per_system;
        const int64_t column = (index - system * chunks_per_system) * each;
        return {m + system, column, int(min(run.k - column, int64_t(each))), columns_per_system};
    }

    // Where columns are shared out, a system's status goes with its first.
    TWI_DEVICE void report_chunk(const ColumnChunk &chunk, TileThreads group, int info) const {
        if (twi_shares_columns(&run) && chunk.column == 0)
            for (int s = group.thread; s * chunk.each.value < chunk.columns; s += group.threads)
                report(run, chunk.system + s, info);
    }
};

// `room` is how many columns the tile may have, and `blocks` how many the GPU can run at once.
template <typename T> SquareJob job_for(const twi_run &run, int room, int64_t blocks) {
    SquareJob job = {run, SquareTile<T>::size_for(run.n)};
    const bool shares = twi_shares_columns(&run) && twi_has_one_matrix(&run);
    job.matrices = shares ? 1 : run.count;
    job.chunks_per_system = twi_divide_up(run.k, room);
    const int64_t each = twi_min(
        twi_round_up(twi_divide_up(run.k, twi_max(job.chunks_per_system, 1)), Vec16<T>::SIZE),
        run.k);
    job.columns_per_system = Divisor::of(twi_max(each, 1));
    job.systems_per_chunk = shares && job.chunks_per_system == 1 ? int(room / each) : 1;
    job.chunks =
        twi_divide_up(shares ? run.count : 1, job.systems_per_chunk) * job.chunks_per_system;
    job.slices = twi_shares_columns(&run)
                     ? int(twi_min(twi_divide_up(blocks, job.matrices), job.chunks))
                     : 1;
    job.pitch = SquareTile<T>::pitch_for(run.n, each * job.systems_per_chunk);
    return job;
}

// 0, or 1 + the first row of a tile whose diagonal entry is zero or not finite.
template <typename Tile> TWI_DEVICE int first_unusable_pivot(const Tile &tile) {
    int first = INT_MAX;
    for (int i = threadIdx.x % WARP; i < tile.n; i += WARP)
        first = tw::detail::is_usable_pivot(tile.row(i)[i]) ? first : min(first, i);
    first = __reduce_min_sync(ALL_LANES, first);
    return first == INT_MAX ? 0 : first + 1;
}

#endif
