// One lower triangle that a whole block works on, and its way in from and out to an operand.
#ifndef TW_BATCHED_TILE_CUH
#define TW_BATCHED_TILE_CUH

#include "batched/operand.cuh"

// Rows come in bands of 8, each as wide as its last row plus one 16-byte piece. So every row starts
// on a piece, and the same piece of a band's rows falls in 8 different banks. The matrix sits in
// the last rows and columns, after `padding` unused ones. ON_CHIP says that it is in shared memory.
template <typename T, bool ON_CHIP> struct Tile {
    using Value = T;
    static constexpr int BAND = 8, WIDTH = Wide<T>::SIZE;

    T *data;
    int size, padding;

    static TWI_ANYWHERE int pitch_of(int row) { return (row | (BAND - 1)) + 1 + WIDTH; }

    static TWI_ANYWHERE auto row_start(int row) {
        const auto band = decltype(index_type())(row >> 3);
        return BAND * band * (4 * band + 4 + WIDTH) + (row & (BAND - 1)) * pitch_of(row);
    }

    static TWI_ANYWHERE auto index_type() {
        if constexpr (ON_CHIP)
            return int{};
        else
            return int64_t{};
    }

    TWI_DEVICE T *row(int i) const { return data + row_start(i); }

    // The first column of the piece in which the matrix starts.
    TWI_DEVICE int first_column() const { return padding & -WIDTH; }

    template <typename U> static TWI_DEVICE void bring(U *place, const U *global) {
        if constexpr (ON_CHIP)
            copy_async(place, global);
        else
            *place = *global;
    }

    // A warp takes 8 lines of the operand by 32 elements at a time, so that addresses only need
    // adding to. Calls visit(place, global, exists, is_lower) for every element of matrix m.
    template <bool LOWER_ONLY, typename Visit>
    TWI_DEVICE void for_each(const twi_operand &operand, int64_t m, Visit visit) const {
        const bool column_major = is_column_major(operand);
        const int64_t line_stride = column_major ? operand.col_stride : operand.row_stride;
        const int64_t along_stride = column_major ? operand.row_stride : operand.col_stride;
        const int lane = threadIdx.x % WARP, lines_apart = blockDim.x / WARP * BAND;
#pragma unroll 1
        for (int band = (padding & -BAND) + warp_index() * BAND; band < size; band += lines_apart) {
            const int start = LOWER_ONLY && column_major ? max(band, padding) : padding;
            const int end = LOWER_ONLY && !column_major ? band + BAND : size;
            const int step = column_major ? 1 : pitch_of(band);
            const unsigned existing = 0xff << max(padding - band, 0); // a bit for each line
            T *first = matrix_of<T>(operand, m) + (band - padding) * line_stride +
                       (start + lane - padding) * along_stride;
#pragma unroll 1
            for (int along = start + lane; along < end; along += WARP, first += WARP * along_stride) {
                const unsigned from_diagonal = 0xff << min(max(along - band + column_major, 0), BAND);
                const unsigned lower = existing & (column_major ? ~from_diagonal : from_diagonal);
                T *place = row(column_major ? along : band) + (column_major ? band : along);
                T *global = first;
#pragma unroll
                for (int line = 0; line < BAND; ++line, place += step, global += line_stride)
                    visit(place, global, existing >> line & 1, lower >> line & 1);
            }
        }
    }

    TWI_DEVICE void fetch(const twi_operand &a, int64_t m) const {
        for_each<true>(a, m, [](T *place, const T *global, bool, bool is_lower) {
            if (is_lower)
                bring(place, global);
        });
        if (padding > 0)
            clear_padding();
    }

    // Work along a row runs over whole pieces and panels, so the padding must add nothing.
    TWI_DEVICE void clear_padding() const {
#pragma unroll 1
        for (int i = threadIdx.x; i < size; i += blockDim.x) {
            T *entries = row(i);
#pragma unroll 1
            for (int j = 0; j < min(first_column(), i + 1); j += WIDTH)
                wide(entries + j) = Wide<T>{};
#pragma unroll
            for (int w = 0; w < WIDTH - 1; ++w)
                if (first_column() + w < min(padding, i + 1))
                    entries[first_column() + w] = 0;
        }
    }

    TWI_DEVICE void fill(T value) const {
        for (auto place = int(threadIdx.x) + index_type(); place < row_start(size); place += blockDim.x)
            data[place] = value;
    }

    // The other triangle is written with `filler`.
    TWI_DEVICE void flush(const twi_operand &out, int64_t m, T filler) const {
        for_each<false>(out, m, [=](const T *place, T *global, bool exists, bool is_lower) {
            const T value = is_lower ? *place : filler;
            if (exists)
                *global = value;
        });
    }
};

#endif
