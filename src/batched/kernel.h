/* What a family gives the table of operations: its kernels, each built once for every type,
 * and on the CPU for every instruction set. */
#ifndef TW_BATCHED_KERNEL_H
#define TW_BATCHED_KERNEL_H

#include "batched/run.h"
#include "cpu/variants.h"

/* One build. A test that is NULL is always true, and a NULL `workspace` needs none. */
typedef struct twi_kernel {
    tw_status (*run)(tw_context *context, const twi_run *run, void *workspace);
    bool (*supports_size)(const tw_context *context, int64_t n);
    bool (*supports_operation)(const twi_run *run);
    /* Whether it beats the next kernel on a run that it supports. */
    bool (*is_preferred)(const tw_context *context, const twi_run *run);
    /* Enough for that run. In a family that twi_family_workspace serves, it never falls as the
     * count or k grows, a solve needs the most, and the strides do not matter. */
    size_t (*workspace)(const tw_context *context, const twi_run *run);
    bool shares_columns; /* it does TWI_SUBSTITUTE_SHARED */
    bool spreads;        /* even one system over the whole device, in every task */
} twi_kernel;

/* A GPU kernel has only the first instruction set's builds. */
typedef struct twi_named_kernel {
    const char *name;
    const twi_kernel *builds[TWI_ISA_COUNT][TWI_DTYPES];
} twi_named_kernel;

#define TWI_DECLARE_CPU_KERNEL(symbol) TWI_DECLARE_VARIANTS(extern const twi_kernel, symbol)
#define TWI_DECLARE_GPU_KERNEL(symbol) extern const twi_kernel TWI_EACH_TYPE(symbol, gpu)

/* Entries of a list, with their commas. Complex runs pass over those that are REAL. */
#define TWI_CPU_KERNEL(name, symbol) {name, TWI_VARIANT_TABLE(symbol)},
#ifdef TW_WITH_CUDA
#define TWI_GPU_KERNEL(name, symbol) {name, {TWI_BY_TYPE(symbol, gpu)}},
#define TWI_REAL_GPU_KERNEL(name, symbol) {name, {TWI_BY_REAL_TYPE(symbol, gpu)}},
#else
#define TWI_GPU_KERNEL(name, symbol)
#define TWI_REAL_GPU_KERNEL(name, symbol)
#endif

/* One that is made of other runs, and so has one build for every device and type. */
#define TWI_EVERY_TYPE(symbol)                                                                     \
    {[TW_F32] = &(symbol), [TW_F64] = &(symbol), [TW_C64] = &(symbol), [TW_C128] = &(symbol)}
#define TWI_COMPOSED_KERNEL(name, symbol)                                                          \
    {name, {TWI_EVERY_TYPE(symbol), TWI_EVERY_TYPE(symbol), TWI_EVERY_TYPE(symbol)}},

typedef struct twi_family {
    const char *name;
    /* Lists that end with no name. A run goes to the first kernel that supports it and is
     * preferred. A matrix must get the same bits in any batch and layout, so only kernels that
     * round alike may share a size. */
    const twi_named_kernel *cpu, *gpu;
    /* Turns options into strides, so that kernels meet fewer cases. It may be NULL. */
    void (*normalize)(twi_run *run);
    /* Its factors come with two permutations, and a failure can be read from their diagonal. */
    bool pivots;
} twi_family;

#endif
