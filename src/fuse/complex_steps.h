/* Entrywise steps on complex values, in terms of real ones. Scalar code and both devices' entrywise
 * passes share them, and each first defines
 *
 *   part                     the type of a real value
 *   TWI_STEP(kind, a, b, c)  a real step
 *   TWI_PART(number)         a constant
 *   TWI_FORMULA              what precedes a function
 *
 * The two macros may use `to`, which the functions only pass on. */
#ifndef TW_FUSE_COMPLEX_STEPS_H
#define TW_FUSE_COMPLEX_STEPS_H

#include "fuse/kinds.h"

typedef struct parts {
    part re, im;
} parts;

#define OF(kind, a) TWI_STEP(kind, a, TWI_PART(0), TWI_PART(0))
#define OF_TWO(kind, a, b) TWI_STEP(kind, a, b, TWI_PART(0))
#define PLUS(a, b) OF_TWO(TW_STEP_ADD, a, b)
#define MINUS(a, b) OF_TWO(TW_STEP_SUBTRACT, a, b)
#define TIMES(a, b) OF_TWO(TW_STEP_MULTIPLY, a, b)
#define OVER(a, b) OF_TWO(TW_STEP_DIVIDE, a, b)
#define IS_ZERO(a) OF_TWO(TW_STEP_EQUAL, a, TWI_PART(0))
#define WHERE(a, b, c) TWI_STEP(TW_STEP_WHERE, a, b, c)

TWI_FORMULA parts parts_of(part re, part im) {
    const parts z = {re, im};
    return z;
}

TWI_FORMULA parts complex_product(void *to, parts a, parts b) {
    return parts_of(MINUS(TIMES(a.re, b.re), TIMES(a.im, b.im)),
                    PLUS(TIMES(a.re, b.im), TIMES(a.im, b.re)));
}

/* Smith's method, which squares nothing: (u, v) is b over its larger part. Where a sum could
 * overflow, both sides are halved. */
TWI_FORMULA parts complex_quotient(void *to, parts a, parts b) {
    const part is_steep = OF_TWO(TW_STEP_LESS, OF(TW_STEP_ABS, b.re), OF(TW_STEP_ABS, b.im));
    const part large = WHERE(is_steep, b.im, b.re), small = WHERE(is_steep, b.re, b.im);
    const part scale = WHERE(OF_TWO(TW_STEP_LESS, TWI_PART(0.25), OF(TW_STEP_ABS, large)),
                             TWI_PART(0.5), TWI_PART(1));
    const part ratio = TIMES(OVER(small, large), scale),
               divisor = PLUS(TIMES(large, scale), TIMES(small, ratio));
    const part u = WHERE(is_steep, ratio, scale), v = WHERE(is_steep, scale, ratio);
    return parts_of(OVER(PLUS(TIMES(a.re, u), TIMES(a.im, v)), divisor),
                    OVER(MINUS(TIMES(a.im, u), TIMES(a.re, v)), divisor));
}

/* 1, or 1/4 for a number so large that its magnitude might overflow. */
TWI_FORMULA part scale_below_overflow(void *to, parts a) {
    const part size = PLUS(OF(TW_STEP_ABS, a.re), OF(TW_STEP_ABS, a.im));
    return WHERE(OF_TWO(TW_STEP_LESS, TWI_PART(0x1p100), size), TWI_PART(0.25), TWI_PART(1));
}

/* The larger part of the root comes from a sum, in which nothing cancels. */
TWI_FORMULA parts complex_root(void *to, parts a) {
    const part scale = scale_below_overflow(to, a), re = TIMES(scale, OF(TW_STEP_ABS, a.re));
    const part sum = PLUS(re, OF_TWO(TWI_STEP_HYPOT, re, TIMES(scale, a.im)));
    const part large =
        TIMES(OF(TW_STEP_SQRT, TIMES(TWI_PART(0.5), sum)),
              WHERE(OF_TWO(TW_STEP_LESS, scale, TWI_PART(1)), TWI_PART(2), TWI_PART(1)));
    const part small =
        WHERE(IS_ZERO(large), large, OVER(OF(TW_STEP_ABS, a.im), PLUS(large, large)));
    const part is_left = OF_TWO(TW_STEP_LESS, a.re, TWI_PART(0));
    return parts_of(WHERE(is_left, small, large),
                    OF_TWO(TWI_STEP_COPYSIGN, WHERE(is_left, large, small), a.im));
}

TWI_FORMULA parts complex_exponential(void *to, parts a) {
    const part size = OF(TW_STEP_EXP, a.re);
    return parts_of(TIMES(size, OF(TW_STEP_COS, a.im)),
                    WHERE(IS_ZERO(a.im), a.im, TIMES(size, OF(TW_STEP_SIN, a.im))));
}

TWI_FORMULA parts complex_logarithm(void *to, parts a) {
    const part scale = scale_below_overflow(to, a),
               is_scaled = OF_TWO(TW_STEP_LESS, scale, TWI_PART(1));
    const part size = OF_TWO(TWI_STEP_HYPOT, TIMES(scale, a.re), TIMES(scale, a.im));
    return parts_of(
        PLUS(OF(TW_STEP_LOG, size), TIMES(is_scaled, TWI_PART(1.3862943611198906))), /* log 4 */
        OF_TWO(TWI_STEP_ATAN2, a.im, a.re));
}

/* exp(b log a), but 0^0 is 1, and 0^b is 0 if the real part of b is positive. */
TWI_FORMULA parts complex_power(void *to, parts a, parts b) {
    const parts y = complex_exponential(to, complex_product(to, b, complex_logarithm(to, a)));
    const part is_one = TIMES(IS_ZERO(b.re), IS_ZERO(b.im));
    const part is_zero =
        TIMES(TIMES(IS_ZERO(a.re), IS_ZERO(a.im)), OF_TWO(TW_STEP_LESS, TWI_PART(0), b.re));
    const part is_exact = PLUS(is_one, is_zero);
    return parts_of(WHERE(is_exact, is_one, y.re), WHERE(is_exact, TWI_PART(0), y.im));
}

/* sin(x + iy) = sin x cosh y + i cos x sinh y, and cos(x + iy) = cos x cosh y - i sin x sinh y. */
TWI_FORMULA parts complex_sine(void *to, parts a, bool is_cosine) {
    const part sin_x = OF(TW_STEP_SIN, a.re), cos_x = OF(TW_STEP_COS, a.re);
    const part sinh_y = OF(TWI_STEP_SINH, a.im);
    const part cosh_y = OF_TWO(TWI_STEP_HYPOT, TWI_PART(1), sinh_y);
    return is_cosine ? parts_of(TIMES(cos_x, cosh_y), OF(TW_STEP_NEGATIVE, TIMES(sin_x, sinh_y)))
                     : parts_of(TIMES(sin_x, cosh_y), TIMES(cos_x, sinh_y));
}

/* Those that call nothing long. */
TWI_FORMULA parts complex_arithmetic(void *to, int kind, parts a, parts b, parts c) {
    switch (kind) {
    case TW_STEP_NEGATIVE:
        return parts_of(OF(TW_STEP_NEGATIVE, a.re), OF(TW_STEP_NEGATIVE, a.im));
    case TW_STEP_CONJUGATE:
        return parts_of(a.re, OF(TW_STEP_NEGATIVE, a.im));
    case TW_STEP_ADD:
        return parts_of(PLUS(a.re, b.re), PLUS(a.im, b.im));
    case TW_STEP_SUBTRACT:
        return parts_of(MINUS(a.re, b.re), MINUS(a.im, b.im));
    case TW_STEP_MULTIPLY:
        return complex_product(to, a, b);
    case TW_STEP_EQUAL:
        return parts_of(TIMES(OF_TWO(TW_STEP_EQUAL, a.re, b.re), OF_TWO(TW_STEP_EQUAL, a.im, b.im)),
                        TWI_PART(0));
    case TW_STEP_COMPLEX:
        return parts_of(a.re, b.re);
    case TW_STEP_WHERE:
        return parts_of(WHERE(a.re, b.re, c.re), WHERE(a.re, b.im, c.im));
    default:
        return a;
    }
}

/* A real operand or result has an imaginary part of 0. */
TWI_FORMULA parts complex_step(void *to, int kind, parts a, parts b, parts c, bool b_is_real) {
    switch (kind) {
    case TW_STEP_ABS:
        return parts_of(OF_TWO(TWI_STEP_HYPOT, a.re, a.im), TWI_PART(0));
    case TW_STEP_SQRT:
        return complex_root(to, a);
    case TW_STEP_EXP:
        return complex_exponential(to, a);
    case TW_STEP_LOG:
        return complex_logarithm(to, a);
    case TW_STEP_SIN:
    case TW_STEP_COS:
        return complex_sine(to, a, kind == TW_STEP_COS);
    case TW_STEP_DIVIDE:
        return b_is_real ? parts_of(OVER(a.re, b.re), OVER(a.im, b.re))
                         : complex_quotient(to, a, b);
    case TW_STEP_POWER:
        return complex_power(to, a, b);
    default:
        return complex_arithmetic(to, kind, a, b, c);
    }
}

#undef OF
#undef OF_TWO
#undef PLUS
#undef MINUS
#undef TIMES
#undef OVER
#undef IS_ZERO
#undef WHERE

#endif
