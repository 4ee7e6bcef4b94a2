// Right-looking blocked LU of a tile with partial pivoting (getrf), 8 columns at a time, with
// lookahead: one warp factors a panel in its registers, while the others finish the previous
// panel's A22 -= L21 U12.
#ifndef TW_BATCHED_LU_GPU_TILE_PANELS_CUH
#define TW_BATCHED_LU_GPU_TILE_PANELS_CUH

#include "batched/lu/gpu/group_panel.cuh"
#include "batched/lu/gpu/tile_unblocked.cuh"

template <typename Tile> struct TilePanels {
    using T = typename Tile::Value;
    static constexpr int BAND = Tile::BAND;
    static constexpr int TALLEST = 4 * WARP; // that a warp holds

    const Tile &tile;
    const TilePivoting<Tile> &pivoting;

    template <int R = 1> TWI_DEVICE void factor_in_warp(int top) const {
        const int lane = tile.group.thread, height = tile.n - top;
        if constexpr (R * WARP < TALLEST)
            if (height > R * WARP)
                return factor_in_warp<R + 1>(top);
        GroupPanel<T, WARP, R, BAND> panel = {
            tile.row(top) + top, tile.pitch, {0, pivoting.searches}};
        int origin[R];
#pragma unroll
        for (int r = 0; r < R; ++r) {
            const int i = r * WARP + lane;
            const bool real = r + 1 < R || i < height;
            panel.keys.start(r, i, real);
            // A copy of a real row cannot beat the pivot.
            load_vec16<BAND>(panel.corner + (real ? i : 0) * tile.pitch, panel.entry[r]);
            origin[r] = pivoting.rows[top + (real ? i : 0)];
        }
        panel.factor([&](int k) { return R > 1 || k < height; });
#pragma unroll
        for (int r = 0; r < R; ++r) {
            const int i = r * WARP + lane;
            const bool real = r + 1 < R || i < height;
            const int place = panel.keys.position(r);
            if (panel.keys.remains(r))
                store_vec16<BAND>(panel.corner + place * tile.pitch, panel.entry[r]);
            if (real)
                pivoting.rows[top + place] = origin[r];
            if (place < BAND)
                pivoting.scratch->source[place] = i * tile.pitch;
            if (i < BAND)
                pivoting.scratch->target[i] = place * tile.pitch;
        }
    }

    // Applies the panel's row swaps to the other columns (laswp), a thread for each, and computes
    // U12 = L11^-1 A12.
    TWI_DEVICE void finish_band(int top, Range columns) const {
#pragma unroll 1
        for (int at = columns.begin + tile.group.thread; at < columns.end - BAND;
             at += tile.group.threads) {
            T x[BAND], old[BAND], *column = tile.row(top) + (at < top ? at : at + BAND);
            const Vec16<int> *source = &vec16(pivoting.scratch->source);
            const Vec16<int> *target = &vec16(pivoting.scratch->target);
            const Vec16<int> from[2] = {source[0], source[1]}, to[2] = {target[0], target[1]};
#pragma unroll
            for (int k = 0; k < BAND; ++k) {
                old[k] = column[k * tile.pitch];
                x[k] = column[from[k / 4].at[k % 4]];
            }
#pragma unroll
            for (int k = 0; k < BAND; ++k)
                column[to[k / 4].at[k % 4]] = old[k];
            if (at >= top)
                TileSubstitution<Tile>{tile}.template solve_band<true>(x, top, false);
#pragma unroll
            for (int k = 0; k < BAND; ++k)
                column[k * tile.pitch] = x[k];
        }
    }

    // Works on the columns before `width`. Unless `keeps_lower`, L is left with its rows out of
    // order. It ends with a barrier.
    TWI_DEVICE void eliminate(int width, bool keeps_lower) const {
        const TileThreads all = tile.group;
        const bool leads = tile.group.warp() == 0, alone = all.threads == WARP;
#pragma unroll 1
        for (int top = 0; top < tile.size; top += BAND) {
            const bool tall = tile.n - top > TALLEST;
            // Lookahead: all warps update the next panel, and then the others update the rest.
            const bool splits = !alone && !tall;
            const Range rows = {top, tile.n};
            if (top > 0 && splits) {
                subtract_band<true, true>(tile, all, top - BAND, rows, {top, top + BAND});
                __syncthreads();
            }
            if (top > 0 && !(splits && leads))
                subtract_band<true>(
                    tile, splits ? TileThreads{all.thread - WARP, all.threads - WARP} : all,
                    top - BAND, rows, {splits ? top + BAND : top, width});
            if (!splits)
                __syncthreads();
            if (tall) {
                if (all.thread < BAND) // these steps move whole rows themselves
                    pivoting.scratch->source[all.thread] = pivoting.scratch->target[all.thread] =
                        all.thread * tile.pitch;
                TileUnblocked<Tile>{tile, pivoting}.template eliminate<false>({top, top + BAND},
                                                                              width);
            } else {
                if (leads)
                    factor_in_warp(top);
                __syncthreads();
            }
            finish_band(top, {keeps_lower && !tall ? 0 : top, width});
            __syncthreads();
        }
    }
};

#endif
