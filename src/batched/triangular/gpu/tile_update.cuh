// The rank-8 update A[rows, columns] -= A[rows, K] A[K, columns] of a tile, where K is the band
// [top, top + 8). Each entry takes its 8 multiply-adds in order, or in reverse for back
// substitution. NARROW says that there are exactly 8 columns.
#ifndef TW_BATCHED_TRIANGULAR_GPU_TILE_UPDATE_CUH
#define TW_BATCHED_TRIANGULAR_GPU_TILE_UPDATE_CUH

#include "batched/gpu/square_tile.cuh"
#include "cuda/double_mma.cuh"

struct Range {
    int begin, end;
};

// A thread keeps one vector of the band's rows in registers, and goes down the other rows.
template <bool FORWARD, bool NARROW = false, typename T>
TWI_DEVICE void subtract_band(const SquareTile<T> &tile, TileThreads group, int top, Range rows,
                              Range columns) {
    using Tile = SquareTile<T>;
    constexpr int BAND = Tile::BAND, WIDTH = Tile::WIDTH;
    if (rows.begin >= rows.end || columns.begin >= columns.end)
        return;
    const int vectors = NARROW ? BAND / WIDTH : (columns.end - columns.begin + WIDTH - 1) / WIDTH;
    group.spread(vectors, [&](int along, int line, int step) {
        const int column = columns.begin + along * WIDTH;
        Vec16<T> band[BAND];
#pragma unroll
        for (int k = 0; k < BAND; ++k)
            band[k] = vec16(tile.row(top + k) + column);
        const T *end = tile.row(rows.end);
#pragma unroll 1
        for (T *row = tile.row(rows.begin + line); row < end; row += step * tile.pitch) {
            Vec16<T> sum = vec16(row + column);
            T left[BAND];
            load_vec16<BAND>(row + top, left);
#pragma unroll
            for (int turn = 0; turn < BAND; ++turn) {
                const int k = FORWARD ? turn : BAND - 1 - turn;
#pragma unroll
                for (int w = 0; w < WIDTH; ++w)
                    sum.at[w] = fma(-left[k], band[k].at[w], sum.at[w]);
            }
            vec16(row + column) = sum;
        }
    });
}

// A warp keeps 32 columns of the band in registers, and goes down its share of the rows on the
// tensor cores. It takes 16 at a time.
template <bool FORWARD, bool NARROW = false>
TWI_DEVICE void subtract_band(const SquareTile<double> &tile, TileThreads group, int top,
                              Range rows, Range columns) {
    constexpr int BAND = 8, HALVES = 2, BLOCK_ROWS = HALVES * BAND;
    constexpr int SQUARES = NARROW ? 1 : 4, BLOCK_COLS = SQUARES * BAND;
    const unsigned line = unsigned(group.lane()) / 4, along = unsigned(group.lane()) % 4;
    const int own_row = rows.begin + line / 2 + line % 2 * 4; // rows 4 apart share no bank
    const int k = top + (FORWARD ? along : BAND - 1 - along), next = FORWARD ? 4 : -4;
    const int height = (rows.end - rows.begin + BLOCK_ROWS - 1) & -BLOCK_ROWS,
              step = group.warps() * BLOCK_ROWS;
    // The warps take the bands of all block columns in turn.
    int done = group.warp() * BLOCK_ROWS;
#pragma unroll 1
    for (int first = columns.begin; first < columns.end; first += BLOCK_COLS, done -= height) {
        if (done < height) {
            const int width = NARROW ? BAND : columns.end - first;
            const double *band = tile.row(k) + first + line;
            double right[SQUARES][2] = {};
#pragma unroll
            for (int e = 0; e < 2 * SQUARES; ++e)
                if (NARROW || e / 2 * BAND + int(line) < width)
                    right[e / 2][e % 2] = negated(band[e % 2 * next * tile.pitch + e / 2 * BAND]);
            double sum[SQUARES][4] = {}, left[2][2] = {};
            double *row = tile.row(own_row + done);
#pragma unroll 1
            for (; done < height; done += step, row += step * tile.pitch) {
                // Calls move(place, sums) on this lane's vectors of its rows.
                const auto for_vectors = [&](auto move) {
#pragma unroll
                    for (int half = 0; half < HALVES; ++half) {
                        const bool real = own_row + done + half * BAND < rows.end;
                        const int wanted = real ? width - 2 * int(along) : 0;
                        double *place = row + half * BAND * tile.pitch + first + 2 * along;
#pragma unroll
                        for (int s = 0; s < SQUARES; ++s)
                            if (s * BAND < wanted)
                                move(place + s * BAND, sum[s] + 2 * half);
                    }
                };
#pragma unroll
                for (int e = 0; e < 4; ++e)
                    if (own_row + done + e % 2 * BAND < rows.end)
                        left[e / 2][e % 2] = row[e % 2 * BAND * tile.pitch + k + e / 2 * next];
                for_vectors([](double *place, double *sums) { load_vec16<2>(place, sums); });
#pragma unroll
                for (int e = 0; e < 2 * SQUARES; ++e)
                    multiply_doubles(sum[e % SQUARES],
                                     {{left[e / SQUARES][0], left[e / SQUARES][1]}},
                                     right[e % SQUARES][e / SQUARES]);
                for_vectors([](double *place, double *sums) { store_vec16<2>(place, sums); });
            }
        }
        if (NARROW)
            break;
    }
}

#endif
