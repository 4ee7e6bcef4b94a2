// C = alpha A + beta B. A block's place in C counts the blocks of A before it, and those of B that
// A lacks. A thread owns a block, and finds both by bisection, so no length of row is slow.
#include "cuda/ranks.cuh"
#include "cuda/scratch.cuh"
#include "sparse/padding.h"
#include "sparse/steps.h"

namespace {

struct Origins {
    int64_t in_a, in_b; // blocks, or -1
};

struct Adding : twi_summands {
    tw_bsr c;
    int64_t *lacked; // of each block of B: 1 if A lacks it, and then the number of those before it
    Origins *origins;
};

// Where a column is or would be in a row.
struct Found {
    int64_t place;
    bool is_there;
};

TWI_DEVICE Found find(const tw_bsr &matrix, int64_t row, int32_t col) {
    const int64_t end = matrix.indptr[row + 1];
    const int64_t place = twi_lower_bound(matrix.indices, matrix.indptr[row], end, col);
    return {place, place < end && matrix.indices[place] == col};
}

struct MarkLacked : Adding {
    TWI_DEVICE void operator()(int64_t row, int64_t block) const {
        lacked[block] = !find(a, row, b.indices[block]).is_there;
    }
};

struct StartRows : Adding {
    TWI_DEVICE void operator()(int64_t row) const {
        c.indptr[row] = a.indptr[row] + lacked[b.indptr[row]];
    }
};

struct PlaceBlocksOfA : Adding {
    TWI_DEVICE void operator()(int64_t row, int64_t block) const {
        const Found other = find(b, row, a.indices[block]);
        const int64_t place = block + lacked[other.place];
        c.indices[place] = a.indices[block];
        origins[place] = {block, other.is_there ? other.place : -1};
    }
};

struct PlaceBlocksOfB : Adding {
    TWI_DEVICE void operator()(int64_t row, int64_t block) const {
        if (lacked[block + 1] == lacked[block])
            return;
        const int64_t place = find(a, row, b.indices[block]).place + lacked[block];
        c.indices[place] = b.indices[block];
        origins[place] = {-1, block};
    }
};

struct AddValues : Adding {
    bool has_padding;

    TWI_DEVICE void operator()(int64_t at) const {
        const int width = c.block_size * c.block_size;
        const int64_t block = width == 1 ? at : at / width, entry = at - block * width;
        const Origins from = origins[block];
        twi_set_element(
            c.values, c.dtype, at,
            has_padding && twi_is_padding(&c, at)
                ? 0
                : twi_sum_of(this, c.dtype, from.in_a * width + entry, from.in_b * width + entry));
    }
};

} // namespace

tw_status twi_add_on_gpu(tw_context *context, const twi_summands *terms, tw_sparse *c) {
    return with_scratch(context, [&](Scratch &scratch) {
        const tw_bsr &a = terms->a, &b = terms->b;
        const int64_t rows = twi_block_rows(&a);
        Adding job = {*terms, c->arrays, nullptr, nullptr};
        int64_t lacked;
        TWI_TRY(scratch.allocate(b.blocks + 1, job.lacked));
        TWI_TRY(for_each_entry(context, b.indptr, rows, b.blocks, MarkLacked{job}));
        TWI_TRY(scratch.scan(job.lacked, b.blocks, lacked));
        TWI_TRY(twi_sparse_reserve(context, c, a.blocks + lacked));
        job.c = c->arrays;
        TWI_TRY(scratch.allocate(job.c.blocks, job.origins));
        TWI_TRY(for_each_item(context, rows + 1, StartRows{job}));
        TWI_TRY(for_each_entry(context, a.indptr, rows, a.blocks, PlaceBlocksOfA{job}));
        TWI_TRY(for_each_entry(context, b.indptr, rows, b.blocks, PlaceBlocksOfB{job}));
        return for_each_item(context, job.c.blocks * a.block_size * a.block_size,
                             AddValues{job, twi_has_padding(&a)});
    });
}
