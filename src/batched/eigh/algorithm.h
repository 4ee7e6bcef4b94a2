/* The symmetric eigenproblem as in LAPACK's syev: reduce A = Q T Q^T by reflectors, and iterate on
 * the tridiagonal T by implicit QR with Wilkinson's shift. */
#ifndef TW_BATCHED_EIGH_ALGORITHM_H
#define TW_BATCHED_EIGH_ALGORITHM_H

#include "batched/orthogonal/decompose.h"
#include "batched/orthogonal/householder.h"

/* Reflector j is found in column j - 1 of A and becomes column j of Q, so Q starts a column early.
 */
static inline storage storage_for(const twi_run *run, int m, int n) {
    storage s;
    memset(&s, 0, sizeof s);
    s.a = s.u = take_region(&s, m, n + 1);
    s.a.offset += s.a.pitch;
    s.a.cols = s.u.cols = n;
    s.d = take_numbers(&s, n);
    s.e = take_numbers(&s, n);
    s.taus = take_numbers(&s, n);
    s.work = s.rotations = take_numbers(&s, 2 * n);
    const region values = {s.d, n, n, 1};
    s.values = values;
    s.left = s.u;
    s.left.cols = twi_has_vectors(run) ? n : 0;
    s.order = RISING;
    s.sides = 1;
    return s;
}

TWI_KERNEL_INLINE void tridiagonalize(thread_group group, tile a, number *d, number *e,
                                      number *taus, number *work) {
    const int n = a.cols;
    TWI_ROLLED
    for (int k = 0; k < n; ++k) {
        number *column = column_of(a, k);
        const number diagonal = column[k];
        reflector h = {constant(0), k + 1 < n ? column[k + 1] : constant(0)};
        if (k + 2 < n) {
            h = make_reflector(group, column, k + 1, n);
            reflect_both_sides(group, a, column, h.tau, k + 1, work);
        }
        if (group.thread == 0) {
            d[k] = diagonal;
            e[k] = h.beta;
            taus[(k + 1) % n] = h.tau;
        }
    }
    barrier(group);
}

/* A rotation of rows and columns i and i + 1 moves the bulge z, which lies under x, down by one. */
TWI_KERNEL_INLINE void tridiagonal_step(unreduced left, number *d, number *e, rotation *rotations) {
    const number half_gap = constant(0.5) * (left.a - left.c);
    const number shift =
        left.c -
        left.b * left.b * reciprocal(half_gap + with_sign(hypotenuse(half_gap, left.b), half_gap));
    number a = d[left.first], b = e[left.first], x = a - shift, z = b;
    truth starts = is_zero(constant(1));
    TWI_ROLLED
    for (int i = left.first; i < left.last; ++i) {
        number r;
        const rotation g = make_rotation(choose(starts, a - shift, x), choose(starts, b, z), &r);
        if (i > left.first)
            e[i - 1] = choose(starts, constant(0), r);
        starts = is_compact_zero(e[i]);
        const number below = d[i + 1], t = g.s * (below - a) + (b + b) * g.c;
        d[i] = a + g.s * t;
        a = below - g.s * t;
        x = g.c * t - b;
        z = g.s * e[i + 1];
        b = g.c * e[i + 1];
        rotations[i] = g;
    }
    d[left.last] = a;
    e[left.last - 1] = x;
}

TWI_KERNEL_INLINE scaling reduce(thread_group group, const twi_run *run, const storage *s,
                                 number *memory) {
    const tile a = tile_of(memory, s->a);
    mirror_lower(group, a);
    const scaling scaled = normalize_tile(group, a);
    tridiagonalize(group, a, memory + s->d, memory + s->e, memory + s->taus, memory + s->work);
    if (twi_has_vectors(run))
        form_product(group, tile_of(memory, s->u), 1, a.cols - 1, memory + s->taus);
    return scaled;
}

TWI_KERNEL_INLINE unreduced take_step(thread_group group, int n, number *d, number *e, int last,
                                      rotation *rotations) {
    (void)n;
    const unreduced left = deflate(group, d, e, last, false);
    if (group.thread == 0 && left.last > 0)
        tridiagonal_step(left, d, e, rotations);
    return left;
}

TWI_KERNEL_INLINE void apply_step(thread_group group, const storage *s, number *memory,
                                  const rotation *rotations, int first, int last) {
    rotate_columns(group, tile_of(memory, s->u), rotations, first, last);
}

TWI_KERNEL_INLINE void finish(thread_group group, const twi_run *run, const storage *s,
                              number *memory, scaling scaled) {
    const tile q = tile_of(memory, s->u);
    number *d = memory + s->d;
    TWI_ROLLED
    for (int j = group.thread; j < q.cols; j += group.threads) {
        number *column = column_of(q, j);
        d[j] = d[j] * scaled.unscale + scaled.fault;
        if (twi_has_vectors(run))
            finish_column(column, q.rows, sign_of_column(column, q.rows), scaled.fault);
    }
    barrier(group);
}

#endif
