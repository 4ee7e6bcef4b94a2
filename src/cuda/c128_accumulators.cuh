// A thread's share of a tile of a c128 product, in registers, and the tensor cores' work on it.
#ifndef TW_CUDA_C128_ACCUMULATORS_CUH
#define TW_CUDA_C128_ACCUMULATORS_CUH

#include "cuda/aligned_array.cuh"
#include "cuda/complex.cuh"
#include "cuda/double_mma.cuh"

// Each warp owns WARP_M by WARP_N entries. One product on the tensor cores updates 8 by 8 of them:
// [re C; im C] += [re A, -im A; im A, re A] [re B; im B].
template <int TILE_ROWS, int TILE_COLS, int WARP_M, int WARP_N> struct C128Accumulators {
    using Value = Complex<double>;
    static constexpr int ROWS = TILE_ROWS, COLS = TILE_COLS, DEPTH = 1, STEP_K = 4, VECTOR_SIZE = 1;
    static constexpr int DOWN = ROWS / WARP_M, ACROSS = COLS / WARP_N,
                         THREADS = DOWN * ACROSS * WARP;
    static constexpr bool SUMS_IN_CHUNKS = false;

    struct Fragment {
        Value a[WARP_M / 8], b[WARP_N / 8];
    };

    // The instruction's lines are taken in the order 0, 4, 1, 5, and so on. Then neighbouring lanes
    // store neighbouring entries, and any odd pitch spreads a read over the banks.
    const int warp = int(threadIdx.x / WARP),
              line = int(threadIdx.x % WARP / 8 + threadIdx.x / 4 % 2 * 4),
              kk = int(threadIdx.x % 4), layer = 0;
    const int row = warp / ACROSS * WARP_M + line, col = warp % ACROSS * WARP_N + line,
              first_col = col - line + kk;
    int sign_of_a = 0; // the bit that is flipped in A's imaginary parts
    double sums[WARP_M / 8][WARP_N / 8][4] = {};

    template <typename Left, typename Right>
    TWI_DEVICE static void read(Fragment &fragment, const Value *a, const Value *b) {
#pragma unroll
        for (int i = 0; i < WARP_M / 8; ++i)
            fragment.a[i] = a[8 * i * Left::LINE_STRIDE];
#pragma unroll
        for (int j = 0; j < WARP_N / 8; ++j)
            fragment.b[j] = b[8 * j * Right::LINE_STRIDE];
    }

    TWI_DEVICE void add(const Fragment &fragment) {
#pragma unroll
        for (int i = 0; i < WARP_M / 8; ++i) {
            const Value a = fragment.a[i];
            const double im =
                __hiloint2double(__double2hiint(a.im) ^ sign_of_a, __double2loint(a.im));
            const Vec16<double> left[] = {{{a.re, im}}, {{negated(im), a.re}}};
#pragma unroll
            for (int j = 0; j < WARP_N / 8; ++j) {
                const double right[] = {fragment.b[j].re, fragment.b[j].im};
                multiply_doubles(sums[i][j], left, right);
            }
        }
    }

    template <typename Visit> TWI_DEVICE void for_vectors(Visit visit) const {
#pragma unroll
        for (int i = 0; i < WARP_M / 8; ++i)
#pragma unroll
            for (int j = 0; j < WARP_N / 4; ++j) {
                const double *own = sums[i][j / 2] + j % 2;
                visit(8 * i, 4 * j, AlignedArray<Value, VECTOR_SIZE>{{Value(own[0], own[2])}});
            }
    }
};

#endif
