/* The families of QR and least squares, and their public calls. Their kernels round differently, so
 * the choice between them depends on the shape and the operation alone. */
#include <math.h>

#include "batched/ops.h"
#include "batched/qr/operands.h"

TWI_DECLARE_CPU_KERNEL(twi_qr_large);
TWI_DECLARE_CPU_KERNEL(twi_qr_compact);
TWI_DECLARE_CPU_KERNEL(twi_qr_columns);
TWI_DECLARE_GPU_KERNEL(twi_qr_large);
TWI_DECLARE_GPU_KERNEL(twi_qr_thread);
TWI_DECLARE_GPU_KERNEL(twi_qr_registers);
TWI_DECLARE_GPU_KERNEL(twi_lstsq_registers);
TWI_DECLARE_GPU_KERNEL(twi_qr_groups);
extern const twi_kernel twi_qr_wide, twi_qr_tsqr, twi_lstsq_shared, twi_lstsq_by_qr,
    twi_lstsq_by_svd;

// clang-format off
static const twi_named_kernel QR_CPU[] = {
    TWI_COMPOSED_KERNEL("wide", twi_qr_wide)
    TWI_CPU_KERNEL("large", twi_qr_large)
    TWI_COMPOSED_KERNEL("tsqr", twi_qr_tsqr)
    TWI_CPU_KERNEL("compact", twi_qr_compact)
    TWI_CPU_KERNEL("columns", twi_qr_columns)
    {0}};
static const twi_named_kernel QR_GPU[] = {
    TWI_COMPOSED_KERNEL("wide", twi_qr_wide)
    TWI_GPU_KERNEL("large", twi_qr_large)
    TWI_COMPOSED_KERNEL("tsqr", twi_qr_tsqr)
    TWI_GPU_KERNEL("thread", twi_qr_thread)
    TWI_GPU_KERNEL("registers", twi_qr_registers)
    TWI_GPU_KERNEL("groups", twi_qr_groups)
    {0}};
static const twi_named_kernel LSTSQ_CPU[] = {
    TWI_COMPOSED_KERNEL("by_qr", twi_lstsq_by_qr)
    TWI_COMPOSED_KERNEL("shared", twi_lstsq_shared)
    TWI_COMPOSED_KERNEL("tsqr", twi_qr_tsqr)
    TWI_CPU_KERNEL("compact", twi_qr_compact)
    TWI_CPU_KERNEL("columns", twi_qr_columns)
    {0}};
static const twi_named_kernel LSTSQ_GPU[] = {
    TWI_COMPOSED_KERNEL("by_svd", twi_lstsq_by_svd)
    TWI_COMPOSED_KERNEL("shared", twi_lstsq_shared)
    TWI_COMPOSED_KERNEL("tsqr", twi_qr_tsqr)
    TWI_GPU_KERNEL("registers", twi_lstsq_registers)
    TWI_GPU_KERNEL("groups", twi_qr_groups)
    {0}};
// clang-format on

static void normalize_qr(twi_run *run) {
    twi_swap_operands(run->flags & TWI_R_ALONE ? &run->out : &run->aux[0], &run->aux[TWI_R]);
    run->n = run->m ? run->n : 0;
}

/* A wide matrix is factored as its transpose. The pseudoinverse of a tall one is the transpose of
 * that of A^T, for which the identity has fewer columns. */
static void normalize_lstsq(twi_run *run) {
    const bool is_wide = run->m < run->n;
    if (is_wide) {
        const int64_t shorter = run->m;
        run->m = run->n;
        run->n = shorter;
        run->a = twi_transposed(run->a);
    } else if (twi_inverts(run)) {
        run->out = twi_transposed(run->out);
    }
    run->flags |= is_wide || twi_inverts(run) ? TW_OPTION_TRANSPOSE : 0;
    run->k = twi_inverts(run) ? run->n : run->k;
    if (run->tolerance < 0)
        run->tolerance = (double)run->m * tw_dtype_describe(run->dtype)->epsilon;
    /* The inverse of a smaller value could overflow. */
    const double least = twi_real_type(run->dtype) == TW_F32 ? 0x1p-100 : 0x1p-960;
    run->tolerance = fmin(fmax(run->tolerance, least), 1);
}

const twi_family TWI_QR = {"qr", QR_CPU, QR_GPU, normalize_qr, false},
                 TWI_LSTSQ = {"lstsq", LSTSQ_CPU, LSTSQ_GPU, normalize_lstsq, false};

tw_status tw_qr(tw_context *context, tw_view a, tw_view q, tw_view r, tw_extent extent,
                int32_t *info) {
    unsigned is_full = 0;
    TWI_TRY(twi_add_flag(context, &is_full, TWI_FULL, extent));
    if (!is_full && !q.data && q.dtype == 0)
        return twi_run_named(context, "qr_r", 0, (tw_view[]){a, r, TWI_DENSE(info)});
    return twi_run_named(context, is_full ? "qr_full" : "qr", 0,
                         (tw_view[]){a, q, r, TWI_DENSE(info)});
}

tw_status tw_lstsq(tw_context *context, tw_view a, tw_view b, tw_view x, double tolerance,
                   int32_t *ranks, int32_t *info) {
    return tw_run(context, tw_operation_named("lstsq"),
                  &(tw_options){sizeof(tw_options), 0, tolerance},
                  (tw_view[]){a, b, x, TWI_DENSE(ranks), TWI_DENSE(info)});
}

tw_status tw_pinv(tw_context *context, tw_view a, tw_view inverse, double tolerance,
                  int32_t *info) {
    return tw_run(context, tw_operation_named("pinv"),
                  &(tw_options){sizeof(tw_options), 0, tolerance},
                  (tw_view[]){a, inverse, TWI_DENSE(info)});
}
