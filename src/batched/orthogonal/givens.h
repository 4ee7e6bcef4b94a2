/* Givens rotations, and what the implicit QR iterations on tridiagonal and bidiagonal matrices have
 * in common. Both have the diagonal d and the off-diagonal e, which ends with an extra 0. */
#ifndef TW_BATCHED_ORTHOGONAL_GIVENS_H
#define TW_BATCHED_ORTHOGONAL_GIVENS_H

#include "batched/orthogonal/tile.h"

enum { MOST_STEPS_PER_VALUE = 30 }; /* as in LAPACK; about 2 are usual */

typedef struct __attribute__((aligned(2 * sizeof(number)))) rotation {
    number c, s;
} rotation;

/* The rotation that takes (x, z) to (r, 0). For z = 0 it is exactly the identity, which is how a
 * lane that has converged waits for the others. */
TWI_KERNEL_INLINE rotation make_rotation(number x, number z, number *r) {
    const number square = x * x + z * z, inverse = inverse_root(square);
    const truth skips = is_zero(z) | is_greater(SMALLEST_SQUARE, square);
    const rotation g = {choose(skips, constant(1), x * inverse),
                        choose(skips, constant(0), z * inverse)};
    *r = choose(skips, x, square * inverse);
    return g;
}

/* What has not converged: e[first:last] holds every entry that is not 0, in any lane. */
typedef struct unreduced {
    int first, last;
    number a, b, c; /* d[i], e[i] and d[i + 1] at the lane's last such entry */
    truth remains;
    truth has_tiny_diagonal; /* some d[i] is negligible beside its e[i] */
} unreduced;

/* Sets to 0 each e[i] that is negligible beside its neighbours in d, or NaN. */
TWI_KERNEL_INLINE unreduced deflate(const number *__restrict d, number *__restrict e, int first,
                                    int last) {
    const truth never = is_zero(constant(1));
    unreduced found = {last, 0, constant(0), constant(1), constant(0), never, never};
    TWI_PIPELINED
    for (int i = first; i < last; ++i) {
        const number above = magnitude(d[i]), beside = magnitude(e[i]);
        const truth stays =
            is_greater(beside, EPSILON * (above + magnitude(d[i + 1])) + NEGLIGIBLE);
        e[i] = choose(stays, e[i], constant(0));
        found.a = choose(stays, d[i], found.a);
        found.b = choose(stays, e[i], found.b);
        found.c = choose(stays, d[i + 1], found.c);
        found.remains |= stays;
        found.has_tiny_diagonal |= stays & is_greater(EPSILON * beside + NEGLIGIBLE, above);
        found.first = in_any_lane(stays) && i < found.first ? i : found.first;
        found.last = in_any_lane(stays) ? i + 1 : found.last;
    }
    return found;
}

TWI_KERNEL_INLINE void rotate_vectors(int count, int step, tile a, const rotation *rotations,
                                      int first, int last, int p) {
    vector *left = vectors_of(column_of(a, first)) + p, carried[VECTORS_AT_ONCE];
    TWI_UNROLL
    for (int q = 0; q < count; ++q)
        carried[q] = left[q * step];
    /* The next rotation and its column are loaded before this one's are stored. */
    const int pitch = vector_at(a.pitch);
    rotation coming = rotations[first];
    vector ahead[VECTORS_AT_ONCE];
    TWI_UNROLL
    for (int q = 0; q < count; ++q)
        ahead[q] = left[pitch + q * step];
    TWI_PIPELINED
    for (int j = first; j < last; ++j) {
        const rotation g = coming;
        vector *right = left + pitch;
        if (j + 1 < last)
            coming = rotations[j + 1];
        TWI_UNROLL
        for (int q = 0; q < count; ++q) {
            const vector next = ahead[q];
            if (j + 1 < last)
                ahead[q] = right[pitch + q * step];
            left[q * step] = plus_product(times(next, broadcast(g.s)), carried[q], broadcast(g.c));
            carried[q] = plus_product(times(next, broadcast(g.c)), carried[q], broadcast(-g.s));
        }
        left = right;
    }
    TWI_UNROLL
    for (int q = 0; q < count; ++q)
        left[q * step] = carried[q];
}

/* Applies rotation j to columns j and j + 1, for first <= j < last, as in LAPACK's lasr. A thread
 * owns rows, so no barrier is needed between the rotations, and none follows. */
TWI_KERNEL_INLINE void rotate_columns(thread_group group, tile a, const rotation *rotations,
                                      int first, int last) {
    const int step = group.threads, end = first < last ? vectors_in(a.rows) : 0;
    int p = group.thread;
    TWI_ROLLED
    for (; p + (VECTORS_AT_ONCE - 1) * step < end; p += VECTORS_AT_ONCE * step)
        rotate_vectors(VECTORS_AT_ONCE, step, a, rotations, first, last, p);
    TWI_ROLLED
    for (; VECTORS_AT_ONCE > 1 && p < end; p += step)
        rotate_vectors(1, step, a, rotations, first, last, p);
}

#endif
