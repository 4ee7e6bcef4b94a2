// Cholesky for the smallest sizes. A thread owns whole matrices and keeps them in registers. Dense
// batches pass through shared memory in 16-byte vectors, a warp at a time; any other layout is read
// directly, which coalesces when it is interleaved. Bound by memory.
#include "batched/cholesky/gpu/reciprocal.cuh"
#include "batched/gpu/global_to_registers.cuh"
#include "tilework_device.cuh"

namespace {

// To this size an inverse is formed in registers and stored as factors are, in 16-byte vectors.
constexpr int LARGEST_INVERSE_IN_REGISTERS = 4;

enum Task { FACTORS, INVERTS, SUBSTITUTES };

template <typename T, int N> TWI_DEVICE int first_unusable_pivot(const T (&l)[N][N]) {
    int info = 0;
#pragma unroll
    for (int k = N - 1; k >= 0; --k)
        info = abs1(l[k][k]) > 0 ? info : k + 1;
    return info;
}

template <typename T, int N, Task TASK>
__global__ void __launch_bounds__(REGISTER_THREADS)
    cholesky_thread(const __grid_constant__ RegisterJob job) {
    using Stage = RegisterMatrices<T, N>;
    constexpr bool SOLVES = TASK == SUBSTITUTES;
    const twi_run &run = job.run;
    const Stage stage(job);
    if (stage.first >= run.count)
        return;
    T a[Stage::PER_THREAD][N][N];
    stage.template load<true, SOLVES>(a);

    int info[Stage::PER_THREAD];
    stage.for_each([&](int q, int m) {
        info[q] = SOLVES && twi_has_factors(&run) ? first_unusable_pivot(a[q]) : tw::cholesky(a[q]);
        if (m >= stage.matrices)
            return;
        report(run, stage.first + m, info[q]);
        if (TASK == INVERTS) {
            T columns[N][N];
#pragma unroll
            for (int j = 0; j < N; ++j) {
#pragma unroll
                for (int i = 0; i < N; ++i)
                    columns[j][i] = T(i == j);
                tw::cholesky_solve_factored(a[q], columns[j]);
            }
            stage.write(
                m, [&](int i, int j) { return solution_for(run, info[q] != 0, columns[j][i]); });
        }
        if (TASK == FACTORS)
            stage.write(m, [&](int i, int j) {
                return info[q] != 0 ? not_a_number<T>() : j <= i ? a[q][i][j] : T(0);
            });
    });

    if (!SOLVES)
        return stage.store();
    stage.solve([&](int q, T *column, int unit) {
        T x[N];
#pragma unroll
        for (int i = 0; i < N; ++i)
            x[i] = twi_inverts(&run) ? T(i == unit) : conjugated_for(run, column[i]);
        tw::cholesky_solve_factored(a[q], x);
#pragma unroll
        for (int i = 0; i < N; ++i)
            column[i] = solution_for(run, info[q] != 0, x[i]);
    });
}

template <typename T, int N = 1> tw_status launch_sized(tw_context *context, const twi_run &run) {
    if constexpr (N < LARGEST_IN_A_THREAD)
        if (run.n > N)
            return launch_sized<T, N + 1>(context, run);
    auto kernel =
        twi_solves(&run) ? cholesky_thread<T, N, SUBSTITUTES> : cholesky_thread<T, N, FACTORS>;
    if constexpr (N > 1 && N <= LARGEST_INVERSE_IN_REGISTERS)
        if (twi_inverts(&run))
            kernel = cholesky_thread<T, N, INVERTS>;
    return RegisterMatrices<T, N>::start(context, kernel, run);
}

bool supports_size(const tw_context *, int64_t n) { return n <= LARGEST_IN_A_THREAD; }

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    return launch_sized<Scalar>(context, *run);
}

} // namespace

TWI_DEFINE_KERNEL(twi_cholesky_thread) = {run_kernel, supports_size};
