// A thread's share of a tile of floats, in registers, and the multiply-adds on it.
#ifndef TW_CUDA_F32_ACCUMULATORS_CUH
#define TW_CUDA_F32_ACCUMULATORS_CUH

#include "cuda/aligned_array.cuh"

// Each thread owns THREAD_M by THREAD_N entries, in 4 by 4 blocks that are spread over the tile.
template <int TILE_ROWS, int TILE_COLS, int THREAD_M, int THREAD_N> struct F32Accumulators {
    using Value = float;
    static constexpr int ROWS = TILE_ROWS, COLS = TILE_COLS, DEPTH = 1, STEP_K = 1, VECTOR_SIZE = 4;
    static constexpr int DOWN = ROWS / THREAD_M, ACROSS = COLS / THREAD_N, THREADS = DOWN * ACROSS;
    // Vendors split k finely in skinny products, so one long sum would be less accurate. The
    // largest thread tile has no registers for totals, and `auto` takes it for small k.
    static constexpr bool SUMS_IN_CHUNKS = THREAD_M * THREAD_N <= 64;
    static constexpr int CHUNK_K = 128;

    struct Fragment {
        Vec16<float> a[THREAD_M / 4], b[THREAD_N / 4];
    };

    // Lanes form squares of 2 by 2, which halves the cycles of a 16-byte read.
    const int row = int(threadIdx.x % 2 + threadIdx.x / (2 * ACROSS) * 2) * 4,
              col = int(threadIdx.x / 2 % ACROSS) * 4, first_col = col, kk = 0, layer = 0;
    float sums[THREAD_M][THREAD_N] = {}, totals[THREAD_M][THREAD_N] = {};

    template <typename Left, typename Right>
    TWI_DEVICE static void read(Fragment &fragment, const float *a, const float *b) {
#pragma unroll
        for (int i = 0; i < THREAD_M / 4; ++i)
            fragment.a[i] = vec16(a + i * 4 * DOWN);
#pragma unroll
        for (int j = 0; j < THREAD_N / 4; ++j)
            fragment.b[j] = vec16(b + j * 4 * ACROSS);
    }

    // sums += a b^T, in serpentine order, so that each product finds an operand in the reuse cache.
    TWI_DEVICE void add(const Fragment &fragment) {
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
            for (int along = 0; along < THREAD_N; ++along) {
                const int j = i % 2 ? THREAD_N - 1 - along : along;
                sums[i][j] =
                    fmaf(fragment.a[i / 4].at[i % 4], fragment.b[j / 4].at[j % 4], sums[i][j]);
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

    // Sums that were stored as they are would need aligned registers, in the same banks as B's
    // entries, which slows the multiply-adds by 5%. Adding zero frees them.
    TWI_DEVICE float total(int i, int j) const {
        return SUMS_IN_CHUNKS ? totals[i][j] : sums[i][j] + 0.0F;
    }

    // As for_vectors, on the running sums, which `visit` may change.
    template <typename Visit> TWI_DEVICE void change_vectors(Visit visit) {
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
            for (int j = 0; j < THREAD_N; j += 4) {
                float *own = sums[i] + j;
                AlignedArray<float, VECTOR_SIZE> vector = {{own[0], own[1], own[2], own[3]}};
                visit(i / 4 * 4 * DOWN + i % 4, j * ACROSS, vector);
#pragma unroll
                for (int e = 0; e < VECTOR_SIZE; ++e)
                    own[e] = vector.at[e];
            }
    }

    template <typename Visit> TWI_DEVICE void for_vectors(Visit visit) const {
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
            for (int j = 0; j < THREAD_N; j += 4)
                visit(i / 4 * 4 * DOWN + i % 4, j * ACROSS,
                      AlignedArray<float, VECTOR_SIZE>{
                          {total(i, j), total(i, j + 1), total(i, j + 2), total(i, j + 3)}});
    }
};

#endif
