// The QR iteration with the vectors' rows in registers, and d and e in shared memory. Every lane
// works out every rotation of its matrix, which is quicker than waiting for one lane to.
#ifndef TW_BATCHED_ORTHOGONAL_GPU_ITERATION_CUH
#define TW_BATCHED_ORTHOGONAL_GPU_ITERATION_CUH

#include <type_traits>

#include "batched/orthogonal/decompose.h"
#include "batched/orthogonal/gpu/rows.cuh"

// What the lanes of a matrix share. Side 0 has the left vectors, and side 1 the right ones.
struct SharedArrays {
    const storage &s;
    number *memory;
    int side;
    bool is_leader;
};

// Bit i of `stays` says that e[i] is not negligible; those that are need not be 0. Bit i of
// `has_tiny_diagonal` says that d[i] is negligible against e[i].
template <int N> struct Deflation {
    using Mask = std::conditional_t<(N > 32), uint64_t, uint32_t>;
    Mask stays = ~Mask(0), has_tiny_diagonal = 0;

    static TWI_DEVICE int length_of(Mask x) { return N > 32 ? 64 - __clzll(x) : 32 - __clz(x); }
    static TWI_DEVICE Mask bits_below(int i) { return (Mask(1) << i) - 1; }

    TWI_DEVICE void test(int i, number above, number e, number below) {
        if (!is_unreduced(above, e, below))
            stays &= ~(Mask(1) << i);
        if (is_bidiagonal() && is_tiny_diagonal(above, e))
            has_tiny_diagonal |= Mask(1) << i;
    }
};

// A step tests whether the warp has finished only after each pair of rotations.
constexpr int PAIR = 2;

struct alignas(PAIR * sizeof(number)) Pair {
    number at[PAIR];
};

// One QR step on the rows from left.first to left.last, where e[left.last] is 0. So that nothing
// branches, the other rows meet rotations that are exactly the identity.
template <bool VECTORS, int N, int LANES>
TWI_DEVICE void chase(Rows<N, LANES> &q, const SharedArrays &shared, const unreduced &left,
                      Deflation<N> &deflation) {
    number *d = shared.memory + shared.s.d, *e = shared.memory + shared.s.e, r;
    Pair *d_pairs = reinterpret_cast<Pair *>(d), *e_pairs = reinterpret_cast<Pair *>(e);
    bulge at = start_bulge(d[left.first], e[left.first], shift_for(left));
    const rotation opening = make_rotation(at.x, at.z, &r);
    const int n = min(shared.s.a.cols, N), first = left.remains ? left.first : -1;
    const auto waiting = [&](int i) { return i == first ? opening : rotation{1, 0}; };
    Pair old_d[2] = {d_pairs[0]}, old_e[2] = {e_pairs[0]};
    rotation g = waiting(0);
    at.a = old_d[0].at[0], at.b = old_e[0].at[0];
    constexpr int COPIES = VECTORS ? N : 1;
#pragma unroll COPIES
    for (int start = 0; start < N; start += PAIR) {
        const bool goes_on = __any_sync(ALL_LANES, left.last > start + PAIR);
        if (start + PAIR < n)
            old_d[1] = d_pairs[start / PAIR + 1], old_e[1] = e_pairs[start / PAIR + 1];
        Pair new_d, new_e;
#pragma unroll
        for (int w = 0; w < PAIR; ++w) {
            const int i = start + w, which = (w + 1) / PAIR, place = (w + 1) % PAIR;
            if (VECTORS && i == N - 1) {
                new_d.at[w] = at.a, new_e.at[w] = 0;
                break;
            }
            const rotation of_rows =
                move_bulge(&at, &g, old_d[which].at[place], old_e[which].at[place], &new_d.at[w]);
            if (VECTORS)
                q.rotate(shared.side ? g : of_rows, i);
            const rotation otherwise = waiting(i + 1);
            g = make_rotation_or(&otherwise, at.x, at.z, &new_e.at[w]);
            deflation.test(i, new_d.at[w], new_e.at[w], at.a);
        }
        __syncwarp();
        if (shared.is_leader)
            d_pairs[start / PAIR] = new_d, e_pairs[start / PAIR] = new_e;
        if (!goes_on) {
            if (shared.is_leader && start + PAIR < n)
                d[start + PAIR] = at.a;
            break;
        }
        old_d[0] = old_d[1], old_e[0] = old_e[1];
    }
}

// Makes steps on the last unreduced block until none is left. Returns whether one `remains`.
template <bool VECTORS, int N, int LANES>
TWI_DEVICE bool iterate(Rows<N, LANES> &q, const SharedArrays &shared) {
    const int n = shared.s.a.cols;
    number *d = shared.memory + shared.s.d, *e = shared.memory + shared.s.e;
    Deflation<N> deflation = {Deflation<N>::bits_below(n - 1)};
#pragma unroll 2
    for (int i = 0; i < n - 1; ++i)
        deflation.test(i, d[i], e[i], d[i + 1]);
    if (shared.is_leader)
        e[n - 1] = 0;
    if (shared.is_leader && n % PAIR)
        d[n] = e[n] = 0;
    __syncwarp();
#pragma unroll 1
    for (int steps = 0;
         steps < MOST_STEPS_PER_VALUE * n && __any_sync(ALL_LANES, deflation.stays != 0); ++steps) {
        const int last = deflation.length_of(deflation.stays), above = max(last - 1, 0);
        const int first = deflation.length_of(deflation.bits_below(last) & ~deflation.stays);
        const auto active = deflation.bits_below(last) & ~deflation.bits_below(first);
        if (shared.is_leader)
            e[last] = 0;
        __syncwarp();
        const unreduced left = {first,
                                last,
                                d[above],
                                e[above],
                                d[last],
                                last > 0,
                                (deflation.has_tiny_diagonal & active) != 0};
        deflation.has_tiny_diagonal = 0;
        chase<VECTORS>(q, shared, left, deflation);
    }
    return deflation.stays != 0;
}

#endif
