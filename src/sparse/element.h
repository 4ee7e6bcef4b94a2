/* Single values of any type, at any alignment. A double holds each of them exactly. */
#ifndef TW_SPARSE_ELEMENT_H
#define TW_SPARSE_ELEMENT_H

#include <math.h>
#include <stdbool.h>

#include "core/anywhere.h"
#include "tilework.h"

#ifdef __CUDACC__ /* a GPU's arrays are aligned */
#define TWI_LOOSE
#else
#define TWI_LOOSE __attribute__((aligned(1), may_alias))
#endif

typedef float twi_loose_f32 TWI_LOOSE;
typedef double twi_loose_f64 TWI_LOOSE;
typedef uint16_t twi_loose_u16 TWI_LOOSE;
typedef uint32_t twi_loose_u32 TWI_LOOSE;

TWI_SHARED_INLINE double twi_element(const void *values, tw_dtype dtype, int64_t index) {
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
TWI_SHARED_INLINE bool twi_dtype_holds(tw_dtype dtype, double value) {
    if (dtype == TW_F32 || dtype == TW_F64)
        return dtype == TW_F64 || !isfinite(value) || isfinite((float)value);
    return value >= 0 && value <= (dtype == TW_U16 ? UINT16_MAX : UINT32_MAX) &&
           value == (uint32_t)value;
}

/* The type must hold the value. */
TWI_SHARED_INLINE void twi_set_element(void *values, tw_dtype dtype, int64_t index, double value) {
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
