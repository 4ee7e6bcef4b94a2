/* The SVD of an m by n matrix with m >= n, and the condition number and polar factors from it. */
#ifndef TW_BATCHED_SVD_ALGORITHM_H
#define TW_BATCHED_SVD_ALGORITHM_H

#include "batched/orthogonal/decompose.h"
#include "batched/orthogonal/phase.h"
#include "batched/svd/bidiagonal.h"

/* U usually takes A's place. For a tall matrix it starts as the identity instead, so that rotations
 * meet only n of its rows, and the reflectors are applied to it last. */
static inline storage storage_for(const twi_run *run, int m, int n) {
    const bool has_vectors = twi_has_vectors(run);
    const int cols = run->flags & TWI_FULL ? m : n;
    storage s;
    memset(&s, 0, sizeof s);
    s.a = take_region(&s, m, n);
    s.u = has_vectors && (cols > n || m >= 2 * n) ? take_region(&s, m, cols) : s.a;
    s.v = take_region(&s, n, has_vectors ? n : 1);
    s.v.pitch = has_vectors ? s.v.pitch : 0; /* each right reflector overwrites the last */
    s.left = twi_is_polar(run) ? take_region(&s, n, n) : s.u;
    s.right = twi_is_polar(run) ? s.a : s.v;
    s.d = take_numbers(&s, n);
    s.e = take_numbers(&s, n);
    s.taus = take_elements(&s, 2 * n);
    s.work = s.rotations =
        take_numbers(&s, (int)twi_max((int64_t)m * ELEMENT_NUMBERS, 4 * (int64_t)n));
    const region values = {s.d, n, run->task == TWI_REDUCE ? 1 : n, !twi_is_polar(run)};
    s.values = values;
    s.left.cols = has_vectors ? cols : 0;
    s.right.cols = has_vectors ? n : 0;
    s.order = run->task == TWI_REDUCE || twi_is_polar(run) ? UNSORTED : FALLING;
    return s;
}

/* The largest value over the smallest, in place of the first. */
TWI_KERNEL_INLINE void find_condition(int n, number *d) {
    number largest = magnitude(d[0]), smallest = largest;
    TWI_ROLLED
    for (int j = 1; j < n; ++j) {
        const number value = magnitude(d[j]);
        largest = choose(is_greater(value, largest), value, largest);
        smallest = choose(is_greater(smallest, value), value, smallest);
    }
    d[0] = choose(is_zero(smallest), constant(INFINITY), largest / smallest);
}

/* The signs S for which U S V^H is the unitary factor: those of d, and for a real, proper one the
 * opposite at the smallest value if the determinant would be -1. Rotations have determinant 1, and
 * from n = 2 on there is an odd number of reflectors. */
TWI_KERNEL_INLINE void find_polar_signs(int n, const number *d, bool proper, number *signs) {
    number determinant = constant(n == 1 ? 1 : -1), smallest = magnitude(d[0]), at = constant(0);
    TWI_ROLLED
    for (int j = 0; j < n; ++j) {
        signs[j] = with_sign(constant(1), d[j]);
        determinant *= signs[j];
        const truth is_larger = is_greater(magnitude(d[j]), smallest);
        at = choose(is_larger, at, constant(j));
        smallest = choose(is_larger, smallest, magnitude(d[j]));
    }
    TWI_ROLLED
    for (int j = 0; proper && j < n; ++j)
        signs[j] *= choose(is_zero(at - constant(j)), determinant, constant(1));
}

/* C = scale X diag(weights) V^H */
TWI_KERNEL_INLINE void multiply_out(thread_group group, tile c, tile x, const number *weights,
                                    tile v, number scale, element *work) {
    TWI_ROLLED
    for (int j = 0; j < c.cols; ++j) {
        TWI_ROLLED
        for (int k = group.thread; k < c.cols; k += group.threads)
            work[k] = element_times_real(conjugate(column_of(v, k)[j]), weights[k]);
        barrier(group);
        combine_columns(group, x, 0, work, column_of(c, j));
    }
    TWI_ROLLED
    for (int j = group.thread; j < c.cols; j += group.threads)
        finish_column(column_of(c, j), c.rows, from_real(scale));
    barrier(group);
}

/* U S V^H, and then V S diag(d) V^H in U's place. */
TWI_KERNEL_INLINE void form_polar(thread_group group, const twi_run *run, const storage *s,
                                  number *memory, number unscale) {
    const tile u = tile_of(memory, s->u), v = tile_of(memory, s->v);
    number *d = memory + s->d, *signs = memory + s->e;
    element *work = elements_at(memory + s->work);
    if (group.thread == 0) {
        find_polar_signs(v.cols, d, run->flags & TW_OPTION_PROPER, signs);
        TWI_ROLLED
        for (int j = 0; j < v.cols; ++j)
            d[j] *= signs[j];
    }
    barrier(group);
    multiply_out(group, tile_of(memory, s->left), u, signs, v, constant(1), work);
    if (run->aux[TWI_RIGHT].data) {
        multiply_out(group, u, v, d, v, unscale, work);
        mirror_lower(group, u);
    }
}

TWI_KERNEL_INLINE bool is_tall(const storage *s) { return s->u.offset != s->a.offset; }

TWI_KERNEL_INLINE tile rotated_part(const storage *s, number *memory, int side) {
    tile part = tile_of(memory, side ? s->v : s->u);
    part.rows = is_tall(s) ? s->a.cols : part.rows;
    return part;
}

TWI_KERNEL_INLINE scaling reduce(thread_group group, const twi_run *run, const storage *s,
                                 number *memory) {
    const tile a = tile_of(memory, s->a), v = tile_of(memory, s->v);
    element *taus = elements_at(memory + s->taus);
    const scaling scaled = normalize_tile(group, a);
    bidiagonalize(group, a, v, memory + s->d, memory + s->e, taus, elements_at(memory + s->work));
    if (twi_has_vectors(run)) {
        form_product(group, tile_of(memory, s->u), 0,
                     is_tall(s) ? 0 : a.rows + 1 - SHORTEST_REFLECTOR, taus);
        form_product(group, v, 1, a.cols + 1 - SHORTEST_REFLECTOR, taus + a.cols);
    }
    return scaled;
}

/* It leaves conj(V) in V's place. */
TWI_KERNEL_INLINE void finish(thread_group group, const twi_run *run, const storage *s,
                              number *memory, number unscale) {
    const tile a = tile_of(memory, s->a), u = tile_of(memory, s->u), v = tile_of(memory, s->v);
    const int n = a.cols;
    number *d = memory + s->d;
    if (twi_is_polar(run)) {
        form_polar(group, run, s, memory, unscale);
    } else if (run->task == TWI_REDUCE) {
        if (group.thread == 0)
            find_condition(n, d);
    } else {
        TWI_ROLLED
        for (int j = group.thread; j < n; j += group.threads) {
            if (twi_has_vectors(run)) {
                const element phase = fix_phase(column_of(v, j), n, true);
                finish_column(column_of(u, j), rotated_part(s, memory, 0).rows,
                              element_with_sign(phase, d[j]));
            }
            d[j] = magnitude(d[j]) * unscale;
        }
    }
    barrier(group);
    TWI_ROLLED
    for (int k = n - 1; is_tall(s) && k >= 0; --k)
        reflect_columns(group, u, 0, column_of(a, k), elements_at(memory + s->taus)[k], k);
}

#endif
