/* The entries of a matrix, real or complex by the build, and vectors of them. A complex vector
 * keeps its real and imaginary parts apart, so that arithmetic needs no shuffles. For a real type
 * each function is the plain operation. */
#ifndef TW_CPU_SCALAR_H
#define TW_CPU_SCALAR_H

#include "cpu/vector.h"

enum { PARTS = 1 + TWI_COMPLEX }; /* the reals in a scalar */

#if TWI_COMPLEX

typedef struct __attribute__((may_alias)) scalar {
    loose_real re, im;
} scalar;

typedef scalar loose_scalar;

typedef struct __attribute__((may_alias)) scalar_vec {
    vec re, im;
} scalar_vec;

/* In a `vec` of entries as memory has them, each gets its own part `first` and then its own part
 * `second`. */
#if defined(TWI_INTRINSIC) && TWI_BITS == 32
#define TWI_PICK_PARTS(x, first, second)                                                           \
    TWI_INTRINSIC(shuffle)(x, x, 0xa0 + 0x11 * (first) + 0x44 * (second))
#elif defined(TWI_INTRINSIC)
#define TWI_PICK_PARTS(x, first, second)                                                           \
    TWI_INTRINSIC(shuffle)(x, x, (0x55 * (first) + 0xaa * (second)) & ((1 << LANES) - 1))
#elif TWI_BITS == 32
#define TWI_PICK_PARTS(x, first, second)                                                           \
    ((vec){(x)[first], (x)[second], (x)[2 + (first)], (x)[2 + (second)]})
#else
#define TWI_PICK_PARTS(x, first, second) ((vec){(x)[first], (x)[second]})
#endif

TWI_INLINE scalar scalar_of(real re, real im) { return (scalar){re, im}; }
TWI_INLINE scalar scalar_load(const loose_scalar *from) { return *from; }
TWI_INLINE void scalar_store(loose_scalar *to, scalar x) { *to = x; }
TWI_INLINE real scalar_real(scalar x) { return x.re; }
TWI_INLINE real scalar_imag(scalar x) { return x.im; }

TWI_INLINE scalar_vec svec_of(vec re, vec im) { return (scalar_vec){re, im}; }
TWI_INLINE vec svec_real(scalar_vec x) { return x.re; }
TWI_INLINE vec svec_imag(scalar_vec x) { return x.im; }

TWI_INLINE scalar_vec svec_times(scalar_vec a, scalar_vec b) {
    return (scalar_vec){vec_minus_product(a.re * b.re, a.im, b.im),
                        vec_plus_product(a.re * b.im, a.im, b.re)};
}

/* sum + a b and sum - a b. Exchanging a and b changes the rounding. */
TWI_INLINE scalar_vec svec_plus_product(scalar_vec sum, scalar_vec a, scalar_vec b) {
    return (scalar_vec){vec_minus_product(vec_plus_product(sum.re, a.re, b.re), a.im, b.im),
                        vec_plus_product(vec_plus_product(sum.im, a.re, b.im), a.im, b.re)};
}

TWI_INLINE scalar_vec svec_minus_product(scalar_vec sum, scalar_vec a, scalar_vec b) {
    return (scalar_vec){vec_plus_product(vec_minus_product(sum.re, a.re, b.re), a.im, b.im),
                        vec_minus_product(vec_minus_product(sum.im, a.re, b.im), a.im, b.re)};
}

/* sum - a conj(b). */
TWI_INLINE scalar_vec svec_minus_product_conjugate(scalar_vec sum, scalar_vec a, scalar_vec b) {
    return (scalar_vec){vec_minus_product(vec_minus_product(sum.re, a.re, b.re), a.im, b.im),
                        vec_minus_product(vec_plus_product(sum.im, a.re, b.im), a.im, b.re)};
}

/* LANES neighbouring scalars, whose parts alternate in memory. */
TWI_INLINE scalar_vec svec_load(const loose_scalar *from) {
    const loose_real *parts = (const loose_real *)from;
#if TWI_VECTOR_BYTES == 64
    const vec low = *(const loose_vec *)parts, high = *(const loose_vec *)(parts + LANES);
    const vec_mask even = 2 * __builtin_convertvector(vec_indices(), vec_mask);
    return (scalar_vec){TWI_INTRINSIC(permutex2var)(low, (__m512i)even, high),
                        TWI_INTRINSIC(permutex2var)(low, (__m512i)(even + 1), high)};
#elif defined(TWI_INTRINSIC)
    const vec low = vec_load_pieces(parts, 2 * PIECE);
    const vec high = vec_load_pieces(parts + PIECE, 2 * PIECE);
#if TWI_BITS == 32
    return (scalar_vec){TWI_INTRINSIC(shuffle)(low, high, 0x88),
                        TWI_INTRINSIC(shuffle)(low, high, 0xdd)};
#else
    return (scalar_vec){TWI_INTRINSIC(unpacklo)(low, high), TWI_INTRINSIC(unpackhi)(low, high)};
#endif
#else
    scalar_vec x;
    for (int lane = 0; lane < LANES; ++lane) {
        x.re[lane] = parts[2 * lane];
        x.im[lane] = parts[2 * lane + 1];
    }
    return x;
#endif
}

TWI_INLINE void svec_store(loose_scalar *to, scalar_vec x) {
    loose_real *parts = (loose_real *)to;
#if TWI_VECTOR_BYTES == 64
    const vec_mask lane = __builtin_convertvector(vec_indices(), vec_mask);
    const vec_mask low = (lane >> 1) + (lane & 1) * LANES, high = low + LANES / 2;
    *(loose_vec *)parts = TWI_INTRINSIC(permutex2var)(x.re, (__m512i)low, x.im);
    *(loose_vec *)(parts + LANES) = TWI_INTRINSIC(permutex2var)(x.re, (__m512i)high, x.im);
#elif defined(TWI_INTRINSIC)
    vec_store_pieces(parts, 2 * PIECE, TWI_INTRINSIC(unpacklo)(x.re, x.im));
    vec_store_pieces(parts + PIECE, 2 * PIECE, TWI_INTRINSIC(unpackhi)(x.re, x.im));
#else
    for (int lane = 0; lane < LANES; ++lane) {
        parts[2 * lane] = x.re[lane];
        parts[2 * lane + 1] = x.im[lane];
    }
#endif
}

#else

typedef real scalar;
typedef loose_real loose_scalar;
typedef vec scalar_vec;

TWI_INLINE scalar scalar_of(real re, real im) { return (void)im, re; }
TWI_INLINE scalar scalar_load(const loose_scalar *from) { return *from; }
TWI_INLINE void scalar_store(loose_scalar *to, scalar x) { *to = x; }
TWI_INLINE real scalar_real(scalar x) { return x; }
TWI_INLINE real scalar_imag(scalar x) { return (void)x, 0; }

TWI_INLINE scalar_vec svec_of(vec re, vec im) { return (void)im, re; }
TWI_INLINE vec svec_real(scalar_vec x) { return x; }
TWI_INLINE vec svec_imag(scalar_vec x) { return (void)x, (vec){0}; }
TWI_INLINE scalar_vec svec_times(scalar_vec a, scalar_vec b) { return a * b; }

TWI_INLINE scalar_vec svec_plus_product(scalar_vec sum, scalar_vec a, scalar_vec b) {
    return vec_plus_product(sum, a, b);
}

TWI_INLINE scalar_vec svec_minus_product(scalar_vec sum, scalar_vec a, scalar_vec b) {
    return vec_minus_product(sum, a, b);
}

TWI_INLINE scalar_vec svec_minus_product_conjugate(scalar_vec sum, scalar_vec a, scalar_vec b) {
    return vec_minus_product(sum, a, b);
}

TWI_INLINE scalar_vec svec_load(const loose_scalar *from) { return *(const loose_vec *)from; }
TWI_INLINE void svec_store(loose_scalar *to, scalar_vec x) { *(loose_vec *)to = x; }

#endif

TWI_INLINE scalar scalar_conjugate(scalar x) { return scalar_of(scalar_real(x), -scalar_imag(x)); }

TWI_INLINE scalar scalar_sum(scalar a, scalar b) {
    return scalar_of(scalar_real(a) + scalar_real(b), scalar_imag(a) + scalar_imag(b));
}

TWI_INLINE scalar_vec svec_splat(scalar x) {
    return svec_of(vec_splat(scalar_real(x)), vec_splat(scalar_imag(x)));
}

TWI_INLINE scalar_vec svec_from_real(vec x) { return svec_of(x, (vec){0}); }
TWI_INLINE scalar_vec svec_conjugate(scalar_vec x) { return svec_of(svec_real(x), -svec_imag(x)); }
TWI_INLINE scalar_vec svec_negative(scalar_vec x) { return svec_of(-svec_real(x), -svec_imag(x)); }

TWI_INLINE scalar_vec svec_sum(scalar_vec a, scalar_vec b) {
    return svec_of(svec_real(a) + svec_real(b), svec_imag(a) + svec_imag(b));
}

TWI_INLINE scalar_vec svec_scaled(scalar_vec x, vec by) {
    return svec_of(svec_real(x) * by, svec_imag(x) * by);
}

#endif
