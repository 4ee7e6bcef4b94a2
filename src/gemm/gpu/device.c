/* The GPU as gemm.c sees it. A complex product runs as it is or in its real form, whichever is
 * estimated to be faster. */
#include "gemm/gpu/real_form.h"

/* With a shorter side, expanding a matrix costs more than any real kernel gains. */
enum { LEAST_FOR_REAL_FORM = 96 };

typedef struct route {
    twi_gemm_cost cost;
    bool is_real_form;
} route;

static tw_status choose(tw_context *context, const twi_gemm *p, route *best) {
    const char *forced = twi_forced(context, "gemm");
    const bool is_direct = twi_estimate_product(context, p, &best->cost);
    const bool may_be_real = twi_is_complex(p->dtype) && twi_min(twi_min(p->m, p->n), p->k) >=
                                                             (is_direct ? LEAST_FOR_REAL_FORM : 1);
    twi_gemm_cost as_real;
    best->is_real_form = may_be_real && !(is_direct && *forced) &&
                         twi_estimate_real_form(context, p, &as_real) &&
                         (!is_direct || as_real.nanoseconds < best->cost.nanoseconds);
    if (best->is_real_form)
        best->cost = as_real;
    if (is_direct || best->is_real_form)
        return TW_OK;
    twi_fail(context, TW_ERROR_ARGUMENT, "the kernel '%s' does not support this product", forced);
    return TW_ERROR_ARGUMENT;
}

static tw_status workspace_of(tw_context *context, const twi_gemm *product, int64_t *bytes) {
    route chosen;
    TWI_TRY(choose(context, product, &chosen));
    *bytes = chosen.cost.bytes;
    return TW_OK;
}

static tw_status multiply(tw_context *context, const twi_gemm *product) {
    route chosen;
    void *workspace;
    TWI_TRY(choose(context, product, &chosen));
    TWI_TRY(twi_workspace_get(context, (size_t)chosen.cost.bytes, &workspace));
    return (chosen.is_real_form ? twi_launch_real_form : twi_launch_product)(context, product,
                                                                             workspace);
}

const twi_gemm_device TWI_GPU_GEMM = {workspace_of, multiply, twi_gpu_gemm_kernel_at};
