/* Householder QR of an m by n matrix, and least squares from it, in the terms of arithmetic.h.
 *
 * Each column is first scaled by its own power of two, so that no column underflows beside another.
 * The reflectors are LAPACK's, and so are the signs of Q and R, whose diagonal is real. */
#ifndef TW_BATCHED_QR_ALGORITHM_H
#define TW_BATCHED_QR_ALGORITHM_H

#include "batched/orthogonal/householder.h"
#include "batched/qr/columns_of_b.h"

typedef struct qr_storage {
    region a, r, b, inverse; /* the last two hold a set of columns */
    int64_t taus, scales, reciprocals, b_scales;
    int64_t size;
} qr_storage;

/* Q takes the place of A. */
static inline qr_storage qr_storage_for(const twi_run *run) {
    const int m = (int)run->m, n = (int)run->n, inner = (int)twi_inner_size(run);
    storage all;
    qr_storage s;
    memset(&all, 0, sizeof all);
    s.a = take_region(&all, m, inner > n ? inner : n);
    s.a.cols = n;
    s.r = take_region(&all, inner, n);
    s.b = take_region(&all, m, (int)twi_min(run->k, COLUMN_SET));
    s.inverse = take_region(&all, n, twi_solves(run) ? (int)twi_min(n, COLUMN_SET) : 0);
    s.taus = take_elements(&all, n);
    s.scales = take_numbers(&all, n);
    s.reciprocals = take_elements(&all, n);
    s.b_scales = take_numbers(&all, s.b.cols);
    s.size = all.size;
    return s;
}

/* The largest of the columns' scales, and their fault. */
TWI_KERNEL_INLINE scaling joint_scaling(const number *scales, int n) {
    scaling all = {constant(0), constant(0)};
    TWI_ROLLED
    for (int j = 0; j < n; ++j) {
        all.unscale = choose(is_greater(scales[j], all.unscale), scales[j], all.unscale);
        all.fault += constant(0) * scales[j];
    }
    return all;
}

/* R = H_p^H ... H_1^H A. Column k of A becomes the v of H_k. */
TWI_KERNEL_INLINE void triangularize(thread_group group, tile a, tile r, element *taus) {
    const element zero = from_real(constant(0));
    TWI_ROLLED
    for (int k = 0; k < a.cols; ++k) {
        element *column = column_of(a, k), *of_r = column_of(r, k);
        const element alpha = column[k < a.rows ? k : 0];
        barrier(group);
        TWI_ROLLED
        for (int p = group.thread; p < vectors_in(r.rows); p += group.threads) {
            vectors_of(of_r)[p] = p <= vector_at(k) ? vectors_of(column)[p] : zero_vector();
            if (p < vector_at(k))
                vectors_of(column)[p] = zero_vector();
            for (int i = p * WIDTH; p == vector_at(k) && i < (p + 1) * WIDTH; ++i)
                (i <= k ? column : of_r)[i] = zero;
        }
        barrier(group);
        if (k >= a.rows)
            continue;
        element scale;
        const reflector h =
            reflector_for(alpha, real_inner_product(group, column, column, k, a.rows), &scale);
        const truth is_reduced = is_zero_element(scale);
        const element tau = choose_element(is_reduced, zero, h.tau);
        if (group.thread == 0) {
            of_r[k] = from_real(choose(is_reduced, real_part(alpha), h.beta));
            taus[k] = tau;
        }
        scale_column(group, column, k, a.rows, scale, from_real(constant(1)));
        reflect_columns(group, a, k + 1, column, conjugate(tau), k);
    }
}

/* R = U D, where U has a unit diagonal. R becomes U - I, and `reciprocals` the diagonal of D^-1,
 * for the matrix that is scaled as a whole. Returns that matrix's sum of squares. */
TWI_KERNEL_INLINE number split_diagonal(thread_group group, tile r, const number *scales,
                                        number scale, element *reciprocals) {
    number squares = constant(0);
    TWI_ROLLED
    for (int j = 0; j < r.cols; ++j) {
        element *column = column_of(r, j);
        const number weight = scales[j] * scale;
        squares += weight * weight * real_inner_product(group, column, column, 0, j + 1);
    }
    barrier(group);
    TWI_ROLLED
    for (int j = group.thread; j < vectors_in(r.cols) * WIDTH; j += group.threads) {
        reciprocals[j] = from_real(constant(0));
        if (j >= r.cols)
            continue;
        element *column = column_of(r, j);
        const number diagonal = real_part(column[j]);
        column[j] = from_real(constant(0));
        finish_column(column, j, from_real(reciprocal(diagonal)));
        reciprocals[j] = from_real(reciprocal(diagonal * (scales[j] * scale)));
    }
    barrier(group);
    return squares;
}

/* Y = diag(weights) Y, in the first `rows`. */
TWI_KERNEL_INLINE void scale_rows(thread_group group, tile y, element *weights, int rows) {
    TWI_ROLLED
    for (int j = group.owner; j < y.cols; j += group.owners) {
        vector *column = vectors_of(column_of(y, j));
        TWI_PIPELINED
        for (int p = group.part; p < vectors_in(rows); p += group.parts)
            column[p] = times(column[p], vectors_of(weights)[p]);
    }
    barrier(group);
}

/* Y[:i, j] -= U[:i, i] Y[i, j], for the columns j, j + owners and so on. */
TWI_KERNEL_INLINE void eliminate_above(int count, thread_group group, tile u, tile y, int i,
                                       int j) {
    const int end = j < y.cols ? vectors_in(i) : 0;
    vector *columns[COLUMNS_AT_ONCE], known[COLUMNS_AT_ONCE];
    TWI_UNROLL
    for (int q = 0; q < count; ++q) {
        element *column = column_of(y, j + q * group.owners);
        columns[q] = vectors_of(column);
        known[q] = broadcast(end ? negated(column[i]) : from_real(constant(0)));
    }
    warp_barrier();
    TWI_PIPELINED
    for (int p = group.part; p < end; p += group.parts) {
        const vector above = vectors_of(column_of(u, i))[p];
        TWI_UNROLL
        for (int q = 0; q < count; ++q)
            columns[q][p] = plus_product(columns[q][p], above, known[q]);
    }
}

/* Y = U^-1 Y by back substitution, in the first `rows`. */
TWI_KERNEL_INLINE void substitute_back(thread_group group, tile u, tile y, int rows) {
    TWI_ROLLED
    for (int i = rows - 1; i > 0; --i) {
        int j = 0;
        TWI_ROLLED
        for (; j + COLUMNS_AT_ONCE * group.owners <= y.cols; j += COLUMNS_AT_ONCE * group.owners)
            eliminate_above(COLUMNS_AT_ONCE, group, u, y, i, j + group.owner);
        TWI_ROLLED
        for (; j < y.cols; j += group.owners)
            eliminate_above(1, group, u, y, i, j + group.owner);
        warp_barrier();
    }
    barrier(group);
}

/* Y = U^-H Y by forward substitution. */
TWI_KERNEL_INLINE void substitute_forward(thread_group group, tile u, tile y) {
    TWI_ROLLED
    for (int i = 1; i < u.cols; ++i) {
        TWI_ROLLED
        for (int first = 0; first < y.cols; first += group.owners) {
            const int j = first + group.owner, end = j < y.cols ? vectors_in(i) : 0;
            vector sum, *const column = vectors_of(column_of(y, j));
            sum_products(1, false, vectors_of(column_of(u, i)), &column, group.part, end,
                         group.parts, &sum);
            const element known = sum_across(group.parts, sum_of(sum));
            warp_barrier();
            element *entry = column_of(y, j) + i;
            if (end && group.part == 0)
                *entry = element_of(real_part(*entry) - real_part(known),
                                    imaginary_part(*entry) - imaginary_part(known));
        }
        warp_barrier();
    }
    barrier(group);
}

/* The sum of the squares of tolerance D^-1 U^-1, a set of columns at a time. */
TWI_KERNEL_INLINE number inverse_squares(thread_group group, tile u, element *reciprocals,
                                         number tolerance, tile y) {
    number squares = constant(0);
    TWI_ROLLED
    for (int first = 0, width = y.cols; first < u.cols; first += width) {
        y.cols = width < u.cols - first ? width : u.cols - first;
        y.rows = first + y.cols;
        set_identity(group, y, first, tolerance);
        substitute_back(group, u, y, y.rows);
        scale_rows(group, y, reciprocals, y.rows);
        TWI_ROLLED
        for (int j = 0; j < y.cols; ++j)
            squares += real_inner_product(group, column_of(y, j), column_of(y, j), 0, y.rows);
        barrier(group);
    }
    return squares;
}

/* X for every set of columns, from the factors. `scale` is that of A. */
TWI_KERNEL_INLINE void solve_columns(thread_group group, const twi_run *run, const qr_storage *s,
                                     number *memory, const mover *moves, number scale,
                                     number fault) {
    const tile a = tile_of(memory, s->a), u = tile_of(memory, s->r);
    const bool transposes = twi_transposes(run), substitutes = !twi_only_applies_q(run);
    element *reciprocals = elements_at(memory + s->reciprocals),
            *taus = elements_at(memory + s->taus);
    number *scales = memory + s->b_scales;
    TWI_ROLLED
    for (int64_t first = 0; first < run->k; first += s->b.cols) {
        const tile b = load_columns(group, run, moves, tile_of(memory, s->b), first, scales);
        if (substitutes && transposes) {
            scale_rows(group, b, reciprocals, a.cols);
            substitute_forward(group, u, b);
        }
        TWI_ROLLED
        for (int step = 0; step < a.cols; ++step) {
            const int k = transposes ? a.cols - 1 - step : step;
            reflect_columns(group, b, 0, column_of(a, k), transposes ? taus[k] : conjugate(taus[k]),
                            k);
        }
        if (substitutes && !transposes) {
            substitute_back(group, u, b, a.cols);
            scale_rows(group, b, reciprocals, a.cols);
        }
        store_columns(group, run, moves, b, first, scales, scale, fault);
    }
}

/* All of a QR run, or of a least-squares run, for the mover's matrix.
 *
 * Since |R|_F |R^-1|_F is at least the condition number, it can show that no singular value is
 * within twice the tolerance. Any other matrix is deferred to least_norm.h. */
TWI_KERNEL_INLINE void run_qr(thread_group group, const twi_run *run, const qr_storage *s,
                              number *memory, mover *moves) {
    const tile a = tile_of(memory, s->a), r = tile_of(memory, s->r);
    element *reciprocals = elements_at(memory + s->reciprocals),
            *taus = elements_at(memory + s->taus);
    number *scales = memory + s->scales;
    load_tile(group, moves, TWI_A, a, 0);
    if (twi_factors_conjugate(run))
        conjugate_tile(group, a);
    normalize_columns(group, a, a.rows, scales);
    const scaling whole = joint_scaling(scales, a.cols);
    const truth is_finite = is_zero(whole.fault);
    triangularize(group, a, r, taus);
    report_outcome(group, moves, choose(is_finite, constant(0), constant(TW_NOT_FINITE)),
                   constant(a.cols));
    number scale = constant(twi_solves(run) ? run->tolerance : 1);
    if (twi_may_defer(run)) {
        scale = reciprocal(whole.unscale);
        const number squares = split_diagonal(group, r, scales, scale, reciprocals);
        const number bound =
            squares * inverse_squares(group, r, reciprocals, constant(run->tolerance),
                                      tile_of(memory, s->inverse));
        if (!defer_unless(group, moves,
                          is_greater(constant(0.25), choose(is_finite, bound, constant(0)))))
            return;
    } else if (run->aux[TWI_R].data) {
        unscale_columns(group, r, scales, scale, whole.fault);
        store_tile(group, moves, TWI_AUX + TWI_R, r, 0);
    }
    if (twi_solves(run)) {
        solve_columns(group, run, s, memory, moves, scale, whole.fault);
    } else if (run->out.data) {
        const tile q = {a.data, a.pitch, a.rows, r.rows};
        form_product(group, q, 0, (int)twi_reflectors(run), taus);
        TWI_ROLLED
        for (int j = group.thread; j < q.cols; j += group.threads)
            finish_column(column_of(q, j), q.rows, from_real(constant(1) + whole.fault));
        barrier(group);
        store_tile(group, moves, TWI_OUT, q, 0);
    }
}

#endif
