// Complex products that are too small or too skinny to pay for their real form. A block owns a tile
// of C, in registers. Instruction issue bounds c64, and memory or the tensor cores c128.
#include "cuda/c128_accumulators.cuh"
#include "cuda/fma_accumulators.cuh"
#include "gemm/gpu/f32_to_shared.cuh"
#include "gemm/gpu/f64_to_shared.cuh"
#include "gemm/gpu/native_kernel.cuh"

namespace {

template <int ROWS, int COLS, int THREAD_M, int THREAD_N, int TILE_K, int STAGES, int BLOCKS>
struct C64Shape {
    static constexpr int STEP = TILE_K, RESIDENT_BLOCKS = BLOCKS,
                         THREADS = ROWS / THREAD_M * (COLS / THREAD_N);

    template <bool CONJUGATES_A, bool VECTORIZED>
    using Tile =
        NativeTile<FmaAccumulators<Complex<float>, ROWS, COLS, THREAD_M, THREAD_N, CONJUGATES_A>,
                   F32Loader<ROWS, TILE_K, THREADS, VECTORIZED, Complex<float>>,
                   F32Loader<COLS, TILE_K, THREADS, VECTORIZED, Complex<float>>, STAGES>;
    using Largest = Tile<false, false>;

    static tw_status run(tw_context *context, const twi_split_k_gemm *work) {
        static tw_status (*const LAUNCHES[2][2])(tw_context *, const twi_split_k_gemm &) = {
            {launch_native<Tile<false, false>, BLOCKS>, launch_native<Tile<false, true>, BLOCKS>},
            {launch_native<Tile<true, false>, BLOCKS>, launch_native<Tile<true, true>, BLOCKS>}};
        // Vectors for both operands, as in A^H A, gain 8%. For only one they gain 2%.
        const auto parts = Parts<Complex<float>>::of(*work);
        return LAUNCHES[parts.conjugates_a][parts.a.has_vectors_across_k() &&
                                            parts.b.has_vectors_across_k()](context, *work);
    }
};

template <typename Accumulators, int TILE_K, int STAGES, int BLOCKS> struct C128Shape {
    static constexpr int STEP = TILE_K, RESIDENT_BLOCKS = BLOCKS;

    template <int LINES, bool ALONG_K>
    using Loader = F64Loader<LINES, TILE_K, Accumulators::THREADS, ALONG_K, 1, Complex<double>>;
    template <bool A_ALONG_K, bool B_ALONG_K>
    using Tile = NativeTile<Accumulators, Loader<Accumulators::ROWS, A_ALONG_K>,
                            Loader<Accumulators::COLS, B_ALONG_K>, STAGES>;
    using Largest = Tile<true, (Accumulators::COLS > TILE_K)>;

    static tw_status run(tw_context *context, const twi_split_k_gemm *work) {
        static tw_status (*const LAUNCHES[2][2])(tw_context *, const twi_split_k_gemm &) = {
            {launch_native<Tile<false, false>, BLOCKS>, launch_native<Tile<false, true>, BLOCKS>},
            {launch_native<Tile<true, false>, BLOCKS>, launch_native<Tile<true, true>, BLOCKS>}};
        const auto parts = Parts<Complex<double>>::of(*work);
        return LAUNCHES[parts.a.runs_along_k()][parts.b.runs_along_k()](context, *work);
    }
};

} // namespace

const twi_gemm_kernel TWI_C64_KERNELS[] = {
    native_kernel<C64Shape<64, 64, 8, 4, 8, 3, 4>>("c64_64x64", {52, 0.3, 8, 1}),
    native_kernel<C64Shape<48, 48, 6, 4, 8, 4, 5>>("c64_48x48", {44, 0.4, 8, 1}),
    native_kernel<C64Shape<32, 32, 4, 4, 8, 4, 8>>("c64_32x32", {43, 0.6, 8, 1}),
    native_kernel<C64Shape<64, 8, 4, 2, 16, 3, 7>>("c64_64x8", {26, 0.6, 12, 1}),
    {}};

const twi_gemm_kernel TWI_C128_KERNELS[] = {
    native_kernel<C128Shape<C128Accumulators<64, 64, 32, 32>, 8, 4, 2>>("c128_64x64",
                                                                        {70, 0.2, 20, 1}),
    native_kernel<C128Shape<C128Accumulators<48, 48, 24, 24>, 8, 4, 3>>("c128_48x48",
                                                                        {64, 0.3, 18, 1}),
    native_kernel<C128Shape<C128Accumulators<32, 32, 16, 16>, 8, 4, 4>>("c128_32x32",
                                                                        {55, 0.5, 12, 1}),
    native_kernel<C128Shape<C128Accumulators<64, 8, 16, 8>, 16, 3, 3>>("c128_64x8",
                                                                       {26, 0.5, 16, 1}),
    {}};
