// Left-looking Cholesky of large matrices, A^T = U^H U for U = L^T, in one launch. A block owns a
// tile, in registers: U_ij = U_ii^-H (A^T_ij - sum of U_ki^H U_kj for k < i). It takes those terms
// as other blocks finish them, so the updates run ahead of the diagonal. Bound by multiply-adds, or
// with few tiles by the chain of diagonal ones.
#include "batched/cholesky/gpu/register_rows.cuh"
#include "batched/cholesky/gpu/tiled.h"
#include "batched/triangular/gpu/left_looking_tile.cuh"
#include "cuda/dependent_launch.cuh"

namespace {

// Factors a diagonal tile, TILE_BAND columns of L at a time. Each warp has that band's own rows in
// its first lanes, and some of the rows below in the others. Returns the status to the first warp.
TWI_DEVICE int factor_tile(Scalar *tile, int size) {
    const int lane = lane_index(), warp = warp_index();
    int status = 0;
    __syncthreads();
#pragma unroll 1
    for (int top = 0; top < size; top += TILE_BAND) {
        const int row = top + lane + (lane < TILE_BAND ? 0 : warp * TILE_BAND);
        const bool works = warp == 0 || top + (warp + 1) * TILE_BAND < TILE;
        RegisterRows<Scalar, WARP, 1, 0, TILE_BAND> rows;
        if (works) {
            update_band<true>(rows.entry[0], tile, tile + min(row, TILE - 1), top);
            const int failed = rows.factor<0>(lane, 0);
            status = status == 0 && failed != 0 && top + failed <= size ? top + failed : status;
        }
        __syncthreads();
        if (works && row < TILE && (warp == 0 || lane >= TILE_BAND))
#pragma unroll
            for (int k = 0; k < TILE_BAND; ++k)
                tile[(top + k) * TILE_PITCH + row] = rows.entry[0][k];
        __syncthreads();
    }
    return status;
}

// Writes L_ji = U_ij^T, and zeros in L_ij.
TWI_DEVICE void store_factor(const twi_run &run, int m, const Scalar *tile, int i, int j) {
    const twi_operand &l = run.out;
    const int rows = int(run.n) - j * TILE, cols = int(run.n) - i * TILE;
    Scalar *const lower = matrix_of<Scalar>(l, m) + TILE * (j * l.row_stride + i * l.col_stride),
                  *const upper =
                      matrix_of<Scalar>(l, m) + TILE * (i * l.row_stride + j * l.col_stride);
    TilePlace(!is_column_major(l)).for_each([&](int col, int row) {
        const int64_t offset = row * l.row_stride + col * l.col_stride;
        if (row < rows && col < cols)
            lower[offset] = i < j || col <= row ? tile[col * TILE_PITCH + row] : 0;
        if (i < j && col < rows)
            upper[offset] = 0;
    });
}

__global__ void __launch_bounds__(TILE_THREADS, RESIDENT_TILES)
    cholesky_tiles(const __grid_constant__ twi_tiled_cholesky job) {
    const twi_run &run = job.run;
    Scalar *const tile = shared_memory<Scalar>(), *const diagonal = tile + TILE_ENTRIES;
    const int64_t pitch = job.u.row_stride;
    const int n = int(run.n), tiles = int(pitch / TILE), ticket = take_ticket(job.counters);
    const int m = ticket % int(run.count);
    int i = 0, j = ticket / int(run.count); // row after row of tiles
    for (; j >= tiles; j -= tiles - i)
        ++i;
    int *const progress = job.counters + 1 + m * tiles;
    const auto u_at = [&](int row, int col) {
        return matrix_of<Scalar>(job.u, m) + TILE * (row * pitch + col);
    };
    const WorkspaceTile home = {u_at(i, j), pitch, TILE};

    const twi_operand &a = run.a;
    load_tile(tile,
              StridedLoader(matrix_of<Scalar>(a, m) + TILE * (j * a.row_stride + i * a.col_stride),
                            a.row_stride, a.col_stride, n - j * TILE, n - i * TILE));
    await_copies();
    __syncthreads();
    subtract_finished<true>(
        tile, home, n, 0, i,
        [&](int least) {
            return min(await_progress(progress + i, least), await_progress(progress + j, least));
        },
        [&](int k) { return VectorLoader(u_at(k, i), pitch); },
        [&](int k) { return VectorLoader(u_at(k, j), pitch); });
    if (i == j) {
        const int status = factor_tile(tile, min(n - i * TILE, TILE));
        if (threadIdx.x == 0 && status != 0)
            atomicCAS(job.statuses + m, 0, i * TILE + status);
    } else {
        from_first_thread([&] { return await_progress(progress + i, i + 1); });
        load_tile(diagonal, VectorLoader(u_at(i, i), pitch));
        solve_diagonal_tile<true>(diagonal, tile, TILE, TWI_BY_RECIPROCAL);
    }
    home.store(tile);
    publish_progress(progress + j, i + 1);
    if (!twi_solves(&run))
        store_factor(run, m, tile, i, j);
}

// A block owns TILE rows of a factor.
__global__ void __launch_bounds__(TILE_THREADS)
    report_factors(const __grid_constant__ twi_tiled_cholesky job) {
    const twi_run &run = job.run;
    await_earlier_kernel();
    const int status = job.statuses[blockIdx.x];
    if (threadIdx.x == 0)
        report(run, blockIdx.x, status);
    const twi_operand l = is_column_major(run.out) ? twi_transposed(run.out) : run.out;
    for (int64_t i = blockIdx.y * TILE; status != 0 && i < twi_min((blockIdx.y + 1) * TILE, run.n);
         ++i)
        for (int j = threadIdx.x; j < run.n; j += TILE_THREADS)
            matrix_of<Scalar>(l, blockIdx.x)[i * l.row_stride + j * l.col_stride] =
                not_a_number<Scalar>();
}

} // namespace

tw_status TWI_VARIANT(twi_factor_by_tiles)(tw_context *context, const twi_tiled_cholesky *job) {
    const int64_t count = job->run.count, tiles = job->u.row_stride / TILE;
    TWI_TRY(launch(context, cholesky_tiles, {count * tiles * (tiles + 1) / 2, 1}, TILE_THREADS,
                   TWO_TILES_BYTES, *job));
    return twi_solves(&job->run) ? TW_OK
                                 : launch_dependent(context, report_factors, {count, int(tiles)},
                                                    TILE_THREADS, 0, *job);
}
