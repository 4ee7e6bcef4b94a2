// Solves L U X = B (getrs) from factors of size N in shared memory, by a group of lanes. Their
// first `padding` rows and columns, at most MOST_PADDING, hold junk that never reaches a result.
#ifndef TW_BATCHED_TRIANGULAR_GPU_GROUP_SOLVE_CUH
#define TW_BATCHED_TRIANGULAR_GPU_GROUP_SOLVE_CUH

#include "batched/gpu/operand.cuh"
#include "batched/triangular/gpu/quads.cuh"
#include "cuda/lane_group.cuh"
#include "tilework_device.cuh"

// Each part is selected, since a branch would keep the steps around it from overlapping.
template <typename T> TWI_DEVICE T fma_if(bool condition, T a, T b, T sum) {
    const T result = fma(a, b, sum);
    if constexpr (is_complex<T>)
        return {condition ? result.re : sum.re, condition ? result.im : sum.im};
    else
        return condition ? result : sum;
}

// A Pivot is made from a diagonal entry, and gives quotients.
template <typename T, typename Lanes, int R, int N, int ROW, int MOST_PADDING,
          typename Pivot = tw::detail::Pivot<T>>
struct GroupSolve {
    static constexpr int G = Lanes::SIZE, WIDTH = Vec16<T>::SIZE;
    static constexpr int IDLE = G * R - N; // lanes without a row in their first slot

    // From here on, whole columns in each lane beat one column at a time.
    static constexpr int FEWEST_WHOLE = 2 + N * R / 16;

    T *factors;
    int lane, padding;

    // The row that a lane has in slot r. It is negative for an idle lane.
    TWI_DEVICE int row_in(int r) const { return r * G + lane - IDLE; }
    TWI_DEVICE const T *row(int r) const { return factors + max(row_in(r), 0) * ROW; }
    TWI_DEVICE T diagonal(int r) const { return row(r)[max(row_in(r), 0)]; }
    TWI_DEVICE bool has_row(int r) const {
        return r * G - IDLE >= MOST_PADDING || row_in(r) >= padding;
    }
    TWI_DEVICE bool is_real(int k) const { return k >= MOST_PADDING || k >= padding; }

    // Calls visit(r, i) on this lane's real rows.
    template <typename Visit> TWI_DEVICE void for_rows(Visit visit) const {
#pragma unroll
        for (int r = 0; r < R; ++r)
            if (has_row(r))
                visit(r, row_in(r));
    }

    // 0, or the 1-based index of the first pivot that is zero or not finite.
    TWI_DEVICE int first_unusable_pivot() const {
        int first = N;
        for_rows([&](int r, int i) {
            first = tw::detail::is_usable_pivot(diagonal(r)) ? first : min(first, i);
        });
        first = Lanes::reduce(first, [](int a, int b) { return min(a, b); });
        return first == N ? 0 : first - padding + 1;
    }

    // Forward or back substitution for one column, whose entries are spread over the lanes like the
    // rows. Each unknown is shuffled to the others as it is found.
    template <bool FORWARD, bool DIVIDES> TWI_DEVICE void substitute(T (&x)[R]) const {
        Vec16<T> vector[R];
#pragma unroll
        for (int turn = 0; turn < R; ++turn) {
            const int slot = FORWARD ? turn : R - 1 - turn;
            const Pivot pivot(diagonal(slot));
#pragma unroll
            for (int at = 0; at < G; ++at) {
                const int owner = FORWARD ? at : G - 1 - at, k = slot * G + owner - IDLE;
                if (k < 0 || k == (FORWARD ? N - 1 : 0))
                    continue;
                const T known = Lanes::from(DIVIDES ? pivot.quotient(x[slot]) : x[slot], owner);
#pragma unroll
                for (int r = FORWARD ? slot : 0; r < (FORWARD ? R : slot + 1); ++r) {
                    if (k % WIDTH == (FORWARD ? 0 : WIDTH - 1))
                        vector[r] = vec16(row(r) + k - k % WIDTH);
                    const bool is_ahead = r != slot || (FORWARD ? lane > owner : lane < owner);
                    x[r] = fma_if(is_real(k) && is_ahead, -vector[r].at[k % WIDTH], known, x[r]);
                }
            }
            if (DIVIDES)
                x[slot] = pivot.quotient(x[slot]);
        }
    }

    TWI_DEVICE void solve_spread(T (&x)[R], bool transposed) const {
        if (transposed) {
            substitute<true, true>(x);
            substitute<false, false>(x);
        } else {
            substitute<true, false>(x);
            substitute<false, true>(x);
        }
    }

    // The same for R whole columns in each lane; all lanes read the same entry of the factors. It
    // needs zeros in the padding of x and of the real rows. Back substitution takes the quads in
    // the reversed order that forward substitution leaves.
    template <bool FORWARD> TWI_DEVICE void substitute(Quads<T, R, N> &x, bool divides) const {
        constexpr int NEXT = FORWARD ? QUAD : -QUAD;
        const auto nth = [](int turn) { return FORWARD ? turn : QUAD - 1 - turn; };
#pragma unroll 1
        for (int top = FORWARD ? 0 : N - QUAD, live = N / QUAD; live > 0; top += NEXT, --live) {
            const T *corner = factors + top * (ROW + 1);
            T known[R][QUAD];
            copy_quad(known, x.at[0]);
            // Subtracts the first `count` unknowns of this quad from row i of another or the same.
            const auto subtract = [&](auto &entries, int quad, int i, int count) {
                T row[QUAD];
                load_vec16<QUAD>(corner + (quad * NEXT + i) * ROW, row);
#pragma unroll
                for (int turn = 0; turn < count; ++turn)
#pragma unroll
                    for (int c = 0; c < R; ++c)
                        entries[c][i] = fma(-row[nth(turn)], known[c][nth(turn)], entries[c][i]);
                return row[i];
            };
#pragma unroll
            for (int turn = 0; turn < QUAD; ++turn) {
                const int i = nth(turn);
                if (FORWARD && i < MOST_PADDING && top + i < padding)
                    continue;
                const Pivot pivot(subtract(known, 0, i, turn));
#pragma unroll
                for (int c = 0; c < R && divides; ++c)
                    known[c][i] = pivot.quotient(known[c][i]);
            }
            copy_quad(x.at[0], known);
            x.retire_first(live, [&](auto &entries, int quad) {
#pragma unroll
                for (int i = 0; i < QUAD; ++i)
                    subtract(entries, quad, i, QUAD);
            });
        }
    }

    // X[cols] = U^-1 L^-1 B[rows] for system m, where rows(i) and cols(i) count positions from the
    // start of the padding. An inverse takes one round, and takes the place of the factors.
    template <typename Rows, typename Cols>
    TWI_DEVICE void solve_together(const twi_run &run, int64_t m, bool exists, bool failed,
                                   bool lower_divides, bool upper_divides, Rows rows,
                                   Cols cols) const {
#pragma unroll
        for (int j = 0; j < MOST_PADDING; ++j)
            for_rows([&](int, int i) {
                if (j < padding)
                    factors[i * ROW + j] = 0;
            });
        __syncwarp();
#pragma unroll 1
        for (int64_t start = 0; start < run.k; start += G * R) {
            const int64_t first = start + lane;
            const int64_t left = exists ? run.k - first : 0;
            Quads<T, R, N> x;
            // Calls visit(entry, c, row) on the real entries of this lane's columns.
            const auto for_entries = [&](auto perm, auto visit) {
#pragma unroll
                for (int i = 0; i < N; ++i) {
                    const int row = perm(i);
#pragma unroll
                    for (int c = 0; c < R; ++c)
                        if (is_real(i))
                            visit(x.at[i / QUAD][c][i % QUAD], c, row);
                }
            };
            x = {};
            const T *b = matrix_of<T>(run.b, m) + first * run.b.col_stride;
            if (twi_inverts(&run))
                for_entries(rows, [&](T &entry, int c, int row) { entry = row == c * G + lane; });
            else
                for_entries(rows, [&](T &entry, int c, int row) {
                    const T *place = b + row * run.b.row_stride + c * G * run.b.col_stride;
                    load_if(c * G < left, entry, place);
                    entry = conjugated_for(run, entry);
                });
#pragma unroll
            for (int c = 0; c < R && failed; ++c) // substitution carries it to every unknown
                x.at[N / QUAD - 1][c][QUAD - 1] = not_a_number<T>();
            substitute<true>(x, lower_divides);
            substitute<false>(x, upper_divides);
            __syncwarp();
            T *inverse = factors + padding * (ROW + 1) + lane;
            T *out = matrix_of<T>(run.out, m) + first * run.out.col_stride;
            if (twi_inverts(&run))
                for_entries(cols, [&](T &entry, int c, int row) {
                    if ((c + 1) * G + MOST_PADDING <= N || c * G < left)
                        inverse[row * ROW + c * G] = conjugated_for(run, entry);
                });
            else
                for_entries(cols, [&](T &entry, int c, int row) {
                    T *place = out + row * run.out.row_stride + c * G * run.out.col_stride;
                    store_if(c * G < left, place, conjugated_for(run, entry));
                });
        }
    }
};

#endif
