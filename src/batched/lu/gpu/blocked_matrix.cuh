// One matrix of a blocked LU, with its parts of the workspace.
#ifndef TW_BATCHED_LU_GPU_BLOCKED_MATRIX_CUH
#define TW_BATCHED_LU_GPU_BLOCKED_MATRIX_CUH

#include "batched/gpu/operand.cuh"
#include "batched/lu/gpu/blocked.h"
#include "cuda/dependent_launch.cuh"
#include "cuda/progress.cuh"

constexpr int PANEL = TWI_PANEL;

struct BlockedMatrix {
    // A block's candidate for a pivot is a row of the panel. Steps use two in turn.
    using Candidates = Stamped<Scalar>[2][PANEL];
    static_assert(sizeof(Candidates) == TWI_CANDIDATE_BYTES);

    const twi_blocked_lu &job;
    int64_t m;

    TWI_DEVICE Scalar *row(int i) const {
        return static_cast<Scalar *>(job.a) + (m * job.size + i) * job.size;
    }
    TWI_DEVICE Scalar *pivot_row(int k) const {
        return static_cast<Scalar *>(job.pivot_rows) + (m * PANEL + k) * TWI_WIDEST_BLOCK;
    }
    TWI_DEVICE Candidates *candidates() const {
        return static_cast<Candidates *>(job.candidates) + m * twi_panel_blocks(job.size);
    }
    TWI_DEVICE int32_t *rows() const { return job.rows + m * job.size; }
    TWI_DEVICE int32_t *cols() const { return job.cols + m * job.size; }
    TWI_DEVICE twi_panel_swaps &swaps() const { return job.swaps[m]; }

    // A warp keeps row i's part of L in the block's earlier panels as pivot row k's. The next
    // kernel needs those, while other blocks of it swap them.
    TWI_DEVICE void keep_pivot_row(int k, int i) const {
        constexpr int WIDTH = Vec16<Scalar>::SIZE;
        for (int j = threadIdx.x % WARP * WIDTH; j < job.top - job.first; j += WARP * WIDTH)
            vec16(pivot_row(k) + j) = vec16(row(i) + job.first + j);
    }
};

#endif
