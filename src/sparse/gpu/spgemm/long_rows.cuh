// A thread block's walk through the products of one row of A that land in a range of columns.
// Threads take products in turn, however long the rows of B are.
#ifndef TW_SPARSE_GPU_SPGEMM_LONG_ROWS_CUH
#define TW_SPARSE_GPU_SPGEMM_LONG_ROWS_CUH

#include "cuda/reduce.cuh"
#include "sparse/bsr.h"

// Some blocks in one row of a matrix.
struct Range {
    int64_t first, end;
    TWI_DEVICE int length() const { return int(end - first); }
};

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
        if (least < left)
            row.first = twi_lower_bound(indices, row.first + 1, row.end - 1, left);
        if (most > right) {
            row.end = twi_lower_bound(indices, row.first, row.end - 1, right + 1);
            next = min(next, indices[row.end]);
        }
        return row;
    }
};

// A product of A's block `source` and B's `block`, which is -1 for a spare thread.
struct Product {
    int64_t source, block;
};

// In shared memory.
template <int WARPS> struct ProductList {
    using Block = ThreadGroup<WARPS>;
    static constexpr int THREADS = Block::THREADS, AT_ONCE = 4;
    int64_t origins[THREADS], starts[THREADS];

    // Every thread calls visit(products, steps) together. It has a product in each of the steps,
    // and they are in order by step and then by thread. Returns the least column beyond the window
    // that this thread has seen.
    template <typename Visit>
    TWI_DEVICE int walk(const tw_bsr &a, const tw_bsr &b, Range sources, Window window,
                        Visit visit) {
        const int own = int(threadIdx.x);
        const auto row_at = [&](int64_t at) {
            return at + own < sources.end ? __ldg(a.indices + at + own) : -1;
        };
        const auto range_of = [&](int row) {
            return row < 0 ? Range{0, 0} : Range{__ldg(b.indptr + row), __ldg(b.indptr + row + 1)};
        };
        int next = INT32_MAX, later_row = row_at(sources.first + THREADS);
        Range following = range_of(row_at(sources.first));
        // A source takes three dependent loads, which go on for three batches at once.
        for (int64_t at = sources.first; at < sources.end; at += THREADS) {
            Range range = following;
            following = range_of(later_row);
            later_row = row_at(at + 2 * THREADS);
            range = window.part_of(b.indices, range, next);
            if (!__syncthreads_or(range.length() > 0))
                continue;
            int64_t total;
            starts[own] = Block::sum_before_thread(range.end - range.first, total);
            origins[own] = range.first - starts[own];
            __syncthreads();
            const int count = int(min(sources.end - at, int64_t(THREADS)));
            for (int64_t first = 0; first < total; first += AT_ONCE * THREADS) {
                int owners[AT_ONCE] = {};
                for (int span = count; span > 1; span -= span / 2)
#pragma unroll
                    for (int i = 0; i < AT_ONCE; ++i)
                        owners[i] += starts[owners[i] + span / 2] <= first + i * THREADS + own
                                         ? span / 2
                                         : 0;
                Product products[AT_ONCE];
#pragma unroll
                for (int i = 0; i < AT_ONCE; ++i) {
                    const int64_t number = first + i * THREADS + own;
                    products[i] = {at + owners[i],
                                   number < total ? origins[owners[i]] + number : -1};
                }
                visit(products, int(min(twi_divide_up(total - first, THREADS), int64_t(AT_ONCE))));
            }
        }
        __syncthreads();
        return next;
    }
};

#endif
