// Copies an f32 or c64 operand to shared memory, TILE_K of k to a stage, for any strides. There,
// entry kk of line i is at kk * PITCH + i. What is past an end is zero.
#ifndef TW_GEMM_GPU_F32_TO_SHARED_CUH
#define TW_GEMM_GPU_F32_TO_SHARED_CUH

#include "cuda/copy_or_zero.cuh"
#include "gemm/gpu/operands.cuh"

// IS_VECTORIZED says that the operand comes in aligned 16-byte vectors along m or n.
template <int LINES, int TILE_K, int THREADS, bool IS_VECTORIZED, typename T = float>
class F32Loader {
    // The block copies K_LANES entries of each of LINE_LANES * VECTOR_SIZE lines at a time.
    static constexpr int VECTOR_SIZE = IS_VECTORIZED ? Vec16<T>::SIZE : 1,
                         LINE_LANES = IS_VECTORIZED ? LINES / VECTOR_SIZE : THREADS / 8,
                         K_LANES = THREADS / LINE_LANES;
    static_assert(TILE_K % K_LANES == 0 && LINES % (LINE_LANES * VECTOR_SIZE) == 0);

    const Lines<T> &lines;
    const T *from;
    unsigned offset;
    int k_left, lines_left;

  public:
    // The padding spreads 8 entries of each of 4 lines, or 2 complex ones, over all banks.
    static constexpr int STAGE_K = TILE_K, PITCH = LINES + Vec16<T>::SIZE, SIZE = PITCH * TILE_K,
                         LINE_STRIDE = 1, K_STRIDE = PITCH;

    TWI_DEVICE F32Loader(const Parts<T> &parts, const Lines<T> &lines, unsigned part, int tile)
        : lines(lines) {
        const bool along_k = !IS_VECTORIZED && lines.runs_along_k();
        const int thread = int(threadIdx.x), kk = along_k ? thread % K_LANES : thread / LINE_LANES,
                  line = (along_k ? thread / K_LANES : thread % LINE_LANES) * VECTOR_SIZE;
        from = parts.line_of(lines, part, int64_t(tile) * LINES + line) + kk * lines.k_stride;
        offset = (kk * PITCH + line) * sizeof(T);
        k_left = parts.k_of(part) - kk;
        lines_left = int(min(lines.count - int64_t(tile) * LINES, int64_t(LINES))) - line;
    }

    TWI_DEVICE void load(unsigned stage) {
#pragma unroll
        for (int kk = 0; kk < TILE_K; kk += K_LANES) {
            const int present = kk < k_left ? lines_left : 0;
            const T *entry = from;
#pragma unroll
            for (int line = 0; line < LINES; line += LINE_LANES * VECTOR_SIZE) {
                copy_or_zero<VECTOR_SIZE * sizeof(T)>(
                    stage + offset + (kk * PITCH + line) * sizeof(T), entry, line < present);
                entry = stepped(entry, LINE_LANES * lines.line_stride);
            }
            from = stepped(from, K_LANES * lines.k_stride);
        }
        k_left -= TILE_K;
    }
};

#endif
