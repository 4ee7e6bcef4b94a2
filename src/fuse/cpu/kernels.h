/* What one build of this folder's files gives to another. */
#ifndef TW_FUSE_CPU_KERNELS_H
#define TW_FUSE_CPU_KERNELS_H

#include "cpu/vector.h"
#include "fuse/job.h"

/* What is no index must not pass for one. */
static inline int32_t index_from(real value) { return fabs(value) < 0x1p31 ? (int32_t)value : -1; }

/* Fills an item's matrix with NaN. */
static inline void fill_with_nan(const twi_array *x, int64_t offset) {
    for (int i = 0; i < x->rows; ++i)
        for (int j = 0; j < x->cols; ++j)
            ((loose_real *)x->data)[offset + i * x->row_stride + j * x->col_stride] = NAN;
}

tw_status TWI_VARIANT(twi_run_compact)(tw_context *context, const twi_job *job,
                                       const twi_round *round, const twi_stage *stage);

#endif
