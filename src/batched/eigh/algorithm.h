/* The Hermitian eigenproblem as in LAPACK's heev: reduce A = Q T Q^H by reflectors, and iterate on
 * the real tridiagonal T by implicit QR with Wilkinson's shift. */
#ifndef TW_BATCHED_EIGH_ALGORITHM_H
#define TW_BATCHED_EIGH_ALGORITHM_H

#include "batched/orthogonal/decompose.h"
#include "batched/orthogonal/householder.h"
#include "batched/orthogonal/phase.h"

/* Reflector j is found in column j - 1 of A and becomes column j of Q, so Q starts a column early.
 */
static inline storage storage_for(const twi_run *run, int m, int n) {
    storage s;
    memset(&s, 0, sizeof s);
    s.a = s.u = take_region(&s, m, n + 1);
    s.a.offset += (int64_t)s.a.pitch * ELEMENT_NUMBERS;
    s.a.cols = s.u.cols = n;
    s.d = take_numbers(&s, n);
    s.e = take_numbers(&s, n);
    s.taus = take_elements(&s, n);
    s.work = s.rotations = take_numbers(&s, 2 * n);
    const region values = {s.d, n, n, 1};
    s.values = values;
    s.left = s.u;
    s.left.cols = twi_has_vectors(run) ? n : 0;
    s.order = RISING;
    return s;
}

TWI_KERNEL_INLINE void tridiagonalize(thread_group group, tile a, number *d, number *e,
                                      element *taus, element *work) {
    const int n = a.cols;
    TWI_ROLLED
    for (int k = 0; k < n; ++k) {
        element *column = column_of(a, k);
        const number diagonal = real_part(column[k]);
        reflector h = {from_real(constant(0)), k + 1 < n ? real_part(column[k + 1]) : constant(0)};
        if (k + SHORTEST_REFLECTOR < n) {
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

TWI_KERNEL_INLINE bool is_bidiagonal(void) { return false; }

/* The eigenvalue of the last 2 by 2 block that is nearer its last entry. */
TWI_KERNEL_INLINE number shift_for(unreduced left) {
    const number half_gap = constant(0.5) * (left.a - left.c);
    const number widened = half_gap + with_sign(hypotenuse(half_gap, left.b), half_gap);
    return left.c - left.b * left.b * reciprocal(widened);
}

TWI_KERNEL_INLINE bulge start_bulge(number d, number e, number shift) {
    const bulge at = {d, e, d - shift, e};
    return at;
}

/* T = G^T T G, where z lies under x. */
TWI_KERNEL_INLINE rotation move_bulge(bulge *at, const rotation *g, number below, number beside,
                                      number *diagonal) {
    const number t = g->s * (below - at->a) + (at->b + at->b) * g->c;
    const bulge moved = {below - g->s * t, g->c * beside, g->c * t - at->b, g->s * beside};
    *diagonal = at->a + g->s * t;
    *at = moved;
    return *g;
}

TWI_KERNEL_INLINE scaling reduce(thread_group group, const twi_run *run, const storage *s,
                                 number *memory) {
    const tile a = tile_of(memory, s->a);
    mirror_lower(group, a);
    const scaling scaled = normalize_tile(group, a);
    tridiagonalize(group, a, memory + s->d, memory + s->e, elements_at(memory + s->taus),
                   elements_at(memory + s->work));
    if (twi_has_vectors(run))
        form_product(group, tile_of(memory, s->u), 1, a.cols + 1 - SHORTEST_REFLECTOR,
                     elements_at(memory + s->taus));
    return scaled;
}

TWI_KERNEL_INLINE tile rotated_part(const storage *s, number *memory, int side) {
    (void)side;
    return tile_of(memory, s->u);
}

/* An upper triangle was read as the lower one of A^T, which has the conjugate vectors. */
TWI_KERNEL_INLINE void finish(thread_group group, const twi_run *run, const storage *s,
                              number *memory, number unscale) {
    const tile q = tile_of(memory, s->u);
    number *d = memory + s->d;
    TWI_ROLLED
    for (int j = group.thread; j < q.cols; j += group.threads) {
        element *column = column_of(q, j);
        d[j] = d[j] * unscale + constant(0);
        if (twi_has_vectors(run))
            fix_phase(column, q.rows, run->flags & TW_OPTION_UPPER);
    }
    barrier(group);
}

#endif
