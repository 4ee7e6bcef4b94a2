/* The rule that picks the CPU's kernel for a product. */
#ifndef TW_GEMM_CPU_CHOICE_H
#define TW_GEMM_CPU_CHOICE_H

#include "gemm/cpu/dispatch.h"

typedef enum twi_cpu_gemm_kernel {
    TWI_CPU_DOTS,
    TWI_CPU_SMALL,
    TWI_CPU_SMALL_M,
    TWI_CPU_SMALL_N,
    TWI_CPU_PACKED,
    TWI_CPU_KERNELS
} twi_cpu_gemm_kernel;

/* NULL after the last. */
const char *twi_cpu_gemm_kernel_at(int index);

/* Also rewrites the product as that kernel takes it, which may be transposed. */
tw_status twi_choose_gemm_kernel(tw_context *context, twi_gemm *product,
                                 twi_cpu_gemm_kernel *chosen);

#endif
