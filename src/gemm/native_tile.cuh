// One tile of C in the operands' own precision. It is held in the threads' registers, and the
// operands pass through a ring of stages in shared memory.
#ifndef TW_GEMM_NATIVE_TILE_CUH
#define TW_GEMM_NATIVE_TILE_CUH

#include "gemm/line_loader.cuh"
#include "gemm/native_sums.cuh"

template <int THREADS> TWI_DEVICE void await_first_threads() {
    asm volatile("bar.sync 0, %0;" : : "n"(THREADS) : "memory");
}

template <typename OwnSums, int STAGE_TERMS, int RING_STAGES> struct Shape {
    using Sums = OwnSums;
    static constexpr int TERMS = STAGE_TERMS, STAGES = RING_STAGES;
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
        await_first_threads<Sums::THREADS>();
    }

    TWI_DEVICE void read(typename Sums::Fragment &fragment, const Sums &sums, int step) const {
        const int term = step * Sums::STEP_TERMS + sums.term;
        Sums::read(fragment, memory + current + term * LeftLoader::PITCH + sums.row,
                   memory + current + LeftLoader::SIZE + term * RightLoader::PITCH + sums.col);
    }

    // The first fragment has been read already, and so is the next stage's on return.
    TWI_DEVICE void multiply_stage(Sums &sums, typename Sums::Fragment (&fragments)[2]) {
        constexpr int STEPS = TERMS / Sums::STEP_TERMS;
        fetch();
#pragma unroll
        for (int step = 0; step < STEPS; ++step) {
            if (step == STEPS - 1) {
                await();
                current = after(current);
            }
            read(fragments[(step + 1) % 2], sums, (step + 1) % STEPS);
            sums.add(fragments[step % 2]);
        }
    }
};

// Call with the block's first Sums::THREADS threads.
template <typename Shape, bool WIDE_A, bool WIDE_B, typename T>
TWI_DEVICE void multiply_natively(const Parts<T> &parts, const Tiling &tiling, unsigned tile) {
    using Sums = typename Shape::Sums;
    constexpr int TERMS = Shape::TERMS;
    const unsigned part = tiling.part_of(tile);
    const TileIndex place = tiling.place_of(tile);
    Ring<Shape, WIDE_A, WIDE_B> ring = {{parts, parts.a, part, place.row},
                                        {parts, parts.b, part, place.col}};
    Sums sums;
    typename Sums::Fragment fragments[2];
#pragma unroll 1
    for (int stage = 0; stage < Shape::STAGES - 1; ++stage)
        ring.fetch();
    ring.await();
    ring.read(fragments[0], sums, 0);
    for (int left = parts.terms_of(part); left > 0;) {
        int rest = 0;
        if constexpr (Sums::HAS_ROUNDS)
            rest = max(left - Sums::ROUND_TERMS, 0);
#pragma unroll 1
        for (; left > rest; left -= TERMS)
            ring.multiply_stage(sums, fragments);
        if constexpr (Sums::HAS_ROUNDS)
            sums.end_round();
    }
    __pipeline_wait_prior(0);
    sums.store(parts.c, part, int64_t(place.row) * Sums::ROWS, int64_t(place.col) * Sums::COLS);
}

#endif
