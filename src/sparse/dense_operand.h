/* Dense matrices as the operands and results of sparse calls. */
#ifndef TW_SPARSE_DENSE_OPERAND_H
#define TW_SPARSE_DENSE_OPERAND_H

#include "core/view.h"

#ifdef __cplusplus
extern "C" {
#endif

/* SpMV or SpMM: Y = A X. With `positions`, block i of A is the transpose of block positions[i] of
 * the values. */
typedef struct twi_spmm_operands {
    tw_bsr a;
    const uint32_t *positions;
    const tw_bsr *source; /* the matrix that A is then the transpose of */
    twi_dense x, y;
} twi_spmm_operands;

/* Window w shows the matrix from entry (w * rows, w * cols), and the identity past its end. */
typedef struct twi_extraction {
    tw_bsr matrix;
    twi_dense window; /* the first */
    int64_t windows, window_stride;
} twi_extraction;

tw_status twi_spmm_on_cpu(tw_context *context, const twi_spmm_operands *job);
tw_status twi_spmm_on_gpu(tw_context *context, const twi_spmm_operands *job);
int64_t twi_spmm_gpu_workspace(const tw_bsr *a, int64_t columns);
tw_status twi_extract_on_cpu(tw_context *context, const twi_extraction *job);
void twi_extract_ragged(tw_context *context, const tw_bsr *matrix, const tw_sizes *sizes,
                        void *blocks);
tw_status twi_extract_on_gpu(tw_context *context, const twi_extraction *job);

#ifdef __cplusplus
}
#endif

#endif
