/* The elements and vectors of arithmetic.h for a CPU thread that owns a matrix. The real and
 * imaginary parts of a column alternate. See arithmetic_gpu.cuh for what each function does. */
#ifndef TW_BATCHED_ORTHOGONAL_CPU_COLUMN_ELEMENTS_H
#define TW_BATCHED_ORTHOGONAL_CPU_COLUMN_ELEMENTS_H

#include "cpu/compare.h"
#include "cpu/scalar.h"

typedef scalar element;
typedef vec vector;
enum { WIDTH = LANES / PARTS };

TWI_INLINE element element_of(real re, real im) { return scalar_of(re, im); }
TWI_INLINE real real_part(element x) { return scalar_real(x); }
TWI_INLINE real imaginary_part(element x) { return scalar_imag(x); }
TWI_INLINE element conjugate(element x) { return scalar_conjugate(x); }

TWI_INLINE vector times_real(vector x, real y) { return x * vec_splat(y); }
TWI_INLINE real largest_of(vector x) { return vec_largest_lane(x)[0]; }

TWI_INLINE vector plus_times_real(vector sum, vector x, real y) {
    return vec_plus_product(sum, x, vec_splat(y));
}

TWI_INLINE vector larger_magnitudes(vector largest, vector x) {
    return vec_larger(largest, vec_abs(x));
}

TWI_INLINE piece sum_of_pieces(vector x) {
    piece pieces[LANES / PIECE];
    memcpy(pieces, &x, sizeof x);
#pragma GCC unroll 4
    for (int p = LANES / PIECE - 1; p > 0; --p)
        pieces[(p - 1) / 2] += pieces[p];
    return pieces[0];
}

#if TWI_COMPLEX

TWI_INLINE vec_mask imaginary_lanes(void) {
    return -(__builtin_convertvector(vec_indices(), vec_mask) & 1);
}

TWI_INLINE element element_times(element x, element y) {
    return element_of(x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re);
}

TWI_INLINE vector broadcast(element x) {
    return vec_select(imaginary_lanes(), vec_splat(x.im), vec_splat(x.re));
}

TWI_INLINE element entry_of(vector x, int i) { return element_of(x[2 * i], x[2 * i + 1]); }

TWI_INLINE element sum_of(vector x) {
    const piece sum = sum_of_pieces(x);
    return PIECE == 2 ? element_of(sum[0], sum[1])
                      : element_of(sum[0] + sum[PIECE - 2], sum[1] + sum[PIECE - 1]);
}

TWI_INLINE vector conjugates(vector x) {
    return (vec)((vec_mask)x ^ (imaginary_lanes() & (vec_mask)vec_splat((real)-0.0)));
}

/* A product shuffles its second factor twice, so that should be the one that a loop keeps. */
TWI_INLINE vector times(vector x, vector y) {
    return vec_minus_product(x * TWI_PICK_PARTS(y, 0, 0), TWI_PICK_PARTS(x, 1, 0),
                             conjugates(TWI_PICK_PARTS(y, 1, 1)));
}

TWI_INLINE vector plus_product(vector sum, vector x, vector y) {
    return vec_minus_product(vec_plus_product(sum, x, TWI_PICK_PARTS(y, 0, 0)),
                             TWI_PICK_PARTS(x, 1, 0), conjugates(TWI_PICK_PARTS(y, 1, 1)));
}

TWI_INLINE vector plus_conjugate_product(vector sum, vector x, vector y) {
    return vec_plus_product(vec_plus_product(sum, x, TWI_PICK_PARTS(y, 0, 0)),
                            TWI_PICK_PARTS(x, 1, 0), conjugates(TWI_PICK_PARTS(y, 1, 1)));
}

#else

TWI_INLINE element element_times(element x, element y) { return x * y; }
TWI_INLINE vector broadcast(element x) { return vec_splat(x); }
#define entry_of(x, i) (x)[i]

TWI_INLINE element sum_of(vector x) {
    const piece sum = sum_of_pieces(x);
    return PIECE == 2 ? sum[0] + sum[1] : (sum[0] + sum[PIECE / 2]) + (sum[1] + sum[PIECE - 1]);
}

TWI_INLINE vector conjugates(vector x) { return x; }
TWI_INLINE vector times(vector x, vector y) { return x * y; }

TWI_INLINE vector plus_product(vector sum, vector x, vector y) {
    return vec_plus_product(sum, x, y);
}

TWI_INLINE vector plus_conjugate_product(vector sum, vector x, vector y) {
    return vec_plus_product(sum, x, y);
}

#endif

#endif
