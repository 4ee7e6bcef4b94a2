// A thread's share of a tile of doubles, in registers, and the tensor cores' work on it.
#ifndef TW_CUDA_F64_ACCUMULATORS_CUH
#define TW_CUDA_F64_ACCUMULATORS_CUH

#include "cuda/aligned_array.cuh"
#include "cuda/double_mma.cuh"

// Each warp owns WARP_M by WARP_N entries, and advances k by MMA_K. Where a small tile would have
// few warps, or small ones that wait for shared memory, WARPS_K of them split its k (sliced-K).
template <int TILE_ROWS, int TILE_COLS, int WARP_M, int WARP_N, int MMA_K, int WARPS_K = 1>
struct F64Accumulators {
    using Value = double;
    static constexpr int ROWS = TILE_ROWS, COLS = TILE_COLS, DEPTH = WARPS_K,
                         STEP_K = MMA_K * DEPTH, VECTOR_SIZE = 2;
    static constexpr int DOWN = ROWS / WARP_M, ACROSS = COLS / WARP_N,
                         THREADS = DOWN * ACROSS * DEPTH * WARP;
    static constexpr bool SUMS_IN_CHUNKS = false;

    struct Fragment {
        Vec16<double> a[WARP_M / 16][MMA_K / 4];
        double b[WARP_N / 8][MMA_K / 4];
    };

    const int warp = int(threadIdx.x / WARP), line = int(threadIdx.x % WARP / 4),
              along = int(threadIdx.x % 4), layer = DEPTH > 1 ? warp / (DOWN * ACROSS) : 0;
    const int kk = layer * MMA_K + along, row = warp / ACROSS % DOWN * WARP_M + line,
              col = warp % ACROSS * WARP_N + line, first_col = col - line + 2 * along;
    double sums[WARP_M / 16][WARP_N / 8][4] = {};

    template <typename Left, typename Right>
    TWI_DEVICE static void read(Fragment &fragment, const double *a, const double *b) {
#pragma unroll
        for (int t = 0; t < MMA_K / 4; ++t) {
#pragma unroll
            for (int i = 0; i < WARP_M / 8; ++i)
                fragment.a[i / 2][t].at[i % 2] =
                    a[8 * i * Left::LINE_STRIDE + 4 * t * Left::K_STRIDE];
#pragma unroll
            for (int j = 0; j < WARP_N / 8; ++j)
                fragment.b[j][t] = b[8 * j * Right::LINE_STRIDE + 4 * t * Right::K_STRIDE];
        }
    }

    TWI_DEVICE void add(const Fragment &fragment) {
#pragma unroll
        for (int i = 0; i < WARP_M / 16; ++i)
#pragma unroll
            for (int j = 0; j < WARP_N / 8; ++j)
                multiply_doubles(sums[i][j], fragment.a[i], fragment.b[j]);
    }

    // As for_vectors, but `visit` may change them.
    template <typename Visit> TWI_DEVICE void change_vectors(Visit visit) {
#pragma unroll
        for (int i = 0; i < WARP_M / 8; ++i)
#pragma unroll
            for (int j = 0; j < WARP_N / 8; ++j) {
                double *own = sums[i / 2][j] + i % 2 * 2;
                AlignedArray<double, VECTOR_SIZE> vector = {{own[0], own[1]}};
                visit(8 * i, 8 * j, vector);
                own[0] = vector.at[0], own[1] = vector.at[1];
            }
    }

    template <typename Visit> TWI_DEVICE void for_vectors(Visit visit) const {
#pragma unroll
        for (int i = 0; i < WARP_M / 8; ++i)
#pragma unroll
            for (int j = 0; j < WARP_N / 8; ++j)
                visit(8 * i, 8 * j,
                      AlignedArray<double, VECTOR_SIZE>{
                          {sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]}});
    }
};

#endif
