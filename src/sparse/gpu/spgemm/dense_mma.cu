// The dense path on any GPU. A block owns a tile of C, and each of its eight warps 32 rows by 64
// columns. Three stages of asynchronous copies feed mma.sync, whose rate bounds the speed.
#include "sparse/gpu/spgemm/byte_tiles.cuh"

namespace {

constexpr int STAGES = 3, WIDTH = 8;
using Sums = ByteSums<WIDTH>;

TWI_DEVICE void mma(uint32_t *sums, uint4 a, unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}

TWI_DEVICE void load_stage(const TileJob &job, const TilePlace &place, uint8_t *stages, int step) {
    uint8_t *stage = stages + step % STAGES * STAGE_BYTES;
    const int64_t from = int64_t(step) * TILE_BYTES;
    if (step < job.steps) {
#pragma unroll
        for (int i = 0; i < TILE_BYTES / 16 / TILE_THREADS; ++i) {
            const int at = (i * TILE_THREADS + int(threadIdx.x)) * 16;
            copy_async(&vec16(stage + at), &vec16(place.a + from + at));
            copy_async(&vec16(stage + TILE_BYTES + at), &vec16(place.b + from + at));
        }
    }
    __pipeline_commit();
}

// `a` and `b` are this lane's lines in the first block column.
TWI_DEVICE void multiply_k_step(Sums (&sums)[2], const uint8_t *a, const uint8_t *b) {
    uint4 low[2], high[2];
#pragma unroll
    for (int i = 0; i < 2; ++i) {
        low[i] = load_squares(a + i * 16 * BLOCK_COLUMN_K);
        high[i] = load_squares(a + i * 16 * BLOCK_COLUMN_K + PLANE_BYTES);
    }
#pragma unroll
    for (int j = 0; j < WIDTH; ++j) {
        const uint4 right = load_squares(b + j * 8 * BLOCK_COLUMN_K); // low bytes, and then high
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            mma(&sums[i].middle[4 * j], high[i], right.x, right.y);
            mma(&sums[i].low[4 * j], low[i], right.x, right.y);
        }
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            mma(&sums[i].high[4 * j], high[i], right.z, right.w);
            mma(&sums[i].middle[4 * j], low[i], right.z, right.w);
        }
    }
}

__global__ void __launch_bounds__(TILE_THREADS, 1) multiply_tiles(TileJob job) {
    uint8_t *stages = shared_memory<uint8_t>();
    const TilePlace place(job);
    const int lane = lane_index(), top = warp_index() / 2 * 32, left = warp_index() % 2 * 64;
    const int a_line = (top + lane % 16) * BLOCK_COLUMN_K + lane / 16 * BLOCK_COLUMN_BYTES;
    const int b_line = TILE_BYTES + (left + lane % 8) * BLOCK_COLUMN_K +
                       lane / 8 % 2 * BLOCK_COLUMN_BYTES + lane / 16 * PLANE_BYTES;
    Sums sums[2];
    for (int step = 0; step < STAGES - 1; ++step)
        load_stage(job, place, stages, step);
    for (int first = 0; first < job.steps; first += STEPS_PER_CARRY) {
        for (int step = first; step < min(first + STEPS_PER_CARRY, job.steps); ++step) {
            __pipeline_wait_prior(STAGES - 2);
            __syncthreads();
            load_stage(job, place, stages, step + STAGES - 1);
            const uint8_t *stage = stages + step % STAGES * STAGE_BYTES;
#pragma unroll
            for (int k = 0; k < TILE_K; k += MMA_K)
                multiply_k_step(sums, stage + a_line + k * TILE, stage + b_line + k * TILE);
        }
        sums[0].carry();
        sums[1].carry();
    }
#pragma unroll
    for (int i = 0; i < 2; ++i)
        sums[i].store(job, place.row * TILE + top + 16 * i, place.col * TILE + left, lane);
}

} // namespace

tw_status twi_multiply_tiles_mma(tw_context *context, const TileJob &job) {
    return launch(context, multiply_tiles, {int64_t(job.tile_rows) * job.tile_cols, 1},
                  TILE_THREADS, STAGES * STAGE_BYTES, job);
}
