/* Loads and launches generated kernels, through the driver's own functions. */
#include "cuda/generated.h"

#include <cudaTypedefs.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda/current.h"

static struct {
    PFN_cuLibraryLoadData_v12000 load;
    PFN_cuLibraryGetKernel_v12000 find;
    PFN_cuKernelGetAttribute_v12000 get;
    PFN_cuKernelSetAttribute_v12000 set;
    PFN_cuLaunchKernel_v4000 launch;
} driver;

static void find_function(const char *name, void *function) {
    enum { VERSION = 12000 };
    cudaGetDriverEntryPointByVersion(name, (void **)function, VERSION, cudaEnableLegacyStream,
                                     NULL);
}

static void find_functions(void) {
    find_function("cuLibraryLoadData", (void *)&driver.load);
    find_function("cuLibraryGetKernel", (void *)&driver.find);
    find_function("cuKernelGetAttribute", (void *)&driver.get);
    find_function("cuKernelSetAttribute", (void *)&driver.set);
    find_function("cuLaunchKernel", (void *)&driver.launch);
}

/* The kernels that are loaded. The list only grows, so it needs no lock. */
typedef struct loaded {
    struct loaded *next;
    int device;
    twi_generated kernel;
    char source[];
} loaded;

static _Atomic(loaded *) first_loaded;

static void remember(int device, const char *source, const twi_generated *kernel) {
    loaded *made = malloc(sizeof *made + strlen(source) + 1);
    if (!made)
        return;
    *made = (loaded){first_loaded, device, *kernel};
    memcpy(made->source, source, strlen(source) + 1);
    while (!atomic_compare_exchange_weak(&first_loaded, &made->next, made))
        ;
}

/* It works while a graph is being captured. The driver and the runtime number their errors alike.
 */
static cudaError_t load(const tw_context *context, twi_cubin cubin, const char *name,
                        twi_generated *kernel) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_functions);
    if (!driver.load || !driver.find || !driver.get || !driver.set || !driver.launch)
        return cudaErrorInsufficientDriver;
    const twi_previous previous = enter(context);
    const enum cudaStreamCaptureMode mode = exchange_capture_mode(cudaStreamCaptureModeRelaxed);
    const int device = context->device;
    CUlibrary library;
    CUkernel function = NULL;
    CUresult error = driver.load(&library, cubin.data, NULL, NULL, 0, NULL, NULL, 0);
    error = error ? error : driver.find(&function, library, name);
    error = error ? error
                  : driver.get(&kernel->registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function, device);
    error = error ? error
                  : driver.get(&kernel->local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function,
                               device);
    error = error ? error
                  : driver.set(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               context->gpu.shared_bytes, function, device);
    kernel->function = function;
    exchange_capture_mode(mode);
    twi_leave_device(previous);
    return (cudaError_t)error;
}

static bool take(const tw_context *context, twi_cubin cubin, const char *name,
                 twi_generated *kernel, char *fault) {
    const bool is_there = cubin.data;
    const cudaError_t error =
        is_there && twi_on_gpu(context) ? load(context, cubin, name, kernel) : cudaSuccess;
    if (error != cudaSuccess)
        snprintf(fault, TWI_FAULT_BYTES, "the driver cannot load a kernel: %s", describe(error));
    free(cubin.data);
    return is_there && error == cudaSuccess;
}

bool twi_generate_kernel(tw_context *context, const char *source, const char *name, int capability,
                         twi_generated *kernel, char fault[TWI_FAULT_BYTES]) {
    for (const loaded *old = first_loaded; old; old = old->next)
        if (old->device == context->device && strcmp(old->source, source) == 0) {
            *kernel = old->kernel;
            return true;
        }
    const uint64_t setting = twi_nvrtc_setting(capability);
    *kernel = (twi_generated){.is_from_disk = true};
    if (!take(context, twi_find_cubin(setting, source), name, kernel, fault)) {
        kernel->is_from_disk = false;
        *fault = '\0';
        const twi_cubin cubin = twi_nvrtc_compile(source, capability, fault);
        if (cubin.data)
            twi_keep_cubin(setting, source, cubin);
        if (!take(context, cubin, name, kernel, fault))
            return false;
    }
    if (twi_on_gpu(context))
        remember(context->device, source, kernel);
    return true;
}

tw_status twi_launch_generated(tw_context *context, const twi_generated *kernel, int64_t blocks,
                               int threads, int shared_bytes, void *argument) {
    const twi_previous previous = enter(context);
    const CUresult error =
        blocks > INT32_MAX
            ? CUDA_ERROR_INVALID_VALUE
            : driver.launch(kernel->function, (unsigned)blocks, 1, 1, (unsigned)threads, 1, 1,
                            (unsigned)shared_bytes, context->gpu.stream, &argument, NULL);
    return leave(context, previous, (cudaError_t)error, "launch a kernel");
}
