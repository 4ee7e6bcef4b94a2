// Copies of a large matrix's parts to shared memory, by a block of TILE_THREADS. A part has TILE
// lines, which are rows of a left operand or columns of a right one, and runs along k. In shared
// memory, entry k of line i is at k * TILE_PITCH + i.
#ifndef TW_BATCHED_GPU_TILE_LOADERS_CUH
#define TW_BATCHED_GPU_TILE_LOADERS_CUH

#include "batched/gpu/large.h"
#include "batched/gpu/operand.cuh"
#include "cuda/copy_or_zero.cuh"

constexpr int TILE = TWI_TILE, TILE_THREADS = 4 * WARP, STAGE_K = 16;
constexpr int TILE_PITCH = TILE + 4, TILE_ENTRIES = TILE * TILE_PITCH;
constexpr int TWO_TILES_BYTES = 2 * TILE_ENTRIES * sizeof(Scalar);

TWI_DEVICE unsigned shared_address_of(const Scalar *place) {
    return unsigned(__cvta_generic_to_shared(place));
}

// A thread's first entry. Neighbouring threads take neighbours along k, or else across the lines.
struct TilePlace {
    static constexpr int K_STEP = 8, LINE_STEP = TILE_THREADS / K_STEP;
    int k, line;

    TWI_DEVICE explicit TilePlace(bool along_k)
        : k(along_k ? threadIdx.x % K_STEP : threadIdx.x / LINE_STEP),
          line(along_k ? threadIdx.x / K_STEP : threadIdx.x % LINE_STEP) {}

    // Calls visit(k, line) on the thread's entries of a whole tile.
    template <typename Visit> TWI_DEVICE void for_each(Visit visit) const {
#pragma unroll 2
        for (int own = k; own < TILE; own += K_STEP)
#pragma unroll
            for (int across = 0; across < TILE; across += LINE_STEP)
                visit(own, line + across);
    }
};

// For any strides. What is past `lines` or `depth` is zero.
class StridedLoader {
    const Scalar *from;
    int64_t line_stride, k_stride;
    int offset, lines_left, k_left;

  public:
    TWI_DEVICE StridedLoader(const Scalar *first, int64_t line_stride, int64_t k_stride, int lines,
                             int depth = INT_MAX)
        : line_stride(line_stride), k_stride(k_stride) {
        const TilePlace own(llabs(k_stride) < llabs(line_stride));
        from = first + own.line * line_stride + own.k * k_stride;
        offset = own.k * TILE_PITCH + own.line;
        lines_left = lines - own.line, k_left = depth - own.k;
    }

    // Starts the copy of the next STAGE_K of k.
    TWI_DEVICE void load(Scalar *stage) {
        const unsigned first = shared_address_of(stage + offset);
#pragma unroll
        for (int k = 0; k < STAGE_K; k += TilePlace::K_STEP) {
            const int present = k < k_left ? lines_left : 0;
            const Scalar *entry = from;
#pragma unroll
            for (int line = 0; line < TILE; line += TilePlace::LINE_STEP) {
                copy_or_zero<sizeof(Scalar)>(first + (k * TILE_PITCH + line) * sizeof(Scalar),
                                             entry, line < present);
                entry = stepped(entry, TilePlace::LINE_STEP * line_stride);
            }
            from = stepped(from, TilePlace::K_STEP * k_stride);
        }
        k_left -= STAGE_K;
    }
};

// For whole lines that are neighbours in aligned workspace. It reads past the L1 cache, so they may
// be another block's results.
class VectorLoader {
    static constexpr int WIDTH = Vec16<Scalar>::SIZE, ALONG = TILE / WIDTH,
                         K_STEP = TILE_THREADS / ALONG;
    const Scalar *from;
    int64_t k_stride;

  public:
    TWI_DEVICE VectorLoader(const Scalar *first, int64_t k_stride)
        : from(first + int(threadIdx.x / ALONG) * k_stride + threadIdx.x % ALONG * WIDTH),
          k_stride(k_stride) {}

    TWI_DEVICE void load(Scalar *stage) {
        const unsigned first = shared_address_of(stage + threadIdx.x / ALONG * TILE_PITCH +
                                                 threadIdx.x % ALONG * WIDTH);
#pragma unroll
        for (int k = 0; k < STAGE_K; k += K_STEP) {
            copy_or_zero<16>(first + k * TILE_PITCH * sizeof(Scalar), from, true);
            from = stepped(from, K_STEP * k_stride);
        }
    }
};

// Starts the copy of the next TILE of k.
template <typename Loader> TWI_DEVICE void load_tile(Scalar *tile, Loader &&loader) {
#pragma unroll 1
    for (int k = 0; k < TILE; k += STAGE_K)
        loader.load(tile + k * TILE_PITCH);
}

#endif
