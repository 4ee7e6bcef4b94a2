// The commonest LU calls at middling sizes: partial pivoting, for the factors or with one
// right-hand side. A group of G lanes owns a matrix in shared memory, and a block is one warp.
// Bound by the chain from one pivot to the next: a search across lanes, the pivot row's trip
// through shared memory and a division. Too few matrices fit there to keep the schedulers busy.
// With a whole matrix in registers, or one to a thread in shared memory, still fewer would fit.
#include "batched/gpu/prefetch.cuh"
#include "batched/lu/gpu/interleaved_panels.cuh"
#include "batched/lu/lu.h"
#include "batched/triangular/gpu/group_solve.cuh"

namespace {

struct Job {
    twi_run run;
    Divisor n;
    Prefetch prefetch;
};

// `unpivoted` has the other real ones.
constexpr TWI_ANYWHERE bool always_searches(bool solves, int64_t n) {
    return solves && n <= 32 && !TWI_COMPLEX;
}

// As many as Hopper's shared memory holds, so that registers are never the limit.
template <typename Panels>
constexpr int RESIDENT_BLOCKS = (228 << 10) / (Panels::SHARED_BYTES + 1024);

// A group past the end works on whatever is there, and its results are dropped.
template <typename T, int G, int N, bool SOLVES,
          typename Panels = RowInterleavedPanels<T, G, N, SOLVES>>
__global__ void __launch_bounds__(WARP, RESIDENT_BLOCKS<Panels>)
    lu_panels(const __grid_constant__ Job job) {
    constexpr int COUNT = Panels::COUNT, R = Panels::slots_for(N);
    using Solve = GroupSolve<T, Alternating<G>, R, N, Panels::ROW, Panels::MOST_PADDING>;
    const twi_run &run = job.run;
    const RowInterleaved<T, N, G> stage = {shared_memory<T>(), job.n};
    const Panels panels = {unsigned(__cvta_generic_to_shared(stage.shared)), lane_index(),
                           N - job.n.value,
                           always_searches(SOLVES, N) || twi_searches_for_pivots(&run)};
    const int own = panels.lane % unsigned(COUNT);
    const int64_t first = int64_t(blockIdx.x) * COUNT, m = first + own;
    const int matrices = matrices_from(run, first, COUNT);
    const bool exists = own < matrices;

    stage.load(run.a, first, matrices);
    typename Panels::template Stage<0> start = {panels, panels.member()};
#pragma unroll
    for (int r = 0; r < R; ++r) {
        const int i = r * G + start.member - panels.padding;
        if constexpr (SOLVES)
            load_if(exists && (r > 0 || i >= 0) && start.has_row(r), start.payload[r],
                    matrix_of<T>(run.b, m) + i * run.b.row_stride);
        else
            start.payload[r] = i;
    }
    job.prefetch.template issue<T>(run, first, COUNT, panels.lane, WARP);
    for (auto &entry : start.payload)
        entry = conjugated_for(run, entry);
    await_copies();
    __syncwarp();
    if (N % 4 == 0 && stage.moves_transposed(run.a))
        stage.transpose(own, start.member);
    start.eliminate();

    const Solve solver = {stage.shared + own * Panels::PITCH, panels.member(), panels.padding};
    const int info = solver.first_unusable_pivot();
    if (exists && solver.lane == 0)
        report(run, m, info);
    typename Panels::Payload x[R];
#pragma unroll
    for (int r = 0; r < R; ++r)
        x[r] = panels.payload_of(max(solver.row_in(r), 0) * COUNT + own);
    if constexpr (SOLVES)
        solver.template substitute<false, true>(x);
    solver.for_rows([&](int r, int row) {
        const int i = row - panels.padding;
        if constexpr (SOLVES) {
            store_if(exists, matrix_of<T>(run.out, m) + i * run.out.row_stride,
                     solution_for(run, info != 0, x[r]));
        } else {
            if (exists && run.aux[TWI_ROWS].data)
                twi_permutation_at(&run.aux[TWI_ROWS], m)[i] = x[r];
            if (exists && run.aux[TWI_COLS].data)
                twi_permutation_at(&run.aux[TWI_COLS], m)[i] = i;
        }
    });
    if constexpr (!SOLVES) {
        __syncwarp();
        if (stage.moves_transposed(run.out))
            stage.transpose(own, panels.member());
        stage.store(run.out, first, matrices);
    }
}

template <typename T, int G, int N, bool SOLVES>
tw_status launch_task(tw_context *context, const twi_run &run) {
    return launch(context, lu_panels<T, G, N, SOLVES>, {twi_divide_up(run.count, WARP / G), 1},
                  WARP, RowInterleavedPanels<T, G, N, SOLVES>::SHARED_BYTES,
                  Job{run, Divisor::of(run.n), Prefetch::of(run)});
}

constexpr int LARGEST_FACTORED = TWI_COMPLEX ? 0 : 32;

template <typename T, int G, int N>
tw_status launch_class(tw_context *context, const twi_run &run) {
    if constexpr (N <= LARGEST_FACTORED)
        if (!twi_solves(&run))
            return launch_task<T, G, N, false>(context, run);
    return launch_task<T, G, N, true>(context, run);
}

struct SizeClass {
    int largest;
    tw_status (*launch)(tw_context *, const twi_run &);
};

template <int G, int N> constexpr SizeClass CLASS = {N, launch_class<Scalar, G, N>};

// A class serves up to four sizes. Fewer lanes pass fewer values, so each takes the smallest group
// that leaves enough warps, and whose code fits the instruction cache. Other kernels are as fast on
// floats to 12. CUDA 13.0 compiles a group of 32 for ever.
constexpr int SMALLEST = sizeof(Scalar) == 4 ? 13 : sizeof(Scalar) == 8 ? 9 : 5;
constexpr SizeClass CLASSES[] = {
#if TWI_COMPLEX && TWI_BITS == 32
    CLASS<4, 10>, CLASS<4, 12>, CLASS<4, 14>, CLASS<4, 16>,  CLASS<4, 18>,
    CLASS<4, 20>, CLASS<8, 22>, CLASS<8, 24>, CLASS<16, 28>, CLASS<16, 32>,
#elif TWI_COMPLEX
    CLASS<4, 8>,  CLASS<4, 10>, CLASS<4, 12>, CLASS<8, 14>,  CLASS<8, 16>,  CLASS<8, 18>,
    CLASS<8, 20>, CLASS<8, 22>, CLASS<8, 24>, CLASS<16, 28>, CLASS<16, 32>,
#elif TWI_BITS == 32
    CLASS<4, 16>, CLASS<4, 20>, CLASS<4, 24>,  CLASS<4, 28>,  CLASS<8, 32>,
    CLASS<8, 36>, CLASS<8, 40>, CLASS<16, 44>, CLASS<16, 48>,
#else
    CLASS<4, 12>, CLASS<4, 16>, CLASS<4, 20>,  CLASS<8, 24>,
    CLASS<8, 28>, CLASS<8, 32>, CLASS<16, 36>, CLASS<16, 40>,
#endif
};

bool supports_size(const tw_context *, int64_t n) {
    return n >= SMALLEST && n <= CLASSES[TWI_COUNT_OF(CLASSES) - 1].largest;
}

bool supports_operation(const twi_run *run) {
    return (twi_searches_for_pivots(run) || !always_searches(twi_solves(run), run->n)) &&
           !twi_pivots_completely(run) && !twi_has_factors(run) && run->task != TWI_REDUCE &&
           (twi_solves(run) ? run->k == 1 : run->n <= LARGEST_FACTORED);
}

// One warp stages interleaved matrices slowly, which matters where `warp` is the next kernel.
bool is_preferred(const tw_context *, const twi_run *run) {
    return run->n > (TWI_COMPLEX ? 20 : 32) ||
           (!is_interleaved(run->a) && (twi_solves(run) || !is_interleaved(run->out)));
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    const SizeClass *own = CLASSES;
    while (own->largest < run->n || (own->largest % 4 != 0 && is_column_major(run->a)))
        ++own; // a matrix is transposed in squares of 4
    return own->launch(context, *run);
}

} // namespace

TWI_DEFINE_KERNEL(twi_lu_panels) = {run_kernel, supports_size, supports_operation, is_preferred};
