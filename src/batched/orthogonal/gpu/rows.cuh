// A matrix of up to N by N whose rows are dealt out to the registers of LANES neighbouring threads.
// Registers cannot be indexed at run time, so the steps of a reduction share their code in blocks:
// those of the block that starts at FIRST leave out the rows and columns before it.
#ifndef TW_BATCHED_ORTHOGONAL_GPU_ROWS_CUH
#define TW_BATCHED_ORTHOGONAL_GPU_ROWS_CUH

#include "batched/orthogonal/householder.h"

template <int N, int LANES> struct Rows {
    static_assert(N % WIDTH == 0, "a row is read in whole vectors");
    static constexpr int SIZE = N, SHARERS = LANES, ROWS = (N + LANES - 1) / LANES;
    using Column = element[ROWS]; // a thread's entries of one

    int lane;
    element at[ROWS][N];

    TWI_DEVICE int row(int r) const { return lane + LANES * r; }
    TWI_DEVICE bool has(int r) const { return LANES * (r + 1) <= N || row(r) < N; }

    template <typename Entry> TWI_DEVICE void fill(Entry entry) {
#pragma unroll
        for (int j = 0; j < N; ++j)
#pragma unroll
            for (int r = 0; r < ROWS; ++r)
                at[r][j] = entry(row(r), j);
    }

    // The entries for which fits(i, j).
    template <typename Fits> TWI_DEVICE void store(tile a, Fits fits) const {
#pragma unroll
        for (int j = 0; j < N; ++j, a.data += a.pitch)
#pragma unroll
            for (int r = 0; r < ROWS; ++r)
                if (has(r) && fits(row(r), j))
                    a.data[row(r)] = at[r][j];
    }

    template <int FIRST_ROW> TWI_DEVICE void store(const Column &x, element *column) const {
#pragma unroll
        for (int r = FIRST_ROW / LANES; r < ROWS; ++r)
            if (has(r))
                column[row(r)] = x[r];
    }

    // As normalize_tile.
    TWI_DEVICE scaling normalize() {
        int word = 0;
#pragma unroll
        for (int r = 0; r < ROWS; ++r)
#pragma unroll
            for (int j = 0; j < N; ++j)
                word = max(word, tw::detail::magnitude_word(at[r][j]));
        const tw::detail::Scaling<number> powers(greatest_across(LANES, word));
#pragma unroll
        for (int r = 0; r < ROWS; ++r)
#pragma unroll
            for (int j = 0; j < N; ++j)
                at[r][j] *= powers.scale;
        return {powers.unscale, powers.scale * 0};
    }

    // Calls visit(r, j, x[j]) on A[FIRST_ROW:, FIRST:], for an x in shared memory.
    template <int FIRST_ROW, int FIRST, typename Visit>
    TWI_DEVICE void for_each(const element *x, Visit visit) const {
#pragma unroll
        for (int p = FIRST / WIDTH; p < N / WIDTH; ++p) {
            const vector some = vec16(x + p * WIDTH);
#pragma unroll
            for (int j = p * WIDTH; j < (p + 1) * WIDTH; ++j)
#pragma unroll
                for (int r = FIRST_ROW / LANES; r < ROWS; ++r)
                    if (j >= FIRST)
                        visit(r, j, some.at[j % WIDTH]);
        }
    }

    // y = scale A x
    template <int FIRST_ROW, int FIRST>
    TWI_DEVICE void multiply(element scale, const element *x, Column &y) const {
        constexpr int CHAINS = ROWS - FIRST_ROW / LANES > 2 ? 1 : 2; // of sums, to hide latency
        element sums[ROWS][2] = {};
        for_each<FIRST_ROW, FIRST>(x, [&](int r, int j, element x_j) {
            sums[r][j % CHAINS] = fma(at[r][j], x_j, sums[r][j % CHAINS]);
        });
#pragma unroll
        for (int r = FIRST_ROW / LANES; r < ROWS; ++r)
            y[r] = scale * (CHAINS == 1 ? sums[r][0] : sums[r][0] + sums[r][1]);
    }

    // A += y x^H
    template <int FIRST_ROW, int FIRST> TWI_DEVICE void add(const Column &y, const element *x) {
        for_each<FIRST_ROW, FIRST>(
            x, [&](int r, int j, element x_j) { at[r][j] = fma(y[r], conjugate(x_j), at[r][j]); });
    }

    // Copies row k of the block to shared memory, from the lanes that `hold` it.
    template <int FIRST> TWI_DEVICE void share_row(bool holds, int k, element *column) const {
        constexpr int START = FIRST / WIDTH * WIDTH;
        __syncwarp();
        if (holds && lane == (k & (LANES - 1)))
            store_vec16<N - START>(column + START, at[FIRST / LANES] + START);
        __syncwarp();
    }

    // As make_reflector, for the conjugate of a shared row, but H = I if too few rows are left to
    // need one. Each lane also gets its rows of v.
    template <int FIRST>
    TWI_DEVICE reflector find_reflector(bool writes, element *column, int pivot, int rows,
                                        Column &v) const {
        const element alpha = pivot < rows ? conjugate(column[pivot]) : 0;
        element scale;
        number tail = 0;
#pragma unroll
        for (int r = FIRST / LANES; r < ROWS; ++r) {
            v[r] = row(r) > pivot && has(r) ? conjugate(column[row(r)]) : 0;
            tail = plus_square(tail, v[r]);
        }
        const reflector h = reflector_for(alpha, sum_across(LANES, tail), &scale);
#pragma unroll
        for (int r = 0; r < ROWS; ++r)
            v[r] = r < FIRST / LANES ? 0 : row(r) == pivot ? 1 : v[r] * scale;
        __syncwarp();
        if (writes)
            store<0>(v, column);
        __syncwarp();
        return pivot + (SHORTEST_REFLECTOR - 1) < rows ? h : reflector{0, real_part(alpha)};
    }

    // A = A H_first ... H_(end - 1), where column j of the tile is the v of H_j.
    template <int FIRST = 0>
    TWI_DEVICE void reflect(tile reflectors, const element *taus, int first, int end) {
        constexpr int NEXT = FIRST + (N > 32 ? 16 : N > 16 ? 8 : 4);
#pragma unroll 1
        for (int j = max(first, FIRST); j < min(end, NEXT); ++j) {
            Column y;
            multiply<0, FIRST>(-taus[j], column_of(reflectors, j), y);
            if (TWI_COMPLEX) // v is read again, since there are no registers to keep it in
                __syncwarp();
            add<0, FIRST>(y, column_of(reflectors, j));
        }
        if constexpr (NEXT < N)
            reflect<NEXT>(reflectors, taus, first, end);
    }

    // Of columns j and j + 1.
    TWI_DEVICE void rotate(rotation g, int j) {
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
            const element x = at[r][j], y = at[r][j + 1];
            at[r][j] = fma(g.c, x, g.s * y);
            at[r][j + 1] = fma(g.c, y, -g.s * x);
        }
    }
};

#endif
