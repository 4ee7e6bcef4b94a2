/* What the host's parts share: laying a job out, and running its steps and products. */
#ifndef TW_BATCHED_SPECTRAL_DRIVER_H
#define TW_BATCHED_SPECTRAL_DRIVER_H

#include "batched/spectral/decompose.h"

enum { SKEW = 8 }; /* in a pitch, so that columns differ in their cache sets */

typedef struct decomposition {
    tw_context *context;
    const twi_spectral_device *device;
    twi_spectral_job job;
} decomposition;

static inline twi_columns take(twi_spectral_job *job, int64_t rows, int64_t cols) {
    const twi_columns taken = {job->stride, twi_round_up(rows, TWI_SPECTRAL_PADDING) + SKEW};
    job->stride += taken.pitch * cols + TWI_SPECTRAL_PADDING; /* a last vector reads past the end */
    return taken;
}

/* After the last array is taken. */
static inline twi_spectral_job with_every_part(twi_spectral_job job) {
    job.stride *= twi_parts_of(job.run.dtype);
    return job;
}

static inline tw_status run_step(const decomposition *d, twi_spectral_step step, int64_t items,
                                 int64_t work) {
    return d->device->run(d->context, &d->job, step, items, work);
}

static inline twi_operand at(const decomposition *d, twi_columns x, int64_t row, int64_t col) {
    return (twi_operand){d->job.memory + x.offset + col * x.pitch + row, d->job.stride, 1, x.pitch};
}

/* C = alpha A B + beta C */
static inline tw_status multiply_reals(const decomposition *d, double alpha, double beta, int64_t m,
                                       int64_t n, int64_t k, twi_operand a, twi_operand b,
                                       twi_operand c) {
    const twi_gemm product = {.dtype = TW_F64,
                              .count = d->job.run.count,
                              .m = m,
                              .n = n,
                              .k = k,
                              .a = a,
                              .b = b,
                              .c = c,
                              .alpha = alpha,
                              .beta = beta};
    return m > 0 && n > 0 ? d->device->multiply(d->context, &product) : TW_OK;
}

static inline twi_operand imaginary_parts(const decomposition *d, twi_operand x) {
    x.data = (double *)x.data + twi_between_parts(&d->job);
    return x;
}

/* What `multiply` does: C = A B, C -= A B, or C = conj(A) B. */
typedef enum product_kind { SETS, SUBTRACTS, CONJUGATES } product_kind;

static inline tw_status multiply(const decomposition *d, product_kind kind, int64_t m, int64_t n,
                                 int64_t k, twi_operand a, twi_operand b, twi_operand c) {
    const double beta = kind == SUBTRACTS, alpha = kind == SUBTRACTS ? -1 : 1;
    TWI_TRY(multiply_reals(d, alpha, beta, m, n, k, a, b, c));
    if (!twi_is_complex(d->job.run.dtype))
        return TW_OK;
    const twi_operand a_im = imaginary_parts(d, a), b_im = imaginary_parts(d, b),
                      c_im = imaginary_parts(d, c);
    const double of_a_im = kind == CONJUGATES ? -alpha : alpha;
    TWI_TRY(multiply_reals(d, -of_a_im, 1, m, n, k, a_im, b_im, c));
    TWI_TRY(multiply_reals(d, alpha, beta, m, n, k, a, b_im, c_im));
    return multiply_reals(d, of_a_im, 1, m, n, k, a_im, b, c_im);
}

/* Applies the job's block of reflectors to Z, from the row of the first on: Z -= V (T V^H Z), where
 * T^-1 is the upper triangle of V^H V with each 1 / tau on its diagonal. */
static inline tw_status apply_block(const decomposition *d, twi_operand z) {
    const twi_spectral_job *job = &d->job;
    const int rows = job->lengths[job->side] - job->number;
    const twi_operand v = at(d, job->reflectors, job->number, 0),
                      y = twi_transposed(at(d, job->coefficients, 0, 0));
    TWI_TRY(run_step(d, TWI_COPY_REFLECTORS, job->count, 4 * (int64_t)rows));
    TWI_TRY(multiply(d, CONJUGATES, job->count, job->count, rows, twi_transposed(v), v,
                     twi_transposed(at(d, job->gram, 0, 0))));
    TWI_TRY(multiply(d, CONJUGATES, job->count, job->width, rows, twi_transposed(v), z, y));
    TWI_TRY(run_step(d, TWI_SOLVE_REFLECTORS, twi_divide_up(job->width, job->span),
                     (int64_t)job->span * job->count * job->count));
    return multiply(d, SUBTRACTS, rows, job->width, job->count, v, y, z);
}

twi_spectral_job twi_large_qr_job(const twi_spectral_device *device, const twi_run *run);
tw_status twi_large_qr(tw_context *context, const twi_spectral_device *device, const twi_run *run,
                       void *workspace);

#endif
