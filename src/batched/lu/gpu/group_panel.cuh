// LU with partial pivoting (getf2) of a panel of C columns in the registers of a group of G lanes,
// R rows to a lane. Everything else waits for this, so it is written for few instructions: a
// pivot's row goes straight to its place in shared memory, the group reads it from there, and what
// stays behind in the registers is ignored.
#ifndef TW_BATCHED_LU_GPU_GROUP_PANEL_CUH
#define TW_BATCHED_LU_GPU_GROUP_PANEL_CUH

#include "batched/lu/gpu/pivot_search.cuh"

template <typename T, int G, int R, int C> struct GroupPanel {
    using Pivot = tw::detail::Pivot<T>;
    // The entries with the pivot travel first, so that the rest of its row overlaps the division. A
    // whole warp has only one row to store, and is faster with all of it at once.
    static constexpr int AT_ONCE = G < WARP ? Vec16<T>::SIZE : C;

    T *corner;
    int pitch;
    PivotKeys<Alternating<G>, R, WARP / G> keys;
    T entry[R][C];

    // Stores columns FIRST to END of the row with that key, as row K.
    template <int K, int FIRST, int END> TWI_DEVICE void store_row(int key) const {
#pragma unroll
        for (int j = FIRST; j < END; j += AT_ONCE)
#pragma unroll
            for (int r = 0; r < R; ++r)
                if (keys.of[r] == key)
                    store_vec16<AT_ONCE>(corner + K * pitch + j, entry[r] + j);
    }

    template <int K> TWI_DEVICE void step() {
        constexpr int FIRST = K - K % AT_ONCE, REST = FIRST + AT_ONCE;
        T candidate[R], above[C];
#pragma unroll
        for (int r = 0; r < R; ++r)
            candidate[r] = entry[r][K];
        Pivot pivot(0);
        // A former pivot row has been subtracted from itself, so it nearly always holds zeros.
        const int pivot_key = keys.find_pivot(candidate, candidate, [&](int key) {
            __syncwarp();
            store_row<K, FIRST, REST>(key);
            __syncwarp();
            load_vec16<AT_ONCE>(corner + K * pitch + FIRST, above + FIRST);
            pivot = Pivot(above[K]);
            store_row<K, REST, C>(key);
            return above[K];
        });
        if constexpr (REST < C) {
            __syncwarp();
            load_vec16<C - REST>(corner + K * pitch + REST, above + REST);
        }
        store_row<K, 0, FIRST>(pivot_key);
#pragma unroll
        for (int r = 0; r < R; ++r) {
            entry[r][K] = pivot.multiplier(candidate[r]);
#pragma unroll
            for (int j = K + 1; j < C; ++j)
                entry[r][j] = fma(-entry[r][K], above[j], entry[r][j]);
        }
        keys.exchange(K, pivot_key, K / G + 1);
    }

    // Takes the steps k that are wanted(k). The rows that remain are then still in the registers.
    template <int K = 0, typename Wanted> TWI_DEVICE void factor(Wanted wanted) {
        if (wanted(K))
            step<K>();
        if constexpr (K + 1 < C)
            factor<K + 1>(wanted);
    }
};

#endif
