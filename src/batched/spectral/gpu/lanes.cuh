// The lanes of problem.h on a GPU: a warp.
#ifndef TW_BATCHED_SPECTRAL_GPU_LANES_CUH
#define TW_BATCHED_SPECTRAL_GPU_LANES_CUH

#include "cuda/kernel.cuh"

#define TWI_STEP TWI_DEVICE
// NOLINTNEXTLINE(bugprone-macro-parentheses): i is a name
#define TWI_EACH(i, count) for (int i = own_lane(), i##_end = (count); i < i##_end; i += WARP)
#define TWI_OVERLAPPED _Pragma("unroll 8")
#define TWI_UNROLLED _Pragma("unroll")

using lane_vector = double;
using lane_truth = bool;
using loose_float = float;
using loose_double = double;

// Tiles are always whole.
constexpr int WIDTH = WARP, TRIMMED = 2 * WARP;

TWI_DEVICE int own_lane() { return threadIdx.x % WARP; }
TWI_DEVICE bool is_first_lane() { return own_lane() == 0; }
TWI_DEVICE void sync_lanes() { __syncwarp(); }

template <typename Join> TWI_DEVICE double over_lanes(double own, Join join) {
#pragma unroll
    for (int half = WARP / 2; half > 0; half /= 2)
        own = join(own, __shfl_xor_sync(ALL_LANES, own, half));
    return own;
}

// These round once, so that no multiply-add lets the lanes disagree.
TWI_DEVICE double sum_of(lane_vector own) {
    return over_lanes(own, [](double a, double b) { return __dadd_rn(a, b); });
}
TWI_DEVICE double product_of(lane_vector own) {
    return over_lanes(own, [](double a, double b) { return __dmul_rn(a, b); });
}
TWI_DEVICE double largest_of(lane_vector own) {
    return over_lanes(own, [](double a, double b) { return a > b ? a : b; });
}
TWI_DEVICE double sum_across(double own) { return sum_of(own); }
TWI_DEVICE double largest_across(double own) { return largest_of(own); }

TWI_DEVICE lane_vector splat(double value) { return value; }
TWI_DEVICE int counted(int first) { return first + own_lane(); }
TWI_DEVICE lane_vector pick(bool condition, lane_vector chosen, lane_vector other) {
    return condition ? chosen : other;
}
TWI_DEVICE lane_vector load(const double *from) { return from[own_lane()]; }
TWI_DEVICE void store(double *to, lane_vector value) { to[own_lane()] = value; }
TWI_DEVICE lane_vector load_strided(const double *from, int64_t stride) {
    return from[own_lane() * stride];
}

// Only the lanes in [begin, end).
TWI_DEVICE void store_between(double *to, int64_t stride, lane_vector value, int begin, int end) {
    if (own_lane() >= begin && own_lane() < end)
        to[own_lane() * stride] = value;
}

// See problem.h. A lane has two of the 64 rows.
TWI_DEVICE void multiply_tile(const double *a, int64_t apart, int64_t pitch, int, int cols,
                              const double *down, double *dots, const double *across,
                              double *sums) {
    // The loads of so many real columns are in flight together. Imaginary parts follow real ones.
    constexpr int COLUMNS = 32, SPAN = COLUMNS >> TWI_COMPLEX;
    const int lane = own_lane();
    const int64_t own_column = TWI_COMPLEX ? lane % SPAN + lane / SPAN * apart : lane;
    const Vec16<double> own = down ? vec16(down + 2 * lane) : Vec16<double>{};
    const Vec16<double> own_im =
        TWI_COMPLEX && down ? vec16(down + apart + 2 * lane) : Vec16<double>{};
    // conj(A) conj(x) is the conjugate of A x.
    // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): one type alone reads it
    const double sign = down ? -1 : 1;
    Vec16<double> sum = {}, sum_im = {};
#pragma unroll 1
    for (int first = 0; first < cols; first += SPAN) {
        const double given = across ? across[first + own_column] : 0;
        const double factors = lane < SPAN || !TWI_COMPLEX ? given : sign * given;
        double parts[COLUMNS];
        Vec16<double> entries[COLUMNS];
#pragma unroll
        for (int c = 0; c < COLUMNS; ++c)
            entries[c] = vec16(a + c / SPAN * apart + (first + c % SPAN) * pitch + 2 * lane);
#pragma unroll
        for (int c = 0; c < SPAN; ++c) {
            const double factor = __shfl_sync(ALL_LANES, factors, c);
            const Vec16<double> re = entries[c];
            parts[c] = fma(re.at[1], own.at[1], re.at[0] * own.at[0]);
            sum.at[0] = fma(re.at[0], factor, sum.at[0]);
            sum.at[1] = fma(re.at[1], factor, sum.at[1]);
            if constexpr (TWI_COMPLEX) {
                const int other = (c + SPAN) % COLUMNS;
                const double factor_im = __shfl_sync(ALL_LANES, factors, other);
                const Vec16<double> im = entries[other];
                parts[other] = 0;
#pragma unroll
                for (int r = 0; r < 2; ++r) {
                    parts[c] = fma(im.at[r], own_im.at[r], parts[c]);
                    parts[other] =
                        fma(-re.at[r], own_im.at[r], fma(im.at[r], own.at[r], parts[other]));
                    sum.at[r] = fma(im.at[r], factor_im, sum.at[r]);
                    sum_im.at[r] = fma(-re.at[r], factor_im, fma(im.at[r], factor, sum_im.at[r]));
                }
            }
        }
        // Each round halves a lane's columns, and adds another lane's parts of those.
#pragma unroll
        for (int half = COLUMNS / 2; half > 0; half >>= 1)
#pragma unroll
            for (int c = 0; c < COLUMNS / 2; ++c) {
                const double low = parts[c], high = parts[c + half];
                if (c < half)
                    parts[c] = (lane & half ? high : low) +
                               __shfl_xor_sync(ALL_LANES, lane & half ? low : high, half);
            }
        if (down)
            dots[first + own_column] = parts[0];
    }
    if (across)
        vec16(sums + 2 * lane) = sum;
    if (TWI_COMPLEX && across)
        vec16(sums + apart + 2 * lane) = {sign * sum_im.at[0], sign * sum_im.at[1]};
}

#endif
