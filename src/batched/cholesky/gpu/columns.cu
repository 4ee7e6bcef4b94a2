// Cholesky inverses, and solves with many columns, at middling sizes. A group of G lanes owns a
// matrix and factors it in registers. Shared memory then holds L below the diagonal, L^T above it,
// and on it the reciprocals of L's, and each lane solves whole columns. Bound by instruction issue.
#include "batched/cholesky/gpu/reciprocal.cuh"
#include "batched/cholesky/gpu/register_rows.cuh"
#include "batched/gpu/matrices_to_shared.cuh"
#include "batched/triangular/gpu/group_solve.cuh"

namespace {

constexpr int THREADS = 128, MOST_PADDING = 3; // a class serves four sizes

struct Job {
    twi_run run;
    Divisor n;
};

template <int G, int N> struct Shape {
    static constexpr int R = (N + G - 1) / G, PER_BLOCK = THREADS / G;
    using Packing = Square<Scalar, N, G, 0>;
    using Stage = Packed<Scalar, Packing, PER_BLOCK, THREADS>;
    using Solve = GroupSolve<Scalar, Adjacent<G>, R, N, Packing::ROW, MOST_PADDING, Reciprocal>;
    static constexpr int SHARED_BYTES = sizeof(Scalar) * PER_BLOCK * Packing::PITCH;
    static_assert(SHARED_BYTES <= 99 * 1024, "every supported card has this much shared memory");

    // Factors the square, unless it holds L already, and returns the status.
    static TWI_DEVICE int prepare(const Solve &solver, bool has_factors) {
        constexpr int IDLE = Solve::IDLE;
        RegisterRows<Scalar, G, R, IDLE> rows;
        int unusable = N;
#pragma unroll
        for (int r = R - 1; r >= 0; --r) {
            Scalar row[N];
            load_vec16<N>(solver.row(r), row);
#pragma unroll
            for (int j = IDLE; j < (r + 1) * G; ++j)
                rows.entry[r][j] = row[j - IDLE];
            rows.inverse[r] = has_factors ? 1 / solver.diagonal(r) : 0;
            if (has_factors && solver.has_row(r) && !(fabs(solver.diagonal(r)) > 0))
                unusable = solver.row_in(r);
        }
        unusable = Adjacent<G>::reduce(unusable, [](int a, int b) { return min(a, b); });
        const int status =
            !has_factors
                ? rows.template factor<IDLE + MOST_PADDING>(solver.lane, IDLE + solver.padding)
            : unusable < N ? unusable - solver.padding + 1
                           : 0;
        __syncwarp();
        solver.for_rows([&](int r, int i) {
            Scalar *const row = solver.factors + i * Packing::ROW, *const column =
                                                                       solver.factors + i;
#pragma unroll
            for (int j = 0; j < (r + 1) * G - IDLE - 1; ++j)
                if (j < r * G - IDLE || j < i)
                    row[j] = column[j * Packing::ROW] = rows.entry[r][j + IDLE];
            row[i] = rows.inverse[r];
        });
        __syncwarp();
        return status;
    }
};

template <int G, int N, int RESIDENT_BLOCKS>
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    cholesky_columns(const __grid_constant__ Job job) {
    using S = Shape<G, N>;
    const twi_run &run = job.run;
    const int own = threadIdx.x / G, lane = threadIdx.x % G;
    const int64_t first = int64_t(blockIdx.x) * S::PER_BLOCK;
    const int matrices = matrices_from(run, first, S::PER_BLOCK), padding = N - job.n.value;
    const typename S::Stage stage = {shared_memory<Scalar>(), job.n};
    const typename S::Solve solver = {stage.shared + own * S::Packing::PITCH, lane, padding};

    stage.load(run.a, first, matrices);
    await_copies();
    __syncthreads();
    // A group past the end works on whatever is there, and its results are dropped.
    const int info = S::prepare(solver, twi_has_factors(&run));
    if (lane == 0 && own < matrices)
        report(run, first + own, info);
    const auto unpermuted = [&](int i) { return i - padding; };
    solver.solve_together(run, first + own, own < matrices, info != 0, true, true, unpermuted,
                          unpermuted);
    if (twi_inverts(&run)) {
        __syncthreads();
        stage.store(run.out, first, matrices);
    }
}

struct SizeClass {
    tw_status (*launch)(tw_context *, const twi_run &);
    int fewest_columns;
};

template <int G, int N, int RESIDENT_BLOCKS>
tw_status launch_class(tw_context *context, const twi_run &run) {
    using S = Shape<G, N>;
    return launch(context, cholesky_columns<G, N, RESIDENT_BLOCKS>,
                  {twi_divide_up(run.count, S::PER_BLOCK), 1}, THREADS, S::SHARED_BYTES,
                  Job{run, Divisor::of(run.n)});
}

template <int G, int N, int RESIDENT_BLOCKS>
constexpr SizeClass CLASS = {launch_class<G, N, RESIDENT_BLOCKS>, N <= 16 ? 7 : N / 3 + 2};

constexpr int SMALLEST = 9, LARGEST = 32;
#if TWI_BITS == 32
constexpr SizeClass CLASSES[] = {CLASS<4, 12, 6>, CLASS<4, 16, 4>,  CLASS<8, 20, 5>,
                                 CLASS<8, 24, 4>, CLASS<16, 28, 5>, CLASS<16, 32, 5>};
#else
constexpr SizeClass CLASSES[] = {CLASS<4, 12, 4>, CLASS<8, 16, 4>,  CLASS<8, 20, 3>,
                                 CLASS<8, 24, 2>, CLASS<16, 28, 3>, CLASS<16, 32, 3>};
#endif

SizeClass class_of(const twi_run *run) { return CLASSES[(run->n - SMALLEST) / (MOST_PADDING + 1)]; }

bool supports_size(const tw_context *, int64_t n) { return n >= SMALLEST && n <= LARGEST; }

bool supports_operation(const twi_run *run) { return twi_solves(run); }

// Long rows of floats suit a tile better, since a lane's accesses are only 4 bytes.
bool is_preferred(const tw_context *, const twi_run *run) {
    return run->n > 0 && run->k >= class_of(run).fewest_columns &&
           (run->k < 128 || sizeof(Scalar) == 8 || run->n > 24);
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    return class_of(run).launch(context, *run);
}

} // namespace

TWI_DEFINE_KERNEL(twi_cholesky_columns) = {run_kernel, supports_size, supports_operation,
                                           is_preferred};
