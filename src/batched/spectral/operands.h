/* The steps that read the caller's matrix, scaled by a power of two, and write the results in
 * order. */
#ifndef TW_BATCHED_SPECTRAL_OPERANDS_H
#define TW_BATCHED_SPECTRAL_OPERANDS_H

#include "batched/spectral/elements.h"
#include "batched/spectral/merges.h"

TWI_STEP int64_t place_in(problem p, const twi_operand *x, int i, int j) {
    return p.index * x->batch_stride + i * x->row_stride + j * x->col_stride;
}

TWI_STEP bool is_single(problem p) { return p.job->run.dtype == (TWI_COMPLEX ? TW_C64 : TW_F32); }

/* Real number `at` of an operand. */
TWI_STEP double get_real(problem p, const twi_operand *x, int64_t at) {
    return is_single(p) ? ((const loose_float *)x->data)[at] : ((const loose_double *)x->data)[at];
}

/* Adding +0 clears the sign of a zero. */
TWI_STEP void put_real(problem p, const twi_operand *x, int64_t at, double value) {
    if (is_single(p))
        ((loose_float *)x->data)[at] = (float)value + 0;
    else
        ((loose_double *)x->data)[at] = value + 0;
}

/* Only the lower triangle of a Hermitian matrix is read. An upper one comes as that of conj(A). */
TWI_STEP element given_entry(problem p, int i, int j) {
    const twi_run *run = &p.job->run;
    const int64_t at =
        p.job->is_svd || i >= j ? place_in(p, &run->a, i, j) : place_in(p, &run->a, j, i);
    if (!TWI_COMPLEX)
        return element_of(get_real(p, &run->a, at), 0);
    const element x = element_of(get_real(p, &run->a, 2 * at), get_real(p, &run->a, 2 * at + 1));
    if (p.job->is_svd)
        return x;
    return i == j ? element_of(x.re, 0)
                  : conjugate_if(run->flags & TW_OPTION_UPPER ? i > j : i < j, x);
}

TWI_STEP bool has_failed(problem p) { return list_of(p, TWI_SCALARS)[HAS_FAILED] != 0; }

TWI_STEP void put_entry(problem p, const twi_operand *x, int i, int j, element value) {
    put_real(p, x, (1 + TWI_COMPLEX) * place_in(p, x, i, j), value.re);
    if (TWI_COMPLEX)
        put_real(p, x, 2 * place_in(p, x, i, j) + 1, value.im);
}

TWI_STEP void put_value(problem p, int i, double value) {
    const twi_operand *values = &p.job->run.aux[TWI_VALUES];
    put_real(p, values, place_in(p, values, i, 0), value);
}

/* Infinite for an x that is not finite. */
TWI_STEP double larger_magnitude(double largest, double x) {
    const double size = fabs(x);
    return size <= largest ? largest : size <= DBL_MAX ? size : INFINITY;
}

TWI_STEP void find_maximum(problem p, int j) {
    const int top = p.job->is_svd ? 0 : j;
    double largest = 0;
    TWI_OVERLAPPED
    TWI_EACH (i, p.job->lengths[0] - top) {
        const element x = given_entry(p, top + i, j);
        largest = larger_magnitude(TWI_COMPLEX ? larger_magnitude(largest, x.im) : largest, x.re);
    }
    largest = largest_across(largest);
    if (is_first_lane())
        list_of(p, TWI_MAXIMA)[j] = largest;
}

TWI_STEP double largest_magnitude(const double *x, int count) {
    lane_vector largest = splat(0);
    TWI_OVERLAPPED
    for (int i = 0; i < count; i += WIDTH) {
        const lane_vector value = within(load(x + i), i, 0, count),
                          size = pick(value < 0, -value, value);
        largest = pick(size > largest, size, largest);
    }
    return largest_of(largest);
}

TWI_STEP void join_maxima(problem p) {
    const twi_spectral_job *job = p.job;
    const double largest = largest_magnitude(list_of(p, TWI_MAXIMA), job->lengths[1]);
    const bool fails = largest > DBL_MAX;
    if (!is_first_lane())
        return;
    list_of(p, TWI_SCALARS)[HAS_FAILED] = fails;
    list_of(p, TWI_SCALARS)[EXPONENT] = fails || largest == 0 ? 0 : ilogb(largest);
    if (job->run.info.data)
        ((int32_t *)job->run.info.data)[place_in(p, &job->run.info, 0, 0)] =
            fails ? TW_NOT_FINITE : 0;
}

/* A matrix that is not finite is decomposed as zeros. */
TWI_STEP void load_scaled(problem p, int j) {
    const twi_spectral_job *job = p.job;
    const int exponent = (int)list_of(p, TWI_SCALARS)[EXPONENT];
    const double scales[] = {ldexp(1.0, -exponent / 2), ldexp(1.0, exponent / 2 - exponent)};
    const int top = job->is_svd ? 0 : j / job->tile * job->tile;
    const int end = has_failed(p) || j >= job->lengths[1] ? 0 : job->lengths[0];
    double *column = column_in(p, job->a, j);
    TWI_OVERLAPPED
    TWI_EACH (below, twi_padded(job->lengths[0]) - top) {
        const int i = top + below;
        const element x = i < end ? given_entry(p, i, j) : element_of(0, 0);
        set_element(column + i, twi_between_parts(job),
                    element_times_real(element_times_real(x, scales[0]), scales[1]));
    }
}

/* Column j of V S. For a real, proper factor where det(U V^T) is -1, the least singular value and
 * its left vector change sign. Each reflector changes that determinant's sign. The merges keep it
 * positive, with the last right vector counted, which is a column of the identity or its negative.
 */
TWI_STEP void scale_vector(problem p, int j) {
    const twi_spectral_job *job = p.job;
    const int n = job->lengths[1];
    const double *values = list_of(p, TWI_FOUND);
    bool flips = !TWI_COMPLEX && job->run.flags & TW_OPTION_PROPER &&
                 rank_of(values, 0, n, j, true) == n - 1;
    if (flips) {
        double reflectors = 0;
        TWI_EACH (k, n)
            reflectors += (list_of(p, TWI_LEFT_HEADS)[k] != 0) +
                          (k + 1 < n && list_of(p, TWI_RIGHT_HEADS)[k] != 0);
        flips = ((int)sum_across(reflectors) + (list_of(p, TWI_LASTS)[n] < 0)) % 2;
    }
    const int64_t apart = twi_between_parts(job);
    double *u = column_in(p, job->vectors[0], j), *scaled = column_in(p, job->merged, j);
    TWI_EACH (i, n) {
        u[i] = flips ? -u[i] : u[i];
        const element v = conjugate(element_at(column_in(p, job->vectors[1], j) + i, apart));
        set_element(scaled + i, apart, element_times_real(v, flips ? -values[j] : values[j]));
    }
}

/* The magnitudes from row i on, or for a complex column their squares. */
TWI_STEP lane_vector sizes_at(const double *column, int64_t apart, int i, int rows) {
    const lane_elements x = elements_within(load_elements(column + i, apart), i, 0, rows);
    if (TWI_COMPLEX)
        return x.re * x.re + x.im * x.im;
    return pick(x.re < 0, -x.re, x.re);
}

/* The row of the first entry that is within 1 part in 1,024 of the largest. */
TWI_STEP int leading_row(const double *column, int64_t apart, int rows) {
    const double tied = 1 - 0x1p-10;
    lane_vector largest = splat(0), left = splat(0); /* the rows from that entry on */
    TWI_OVERLAPPED
    for (int i = 0; i < rows; i += WIDTH) {
        const lane_vector size = sizes_at(column, apart, i, rows);
        largest = pick(size > largest, size, largest);
    }
    const double least = largest_of(largest) * (TWI_COMPLEX ? tied * tied : tied);
    TWI_OVERLAPPED
    for (int i = 0; i < rows; i += WIDTH) {
        const lane_vector own = rows - counted(i);
        left = pick((sizes_at(column, apart, i, rows) > least) & (own > left), own, left);
    }
    return (rows - (int)largest_of(left)) % rows;
}

/* The sign or phase that makes x positive. */
TWI_STEP element phase_for(element x) {
    return TWI_COMPLEX ? element_times_real(conjugate(x), 1 / sqrt(x.re * x.re + x.im * x.im))
                       : element_of(x.re < 0 ? -1 : 1, 0);
}

/* Stores scale times the column. In `real_row` that is real but for rounding, which is dropped. */
TWI_STEP void put_column(problem p, const twi_operand *x, int j, const double *column, int rows,
                         element scale, int real_row) {
    if (!x->data)
        return;
    TWI_OVERLAPPED
    TWI_EACH (i, rows) {
        const element entry =
            element_times(scale, element_at(column + i, twi_between_parts(p.job)));
        put_entry(p, x, i, j, element_of(entry.re, i == real_row ? 0 * entry.im : entry.im));
    }
}

/* Column j of both polar factors. P is made Hermitian from its lower triangle. */
TWI_STEP void store_polar(problem p, int j, double one, int exponent) {
    const twi_spectral_job *job = p.job;
    const twi_operand *stretch = &job->run.aux[TWI_RIGHT];
    const int n = job->lengths[1];
    put_column(p, &job->run.out, j, column_in(p, job->spare, j), n, element_of(one, 0), -1);
    TWI_EACH (i, stretch->data ? n : 0) {
        const element lower =
            element_at(column_in(p, job->a, twi_min(i, j)) + twi_max(i, j), twi_between_parts(job));
        const double im = i == j ? 0 : conjugate_if(i < j, lower).im;
        put_entry(p, stretch, i, j,
                  element_of(one * ldexp(lower.re, exponent), one * ldexp(im, exponent)));
    }
}

TWI_STEP void store_result(problem p, int j) {
    const twi_spectral_job *job = p.job;
    const twi_run *run = &job->run;
    const int m = job->lengths[0], n = job->lengths[1];
    const int exponent = (int)list_of(p, TWI_SCALARS)[EXPONENT];
    const double one = has_failed(p) ? NAN : 1, *values = list_of(p, TWI_FOUND);
    if (twi_is_polar(run)) {
        store_polar(p, j, one, exponent);
        return;
    }
    if (run->task == TWI_REDUCE) {
        const double largest = largest_magnitude(values, n);
        double negated = -largest;
        TWI_EACH (i, n)
            negated = fmax(negated, -values[i]);
        const double least = -largest_across(negated);
        if (is_first_lane())
            put_value(p, 0, one * (least > 0 ? largest / least : INFINITY));
        return;
    }
    const int place = j < n ? rank_of(values, 0, n, j, job->is_svd) : j;
    if (j < n && is_first_lane())
        put_value(p, place, one * ldexp(values[j], exponent));
    if (!twi_has_vectors(run))
        return;
    const int64_t apart = twi_between_parts(job);
    const double *deciding = column_in(p, job->vectors[job->is_svd], j < n ? j : 0);
    const int row = j < n ? leading_row(deciding, apart, n) : -1;
    const element phase = element_times_real(
        j < n ? phase_for(element_at(deciding + row, apart)) : element_of(1, 0), one);
    put_column(p, &run->out, place, column_in(p, job->vectors[0], j), m,
               conjugate_if(job->is_svd, phase), job->is_svd ? -1 : row);
    if (job->is_svd && j < n)
        put_column(p, &run->aux[TWI_RIGHT], place, deciding, n, phase, row);
}

#endif
