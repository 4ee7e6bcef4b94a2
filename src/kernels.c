/* Lists the kernels of all the families, and forces one. */
#include "batched/ops.h"
#include "core/internal.h"
#include "gemm/gemm.h"

/* The families that choose among their kernels in code, and not from a list. */
static const tw_kernel CPU_KERNELS[] = {{"sparse", "gustavson"},
                                        {"sparse", "packed"},
                                        {"boolean", "small"},
                                        {"boolean", "four_russians"},
                                        {"graph", "forward_backward"},
                                        {"graph", "tarjan"},
                                        {"graph", "search"},
                                        {"graph", "reach"},
                                        {"graph", "powers"},
                                        {"fuse", "compact"},
                                        {"fuse", "calls"},
                                        {0}};
static const tw_kernel GPU_KERNELS[] = {{"sparse", "inner_product"}, {"sparse", "hash"},
                                        {"sparse", "gustavson"},     {"sparse", "wgmma"},
                                        {"sparse", "mma"},           {"boolean", "small"},
                                        {"boolean", "wgmma"},        {"boolean", "mma"},
                                        {"boolean", "plain"},        {"graph", "forward_backward"},
                                        {"graph", "trim_sources"},   {"graph", "bypass"},
                                        {"graph", "search"},         {"graph", "reach"},
                                        {"graph", "powers"},         {"fuse", "thread"},
                                        {"fuse", "calls"},           {0}};

tw_kernel tw_kernel_at(int device, int index) {
    const bool on_gpu = device != TW_CPU;
#ifndef TW_WITH_CUDA
    if (on_gpu)
        return (tw_kernel){0};
#endif
    if (index < 0)
        return (tw_kernel){0};
    const tw_kernel batched = twi_batched_kernel_at(on_gpu, &index);
    if (batched.name)
        return batched;
    for (const tw_kernel *kernel = on_gpu ? GPU_KERNELS : CPU_KERNELS; kernel->name; ++kernel)
        if (index-- == 0)
            return *kernel;
    const char *name = twi_gemm_kernel_at(on_gpu, index);
    return (tw_kernel){name ? "gemm" : NULL, name};
}

tw_status tw_context_force_kernel(tw_context *context, const char *family, const char *name) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    tw_kernel found = {0};
    bool has_family = false;
    for (int index = 0; name; ++index) {
        found = tw_kernel_at(context->device, index);
        if (!found.name && !has_family)
            return twi_fail(context, TW_ERROR_ARGUMENT,
                            "there is no family of kernels '%s'; tw_kernel_at lists them",
                            family ? family : "");
        if (!found.name)
            return twi_fail(context, TW_ERROR_ARGUMENT,
                            "the family '%s' has no kernel '%s' on this device", family, name);
        const bool is_family = family && strcmp(family, found.family) == 0;
        has_family |= is_family;
        if (is_family && strcmp(name, found.name) == 0)
            break;
    }
    context->forced_kernel = found;
    return TW_OK;
}

void tw_internal_force_unguarded(tw_context *context) {
    context->forced_kernel = (tw_kernel){"gemm", "unguarded"};
}
