// Staging for kernels with several matrices per block. Only the lower triangles are kept in shared
// memory, packed row after row, so more matrices are in flight and less is read.
#ifndef TW_BATCHED_STAGE_TRIANGLES_CUH
#define TW_BATCHED_STAGE_TRIANGLES_CUH

#include "batched/operand.cuh"

// How the threads of a block share out one operand so that their accesses coalesce.
struct SquareWalk {
    Divisor n, area;
    bool column_major, dense;
    int log_across; // 2^log_across neighbouring threads take neighbouring matrices

    static SquareWalk of(const twi_operand &operand, int64_t n, int matrices) {
        return {Divisor::of(n), Divisor::of(n * n), is_column_major(operand), twi_is_dense(&operand, n),
                is_interleaved(operand) ? __builtin_ctz(matrices) : 0};
    }

    // The row and column of a matrix's element number `index` in memory order.
    TWI_DEVICE void locate(int index, int &i, int &j) const {
        const int line = n.divide(index), along = index - line * n.value;
        i = column_major ? along : line;
        j = column_major ? line : along;
    }
};

// A matrix of size n <= N sits in the last rows and columns of a triangle of size N.
template <typename T, int N> struct Triangles {
    // After the triangle comes the value that the other triangle is written with.
    static constexpr int FILLER = N * (N + 1) / 2;
    static constexpr int PITCH = (FILLER + 1) | 1;

    T *shared;
    int padding; // N - n

    static TWI_DEVICE int row_start(int row) { return int(unsigned(row * (row + 1)) / 2); }

    TWI_DEVICE int place_of(int i, int j) const {
        return j <= i ? row_start(i + padding) + j + padding : FILLER;
    }

    // Each element's place is worked out once and used for every matrix.
    template <bool LOWER_ONLY, typename Move>
    TWI_DEVICE void for_each(const twi_operand &operand, const SquareWalk &walk, int64_t first,
                             int matrices, Move move) const {
        const int across = 1 << walk.log_across, own = threadIdx.x & (across - 1);
        const int64_t step = across * operand.batch_stride;
        for (int index = threadIdx.x >> walk.log_across; index < walk.area.value;
             index += blockDim.x >> walk.log_across) {
            int i, j;
            walk.locate(index, i, j);
            if (LOWER_ONLY && j > i)
                continue;
            T *place = shared + own * PITCH + place_of(i, j);
            T *global = matrix_of<T>(operand, first + own) + i * operand.row_stride +
                        j * operand.col_stride;
            if (across == 1 && matrices % 4 == 0) {
#pragma unroll 1
                for (int m = 0; m < matrices; m += 4, place += 4 * PITCH)
#pragma unroll
                    for (int u = 0; u < 4; ++u, global += step)
                        move(place + u * PITCH, global);
            } else {
#pragma unroll 1
                for (int m = own; m < matrices; m += across, place += across * PITCH, global += step)
                    move(place, global);
            }
        }
    }

    TWI_DEVICE void fetch(const twi_operand &a, const SquareWalk &walk, int64_t first,
                          int matrices) const {
        for_each<true>(a, walk, first, matrices,
                       [](T *place, const T *global) { copy_async(place, global); });
    }

    TWI_DEVICE void flush(const twi_operand &out, const SquareWalk &walk, int64_t first,
                          int matrices) const {
        if (!walk.dense) {
            for_each<false>(out, walk, first, matrices,
                            [](const T *place, T *global) { *global = *place; });
            return;
        }
        // Straight through, so that every store fills whole sectors whatever n is.
        T *global = matrix_of<T>(out, first);
#pragma unroll 4
        for (int index = threadIdx.x; index < matrices * walk.area.value; index += blockDim.x) {
            const int m = walk.area.divide(index);
            int i, j;
            walk.locate(index - m * walk.area.value, i, j);
            global[index] = shared[m * PITCH + place_of(i, j)];
        }
    }
};

#endif
