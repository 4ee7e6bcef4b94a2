// Staging for kernels with several matrices per block. Only the lower triangles are kept in shared
// memory, packed row after row, so more matrices are in flight and less is read.
#ifndef TW_BATCHED_STAGE_TRIANGLES_CUH
#define TW_BATCHED_STAGE_TRIANGLES_CUH

#include "batched/operand.cuh"

// COUNT matrices, each of size n <= N in the last rows and columns of a triangle of size N.
template <typename T, int N, int COUNT, int THREADS> struct Triangles {
    // After a triangle comes the value that the other triangle is written with.
    static constexpr int FILLER = N * (N + 1) / 2;
    // An odd multiple of the lanes that share a matrix: then neither their rows nor their columns
    // fall in one bank.
    static constexpr int GROUP = THREADS / COUNT, PITCH = (FILLER / GROUP + 1 | 1) * GROUP;

    T *shared;
    Divisor n;

    static TWI_DEVICE int row_start(int row) { return int(unsigned(row * (row + 1)) / 2); }

    TWI_DEVICE int place_of(int i, int j) const {
        const int padding = N - n.value;
        return j <= i ? row_start(i + padding) + j + padding : FILLER;
    }

    // Neighbouring threads take neighbouring elements, and each takes its element of every matrix.
    template <bool LOWER_ONLY, typename Move>
    TWI_DEVICE void along_matrices(const twi_operand &operand, T *first, int matrices,
                                   Move move) const {
        const bool column_major = is_column_major(operand);
#pragma unroll 1
        for (int index = threadIdx.x; index < n.value * n.value; index += THREADS) {
            const int line = n.divide(index), along = index - line * n.value;
            const int i = column_major ? along : line, j = column_major ? line : along;
            if (LOWER_ONLY && j > i)
                continue;
            T *place = shared + place_of(i, j);
            T *global = first + i * operand.row_stride + j * operand.col_stride;
            if (matrices == COUNT) {
#pragma unroll 16
                for (int m = 0; m < COUNT; ++m, global += operand.batch_stride)
                    move(place + m * PITCH, global);
            } else {
#pragma unroll 1
                for (int m = 0; m < matrices; ++m, global += operand.batch_stride)
                    move(place + m * PITCH, global);
            }
        }
    }

    // Neighbouring threads take neighbouring matrices, and each takes whole rows.
    template <bool LOWER_ONLY, typename Move>
    TWI_DEVICE void across_matrices(const twi_operand &operand, T *first, int matrices,
                                    Move move) const {
        const int m = threadIdx.x % COUNT;
#pragma unroll 1
        for (int i = threadIdx.x / COUNT; i < n.value && m < matrices; i += THREADS / COUNT) {
            T *row = shared + m * PITCH + place_of(i, 0), *filler = shared + m * PITCH + FILLER;
            T *global = first + m * operand.batch_stride + i * operand.row_stride;
#pragma unroll 4
            for (int j = 0; j < (LOWER_ONLY ? i + 1 : n.value); ++j, global += operand.col_stride)
                move(LOWER_ONLY || j <= i ? row + j : filler, global);
        }
    }

    template <bool LOWER_ONLY, typename Move>
    TWI_DEVICE void for_each(const twi_operand &operand, int64_t first, int matrices,
                             Move move) const {
        if (is_interleaved(operand))
            across_matrices<LOWER_ONLY>(operand, matrix_of<T>(operand, first), matrices, move);
        else
            along_matrices<LOWER_ONLY>(operand, matrix_of<T>(operand, first), matrices, move);
    }

    TWI_DEVICE void fetch(const twi_operand &a, int64_t first, int matrices) const {
        for_each<true>(a, first, matrices,
                       [](T *place, const T *global) { copy_async(place, global); });
    }

    TWI_DEVICE void flush(const twi_operand &out, int64_t first, int matrices) const {
        for_each<false>(out, first, matrices, [](const T *place, T *global) { *global = *place; });
    }
};

#endif
