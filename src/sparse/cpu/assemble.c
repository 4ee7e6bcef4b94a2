/* Sorted rows from a list of blocks in any order. Keys are scattered to their rows and sorted
 * there, and then each value moves once. */
#include <inttypes.h>
#include <string.h>

#include "core/host_memory.h"
#include "core/memory.h"
#include "core/sort.h"
#include "core/view.h"
#include "cpu/processor.h"
#include "sparse/element.h"
#include "sparse/steps.h"

/* A key is a block column above a place in the list, so repeats stay in the list's order. */
enum { PLACE_BITS = 33, ROWS_AT_ONCE = 64, PREFETCHED = 8 };
static const uint64_t PLACE_MASK = (UINT64_C(1) << PLACE_BITS) - 1;

typedef struct assembly {
    const twi_block_list *list;
    tw_bsr *matrix;
    int64_t *starts; /* of each row's keys, and one more to spare */
    uint64_t *keys;
} assembly;

static int64_t index_at(twi_index_list list, int64_t place) {
    const char *item = (const char *)list.data + place * list.stride;
    int32_t narrow; /* a file's record of an odd number of uint16 leaves it unaligned */
    memcpy(&narrow, item, sizeof narrow);
    return list.size == sizeof narrow ? narrow : *(const int64_t *)item;
}

static int64_t col_of(uint64_t key) { return (int64_t)(key >> PLACE_BITS); }

static const char *value_of(const assembly *job, uint64_t key) {
    return (const char *)job->list->arrays.values + (key & PLACE_MASK) * job->list->value_stride;
}

/* The loops work on copies of the job's fields, which their stores could otherwise change. */
static tw_status count_rows(tw_context *context, const assembly *job, int64_t rows) {
    const twi_block_list list = *job->list;
    int64_t *starts = memset(job->starts, 0, (size_t)(rows + 2) * sizeof *starts);
    for (int64_t place = 0; place < list.arrays.blocks; ++place) {
        const int64_t row = index_at(list.rows, place);
        if (row < 0 || row >= rows)
            return twi_check_place(context, job->matrix, row, index_at(list.cols, place));
        ++starts[row + 2];
    }
    for (int64_t row = 0, sum = 0; row < rows; ++row)
        starts[row + 2] = sum += starts[row + 2];
    return TW_OK;
}

/* starts[row + 1] is the row's cursor, and so ends as the start of the next row. */
static tw_status scatter_keys(tw_context *context, const assembly *job) {
    const twi_block_list list = *job->list;
    const int64_t rows = twi_block_rows(job->matrix), cols = twi_block_cols(job->matrix);
    const int64_t *indptr = list.arrays.indptr;
    int64_t *starts = job->starts;
    uint64_t *keys = job->keys;
    TWI_TRY(indptr ? twi_check_indptr(context, &job->list->arrays)
                   : count_rows(context, job, rows));
    if (indptr) {
        starts[0] = 0;
        memcpy(starts + 1, indptr, (size_t)twi_indptr_bytes(job->matrix));
    }
    for (int64_t place = 0, row = 0; place < list.arrays.blocks; ++place) {
        if (!indptr)
            row = index_at(list.rows, place);
        while (indptr && indptr[row + 1] <= place)
            ++row;
        const int64_t col = index_at(list.cols, place);
        if (col < 0 || col >= cols)
            return twi_check_place(context, job->matrix, row, col);
        keys[starts[row + 1]++] = (uint64_t)col << PLACE_BITS | (uint64_t)place;
    }
    return TW_OK;
}

static void sort_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const assembly *job = argument;
    for (int64_t row = first; row < last; ++row)
        twi_sort_distinct(job->keys + job->starts[row], job->starts[row + 1] - job->starts[row]);
}

/* Where the run of keys with one column ends. */
static int64_t run_end(const assembly *job, int64_t at, int64_t end) {
    const int64_t col = col_of(job->keys[at]);
    while (at < end && col_of(job->keys[at]) == col)
        ++at;
    return at;
}

static double run_sum(const assembly *job, int64_t first, int64_t end) {
    double sum = 0;
    for (int64_t at = first; at < end; ++at)
        sum += twi_element(value_of(job, job->keys[at]), job->matrix->dtype, 0);
    return sum;
}

static tw_status check_repeat(tw_context *context, const assembly *job, int64_t row, int64_t first,
                              int64_t end) {
    const int64_t col = col_of(job->keys[first]);
    if (!job->list->repeats_add)
        return twi_fail(context, TW_ERROR_ARGUMENT, "block (%" PRId64 ", %" PRId64 ") is repeated",
                        row, col);
    const double sum = run_sum(job, first, end);
    if (twi_dtype_holds(job->matrix->dtype, sum))
        return TW_OK;
    return twi_fail(context, TW_ERROR_ARGUMENT,
                    "the entries at (%" PRId64 ", %" PRId64 ") add up to %g, too large for %s", row,
                    col, sum, twi_dtype_name(job->matrix->dtype));
}

static tw_status count_distinct(tw_context *context, const assembly *job, int64_t rows) {
    int64_t count = job->matrix->indptr[0] = 0;
    for (int64_t row = 0; row < rows; ++row) {
        const int64_t last = job->starts[row + 1];
        for (int64_t at = job->starts[row]; at < last; ++at, ++count)
            if (at + 1 < last && col_of(job->keys[at] ^ job->keys[at + 1]) == 0) {
                const int64_t end = run_end(job, at, last);
                TWI_TRY(check_repeat(context, job, row, at, end));
                at = end - 1;
            }
        job->matrix->indptr[row + 1] = count;
    }
    return TW_OK;
}

/* For rows without repeats. With a constant size, the copy is one move. */
static inline __attribute__((always_inline)) void gather_blocks(const assembly *job, int64_t first,
                                                                int64_t last, size_t bytes) {
    const uint64_t *keys = job->keys + job->starts[first];
    const int64_t count = job->starts[last] - job->starts[first], stride = job->list->value_stride;
    const char *from = job->list->arrays.values;
    int32_t *indices = job->matrix->indices + job->matrix->indptr[first];
    char *values = (char *)job->matrix->values + job->matrix->indptr[first] * bytes;
    for (int64_t at = 0; at < count; ++at) {
        indices[at] = (int32_t)col_of(keys[at]);
        memcpy(values + at * bytes, from + (keys[at] & PLACE_MASK) * stride, bytes);
    }
}

static void gather_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const assembly *job = argument;
    const tw_bsr *matrix = job->matrix;
    const int64_t bytes = twi_block_bytes(matrix), last_key = job->starts[last] - 1;
    int64_t block = matrix->indptr[first];
    if (matrix->indptr[last] - block == job->starts[last] - job->starts[first] &&
        (bytes == 4 || bytes == 8)) {
        bytes == 4 ? gather_blocks(job, first, last, 4) : gather_blocks(job, first, last, 8);
        return;
    }
    for (int64_t row = first; row < last; ++row)
        for (int64_t at = job->starts[row], end; at < job->starts[row + 1]; at = end, ++block) {
            end = run_end(job, at, job->starts[row + 1]);
            const char *ahead = value_of(job, job->keys[twi_min(at + PREFETCHED, last_key)]);
            __builtin_prefetch(ahead);
            __builtin_prefetch(ahead + bytes - 1);
            matrix->indices[block] = (int32_t)col_of(job->keys[at]);
            if (end > at + 1)
                twi_set_element(matrix->values, matrix->dtype, block, run_sum(job, at, end));
            else
                memcpy((char *)matrix->values + block * bytes, value_of(job, job->keys[at]),
                       (size_t)bytes);
        }
}

static tw_status assemble(tw_context *context, assembly *job, tw_sparse *matrix) {
    const tw_bsr *listed = &job->list->arrays;
    const int64_t rows = twi_block_rows(listed);
    const int threads = twi_threads_for_bytes(context, twi_value_bytes(listed));
    TWI_TRY(twi_allocate_on(context, TW_CPU, (rows + 2) * (int64_t)sizeof *job->starts,
                            (void **)&job->starts));
    TWI_TRY(twi_allocate_on(context, TW_CPU, listed->blocks * (int64_t)sizeof *job->keys,
                            (void **)&job->keys));
    TWI_TRY(scatter_keys(context, job));
    if (listed->blocks > 0)
        twi_parallel_for(context, threads, rows, ROWS_AT_ONCE, sort_rows, job);
    TWI_TRY(count_distinct(context, job, rows));
    TWI_TRY(twi_sparse_reserve(context, matrix, job->matrix->indptr[rows]));
    twi_parallel_for(context, threads, rows, ROWS_AT_ONCE, gather_rows, job);
    return twi_check_padding(context, job->matrix);
}

tw_status twi_assemble_blocks_on_cpu(tw_context *context, const twi_block_list *list,
                                     tw_sparse **matrix) {
    TWI_TRY(twi_check_sizes(context, &list->arrays));
    if ((uint64_t)list->arrays.blocks > PLACE_MASK)
        return twi_fail(context, TW_ERROR_ARGUMENT, "cannot sort 2^%d or more blocks", PLACE_BITS);
    const double bytes =
        2 * (double)twi_indptr_bytes(&list->arrays) +
        (double)list->arrays.blocks * (double)(sizeof(uint64_t) + sizeof(int32_t)) +
        (double)twi_value_bytes(&list->arrays);
    if (!twi_host_can_hold(bytes))
        return twi_fail(context, TW_ERROR_MEMORY,
                        "not enough memory: sorting %" PRId64 " blocks into %" PRId64
                        " rows needs %.4g GiB",
                        list->arrays.blocks, twi_block_rows(&list->arrays), bytes / (1 << 30));
    TWI_TRY(twi_sparse_create(context, TW_CPU, &list->arrays, matrix));
    assembly job = {.list = list, .matrix = &(*matrix)->arrays};
    const tw_status status = assemble(context, &job, *matrix);
    twi_free_on(TW_CPU, job.starts);
    twi_free_on(TW_CPU, job.keys);
    return status;
}

tw_status tw_internal_sparse_assemble(tw_context *context, const twi_block_list *list,
                                      tw_sparse **matrix) {
    tw_sparse *made = NULL;
    const tw_status status = twi_assemble_blocks_on_cpu(context, list, &made);
    return twi_sparse_deliver(status, made, matrix);
}
