// A product of pivots, kept as a fraction and an exponent so that only the result can overflow.
#ifndef TW_BATCHED_LU_GPU_PIVOT_PRODUCT_CUH
#define TW_BATCHED_LU_GPU_PIVOT_PRODUCT_CUH

#include <math.h>

#include "cuda/access.cuh"

template <typename T> struct PivotProduct {
    T fraction;
    int exponent = 0;

    // `inversions` counts the pairs that the permutations put out of order.
    TWI_DEVICE explicit PivotProduct(int inversions) : fraction(inversions & 1 ? -1 : 1) {}

    TWI_DEVICE void multiply(T pivot) {
        int shift;
        fraction *= frexp(pivot, &shift);
        const bool low = fabs(fraction) < T(M_SQRT1_2); // near 1, its logarithm cannot cancel
        fraction = low ? 2 * fraction : fraction;
        exponent += shift - low;
    }

    TWI_DEVICE T tidy() const { return fraction + T(0); } // no negative zero
    TWI_DEVICE T value() const { return ldexp(tidy(), exponent); }
    TWI_DEVICE T logarithm() const { return fma(T(exponent), T(M_LN2), log(fabs(tidy()))); }
    TWI_DEVICE T sign() const { return tidy() > 0 ? 1 : tidy() < 0 ? -1 : tidy(); }
};

#endif
