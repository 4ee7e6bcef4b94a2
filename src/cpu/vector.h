/* The vector type of a file that is compiled once for each type and instruction set. The build
 * defines the names TWI_TYPE and TWI_ISA, TWI_BITS (32 or 64, of a real part), TWI_COMPLEX (0 or 1)
 * and TWI_VECTOR_BYTES. */
#ifndef TW_CPU_VECTOR_H
#define TW_CPU_VECTOR_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if TWI_VECTOR_BYTES > 16
#include <immintrin.h>
#elif defined(__x86_64__)
#include <emmintrin.h> /* which is far quicker to compile */
#endif

#include "cpu/variants.h"

/* For functions whose loop bounds become constants in their callers. */
#define TWI_INLINE static inline __attribute__((always_inline))

#if TWI_BITS == 32
typedef float real;
typedef int32_t real_bits;
typedef uint32_t unsigned_bits;
#define TWI_TYPED(intrinsic) intrinsic##_ps
#else
typedef double real;
typedef int64_t real_bits;
typedef uint64_t unsigned_bits;
#define TWI_TYPED(intrinsic) intrinsic##_pd
#endif

#if TWI_VECTOR_BYTES == 64
#define TWI_INTRINSIC(operation) TWI_TYPED(_mm512_##operation)
#elif TWI_VECTOR_BYTES == 32
#define TWI_INTRINSIC(operation) TWI_TYPED(_mm256_##operation)
#elif defined(__x86_64__)
#define TWI_INTRINSIC(operation) TWI_TYPED(_mm_##operation)
#endif

/* PIECE elements make a 16-byte vector, within which every instruction set shuffles cheaply. */
enum {
    LANES = TWI_VECTOR_BYTES / sizeof(real),
    PIECE = 16 / sizeof(real),
    VECTOR_REGISTERS = TWI_VECTOR_BYTES == 64 ? 32 : 16,
    FUSES_MULTIPLY_ADD = TWI_VECTOR_BYTES > 16,
    CACHE_LINE = 64
};

typedef real vec __attribute__((vector_size(TWI_VECTOR_BYTES), may_alias));
typedef real_bits vec_mask __attribute__((vector_size(TWI_VECTOR_BYTES)));
typedef unsigned_bits vec_bits __attribute__((vector_size(TWI_VECTOR_BYTES)));
typedef real piece __attribute__((vector_size(16)));

/* The caller's arrays may have any alignment. */
typedef real loose_real __attribute__((aligned(1), may_alias));
typedef real loose_piece __attribute__((vector_size(16), aligned(1), may_alias));
typedef real loose_vec __attribute__((vector_size(TWI_VECTOR_BYTES), aligned(1), may_alias));

TWI_INLINE vec vec_splat(real value) { return value - (vec){0}; }

TWI_INLINE vec vec_select(vec_mask mask, vec chosen, vec otherwise) {
    return (vec)((mask & (vec_mask)chosen) | (~mask & (vec_mask)otherwise));
}

/* sum - a * b. Explicit, so that every copy of a loop rounds alike whatever the compiler does. */
TWI_INLINE vec vec_minus_product(vec sum, vec a, vec b) {
#if TWI_VECTOR_BYTES > 16
    return TWI_INTRINSIC(fnmadd)(a, b, sum);
#else
    return sum - a * b;
#endif
}

TWI_INLINE vec vec_plus_product(vec sum, vec a, vec b) {
#if TWI_VECTOR_BYTES > 16
    return TWI_INTRINSIC(fmadd)(a, b, sum);
#else
    return sum + a * b;
#endif
}

/* Stops the compiler from loading a value again for each of its uses. */
TWI_INLINE vec vec_in_register(vec value) {
#ifdef __x86_64__
    __asm__("" : "+v"(value));
#endif
    return value;
}

/* Stops the compiler from fusing a product with the sum that takes it. */
TWI_INLINE vec vec_rounded(vec product) {
#ifndef __x86_64__
    __asm__("" : "+m"(product));
#endif
    return vec_in_register(product);
}

TWI_INLINE vec vec_sqrt(vec value) {
#ifdef TWI_INTRINSIC
    return TWI_INTRINSIC(sqrt)(value);
#else
    for (int lane = 0; lane < LANES; ++lane)
        value[lane] = (real)sqrt(value[lane]);
    return value;
#endif
}

TWI_INLINE real real_sqrt(real value) {
    return TWI_BITS == 32 ? sqrtf((float)value) : (real)sqrt(value);
}

TWI_INLINE real real_log(real value) {
    return TWI_BITS == 32 ? logf((float)value) : (real)log(value);
}

/* Lane i gets lane from[i]. */
TWI_INLINE vec vec_permute(vec value, vec_mask from) {
#if TWI_VECTOR_BYTES == 64
    return TWI_INTRINSIC(permutexvar)((__m512i)from, value);
#elif TWI_VECTOR_BYTES == 32 && TWI_BITS == 32
    return _mm256_permutevar8x32_ps(value, (__m256i)from);
#elif TWI_VECTOR_BYTES == 32 /* a double moves as its two halves */
    return (vec)_mm256_permutevar8x32_ps((__m256)value,
                                         (__m256i)(from << 1 | from << 33 | 0x100000000));
#else
    vec moved;
    for (int lane = 0; lane < LANES; ++lane)
        moved[lane] = value[from[lane]];
    return moved;
#endif
}

TWI_INLINE vec vec_splat_lane(vec value, int lane) {
#if TWI_VECTOR_BYTES == 64 && TWI_BITS == 32
    return _mm512_permutexvar_ps(_mm512_set1_epi32(lane), value);
#elif TWI_VECTOR_BYTES == 64
    return _mm512_permutexvar_pd(_mm512_set1_epi64(lane), value);
#elif TWI_VECTOR_BYTES == 32 && TWI_BITS == 32
    return _mm256_permutevar8x32_ps(value, _mm256_set1_epi32(lane));
#elif TWI_VECTOR_BYTES == 32 /* a double moves as its two halves */
    const __m256i halves = _mm256_set1_epi64x(0x100000000 + lane * 0x200000002);
    return (vec)_mm256_permutevar8x32_ps((__m256)value, halves);
#else
    return vec_splat(value[lane]);
#endif
}

/* Each lane's number. */
TWI_INLINE vec vec_indices(void) {
    static const real INDICES[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return *(const loose_vec *)INDICES;
}

/* Zeroes the lanes before `first`. */
TWI_INLINE vec vec_from_lane(vec value, int first) {
    return (vec)((vec_mask)value & (vec_indices() >= (real)first));
}

TWI_INLINE bool vec_any(vec_mask mask) {
#if TWI_VECTOR_BYTES == 64
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask) != 0;
#elif defined(TWI_INTRINSIC)
    return TWI_INTRINSIC(movemask)((vec)mask) != 0;
#else
    real_bits any = 0;
    for (int lane = 0; lane < LANES; ++lane)
        any |= mask[lane];
    return any != 0;
#endif
}

/* Loads a vector from 16-byte vectors that lie `step` elements apart, and the reverse. */
TWI_INLINE vec vec_load_pieces(const loose_real *from, int64_t step) {
    const piece first = *(const loose_piece *)from;
#if TWI_VECTOR_BYTES == 64
    __m512 all = _mm512_castps128_ps512((__m128)first);
    all = _mm512_insertf32x4(all, (__m128) * (const loose_piece *)(from + step), 1);
    all = _mm512_insertf32x4(all, (__m128) * (const loose_piece *)(from + 2 * step), 2);
    return (vec)_mm512_insertf32x4(all, (__m128) * (const loose_piece *)(from + 3 * step), 3);
#elif TWI_VECTOR_BYTES == 32
    return (vec)_mm256_set_m128((__m128) * (const loose_piece *)(from + step), (__m128)first);
#else
    (void)step;
    return first;
#endif
}

TWI_INLINE void vec_store_pieces(loose_real *to, int64_t step, vec value) {
#if TWI_VECTOR_BYTES == 64
    *(loose_piece *)to = (piece)_mm512_castps512_ps128((__m512)value);
    *(loose_piece *)(to + step) = (piece)_mm512_extractf32x4_ps((__m512)value, 1);
    *(loose_piece *)(to + 2 * step) = (piece)_mm512_extractf32x4_ps((__m512)value, 2);
    *(loose_piece *)(to + 3 * step) = (piece)_mm512_extractf32x4_ps((__m512)value, 3);
#elif TWI_VECTOR_BYTES == 32
    *(loose_piece *)to = (piece)_mm256_castps256_ps128((__m256)value);
    *(loose_piece *)(to + step) = (piece)_mm256_extractf128_ps((__m256)value, 1);
#else
    (void)step;
    *(loose_piece *)to = value;
#endif
}

/* Transposes the PIECE by PIECE block in each 16 bytes of `rows`. */
TWI_INLINE void vec_transpose_pieces(vec rows[PIECE]) {
#if !defined(TWI_INTRINSIC)
    for (int i = 0; i < PIECE; ++i)
        for (int j = 0; j < i; ++j) {
            const real below = rows[i][j];
            rows[i][j] = rows[j][i];
            rows[j][i] = below;
        }
#elif TWI_BITS == 32
    const vec a = TWI_INTRINSIC(shuffle)(rows[0], rows[1], 0x44);
    const vec b = TWI_INTRINSIC(shuffle)(rows[0], rows[1], 0xee);
    const vec c = TWI_INTRINSIC(shuffle)(rows[2], rows[3], 0x44);
    const vec d = TWI_INTRINSIC(shuffle)(rows[2], rows[3], 0xee);
    rows[0] = TWI_INTRINSIC(shuffle)(a, c, 0x88);
    rows[1] = TWI_INTRINSIC(shuffle)(a, c, 0xdd);
    rows[2] = TWI_INTRINSIC(shuffle)(b, d, 0x88);
    rows[3] = TWI_INTRINSIC(shuffle)(b, d, 0xdd);
#else
    const vec low = TWI_INTRINSIC(unpacklo)(rows[0], rows[1]);
    rows[1] = TWI_INTRINSIC(unpackhi)(rows[0], rows[1]);
    rows[0] = low;
#endif
}

/* Reads PIECE elements from each of LANES rows `stride` apart, and gives the columns as vectors. */
TWI_INLINE void vec_load_transposed(const loose_real *from, int64_t stride, vec columns[PIECE]) {
#pragma GCC unroll 4
    for (int p = 0; p < PIECE; ++p)
        columns[p] = vec_load_pieces(from + p * stride, PIECE * stride);
    vec_transpose_pieces(columns);
}

/* The reverse. It overwrites `columns`. */
TWI_INLINE void vec_store_transposed(loose_real *to, int64_t stride, vec columns[PIECE]) {
    vec_transpose_pieces(columns);
#pragma GCC unroll 4
    for (int p = 0; p < PIECE; ++p)
        vec_store_pieces(to + p * stride, PIECE * stride, columns[p]);
}

/* A non-temporal store of an aligned vector. vec_stream_fence makes such stores visible. */
TWI_INLINE void vec_stream(void *to, vec value) {
#ifdef TWI_INTRINSIC
    TWI_INTRINSIC(stream)(to, value);
#else
    *(vec *)to = value;
#endif
}

TWI_INLINE void vec_stream_fence(void) {
#ifdef __x86_64__
    _mm_sfence();
#endif
}

#endif
