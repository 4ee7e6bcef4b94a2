/* Changes of block size, which pass through blocks of 1, and the detection of a good one. */
#include "sparse/steps.h"

enum { SAMPLED_ENTRIES = 1 << 16 }; /* detection reads about this many for each size */

static tw_status sample_blocks(tw_context *context, const tw_sparse *csr,
                               twi_block_sample *sample) {
    return TWI_ON_DEVICE(csr->device, twi_sample_blocks)(context, &csr->arrays, sample);
}

static bool is_full(const twi_block_sample *sample, int m) {
    return sample->blocks[m] * m * m == sample->entries[m];
}

static tw_status detect_block_size(tw_context *context, const tw_sparse *csr, bool only_full,
                                   int *best) {
    const double size = (double)tw_dtype_size(csr->arrays.dtype);
    double least_bytes = size + sizeof(int32_t);
    twi_block_sample some = {
        .least = 2, .most = TW_MAX_BLOCK_SIZE, .step = csr->arrays.blocks / SAMPLED_ENTRIES + 1};
    *best = 1;
    if (csr->arrays.blocks > 0)
        TWI_TRY(sample_blocks(context, csr, &some));
    /* Downwards, since of sizes with full blocks the largest needs the least. */
    for (int m = some.most; m >= some.least; --m) {
        if (some.entries[m] == 0 || (only_full && !is_full(&some, m)))
            continue;
        const double bytes =
            (double)some.blocks[m] / (double)some.entries[m] * (size * m * m + sizeof(int32_t));
        twi_block_sample all = {.least = m, .most = m, .step = 1};
        if (only_full && bytes < least_bytes)
            TWI_TRY(sample_blocks(context, csr, &all));
        if (bytes < least_bytes && is_full(&all, m)) {
            *best = m;
            least_bytes = bytes;
        }
    }
    return TW_OK;
}

static tw_status reblock(tw_context *context, twi_reblocker *step, int block_size,
                         tw_sparse **matrix) {
    tw_sparse *from = *matrix;
    tw_bsr like = from->arrays;
    like.block_size = block_size;
    tw_status status = twi_sparse_create(context, from->device, &like, matrix);
    if (status == TW_OK)
        status = step(context, &from->arrays, *matrix);
    twi_sparse_release(context, from);
    return status;
}

tw_status twi_set_block_size(tw_context *context, int block_size, tw_sparse **matrix) {
    const int own = (*matrix)->arrays.block_size;
    if (own == block_size)
        return TW_OK;
    if (own > 1)
        TWI_TRY(reblock(context, TWI_ON_DEVICE((*matrix)->device, twi_split_blocks), 1, matrix));
    if (block_size < 1)
        TWI_TRY(
            detect_block_size(context, *matrix, block_size == TW_DETECT_FULL_BLOCKS, &block_size));
    return block_size == 1 ? TW_OK
                           : reblock(context, TWI_ON_DEVICE((*matrix)->device, twi_group_blocks),
                                     block_size, matrix);
}
