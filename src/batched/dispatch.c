#include "batched/dispatch.h"

#include <inttypes.h>

#include "batched/factor_once.h"
#include "batched/gather.h"
#include "batched/info.h"
#include "core/memory.h"

/* One matrix of this size fills 4 TiB; beyond it, workspace sizes could overflow. */
static const int64_t MAX_SIZE = INT64_C(1) << 20;
static const int64_t MAX_LONGER_SIDE = INT64_C(1) << 28; /* of a rectangle */

static const twi_named_kernel *kernels_of(const tw_context *context, const twi_family *family) {
    return twi_on_gpu(context) ? family->gpu : family->cpu;
}

/* The build of a listed kernel, or NULL if it lacks the type or the size, or another is forced. */
static const twi_kernel *candidate(const tw_context *context, const twi_named_kernel *listed,
                                   const char *forced, tw_dtype dtype, int64_t n) {
    const twi_kernel *kernel = listed->builds[twi_on_gpu(context) ? 0 : context->isa][dtype];
    return kernel && (!*forced || strcmp(forced, listed->name) == 0) &&
                   (n == 0 || !kernel->supports_size || kernel->supports_size(context, n))
               ? kernel
               : NULL;
}

static size_t workspace_for(const tw_context *context, const twi_kernel *kernel, twi_run run) {
    /* Shared columns can keep every worker busy, however few the matrices. */
    run.count = twi_shares_columns(&run) && !kernel->spreads ? INT32_MAX : run.count;
    return run.count > 0 && run.n > 0 && kernel->workspace ? kernel->workspace(context, &run) : 0;
}

/* A forced kernel hands the operations that it does not support on to those after it. */
twi_choice twi_choose(const tw_context *context, const twi_family *family, const twi_run *run) {
    const char *forced = twi_forced(context, family->name);
    for (const twi_named_kernel *listed = kernels_of(context, family); listed->name; ++listed) {
        const twi_kernel *kernel = candidate(context, listed, forced, run->dtype, run->n);
        if (!kernel || (twi_shares_columns(run) && !kernel->shares_columns))
            continue;
        if (kernel->supports_operation && !kernel->supports_operation(run))
            forced = "";
        else if (*forced || !kernel->is_preferred || kernel->is_preferred(context, run))
            return (twi_choice){listed->name, kernel, workspace_for(context, kernel, *run)};
    }
    return (twi_choice){0};
}

twi_run twi_family_run(const twi_family *family, const twi_batch *batch, int64_t index) {
    twi_run run = batch->runs ? twi_batch_run(batch, index) : batch->first;
    if (family->normalize)
        family->normalize(&run);
    return run;
}

static tw_status check_size(tw_context *context, int64_t m, int64_t n) {
    if (n <= MAX_SIZE && m <= MAX_LONGER_SIDE)
        return TW_OK;
    return m <= n ? twi_fail(context, TW_ERROR_ARGUMENT,
                             "n is %" PRId64 ", over the limit of %" PRId64, n, MAX_SIZE)
                  : twi_fail(context, TW_ERROR_ARGUMENT,
                             "the matrices have sides of %" PRId64 " and %" PRId64
                             ", but the limits are %" PRId64 " and %" PRId64,
                             n, m, MAX_SIZE, MAX_LONGER_SIDE);
}

/* Callers may count on a GPU kernel that needs no workspace. So a later one that rounds alike, and
 * spreads many columns faster, takes its place only where the call may allocate or has room. */
static twi_choice faster_than(const tw_context *context, const twi_family *family,
                              const twi_run *run, twi_choice plain) {
    enum { FEW_COLUMNS = 16 };
    const int64_t columns = twi_product(run->k, twi_has_one_matrix(run) ? run->count : 1);
    if (!twi_on_gpu(context) || columns <= FEW_COLUMNS || plain.kernel->spreads ||
        *twi_forced(context, family->name) || run->flags & TW_OPTION_SAME_MATRIX)
        return (twi_choice){0};
    for (const twi_named_kernel *listed = family->gpu; listed->name; ++listed) {
        const twi_kernel *kernel = listed->builds[0][run->dtype];
        if (kernel && kernel->spreads && kernel->is_preferred && kernel->is_preferred(context, run))
            return (twi_choice){listed->name, kernel, workspace_for(context, kernel, *run)};
    }
    return (twi_choice){0};
}

static tw_status run_each(tw_context *context, const twi_family *family, const twi_batch *batch,
                          twi_choice choice, void *workspace) {
    twi_note_kernel(context, family->name, choice.name);
    for (int64_t index = 0; index < batch->runs; ++index) {
        const twi_run run = twi_family_run(family, batch, index);
        TWI_TRY(run.n == 0 ? twi_report_empty(context, &run)
                           : choice.kernel->run(context, &run, workspace));
    }
    return TW_OK;
}

static tw_status run_batch(tw_context *context, const void *argument, const twi_batch *batch,
                           size_t *bytes) {
    const twi_family *family = argument;
    const twi_run run = twi_family_run(family, batch, 0);
    TWI_TRY(check_size(context, twi_max(run.m, run.n), run.m ? twi_min(run.m, run.n) : run.n));
    const twi_choice choice = twi_choose(context, family, &run);
    if (!choice.kernel)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "the kernel '%s' does not support n = %" PRId64 " in %s",
                        twi_forced(context, family->name), run.n, twi_dtype_name(run.dtype));
    const size_t needed = batch->runs ? choice.bytes : 0;
    const twi_two_steps steps =
        batch->runs ? twi_plan_factor_once(context, family, &run, &choice) : (twi_two_steps){0};
    const twi_choice faster =
        batch->runs ? faster_than(context, family, &run, choice) : (twi_choice){0};
    if (bytes) {
        *bytes =
            (size_t)twi_max(twi_max((int64_t)needed, (int64_t)steps.bytes), (int64_t)faster.bytes);
        return TW_OK;
    }
    void *workspace;
    if (faster.kernel && twi_can_pool(context)) {
        TWI_TRY(twi_allocate_on(context, context->device, (int64_t)faster.bytes, &workspace));
        const tw_status status = run_each(context, family, batch, faster, workspace);
        twi_free_async(context, context->device, workspace);
        return status;
    }
    if (faster.kernel && context->workspace.fixed && faster.bytes <= context->workspace.bytes) {
        TWI_TRY(twi_workspace_get(context, faster.bytes, &workspace));
        return run_each(context, family, batch, faster, workspace);
    }
    if (twi_can_factor_once(context, family, &run, &steps))
        return twi_factor_once(context, family, batch, &steps);
    TWI_TRY(twi_workspace_get(context, needed, &workspace));
    return run_each(context, family, batch, choice, workspace);
}

tw_status twi_dispatch(tw_context *context, const twi_family *family, const twi_batch *batch,
                       size_t *bytes) {
    const twi_gathering rules = {.call = run_batch,
                                 .argument = family,
                                 .inputs = batch->inputs,
                                 .joins_columns = batch->element_bytes[TWI_B] > 0,
                                 .intensity = twi_max(twi_min(batch->first.n, MAX_SIZE) / 16, 1)};
    return twi_gather_runs(context, batch, &rules, bytes);
}

tw_status twi_family_workspace(tw_context *context, const twi_family *family, tw_dtype dtype,
                               int64_t count, int64_t n, bool shared, size_t *bytes) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (!bytes)
        return twi_fail(context, TW_ERROR_ARGUMENT, "bytes is NULL");
    if (!twi_is_inexact(dtype))
        return twi_fail(context, TW_ERROR_ARGUMENT, "the type %d is not f32, f64, c64 or c128",
                        (int)dtype);
    if (count < 0 || n < 0)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is negative", n < 0 ? "n" : "batch");
    TWI_TRY(check_size(context, n, n));
    *bytes = 0;
    const twi_run widest = {.task = shared ? TWI_SUBSTITUTE_SHARED : TWI_SOLVE,
                            .dtype = dtype,
                            .count = count,
                            .n = n,
                            .k = INT32_MAX,
                            .a.batch_stride = !shared};
    const char *forced = twi_forced(context, family->name);
    for (const twi_named_kernel *listed = kernels_of(context, family); listed->name; ++listed) {
        const twi_kernel *kernel = candidate(context, listed, forced, dtype, n);
        if (!kernel || (shared && !kernel->shares_columns))
            continue;
        const size_t needed = workspace_for(context, kernel, widest);
        *bytes = needed > *bytes ? needed : *bytes;
        if (kernel->supports_operation)
            forced = "";
        else if (*forced || !kernel->is_preferred) /* no later one can be picked */
            break;
    }
    return TW_OK;
}
