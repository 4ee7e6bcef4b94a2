/* Divide and conquer on a tridiagonal (stedc) or bidiagonal (bdsdc) matrix, from leaves of one
 * entry.
 *
 * Two tridiagonal halves merge as diag(Q1, Q2) (D + z z^T) diag(Q1, Q2)^T, where z comes from the
 * last row of Q1 and the first of Q2. Those rows are kept apart, so values alone need no vectors.
 *
 * A bidiagonal block has one more column than rows, and the whole matrix is given one of zeros. The
 * last right vector is the null one, and the last left one stands for the row that joins the next
 * block. A merge rotates the two null vectors so that one stays null. What remains is D with z in
 * the row of the other, whose pole is 0, and its secular equation has the squares of the poles.
 *
 * Nothing is moved: a root takes the column of the pole below it, and a deflated pole keeps its
 * own. */
#ifndef TW_BATCHED_SPECTRAL_MERGES_H
#define TW_BATCHED_SPECTRAL_MERGES_H

#include "batched/spectral/secular.h"

TWI_STEP halves halves_at(const twi_spectral_job *job, int merge) {
    const halves own = {twi_boundary(job, merge, job->count),
                        twi_boundary(job, 2 * merge + 1, 2 * job->count),
                        twi_boundary(job, merge + 1, job->count)};
    return own;
}

TWI_STEP halves halves_around(const twi_spectral_job *job, int i) {
    return halves_at(job, (int)((((int64_t)i + 1) * job->count - 1) / job->size));
}

/* The entry beside diagonal entry i, or 0 past an end. */
TWI_STEP double beside(problem p, int i) {
    return i >= 0 && i + 1 < p.job->lengths[1] ? list_of(p, TWI_OFF_DIAGONAL)[i] : 0;
}

TWI_STEP void start_leaf(problem p, int i) {
    const twi_spectral_job *job = p.job;
    if (!is_first_lane())
        return;
    list_of(p, TWI_FOUND)[i] =
        job->is_svd ? 0 : list_of(p, TWI_DIAGONAL)[i] - fabs(beside(p, i - 1)) - fabs(beside(p, i));
    list_of(p, TWI_FIRSTS)[i] = list_of(p, TWI_LASTS)[i] = 1;
    for (int side = 0; side <= job->is_svd && twi_has_vectors(&job->run); ++side)
        column_in(p, job->vectors[side], i)[i] = 1;
}

/* How many values of [begin, end) come before number i. */
TWI_STEP int rank_of(const double *values, int begin, int end, int i, bool falls) {
    const double sign = falls ? -1 : 1, own = sign * values[i];
    lane_vector before = splat(0);
    TWI_OVERLAPPED
    for (int j = begin; j < end; j += WIDTH) {
        const lane_vector value = sign * load(values + j);
        before +=
            within(pick((value < own) | ((value == own) & (counted(j) < i)), splat(1), splat(0)), j,
                   begin, end);
    }
    return (int)sum_of(before);
}

TWI_STEP void sort_pole(problem p, int i) {
    const halves h = halves_around(p.job, i);
    const double *values = list_of(p, TWI_FOUND);
    const double first = list_of(p, TWI_FIRSTS)[i], last = list_of(p, TWI_LASTS)[i];
    const int place = h.begin + rank_of(values, h.begin, h.end, i, false);
    const bool is_alone = h.end - h.begin == 1, is_upper = i < h.middle;
    const double e = beside(p, h.middle - 1), root = sqrt(fabs(e));
    const double z = is_alone ? 0
                     : is_upper
                         ? last * (p.job->is_svd ? list_of(p, TWI_DIAGONAL)[h.middle - 1] : root)
                         : first * (p.job->is_svd ? e : copysign(root, e));
    if (!is_first_lane())
        return;
    list_of(p, TWI_ORDER)[place] = i;
    list_of(p, TWI_SORTED_POLES)[place] = values[i];
    list_of(p, TWI_SORTED_Z)[place] = list_of(p, TWI_Z)[i] = z;
    list_of(p, TWI_FIRST_ROW)[i] = is_upper || is_alone ? first : 0;
    list_of(p, TWI_LAST_ROW)[i] = is_upper && !is_alone ? 0 : last;
}

/* [x_i, x_j] = [c x_i - s x_j, s x_i + c x_j] */
TWI_STEP void rotate_pair(double *x, int i, int j, double c, double s) {
    const double old = x[i];
    x[i] = c * old - s * x[j];
    x[j] = s * old + c * x[j];
}

/* Records the rotation that takes all of a weight from column i to column j. */
TWI_STEP void record_rotation(problem p, int place, int i, int j, double c, double s) {
    list_of(p, TWI_ROTATED)[place] = i;
    list_of(p, TWI_ROTATED_WITH)[place] = j;
    list_of(p, TWI_COSINES)[place] = c;
    list_of(p, TWI_SINES)[place] = s;
    rotate_pair(list_of(p, TWI_FIRST_ROW), i, j, c, s);
    rotate_pair(list_of(p, TWI_LAST_ROW), i, j, c, s);
}

typedef struct pole {
    int index;
    double value, z;
} pole;

/* `below` is the pole that was kept before, or -1. Returns the index of this one. */
TWI_STEP int keep_pole(problem p, pole kept, int below) {
    list_of(p, TWI_POLES)[kept.index] = kept.value;
    list_of(p, TWI_Z)[kept.index] = kept.z;
    list_of(p, TWI_NEXT_POLES)[kept.index] = FAR_POLE;
    if (below >= 0)
        list_of(p, TWI_NEXT_POLES)[below] = kept.value;
    return kept.index;
}

TWI_STEP void deflate_pole(problem p, int i, double value) {
    list_of(p, TWI_POLES)[i] = FAR_POLE;
    list_of(p, TWI_Z)[i] = 0;
    list_of(p, TWI_FOUND)[i] = value;
}

/* Takes out the poles whose weights are negligible, and one of any two that nearly coincide (laed2,
 * lasd2). */
TWI_STEP void deflate(problem p, int merge) {
    const bool is_svd = p.job->is_svd;
    const halves h = halves_at(p.job, merge);
    const double *values = list_of(p, TWI_SORTED_POLES), *weights = list_of(p, TWI_SORTED_Z);
    if (h.begin == h.end || !is_first_lane())
        return;
    const double e = fabs(beside(p, h.middle - 1)), reach = is_svd ? 1 : sqrt(2 * e);
    const bool has_zero_pole = is_svd && h.end - h.begin > 1;
    const double largest =
        fmax(fmax(fabs(values[h.begin]), fabs(values[h.end - 1])),
             fmax(e, has_zero_pole ? fabs(list_of(p, TWI_DIAGONAL)[h.middle - 1]) : 0));
    const double tolerance = 2 * DBL_EPSILON * fmax(largest, 0x1p-100);
    int rotations = 0, below = -1;
    pole kept = {-1, 0, 0};
    double exact = 0;
    if (has_zero_pole) {
        const double upper = list_of(p, TWI_Z)[h.middle - 1], lower = list_of(p, TWI_Z)[h.end - 1];
        exact = hypot(upper, lower);
        const bool is_tiny = exact < 0x1p-500;
        record_rotation(p, h.begin + rotations++, h.end - 1, h.middle - 1,
                        is_tiny ? 1 : upper / exact, is_tiny ? 0 : lower / exact);
        deflate_pole(p, h.end - 1, 0);
        const pole zero = {h.middle - 1, 0, fmax(exact, tolerance)};
        kept = zero;
    }
    for (int place = h.begin; place < h.end; ++place) {
        pole next = {(int)list_of(p, TWI_ORDER)[place], values[place], weights[place]};
        if (has_zero_pole && (next.index == h.middle - 1 || next.index == h.end - 1))
            continue;
        if (fabs(next.z) * reach <= tolerance) {
            deflate_pole(p, next.index, next.value);
            continue;
        }
        next.value = is_svd ? fmax(next.value, tolerance) : next.value;
        const double apart = next.value - kept.value, square = kept.z * kept.z + next.z * next.z;
        if (kept.index >= 0 && (is_svd ? kept.value > 0 && apart <= tolerance
                                       : fabs(apart * kept.z * next.z) <= tolerance * square)) {
            const double z = sqrt(square), c = next.z / z, s = kept.z / z;
            const double shift = is_svd ? 0 : s * s * apart;
            record_rotation(p, h.begin + rotations++, kept.index, next.index, c, s);
            deflate_pole(p, kept.index, kept.value + shift);
            next.value -= shift;
            next.z = z;
        } else if (kept.index >= 0) {
            below = keep_pole(p, kept, below);
        }
        kept = next;
    }
    if (has_zero_pole && kept.value == 0)
        deflate_pole(p, kept.index, exact);
    else if (kept.index >= 0)
        keep_pole(p, kept, below);
    list_of(p, TWI_ROTATIONS)[h.begin] = rotations;
}

/* Entries of root j's vector, not normalized: z_i / (pole_i - root), or on the left of an SVD the
 * product of the merged matrix with that. */
TWI_STEP lane_vector secular_entries(problem p, halves h, int j, int i, bool is_left) {
    const lane_vector poles = load(list_of(p, TWI_POLES) + i);
    const lane_vector right = load(list_of(p, TWI_WEIGHTS) + i) / distances_from_root(p, poles, j);
    return within(is_left ? pick(poles == 0, splat(-1), poles * right) : right, i, h.begin, h.end);
}

/* Column j of S, by which the merge multiplies diag(Q1, Q2), and its first and last entries after
 * that. A small merge also does the multiplication. */
TWI_STEP void find_vector(problem p, int j) {
    const twi_spectral_job *job = p.job;
    const halves h = halves_around(job, j);
    const bool is_root = list_of(p, TWI_Z)[j] != 0, is_left = job->is_svd && job->side == 0;
    const bool has_vectors = twi_has_vectors(&job->run);
    const double *first_row = list_of(p, TWI_FIRST_ROW), *last_row = list_of(p, TWI_LAST_ROW);
    double *column = column_in(p, job->merged, j);
    lane_vector squares = splat(0), firsts = squares, lasts = squares;
    TWI_OVERLAPPED
    for (int i = h.begin; i < h.end && is_root; i += WIDTH) {
        const lane_vector entries = secular_entries(p, h, j, i, is_left);
        squares += entries * entries;
        firsts += within(entries * load(first_row + i), i, h.begin, h.end);
        lasts += within(entries * load(last_row + i), i, h.begin, h.end);
        if (has_vectors)
            store_between(column + i, 1, entries, 0, h.end - i);
    }
    const double scale = is_root ? 1 / sqrt(sum_of(squares)) : 1;
    const double first = is_root ? sum_of(firsts) * scale : first_row[j],
                 last = is_root ? sum_of(lasts) * scale : last_row[j];
    if (!is_left && is_first_lane()) {
        list_of(p, TWI_FIRSTS)[j] = first;
        list_of(p, TWI_LASTS)[j] = last;
    }
    if (!has_vectors)
        return;
    TWI_EACH (i, h.end - h.begin)
        column[h.begin + i] = is_root ? column[h.begin + i] * scale : h.begin + i == j;
    sync_lanes();
    /* The rotation of the null vectors is on the right alone. */
    for (int place = h.begin + (int)list_of(p, TWI_ROTATIONS)[h.begin] - 1;
         place >= h.begin + is_left && is_first_lane(); --place)
        rotate_pair(column, (int)list_of(p, TWI_ROTATED)[place],
                    (int)list_of(p, TWI_ROTATED_WITH)[place], list_of(p, TWI_COSINES)[place],
                    -list_of(p, TWI_SINES)[place]);
    if (twi_divide_up(job->size, job->count) > TWI_LARGEST_SMALL_MERGE)
        return;
    sync_lanes();
    for (int half = 0; half < 2; ++half) {
        const int begin = half ? h.middle : h.begin, end = half ? h.end : h.middle;
        for (int i = begin; i < end; i += WIDTH) {
            lane_vector sum = splat(0);
            TWI_OVERLAPPED
            for (int k = begin; k < end; ++k)
                sum += within(load(column_in(p, job->vectors[job->side], k) + i), i, begin, end) *
                       column[k];
            store_between(column_in(p, job->spare, j) + i, 1, sum, 0, end - i);
        }
    }
}

#endif
