/* The lanes of a scalar_vec: selecting them, reaching a single one, and transposing. */
#ifndef TW_CPU_SCALAR_LANES_H
#define TW_CPU_SCALAR_LANES_H

#include "cpu/compare.h"
#include "cpu/scalar.h"

/* The reals from a lane of one scalar_vec to the same lane of the next. */
enum { SVEC_REALS = PARTS * LANES };

#if TWI_COMPLEX
typedef struct __attribute__((may_alias)) loose_scalar_vec {
    loose_vec re, im;
} loose_scalar_vec;
#else
typedef loose_vec loose_scalar_vec;
#endif

/* A scalar_vec that is stored as it is, from any lane of another on. */
TWI_INLINE scalar_vec svec_read(const loose_scalar_vec *from) {
    const loose_vec *parts = (const loose_vec *)from;
    return svec_of(parts[0], parts[PARTS - 1]);
}

TWI_INLINE void svec_write(loose_scalar_vec *to, scalar_vec x) {
    ((loose_vec *)to)[0] = svec_real(x);
    if (TWI_COMPLEX)
        ((loose_vec *)to)[1] = svec_imag(x);
}

/* svec_load and svec_store, at a multiple of a vector's size. */
TWI_INLINE scalar_vec svec_load_aligned(const loose_scalar *from) {
    if (TWI_COMPLEX)
        return svec_load(from);
    return *(const scalar_vec *)from;
}

TWI_INLINE void svec_store_aligned(loose_scalar *to, scalar_vec x) {
    if (TWI_COMPLEX)
        svec_store(to, x);
    else
        *(scalar_vec *)to = x;
}

/* Copies LANES neighbouring scalars. */
TWI_INLINE void svec_copy(loose_scalar *to, const loose_scalar *from) {
    svec_write((loose_scalar_vec *)to, svec_read((const loose_scalar_vec *)from));
}

/* A lane is addressed by its real part. This one is number i, counted through an array. */
TWI_INLINE loose_real *lane_at(const scalar_vec *x, int64_t i) {
    return (loose_real *)x + i + TWI_COMPLEX * (i & -LANES);
}

TWI_INLINE scalar lane_load(const loose_real *at) {
    return scalar_of(at[0], at[TWI_COMPLEX * LANES]);
}

TWI_INLINE void lane_store(loose_real *at, scalar x) {
    at[0] = scalar_real(x);
    if (TWI_COMPLEX)
        at[LANES] = scalar_imag(x);
}

TWI_INLINE scalar svec_lane(scalar_vec x, int lane) {
    return scalar_of(svec_real(x)[lane], svec_imag(x)[lane]);
}

TWI_INLINE scalar_vec svec_splat_lane(scalar_vec x, int lane) {
    return svec_of(vec_splat_lane(svec_real(x), lane), vec_splat_lane(svec_imag(x), lane));
}

TWI_INLINE scalar_vec svec_from_lane(scalar_vec x, int first) {
    return svec_of(vec_from_lane(svec_real(x), first), vec_from_lane(svec_imag(x), first));
}

TWI_INLINE scalar_vec svec_select(vec_mask mask, scalar_vec chosen, scalar_vec otherwise) {
    return svec_of(vec_select(mask, svec_real(chosen), svec_real(otherwise)),
                   vec_select(mask, svec_imag(chosen), svec_imag(otherwise)));
}

TWI_INLINE scalar_vec svec_choose(vec_test test, scalar_vec chosen, scalar_vec otherwise) {
    return svec_of(vec_choose(test, svec_real(chosen), svec_real(otherwise)),
                   vec_choose(test, svec_imag(chosen), svec_imag(otherwise)));
}

TWI_INLINE scalar_vec svec_in_register(scalar_vec x) {
    return svec_of(vec_in_register(svec_real(x)), vec_in_register(svec_imag(x)));
}

/* |re| + |im|, by which LAPACK chooses pivots. */
TWI_INLINE vec svec_abs1(scalar_vec x) {
    if (TWI_COMPLEX)
        return vec_abs(svec_real(x)) + vec_abs(svec_imag(x));
    return vec_abs(svec_real(x));
}

TWI_INLINE real scalar_abs1(scalar x) {
    const real re = (real)fabs(scalar_real(x));
    return TWI_COMPLEX ? re + (real)fabs(scalar_imag(x)) : re;
}

/* Reads PIECE scalars from each of LANES rows `stride` apart, and gives the columns as vectors. */
TWI_INLINE void svec_load_transposed(const loose_scalar *from, int64_t stride,
                                     scalar_vec columns[PIECE]) {
#pragma GCC unroll 2
    for (int half = 0; half < PARTS; ++half)
        vec_load_transposed((const loose_real *)from + half * PIECE, PARTS * stride,
                            (vec *)columns + half * PIECE);
}

/* The reverse. It overwrites `columns`. */
TWI_INLINE void svec_store_transposed(loose_scalar *to, int64_t stride, scalar_vec columns[PIECE]) {
#pragma GCC unroll 2
    for (int half = 0; half < PARTS; ++half)
        vec_store_transposed((loose_real *)to + half * PIECE, PARTS * stride,
                             (vec *)columns + half * PIECE);
}

/* Conjugates `count` vectors. Unlike a change of sign, subtracting leaves no negative zeros. */
TWI_INLINE void conjugate_vectors(scalar_vec *x, int64_t count) {
    for (int64_t i = 0; TWI_COMPLEX && i < count; ++i)
        x[i] = svec_of(svec_real(x[i]), 0 - svec_imag(x[i]));
}

/* Turns `count` times LANES neighbouring scalars into vectors where they lie, and back. */
TWI_INLINE void separate_parts(scalar_vec *x, int64_t count) {
    for (int64_t i = 0; TWI_COMPLEX && i < count; ++i)
        x[i] = svec_load((loose_scalar *)(x + i));
}

TWI_INLINE void join_parts(scalar_vec *x, int64_t count) {
    for (int64_t i = 0; TWI_COMPLEX && i < count; ++i)
        svec_store((loose_scalar *)(x + i), x[i]);
}

#endif
