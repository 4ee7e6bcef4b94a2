// Lets a kernel start while the one before it finishes, which hides a launch's latency on Hopper.
#ifndef TW_CUDA_DEPENDENT_LAUNCH_CUH
#define TW_CUDA_DEPENDENT_LAUNCH_CUH

#include "cuda/kernel.cuh"

// Only for a GPU that runs the sm_90a code: the older code cannot wait.
template <typename Job>
tw_status launch_early(tw_context *context, void (*kernel)(Job), twi_grid grid, int threads,
                       size_t shared_bytes, Job job) {
    return twi_cuda_launch_early(context, (const void *)kernel, grid, threads, shared_bytes, &job);
}

// For a kernel that calls await_earlier_kernel: early, where sm_90a code runs.
template <typename Job>
tw_status launch_dependent(tw_context *context, void (*kernel)(Job), twi_grid grid, int threads,
                           size_t shared_bytes, Job job) {
    return (twi_has_wgmma(context) ? launch_early<Job> : launch<Job>)(context, kernel, grid,
                                                                      threads, shared_bytes, job);
}

// A kernel that was launched early calls this before it touches global memory.
TWI_DEVICE void await_earlier_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
}

TWI_DEVICE void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

#endif
