/* The two stages of the SVD, as in LAPACK's gebd2 and bdsqr: reduce A = U B V^H by reflectors, and
 * iterate on the real upper bidiagonal B by implicit QR. */
#ifndef TW_BATCHED_SVD_BIDIAGONAL_H
#define TW_BATCHED_SVD_BIDIAGONAL_H

#include "batched/orthogonal/decompose.h"
#include "batched/orthogonal/householder.h"

/* Left reflector k stays in column k of A, with taus[k]. Right reflector k goes to column k of V,
 * with taus[n + k]. None has a first right one. A real matrix has no last right one, nor if it is
 * square a last left one.
 */
TWI_KERNEL_INLINE void bidiagonalize(thread_group group, tile a, tile v, number *d, number *e,
                                     element *taus, element *work) {
    const int n = a.cols;
    TWI_ROLLED
    for (int k = 0; k < n; ++k) {
        const element zero = from_real(constant(0));
        reflector left = {zero, real_part(column_of(a, k)[k])}, right = {zero, constant(0)};
        if (k + SHORTEST_REFLECTOR <= a.rows) {
            left = make_reflector(group, column_of(a, k), k, a.rows);
            reflect_columns(group, a, k + 1, column_of(a, k), conjugate(left.tau), k);
        }
        if (k + SHORTEST_REFLECTOR < n) {
            element *row = column_of(v, k + 1);
            TWI_ROLLED
            for (int j = k + 1 + group.thread; j < vectors_in(n) * WIDTH; j += group.threads)
                row[j] = j < n ? conjugate(column_of(a, j)[k]) : zero;
            barrier(group);
            right = make_reflector(group, row, k + 1, n);
            reflect_rows(group, a, row, right.tau, k + 1, work);
        } else if (k + 1 < n) {
            right.beta = real_part(column_of(a, k + 1)[k]);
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

TWI_KERNEL_INLINE bool is_bidiagonal(void) { return true; }

/* The smaller singular value of the last 2 by 2 block. A zero on the diagonal would stop the bulge,
 * and then a step with no shift moves it to the bottom, where it deflates. */
TWI_KERNEL_INLINE number shift_for(unreduced left) {
    const number a = magnitude(left.a), c = magnitude(left.c);
    const number twice_larger = hypotenuse(a + c, left.b) + hypotenuse(a - c, left.b);
    return choose(left.has_tiny_diagonal, constant(0), (a + a) * c * reciprocal(twice_larger));
}

/* (d^2 - shift^2, d e) over |d| + shift, which cannot underflow. */
TWI_KERNEL_INLINE bulge start_bulge(number d, number e, number shift) {
    const number share = choose(is_zero(shift), with_sign(constant(1), d),
                                d * reciprocal(magnitude(d) + shift + SMALLEST_SQUARE));
    const bulge at = {d, e, magnitude(d) - shift, e * share};
    return at;
}

/* B = H^T B G, where z lies beside x. d may end with either sign. */
TWI_KERNEL_INLINE rotation move_bulge(bulge *at, const rotation *g, number below, number beside,
                                      number *diagonal) {
    const number upper = g->c * at->b - g->s * at->a, lower = g->c * below;
    const rotation h = make_rotation(g->c * at->a + g->s * at->b, g->s * below, diagonal);
    const bulge moved = {h.c * lower - h.s * upper, h.c * beside, h.c * upper + h.s * lower,
                         h.s * beside};
    *at = moved;
    return h;
}

#endif
