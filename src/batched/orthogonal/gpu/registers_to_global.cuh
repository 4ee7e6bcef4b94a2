// Stores the results of kernels in which a thread owns whole matrices. Dense ones pass through the
// shared memory that the matrices came by, and leave in 16-byte vectors.
#ifndef TW_BATCHED_ORTHOGONAL_GPU_REGISTERS_TO_GLOBAL_CUH
#define TW_BATCHED_ORTHOGONAL_GPU_REGISTERS_TO_GLOBAL_CUH

#include "batched/gpu/global_to_registers.cuh"
#include "batched/orthogonal/operands.h"

// entry(q, i, j) is of the thread's matrix q. It may be real where the matrices are complex.
template <int ROWS, int COLS, typename Given, int N, typename Entry>
TWI_DEVICE void store_results(const RegisterMatrices<Given, N> &stage, const twi_operand &out,
                              Entry entry) {
    using T = std::decay_t<decltype(entry(0, 0, 0))>;
    if (!out.data)
        return;
    const bool by_rows =
        (ROWS == 1 || out.row_stride == COLS) && (COLS == 1 || out.col_stride == 1);
    const bool by_columns = COLS > 1 && out.row_stride == 1 && out.col_stride == ROWS;
    if (out.batch_stride != ROWS * COLS || !(by_rows || by_columns) ||
        !(stage.job.a_dense || stage.job.out_dense))
        return stage.for_each([&](int q, int m) {
            T *row = matrix_of<T>(out, stage.first + m);
#pragma unroll
            for (int i = 0; i < ROWS; ++i, row += out.row_stride)
#pragma unroll
                for (int j = 0; j < COLS; ++j)
                    if (m < stage.matrices)
                        row[j * out.col_stride] = entry(q, i, j);
        });
    const Records<T, ROWS * COLS, RegisterMatrices<Given, N>::PER_WARP> records = {
        reinterpret_cast<T *>(stage.records.shared)};
    const auto write = [&](bool transposes) {
        stage.for_each([&](int q, int m) {
            T record[ROWS * COLS];
#pragma unroll
            for (int e = 0; e < ROWS * COLS; ++e)
                record[e] =
                    transposes ? entry(q, e % ROWS, e / ROWS) : entry(q, e / COLS, e % COLS);
            records.write(m, record);
        });
    };
    __syncwarp();
    if (by_columns)
        write(true);
    else
        write(false);
    __syncwarp();
    records.store(matrix_of<T>(out, stage.first), stage.matrices, stage.lane);
}

#endif
