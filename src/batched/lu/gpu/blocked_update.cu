// The products of blocked LU. A block owns a tile of the trailing matrix, or TILE columns of a
// panel's rows. Multiply-adds bound the first, and latency the second.
#include "batched/lu/gpu/blocked_matrix.cuh"
#include "batched/triangular/gpu/left_looking_tile.cuh"
#include "cuda/tensor_tiles.cuh"

namespace {

// One kernel does both, since a launch costs more if the last one was another with much shared
// memory.
struct Job {
    twi_blocked_lu lu;
    int width; // of an update, or 0 to finish the panel's rows
    int down, across;
};

// Leaves the pivot rows in the tile, for columns [left, left + width).
TWI_DEVICE void swap_rows(const BlockedMatrix &matrix, Scalar *tile, int left, int width) {
    constexpr int EACH = PANEL * TILE / TILE_THREADS;
    const int j = threadIdx.x % TILE, first = threadIdx.x / TILE * EACH, top = matrix.job.top;
    const twi_panel_swaps &swaps = matrix.swaps();
    Scalar old[EACH] = {};
#pragma unroll
    for (int k = 0; k < EACH; ++k) {
        copy_or_zero<sizeof(Scalar)>(shared_address_of(tile + (first + k) * TILE_PITCH + j),
                                     matrix.row(top + swaps.source[first + k]) + left + j,
                                     j < width);
        load_if(j < width, old[k], matrix.row(top + first + k) + left + j);
    }
    await_copies();
    __syncthreads();
#pragma unroll
    for (int k = 0; k < EACH; ++k) {
        const int target = swaps.target[first + k];
        store_if(j < width && target >= PANEL, matrix.row(top + target) + left + j, old[k]);
    }
}

__global__ void __launch_bounds__(TILE_THREADS, RESIDENT_TILES)
    update_tiles(const __grid_constant__ Job job) {
    const twi_blocked_lu &lu = job.lu;
    Scalar *const tile = shared_memory<Scalar>(), *const diagonal = tile + TILE_ENTRIES;
    const unsigned tiles = job.down * job.across;
    const BlockedMatrix matrix = {lu, blockIdx.x / tiles};
    const TileIndex place = {blockIdx.x % tiles, job.down, job.across};
    const int top = lu.top + place.row * TILE, before = (lu.top + TILE - 1) / TILE;
    const bool updates = job.width > 0, only_swaps = !updates && place.col < before;
    const int left = updates      ? lu.top + place.col * TILE
                     : only_swaps ? place.col * TILE
                                  : lu.top + PANEL + (place.col - before) * TILE;
    const int end = updates ? lu.top + job.width : only_swaps ? lu.top : lu.size;
    const int rows = updates ? lu.size - top : PANEL, cols = end - left;
    Scalar *const corner = matrix.row(top) + left;
    await_earlier_kernel();

    // Rows cancel exactly only if both take their terms in turn, from the start of the block.
    const bool sums_from_zero = lu.run.n > TWI_LARGEST_SEQUENTIAL && lu.top > lu.first &&
                                !only_swaps && matrix.swaps().cancelled_before <= lu.first;
    TileProduct product(tile);
    if (!updates) {
        swap_rows(matrix, tile, left, cols);
        product.load(tile, TILE_PITCH, PANEL);
        __syncthreads();
        if (sums_from_zero) {
            product.store(corner, lu.size, rows, cols);
            product.clear();
        }
    } else if (!sums_from_zero) {
        product.load(corner, lu.size, rows, cols);
    }
    if (!only_swaps)
        product.subtract(StridedLoader(updates ? matrix.row(top) + lu.first : matrix.pivot_row(0),
                                       updates ? lu.size : TWI_WIDEST_BLOCK, 1,
                                       min(rows, int(lu.run.n) - top)),
                         VectorLoader(matrix.row(lu.first) + left, lu.size), lu.top - lu.first);
    if (sums_from_zero)
        product.add(corner, lu.size, rows, cols);
    if (!updates && !only_swaps) {
        product.store(tile, TILE_PITCH, PANEL);
        load_tile(diagonal, StridedLoader(matrix.row(top) + top, lu.size, 1, PANEL, PANEL));
        solve_diagonal_tile(diagonal, tile, PANEL, TWI_UNIT_DIAGONAL);
        product.load(tile, TILE_PITCH, PANEL);
    }
    product.store(corner, lu.size, rows, cols);
}

tw_status launch_tiles(tw_context *context, const Job &job) {
    const int64_t blocks = job.lu.run.count * job.down * job.across;
    return blocks == 0 ? TW_OK
                       : launch_dependent(context, update_tiles, {blocks, 1}, TILE_THREADS,
                                          TWO_TILES_BYTES, job);
}

int tiles_in(int length) { return int(twi_divide_up(length, TILE)); }

} // namespace

tw_status TWI_VARIANT(twi_lu_finish_rows)(tw_context *context, const twi_blocked_lu *job) {
    return launch_tiles(context,
                        {*job, 0, 1, tiles_in(job->top) + tiles_in(job->size - job->top - PANEL)});
}

tw_status TWI_VARIANT(twi_lu_update)(tw_context *context, const twi_blocked_lu *job, int width) {
    return launch_tiles(context, {*job, width, tiles_in(job->size - job->top), tiles_in(width)});
}
