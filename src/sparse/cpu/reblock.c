/* Changes of block size on the host, to and from blocks of 1. Threads own rows. */
#include <string.h>

#include "cpu/processor.h"
#include "sparse/steps.h"

enum { ROWS_AT_ONCE = 256 };

typedef struct reblocking {
    const tw_bsr *from;
    tw_bsr *to;
} reblocking;

static void split_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const reblocking *job = argument;
    const tw_bsr *from = job->from, *to = job->to;
    const int64_t m = from->block_size, size = (int64_t)tw_dtype_size(from->dtype);
    for (int64_t row = first; row < last; ++row) {
        int64_t at = to->indptr[row];
        for (int64_t block = from->indptr[row / m]; at < to->indptr[row + 1]; ++block) {
            const int64_t width = twi_min(m, to->indptr[row + 1] - at);
            memcpy((char *)to->values + at * size,
                   (const char *)from->values + (block * m + row % m) * m * size,
                   (size_t)(width * size));
            for (int64_t j = 0; j < width; ++j)
                to->indices[at++] = (int32_t)(from->indices[block] * m + j);
        }
    }
}

tw_status twi_split_blocks_on_cpu(tw_context *context, const tw_bsr *from, tw_sparse *csr) {
    tw_bsr *to = &csr->arrays;
    to->indptr[0] = 0;
    for (int64_t row = 0; row < to->rows; ++row)
        to->indptr[row + 1] = to->indptr[row] + twi_row_entries(from, row / from->block_size);
    TWI_TRY(twi_sparse_reserve(context, csr, to->indptr[to->rows]));
    tw_internal_parallel_for(context, twi_value_bytes(to), to->rows, ROWS_AT_ONCE, split_rows,
                             &(reblocking){from, to});
    return TW_OK;
}

/* Merges the m rows of one block row, and returns its number of blocks. It writes them too, if
 * there is a matrix `to`. */
static int64_t merge_rows(const tw_bsr *csr, int64_t m, int64_t block_row, const tw_bsr *to) {
    const int64_t height = twi_min(m, csr->rows - block_row * m);
    const int64_t size = (int64_t)tw_dtype_size(csr->dtype);
    const int64_t *starts = csr->indptr + block_row * m;
    int64_t cursors[TW_MAX_BLOCK_SIZE];
    memcpy(cursors, starts, (size_t)height * sizeof *cursors);
    for (int64_t count = 0;; ++count) {
        int64_t least = INT64_MAX;
        for (int64_t i = 0; i < height; ++i)
            if (cursors[i] < starts[i + 1])
                least = twi_min(least, csr->indices[cursors[i]]);
        if (least == INT64_MAX)
            return count;
        const int64_t left = least - least % m, block = to ? to->indptr[block_row] + count : 0;
        char *values = to ? (char *)to->values + block * m * m * size : NULL;
        if (values) {
            to->indices[block] = (int32_t)(least / m);
            memset(values, 0, (size_t)(m * m * size));
        }
        for (int64_t i = 0; i < height; ++i)
            for (; cursors[i] < starts[i + 1] && csr->indices[cursors[i]] < left + m; ++cursors[i])
                if (values)
                    memcpy(values + (i * m + csr->indices[cursors[i]] - left) * size,
                           (const char *)csr->values + cursors[i] * size, (size_t)size);
    }
}

tw_status twi_sample_blocks_on_cpu(tw_context *context, const tw_bsr *csr,
                                   twi_block_sample *sample) {
    (void)context;
    for (int64_t m = sample->least; m <= sample->most; ++m) {
        const int64_t block_rows = twi_divide_up(csr->rows, m);
        for (int64_t first = 0; first < block_rows; first += sample->step) {
            const int64_t row = twi_sampled_row(first, sample->step, block_rows);
            sample->blocks[m] += merge_rows(csr, m, row, NULL);
            sample->entries[m] +=
                csr->indptr[twi_min(row * m + m, csr->rows)] - csr->indptr[row * m];
        }
    }
    return TW_OK;
}

/* Counts each row's blocks while there are no values to write. */
static void group_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const reblocking *job = argument;
    tw_bsr *to = job->to;
    for (int64_t row = first; row < last; ++row)
        if (to->values)
            merge_rows(job->from, to->block_size, row, to);
        else
            to->indptr[row + 1] = merge_rows(job->from, to->block_size, row, NULL);
}

tw_status twi_group_blocks_on_cpu(tw_context *context, const tw_bsr *csr, tw_sparse *grouped) {
    const reblocking job = {csr, &grouped->arrays};
    const int64_t rows = twi_block_rows(job.to);
    const int threads = twi_threads_for_bytes(context, twi_value_bytes(csr));
    twi_parallel_for(context, threads, rows, ROWS_AT_ONCE, group_rows, &job);
    TWI_TRY(twi_sparse_reserve(context, grouped, twi_sum_row_counts(job.to)));
    if (job.to->blocks > 0)
        twi_parallel_for(context, threads, rows, ROWS_AT_ONCE, group_rows, &job);
    return TW_OK;
}
