// Staging for kernels with several matrices per block, each served by a group of G lanes. A matrix
// of size n <= N sits in the last rows and columns of its size class N in shared memory. It is
// padded to N, so the time per byte rises at the start of each class.
#ifndef TW_BATCHED_GPU_MATRICES_TO_SHARED_CUH
#define TW_BATCHED_GPU_MATRICES_TO_SHARED_CUH

#include "batched/gpu/operand.cuh"

// The lower triangle, row after row, so that more matrices are in flight and less is read.
template <int SIZE, int G> struct Triangle {
    static constexpr int N = SIZE;
    static constexpr bool LOWER = true;
    // After it comes the value that the other triangle is written with.
    static constexpr int FILLER = N * (N + 1) / 2;
    // An odd multiple of the group: then neither its rows nor its columns fall in one bank.
    static constexpr int PITCH = (FILLER / G + 1 | 1) * G;

    static TWI_DEVICE int row_start(int row) { return int(unsigned(row * (row + 1)) / 2); }
    static TWI_DEVICE int place_of(int i, int j) { return j <= i ? row_start(i) + j : FILLER; }
};

// The whole matrix, and then SPARE_BYTES for the kernel. Rows are an odd number of 16-byte vectors
// apart, and groups so far that the same vector of eight neighbouring lanes' rows never collides.
template <typename T, int SIZE, int G, int SPARE_BYTES> struct Square {
    static constexpr int N = SIZE, WIDTH = Vec16<T>::SIZE;
    static constexpr bool LOWER = false;
    static constexpr int ROW = (N / WIDTH | 1) * WIDTH, SPARE = N * ROW;
    static constexpr int SKEW = G == 4 ? 4 : G == 2 ? 2 : 1;
    static constexpr int VECTORS = SPARE / WIDTH + (SPARE_BYTES + 15) / 16;
    static constexpr int PITCH = ((VECTORS + SKEW - 1) / SKEW | 1) * SKEW * WIDTH;
    static_assert(N % WIDTH == 0);

    static TWI_DEVICE int place_of(int i, int j) { return i * ROW + j; }
};

template <typename T, typename Packing, int COUNT, int THREADS> struct Packed : Packing {
    using Packing::N, Packing::PITCH;

    T *shared;
    Divisor n;

    TWI_DEVICE Packed(T *shared, Divisor n) : shared(shared), n(n) {}

    TWI_DEVICE T *entry(int i, int j) const {
        return shared + Packing::place_of(i + N - n.value, j + N - n.value);
    }

    // Dense rows that fill the packing move in whole vectors.
    template <typename Move> TWI_DEVICE void by_vectors(T *first, int matrices, Move move) const {
        constexpr unsigned WIDTH = Vec16<T>::SIZE, ALONG = N / WIDTH, TOTAL = COUNT * N * ALONG;
#pragma unroll
        for (unsigned start = 0; start < TOTAL; start += THREADS) {
            const unsigned vector = start + threadIdx.x, row = vector / ALONG, m = row / N;
            T *place = shared + vector * WIDTH + row * (Packing::place_of(1, 0) - N) +
                       m * (PITCH - Packing::place_of(N, 0));
            if (m < matrices)
                move(&vec16(place), &vec16(first + threadIdx.x * WIDTH + start * WIDTH));
        }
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
            T *place = entry(i, j);
            T *global = first + i * operand.row_stride + j * operand.col_stride;
            const int stride = int(operand.batch_stride); // one instruction then makes an address
            if (matrices == COUNT && stride == operand.batch_stride) {
#pragma unroll 32
                for (int m = 0; m < COUNT; ++m)
                    move(place + m * PITCH, strided_by(global, stride, m));
            } else {
#pragma unroll 1
                for (int m = 0; m < matrices; ++m, global += operand.batch_stride)
                    move(place + m * PITCH, global);
            }
        }
    }

    // Neighbouring threads take neighbouring matrices, and each takes whole rows. An interleaved
    // batch is fastest if its length is a multiple of 16, or else blocks share memory sectors. From
    // about n = 40 a block holds too few matrices to use whole cache lines.
    template <bool LOWER_ONLY, typename Move>
    TWI_DEVICE void across_matrices(const twi_operand &operand, T *first, int matrices,
                                    Move move) const {
        const int m = threadIdx.x % COUNT;
        if (THREADS % COUNT != 0 && threadIdx.x >= THREADS / COUNT * COUNT)
            return;
#pragma unroll 1
        for (int i = threadIdx.x / COUNT; i < n.value && m < matrices; i += THREADS / COUNT) {
            T *row = entry(i, 0) + m * PITCH, *filler = entry(0, 1) + m * PITCH;
            T *global = first + m * operand.batch_stride + i * operand.row_stride;
#pragma unroll 4
            for (int j = 0; j < (LOWER_ONLY ? i + 1 : n.value); ++j, global += operand.col_stride)
                move(!Packing::LOWER || LOWER_ONLY || j <= i ? row + j : filler, global);
        }
    }

    template <bool LOWER_ONLY, typename Move>
    TWI_DEVICE void for_each(const twi_operand &operand, int64_t m, int matrices, Move move) const {
        T *first = matrix_of<T>(operand, m);
        if constexpr (!Packing::LOWER)
            if (n.value == N && operand.batch_stride == N * N && operand.row_stride == N &&
                operand.col_stride == 1 && is_aligned_16(first))
                return by_vectors(first, matrices, move);
        if (is_interleaved(operand))
            across_matrices<LOWER_ONLY>(operand, first, matrices, move);
        else
            along_matrices<LOWER_ONLY>(operand, first, matrices, move);
    }

    TWI_DEVICE void load(const twi_operand &a, int64_t first, int matrices) const {
        for_each<Packing::LOWER>(a, first, matrices,
                                 [](auto *place, auto *global) { copy_async(place, global); });
    }

    TWI_DEVICE void store(const twi_operand &out, int64_t first, int matrices) const {
        for_each<false>(out, first, matrices, [](auto *place, auto *global) { *global = *place; });
    }
};

#endif
