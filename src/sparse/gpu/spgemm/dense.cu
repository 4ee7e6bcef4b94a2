// The dense path: packs both operands into tiles of bytes, and picks the kernel that multiplies
// them.
#include <string.h>

#include "sparse/gpu/spgemm/byte_tiles.cuh"
#include "sparse/gpu/spgemm/zero_flag.cuh"
#include "sparse/phases.h"

namespace {

constexpr int PACK_THREADS = 256;

struct PackJob {
    tw_bsr matrix;
    uint8_t *tiles;
    int steps;
};

// A block for each block row, and a thread for each square of SIDE by SIDE values. A's lines are
// its rows, and B's are its columns.
template <int SIDE, bool IS_B> __global__ void __launch_bounds__(PACK_THREADS) pack(PackJob job) {
    const int m = job.matrix.block_size, across = m / SIDE, squares = across * across;
    const int64_t first = job.matrix.indptr[blockIdx.x];
    const int64_t tasks = (job.matrix.indptr[blockIdx.x + 1] - first) * squares;
    for (int64_t task = int64_t(blockIdx.y) * PACK_THREADS + threadIdx.x; task < tasks;
         task += int64_t(gridDim.y) * PACK_THREADS) {
        const int64_t block = first + task / squares;
        const int square = int(task % squares), i = square / across * SIDE,
                  j = square % across * SIDE;
        const uint16_t *from =
            static_cast<const uint16_t *>(job.matrix.values) + (block * m + i) * m + j;
        const int64_t row = int64_t(blockIdx.x) * m + i,
                      col = int64_t(job.matrix.indices[block]) * m + j;
        const int64_t line = IS_B ? col : row, k = IS_B ? row : col;
        uint8_t *to = job.tiles + (line / TILE * job.steps + k / TILE_K) * TILE_BYTES +
                      k % TILE_K / BLOCK_COLUMN_K * BLOCK_COLUMN_BYTES +
                      line % TILE * BLOCK_COLUMN_K + k % BLOCK_COLUMN_K;
        // The tiles start as zeros, and stay so in the padding.
        const int64_t height = job.matrix.rows - row, width = job.matrix.cols - col;
        if (height <= 0 || width <= 0)
            continue;
        if constexpr (SIDE == 1) {
            to[0] = uint8_t(*from);
            to[PLANE_BYTES] = uint8_t(*from >> 8);
        } else {
            const uint64_t kept = width < SIDE ? (uint64_t(1) << 16 * width) - 1 : UINT64_MAX;
            uint64_t rows[SIDE];
#pragma unroll
            for (int r = 0; r < SIDE; ++r)
                rows[r] =
                    *reinterpret_cast<const uint64_t *>(from + r * m) & (r < height ? kept : 0);
            const auto value = [&](int along, int t) -> unsigned {
                return uint16_t(rows[IS_B ? t : along] >> 16 * (IS_B ? along : t));
            };
#pragma unroll
            for (int along = 0; along < SIDE; ++along) {
                const unsigned front = __byte_perm(value(along, 0), value(along, 1), 0x5140);
                const unsigned back = __byte_perm(value(along, 2), value(along, 3), 0x5140);
                auto *words = reinterpret_cast<unsigned *>(to + along * BLOCK_COLUMN_K);
                words[0] = __byte_perm(front, back, 0x5410);
                words[PLANE_BYTES / 4] = __byte_perm(front, back, 0x7632);
            }
        }
    }
}

template <bool IS_B> tw_status run_pack(tw_context *context, const PackJob &job) {
    constexpr int FEWEST_BLOCKS = 4096,
                  MOST_SPLITS = 256; // so that a few long rows fill the device
    const int64_t rows = twi_block_rows(&job.matrix);
    const bool in_fours = job.matrix.block_size % 4 == 0 && is_aligned_16(job.matrix.values);
    return launch(context, in_fours ? pack<4, IS_B> : pack<1, IS_B>,
                  {rows, int(twi_min(twi_divide_up(FEWEST_BLOCKS, rows), MOST_SPLITS))},
                  PACK_THREADS, 0, job);
}

// The padding of the last blocks counts, so that every entry of C is written.
struct Tiling {
    int64_t rows, cols, steps;

    explicit Tiling(const twi_factors *factors)
        : rows(twi_divide_up(twi_block_rows(&factors->a) * factors->a.block_size, TILE)),
          cols(twi_divide_up(twi_block_cols(&factors->b) * factors->a.block_size, TILE)),
          steps(twi_divide_up(twi_block_rows(&factors->b) * factors->a.block_size, TILE_K)) {}

    int64_t bytes(int64_t lines) const { return twi_product(lines * steps, TILE_BYTES); }
};

int64_t workspace(const tw_context *, const twi_factors *factors) {
    const Tiling tiling(factors);
    return twi_min(tiling.bytes(tiling.rows + tiling.cols), INT64_MAX - FLAG_BYTES) + FLAG_BYTES;
}

tw_status run(tw_context *context, const twi_factors *factors, void *memory, bool *saw_zeros) {
    const Tiling tiling(factors);
    uint8_t *a = static_cast<uint8_t *>(memory) + FLAG_BYTES, *b = a + tiling.bytes(tiling.rows);
    const TileJob job = {a,
                         b,
                         factors->c,
                         int(tiling.rows),
                         int(tiling.cols),
                         int(tiling.steps),
                         static_cast<int *>(memory)};
    TWI_TRY(twi_zero(context, a, tiling.bytes(tiling.rows + tiling.cols)));
    TWI_TRY(run_pack<false>(context, {factors->a, a, job.steps}));
    TWI_TRY(run_pack<true>(context, {factors->b, b, job.steps}));
    twi_note_kernel(context, "sparse", twi_has_wgmma(context) ? "wgmma" : "mma");
    return with_zero_flag(context, job.flag, saw_zeros, [&] {
        return (twi_has_wgmma(context) ? twi_multiply_tiles_wgmma : twi_multiply_tiles_mma)(context,
                                                                                            job);
    });
}

double seconds(const tw_context *context, const twi_factors *factors, int64_t) {
    // Fitted on an H100. A tile's steps, and its writing, keep one multiprocessor busy.
    constexpr double PER_WGMMA_STEP = 6.4e-7, PER_MMA_STEP = 1.25e-6, PER_TILE = 1e-5;
    constexpr double PER_PACKED_BYTE = 1e-12;
    const Tiling tiling(factors);
    const int64_t waves = twi_divide_up(tiling.rows * tiling.cols, context->gpu.multiprocessors);
    const double per_step = twi_has_wgmma(context) ? PER_WGMMA_STEP : PER_MMA_STEP;
    return double(waves) * (PER_TILE + double(tiling.steps) * per_step) +
           double(workspace(context, factors)) * PER_PACKED_BYTE;
}

} // namespace

const twi_numeric_phase TWI_GPU_DENSE = {workspace, run, seconds};
