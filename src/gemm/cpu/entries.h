/* Vectors of entries as they lie in memory, so with the parts of complex ones side by side. Then
 * a b = re(a) b + im(a) (i b) is two real multiply-adds, and a conjugate only changes signs in b
 * and i b. For a real type each function is the plain operation. */
#ifndef TW_GEMM_CPU_ENTRIES_H
#define TW_GEMM_CPU_ENTRIES_H

#include "cpu/partial.h"
#include "cpu/scalar.h"
#include "gemm/cpu/dispatch.h"

enum { VECTOR_ENTRIES = LANES / PARTS, LINE_ENTRIES = CACHE_LINE / sizeof(scalar) };

TWI_INLINE lanes first_entries(int64_t count) { return first_lanes(PARTS * count); }

TWI_INLINE vec load_entries(const loose_scalar *from, lanes some) {
    return vec_load_first((const loose_real *)from, some);
}

TWI_INLINE vec load_vector(const loose_scalar *from) { return *(const loose_vec *)from; }
TWI_INLINE scalar_vec splat_entry(const loose_scalar *from) {
    return svec_splat(scalar_load(from));
}

#if TWI_COMPLEX

typedef double word_vec __attribute__((vector_size(TWI_VECTOR_BYTES)));
typedef double loose_word __attribute__((aligned(1), may_alias));

TWI_INLINE vec exchanged_parts(vec z) { return TWI_PICK_PARTS(z, 1, 0); }

/* As splat_entry, for each entry in its own lanes. */
TWI_INLINE scalar_vec spread_parts(vec z) {
    return svec_of(TWI_PICK_PARTS(z, 0, 0), TWI_PICK_PARTS(z, 1, 1));
}

/* Negates the real parts, the imaginary parts, both or neither. */
TWI_INLINE vec with_signs(vec z, bool of_real, bool of_imaginary) {
    const vec_bits sign = (vec_bits)vec_splat((real)-0.0),
                   is_imaginary = (vec_bits)(vec_indices() != TWI_PICK_PARTS(vec_indices(), 0, 0));
    return (vec)((vec_bits)z ^ (sign & ((~is_imaginary & -(unsigned_bits)of_real) |
                                        (is_imaginary & -(unsigned_bits)of_imaginary))));
}

TWI_INLINE vec load_strided(const loose_scalar *from, int64_t stride, lanes some) {
    enum { WORDS = sizeof(scalar) / sizeof(double) };
    if (WORDS == 2 && some.count == LANES)
        return vec_load_pieces((const loose_real *)from, PARTS * stride);
    word_vec words = {0};
#pragma GCC unroll 8
    for (int i = 0; i < WORDS * VECTOR_ENTRIES; ++i)
        if (i / WORDS * PARTS < some.count)
            words[i] = ((const loose_word *)(from + i / WORDS * stride))[i % WORDS];
    return (vec)words;
}

#else

TWI_INLINE scalar_vec spread_parts(vec x) { return x; }

/* vec_gather_first, but a whole vector is loaded entry by entry, which AMD's processors do up to
 * twice as fast as their gather. */
TWI_INLINE vec load_strided(const loose_real *from, int64_t stride, lanes some) {
    if (some.count < LANES)
        return vec_gather_first(from, stride, some);
    vec values = {0};
#pragma GCC unroll 16
    for (int lane = 0; lane < LANES; ++lane)
        values[lane] = from[lane * stride];
    return values;
}

#endif

/* What conjugating A or B does to b and to i b, as sign bits. */
typedef struct conjugation {
#if TWI_COMPLEX
    vec_bits of_b, of_i_b;
#else
    char nothing;
#endif
} conjugation;

TWI_INLINE conjugation conjugation_of(const twi_gemm *p) {
#if TWI_COMPLEX
    return (conjugation){
        (vec_bits)with_signs((vec){0}, false, p->conjugates_b),
        (vec_bits)with_signs((vec){0}, p->conjugates_a == p->conjugates_b, p->conjugates_a)};
#else
    (void)p;
    return (conjugation){0};
#endif
}

/* Entries of B as the right factor of plus_products. */
TWI_INLINE scalar_vec right_factor(vec b, conjugation signs) {
#if TWI_COMPLEX
    return svec_of((vec)((vec_bits)b ^ signs.of_b),
                   (vec)((vec_bits)exchanged_parts(b) ^ signs.of_i_b));
#else
    (void)signs;
    return b;
#endif
}

TWI_INLINE vec plus_products(vec sums, scalar_vec left, scalar_vec right) {
    sums = vec_plus_product(sums, svec_real(left), svec_real(right));
    return TWI_COMPLEX ? vec_plus_product(sums, svec_imag(left), svec_imag(right)) : sums;
}

#endif
