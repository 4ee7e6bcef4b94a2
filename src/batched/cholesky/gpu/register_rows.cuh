// Cholesky of rows held in the registers of a group of lanes, which pass values to each other.
#ifndef TW_BATCHED_CHOLESKY_GPU_REGISTER_ROWS_CUH
#define TW_BATCHED_CHOLESKY_GPU_REGISTER_ROWS_CUH

#include "batched/triangular/gpu/group_substitution.cuh"
#include "tilework_device.cuh"

// Lane g of a group of G holds rows g, g + G, ... in its R slots, and the first COLUMNS columns of
// each. Slot r has columns up to its last lane's diagonal; what lies past a row's own diagonal is
// junk that never reaches a result. So are the first `padding` rows and columns, whose steps are
// skipped: those would be the dearest, so a padded matrix costs little more than an exact one. The
// padding is at least FIRST, and the columns before that take no registers.
template <typename T, int G, int R, int FIRST = 0, int COLUMNS = G * R> struct RegisterRows {
    T entry[R][COLUMNS];
    T inverse[R]; // of the diagonal entries

    // A22 -= l l^H, where l is column k below the diagonal. In a large group, one 16-byte read of l
    // from `buffer` does the work of four shuffles.
    template <bool VIA_SHARED> TWI_DEVICE void update(int k, int lane, T *buffer) {
        constexpr int WIDTH = Vec16<T>::SIZE;
        T *column = buffer + k % 2 * COLUMNS; // two in turn, so that one barrier a step is enough
        if (VIA_SHARED && k + 2 < COLUMNS) {
#pragma unroll
            for (int r = (k + 2) / G; r < R; ++r)
                column[r * G + lane] = entry[r][k];
            __syncwarp();
        }
        Vec16<T> vector;
#pragma unroll
        for (int j = 0; j < COLUMNS; ++j) {
            if (j <= k)
                continue;
            const bool buffered = VIA_SHARED && j > k + 1; // the next column cannot wait for memory
            if (buffered && (j == k + 2 || j % WIDTH == 0))
                vector = vec16(column + j - j % WIDTH);
            const T multiplier =
                buffered ? vector.at[j % WIDTH] : Adjacent<G>::from(entry[j / G][k], j % G);
#pragma unroll
            for (int r = j / G; r < R; ++r)
                entry[r][j] = fma(-entry[r][k], conjugate(multiplier), entry[r][j]);
        }
    }

    // Returns 0, or 1 + the first failed column, counted after the padding. With VIA_SHARED,
    // `buffer` is the group's own shared memory, two columns long.
    template <int MOST_PADDING, bool VIA_SHARED = false>
    TWI_DEVICE int factor(int lane, int padding, T *buffer = nullptr) {
        bool positive = true;
        int good = 0;
        RealOf<T> next_pivot =
            real_part(entry[0][FIRST]); // valid in the lane that holds the pivot's row
#pragma unroll
        for (int k = FIRST; k < COLUMNS; ++k) {
            const int slot = k / G, owner = k % G;
            const int next = k + 1 < COLUMNS ? k + 1 : k;
            if (k < MOST_PADDING && k < padding) {
                next_pivot = real_part(entry[next / G][next]);
                continue;
            }
            const RealOf<T> pivot = Adjacent<G>::from(next_pivot, owner);
            positive = positive && pivot > 0;
            good += positive;
            const auto root = tw::detail::root_of(pivot);
#pragma unroll
            for (int r = slot; r < R; ++r)
                entry[r][k] *= root.inverse;
            // Ahead of the update, since every later step waits for it.
            next_pivot = real_part(
                fma(-entry[next / G][k], conjugate(entry[next / G][k]), entry[next / G][next]));
            update<VIA_SHARED>(k, lane, buffer);
            if (lane == owner) {
                entry[slot][k] = root.value;
                inverse[slot] = root.inverse;
            }
        }
        return positive ? 0 : good + 1;
    }

    // Overwrites b, held like the rows, with the solution of L L^H x = b. Going back, a lane needs
    // columns of L, which it reads from a copy packed by rows.
    TWI_DEVICE void solve(T (&x)[R], const T *packed, int lane, int padding) const {
        substitute_in_group<true, G, FIRST>(
            x, lane, padding, [&](int r, int k) { return entry[r][k]; },
            [&](int r, T y) { return y * inverse[r]; });
        substitute_in_group<false, G, FIRST>(
            x, lane, padding,
            [&](int r, int k) { return conjugate((packed + k * (k + 1) / 2 + lane)[r * G]); },
            [&](int r, T y) { return y * conjugate(inverse[r]); });
    }
};

#endif
