// The row-interleaved layout, for a warp whose alternating groups of G lanes serve a matrix each.
// Row i of all the matrices lies together, so a bank depends on the matrix and hardly on the row,
// and rows can be read in any order. A matrix of size n in (N - 4, N] is at the bottom right.
#ifndef TW_BATCHED_GPU_ROW_INTERLEAVED_CUH
#define TW_BATCHED_GPU_ROW_INTERLEAVED_CUH

#include "batched/gpu/matrices_to_shared.cuh"

// A line is one row of one matrix, and an odd number of 16-byte vectors long. Line i * COUNT + m is
// row i of matrix m, so neighbouring lanes start with neighbouring lines.
template <typename T, int SIZE, int G> struct RowInterleavedLayout {
    static constexpr int N = SIZE, COUNT = WARP / G, WIDTH = Vec16<T>::SIZE;
    static constexpr bool LOWER = false;
    static constexpr int PITCH = (N / WIDTH | 1) * WIDTH, ROW = COUNT * PITCH;

    static TWI_DEVICE int place_of(int i, int j) { return i * ROW + j; }
};

template <typename T, int N, int G>
struct RowInterleaved : Packed<T, RowInterleavedLayout<T, N, G>, WARP / G, WARP> {
    using Base = Packed<T, RowInterleavedLayout<T, N, G>, WARP / G, WARP>;
    using Base::Base, Base::COUNT, Base::WIDTH, Base::PITCH, Base::ROW, Base::shared, Base::n;

    template <typename Move> TWI_DEVICE void dense_vectors(T *first, Move move) const {
        constexpr unsigned ALONG = N / WIDTH, EACH = N * ALONG;
#pragma unroll
        for (unsigned start = 0; start < EACH; start += WARP) {
            const unsigned vector = start + threadIdx.x;
            T *place = shared + vector / ALONG * (ROW - N) + vector * WIDTH;
            if (start + WARP <= EACH || vector < EACH)
#pragma unroll
                for (int m = 0; m < COUNT; ++m)
                    move(&vec16(place + m * PITCH),
                         &vec16(first + threadIdx.x * WIDTH + start * WIDTH + m * N * N));
        }
    }

    // Unrolled, so that every copy is a constant away from one of a few addresses.
    template <typename Move> TWI_DEVICE void dense_elements(T *first, Move move) const {
        constexpr int SMALLEST = N - 3;
        const int size = n.value * n.value;
        T *own = Base::entry(0, 0) + threadIdx.x, *globals[COUNT] = {first + threadIdx.x};
#pragma unroll
        for (int m = 1; m < COUNT; ++m)
            globals[m] = stepped(globals[m - 1], size);
#pragma unroll
        for (int start = 0; start < N * N; start += WARP) {
            const int index = start + threadIdx.x;
            T *place = own + n.divide(index) * (ROW - n.value) + start;
            if (start + WARP <= SMALLEST * SMALLEST || index < size)
#pragma unroll
                for (int m = 0; m < COUNT; ++m)
                    move(place + m * PITCH, globals[m] + start);
        }
    }

    template <typename Move>
    TWI_DEVICE void for_each(const twi_operand &operand, int64_t m, int matrices, Move move) const {
        T *first = matrix_of<T>(operand, m);
        if (matrices == COUNT && operand.col_stride == 1 && operand.row_stride == n.value &&
            operand.batch_stride == n.value * n.value)
            return n.value == N && is_aligned_16(first) ? dense_vectors(first, move)
                                                        : dense_elements(first, move);
        if (is_interleaved(operand))
            Base::template across_matrices<false>(operand, first, matrices, move);
        else
            Base::template along_matrices<false>(operand, first, matrices, move);
    }

    // Down a column a whole warp would meet in one bank, so such a matrix moves as its transpose.
    static TWI_ANYWHERE bool moves_transposed(const twi_operand &operand) {
        return is_column_major(operand) && !is_interleaved(operand);
    }

    static TWI_DEVICE twi_operand by_rows(const twi_operand &operand) {
        return moves_transposed(operand) ? twi_transposed(operand) : operand;
    }

    // In place: a member of the group exchanges a square of 4 with its mirror image. Pairs are
    // numbered along wrapped diagonals. Where two members share a cycle of shared memory, their
    // squares are half of its banks apart. It ends with a barrier.
    TWI_DEVICE void transpose(int own, int member) const {
        constexpr unsigned SIDE = 4, SQUARES = N / SIDE, APART = COUNT == 4 ? WIDTH : 1;
#pragma unroll 1
        for (unsigned pair = member; pair < SQUARES * (SQUARES + 1) / 2; pair += G) {
            const unsigned diagonal = pair / SQUARES, along = pair % SQUARES;
            const bool is_spread =
                along < SQUARES / (2 * APART) * 2 * APART && 2 * diagonal < SQUARES;
            const unsigned i =
                is_spread ? (along & -(2 * APART)) + along / 2 % APART + along % 2 * APART : along;
            const unsigned j = (i + diagonal) % SQUARES;
            T *const places[] = {shared + own * PITCH + SIDE * (i * ROW + j),
                                 shared + own * PITCH + SIDE * (j * ROW + i)};
            T squares[2][SIDE][SIDE];
#pragma unroll
            for (int e = 0; e < 2 * SIDE; ++e)
                load_vec16<SIDE>(places[e / SIDE] + e % SIDE * ROW, squares[e / SIDE][e % SIDE]);
#pragma unroll
            for (int e = 0; e < 2 * SIDE; ++e) {
                T column[SIDE];
#pragma unroll
                for (int w = 0; w < SIDE; ++w)
                    column[w] = squares[1 - e / SIDE][w][e % SIDE];
                store_vec16<SIDE>(places[e / SIDE] + e % SIDE * ROW, column);
            }
        }
        __syncwarp();
    }

    TWI_DEVICE void load(const twi_operand &a, int64_t first, int matrices) const {
        for_each(by_rows(a), first, matrices,
                 [](auto *place, auto *global) { copy_lines_async(place, global); });
    }

    TWI_DEVICE void store(const twi_operand &out, int64_t first, int matrices) const {
        for_each(by_rows(out), first, matrices,
                 [](auto *place, auto *global) { *global = *place; });
    }
};

#endif
