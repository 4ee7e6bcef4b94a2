// The kernel that gives a block one tile in the operands' own precision.
#ifndef TW_GEMM_GPU_NATIVE_KERNEL_CUH
#define TW_GEMM_GPU_NATIVE_KERNEL_CUH

#include "cuda/dependent_launch.cuh"
#include "gemm/gpu/native_tile.cuh"

template <typename T> struct NativeJob {
    Parts<T> parts;
    Tiling tiling;
};

// A multiprocessor has registers for BLOCKS blocks.
template <typename Tile, int BLOCKS>
__global__ void __launch_bounds__(Tile::Accumulators::THREADS, BLOCKS)
    multiply_natively(const __grid_constant__ NativeJob<typename Tile::T> job) {
    Tile tile(job.parts, job.tiling, blockIdx.x);
    await_earlier_kernel();
    tile.multiply();
}

template <typename Tile, int BLOCKS>
tw_status launch_native(tw_context *context, const twi_split_k_gemm &work) {
    using Accumulators = typename Tile::Accumulators;
    using Job = NativeJob<typename Tile::T>;
    const Job job = {Parts<typename Tile::T>::of(work),
                     Tiling::of(work, Accumulators::ROWS, Accumulators::COLS)};
    return launch_dependent(context, multiply_natively<Tile, BLOCKS>, {job.tiling.count, 1},
                            Accumulators::THREADS, Tile::shared_bytes(job.parts.c), job);
}

// The table's entry for a Shape, which has a Tile for each layout of its operands.
template <typename Shape>
constexpr twi_gemm_kernel native_kernel(const char *name, twi_cost_model model) noexcept {
    using Accumulators = typename Shape::Largest::Accumulators;
    model.resident = Shape::RESIDENT_BLOCKS;
    return {name,        TWI_NATIVE, Accumulators::ROWS,         Accumulators::COLS,
            Shape::STEP, model,      Shape::Largest::MOST_BYTES, Shape::run};
}

#endif
