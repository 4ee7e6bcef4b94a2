/* A run's operands, as the CPU kernels use them. */
#ifndef TW_BATCHED_CPU_OPERAND_H
#define TW_BATCHED_CPU_OPERAND_H

#include "batched/kernel.h"
#include "cpu/scalar.h"

TWI_INLINE loose_scalar *matrix_of(twi_operand operand, int64_t m) {
    return twi_matrix_at(&operand, m, sizeof(scalar));
}

/* For an operand that is real in every build, such as eigenvalues. */
TWI_INLINE loose_real *real_matrix_of(twi_operand operand, int64_t m) {
    return twi_matrix_at(&operand, m, sizeof(real));
}

/* The same status for `count` matrices from number `first` on. */
static inline void report(const twi_run *run, int64_t first, int64_t count, int32_t info) {
    for (int64_t m = first; run->info.data && m < first + count; ++m)
        *(int32_t *)twi_matrix_at(&run->info, m, sizeof info) = info;
}

#endif
