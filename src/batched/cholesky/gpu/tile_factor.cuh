// Left-looking blocked Cholesky of a tile, by one group of warps. For each panel J of 8 columns
// from j, they do A[j:, J] -= L[j:, :j] L[J, :j]^H in registers. The lead warp takes the top rows
// and goes on to factor A11 = L11 L11^H by shuffles; then all do L21 = A21 L11^-H, a row to a lane.
#ifndef TW_BATCHED_CHOLESKY_GPU_TILE_FACTOR_CUH
#define TW_BATCHED_CHOLESKY_GPU_TILE_FACTOR_CUH

#include "batched/cholesky/gpu/register_rows.cuh"
#include "batched/gpu/triangle_tile.cuh"

template <typename T> struct TileFactor {
    using Storage = Tile<T>;
    static constexpr int BAND = Storage::BAND, PANEL = BAND, WIDTH = Storage::WIDTH;

    Storage tile;
    int lane;

    // The lanes form 8 rows by 4 columns, and each takes every 8th row and every 4th column. Lanes
    // that differ in bit 0 share their rows and those that differ in bit 1 their columns, which
    // lets the hardware merge their 16-byte reads.
    template <int BANDS> TWI_DEVICE void left_looking_update(int column, int top) const {
        constexpr int ACROSS = PANEL / 4;
        const int i = (lane >> 1 & 1) + (lane >> 2 & 6), j = (lane & 1) + (lane >> 1 & 2);
        const int first = tile.first_column();
        T *rows[BANDS], sum[BANDS][ACROSS];
        const T *columns[ACROSS];
#pragma unroll
        for (int c = 0; c < ACROSS; ++c)
            columns[c] = tile.band_row(column, j + 4 * c);
#pragma unroll
        for (int r = 0; r < BANDS; ++r) {
            rows[r] = tile.band_row(top + BAND * r, i);
#pragma unroll
            for (int c = 0; c < ACROSS; ++c)
                sum[r][c] = rows[r][column + j + 4 * c];
        }
#pragma unroll 2
        for (int k = first; k < column; k += WIDTH) {
            Vec16<T> left[BANDS], right[ACROSS];
#pragma unroll
            for (int r = 0; r < BANDS; ++r)
                left[r] = vec16(rows[r] + k);
#pragma unroll
            for (int c = 0; c < ACROSS; ++c)
                right[c] = vec16(columns[c] + k);
#pragma unroll
            for (int w = 0; w < WIDTH; ++w)
#pragma unroll
                for (int r = 0; r < BANDS; ++r)
#pragma unroll
                    for (int c = 0; c < ACROSS; ++c)
                        sum[r][c] = fma(-left[r].at[w], conjugate(right[c].at[w]), sum[r][c]);
        }
#pragma unroll
        for (int r = 0; r < BANDS; ++r)
#pragma unroll
            for (int c = 0; c < ACROSS; ++c)
                rows[r][column + j + 4 * c] = sum[r][c];
    }

    TWI_DEVICE void update(int column, int top, int bands) const {
        if (bands >= 4)
            left_looking_update<4>(column, top);
        else if (bands == 3)
            left_looking_update<3>(column, top);
        else if (bands == 2)
            left_looking_update<2>(column, top);
        else
            left_looking_update<1>(column, top);
    }

    // Vectors that start past column `last` are left alone.
    static TWI_DEVICE void read_row(const T *row, int last, T (&values)[PANEL]) {
#pragma unroll
        for (int j = 0; j < PANEL; j += WIDTH) {
            const Vec16<T> vector = j <= last ? vec16(row + j) : Vec16<T>{};
#pragma unroll
            for (int w = 0; w < WIDTH; ++w)
                values[j + w] = vector.at[w];
        }
    }

    static TWI_DEVICE void write_row(T *row, int last, const T (&values)[PANEL]) {
#pragma unroll
        for (int j = 0; j < PANEL; j += WIDTH)
            if (j <= last)
                store_vec16<WIDTH>(row + j, values + j);
    }

    // Factors the diagonal block, and with it the other rows before `end`. Returns the status.
    template <bool FIRST> TWI_DEVICE int factor_diagonal(int column, int end) const {
        const int i = column + lane, last = i < end ? lane : -1;
        T *row = tile.row(i) + column;
        RegisterRows<T, WARP, 1, 0, PANEL> rows;
        rows.inverse[0] = 0;
        read_row(row, last, rows.entry[0]);
        const int info = rows.template factor<(FIRST ? PANEL - 1 : 0)>(lane, tile.padding);
        write_row(row, last, rows.entry[0]);
        if (lane < PANEL)
            tile.inverse()[i] = rows.inverse[0];
        return info == 0 || FIRST ? info : info + column - tile.padding;
    }

    TWI_DEVICE void solve_row(int column, int i) const {
        T *row = tile.row(i) + column;
        T values[PANEL], scale[PANEL];
        read_row(row, PANEL, values);
        read_row(tile.inverse() + column, PANEL, scale);
        const T *diagonal_row = tile.band_row(column, 0) + column;
        const int pitch = Storage::pitch_of(column);
#pragma unroll
        for (int j = 0; j < PANEL; diagonal_row += pitch, ++j) {
            T diagonal[PANEL];
            read_row(diagonal_row, j - 1, diagonal);
#pragma unroll
            for (int k = 0; k < j; ++k)
                values[j] = fma(-values[k], conjugate(diagonal[k]), values[j]);
            values[j] *= real_part(scale[j]);
        }
        write_row(row, PANEL, values);
    }

    // Sets the tile's status. `turn` numbers the warps afresh for each panel, so that no one
    // scheduler gets all the diagonal blocks.
    TWI_DEVICE void factor(WarpGroup group) const {
        // The more helpers, the fewer rows the lead takes, so that it starts on the pivots sooner.
        const int helpers = group.warps - 1, lead_rows = max(WARP / group.warps, PANEL);
        const unsigned per_helper = helpers ? (1U << 31) / helpers + 1 : 0;
        int turn = group.warp;
#pragma unroll 1
        for (int column = 0; column < tile.size; column += PANEL) {
            const int rest = min(column + lead_rows, tile.size);
            int top = column, end = helpers ? rest : tile.size;
            if (turn > 0) {
                const int share =
                    BAND * __umulhi(2 * ((tile.size - rest) / BAND + helpers - 1), per_helper);
                top = rest + (turn - 1) * share;
                end = min(top + share, tile.size);
            }
#pragma unroll 1
            for (; column > 0 && top < end; top += WARP)
                update(column, top, (end - top) >> 3);
            if (turn == 0) {
                __syncwarp();
                const int status = column == 0 ? factor_diagonal<true>(0, rest)
                                               : factor_diagonal<false>(column, rest);
                if (lane == 0 && (column == 0 || tile.status() == 0))
                    tile.status() = status;
            }
            __syncthreads();
            if (rest < tile.size) {
#pragma unroll 1
                for (int i = rest + turn * WARP + lane; i < tile.size; i += group.threads())
                    solve_row(column, i);
                __syncthreads();
            }
            turn = (turn + 1) & helpers;
        }
    }
};

#endif
