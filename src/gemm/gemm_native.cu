// Products in the operands' own precision, with a block for each tile of C. The rate of issuing
// instructions bounds f32, and the tensor cores bound f64.
#include "gemm/native_tile.cuh"

namespace {

template <typename T> struct Job {
    Parts<T> parts;
    Tiling tiling;
};

template <typename Shape, int BLOCKS, bool WIDE_A, bool WIDE_B>
__global__ void __launch_bounds__(Shape::Sums::THREADS, BLOCKS)
    multiply_tiles(const __grid_constant__ Job<typename Shape::Sums::Real> job) {
    multiply_natively<Shape, WIDE_A, WIDE_B>(job.parts, job.tiling, blockIdx.x);
}

// A multiprocessor has registers for BLOCKS blocks.
template <typename Sums, int TERMS, int STAGES, int BLOCKS>
tw_status run(tw_context *context, const twi_sliced_gemm &work) {
    using T = typename Sums::Real;
    using Own = Shape<Sums, TERMS, STAGES>;
    static void (*const KERNELS[2][2])(Job<T>) = {
        {multiply_tiles<Own, BLOCKS, false, false>, multiply_tiles<Own, BLOCKS, false, true>},
        {multiply_tiles<Own, BLOCKS, true, false>, multiply_tiles<Own, BLOCKS, true, true>}};
    const Job<T> job = {Parts<T>::of(work), Tiling::of(work, Sums::ROWS, Sums::COLS)};
    return launch(context, KERNELS[suits_wide_copies(job.parts.a)][suits_wide_copies(job.parts.b)],
                  {job.tiling.count, 1}, Sums::THREADS, Ring<Own, false, false>::BYTES, job);
}

} // namespace

tw_status twi_multiply_native(tw_context *context, const twi_sliced_gemm *work, twi_tile tile) {
    // The larger tiles are 5 to 10% slower with stages of 16 terms.
    static tw_status (*const RUNS[][2])(tw_context *, const twi_sliced_gemm &) = {
        {run<FloatSums<128, 128, 16, 8>, 8, 4, 2>, run<DoubleSums<128, 128, 64, 32>, 8, 5, 1>},
        {run<FloatSums<64, 64, 8, 8>, 8, 4, 4>, run<DoubleSums<64, 64, 32, 32>, 8, 6, 3>},
        {run<FloatSums<32, 32, 4, 4>, 16, 3, 10>, run<DoubleSums<32, 32, 16, 16>, 16, 3, 6>},
        {run<FloatSums<64, 32, 8, 4>, 16, 3, 6>, run<DoubleSums<64, 32, 32, 16>, 8, 6, 4>},
        {run<FloatSums<128, 16, 4, 4>, 32, 3, 3>, run<DoubleSums<128, 16, 32, 16>, 16, 3, 3>}};
    return RUNS[tile][work->product.dtype == TW_F64](context, *work);
}
