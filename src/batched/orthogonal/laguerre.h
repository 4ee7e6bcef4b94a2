/* Accurate shifts for the smallest matrices in the compact layout. A group waits for its slowest
 * lane, which with them needs 2 steps for a row and not 4. */
#ifndef TW_BATCHED_ORTHOGONAL_LAGUERRE_H
#define TW_BATCHED_ORTHOGONAL_LAGUERRE_H

#include "batched/orthogonal/arithmetic.h"

/* It goes by the step's number, so that lanes do not affect each other. */
TWI_KERNEL_INLINE bool refines_shifts(int n, int step) {
    return MOST_AT_ONCE > 1 && n <= 4 && step % 2 == 0 && step < 2 * (n - 2);
}

/* Laguerre's next iterate from x towards an eigenvalue of T, or with `of_gram` of B^T B. */
TWI_KERNEL_INLINE number laguerre_iterate(int n, bool of_gram, const number *d, const number *e,
                                          number x) {
    /* det(T - x I), its derivative and half its second one, for the last two leading blocks. */
    number p[3] = {d[0] - x, constant(-1), constant(0)};
    number before[3] = {constant(1), constant(0), constant(0)};
    if (of_gram)
        p[0] = d[0] * d[0] - x;
    for (int i = 1; i < n; ++i) {
        number own = d[i] - x, square = e[i - 1] * e[i - 1];
        if (of_gram) {
            own = d[i] * d[i] + square - x;
            square *= d[i - 1] * d[i - 1];
        }
        const number next[3] = {own * p[0] - square * before[0],
                                own * p[1] - (square * before[1] + p[0]),
                                own * p[2] - (square * before[2] + p[1])};
        for (int k = 0; k < 3; ++k)
            before[k] = p[k], p[k] = next[k];
    }
    const number scaled = constant(n) * p[0], less = constant(n - 1);
    const number square = magnitude(less * (less * p[1] * p[1] - (scaled + scaled) * p[2]));
    return x - scaled * reciprocal(p[1] + with_sign(square * inverse_root(square), p[1]));
}

/* Moves shifts to the eigenvalues or singular values beside them. One that is 0 stays. */
TWI_KERNEL_INLINE void refine_shifts(int count, int pitch, int n, bool of_gram, const number *d,
                                     const number *e, number *shifts) {
    number x[MOST_AT_ONCE];
    for (int q = 0; q < count; ++q) {
        x[q] = shifts[q];
        if (of_gram)
            x[q] *= x[q];
    }
    for (int turn = 0; turn < (TWI_BITS == 32 ? 2 : 3) + of_gram; ++turn)
        for (int q = 0; q < count; ++q)
            x[q] = laguerre_iterate(n, of_gram, d + q * pitch, e + q * pitch, x[q]);
    for (int q = 0; q < count; ++q) {
        if (of_gram)
            x[q] *= inverse_root(x[q]);
        const truth is_usable = is_greater(constant(4 * n), magnitude(x[q])); /* it may be NaN */
        shifts[q] =
            choose(is_usable & is_greater(magnitude(shifts[q]), constant(0)), x[q], shifts[q]);
    }
}

#endif
