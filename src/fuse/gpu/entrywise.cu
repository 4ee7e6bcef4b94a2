// A GPU's passes between ordinary calls. In an entrywise step a thread takes a few entries or
// 16-byte vectors, a block apart, and starts all their loads together. Bound by memory.
#include "batched/gpu/operand.cuh"
#include "cuda/aligned_array.cuh"
#include "fuse/device.h"
#include "fuse/gpu/functions.h"
#include "fuse/gpu/report.cuh"
#include "fuse/kinds.h"

using T = Scalar;

#define DEFINE(kind, formula)                                                                      \
    [[maybe_unused]] static TWI_DEVICE T one_##kind(void *, T a, [[maybe_unused]] T b,             \
                                                    [[maybe_unused]] T c) {                        \
        return formula;                                                                            \
    }
TWI_FOR_EACH_SPECIAL_FUNCTION(DEFINE)
TWI_FOR_EACH_FUNCTION(DEFINE)

using part = T;
#define TWI_STEP(kind, a, b, c) one_##kind(to, a, b, c)
#define TWI_PART(number) T(number)
#define TWI_FORMULA static TWI_DEVICE
#include "fuse/complex_steps.h"

namespace {

constexpr int THREADS = 128;
TWI_ANYWHERE constexpr int turns_for(int width) { return width > 1 ? 2 : 4; }

// n / d = (n magic) >> shift, for any n < 2^31, where a Divisor needs n d < 2^31.
struct Axis {
    unsigned extent, magic, shift;
};

struct Pass {
    twi_entrywise job;
    Axis axes[TW_MAX_RANK];
    bool is_dense[TWI_ENTRYWISE_OPERANDS]; // and aligned
};

// The axes beyond a job's own have an extent of 1.
template <int RANK> TWI_DEVICE int64_t offset_of(const Pass &pass, int o, unsigned entry) {
    const int64_t *strides = pass.job.operands[o].strides;
    int64_t offset = 0;
#pragma unroll
    for (int axis = RANK - 1; axis > 0; --axis) {
        const Axis own = pass.axes[axis];
        const auto outer = unsigned(uint64_t(entry) * own.magic >> own.shift);
        offset += (entry - outer * own.extent) * strides[axis];
        entry = outer;
    }
    return offset + entry * strides[0];
}

// The library's functions are long, so one copy serves all entries.
__device__ __noinline__ T apply(int kind, T a, T b, T c) {
#define CASE(own, formula)                                                                         \
    case own:                                                                                      \
        return formula;
    switch (kind) {
        TWI_FOR_EACH_FUNCTION(CASE)
    default:
        return a;
    }
}

template <int RANK, int WIDTH>
TWI_DEVICE AlignedArray<T, WIDTH> load(const Pass &pass, int o, unsigned first) {
    const auto &operand = pass.job.operands[o];
    const unsigned last = pass.job.count - 1;
    if (WIDTH > 1 && pass.is_dense[o] && first + WIDTH - 1 <= last)
        return static_cast<const AlignedArray<T, WIDTH> *>(operand.data)[first / WIDTH];
    AlignedArray<T, WIDTH> x;
#pragma unroll
    for (int w = 0; w < WIDTH; ++w) {
        const int64_t offset = offset_of<RANK>(pass, o, min(first + w, last));
        x.at[w] = WIDTH == 1 && operand.is_index
                      ? T(static_cast<const int32_t *>(operand.data)[offset])
                      : static_cast<const T *>(operand.data)[offset];
    }
    return x;
}

template <int RANK, int WIDTH>
TWI_DEVICE void store(const Pass &pass, unsigned first, AlignedArray<T, WIDTH> x) {
    const auto &operand = pass.job.operands[0];
    if (WIDTH > 1 && first + WIDTH <= pass.job.count) {
        static_cast<AlignedArray<T, WIDTH> *>(operand.data)[first / WIDTH] = x;
        return;
    }
#pragma unroll
    for (int w = 0; w < WIDTH && first + w < pass.job.count; ++w) {
        const int64_t offset = WIDTH > 1 ? first + w : offset_of<RANK>(pass, 0, first);
        if (WIDTH == 1 && operand.is_index)
            static_cast<int32_t *>(operand.data)[offset] = index_from(x.at[w]);
        else
            static_cast<T *>(operand.data)[offset] = x.at[w];
    }
}

// With a WIDTH above 1 the output is dense, and no operand holds indices.
template <int RANK, int INPUTS, int WIDTH>
__global__ void __launch_bounds__(THREADS) entrywise(const __grid_constant__ Pass pass) {
    constexpr int TURNS = turns_for(WIDTH), APART = THREADS * WIDTH;
    const unsigned first = blockIdx.x * TURNS * APART + threadIdx.x * WIDTH;
    const int kind = pass.job.kind;
    AlignedArray<T, WIDTH> x[TURNS][3] = {};
#pragma unroll
    for (int e = 0; e < TURNS * INPUTS; ++e)
        x[e / INPUTS][e % INPUTS] =
            load<RANK, WIDTH>(pass, 1 + e % INPUTS, first + e / INPUTS * APART);
#pragma unroll
    for (int turn = 0; turn < TURNS; ++turn) {
#pragma unroll
        for (int w = 0; w < WIDTH; ++w) {
            T &a = x[turn][0].at[w], b = x[turn][1].at[w];
            a = kind == TW_STEP_ADD        ? a + b
                : kind == TW_STEP_SUBTRACT ? a - b
                : kind == TW_STEP_MULTIPLY ? a * b
                                           : apply(kind, a, b, x[turn][2].at[w]);
        }
        store<RANK, WIDTH>(pass, first + turn * APART, x[turn][0]);
    }
}

template <int RANK, int WIDTH> tw_status launch_ranked(tw_context *context, const Pass &pass) {
    const auto *operands = pass.job.operands;
    const auto kernel = operands[3].data   ? entrywise<RANK, 3, WIDTH>
                        : operands[2].data ? entrywise<RANK, 2, WIDTH>
                                           : entrywise<RANK, 1, WIDTH>;
    return launch(context, kernel,
                  {twi_divide_up(pass.job.count, THREADS * turns_for(WIDTH) * WIDTH), 1}, THREADS,
                  0, pass);
}

constexpr int COMPLEX_TURNS = 32 / sizeof(parts);

__device__ __noinline__ parts apply_long(int kind, parts a, parts b, bool b_is_real) {
    return complex_step(nullptr, kind, a, b, b, b_is_real);
}

template <int RANK> TWI_DEVICE T *address_of(const Pass &pass, int o, unsigned entry) {
    const auto &operand = pass.job.operands[o];
    return static_cast<T *>(operand.data) + (pass.is_dense[o] ? int64_t(entry) << operand.is_complex
                                                              : offset_of<RANK>(pass, o, entry));
}

// The same where some operand is complex. A thread takes whole entries.
template <int RANK, bool IS_LONG>
__global__ void __launch_bounds__(THREADS) complex_entrywise(const __grid_constant__ Pass pass) {
    using Pair = AlignedArray<T, 2>;
    const unsigned first = blockIdx.x * COMPLEX_TURNS * THREADS + threadIdx.x;
    const unsigned last = pass.job.count - 1;
    const auto *operands = pass.job.operands;
    Pair x[COMPLEX_TURNS][3] = {};
#pragma unroll
    for (int o = 1; o <= (IS_LONG ? 2 : 3); ++o) {
        if (!operands[o].data)
            break;
#pragma unroll
        for (int turn = 0; turn < COMPLEX_TURNS; ++turn) {
            const T *from = address_of<RANK>(pass, o, min(first + turn * THREADS, last));
            if (operands[o].is_complex)
                x[turn][o - 1] = *reinterpret_cast<const Pair *>(from);
            else
                x[turn][o - 1].at[0] = *from;
        }
    }
#pragma unroll
    for (int turn = 0; turn < COMPLEX_TURNS; ++turn) {
        if (first + turn * THREADS > last)
            return;
        const auto in = [&](int i) { return parts{x[turn][i].at[0], x[turn][i].at[1]}; };
        const parts y = IS_LONG ? apply_long(pass.job.kind, in(0), in(1), !operands[2].is_complex)
                                : complex_arithmetic(nullptr, pass.job.kind, in(0), in(1), in(2));
        T *to = address_of<RANK>(pass, 0, first + turn * THREADS);
        if (operands[0].is_complex)
            *reinterpret_cast<Pair *>(to) = {{y.re, y.im}};
        else
            *to = y.re;
    }
}

template <int RANK> tw_status launch_complex(tw_context *context, const Pass &pass) {
    return launch(context,
                  twi_is_long(pass.job.kind) ? complex_entrywise<RANK, true>
                                             : complex_entrywise<RANK, false>,
                  {twi_divide_up(pass.job.count, THREADS * COMPLEX_TURNS), 1}, THREADS, 0, pass);
}

tw_status run_entrywise(tw_context *context, const twi_entrywise *job) {
    Pass pass = {*job, {}, {}};
    for (int axis = 0; axis < TW_MAX_RANK; ++axis) {
        const uint64_t extent = axis < job->rank ? job->shape[axis] : 1;
        unsigned shift = 31;
        while (uint64_t(1) << (shift - 31) < extent)
            ++shift;
        pass.axes[axis] = {unsigned(extent), unsigned((uint64_t(1) << shift) / extent + 1), shift};
    }
    for (int o = 0; o < TWI_ENTRYWISE_OPERANDS; ++o)
        pass.is_dense[o] = twi_entrywise_step(job, o) == 1 && is_aligned_16(job->operands[o].data);
    if (twi_has_complex(job))
        return (job->rank <= 3 ? launch_complex<3> : launch_complex<TW_MAX_RANK>)(context, pass);
    constexpr int WIDE = Vec16<T>::SIZE;
    if (pass.is_dense[0] && !job->operands[1].is_index && job->rank <= 3)
        return (job->rank <= 2 ? launch_ranked<2, WIDE> : launch_ranked<3, WIDE>)(context, pass);
    return (job->rank <= 3 ? launch_ranked<3, 1> : launch_ranked<TW_MAX_RANK, 1>)(context, pass);
}

// They travel as a kernel's argument, which a graph's capture keeps, unlike the source of a copy.
struct Constants {
    static constexpr int MOST = 4000 / sizeof(T);
    T *to, values[MOST];
};

__global__ void write_constants(const __grid_constant__ Constants job) {
    job.to[threadIdx.x] = job.values[threadIdx.x];
}

tw_status store_constants(tw_context *context, void *to, const double *values, int64_t count) {
    for (int64_t first = 0; first < count; first += Constants::MOST) {
        Constants job = {static_cast<T *>(to) + first, {}};
        const int own = int(twi_min(count - first, Constants::MOST));
        for (int i = 0; i < own; ++i)
            job.values[i] = T(values[first + i]);
        TWI_TRY(launch(context, write_constants, {1, 1}, own, 0, job));
    }
    return TW_OK;
}

struct Report {
    twi_item_job items;
    int operands;
    int64_t are_complex;
};

__global__ void __launch_bounds__(THREADS) report_items(const __grid_constant__ Report job) {
    const int64_t item = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    const twi_array &checked = job.items.operands[0];
    if (item < job.items.box.count)
        report(job.items, item,
               static_cast<T *>(checked.data)[twi_item_offset(&job.items.box, &checked, item)], 1,
               job.operands, job.are_complex);
}

tw_status run_report(tw_context *context, const twi_item_job *job, int operands,
                     int64_t are_complex) {
    return launch(context, report_items, {twi_divide_up(job->box.count, THREADS), 1}, THREADS, 0,
                  Report{*job, operands, are_complex});
}

} // namespace

extern "C" const twi_fuse_device TWI_VARIANT(twi_fuse) = {run_entrywise, store_constants,
                                                          run_report, twi_launch_fused};
