// LAPACK's pivots from permutations, and back. A thread converts one matrix's indices, in shared
// memory unless they are very many, and the block copies them in and out. Bound by memory.
#include "batched/gpu/operand.cuh"

using twi_pivot = Scalar;
#include "batched/lu/swaps.h"

namespace {

constexpr int THREADS = 128;
constexpr int SHARED_BYTES = 32 << 10;

struct Job {
    twi_run run;
    int group; // the matrices of a block
    Divisor n;
};

__global__ void convert_staged(const __grid_constant__ Job job) {
    const twi_run &run = job.run;
    const int64_t first = int64_t(blockIdx.x) * job.group;
    const int count = matrices_from(run, first, job.group), own = int(threadIdx.x);
    const int n = job.n.value, pitch = n | 1; // odd, so that threads use different banks
    int32_t *const given = shared_memory<int32_t>(), *const converted = given + job.group * pitch;
    const bool is_given = run.aux[TWI_GIVEN].data;
    for (int at = own; is_given && at < count * n; at += THREADS) {
        const int m = job.n.divide(at), k = at - m * n;
        copy_async(given + m * pitch + k, twi_permutation_at(&run.aux[TWI_GIVEN], first + m) + k);
    }
    await_copies();
    __syncthreads();
    if (own < count)
        report(run, first + own,
               twi_convert_pivots(&run, first + own, is_given ? given + own * pitch : nullptr,
                                  converted + own * pitch));
    __syncthreads();
    for (int at = own; at < count * n; at += THREADS) {
        const int m = job.n.divide(at), k = at - m * n;
        twi_permutation_at(&run.aux[TWI_CONVERTED], first + m)[k] = converted[m * pitch + k];
    }
}

__global__ void convert_in_place(const __grid_constant__ twi_run run) {
    const int64_t m = blockIdx.x;
    const twi_operand &given = run.aux[TWI_GIVEN];
    report(run, m,
           twi_convert_pivots(&run, m, given.data ? twi_permutation_at(&given, m) : nullptr,
                              twi_permutation_at(&run.aux[TWI_CONVERTED], m)));
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    const int64_t bytes = 2 * (run->n | 1) * int64_t(sizeof(int32_t));
    const int group = int(twi_min(SHARED_BYTES / bytes, THREADS));
    if (group == 0)
        return launch(context, convert_in_place, {run->count, 1}, 1, 0, *run);
    return launch(context, convert_staged, {twi_divide_up(run->count, group), 1}, THREADS,
                  group * bytes, Job{*run, group, Divisor::of(run->n)});
}

} // namespace

TWI_DEFINE_KERNEL(twi_lu_swaps) = {run_kernel};
