// One tile of C = alpha A B + beta C in the operands' own precision. It is held in the threads'
// registers, and the operands pass through a multistage pipeline in shared memory.
#ifndef TW_GEMM_GPU_NATIVE_TILE_CUH
#define TW_GEMM_GPU_NATIVE_TILE_CUH

#include <limits.h>
#include <type_traits>

#include "gemm/gpu/epilogue.cuh"

template <int THREADS> TWI_DEVICE void await_first_threads() {
    asm volatile("bar.sync 0, %0;" : : "n"(THREADS) : "memory");
}

// Only the block's first Accumulators::THREADS threads take part. Each reads a Fragment, its share
// of one step along k, at its own `row`, `col` and `kk` of a stage, and adds the product.
// `for_vectors` calls visit(down, across, entries), counting from `row` and `first_col`.
template <typename OwnAccumulators, typename LeftLoader, typename RightLoader, int STAGES>
class NativeTile {
  public:
    using Accumulators = OwnAccumulators;
    using T = typename Accumulators::Value;

  private:
    using Epilogue = EpilogueTile<T, Accumulators::ROWS, Accumulators::COLS, Accumulators::DEPTH,
                                  Accumulators::THREADS>;
    using Fragment = typename Accumulators::Fragment;
    static constexpr int TILE_K = LeftLoader::STAGE_K, STAGE = LeftLoader::SIZE + RightLoader::SIZE;

    const Parts<T> &parts;
    unsigned part;
    TileIndex place;
    LeftLoader left;
    RightLoader right;
    Accumulators sums;
    T *const memory = shared_memory<T>();
    int filled = 0, current = 0;

    TWI_DEVICE static int after(int stage) {
        return stage == (STAGES - 1) * STAGE ? 0 : stage + STAGE;
    }

    TWI_DEVICE void load() {
        const auto stage = unsigned(__cvta_generic_to_shared(memory + filled));
        left.load(stage);
        right.load(stage + LeftLoader::SIZE * sizeof(T));
        __pipeline_commit();
        filled = after(filled);
    }

    template <int PENDING = STAGES - 2> TWI_DEVICE static void await() {
        __pipeline_wait_prior(PENDING);
        await_first_threads<Accumulators::THREADS>();
    }

    TWI_DEVICE void read(Fragment &fragment, int step) const {
        const int kk = step * Accumulators::STEP_K + sums.kk;
        const T *const a = memory + current, *const b = a + LeftLoader::SIZE;
        Accumulators::template read<LeftLoader, RightLoader>(
            fragment, a + kk * LeftLoader::K_STRIDE + sums.row * LeftLoader::LINE_STRIDE,
            b + kk * RightLoader::K_STRIDE + sums.col * RightLoader::LINE_STRIDE);
    }

    // The first fragment has been read already, and so is the next stage's on return.
    TWI_DEVICE void multiply_stage(Fragment (&fragments)[2]) {
        constexpr int STEPS = TILE_K / Accumulators::STEP_K;
        static_assert(STEPS % 2 == 0);
        load();
#pragma unroll
        for (int step = 0; step < STEPS; ++step) {
            if (step == STEPS - 1) {
                await();
                current = after(current);
            }
            read(fragments[(step + 1) % 2], (step + 1) % STEPS);
            sums.add(fragments[step % 2]);
        }
    }

    TWI_ANYWHERE static bool needs_epilogue_tile(const Result<T> &c) {
        return Accumulators::DEPTH > 1 || !c.is_vectorized;
    }

    TWI_DEVICE void store() const {
        using Vector = AlignedArray<T, Accumulators::VECTOR_SIZE>;
        const Result<T> &c = parts.c;
        const int64_t top = int64_t(place.row) * Accumulators::ROWS,
                      left = int64_t(place.col) * Accumulators::COLS;
        const int rows = int(min(c.rows - top, int64_t(Accumulators::ROWS))),
                  cols = int(min(c.cols - left, int64_t(Accumulators::COLS)));
        T *const corner = c.at(part, top, left);
        if (needs_epilogue_tile(c)) {
            await<0>();
            T *const own =
                memory + sums.layer * Epilogue::LAYER + sums.row * Epilogue::PITCH + sums.first_col;
            sums.for_vectors([&](int down, int across, Vector vector) {
                *reinterpret_cast<Vector *>(own + down * Epilogue::PITCH + across) = vector;
            });
            await_first_threads<Accumulators::THREADS>();
            Epilogue{memory}.store(c, corner, rows, cols);
            return;
        }
        T *const own = corner + sums.row * c.row_stride + sums.first_col;
        if (rows == Accumulators::ROWS && cols == Accumulators::COLS &&
            c.beta == 0) // the same, without branches
            sums.for_vectors([&](int down, int across, Vector vector) {
                c.finish(own + down * c.row_stride + across, vector, false);
            });
        else
            sums.for_vectors([&](int down, int across, Vector vector) {
                if (down < rows - sums.row && across < cols - sums.first_col)
                    c.finish(own + down * c.row_stride + across, vector);
            });
        __pipeline_wait_prior(0);
    }

  public:
    static constexpr int RING_BYTES = STAGES * STAGE * sizeof(T),
                         MOST_BYTES = RING_BYTES > Epilogue::BYTES ? RING_BYTES : Epilogue::BYTES;

    // No more than is needed, since scalar copies go through what is left of the L1 cache.
    static int shared_bytes(const Result<T> &c) {
        return needs_epilogue_tile(c) ? MOST_BYTES : RING_BYTES;
    }

    TWI_DEVICE NativeTile(const Parts<T> &parts, const Tiling &tiling, unsigned tile)
        : parts(parts), part(tiling.part_of(tile)), place(tiling.place_of(tile)),
          left(parts, parts.a, part, place.row), right(parts, parts.b, part, place.col) {
        if constexpr (std::is_same_v<T, Complex<double>>)
            sums.sign_of_a = parts.conjugates_a ? INT_MIN : 0;
    }

    TWI_DEVICE void multiply() {
        Fragment fragments[2];
#pragma unroll 1
        for (int stage = 0; stage < STAGES - 1; ++stage)
            load();
        await();
        read(fragments[0], 0);
        for (int k = parts.k_of(part); k > 0;) {
            int rest = 0;
            if constexpr (Accumulators::SUMS_IN_CHUNKS)
                rest = max(k - Accumulators::CHUNK_K, 0);
#pragma unroll 1
            for (; k > rest; k -= TILE_K)
                multiply_stage(fragments);
            if constexpr (Accumulators::SUMS_IN_CHUNKS)
                sums.end_chunk();
        }
        store();
    }
};

#endif
