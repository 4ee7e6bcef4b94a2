// What blocked LU reads and writes of the caller's. A block copies a tile, through shared memory so
// that any layout is coalesced, or finds one matrix's status and determinant. Bound by memory.
#include "batched/gpu/tile_loaders.cuh"
#include "batched/lu/gpu/blocked_matrix.cuh"
#include "batched/lu/gpu/determinant.cuh"
#include "tilework_device.cuh"

namespace {

constexpr int REPORT_THREADS = 1024;

TWI_ANYWHERE int tiles_across(const twi_blocked_lu &job) { return (job.size + TILE - 1) / TILE; }

struct Corner {
    BlockedMatrix matrix;
    int top, left;

    TWI_DEVICE explicit Corner(const twi_blocked_lu &job)
        : matrix{job, blockIdx.x / (tiles_across(job) * tiles_across(job))},
          top(blockIdx.x / tiles_across(job) % tiles_across(job) * TILE),
          left(blockIdx.x % tiles_across(job) * TILE) {}

    TWI_DEVICE Scalar *of(const twi_operand &x) const {
        return matrix_of<Scalar>(x, matrix.m) + top * x.row_stride + left * x.col_stride;
    }
};

// Copies rows by cols entries to a matrix whose tile has `size` rows and columns, with zeros in
// the rest.
TWI_DEVICE void copy_tile(const twi_operand &to, const twi_operand &from, const Corner &corner,
                          int size) {
    __shared__ __align__(16) Scalar tile[TILE_ENTRIES];
    const int n = int(corner.matrix.job.run.n);
    load_tile(tile, StridedLoader(corner.of(from), from.col_stride, from.row_stride,
                                  n - corner.left, n - corner.top));
    await_copies();
    __syncthreads();
    Scalar *const first = corner.of(to);
    TilePlace(is_column_major(to)).for_each([&](int i, int j) {
        if (corner.top + i < size && corner.left + j < size)
            first[i * to.row_stride + j * to.col_stride] = tile[i * TILE_PITCH + j];
    });
}

TWI_DEVICE twi_operand copy_of(const twi_blocked_lu &job) {
    return {job.a, int64_t(job.size) * job.size, job.size, 1};
}

__global__ void __launch_bounds__(TILE_THREADS)
    load_matrices(const __grid_constant__ twi_blocked_lu job) {
    const Corner corner(job);
    const int i = corner.left + threadIdx.x;
    if (corner.top == 0 && threadIdx.x < TILE && i < job.size)
        corner.matrix.rows()[i] = corner.matrix.cols()[i] = i;
    if (corner.top == 0 && i == 0)
        corner.matrix.swaps().cancelled_before = 0;
    if (corner.left == 0 && corner.top % TWI_PANEL_ROWS == 0 && threadIdx.x < 2 * PANEL)
        corner.matrix
            .candidates()[corner.top / TWI_PANEL_ROWS][threadIdx.x / PANEL][threadIdx.x % PANEL]
            .store(0, 0);
    copy_tile(copy_of(job), job.run.a, corner, job.size);
}

__global__ void __launch_bounds__(TILE_THREADS)
    store_factors(const __grid_constant__ twi_blocked_lu job) {
    await_earlier_kernel();
    copy_tile(job.run.out, copy_of(job), Corner(job), int(job.run.n));
}

__global__ void __launch_bounds__(REPORT_THREADS)
    report_matrices(const __grid_constant__ twi_blocked_lu job) {
    __shared__ Scalar pivots[REPORT_THREADS];
    __shared__ int first_unusable;
    const twi_run &run = job.run;
    const BlockedMatrix matrix = {job, blockIdx.x};
    const int n = int(run.n), thread = threadIdx.x, threads = blockDim.x;
    const bool reduces = run.task == TWI_REDUCE;
    await_earlier_kernel();
    unsigned inversions = reduces ? inversions_of(matrix.rows(), n, thread, threads) : 0;
    if (reduces && twi_pivots_completely(&run))
        inversions += inversions_of(matrix.cols(), n, thread, threads);
    if (thread == 0)
        first_unusable = n;
    Determinant<Scalar> product(__syncthreads_count(inversions & 1));
    for (int top = 0, i = thread; top < n; top += threads, i += threads) {
        if (i < n) {
            pivots[thread] = matrix.row(i)[i];
            if (!tw::detail::is_usable_pivot(pivots[thread]))
                atomicMin(&first_unusable, i);
            if (!reduces && run.aux[TWI_ROWS].data)
                twi_permutation_at(&run.aux[TWI_ROWS], matrix.m)[i] = matrix.rows()[i];
            if (!reduces && run.aux[TWI_COLS].data)
                twi_permutation_at(&run.aux[TWI_COLS], matrix.m)[i] = matrix.cols()[i];
        }
        __syncthreads();
#pragma unroll 4
        for (int k = 0; reduces && thread == 0 && k < min(threads, n - top); ++k)
            product.multiply(pivots[k]);
        __syncthreads();
    }
    if (thread == 0)
        report(run, matrix.m, first_unusable < n ? first_unusable + 1 : 0);
    if (thread == 0 && reduces)
        product.report(run, matrix.m);
}

twi_grid tiles_of(const twi_blocked_lu &job) {
    return {job.run.count * tiles_across(job) * tiles_across(job), 1};
}

} // namespace

tw_status TWI_VARIANT(twi_lu_load)(tw_context *context, const twi_blocked_lu *job) {
    return launch(context, load_matrices, tiles_of(*job), TILE_THREADS, 0, *job);
}

tw_status TWI_VARIANT(twi_lu_store)(tw_context *context, const twi_blocked_lu *job) {
    if (job->run.task == TWI_FACTOR)
        TWI_TRY(launch_dependent(context, store_factors, tiles_of(*job), TILE_THREADS, 0, *job));
    return launch_dependent(context, report_matrices, {job->run.count, 1},
                            int(twi_min(job->size, REPORT_THREADS)), 0, *job);
}
