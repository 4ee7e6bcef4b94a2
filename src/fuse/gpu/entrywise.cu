// A GPU's passes between ordinary calls. In an entrywise step a thread takes a few entries, a block
// apart, and starts all their loads together. Bound by memory.
#include "batched/gpu/operand.cuh"
#include "fuse/device.h"
#include "fuse/gpu/functions.h"
#include "fuse/gpu/report.cuh"

namespace {

using T = Scalar;
constexpr int THREADS = 256, PER_THREAD = 4;

// n / d = (n magic) >> shift, for any n < 2^31, where a Divisor needs n d < 2^31.
struct Axis {
    unsigned extent, magic, shift;
};

struct Pass {
    twi_entrywise job;
    Axis axes[TW_MAX_RANK];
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

template <int RANK, int INPUTS>
__global__ void __launch_bounds__(THREADS) entrywise(const __grid_constant__ Pass pass) {
    const twi_entrywise &job = pass.job;
    const unsigned first = blockIdx.x * THREADS * PER_THREAD + threadIdx.x, count = job.count;
    T x[PER_THREAD][3] = {};
#pragma unroll
    for (int e = 0; e < PER_THREAD * INPUTS; ++e) {
        const int q = e / INPUTS, o = 1 + e % INPUTS;
        const int64_t offset = offset_of<RANK>(pass, o, min(first + q * THREADS, count - 1));
        x[q][o - 1] = INPUTS == 1 && job.operands[o].is_index
                          ? T(static_cast<const int32_t *>(job.operands[o].data)[offset])
                          : static_cast<const T *>(job.operands[o].data)[offset];
    }
#pragma unroll
    for (int q = 0; q < PER_THREAD; ++q) {
        const T a = x[q][0], b = x[q][1];
        const T value = job.kind == TW_STEP_ADD        ? a + b
                        : job.kind == TW_STEP_SUBTRACT ? a - b
                        : job.kind == TW_STEP_MULTIPLY ? a * b
                                                       : apply(job.kind, a, b, x[q][2]);
        if (first + q * THREADS >= count)
            return;
        const int64_t offset = offset_of<RANK>(pass, 0, first + q * THREADS);
        if (INPUTS == 1 && job.operands[0].is_index)
            static_cast<int32_t *>(job.operands[0].data)[offset] = index_from(value);
        else
            static_cast<T *>(job.operands[0].data)[offset] = value;
    }
}

template <int RANK> tw_status launch_ranked(tw_context *context, const Pass &pass) {
    const auto *operands = pass.job.operands;
    return launch(context,
                  operands[3].data   ? entrywise<RANK, 3>
                  : operands[2].data ? entrywise<RANK, 2>
                                     : entrywise<RANK, 1>,
                  {twi_divide_up(pass.job.count, THREADS * PER_THREAD), 1}, THREADS, 0, pass);
}

tw_status run_entrywise(tw_context *context, const twi_entrywise *job) {
    Pass pass = {*job, {}};
    for (int axis = 0; axis < TW_MAX_RANK; ++axis) {
        const uint64_t extent = axis < job->rank ? job->shape[axis] : 1;
        unsigned shift = 31;
        while (uint64_t(1) << (shift - 31) < extent)
            ++shift;
        pass.axes[axis] = {unsigned(extent), unsigned((uint64_t(1) << shift) / extent + 1), shift};
    }
    return job->rank == 1   ? launch_ranked<1>(context, pass)
           : job->rank == 2 ? launch_ranked<2>(context, pass)
           : job->rank == 3 ? launch_ranked<3>(context, pass)
                            : launch_ranked<TW_MAX_RANK>(context, pass);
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
};

__global__ void __launch_bounds__(THREADS) report_items(const __grid_constant__ Report job) {
    const int64_t item = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    const twi_array &checked = job.items.operands[0];
    if (item < job.items.box.count)
        report(job.items, item,
               static_cast<T *>(checked.data)[twi_item_offset(&job.items.box, &checked, item)], 1,
               job.operands);
}

tw_status run_report(tw_context *context, const twi_item_job *job, int operands) {
    return launch(context, report_items, {twi_divide_up(job->box.count, THREADS), 1}, THREADS, 0,
                  Report{*job, operands});
}

} // namespace

extern "C" const twi_fuse_device TWI_VARIANT(twi_fuse) = {run_entrywise, store_constants,
                                                          run_report, twi_launch_fused};
