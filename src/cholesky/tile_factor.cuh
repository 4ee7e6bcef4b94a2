// Left-looking blocked Cholesky of a tile, by one team. For each panel of 8 columns a warp takes 32
// rows at a time and subtracts the earlier columns in register tiles; one warp factors the diagonal
// block by shuffles, and then all solve against it, a row to a lane.
#ifndef TW_CHOLESKY_TILE_FACTOR_CUH
#define TW_CHOLESKY_TILE_FACTOR_CUH

#include "batched/tile.cuh"
#include "cholesky/lane_rows.cuh"

template <typename Storage> struct TileFactor {
    using T = typename Storage::Value;
    static constexpr int BAND = Storage::BAND, PANEL = BAND, WIDTH = Storage::WIDTH;

    Storage tile;
    T *inverse; // of the diagonal entries
    int lane;

    // The lanes form 8 rows by 4 columns, and each takes every 8th row and every 4th column. Lanes
    // that differ in bit 0 share their rows and those that differ in bit 1 their columns, which
    // lets the hardware merge their 16-byte reads.
    template <int BANDS> TWI_DEVICE void subtract_earlier(int column, int top) const {
        constexpr int ACROSS = PANEL / 4;
        const int i = top + (lane >> 1 & 1) + (lane >> 2 & 6);
        const int j = column + (lane & 1) + (lane >> 1 & 2);
        T *rows[BANDS], sum[BANDS][ACROSS];
        const T *columns[ACROSS];
#pragma unroll
        for (int c = 0; c < ACROSS; ++c)
            columns[c] = tile.row(j + 4 * c);
#pragma unroll
        for (int r = 0; r < BANDS; ++r) {
            rows[r] = tile.row(i + BAND * r);
#pragma unroll
            for (int c = 0; c < ACROSS; ++c)
                sum[r][c] = rows[r][j + 4 * c];
        }
#pragma unroll 2
        for (int k = tile.first_column(); k < column; k += WIDTH) {
            Wide<T> left[BANDS], right[ACROSS];
#pragma unroll
            for (int r = 0; r < BANDS; ++r)
                left[r] = wide(rows[r] + k);
#pragma unroll
            for (int c = 0; c < ACROSS; ++c)
                right[c] = wide(columns[c] + k);
#pragma unroll
            for (int w = 0; w < WIDTH; ++w)
#pragma unroll
                for (int r = 0; r < BANDS; ++r)
#pragma unroll
                    for (int c = 0; c < ACROSS; ++c)
                        sum[r][c] = fma(-left[r].at[w], right[c].at[w], sum[r][c]);
        }
#pragma unroll
        for (int r = 0; r < BANDS; ++r)
#pragma unroll
            for (int c = 0; c < ACROSS; ++c)
                rows[r][j + 4 * c] = sum[r][c];
    }

    TWI_DEVICE void update(int column, int top) const {
        const int bands = (tile.size - top) / BAND;
        if (bands >= 4)
            subtract_earlier<4>(column, top);
        else if (bands == 3)
            subtract_earlier<3>(column, top);
        else if (bands == 2)
            subtract_earlier<2>(column, top);
        else
            subtract_earlier<1>(column, top);
    }

    // Pieces that start past column `last` are left alone.
    static TWI_DEVICE void read_row(const T *row, int last, T (&values)[PANEL]) {
#pragma unroll
        for (int j = 0; j < PANEL; j += WIDTH) {
            const Wide<T> piece = j <= last ? wide(row + j) : Wide<T>{};
#pragma unroll
            for (int w = 0; w < WIDTH; ++w)
                values[j + w] = piece.at[w];
        }
    }

    static TWI_DEVICE void write_row(T *row, int last, const T (&values)[PANEL]) {
#pragma unroll
        for (int j = 0; j < PANEL; j += WIDTH) {
            Wide<T> piece;
#pragma unroll
            for (int w = 0; w < WIDTH; ++w)
                piece.at[w] = values[j + w];
            if (j <= last)
                wide(row + j) = piece;
        }
    }

    // Factors the diagonal block, and with it the rest of the warp's 32 rows. Returns the status.
    template <bool FIRST> TWI_DEVICE int factor_diagonal(int column) const {
        const int i = column + lane, last = i < tile.size ? lane : -1;
        T *row = tile.row(i) + column;
        LaneRows<T, WARP, 1, PANEL> rows;
        rows.inverse[0] = 0;
        read_row(row, last, rows.entry[0]);
        const int info = rows.template factor<(FIRST ? PANEL - 1 : 0)>(lane, tile.padding);
        write_row(row, last, rows.entry[0]);
        if (lane < PANEL)
            inverse[i] = rows.inverse[0];
        return info == 0 || FIRST ? info : info + column - tile.padding;
    }

    TWI_DEVICE void solve_row(int column, int i) const {
        T *row = tile.row(i) + column;
        T values[PANEL], scale[PANEL];
        read_row(row, PANEL, values);
        read_row(inverse + column, PANEL, scale);
        const T *diagonal_row = tile.row(column) + column;
        const int pitch = Storage::pitch_of(column);
#pragma unroll
        for (int j = 0; j < PANEL; diagonal_row += pitch, ++j) {
            T diagonal[PANEL];
            read_row(diagonal_row, j - 1, diagonal);
#pragma unroll
            for (int k = 0; k < j; ++k)
                values[j] = fma(-values[k], diagonal[k], values[j]);
            values[j] *= scale[j];
        }
        write_row(row, PANEL, values);
    }

    // Sets the tile's status. `turn` numbers the warps afresh for each panel, so that no one
    // scheduler gets all the diagonal blocks.
    TWI_DEVICE void factor(Team team) const {
        const int threads = team.threads();
        int turn = team.warp;
#pragma unroll 1
        for (int column = 0; column < tile.size; column += PANEL) {
            const int top = column + turn * WARP;
#pragma unroll 1
            for (int i = top; column > 0 && i < tile.size; i += threads)
                update(column, i);
            if (turn == 0) {
                __syncwarp();
                const int status =
                    column == 0 ? factor_diagonal<true>(0) : factor_diagonal<false>(column);
                if (lane == 0 && (column == 0 || tile.status() == 0))
                    tile.status() = status;
            }
            __syncthreads();
            if (column + WARP < tile.size) {
#pragma unroll 1
                for (int i = top + lane + (turn == 0 ? threads : 0); i < tile.size; i += threads)
                    solve_row(column, i);
                __syncthreads();
            }
            turn = (turn + 1) * WARP < threads ? turn + 1 : 0;
        }
    }
};

#endif
