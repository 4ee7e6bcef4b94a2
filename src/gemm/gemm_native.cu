// Products in the operands' own precision. A block owns one tile of C, in its threads' registers,
// and the operands pass through a ring of stages in shared memory. The rate of issuing
// instructions bounds f32, and the tensor cores bound f64.
#include "cuda/early.cuh"
#include "gemm/line_loader.cuh"
#include "gemm/native_sums.cuh"

namespace {

template <typename T> struct Job {
    Parts<T> parts;
    Tiling tiling;
    const uint8_t *only;
};

template <typename TileSums, int STAGE_TERMS, int RING_STAGES, int RESIDENT_BLOCKS> struct Shape {
    using Sums = TileSums;
    static constexpr int TERMS = STAGE_TERMS, STAGES = RING_STAGES, BLOCKS = RESIDENT_BLOCKS;
};

template <typename Shape, bool WIDE_A, bool WIDE_B> struct Ring {
    static constexpr int TERMS = Shape::TERMS, STAGES = Shape::STAGES;
    using Sums = typename Shape::Sums;
    using T = typename Sums::Real;
    using LeftLoader = LineLoader<T, Sums::ROWS, TERMS, Sums::THREADS, WIDE_A>;
    using RightLoader = LineLoader<T, Sums::COLS, TERMS, Sums::THREADS, WIDE_B>;
    static constexpr int STAGE = LeftLoader::SIZE + RightLoader::SIZE;
    static constexpr int BYTES = STAGES * STAGE * sizeof(T);
    static_assert(BYTES <= 99 * 1024, "many cards have no more shared memory");

    LeftLoader left;
    RightLoader right;
    T *const memory = shared_memory<T>();
    int filled = 0, current = 0;

    TWI_DEVICE static int after(int stage) {
        return stage == (STAGES - 1) * STAGE ? 0 : stage + STAGE;
    }

    TWI_DEVICE void fetch() {
        const auto stage = unsigned(__cvta_generic_to_shared(memory + filled));
        left.fetch(stage);
        right.fetch(stage + LeftLoader::SIZE * sizeof(T));
        __pipeline_commit();
        filled = after(filled);
    }

    TWI_DEVICE static void await() {
        __pipeline_wait_prior(STAGES - 2);
        __syncthreads();
    }

    TWI_DEVICE void read(typename Sums::Fragment &fragment, const Sums &sums, int step) const {
        const int term = step * Sums::STEP_TERMS + sums.term;
        Sums::read(fragment, memory + current + term * LeftLoader::PITCH + sums.row,
                   memory + current + LeftLoader::SIZE + term * RightLoader::PITCH + sums.col);
    }
};

template <typename Shape, bool WIDE_A, bool WIDE_B>
__global__ void __launch_bounds__(Shape::Sums::THREADS, Shape::BLOCKS)
    multiply_tiles(const __grid_constant__ Job<typename Shape::Sums::Real> job) {
    using Sums = typename Shape::Sums;
    constexpr int TERMS = Shape::TERMS, STEPS = TERMS / Sums::STEP_TERMS;
    await_earlier_kernel();
    if (job.only && !job.only[blockIdx.x])
        return;
    const auto &parts = job.parts;
    const unsigned part = job.tiling.part_of(blockIdx.x);
    const TileIndex place = job.tiling.place_of(blockIdx.x);
    Ring<Shape, WIDE_A, WIDE_B> ring = {{parts, parts.a, part, place.row},
                                      {parts, parts.b, part, place.col}};
    Sums sums;
    typename Sums::Fragment fragments[2];
#pragma unroll 1
    for (int stage = 0; stage < Shape::STAGES - 1; ++stage)
        ring.fetch();
    ring.await();
    ring.read(fragments[0], sums, 0);
#pragma unroll 1
    for (int left = parts.terms_of(part); left > 0; left -= TERMS) {
        ring.fetch();
#pragma unroll
        for (int step = 0; step < STEPS; ++step) {
            if (step == STEPS - 1) { // the last step's products hide the next stage's first read
                ring.await();
                ring.current = ring.after(ring.current);
            }
            ring.read(fragments[(step + 1) % 2], sums, (step + 1) % STEPS);
            sums.add(fragments[step % 2]);
        }
    }
    __pipeline_wait_prior(0);
    sums.store(parts.c, part, int64_t(place.row) * Sums::ROWS, int64_t(place.col) * Sums::COLS);
}

template <typename Shape>
tw_status run(tw_context *context, const twi_sliced_gemm &work, const uint8_t *only) {
    using Sums = typename Shape::Sums;
    using T = typename Sums::Real;
    static void (*const KERNELS[2][2])(Job<T>) = {
        {multiply_tiles<Shape, false, false>, multiply_tiles<Shape, false, true>},
        {multiply_tiles<Shape, true, false>, multiply_tiles<Shape, true, true>}};
    const Job<T> job = {Parts<T>::of(work), Tiling::of(work, Sums::ROWS, Sums::COLS), only};
    return (only && twi_has_wgmma(context) ? launch_early<Job<T>> : launch<Job<T>>)(context, KERNELS[suits_wide_copies(job.parts.a)][suits_wide_copies(job.parts.b)],
                  {job.tiling.count, 1}, Sums::THREADS, Ring<Shape, false, false>::BYTES, job);
}

} // namespace

tw_status twi_multiply_native(tw_context *context, const twi_sliced_gemm *work, twi_tile tile,
                              const uint8_t *only) {
    static tw_status (*const RUNS[][2])(tw_context *, const twi_sliced_gemm &, const uint8_t *) = {
        {run<Shape<FloatSums<128, 128, 16, 8>, 8, 4, 2>>, run<Shape<DoubleSums<128, 128, 64, 32>, 8, 5, 1>>},
        {run<Shape<FloatSums<64, 64, 4, 8>, 16, 4, 4>>, run<Shape<DoubleSums<64, 64, 32, 32>, 8, 6, 3>>},
        {run<Shape<FloatSums<32, 32, 4, 4>, 16, 3, 12>>, run<Shape<DoubleSums<32, 32, 16, 16>, 16, 3, 6>>},
        {run<Shape<FloatSums<128, 16, 4, 4>, 32, 3, 3>>, run<Shape<DoubleSums<128, 16, 32, 16>, 16, 3, 3>>}};
    return RUNS[tile][work->product.dtype == TW_F64](context, *work, only);
}
