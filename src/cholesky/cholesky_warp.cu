// Cholesky for middling sizes. A group of G lanes owns a matrix, R rows to a lane, in registers;
// shared memory only stages the triangles. With several rows to a lane, one shuffle feeds up to R
// multiply-adds in each of the warp's matrices. Bound by memory, and at the top by registers.
#include "batched/stage_columns.cuh"
#include "batched/stage_triangles.cuh"
#include "cholesky/cholesky.h"
#include "cholesky/lane_rows.cuh"

namespace {

// Warps that share a block run in step, and so share the instruction cache.
constexpr int THREADS = 128;
constexpr int STAGED_COLUMNS = 8; // a sector of floats

struct Job {
    twi_run run;
    Divisor n;
    ColumnStage columns;
};

template <typename T, int G, int R> using StageOf = Triangles<T, G * R, THREADS / G, THREADS>;

// Prepares rows that already hold a factor for solving, and returns their status.
template <typename T, int G, int R>
TWI_DEVICE int adopt_factor(LaneRows<T, G, R> &rows, const T *triangle, int lane, int padding) {
    constexpr int NONE = G * R;
    int unusable = NONE;
#pragma unroll
    for (int r = R - 1; r >= 0; --r) {
        const int i = r * G + lane;
        const T diagonal = i >= padding ? triangle[StageOf<T, G, R>::row_start(i) + i] : T(1);
        rows.inverse[r] = 1 / diagonal;
        unusable = fabs(diagonal) > 0 ? unusable : i;
    }
#pragma unroll
    for (int distance = G / 2; distance > 0; distance /= 2)
        unusable = min(unusable, __shfl_xor_sync(ALL_LANES, unusable, distance));
    return unusable == NONE ? 0 : unusable - padding + 1;
}

template <typename T, int G, int R>
TWI_DEVICE void put_factor(const LaneRows<T, G, R> &rows, bool failed, T *triangle, int lane) {
    using Stage = StageOf<T, G, R>;
    if (failed) {
#pragma unroll 1
        for (int place = lane; place <= Stage::FILLER; place += G)
            triangle[place] = T(NAN);
        return;
    }
#pragma unroll
    for (int r = 0; r < R; ++r) {
        T *row = triangle + Stage::row_start(r * G + lane);
#pragma unroll
        for (int j = 0; j < (r + 1) * G; ++j)
            if (j <= r * G || j - r * G <= lane)
                row[j] = rows.entry[r][j];
    }
    if (lane == 0)
        triangle[Stage::FILLER] = 0;
}

template <typename T, int G, int R>
TWI_DEVICE void solve_column(const LaneRows<T, G, R> &rows, const T *triangle, bool failed,
                             T *column, int lane, int padding) {
    T x[R];
#pragma unroll
    for (int r = 0; r < R; ++r)
        x[r] = r > 0 || lane >= padding ? column[r * G + lane - padding] : T(0);
    rows.solve(x, triangle, lane, padding);
#pragma unroll
    for (int r = 0; r < R; ++r)
        if (r > 0 || lane >= padding)
            column[r * G + lane - padding] = failed ? T(NAN) : x[r];
}

template <typename T, int G, int R, bool SOLVES>
__global__ void __launch_bounds__(THREADS) cholesky_warp(const __grid_constant__ Job job) {
    using Stage = StageOf<T, G, R>;
    const twi_run &run = job.run;
    const int lane = threadIdx.x % G, m = threadIdx.x / G, per_block = THREADS / G;
    const int64_t first = int64_t(blockIdx.x) * per_block;
    const int64_t first_column = job.columns.first_column();
    const int matrices = matrices_from(run, first, per_block), padding = G * R - int(run.n);
    const Stage stage = {shared_memory<T>(), job.n};
    T *triangle = stage.shared + m * Stage::PITCH;
    T *columns = stage.shared + per_block * Stage::PITCH;

    stage.fetch(run.a, first, matrices);
    if (SOLVES)
        job.columns.fetch(columns, run, first, matrices, first_column, threadIdx.x, THREADS);
    await_copies();
    __syncthreads();

    // Groups past the end work on whatever is there, and their results are dropped.
    LaneRows<T, G, R> rows;
#pragma unroll
    for (int r = 0; r < R; ++r) {
        const T *row = triangle + Stage::row_start(r * G + lane);
        rows.inverse[r] = 0;
#pragma unroll
        for (int j = 0; j < (r + 1) * G; ++j)
            rows.entry[r][j] = row[j];
    }
    const int info = SOLVES && run.factored ? adopt_factor(rows, triangle, lane, padding)
                                            : rows.template factor<G - 1>(lane, padding);
    if (lane == 0 && m < matrices)
        report(run, first + m, info);

    __syncwarp();
    put_factor(rows, !SOLVES && info != 0, triangle, lane);
    __syncwarp();
    if (!SOLVES) {
        __syncthreads();
        stage.flush(run.out, first, matrices);
    }
    for (int64_t column = first_column; SOLVES && column < run.rhs;
         column += job.columns.column_step()) {
        if (column > first_column) {
            __syncthreads();
            job.columns.fetch(columns, run, first, matrices, column, threadIdx.x, THREADS);
            await_copies();
            __syncthreads();
        }
#pragma unroll 1
        for (int c = job.columns.columns_from(run, column) - 1; c >= 0; --c)
            solve_column(rows, triangle, info != 0,
                         columns + m * job.columns.pitch + c * job.columns.column_pitch, lane,
                         padding);
        __syncthreads();
        job.columns.flush(columns, run, first, matrices, column, threadIdx.x, THREADS);
    }
}

template <typename T, int G, int R>
tw_status launch_class(tw_context *context, const twi_run &run) {
    constexpr int PER_BLOCK = THREADS / G;
    const Job job = {run, Divisor::of(run.n), ColumnStage::of(run, PER_BLOCK, STAGED_COLUMNS)};
    return launch(context,
                  run.solves ? cholesky_warp<T, G, R, true> : cholesky_warp<T, G, R, false>,
                  grid_for(context, run, PER_BLOCK, STAGED_COLUMNS), THREADS,
                  sizeof(T) * PER_BLOCK * (StageOf<T, G, R>::PITCH + job.columns.pitch), job);
}

// A class serves sizes from G * (R - 1) + 1 to G * R. Fewer lanes mean fewer shuffles, so each
// takes the smallest group whose registers still leave enough warps to hide latency.
struct SizeClass {
    int largest;
    tw_status (*launch)(tw_context *, const twi_run &);
};

template <typename T, int G, int R> constexpr SizeClass CLASS = {G * R, launch_class<T, G, R>};

constexpr int SMALLEST = 9;
constexpr SizeClass F32_CLASSES[] = {CLASS<float, 2, 5>,  CLASS<float, 2, 6>,
                                     CLASS<float, 4, 4>,  CLASS<float, 4, 5>,
                                     CLASS<float, 4, 6>,  CLASS<float, 4, 7>,
                                     CLASS<float, 8, 4>,  CLASS<float, 8, 5>,
                                     CLASS<float, 16, 3>, {}};
constexpr SizeClass F64_CLASSES[] = {CLASS<double, 2, 5>,
                                     CLASS<double, 2, 6>,
                                     CLASS<double, 4, 4>,
                                     CLASS<double, 4, 5>,
                                     CLASS<double, 8, 3>,
                                     CLASS<double, 16, 2>,
                                     {}};

const SizeClass *class_for(tw_dtype dtype, int64_t n) {
    for (auto *found = dtype == TW_F32 ? F32_CLASSES : F64_CLASSES; found->launch; ++found)
        if (n <= found->largest)
            return found;
    return nullptr;
}

bool covers(const tw_context *, tw_dtype dtype, int64_t n) {
    return n >= SMALLEST && class_for(dtype, n);
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    return class_for(run->dtype, run->n)->launch(context, *run);
}

} // namespace

const twi_cholesky_kernel twi_cholesky_warp = {"warp", covers, nullptr, nullptr, run_kernel};
