// Triangular solves for large sizes and few columns. A block owns a system, a warp C of its
// columns, and a lane one of 32 rows: x_I = L_II^-1 (b_I - sum of L_IJ x_J for J < I). Only one
// L_IJ is in shared memory at a time, so many systems are resident and hide the latency of the
// divisions.
#include "batched/gpu/columns_to_shared.cuh"
#include "tilework_device.cuh"

namespace {

constexpr int PITCH = WARP + 1, STAGED_COLUMNS = 16, MOST_THREADS = 4 * WARP;

struct Job {
    twi_run run;
    ColumnStage columns;
};

// With its rows and columns reversed, L^T is a lower triangle too.
template <typename T> TWI_DEVICE twi_operand lower_of(const twi_run &run, bool forward) {
    const twi_operand &a = run.a;
    T *first = matrix_of<T>(a, blockIdx.x),
      *last = first + (run.n - 1) * (a.row_stride + a.col_stride);
    return forward ? twi_operand{first, 0, a.row_stride, a.col_stride}
                   : twi_operand{last, 0, -a.col_stride, -a.row_stride};
}

template <typename T>
TWI_DEVICE void load_square(T *square, const twi_operand &l, int n, int top, int left) {
    const int lane = threadIdx.x % WARP, line = threadIdx.x / WARP, warps = blockDim.x / WARP;
    const bool down = is_column_major(l);
    const int di = down ? 0 : warps, dj = warps - di;
    int i = down ? lane : line, j = down ? line : lane;
    const T *global =
        static_cast<T *>(l.data) + (top + i) * l.row_stride + (left + j) * l.col_stride;
#pragma unroll 4
    for (; max(i, j) < WARP; i += di, j += dj, global += di * l.row_stride + dj * l.col_stride)
        if (top + i < n && left + j <= top + i)
            copy_async(square + i * PITCH + j, global);
}

template <typename T> TWI_DEVICE int first_unusable_pivot(const twi_run &run) {
    const T *a = matrix_of<T>(run.a, blockIdx.x);
    int first = INT_MAX;
#pragma unroll 4
    for (int i = threadIdx.x % WARP; i < run.n; i += WARP)
        if (!tw::detail::is_usable_pivot(a[i * (run.a.row_stride + run.a.col_stride)]))
            first = min(first, i);
    first = __reduce_min_sync(ALL_LANES, first);
    return first == INT_MAX ? 0 : first + 1;
}

template <typename T, int C, bool FORWARD>
__global__ void __launch_bounds__(MOST_THREADS)
    triangular_left_looking(const __grid_constant__ Job job) {
    constexpr int NEXT = FORWARD ? 1 : -1;
    const twi_run &run = job.run;
    const ColumnStage &stage = job.columns;
    const twi_operand l = lower_of<T>(run, FORWARD);
    const int n = int(run.n), lane = lane_index();
    const bool unit = run.flags & TW_OPTION_UNIT_DIAGONAL;
    T *square = shared_memory<T>(), *columns = square + WARP * PITCH;
    T *own = columns + warp_index() * C * stage.column_pitch + (FORWARD ? 0 : n - 1);
    const T *row = square + lane * PITCH;
    const int info = unit ? 0 : first_unusable_pivot<T>(run);
    if (threadIdx.x == 0)
        report(run, blockIdx.x, info);

    for (int64_t column = stage.first_column(); column < run.k; column += stage.column_step()) {
        stage.load(columns, run, blockIdx.x, 1, column, threadIdx.x, blockDim.x);
        for (int top = 0; top < n; top += WARP) {
            T x[C];
            // x -= (column k of the square) (row k of the unknowns)
            const auto subtract = [&](int k, auto known) {
#pragma unroll
                for (int c = 0; c < C; ++c)
                    x[c] = fma(-row[k], known(c), x[c]);
            };
            const auto at = [&](int i, int c) -> T & {
                return own[c * stage.column_pitch + i * NEXT];
            };
            for (int left = 0;; left += WARP) {
                load_square(square, l, n, top, left);
                await_copies();
                __syncthreads();
#pragma unroll
                for (int c = 0; c < C && left == 0; ++c)
                    x[c] = top + lane < n ? at(top + lane, c) : 0;
                if (left == top)
                    break;
#pragma unroll
                for (int k = 0; k < WARP; ++k)
                    subtract(k, [&](int c) { return at(left + k, c); });
                __syncthreads();
            }
            const tw::detail::Pivot<T> pivot(unit ? 1 : row[lane]);
#pragma unroll 2
            for (int k = 0; k < min(WARP, n - top); ++k)
                subtract(k, [&](int c) { // after step k, lane k's x is junk
                    const T found = pivot.quotient(x[c]);
                    if (lane == k)
                        at(top + k, c) = info ? T(NAN) : found;
                    return __shfl_sync(ALL_LANES, found, k);
                });
            __syncthreads();
        }
        stage.store(columns, run, blockIdx.x, 1, column, threadIdx.x, blockDim.x);
        __syncthreads();
    }
}

template <int C> tw_status launch_for(tw_context *context, const twi_run &run) {
    const Job job = {run, ColumnStage::of(run, 1, STAGED_COLUMNS)};
    const int warps = int(twi_max(twi_divide_up(job.columns.columns, C), 1));
    return launch(context,
                  twi_transposes(&run) ? triangular_left_looking<Scalar, C, false>
                                       : triangular_left_looking<Scalar, C, true>,
                  grid_for(context, run, 1, STAGED_COLUMNS), warps * WARP,
                  sizeof(Scalar) * (WARP * PITCH + warps * C * job.columns.column_pitch), job);
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    return (run->k <= 2   ? launch_for<1>
            : run->k <= 8 ? launch_for<2>
                          : launch_for<4>)(context, *run);
}

// Above that, `large` is faster.
bool supports_size(const tw_context *, int64_t n) { return n > WARP && n <= 256; }

// A is read again for each chunk of columns.
bool supports_operation(const twi_run *run) { return !twi_overwrites_a(run); }

// The larger the matrix, the fewer tiles are resident, and the more columns a tile needs to win.
// A few matrices leave it no others to hide its latency behind.
bool is_preferred(const tw_context *context, const twi_run *run) {
    return run->count >= 2 * context->gpu.multiprocessors &&
           run->k <= twi_min(run->n * run->n * int64_t(sizeof(Scalar)) / 5000, 64);
}

} // namespace

TWI_DEFINE_KERNEL(twi_triangular_left_looking) = {run_kernel, supports_size, supports_operation,
                                                  is_preferred};
