// The symbolic phase of the rows that are too much for a warp. A thread block forms each by
// windows. The latency of B's indices bounds it.
#include "sparse/gpu/spgemm/windows.cuh"

namespace {

constexpr int WARPS = 32, MARKING_WARPS = 8, LOCAL_WORDS = 4096;

TWI_DEVICE void mark_products(const SymbolicJob &job, const Product *some, int listed, int left,
                              unsigned *bitmap) {
    constexpr int AT_ONCE = ProductList<WARPS>::AT_ONCE;
    int columns[AT_ONCE];
#pragma unroll
    for (int i = 0; i < AT_ONCE; ++i)
        columns[i] = __ldg(job.b.indices + some[i].block);
#pragma unroll
    for (int i = 0; i < AT_ONCE; ++i)
        if (int(i * blockDim.x + threadIdx.x) < listed)
            mark_column(bitmap, columns[i] - left);
}

// The blocks are dealt out to the shared rows. Each takes a part of its row's sources, and a part
// of the columns, since a row of B may be long too.
__global__ void __launch_bounds__(MARKING_WARPS *WARP)
    mark_shared_rows(const __grid_constant__ SymbolicJob job) {
    using List = ProductList<MARKING_WARPS>;
    __shared__ List list;
    __shared__ unsigned local[LOCAL_WORDS];
    const unsigned count = min(job.counters->shared_rows, job.most_shared);
    if (count == 0 || blockIdx.x >= gridDim.x / count * count)
        return;
    const unsigned each = gridDim.x / count, windows = max(unsigned(sqrtf(float(each)) / 2), 1U),
                   parts = each / windows;
    const unsigned which = blockIdx.x / each, part = blockIdx.x % each / windows,
                   window = blockIdx.x % each % windows;
    if (part >= parts)
        return;
    const int64_t cols = twi_block_cols(&job.b);
    const Window columns_of_block = {int(cols * window / windows),
                                     int(cols * (window + 1) / windows - 1), windows == 1};
    const Range all = job.sources_of(job.listed[job.rows - 1 - which]);
    const Range own = {all.first + int64_t(all.length()) * part / parts,
                       all.first + int64_t(all.length()) * (part + 1) / parts};
    unsigned *bitmap = job.bitmaps + int64_t(which) * job.words;
    // Few columns are marked in shared memory first, since their words would be too busy.
    const int first_word = columns_of_block.left / WARP,
              words = columns_of_block.right / WARP + 1 - first_word;
    const bool is_local = words <= LOCAL_WORDS;
    for (int at = int(threadIdx.x); is_local && at < words; at += List::THREADS)
        local[at] = 0;
    unsigned long long products = 0;
    list.walk(job.a, job.b, own, columns_of_block, [&](const Product *some, int listed) {
        products += threadIdx.x == 0 ? listed : 0;
        if (is_local)
            mark_products(job, some, listed, first_word * WARP, local);
        else
            mark_products(job, some, listed, 0, bitmap);
    });
    for (int at = int(threadIdx.x); is_local && at < words; at += List::THREADS)
        if (local[at])
            atomicOr(bitmap + first_word + at, local[at]);
    if (job.counts)
        Totals{products}.report<MARKING_WARPS>(job.counters);
}

__global__ void __launch_bounds__(WARPS *WARP, 1)
    join_heavy_rows(const __grid_constant__ SymbolicJob job) {
    using List = ProductList<WARPS>;
    __shared__ unsigned taken;
    auto &list = *shared_memory<List>();
    auto *bitmap = reinterpret_cast<unsigned *>(&list + 1);
    const unsigned shared = min(job.counters->shared_rows, job.most_shared),
                   rows = shared + job.counters->heavy_rows;
    Totals totals = {};
    for (unsigned which = blockIdx.x; which < rows; which = taken) {
        const bool is_marked = which < shared;
        const int64_t row = job.listed[is_marked ? job.rows - 1 - which : which - shared];
        const Range sources = job.sources_of(row);
        const Extent extent = is_marked ? Extent{0, 0, int(twi_block_cols(&job.b) - 1)}
                                        : survey<WARPS>(job, sources, true);
        const int count = join_by_windows<WARPS>(
            extent, bitmap, job.window_words, job.destination(row), [&](Window window) {
                if (is_marked) {
                    const unsigned *marked =
                        job.bitmaps + int64_t(which) * job.words + window.left / WARP;
                    for (int at = int(threadIdx.x); at <= (window.right - window.left) / WARP;
                         at += List::THREADS)
                        bitmap[at] = marked[at];
                    return window.right + 1;
                }
                return list.walk(job.a, job.b, sources, window,
                                 [&](const Product *some, int listed) {
                                     mark_products(job, some, listed, window.left, bitmap);
                                 });
            });
        __syncthreads();
        if (threadIdx.x == 0) {
            taken = gridDim.x + atomicAdd(&job.counters->taken_rows, 1);
            totals.products += extent.products;
            if (job.counts)
                totals.add_row(job, row, sources.length(), count);
        }
        __syncthreads();
    }
    if (job.counts)
        totals.report<WARPS>(job.counters);
}

} // namespace

tw_status twi_join_heavy_rows(tw_context *context, SymbolicJob job, bool has_shared_rows) {
    constexpr int BLOCK_LOAD_WORDS = WARPS * WARP_LOAD_WORDS,
                  LIST_BYTES = sizeof(ProductList<WARPS>);
    const int64_t room =
        (context->gpu.shared_bytes - LIST_BYTES - 1) / (4 * BLOCK_LOAD_WORDS) * BLOCK_LOAD_WORDS;
    job.window_words = int(
        twi_min(twi_min(twi_round_up(job.words, BLOCK_LOAD_WORDS), room), WARPS * MOST_WARP_WORDS));
    if (has_shared_rows && job.most_shared > 0)
        TWI_TRY(
            launch(context, mark_shared_rows, {MOST_SHARED_ROWS, 1}, MARKING_WARPS * WARP, 0, job));
    return launch(context, join_heavy_rows, {twi_min(job.rows, context->gpu.multiprocessors), 1},
                  WARPS * WARP, LIST_BYTES + 4 * job.window_words, job);
}
