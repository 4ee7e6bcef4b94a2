// Triangular solves for middling sizes. A group of G lanes owns a system, R unknowns to a lane, and
// reads its packed triangle from shared memory. Only that triangle is loaded. Bound by memory, and
// with many columns by the shuffles.
#include "batched/gpu/columns_to_shared.cuh"
#include "batched/gpu/matrices_to_shared.cuh"
#include "batched/gpu/prefetch.cuh"
#include "batched/triangular/gpu/group_substitution.cuh"
#include "tilework_device.cuh"

namespace {

constexpr int THREADS = sizeof(Scalar) < 16 ? 2 * WARP : WARP, STAGED_COLUMNS = 8;

struct Job {
    twi_run run;
    Divisor n;
    ColumnStage columns;
    Prefetch prefetch;
};

// Serves sizes from G (R - 1) + 1 to G R. A group past the end works on junk, and keeps nothing.
template <typename T, int G, int R>
__global__ void __launch_bounds__(THREADS) triangular_warp(const __grid_constant__ Job job) {
    constexpr int N = G * R, PER_BLOCK = THREADS / G;
    using Stage = Packed<T, Triangle<N, G>, PER_BLOCK, THREADS>;
    const twi_run &run = job.run;
    const int lane = threadIdx.x % G, m = threadIdx.x / G, padding = N - job.n.value;
    const int64_t first = int64_t(blockIdx.x) * PER_BLOCK,
                  first_column = job.columns.first_column();
    const int matrices = matrices_from(run, first, PER_BLOCK);
    const Stage stage = {shared_memory<T>(), job.n};
    const T *l = stage.shared + m * Stage::PITCH, *rows[R];
    T *columns = stage.shared + PER_BLOCK * Stage::PITCH, diagonal[R];

    stage.load(run.a, first, matrices);
    job.columns.load(columns, run, first, matrices, first_column, threadIdx.x, THREADS);
    job.prefetch.issue<T>(run, first, PER_BLOCK, threadIdx.x, THREADS);
    await_copies();
    __syncthreads();

    int unusable = N;
#pragma unroll
    for (int r = R - 1; r >= 0; --r) {
        const int i = r * G + lane;
        rows[r] = l + Stage::row_start(i);
        diagonal[r] = i < padding || run.flags & TW_OPTION_UNIT_DIAGONAL ? T(1) : rows[r][i];
        unusable = tw::detail::is_usable_pivot(diagonal[r]) ? unusable : i;
    }
    unusable = Adjacent<G>::reduce(unusable, [](int a, int b) { return min(a, b); });
    if (lane == 0 && m < matrices)
        report(run, first + m, unusable == N ? 0 : unusable - padding + 1);
    const auto divide = [&](int r, T y) { return tw::detail::Pivot<T>(diagonal[r]).quotient(y); };

    for (int64_t column = first_column; column < run.k; column += job.columns.column_step()) {
        if (column > first_column) {
            __syncthreads();
            job.columns.load(columns, run, first, matrices, column, threadIdx.x, THREADS);
            await_copies();
            __syncthreads();
        }
#pragma unroll 1
        for (int c = job.columns.columns_from(run, column) - 1; c >= 0; --c) {
            T x[R], *own = columns + m * job.columns.pitch + c * job.columns.column_pitch + lane -
                           padding;
#pragma unroll
            for (int r = 0; r < R; ++r)
                x[r] = r > 0 || lane >= padding ? conjugated_for(run, own[r * G]) : T(0);
            if (twi_transposes(&run))
                substitute_in_group<false, G, 0>(
                    x, lane, padding,
                    [&](int r, int k) { return (l + lane)[k * (k + 1) / 2 + r * G]; }, divide);
            else
                substitute_in_group<true, G, 0>(
                    x, lane, padding, [&](int r, int k) { return rows[r][k]; }, divide);
#pragma unroll
            for (int r = 0; r < R; ++r)
                if (r > 0 || lane >= padding)
                    own[r * G] = solution_for(run, unusable != N, x[r]);
        }
        __syncthreads();
        job.columns.store(columns, run, first, matrices, column, threadIdx.x, THREADS);
    }
}

template <int G, int R> tw_status launch_class(tw_context *context, const twi_run &run) {
    constexpr int PER_BLOCK = THREADS / G, PITCH = Triangle<G * R, G>::PITCH;
    static_assert(sizeof(Scalar) * PER_BLOCK * (PITCH + STAGED_COLUMNS * (G * R + 1) + 1) <=
                      99 * 1024,
                  "every supported card has this much shared memory");
    // A prefetch reads the other triangle too, which costs nothing only where rows are short.
    const bool prefetches = run.n * sizeof(Scalar) < Prefetch::LINE_BYTES;
    const Job job = {run, Divisor::of(run.n), ColumnStage::of(run, PER_BLOCK, STAGED_COLUMNS),
                     prefetches ? Prefetch::of(run) : Prefetch{}};
    return launch(context, triangular_warp<Scalar, G, R>,
                  grid_for(context, run, PER_BLOCK, STAGED_COLUMNS), THREADS,
                  sizeof(Scalar) * PER_BLOCK * (PITCH + job.columns.pitch), job);
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    return (run->n <= 12   ? launch_class<4, 3>
            : run->n <= 16 ? launch_class<4, 4>
            : run->n <= 24 ? launch_class<8, 3>
            : run->n <= 32 ? launch_class<8, 4>
            : run->n <= 48 ? launch_class<16, 3>
                           : launch_class<16, 4>)(context, *run);
}

bool supports_size(const tw_context *, int64_t n) { return n > 8 && n <= 64; }

// With more columns, a tile's blocked updates need fewer instructions than shuffles do.
bool is_preferred(const tw_context *, const twi_run *run) {
    return run->k * run->n * run->n <= 64 * 64;
}

} // namespace

TWI_DEFINE_KERNEL(twi_triangular_warp) = {run_kernel, supports_size, nullptr, is_preferred};
