// Copies an f64 or c128 operand to shared memory, TILE_K of k to a stage, for any strides. It keeps
// the order of the two axes, so that an aligned operand moves in 16-byte vectors whether it is
// stored by rows or by columns. What is past an end is zero.
#ifndef TW_GEMM_GPU_F64_TO_SHARED_CUH
#define TW_GEMM_GPU_F64_TO_SHARED_CUH

#include "cuda/copy_or_zero.cuh"
#include "gemm/gpu/operands.cuh"

template <int LINES, int TILE_K, int THREADS, bool ALONG_K, int VECTOR_SIZE, typename T = double>
class F64Loader {
    // The padding spreads 4 entries of each of 4 lines, or 2 complex ones, over all banks.
    static constexpr int INNER = ALONG_K ? TILE_K : LINES, OUTER = ALONG_K ? LINES : TILE_K,
                         PITCH = INNER + (is_complex<T> ? 1 : 4);
    // The block copies INNER_LANES vectors along the inner axis at a time, in OUTER_LANES places.
    static constexpr int INNER_LANES = INNER % (16 * VECTOR_SIZE) ? 8 : 16,
                         OUTER_LANES = THREADS / INNER_LANES;
    static_assert(INNER % (INNER_LANES * VECTOR_SIZE) == 0);

    const Lines<T> &lines;
    const T *from;
    unsigned offset;
    int k_left, lines_left;

  public:
    static constexpr int STAGE_K = TILE_K, SIZE = OUTER * PITCH, LINE_STRIDE = ALONG_K ? PITCH : 1,
                         K_STRIDE = ALONG_K ? 1 : PITCH;

    TWI_DEVICE F64Loader(const Parts<T> &parts, const Lines<T> &lines, unsigned part, int tile)
        : lines(lines) {
        const int inner = int(threadIdx.x % INNER_LANES) * VECTOR_SIZE,
                  outer = int(threadIdx.x / INNER_LANES);
        const int line = ALONG_K ? outer : inner, kk = ALONG_K ? inner : outer;
        from = parts.line_of(lines, part, int64_t(tile) * LINES + line) + kk * lines.k_stride;
        offset = (outer * PITCH + inner) * sizeof(T);
        k_left = parts.k_of(part) - kk;
        lines_left = int(min(lines.count - int64_t(tile) * LINES, int64_t(LINES))) - line;
    }

    TWI_DEVICE void load(unsigned stage) {
        const int inner_left = ALONG_K ? k_left : lines_left,
                  outer_left = ALONG_K ? lines_left : k_left;
        const int64_t inner_stride = VECTOR_SIZE > 1 ? 1
                                     : ALONG_K       ? lines.k_stride
                                                     : lines.line_stride,
                      outer_stride = ALONG_K ? lines.line_stride : lines.k_stride;
        const T *entry = from;
#pragma unroll
        for (int outer = 0; outer < OUTER; outer += OUTER_LANES) {
            if (outer + OUTER_LANES > OUTER && outer + int(threadIdx.x / INNER_LANES) >= OUTER)
                break;
#pragma unroll
            for (int inner = 0; inner < INNER; inner += INNER_LANES * VECTOR_SIZE)
                copy_or_zero<VECTOR_SIZE * sizeof(T)>(
                    stage + offset + (outer * PITCH + inner) * sizeof(T),
                    entry + inner * inner_stride, outer < outer_left && inner < inner_left);
            entry = stepped(entry, OUTER_LANES * outer_stride);
        }
        from = stepped(from, TILE_K * lines.k_stride);
        k_left -= TILE_K;
    }
};

#endif
