/* A cache line of bits, for a file that is compiled once for each instruction set. It is made of
 * the set's own vectors, since GCC keeps a wider one in memory. */
#ifndef TW_CPU_LINE_H
#define TW_CPU_LINE_H

#include "cpu/vector.h"

enum { LINE_WORDS = CACHE_LINE / 8, LINE_PARTS = CACHE_LINE / TWI_VECTOR_BYTES };

typedef uint64_t line_part __attribute__((vector_size(TWI_VECTOR_BYTES), may_alias));
typedef uint64_t loose_part __attribute__((vector_size(TWI_VECTOR_BYTES), aligned(8), may_alias));

typedef struct line {
    line_part parts[LINE_PARTS];
} line;

TWI_INLINE line line_load(const uint64_t *words) {
    line loaded;
    for (int part = 0; part < LINE_PARTS; ++part)
        loaded.parts[part] = ((const loose_part *)words)[part];
    return loaded;
}

TWI_INLINE void line_store(uint64_t *words, line value) {
    for (int part = 0; part < LINE_PARTS; ++part)
        ((loose_part *)words)[part] = value.parts[part];
}

TWI_INLINE line line_or(line a, line b) {
    for (int part = 0; part < LINE_PARTS; ++part)
        a.parts[part] |= b.parts[part];
    return a;
}

/* Whether `a` has a bit that `b` lacks. */
TWI_INLINE bool line_exceeds(line a, line b) {
    line_part more = {0};
    for (int part = 0; part < LINE_PARTS; ++part)
        more |= a.parts[part] & ~b.parts[part];
#if TWI_VECTOR_BYTES == 64
    return _mm512_test_epi64_mask((__m512i)more, (__m512i)more);
#elif TWI_VECTOR_BYTES == 32
    return !_mm256_testz_si256((__m256i)more, (__m256i)more);
#else
    return more[0] | more[1];
#endif
}

#endif
