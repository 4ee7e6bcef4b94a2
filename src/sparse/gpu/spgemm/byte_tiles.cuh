// What the kernels of the dense path share. With a = 256 ah + al, a b = 2^16 ah bh + 2^8 (ah bl +
// al bh) + al bl: four products of bytes in three sums. A and B^T are packed into tiles of 128
// lines by 64 values of k: the low bytes and then the high ones, each as four block columns of 16.
// Tensor cores read that order from shared memory without bank conflicts, so a tile is copied there
// as it stands.
#ifndef TW_SPARSE_GPU_SPGEMM_BYTE_TILES_CUH
#define TW_SPARSE_GPU_SPGEMM_BYTE_TILES_CUH

#include "cuda/tensor_tiles.cuh"
#include "sparse/bsr.h"

constexpr int TILE = 128, TILE_K = 64, BLOCK_COLUMN_K = 16, MMA_K = 32;
constexpr int BLOCK_COLUMN_BYTES = TILE * BLOCK_COLUMN_K, PLANE_BYTES = TILE * TILE_K;
constexpr int TILE_BYTES = 2 * PLANE_BYTES, STAGE_BYTES = 2 * TILE_BYTES; // of A, and then of B
constexpr int TILE_THREADS = 256;

// The middle sum gains under 2^17 a term, so it stays below 2^31 between carries.
constexpr int STEPS_PER_CARRY = 16384 / TILE_K;

struct TileJob {
    const uint8_t *a, *b; // packed
    tw_bsr c;
    int tile_rows, tile_cols, steps;
    int *flag;
};

tw_status twi_multiply_tiles_mma(tw_context *context, const TileJob &job);
tw_status twi_multiply_tiles_wgmma(tw_context *context, const TileJob &job);

struct TilePlace : TileIndex {
    const uint8_t *a, *b;

    TWI_DEVICE explicit TilePlace(const TileJob &job)
        : TileIndex(blockIdx.x, job.tile_rows, job.tile_cols),
          a(job.a + int64_t(row) * job.steps * TILE_BYTES),
          b(job.b + int64_t(col) * job.steps * TILE_BYTES) {}
};

// A warp's sums for 16 rows by 8 * WIDTH columns. Of each eight columns, a lane holds two
// neighbours in row lane / 4, and the same two eight rows below.
template <int WIDTH> struct ByteSums {
    uint32_t low[4 * WIDTH] = {}, middle[4 * WIDTH] = {}, high[4 * WIDTH] = {};

    TWI_DEVICE uint32_t result(int at) const {
        const uint64_t sum = low[at] + (uint64_t(middle[at]) << 8) + (uint64_t(high[at]) << 16);
        return sum >> 32 ? UINT32_MAX : uint32_t(sum);
    }

    TWI_DEVICE void carry() {
#pragma unroll
        for (int at = 0; at < 4 * WIDTH; ++at) {
            const uint32_t sum = result(at);
            low[at] = sum & 0xffff;
            middle[at] = 0;
            high[at] = sum >> 16;
        }
    }

    // Writes one of the lane's rows into those of C's blocks that exist, from the left.
    TWI_DEVICE void store_row(const TileJob &job, int half, unsigned row, unsigned left) const {
        const unsigned m = job.c.block_size, block_row = row / m;
        if (int64_t(block_row) * m >= job.c.rows)
            return;
        const int64_t first = job.c.indptr[block_row], end = job.c.indptr[block_row + 1];
        const bool is_full = (end - first) * m >= job.c.cols;
        int64_t block = is_full ? first : twi_lower_bound(job.c.indices, first, end, left / m);
        uint32_t *values = static_cast<uint32_t *>(job.c.values) + row % m * m;
        const unsigned magic = (1U << 16) / m + 1; // divides by m what is under 2048
        const unsigned left_block = left / m, offset = left % m;
#pragma unroll
        for (int at = 0; at < 2 * WIDTH; ++at) {
            const unsigned across = offset + at / 2 * 8 + at % 2, passed = across * magic >> 16;
            const unsigned col = left_block + passed, j = across - passed * m;
            if (is_full)
                block = first + col;
            while (!is_full && block < end && unsigned(job.c.indices[block]) < col)
                ++block;
            if (block >= end || (!is_full && unsigned(job.c.indices[block]) != col))
                continue;
            const uint32_t sum = result(at / 2 * 4 + half * 2 + at % 2);
            values[block * m * m + j] = sum;
            if (sum == 0 && j == 0 && row == block_row * m)
                *job.flag = 1;
        }
    }

    TWI_DEVICE void store(const TileJob &job, unsigned top, unsigned left, int lane) const {
#pragma unroll
        for (int half = 0; half < 2; ++half)
            store_row(job, half, top + half * 8 + lane / 4, left + lane % 4 * 2);
    }
};

#endif
