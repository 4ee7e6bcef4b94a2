// Products in f32 multiply-adds. A block owns a tile of C, in registers. Instruction issue bounds
// it, on the same units as cuBLAS uses, so the two are about level.
#include "cuda/fma_accumulators.cuh"
#include "gemm/gpu/f32_to_shared.cuh"
#include "gemm/gpu/native_kernel.cuh"

namespace {

template <typename Accumulators, int TILE_K, int STAGES, int BLOCKS> struct Shape {
    static constexpr int STEP = TILE_K, RESIDENT_BLOCKS = BLOCKS;

    template <bool VECTORIZED_A, bool VECTORIZED_B>
    using Tile = NativeTile<
        Accumulators, F32Loader<Accumulators::ROWS, TILE_K, Accumulators::THREADS, VECTORIZED_A>,
        F32Loader<Accumulators::COLS, TILE_K, Accumulators::THREADS, VECTORIZED_B>, STAGES>;
    using Largest = Tile<false, false>;

    static tw_status run(tw_context *context, const twi_split_k_gemm *work) {
        static tw_status (*const LAUNCHES[2][2])(tw_context *, const twi_split_k_gemm &) = {
            {launch_native<Tile<false, false>, BLOCKS>, launch_native<Tile<false, true>, BLOCKS>},
            {launch_native<Tile<true, false>, BLOCKS>, launch_native<Tile<true, true>, BLOCKS>}};
        const auto parts = Parts<float>::of(*work);
        return LAUNCHES[parts.a.has_vectors_across_k()][parts.b.has_vectors_across_k()](context,
                                                                                        *work);
    }
};

} // namespace

// The largest thread tiles are 5 to 10% slower with TILE_K = 16.
const twi_gemm_kernel TWI_F32_KERNELS[] = {
    native_kernel<Shape<FmaAccumulators<float, 128, 128, 16, 8>, 8, 4, 2>>("f32_128x128",
                                                                           {242, 0.36, 26, 1.12}),
    native_kernel<Shape<FmaAccumulators<float, 64, 64, 8, 8>, 8, 4, 4>>("f32_64x64_k8",
                                                                        {207, 0.8, 25, 1.19}),
    native_kernel<Shape<FmaAccumulators<float, 64, 64, 8, 4>, 16, 3, 4>>("f32_64x64_k16",
                                                                         {188, 0.36, 19, 1.08}),
    native_kernel<Shape<FmaAccumulators<float, 32, 32, 4, 4>, 16, 3, 10>>("f32_32x32",
                                                                          {128, 0.6, 25, 1.1}),
    native_kernel<Shape<FmaAccumulators<float, 64, 32, 8, 4>, 16, 3, 6>>("f32_64x32",
                                                                         {165, 1, 20, 1.1}),
    native_kernel<Shape<FmaAccumulators<float, 128, 16, 4, 4>, 32, 3, 3>>("f32_128x16",
                                                                          {84, 0, 21, 1.1}),
    {}};
