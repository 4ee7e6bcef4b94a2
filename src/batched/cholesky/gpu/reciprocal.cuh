#ifndef TW_BATCHED_CHOLESKY_GPU_RECIPROCAL_CUH
#define TW_BATCHED_CHOLESKY_GPU_RECIPROCAL_CUH

#include "batched/gpu/operand.cuh"

// Divides by a diagonal entry of L, whose place holds its reciprocal.
struct Reciprocal {
    Scalar value;

    TWI_DEVICE explicit Reciprocal(Scalar value) : value(value) {}
    TWI_DEVICE Scalar quotient(Scalar dividend) const { return dividend * value; }
};

#endif
