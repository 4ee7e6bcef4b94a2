// Changes of block size, to and from blocks of 1. A thread owns an entry, and finds its place by
// bisecting the rows around it, so no length of row is slow.
#include "cuda/ranks.cuh"
#include "cuda/reduce.cuh"
#include "cuda/scratch.cuh"
#include "sparse/steps.h"

namespace {

struct Reblocking {
    tw_bsr csr, blocked;

    // The place in the blocks' values of entry (row, col), which lies in `block`.
    TWI_DEVICE int64_t place_of(int64_t block, int row, int col) const {
        const int m = blocked.block_size;
        return (block * m + row % m) * m + col % m;
    }
};

TWI_DEVICE void copy_value(const tw_bsr &to, int64_t place, const tw_bsr &from, int64_t origin) {
    twi_set_element(to.values, to.dtype, place, twi_element(from.values, from.dtype, origin));
}

struct CountEntries : Reblocking {
    TWI_DEVICE void operator()(int64_t row) const {
        csr.indptr[row] = twi_row_entries(&blocked, int(row) / blocked.block_size);
    }
};

struct Split : Reblocking {
    TWI_DEVICE void operator()(int64_t row, int64_t at) const {
        const int m = blocked.block_size, offset = int(at - csr.indptr[row]);
        const int64_t block = blocked.indptr[int(row) / m] + offset / m;
        csr.indices[at] = blocked.indices[block] * m + offset % m;
        copy_value(csr, at, blocked, place_of(block, int(row), offset));
    }
};

TWI_DEVICE int64_t first_from(const tw_bsr &csr, int row, int col) {
    return twi_lower_bound(csr.indices, csr.indptr[row], csr.indptr[row + 1], col);
}

// Whether an entry is the first of its block of m, in row-major order.
TWI_DEVICE bool opens_block(const tw_bsr &csr, int m, int row, int64_t at) {
    const int left = csr.indices[at] / m * m;
    if (at > csr.indptr[row] && csr.indices[at - 1] >= left)
        return false;
    for (int above = row - 1, top = row / m * m; above >= top; --above) {
        const int64_t found = first_from(csr, above, left);
        if (found < csr.indptr[above + 1] && csr.indices[found] - left < m)
            return false;
    }
    return true;
}

struct Grouping : Reblocking {
    int64_t *opened; // of each entry: 1 if it opens a block, and then the blocks opened before it
};

struct MarkOpeners : Grouping {
    TWI_DEVICE void operator()(int64_t row, int64_t at) const {
        opened[at] = opens_block(csr, blocked.block_size, int(row), at);
    }
};

struct StartBlockRows : Grouping {
    TWI_DEVICE void operator()(int64_t row) const {
        blocked.indptr[row] = opened[csr.indptr[min(row * blocked.block_size, csr.rows)]];
    }
};

// A block comes after those that its m rows open further left.
struct ListBlocks : Grouping {
    TWI_DEVICE void operator()(int64_t row, int64_t at) const {
        if (opened[at + 1] == opened[at])
            return;
        const int m = blocked.block_size, top = int(row) / m * m, col = csr.indices[at] / m;
        int64_t block = opened[csr.indptr[top]];
        for (int other = top; other < min(int64_t(top) + m, csr.rows); ++other)
            block += opened[first_from(csr, other, col * m)] - opened[csr.indptr[other]];
        blocked.indices[block] = col;
    }
};

struct FillBlocks : Grouping {
    TWI_DEVICE void operator()(int64_t row, int64_t at) const {
        const int m = blocked.block_size, col = csr.indices[at];
        const int64_t *range = blocked.indptr + int(row) / m;
        const int64_t block = twi_lower_bound(blocked.indices, range[0], range[1], col / m);
        copy_value(blocked, place_of(block, int(row), col), csr, at);
    }
};

struct Sampling {
    tw_bsr csr;
    int least;
    int64_t step;
    unsigned long long *blocks, *entries; // by block size
};

// A block size in y. A block takes sampled block rows, and its warps share their entries.
__global__ void sample_rows(Sampling job) {
    const tw_bsr &csr = job.csr;
    const int m = job.least + int(blockIdx.y);
    const int64_t block_rows = twi_divide_up(csr.rows, m);
    unsigned long long blocks = 0, entries = 0;
    for (int64_t first = blockIdx.x * job.step; first < block_rows; first += gridDim.x * job.step) {
        int64_t row = twi_sampled_row(first, job.step, block_rows) * m;
        const int64_t end = csr.indptr[min(row + m, csr.rows)];
        for (int64_t at = csr.indptr[row] + threadIdx.x; at < end; at += blockDim.x, ++entries) {
            while (csr.indptr[row + 1] <= at)
                ++row;
            blocks += opens_block(csr, m, int(row), at);
        }
    }
    blocks = warp_sum(blocks);
    entries = warp_sum(entries);
    if (threadIdx.x % WARP == 0 && entries > 0) {
        atomicAdd(job.blocks + m, blocks);
        atomicAdd(job.entries + m, entries);
    }
}

} // namespace

tw_status twi_split_blocks_on_gpu(tw_context *context, const tw_bsr *from, tw_sparse *csr) {
    return with_scratch(context, [&](Scratch &scratch) {
        const tw_bsr &to = csr->arrays;
        int64_t count;
        TWI_TRY(for_each_item(context, to.rows, CountEntries{{to, *from}}));
        TWI_TRY(scratch.scan(to.indptr, to.rows, count));
        TWI_TRY(twi_sparse_reserve(context, csr, count));
        return for_each_entry(context, to.indptr, to.rows, count, Split{{to, *from}});
    });
}

tw_status twi_group_blocks_on_gpu(tw_context *context, const tw_bsr *csr, tw_sparse *grouped) {
    return with_scratch(context, [&](Scratch &scratch) {
        const auto for_entries = [&](auto step) {
            return for_each_entry(context, csr->indptr, csr->rows, csr->blocks, step);
        };
        Grouping job = {{*csr, grouped->arrays}, nullptr};
        int64_t count;
        TWI_TRY(scratch.allocate(csr->blocks + 1, job.opened));
        TWI_TRY(for_entries(MarkOpeners{job}));
        TWI_TRY(scratch.scan(job.opened, csr->blocks, count));
        TWI_TRY(twi_sparse_reserve(context, grouped, count));
        job.blocked = grouped->arrays;
        TWI_TRY(twi_zero(context, job.blocked.values, twi_value_bytes(&job.blocked)));
        TWI_TRY(for_each_item(context, twi_block_rows(&job.blocked) + 1, StartBlockRows{job}));
        TWI_TRY(for_entries(ListBlocks{job}));
        return for_entries(FillBlocks{job});
    });
}

tw_status twi_sample_blocks_on_gpu(tw_context *context, const tw_bsr *csr,
                                   twi_block_sample *sample) {
    return with_scratch(context, [&](Scratch &scratch) {
        constexpr int SIZES = TW_MAX_BLOCK_SIZE + 1, THREADS = 256, BLOCKS_PER_PROCESSOR = 32;
        const int sizes = sample->most - sample->least + 1;
        unsigned long long *sums, host[2 * SIZES];
        TWI_TRY(scratch.allocate_zeros(2 * SIZES, sums));
        TWI_TRY(launch(context, sample_rows,
                       {BLOCKS_PER_PROCESSOR * context->gpu.multiprocessors / sizes + 1, sizes},
                       THREADS, 0,
                       Sampling{*csr, sample->least, sample->step, sums, sums + SIZES}));
        TWI_TRY(scratch.read(sums, 2 * SIZES, host));
        memcpy(sample->blocks, host, sizeof sample->blocks);
        memcpy(sample->entries, host + SIZES, sizeof sample->entries);
        return TW_OK;
    });
}
