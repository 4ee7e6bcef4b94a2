// A tile in workspace is worked on in slabs of 32 columns, so that each read of an earlier column
// serves four panels. A warp subtracts all of those from a square of 32, in order.
#ifndef TW_CHOLESKY_TILE_SLAB_CUH
#define TW_CHOLESKY_TILE_SLAB_CUH

#include "batched/tile.cuh"
#include "cuda/double_mma.cuh"

constexpr int SLAB = 32;

// A lane's COUNT rows, spread over a square from `first` on. Those past the end repeat the last.
template <typename T, int COUNT> struct SlabRows {
    T *at[COUNT];

    TWI_DEVICE SlabRows(const Tile<T, false> &tile, int first) {
#pragma unroll
        for (int r = 0; r < COUNT; ++r)
            at[r] = tile.row(min(first + r * (SLAB / COUNT), tile.size - 1));
    }
};

// Whether the tile has a square of 8, counted from a square of 32.
template <typename T>
TWI_DEVICE bool has_square(const Tile<T, false> &tile, int top, int column, int down, int across) {
    return top + 8 * down < tile.size && column + 8 * across <= top + 8 * down;
}

// The lanes form 8 rows by 4 columns, and each takes every 8th row and every 4th column.
TWI_DEVICE void subtract_from_slab(const Tile<float, false> &tile, int top, int column, int lane) {
    constexpr int HIGH = 4, BROAD = 8, WIDTH = Wide<float>::SIZE;
    const int i = unsigned(lane) / 4, j = unsigned(lane) % 4;
    const SlabRows<float, HIGH> rows(tile, top + i);
    const SlabRows<float, BROAD> columns(tile, column + j);
    float sum[HIGH][BROAD] = {};
    const auto for_entries = [&](auto visit) {
#pragma unroll
        for (int e = 0; e < HIGH * BROAD; ++e)
            if (has_square(tile, top, column, e / BROAD, e % BROAD / 2))
                visit(rows.at[e / BROAD][column + j + e % BROAD * 4], sum[e / BROAD][e % BROAD]);
    };
    for_entries([](float &entry, float &own) { own = entry; });
#pragma unroll 1
    for (int k = 0; k < column; k += WIDTH) {
        Wide<float> left[HIGH];
#pragma unroll
        for (int r = 0; r < HIGH; ++r)
            left[r] = wide(rows.at[r] + k);
#pragma unroll
        for (int c = 0; c < BROAD; ++c) {
            const Wide<float> right = wide(columns.at[c] + k);
#pragma unroll
            for (int e = 0; e < WIDTH * HIGH; ++e)
                sum[e % HIGH][c] =
                    fma(-left[e % HIGH].at[e / HIGH], right.at[e / HIGH], sum[e % HIGH][c]);
        }
    }
    for_entries([](float &entry, float &own) { entry = own; });
}

TWI_DEVICE void subtract_from_slab(const Tile<double, false> &tile, int top, int column, int lane) {
    constexpr int SQUARES = SLAB / 8;
    const int line = unsigned(lane) / 4, along = unsigned(lane) % 4;
    const SlabRows<double, SQUARES> rows(tile, top + line), columns(tile, column + line);
    double sums[SQUARES / 2][SQUARES][4] = {};
    const auto for_pieces = [&](auto move) {
#pragma unroll
        for (int e = 0; e < SQUARES * SQUARES; ++e) {
            const int r = e / SQUARES, c = e % SQUARES;
            if (has_square(tile, top, column, r, c))
                move(rows.at[r] + column + 8 * c + 2 * along, sums[r / 2][c] + r % 2 * 2);
        }
    };
    for_pieces([](double *place, double *own) { read_wide<2>(place, own); });
#pragma unroll 2
    for (int k = 0; k < column; k += 4) {
        Wide<double> left[SQUARES / 2];
#pragma unroll
        for (int r = 0; r < SQUARES; ++r)
            left[r / 2].at[r % 2] = rows.at[r][k + along];
#pragma unroll
        for (int c = 0; c < SQUARES; ++c) {
            const double right = negated(columns.at[c][k + along]);
#pragma unroll
            for (int r = 0; r < SQUARES / 2; ++r)
                multiply_doubles(sums[r][c], left[r], right);
        }
    }
    for_pieces([](double *place, double *own) { write_wide<2>(place, own); });
}

#endif
