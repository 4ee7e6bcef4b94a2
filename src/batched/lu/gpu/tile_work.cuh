// What a block does with one matrix in a tile: it factors it or loads its factors, and then writes
// them, their determinant or solutions.
#ifndef TW_BATCHED_LU_GPU_TILE_WORK_CUH
#define TW_BATCHED_LU_GPU_TILE_WORK_CUH

#include "batched/lu/gpu/determinant.cuh"
#include "batched/lu/gpu/tile_panels.cuh"
#include "batched/lu/lu.h"
#include "batched/triangular/gpu/tile_job.cuh"

template <typename T> struct TileWork {
    using Tile = SquareTile<T>;
    using PermIndex = typename Tile::PermIndex;

    const SquareJob &job;
    const twi_run &run;
    Tile tile;
    TilePivoting<Tile> pivoting;
    int64_t m;

    TWI_DEVICE void init_permutations() const {
#pragma unroll 1
        for (int i = tile.group.thread; i < tile.size; i += tile.group.threads) {
            pivoting.rows[i] = pivoting.cols[i] = i;
            pivoting.multipliers[i] = 0;
        }
    }

    // Leaves the identity if the list is missing or no permutation. The multipliers are free to
    // mark the entries that occur.
    TWI_DEVICE bool load_permutation(const twi_operand &given, PermIndex *perm, int mark) const {
        if (!given.data)
            return true;
        const int32_t *list = twi_permutation_at(&given, m);
        bool valid = true;
        for (int i = tile.group.thread; i < tile.n; i += tile.group.threads)
            valid = valid && unsigned(list[i]) < unsigned(tile.n) &&
                    !(atomicOr((int *)&pivoting.multipliers[list[i]], mark) & mark);
        valid = __syncthreads_and(valid);
        for (int i = tile.group.thread; i < tile.n && valid; i += tile.group.threads)
            perm[i] = list[i];
        return valid;
    }

    TWI_DEVICE void store_permutation(const twi_operand &given, const PermIndex *perm) const {
        for (int i = tile.group.thread; given.data && i < tile.n; i += tile.group.threads)
            twi_permutation_at(&given, m)[i] = perm[i];
    }

    TWI_DEVICE void store_determinant() const {
        const TileThreads group = tile.group;
        unsigned inversions = inversions_of(pivoting.rows, tile.n, group.thread, group.threads);
        if (twi_pivots_completely(&run))
            inversions += inversions_of(pivoting.cols, tile.n, group.thread, group.threads);
        Determinant<T> product(__syncthreads_count(inversions & 1));
        if (group.thread != 0)
            return;
#pragma unroll 4
        for (int k = 0; k < tile.n; ++k)
            product.multiply(tile.row(k)[k]);
        product.report(run, m);
    }

    // Under partial pivoting the first chunk goes through the elimination with the matrix, which is
    // its forward substitution.
    TWI_DEVICE bool carries_first_chunk() const {
        return !twi_pivots_completely(&run) && !twi_has_factors(&run) && job.chunks > 0;
    }

    TWI_DEVICE void factor() const {
        const ColumnChunk chunk = carries_first_chunk() ? job.chunk_at(m, 0) : ColumnChunk{};
        if (carries_first_chunk())
            tile.load(run, chunk, nullptr);
        await_copies();
        __syncthreads();
        if (twi_pivots_completely(&run))
            TileUnblocked<Tile>{tile, pivoting}.template eliminate<true>({0, tile.n}, tile.n);
        else
            TilePanels<Tile>{tile, pivoting}.eliminate(tile.size + chunk.columns,
                                                       twi_solves(&run) ? job.chunks > 1
                                                                        : run.task != TWI_REDUCE);
    }

    TWI_DEVICE void solve(int slice, int info) const {
        const TileSubstitution<Tile> substitution = {tile};
#pragma unroll 1
        for (int64_t index = slice; index < job.chunks; index += job.slices) {
            const ColumnChunk chunk = job.chunk_at(m, index);
            if (index > 0 || !carries_first_chunk()) {
                __syncthreads();
                tile.load(run, chunk, pivoting.rows);
                await_copies();
                __syncthreads();
                substitution.template substitute<true>(chunk.columns, twi_transposes(&run));
            }
            substitution.template substitute<false>(chunk.columns, !twi_transposes(&run));
            tile.store(run, chunk, pivoting.cols, info != 0);
            job.report_chunk(chunk, tile.group, info);
        }
    }

    TWI_DEVICE void process(int slice) const {
        tile.load(run.a, m);
        job.prefetch.template issue<T>(run, m, 1, tile.group.thread, tile.group.threads);
        init_permutations();
        bool perms_valid = true;
        if (twi_has_factors(&run)) {
            await_copies();
            __syncthreads();
            perms_valid = load_permutation(run.aux[TWI_ROWS], pivoting.rows, 1) &
                          load_permutation(run.aux[TWI_COLS], pivoting.cols, 2);
        } else {
            factor();
        }
        const int info = perms_valid ? first_unusable_pivot(tile) : TWI_BAD_PERMUTATION;
        if (!twi_shares_columns(&run) && tile.group.thread == 0)
            report(run, m, info);
        if (twi_solves(&run))
            return solve(slice, info);
        if (run.task == TWI_REDUCE)
            return store_determinant();
        tile.store(run.out, m);
        store_permutation(run.aux[TWI_ROWS], pivoting.rows);
        store_permutation(run.aux[TWI_COLS], pivoting.cols);
    }
};

template <typename T>
constexpr int SCRATCH_BYTES = sizeof(typename TilePivoting<SquareTile<T>>::Scratch);

template <typename T> TWI_DEVICE void process_item(const SquareJob &job, char *shared) {
    const int64_t item = blockIdx.x;
    T *const memory = (T *)(shared + SCRATCH_BYTES<T>);
    // Neighbouring blocks give the leading role to different warps, and so to different schedulers.
    const int warps = blockDim.x / WARP, warp = (warp_index() + blockIdx.x) & (warps - 1);
    const TileThreads group = {int(warp * WARP + threadIdx.x % WARP), int(blockDim.x)};
    using Tile = SquareTile<T>;
    const Tile tile = {memory, int(job.run.n), job.size, job.pitch, group};
    T *multipliers = tile.row(tile.size);
    auto *rows = (typename Tile::PermIndex *)(multipliers + tile.size);
    const TilePivoting<Tile> pivoting = {(typename TilePivoting<Tile>::Scratch *)shared,
                                         multipliers, rows, rows + tile.size,
                                         twi_searches_for_pivots(&job.run)};
    const int64_t m = job.slices > 1 ? item / job.slices : item;
    TileWork<T>{job, job.run, tile, pivoting, m}.process(int(item - m * job.slices));
}

// The tile, its multipliers and its two permutations.
template <typename T> int64_t tile_bytes(int64_t n, int64_t columns) {
    using Tile = SquareTile<T>;
    return Tile::size_for(n) * int64_t((Tile::pitch_for(n, columns) + 1) * sizeof(T) +
                                       2 * sizeof(typename Tile::PermIndex));
}

#endif
