// C -= A B for one tile of a large matrix. C is in the registers of a block, with the accumulators
// of the dense products, and A and B pass through a pipeline in TWO_TILES_BYTES of shared memory.
// Each entry takes its multiply-adds in the order of k.
#ifndef TW_BATCHED_GPU_TILE_PRODUCT_CUH
#define TW_BATCHED_GPU_TILE_PRODUCT_CUH

#include <type_traits>

#include "batched/gpu/tile_loaders.cuh"
#include "cuda/f64_accumulators.cuh"
#include "cuda/fma_accumulators.cuh"

constexpr int RESIDENT_TILES = sizeof(Scalar) == 4 ? 5 : 3;

class TileProduct {
#if TWI_COMPLEX
    using Accumulators = FmaAccumulators<Scalar, TILE, TILE, TILE / 8, TILE / 16>;
#elif TWI_BITS == 32
    using Accumulators = FmaAccumulators<float, TILE, TILE, 8, 4>;
#else
    using Accumulators = F64Accumulators<TILE, TILE, 32, 32, 8>;
#endif
    using Vector = AlignedArray<Scalar, Accumulators::VECTOR_SIZE>;
    static_assert(Accumulators::THREADS == TILE_THREADS);
    static constexpr int STAGES = TILE / STAGE_K, STAGE = STAGE_K * TILE_PITCH;
    struct Layout {
        static constexpr int LINE_STRIDE = 1, K_STRIDE = TILE_PITCH;
    };

    Accumulators sums;
    Scalar *const memory;

    template <bool CONJUGATES> TWI_DEVICE void subtract_stage(const Scalar *a) {
        const Scalar *const b = a + TILE_ENTRIES;
#pragma unroll is_complex < Scalar> ? 4 : STAGE_K
        for (int k = 0; k < STAGE_K; k += Accumulators::STEP_K) {
            Accumulators::Fragment fragment;
            const int at = (k + sums.kk) * TILE_PITCH;
            Accumulators::read<Layout, Layout>(fragment, a + at + sums.row, b + at + sums.col);
#if TWI_COMPLEX
            sums.subtract<CONJUGATES>(fragment);
#else
            for (Scalar &entry :
                 reinterpret_cast<Scalar(&)[sizeof fragment.b / TWI_SCALAR_BYTES]>(fragment.b))
                entry = -entry;
            sums.add(fragment);
#endif
        }
    }

    // Calls visit(place, sums) on the thread's vectors of a matrix by rows, within its bounds.
    template <typename Visit>
    TWI_DEVICE void for_vectors(Scalar *c, int64_t pitch, int rows, int cols, Visit visit) {
        Scalar *const own = c + sums.row * pitch + sums.first_col;
        sums.change_vectors([&](int down, int across, Vector &vector) {
            if (down < rows - sums.row && across < cols - sums.first_col)
                visit(*reinterpret_cast<Vector *>(own + down * pitch + across), vector);
        });
    }

  public:
    TWI_DEVICE explicit TileProduct(Scalar *memory) : memory(memory) {}

    TWI_DEVICE void load(Scalar *c, int64_t pitch, int rows = TILE, int cols = TILE) {
        for_vectors(c, pitch, rows, cols, [](Vector &place, Vector &own) { own = place; });
    }

    TWI_DEVICE void store(Scalar *c, int64_t pitch, int rows = TILE, int cols = TILE) {
        for_vectors(c, pitch, rows, cols, [](Vector &place, Vector &own) { place = own; });
    }

    TWI_DEVICE void add(Scalar *c, int64_t pitch, int rows, int cols = TILE) {
        for_vectors(c, pitch, rows, cols, [](Vector place, Vector &own) {
#pragma unroll
            for (int e = 0; e < Accumulators::VECTOR_SIZE; ++e)
                own.at[e] += place.at[e];
        });
    }

    TWI_DEVICE void clear() {
        sums.change_vectors([](int, int, Vector &own) { own = {}; });
    }

    // `depth` is a multiple of STAGE_K. The shared memory must be free, and is so again on return.
    // With CONJUGATES, A stands for its conjugate.
    template <bool CONJUGATES = false, typename Left>
    TWI_DEVICE void subtract(Left a, VectorLoader b, int depth) {
        const int count = depth / STAGE_K;
#pragma unroll 1
        for (int stage = 1 - STAGES; stage < count; ++stage) {
            if (stage >= 0) {
                __pipeline_wait_prior(STAGES - 2);
                __syncthreads();
            }
            const unsigned ahead = stage + STAGES - 1;
            if (ahead < count) {
                a.load(memory + ahead % STAGES * STAGE);
                b.load(memory + ahead % STAGES * STAGE + TILE_ENTRIES);
            }
            __pipeline_commit();
            if (stage >= 0)
                subtract_stage<CONJUGATES>(memory + unsigned(stage) % STAGES * STAGE);
        }
        __syncthreads();
    }
};

#endif
