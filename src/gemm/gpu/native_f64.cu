// Products in f64. A block owns a tile of C, in registers. The tensor cores bound the larger tiles,
// as they do cuBLAS, and the second-level cache the smaller ones.
#include "cuda/f64_accumulators.cuh"
#include "gemm/gpu/f64_to_shared.cuh"
#include "gemm/gpu/native_kernel.cuh"

namespace {

template <typename Accumulators, int TILE_K, int STAGES, int BLOCKS> struct Shape {
    static constexpr int STEP = TILE_K, RESIDENT_BLOCKS = BLOCKS;
    // Both operands move in 16-byte vectors or neither does, unless B is too skinny to matter.
    static constexpr bool IS_SKINNY = Accumulators::COLS <= 16;

    template <bool A_ALONG_K, bool B_ALONG_K, int VECTOR_SIZE>
    using Tile = NativeTile<
        Accumulators,
        F64Loader<Accumulators::ROWS, TILE_K, Accumulators::THREADS, A_ALONG_K, VECTOR_SIZE>,
        F64Loader<Accumulators::COLS, TILE_K, Accumulators::THREADS, B_ALONG_K,
                  IS_SKINNY ? 1 : VECTOR_SIZE>,
        STAGES>;
    using Largest = Tile<true, !IS_SKINNY, 1>;

    template <int VECTOR_SIZE>
    static tw_status run_in(tw_context *context, const twi_split_k_gemm &work,
                            const Parts<double> &parts) {
        static tw_status (*const LAUNCHES[2][2])(tw_context *, const twi_split_k_gemm &) = {
            {launch_native<Tile<false, false, VECTOR_SIZE>, BLOCKS>,
             launch_native<Tile<false, true, VECTOR_SIZE>, BLOCKS>},
            {launch_native<Tile<true, false, VECTOR_SIZE>, BLOCKS>,
             launch_native<Tile<true, true, VECTOR_SIZE>, BLOCKS>}};
        return LAUNCHES[parts.a.runs_along_k()][parts.b.runs_along_k()](context, work);
    }

    static tw_status run(tw_context *context, const twi_split_k_gemm *work) {
        const auto parts = Parts<double>::of(*work);
        const bool is_vectorized = parts.a.is_vectorized && (IS_SKINNY || parts.b.is_vectorized);
        return (is_vectorized ? run_in<2> : run_in<1>)(context, *work, parts);
    }
};

} // namespace

const twi_gemm_kernel TWI_F64_KERNELS[] = {
    native_kernel<Shape<F64Accumulators<128, 128, 64, 32, 8>, 16, 4, 1>>("f64_128x128",
                                                                         {288, 0.12, 55, 1.12}),
    native_kernel<Shape<F64Accumulators<64, 128, 32, 32, 4>, 16, 3, 2>>("f64_64x128",
                                                                        {270, 0.18, 40, 1.2}),
    native_kernel<Shape<F64Accumulators<64, 64, 32, 32, 8>, 16, 3, 3>>("f64_64x64",
                                                                       {276, 0.62, 31, 1.05}),
    native_kernel<Shape<F64Accumulators<48, 48, 48, 24, 4, 2>, 16, 4, 3>>("f64_48x48",
                                                                          {238, 0.63, 61, 1.11}),
    native_kernel<Shape<F64Accumulators<32, 32, 16, 16, 4>, 16, 3, 6>>("f64_32x32",
                                                                       {144, 0.89, 8, 1.25}),
    native_kernel<Shape<F64Accumulators<64, 32, 32, 32, 4, 4>, 32, 4, 2>>("f64_64x32",
                                                                          {191, 0.2, 125, 1.29}),
    native_kernel<Shape<F64Accumulators<64, 16, 16, 16, 4>, 32, 4, 2>>("f64_64x16",
                                                                       {147, 0.9, 64, 1.14}),
    {}};
