/* Declaring and listing the builds of a symbol from a file that includes vector.h. The build
 * defines TWI_WITH_AVX2 and its like for the instruction sets that it has. */
#ifndef TW_CPU_VARIANTS_H
#define TW_CPU_VARIANTS_H

#include "core/context.h"

#define TWI_PASTE(name, type, isa) name##_##type##_##isa
#define TWI_EXPAND(name, type, isa) TWI_PASTE(name, type, isa)
/* The name that this compilation gives to a symbol, such as name_f32_avx2. */
#define TWI_VARIANT(name) TWI_EXPAND(name, TWI_TYPE, TWI_ISA)

#ifdef TWI_WITH_PORTABLE
#define TWI_IF_PORTABLE(...) [TWI_PORTABLE] = __VA_ARGS__,
#else
#define TWI_IF_PORTABLE(...)
#endif
#ifdef TWI_WITH_AVX2
#define TWI_IF_AVX2(...) [TWI_AVX2] = __VA_ARGS__,
#else
#define TWI_IF_AVX2(...)
#endif
#ifdef TWI_WITH_AVX512
#define TWI_IF_AVX512(...) [TWI_AVX512] = __VA_ARGS__,
#else
#define TWI_IF_AVX512(...)
#endif

/* For a file that is compiled once for each instruction set. Its table is indexed by [isa]. */
#define TWI_DECLARE_ISA_VARIANTS(type, name)                                                       \
    type name##_f32_portable, name##_f32_avx2, name##_f32_avx512
#define TWI_ISA_TABLE(name)                                                                        \
    {TWI_IF_PORTABLE(&name##_f32_portable) TWI_IF_AVX2(&name##_f32_avx2)                           \
         TWI_IF_AVX512(&name##_f32_avx512)}

/* For one that is compiled for each type too, or only for the real ones. Its table is indexed by
 * [isa][dtype]. */
#define TWI_EACH_TYPE(name, isa)                                                                   \
    name##_f32_##isa, name##_f64_##isa, name##_c64_##isa, name##_c128_##isa
#define TWI_DECLARE_VARIANTS(type, name)                                                           \
    type TWI_EACH_TYPE(name, portable), TWI_EACH_TYPE(name, avx2), TWI_EACH_TYPE(name, avx512)
#define TWI_BY_REAL_TYPE(name, isa) {[TW_F32] = &name##_f32_##isa, [TW_F64] = &name##_f64_##isa}
#define TWI_BY_TYPE(name, isa)                                                                     \
    {[TW_F32] = &name##_f32_##isa,                                                                 \
     [TW_F64] = &name##_f64_##isa,                                                                 \
     [TW_C64] = &name##_c64_##isa,                                                                 \
     [TW_C128] = &name##_c128_##isa}
#define TWI_BY_ISA(by_type, name)                                                                  \
    {TWI_IF_PORTABLE(by_type(name, portable)) TWI_IF_AVX2(by_type(name, avx2))                     \
         TWI_IF_AVX512(by_type(name, avx512))}
#define TWI_VARIANT_TABLE(name) TWI_BY_ISA(TWI_BY_TYPE, name)
#define TWI_REAL_VARIANT_TABLE(name) TWI_BY_ISA(TWI_BY_REAL_TYPE, name)

#endif
