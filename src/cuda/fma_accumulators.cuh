// A thread's share of a tile, in registers, and the multiply-adds on it, without the tensor cores.
#ifndef TW_CUDA_FMA_ACCUMULATORS_CUH
#define TW_CUDA_FMA_ACCUMULATORS_CUH

#include "cuda/aligned_array.cuh"
#include "cuda/complex.cuh"

// Each thread owns THREAD_M by THREAD_N entries, in squares of a 16-byte vector's side that are
// spread over the tile. A sign that is known at compile time costs no instruction.
template <typename T, int TILE_ROWS, int TILE_COLS, int THREAD_M, int THREAD_N,
          bool CONJUGATES_A = false>
struct FmaAccumulators {
    using Value = T;
    static constexpr int ROWS = TILE_ROWS, COLS = TILE_COLS, DEPTH = 1, STEP_K = 1,
                         VECTOR_SIZE = Vec16<T>::SIZE;
    static constexpr int DOWN = ROWS / THREAD_M, ACROSS = COLS / THREAD_N, THREADS = DOWN * ACROSS;
    using Vector = AlignedArray<T, VECTOR_SIZE>;

    // Vendors split k finely in skinny products, so one long sum would be less accurate. The
    // largest thread tiles have no registers for totals, and `auto` takes them for small k.
    static constexpr bool SUMS_IN_CHUNKS = THREAD_M * THREAD_N <= (is_complex<T> ? 16 : 64);
    static constexpr int CHUNK_K = is_complex<T> ? 64 : 128;

    struct Fragment {
        T a[THREAD_M], b[THREAD_N];
    };

    // Lanes form squares of 2 by 2, which halves the cycles of a 16-byte read.
    const int row = int(threadIdx.x % 2 + threadIdx.x / (2 * ACROSS) * 2) * VECTOR_SIZE,
              col = int(threadIdx.x / 2 % ACROSS) * VECTOR_SIZE, first_col = col, kk = 0, layer = 0;
    T sums[THREAD_M][THREAD_N] = {}, totals[THREAD_M][THREAD_N] = {};

    template <typename Left, typename Right>
    TWI_DEVICE static void read(Fragment &fragment, const T *a, const T *b) {
#pragma unroll
        for (int i = 0; i < THREAD_M; i += VECTOR_SIZE)
            load_vec16<VECTOR_SIZE>(a + i * DOWN, fragment.a + i);
#pragma unroll
        for (int j = 0; j < THREAD_N; j += VECTOR_SIZE)
            load_vec16<VECTOR_SIZE>(b + j * ACROSS, fragment.b + j);
    }

    // sums += a b^T, in an order in which each product finds an operand in the reuse cache: for
    // real numbers a serpentine, and for complex ones a part of a[i] against all of b.
    TWI_DEVICE void add(const Fragment &fragment) {
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i) {
            const T a = fragment.a[i];
#pragma unroll
            for (int along = 0; along < THREAD_N; ++along) {
                const int j = i % 2 && !is_complex<T> ? THREAD_N - 1 - along : along;
                sums[i][j] = fma(real_part(a), fragment.b[j], sums[i][j]);
            }
            if constexpr (is_complex<T>)
#pragma unroll
                for (int j = 0; j < THREAD_N; ++j)
                    sums[i][j] = fma(CONJUGATES_A ? -a.im : a.im,
                                     T(-fragment.b[j].im, fragment.b[j].re), sums[i][j]);
        }
    }

    // sums -= a b^T, as by minus_product.
    template <bool CONJUGATES> TWI_DEVICE void subtract(const Fragment &fragment) {
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
            for (int j = 0; j < THREAD_N; ++j)
                sums[i][j] = minus_product<CONJUGATES>(sums[i][j], fragment.a[i], fragment.b[j]);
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
    TWI_DEVICE T total(int i, int j) const {
        return SUMS_IN_CHUNKS ? totals[i][j] : sums[i][j] + T(0);
    }

    // Calls visit(rows down, columns across, i, j) on the start of each vector.
    template <typename Visit> TWI_DEVICE static void for_places(Visit visit) {
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
            for (int j = 0; j < THREAD_N; j += VECTOR_SIZE)
                visit((i - i % VECTOR_SIZE) * DOWN + i % VECTOR_SIZE, j * ACROSS, i, j);
    }

    template <typename Visit> TWI_DEVICE void for_vectors(Visit visit) const {
        for_places([&](int down, int across, int i, int j) {
            Vector vector;
#pragma unroll
            for (int e = 0; e < VECTOR_SIZE; ++e)
                vector.at[e] = total(i, j + e);
            visit(down, across, vector);
        });
    }

    // The same on the running sums, which `visit` may change.
    template <typename Visit> TWI_DEVICE void change_vectors(Visit visit) {
        for_places([&](int down, int across, int i, int j) {
            Vector vector;
#pragma unroll
            for (int e = 0; e < VECTOR_SIZE; ++e)
                vector.at[e] = sums[i][j + e];
            visit(down, across, vector);
#pragma unroll
            for (int e = 0; e < VECTOR_SIZE; ++e)
                sums[i][j + e] = vector.at[e];
        });
    }
};

#endif
