// QR of the smallest square matrices. A thread owns whole ones, and keeps them in registers. Bound
// by memory.
#include "batched/orthogonal/gpu/registers_to_global.cuh"
#include "batched/qr/operands.h"
#include "tilework/qr.cuh"

namespace {

constexpr int LARGEST = !TWI_COMPLEX ? 9 : TWI_BITS == 32 ? 8 : 6;

template <typename T, int N>
__global__ void __launch_bounds__(REGISTER_THREADS)
    qr_thread(const __grid_constant__ RegisterJob job) {
    using Stage = RegisterMatrices<T, N>;
    const twi_run &run = job.run;
    const Stage stage(job);
    if (stage.first >= run.count)
        return;
    T a[Stage::PER_THREAD][N][N];
    tw::detail::QrFactors<T, N, N> factors[Stage::PER_THREAD];
    stage.template load<false, false>(a);
    stage.for_each([&](int q, int m) {
        factors[q].factor(a[q]);
        if (m < stage.matrices)
            report(run, stage.first + m, factors[q].status());
    });
    store_results<N, N>(stage, run.aux[TWI_R],
                        [&](int q, int i, int j) { return factors[q].entry_of_r(a[q], i, j); });
    if (!run.out.data)
        return;
    stage.for_each([&](int q, int) { factors[q].form_q(a[q]); });
    store_results<N, N>(stage, run.out, [&](int q, int i, int j) { return a[q][i][j]; });
}

template <typename T, int N = 1> tw_status launch_sized(tw_context *context, const twi_run &run) {
    if constexpr (N < LARGEST)
        if (run.n > N)
            return launch_sized<T, N + 1>(context, run);
    return RegisterMatrices<T, N>::start(context, qr_thread<T, N>, run);
}

bool supports_operation(const twi_run *run) { return run->m == run->n && run->n <= LARGEST; }

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    return launch_sized<Scalar>(context, *run);
}

} // namespace

TWI_DEFINE_KERNEL(twi_qr_thread) = {run_kernel, nullptr, supports_operation};
