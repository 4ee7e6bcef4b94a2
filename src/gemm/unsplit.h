/* Products in f64 for the library's own algorithms. They never split k, and their bits depend on
 * their shapes and strides alone: not on the batch, the threads or a forced kernel. */
#ifndef TW_GEMM_UNSPLIT_H
#define TW_GEMM_UNSPLIT_H

#include "gemm/gemm.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The workspace has this many bytes for each thread that the context may use. */
int64_t twi_unsplit_thread_bytes(void);
void twi_multiply_unsplit_on_cpu(const tw_context *context, const twi_gemm *product,
                                 void *workspace);

tw_status twi_multiply_unsplit_on_gpu(tw_context *context, const twi_gemm *product);

#ifdef __cplusplus
}
#endif

#endif
