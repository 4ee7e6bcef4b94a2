/* Single passes over the entries of a matrix on the host. */
#include "sparse/element.h"
#include "sparse/padding.h"
#include "sparse/steps.h"

enum { ROWS_AT_ONCE = 256 };

typedef struct listing {
    twi_dense dense;
    const tw_bsr *csr;
} listing;

/* Counts each row's non-zeros while there are no values to write. */
static void list_non_zeros(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const listing *job = argument;
    const twi_dense dense = job->dense;
    const tw_bsr csr = *job->csr;
    for (int64_t i = first; i < last; ++i) {
        int64_t at = csr.values ? csr.indptr[i] : 0;
        for (int64_t j = 0; j < dense.cols; ++j) {
            const double value =
                twi_element(dense.data, csr.dtype, i * dense.row_stride + j * dense.col_stride);
            if (value != 0 && csr.values) {
                csr.indices[at] = (int32_t)j;
                twi_set_element(csr.values, csr.dtype, at, value);
            }
            at += value != 0;
        }
        if (!csr.values)
            csr.indptr[i + 1] = at;
    }
}

tw_status twi_list_non_zeros_on_cpu(tw_context *context, twi_dense dense, tw_sparse *csr) {
    const listing job = {dense, &csr->arrays};
    const int64_t bytes = twi_product(dense.rows * dense.cols, sizeof(float));
    tw_internal_parallel_for(context, bytes, dense.rows, ROWS_AT_ONCE, list_non_zeros, &job);
    TWI_TRY(twi_sparse_reserve(context, csr, twi_sum_row_counts(job.csr)));
    if (job.csr->blocks > 0)
        tw_internal_parallel_for(context, bytes, dense.rows, ROWS_AT_ONCE, list_non_zeros, &job);
    return TW_OK;
}

tw_status twi_list_rows_on_cpu(tw_context *context, const tw_bsr *csr, int32_t *rows) {
    (void)context;
    for (int64_t row = 0; row < csr->rows; ++row)
        for (int64_t at = csr->indptr[row]; at < csr->indptr[row + 1]; ++at)
            rows[at] = (int32_t)row;
    return TW_OK;
}

tw_status twi_list_coordinates_on_cpu(tw_context *context, const tw_bsr *csr, int64_t *rows,
                                      int64_t *cols) {
    (void)context;
    for (int64_t row = 0; row < csr->rows; ++row)
        for (int64_t at = csr->indptr[row]; at < csr->indptr[row + 1]; ++at) {
            rows[at] = row;
            cols[at] = csr->indices[at];
        }
    return TW_OK;
}

typedef struct copying {
    tw_bsr from, to;
    double scale;
    int64_t *unfit;
} copying;

static void note_unfit(int64_t *unfit, int64_t place) {
    int64_t seen = __atomic_load_n(unfit, __ATOMIC_RELAXED);
    while (
        (seen < 0 || place < seen) &&
        !__atomic_compare_exchange_n(unfit, &seen, place, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

static void copy_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const copying job = *(const copying *)argument;
    const int64_t width = job.from.block_size * job.from.block_size;
    const int64_t start = job.from.indptr[first] * width, end = job.from.indptr[last] * width;
    const void *from = job.from.values;
    if (job.from.dtype == TW_F32 && job.to.dtype == TW_F32)
        for (int64_t at = start; at < end; ++at)
            ((float *)job.to.values)[at] = (float)job.scale * ((const twi_loose_f32 *)from)[at];
    else if (job.from.dtype == TW_F64 && job.to.dtype == TW_F64)
        for (int64_t at = start; at < end; ++at)
            ((double *)job.to.values)[at] = job.scale * ((const twi_loose_f64 *)from)[at];
    else
        for (int64_t at = start; at < end; ++at) {
            const double value = job.scale * twi_element(from, job.from.dtype, at);
            if (twi_dtype_holds(job.to.dtype, value)) {
                twi_set_element(job.to.values, job.to.dtype, at, value);
            } else if (!twi_is_padding(&job.from, at)) {
                note_unfit(job.unfit, at);
                return;
            }
        }
    twi_clear_padding(&job.to, first, last);
}

tw_status twi_copy_values_on_cpu(tw_context *context, const tw_bsr *from, double scale,
                                 tw_dtype dtype, void *values, int64_t *unfit) {
    copying job = {*from, *from, scale, unfit};
    job.to.dtype = dtype;
    job.to.values = values;
    *unfit = -1;
    tw_internal_parallel_for(context, twi_value_bytes(from), twi_block_rows(from),
                             16 * ROWS_AT_ONCE, copy_rows, &job);
    return TW_OK;
}
