// One lower triangle that a team of warps works on, and its way in from and out to an operand.
#ifndef TW_BATCHED_TILE_CUH
#define TW_BATCHED_TILE_CUH

#include <type_traits>

#include "batched/operand.cuh"

// The warps of a block that share a matrix. All teams of a block reach each barrier together.
struct Team {
    int warp, warps, lane;

    TWI_DEVICE int thread() const { return warp * WARP + lane; }
    TWI_DEVICE int threads() const { return warps * WARP; }
};

// Rows come in bands of 8, each as wide as its last row plus one 16-byte piece. So every row starts
// on a piece, and the same piece of a band's rows falls in 8 different banks. The matrix sits in
// the last rows and columns, after `padding` < 8 unused ones. ON_CHIP says that it is in shared
// memory.
template <typename T, bool ON_CHIP> struct Tile {
    using Value = T;
    using Index = std::conditional_t<ON_CHIP, int, int64_t>;
    static constexpr int BAND = 8, WIDTH = Wide<T>::SIZE;

    T *data;
    int size, padding;

    static TWI_ANYWHERE int pitch_of(int row) { return (row | (BAND - 1)) + 1 + WIDTH; }

    static TWI_ANYWHERE Index row_start(int row) {
        const Index band = row >> 3;
        return BAND * band * (4 * band + 4 + WIDTH) + (row & (BAND - 1)) * pitch_of(row);
    }

    TWI_DEVICE T *row(int i) const { return data + row_start(i); }

    // These live in the spare piece of the last row.
    TWI_DEVICE T &filler() const { return row(size)[-1]; }
    TWI_DEVICE int &status() const { return *reinterpret_cast<int *>(row(size) - 2); }

    // The first column of the piece in which the matrix starts.
    TWI_DEVICE int first_column() const { return padding & -WIDTH; }

    template <typename U> static TWI_DEVICE void bring(U *place, const U *global) {
        if constexpr (ON_CHIP)
            copy_async(place, global);
        else
            *place = *global;
    }

    // A warp takes 8 lines of the operand by 32 elements at a time, so that addresses only need
    // adding to. Calls visit(place, global, exists, is_lower) for every element of matrix m.
    template <bool LOWER_ONLY, typename Visit>
    TWI_DEVICE void for_each(const twi_operand &operand, int64_t m, Team team, Visit visit) const {
        const bool column_major = is_column_major(operand);
        const int64_t line_stride = column_major ? operand.col_stride : operand.row_stride;
        const int64_t along_stride = column_major ? operand.row_stride : operand.col_stride;
        const int lane = team.lane, lines_apart = team.warps * BAND;
#pragma unroll 1
        for (int band = (padding & -BAND) + team.warp * BAND; band < size; band += lines_apart) {
            const int start = LOWER_ONLY && column_major ? max(band, padding) : padding;
            const int end = LOWER_ONLY && !column_major ? band + BAND : size;
            const int step = column_major ? 1 : pitch_of(band);
            const unsigned existing = 0xff << max(padding - band, 0); // a bit for each line
            T *first = matrix_of<T>(operand, m) + (band - padding) * line_stride +
                       (start + lane - padding) * along_stride;
#pragma unroll 1
            for (int along = start + lane; along < end;
                 along += WARP, first += WARP * along_stride) {
                const unsigned from_diagonal = 0xff
                                               << min(max(along - band + column_major, 0), BAND);
                const unsigned lower = existing & (column_major ? ~from_diagonal : from_diagonal);
                T *place = row(column_major ? along : band) + (column_major ? band : along);
                T *global = first;
#pragma unroll
                for (int line = 0; line < BAND; ++line, place += step, global += line_stride)
                    visit(place, global, existing >> line & 1, lower >> line & 1);
            }
        }
    }

    TWI_DEVICE void fetch(const twi_operand &a, int64_t m, Team team) const {
        for_each<true>(a, m, team, [](T *place, const T *global, bool, bool is_lower) {
            if (is_lower)
                bring(place, global);
        });
    }

    // The other triangle is written with the filler.
    TWI_DEVICE void flush(const twi_operand &out, int64_t m, Team team) const {
        const T other = filler();
        for_each<false>(out, m, team, [=](const T *place, T *global, bool exists, bool is_lower) {
            const T value = is_lower ? *place : other;
            if (exists)
                *global = value;
        });
    }

    // For interleaved operands, where neighbouring threads of the block serve different tiles. This
    // thread is one of `threads` that serve this tile.
    template <bool LOWER_ONLY, typename Move>
    TWI_DEVICE void for_each_across(const twi_operand &operand, int64_t m, int thread, int threads,
                                    Move move) const {
#pragma unroll 1
        for (int i = padding + thread; i < size; i += threads) {
            T *entries = row(i);
            T *global = matrix_of<T>(operand, m) + (i - padding) * operand.row_stride;
#pragma unroll 4
            for (int j = padding; j < (LOWER_ONLY ? i + 1 : size);
                 ++j, global += operand.col_stride)
                move(LOWER_ONLY || j <= i ? entries + j : &filler(), global);
        }
    }

    TWI_DEVICE void fetch_across(const twi_operand &a, int64_t m, int thread, int threads) const {
        for_each_across<true>(a, m, thread, threads,
                              [](T *place, const T *global) { bring(place, global); });
    }

    TWI_DEVICE void flush_across(const twi_operand &out, int64_t m, int thread, int threads) const {
        for_each_across<false>(out, m, thread, threads,
                               [](const T *place, T *global) { *global = *place; });
    }

    // Work along a row runs over whole pieces and panels, so the padding must add nothing.
    TWI_DEVICE void clear_padding(Team team) const {
#pragma unroll 1
        for (int i = team.thread(); i < size && padding > 0; i += team.threads()) {
            T *entries = row(i);
#pragma unroll
            for (int j = 0; j < BAND - 1; ++j)
                if (j < padding)
                    entries[j] = 0;
        }
    }

    // Makes every entry NaN, in both triangles.
    TWI_DEVICE void spoil(Team team) const {
#pragma unroll 1
        for (int i = team.thread(); i < size; i += team.threads())
#pragma unroll 1
            for (int j = 0; j <= i; ++j)
                row(i)[j] = T(NAN);
    }
};

#endif
