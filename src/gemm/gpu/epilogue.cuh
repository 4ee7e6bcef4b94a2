// The epilogue through shared memory, for threads whose own entries of C would fill only parts of
// sectors, or are partial sums. Those lie in DEPTH layers, which are added on the way out.
#ifndef TW_GEMM_GPU_EPILOGUE_CUH
#define TW_GEMM_GPU_EPILOGUE_CUH

#include "gemm/gpu/operands.cuh"

template <typename T, int ROWS, int COLS, int DEPTH, int THREADS> struct EpilogueTile {
    static constexpr int PITCH = COLS + sizeof(T), LAYER = ROWS * PITCH;
    static constexpr int BYTES = DEPTH * LAYER * sizeof(T);
    static_assert(THREADS >= ROWS && THREADS >= COLS);

    T *data;

    // Neighbouring threads take neighbours along the inner axis.
    template <int INNER, int INNER_STEP, int OUTER_STEP>
    TWI_DEVICE void write(const Result<T> &c, T *corner, int inners, int outers,
                          int64_t inner_stride, int64_t outer_stride) const {
        constexpr int APART = THREADS / INNER;
        const int inner = int(threadIdx.x % INNER), first = int(threadIdx.x / INNER);
        if (inner >= inners || first >= APART)
            return;
        const T *own = data + inner * INNER_STEP;
        T *entry = corner + inner * inner_stride + first * outer_stride;
        // Each read of C waits for the write before it, so without this they would take turns.
#pragma unroll 1
        for (int outer = first + APART; c.beta != 0 && outer < outers; outer += APART)
            asm volatile("prefetch.global.L1 [%0];"
                         :
                         : "l"(entry + (outer - first) * outer_stride));
#pragma unroll 4
        for (int outer = first; outer < outers; outer += APART) {
            T sum = own[outer * OUTER_STEP];
#pragma unroll
            for (int layer = 1; layer < DEPTH; ++layer)
                sum += own[layer * LAYER + outer * OUTER_STEP];
            c.finish(entry, sum);
            entry = stepped(entry, APART * outer_stride);
        }
    }

    TWI_DEVICE void store(const Result<T> &c, T *corner, int rows, int cols) const {
        if (llabs(c.row_stride) < llabs(c.col_stride) || c.cols == 1)
            write<ROWS, PITCH, 1>(c, corner, rows, cols, c.row_stride, c.col_stride);
        else
            write<COLS, 1, PITCH>(c, corner, cols, rows, c.col_stride, c.row_stride);
    }
};

#endif
