// Cholesky for middling sizes. A group of G lanes owns a matrix, R rows to a lane, in registers;
// shared memory stages the triangles. With several rows to a lane, each value passed between lanes
// feeds up to R multiply-adds. Memory bounds a factorization, and instruction issue a solve, which
// moves half as many bytes. Registers limit the largest sizes.
#include "batched/cholesky/gpu/register_rows.cuh"
#include "batched/gpu/columns_to_shared.cuh"
#include "batched/gpu/matrices_to_shared.cuh"

namespace {

// Warps that share a block run in step, and so share the instruction cache.
constexpr int THREADS = 128;

struct Job {
    twi_run run;
    Divisor n;
    ColumnStage columns;
};

// Serves sizes from G * (R - 1) + 1 to LARGEST.
template <typename Value, int GROUP, int LARGEST> struct Shape {
    using T = Value;
    static constexpr int G = GROUP, R = (LARGEST + G - 1) / G, FIRST = G * R - LARGEST;
    static constexpr int PER_BLOCK = THREADS / G;
    using Rows = RegisterRows<T, G, R, FIRST>;
    using Stage = Packed<T, Triangle<G * R, G>, PER_BLOCK, THREADS>;

    static constexpr bool VIA_SHARED = G >= 8; // narrower groups gain less than the registers cost
    static constexpr int STAGED_COLUMNS = sizeof(T) == 16 ? 2 : LARGEST * sizeof(T) > 256 ? 4 : 8;
    // Left alone, the compiler gives up a resident block to save a few spills.
    static constexpr int REGISTERS = (G * R * (R + 1) / 2 - FIRST * R) * int(sizeof(T)) / 4 + 32;
    static constexpr int RESIDENT_BLOCKS = 65536 / THREADS / REGISTERS;

    static_assert(sizeof(T) * PER_BLOCK * (Stage::PITCH + STAGED_COLUMNS * (LARGEST + 1) + 1) <=
                      99 * 1024,
                  "every supported card has this much shared memory");
};

// Prepares rows that already hold a factor for solving, and returns their status.
template <typename S, typename T = typename S::T>
TWI_DEVICE int prepare_factor(typename S::Rows &rows, const T *triangle, int lane, int padding) {
    constexpr int NONE = S::G * S::R;
    int unusable = NONE;
#pragma unroll
    for (int r = S::R - 1; r >= 0; --r) {
        const int i = r * S::G + lane;
        const T diagonal = i >= padding ? triangle[S::Stage::row_start(i) + i] : T(1);
        rows.inverse[r] = tw::detail::diagonal_inverse(diagonal);
        unusable = abs1(diagonal) > 0 ? unusable : i;
    }
    unusable = Adjacent<S::G>::reduce(unusable, [](int a, int b) { return min(a, b); });
    return unusable == NONE ? 0 : unusable - padding + 1;
}

template <typename S, typename T = typename S::T>
TWI_DEVICE void load_rows(typename S::Rows &rows, const T *triangle, int lane) {
#pragma unroll
    for (int r = 0; r < S::R; ++r) {
        const T *row = triangle + S::Stage::row_start(r * S::G + lane);
        rows.inverse[r] = 0;
#pragma unroll
        for (int j = S::FIRST; j < (r + 1) * S::G; ++j)
            rows.entry[r][j] = row[j];
    }
}

template <typename S, typename T = typename S::T>
TWI_DEVICE void store_rows(const typename S::Rows &rows, bool failed, T *triangle, int lane) {
    if (failed) {
#pragma unroll 1
        for (int place = lane; place <= S::Stage::FILLER; place += S::G)
            triangle[place] = not_a_number<T>();
        return;
    }
#pragma unroll
    for (int r = 0; r < S::R; ++r) {
        T *row = triangle + S::Stage::row_start(r * S::G + lane);
#pragma unroll
        for (int j = S::FIRST; j < (r + 1) * S::G; ++j)
            if (j <= r * S::G || j - r * S::G <= lane)
                row[j] = rows.entry[r][j];
    }
    if (lane == 0)
        triangle[S::Stage::FILLER] = 0;
}

// The right-hand side is the unit vector number `unit`, unless that is negative.
template <typename S, typename T = typename S::T>
TWI_DEVICE void solve_column(const twi_run &run, const typename S::Rows &rows, const T *triangle,
                             bool failed, T *column, int unit, int lane, int padding) {
    T x[S::R];
#pragma unroll
    for (int r = 0; r < S::R; ++r) {
        const int i = r * S::G + lane - padding;
        x[r] = r == 0 && i < 0 ? T(0) : unit < 0 ? conjugated_for(run, column[i]) : T(i == unit);
    }
    rows.solve(x, triangle, lane, padding);
#pragma unroll
    for (int r = 0; r < S::R; ++r)
        if (r > 0 || lane >= padding)
            column[r * S::G + lane - padding] = solution_for(run, failed, x[r]);
}

template <typename S, bool SOLVES>
__global__ void __launch_bounds__(THREADS, S::RESIDENT_BLOCKS)
    cholesky_warp(const __grid_constant__ Job job) {
    using T = typename S::T;
    const twi_run &run = job.run;
    const int lane = threadIdx.x % S::G, m = threadIdx.x / S::G;
    const int64_t first = int64_t(blockIdx.x) * S::PER_BLOCK;
    const int64_t first_column = job.columns.first_column();
    const int matrices = matrices_from(run, first, S::PER_BLOCK),
              padding = S::G * S::R - int(run.n);
    const typename S::Stage stage = {shared_memory<T>(), job.n};
    T *triangle = stage.shared + m * S::Stage::PITCH;
    T *columns = stage.shared + S::PER_BLOCK * S::Stage::PITCH;

    stage.load(run.a, first, matrices);
    if (SOLVES)
        job.columns.load(columns, run, first, matrices, first_column, threadIdx.x, THREADS);
    await_copies();
    __syncthreads();

    // Groups past the end work on whatever is there, and their results are dropped.
    typename S::Rows rows;
    load_rows<S>(rows, triangle, lane);
    __syncwarp(); // the triangle is now free to broadcast columns
    const int info = SOLVES && twi_has_factors(&run)
                         ? prepare_factor<S>(rows, triangle, lane, padding)
                         : rows.template factor<S::G - 1, S::VIA_SHARED>(lane, padding, triangle);
    if (lane == 0 && m < matrices)
        report(run, first + m, info);
    __syncwarp();
    // A given factor is there already. In f64 the test would cost a solve more than it saves.
    if (!(SOLVES && sizeof(T) == 4 && twi_has_factors(&run)))
        store_rows<S>(rows, !SOLVES && info != 0, triangle, lane);
    __syncwarp();

    if (!SOLVES) {
        __syncthreads();
        stage.store(run.out, first, matrices);
    }
    for (int64_t column = first_column; SOLVES && column < run.k;
         column += job.columns.column_step()) {
        if (column > first_column) {
            __syncthreads();
            job.columns.load(columns, run, first, matrices, column, threadIdx.x, THREADS);
            await_copies();
            __syncthreads();
        }
#pragma unroll 1
        for (int c = job.columns.columns_from(run, column) - 1; c >= 0; --c)
            solve_column<S>(run, rows, triangle, info != 0,
                            columns + m * job.columns.pitch + c * job.columns.column_pitch,
                            twi_inverts(&run) ? int(column) + c : -1, lane, padding);
        __syncthreads();
        job.columns.store(columns, run, first, matrices, column, threadIdx.x, THREADS);
    }
}

template <typename S> tw_status launch_class(tw_context *context, const twi_run &run) {
    const Job job = {run, Divisor::of(run.n),
                     ColumnStage::of(run, S::PER_BLOCK, S::STAGED_COLUMNS)};
    return launch(context, twi_solves(&run) ? cholesky_warp<S, true> : cholesky_warp<S, false>,
                  grid_for(context, run, S::PER_BLOCK, S::STAGED_COLUMNS), THREADS,
                  sizeof(typename S::T) * S::PER_BLOCK * (S::Stage::PITCH + job.columns.pitch),
                  job);
}

struct SizeClass {
    int largest;
    tw_status (*launch)(tw_context *, const twi_run &);
};

template <typename T, int G, int LARGEST>
constexpr SizeClass CLASS = {LARGEST, launch_class<Shape<T, G, LARGEST>>};

// Fewer lanes pass fewer values, so each class takes the smallest group whose registers still leave
// enough warps to hide latency.
constexpr int SMALLEST = 9;
#if TWI_COMPLEX && TWI_BITS == 32
constexpr SizeClass CLASSES[] = {
    CLASS<Scalar, 4, 12>, CLASS<Scalar, 4, 16>, CLASS<Scalar, 8, 24>, CLASS<Scalar, 16, 32>, {}};
#elif TWI_COMPLEX
constexpr SizeClass CLASSES[] = {
    CLASS<Scalar, 4, 12>, CLASS<Scalar, 8, 16>, CLASS<Scalar, 8, 24>, CLASS<Scalar, 16, 32>, {}};
#elif TWI_BITS == 32
constexpr SizeClass CLASSES[] = {CLASS<float, 2, 10>,  CLASS<float, 2, 12>,  CLASS<float, 4, 16>,
                                 CLASS<float, 4, 20>,  CLASS<float, 4, 24>,  CLASS<float, 4, 28>,
                                 CLASS<float, 8, 32>,  CLASS<float, 8, 40>,  CLASS<float, 8, 44>,
                                 CLASS<float, 16, 48>, CLASS<float, 16, 56>, {}};
#else
constexpr SizeClass CLASSES[] = {CLASS<double, 2, 10>,  CLASS<double, 2, 12>,
                                 CLASS<double, 4, 16>,  CLASS<double, 4, 20>,
                                 CLASS<double, 8, 24>,  CLASS<double, 8, 28>,
                                 CLASS<double, 16, 32>, CLASS<double, 16, 40>,
                                 CLASS<double, 16, 48>, {}};
#endif

const SizeClass *class_for(int64_t n) {
    for (auto *found = CLASSES; found->launch; ++found)
        if (n <= found->largest)
            return found;
    return nullptr;
}

bool supports_size(const tw_context *, int64_t n) { return n >= SMALLEST && class_for(n); }

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    return class_for(run->n)->launch(context, *run);
}

} // namespace

TWI_DEFINE_KERNEL(twi_cholesky_warp) = {run_kernel, supports_size};
