// A thread's share of a tile of a c64 product, in registers, and the multiply-adds on it.
#ifndef TW_CUDA_C64_ACCUMULATORS_CUH
#define TW_CUDA_C64_ACCUMULATORS_CUH

#include "cuda/complex_accumulators.cuh"

// A sign that is known at compile time costs no instruction.
template <int TILE_ROWS, int TILE_COLS, int THREAD_M, int THREAD_N, bool CONJUGATES_A>
struct C64Accumulators
    : ComplexAccumulators<Complex<float>, TILE_ROWS, TILE_COLS, THREAD_M, THREAD_N> {
    using Value = Complex<float>;
    using Base = ComplexAccumulators<Value, TILE_ROWS, TILE_COLS, THREAD_M, THREAD_N>;
    using Base::ACROSS, Base::DOWN, Base::VECTOR_SIZE, Base::sums;
    using typename Base::Fragment;
    static constexpr int ROWS = TILE_ROWS, COLS = TILE_COLS, DEPTH = 1;
    static constexpr bool SUMS_IN_CHUNKS = THREAD_M * THREAD_N <= 16; // as in F32Accumulators
    static constexpr int CHUNK_K = 64;

    const int layer = 0;
    Value totals[THREAD_M][THREAD_N] = {};

    // Each part of an entry of A stays in the reuse cache while it meets a row of B.
    TWI_DEVICE void add(const Fragment &fragment) {
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i) {
            const Value a = fragment.a[i];
            const float im = CONJUGATES_A ? -a.im : a.im;
#pragma unroll
            for (int j = 0; j < THREAD_N; ++j)
                sums[i][j] = fma(a.re, fragment.b[j], sums[i][j]);
#pragma unroll
            for (int j = 0; j < THREAD_N; ++j) {
                const Value b = fragment.b[j];
                sums[i][j] = fma(im, Value(-b.im, b.re), sums[i][j]);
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
    TWI_DEVICE Value total(int i, int j) const {
        return SUMS_IN_CHUNKS ? totals[i][j] : sums[i][j] + Value(0);
    }

    template <typename Visit> TWI_DEVICE void for_vectors(Visit visit) const {
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
            for (int j = 0; j < THREAD_N; j += 2)
                visit(i / 2 * 2 * DOWN + i % 2, j * ACROSS,
                      AlignedArray<Value, VECTOR_SIZE>{{total(i, j), total(i, j + 1)}});
    }
};

#endif
