// A thread's share of a tile of C, in registers, and the arithmetic on it in the operands' own
// precision. A Fragment is what the thread reads of one step of terms, from lines that lie side by
// side in shared memory.
#ifndef TW_GEMM_NATIVE_SUMS_CUH
#define TW_GEMM_NATIVE_SUMS_CUH

#include "cuda/double_mma.cuh"
#include "gemm/parts.cuh"

// Each thread owns HIGH by BROAD entries, in squares of 4 that are spread over the tile.
template <int TILE_ROWS, int TILE_COLS, int HIGH, int BROAD> struct FloatSums {
    using Real = float;
    static constexpr int ROWS = TILE_ROWS, COLS = TILE_COLS, STEP_TERMS = 1;
    static constexpr int DOWN = ROWS / HIGH, ACROSS = COLS / BROAD, THREADS = DOWN * ACROSS;
    // Vendors slice thin products finely, so one long sum would be less accurate than theirs. The
    // largest share has no registers for totals, and `auto` takes it for short sums.
    static constexpr bool HAS_ROUNDS = HIGH * BROAD <= 64;
    static constexpr int ROUND_TERMS = 128;

    struct Fragment {
        Wide<float> a[HIGH / 4], b[BROAD / 4];
    };

    // Lanes form squares of 2 by 2, which halves the cycles of a 16-byte read.
    const int row = int(threadIdx.x % 2 + threadIdx.x / (2 * ACROSS) * 2) * 4,
              col = int(threadIdx.x / 2 % ACROSS) * 4, term = 0;
    float sums[HIGH][BROAD] = {}, totals[HIGH][BROAD] = {};

    TWI_DEVICE static void read(Fragment &fragment, const float *a, const float *b) {
#pragma unroll
        for (int i = 0; i < HIGH / 4; ++i)
            fragment.a[i] = wide(a + i * 4 * DOWN);
#pragma unroll
        for (int j = 0; j < BROAD / 4; ++j)
            fragment.b[j] = wide(b + j * 4 * ACROSS);
    }

    // Back and forth, so that each product finds an operand in the reuse cache.
    TWI_DEVICE void add(const Fragment &fragment) {
#pragma unroll
        for (int i = 0; i < HIGH; ++i)
#pragma unroll
            for (int along = 0; along < BROAD; ++along) {
                const int j = i % 2 ? BROAD - 1 - along : along;
                sums[i][j] =
                    fmaf(fragment.a[i / 4].at[i % 4], fragment.b[j / 4].at[j % 4], sums[i][j]);
            }
    }

    TWI_DEVICE void end_round() {
#pragma unroll
        for (int i = 0; i < HIGH; ++i)
#pragma unroll
            for (int j = 0; j < BROAD; ++j) {
                totals[i][j] += sums[i][j];
                sums[i][j] = 0;
            }
    }

    TWI_DEVICE void store(const Result<float> &c, unsigned part, int64_t top, int64_t left) const {
        const Corner<float, 4> corner(c, part, top + row, left + col);
        const auto &all = HAS_ROUNDS ? totals : sums;
#pragma unroll
        for (int i = 0; i < HIGH; ++i)
#pragma unroll
            for (int j = 0; j < BROAD; j += 4)
                corner.store(i / 4 * 4 * DOWN + i % 4, j * ACROSS,
                             {{all[i][j], all[i][j + 1], all[i][j + 2], all[i][j + 3]}});
    }
};

// Each warp owns HIGH by BROAD entries, in squares of 16, on the tensor cores. Even lines stand for
// a square's first 8 and odd lines for the others, so that a thread reads both at once.
template <int TILE_ROWS, int TILE_COLS, int HIGH, int BROAD> struct DoubleSums {
    using Real = double;
    static constexpr int ROWS = TILE_ROWS, COLS = TILE_COLS, STEP_TERMS = 4;
    static constexpr int ACROSS = COLS / BROAD, THREADS = ROWS / HIGH * ACROSS * WARP;
    static constexpr bool HAS_ROUNDS = false;

    struct Fragment {
        Wide<double> a[HIGH / 16], b[BROAD / 16];
    };

    const int pair = int(threadIdx.x % WARP / 4) * 2, term = int(threadIdx.x % 4),
              row = int(threadIdx.x / WARP / ACROSS) * HIGH + pair,
              col = int(threadIdx.x / WARP % ACROSS) * BROAD + pair;
    double sums[HIGH / 16][BROAD / 8][4] = {};

    TWI_DEVICE static void read(Fragment &fragment, const double *a, const double *b) {
#pragma unroll
        for (int i = 0; i < HIGH / 16; ++i)
            fragment.a[i] = wide(a + i * 16);
#pragma unroll
        for (int j = 0; j < BROAD / 16; ++j)
            fragment.b[j] = wide(b + j * 16);
    }

    TWI_DEVICE void add(const Fragment &fragment) {
#pragma unroll
        for (int i = 0; i < HIGH / 16; ++i)
#pragma unroll
            for (int j = 0; j < BROAD / 8; ++j)
                multiply_doubles(sums[i][j], fragment.a[i], fragment.b[j / 2].at[j % 2]);
    }

    TWI_DEVICE void store(const Result<double> &c, unsigned part, int64_t top, int64_t left) const {
        const Corner<double, 2> corner(c, part, top + row, left + col - pair + term * 4);
#pragma unroll
        for (int i = 0; i < HIGH / 16; ++i)
#pragma unroll
            for (int j = 0; j < BROAD / 8; j += 2)
#pragma unroll
                for (int at = 0; at < 4; ++at)
                    corner.store(i * 16 + at / 2, j * 8 + at % 2 * 2,
                                 {{sums[i][j][at], sums[i][j + 1][at]}});
    }
};

#endif
