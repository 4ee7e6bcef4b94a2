// The augmented matrix [A | B] that a block works on, with its loads and stores.
#ifndef TW_BATCHED_GPU_SQUARE_TILE_CUH
#define TW_BATCHED_GPU_SQUARE_TILE_CUH

#include <type_traits>

#include "batched/gpu/operand.cuh"

// The threads that work on a tile together: a block, or some of its warps.
struct TileThreads {
    int thread, threads;

    // The shuffle tells the compiler that a warp's lanes agree on it, and so branch together.
    TWI_DEVICE int warp() const { return __shfl_sync(ALL_LANES, thread >> 5, 0); }
    TWI_DEVICE int warps() const { return threads >> 5; }
    TWI_DEVICE int lane() const { return thread & (WARP - 1); }

    // Covers a grid of lines that are `length` long. A thread stays at one place along them, so its
    // addresses only need adding to: it calls visit(along, its first line, the step to its next).
    template <typename Visit> TWI_DEVICE void spread(int length, Visit visit) const {
        // Exact, since a quotient of numbers this small is never within rounding of the half.
        const float inverse = __fdividef(1, float(length));
        const int lines = max(int((threads + 0.5F) * inverse), 1);
        const int line = int((thread + 0.5F) * inverse);
#pragma unroll 1
        for (int along = line < lines ? thread - line * length : length; along < length;
             along += threads)
            visit(along, line, lines);
    }
};

// Some right-hand sides of some systems: `columns` in all, and `each` from every system.
struct ColumnChunk {
    int64_t system, column; // of the first
    int columns;
    Divisor each;
};

// The matrix is padded with zeros to `size`, a multiple of 8, and the right-hand sides follow in
// the same rows. Those are an odd number of 16-byte vectors apart, so the same vector of 8 rows
// falls in 8 different banks. Unless it is IN_SHARED memory, it is never loaded or stored.
template <typename T, bool IN_SHARED = true> struct SquareTile {
    using Value = T;
    using Index = std::conditional_t<IN_SHARED, int, int64_t>;
    using PermIndex = std::conditional_t<IN_SHARED, int16_t, int>; // an entry of a permutation
    static constexpr int BAND = 8, WIDTH = Vec16<T>::SIZE;

    T *data;
    int n, size, pitch;
    TileThreads group;

    static int size_for(int64_t n) { return int(twi_round_up(n, BAND)); }
    static int pitch_for(int64_t n, int64_t columns) {
        return int(twi_divide_up(size_for(n) + columns, WIDTH) | 1) * WIDTH;
    }

    TWI_DEVICE T *row(int i) const { return data + Index(i) * pitch; }

    template <typename U, typename Move>
    TWI_DEVICE void walk(U *matrix, int length, int64_t along_stride, int64_t line_stride,
                         Index along_pitch, Index line_pitch, Move move) const {
        group.spread(length, [&](int along, int line, int step) {
            U *place = reinterpret_cast<U *>(data) + along * along_pitch + line * line_pitch;
            U *global = matrix + along * along_stride + line * line_stride;
#pragma unroll 4
            for (; line < n; line += step, place += step * line_pitch) {
                move(place, global);
                global = stepped(global, step * line_stride);
            }
        });
    }

    template <typename Move>
    TWI_DEVICE void for_each(const twi_operand &operand, int64_t m, Move move) const {
        T *matrix = matrix_of<T>(operand, m);
        const int64_t down = operand.row_stride, across = operand.col_stride;
        if (across == 1 && (n | down) % WIDTH == 0 && is_aligned_16(matrix))
            return walk(&vec16(matrix), n / WIDTH, 1, down / WIDTH, 1, pitch / WIDTH, move);
        const bool by_columns = is_column_major(operand);
        walk(matrix, n, by_columns ? down : across, by_columns ? across : down,
             by_columns ? pitch : 1, by_columns ? 1 : pitch, move);
    }

    TWI_DEVICE void load(const twi_operand &a, int64_t m) const {
        for_each(a, m, [](auto *place, auto *global) { copy_async(place, global); });
        if (n == size)
            return;
#pragma unroll 1
        for (int i = group.thread; i < n; i += group.threads)
#pragma unroll
            for (int j = 1; j < BAND; ++j)
                if (size - j >= n)
                    row(i)[size - j] = 0;
#pragma unroll 1
        for (T *vector = row(n) + group.thread * WIDTH; vector < row(size);
             vector += group.threads * WIDTH)
            vec16(vector) = {};
    }

    TWI_DEVICE void store(const twi_operand &out, int64_t m) const {
        for_each(out, m, [](auto *place, auto *global) { *global = *place; });
    }

    // Calls move(place, global) on a chunk, whose row i is row perm[i] of the operand.
    // Neighbouring threads take whichever entries are closer in the operand.
    template <typename Move>
    TWI_DEVICE void for_chunk(const twi_operand &operand, const ColumnChunk &chunk,
                              const PermIndex *perm, Move move) const {
        T *first = matrix_of<T>(operand, chunk.system) + chunk.column * operand.col_stride;
        const auto column_at = [&](int c) {
            const int system = chunk.each.divide(c);
            return first + system * operand.batch_stride +
                   (c - system * chunk.each.value) * operand.col_stride;
        };
        const auto row_at = [&](int i) { return (perm ? perm[i] : i) * operand.row_stride; };
        const int64_t across = chunk.each.value > 1 ? operand.col_stride : operand.batch_stride;
        if (chunk.columns == 1 || llabs(operand.row_stride) < llabs(across))
            group.spread(n, [&](int i, int c, int step) {
                const int64_t offset = row_at(i);
#pragma unroll 2
                for (; c < chunk.columns; c += step)
                    move(row(i) + size + c, column_at(c) + offset);
            });
        else
            group.spread(chunk.columns, [&](int c, int i, int step) {
                T *column = column_at(c);
#pragma unroll 2
                for (; i < n; i += step)
                    move(row(i) + size + c, column + row_at(i));
            });
    }

    // The chunk comes from the identity if the run inverts.
    TWI_DEVICE void load(const twi_run &run, const ColumnChunk &chunk,
                         const PermIndex *perm) const {
        if (is_complex<T> && twi_conjugates(&run) && !twi_inverts(&run))
            return for_chunk(run.b, chunk, perm,
                             [](T *place, T *global) { *place = conjugate(*global); });
        if (!twi_inverts(&run))
            return for_chunk(run.b, chunk, perm,
                             [](T *place, T *global) { copy_async(place, global); });
        group.spread(chunk.columns, [&](int c, int i, int step) {
            const int unit = int(chunk.column) + c - chunk.each.divide(c) * chunk.each.value;
            for (; i < n; i += step)
                row(i)[size + c] = (perm ? perm[i] : i) == unit;
        });
    }

    TWI_DEVICE void store(const twi_run &run, const ColumnChunk &chunk, const PermIndex *perm,
                          bool failed) const {
        for_chunk(run.out, chunk, perm,
                  [&](T *place, T *global) { *global = solution_for(run, failed, *place); });
    }
};

#endif
