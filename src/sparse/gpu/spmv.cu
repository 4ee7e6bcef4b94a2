// y = A x. A lane takes every 32nd row of the blocks in a tile, whatever block rows they are in,
// and leaves its product with x in shared memory, where the block rows are summed. Memory bounds
// it.
#include "sparse/gpu/spmm_ranges.cuh"

namespace {

template <typename T, int M, bool TRANSPOSED> struct Streamed {
    using In = T;
    static constexpr int BYTES = M * sizeof(T);
    static constexpr int LINES = M == 1        ? 8
                                 : BYTES <= 12 ? 6
                                 : BYTES <= 24 ? 4
                                 : BYTES <= 40 ? 3
                                               : 2;
    static constexpr int TILE = LINES * WARP / M, PER_MEMBER = 6, MOST_PER_MEMBER = 24;
    static constexpr int RESIDENT = LINES * BYTES <= 32 ? 10 : 8;

    struct Shared {
        Packet<T, M> x[M > 1 ? TILE + 1 : 1];
        Sum<T>
            products[LINES * (WARP + 1)]; // with gaps, so that rows of any length miss each other
    };

    const SpmmJob &job;
    Shared &shared;
    int i; // the row of the blocks that this lane sums
    Sum<T> sum = {};

    static TWI_DEVICE int size(const SpmmJob &) { return M; }
    static TWI_DEVICE int log_width(const SpmmJob &) { return M > 4 ? 3 : M > 2 ? 2 : M - 1; }

    static TWI_DEVICE Shared &own_memory() {
        __shared__ Shared memory[SPMM_WARPS];
        return memory[warp_index()];
    }

    TWI_DEVICE Streamed(const SpmmJob &job, int64_t output)
        : job(job), shared(own_memory()), i(int(output)) {}

    TWI_DEVICE Packet<T, M> line_of(int64_t first, int line) const {
        const T *values = static_cast<const T *>(job.a.values);
        Packet<T, M> own;
        if constexpr (TRANSPOSED) {
            values += int64_t(__ldg(job.positions + first + line / M)) * M * M + line % M;
#pragma unroll
            for (int k = 0; k < M; ++k)
                own.at[k] = __ldg(values + k * M);
        } else if constexpr (M == 1) {
            own.at[0] = __ldcs(values + first + line);
        } else {
            own = Packet<T, M>::read_only(values + first * M * M + line * M);
        }
        return own;
    }

    TWI_DEVICE void prefetch(int64_t first, int64_t last, int lane) const {
        constexpr int LINE = 128;
        const int count = int(min(last - first, int64_t(TILE)));
        if (lane * LINE < count * 4)
            prefetch_line(job.a.indices + first + lane * (LINE / 4));
        if (TRANSPOSED && lane * LINE < count * 4)
            prefetch_line(job.positions + first + lane * (LINE / 4));
        if (!TRANSPOSED && lane * LINE < count * M * BYTES)
            prefetch_line(static_cast<const char *>(job.a.values) + first * M * BYTES +
                          lane * LINE);
    }

    TWI_DEVICE void load(int64_t first, int count, int64_t last, int lane) {
        if (count == 0)
            return;
        int cols[LINES];
        Packet<T, M> lines[LINES];
        T x[LINES];
        // Spare lanes repeat the last line, so that no load is conditional.
        const auto line = [&](int step) {
            return min(unsigned(step * WARP + lane), unsigned(count * M - 1));
        };
#pragma unroll
        for (int step = 0; step < LINES; ++step)
            cols[step] = __ldcs(job.a.indices + first + line(step) / M) * M;
#pragma unroll
        for (int step = 0; step < LINES; ++step)
            lines[step] = line_of(first, int(line(step)));
        if (job.knob & 1)
            prefetch(first + count, last, lane);
        const int width = int(job.x.rows);
#pragma unroll
        for (int step = 0; step < LINES; ++step) {
            const int k = M == 1 ? 0 : min(int(line(step) % M), width - 1 - cols[step]);
            x[step] = __ldg(entry_of<T>(job.x, cols[step] + k, 0));
        }
        __syncwarp();
        if constexpr (M > 1) {
#pragma unroll
            for (int step = 0; step < LINES; ++step)
                reinterpret_cast<T *>(shared.x)[step * WARP + lane] = x[step];
            __syncwarp();
        }
#pragma unroll
        for (int step = 0; step < LINES; ++step) {
            Sum<T> product = {};
            if constexpr (M == 1) {
                product.add(lines[step].at[0], x[step]);
            } else {
                const Packet<T, M> right = shared.x[line(step) / M];
#pragma unroll
                for (int k = 0; k < M; ++k)
                    if (k < width - cols[step]) // the padding takes no part
                        product.add(lines[step].at[k], right.at[k]);
            }
            shared.products[step * (WARP + 1) + lane] = product;
        }
        __syncwarp();
    }

    TWI_DEVICE void add(int first, int end, int step) {
#pragma unroll 2
        for (unsigned line = first * M + min(i, M - 1); int(line) < end * M; line += step * M)
            sum.value += shared.products[line + line / WARP].value;
    }

    template <typename Change> TWI_DEVICE void each(Change change) { change(sum); }

    TWI_DEVICE void store(int64_t top) const {
        if (i < M)
            store_sum(job.y, top + i, 0, sum);
    }

    TWI_DEVICE void carry(Sum<T> *to) const {
        if (i < M)
            to[i] = sum;
    }
};

template <typename T, int M> SpmmKernel kernel_for(bool is_transposed) {
    return {is_transposed ? multiply_row_ranges<Streamed<T, M, true>>
                          : multiply_row_ranges<Streamed<T, M, false>>,
            1, Streamed<T, M, false>::TILE};
}

template <typename T, int... SIZES> SpmmKernel kernel_among(int m, bool is_transposed) {
    SpmmKernel found = {};
    ((found = m == SIZES ? kernel_for<T, SIZES>(is_transposed) : found), ...);
    return found;
}

} // namespace

SpmmKernel twi_spmv_kernel(tw_dtype dtype, int block_size, bool is_transposed) {
    return (dtype == TW_U16 ? kernel_among<uint16_t, 4, 8>
            : dtype == TW_F32
                ? kernel_among<float, 1, 2, 3, 4, 5, 6, 7, 8>
                : kernel_among<double, 1, 2, 3, 4, 5, 6, 7, 8>)(block_size, is_transposed);
}
