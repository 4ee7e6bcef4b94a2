// The right-hand sides of a matrix whose factor is in a tile. Each warp of the group solves C of
// them at a time, in vectors of its own after the tile.
#ifndef TW_BATCHED_CHOLESKY_GPU_TILE_COLUMNS_CUH
#define TW_BATCHED_CHOLESKY_GPU_TILE_COLUMNS_CUH

#include "batched/cholesky/gpu/tile_solve.cuh"
#include "tilework_device.cuh"

constexpr int COLUMNS_AT_ONCE = 4; // with many right-hand sides, each read of L serves this many

inline int tile_size_for(int64_t n) { return int(twi_round_up(n, Tile<float>::BAND)); }

// The tile, its inverse diagonal, and the vectors of the warps that have right-hand sides.
static inline int64_t group_elements(int64_t n, int64_t rhs, int warps) {
    const int size = tile_size_for(n);
    const int64_t vectors = rhs <= warps ? rhs : warps * COLUMNS_AT_ONCE;
    return (1 + vectors) * size + Tile<Scalar>::row_start(size);
}

// Which of the kernels for C = 0, 1 and COLUMNS_AT_ONCE a run needs.
inline int columns_class(const twi_run &run, int warps) {
    return !twi_solves(&run) ? 0 : run.k <= warps ? 1 : 2;
}

// Sets up a tile that already holds a factor for solving, and its status.
template <typename Storage> TWI_DEVICE void prepare_factor(const Storage &tile, WarpGroup group) {
    if (group.warp == 0) {
        int unusable = tile.size;
        for (int i = tile.padding + group.lane; i < tile.size; i += WARP) {
            const auto diagonal = tile.row(i)[i];
            tile.inverse()[i] = tw::detail::diagonal_inverse(diagonal);
            unusable = abs1(diagonal) > 0 ? unusable : min(unusable, i);
        }
        unusable = __reduce_min_sync(ALL_LANES, unusable);
        if (group.lane == 0)
            tile.status() = unusable == tile.size ? 0 : unusable - tile.padding + 1;
    }
    __syncthreads();
}

template <typename Storage, int C> struct TileColumns {
    using T = typename Storage::Value;

    const twi_run &run;
    int64_t m;
    Storage tile;
    WarpGroup group;

    TWI_DEVICE T *vectors() const { return tile.inverse() + (1 + group.warp * C) * tile.size; }
    TWI_DEVICE int64_t first() const { return (blockIdx.y * group.warps + group.warp) * C; }

    // Starts the copy of right-hand sides [column, column + C). Missing ones repeat the last.
    TWI_DEVICE void load(int64_t column) const {
        const int c = group.lane % C;
        const T *b = matrix_of<T>(run.b, m) + min(column + c, run.k - 1) * run.b.col_stride;
        T *const vector = vectors() + c * tile.size;
        for (int i = group.lane / C; i < tile.size; i += WARP / C) {
            if (i < tile.padding || twi_inverts(&run))
                vector[i] = i - tile.padding == column + c;
            else if (is_complex<T> && twi_conjugates(&run))
                vector[i] = conjugate(b[(i - tile.padding) * run.b.row_stride]);
            else
                copy_async(vector + i, b + (i - tile.padding) * run.b.row_stride);
        }
    }

    TWI_DEVICE void store(int64_t column, bool failed) const {
        const int c = group.lane % C;
        if (column + c >= run.k)
            return;
        T *x = matrix_of<T>(run.out, m) + (column + c) * run.out.col_stride;
        const T *vector = vectors() + c * tile.size;
        for (int i = tile.padding + group.lane / C; i < tile.size; i += WARP / C)
            x[(i - tile.padding) * run.out.row_stride] = solution_for(run, failed, vector[i]);
    }

    TWI_DEVICE void load_first() const {
        if (first() < run.k)
            load(first());
    }

    // The copies that load_first started must be complete.
    TWI_DEVICE void solve(bool failed) const {
        for (int64_t column = first(); column < run.k; column += gridDim.y * group.warps * C) {
            if (column > first()) {
                __syncwarp();
                load(column);
                await_copies();
                __syncwarp();
            }
            TileSolve<Storage, C>{tile, tile.inverse(), vectors(), group.lane}.solve();
            store(column, failed);
        }
    }
};

#endif
