/* Blocked reduction to tridiagonal (latrd) or bidiagonal (labrd) form. The present matrix is
 * A - L R^T, where the panels L and R gain a column for each reflector h of a bidiagonal form, and
 * two for a tridiagonal one.
 *
 * The column that h reflects is [alpha; x], and h = [alpha - beta; x] is not normalized. So the
 * products with x need not wait for its norm, and a reflector takes two steps, where LAPACK's takes
 * four. x stays in A, and the head alpha - beta in a list. As in larfg, beta is real, and H^H
 * reduces the column. */
#ifndef TW_BATCHED_SPECTRAL_REDUCTION_H
#define TW_BATCHED_SPECTRAL_REDUCTION_H

#include "batched/spectral/reflectors.h"

/* Row i has the sums over tile i of the reflector's side, for each index of the other. */
TWI_STEP double *partial_sums_of(problem p, twi_half_step step, int tile) {
    const twi_spectral_job *job = p.job;
    return column_in(p, job->partial_sums, 0) +
           (int64_t)tile * twi_tiles_from(job, step.other, 0) * job->tile;
}

/* A tile's rows or columns. */
typedef struct extent {
    int first, count;
} extent;

TWI_STEP extent extent_of(const twi_spectral_job *job, int side, int tile, int start) {
    const int first = (int)twi_max(tile * job->tile, start & -TRIMMED);
    const int end = (job->lengths[side] + TRIMMED - 1) & -TRIMMED;
    const extent own = {first, (int)twi_min((tile + 1) * job->tile, end) - first};
    return own;
}

/* The parts of x^H B, of x^H A x, and of the products of x with its own panel, itself included.
 * Only the lower tiles of a Hermitian matrix are kept, and each serves as its mirror image too. */
TWI_STEP void multiply_tiles(problem p, int64_t item) {
    const twi_spectral_job *job = p.job;
    const twi_half_step step = twi_half_step_of(job);
    const int64_t apart = twi_between_parts(job);
    const twi_columns panel = job->panels[step.side];
    const double *x = column_in(p, panel, step.slot);
    const int down = twi_tiles_from(job, step.side, step.head), top = step.head / job->tile;
    if (item < down) {
        const extent rows = extent_of(job, step.side, top + (int)item, step.head);
        multiply_tile(column_in(p, panel, step.slot - step.earlier) + rows.first, apart,
                      panel.pitch, rows.count, step.earlier + 1, x + rows.first,
                      column_in(p, job->panel_sums, item), NULL, NULL);
        return;
    }
    item -= down;
    int i = (int)(item % down), j = (int)(item / down);
    if (!job->is_svd) { /* the triangle, folded into a rectangle */
        const int length = down | 1, line = (int)(item / length), at = (int)(item % length);
        const bool is_folded = at >= down - line;
        j = is_folded ? down - line - (down & 1 ? 0 : 1) : line;
        i = j + (is_folded ? at - (down - line) : at);
    }
    i += top;
    j += step.first / job->tile;
    const extent own = extent_of(job, step.side, i, step.head),
                 other = extent_of(job, step.other, j, step.first);
    double *sums = partial_sums_of(p, step, i) + other.first;
    if (step.side == 1) {
        multiply_tile(column_in(p, job->a, own.first) + other.first, apart, job->a.pitch,
                      other.count, own.count, NULL, NULL, x + own.first, sums);
        return;
    }
    const bool has_image = !job->is_svd && i > j;
    multiply_tile(column_in(p, job->a, other.first) + own.first, apart, job->a.pitch, own.count,
                  other.count, x + own.first, sums, has_image ? x + other.first : NULL,
                  partial_sums_of(p, step, job->is_svd ? 0 : j) + (job->is_svd ? 0 : own.first));
    if (job->is_svd)
        return;
    sync_lanes();
    lane_elements form = zero_elements();
    for (int at = 0; at < other.count; at += WIDTH)
        form = plus_products(form, load_elements(sums + at, apart),
                             load_elements(x + other.first + at, apart));
    const double whole = sum_of(form.re) * (has_image ? 2 : 1);
    if (is_first_lane())
        column_in(p, job->tile_forms, 0)[item] = whole;
}

/* H = I - tau h h^H, and H^H B = B - h w^T with w^T = conj(tau) h^H B. For a Hermitian matrix,
 * H^H A H = A - h w^T - conj(w) h^H with w^T = conj(tau) h^H A - kappa h^H. */
typedef struct householder {
    double beta, kappa;
    element head, conjugate_tau, first_of_w;
} householder;

/* Also leaves in the scratch the products of x^H with the earlier columns of its panel, and after
 * them those columns' entries in the row of the head. */
TWI_STEP householder make_householder(problem p, twi_half_step step) {
    const twi_spectral_job *job = p.job;
    const int64_t apart = twi_between_parts(job);
    const int down = twi_tiles_from(job, step.side, step.head), top = step.head / job->tile;
    const double *own = column_in(p, job->panels[step.side], step.slot - step.earlier) + step.head;
    double *dots = p.scratch, *entries = dots + TWI_PANEL_COLUMNS;
    for (int c = 0; c <= step.earlier; c += WIDTH) {
        lane_elements sum = zero_elements();
        TWI_OVERLAPPED
        for (int tile = 0; tile < down; ++tile)
            sum = plus(sum, load_elements(column_in(p, job->panel_sums, tile) + c, apart));
        store_elements(dots + c, SCRATCH, sum);
    }
    TWI_EACH (c, step.earlier)
        set_element(entries + c, SCRATCH,
                    element_at(own + c * job->panels[step.side].pitch, apart));
    sync_lanes();
    const element alpha =
        element_at(list_of(p, TWI_SCALARS) + LEADING_ENTRIES + (job->number & 1), apart);
    householder h = {alpha.re, 0, {0, 0}, {0, 0}, {0, 0}};
    if (!find_beta(alpha, dots[step.earlier], &h.beta))
        return h;
    h.head = element_of(alpha.re - h.beta, alpha.im);
    h.conjugate_tau = element_over(element_of(-1, 0), h.beta, h.head);
    if (job->is_svd)
        return h;

    /* h^H A h = x^H A x + 2 Re(head (x^H A)_0) + |head|^2 A_00, where R is conj(L) with its pairs
     * exchanged. */
    double form = 0, corner = 0;
    element product = {0, 0};
    TWI_OVERLAPPED
    TWI_EACH (tile, (int)twi_tiles_of(job, step))
        form += column_in(p, job->tile_forms, 0)[tile];
    TWI_EACH (tile, down)
        product = element_sum(product,
                              element_at(partial_sums_of(p, step, top + tile) + step.head, apart));
    TWI_EACH (c, step.earlier) {
        const element dot = element_at(dots + c, SCRATCH),
                      of_r = conjugate(element_at(entries + (c ^ 1), SCRATCH));
        form -= element_times(dot, conjugate(element_at(dots + (c ^ 1), SCRATCH))).re;
        product = element_difference(product, element_times(dot, of_r));
        corner -= element_times(element_at(entries + c, SCRATCH), of_r).re;
    }
    product = sum_elements_across(product);
    corner = column_in(p, job->a, step.head)[step.head] + sum_across(corner);
    const element first = element_sum(product, element_times_real(conjugate(h.head), corner));
    form = sum_across(form) + element_times(h.head, element_sum(product, first)).re;
    h.kappa = element_times(element_times_real(conjugate(h.conjugate_tau), 0.5),
                            element_times_real(h.conjugate_tau, form))
                  .re;
    const element scaled = element_times(h.conjugate_tau, first);
    h.first_of_w = element_difference(scaled, element_times_real(conjugate(h.head), h.kappa));
    return h;
}

/* Finishes the reflector, adds its columns to the panels, and finds the next [alpha; x], which is
 * row `head` of the reflected B, or for a Hermitian matrix that column. Before the first reflector
 * it only finds that. */
TWI_STEP void reflect(problem p, int64_t item) {
    const twi_spectral_job *job = p.job;
    const int64_t apart = twi_between_parts(job);
    const twi_half_step step = twi_half_step_of(job);
    const bool starts = job->number < 0;
    const householder none = {0, 0, {0, 0}, {0, 0}, {0, 0}},
                      h = starts ? none : make_householder(p, step);
    const int down = starts ? 0 : twi_tiles_from(job, step.side, step.head);
    const int length = job->lengths[step.other], next_head = step.first + !job->is_svd;
    const int next_slot = (step.slot + 1 + !job->is_svd) % (2 * TWI_PANEL_COLUMNS);
    const twi_columns own = job->panels[step.side], other = job->panels[!step.side];
    const bool is_strided = job->is_svd && step.side == 0;
    const int64_t stride = is_strided ? job->a.pitch : 1;
    double *line = column_in(p, job->a, 0) + step.head * (is_strided ? 1 : job->a.pitch);
    if (item == 0 && !starts && is_first_lane()) {
        list_of(p, is_strided ? TWI_DIAGONAL : TWI_OFF_DIAGONAL)[step.index] = h.beta;
        set_element(list_of(p, TWI_LEFT_HEADS + step.side) + step.index, apart, h.head);
        if (job->is_svd)
            set_element(column_in(p, own, step.slot) + step.head, apart, h.head);
    }
    const int begin = step.first / job->tile * job->tile + (int)item * job->span;
    for (int j = (int)twi_max(begin, step.first & -TRIMMED);
         j < begin + job->span && j < twi_padded(length); j += WIDTH) {
        const lane_elements given = load_elements_strided(line + j * stride, apart, stride);
        lane_elements row = conjugates_if(!job->is_svd, given), product = zero_elements();
        TWI_OVERLAPPED
        for (int tile = 0; tile < down; ++tile)
            product = plus(
                product,
                load_elements(partial_sums_of(p, step, step.head / job->tile + tile) + j, apart));
        TWI_OVERLAPPED
        for (int c = 0; c < step.earlier; ++c) {
            const lane_elements entry =
                load_elements(column_in(p, other, step.slot - step.earlier + c) + j, apart);
            product = minus_multiple(product, element_at(p.scratch + c, SCRATCH), entry);
            row =
                minus_multiple(row, element_at(p.scratch + TWI_PANEL_COLUMNS + c, SCRATCH), entry);
        }
        lane_elements w = elements_within(
            multiple(h.conjugate_tau, plus_multiple(product, conjugate(h.head), row)), j,
            step.first, length);
        if (!job->is_svd && !starts) {
            const lane_elements v =
                pick_elements(counted(j) == step.head, splat_element(h.head),
                              load_elements(column_in(p, own, step.slot) + j, apart));
            w = minus_multiple(w, element_of(h.kappa, 0), conjugates(v));
            row = minus_multiple(row, conjugate(h.first_of_w), conjugates(v));
            store_elements(column_in(p, own, step.slot) + j, apart, v);
            store_elements(column_in(p, own, step.slot + 1) + j, apart, conjugates(w));
            store_elements(column_in(p, other, step.slot + 1) + j, apart, conjugates(v));
        }
        const lane_elements next = conjugates_if(!job->is_svd, minus_multiple(row, h.head, w));
        store_elements(column_in(p, other, step.slot) + j, apart, w);
        store_elements(column_in(p, job->panels[step.other], next_slot) + j, apart,
                       elements_within(next, j, next_head + 1, length));
        store_elements_between(line + j * stride, apart, stride, next, next_head + 1 - j,
                               length - j);
        store_elements_between(list_of(p, TWI_SCALARS) + LEADING_ENTRIES + (~job->number & 1),
                               apart, 0, next, next_head - j, next_head - j + 1);
        if (!job->is_svd)
            store_between(list_of(p, TWI_DIAGONAL) + step.first, 0, next.re, step.first - j,
                          step.first - j + 1);
    }
}

#endif
