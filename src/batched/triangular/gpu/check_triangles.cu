// The statuses of large triangular systems, from their diagonals and permutations. A block owns a
// matrix. Bound by the latency of memory.
#include "batched/gpu/operand.cuh"
#include "batched/info.h"
#include "batched/triangular/gpu/large_substitution.h"
#include "cuda/dependent_launch.cuh"
#include "tilework_device.cuh"

namespace {

constexpr int THREADS = 512, ZEROED_BY_A_BLOCK = 4 * THREADS * sizeof(uint64_t);

// `seen` has a bit for each index.
TWI_DEVICE bool is_permutation(const twi_operand &given, int n, unsigned *seen) {
    if (!given.data)
        return true;
    for (int word = threadIdx.x; word * 32 < n; word += THREADS)
        seen[word] = 0;
    __syncthreads();
    bool is_valid = true;
    for (int i = threadIdx.x; i < n; i += THREADS) {
        const unsigned item = matrix_of<int32_t>(given, blockIdx.x)[i], bit = 1U << item % 32;
        is_valid = is_valid && item < unsigned(n) && !(atomicOr(seen + item / 32, bit) & bit);
    }
    return __syncthreads_and(is_valid);
}

TWI_DEVICE int first_unusable_pivot(const twi_operand &t, twi_division division, int n) {
    __shared__ int first;
    if (threadIdx.x == 0)
        first = n;
    __syncthreads();
#pragma unroll 4
    for (int i = threadIdx.x; i < n && division != TWI_UNIT_DIAGONAL; i += THREADS) {
        const Scalar pivot = matrix_of<Scalar>(t, blockIdx.x)[i * (t.row_stride + t.col_stride)];
        if (division == TWI_BY_DIVISION ? !tw::detail::is_usable_pivot(pivot) : !(abs1(pivot) > 0))
            atomicMin(&first, i);
    }
    __syncthreads();
    return first < n ? first + 1 : 0;
}

__global__ void __launch_bounds__(THREADS)
    check_triangles(const __grid_constant__ twi_triangles_check job) {
    const twi_triangles &t = job.triangles;
    auto *const seen = shared_memory<unsigned>();
    await_earlier_kernel();
    for (int64_t word = int64_t(blockIdx.x) * THREADS + threadIdx.x; word * 8 < job.zeroed_bytes;
         word += int64_t(gridDim.x) * THREADS)
        static_cast<uint64_t *>(job.zeroed)[word] = 0;
    if (blockIdx.x >= job.matrices)
        return;
    const bool in_lower = t.of_lower != TWI_UNIT_DIAGONAL;
    int status = t.statuses.data ? *matrix_of<int32_t>(t.statuses, blockIdx.x)
                                 : first_unusable_pivot(in_lower ? t.lower : t.upper,
                                                        in_lower ? t.of_lower : t.of_upper, job.n);
    if (!is_permutation(t.rows, job.n, seen) || !is_permutation(t.cols, job.n, seen))
        status = TWI_BAD_PERMUTATION;
    job.statuses[blockIdx.x] = status;
    for (int64_t system = blockIdx.x + int64_t(threadIdx.x) * job.matrices; system < job.systems;
         system += int64_t(THREADS) * job.matrices)
        if (job.info.data)
            *matrix_of<int32_t>(job.info, system) = status;
}

} // namespace

tw_status TWI_VARIANT(twi_check_triangles)(tw_context *context, const twi_triangles_check *check) {
    const int64_t blocks = twi_max(check->matrices, check->zeroed_bytes / ZEROED_BY_A_BLOCK);
    const bool permutes = check->triangles.rows.data || check->triangles.cols.data;
    return launch_dependent(context, check_triangles, {blocks, 1}, THREADS,
                            permutes ? twi_round_up(check->n, 32) / 8 : 0, *check);
}
