/* Integer helpers. */
#ifndef TW_CORE_NUMBERS_H
#define TW_CORE_NUMBERS_H

#include <stdint.h>

#include "core/anywhere.h"

#define TWI_COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

TWI_SHARED_INLINE int64_t twi_min(int64_t a, int64_t b) { return a < b ? a : b; }
TWI_SHARED_INLINE int64_t twi_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t twi_abs(int64_t a) { return a < 0 ? -a : a; }
TWI_SHARED_INLINE int64_t twi_divide_up(int64_t a, int64_t b) { return a / b + (a % b != 0); }
static inline int64_t twi_round_up(int64_t a, int64_t b) { return twi_divide_up(a, b) * b; }

/* The product of two counts, or INT64_MAX where that overflows. */
static inline int64_t twi_product(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

#endif
