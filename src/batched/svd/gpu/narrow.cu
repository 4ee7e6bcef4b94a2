// SVDs of rectangles with up to 16 columns. 8 to 32 lanes own a matrix, in shared memory, and share
// out its columns for reflectors. Only n rows of U meet rotations, so the QR steps are made in
// registers. Bound by the latency of shared memory.
#include "batched/orthogonal/gpu/iteration.cuh"
#include "batched/orthogonal/gpu/job.cuh"
#include "batched/svd/algorithm.h"

namespace {

constexpr int WIDEST = 16, SIDE_LANES = sizeof(element) == 16 ? 8 : 4;

struct NarrowJob : TileJob {
    int lanes, parts;
};

// Lanes after those of the two sides repeat their work. Returns whether a block remains.
TWI_DEVICE bool diagonalize(thread_group group, const NarrowJob &job, number *memory) {
    const storage &s = job.arrays;
    const int n = s.a.cols;
    const SharedArrays shared = {s, memory, group.thread / SIDE_LANES % 2, group.thread == 0};
    Rows<WIDEST, SIDE_LANES> q;
    q.lane = group.thread % SIDE_LANES;
    if (!twi_has_vectors(&job.run))
        return iterate<false>(q, shared);
    const tile vectors = tile_of(memory, shared.side ? s.v : s.u);
    const auto fits = [&](int i, int j) { return i < n && j < n; };
    q.fill([&](int i, int j) { return fits(i, j) ? vectors.data[j * vectors.pitch + i] : 0; });
    const bool remains = iterate<true>(q, shared);
    if (group.thread < 2 * SIDE_LANES)
        q.store(vectors, fits);
    return remains;
}

__global__ void __launch_bounds__(WARP) svd_narrow(const __grid_constant__ NarrowJob job) {
    const thread_group group = group_in_warp(job.lanes, job.parts);
    const int count = WARP / job.lanes;
    const int64_t first = int64_t(blockIdx.x) * count;
    number *memory = shared_memory<number>(),
           *own = memory + threadIdx.x / job.lanes * int(job.stride);
    load_tiles<true>(job, group, memory, first, count);
    const scaling scaled = reduce(group, &job.run, &job.arrays, own);
    const bool remains = diagonalize(group, job, own);
    const number status = conclude(group, &job.run, &job.arrays, own, scaled, remains);
    store_tiles<true>(job, group, memory, first, count, int(status));
}

bool supports_size(const tw_context *, int64_t n) { return n <= WIDEST; }

bool supports_operation(const twi_run *run) {
    return (run->m >= 2 * run->n || run->flags & TWI_FULL) &&
           bytes_of(job_of(run)) <= MOST_WARP_BYTES;
}

tw_status run_kernel(tw_context *context, const twi_run *run, void *) {
    NarrowJob job = {job_of(run), 2 * SIDE_LANES, 1};
    while (job.lanes < WARP && WARP / job.lanes * bytes_of(job) > 2 * BYTES_PER_WARP)
        job.lanes *= 2;
    while (2 * job.parts * job.arrays.u.cols <= job.lanes)
        job.parts *= 2;
    const int count = WARP / job.lanes;
    return launch(context, svd_narrow, {twi_divide_up(run->count, count), 1}, WARP,
                  size_t(count * bytes_of(job)), job);
}

} // namespace

TWI_DEFINE_KERNEL(twi_svd_narrow) = {run_kernel, supports_size, supports_operation, suits_a_warp};
