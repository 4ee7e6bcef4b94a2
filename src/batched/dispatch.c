#include "batched/dispatch.h"

#include <inttypes.h>
#include <string.h>

#include "batched/info.h"
#include "core/view.h"

/* One matrix of this size fills 4 TiB; beyond it, workspace sizes could overflow. */
static const int64_t MAX_SIZE = INT64_C(1) << 20;

static const twi_kernel *const *kernels_of(const tw_context *context, const twi_family *family) {
    return twi_on_gpu(context) ? family->gpu : family->cpu;
}

static bool covers(const twi_kernel *kernel, const tw_context *context, tw_dtype dtype, int64_t n) {
    return n == 0 || !kernel->covers || kernel->covers(context, dtype, n);
}

static bool answers_to(const twi_kernel *kernel, const char *forced) {
    return !*forced || strcmp(forced, kernel->name) == 0;
}

/* A forced kernel hands the tasks that it does not take on to those after it. */
static const twi_kernel *pick(const tw_context *context, const twi_family *family,
                              const twi_run *run) {
    const char *forced = context->forced_kernel;
    for (const twi_kernel *const *next = kernels_of(context, family); *next; ++next) {
        const twi_kernel *kernel = *next;
        if (!answers_to(kernel, forced) || !covers(kernel, context, run->dtype, run->n))
            continue;
        if (kernel->takes && !kernel->takes(run))
            forced = "";
        else if (*forced || !kernel->suits || kernel->suits(context, run))
            return kernel;
    }
    return NULL;
}

static tw_status check_size(tw_context *context, int64_t n) {
    if (n > MAX_SIZE)
        return twi_fail(context, TW_ERROR_ARGUMENT, "n is %" PRId64 ", over the limit of %" PRId64,
                        n, MAX_SIZE);
    return TW_OK;
}

static size_t workspace_for(const twi_kernel *kernel, const tw_context *context, tw_dtype dtype,
                            int64_t count, int64_t n) {
    if (count == 0 || n == 0)
        return 0;
    if (kernel->builds)
        return kernel->builds->workspace[context->isa][dtype == TW_F64](context, count, n);
    return kernel->workspace ? kernel->workspace(context, dtype, count, n) : 0;
}

tw_status twi_kernel_run(tw_context *context, const twi_kernel *kernel, const twi_run *run,
                         void *workspace) {
    if (!kernel->builds)
        return kernel->run(context, run, workspace);
    kernel->builds->run[context->isa][run->dtype == TW_F64](context, run, workspace);
    return TW_OK;
}

tw_status twi_choose(tw_context *context, const twi_family *family, const twi_run *run,
                     twi_choice *choice) {
    *choice = (twi_choice){0};
    TWI_TRY(check_size(context, run->n));
    choice->kernel = pick(context, family, run);
    if (!choice->kernel)
        return twi_fail(context, TW_ERROR_ARGUMENT, "no kernel named %s covers n = %" PRId64,
                        context->forced_kernel, run->n);
    /* A wide run can keep every worker busy, however few its matrices. */
    choice->bytes = workspace_for(choice->kernel, context, run->dtype,
                                  run->wide ? INT32_MAX : run->count, run->n);
    return TW_OK;
}

tw_status twi_dispatch(tw_context *context, const twi_family *family, const twi_batch *batch) {
    twi_choice choice;
    void *workspace;
    TWI_TRY(twi_choose(context, family, &batch->first, &choice));
    TWI_TRY(twi_workspace_get(context, batch->runs ? choice.bytes : 0, &workspace));
    for (int64_t index = 0; index < batch->runs; ++index) {
        const twi_run run = twi_batch_run(batch, index);
        TWI_TRY(run.n == 0 ? twi_info_clear(context, &run)
                           : twi_kernel_run(context, choice.kernel, &run, workspace));
    }
    return TW_OK;
}

tw_status twi_family_workspace(tw_context *context, const twi_family *family, tw_dtype dtype,
                               int64_t count, int64_t n, size_t *bytes) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (!bytes)
        return twi_fail(context, TW_ERROR_ARGUMENT, "bytes is NULL");
    if (!twi_is_float(dtype))
        return twi_fail(context, TW_ERROR_ARGUMENT, "the type %d is neither f32 nor f64",
                        (int)dtype);
    if (count < 0 || n < 0)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is negative", n < 0 ? "n" : "batch");
    TWI_TRY(check_size(context, n));
    *bytes = 0;
    for (const twi_kernel *const *kernel = kernels_of(context, family); *kernel; ++kernel) {
        if (!answers_to(*kernel, context->forced_kernel) || !covers(*kernel, context, dtype, n))
            continue;
        const size_t needed = workspace_for(*kernel, context, dtype, count, n);
        *bytes = needed > *bytes ? needed : *bytes;
        if (!(*kernel)->suits && !(*kernel)->takes) /* no later kernel can be picked */
            break;
    }
    return TW_OK;
}

const char *twi_usual_kernel(const tw_context *context, const twi_family *family, tw_dtype dtype,
                             int64_t n) {
    const twi_operand dense = {NULL, n * n, n, 1};
    const twi_kernel *kernel =
        pick(context, family,
             &(twi_run){.dtype = dtype, .count = INT32_MAX, .n = n, .a = dense, .out = dense});
    return kernel ? kernel->name : NULL;
}
