/* C = alpha A + beta B on the host. Each pair of rows is merged twice: to count, and to fill. */
#include "cpu/processor.h"
#include "sparse/element.h"
#include "sparse/padding.h"
#include "sparse/steps.h"

enum { ROWS_AT_ONCE = 1024 };

typedef struct adding {
    twi_summands terms;
    const tw_bsr *c;
} adding;

/* With a `width` of 0, it counts each row's blocks. */
static inline __attribute__((always_inline)) void
merge_rows(const adding *job, int64_t first, int64_t last, tw_dtype dtype, int64_t width) {
    const twi_summands terms = job->terms;
    const tw_bsr a = terms.a, b = terms.b, c = *job->c;
    for (int64_t row = first; row < last; ++row) {
        const int64_t a_end = a.indptr[row + 1], b_end = b.indptr[row + 1];
        int64_t at = width ? c.indptr[row] : 0;
        for (int64_t i = a.indptr[row], j = b.indptr[row]; i < a_end || j < b_end; ++at) {
            const int32_t left = i < a_end ? a.indices[i] : INT32_MAX,
                          right = j < b_end ? b.indices[j] : INT32_MAX;
            if (width)
                c.indices[at] = left < right ? left : right;
            for (int64_t e = 0; e < width; ++e)
                twi_set_element(c.values, dtype, at * width + e,
                                twi_sum_of(&terms, dtype, left <= right ? i * width + e : -1,
                                           right <= left ? j * width + e : -1));
            i += left <= right;
            j += right <= left;
        }
        if (!width)
            c.indptr[row + 1] = at;
    }
}

static void count_rows(const void *job, int thread, int64_t first, int64_t last) {
    (void)thread;
    merge_rows(job, first, last, TW_F32, 0);
}

static void fill_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const adding *job = argument;
    const int64_t width = job->c->block_size * job->c->block_size;
    if (job->c->dtype == TW_F32)
        width == 1 ? merge_rows(job, first, last, TW_F32, 1)
                   : merge_rows(job, first, last, TW_F32, width);
    else
        width == 1 ? merge_rows(job, first, last, TW_F64, 1)
                   : merge_rows(job, first, last, TW_F64, width);
    twi_clear_padding(job->c, first, last);
}

tw_status twi_add_on_cpu(tw_context *context, const twi_summands *terms, tw_sparse *c) {
    const adding job = {*terms, &c->arrays};
    const int64_t rows = twi_block_rows(job.c);
    const int threads =
        twi_threads_for_bytes(context, twi_value_bytes(&terms->a) + twi_value_bytes(&terms->b));
    twi_parallel_for(context, threads, rows, ROWS_AT_ONCE, count_rows, &job);
    TWI_TRY(twi_sparse_reserve(context, c, twi_sum_row_counts(job.c)));
    twi_parallel_for(context, threads, rows, ROWS_AT_ONCE, fill_rows, &job);
    return TW_OK;
}
