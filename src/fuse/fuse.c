/* The public calls on a program that is complete. */
#include <stdlib.h>

#include "core/internal.h"
#include "core/memory.h"
#include "core/view.h"
#include "cpu/variants.h"
#include "fuse/device.h"
#include "fuse/rounds.h"

TWI_DECLARE_VARIANTS(extern const twi_fuse_device, twi_fuse);
extern const twi_fuse_device twi_fuse_f32_gpu, twi_fuse_f64_gpu;

const twi_fuse_device *twi_fuse_device_of(const tw_context *context, tw_dtype dtype) {
    static const twi_fuse_device *const CPU[TWI_ISA_COUNT][TWI_DTYPES] =
        TWI_REAL_VARIANT_TABLE(twi_fuse);
#ifdef TW_WITH_CUDA
    static const twi_fuse_device *const GPU[TWI_DTYPES] = TWI_BY_REAL_TYPE(twi_fuse, gpu);
    if (twi_on_gpu(context))
        return GPU[dtype];
#endif
    return CPU[context->isa][dtype];
}

/* What a call is to do with its plan. With neither a `text` nor `bytes`, it runs. */
typedef struct request {
    int32_t *info;
    size_t *bytes;
    const char **text;
    int capability, shared_bytes; /* of a GPU that is not the context's */
} request;

static twi_target target_of(const tw_context *context, const twi_job *job, const request *r) {
    enum { SHORT = 12 };
    const char *forced = twi_forced(context, "fuse");
    twi_target target = {context->device, r->capability, r->shared_bytes,
                         .fuses = strcmp(forced, "calls") != 0};
    if (twi_on_gpu(context)) {
        target.capability = context->gpu.capability;
        target.shared_bytes = context->gpu.shared_bytes;
    }
    const int64_t longest = job->batch.shape[twi_longest_axis(&job->batch)];
    target.has_short_axes =
        !target.capability && !*forced && longest < SHORT && job->batch.count > SHORT * longest;
    return target;
}

static void note_kernel(tw_context *context, const twi_plan *plan) {
    bool has_fused = false;
    for (int i = plan->shared_stages; i < plan->stage_count; ++i)
        has_fused |= plan->stages[i].is_fused;
    twi_note_kernel(context, "fuse",
                    !has_fused            ? "calls"
                    : twi_on_gpu(context) ? "thread"
                                          : "compact");
}

static tw_status check_statuses(tw_context *context, const tw_program *program,
                                const tw_view *operands, int32_t *info, int64_t count) {
    const tw_view view = {info, TW_I32, 1, {count}, {1}};
    TWI_TRY(twi_check_array(context, info, count, sizeof *info, "info"));
    for (int i = 0; i < program->inputs + program->outputs; ++i)
        if (twi_views_overlap(&view, &operands[i]))
            return twi_fail(context, TW_ERROR_ARGUMENT, "info overlaps operand %d", i);
    return TW_OK;
}

static tw_status serve(tw_context *context, tw_program *program, const tw_view *operands,
                       const request *r, twi_job *job, bool *shared_inputs) {
    const bool runs = !r->bytes && !r->text;
    TWI_TRY(twi_bind_operands(context, program, operands, runs, job));
    const int64_t count = job->batch.count;
    if (r->bytes)
        *r->bytes = 0;
    if (r->text)
        *r->text = "nothing, since the batch is empty";
    if (count == 0)
        return TW_OK;
    if (r->info)
        TWI_TRY(check_statuses(context, program, operands, r->info, count));
    for (int i = 0; i < program->inputs; ++i) {
        shared_inputs[i] = count > 1;
        for (int axis = 0; axis < job->batch.rank; ++axis)
            shared_inputs[i] &= job->operands[i].strides[axis] == 0;
    }
    TWI_TRY(twi_plan_for(context, program, target_of(context, job, r), shared_inputs, &job->plan));
    if (r->text) {
        *r->text = job->plan->text;
        return TW_OK;
    }
    job->operands[program->inputs + program->outputs].data = r->info;
    twi_find_axes(job);
    TWI_TRY(twi_run_rounds(context, job, r->bytes));
    if (runs)
        note_kernel(context, job->plan);
    return r->info && !program->status
               ? twi_zero(context, r->info, count * (int64_t)sizeof *r->info)
               : TW_OK;
}

static tw_status execute(tw_context *context, tw_program *program, const tw_view *operands,
                         request r) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (!program || !operands)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is NULL", program ? "operands" : "program");
    const size_t arrays = (size_t)program->inputs + (size_t)program->outputs + 1;
    twi_job job = {.operands = calloc(1, arrays * (sizeof(twi_array) + sizeof(bool)) +
                                             (size_t)program->count)};
    if (!job.operands)
        return twi_fail(context, TW_ERROR_MEMORY, "cannot allocate a program's operands");
    bool *shared_inputs = (bool *)(job.operands + arrays);
    job.axes = (uint8_t *)(shared_inputs + arrays);
    const tw_status status = serve(context, program, operands, &r, &job, shared_inputs);
    free(job.operands);
    return status;
}

tw_status tw_program_run(tw_context *context, tw_program *program, const tw_view *operands,
                         int32_t *info) {
    return execute(context, program, operands, (request){.info = info});
}

tw_status tw_program_workspace(tw_context *context, tw_program *program, const tw_view *operands,
                               size_t *bytes) {
    if (context && !bytes)
        return twi_fail(context, TW_ERROR_ARGUMENT, "bytes is NULL");
    return execute(context, program, operands, (request){.bytes = bytes});
}

tw_status tw_program_explain(tw_context *context, tw_program *program, const tw_view *operands,
                             const char **text) {
    return tw_internal_program_compile(context, program, operands, 0, 0, text);
}

tw_status tw_internal_program_compile(tw_context *context, tw_program *program,
                                      const tw_view *operands, int capability, int shared_bytes,
                                      const char **text) {
    if (context && !text)
        return twi_fail(context, TW_ERROR_ARGUMENT, "text is NULL");
#ifndef TW_WITH_CUDA
    if (context && capability)
        return twi_fail(context, TW_ERROR_NO_DEVICE, "this build is CPU only");
#endif
    return execute(context, program, operands,
                   (request){.text = text, .capability = capability, .shared_bytes = shared_bytes});
}
