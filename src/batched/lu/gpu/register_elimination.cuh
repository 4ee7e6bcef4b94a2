// Unblocked, pivoted LU of a whole matrix in the registers of a group of G lanes, R rows to a lane.
#ifndef TW_BATCHED_LU_GPU_REGISTER_ELIMINATION_CUH
#define TW_BATCHED_LU_GPU_REGISTER_ELIMINATION_CUH

#include "batched/lu/gpu/pivot_search.cuh"
#include "batched/triangular/gpu/quads.cuh"

// Takes `next` and its index if it is larger in magnitude. Selects run at half rate and bound the
// search, so the index is set by a multiply-add, with a 0 that the assembler cannot see through.
TWI_DEVICE void keep_larger(float &kept, int &where, float next, int index) {
    asm("{.reg .pred p; .reg .f32 a, b; abs.f32 a, %2; abs.f32 b, %0; setp.gt.f32 p, a, b;"
        "selp.f32 %0, %2, %0, p; @p mad.lo.s32 %1, %1, %3, %4;}"
        : "+f"(kept), "+r"(where)
        : "f"(next), "r"(blockIdx.z), "r"(index));
}

template <typename T> TWI_DEVICE void keep_larger(T &kept, int &where, T next, int index) {
    const bool wins = abs1(next) > abs1(kept);
    kept = wins ? next : kept;
    where = wins ? index : where;
}

template <typename T, int G, int R, int N> struct RegisterLu {
    using Pivot = tw::detail::Pivot<T>;

    PivotKeys<Adjacent<G>, R> keys;
    Quads<T, R, N> held;
    int column[R]; // under complete pivoting, the position of the column numbered like each row

    TWI_DEVICE void load(int r, const T *row, int position, bool real) {
#pragma unroll
        for (int j = 0; j < N; j += QUAD)
            load_vec16<QUAD>(row + j, held.at[j / QUAD][r]);
        keys.start(r, position, real);
        column[r] = position;
    }

    // For after the elimination, which leaves the quads in reversed order.
    TWI_DEVICE void store(int r, T *row) const {
#pragma unroll
        for (int j = 0; j < N; j += QUAD)
            store_vec16<QUAD>(row + j, held.at[(N - QUAD - j) / QUAD][r]);
    }

    // Gives every lane value(r) of the pivot row.
    template <typename Value> TWI_DEVICE auto from_pivot_row(int pivot_key, Value value) const {
        auto offered = value(0);
#pragma unroll
        for (int r = 1; r < R; ++r)
            offered = keys.of[r] == pivot_key ? value(r) : offered;
        return __shfl_sync(ALL_LANES, offered, pivot_key);
    }

    TWI_DEVICE int find_pivot(const T (&candidate)[R], Pivot &pivot) const {
        T remaining[R];
#pragma unroll
        for (int r = 0; r < R; ++r)
            remaining[r] = keys.remains(r) ? candidate[r] : 0;
        return keys.find_pivot(candidate, remaining, [&](int pivot_key) {
            const T value = from_pivot_row(pivot_key, [&](int r) { return candidate[r]; });
            pivot = Pivot(value);
            return value;
        });
    }

    // Calls visit(entries, w, j) on the unfinished columns j after K, which are entries[r][w].
    template <int K, typename Visit> TWI_DEVICE void after(int live, Visit visit) {
        held.template while_live<0>(live, [&](auto &entries, int quad) {
#pragma unroll
            for (int w = 0; w < QUAD; ++w)
                if (quad > 0 || w > K)
                    visit(entries, w, quad * QUAD + w);
        });
    }

    // Swaps the largest remaining entry into column K, and returns the key of its row. `size`
    // starts as that column.
    template <int K> TWI_DEVICE int search_everywhere(int k, int live, T (&size)[R], Pivot &pivot) {
        int where[R];
#pragma unroll
        for (int r = 0; r < R; ++r)
            where[r] = K;
        after<K>(live, [&](auto &entries, int w, int j) {
#pragma unroll
            for (int r = 0; r < R; ++r)
                keep_larger(size[r], where[r], entries[r][w], j);
        });
        const int pivot_key = find_pivot(size, pivot);
        const int chosen = from_pivot_row(pivot_key, [&](int r) { return where[r]; }),
                  q = chosen + k - K;
#pragma unroll
        for (int r = 0; r < R; ++r)
            column[r] = column[r] == k ? q : column[r] == q ? k : column[r];
        // With few groups to a warp, most quads hold no chosen column and can be passed over.
        const unsigned quads = G >= 16 ? __reduce_or_sync(ALL_LANES, 1U << chosen / QUAD) : ~0U;
        held.template while_live<0>(live, [&](auto &entries, int quad) {
            if (!(quads >> quad & 1))
                return;
#pragma unroll
            for (int w = quad > 0 ? 0 : K + 1; w < QUAD; ++w)
#pragma unroll
                for (int r = 0; r < R; ++r)
                    tw::detail::swap_if(quad * QUAD + w == chosen, held.at[0][r][K], entries[r][w]);
        });
        return pivot_key;
    }

    // Step k, whose column is number K of the first of `live` unfinished quads.
    template <int K, bool COMPLETE> TWI_DEVICE void step(int k, int live) {
        auto &first = held.at[0];
        T size[R], multiplier[R];
        Pivot pivot(0);
#pragma unroll
        for (int r = 0; r < R; ++r)
            size[r] = first[r][K];
        const int pivot_key =
            COMPLETE ? search_everywhere<K>(k, live, size, pivot) : find_pivot(size, pivot);
#pragma unroll
        for (int r = 0; r < R; ++r) {
            const bool remains = keys.remains(r) && keys.of[r] != pivot_key;
            multiplier[r] = remains ? pivot.multiplier(first[r][K]) : T(0);
            first[r][K] = remains ? multiplier[r] : first[r][K];
        }
        const auto update = [&](auto &entries, int w, int) {
            const T above = from_pivot_row(pivot_key, [&](int r) { return entries[r][w]; });
#pragma unroll
            for (int r = 0; r < R; ++r)
                entries[r][w] = fma(-multiplier[r], above, entries[r][w]);
        };
        if constexpr (K + 1 < QUAD)
            after<K>(live, update);
        else
            held.retire_first(live, [&](auto &entries, int) {
#pragma unroll
                for (int w = 0; w < QUAD; ++w)
                    update(entries, w, 0);
            });
        keys.exchange(k, pivot_key);
    }

    // Skips the first `padding` steps, which are fewer than 4.
    template <bool COMPLETE, bool UNROLLED> TWI_DEVICE void eliminate(int padding) {
#pragma unroll UNROLLED ? N / QUAD : 1
        for (int k = 0, live = N / QUAD; live > 0; k += QUAD, --live) {
            if (k > 0 || padding == 0)
                step<0, COMPLETE>(k, live);
            if (k > 0 || padding <= 1)
                step<1, COMPLETE>(k + 1, live);
            if (k > 0 || padding <= 2)
                step<2, COMPLETE>(k + 2, live);
            if (live > 1)
                step<3, COMPLETE>(k + 3, live);
        }
    }
};

#endif
