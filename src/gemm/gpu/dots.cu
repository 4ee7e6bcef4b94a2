// Kernels that sum each entry of C separately, straight from global memory, which bounds them: dot
// products, with a warp for each, and the split-K reduction.
#include <type_traits>

#include "cuda/dependent_launch.cuh"
#include "gemm/gpu/operands.cuh"

namespace {

constexpr int THREADS = 256, WARPS = THREADS / WARP;
constexpr int IN_FLIGHT = 8; // reads of each operand by a thread

template <typename T> TWI_DEVICE T sum_over_lanes(T sum, int first_lane) {
    for (int other = first_lane; other < WARP; other *= 2)
        sum += __shfl_xor_sync(ALL_LANES, sum, other);
    return sum;
}

template <typename T> __global__ void __launch_bounds__(THREADS) multiply_dots(Parts<T> parts) {
    const Entry entry(parts.c, int64_t(blockIdx.x) * WARPS + threadIdx.x / WARP);
    await_earlier_kernel();
    if (entry.matrix >= parts.count)
        return;
    const auto part = unsigned(entry.matrix);
    const int lane = int(threadIdx.x % WARP);
    const T *a = parts.line_of(parts.a, part, entry.row) + lane * parts.a.k_stride,
            *b = parts.line_of(parts.b, part, entry.col) + lane * parts.b.k_stride;
    T sum = 0;
    for (int left = parts.k_of(part) - lane; left > 0; left -= IN_FLIGHT * WARP) {
        T x[IN_FLIGHT] = {}, y[IN_FLIGHT] = {}, round = 0;
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i) {
            load_if(i * WARP < left, x[i], a);
            load_if(i * WARP < left, y[i], b);
            a = stepped(a, WARP * parts.a.k_stride), b = stepped(b, WARP * parts.b.k_stride);
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i)
            round = fma(conjugate_if(parts.conjugates_a, x[i]), y[i], round);
        sum += round;
    }
    sum = sum_over_lanes(sum, 1);
    if (lane == 0)
        parts.c.finish(parts.c.at(part, entry.row, entry.col), sum);
}

template <typename T> struct SplitKReduction {
    const T *parts;
    Result<T> c;
    int64_t matrices;
    int splits, warp_entries; // the lanes beyond a warp's entries share out the splits
};

template <typename T>
__global__ void __launch_bounds__(THREADS) reduce_split_k(SplitKReduction<T> job) {
    const int lane = int(threadIdx.x % WARP), first = lane / job.warp_entries;
    const Entry entry(job.c, (int64_t(blockIdx.x) * WARPS + threadIdx.x / WARP) * job.warp_entries +
                                 lane % job.warp_entries);
    const int64_t size = job.c.rows * job.c.cols;
    const T *from =
        job.parts + entry.matrix * job.splits * size + entry.row * job.c.cols + entry.col;
    const int splits = entry.matrix < job.matrices ? job.splits : 0, step = WARP / job.warp_entries;
    using Wide = std::conditional_t<is_complex<T>, Complex<double>, double>;
    Wide sum = 0;
    await_earlier_kernel();
#pragma unroll 4
    for (int split = first; split < splits; split += step)
        sum += Wide(from[split * size]);
    sum = sum_over_lanes(sum, job.warp_entries);
    if (splits && first == 0)
        job.c.finish(job.c.at(entry.matrix, entry.row, entry.col), T(sum));
}

template <typename T> tw_status run_dots(tw_context *context, const twi_split_k_gemm &work) {
    const Parts<T> parts = Parts<T>::of(work);
    const int64_t entries = parts.count * work.product.m * work.product.n;
    return launch_dependent(context, multiply_dots<T>, {twi_divide_up(entries, WARPS), 1}, THREADS,
                            0, parts);
}

template <typename T>
tw_status run_reduction(tw_context *context, twi_gemm product, const void *parts, int splits) {
    constexpr int SPLITS_PER_LANE = 16;
    product.conjugates_b = false; // the parts have had that
    int warp_entries = WARP;
    while (warp_entries > 1 && splits * warp_entries > SPLITS_PER_LANE * WARP)
        warp_entries /= 2;
    const int64_t warps = twi_divide_up(product.count * product.m * product.n, warp_entries);
    return launch_dependent(
        context, reduce_split_k<T>, {twi_divide_up(warps, WARPS), 1}, THREADS, 0,
        SplitKReduction<T>{static_cast<const T *>(parts), Result<T>::of(product), product.count,
                           splits, warp_entries});
}

} // namespace

tw_status twi_multiply_dots(tw_context *context, const twi_split_k_gemm *work) {
    return with_type_of(work->product,
                        [&](auto zero) { return run_dots<decltype(zero)>(context, *work); });
}

tw_status twi_reduce_split_k(tw_context *context, const twi_gemm *product, const void *parts,
                             int64_t splits) {
    return with_type_of(*product, [&](auto zero) {
        return run_reduction<decltype(zero)>(context, *product, parts, int(splits));
    });
}
