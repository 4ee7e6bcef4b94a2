// Subtracts from some rows and columns of a tile their share of the band of 8 rows at `top`. Each
// entry takes its 8 multiply-adds in order, or in reverse for a backward sweep. NARROW says that
// there are exactly 8 columns.
#ifndef TW_LU_TILE_UPDATE_CUH
#define TW_LU_TILE_UPDATE_CUH

#include <limits.h>

#include "batched/square_tile.cuh"

struct Range {
    int begin, end;
};

// A thread keeps one piece of the band's rows in registers, and goes down the other rows.
template <bool FORWARD, bool NARROW = false, bool ON_CHIP>
TWI_DEVICE void subtract_band(const SquareTile<float, ON_CHIP> &tile, Crew crew, int top,
                              Range rows, Range columns) {
    using Tile = SquareTile<float, ON_CHIP>;
    constexpr int BAND = Tile::BAND, WIDTH = Tile::WIDTH;
    if (rows.begin >= rows.end || columns.begin >= columns.end)
        return;
    const int pieces = NARROW ? BAND / WIDTH : (columns.end - columns.begin + WIDTH - 1) / WIDTH;
    crew.spread(pieces, [&](int along, int line, int step) {
        const int column = columns.begin + along * WIDTH;
        Wide<float> band[BAND];
#pragma unroll
        for (int k = 0; k < BAND; ++k)
            band[k] = wide(tile.row(top + k) + column);
        const float *end = tile.row(rows.end);
#pragma unroll 1
        for (float *row = tile.row(rows.begin + line); row < end; row += step * tile.pitch) {
            Wide<float> sum = wide(row + column);
            const Wide<float> left[2] = {wide(row + top), wide(row + top + WIDTH)};
#pragma unroll
            for (int turn = 0; turn < BAND; ++turn) {
                const int k = FORWARD ? turn : BAND - 1 - turn;
#pragma unroll
                for (int w = 0; w < WIDTH; ++w)
                    sum.at[w] = fma(-left[k / WIDTH].at[k % WIDTH], band[k].at[w], sum.at[w]);
            }
            wide(row + column) = sum;
        }
    });
}

// Without the trip through the floating-point unit.
TWI_DEVICE double negated(double value) {
    return __hiloint2double(__double2hiint(value) ^ INT_MIN, __double2loint(value));
}

// An 8 by 4 times a 4 by 8 matrix on the tensor cores, which round like four multiply-adds in
// order.
TWI_DEVICE void multiply_add(Wide<double> &sum, double left, double right) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(sum.at[0]), "+d"(sum.at[1])
                 : "d"(left), "d"(right));
}

// A warp keeps 32 columns of the band in registers, and goes down its share of the rows 8 at a
// time.
template <bool FORWARD, bool NARROW = false, bool ON_CHIP>
TWI_DEVICE void subtract_band(const SquareTile<double, ON_CHIP> &tile, Crew crew, int top,
                              Range rows, Range columns) {
    constexpr int BAND = 8, SQUARES = NARROW ? 1 : 4, STRIP = SQUARES * BAND;
    const unsigned line = unsigned(crew.lane()) / 4, along = unsigned(crew.lane()) % 4;
    const int own_row = rows.begin + line / 2 + line % 2 * 4; // rows 4 apart share no bank
    const int k = top + (FORWARD ? along : BAND - 1 - along), next = FORWARD ? 4 : -4;
    const int height = (rows.end - rows.begin + BAND - 1) & -BAND, step = crew.warps() * BAND;
    // The warps take the bands of all strips in turn.
    int done = crew.warp() * BAND;
#pragma unroll 1
    for (int first = columns.begin; first < columns.end; first += STRIP, done -= height) {
        if (done < height) {
            const int width = NARROW ? BAND : columns.end - first;
            const double *band = tile.row(k) + first + line;
            double right[SQUARES][2] = {};
#pragma unroll
            for (int e = 0; e < 2 * SQUARES; ++e)
                if (NARROW || e / 2 * BAND + int(line) < width)
                    right[e / 2][e % 2] = band[e % 2 * next * tile.pitch + e / 2 * BAND];
            Wide<double> sum[SQUARES] = {};
            double *row = tile.row(own_row + done);
#pragma unroll 1
            for (; done < height; done += step, row += step * tile.pitch) {
                double *place = row + first + 2 * along;
                const double left[2] = {negated(row[k]), negated(row[k + next])};
                const int wanted = own_row + done < rows.end ? width - 2 * int(along) : 0;
#pragma unroll
                for (int s = 0; s < SQUARES; ++s)
                    if (s * BAND < wanted)
                        sum[s] = wide(place + s * BAND);
#pragma unroll
                for (int e = 0; e < 2 * SQUARES; ++e)
                    multiply_add(sum[e % SQUARES], left[e / SQUARES],
                                 right[e % SQUARES][e / SQUARES]);
#pragma unroll
                for (int s = 0; s < SQUARES; ++s)
                    if (s * BAND < wanted)
                        wide(place + s * BAND) = sum[s];
            }
        }
        if (NARROW)
            break;
    }
}

#endif
