// Cholesky for n <= 8. A thread owns whole matrices and keeps them in registers. Dense batches pass
// through shared memory in 16-byte pieces, a warp at a time; any other layout is read directly,
// which coalesces when it is interleaved. Bound by memory.
#include "batched/stage_columns.cuh"
#include "batched/stage_records.cuh"
#include "cholesky/cholesky.h"
#include "tilework_device.cuh"

namespace {

constexpr int LARGEST = 8;
constexpr int WARPS = 2; // small blocks pack shared memory tightly

struct Job {
    twi_run run;
    bool a_dense, a_transposed, out_dense, out_transposed;
    int warp_elements; // of shared memory
    ColumnStage columns;
};

template <typename T, int N> struct Shape {
    // Tiny matrices come several to a thread, or too few bytes would be in flight.
    static constexpr int PER_THREAD = N == 1 ? 16 : N == 2 ? 4 : N == 3 ? 2 : 1;
    static constexpr int PER_WARP = WARP * PER_THREAD;
    static constexpr int STAGED_COLUMNS =
        64 / sizeof(T) / (N == 1 ? 2 : 1); // two sectors, if they fit
    using Stage = Records<T, N * N, PER_WARP>;
};

template <typename T, int N> TWI_DEVICE int first_unusable_pivot(const T (&l)[N][N]) {
    int info = 0;
#pragma unroll
    for (int k = N - 1; k >= 0; --k)
        info = fabs(l[k][k]) > 0 ? info : k + 1;
    return info;
}

template <typename T, int N, typename Stage>
TWI_DEVICE void take_matrix(const Job &job, Stage stage, int64_t first, int m, T (&a)[N][N]) {
    if (job.a_dense) {
        T record[N * N];
        stage.read(m, record);
#pragma unroll
        for (int i = 0; i < N; ++i)
#pragma unroll
            for (int j = 0; j <= i; ++j)
                a[i][j] = job.a_transposed ? record[j * N + i] : record[i * N + j];
        return;
    }
    const T *row = matrix_of<T>(job.run.a, first + m);
#pragma unroll
    for (int i = 0; i < N; ++i, row += job.run.a.row_stride)
#pragma unroll
        for (int j = 0; j <= i; ++j)
            a[i][j] = row[j * job.run.a.col_stride];
}

template <typename T, int N, typename Stage>
TWI_DEVICE void put_factor(const Job &job, Stage stage, int64_t first, int m, const T (&l)[N][N],
                           bool failed) {
    const auto entry = [&](int i, int j) { return failed ? T(NAN) : j <= i ? l[i][j] : T(0); };
    if (job.out_dense) {
        T record[N * N];
#pragma unroll
        for (int e = 0; e < N * N; ++e)
            record[e] = job.out_transposed ? entry(e % N, e / N) : entry(e / N, e % N);
        stage.write(m, record);
        return;
    }
    T *row = matrix_of<T>(job.run.out, first + m);
#pragma unroll
    for (int i = 0; i < N; ++i, row += job.run.out.row_stride)
#pragma unroll
        for (int j = 0; j < N; ++j)
            row[j * job.run.out.col_stride] = entry(i, j);
}

template <typename T, int N>
TWI_DEVICE void solve_column(const T (&l)[N][N], bool failed, T *column) {
    T x[N];
#pragma unroll
    for (int i = 0; i < N; ++i)
        x[i] = column[i];
    tw::cholesky_solve_factored(l, x);
#pragma unroll
    for (int i = 0; i < N; ++i)
        column[i] = failed ? T(NAN) : x[i];
}

template <typename T, int N, bool SOLVES>
__global__ void __launch_bounds__(WARPS *WARP) cholesky_thread(const __grid_constant__ Job job) {
    using S = Shape<T, N>;
    const twi_run &run = job.run;
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const int64_t first = (int64_t(blockIdx.x) * WARPS + warp) * S::PER_WARP;
    if (first >= run.count)
        return;
    const int64_t first_column = job.columns.first_column();
    const int matrices = matrices_from(run, first, S::PER_WARP);
    const typename S::Stage stage = {shared_memory<T>() + warp * job.warp_elements};
    T *columns = stage.shared + (job.a_dense ? S::Stage::ELEMENTS : 0);

    if (job.a_dense)
        stage.fetch(matrix_of<T>(run.a, first), matrices, lane);
    if (SOLVES)
        job.columns.fetch(columns, run, first, matrices, first_column, lane, WARP);
    if (job.a_dense) {
        await_copies();
        __syncwarp();
    }

    // A thread past the end repeats the last matrix, and its result is dropped.
    T a[S::PER_THREAD][N][N];
#pragma unroll
    for (int q = 0; q < S::PER_THREAD; ++q)
        take_matrix(job, stage, first, min(q * WARP + lane, matrices - 1), a[q]);
    __syncwarp();

    bool failed[S::PER_THREAD];
#pragma unroll
    for (int q = 0; q < S::PER_THREAD; ++q) {
        const int m = q * WARP + lane;
        const int info = SOLVES && run.factored ? first_unusable_pivot(a[q]) : tw::cholesky(a[q]);
        failed[q] = info != 0;
        if (m < matrices) {
            report(run, first + m, info);
            if (!SOLVES)
                put_factor(job, stage, first, m, a[q], failed[q]);
        }
    }

    if (!SOLVES) {
        __syncwarp();
        if (job.out_dense)
            stage.flush(matrix_of<T>(run.out, first), matrices, lane);
    }
    for (int64_t column = first_column; SOLVES && column < run.rhs;
         column += job.columns.column_step()) {
        if (column > first_column)
            job.columns.fetch(columns, run, first, matrices, column, lane, WARP);
        await_copies();
        __syncwarp();
#pragma unroll 1
        for (int c = job.columns.columns_from(run, column) - 1; c >= 0; --c)
#pragma unroll
            for (int q = 0; q < S::PER_THREAD; ++q)
                solve_column(a[q], failed[q],
                             columns + (q * WARP + lane) * job.columns.pitch +
                                 c * job.columns.column_pitch);
        __syncwarp();
        job.columns.flush(columns, run, first, matrices, column, lane, WARP);
        __syncwarp();
    }
}

template <typename T, int N = 1> tw_status launch_sized(tw_context *context, const twi_run &run) {
    if constexpr (N < LARGEST)
        if (run.n > N)
            return launch_sized<T, N + 1>(context, run);
    using S = Shape<T, N>;
    Job job = {run,
               twi_is_dense(&run.a, N),
               is_column_major(run.a),
               !run.solves && twi_is_dense(&run.out, N),
               is_column_major(run.out),
               0,
               ColumnStage::of(run, S::PER_WARP, S::STAGED_COLUMNS)};
    job.warp_elements =
        (job.a_dense || job.out_dense ? S::Stage::ELEMENTS : 0) + S::PER_WARP * job.columns.pitch;
    return launch(context, run.solves ? cholesky_thread<T, N, true> : cholesky_thread<T, N, false>,
                  grid_for(context, run, WARPS * S::PER_WARP, S::STAGED_COLUMNS), WARPS * WARP,
                  sizeof(T) * WARPS * job.warp_elements, job);
}

bool covers(const tw_context *, tw_dtype, int64_t n) { return n <= LARGEST; }

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    return run->dtype == TW_F32 ? launch_sized<float>(context, *run)
                                : launch_sized<double>(context, *run);
}

} // namespace

const twi_cholesky_kernel twi_cholesky_thread = {"thread", covers, nullptr, nullptr, run_kernel};
