/* Like the real one, it starts a context on the thread's device in cudaSetDevice, and in any call
 * that needs one where the thread has none. */
#include "stand_in_runtime.h"

#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN: the names and the parameters are NVIDIA's */

stand_in_machine machine;

static _Thread_local int current = -1, chosen;

int current_context(void) { return current; }

static cudaError_t needs_context(void) {
    current = current < 0 ? chosen : current;
    machine.has_context[current] = true;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    current = chosen = device;
    return needs_context();
}

cudaError_t cudaGetDevice(int *device) {
    *device = current < 0 ? chosen : current;
    return cudaSuccess;
}

static CUresult get_context(CUcontext *context) {
    *context = current < 0 ? NULL : (CUcontext)&machine.has_context[current];
    return CUDA_SUCCESS;
}

static CUresult set_context(CUcontext context) {
    current = context ? (int)((bool *)context - machine.has_context) : -1;
    return CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *result) {
    *function = strcmp(name, "cuCtxGetCurrent") == 0 ? (void *)get_context : (void *)set_context;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version) {
    *version = machine.driver;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = STAND_IN_GPUS;
    return machine.driver / 1000 < CUDART_VERSION / 1000 ? cudaErrorInsufficientDriver
                                                         : cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    memset(properties, 0, sizeof *properties);
    snprintf(properties->name, sizeof properties->name, "%s", machine.name);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr which, int device) {
    *value = which == cudaDevAttrComputeCapabilityMajor   ? machine.capability / 10
             : which == cudaDevAttrComputeCapabilityMinor ? machine.capability % 10
             : which == cudaDevAttrMultiProcessorCount    ? machine.multiprocessors
             : which == cudaDevAttrMaxSharedMemoryPerBlockOptin
                 ? (machine.capability == 90 ? 227 : 99) * 1024
             : which == cudaDevAttrMemoryPoolsSupported ? !machine.lacks_pools
                                                        : 0;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **memory, size_t bytes) {
    *memory = calloc(bytes, 1);
    ++machine.allocations;
    return needs_context();
}

cudaError_t cudaFree(void *memory) {
    free(memory);
    machine.allocations -= memory != NULL;
    return needs_context();
}

cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned flags) {
    return cudaMalloc(memory, bytes);
}
cudaError_t cudaFreeHost(void *memory) { return cudaFree(memory); }

static cudaError_t needs_pools(void) {
    return machine.lacks_pools ? cudaErrorNotSupported : needs_context();
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t *pool, const struct cudaMemPoolProps *properties) {
    *pool = (cudaMemPool_t)&machine;
    return needs_pools();
}

cudaError_t cudaMallocFromPoolAsync(void **memory, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
    return machine.lacks_pools ? needs_pools() : cudaMalloc(memory, bytes);
}

cudaError_t cudaFreeAsync(void *memory, cudaStream_t stream) {
    return machine.lacks_pools ? needs_pools() : cudaFree(memory);
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr which, void *value) {
    *(uint64_t *)value = 0;
    return needs_pools();
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
    *available = *total = (size_t)1 << 34;
    return needs_context();
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    memmove(to, from, bytes);
    return needs_context();
}

cudaError_t cudaMemsetAsync(void *memory, int value, size_t bytes, cudaStream_t stream) {
    memset(memory, value, bytes);
    return needs_context();
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *found, const void *pointer) {
    needs_context();
    *found = (struct cudaPointerAttributes){.type = cudaMemoryTypeDevice, .device = current};
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    *status = cudaStreamCaptureStatusNone;
    return needs_context();
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    *event = (cudaEvent_t)&machine;
    return needs_context();
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    return cudaEventCreate(event);
}

/* The compiler's stubs register each kernel under its mangled name, which includes its file's. */
enum { MOST_KERNELS = 4096 };
static struct {
    const void *function;
    const char *name;
} kernels[MOST_KERNELS];
static int kernel_count;

void __cudaRegisterFunction(void **module, const char *function, char *device_function,
                            const char *name) {
    kernels[kernel_count].function = function;
    kernels[kernel_count].name = name;
    kernel_count += kernel_count + 1 < MOST_KERNELS;
}

static cudaError_t launch(const void *function) {
    const size_t used = strlen(machine.launched);
    for (int i = 0; i < kernel_count; ++i)
        if (kernels[i].function == function)
            snprintf(machine.launched + used, sizeof machine.launched - used, "%s\n",
                     kernels[i].name);
    return needs_context();
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function,
                                void **arguments) {
    if (config->numAttrs > 0)
        strncat(machine.launched, "early ", sizeof machine.launched - strlen(machine.launched) - 1);
    return launch(function);
}

cudaError_t cudaLaunchCooperativeKernel(const void *function, dim3 grid, dim3 block,
                                        void **arguments, size_t shared_bytes,
                                        cudaStream_t stream) {
    return launch(function);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function,
                                                          int threads, size_t shared_bytes) {
    *blocks = 1;
    return needs_context();
}

/* As for the kernel of has_wgmma.cu. */
cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *found, const void *function) {
    found->maxThreadsPerBlock = machine.capability == 90 && !machine.compiles_ptx ? 64 : 32;
    return needs_context();
}

const char *cudaGetErrorString(cudaError_t error) {
    return error == cudaErrorNotSupported ? "operation not supported" : "error";
}

#define DOES_NOTHING(result, name, ...)                                                            \
    cudaError_t name(__VA_ARGS__) { return result; }

DOES_NOTHING(cudaSuccess, cudaGetLastError, void)
DOES_NOTHING(needs_context(), cudaDeviceSynchronize, void)
DOES_NOTHING(needs_context(), cudaStreamSynchronize, cudaStream_t stream)
DOES_NOTHING(needs_context(), cudaStreamWaitEvent, cudaStream_t stream, cudaEvent_t event,
             unsigned flags)
DOES_NOTHING(needs_context(), cudaEventRecord, cudaEvent_t event, cudaStream_t stream)
DOES_NOTHING(needs_context(), cudaEventQuery, cudaEvent_t event)
DOES_NOTHING(needs_context(), cudaEventSynchronize, cudaEvent_t event)
DOES_NOTHING(needs_context(), cudaEventDestroy, cudaEvent_t event)
DOES_NOTHING(needs_context(), cudaEventElapsedTime, float *time, cudaEvent_t start, cudaEvent_t end)
DOES_NOTHING(needs_context(), cudaFuncSetAttribute, const void *function,
             enum cudaFuncAttribute which, int value)
DOES_NOTHING(needs_context(), cudaThreadExchangeStreamCaptureMode, enum cudaStreamCaptureMode *mode)
DOES_NOTHING(needs_pools(), cudaMemPoolSetAttribute, cudaMemPool_t pool, enum cudaMemPoolAttr which,
             void *value)
DOES_NOTHING(needs_pools(), cudaMemPoolTrimTo, cudaMemPool_t pool, size_t bytes)
DOES_NOTHING(needs_pools(), cudaMemPoolDestroy, cudaMemPool_t pool)
DOES_NOTHING(cudaSuccess, __cudaRegisterFatBinary, void)
DOES_NOTHING(cudaSuccess, __cudaRegisterFatBinaryEnd, void)
DOES_NOTHING(cudaSuccess, __cudaUnregisterFatBinary, void)
DOES_NOTHING(cudaErrorUnknown, __cudaPopCallConfiguration, void)
DOES_NOTHING(cudaErrorUnknown, __cudaGetKernel, void)
DOES_NOTHING(cudaErrorUnknown, __cudaLaunchKernel, void)
/* The stubs of CUDA 12 name these instead. */
DOES_NOTHING(cudaErrorUnknown, __cudaInitModule, void)
DOES_NOTHING(cudaErrorUnknown, cudaLaunchKernel, const void *function, dim3 grid, dim3 block,
             void **arguments, size_t shared_bytes, cudaStream_t stream)
/* NOLINTEND */
