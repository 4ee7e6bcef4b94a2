/* Determinants from pivots, on the CPU. */
#ifndef TW_BATCHED_LU_CPU_DETERMINANT_H
#define TW_BATCHED_LU_CPU_DETERMINANT_H

#include "batched/lu/lu.h"
#include "batched/triangular/cpu/divider.h"

/* A product of pivots, kept as a fraction and an exponent so that only the result can overflow. */
typedef struct determinant {
    scalar_vec fraction; /* of magnitude near 1, so that its logarithm cannot cancel */
    vec_bits exponent;
} determinant;

TWI_INLINE determinant determinant_start(bool odd) {
    return (determinant){svec_from_real(vec_splat(odd ? -1 : 1)), {0}};
}

#if TWI_COMPLEX
TWI_INLINE void determinant_multiply(determinant *product, scalar_vec pivot) {
    const vec size = larger_part(pivot), scale = scale_for(size);
    const vec_bits field = (vec_bits)(size * scale) & EXPONENT_FIELD(2 * EXPONENT_BIAS + 1);
    const scalar_vec fraction =
        svec_scaled(svec_scaled(pivot, scale), (vec)(EXPONENT_FIELD(2 * EXPONENT_BIAS) - field));
    scalar_vec next = svec_times(product->fraction, svec_select(is_usable(pivot), fraction, pivot));
    product->exponent += (field >> FRACTION_BITS) - ((vec_bits)scale >> FRACTION_BITS);
    for (int halving = 0; halving < 2; ++halving) { /* |next| < 4 */
        const vec_mask high = squared_magnitude(next) > 2;
        next = svec_select(high, svec_scaled(next, vec_splat((real)0.5)), next);
        product->exponent -= (vec_bits)high;
    }
    product->fraction = next;
}

TWI_INLINE real magnitude_of(scalar fraction) {
    return real_sqrt(squared_magnitude(svec_splat(fraction))[0]);
}

TWI_INLINE scalar sign_of(scalar fraction) {
    const real size = magnitude_of(fraction);
    return size == 0 ? fraction : scalar_of(fraction.re / size, fraction.im / size);
}
#else
TWI_INLINE void determinant_multiply(determinant *product, vec pivot) {
    const vec scale = scale_for(pivot), normal = pivot * scale;
    const vec_bits field = (vec_bits)normal & EXPONENT_FIELD(2 * EXPONENT_BIAS + 1);
    const vec fraction = (vec)(((vec_bits)normal ^ field) | EXPONENT_FIELD(EXPONENT_BIAS));
    const vec next = product->fraction * vec_select(is_usable(pivot), fraction, pivot);
    const vec_mask high = vec_abs(next) > (real)M_SQRT2;
    product->fraction = vec_select(high, next / 2, next);
    product->exponent +=
        (field >> FRACTION_BITS) - ((vec_bits)scale >> FRACTION_BITS) - (vec_bits)high;
}

TWI_INLINE real magnitude_of(real fraction) { return (real)fabs(fraction); }
TWI_INLINE real sign_of(real fraction) { return fraction > 0 ? 1 : fraction < 0 ? -1 : fraction; }
#endif

TWI_INLINE real power_of_two(int64_t exponent) {
    const real_bits bits = EXPONENT_FIELD(exponent + EXPONENT_BIAS);
    real value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Writes the first `lanes` products as those of the matrices from `first` on. */
static inline void determinant_report(const twi_run *run, determinant product, int64_t first,
                                      int lanes) {
    /* Copies, since a store through loose_real could alias the run and force reloads. */
    const twi_operand values = run->out, signs = run->aux[TWI_SIGNS];
    for (int lane = 0; lane < lanes; ++lane) {
        const int64_t exponent = (real_bits)product.exponent[lane];
        const scalar fraction = /* no negative zero */
            scalar_sum(lane_load(lane_at(&product.fraction, 0) + lane), scalar_of(0, 0));
        if (signs.data) {
            *matrix_of(signs, first + lane) = sign_of(fraction);
            *real_matrix_of(values, first + lane) =
                (real)exponent * (real)M_LN2 + real_log(magnitude_of(fraction));
        } else {
            const int64_t most = 2 * EXPONENT_BIAS - 4,
                          held = twi_max(twi_min(exponent, most), -most);
            const real half = power_of_two(held / 2), rest = power_of_two(held - held / 2);
            *matrix_of(values, first + lane) =
                scalar_of(scalar_real(fraction) * half * rest, scalar_imag(fraction) * half * rest);
        }
    }
}

#endif
