// A run's operands and statuses, as kernels use them.
#ifndef TW_BATCHED_GPU_OPERAND_CUH
#define TW_BATCHED_GPU_OPERAND_CUH

#include <type_traits>

#include "batched/kernel.h"
#include "cuda/complex.cuh"
#include "cuda/kernel.cuh"

// A family's kernel files are compiled once for each type. TWI_BITS is the width of a real part.
#ifdef TWI_TYPE
using Real = std::conditional_t<TWI_BITS == 32, float, double>;
using Scalar = std::conditional_t<TWI_COMPLEX, tw::Complex<Real>, Real>;
#endif
#define TWI_DEFINE_KERNEL(symbol) extern "C" const twi_kernel TWI_VARIANT(symbol)

template <typename T> TWI_DEVICE T *matrix_of(const twi_operand &operand, int64_t m) {
    return static_cast<T *>(twi_matrix_at(&operand, m, sizeof(T)));
}

// Copies from an operand to shared memory, asynchronously, or else to workspace.
template <bool IN_SHARED, typename T> TWI_DEVICE void copy_in(T *place, const T *global) {
    if constexpr (IN_SHARED)
        copy_async(place, global);
    else
        *place = *global;
}

// How many matrices of the run lie in [first, first + most).
TWI_DEVICE int matrices_from(const twi_run &run, int64_t first, int most) {
    const int64_t left = run.count - first;
    return left < most ? int(left) : most;
}

// An entry of B as the kernel's solve takes it, or of X as the caller does; see twi_conjugates.
template <typename T> TWI_DEVICE T conjugated_for(const twi_run &run, T entry) {
    return conjugate_if(twi_conjugates(&run), entry);
}

// The same for X, which is NaN if its matrix has failed.
template <typename T> TWI_DEVICE T solution_for(const twi_run &run, bool failed, T entry) {
    return failed ? not_a_number<T>() : conjugated_for(run, entry);
}

TWI_DEVICE void report(const twi_run &run, int64_t m, int info) {
    if (run.info.data && blockIdx.y == 0)
        *matrix_of<int32_t>(run.info, m) = info;
}

// When the matrices alone cannot fill the GPU, slices of the grid share out the right-hand sides,
// `columns` at a time, and each factors for itself. Not so where solutions overwrite the matrices.
inline twi_grid grid_for(const tw_context *context, const twi_run &run, int per_block,
                         int columns) {
    constexpr int BLOCKS_PER_MULTIPROCESSOR = 16;
    const int64_t blocks = twi_divide_up(run.count, per_block);
    if (run.k <= columns || run.out.data == run.a.data)
        return {blocks, 1};
    const int64_t room = BLOCKS_PER_MULTIPROCESSOR * context->gpu.multiprocessors / blocks;
    return {blocks, int(twi_max(twi_min(room, run.k / twi_max(columns, run.n)), 1))};
}

// Whether neighbours in a column are closer in memory than neighbours in a row.
TWI_ANYWHERE bool is_column_major(const twi_operand &operand) {
    return llabs(operand.row_stride) < llabs(operand.col_stride);
}

// Whether neighbours in the batch are closer in memory than neighbours within a matrix.
TWI_ANYWHERE bool is_interleaved(const twi_operand &operand) {
    const int64_t gap = llabs(operand.batch_stride);
    return gap != 0 && gap < llabs(operand.row_stride) && gap < llabs(operand.col_stride);
}

#endif
