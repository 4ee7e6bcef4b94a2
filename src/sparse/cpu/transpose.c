/* A transpose on the host, by a counting sort. A thread owns a range of rows with an equal share of
 * the blocks, and a cursor for each column. Scattered writes bound it, so they are prefetched. */
#include "core/memory.h"
#include "cpu/processor.h"
#include "sparse/cpu/sampling.h"
#include "sparse/padding.h"
#include "sparse/steps.h"

enum { AHEAD = 16, CACHED_BYTES = 1 << 20, LINE = 64, SHORT_ROW = 2, STREAM_AHEAD = 1024 };

typedef struct transposing {
    twi_transposition arrays;
    int64_t parts, cols;
    int64_t *cursors; /* of all parts but the last, by part and column */
} transposing;

/* The last part's cursors are the result's indptr, from its second entry: each ends at the start of
 * the next row. */
static int64_t *cursors_of(const transposing *job, int64_t part) {
    return part + 1 == job->parts ? job->arrays.to.indptr + 1 : job->cursors + part * job->cols;
}

static int64_t first_row(const transposing *job, int64_t part) {
    const tw_bsr *from = &job->arrays.from;
    return part == job->parts ? twi_block_rows(from)
                              : twi_row_from(from, from->blocks / job->parts * part, 0);
}

static void count_columns(const void *argument, int thread, int64_t part, int64_t last) {
    (void)thread;
    const transposing *job = argument;
    const tw_bsr from = job->arrays.from;
    for (; part < last; ++part) {
        int64_t *counts = memset(cursors_of(job, part), 0, (size_t)job->cols * sizeof *counts);
        const int64_t end = from.indptr[first_row(job, part + 1)];
#pragma GCC unroll 4
        for (int64_t at = from.indptr[first_row(job, part)]; at < end; ++at)
            ++counts[from.indices[at]];
    }
}

static void start_cursors(const transposing *job) {
    const int64_t parts = job->parts, cols = job->cols;
    int64_t start = 0, *others = job->cursors, *last = cursors_of(job, parts - 1);
    for (int64_t col = 0; col < cols; ++col) {
        for (int64_t at = col; at < (parts - 1) * cols; at += cols) {
            start += others[at];
            others[at] = start - others[at];
        }
        start += last[col];
        last[col] = start - last[col];
    }
}

static inline __attribute__((always_inline)) void scatter(const transposing *job, int64_t part,
                                                          bool has_values, int64_t m, int64_t size,
                                                          bool prefetches) {
    const tw_bsr from = job->arrays.from, to = job->arrays.to;
    char *out = has_values ? to.values : (char *)job->arrays.positions;
    const int64_t bytes = m * m * size, last = first_row(job, part + 1),
                  horizon = from.indptr[last] - 2 * AHEAD;
    int64_t *cursors = cursors_of(job, part);
    for (int64_t row = first_row(job, part), at = from.indptr[row], place = 0; row < last; ++row) {
        const int64_t start = at, end = from.indptr[row + 1];
        for (; at < end; ++at) {
            if (prefetches && at < horizon) {
                const int64_t later = cursors[from.indices[at + AHEAD]];
                __builtin_prefetch(cursors + from.indices[at + 2 * AHEAD], 1);
                __builtin_prefetch(to.indices + later, 1);
                __builtin_prefetch(out + later * bytes, 1);
            }
            place = cursors[from.indices[at]]++;
            to.indices[place] = (int32_t)row;
            if (!has_values)
                ((uint32_t *)out)[place] = (uint32_t)at;
            for (int64_t i = 0; has_values && i < m; ++i)
                for (int64_t j = 0; j < m; ++j)
                    memcpy(out + place * bytes + (i * m + j) * size,
                           (const char *)from.values + at * bytes + (j * m + i) * size,
                           (size_t)size);
        }
        /* Near the diagonal, a row's last entry is the first in its row of the transpose. */
        for (int64_t ahead = 0; !prefetches && ahead < (end - start - 3) * bytes; ahead += LINE) {
            __builtin_prefetch((char *)(to.indices + place) + STREAM_AHEAD + ahead, 1);
            __builtin_prefetch(out + place * bytes + STREAM_AHEAD + ahead, 1);
            __builtin_prefetch((const char *)from.values + at * bytes + STREAM_AHEAD + ahead);
            __builtin_prefetch((const char *)(from.indices + at) + STREAM_AHEAD + ahead);
        }
    }
}

/* Blocks of 1. The places of a run of entries are found first, so that loading a cursor never
 * waits for the stores that the one before led to. */
static inline __attribute__((always_inline)) void scatter_short_rows(const transposing *job,
                                                                     int64_t part, int64_t size) {
    enum { RUN = 32 };
    const tw_bsr from = job->arrays.from, to = job->arrays.to;
    const int64_t last = from.indptr[first_row(job, part + 1)];
    int64_t *cursors = cursors_of(job, part), row = first_row(job, part) - 1;
    for (int64_t first = from.indptr[row + 1], row_end = first; first < last; first += RUN) {
        const int64_t end = twi_min(first + RUN, last);
        int64_t places[RUN];
#pragma GCC unroll 4
        for (int64_t at = first; at < end; ++at)
            places[at - first] = cursors[from.indices[at]]++;
        for (int64_t at = first; at < end; ++at) {
            while (at == row_end)
                row_end = from.indptr[++row + 1];
            to.indices[places[at - first]] = (int32_t)row;
            memcpy((char *)to.values + places[at - first] * size,
                   (const char *)from.values + at * size, (size_t)size);
        }
    }
}

static inline __attribute__((always_inline)) void scatter_scalars(const transposing *job,
                                                                  int64_t part, int64_t size) {
    const tw_bsr *from = &job->arrays.from;
    const bool is_large = twi_value_bytes(from) > CACHED_BYTES;
    if (is_large && twi_regularity_of(from).is_scattered)
        scatter(job, part, true, 1, size, true);
    else if (is_large && from->blocks <= SHORT_ROW * from->rows)
        scatter_short_rows(job, part, size);
    else
        scatter(job, part, true, 1, size, false);
}

static void scatter_parts(const void *argument, int thread, int64_t part, int64_t last) {
    (void)thread;
    const transposing *job = argument;
    const int64_t m = job->arrays.from.block_size;
    const size_t size = tw_dtype_size(job->arrays.from.dtype);
    for (; part < last; ++part)
        if (job->arrays.positions)
            scatter(job, part, false, 1, sizeof(uint32_t), true);
        else if (size == 2)
            scatter(job, part, true, m, 2, true);
        else if (size == 4)
            m == 1 ? scatter_scalars(job, part, 4) : scatter(job, part, true, m, 4, true);
        else
            m == 1 ? scatter_scalars(job, part, 8) : scatter(job, part, true, m, 8, true);
}

tw_status twi_transpose_on_cpu(tw_context *context, const twi_transposition *arrays) {
    const tw_bsr *from = &arrays->from;
    const int64_t cols = twi_block_cols(from), bytes = twi_value_bytes(from);
    /* The cursors take no more room than the values. */
    const int parts = (int)twi_min(twi_threads_for_bytes(context, bytes),
                                   bytes / (int64_t)sizeof(int64_t) / twi_max(cols, 1) + 1);
    transposing job = {*arrays, parts, cols, NULL};
    TWI_TRY(twi_allocate_on(context, TW_CPU, (parts - 1) * cols * (int64_t)sizeof *job.cursors,
                            (void **)&job.cursors));
    arrays->to.indptr[0] = 0;
    twi_parallel_for(context, parts, parts, 1, count_columns, &job);
    start_cursors(&job);
    twi_parallel_for(context, parts, parts, 1, scatter_parts, &job);
    twi_free_on(TW_CPU, job.cursors);
    if (!arrays->positions)
        twi_clear_padding(&arrays->to, 0, cols);
    return TW_OK;
}
