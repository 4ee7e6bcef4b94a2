// y = A x. A lane takes one row of every few blocks in a tile, whatever block rows they are in, and
// leaves its product with x in shared memory, where the block rows are summed. Memory bounds it.
#include "sparse/gpu/spmm_ranges.cuh"

namespace {

// Past the first-level cache, which is then left to x.
template <typename T> TWI_DEVICE T load_once(const T *global) {
    T value;
    if constexpr (sizeof(T) == 4)
        asm volatile("ld.global.nc.L1::no_allocate.b32 %0, [%1];"
                     : "=r"(reinterpret_cast<unsigned &>(value))
                     : "l"(global));
    else
        asm volatile("ld.global.nc.L1::no_allocate.f64 %0, [%1];" : "=d"(value) : "l"(global));
    return value;
}

template <typename T, int M, bool TRANSPOSED> struct Streamed {
    using In = T;
    using Line = Packet<T, M>;
    static constexpr int BYTES = M * sizeof(T),
                         STEP = WARP / M; // blocks that the warp takes at once
    static constexpr int STEPS = BYTES <= 12   ? 8
                                 : BYTES <= 16 ? 6
                                 : BYTES <= 24 ? 4
                                 : BYTES <= 40 ? 3
                                               : 2;
    static constexpr int TILE = STEPS * STEP, LOG_WIDTH = M > 4 ? 3 : M > 2 ? 2 : M - 1;
    static constexpr int MOST_PER_MEMBER = 24, RESIDENT = STEPS * BYTES <= 32 ? 10 : 8;

    struct Shared {
        Line x[M > 1 ? TILE + 1 : 1];
        Sum<T> products[TILE * M];
    };

    const SpmmJob &job;
    Shared &shared;
    int i;        // the row of the blocks that this lane sums
    int block, k; // those that it loads in a step
    Sum<T> sum = {};

    static TWI_DEVICE int size(const SpmmJob &) { return M; }
    static TWI_DEVICE int log_width(const SpmmJob &) { return LOG_WIDTH; }

    // Enough groups that a tile's rows are summed at once.
    static TWI_DEVICE int log_members(float mean) {
        return max(5 - LOG_WIDTH - log_from(__fdividef(TILE, mean + 0.01F) + 1.5F), 0);
    }

    static TWI_DEVICE Shared &own_memory() {
        __shared__ Shared memory[SPMM_WARPS];
        return memory[warp_index()];
    }

    TWI_DEVICE Streamed(const SpmmJob &job, int64_t output, int lane)
        : job(job), shared(own_memory()), i(int(output)), block(lane / M), k(lane % M) {}

    // The bases are pinned, or the compiler would work them out again for each conditional load.
    TWI_DEVICE void load_lines(int64_t first, int count, int lane, int *cols, Line *lines) const {
        const int32_t *indices = stepped(job.a.indices, first + block);
        const T *values = stepped(static_cast<const T *>(job.a.values),
                                  TRANSPOSED ? k : first * M * M + lane * M);
        const uint32_t *positions = TRANSPOSED ? stepped(job.positions, first + block) : nullptr;
        unsigned places[STEPS];
        count = block < STEP ? count - block : 0;
#pragma unroll
        for (int step = 0; step < STEPS; ++step) {
            cols[step] = int(places[step] = 0);
            if (step * STEP >= count)
                continue;
            cols[step] = load_once(indices + step * STEP);
            if constexpr (TRANSPOSED)
                places[step] = load_once(positions + step * STEP);
            else if constexpr (M == 1)
                lines[step].at[0] = load_once(values + step * STEP);
            else
                lines[step] = Line::read_only(values + step * STEP * M * M);
        }
#pragma unroll
        for (int at = 0; at < STEPS * M && TRANSPOSED; ++at)
            lines[at / M].at[at % M] =
                __ldg(values + uint64_t(places[at / M]) * (M * M) + at % M * M);
    }

    TWI_DEVICE void load(int64_t first, int count, int lane) {
        if (count == 0)
            return;
        const int width = int(job.x.rows), padded = width / M, inner = width - padded * M;
        const int stride = int(job.x.row_stride) * M * int(sizeof(T)),
                  last_col = max(padded - (k >= inner), 0);
        const auto *x = reinterpret_cast<const char *>(entry_of<T>(job.x, min(k, width - 1), 0));
        int cols[STEPS], most = 0;
        Line lines[STEPS] = {};
        T entries[STEPS];
        load_lines(first, count, lane, cols, lines);
#pragma unroll
        for (int step = 0; step < STEPS; ++step) {
            entries[step] = __ldg(reinterpret_cast<const T *>(
                strided_by(x, stride, M > 1 ? min(cols[step], last_col) : cols[step])));
            most = max(most, cols[step]);
        }
        if (M > 1 && most == padded) { // the padding takes no part
#pragma unroll
            for (int step = 0; step < STEPS; ++step) {
                const int kept = cols[step] == padded ? inner : M;
                entries[step] = k < kept ? entries[step] : 0;
#pragma unroll
                for (int j = 1; j < M; ++j)
                    lines[step].at[j] = j < kept ? lines[step].at[j] : 0;
            }
        }
        __syncwarp();
        if constexpr (M > 1) {
#pragma unroll
            for (int step = 0; step < STEPS; ++step)
                if (block < STEP)
                    reinterpret_cast<T *>(shared.x)[lane + step * STEP * M] = entries[step];
            __syncwarp();
        }
#pragma unroll
        for (int step = 0; step < STEPS; ++step) {
            Line right;
            Sum<T> product = {};
            if constexpr (M == 1)
                right.at[0] = entries[step];
            else
                right = shared.x[block + step * STEP];
#pragma unroll
            for (int j = 0; j < M; ++j)
                product.add(lines[step].at[j], right.at[j]);
            if (block < STEP)
                shared.products[lane + step * STEP * M] = product;
        }
        __syncwarp();
    }

    TWI_DEVICE void add(int first, int end, int step) {
        constexpr int AT_ONCE = 4, PITCH = M * sizeof(Sum<T>);
        const auto base = unsigned(__cvta_generic_to_shared(shared.products + min(i, M - 1)));
        unsigned at = base + first * PITCH, stop = base + end * PITCH, stride = step * PITCH;
        asm("" : "+r"(at), "+r"(stop), "+r"(stride));
#pragma unroll 1
        while (at < stop) {
            Sum<T> terms[AT_ONCE] = {};
#pragma unroll
            for (int u = 0; u < AT_ONCE; ++u, at += stride)
                if (at < stop)
                    terms[u] = *static_cast<const Sum<T> *>(__cvta_shared_to_generic(at));
            sum.value += (terms[0].value + terms[1].value) + (terms[2].value + terms[3].value);
        }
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
