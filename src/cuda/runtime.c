#include "cuda/runtime.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/backend.h"
#include "core/internal.h"
#include "core/numbers.h"
#include "cuda/current.h"
#include "cuda/pool.h"

/* A kernel has 48 KiB of shared memory unless it opts in to more, and 1 KiB of that may be static.
 */
enum { DEFAULT_SHARED_BYTES = 47 * 1024, OLDEST_CAPABILITY = 80 };

static int attribute(enum cudaDeviceAttr which, int device) {
    int value = 0;
    cudaDeviceGetAttribute(&value, which, device);
    return value;
}

static atomic_bool has_started;
static bool is_inherited;
static void note_fork(void) { is_inherited = has_started; }
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

bool twi_cuda_is_inherited(void) { return is_inherited; }

static char driver_message[160];

static void describe_driver(void) {
    enum { MAJOR = CUDART_VERSION / 1000, OLDEST_DRIVER = MAJOR >= 13 ? 580 : 525 };
    int version = 0;
    char found[64] = "there is no NVIDIA driver";
    if (cudaDriverGetVersion(&version) == cudaSuccess && version > 0)
        snprintf(found, sizeof found, "the NVIDIA driver is too old: it is for CUDA %d.%d",
                 version / 1000, version % 1000 / 10);
    snprintf(driver_message, sizeof driver_message,
             "%s, and this build uses CUDA %d, which needs driver %d or later", found, MAJOR,
             OLDEST_DRIVER);
}

static int count_devices(const char **reason) {
    int count = 0;
    if (is_inherited) {
        *reason = describe(cudaErrorInitializationError);
        return 0;
    }
    const cudaError_t error = cudaGetDeviceCount(&count);
    if (error == cudaSuccess && count > 0) {
        has_started = true;
        return count;
    }
    cudaGetLastError();
    if (error == cudaErrorInsufficientDriver || error == cudaErrorStubLibrary) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, describe_driver);
        *reason = driver_message;
    } else {
        *reason = describe(error == cudaSuccess ? cudaErrorNoDevice : error);
    }
    return 0;
}

static tw_status describe_device(int device, tw_device_info *info) {
    struct cudaDeviceProp properties;
    if (cudaGetDeviceProperties(&properties, device) != cudaSuccess)
        return TW_ERROR_DEVICE;
    snprintf(info->name, sizeof info->name, "%s", properties.name);
    snprintf(info->architecture, sizeof info->architecture, "sm_%d%d", properties.major,
             properties.minor);
    info->processors = properties.multiProcessorCount;
    info->memory_bytes = (int64_t)properties.totalGlobalMem;
    info->shared_memory_bytes = (int64_t)properties.sharedMemPerBlockOptin;
    info->clock_khz = attribute(cudaDevAttrClockRate, device);
    info->memory_clock_khz = attribute(cudaDevAttrMemoryClockRate, device);
    return TW_OK;
}

/* From NVIDIA's published peaks. Cards for graphics have 512, against 128 in plain f32, and GeForce
 * cards halve that when the sums are in f32. Only its name tells a GeForce. */
static int f16_rate(int device, int capability) {
    const bool is_for_graphics = capability == 86 || capability == 89 || capability / 10 == 12;
    struct cudaDeviceProp properties;
    if (!is_for_graphics)
        return capability < 90 ? 1024 : 2048;
    return cudaGetDeviceProperties(&properties, device) == cudaSuccess &&
                   strstr(properties.name, "GeForce")
               ? 256
               : 512;
}

static tw_status open_context(tw_context *context) {
    const int device = context->device;
    context->gpu.capability = 10 * attribute(cudaDevAttrComputeCapabilityMajor, device) +
                              attribute(cudaDevAttrComputeCapabilityMinor, device);
    if (context->gpu.capability < OLDEST_CAPABILITY)
        return TW_ERROR_NO_DEVICE;
    context->gpu.multiprocessors = attribute(cudaDevAttrMultiProcessorCount, device);
    context->gpu.shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    context->gpu.reads_host_memory = attribute(cudaDevAttrPageableMemoryAccess, device);
    context->gpu.has_pools = attribute(cudaDevAttrMemoryPoolsSupported, device);
    context->gpu.f16_rate = f16_rate(device, context->gpu.capability);
    return TW_OK;
}

static void close_context(tw_context *context) {
    if (is_inherited)
        return;
    const twi_previous previous = enter(context);
    const enum cudaStreamCaptureMode mode = exchange_capture_mode(cudaStreamCaptureModeRelaxed);
    if (context->gpu.mailbox)
        cudaFreeHost(context->gpu.mailbox);
    if (context->gpu.pool)
        twi_cuda_pool_close(context);
    for (int i = 0; i < 2; ++i)
        if (context->gpu.timer_events[i])
            cudaEventDestroy(context->gpu.timer_events[i]);
    exchange_capture_mode(mode);
    leave(context, previous, cudaSuccess, "close");
}

tw_status twi_cuda_allocate(tw_context *context, size_t bytes, void **memory) {
    char action[64];
    snprintf(action, sizeof action, "allocate %zu bytes", bytes);
    const twi_previous previous = enter(context);
    return leave(context, previous, cudaMalloc(memory, bytes_to_ask(context, bytes)), action);
}

void twi_cuda_free(tw_context *context, void *memory) {
    if (is_inherited)
        return;
    const twi_previous previous = enter(context);
    const enum cudaStreamCaptureMode mode = exchange_capture_mode(cudaStreamCaptureModeRelaxed);
    cudaFree(memory);
    exchange_capture_mode(mode);
    leave(context, previous, cudaSuccess, "free memory");
}

tw_status twi_cuda_copy(tw_context *context, void *to, const void *from, size_t bytes) {
    const twi_previous previous = enter(context);
    return leave(context, previous,
                 cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, context->gpu.stream), "copy");
}

tw_status twi_cuda_zero(tw_context *context, void *memory, size_t bytes) {
    const twi_previous previous = enter(context);
    return leave(context, previous, cudaMemsetAsync(memory, 0, bytes, context->gpu.stream),
                 "clear memory");
}

/* The bytes of the device's memory that any process has taken. */
static int64_t memory_in_use(tw_context *context) {
    size_t available = 0, total = 0;
    const twi_previous previous = enter(context);
    leave(context, previous, cudaMemGetInfo(&available, &total), "measure memory");
    return (int64_t)(total - available);
}

tw_status twi_cuda_check_pointer(tw_context *context, const void *pointer, size_t alignment,
                                 const char *name) {
    if ((uintptr_t)pointer % alignment != 0)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is not aligned to its %zu-byte elements",
                        name, alignment);
    if (context->gpu.trusts_pointers)
        return TW_OK;
    struct cudaPointerAttributes found;
    const twi_previous previous = enter(context);
    TWI_TRY(leave(context, previous, cudaPointerGetAttributes(&found, pointer), "find an array"));
    if (found.type == cudaMemoryTypeUnregistered && !context->gpu.reads_host_memory)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is in host memory, not on cuda:%d", name,
                        context->device);
    if (found.type == cudaMemoryTypeDevice && found.device != context->device)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s is on cuda:%d, not on cuda:%d", name,
                        found.device, context->device);
    return TW_OK;
}

tw_status twi_cuda_synchronize(tw_context *context) {
    const twi_previous previous = enter(context);
    return leave(context, previous, cudaStreamSynchronize(context->gpu.stream), "finish the work");
}

/* Sets `recorded` only if all goes well. */
static cudaError_t record_event(tw_context *context, void **recorded) {
    cudaEvent_t event;
    cudaError_t error = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    if (error != cudaSuccess)
        return error;
    error = cudaEventRecord(event, context->gpu.stream);
    if (error == cudaSuccess)
        *recorded = event;
    else
        cudaEventDestroy(event);
    return error;
}

tw_status tw_internal_order_stream(tw_context *context, void *stream) {
    const twi_previous previous = enter(context);
    void *event = NULL;
    cudaError_t error = record_event(context, &event);
    if (error == cudaSuccess) {
        error = cudaStreamWaitEvent(stream, event, 0);
        cudaEventDestroy(event);
    }
    return leave(context, previous, error, "order two streams");
}

typedef struct device_event {
    void *event;
    int device;
} device_event;

tw_status tw_internal_record_event(tw_context *context, void **handle) {
    *handle = NULL;
    if (!twi_on_gpu(context) || twi_cuda_is_capturing(context))
        return TW_OK;
    device_event *made = malloc(sizeof *made);
    if (!made)
        return twi_fail(context, TW_ERROR_MEMORY, "cannot allocate an event");
    made->device = context->device;
    const twi_previous previous = enter(context);
    const tw_status status =
        leave(context, previous, record_event(context, &made->event), "record an event");
    if (status == TW_OK)
        *handle = made;
    else
        free(made);
    return status;
}

int tw_internal_has_passed(void *handle, int waits) {
    const device_event *own = handle;
    const twi_previous previous = twi_enter_device(own->device);
    const enum cudaStreamCaptureMode mode = exchange_capture_mode(cudaStreamCaptureModeRelaxed);
    const cudaError_t error = waits ? cudaEventSynchronize(own->event) : cudaEventQuery(own->event);
    exchange_capture_mode(mode);
    twi_leave_device(previous);
    return error != cudaErrorNotReady;
}

void tw_internal_destroy_event(void *handle) {
    device_event *own = handle;
    if (!is_inherited) {
        const twi_previous previous = twi_enter_device(own->device);
        cudaEventDestroy(own->event);
        twi_leave_device(previous);
    }
    free(own);
}

bool twi_cuda_is_capturing(tw_context *context) {
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    const twi_previous previous = enter(context);
    leave(context, previous, cudaStreamIsCapturing(context->gpu.stream, &capture),
          "query the stream");
    return capture != cudaStreamCaptureStatusNone;
}

static tw_status record_timer_event(tw_context *context, int which) {
    const twi_previous previous = enter(context);
    cudaEvent_t event = context->gpu.timer_events[which];
    cudaError_t error = event ? cudaSuccess : cudaEventCreate(&event);
    if (error == cudaSuccess) {
        context->gpu.timer_events[which] = event;
        error = cudaEventRecord(event, context->gpu.stream);
    }
    return leave(context, previous, error, "record an event");
}

static tw_status start_timer(tw_context *context) { return record_timer_event(context, 0); }

static tw_status stop_timer(tw_context *context, double *seconds) {
    TWI_TRY(record_timer_event(context, 1));
    TWI_TRY(twi_cuda_synchronize(context));
    float milliseconds = 0;
    const twi_previous previous = enter(context);
    const cudaError_t error = cudaEventElapsedTime(&milliseconds, context->gpu.timer_events[0],
                                                   context->gpu.timer_events[1]);
    *seconds = 1e-3 * milliseconds;
    return leave(context, previous, error, "read the timer");
}

tw_status twi_cuda_mailbox(tw_context *context, int64_t **slots) {
    if (twi_cuda_is_capturing(context))
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "cannot wait for an answer while a graph is being captured");
    if (!context->gpu.mailbox) {
        void *memory;
        const twi_previous previous = enter(context);
        TWI_TRY(
            leave(context, previous,
                  cudaHostAlloc(&memory, TWI_MAILBOX_SLOTS * sizeof(int64_t), cudaHostAllocMapped),
                  "allocate pinned memory"));
        context->gpu.mailbox = memory;
    }
    *slots = context->gpu.mailbox;
    return TW_OK;
}

tw_status tw_internal_host_statuses(tw_context *context, int32_t **info) {
    _Static_assert(TW_INTERNAL_HOST_STATUSES * sizeof **info <= TWI_MAILBOX_SLOTS * sizeof(int64_t),
                   "the mailbox holds the statuses");
    int64_t *slots = NULL;
    const tw_status status = twi_cuda_mailbox(context, &slots);
    *info = (int32_t *)slots;
    return status;
}

int twi_cuda_most_threads(const tw_context *context, const void *kernel) {
    struct cudaFuncAttributes found;
    const twi_previous previous = enter(context);
    const cudaError_t error = cudaFuncGetAttributes(&found, kernel);
    twi_leave_device(previous);
    if (error == cudaSuccess)
        return found.maxThreadsPerBlock;
    cudaGetLastError();
    return 0;
}

static tw_status launch(tw_context *context, bool is_early, const void *kernel, twi_grid grid,
                        int threads, size_t shared_bytes, void *argument) {
    const twi_previous previous = enter(context);
    cudaError_t error = grid.blocks <= INT32_MAX ? cudaSuccess : cudaErrorInvalidConfiguration;
    /* Always the device's limit, so that threads launching one kernel cannot undo each other. */
    if (error == cudaSuccess && shared_bytes > DEFAULT_SHARED_BYTES &&
        kernel != context->gpu.last_large_kernel) {
        struct cudaFuncAttributes own = {0};
        error = cudaFuncGetAttributes(&own, kernel);
        if (error == cudaSuccess)
            error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                         context->gpu.shared_bytes - (int)own.sharedSizeBytes);
        context->gpu.last_large_kernel = error == cudaSuccess ? kernel : NULL;
    }
    cudaLaunchAttribute early = {.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                 .val.programmaticStreamSerializationAllowed = 1};
    const cudaLaunchConfig_t config = {.gridDim = {(unsigned)grid.blocks, (unsigned)grid.splits, 1},
                                       .blockDim = {(unsigned)threads, 1, 1},
                                       .dynamicSmemBytes = shared_bytes,
                                       .stream = context->gpu.stream,
                                       .attrs = &early,
                                       .numAttrs = is_early};
    if (error == cudaSuccess)
        error = cudaLaunchKernelExC(&config, kernel, &argument);
    return leave(context, previous, error, "launch a kernel");
}

tw_status twi_cuda_launch(tw_context *context, const void *kernel, twi_grid grid, int threads,
                          size_t shared_bytes, void *argument) {
    return launch(context, false, kernel, grid, threads, shared_bytes, argument);
}

tw_status twi_cuda_launch_early(tw_context *context, const void *kernel, twi_grid grid, int threads,
                                size_t shared_bytes, void *argument) {
    return launch(context, true, kernel, grid, threads, shared_bytes, argument);
}

tw_status twi_cuda_launch_together(tw_context *context, const void *kernel, int64_t most_blocks,
                                   int threads, void *argument) {
    const twi_previous previous = enter(context);
    int resident = 0;
    cudaError_t error =
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, threads, 0);
    const int64_t blocks = twi_min(most_blocks, resident * context->gpu.multiprocessors);
    if (error == cudaSuccess)
        error = cudaLaunchCooperativeKernel(kernel, (dim3){(unsigned)blocks, 1, 1},
                                            (dim3){(unsigned)threads, 1, 1}, &argument, 0,
                                            context->gpu.stream);
    return leave(context, previous, error, "launch a kernel");
}

const twi_backend TWI_GPU_BACKEND = {.describe = describe_device,
                                     .open = open_context,
                                     .allocate = twi_cuda_allocate,
                                     .free = twi_cuda_free,
                                     .copy = twi_cuda_copy,
                                     .zero = twi_cuda_zero,
                                     .memory_in_use = memory_in_use,
                                     .start_timer = start_timer,
                                     .stop_timer = stop_timer,
                                     .count = count_devices,
                                     .close = close_context,
                                     .synchronize = twi_cuda_synchronize,
                                     .is_capturing = twi_cuda_is_capturing,
                                     .check_pointer = twi_cuda_check_pointer,
                                     .pool_allocate = twi_cuda_pool_allocate,
                                     .pool_return = twi_cuda_pool_return,
                                     .pool_free = twi_cuda_pool_free};
