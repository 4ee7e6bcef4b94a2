/* The two stages of the SVD, as in LAPACK's gebd2 and bdsqr: reduce A = U B V^T by reflectors, and
 * iterate on the upper bidiagonal B by implicit QR. */
#ifndef TW_BATCHED_SVD_BIDIAGONAL_H
#define TW_BATCHED_SVD_BIDIAGONAL_H

#include "batched/orthogonal/givens.h"
#include "batched/orthogonal/householder.h"

/* Left reflector k stays in column k of A, with taus[k]. Right reflector k goes to column k of V,
 * with taus[n + k]. A square matrix has no last left one, and none has a first or last right one.
 */
TWI_KERNEL_INLINE void bidiagonalize(thread_group group, tile a, tile v, number *d, number *e,
                                     number *taus, number *work) {
    const int n = a.cols;
    TWI_ROLLED
    for (int k = 0; k < n; ++k) {
        reflector left = {constant(0), column_of(a, k)[k]}, right = {constant(0), constant(0)};
        if (k + 1 < a.rows) {
            left = make_reflector(group, column_of(a, k), k, a.rows);
            reflect_columns(group, a, k + 1, column_of(a, k), left.tau, k);
        }
        if (k + 2 < n) {
            number *row = column_of(v, k + 1);
            TWI_ROLLED
            for (int j = k + 1 + group.thread; j < vectors_in(n) * WIDTH; j += group.threads)
                row[j] = j < n ? column_of(a, j)[k] : constant(0);
            barrier(group);
            right = make_reflector(group, row, k + 1, n);
            reflect_rows(group, a, row, right.tau, k + 1, work);
        } else if (k + 1 < n) {
            right.beta = column_of(a, k + 1)[k];
        }
        if (group.thread == 0) {
            d[k] = left.beta;
            e[k] = right.beta;
            taus[k] = left.tau;
            taus[n + (k + 1) % n] = right.tau;
        }
    }
    barrier(group);
}

/* The smaller singular value of the last 2 by 2 block. A zero on the diagonal would stop the bulge,
 * and then a step with no shift moves it to the bottom, where it deflates. */
TWI_KERNEL_INLINE number bidiagonal_shift(unreduced left) {
    const number a = magnitude(left.a), c = magnitude(left.c);
    const number twice_larger = hypotenuse(a + c, left.b) + hypotenuse(a - c, left.b);
    return choose(left.has_tiny_diagonal, constant(0), (a + a) * c * reciprocal(twice_larger));
}

/* One QR step on each unreduced block, all with the shift of the last. Rotations of columns and of
 * rows take turns to move the bulge z, which lies beside x, down the diagonal. */
TWI_KERNEL_INLINE void bidiagonal_step(unreduced left, number *d, number *e, rotation *of_rows,
                                       rotation *of_columns) {
    const number shift = bidiagonal_shift(left);
    number x = constant(0), z = x, a = d[left.first], b = e[left.first];
    truth starts = is_zero(x);
    TWI_ROLLED
    for (int i = left.first; i < left.last; ++i) {
        if (in_any_lane(starts)) { /* (d^2 - shift^2, d e) over |d| + shift */
            const number top = d[i], size = magnitude(top);
            const number ratio = choose(is_zero(shift), with_sign(constant(1), top),
                                        top * reciprocal(size + shift + SMALLEST_SQUARE));
            x = choose(starts, size - shift, x);
            z = choose(starts, e[i] * ratio, z);
        }
        number r;
        const rotation g = make_rotation(x, z, &r);
        if (i > left.first)
            e[i - 1] = choose(starts, constant(0), r);
        starts = is_zero(e[i]);
        const number beside = g.c * b - g.s * a, below = g.c * d[i + 1];
        const rotation h = make_rotation(g.c * a + g.s * b, g.s * d[i + 1], &d[i]);
        x = h.c * beside + h.s * below;
        a = h.c * below - h.s * beside;
        z = h.s * e[i + 1];
        b = h.c * e[i + 1];
        of_columns[i] = g;
        of_rows[i] = h;
    }
    d[left.last] = a;
    e[left.last - 1] = x;
}

/* Iterates until e is 0, and returns where it is not. d may end with either sign. U and V have no
 * rows if they are not wanted. */
TWI_KERNEL_INLINE truth diagonalize(thread_group group, int n, number *d, number *e, tile u, tile v,
                                    rotation *rotations) {
    truth remains = is_zero(constant(1));
    int first = 0, last = n - 1;
    /* Half the threads rotate U, and half V. */
    const bool splits = group.threads > 1;
    thread_group half = group;
    half.threads = splits ? group.threads / 2 : 1;
    const int own_side = group.thread >= half.threads;
    half.thread -= own_side * half.threads;
    TWI_ROLLED
    for (int steps = 0; steps < MOST_STEPS_PER_VALUE * n; ++steps) {
        const unreduced left = deflate(group, d, e, first, last, true);
        if (group.thread == 0 && left.first < left.last)
            bidiagonal_step(left, d, e, rotations, rotations + n);
        first = from_leader(group, left.first), last = from_leader(group, left.last);
        remains = left.remains;
        if (!in_any_group(group, first < last))
            break;
        barrier(group);
        TWI_ROLLED
        for (int side = own_side; side < 2; side += 1 + splits)
            rotate_columns(half, side ? v : u, rotations + side * n, first, last);
        barrier(group);
    }
    barrier(group);
    return remains;
}

#endif
