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

/* Where a step starts: (d^2 - shift^2, d e) over |d| + shift, which cannot underflow. */
TWI_KERNEL_INLINE number first_bulge(number d, number e, number shift) {
    return e * choose(is_zero(shift), with_sign(constant(1), d),
                      d * reciprocal(magnitude(d) + shift + SMALLEST_SQUARE));
}

/* Rotations of columns and of rows take turns to move the bulge z, which lies beside x, down the
 * diagonal. d may end with either sign. */
TWI_KERNEL_INLINE void bidiagonal_step(unreduced left, number *d, number *e, rotation *of_rows,
                                       rotation *of_columns) {
    const number shift = bidiagonal_shift(left);
    number a = d[left.first], b = e[left.first];
    number x = magnitude(a) - shift, z = first_bulge(a, b, shift);
    truth starts = is_zero(constant(1));
    TWI_ROLLED
    for (int i = left.first; i < left.last; ++i) {
        if (in_any_lane(starts)) {
            x = choose(starts, magnitude(d[i]) - shift, x);
            z = choose(starts, first_bulge(d[i], e[i], shift), z);
        }
        number r;
        const rotation g = make_rotation(x, z, &r);
        if (i > left.first)
            e[i - 1] = choose(starts, constant(0), r);
        starts = is_compact_zero(e[i]);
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

#endif
