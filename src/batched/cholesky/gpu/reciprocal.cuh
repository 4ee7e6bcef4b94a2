#ifndef TW_BATCHED_CHOLESKY_GPU_RECIPROCAL_CUH
#define TW_BATCHED_CHOLESKY_GPU_RECIPROCAL_CUH

#include "batched/gpu/operand.cuh"
#include "tilework_device.cuh"

// To this size a thread owns a matrix, and finds the reciprocals of L's diagonal by division.
// Larger kernels get them from the pivots, and rarely round them otherwise.
constexpr int LARGEST_IN_A_THREAD = sizeof(Scalar) == 4 ? 9 : 8;

using tw::detail::diagonal_inverse;

// Divides by a diagonal entry of L, whose place holds its reciprocal.
struct Reciprocal {
    Scalar value;

    TWI_DEVICE explicit Reciprocal(Scalar value) : value(value) {}
    TWI_DEVICE Scalar quotient(Scalar dividend) const { return dividend * value; }
};

#endif
