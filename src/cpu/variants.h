/* Declaring and listing the builds of a function from a file that includes vector.h. */
#ifndef TW_CPU_VARIANTS_H
#define TW_CPU_VARIANTS_H

#include "core/context.h"

/* A table of them is indexed by [isa][dtype == TW_F64]. */
#ifdef __x86_64__
#define TWI_DECLARE_VARIANTS(type, name)                                                           \
    type name##_f32_portable, name##_f64_portable, name##_f32_avx2, name##_f64_avx2,               \
        name##_f32_avx512, name##_f64_avx512
#define TWI_VARIANT_TABLE(name)                                                                    \
    {                                                                                              \
        {name##_f32_portable, name##_f64_portable}, {name##_f32_avx2, name##_f64_avx2}, {          \
            name##_f32_avx512, name##_f64_avx512                                                   \
        }                                                                                          \
    }
#else
#define TWI_DECLARE_VARIANTS(type, name) type name##_f32_portable, name##_f64_portable
#define TWI_VARIANT_TABLE(name)                                                                    \
    {                                                                                              \
        {                                                                                          \
            name##_f32_portable, name##_f64_portable                                               \
        }                                                                                          \
    }
#endif

#endif
