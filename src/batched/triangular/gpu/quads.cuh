// Arrays in registers, in quads of 4 entries, that a loop can work through. Register indices must
// be constants, and an unrolled elimination outgrows the instruction cache. So the loop always
// works on the first four entries, and each pass moves the unfinished ones forward, for free, as it
// updates them.
#ifndef TW_BATCHED_TRIANGULAR_GPU_QUADS_CUH
#define TW_BATCHED_TRIANGULAR_GPU_QUADS_CUH

#include "cuda/complex.cuh"
#include "cuda/kernel.cuh"

constexpr int QUAD = 4;

template <typename T, int R> TWI_DEVICE void copy_quad(T (&to)[R][QUAD], const T (&from)[R][QUAD]) {
#pragma unroll
    for (int e = 0; e < R * QUAD; ++e)
        to[e / QUAD][e % QUAD] = from[e / QUAD][e % QUAD];
}

TWI_DEVICE float pinned(float value) {
    asm volatile("mov.f32 %0, %0;" : "+f"(value));
    return value;
}

TWI_DEVICE double pinned(double value) {
    asm volatile("mov.f64 %0, %0;" : "+d"(value));
    return value;
}

template <typename T> TWI_DEVICE Complex<T> pinned(Complex<T> value) {
    return {pinned(value.re), pinned(value.im)};
}

// R arrays of length N. The first `live` quads are unfinished, and the finished ones follow them,
// latest first. So after the last pass the quads are in reversed order.
template <typename T, int R, int N> struct Quads {
    T at[N / QUAD][R][QUAD];

    // Calls visit(entries, quad) on the unfinished quads from Q on.
    template <int Q, typename Visit> TWI_DEVICE void while_live(int live, Visit visit) {
        visit(at[Q], Q);
        if constexpr (Q + 1 < N / QUAD)
            if (Q + 1 < live)
                while_live<Q + 1>(live, visit);
    }

    // The same from the second quad on, after which the first is finished.
    template <typename Visit> TWI_DEVICE void retire_first(int live, Visit visit) {
        T finished[R][QUAD];
        copy_quad(finished, at[0]);
        if constexpr (N > QUAD)
            if (live > 1)
                while_live<1>(live, [&](auto &entries, int quad) {
                    T moved[R][QUAD];
                    copy_quad(moved, entries);
                    visit(moved, quad);
                    copy_quad(at[quad - 1], moved);
                });
        place<0, N / QUAD>(live - 1, finished);
    }

    // Copies to quad number `where`, of [FIRST, END). The moves are volatile so that the compiler
    // branches to one place instead of selecting at all of them.
    template <int FIRST, int END> TWI_DEVICE void place(int where, const T (&from)[R][QUAD]) {
        constexpr int MIDDLE = (FIRST + END) / 2;
        if constexpr (FIRST + 1 < END) {
            if (where < MIDDLE)
                place<FIRST, MIDDLE>(where, from);
            else
                place<MIDDLE, END>(where, from);
        } else {
#pragma unroll
            for (int e = 0; e < R * QUAD; ++e)
                at[FIRST][e / QUAD][e % QUAD] = pinned(from[e / QUAD][e % QUAD]);
        }
    }
};

#endif
