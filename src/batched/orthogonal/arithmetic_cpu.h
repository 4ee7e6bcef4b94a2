/* The CPU's side of arithmetic.h. A file defines TWI_COMPACT first to have a matrix in each lane.
 */
#ifndef TW_BATCHED_ORTHOGONAL_ARITHMETIC_CPU_H
#define TW_BATCHED_ORTHOGONAL_ARITHMETIC_CPU_H

#ifdef TWI_COMPACT
#include "batched/orthogonal/cpu/compact_elements.h"
#else
#include "batched/orthogonal/cpu/column_elements.h"
#endif

#define TWI_KERNEL_INLINE TWI_INLINE
#define TWI_UNROLL _Pragma("GCC unroll 4")
#define TWI_ROLLED
#define TWI_PIPELINED

/* Independent chains of multiply-adds, which hide their latency. */
enum { VECTORS_AT_ONCE = 4, COLUMNS_AT_ONCE = 4, ROTATIONS_AT_ONCE = 1 };

/* The power of two in (x / 2, x], kept where both it and its inverse are normal. */
TWI_INLINE vec vec_binade(vec x) {
    const vec most = vec_splat(TWI_BITS == 32 ? 0x1p126 : 0x1p1022);
    const vec power = (vec)((vec_bits)x & (vec_bits)vec_splat(INFINITY));
    return vec_larger(vec_choose(vec_greater(power, most), most, power), 1 / most);
}

#ifdef TWI_COMPACT

typedef vec number;
typedef vec_test truth;

TWI_INLINE number constant(double value) { return vec_splat((real)value); }
TWI_INLINE number magnitude(number x) { return vec_abs(x); }
TWI_INLINE number binade(number x) { return vec_binade(x); }
TWI_INLINE truth is_greater(number x, number y) { return vec_greater(x, y); }
TWI_INLINE truth is_zero(number x) { return vec_equal(x, constant(0)); }
TWI_INLINE number choose(truth test, number x, number y) { return vec_choose(test, x, y); }
TWI_INLINE bool in_any_lane(truth test) { return vec_test_bits(test) != 0; }

TWI_INLINE number inverse_root(number x) {
#if TWI_VECTOR_BYTES == 64 /* y (1 - e)^(-1/2) as a series, from a y of 14 bits */
    const vec y = TWI_INTRINSIC(rsqrt14)(x), e = vec_minus_product(constant(1), x * y, y);
    vec series = constant(0.5);
    if (TWI_BITS == 64)
        series += e * (constant(0.375) + e * constant(0.3125));
    return vec_plus_product(y, y * e, series);
#else
    return vec_sqrt(x) * (1 / x); /* the two overlap */
#endif
}

#else

typedef real number;
typedef bool truth;

TWI_INLINE number constant(double value) { return (real)value; }
TWI_INLINE number magnitude(number x) { return TWI_BITS == 32 ? fabsf((float)x) : (real)fabs(x); }
TWI_INLINE number binade(number x) { return vec_binade(vec_splat(x))[0]; }
TWI_INLINE truth is_greater(number x, number y) { return x > y; }
TWI_INLINE truth is_zero(number x) { return x == 0; }
TWI_INLINE number choose(truth test, number x, number y) { return test ? x : y; }
TWI_INLINE bool in_any_lane(truth test) { return test; }
TWI_INLINE number inverse_root(number x) { return real_sqrt(x) * (1 / x); }

#endif

TWI_INLINE number reciprocal(number x) { return 1 / x; }

/* See arithmetic_gpu.cuh. */
typedef struct thread_group {
    int thread, threads, lane, lanes, part, parts, owner, owners;
} thread_group;

static const thread_group ONE_THREAD = {0, 1, 0, 1, 0, 1, 0, 1};

#define has_long_sums(group) true
#define barrier(group) ((void)(group))
#define sum_across(lanes, x) (x)
#define largest_across(lanes, x) (x)
#define warp_barrier() ((void)0)
#define greatest_across(lanes, x) (x)
#define splits_for(group, vectors) 1
#define sum_vectors_across(lanes, x) (x)
#define in_any_group(test) (test)

#endif
