/* Declaring and listing the builds of a symbol from a file that is compiled once for each
 * instruction set. Such files are built, and their symbols named, with the f32 ones. */
#ifndef TW_CPU_ISA_VARIANTS_H
#define TW_CPU_ISA_VARIANTS_H

/* A table of them is indexed by [isa]. */
#ifdef __x86_64__
#define TWI_DECLARE_ISA_VARIANTS(type, name)                                                       \
    type name##_f32_portable, name##_f32_avx2, name##_f32_avx512
#define TWI_ISA_TABLE(name) {&name##_f32_portable, &name##_f32_avx2, &name##_f32_avx512}
#else
#define TWI_DECLARE_ISA_VARIANTS(type, name) type name##_f32_portable
#define TWI_ISA_TABLE(name) {&name##_f32_portable}
#endif

#endif
