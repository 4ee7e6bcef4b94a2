/* The types of row_loops.h and spmm_rows.h, for floats. */
#ifndef TW_SPARSE_CPU_FLOAT_TYPES_H
#define TW_SPARSE_CPU_FLOAT_TYPES_H

#include "cpu/vector.h"

typedef real operand;
typedef real wide_sum;
typedef real outcome;
TWI_INLINE outcome outcome_of(wide_sum sum) { return sum; }

/* Keeps a loop over single entries from being vectorised, since gathers are slower than loads, and
 * a product from being fused with its addition. */
TWI_INLINE real in_register(real value) {
#ifdef __x86_64__
    __asm__("" : "+x"(value));
#endif
    return value;
}

#endif
