/* Memory on a context's device, and the workspace made from it. */
#include "core/memory.h"

#include <stdlib.h>

#include "core/backend.h"

enum { ALIGNMENT = 64, HUGE_PAGE = 1 << 21 };

tw_status tw_allocate(tw_context *context, size_t bytes, void **memory) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (!memory)
        return twi_fail(context, TW_ERROR_ARGUMENT, "memory is NULL");
    *memory = NULL;
    if (bytes == 0)
        return TW_OK;
    return twi_backend_of(context->device)->allocate(context, bytes, memory);
}

void tw_free(tw_context *context, void *memory) {
    if (context && memory)
        twi_backend_of(context->device)->free(context, memory);
}

tw_status tw_copy(tw_context *context, void *to, const void *from, size_t bytes) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (bytes == 0)
        return TW_OK;
    if (!to || !from)
        return twi_fail(context, TW_ERROR_ARGUMENT, "cannot copy to or from NULL");
    return twi_backend_of(context->device)->copy(context, to, from, bytes);
}

tw_status twi_zero(tw_context *context, void *memory, int64_t bytes) {
    return bytes ? twi_backend_of(context->device)->zero(context, memory, (size_t)bytes) : TW_OK;
}

tw_status twi_allocate_on(tw_context *context, int device, int64_t bytes, void **memory) {
    *memory = NULL;
    if (bytes == 0)
        return TW_OK;
    return (device == TW_CPU ? TWI_CPU_BACKEND.allocate
                             : TWI_GPU_BACKEND.pool_allocate)(context, (size_t)bytes, memory);
}

bool twi_can_pool(tw_context *context) {
    return !context->workspace.fixed &&
           (!twi_on_gpu(context) ||
            (context->gpu.has_pools && !TWI_GPU_BACKEND.is_capturing(context)));
}

void twi_free_on(int device, void *memory) {
    if (device == TW_CPU)
        free(memory);
    else if (memory)
        TWI_GPU_BACKEND.pool_free(device, memory, true);
}

void twi_free_async(tw_context *context, int device, void *memory) {
    if (device == TW_CPU)
        free(memory);
    else if (memory && context)
        TWI_GPU_BACKEND.pool_return(context, memory);
    else if (memory)
        TWI_GPU_BACKEND.pool_free(device, memory, false);
}

tw_status twi_allocate_in(tw_context *context, twi_allocations *held, int device, int64_t bytes,
                          void **memory) {
    if (held->count == TWI_MOST_ALLOCATIONS)
        return twi_fail(context, TW_ERROR_MEMORY, "cannot keep track of another allocation");
    TWI_TRY(twi_allocate_on(context, device, twi_max(bytes, 1), memory));
    held->memory[held->count] = *memory;
    held->devices[held->count++] = device;
    held->bytes += bytes;
    return TW_OK;
}

void twi_release(tw_context *context, twi_allocations *held) {
    held->bytes = 0;
    for (; held->count > 0; --held->count)
        twi_free_async(context, held->devices[held->count - 1], held->memory[held->count - 1]);
}

tw_status twi_finish(tw_context *context, tw_status status, twi_allocations *held) {
    twi_release(context, held);
    const tw_status waited = tw_context_synchronize(context);
    return status == TW_OK ? waited : status;
}

static tw_status allocate_copy(tw_context *context, twi_allocations *held, int device,
                               int64_t bytes, void **array) {
    const void *original = *array;
    TWI_TRY(twi_allocate_in(context, held, device, bytes, array));
    return tw_copy(context, *array, original, (size_t)bytes);
}

tw_status twi_to_host(tw_context *context, twi_allocations *held, int64_t bytes, void **array) {
    if (twi_on_gpu(context))
        TWI_TRY(allocate_copy(context, held, TW_CPU, bytes, array));
    return tw_context_synchronize(context);
}

tw_status twi_to_device(tw_context *context, twi_allocations *held, int64_t bytes, void **array) {
    return twi_on_gpu(context) ? allocate_copy(context, held, context->device, bytes, array)
                               : TW_OK;
}

void twi_workspace_release(tw_context *context) {
    if (!context->workspace.borrowed)
        tw_free(context, context->workspace.memory);
    context->workspace = (twi_workspace){0};
}

static tw_status replace_workspace(tw_context *context, size_t bytes, bool fixed) {
    void *memory;
    /* Small pages would put a packed block unevenly in the cache. */
    const bool wants_huge_pages =
        !twi_on_gpu(context) && bytes >= HUGE_PAGE / 4 && bytes < 2 * HUGE_PAGE;
    TWI_TRY(tw_allocate(context, wants_huge_pages ? 2 * HUGE_PAGE : bytes, &memory));
    twi_workspace_release(context);
    context->workspace = (twi_workspace){.memory = memory, .bytes = bytes, .fixed = fixed};
    return TW_OK;
}

tw_status twi_workspace_get(tw_context *context, size_t bytes, void **memory) {
    context->workspace.factors.family = NULL;
    if (bytes > context->workspace.bytes) {
        if (context->workspace.fixed)
            return twi_fail(context, TW_ERROR_MEMORY,
                            "the call needs %zu bytes of workspace, but it is fixed at %zu", bytes,
                            context->workspace.bytes);
        if (twi_on_gpu(context) && TWI_GPU_BACKEND.is_capturing(context))
            return twi_fail(context, TW_ERROR_MEMORY,
                            "reserve %zu bytes of workspace before capturing this call in a graph",
                            bytes);
        TWI_TRY(replace_workspace(context, bytes, false));
    }
    *memory = context->workspace.memory;
    return TW_OK;
}

tw_status tw_context_reserve_workspace(tw_context *context, size_t bytes) {
    return context ? replace_workspace(context, bytes, true) : TW_ERROR_ARGUMENT;
}

tw_status tw_context_set_workspace(tw_context *context, void *memory, size_t bytes) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if ((uintptr_t)memory % ALIGNMENT != 0)
        return twi_fail(context, TW_ERROR_ARGUMENT, "workspace must be aligned to %d bytes",
                        ALIGNMENT);
    twi_workspace_release(context);
    if (memory)
        context->workspace =
            (twi_workspace){.memory = memory, .bytes = bytes, .fixed = true, .borrowed = true};
    return TW_OK;
}
