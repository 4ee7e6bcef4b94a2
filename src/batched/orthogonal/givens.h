/* Givens rotations, and what the implicit QR iterations on tridiagonal and bidiagonal matrices have
 * in common. Both have the diagonal d and the off-diagonal e, which ends with an extra 0. */
#ifndef TW_BATCHED_ORTHOGONAL_GIVENS_H
#define TW_BATCHED_ORTHOGONAL_GIVENS_H

#include "batched/orthogonal/tile.h"

enum { MOST_STEPS_PER_VALUE = 30 }; /* as in LAPACK; about 2 are usual */

typedef struct __attribute__((aligned(2 * sizeof(number)))) rotation {
    number c, s;
} rotation;

/* The rotation that takes (x, z) to (r, 0), or `otherwise` if z is 0 or both are far too small. */
TWI_KERNEL_INLINE rotation make_rotation_or(const rotation *otherwise, number x, number z,
                                            number *r) {
    const number square = x * x + z * z, inverse = inverse_root(square);
    truth skips = is_zero(z);
    skips |= is_greater(SMALLEST_SQUARE, square);
    const rotation g = {choose(skips, otherwise->c, x * inverse),
                        choose(skips, otherwise->s, z * inverse)};
    *r = choose(skips, x, square * inverse);
    return g;
}

/* z = 0 gives exactly the identity, which is how a matrix that has converged waits for others. */
TWI_KERNEL_INLINE rotation make_rotation(number x, number z, number *r) {
    const rotation identity = {constant(1), constant(0)};
    return make_rotation_or(&identity, x, z, r);
}

/* The rows from `first` to `last` that the next step works on; `last` is 0 if none remain. They are
 * the last block with no zero in e. In the compact layout they span every block of every lane, and
 * a step starts again after each zero. */
typedef struct unreduced {
    int first, last;
    number a, b, c; /* d[i], e[i] and d[i + 1] at the last e[i] that is not 0 */
    truth remains;
    truth has_tiny_diagonal; /* some d[i] is negligible beside its e[i] */
} unreduced;

/* Whether e is neither NaN nor negligible beside its neighbours on the diagonal. */
TWI_KERNEL_INLINE truth is_unreduced(number above, number e, number below) {
    return is_greater(magnitude(e), EPSILON * (magnitude(above) + magnitude(below)) + NEGLIGIBLE);
}

/* Sets e[i] to 0 unless it is unreduced, and says if it stays. */
TWI_KERNEL_INLINE truth deflate_entry(const number *d, number *e, int i) {
    const truth stays = is_unreduced(d[i], e[i], d[i + 1]);
    e[i] = choose(stays, e[i], constant(0));
    return stays;
}

TWI_KERNEL_INLINE truth is_tiny_diagonal(number d, number e) {
    return is_greater(EPSILON * magnitude(e) + NEGLIGIBLE, magnitude(d));
}

/* Deflates e[:last]. The whole group gets the rows, and its first thread the rest. */
TWI_KERNEL_INLINE unreduced deflate(thread_group group, const number *d, number *e, int last,
                                    bool checks_diagonal) {
    const truth never = is_zero(constant(1));
    unreduced found = {0, 0, constant(0), constant(1), constant(0), never, never};
#ifdef TWI_COMPACT
    (void)group;
    for (int i = 0; i < last; ++i) {
        const truth stays = deflate_entry(d, e, i);
        found.a = choose(stays, d[i], found.a);
        found.b = choose(stays, e[i], found.b);
        found.c = choose(stays, d[i + 1], found.c);
        found.remains |= stays;
        if (checks_diagonal)
            found.has_tiny_diagonal |= stays & is_tiny_diagonal(d[i], e[i]);
        found.first = in_any_lane(found.remains) ? found.first : i + 1;
        found.last = in_any_lane(stays) ? i + 1 : found.last;
    }
#else
    TWI_ROLLED
    for (int i = group.lane; i < last; i += group.lanes)
        found.last = deflate_entry(d, e, i) ? i + 1 : found.last;
    found.last = greatest_across(group.lanes, found.last);
    int after_tiny = 0;
    TWI_ROLLED
    for (int i = group.lane; i < found.last; i += group.lanes) {
        found.first = is_zero(e[i]) ? i + 1 : found.first;
        after_tiny = checks_diagonal && is_tiny_diagonal(d[i], e[i]) ? i + 1 : after_tiny;
    }
    found.first = greatest_across(group.lanes, found.first);
    found.has_tiny_diagonal =
        checks_diagonal && greatest_across(group.lanes, after_tiny) > found.first;
    found.remains = found.last > 0;
    warp_barrier();
    if (group.thread == 0 && found.remains)
        found.a = d[found.last - 1], found.b = e[found.last - 1], found.c = d[found.last];
#endif
    return found;
}

/* `length` rotations of `count` vectors, `step` apart. The first column's are in `carried`, and the
 * last column's are left there. All the loads come first, so that they overlap. */
TWI_KERNEL_INLINE void rotate_some(int length, int count, int step, vector *column, int pitch,
                                   const rotation *rotations, vector *carried) {
    rotation g[ROTATIONS_AT_ONCE];
    vector next[ROTATIONS_AT_ONCE][VECTORS_AT_ONCE];
    TWI_UNROLL
    for (int j = 0; j < length; ++j) {
        g[j] = rotations[j];
        TWI_UNROLL
        for (int q = 0; q < count; ++q)
            next[j][q] = column[(j + 1) * pitch + q * step];
    }
    TWI_UNROLL
    for (int j = 0; j < length; ++j) {
        const number c = g[j].c, s = g[j].s;
        TWI_UNROLL
        for (int q = 0; q < count; ++q) {
            column[j * pitch + q * step] =
                plus_times_real(times_real(next[j][q], s), carried[q], c);
            carried[q] = plus_times_real(times_real(next[j][q], c), carried[q], -s);
        }
    }
}

TWI_KERNEL_INLINE void rotate_vectors(int count, int step, tile a, const rotation *rotations,
                                      int first, int last, int p) {
    const int pitch = vector_at(a.pitch);
    vector *column = vectors_of(column_of(a, first)) + p, carried[VECTORS_AT_ONCE];
    TWI_UNROLL
    for (int q = 0; q < count; ++q)
        carried[q] = column[q * step];
    int j = first;
    TWI_ROLLED
    for (; j + ROTATIONS_AT_ONCE <= last; j += ROTATIONS_AT_ONCE) {
        rotate_some(ROTATIONS_AT_ONCE, count, step, column, pitch, rotations + j, carried);
        column += (ptrdiff_t)ROTATIONS_AT_ONCE * pitch;
    }
    TWI_ROLLED
    for (; ROTATIONS_AT_ONCE > 1 && j < last; ++j, column += pitch)
        rotate_some(1, count, step, column, pitch, rotations + j, carried);
    TWI_UNROLL
    for (int q = 0; q < count; ++q)
        column[q * step] = carried[q];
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
