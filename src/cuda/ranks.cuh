// Searches of one sorted array for every number in a range, as between indptr and row indices.
#ifndef TW_CUDA_RANKS_CUH
#define TW_CUDA_RANKS_CUH

#include "cuda/grid_stride.cuh"

// The first index in [0, count) that is not `before`, or `count`. Each half of a warp makes its own
// search, and probes 16 places at a time. Call with the whole warp.
template <typename Before> TWI_DEVICE unsigned search_by_halves(unsigned count, Before before) {
    constexpr int PROBES = WARP / 2;
    const unsigned probe = threadIdx.x % PROBES + 1, half = 0xffffU << (threadIdx.x & PROBES);
    unsigned first = 0;
    while (__any_sync(ALL_LANES, count > 0)) {
        const unsigned step = count / PROBES + 1, at = probe * step - 1;
        const unsigned skipped =
            __popc(__ballot_sync(ALL_LANES, at < count && before(first + at)) & half) * step;
        first += skipped;
        count = min(step - 1, count - skipped);
    }
    return first;
}

// A warp takes a run of numbers. It finds the ranks of its two ends, and its lanes bisect between
// them, in the cache.
template <typename T, typename Job> struct RankSearch {
    static constexpr int PER_LANE = 8, RUN = PER_LANE * WARP;
    const T *sorted;
    int64_t count, numbers;
    Job job;

    TWI_DEVICE void operator()(int64_t item) const {
        const int64_t start = item / WARP * RUN, first = start + item % WARP;
        const int64_t bound = item % WARP < WARP / 2 ? start : min(start + RUN, numbers) - 1;
        const int64_t rank =
            search_by_halves(count, [&](int64_t at) { return int64_t(sorted[at]) <= bound; });
        const int64_t least = __shfl_sync(ALL_LANES, rank, 0);
        const T *within = sorted + least - 1;
        unsigned ranks[PER_LANE] = {};
        for (int64_t span = __shfl_sync(ALL_LANES, rank, WARP - 1) - least + 1; span > 1;
             span -= span / 2) {
            const auto half = unsigned(span / 2);
#pragma unroll
            for (int i = 0; i < PER_LANE; ++i)
                ranks[i] +=
                    int64_t(__ldg(within + (ranks[i] + half))) <= first + i * WARP ? half : 0;
        }
#pragma unroll
        for (int i = 0; i < PER_LANE; ++i)
            if (first + i * WARP < numbers)
                job(least + ranks[i], first + i * WARP);
    }
};

// Calls job(rank, number) for each number from 0, whose rank counts the values that are no larger.
// There are fewer than 2^32 values. If they are not sorted, a rank is still at most `count`.
template <typename T, typename Job>
tw_status for_each_rank(tw_context *context, const T *sorted, int64_t count, int64_t numbers,
                        Job job) {
    using Search = RankSearch<T, Job>;
    return for_each_item(context, twi_divide_up(numbers, Search::RUN) * WARP,
                         Search{sorted, count, numbers, job});
}

// Calls job(row, position) for each entry of compressed rows, however uneven they are.
template <typename Job>
tw_status for_each_entry(tw_context *context, const int64_t *indptr, int64_t rows, int64_t entries,
                         Job job) {
    return for_each_rank(context, indptr + 1, twi_max(rows - 1, 0), entries, job);
}

template <typename T> struct WriteRank {
    T *ranks;

    TWI_DEVICE void operator()(int64_t rank, int64_t number) const { ranks[number] = T(rank); }
};

#endif
