/* The real functions of which the complex ones are made, on vectors. The C library has these for
 * whole vectors only in its later releases. */
#ifndef TW_FUSE_CPU_SPECIAL_H
#define TW_FUSE_CPU_SPECIAL_H

#include "cpu/vector.h"

TWI_INLINE vec_mask sign_bits(vec a) { return (vec_mask)a & (vec_mask)-vec_splat(0); }
TWI_INLINE vec without_sign(vec a) { return (vec)((vec_mask)a ^ sign_bits(a)); }

TWI_INLINE vec with_sign_of(vec a, vec b) {
    return (vec)((vec_mask)without_sign(a) | sign_bits(b));
}

/* The smaller magnitude over the larger. Of two zeros it is 0, and of two infinities 1. */
TWI_INLINE vec ratio_of(vec a, vec b, vec *larger) {
    const vec x = without_sign(a), y = without_sign(b);
    *larger = vec_select(x > y, x, y);
    return vec_select(x == y, vec_select(x == 0, x, vec_splat(1)),
                      vec_select(x > y, y, x) / *larger);
}

static __attribute__((noinline, unused)) vec special_hypot(vec a, vec b) {
    vec larger;
    const vec ratio = ratio_of(a, b, &larger);
    return larger * vec_sqrt(1 + ratio * ratio);
}

/* atan t = pi / 4 + atan((t - 1) / (t + 1)) leaves at most tan(pi / 8) to Taylor's series. */
static __attribute__((noinline, unused)) vec special_atan2(vec y, vec x) {
    enum { TERMS = TWI_BITS == 32 ? 9 : 21 };
    vec larger, series = {0};
    const vec ratio = ratio_of(y, x, &larger);
    const vec_mask is_far = ratio > (real)(M_SQRT2 - 1);
    const vec t = vec_select(is_far, (ratio - 1) / (ratio + 1), ratio), square = t * t;
#pragma GCC unroll 32
    for (int k = TERMS - 1; k >= 0; --k)
        series = vec_minus_product(vec_splat((real)(1.0 / (2 * k + 1))), square, series);
    vec angle = vec_select(is_far, (real)M_PI_4 + t * series, t * series);
    angle = vec_select(without_sign(y) > without_sign(x), (real)M_PI_2 - angle, angle);
    return with_sign_of(vec_select((vec_mask)x < 0, (real)M_PI - angle, angle), y);
}

/* Given exp(|a| / 2). Below 1, where the exponentials would cancel, it takes Taylor's series. */
static __attribute__((noinline, unused)) vec special_sinh(vec a, vec root) {
    enum { TERMS = TWI_BITS == 32 ? 5 : 9 };
    vec series = vec_splat(1);
#pragma GCC unroll 16
    for (int k = TERMS; k > 0; --k)
        series = 1 + a * a * (real)(1.0 / (2 * k * (2 * k + 1))) * series;
    const vec large = root / 2 * root - (real)0.5 / (root * root);
    return vec_select(without_sign(a) < 1, a * series, with_sign_of(large, a));
}

#endif
