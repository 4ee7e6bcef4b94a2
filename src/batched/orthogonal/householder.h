/* Householder reflectors H = I - tau v v^H, where v is 0 above its pivot row and 1 there. As in
 * LAPACK's larfg, H^H takes a column to a real multiple of e_pivot. */
#ifndef TW_BATCHED_ORTHOGONAL_HOUSEHOLDER_H
#define TW_BATCHED_ORTHOGONAL_HOUSEHOLDER_H

#include "batched/orthogonal/tile.h"

typedef struct reflector {
    element tau;
    number beta;
} reflector;

/* The rows in the last reflector of a reduction. One of a single row makes an entry real. */
enum { SHORTEST_REFLECTOR = TWI_COMPLEX ? 1 : 2 };

/* sums[q] = x^H columns[q], over vectors `first` to `end`, `step` apart. A long sum goes by blocks,
 * since the error of a running one grows with its length. */
TWI_KERNEL_INLINE void sum_products(int count, bool is_long, const vector *x,
                                    vector *const *columns, int first, int end, int step,
                                    vector *sums) {
    enum { BLOCK = WIDTH == 1 ? 12 : 256 }; /* a vector of a column is several sums already */
    vector totals[COLUMNS_AT_ONCE];
    TWI_UNROLL
    for (int q = 0; q < count; ++q)
        totals[q] = zero_vector();
    TWI_ROLLED
    for (int p = first;;) {
        const bool is_first = p == first;
        const int stop = is_long && p + BLOCK * step < end ? p + BLOCK * step : end;
        TWI_UNROLL
        for (int q = 0; q < count; ++q)
            sums[q] = zero_vector();
        TWI_PIPELINED
        for (; p < stop; p += step) {
            TWI_UNROLL
            for (int q = 0; q < count; ++q)
                sums[q] = plus_conjugate_product(sums[q], columns[q][p], x[p]);
        }
        if (!is_long || (is_first && stop == end))
            return;
        TWI_UNROLL
        for (int q = 0; q < count; ++q)
            sums[q] = totals[q] = plus_times_real(totals[q], sums[q], constant(1));
        if (stop == end)
            return;
    }
}

TWI_KERNEL_INLINE element own_products(thread_group group, element *x, element *y, int first,
                                       int rows) {
    vector sum, *const other = vectors_of(y);
    sum_products(1, has_long_sums(group), vectors_of(x), &other, vector_at(first) + group.lane,
                 vectors_in(rows), group.lanes, &sum);
    return sum_of(sum);
}

/* x^H y, from the vector that holds row `first` on. */
TWI_KERNEL_INLINE element inner_product(thread_group group, element *x, element *y, int first,
                                        int rows) {
    return sum_across(group.lanes, own_products(group, x, y, first, rows));
}

/* Its real part, which takes half the work. */
TWI_KERNEL_INLINE number real_inner_product(thread_group group, element *x, element *y, int first,
                                            int rows) {
    return sum_across(group.lanes, real_part(own_products(group, x, y, first, rows)));
}

/* Scales a column that is 0 above the pivot row, and sets the entry there. */
TWI_KERNEL_INLINE void scale_column(thread_group group, element *column, int pivot, int rows,
                                    element scale, element at_pivot) {
    barrier(group);
    TWI_ROLLED
    for (int p = vector_at(pivot) + group.thread; p < vectors_in(rows); p += group.threads)
        vectors_of(column)[p] = times(vectors_of(column)[p], broadcast(scale));
    if (group.thread == 0)
        column[pivot] = at_pivot;
    barrier(group);
}

/* The H for a column with alpha at the pivot and squares that sum to `tail` below it, where v is
 * `scale` times the column, which is 0 if that is reduced already. Unlike LAPACK's, H is never the
 * identity, so a real product's determinant follows from its length. */
TWI_KERNEL_INLINE reflector reflector_for(element alpha, number tail, element *scale) {
    const number re = real_part(alpha), im = imaginary_part(alpha);
    if (TWI_COMPLEX)
        tail += im * im;
    const truth is_reduced = is_greater(SMALLEST_SQUARE, tail);
    const number square = re * re + tail, inverse = inverse_root(square);
    const element tau =
        element_of(constant(1) + magnitude(re) * inverse, im * with_sign(inverse, re));
    const reflector h = {choose_element(is_reduced, from_real(constant(2)), tau),
                         -choose(is_reduced, re, with_sign(square * inverse, re))};
    const element quotient = /* 1 / (alpha - beta) */
        element_with_sign(element_times_real(element_reciprocal(h.tau), inverse), re);
    *scale = choose_element(is_reduced, from_real(constant(0)), quotient);
    return h;
}

/* Finds the H whose H^H takes column[pivot:] to beta e_pivot, and overwrites the column with v. */
TWI_KERNEL_INLINE reflector make_reflector(thread_group group, element *column, int pivot,
                                           int rows) {
    const element alpha = column[pivot];
    barrier(group);
    TWI_ROLLED
    for (int i = group.thread; i <= pivot; i += group.threads)
        column[i] = from_real(constant(0));
    barrier(group);
    element scale;
    const reflector h =
        reflector_for(alpha, real_inner_product(group, column, column, pivot + 1, rows), &scale);
    scale_column(group, column, pivot, rows, scale, from_real(constant(1)));
    return h;
}

/* Columns j, j + owners and so on. A thread past the last column has no rows, but still shuffles.
 */
TWI_KERNEL_INLINE void reflect_some(int count, thread_group group, tile a, int j, const vector *v,
                                    element tau, int pivot) {
    const int first = vector_at(pivot) + group.part, end = j < a.cols ? vectors_in(a.rows) : 0;
    vector *columns[COLUMNS_AT_ONCE], sums[COLUMNS_AT_ONCE];
    TWI_UNROLL
    for (int q = 0; q < count; ++q)
        columns[q] = vectors_of(column_of(a, j + q * group.owners));
    sum_products(count, has_long_sums(group), v, columns, first, end, group.parts, sums);
    TWI_UNROLL
    for (int q = 0; q < count; ++q)
        sums[q] = broadcast(element_times(negated(tau), sum_across(group.parts, sum_of(sums[q]))));
    TWI_PIPELINED
    for (int p = first; p < end; p += group.parts) {
        const vector x = v[p];
        TWI_UNROLL
        for (int q = 0; q < count; ++q)
            columns[q][p] = plus_product(columns[q][p], x, sums[q]);
    }
}

/* A[:, first:] = H A[:, first:]. With conj(tau) it applies H^H. */
TWI_KERNEL_INLINE void reflect_columns(thread_group group, tile a, int first, element *v,
                                       element tau, int pivot) {
    int j = first;
    TWI_ROLLED
    for (; j + COLUMNS_AT_ONCE * group.owners <= a.cols; j += COLUMNS_AT_ONCE * group.owners)
        reflect_some(COLUMNS_AT_ONCE, group, a, j + group.owner, vectors_of(v), tau, pivot);
    TWI_ROLLED
    for (; j < a.cols; j += group.owners)
        reflect_some(1, group, a, j + group.owner, vectors_of(v), tau, pivot);
    barrier(group);
}

/* A[pivot:, :] = A[pivot:, :] H. Rows above that share a vector with the pivot's change too. */
TWI_KERNEL_INLINE void reflect_rows(thread_group group, tile a, element *v, element tau, int pivot,
                                    element *work) {
    combine_columns(group, a, pivot, v, work);
    TWI_ROLLED
    for (int j = pivot + group.owner; j < a.cols; j += group.owners) {
        const vector weight = broadcast(element_times(negated(tau), conjugate(v[j])));
        vector *column = vectors_of(column_of(a, j));
        TWI_PIPELINED
        for (int p = vector_at(pivot) + group.part; p < vectors_in(a.rows); p += group.parts)
            column[p] = plus_product(column[p], vectors_of(work)[p], weight);
    }
    barrier(group);
}

/* A = H^H A H on the Hermitian A[pivot:, pivot:], as A += v w^H + w v^H with
 * w = -tau y + (|tau|^2 v^H y / 2) v and y = A v. */
TWI_KERNEL_INLINE void reflect_both_sides(thread_group group, tile a, element *v, element tau,
                                          int pivot, element *w) {
    const int first = vector_at(pivot), end = vectors_in(a.rows);
    combine_columns(group, a, pivot, v, w);
    const number along =
        real_part(element_times(element_times_real(tau, constant(0.5)), conjugate(tau))) *
        real_inner_product(group, v, w, pivot, a.rows);
    barrier(group);
    TWI_ROLLED
    for (int p = first + group.thread; p < end; p += group.threads)
        vectors_of(w)[p] = plus_times_real(times(vectors_of(w)[p], broadcast(negated(tau))),
                                           vectors_of(v)[p], along);
    barrier(group);
    TWI_ROLLED
    for (int j = pivot + group.owner; j < a.cols; j += group.owners) {
        const vector v_j = broadcast(conjugate(v[j])), w_j = broadcast(conjugate(w[j]));
        vector *column = vectors_of(column_of(a, j));
        TWI_PIPELINED
        for (int p = first + group.part; p < end; p += group.parts)
            column[p] =
                plus_product(plus_product(column[p], vectors_of(v)[p], w_j), vectors_of(w)[p], v_j);
    }
    barrier(group);
}

/* Q = H_first ... H_(end - 1), in place of the reflectors, as in LAPACK's ung2r. Column j holds the
 * v of H_j, whose pivot row is j. */
TWI_KERNEL_INLINE void form_product(thread_group group, tile q, int first, int end,
                                    const element *taus) {
    TWI_ROLLED
    for (int j = q.cols - 1; j >= 0; --j) {
        if (j < first || j >= end) {
            set_unit_column(group, q, j, constant(1));
            continue;
        }
        reflect_columns(group, q, j + 1, column_of(q, j), taus[j], j);
        scale_column(group, column_of(q, j), j, q.rows, negated(taus[j]),
                     element_of(constant(1) - real_part(taus[j]), -imaginary_part(taus[j])));
    }
}

#endif
