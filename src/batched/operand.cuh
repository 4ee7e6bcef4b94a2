// A run's operands and statuses, as kernels use them.
#ifndef TW_BATCHED_OPERAND_CUH
#define TW_BATCHED_OPERAND_CUH

#include "batched/batch.h"
#include "cuda/kernel.cuh"

template <typename T> TWI_DEVICE T *matrix_of(const twi_operand &operand, int64_t m) {
    return static_cast<T *>(operand.data) + m * operand.batch_stride;
}

// How many matrices of the run lie in [first, first + most).
TWI_DEVICE int matrices_from(const twi_run &run, int64_t first, int most) {
    const int64_t left = run.count - first;
    return left < most ? int(left) : most;
}

TWI_DEVICE void report(const twi_run &run, int64_t m, int info) {
    if (run.info)
        run.info[m * run.info_stride] = info;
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
