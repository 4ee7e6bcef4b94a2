// Partial pivoting of a panel of 8 columns in one warp's registers, R rows to a lane. A whole block
// waits for this, so it is written for few instructions: a pivot's row goes straight to its place
// in the tile, the warp reads it from there, and what stays behind in the registers is ignored.
#ifndef TW_LU_WARP_PANEL_CUH
#define TW_LU_WARP_PANEL_CUH

#include "lu/quads.cuh"
#include "lu/row_tags.cuh"

template <typename T, int R> struct WarpPanel {
    static constexpr int COLUMNS = 2 * QUAD;
    using Pivot = tw::detail::Pivot<T>;

    T *panel;
    int pitch;
    RowTags<WARP, R> tags;
    T entry[R][2][QUAD];

    TWI_DEVICE void take(int r, int source) {
        read_quad(panel + source * pitch, entry[r][0]);
        read_quad(panel + source * pitch + QUAD, entry[r][1]);
    }

    TWI_DEVICE void put(int r, int position) const {
        write_quad(panel + position * pitch, entry[r][0]);
        write_quad(panel + position * pitch + QUAD, entry[r][1]);
    }

    template <int K> TWI_DEVICE void step() {
        T candidate[R], above[2][QUAD];
#pragma unroll
        for (int r = 0; r < R; ++r)
            candidate[r] = entry[r][K / QUAD][K % QUAD];
        Pivot pivot(0);
        // A finished row has subtracted itself, so it nearly always holds zeros.
        const int winner = tags.winner_of(candidate, candidate, [&](int tag) {
            __syncwarp();
#pragma unroll
            for (int r = 0; r < R; ++r)
                if (tags.of[r] == tag)
                    put(r, K);
            __syncwarp();
            if (K < QUAD)
                read_quad(panel + K * pitch, above[0]);
            read_quad(panel + K * pitch + QUAD, above[1]);
            pivot = Pivot(above[K / QUAD][K % QUAD]);
            return above[K / QUAD][K % QUAD];
        });
#pragma unroll
        for (int r = 0; r < R; ++r) {
            const T multiplier = entry[r][K / QUAD][K % QUAD] = pivot.multiplier(candidate[r]);
#pragma unroll
            for (int j = K + 1; j < COLUMNS; ++j) {
                T &own = entry[r][j / QUAD][j % QUAD];
                own = fma(-multiplier, above[j / QUAD][j % QUAD], own);
            }
        }
        tags.exchange(K, winner);
    }

    // Leaves the first `height` rows in pivot order. Their tags say where each has gone.
    template <int K = 0> TWI_DEVICE void factor(int height) {
        if (R > 1 || K < height)
            step<K>();
        if constexpr (K + 1 < COLUMNS) {
            factor<K + 1>(height);
        } else {
#pragma unroll
            for (int r = 0; r < R; ++r)
                if (tags.remains(r))
                    put(r, tags.position(r));
        }
    }
};

#endif
