// A product of pivots, kept as a fraction and an exponent so that only the result can overflow.
#ifndef TW_BATCHED_LU_GPU_PIVOT_PRODUCT_CUH
#define TW_BATCHED_LU_GPU_PIVOT_PRODUCT_CUH

#include <math.h>

#include "cuda/complex.cuh"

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

// The larger part of the fraction is in [1, 2).
template <typename T> struct PivotProduct<Complex<T>> {
    Complex<T> fraction;
    int exponent = 0;

    TWI_DEVICE explicit PivotProduct(int inversions) : fraction(inversions & 1 ? -1 : 1) {}

    static TWI_DEVICE Complex<T> shifted(Complex<T> z, int by) {
        return {ldexp(z.re, by), ldexp(z.im, by)};
    }

    TWI_DEVICE void multiply(Complex<T> pivot) {
        int shift;
        frexp(fmax(fabs(pivot.re), fabs(pivot.im)), &shift);
        fraction *= shifted(pivot, -shift);
        const T larger = fmax(fabs(fraction.re), fabs(fraction.im)); // from 1 / sqrt 8 to 4
        const int excess = (larger >= 2) - (larger < 1) - (larger < T(0.5));
        fraction *= T(excess > 0 ? 0.5 : 1 << -excess);
        exponent += shift + excess;
    }

    TWI_DEVICE Complex<T> tidy() const { return fraction + Complex<T>(0); }
    TWI_DEVICE T magnitude() const { return sqrt(plus_square(T(0), fraction)); }
    TWI_DEVICE Complex<T> value() const { return shifted(tidy(), exponent); }
    TWI_DEVICE T logarithm() const { return fma(T(exponent), T(M_LN2), log(magnitude())); }
    TWI_DEVICE Complex<T> sign() const { return tidy() / (magnitude() == 0 ? 1 : magnitude()); }
};

#endif
