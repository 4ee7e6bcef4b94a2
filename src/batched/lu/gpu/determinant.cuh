// A run's determinants, from the pivots and the permutations.
#ifndef TW_BATCHED_LU_GPU_DETERMINANT_CUH
#define TW_BATCHED_LU_GPU_DETERMINANT_CUH

#include "batched/gpu/operand.cuh"
#include "batched/lu/gpu/pivot_product.cuh"
#include "batched/lu/lu.h"

template <typename T> struct Determinant : PivotProduct<T> {
    using PivotProduct<T>::PivotProduct;

    TWI_DEVICE void report(const twi_run &run, int64_t m) const {
        const twi_operand &signs = run.aux[TWI_SIGNS];
        if (signs.data) {
            *matrix_of<RealOf<T>>(run.out, m) = this->logarithm();
            *matrix_of<T>(signs, m) = this->sign();
        } else {
            *matrix_of<T>(run.out, m) = this->value();
        }
    }
};

// The inversions of `perm` that involve items first, first + step, ... as their later item.
template <typename Item>
TWI_DEVICE unsigned inversions_of(const Item *perm, int n, int first, int step) {
    unsigned inversions = 0;
    for (int i = first; i < n; i += step) {
        const Item item = perm[i];
#pragma unroll 4
        for (int j = 0; j < i; ++j)
            inversions += perm[j] > item;
    }
    return inversions;
}

#endif
