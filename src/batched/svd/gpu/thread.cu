// SVDs of the smallest square matrices. A thread owns whole ones, and keeps them in registers.
// Bound by the instructions of the warp's slowest matrix, and to n = 3 as much by memory.
#include "batched/orthogonal/gpu/registers_to_global.cuh"
#include "tilework/svd.cuh"

namespace {

#if TWI_COMPLEX
constexpr int LARGEST = TWI_BITS == 32 ? 8 : 7, LARGEST_WITH_VECTORS = TWI_BITS == 32 ? 7 : 6;
#else
constexpr int LARGEST = TWI_BITS == 32 ? 9 : 8, LARGEST_WITH_VECTORS = LARGEST;
#endif
constexpr int LARGEST_POLAR = 4;

enum Task { VALUES, VECTORS, POLAR };

template <typename T, int N, Task TASK>
__global__ void __launch_bounds__(REGISTER_THREADS)
    svd_thread(const __grid_constant__ RegisterJob job) {
    using Stage = RegisterMatrices<T, N>;
    const twi_run &run = job.run;
    const Stage stage(job);
    if (stage.first >= run.count)
        return;
    T a[Stage::PER_THREAD][N][N], right[Stage::PER_THREAD][N][N];
    Real values[Stage::PER_THREAD][N];
    stage.template load<false, false>(a);
    stage.for_each([&](int q, int m) {
        Real unscale = 1;
        const int info = TASK == POLAR
                             ? tw::detail::polar(a[q], right[q], run.flags & TW_OPTION_PROPER)
                         : TASK == VECTORS ? tw::svd(a[q], values[q], right[q])
                                           : tw::detail::scaled_values(a[q], values[q], unscale);
        if (m < stage.matrices)
            report(run, stage.first + m, info);
        if (TASK == VALUES && run.task == TWI_REDUCE && m < stage.matrices)
            *matrix_of<Real>(run.aux[TWI_VALUES], stage.first + m) =
                tw::detail::ratio_of(values[q], info);
#pragma unroll
        for (int i = 0; TASK == VALUES && i < N; ++i)
            values[q][i] *= unscale;
    });
    if (TASK != POLAR && run.task != TWI_REDUCE)
        store_results<N, 1>(stage, run.aux[TWI_VALUES],
                            [&](int q, int i, int) { return values[q][i]; });
    if (TASK == VALUES)
        return;
    store_results<N, N>(stage, run.out, [&](int q, int i, int j) { return a[q][i][j]; });
    // The operand is P, or the transpose of Vh.
    store_results<N, N>(stage, run.aux[TWI_RIGHT], [&](int q, int i, int j) {
        return TASK == POLAR ? right[q][i][j] : right[q][j][i];
    });
}

template <typename T, int N = 1> tw_status launch_sized(tw_context *context, const twi_run &run) {
    if constexpr (N < LARGEST)
        if (run.n > N)
            return launch_sized<T, N + 1>(context, run);
    auto kernel = svd_thread<T, N, VALUES>;
    if constexpr (N <= LARGEST_WITH_VECTORS)
        if (twi_has_vectors(&run))
            kernel = svd_thread<T, N, VECTORS>;
    if constexpr (N <= LARGEST_POLAR)
        if (twi_is_polar(&run))
            kernel = svd_thread<T, N, POLAR>;
    return RegisterMatrices<T, N>::start(context, kernel, run);
}

bool supports_size(const tw_context *, int64_t n) { return n <= LARGEST; }

bool supports_operation(const twi_run *run) {
    return run->m == run->n && (!twi_has_vectors(run) || run->n <= LARGEST_WITH_VECTORS) &&
           (!twi_is_polar(run) || run->n <= LARGEST_POLAR);
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    return launch_sized<Scalar>(context, *run);
}

} // namespace

TWI_DEFINE_KERNEL(twi_svd_thread) = {run_kernel, supports_size, supports_operation};
