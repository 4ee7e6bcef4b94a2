#include "core/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/backend.h"
#include "core/internal.h"

const char *tw_version(void) { return TW_VERSION; }

const char *tw_status_name(tw_status status) {
    switch (status) {
    case TW_OK:
        return "success";
    case TW_ERROR_ARGUMENT:
        return "invalid argument";
    case TW_ERROR_NO_DEVICE:
        return "no such device";
    case TW_ERROR_MEMORY:
        return "not enough memory";
    case TW_ERROR_DEVICE:
        return "device fault";
    }
    return "unknown status";
}

tw_status twi_fail(tw_context *context, tw_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context->message, sizeof context->message, format, arguments);
    va_end(arguments);
    return status;
}

int tw_gpu_count(const char **reason) {
    const char *ignored;
    return TWI_GPU_BACKEND.count(reason ? reason : &ignored);
}

static bool device_exists(int device) {
    return device == TW_CPU || (device >= 0 && device < tw_gpu_count(NULL));
}

tw_status tw_device_describe(int device, tw_device_info *info) {
    if (!info || info->size < sizeof *info)
        return TW_ERROR_ARGUMENT;
    if (!device_exists(device))
        return TW_ERROR_NO_DEVICE;
    *info = (tw_device_info){.size = info->size};
    return twi_backend_of(device)->describe(device, info);
}

tw_status tw_context_create(int device, tw_context **context) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    *context = NULL;
    if (!device_exists(device))
        return TW_ERROR_NO_DEVICE;
    tw_context *created = calloc(1, sizeof *created);
    if (!created)
        return TW_ERROR_MEMORY;
    created->device = device;
    /* Some steps of GPU calls run on the host. */
    if (TWI_CPU_BACKEND.open(created) != TW_OK ||
        (twi_on_gpu(created) && TWI_GPU_BACKEND.open(created) != TW_OK)) {
        free(created);
        return TW_ERROR_NO_DEVICE;
    }
    *context = created;
    return TW_OK;
}

void tw_context_destroy(tw_context *context) {
    if (!context)
        return;
    twi_workspace_release(context);
    if (twi_on_gpu(context))
        TWI_GPU_BACKEND.close(context);
    free(context);
}

int tw_context_device(const tw_context *context) { return context ? context->device : TW_CPU; }

const char *tw_context_message(const tw_context *context) {
    return context ? context->message : "the context is NULL";
}

tw_status tw_context_set_stream(tw_context *context, void *stream) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (stream && !twi_on_gpu(context))
        return twi_fail(context, TW_ERROR_ARGUMENT, "a CPU context takes no stream");
    context->gpu.stream = stream;
    return TW_OK;
}

tw_status tw_context_set_threads(tw_context *context, int threads) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (threads < 0 || threads > TWI_MAX_THREADS)
        return twi_fail(context, TW_ERROR_ARGUMENT, "the thread count must be 0 to %d, not %d",
                        TWI_MAX_THREADS, threads);
    context->threads = threads;
    return TW_OK;
}

tw_status tw_context_synchronize(tw_context *context) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    return twi_on_gpu(context) ? TWI_GPU_BACKEND.synchronize(context) : TW_OK;
}

tw_status tw_context_start_timer(tw_context *context) {
    return context ? twi_backend_of(context->device)->start_timer(context) : TW_ERROR_ARGUMENT;
}

tw_status tw_context_stop_timer(tw_context *context, double *seconds) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (!seconds)
        return twi_fail(context, TW_ERROR_ARGUMENT, "seconds is NULL");
    return twi_backend_of(context->device)->stop_timer(context, seconds);
}

tw_kernel tw_context_last_kernel(const tw_context *context) {
    return context ? context->last_kernel : (tw_kernel){0};
}

void tw_internal_trust_pointers(tw_context *context) { context->gpu.trusts_pointers = true; }

bool tw_internal_is_capturing(tw_context *context) {
    return twi_on_gpu(context) && TWI_GPU_BACKEND.is_capturing(context);
}

int64_t tw_internal_memory_in_use(tw_context *context) {
    return twi_backend_of(context->device)->memory_in_use(context);
}

int64_t tw_internal_fail_allocation(tw_context *context, int64_t which) {
    const int64_t left = context->allocations_to_failure;
    context->allocations_to_failure = which;
    return left;
}
