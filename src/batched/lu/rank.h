/* The rule for the numerical rank, for both devices. */
#ifndef TW_BATCHED_LU_RANK_H
#define TW_BATCHED_LU_RANK_H

#include <float.h>
#include <math.h>

#include "batched/run.h"

/* The includer defines `twi_pivot` as the type of an entry. A finite one has a finite size. */
TWI_SHARED_INLINE double twi_pivot_size(twi_pivot pivot) {
#if TWI_COMPLEX
    const double re = fabs((double)pivot.re), im = fabs((double)pivot.im);
    return re <= DBL_MAX && im <= DBL_MAX ? fmin(hypot(re, im), DBL_MAX) : re + im;
#else
    return fabs((double)pivot);
#endif
}

TWI_SHARED_INLINE int32_t twi_rank_of(const twi_run *run, int64_t m, double epsilon) {
    const twi_pivot *diagonal = (const twi_pivot *)twi_matrix_at(&run->a, m, sizeof(twi_pivot));
    const int64_t step = run->a.row_stride + run->a.col_stride;
    double largest = 0;
    for (int64_t k = 0; k < run->n; ++k) {
        const double size = twi_pivot_size(diagonal[k * step]);
        if (!(size <= DBL_MAX))
            return -1;
        largest = size > largest ? size : largest;
    }
    const double tolerance =
        run->tolerance < 0 ? (double)run->n * epsilon * largest : run->tolerance;
    int32_t rank = 0;
    for (int64_t k = 0; k < run->n; ++k)
        rank += twi_pivot_size(diagonal[k * step]) > tolerance;
    return rank;
}

#endif
