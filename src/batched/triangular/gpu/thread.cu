// Triangular solves for the smallest sizes. A thread owns whole systems and keeps their triangles
// in registers. Bound by memory.
#include "batched/gpu/global_to_registers.cuh"
#include "tilework_device.cuh"

namespace {

// With few columns, short rows of floats load faster as whole matrices than as packed triangles.
constexpr int LARGEST = sizeof(Scalar) == 4 ? 15 : LARGEST_IN_REGISTERS, FEW_COLUMNS = 2;

template <typename T, int N>
__global__ void __launch_bounds__(REGISTER_THREADS)
    triangular_thread(const __grid_constant__ RegisterJob job) {
    using Stage = RegisterMatrices<T, N>;
    const twi_run &run = job.run;
    const Stage stage(job);
    if (stage.first >= run.count)
        return;
    T l[Stage::PER_THREAD][N][N];
    stage.template load<true, true>(l);
    stage.for_each([&](int q, int m) {
#pragma unroll
        for (int k = 0; k < N; ++k)
            l[q][k][k] = run.flags & TW_OPTION_UNIT_DIAGONAL ? 1 : l[q][k][k];
        if (m < stage.matrices)
            report(run, stage.first + m, tw::lu_info(l[q]));
    });
    stage.solve([&](int q, T *column, int) {
        T x[N];
#pragma unroll
        for (int i = 0; i < N; ++i)
            x[i] = conjugated_for(run, column[i]);
        if (twi_transposes(&run))
            tw::solve_triangular<false, true>(l[q], x);
        else
            tw::solve_triangular(l[q], x);
#pragma unroll
        for (int i = 0; i < N; ++i)
            column[i] = conjugated_for(run, x[i]);
    });
}

template <int N = 1> tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    if constexpr (N < LARGEST)
        if (run->n > N)
            return run_kernel<N + 1>(context, run, nullptr);
    return RegisterMatrices<Scalar, N>::start(context, triangular_thread<Scalar, N>, *run);
}

bool supports_size(const tw_context *, int64_t n) { return n <= LARGEST; }

bool supports_operation(const twi_run *run) {
    return run->n <= LARGEST_IN_REGISTERS || run->k <= FEW_COLUMNS;
}

// With a shared matrix each thread reads it for itself, which only pays while it is tiny. Long rows
// of B suit a tile better.
bool is_preferred(const tw_context *, const twi_run *run) {
    return twi_shares_columns(run) ? run->n <= 5 && run->k <= 4 : run->k * run->n * run->n <= 1500;
}

} // namespace

TWI_DEFINE_KERNEL(twi_triangular_thread) = {run_kernel<>, supports_size, supports_operation,
                                            is_preferred, nullptr,       true};
