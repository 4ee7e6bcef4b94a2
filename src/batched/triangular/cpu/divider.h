/* Testing pivots, and dividing by them. */
#ifndef TW_BATCHED_TRIANGULAR_CPU_DIVIDER_H
#define TW_BATCHED_TRIANGULAR_CPU_DIVIDER_H

#include <float.h>

#include "batched/cpu/operand.h"
#include "core/numbers.h"
#include "cpu/scalar_lanes.h"

#if TWI_BITS == 32
enum { FRACTION_BITS = FLT_MANT_DIG - 1, EXPONENT_BIAS = FLT_MAX_EXP - 1 };
#else
enum { FRACTION_BITS = DBL_MANT_DIG - 1, EXPONENT_BIAS = DBL_MAX_EXP - 1 };
#endif

#define EXPONENT_FIELD(value) ((real_bits)(value) << FRACTION_BITS)

/* A power of two near 1 / sqrt(|pivot|). */
TWI_INLINE vec scale_for(vec pivot) {
    const vec_bits half = (vec_bits)pivot >> 1 & EXPONENT_FIELD(EXPONENT_BIAS);
    return (vec)(EXPONENT_FIELD(EXPONENT_BIAS + EXPONENT_BIAS / 2) - half);
}

/* x / y, given 1 / y. Unlike x times that, it is exact if it is representable. */
TWI_INLINE vec refined_quotient(vec x, vec y, vec inverse) {
    if (!FUSES_MULTIPLY_ADD)
        return x / y;
    const vec rough = x * inverse;
    return vec_minus_product(rough, vec_minus_product(x, rough, y), -inverse);
}

#if TWI_COMPLEX

/* Division by a pivot p of any size, as x conj(p) / |p|^2 with x and p scaled alike. p / p is
 * exactly 1, so equal rows cancel. 0 / 0 gives 0. */
typedef struct divider {
    vec scale, norm, inverse; /* norm = |value|^2 */
    scalar_vec value;         /* pivot * scale */
} divider;

TWI_INLINE vec larger_part(scalar_vec x) { return vec_larger(vec_abs(x.re), vec_abs(x.im)); }

/* x conj(y). Each product is rounded, so for x = y the imaginary part cancels. */
TWI_INLINE scalar_vec times_conjugate(scalar_vec x, scalar_vec y) {
    return svec_of(vec_rounded(x.re * y.re) + vec_rounded(x.im * y.im),
                   vec_rounded(x.im * y.re) - vec_rounded(x.re * y.im));
}

TWI_INLINE vec squared_magnitude(scalar_vec x) {
    return vec_rounded(x.re * x.re) + vec_rounded(x.im * x.im);
}

/* The larger part goes to [1/4, 1/2), as far as a normal power of two takes it. Then nothing
 * overflows before the quotient does. */
TWI_INLINE divider divider_of(scalar_vec pivot) {
    const real least = TWI_BITS == 32 ? FLT_MIN : (real)DBL_MIN;
    const real for_zero =
        TWI_BITS == 32 ? (real)0x1p-60 : (real)0x1p-500; /* its square is normal */
    const vec size = larger_part(pivot);
    const vec_bits field = (vec_bits)size & EXPONENT_FIELD(2 * EXPONENT_BIAS + 1);
    const vec scale =
        vec_larger(vec_splat(least), (vec)(EXPONENT_FIELD(2 * EXPONENT_BIAS - 2) - field));
    scalar_vec value = svec_scaled(pivot, scale);
    value.re = vec_choose(vec_equal(size, (vec){0}), vec_splat(for_zero), value.re);
    const vec norm = squared_magnitude(value);
    return (divider){scale, norm, 1 / norm, value};
}

TWI_INLINE scalar_vec multiplier_of(divider by, scalar_vec dividend) {
    const scalar_vec product = times_conjugate(svec_scaled(dividend, by.scale), by.value);
    return svec_of(refined_quotient(product.re, by.norm, by.inverse),
                   refined_quotient(product.im, by.norm, by.inverse));
}

TWI_INLINE scalar_vec quotient_of(divider by, scalar_vec dividend) {
    return multiplier_of(by, dividend);
}

/* A real pivot gets the bits that a Cholesky factorization gives its reciprocal. */
static inline scalar_vec reciprocals_of(scalar_vec pivot) {
    const scalar_vec of_real = svec_from_real(1 / pivot.re);
    if (!vec_any(pivot.im != 0))
        return of_real;
    return svec_choose(vec_equal(pivot.im, (vec){0}), of_real,
                       quotient_of(divider_of(pivot), svec_from_real(vec_splat(1))));
}

static inline scalar reciprocal_of(scalar pivot) {
    return pivot.im == 0 ? scalar_of(1 / pivot.re, 0)
                         : svec_lane(reciprocals_of(svec_splat(pivot)), 0);
}

TWI_INLINE vec_mask is_usable(scalar_vec pivot) {
    return (larger_part(pivot) > 0) & (vec_abs(pivot.re) < (real)INFINITY) &
           (vec_abs(pivot.im) < (real)INFINITY);
}

#else

/* Division by a pivot of any size, mostly with multiply-adds. A quotient that is representable is
 * exact unless the dividend is subnormal, so equal rows cancel. 0 / 0 gives 0. */
typedef struct divider {
    vec scale, value, inverse; /* value = |pivot * scale| */
} divider;

TWI_INLINE divider divider_of(vec pivot) {
    /* Rounding loses this addend unless the pivot is zero, where it keeps the inverse finite. */
    const real absorbed = TWI_BITS == 32 ? (real)0x1p-120 : (real)0x1p-700;
    const vec scale =
        (vec)((vec_bits)scale_for(pivot) | ((vec_bits)pivot ^ (vec_bits)vec_abs(pivot)));
    const vec value = pivot * scale + absorbed;
    return (divider){scale, value, 1 / value};
}

/* For a dividend that is no larger than the pivot. */
TWI_INLINE vec multiplier_of(divider by, vec dividend) {
    return refined_quotient(dividend * by.scale, by.value, by.inverse);
}

TWI_INLINE vec quotient_of(divider by, vec dividend) {
    const vec close = multiplier_of(by, dividend);
    if (!FUSES_MULTIPLY_ADD)
        return close;
    const vec rough = dividend * by.scale * by.inverse; /* correcting an infinity gives NaN */
    return vec_choose(vec_greater(vec_splat(INFINITY), vec_abs(rough)), close, rough);
}

TWI_INLINE vec reciprocals_of(vec pivot) { return 1 / pivot; }
TWI_INLINE real reciprocal_of(real pivot) { return 1 / pivot; }

TWI_INLINE vec_mask is_usable(vec pivot) {
    return (vec_abs(pivot) > 0) & (vec_abs(pivot) < (real)INFINITY);
}

#endif

enum { DIVIDER_SLOTS = (sizeof(divider) + sizeof(scalar_vec) - 1) / sizeof(scalar_vec) };

TWI_INLINE bool is_usable_scalar(scalar pivot) {
    const real re = scalar_real(pivot), im = scalar_imag(pivot);
    return (re != 0 || im != 0) && isfinite(re) && isfinite(im);
}

#endif
