// Applies the rotations of several QR steps in one pass over the vectors, as in Van Zee, van de
// Geijn and Quintana-Orti's wavefront algorithm: each step trails the one before it by a column.
#ifndef TW_BATCHED_ORTHOGONAL_GPU_WAVEFRONT_CUH
#define TW_BATCHED_ORTHOGONAL_GPU_WAVEFRONT_CUH

#include "batched/orthogonal/givens.h"

constexpr int WAVE_STEPS = 8, COLUMNS_AHEAD = 4, WAVE_MARGIN = WAVE_STEPS + COLUMNS_AHEAD;

// Vector p of the columns from `first` to `last`. The steps' rotations are `pitch` apart, and are
// the identity for WAVE_MARGIN places on both sides of those columns.
TWI_DEVICE void rotate_in_waves(tile a, int p, const rotation *rotations, int pitch, int first,
                                int last) {
    const auto place = [&](int j) { return vectors_of(column_of(a, j)) + p; };
    const auto load = [&](int j) { return j <= last ? *place(j) : zero_vector(); };
    vector carried[WAVE_STEPS] = {}, coming[COLUMNS_AHEAD];
#pragma unroll
    for (int i = 0; i < COLUMNS_AHEAD; ++i)
        coming[i] = load(first + i);
#pragma unroll 1
    for (int start = first; start <= last + WAVE_STEPS; start += COLUMNS_AHEAD) {
#pragma unroll
        for (int i = 0; i < COLUMNS_AHEAD; ++i) {
            const int j = start + i;
            vector x = coming[i];
            coming[i] = load(j + COLUMNS_AHEAD);
            // x is column j - k, and carried[k] the one before it.
#pragma unroll
            for (int k = 0; k < WAVE_STEPS; ++k) {
                const rotation g = rotations[k * (pitch - 1) + start - 1 + i];
                const vector before = carried[k];
                carried[k] = plus_times_real(times_real(before, -g.s), x, g.c);
                x = plus_times_real(times_real(before, g.c), x, g.s);
            }
            if (j - WAVE_STEPS >= first && j - WAVE_STEPS <= last)
                *place(j - WAVE_STEPS) = x;
        }
    }
}

#endif
