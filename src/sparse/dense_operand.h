/* Dense matrices as the operands and results of sparse calls. */
#ifndef TW_SPARSE_DENSE_OPERAND_H
#define TW_SPARSE_DENSE_OPERAND_H

#include "core/view.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Y = A X. */
typedef struct twi_application {
    tw_bsr a;
    twi_dense x, y;
} twi_application;

/* Window w shows the matrix from entry (w * rows, w * cols), and the identity past its end. */
typedef struct twi_extraction {
    tw_bsr matrix;
    twi_dense window; /* the first */
    int64_t windows, window_stride;
} twi_extraction;

tw_status twi_apply_on_cpu(tw_context *context, const twi_application *job);
tw_status twi_apply_on_gpu(tw_context *context, const twi_application *job);
tw_status twi_extract_on_cpu(tw_context *context, const twi_extraction *job);
tw_status twi_extract_on_gpu(tw_context *context, const twi_extraction *job);

#ifdef __cplusplus
}
#endif

#endif
