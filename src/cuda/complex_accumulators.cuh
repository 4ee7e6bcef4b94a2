// A thread's share of a tile of complex numbers, in registers, and the multiply-adds on it.
#ifndef TW_CUDA_COMPLEX_ACCUMULATORS_CUH
#define TW_CUDA_COMPLEX_ACCUMULATORS_CUH

#include "cuda/aligned_array.cuh"
#include "cuda/complex.cuh"

// Each thread owns THREAD_M by THREAD_N entries, in squares of a 16-byte vector's side that are
// spread over the tile.
template <typename T, int ROWS, int COLS, int THREAD_M, int THREAD_N> struct ComplexAccumulators {
    static constexpr int STEP_K = 1, VECTOR_SIZE = Vec16<T>::SIZE;
    static constexpr int DOWN = ROWS / THREAD_M, ACROSS = COLS / THREAD_N, THREADS = DOWN * ACROSS;

    struct Fragment {
        T a[THREAD_M], b[THREAD_N];
    };

    // Lanes form squares of 2 by 2, which halves the cycles of a 16-byte read.
    const int row = int(threadIdx.x % 2 + threadIdx.x / (2 * ACROSS) * 2) * VECTOR_SIZE,
              col = int(threadIdx.x / 2 % ACROSS) * VECTOR_SIZE, first_col = col, kk = 0;
    T sums[THREAD_M][THREAD_N] = {};

    template <typename Left, typename Right>
    TWI_DEVICE static void read(Fragment &fragment, const T *a, const T *b) {
#pragma unroll
        for (int i = 0; i < THREAD_M; i += VECTOR_SIZE)
            load_vec16<VECTOR_SIZE>(a + i * DOWN, fragment.a + i);
#pragma unroll
        for (int j = 0; j < THREAD_N; j += VECTOR_SIZE)
            load_vec16<VECTOR_SIZE>(b + j * ACROSS, fragment.b + j);
    }

    // sums -= a b^T, as by minus_product.
    template <bool CONJUGATES> TWI_DEVICE void subtract(const Fragment &fragment) {
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
            for (int j = 0; j < THREAD_N; ++j)
                sums[i][j] = minus_product<CONJUGATES>(sums[i][j], fragment.a[i], fragment.b[j]);
    }

    // Calls visit(rows down, columns across, vector) on the sums, which it may change.
    template <typename Visit> TWI_DEVICE void change_vectors(Visit visit) {
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
            for (int j = 0; j < THREAD_N; j += VECTOR_SIZE) {
                AlignedArray<T, VECTOR_SIZE> vector;
#pragma unroll
                for (int e = 0; e < VECTOR_SIZE; ++e)
                    vector.at[e] = sums[i][j + e];
                visit((i - i % VECTOR_SIZE) * DOWN + i % VECTOR_SIZE, j * ACROSS, vector);
#pragma unroll
                for (int e = 0; e < VECTOR_SIZE; ++e)
                    sums[i][j + e] = vector.at[e];
            }
    }
};

#endif
