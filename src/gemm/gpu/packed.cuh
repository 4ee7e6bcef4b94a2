// The packed operands of f16x3 emulation, and its epilogue with the accuracy guard.
//
// Each line is scaled by a power of four, which puts its largest magnitude in [2^13, 2^15). Then A
// = Ah + Al / 2^11 in f16, B likewise, and A B ~ Ah Bh + (Al Bh + Ah Bl) / 2^11, without Al Bl.
//
// A packed tile is 64 lines by 64 of k: 8 groups of 8 lines, each of 16 core matrices (8 lines by
// 16 bytes), first 8 of highs and then 8 of lows. For TF32 all hold rounded, unscaled entries.
#ifndef TW_GEMM_GPU_PACKED_CUH
#define TW_GEMM_GPU_PACKED_CUH

#include "cuda/fma_accumulators.cuh"
#include "gemm/gpu/f32_to_shared.cuh"
#include "gemm/gpu/native_tile.cuh"

constexpr int PACKED_LINES = 64, CORE_MATRIX_BYTES = 128, GROUP_BYTES = 16 * CORE_MATRIX_BYTES,
              LOWS_OFFSET = GROUP_BYTES / 2, PACKED_BYTES = 8 * GROUP_BYTES;
constexpr int ROUND_BYTES = LOWS_OFFSET / 2; // of core matrices, between promotions of the sums
constexpr float LOW_SCALE = 2048;

struct alignas(8) LineScale {
    float root;      // the square root of what undoes the scaling
    float threshold; // a scaled sum this large hides what the line's tiny entries lost
};

// The packed tiles of one operand, by part, then by lines, then along k.
struct PackedOperand {
    uint8_t *data;
    LineScale *scales;
    int64_t lines; // in each part, padded to whole tiles
    int steps;     // packed tiles along k

    TWI_DEVICE uint8_t *tile_of(unsigned part, int64_t line) const {
        return data + (part * lines + line) / PACKED_LINES * steps * PACKED_BYTES;
    }
};

struct PackedJob {
    Parts<float> parts;
    PackedOperand a, b;
    Tiling tiling;
    uint8_t *refused;   // a byte for each tile
    bool falls_back;    // on native arithmetic, for the refused ones
    float largest_root; // of a row's times a column's, with which no partial sum overflows
};

// The submatrix of C that starts at a thread's first entry. It is stored in pairs.
struct Corner {
    static constexpr int SIZE = 2;

    const Result<float> &c;
    float *first;
    int rows, cols;
    bool is_vectorized;

    TWI_DEVICE Corner(const Result<float> &c, int64_t part, int64_t row, int64_t col)
        : c(c), first(c.at(part, row, col)), rows(int(min(c.rows - row, int64_t(INT32_MAX)))),
          cols(int(min(c.cols - col, int64_t(INT32_MAX)))),
          is_vectorized(c.col_stride == 1 && c.row_stride % SIZE == 0 && c.cols % SIZE == 0 &&
                        uintptr_t(first) % sizeof(AlignedArray<float, SIZE>) == 0) {}

    TWI_DEVICE void store(int row, int col, AlignedArray<float, SIZE> sums) const {
        if (row >= rows || col >= cols)
            return;
        float *const line = first + row * c.row_stride;
        if (is_vectorized)
            return c.finish(line + col, sums);
#pragma unroll
        for (int i = 0; i < SIZE; ++i)
            if (col + i < cols)
                c.finish(line + (col + i) * c.col_stride, sums.at[i]);
    }
};

// A thread's entries of a tile, of which each warp has 16 rows, in the tensor cores' own order.
// Those cores truncate as they add, so Ah Bh is promoted to `sums` after every 32 of k. After 64,
// small products that follow a large one would have lost over 16 rounding errors.
template <int SIDE, bool F16X3> struct TileAccumulators {
    float sums[SIDE / 2] = {}, corrections[SIDE / 2] = {};

    // Adds the corrections and undoes the scaling. Returns whether any entry fails the guard.
    TWI_DEVICE bool unscale(const PackedJob &job, unsigned part, int64_t row, int64_t col) {
        const LineScale *rows = job.a.scales + part * job.a.lines + row,
                        *cols = job.b.scales + part * job.b.lines + col;
        const LineScale lefts[] = {rows[0], rows[8]};
        bool is_sure = true;
#pragma unroll
        for (int j = 0; j < SIDE / 8; ++j) {
            const Vec16<LineScale> rights = vec16(cols + j * 8);
#pragma unroll
            for (int at = 0; at < 4; ++at) {
                const LineScale left = lefts[at / 2], right = rights.at[at % 2];
                const float sum = fmaf(corrections[j * 4 + at], 1 / LOW_SCALE, sums[j * 4 + at]),
                            root = left.root * right.root;
                is_sure &=
                    fabsf(sum) >= left.threshold + right.threshold && root <= job.largest_root;
                sums[j * 4 + at] = sum * root * root;
            }
        }
        return !is_sure;
    }

    // Call with the block's first 2 * SIDE threads. Returns whether the tile is still to be done.
    TWI_DEVICE bool finish(const PackedJob &job, unsigned tile) {
        const unsigned part = job.tiling.part_of(tile), thread = threadIdx.x;
        const TileIndex place = job.tiling.place_of(tile);
        const int64_t row = int64_t(place.row) * SIDE + thread / WARP * 16 + thread % WARP / 4,
                      col = int64_t(place.col) * SIDE + thread % 4 * 2;
        if constexpr (F16X3) {
            const bool is_refused = any_of_first<2 * SIDE>(unscale(job, part, row, col));
            if (thread == 0)
                job.refused[tile] = is_refused;
            if (is_refused)
                return job.falls_back;
        }
        const Corner corner(job.parts.c, part, row, col);
#pragma unroll
        for (int at = 0; at < SIDE / 2; at += 2)
            corner.store(at % 4 * 4, at / 4 * 8, {{sums[at], sums[at + 1]}});
        return false;
    }

    template <int THREADS> TWI_DEVICE static bool any_of_first(bool condition) {
        int any;
        asm volatile("{\n"
                     ".reg .pred holds;\n"
                     "setp.ne.b32 holds, %1, 0;\n"
                     "barrier.red.or.pred holds, 1, %2, holds;\n"
                     "selp.b32 %0, 1, 0, holds;\n"
                     "}"
                     : "=r"(any)
                     : "r"(int(condition)), "n"(THREADS));
        return any;
    }
};

// Redoes a refused tile natively, on the same threads, once their shared memory is free.
template <int SIDE> TWI_DEVICE void fall_back(const PackedJob &job, unsigned tile) {
    using Loader = F32Loader<SIDE, 16, 2 * SIDE, false>;
    using Tile = NativeTile<FmaAccumulators<float, SIDE, SIDE, 8, SIDE / 16>, Loader, Loader, 3>;
    await_first_threads<2 * SIDE>();
    if (job.refused[tile])
        Tile(job.parts, job.tiling, tile).multiply();
}

tw_status twi_pack_operands(tw_context *context, const PackedJob &job, bool is_f16x3);
tw_status twi_multiply_packed_wgmma(tw_context *context, const PackedJob &job, int side,
                                    bool is_f16x3);
tw_status twi_multiply_packed_mma(tw_context *context, const PackedJob &job, bool is_f16x3);

#endif
