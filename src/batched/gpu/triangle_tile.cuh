// One lower triangle that a group of warps works on, with its loads and stores.
#ifndef TW_BATCHED_GPU_TRIANGLE_TILE_CUH
#define TW_BATCHED_GPU_TRIANGLE_TILE_CUH

#include "batched/gpu/operand.cuh"

// The warps of a block that share a matrix. All groups of a block reach each barrier together.
struct WarpGroup {
    int warp, warps, lane;

    TWI_DEVICE int thread() const { return warp * WARP + lane; }
    TWI_DEVICE int threads() const { return warps * WARP; }
};

// Rows come in bands of 8, each as wide as its last row plus one 16-byte vector. So every row
// starts on a vector, and the same vector of a band's rows falls in 8 different banks. The matrix
// sits in the last rows and columns, after `padding` < 8 unused ones.
template <typename T> struct Tile {
    using Value = T;
    static constexpr int BAND = 8, WIDTH = Vec16<T>::SIZE;

    T *data;
    int size, padding;

    static TWI_ANYWHERE int pitch_of(int row) { return (row | (BAND - 1)) + 1 + WIDTH; }

    // `top` is a multiple of 8.
    static TWI_ANYWHERE int band_start(int top) { return top * ((top >> 1) + 4 + WIDTH); }

    static TWI_ANYWHERE int row_start(int row) {
        return band_start(row & -BAND) + (row & (BAND - 1)) * pitch_of(row);
    }

    TWI_DEVICE T *row(int i) const { return data + row_start(i); }

    TWI_DEVICE T *band_row(int top, int i) const {
        return data + band_start(top) + i * (top + BAND + WIDTH);
    }

    // The reciprocals of the diagonal entries come after the last row.
    TWI_DEVICE T *inverse() const { return row(size); }

    // These live in the spare vector of the last row, or of the last two if it has one element.
    TWI_DEVICE T &filler() const { return row(size)[-1]; }
    TWI_DEVICE int &status() const {
        return *reinterpret_cast<int *>(WIDTH > 1 ? row(size) - 2 : row(size - 1) - 1);
    }

    // The first column of the vector in which the matrix starts.
    TWI_DEVICE int first_column() const { return padding & -WIDTH; }

    // Calls visit(place, global, is_lower) on lines [from, 8) of a band, at one place along them.
    // `diagonal` is the line on which that place is on the diagonal.
    template <bool COLUMN_MAJOR, typename Visit>
    static TWI_DEVICE void visit_band(T *place, int pitch, T *global, int64_t line_stride, int from,
                                      int diagonal, Visit visit) {
#pragma unroll
        for (int line = 0; line < BAND; ++line) {
            if (line >= from)
                visit(place, global, COLUMN_MAJOR ? line <= diagonal : line >= diagonal);
            place += COLUMN_MAJOR ? 1 : pitch;
            global = stepped(global, line_stride);
        }
    }

    // A warp takes 8 lines of the operand by 32 elements at a time, so addresses are only added to.
    template <bool LOWER_ONLY, bool COLUMN_MAJOR, typename Visit>
    TWI_DEVICE void walk(T *matrix, int64_t line_stride, int64_t along_stride, WarpGroup group,
                         Visit visit) const {
        const int apart = group.warps * BAND;
#pragma unroll 1
        for (int start = padding; start < size; start += WARP) {
            const int along = start + group.lane;
            const int end = LOWER_ONLY && COLUMN_MAJOR ? min(start + WARP, size) : size;
            int band = (LOWER_ONLY && !COLUMN_MAJOR ? start & -BAND : 0) + group.warp * BAND;
            T *global = matrix + (band - padding) * line_stride + (along - padding) * along_stride;
            T *own = COLUMN_MAJOR ? row(along) : data + along;
#pragma unroll 1
            for (; band < end && along < size; band += apart, global += apart * line_stride) {
                T *place = own + (COLUMN_MAJOR ? band : band_start(band));
                if (band == 0)
                    visit_band<COLUMN_MAJOR>(place, pitch_of(0), global, line_stride, padding,
                                             along, visit);
                else if (!LOWER_ONLY &&
                         (COLUMN_MAJOR ? band >= start + WARP : band + BAND <= start))
                    visit_band<false>(place, 0, global, line_stride, 0, BAND, visit);
                else
                    visit_band<COLUMN_MAJOR>(place, band + BAND + WIDTH, global, line_stride, 0,
                                             along - band, visit);
            }
        }
    }

    template <bool LOWER_ONLY, typename Visit>
    TWI_DEVICE void for_each(const twi_operand &operand, int64_t m, WarpGroup group,
                             Visit visit) const {
        T *matrix = matrix_of<T>(operand, m);
        if (is_column_major(operand))
            walk<LOWER_ONLY, true>(matrix, operand.col_stride, operand.row_stride, group, visit);
        else
            walk<LOWER_ONLY, false>(matrix, operand.row_stride, operand.col_stride, group, visit);
    }

    TWI_DEVICE void load(const twi_operand &a, int64_t m, WarpGroup group) const {
        for_each<true>(a, m, group, [](T *place, const T *global, bool is_lower) {
            if (is_lower)
                copy_async(place, global);
        });
    }

    // The upper triangle is never loaded, but it has to be stored: it gets the filler, 0 or NaN.
    TWI_DEVICE void store(const twi_operand &out, int64_t m, WarpGroup group) const {
        const T other = filler();
        for_each<false>(out, m, group, [=](const T *place, T *global, bool is_lower) {
            *global = is_lower ? *place : other;
        });
    }

    // For interleaved operands, where neighbouring threads of the block serve different tiles. This
    // thread is one of `threads` that serve this tile.
    template <bool LOWER_ONLY, typename Move>
    TWI_DEVICE void for_each_interleaved(const twi_operand &operand, int64_t m, int thread,
                                         int threads, Move move) const {
#pragma unroll 1
        for (int i = padding + thread; i < size; i += threads) {
            T *entries = row(i);
            T *global = matrix_of<T>(operand, m) + (i - padding) * operand.row_stride;
#pragma unroll 4
            for (int j = padding; j < (LOWER_ONLY ? i + 1 : size);
                 ++j, global += operand.col_stride)
                move(LOWER_ONLY || j <= i ? entries + j : &filler(), global);
        }
    }

    TWI_DEVICE void load_interleaved(const twi_operand &a, int64_t m, int thread,
                                     int threads) const {
        for_each_interleaved<true>(a, m, thread, threads,
                                   [](T *place, const T *global) { copy_async(place, global); });
    }

    TWI_DEVICE void store_interleaved(const twi_operand &out, int64_t m, int thread,
                                      int threads) const {
        for_each_interleaved<false>(out, m, thread, threads,
                                    [](const T *place, T *global) { *global = *place; });
    }

    // Work along a row runs over whole vectors and panels, so the padding must add nothing.
    TWI_DEVICE void clear_padding(WarpGroup group) const {
#pragma unroll 1
        for (int i = group.thread(); i < size && padding > 0; i += group.threads()) {
            T *entries = row(i);
#pragma unroll
            for (int j = 0; j < BAND - 1; ++j)
                if (j < padding)
                    entries[j] = 0;
        }
    }

    // Makes every entry NaN, in both triangles.
    TWI_DEVICE void fill_with_nan(WarpGroup group) const {
#pragma unroll 1
        for (int i = group.thread(); i < size; i += group.threads())
#pragma unroll 1
            for (int j = 0; j <= i; ++j)
                row(i)[j] = not_a_number<T>();
    }
};

#endif
