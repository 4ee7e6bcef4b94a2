/* Single values of any type, at any alignment. A double holds each of them exactly. */
#ifndef TW_SPARSE_ELEMENT_H
#define TW_SPARSE_ELEMENT_H

#include <math.h>
#include <stdbool.h>

#include "tilework.h"

typedef float twi_loose_f32 __attribute__((aligned(1), may_alias));
typedef double twi_loose_f64 __attribute__((aligned(1), may_alias));
typedef uint16_t twi_loose_u16 __attribute__((aligned(1), may_alias));
typedef uint32_t twi_loose_u32 __attribute__((aligned(1), may_alias));

static inline double twi_element(const void *values, tw_dtype dtype, int64_t index) {
    switch (dtype) {
    case TW_F32:
        return ((const twi_loose_f32 *)values)[index];
    case TW_F64:
        return ((const twi_loose_f64 *)values)[index];
    case TW_U16:
        return ((const twi_loose_u16 *)values)[index];
    default:
        return ((const twi_loose_u32 *)values)[index];
    }
}

/* An integer type must hold it exactly, and f32 may round it but not to infinity. */
static inline bool twi_dtype_holds(tw_dtype dtype, double value) {
    if (dtype == TW_F32 || dtype == TW_F64)
        return dtype == TW_F64 || !isfinite(value) || isfinite((float)value);
    return value >= 0 && value <= (dtype == TW_U16 ? UINT16_MAX : UINT32_MAX) &&
           value == (uint32_t)value;
}

/* The type must hold the value. */
static inline void twi_set_element(void *values, tw_dtype dtype, int64_t index, double value) {
    switch (dtype) {
    case TW_F32:
        ((twi_loose_f32 *)values)[index] = (float)value;
        break;
    case TW_F64:
        ((twi_loose_f64 *)values)[index] = value;
        break;
    case TW_U16:
        ((twi_loose_u16 *)values)[index] = (uint16_t)value;
        break;
    default:
        ((twi_loose_u32 *)values)[index] = (uint32_t)value;
    }
}

#endif
