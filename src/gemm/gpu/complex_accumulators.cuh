// A thread's share of a tile of complex numbers, in registers, as NativeTile takes it.
#ifndef TW_GEMM_GPU_COMPLEX_ACCUMULATORS_CUH
#define TW_GEMM_GPU_COMPLEX_ACCUMULATORS_CUH

#include "cuda/aligned_array.cuh"
#include "cuda/complex.cuh"
#include "cuda/double_mma.cuh"

// Each thread owns THREAD_M by THREAD_N entries, in 2 by 2 blocks that are spread over the tile.
// A sign that is known at compile time costs no instruction.
template <int TILE_ROWS, int TILE_COLS, int THREAD_M, int THREAD_N, bool CONJUGATES_A>
struct C64Accumulators {
    using Real = Complex<float>;
    static constexpr int ROWS = TILE_ROWS, COLS = TILE_COLS, DEPTH = 1, STEP_K = 1, VECTOR_SIZE = 2;
    static constexpr int DOWN = ROWS / THREAD_M, ACROSS = COLS / THREAD_N, THREADS = DOWN * ACROSS;
    static constexpr bool SUMS_IN_CHUNKS = THREAD_M * THREAD_N <= 16; // as in F32Accumulators
    static constexpr int CHUNK_K = 64;

    struct Fragment {
        Vec16<Real> a[THREAD_M / 2], b[THREAD_N / 2];
    };

    // Lanes form squares of 2 by 2, which halves the cycles of a 16-byte read.
    const int row = int(threadIdx.x % 2 + threadIdx.x / (2 * ACROSS) * 2) * 2,
              col = int(threadIdx.x / 2 % ACROSS) * 2, first_col = col, kk = 0, layer = 0;
    Real sums[THREAD_M][THREAD_N] = {}, totals[THREAD_M][THREAD_N] = {};

    template <typename Left, typename Right>
    TWI_DEVICE static void read(Fragment &fragment, const Real *a, const Real *b) {
#pragma unroll
        for (int i = 0; i < THREAD_M / 2; ++i)
            fragment.a[i] = vec16(a + i * 2 * DOWN);
#pragma unroll
        for (int j = 0; j < THREAD_N / 2; ++j)
            fragment.b[j] = vec16(b + j * 2 * ACROSS);
    }

    // Each part of an entry of A stays in the reuse cache while it meets a row of B.
    TWI_DEVICE void add(const Fragment &fragment) {
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i) {
            const Real a = fragment.a[i / 2].at[i % 2];
            const float im = CONJUGATES_A ? -a.im : a.im;
#pragma unroll
            for (int j = 0; j < THREAD_N; ++j)
                sums[i][j] = fma(a.re, fragment.b[j / 2].at[j % 2], sums[i][j]);
#pragma unroll
            for (int j = 0; j < THREAD_N; ++j) {
                const Real b = fragment.b[j / 2].at[j % 2];
                sums[i][j] = fma(im, Real(-b.im, b.re), sums[i][j]);
            }
        }
    }

    TWI_DEVICE void end_chunk() {
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
            for (int j = 0; j < THREAD_N; ++j) {
                totals[i][j] += sums[i][j];
                sums[i][j] = 0;
            }
    }

    // Adding zero frees the sums' registers from the alignment of a store.
    TWI_DEVICE Real total(int i, int j) const {
        return SUMS_IN_CHUNKS ? totals[i][j] : sums[i][j] + Real(0);
    }

    template <typename Visit> TWI_DEVICE void for_vectors(Visit visit) const {
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
            for (int j = 0; j < THREAD_N; j += 2)
                visit(i / 2 * 2 * DOWN + i % 2, j * ACROSS,
                      AlignedArray<Real, VECTOR_SIZE>{{total(i, j), total(i, j + 1)}});
    }
};

// Each warp owns WARP_M by WARP_N entries. One product on the tensor cores updates 8 by 8 of them:
// [re C; im C] += [re A, -im A; im A, re A] [re B; im B].
template <int TILE_ROWS, int TILE_COLS, int WARP_M, int WARP_N> struct C128Accumulators {
    using Real = Complex<double>;
    static constexpr int ROWS = TILE_ROWS, COLS = TILE_COLS, DEPTH = 1, STEP_K = 4, VECTOR_SIZE = 1;
    static constexpr int DOWN = ROWS / WARP_M, ACROSS = COLS / WARP_N,
                         THREADS = DOWN * ACROSS * WARP;
    static constexpr bool SUMS_IN_CHUNKS = false;

    struct Fragment {
        Real a[WARP_M / 8], b[WARP_N / 8];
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
    TWI_DEVICE static void read(Fragment &fragment, const Real *a, const Real *b) {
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
            const Real a = fragment.a[i];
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
                visit(8 * i, 4 * j, AlignedArray<Real, VECTOR_SIZE>{{Real(own[0], own[2])}});
            }
    }
};

#endif
