/* Reflectors, and the steps between the products that apply them to the vectors. */
#ifndef TW_BATCHED_SPECTRAL_REFLECTORS_H
#define TW_BATCHED_SPECTRAL_REFLECTORS_H

#include "batched/spectral/elements.h"

/* What [alpha; x] is reflected to, where the squares of x sum to `tail`. Returns false if all but
 * alpha's real part is negligible, and so its squares are not accurate. */
TWI_STEP bool find_beta(element alpha, double tail, double *beta) {
    if (TWI_COMPLEX)
        tail += alpha.im * alpha.im;
    const bool is_reduced = tail < 0x1p-952;
    *beta = is_reduced ? alpha.re : -copysign(sqrt(alpha.re * alpha.re + tail), alpha.re);
    return !is_reduced;
}

/* Gives column j of the vectors, which the merges have left real, its imaginary part. */
TWI_STEP void make_complex(problem p, int j) {
    for (int side = 0; TWI_COMPLEX && side <= p.job->is_svd; ++side) {
        double *column = column_in(p, p.job->vectors[side], j) + twi_between_parts(p.job);
        TWI_EACH (i, p.job->size)
            column[i] = 0;
    }
}

/* Column j of diag(U, I), for a matrix with more rows than columns. */
TWI_STEP void extend_vector(problem p, int j) {
    const twi_spectral_job *job = p.job;
    const int n = job->lengths[1];
    double *column = column_in(p, job->extended, j);
    TWI_EACH (i, job->lengths[0])
        set_element(column + i, twi_between_parts(job),
                    element_of(i < n && j < n ? column_in(p, job->vectors[0], j)[i] : i == j, 0));
}

/* The number of reflector c of the job's block. */
TWI_STEP int reflector_at(const twi_spectral_job *job, int c) {
    return job->number + (job->reverses ? job->count - 1 - c : c);
}

/* A reflector that does nothing becomes zeros. */
TWI_STEP void copy_reflector(problem p, int c) {
    const twi_spectral_job *job = p.job;
    const int64_t apart = twi_between_parts(job);
    const int k = reflector_at(job, c), start = k + (!job->is_svd || job->side);
    const element head = element_at(list_of(p, TWI_LEFT_HEADS + job->side) + k, apart);
    const double *line = column_in(p, job->a, 0) + k * (job->side ? 1 : job->a.pitch);
    const int64_t stride = job->side ? job->a.pitch : 1;
    double *column = column_in(p, job->reflectors, c);
    TWI_OVERLAPPED
    TWI_EACH (below, job->lengths[job->side] - job->number) {
        const int i = job->number + below;
        set_element(column + i, apart,
                    i < start || head.re == 0 ? element_of(0, 0)
                    : i == start              ? head
                                              : element_at(line + i * stride, apart));
    }
}

/* The tau of reflector c, from h^H h: 1 / tau = h^H h / 2 + i beta Im(head). Reversed reflectors
 * stand for their adjoints. */
TWI_STEP element tau_of(problem p, int c, double square) {
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): some builds read it */
    const twi_spectral_job *job = p.job;
    const double size = square > 0 ? 2 / square : 0;
    if (!TWI_COMPLEX)
        return element_of(size, 0);
    const int k = reflector_at(job, c);
    const double beta = list_of(p, job->is_svd && !job->side ? TWI_DIAGONAL : TWI_OFF_DIAGONAL)[k];
    const double slope =
        size * (beta * list_of(p, TWI_LEFT_HEADS + job->side)[k + twi_between_parts(job)]);
    return element_times_real(element_of(1, job->reverses ? slope : -slope),
                              size / (1 + slope * slope));
}

/* Y = T Y by back substitution, for a span of its columns. Each row of Y lies together. */
TWI_STEP void solve_reflectors(problem p, int item) {
    enum { ROWS = TWI_COMPLEX ? 4 : 8 }; /* at a time, which share their loads */
    const twi_spectral_job *job = p.job;
    const int64_t pitch = job->coefficients.pitch, gram_pitch = job->gram.pitch,
                  apart = twi_between_parts(job);
    for (int j = item * job->span; j < (item + 1) * job->span && j < job->width; j += WIDTH) {
        double *y = column_in(p, job->coefficients, 0) + j;
        for (int end = job->count; end > 0; end -= ROWS) {
            const double *rows[ROWS]; /* from the last; any above the first repeat it */
            lane_elements sums[ROWS];
            TWI_UNROLLED
            for (int r = 0; r < ROWS; ++r) {
                const int64_t i = twi_max(end - 1 - r, 0);
                rows[r] = column_in(p, job->gram, 0) + i * gram_pitch;
                sums[r] = elements_within(load_elements(y + i * pitch, apart), j, 0, job->width);
            }
            TWI_OVERLAPPED
            for (int k = end; k < job->count; ++k) {
                const lane_elements known = load_elements(y + k * pitch, apart);
                TWI_UNROLLED
                for (int r = 0; r < ROWS; ++r)
                    sums[r] = minus_multiple(sums[r], element_at(rows[r] + k, apart), known);
            }
            TWI_UNROLLED
            for (int r = 0; r < ROWS; ++r) {
                const int k = end - 1 - r;
                if (k < 0)
                    break;
                const lane_elements known = multiple(tau_of(p, k, rows[r][k]), sums[r]);
                store_elements(y + k * pitch, apart, known);
                TWI_UNROLLED
                for (int above = r + 1; above < ROWS; ++above)
                    sums[above] =
                        minus_multiple(sums[above], element_at(rows[above] + k, apart), known);
            }
        }
    }
}

#endif
