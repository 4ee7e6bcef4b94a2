// Forward and back substitution (trsm) on a tile's right-hand sides, 8 rows at a time. A thread for
// each column solves X1 = T11^-1 B1, and then all do B2 -= T21 X1. Blocked LU uses both steps too.
#ifndef TW_BATCHED_TRIANGULAR_GPU_TILE_SUBSTITUTION_CUH
#define TW_BATCHED_TRIANGULAR_GPU_TILE_SUBSTITUTION_CUH

#include "batched/triangular/gpu/tile_update.cuh"
#include "tilework_device.cuh"

constexpr int NO_ZEROS = INT_MIN / 2;

// A Divider is made from a diagonal entry, and gives quotients. With HERMITIAN, the upper triangle
// has the conjugate of that diagonal.
template <typename Tile, typename Divider = tw::detail::Pivot<typename Tile::Value>,
          bool HERMITIAN = false>
struct TileSubstitution {
    using T = typename Tile::Value;
    static constexpr int BAND = Tile::BAND, WIDTH = Tile::WIDTH;

    const Tile &tile;

    // x = T11^-1 x, for rows [top, top + 8) of a column. The diagonal is 1 unless `divides`.
    template <bool FORWARD> TWI_DEVICE void solve_band(T (&x)[BAND], int top, bool divides) const {
        const T *block = tile.row(top) + top;
#pragma unroll
        for (int turn = 0; turn < BAND; ++turn) {
            const int i = FORWARD ? turn : BAND - 1 - turn;
            Vec16<T> vector;
#pragma unroll
            for (int at = 0; at <= turn; ++at) {
                const int k = FORWARD ? at : BAND - 1 - at;
                if (at % WIDTH == 0)
                    vector = vec16(block + i * tile.pitch + k - k % WIDTH);
                if (at < turn)
                    x[i] = fma(-vector.at[k % WIDTH], x[k], x[i]);
            }
            if (divides)
                x[i] = Divider(conjugate_if(HERMITIAN && !FORWARD, vector.at[i % WIDTH]))
                           .quotient(x[i]);
        }
#pragma unroll
        for (int i = 1; FORWARD && i < BAND; ++i) // the padding stays zero, even after an Inf
            x[i] = top + i < tile.n ? x[i] : 0;
    }

    // One warp solves column j by itself (trsv), 32 rows at a time, and shuffles the unknowns.
    template <bool FORWARD, bool DIVIDES> TWI_DEVICE void substitute_column(int j) const {
        constexpr int NEXT = FORWARD ? BAND : -BAND;
        const int start = FORWARD ? 0 : tile.size - BAND;
#pragma unroll 1
        for (int done = 0; done < tile.size; done += WARP) {
            const int top = FORWARD ? done : ((tile.size - 1) & -WARP) - done;
            const int i = top + tile.group.lane(), own = min(i, tile.n - 1);
            const T *row = tile.row(own);
            const Divider pivot(conjugate_if(HERMITIAN && !FORWARD, row[own]));
            T x = i == own ? row[j] : 0, solved = 0;
            // Calls use(k, this row's entry there) across a band.
            const auto across = [&](int band, auto use) {
                Vec16<T> vector;
#pragma unroll
                for (int at = 0; at < BAND; ++at) {
                    const int k = FORWARD ? at : BAND - 1 - at;
                    if (at % WIDTH == 0)
                        vector = vec16(row + band + k - k % WIDTH);
                    use(band + k, vector.at[k % WIDTH]);
                }
            };
            int band = start;
            const int inside = FORWARD ? top : min(top + WARP, tile.size) - BAND;
#pragma unroll 2
            for (; band != inside; band += NEXT)
                across(band, [&](int k, T entry) { x = fma(-entry, tile.row(k)[j], x); });
#pragma unroll 1
            for (; (band & -WARP) == top && band < tile.size; band += NEXT)
                across(band, [&](int k, T entry) {
                    const T known = __shfl_sync(ALL_LANES, DIVIDES ? pivot.quotient(x) : x, k);
                    solved = i == k ? known : solved; // after which its x is junk
                    x = fma(-entry, known, x);
                });
            if (i == own)
                tile.row(i)[j] = solved;
            __syncwarp();
        }
    }

    // B = T^-1 B for the first `count` columns, with T lower if FORWARD. Column c is
    // zero above row `diagonal` + c. It ends with a barrier.
    template <bool FORWARD>
    TWI_DEVICE void substitute(int count, bool divides, int diagonal = NO_ZEROS) const {
        if (count <= 2 * tile.group.warps()) {
#pragma unroll 1
            for (int c = tile.group.warp(); c < count; c += tile.group.warps()) {
                if (divides)
                    substitute_column<FORWARD, true>(tile.size + c);
                else
                    substitute_column<FORWARD, false>(tile.size + c);
            }
            return __syncthreads();
        }
#pragma unroll 1
        for (int done = 0; done < tile.size; done += BAND) {
            const int top = FORWARD ? done : tile.size - BAND - done;
            const Range columns = {tile.size, tile.size + min(count, top + BAND - diagonal)};
#pragma unroll 1
            for (int j = columns.begin + tile.group.thread; j < columns.end;
                 j += tile.group.threads) {
                T x[BAND], *column = tile.row(top) + j;
#pragma unroll
                for (int i = 0; i < BAND; ++i)
                    x[i] = column[i * tile.pitch];
                if (divides) // two copies, so that the divisions overlap
                    solve_band<FORWARD>(x, top, true);
                else
                    solve_band<FORWARD>(x, top, false);
#pragma unroll
                for (int i = 0; i < BAND; ++i)
                    column[i * tile.pitch] = x[i];
            }
            __syncthreads();
            if (done + BAND == tile.size)
                break;
            subtract_band<FORWARD>(tile, tile.group, top,
                                   FORWARD ? Range{top + BAND, tile.n} : Range{0, top}, columns);
            __syncthreads();
        }
    }
};

#endif
