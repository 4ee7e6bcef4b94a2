// Eigenvalues of the smallest sizes. A thread owns whole matrices, and keeps them in registers.
// Bound by memory to n = 3, and then by the instructions of the warp's slowest matrix.
#include "batched/orthogonal/gpu/registers_to_global.cuh"
#include "tilework/eigh.cuh"

namespace {

#if TWI_COMPLEX
constexpr int LARGEST = TWI_BITS == 32 ? 10 : 8, LARGEST_WITH_VECTORS = TWI_BITS == 32 ? 9 : 7;
#else
constexpr int LARGEST = TWI_BITS == 32 ? 13 : 10, LARGEST_WITH_VECTORS = LARGEST;
#endif

template <typename T, int N, bool VECTORS>
__global__ void __launch_bounds__(REGISTER_THREADS)
    eigh_thread(const __grid_constant__ RegisterJob job) {
    using Stage = RegisterMatrices<T, N>;
    const twi_run &run = job.run;
    const Stage stage(job);
    if (stage.first >= run.count)
        return;
    T a[Stage::PER_THREAD][N][N];
    Real values[Stage::PER_THREAD][N];
    stage.template load<true, false>(a);
    stage.for_each([&](int q, int m) {
        const int info = VECTORS ? tw::eigh(a[q], values[q]) : tw::eigvalsh(a[q], values[q]);
        if (m < stage.matrices)
            report(run, stage.first + m, info);
    });
    store_results<N, 1>(stage, run.aux[TWI_VALUES],
                        [&](int q, int i, int) { return values[q][i]; });
    // An upper triangle was read as the lower one of A^T, which has the conjugate vectors.
    // Adding +0 clears the sign of a zero, which would depend on the triangle.
    if (VECTORS)
        store_results<N, N>(stage, run.out, [&](int q, int i, int j) {
            const T entry = conjugate_if(run.flags & TW_OPTION_UPPER, a[q][i][j]);
            return TWI_COMPLEX ? entry + T(0) : entry;
        });
}

template <typename T, int N = 1> tw_status launch_sized(tw_context *context, const twi_run &run) {
    if constexpr (N < LARGEST)
        if (run.n > N)
            return launch_sized<T, N + 1>(context, run);
    auto kernel = eigh_thread<T, N, false>;
    if constexpr (N <= LARGEST_WITH_VECTORS)
        if (twi_has_vectors(&run))
            kernel = eigh_thread<T, N, true>;
    return RegisterMatrices<T, N>::start(context, kernel, run);
}

bool supports_size(const tw_context *, int64_t n) { return n <= LARGEST; }

bool supports_operation(const twi_run *run) {
    return !twi_has_vectors(run) || run->n <= LARGEST_WITH_VECTORS;
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    return launch_sized<Scalar>(context, *run);
}

} // namespace

TWI_DEFINE_KERNEL(twi_eigh_thread) = {run_kernel, supports_size, supports_operation};
