/* What the algorithms on orthogonal transformations are written in, so that one source serves both
 * devices:
 *
 *   number        a real: a scalar, or in the compact layout one for the matrix in each lane
 *   element       an entry of a matrix: a number, or in a complex build two
 *   truth         a comparison of numbers. Code selects by it, so lanes never affect each other.
 *   vector        WIDTH elements that follow each other down a column
 *   thread_group  the threads that share a matrix, which on the CPU is one
 *
 * A loop that a GPU thread runs once or twice is TWI_ROLLED, and one whose loads should overlap is
 * TWI_PIPELINED. */
#ifndef TW_BATCHED_ORTHOGONAL_ARITHMETIC_H
#define TW_BATCHED_ORTHOGONAL_ARITHMETIC_H

#ifdef __CUDACC__
#include "batched/orthogonal/arithmetic_gpu.cuh"
#else
#include "batched/orthogonal/arithmetic_cpu.h"
#endif

/* Memory is counted in numbers. */
enum { ELEMENT_NUMBERS = 1 + TWI_COMPLEX, VECTOR_NUMBERS = WIDTH * ELEMENT_NUMBERS };

/* A matrix is scaled so that its largest entry is near 1. Then an entry under NEGLIGIBLE is far
 * below rounding, and a sum of squares over SMALLEST_SQUARE has lost nothing to underflow. */
#define EPSILON constant(TWI_BITS == 32 ? 0x1p-23 : 0x1p-52)
#define NEGLIGIBLE constant(TWI_BITS == 32 ? 0x1p-46 : 0x1p-476)
#define SMALLEST_SQUARE constant(TWI_BITS == 32 ? 0x1p-100 : 0x1p-960)

/* The compact layout works on several matrices to a lane in turn, so that their latencies overlap.
 */
#ifdef TWI_COMPACT
enum { MOST_AT_ONCE = 4 };
#else
enum { MOST_AT_ONCE = 1 };
#endif

/* x == 0 in the compact layout, where a step passes over zeros, and otherwise false. */
TWI_KERNEL_INLINE truth is_compact_zero(number x) {
#ifdef TWI_COMPACT
    return is_zero(x);
#else
    (void)x;
    return false;
#endif
}

/* -size where `like` is negative, and otherwise size. Neither zero is negative. */
TWI_KERNEL_INLINE number with_sign(number size, number like) {
    return choose(is_greater(constant(0), like), -size, size);
}

/* sqrt(x^2 + y^2), for a sum that is at least SMALLEST_SQUARE. */
TWI_KERNEL_INLINE number hypotenuse(number x, number y) {
    const number square = x * x + y * y;
    return square * inverse_root(square);
}

TWI_KERNEL_INLINE element from_real(number x) { return element_of(x, constant(0)); }
TWI_KERNEL_INLINE vector zero_vector(void) { return broadcast(from_real(constant(0))); }

TWI_KERNEL_INLINE element negated(element x) {
    return element_of(-real_part(x), -imaginary_part(x));
}

TWI_KERNEL_INLINE element element_times_real(element x, number y) {
    return element_of(real_part(x) * y, imaginary_part(x) * y);
}

TWI_KERNEL_INLINE element choose_element(truth test, element x, element y) {
    return element_of(choose(test, real_part(x), real_part(y)),
                      choose(test, imaginary_part(x), imaginary_part(y)));
}

/* -x where `like` is negative, and otherwise x. */
TWI_KERNEL_INLINE element element_with_sign(element x, number like) {
    return element_of(with_sign(real_part(x), like), with_sign(imaginary_part(x), like));
}

TWI_KERNEL_INLINE truth is_zero_element(element x) {
    if (TWI_COMPLEX)
        return is_zero(magnitude(real_part(x)) + magnitude(imaginary_part(x)));
    return is_zero(real_part(x));
}

TWI_KERNEL_INLINE number squared_magnitude(element x) {
    return real_part(element_times(x, conjugate(x)));
}

/* 1 / x, for an x whose square is in range. */
TWI_KERNEL_INLINE element element_reciprocal(element x) {
    if (TWI_COMPLEX)
        return element_times_real(conjugate(x), reciprocal(squared_magnitude(x)));
    return from_real(reciprocal(real_part(x)));
}

#endif
