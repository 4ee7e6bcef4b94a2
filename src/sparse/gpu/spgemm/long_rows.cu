// Gustavson's method for rows that are too long for a warp. A thread block holds a segment of the
// row of C in shared memory, one entry of each block at a time, and a thread takes one product at a
// time. Products that meet are added in an order that the patterns alone decide. Barriers and the
// latency of B bound it.
#include "cuda/ranks.cuh"
#include "sparse/gpu/spgemm/numeric.cuh"
#include "sparse/gpu/spgemm/product_list.cuh"
#include "sparse/padding.h"

namespace {

// Each segment goes through all the sources, so a row with many gets few and large segments.
constexpr int SMALL_WARPS = 8, SMALL_SEGMENT = 2048, LARGE_WARPS = 32, LARGE_SEGMENT = 8192,
              MOST_SMALL_SOURCES = 2048;

struct Job {
    tw_bsr a, b, c;
    LongRows long_rows;
    int segment, longest; // blocks, and those in the longest row of C
    int *flag;
};

// Returns whether this lane is the first with its slot; then `term` is the sum of all those lanes'.
template <typename T, typename Out>
TWI_DEVICE bool merge_equal_slots(int slot, Out &term, int lane) {
    if (__all_sync(ALL_LANES,
                   __shfl_up_sync(ALL_LANES, slot, 1) < slot || lane == 0)) // as within a row of B
        return slot >= 0;
    const unsigned peers = __match_any_sync(ALL_LANES, slot);
    int next = slot < 0 ? -1 : __ffs(peers & (~1U << lane)) - 1;
    while (__any_sync(ALL_LANES, next >= 0)) {
        const Out later = __shfl_sync(ALL_LANES, term, next);
        const int beyond = __shfl_sync(ALL_LANES, next, next);
        term = next >= 0 ? Stored<T>::plus(term, later) : term;
        next = next >= 0 ? beyond : -1;
    }
    return slot >= 0 && !(peers & lanes_before(lane));
}

template <typename T, int WARPS, bool IS_SCALAR> struct Segment {
    using Out = typename Stored<T>::Out;
    using List = ProductList<WARPS>;
    static constexpr int THREADS = List::THREADS, AT_ONCE = List::AT_ONCE;

    const Job &job;
    Out *sums; // in several copies if there is room, which warps then need not share
    unsigned *cols;
    unsigned *claims; // on each sum, a bit for each warp that has a term for it
    int count, copies;

    TWI_DEVICE int size() const { return IS_SCALAR ? 1 : job.a.block_size; }

    // Warps that meet at a sum take turns.
    TWI_DEVICE void add(int slot, Out term) const {
        const int lane = int(threadIdx.x % WARP), warp = int(threadIdx.x / WARP);
        const bool leads = merge_equal_slots<T>(slot, term, lane);
        const int at = slot + (warp & (copies - 1)) * count;
        if (copies == WARPS) {
            if (leads)
                sums[at] = Stored<T>::plus(sums[at], term);
            __syncwarp();
            return;
        }
        if (leads)
            atomicOr(claims + at, 1U << warp);
        __syncthreads();
        int turn = leads ? __popc(claims[at] & lanes_before(warp)) : -1;
        do {
            if (turn == 0)
                sums[at] = Stored<T>::plus(sums[at], term);
        } while (__syncthreads_or(--turn >= 0));
        if (leads)
            atomicAnd(claims + at, ~(1U << warp));
        __syncwarp();
    }

    // Entry (i, j) of a product of blocks.
    TWI_DEVICE Out term_of(Product product, int i, int j) const {
        const int m = size();
        const T *a = static_cast<const T *>(job.a.values) + (product.source * m + i) * m;
        const T *b = static_cast<const T *>(job.b.values) + product.block * m * m + j;
        Out term = Stored<T>::plus_product(0, __ldg(a), __ldg(b));
        if (m > 1)
            for (int k = 1, inner = min(m, int(job.a.cols) - job.a.indices[product.source] * m);
                 k < inner; ++k)
                term = Stored<T>::plus_product(term, __ldg(a + k), __ldg(b + k * m));
        return term;
    }

    TWI_DEVICE void add_products(const Product *products, int listed, Window window, int i,
                                 int j) const {
        unsigned wanted[AT_ONCE];
        int slots[AT_ONCE];
        Out terms[AT_ONCE];
        // A column's slot is within the segment's number of gaps of its distance from the left.
        const int span = min(window.right - window.left + 2 - count, count);
#pragma unroll
        for (int step = 0; step < AT_ONCE; ++step) {
            wanted[step] = __ldg(job.b.indices + products[step].block);
            terms[step] = term_of(products[step], i, j);
        }
#pragma unroll
        for (int step = 0; step < AT_ONCE; ++step)
            slots[step] = max(min(int(wanted[step]) - window.left, count - 1) - span + 1, 0);
        bisect<LARGE_SEGMENT, AT_ONCE>(cols, span, wanted, slots);
#pragma unroll
        for (int step = 0; step < AT_ONCE && step * THREADS < listed; ++step)
            add(step * THREADS + int(threadIdx.x) < listed ? slots[step] : -1, terms[step]);
    }

    TWI_DEVICE void sum(List &list, Range sources, int64_t first, bool is_whole, int entry) const {
        const int m = size(), i = entry / m, j = entry % m;
        for (int slot = int(threadIdx.x); slot < count; slot += THREADS)
            cols[slot] = __ldg(job.c.indices + first + slot);
        for (int at = int(threadIdx.x); at < count * copies; at += THREADS)
            sums[at] = 0;
        const Window window = {job.c.indices[first], job.c.indices[first + count - 1], is_whole};
        list.walk(job.a, job.b, sources, window, [&](const Product *products, int listed) {
            add_products(products, listed, window, i, j);
        });
        for (int slot = int(threadIdx.x); slot < count; slot += THREADS) {
            const int64_t place = (first + slot) * m * m + entry;
            Out total = sums[slot];
            for (int copy = 1; copy < copies; ++copy)
                total = Stored<T>::plus(total, sums[copy * count + slot]);
            total = m > 1 && twi_is_padding(&job.c, place) ? 0 : total;
            static_cast<Out *>(job.c.values)[place] = total;
            if (sizeof(T) == sizeof(uint16_t) && entry == 0 && total == 0)
                *job.flag = 1;
        }
    }
};

// The items are the first segment of each listed row, and then each range of C as long as a
// segment, in which at most one later segment starts: that of the row which holds the range's first
// block.
template <typename T, int WARPS, bool IS_SCALAR>
__global__ void __launch_bounds__(WARPS *WARP, LARGE_WARPS / WARPS)
    sum_segments(const __grid_constant__ Job job) {
    using Own = Segment<T, WARPS, IS_SCALAR>;
    __shared__ unsigned taken;
    constexpr bool IS_LARGE = WARPS == LARGE_WARPS;
    auto &list = *shared_memory<typename Own::List>();
    auto *sums = reinterpret_cast<typename Own::Out *>(&list + 1);
    auto *cols = reinterpret_cast<unsigned *>(sums + job.segment);
    auto *claims = cols + job.segment;
    const int64_t listed = job.long_rows.counters->listed,
                  entries = job.c.block_size * job.c.block_size;
    const int64_t items =
        listed ? (listed +
                  (job.longest > job.segment ? twi_divide_up(job.c.blocks, job.segment) : 0)) *
                     entries
               : 0;
    for (int at = int(threadIdx.x); at < job.segment; at += Own::THREADS)
        claims[at] = 0;
    for (;;) {
        if (threadIdx.x == 0)
            taken = atomicAdd(job.long_rows.counters->taken + IS_LARGE, 1);
        __syncthreads();
        const int64_t item = taken / unsigned(entries), start = (item - listed) * job.segment;
        const int entry = int(taken % unsigned(entries));
        if (taken >= items)
            return;
        __syncthreads();
        const int64_t row =
            item < listed ? job.long_rows.rows[item]
                          : search_by_halves(
                                twi_block_rows(&job.c),
                                [&](int64_t at) { return __ldg(job.c.indptr + at + 1) <= start; });
        const Range sources = {job.a.indptr[row], job.a.indptr[row + 1]},
                    blocks = {job.c.indptr[row], job.c.indptr[row + 1]};
        const int64_t first =
            blocks.first +
            (item < listed ? 0 : twi_divide_up(start - blocks.first, job.segment) * job.segment);
        const bool is_later = first > blocks.first && first < blocks.end &&
                              job.long_rows.has(sources.length(), blocks.length());
        if ((item >= listed && !is_later) || (sources.length() > MOST_SMALL_SOURCES) != IS_LARGE)
            continue;
        const int count = int(min(blocks.end - first, int64_t(job.segment)));
        const int copies = min(1 << (31 - __clz(job.segment / count)), WARPS);
        Own{job, sums, cols, claims, count, copies}.sum(list, sources, first,
                                                        count == blocks.length(), entry);
    }
}

template <typename T, bool IS_SCALAR>
tw_status run(tw_context *context, const twi_factors *factors, LongRows long_rows, int *flag) {
    constexpr int SLOT_BYTES = sizeof(typename Stored<T>::Out) + 2 * sizeof(int);
    const int64_t processors = context->gpu.multiprocessors;
    Job job = {factors->a, factors->b,    factors->c,
               long_rows,  LARGE_SEGMENT, factors->found.longest_c,
               flag};
    while (job.segment * SLOT_BYTES + int(sizeof(ProductList<LARGE_WARPS>)) >=
           context->gpu.shared_bytes)
        job.segment /= 2;
    if (factors->found.longest_a > MOST_SMALL_SOURCES)
        TWI_TRY(launch(context, sum_segments<T, LARGE_WARPS, IS_SCALAR>, {processors, 1},
                       LARGE_WARPS * WARP,
                       sizeof(ProductList<LARGE_WARPS>) + job.segment * SLOT_BYTES, job));
    job.segment = SMALL_SEGMENT;
    return long_rows.most_sources >= MOST_SMALL_SOURCES
               ? TW_OK
               : launch(context, sum_segments<T, SMALL_WARPS, IS_SCALAR>,
                        {processors * LARGE_WARPS / SMALL_WARPS, 1}, SMALL_WARPS * WARP,
                        sizeof(ProductList<SMALL_WARPS>) + job.segment * SLOT_BYTES, job);
}

template <typename T> auto runner(int m) { return m == 1 ? run<T, true> : run<T, false>; }

} // namespace

tw_status twi_sum_long_rows(tw_context *context, const twi_factors *factors, LongRows long_rows,
                            int *flag) {
    const tw_dtype dtype = factors->a.dtype;
    const auto pick = dtype == TW_U16   ? runner<uint16_t>
                      : dtype == TW_F32 ? runner<float>
                                        : runner<double>;
    return pick(factors->a.block_size)(context, factors, long_rows, flag);
}
