/* The elements and vectors of arithmetic.h in the compact layout, where the two are the same. See
 * arithmetic_gpu.cuh for what each function does. */
#ifndef TW_BATCHED_ORTHOGONAL_CPU_COMPACT_ELEMENTS_H
#define TW_BATCHED_ORTHOGONAL_CPU_COMPACT_ELEMENTS_H

#include "cpu/compare.h"
#include "cpu/scalar.h"

typedef scalar_vec element;
typedef scalar_vec vector;
enum { WIDTH = 1 };

TWI_INLINE element element_of(vec re, vec im) { return svec_of(re, im); }
TWI_INLINE vec real_part(element x) { return svec_real(x); }
TWI_INLINE vec imaginary_part(element x) { return svec_imag(x); }
TWI_INLINE element conjugate(element x) { return svec_conjugate(x); }
TWI_INLINE element element_times(element x, element y) { return svec_times(x, y); }

TWI_INLINE vector broadcast(element x) { return x; }
#define entry_of(x, i) (x)
TWI_INLINE element sum_of(vector x) { return x; }
TWI_INLINE vector conjugates(vector x) { return svec_conjugate(x); }
TWI_INLINE vector times(vector x, vector y) { return svec_times(x, y); }
TWI_INLINE vector times_real(vector x, vec y) { return svec_scaled(x, y); }

TWI_INLINE vector plus_product(vector sum, vector x, vector y) {
    return svec_plus_product(sum, x, y);
}

TWI_INLINE vector plus_conjugate_product(vector sum, vector x, vector y) {
    return svec_plus_product(sum, x, svec_conjugate(y));
}

TWI_INLINE vector plus_times_real(vector sum, vector x, vec y) {
    return svec_of(vec_plus_product(svec_real(sum), svec_real(x), y),
                   vec_plus_product(svec_imag(sum), svec_imag(x), y));
}

TWI_INLINE vector larger_magnitudes(vector largest, vector x) {
    return svec_of(vec_larger(svec_real(largest), vec_abs(svec_real(x))),
                   vec_larger(svec_imag(largest), vec_abs(svec_imag(x))));
}

TWI_INLINE vec largest_of(vector x) {
    return TWI_COMPLEX ? vec_larger(svec_real(x), svec_imag(x)) : svec_real(x);
}

#endif
