// Every LU call at middling sizes. A group of G lanes owns a matrix and eliminates it in registers,
// R rows to a lane. The factors return to shared memory in pivot order, and solves, inverses and
// determinants start from there. Bound by instruction issue, mostly the selects and shuffles that
// broadcast the pivot row.
#include "batched/gpu/matrices_to_shared.cuh"
#include "batched/lu/gpu/determinant.cuh"
#include "batched/lu/gpu/register_elimination.cuh"
#include "batched/lu/lu.h"
#include "batched/triangular/gpu/group_solve.cuh"

namespace {

constexpr int THREADS = 128;
constexpr int MOST_PADDING = 3; // a class serves four sizes

struct Job {
    twi_run run;
    Divisor n;
};

// One group's matrix. Positions count from the start of the padding, and the permutations' entries
// from its end.
template <typename T, int G, int N> struct Group {
    static constexpr int R = (N + G - 1) / G, PER_BLOCK = THREADS / G;
    using Packing = Square<T, N, G, 2 * N>;
    using Stage = Packed<T, Packing, PER_BLOCK, THREADS>;
    using Solve = GroupSolve<T, Adjacent<G>, R, N, Packing::ROW, MOST_PADDING>;

    static constexpr int SHARED_BYTES = sizeof(T) * PER_BLOCK * Packing::PITCH;
    static_assert(SHARED_BYTES <= 99 * 1024, "every supported card has this much shared memory");
    static constexpr int LARGEST_UNROLLED = is_complex<T>    ? 0
                                            : sizeof(T) == 4 ? 28
                                                             : 20; // for the instruction cache

    const twi_run &run;
    int64_t m;
    bool exists; // a group past the end works on whatever is there, and its results are dropped
    T *square;
    Solve solver;

    TWI_DEVICE uint8_t *rows() const { return (uint8_t *)(square + Packing::SPARE); }
    TWI_DEVICE uint8_t *cols() const { return rows() + N; }

    TWI_DEVICE void factor() const {
        RegisterLu<T, G, R, N> held = {{lane_index(), twi_searches_for_pivots(&run)}};
#pragma unroll
        for (int r = 0; r < R; ++r)
            held.load(r, solver.row(r), solver.row_in(r), solver.has_row(r));
        if (twi_pivots_completely(&run))
            held.template eliminate<true, false>(solver.padding);
        else
            held.template eliminate<false, N <= LARGEST_UNROLLED>(solver.padding);
        __syncwarp();
        solver.for_rows([&](int r, int i) {
            held.store(r, square + held.keys.position(r) * Packing::ROW);
            rows()[held.keys.position(r)] = cols()[held.column[r]] = i - solver.padding;
        });
        __syncwarp();
    }

    // Leaves the identity if the permutation is absent or invalid.
    TWI_DEVICE bool load_permutation(const twi_operand &given, uint8_t *perm) const {
        const int n = N - solver.padding;
        const int32_t *items = twi_permutation_at(&given, m) - solver.padding;
        int32_t item[R];
#pragma unroll
        for (int r = 0; r < R; ++r) { // without branches, so that the loads overlap
            item[r] = solver.row_in(r) - solver.padding;
            load_if(given.data && exists && solver.has_row(r), item[r], items + solver.row_in(r));
        }
        unsigned seen = 0;
        solver.for_rows([&](int r, int i) {
            seen |= unsigned(item[r]) < unsigned(n) ? 1U << item[r] : 0;
            perm[i] = item[r];
        });
        seen = Adjacent<G>::reduce(seen, [](int a, int b) { return a | b; });
        if (__popc(seen) != n)
            solver.for_rows([&](int, int i) { perm[i] = i - solver.padding; });
        __syncwarp();
        return __popc(seen) == n;
    }

    TWI_DEVICE void store_permutation(const twi_operand &given, const uint8_t *perm) const {
        if (given.data && exists)
            solver.for_rows(
                [&](int, int i) { twi_permutation_at(&given, m)[i - solver.padding] = perm[i]; });
    }

    TWI_DEVICE void store_determinant() const {
        const int padding = solver.padding, n = N - padding;
        unsigned inversions = inversions_of(rows() + padding, n, solver.lane, G);
        if (twi_pivots_completely(&run))
            inversions += inversions_of(cols() + padding, n, solver.lane, G);
        Determinant<T> product(Adjacent<G>::reduce(inversions, [](int a, int b) { return a + b; }));
#pragma unroll 4
        for (int k = padding; k < N; ++k)
            product.multiply(square[k * (Packing::ROW + 1)]);
        if (exists && solver.lane == 0)
            product.report(run, m);
    }

    // Prefetches the first right-hand side, while its row permutation is still unknown.
    TWI_DEVICE void prefetch() const {
        if (run.k > 0 && !twi_inverts(&run) && exists)
            solver.for_rows([&](int, int i) {
                prefetch_line(matrix_of<T>(run.b, m) + (i - solver.padding) * run.b.row_stride);
            });
    }

    TWI_DEVICE void solve_each(bool failed) const {
        const T *b = matrix_of<T>(run.b, m);
        T *out = matrix_of<T>(run.out, m);
#pragma unroll 1
        for (int c = int(run.k); c > 0; --c, b += run.b.col_stride, out += run.out.col_stride) {
            T x[R] = {};
            if (exists)
                solver.for_rows([&](int r, int i) {
                    x[r] = conjugated_for(run, b[rows()[i] * run.b.row_stride]);
                });
            Solve own = solver;
            asm volatile(""
                         : "+r"(own.lane)); // or its tests are hoisted, and packed into registers
            own.solve_spread(x, twi_transposes(&run));
            __syncwarp(); // in place, another lane may still have to read this one's entry
            if (exists)
                solver.for_rows([&](int r, int i) {
                    out[cols()[i] * run.out.row_stride] = solution_for(run, failed, x[r]);
                });
        }
    }
};

template <typename T, int G, int N, int RESIDENT_BLOCKS>
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    lu_warp(const __grid_constant__ Job job) {
    using S = Group<T, G, N>;
    const twi_run &run = job.run;
    const int own = threadIdx.x / G, lane = threadIdx.x % G;
    const int64_t first = int64_t(blockIdx.x) * S::PER_BLOCK;
    const int matrices = matrices_from(run, first, S::PER_BLOCK);
    const typename S::Stage stage = {shared_memory<T>(), job.n};
    T *square = stage.shared + own * S::Packing::PITCH;
    const S group = {run, first + own, own < matrices, square, {square, lane, N - job.n.value}};

    stage.load(run.a, first, matrices);
    group.prefetch();
    bool perms_valid = true;
    if (twi_has_factors(&run))
        perms_valid = group.load_permutation(run.aux[TWI_ROWS], group.rows()) &
                      group.load_permutation(run.aux[TWI_COLS], group.cols());
    await_copies();
    __syncthreads();

    if (!twi_has_factors(&run))
        group.factor();
    const int pivot = group.solver.first_unusable_pivot(),
              info = perms_valid ? pivot : TWI_BAD_PERMUTATION;
    if (lane == 0 && group.exists)
        report(run, group.m, info);

    if (run.task == TWI_REDUCE)
        return group.store_determinant();
    if (!twi_solves(&run)) {
        group.store_permutation(run.aux[TWI_ROWS], group.rows());
        group.store_permutation(run.aux[TWI_COLS], group.cols());
    } else if (run.k < S::Solve::FEWEST_WHOLE && !twi_inverts(&run)) {
        group.solve_each(info != 0);
    } else {
        group.solver.solve_together(
            run, group.m, group.exists, info != 0, twi_transposes(&run), !twi_transposes(&run),
            [&](int i) { return group.rows()[i]; }, [&](int i) { return group.cols()[i]; });
    }
    if (!twi_solves(&run) || twi_inverts(&run)) {
        __syncthreads();
        stage.store(run.out, first, matrices);
    }
}

template <typename T, int G, int N, int RESIDENT_BLOCKS>
tw_status launch_class(tw_context *context, const twi_run &run) {
    using S = Group<T, G, N>;
    return launch(context, lu_warp<T, G, N, RESIDENT_BLOCKS>,
                  {twi_divide_up(run.count, S::PER_BLOCK), 1}, THREADS, S::SHARED_BYTES,
                  Job{run, Divisor::of(run.n)});
}

using Launcher = tw_status (*)(tw_context *, const twi_run &);

// More rows to a lane need fewer shuffles, but more selects and registers. The last number is how
// many blocks must fit on a multiprocessor; left alone, the compiler gives one up to save a spill.
constexpr int SMALLEST = TWI_COMPLEX ? 5 : 9, LARGEST = TWI_COMPLEX ? 20 : 32;
#if TWI_COMPLEX && TWI_BITS == 32
constexpr Launcher CLASSES[] = {launch_class<Scalar, 4, 8, 5>, launch_class<Scalar, 4, 12, 4>,
                                launch_class<Scalar, 8, 16, 4>, launch_class<Scalar, 8, 20, 3>};
#elif TWI_COMPLEX
constexpr Launcher CLASSES[] = {launch_class<Scalar, 4, 8, 4>, launch_class<Scalar, 8, 12, 3>,
                                launch_class<Scalar, 16, 16, 4>, launch_class<Scalar, 16, 20, 2>};
#elif TWI_BITS == 32
constexpr Launcher CLASSES[] = {launch_class<float, 4, 12, 6>,  launch_class<float, 4, 16, 4>,
                                launch_class<float, 4, 20, 3>,  launch_class<float, 8, 24, 4>,
                                launch_class<float, 16, 28, 5>, launch_class<float, 16, 32, 5>};
#else
constexpr Launcher CLASSES[] = {launch_class<double, 4, 12, 4>,  launch_class<double, 8, 16, 4>,
                                launch_class<double, 8, 20, 3>,  launch_class<double, 8, 24, 2>,
                                launch_class<double, 16, 28, 3>, launch_class<double, 32, 32, 5>};
#endif

bool supports_size(const tw_context *, int64_t n) { return n >= SMALLEST && n <= LARGEST; }

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
#if TWI_BITS == 32 && !TWI_COMPLEX
    // Inverses, and solves with many columns, are up to 1.8 times as fast with 8 lanes of three
    // columns as with 4 of five. At n = 17, or with complete pivoting, the elimination loses more.
    if (run->n >= 18 && run->n <= 20 && run->k >= Group<float, 4, 20>::Solve::FEWEST_WHOLE &&
        !twi_pivots_completely(run))
        return launch_class<float, 8, 20, 5>(context, *run);
#endif
    return CLASSES[(run->n - SMALLEST) / (MOST_PADDING + 1)](context, *run);
}

} // namespace

TWI_DEFINE_KERNEL(twi_lu_warp) = {run_kernel, supports_size};
