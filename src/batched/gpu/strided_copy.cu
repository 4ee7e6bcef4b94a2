// A copy of any strides. Neighbouring threads take neighbours in the destination, in the widest
// words that the strides allow. Bound by memory.
#include "batched/strided_copy.h"
#include "cuda/kernel.cuh"

namespace {

constexpr int THREADS = 256, IN_FLIGHT = 4;

struct Job {
    twi_strided_copy copy;
    unsigned count;
    uint64_t reciprocals[TW_MAX_RANK]; // 2^64 / extent, rounded up: exact on 32-bit dividends
};

template <typename Word>
__global__ void __launch_bounds__(THREADS) copy_strided(const __grid_constant__ Job job) {
    const twi_strided_copy &copy = job.copy;
    const unsigned first = blockIdx.x * IN_FLIGHT * THREADS + threadIdx.x;
    unsigned rest[IN_FLIGHT];
    int64_t to[IN_FLIGHT] = {}, from[IN_FLIGHT] = {};
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i)
        rest[i] = min(first + i * THREADS, job.count - 1);
    for (int axis = 0; axis < copy.rank; ++axis)
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; ++i) {
            const twi_copy_axis &own = copy.axes[axis];
            const unsigned outer =
                own.extent > 1 ? unsigned(__umul64hi(rest[i], job.reciprocals[axis])) : rest[i];
            const unsigned index = rest[i] - outer * unsigned(own.extent);
            to[i] += index * own.to_stride;
            from[i] += index * own.from_stride;
            rest[i] = outer;
        }
    Word words[IN_FLIGHT];
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i)
        words[i] = static_cast<const Word *>(copy.from)[from[i]];
#pragma unroll
    for (int i = 0; i < IN_FLIGHT; ++i)
        if (first + i * THREADS < job.count)
            static_cast<Word *>(copy.to)[to[i]] = words[i];
}

// Makes each pair of neighbours one element, if they are aligned so in both arrays.
bool widen(twi_strided_copy &copy) {
    twi_copy_axis *const inner = copy.axes, *const end = inner + copy.rank;
    int64_t odd =
        inner->extent | int64_t((uintptr_t(copy.to) | uintptr_t(copy.from)) / copy.element_bytes);
    for (const twi_copy_axis *axis = inner + 1; axis < end; ++axis)
        odd |= axis->to_stride | axis->from_stride;
    if (odd & 1 || inner->to_stride != 1 || inner->from_stride != 1)
        return false;
    inner->extent /= 2;
    for (twi_copy_axis *axis = inner + 1; axis < end; ++axis)
        axis->to_stride /= 2, axis->from_stride /= 2;
    copy.element_bytes *= 2;
    return true;
}

} // namespace

tw_status twi_copy_strided_on_gpu(tw_context *context, twi_strided_copy copy) {
    while (copy.element_bytes < 16 && widen(copy)) {
    }
    Job job = {copy, 1};
    for (int axis = 0; axis < copy.rank; ++axis) {
        job.count *= unsigned(copy.axes[axis].extent);
        job.reciprocals[axis] = UINT64_MAX / copy.axes[axis].extent + 1;
    }
    return launch(context,
                  copy.element_bytes == 4   ? copy_strided<uint32_t>
                  : copy.element_bytes == 8 ? copy_strided<uint64_t>
                                            : copy_strided<uint4>,
                  {twi_divide_up(job.count, IN_FLIGHT * THREADS), 1}, THREADS, 0, job);
}
