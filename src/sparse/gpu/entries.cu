// Single passes over the entries of a matrix. Memory bounds their speed.
#include "cuda/ranks.cuh"
#include "cuda/reduce.cuh"
#include "cuda/scratch.cuh"
#include "sparse/padding.h"
#include "sparse/steps.h"

namespace {

// A warp owns a stretch of a row. It counts the non-zeros there, or lists them once there is room.
struct ListNonZeros {
    static constexpr int STRETCH = 1024;
    twi_dense dense;
    tw_bsr csr;
    int64_t per_row, *starts;
    bool counts;

    TWI_DEVICE void operator()(int64_t item) const {
        const int lane = int(item % WARP);
        const int64_t stretch = item / WARP, row = stretch / per_row;
        const int64_t left = stretch % per_row * STRETCH, right = min(left + STRETCH, dense.cols);
        int64_t next = counts ? 0 : starts[stretch];
#pragma unroll 4
        for (int64_t col = left + lane; col - lane < right; col += WARP) {
            const double value = col < right
                                     ? twi_element(dense.data, csr.dtype,
                                                   row * dense.row_stride + col * dense.col_stride)
                                     : 0;
            const unsigned kept = __ballot_sync(ALL_LANES, value != 0);
            if (value != 0 && !counts) {
                const int64_t at = next + __popc(kept & lanes_before(lane));
                csr.indices[at] = int32_t(col);
                twi_set_element(csr.values, csr.dtype, at, value);
            }
            next += __popc(kept);
        }
        if (lane == 0 && (counts || right == dense.cols))
            (counts ? starts[stretch] : csr.indptr[row + 1]) = next;
    }
};

struct ListCoordinates {
    const int32_t *indices;
    int64_t *rows, *cols;

    TWI_DEVICE void operator()(int64_t row, int64_t at) const {
        rows[at] = row;
        cols[at] = indices[at];
    }
};

struct CopyValues {
    tw_bsr from;
    double scale;
    tw_dtype dtype;
    void *values;
    bool has_padding;
    unsigned long long *unfit; // the complement of the first such place, or 0

    TWI_DEVICE void operator()(int64_t at) const {
        const double value = has_padding && twi_is_padding(&from, at)
                                 ? 0
                                 : scale * twi_element(from.values, from.dtype, at);
        if (!unfit || twi_dtype_holds(dtype, value))
            twi_set_element(values, dtype, at, value);
        else
            atomicMax(unfit, ~static_cast<unsigned long long>(at));
    }
};

} // namespace

tw_status twi_list_non_zeros_on_gpu(tw_context *context, twi_dense dense, tw_sparse *csr) {
    return with_scratch(context, [&](Scratch &scratch) {
        const int64_t per_row = twi_max(twi_divide_up(dense.cols, ListNonZeros::STRETCH), 1),
                      stretches = dense.rows * per_row;
        int64_t *starts, count;
        TWI_TRY(scratch.allocate(stretches + 1, starts));
        TWI_TRY(for_each_item(context, stretches * WARP,
                              ListNonZeros{dense, csr->arrays, per_row, starts, true}));
        TWI_TRY(scratch.scan(starts, stretches, count));
        TWI_TRY(twi_sparse_reserve(context, csr, count));
        TWI_TRY(twi_zero(context, csr->arrays.indptr, sizeof(int64_t)));
        return for_each_item(context, stretches * WARP,
                             ListNonZeros{dense, csr->arrays, per_row, starts, false});
    });
}

tw_status twi_list_rows_on_gpu(tw_context *context, const tw_bsr *csr, int32_t *rows) {
    return for_each_entry(context, csr->indptr, csr->rows, csr->blocks, WriteRank<int32_t>{rows});
}

tw_status twi_list_coordinates_on_gpu(tw_context *context, const tw_bsr *csr, int64_t *rows,
                                      int64_t *cols) {
    return for_each_entry(context, csr->indptr, csr->rows, csr->blocks,
                          ListCoordinates{csr->indices, rows, cols});
}

tw_status twi_copy_values_on_gpu(tw_context *context, const tw_bsr *from, double scale,
                                 tw_dtype dtype, void *values, int64_t *unfit) {
    return with_scratch(context, [&](Scratch &scratch) {
        CopyValues job = {*from, scale, dtype, values, twi_has_padding(from), nullptr};
        unsigned long long found = 0;
        if (dtype != from->dtype && dtype != TW_F64)
            TWI_TRY(scratch.allocate_zeros(1, job.unfit));
        TWI_TRY(for_each_item(context, from->blocks * from->block_size * from->block_size, job));
        if (job.unfit)
            TWI_TRY(scratch.read(job.unfit, 1, &found));
        *unfit = int64_t(~found);
        return TW_OK;
    });
}
