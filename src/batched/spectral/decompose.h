/* The host's part of the decompositions of large matrices; see job.h. */
#ifndef TW_BATCHED_SPECTRAL_DECOMPOSE_H
#define TW_BATCHED_SPECTRAL_DECOMPOSE_H

#include "batched/spectral/job.h"
#include "gemm/unsplit.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum twi_spectral_kind { TWI_LARGE_EIGH, TWI_LARGE_SVD, TWI_LARGE_QR } twi_spectral_kind;

typedef struct twi_spectral_device {
    int tile; /* the side of a tile of A, a multiple of the padding */
    int span; /* the rows or columns in an item, which divide a tile */
    /* Runs `items` for each matrix. `work` is about the entries that one of them visits. */
    tw_status (*run)(tw_context *context, const twi_spectral_job *job, twi_spectral_step step,
                     int64_t items, int64_t work);
    tw_status (*multiply)(tw_context *context, const twi_gemm *product); /* as in unsplit.h */
} twi_spectral_device;

/* The workspace for each matrix of a run, which is a multiple of 64. */
int64_t twi_spectral_bytes(const twi_spectral_device *device, const twi_run *run,
                           twi_spectral_kind kind);

tw_status twi_spectral_decompose(tw_context *context, const twi_spectral_device *device,
                                 const twi_run *run, twi_spectral_kind kind, void *workspace);

#ifdef __cplusplus
}
#endif

/* The kernels are built for f64 and c128, and each build serves single precision too. */
#if TWI_COMPLEX
#define TWI_SINGLE c64
#else
#define TWI_SINGLE f32
#endif

#endif
