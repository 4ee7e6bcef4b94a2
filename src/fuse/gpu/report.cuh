// An item's status and indices, and NaN in the outputs of one that fails.
#ifndef TW_FUSE_GPU_REPORT_CUH
#define TW_FUSE_GPU_REPORT_CUH

#include <math.h>

#include "cuda/access.cuh"
#include "fuse/items.h"

// What is no index must not pass for one, as NaN would for 0.
template <typename T> TWI_DEVICE int32_t index_from(T value) {
    return value >= 0 ? int32_t(value) : -1;
}

// The outputs are the job's operands [first, last). `are_complex` has a bit for each operand.
template <typename T, typename Job>
TWI_DEVICE void report(const Job &job, int64_t item, T checked, int first, int last,
                       int64_t are_complex = 0) {
    if (job.info)
        job.info[item] = checked != 0 ? twi_status_from(checked) : 0;
#pragma unroll 1
    for (int o = first; checked != 0 && o < last; ++o) {
        const twi_array &x = job.operands[o];
        T *matrix = static_cast<T *>(x.data) + twi_item_offset(&job.box, &x, item);
#pragma unroll 1
        for (int e = 0; e < x.rows * x.cols; ++e) {
            T *entry = &matrix[e / x.cols * x.row_stride + e % x.cols * x.col_stride];
            entry[0] = T(NAN);
            if (are_complex && are_complex >> o & 1)
                entry[1] = T(NAN);
        }
    }
}

#endif
