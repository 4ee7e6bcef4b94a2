// A thread block's walk through the products of one row of A that land in a range of columns.
// Threads take products in turn, however long the rows of B are.
#ifndef TW_SPARSE_GPU_SPGEMM_PRODUCT_LIST_CUH
#define TW_SPARSE_GPU_SPGEMM_PRODUCT_LIST_CUH

#include "cuda/reduce.cuh"
#include "sparse/bsr.h"
#include "sparse/gpu/spgemm/bisect.cuh"

// Some blocks in one row of a matrix.
struct Range {
    int64_t first, end;
    TWI_DEVICE int length() const { return int(end - first); }
};

// Of rising values, whose first is below `bound`.
TWI_DEVICE int count_below(const int32_t *values, unsigned count, int bound) {
    unsigned last = 0;
    for (; count > 1; count -= count / 2)
        last += __ldg(values + (last + count / 2)) < bound ? count / 2 : 0;
    return int(last + 1);
}

// The columns from `left` to `right`, both included.
struct Window {
    int left, right;
    bool is_whole; // it is known to hold every product

    // The blocks of a row of B that lie in it. `next` falls to the least column beyond it.
    TWI_DEVICE Range part_of(const int32_t *indices, Range row, int &next) const {
        if (is_whole || row.first == row.end)
            return row;
        const int least = __ldg(indices + row.first), most = __ldg(indices + row.end - 1);
        if (most < left || least > right) {
            next = least > right ? min(next, least) : next;
            return {0, 0};
        }
        indices += row.first;
        const int first = least < left ? count_below(indices, row.length(), left) : 0;
        if (most > right) {
            const int end = count_below(indices, row.length(), right + 1);
            next = min(next, __ldg(indices + end));
            row.end = row.first + end;
        }
        row.first += first;
        return row;
    }
};

// A product of A's block `source` and B's `block`.
struct Product {
    int64_t source, block;
};

// In shared memory.
template <int WARPS> struct ProductList {
    using Block = ThreadGroup<WARPS>;
    static constexpr int THREADS = Block::THREADS, AT_ONCE = 4;
    int64_t origins[THREADS];
    unsigned starts[THREADS];

    // The sources in a batch, which must have fewer than 2^31 products. They name distinct rows.
    static TWI_DEVICE int batch_for(const tw_bsr &b) {
        return b.blocks <= INT32_MAX ? THREADS : min(INT32_MAX / int(b.cols), THREADS);
    }

    // Every thread calls visit(products, count) together, with a product for each of a few steps.
    // They are in order by step and then by thread, and after `count` the last repeats. Returns the
    // least column beyond the window that this thread has seen.
    template <typename Visit>
    TWI_DEVICE int walk(const tw_bsr &a, const tw_bsr &b, Range sources, Window window,
                        Visit visit) {
        const int own = int(threadIdx.x), batch = batch_for(b);
        const auto row_at = [&](int64_t at) {
            return own < batch && at + own < sources.end ? __ldg(a.indices + at + own) : -1;
        };
        const auto range_of = [&](int row) {
            return row < 0 ? Range{0, 0} : Range{__ldg(b.indptr + row), __ldg(b.indptr + row + 1)};
        };
        int next = INT32_MAX, later_row = row_at(sources.first + batch);
        Range following = range_of(row_at(sources.first));
        // A source takes three dependent loads, which go on for three batches at once.
        for (int64_t at = sources.first; at < sources.end; at += batch) {
            Range range = following;
            following = range_of(later_row);
            later_row = row_at(at + 2 * batch);
            range = window.part_of(b.indices, range, next);
            if (!__syncthreads_or(range.length() > 0))
                continue;
            unsigned total;
            starts[own] = Block::sum_before_thread(unsigned(range.length()), total);
            origins[own] = range.first - starts[own];
            __syncthreads();
            const int count = int(min(sources.end - at, int64_t(batch)));
            for (unsigned first = 0; first < total; first += AT_ONCE * THREADS) {
                unsigned numbers[AT_ONCE];
                int owners[AT_ONCE] = {};
                Product products[AT_ONCE];
#pragma unroll
                for (int i = 0; i < AT_ONCE; ++i)
                    numbers[i] = min(first + i * THREADS + own, total - 1);
                bisect<THREADS, AT_ONCE>(starts, count, numbers, owners);
#pragma unroll
                for (int i = 0; i < AT_ONCE; ++i)
                    products[i] = {at + owners[i], origins[owners[i]] + numbers[i]};
                visit(products, int(min(total - first, unsigned(AT_ONCE * THREADS))));
            }
        }
        __syncthreads();
        return next;
    }
};

#endif
