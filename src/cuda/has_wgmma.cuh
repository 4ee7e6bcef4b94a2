// For the files that the build tells whether it has sm_90a code.
#ifndef TW_CUDA_HAS_WGMMA_CUH
#define TW_CUDA_HAS_WGMMA_CUH

#include <string.h>

#include "core/context.h"

static inline bool has_wgmma([[maybe_unused]] const tw_context *context) {
#ifdef TW_WITH_SM_90A
    return context->gpu.capability == 90 && strcmp(context->forced_kernel, "mma") != 0;
#else
    return false;
#endif
}

#endif
