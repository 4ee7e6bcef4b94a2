// The search for pivots among rows that a group of lanes holds in registers, R to a lane. Rows
// never move: each has the position that exchanges would have given it, which settles ties as
// LAPACK does.
#ifndef TW_BATCHED_LU_GPU_PIVOT_SEARCH_CUH
#define TW_BATCHED_LU_GPU_PIVOT_SEARCH_CUH

#include "cuda/lane_group.cuh"
#include "tilework_device.cuh"

TWI_DEVICE int leading_bits(float value) { return __float_as_int(value); }
TWI_DEVICE int leading_bits(double value) { return __double2hiint(value); }
template <typename T> TWI_DEVICE int leading_bits(Complex<T> z) { return leading_bits(abs1(z)); }

// A row's pivot key is (LAST_POSITION - position) * LOW + low. By default `low` is the lane.
template <typename Lanes, int R, int LOW = WARP> struct PivotKeys {
    static constexpr int G = Lanes::SIZE;
    static constexpr int LAST_POSITION = G * R <= 16   ? 15
                                         : G * R <= 32 ? 31
                                         : G * R <= 64 ? 63
                                                       : 127;
    static constexpr int MASK = LAST_POSITION * LOW + LOW - 1;

    int low;
    bool searches = true; // or else the pivot is in the first remaining row
    // Each row's key. An earlier row has a greater one, and a former pivot row a negative one.
    int of[R];

    // A row that is not real takes no part, and may hold anything.
    TWI_DEVICE void start(int r, int position, bool real) {
        of[r] = ((LAST_POSITION - position) * LOW + low) | (real ? 0 : INT_MIN);
    }

    TWI_DEVICE bool remains(int r) const { return of[r] >= 0; }
    TWI_DEVICE int position(int r) const { return int(unsigned(~of[r]) / LOW) & LAST_POSITION; }

    // The pivot row is finished at position k, and the row that was there takes its place. Rows
    // only move down, so that one is in the first `slots`.
    TWI_DEVICE void exchange(int k, int pivot_key, int slots = R) {
        const int top = (LAST_POSITION - k) * LOW + low;
        const int vacated = LOW == WARP ? (pivot_key & -WARP) | low : pivot_key;
#pragma unroll
        for (int r = 0; r < R; ++r)
            of[r] = of[r] == pivot_key          ? top | INT_MIN
                    : r < slots && of[r] == top ? vacated
                                                : of[r];
    }

    // The key of the first remaining row whose candidate is largest in |re| + |im| (iamax). One
    // reduction compares leading bits and positions together, and broadcast_pivot(key) gives every
    // lane that row's candidate. Rarely, a row is larger in the other bits; then the search repeats
    // among such rows. `suspects` are the candidates, with zeros for most finished rows.
    template <typename T, typename BroadcastPivot>
    TWI_DEVICE int find_pivot(const T (&candidate)[R], const T (&suspects)[R],
                              BroadcastPivot broadcast_pivot) const {
        int ranked[R], pivot_key;
#pragma unroll
        for (int r = 0; r < R; ++r)
            ranked[r] = (leading_bits(candidate[r]) & (searches ? INT_MAX & ~MASK : 0)) | of[r];
#pragma unroll 1
        for (;;) {
            pivot_key = Lanes::greatest(greatest_of(ranked)) & MASK;
            const T value = broadcast_pivot(pivot_key);
            if (__builtin_expect(!any_exceeds(suspects, value) | !searches, true))
                return pivot_key;
#pragma unroll
            for (int r = 0; r < R; ++r)
                ranked[r] = abs1(candidate[r]) > abs1(value) ? of[r] | (MASK + 1)
                            : of[r] == pivot_key             ? pivot_key
                                                             : -1;
            if (__all_sync(ALL_LANES, greatest_of(ranked) <= MASK))
                return pivot_key;
        }
    }

    static TWI_DEVICE int greatest_of(const int (&ranked)[R]) {
        int greatest = ranked[0];
#pragma unroll
        for (int r = 1; r < R; ++r)
            greatest = max(greatest, ranked[r]);
        return greatest;
    }

    // In the whole warp.
    template <typename T> static TWI_DEVICE bool any_exceeds(const T (&values)[R], T bar) {
        bool exceeds = false;
#pragma unroll
        for (int r = 0; r < R; ++r)
            exceeds |= abs1(values[r]) > abs1(bar);
        return __any_sync(ALL_LANES, exceeds);
    }
};

#endif
