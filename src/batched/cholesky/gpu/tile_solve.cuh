// Solves L L^H X = B (potrs) with L in a tile, by one warp, for C right-hand sides at once. The
// lanes take 32 unknowns at a time: they subtract the known ones' terms, and finish by shuffles.
#ifndef TW_BATCHED_CHOLESKY_GPU_TILE_SOLVE_CUH
#define TW_BATCHED_CHOLESKY_GPU_TILE_SOLVE_CUH

#include "batched/gpu/triangle_tile.cuh"

template <typename Storage, int C> struct TileSolve {
    using T = typename Storage::Value;
    static constexpr int BAND = Storage::BAND, WIDTH = Storage::WIDTH;

    Storage tile;
    const T *inverse; // of the diagonal entries
    T *vectors;       // C of tile.size, zero in the padding
    int lane;

    TWI_DEVICE T *vector(int c) const { return vectors + c * tile.size; }

    // Subtracts `coefficient` times the unknown that lane `owner` has just completed.
    TWI_DEVICE void eliminate(T (&sum)[C], T scale, int owner, bool applies, T coefficient) const {
#pragma unroll
        for (int c = 0; c < C; ++c) {
            const T known = __shfl_sync(ALL_LANES, sum[c] * scale, owner);
            if (applies)
                sum[c] = fma(-coefficient, known, sum[c]);
        }
    }

    // Lanes outside the matrix repeat a row within it, and keep no result.
    TWI_DEVICE int own_index(int top) const {
        return max(min(top + lane, tile.size - 1), tile.padding);
    }

    TWI_DEVICE void store(const T (&sum)[C], T scale, int top) const {
        __syncwarp();
#pragma unroll
        for (int c = 0; c < C; ++c)
            if (own_index(top) == top + lane)
                vector(c)[top + lane] = sum[c] * scale;
        __syncwarp();
    }

    // Unknowns [top, top + 32) of L y = b.
    TWI_DEVICE void forward(int top) const {
        const int i = own_index(top);
        const T *row = tile.row(i), scale = inverse[i];
        T sum[C];
#pragma unroll
        for (int c = 0; c < C; ++c)
            sum[c] = vector(c)[i];
#pragma unroll 4
        for (int k = tile.first_column(); k < top; k += WIDTH) {
            const Vec16<T> entries = vec16(row + k);
#pragma unroll
            for (int c = 0; c < C; ++c) {
                const Vec16<T> known = vec16(vector(c) + k);
#pragma unroll
                for (int w = 0; w < WIDTH; ++w)
                    sum[c] = fma(-entries.at[w], known.at[w], sum[c]);
            }
        }
#pragma unroll 2
        for (int k = max(top, tile.first_column()); k < top + WARP; k += WIDTH) {
            const Vec16<T> entries = vec16(row + min(k, i & -WIDTH));
#pragma unroll
            for (int w = 0; w < WIDTH; ++w)
                eliminate(sum, scale, k + w - top, k + w < i && k + w >= tile.padding,
                          entries.at[w]);
        }
        store(sum, scale, top);
    }

    // Unknowns [top, top + 32) of L^H x = y.
    TWI_DEVICE void backward(int top) const {
        const int j = own_index(top);
        const T scale = conjugate(inverse[j]);
        T sum[C];
#pragma unroll
        for (int c = 0; c < C; ++c)
            sum[c] = vector(c)[j];
        int band = tile.size - BAND;
        for (; band >= top + WARP; band -= BAND) {
            const T *column = tile.row(band) + j;
#pragma unroll
            for (int r = BAND - WIDTH; r >= 0; r -= WIDTH)
#pragma unroll
                for (int c = 0; c < C; ++c) {
                    const Vec16<T> known = vec16(vector(c) + band + r);
#pragma unroll
                    for (int w = WIDTH - 1; w >= 0; --w)
                        sum[c] = fma(-conjugate(column[(r + w) * Storage::pitch_of(band)]),
                                     known.at[w], sum[c]);
                }
        }
        for (; band >= max(top, tile.padding & -BAND); band -= BAND) {
            const T *column = tile.row(band) + min(j, band + BAND - 1);
#pragma unroll
            for (int r = BAND - 1; r >= 0; --r)
                eliminate(sum, scale, band + r - top, band + r > j,
                          conjugate(column[r * Storage::pitch_of(band)]));
        }
        store(sum, scale, top);
    }

    // The groups of 32 end with the matrix, so that the short one is the cheap first one.
    TWI_DEVICE void solve() const {
        const int n = tile.size - tile.padding;
        const int start = tile.size - (n + WARP - 1) / WARP * WARP;
        for (int top = start; top < tile.size; top += WARP)
            forward(top);
        for (int top = tile.size - WARP; top >= start; top -= WARP)
            backward(top);
    }
};

#endif
