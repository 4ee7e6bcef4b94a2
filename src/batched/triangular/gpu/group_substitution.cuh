// Forward and back substitution (trsv) by a group of G adjacent lanes.
#ifndef TW_BATCHED_TRIANGULAR_GPU_GROUP_SUBSTITUTION_CUH
#define TW_BATCHED_TRIANGULAR_GPU_GROUP_SUBSTITUTION_CUH

#include "cuda/lane_group.cuh"

// x = T^-1 x, for a lower triangle going forward and otherwise an upper one. Slot r of a lane holds
// unknown i = r G + lane, entry(r, k) is T[i][k], and divide(r, y) is y / T[i][i]. Each unknown is
// shuffled to the others as it is found. The first `padding` are junk, at least FIRST and under G.
template <bool FORWARD, int G, int FIRST, typename T, int R, typename Entry, typename Divide>
TWI_DEVICE void substitute_in_group(T (&x)[R], int lane, int padding, Entry entry, Divide divide) {
#pragma unroll
    for (int turn = FIRST; turn < G * R - 1; ++turn) {
        const int k = FORWARD ? turn : G * R - 1 + FIRST - turn, slot = k / G, owner = k % G;
        if (FORWARD && k < G - 1 && k < padding)
            continue;
        const T known = Adjacent<G>::from(divide(slot, x[slot]), owner);
        if (FORWARD ? lane > owner : lane < owner)
            x[slot] = fma(-entry(slot, k), known, x[slot]);
#pragma unroll
        for (int step = 1; step < (FORWARD ? R - slot : slot + 1); ++step) {
            const int r = FORWARD ? slot + step : slot - step;
            x[r] = fma(-entry(r, k), known, x[r]);
        }
    }
#pragma unroll
    for (int r = 0; r < R; ++r)
        x[r] = divide(r, x[r]);
}

#endif
