/* Blocked reduction to tridiagonal (latrd) or bidiagonal (labrd) form. The present matrix is
 * A - L R^T, where the panels L and R gain a column for each reflector h of a bidiagonal form, and
 * two for a tridiagonal one.
 *
 * The column that h reflects is [alpha; x], and h = [alpha - beta; x] is not normalized. So the
 * products with x need not wait for its norm, and a reflector takes two steps, where LAPACK's takes
 * four. x stays in A, and the head alpha - beta in a list. */
#ifndef TW_BATCHED_SPECTRAL_REDUCTION_H
#define TW_BATCHED_SPECTRAL_REDUCTION_H

#include "batched/spectral/problem.h"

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

/* The parts of B^T x, of x^T A x, and of the products of x with its own panel, itself included.
 * Only the lower tiles of a symmetric matrix are kept, and each serves as its mirror image too. */
TWI_STEP void multiply_tiles(problem p, int64_t item) {
    const twi_spectral_job *job = p.job;
    const twi_half_step step = twi_half_step_of(job);
    const twi_columns panel = job->panels[step.side];
    const double *x = column_in(p, panel, step.slot);
    const int down = twi_tiles_from(job, step.side, step.head), top = step.head / job->tile;
    if (item < down) {
        const extent rows = extent_of(job, step.side, top + (int)item, step.head);
        multiply_tile(column_in(p, panel, step.slot - step.earlier) + rows.first, panel.pitch,
                      rows.count, step.earlier + 1, x + rows.first,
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
        multiply_tile(column_in(p, job->a, own.first) + other.first, job->a.pitch, other.count,
                      own.count, NULL, NULL, x + own.first, sums);
        return;
    }
    const bool has_image = !job->is_svd && i > j;
    multiply_tile(column_in(p, job->a, other.first) + own.first, job->a.pitch, own.count,
                  other.count, x + own.first, sums, has_image ? x + other.first : NULL,
                  partial_sums_of(p, step, job->is_svd ? 0 : j) + (job->is_svd ? 0 : own.first));
    if (job->is_svd)
        return;
    sync_lanes();
    lane_vector form = splat(0);
    for (int at = 0; at < other.count; at += WIDTH)
        form += load(sums + at) * load(x + other.first + at);
    const double whole = sum_of(form) * (has_image ? 2 : 1);
    if (is_first_lane())
        column_in(p, job->tile_forms, 0)[item] = whole;
}

/* H = I - tau h h^T. For a symmetric matrix, A -= h w^T + w h^T with w = tau A h - kappa h. */
typedef struct householder {
    double beta, head, tau, kappa, first_of_w;
} householder;

/* Also leaves in the scratch the products of x with the earlier columns of its panel, and after
 * them those columns' entries in the row of the head. */
TWI_STEP householder make_householder(problem p, twi_half_step step) {
    const twi_spectral_job *job = p.job;
    const int down = twi_tiles_from(job, step.side, step.head), top = step.head / job->tile;
    const double *own = column_in(p, job->panels[step.side], step.slot - step.earlier) + step.head;
    double *dots = p.scratch, *entries = dots + TWI_PANEL_COLUMNS;
    for (int c = 0; c <= step.earlier; c += WIDTH) {
        lane_vector sum = splat(0);
        TWI_OVERLAPPED
        for (int tile = 0; tile < down; ++tile)
            sum += load(column_in(p, job->panel_sums, tile) + c);
        store(dots + c, sum);
    }
    TWI_EACH (c, step.earlier)
        entries[c] = own[c * job->panels[step.side].pitch];
    sync_lanes();
    const double alpha = list_of(p, TWI_SCALARS)[LEADING_ENTRIES + (job->number & 1)];
    householder h = {alpha, 0, 0, 0, 0};
    if (dots[step.earlier] < 0x1p-952) /* x is negligible, and its squares are not accurate */
        return h;
    h.beta = -copysign(sqrt(alpha * alpha + dots[step.earlier]), alpha);
    h.head = alpha - h.beta;
    h.tau = -1 / (h.beta * h.head);
    if (job->is_svd)
        return h;

    /* h^T A h = x^T A x + 2 head (A x)_0 + head^2 A_00, where R is L with its pairs exchanged. */
    double form = 0, product = 0, corner = 0;
    TWI_OVERLAPPED
    TWI_EACH (tile, (int)twi_tiles_of(job, step))
        form += column_in(p, job->tile_forms, 0)[tile];
    TWI_EACH (tile, down)
        product += partial_sums_of(p, step, top + tile)[step.head];
    TWI_EACH (c, step.earlier) {
        form -= dots[c] * dots[c ^ 1];
        product -= dots[c] * entries[c ^ 1];
        corner -= entries[c] * entries[c ^ 1];
    }
    product = sum_across(product);
    const double first =
        product + h.head * (column_in(p, job->a, step.head)[step.head] + sum_across(corner));
    h.kappa = h.tau / 2 * (h.tau * (sum_across(form) + h.head * (product + first)));
    h.first_of_w = h.tau * first - h.kappa * h.head;
    return h;
}

/* Finishes the reflector, adds its columns to the panels, and finds the next [alpha; x], which is
 * row `head` of the reflected B. Before the first reflector it only finds that. */
TWI_STEP void reflect(problem p, int64_t item) {
    const twi_spectral_job *job = p.job;
    const twi_half_step step = twi_half_step_of(job);
    const bool starts = job->number < 0;
    const householder none = {0, 0, 0, 0, 0}, h = starts ? none : make_householder(p, step);
    const int down = starts ? 0 : twi_tiles_from(job, step.side, step.head);
    const int length = job->lengths[step.other], next_head = step.first + !job->is_svd;
    const int next_slot = (step.slot + 1 + !job->is_svd) % (2 * TWI_PANEL_COLUMNS);
    const twi_columns own = job->panels[step.side], other = job->panels[!step.side];
    const bool is_strided = job->is_svd && step.side == 0;
    const int64_t stride = is_strided ? job->a.pitch : 1;
    double *line = column_in(p, job->a, 0) + step.head * (is_strided ? 1 : job->a.pitch);
    if (item == 0 && !starts && is_first_lane()) {
        list_of(p, is_strided ? TWI_DIAGONAL : TWI_OFF_DIAGONAL)[step.index] = h.beta;
        list_of(p, TWI_LEFT_HEADS + step.side)[step.index] = h.head;
        if (job->is_svd)
            column_in(p, own, step.slot)[step.head] = h.head;
    }
    const int begin = step.first / job->tile * job->tile + (int)item * job->span;
    for (int j = (int)twi_max(begin, step.first & -TRIMMED);
         j < begin + job->span && j < twi_padded(length); j += WIDTH) {
        const lane_vector given = load_strided(line + j * stride, stride);
        lane_vector row = given, product = splat(0);
        TWI_OVERLAPPED
        for (int tile = 0; tile < down; ++tile)
            product += load(partial_sums_of(p, step, step.head / job->tile + tile) + j);
        TWI_OVERLAPPED
        for (int c = 0; c < step.earlier; ++c) {
            const lane_vector entry = load(column_in(p, other, step.slot - step.earlier + c) + j);
            product -= p.scratch[c] * entry;
            row -= p.scratch[TWI_PANEL_COLUMNS + c] * entry;
        }
        lane_vector w = within(h.tau * (product + h.head * row), j, step.first, length);
        if (!job->is_svd && !starts) {
            const lane_vector v = pick(counted(j) == step.head, splat(h.head),
                                       load(column_in(p, own, step.slot) + j));
            w -= h.kappa * v;
            row -= h.first_of_w * v;
            store(column_in(p, own, step.slot) + j, v);
            store(column_in(p, own, step.slot + 1) + j, w);
            store(column_in(p, other, step.slot + 1) + j, v);
        }
        row -= h.head * w;
        store(column_in(p, other, step.slot) + j, w);
        store(column_in(p, job->panels[step.other], next_slot) + j,
              within(row, j, next_head + 1, length));
        store_between(line + j * stride, stride, row, next_head + 1 - j, length - j);
        store_between(list_of(p, TWI_SCALARS) + LEADING_ENTRIES + (~job->number & 1), 0, row,
                      next_head - j, next_head - j + 1);
        if (!job->is_svd)
            store_between(list_of(p, TWI_DIAGONAL) + step.first, 0, row, step.first - j,
                          step.first - j + 1);
    }
}

#endif
