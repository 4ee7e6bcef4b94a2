// The dense path on Hopper. A block owns a tile of C, and each of its two warpgroups 64 rows. The
// sums leave no registers for a third warpgroup, so the first thread also starts the bulk copies.
// The tensor cores, and the power that they draw, bound the speed.
#include "cuda/hopper.cuh"
#include "sparse/gpu/spgemm/byte_tiles.cuh"

namespace {

constexpr int STAGES = 6;

struct Shared {
    uint8_t stages[STAGES][STAGE_BYTES];
    Barrier filled[STAGES], drained[STAGES];
};

#if TWI_HOPPER_CODE
constexpr int LAG = 2; // steps before a stage is refilled, so that the copier seldom has to wait
using Sums = ByteSums<TILE / 8>;

TWI_DEVICE void load_stage(const TilePlace &place, Shared &shared, int step) {
    const int stage = step % STAGES;
    const int64_t from = int64_t(step) * TILE_BYTES;
    if (step >= STAGES)
        shared.drained[stage].await(step / STAGES - 1);
    shared.filled[stage].arrive_expecting(STAGE_BYTES);
    copy_bulk(shared.stages[stage], place.a + from, TILE_BYTES, shared.filled[stage]);
    copy_bulk(shared.stages[stage] + TILE_BYTES, place.b + from, TILE_BYTES, shared.filled[stage]);
}

TWI_DEVICE void multiply_stage(Sums &sums, unsigned a, unsigned b) {
    const auto at = [](unsigned address) {
        return operand_descriptor(address, BLOCK_COLUMN_BYTES, 8 * BLOCK_COLUMN_K);
    };
    warpgroup_begin();
#pragma unroll
    for (int offset = 0; offset < PLANE_BYTES; offset += MMA_K * TILE) {
        warpgroup_multiply_bytes(sums.middle, at(a + offset + PLANE_BYTES), at(b + offset));
        warpgroup_multiply_bytes(sums.low, at(a + offset), at(b + offset));
        warpgroup_multiply_bytes(sums.middle, at(a + offset), at(b + offset + PLANE_BYTES));
        warpgroup_multiply_bytes(sums.high, at(a + offset + PLANE_BYTES),
                                 at(b + offset + PLANE_BYTES));
    }
    warpgroup_commit();
}

TWI_DEVICE void pin(Sums &sums) {
    ::pin(sums.low);
    ::pin(sums.middle);
    ::pin(sums.high);
}

TWI_DEVICE void multiply_tile(const TileJob &job) {
    Shared &shared = *shared_memory<Shared>();
    const TilePlace place(job);
    const int lane = lane_index(), warp = warp_index();
    if (threadIdx.x == 0) {
        for (int stage = 0; stage < STAGES; ++stage) {
            shared.filled[stage].initialize(1);
            shared.drained[stage].initialize(TILE_THREADS / WARP);
        }
        for (int step = 0; step < min(STAGES - LAG, job.steps); ++step)
            load_stage(place, shared, step);
    }
    __syncthreads();
    Sums sums;
    for (int first = 0; first < job.steps; first += STEPS_PER_CARRY) {
        pin(sums);
        for (int step = first; step < min(first + STEPS_PER_CARRY, job.steps); ++step) {
            const unsigned stage = shared_address(shared.stages[step % STAGES]);
            shared.filled[step % STAGES].await(step / STAGES);
            multiply_stage(sums, stage + warp / 4 * 64 * BLOCK_COLUMN_K, stage + TILE_BYTES);
            warpgroup_await<1>();
            if (step > 0 && lane == 0)
                shared.drained[(step - 1) % STAGES].arrive();
            if (threadIdx.x == 0 && step + STAGES - LAG < job.steps)
                load_stage(place, shared, step + STAGES - LAG);
            __syncwarp();
        }
        warpgroup_await<0>();
        pin(sums);
        sums.carry();
    }
    sums.store(job, place.row * TILE + warp * 16, place.col * TILE, lane);
}
#else
TWI_DEVICE void multiply_tile(const TileJob &) { __trap(); }
#endif

__global__ void __launch_bounds__(TILE_THREADS, 1) multiply_tiles(TileJob job) {
    multiply_tile(job);
}

} // namespace

tw_status twi_multiply_tiles_wgmma(tw_context *context, const TileJob &job) {
    return launch(context, multiply_tiles, {int64_t(job.tile_rows) * job.tile_cols, 1},
                  TILE_THREADS, sizeof(Shared), job);
}
