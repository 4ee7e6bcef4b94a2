// The two steps of a tile in a left-looking solve, Y_i = T_ii^-1 (B_i - sum of T_ik Y_k for k < i),
// which Cholesky's tiles take too. Between them the tile is in shared memory, by rows.
#ifndef TW_BATCHED_TRIANGULAR_GPU_LEFT_LOOKING_TILE_CUH
#define TW_BATCHED_TRIANGULAR_GPU_LEFT_LOOKING_TILE_CUH

#include "batched/gpu/tile_product.cuh"
#include "batched/triangular/gpu/large_substitution.h"
#include "cuda/progress.cuh"
#include "tilework_device.cuh"

// The tile's place in workspace. Its total waits there while a chunk is summed.
struct WorkspaceTile {
    Scalar *data;
    int64_t pitch;
    int rows;

    TWI_DEVICE void store(const Scalar *tile) const {
        constexpr int WIDTH = Vec16<Scalar>::SIZE, ALONG = TILE / WIDTH;
        const int j = threadIdx.x % ALONG * WIDTH;
#pragma unroll 4
        for (int i = threadIdx.x / ALONG; i < rows; i += TILE_THREADS / ALONG)
            vec16(data + i * pitch + j) = vec16(tile + i * TILE_PITCH + j);
    }
};

// Subtracts the products for k in [first, last) as their operands are finished. One thread calls
// finished(least) to wait for so many, and to learn how many there are. All call left(k) and
// right(k) for the loaders from k on. Here and below, CONJUGATES says that T stands for its
// conjugate.
template <bool CONJUGATES = false, typename Finished, typename Left, typename Right>
TWI_DEVICE void subtract_finished(Scalar *tile, WorkspaceTile home, int n, int first, int last,
                                  Finished finished, Left left, Right right) {
    if (first >= last)
        return;
    TileProduct product(tile);
    product.load(tile, TILE_PITCH);
    const bool has_total = n > TWI_LARGEST_SEQUENTIAL;
    for (int k = first; k < last;) {
        if (has_total && (k == first || k % TWI_CHUNK_TILES == 0)) {
            product.store(home.data, home.pitch, home.rows);
            product.clear();
        }
        const int chunk_end = min((k / TWI_CHUNK_TILES + 1) * TWI_CHUNK_TILES, last);
        const int end = min(from_first_thread([&] { return finished(k + 1); }), chunk_end);
        product.subtract<CONJUGATES>(left(k), right(k), (end - k) * TILE);
        k = end;
        if (k == chunk_end && has_total)
            product.add(home.data, home.pitch, home.rows);
    }
    product.store(tile, TILE_PITCH);
}

constexpr int TILE_BAND = 16; // rows of a column that a thread holds

// x = Y[top:top + TILE_BAND] - T[top:top + TILE_BAND, :top] Y[:top], for one column of Y. T is by
// columns.
template <bool CONJUGATES>
TWI_DEVICE void update_band(Scalar (&x)[TILE_BAND], const Scalar *t, const Scalar *column,
                            int top) {
#pragma unroll
    for (int i = 0; i < TILE_BAND; ++i)
        x[i] = column[(top + i) * TILE_PITCH];
#pragma unroll is_complex < Scalar> ? 1 : 4
    for (int k = 0; k < top; ++k) {
        Scalar entries[TILE_BAND];
        load_vec16<TILE_BAND>(t + k * TILE_PITCH + top, entries);
        const Scalar known = column[k * TILE_PITCH];
#pragma unroll
        for (int i = 0; i < TILE_BAND; ++i)
            x[i] = minus_product<CONJUGATES>(x[i], entries[i], known);
    }
}

// Y = T^-1 Y on the first `rows`, with a thread for each column. It waits for the copies of both
// tiles, and ends with a barrier.
template <bool CONJUGATES = false>
TWI_DEVICE void solve_diagonal_tile(const Scalar *t, Scalar *y, int rows, twi_division division) {
    using Pivot = tw::detail::Pivot<Scalar>;
    __shared__ __align__(16) char memory[TILE * sizeof(Pivot)];
    auto *const pivots = reinterpret_cast<Pivot *>(memory);
    await_copies();
    __syncthreads();
    if (threadIdx.x < TILE) {
        const Scalar diagonal = division == TWI_UNIT_DIAGONAL
                                    ? 1
                                    : conjugate_if(CONJUGATES, t[threadIdx.x * (TILE_PITCH + 1)]);
        Pivot own(diagonal); // whose scale is free to hold a reciprocal
        own.scale =
            division == TWI_BY_DIVISION ? own.scale : tw::detail::diagonal_inverse(diagonal);
        pivots[threadIdx.x] = own;
    }
    __syncthreads();
    // Neighbouring blocks take different warps, and so different schedulers.
    const unsigned thread = (threadIdx.x + blockIdx.x * TILE) % TILE_THREADS;
#pragma unroll 1
    for (int top = 0; top < rows && thread < TILE; top += TILE_BAND) {
        Scalar x[TILE_BAND];
        update_band<CONJUGATES>(x, t, y + thread, top);
        const auto entry = [&](int i, int k) {
            constexpr int WIDTH = Vec16<Scalar>::SIZE;
            const Vec16<Scalar> vector = vec16(t + (top + k) * TILE_PITCH + top + i - i % WIDTH);
            return vector.at[i % WIDTH];
        };
        const auto substitute = [&](auto divide) {
#pragma unroll
            for (int k = 0; k < TILE_BAND; ++k) {
                x[k] = divide(pivots[top + k], x[k]);
#pragma unroll
                for (int i = k + 1; i < TILE_BAND; ++i)
                    x[i] = minus_product<CONJUGATES>(x[i], entry(i, k), x[k]);
            }
        };
        if (division == TWI_BY_DIVISION)
            substitute([](const Pivot &pivot, Scalar value) { return pivot.quotient(value); });
        else
            substitute([](const Pivot &pivot, Scalar value) { return value * pivot.scale; });
#pragma unroll
        for (int i = 0; i < TILE_BAND; ++i)
            y[(top + i) * TILE_PITCH + thread] = x[i];
    }
    __syncthreads();
}

#endif
