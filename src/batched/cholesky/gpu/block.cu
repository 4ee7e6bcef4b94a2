// Cholesky for large sizes. A group of warps owns a matrix and keeps its triangle in a tile in
// shared memory. Bound by instruction issue and reads of shared memory, and then by the latency of
// the diagonal blocks. Other groups hide that in part, but above n = 128 few of them fit.
#include "batched/cholesky/gpu/tile_columns.cuh"
#include "batched/cholesky/gpu/tile_factor.cuh"
#include "batched/gpu/large.h"

namespace {

constexpr int MOST_WARPS = 8;

// A block is one group, except on interleaved batches: there a sector holds the same entry of
// several matrices, so a block takes as many of those as fit, in smaller groups. Both counts are
// powers of two.
struct Job {
    twi_run run;
    int log_groups, log_warps;
    int size, group_elements;
};

// C is the number of right-hand sides that a warp solves at once, or 0 to store the factor. A group
// past the end works on junk, and keeps nothing. The launch bound holds floats to 80 registers,
// with which shared memory fills before the register file.
template <typename T, int C>
__global__ void __launch_bounds__(MOST_WARPS *WARP, sizeof(T) == 4 ? 3 : 2)
    cholesky_block(const __grid_constant__ Job job) {
    using Storage = Tile<T>;
    const twi_run &run = job.run;
    T *const memory = shared_memory<T>();
    const auto tile_of = [&](int group) {
        return Storage{memory + group * job.group_elements, job.size, job.size - int(run.n)};
    };
    const int warp = warp_index(), warps = 1 << job.log_warps;
    const WarpGroup group = {int(warp + blockIdx.x) & (warps - 1), warps, int(threadIdx.x % WARP)};
    const int64_t first = int64_t(blockIdx.x) << job.log_groups,
                  m = first + (warp >> job.log_warps);
    const Storage tile = tile_of(warp >> job.log_warps);
    const int served = threadIdx.x & ((1 << job.log_groups) - 1);
    const bool exists = m < run.count, serves = first + served < run.count;

    if (!is_interleaved(run.a)) {
        if (exists)
            tile.load(run.a, m, group);
    } else if (serves) {
        tile_of(served).load_interleaved(run.a, first + served, threadIdx.x >> job.log_groups,
                                         group.threads());
    }
    tile.clear_padding(group);
    if constexpr (C > 0)
        if (exists)
            TileColumns<Storage, C>{run, m, tile, group}.load_first();
    await_copies();
    __syncthreads();

    if (C > 0 && twi_has_factors(&run))
        prepare_factor(tile, group);
    else
        TileFactor<T>{tile, group.lane}.factor(group);
    const int status = tile.status();
    if (exists && group.thread() == 0)
        report(run, m, status);

    if constexpr (C == 0) {
        if (status != 0)
            tile.fill_with_nan(group);
        if (group.thread() == 0)
            tile.filler() = status != 0 ? not_a_number<T>() : T(0);
        __syncthreads();
        if (!is_interleaved(run.out)) {
            if (exists)
                tile.store(run.out, m, group);
        } else if (serves) {
            tile_of(served).store_interleaved(run.out, first + served,
                                              threadIdx.x >> job.log_groups, group.threads());
        }
    } else if (exists) {
        TileColumns<Storage, C>{run, m, tile, group}.solve(status != 0);
    }
}

// Few warps waste less at barriers, but as shared memory holds fewer matrices each needs more.
int log_warps_for(int64_t n) {
    return n <= (sizeof(Scalar) == 4   ? 88
                 : sizeof(Scalar) == 8 ? 72
                                       : 48)
               ? 0
           : n <= 112 ? 1
           : n <= 160 ? 2
                      : 3;
}

template <typename T> tw_status launch_for(tw_context *context, const twi_run &run) {
    static void (*const KERNELS[])(Job) = {cholesky_block<T, 0>, cholesky_block<T, 1>,
                                           cholesky_block<T, COLUMNS_AT_ONCE>};
    const bool interleaved =
        is_interleaved(run.a) || (!twi_solves(&run) && is_interleaved(run.out));
    const int log_warps = int(twi_max(log_warps_for(run.n) - interleaved, 0)),
              warps = 1 << log_warps;
    Job job = {run, 0, log_warps, tile_size_for(run.n), int(group_elements(run.n, run.k, warps))};
    const size_t bytes = sizeof(T) * job.group_elements;
    while (interleaved && 2 * warps << job.log_groups <= MOST_WARPS &&
           2 * bytes << job.log_groups <= size_t(context->gpu.shared_bytes))
        ++job.log_groups;
    return launch(context, KERNELS[columns_class(run, warps)],
                  grid_for(context, run, 1 << job.log_groups, COLUMNS_AT_ONCE * warps),
                  WARP * warps << job.log_groups, bytes << job.log_groups, job);
}

bool supports_size(const tw_context *context, int64_t n) {
    return n <= TWI_LARGEST_TRIANGLE || !twi_is_large(context, n);
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    return launch_for<Scalar>(context, *run);
}

} // namespace

TWI_DEFINE_KERNEL(twi_cholesky_block) = {run_kernel, supports_size};
