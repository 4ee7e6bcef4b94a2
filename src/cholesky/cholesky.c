/* The public Cholesky calls: check the arguments, pick a kernel, run it. */
#include "cholesky/cholesky.h"

#include <inttypes.h>
#include <string.h>

#include "batched/info.h"
#include "core/internal.h"

/* One matrix of this size fills 4 TiB; beyond it, workspace sizes could overflow. */
static const int64_t MAX_SIZE = INT64_C(1) << 20;

/* The rule: the first kernel of the list that covers the size and suits the run. A matrix must get
 * the same bits in any batch and layout, so only kernels that round alike may share a size. */
static const twi_cholesky_kernel *const CPU_KERNELS[] = {&twi_cholesky_lanes, &twi_cholesky_strips,
                                                         NULL};
static const twi_cholesky_kernel *const GPU_KERNELS[] = {
#ifdef TW_WITH_CUDA
    &twi_cholesky_thread, &twi_cholesky_warp, &twi_cholesky_block, &twi_cholesky_global,
#endif
    NULL};

static const twi_cholesky_kernel *const *kernels_of(const tw_context *context) {
    return twi_on_gpu(context) ? GPU_KERNELS : CPU_KERNELS;
}

static bool is_candidate(const twi_cholesky_kernel *kernel, const tw_context *context,
                         tw_dtype dtype, int64_t n) {
    return (!*context->forced_kernel || strcmp(context->forced_kernel, kernel->name) == 0) &&
           (n == 0 || !kernel->covers || kernel->covers(context, dtype, n));
}

static const twi_cholesky_kernel *pick_kernel(const tw_context *context, const twi_run *run) {
    const twi_cholesky_kernel *const *kernel = kernels_of(context);
    while (*kernel &&
           !(is_candidate(*kernel, context, run->dtype, run->n) &&
             (*context->forced_kernel || !(*kernel)->suits || (*kernel)->suits(context, run))))
        ++kernel;
    return *kernel;
}

static tw_status check_size(tw_context *context, int64_t n) {
    if (n > MAX_SIZE)
        return twi_fail(context, TW_ERROR_ARGUMENT, "n is %" PRId64 ", over the limit of %" PRId64,
                        n, MAX_SIZE);
    return TW_OK;
}

static size_t workspace_for(const twi_cholesky_kernel *kernel, const tw_context *context,
                            tw_dtype dtype, int64_t count, int64_t n) {
    return kernel->workspace && count > 0 && n > 0 ? kernel->workspace(context, dtype, count, n)
                                                   : 0;
}

static tw_status execute(tw_context *context, const twi_call *call, tw_triangle triangle,
                         bool factored) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (triangle != TW_LOWER && triangle != TW_UPPER)
        return twi_fail(context, TW_ERROR_ARGUMENT, "triangle must be TW_LOWER or TW_UPPER, not %d",
                        (int)triangle);
    twi_batch batch;
    TWI_TRY(twi_batch_plan(context, call, &batch));
    twi_run *first = &batch.first;
    first->factored = factored;
    if (triangle == TW_UPPER) {
        first->a = twi_transposed(first->a);
        if (!first->solves)
            first->out = twi_transposed(first->out);
    }

    TWI_TRY(check_size(context, first->n));
    const twi_cholesky_kernel *kernel = pick_kernel(context, first);
    if (!kernel)
        return twi_fail(context, TW_ERROR_ARGUMENT, "no kernel named %s covers n = %" PRId64,
                        context->forced_kernel, first->n);
    void *workspace;
    TWI_TRY(twi_workspace_get(
        context,
        workspace_for(kernel, context, first->dtype, batch.runs ? first->count : 0, first->n),
        &workspace));
    for (int64_t index = 0; index < batch.runs; ++index) {
        const twi_run run = twi_batch_run(&batch, index);
        TWI_TRY(run.n == 0 ? twi_info_clear(context, &run) : kernel->run(context, &run, workspace));
    }
    return TW_OK;
}

tw_status tw_cholesky(tw_context *context, tw_view a, tw_view factor, tw_triangle triangle,
                      int32_t *info) {
    return execute(context, &(twi_call){&a, NULL, &factor, "a", "the factor", info}, triangle,
                   false);
}

tw_status tw_cholesky_solve(tw_context *context, tw_view a, tw_view b, tw_view x,
                            tw_triangle triangle, int32_t *info) {
    return execute(context, &(twi_call){&a, &b, &x, "a", "the solution", info}, triangle, false);
}

tw_status tw_cholesky_solve_factored(tw_context *context, tw_view factor, tw_view b, tw_view x,
                                     tw_triangle triangle, int32_t *info) {
    return execute(context, &(twi_call){&factor, &b, &x, "the factor", "the solution", info},
                   triangle, true);
}

tw_status tw_cholesky_workspace(tw_context *context, tw_dtype dtype, int64_t batch, int64_t n,
                                size_t *bytes) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (!bytes)
        return twi_fail(context, TW_ERROR_ARGUMENT, "bytes is NULL");
    if (tw_dtype_size(dtype) == 0)
        return twi_fail(context, TW_ERROR_ARGUMENT, "the type %d is unknown", (int)dtype);
    if (batch < 0 || n < 0)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is negative", n < 0 ? "n" : "batch");
    TWI_TRY(check_size(context, n));
    *bytes = 0;
    for (const twi_cholesky_kernel *const *kernel = kernels_of(context); *kernel; ++kernel) {
        if (!is_candidate(*kernel, context, dtype, n))
            continue;
        const size_t needed = workspace_for(*kernel, context, dtype, batch, n);
        *bytes = needed > *bytes ? needed : *bytes;
        if (!(*kernel)->suits) /* no later kernel can be picked */
            break;
    }
    return TW_OK;
}

const char *tw_internal_cholesky_kernel(tw_context *context, tw_dtype dtype, int64_t n) {
    const twi_operand dense = {NULL, n * n, n, 1};
    const twi_cholesky_kernel *kernel = pick_kernel(
        context, &(twi_run){.dtype = dtype, .count = INT32_MAX, .n = n, .a = dense, .out = dense});
    return kernel ? kernel->name : NULL;
}
