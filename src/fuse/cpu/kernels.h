/* What one build of this folder's files gives to another. */
#ifndef TW_FUSE_CPU_KERNELS_H
#define TW_FUSE_CPU_KERNELS_H

#include "cpu/vector.h"
#include "fuse/job.h"

/* What is no index must not pass for one. */
static inline int32_t index_from(real value) { return fabs(value) < 0x1p31 ? (int32_t)value : -1; }

/* Fills an item's matrix with NaN. */
static inline void fill_with_nan(const twi_array *x, int parts, int64_t offset) {
    for (int i = 0; i < x->rows; ++i)
        for (int j = 0; j < x->cols; ++j)
            for (int p = 0; p < parts; ++p)
                ((loose_real *)x->data)[offset + i * x->row_stride + j * x->col_stride + p] = NAN;
}

/* Between LANES complex numbers in memory and the vectors of their two parts. */
TWI_INLINE vec load_part(const loose_real *from, int part) {
    const vec_mask lane = __builtin_convertvector(vec_indices(), vec_mask);
    const vec_mask place = (2 * lane + part) & (LANES - 1);
    return vec_select(lane < LANES / 2, vec_permute(*(const loose_vec *)from, place),
                      vec_permute(*(const loose_vec *)(from + LANES), place));
}

TWI_INLINE void store_parts(loose_real *to, vec re, vec im) {
    const vec_mask lane = __builtin_convertvector(vec_indices(), vec_mask);
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
        const vec_mask place = (lane + half * LANES) >> 1;
        ((loose_vec *)to)[half] =
            vec_select((lane & 1) == 0, vec_permute(re, place), vec_permute(im, place));
    }
}

tw_status TWI_VARIANT(twi_run_compact)(tw_context *context, const twi_job *job,
                                       const twi_round *round, const twi_stage *stage);

#endif
