// Eigenvalues and SVDs of middling size. Some lanes of a warp own a matrix, with a set of them for
// each side that a step rotates, and keep its rows and then those of the vectors in registers.
// Reflectors, d and e pass through shared memory. Bound by the latency of dependent instructions,
// since the registers hold only two warps for each scheduler.
#ifndef TW_BATCHED_ORTHOGONAL_GPU_REGISTERS_CUH
#define TW_BATCHED_ORTHOGONAL_GPU_REGISTERS_CUH

#include "batched/orthogonal/gpu/iteration.cuh"
#include "batched/orthogonal/gpu/job.cuh"

// The warps of a block are independent, but start together. That lets them share the instruction
// cache, but makes them wait for memory at the same time, so a family chooses its number of WARPS.
constexpr int MOST_WARPS = 8;

template <typename Family, int FIRST, int N, int LANES>
TWI_DEVICE void reduce_from(Rows<N, LANES> &a, const SharedArrays &shared) {
    constexpr int NEXT = FIRST + (LANES < 16 ? LANES : 16);
    Family::template reduce<FIRST>(a, shared, min(NEXT, shared.s.a.cols));
    if constexpr (NEXT < N)
        reduce_from<Family, NEXT>(a, shared);
}

template <typename Family, int N, int LANES>
__global__ void __launch_bounds__(MOST_WARPS *WARP)
    decompose_in_registers(const __grid_constant__ TileJob job) {
    constexpr int G = LANES * Family::SIDES;
    const storage &s = job.arrays;
    const thread_group group = group_in_warp(G, 1);
    const int warp = warp_index();
    const int64_t first = (int64_t(blockIdx.x) * (blockDim.x / WARP) + warp) * (WARP / G);
    if (first >= job.run.count)
        return;
    number *memory = shared_memory<number>() + warp * (WARP / G) * int(job.stride);
    load_tiles<true>(job, group, memory, first, WARP / G);

    const SharedArrays shared = {s, memory + threadIdx.x % WARP / G * int(job.stride),
                                 group.thread / LANES, group.thread == 0};
    Rows<N, LANES> rows;
    rows.lane = group.thread % LANES;
    Family::load(rows, shared);
    const scaling scaled = rows.normalize();
    reduce_from<Family, 0>(rows, shared);
    __syncwarp();
    bool remains;
    if (twi_has_vectors(&job.run)) {
        const tile vectors = tile_of(shared.memory, shared.side ? s.v : s.u);
        rows.fill([](int i, int j) { return element(i == j); });
        Family::form_product(rows, shared, vectors);
        remains = iterate<true>(rows, shared);
        rows.store(vectors, [](int, int) { return true; });
    } else {
        remains = iterate<false>(rows, shared);
    }
    const number status = conclude(group, &job.run, &s, shared.memory, scaled, remains);
    store_tiles<true>(job, group, memory, first, WARP / G, int(status));
}

// A size class, and the lanes for each side.
template <int N, int LANES> struct SizeClass {};

template <typename Family, typename... Classes> struct RegistersKernel;

template <typename Family, int... N, int... LANES>
struct RegistersKernel<Family, SizeClass<N, LANES>...> {
    static bool supports_size(const tw_context *, int64_t n) { return ((n <= N) || ...); }

    // The left vectors must take A's place.
    static bool supports_operation(const twi_run *run) {
        return supports_size(nullptr, run->m) &&
               (run->m == run->n || (run->m < 2 * run->n && !(run->flags & TWI_FULL)));
    }

    // Lanes repeat each other's steps, and without vectors to rotate that is all they do.
    static bool is_preferred(const tw_context *, const twi_run *run) {
        return twi_has_vectors(run) || run->m <= Family::LARGEST_FOR_VALUES;
    }

    // The arrays have room for the whole class.
    template <int SIZE, int SHARERS>
    static tw_status start(tw_context *context, const twi_run *run) {
        const storage exact = storage_for(run, int(run->m), int(run->n));
        TileJob job = job_for(*run, storage_for(run, SIZE, SIZE));
        for (region storage::*r : {&storage::a, &storage::u, &storage::v, &storage::values,
                                   &storage::left, &storage::right})
            (job.arrays.*r).rows = (exact.*r).rows, (job.arrays.*r).cols = (exact.*r).cols;
        constexpr int COUNT = WARP / (SHARERS * Family::SIDES);
        const int64_t bytes = COUNT * bytes_of(job), all = twi_divide_up(run->count, COUNT);
        const int64_t warps = twi_min(twi_min(context->gpu.shared_bytes / bytes, Family::WARPS),
                                      twi_divide_up(all, context->gpu.multiprocessors));
        return launch(context, decompose_in_registers<Family, SIZE, SHARERS>,
                      {twi_divide_up(all, warps), 1}, int(warps * WARP), size_t(warps * bytes),
                      job);
    }

    static tw_status run(tw_context *context, const twi_run *run, void *) {
        tw_status status = TW_OK;
        (void)((run->m <= N && (status = start<N, LANES>(context, run), true)) || ...);
        return status;
    }

    static constexpr twi_kernel KERNEL = {run, supports_size, supports_operation, is_preferred};
};

#endif
