/* Between eight Boolean bytes and eight bits, by multiplications that gather and scatter them. */
#ifndef TW_BOOLEAN_BYTES_H
#define TW_BOOLEAN_BYTES_H

#include "core/anywhere.h"
#include "tilework.h"

/* 1 in each byte that is not 0. */
TWI_SHARED_INLINE uint64_t twi_true_bytes(uint64_t bytes) {
    const uint64_t low = 0x7f7f7f7f7f7f7f7f;
    return ((((bytes & low) + low) | bytes) & ~low) >> 7;
}

TWI_SHARED_INLINE uint64_t twi_bytes_to_bits(uint64_t bytes) {
    return twi_true_bytes(bytes) * 0x0102040810204080 >> 56;
}

TWI_SHARED_INLINE uint64_t twi_bits_to_bytes(uint64_t bits) {
    return twi_true_bytes((bits & 0xff) * 0x0101010101010101 & 0x8040201008040201);
}

/* NaN is not zero, and -0 is. A complex number is zero if both of its parts are. */
TWI_SHARED_INLINE int twi_is_true(const void *data, tw_dtype dtype, int64_t at) {
    switch (dtype) {
    case TW_F32:
        return ((const float *)data)[at] != 0;
    case TW_F64:
        return ((const double *)data)[at] != 0;
    case TW_C64:
        return ((const float *)data)[2 * at] != 0 || ((const float *)data)[2 * at + 1] != 0;
    case TW_C128:
        return ((const double *)data)[2 * at] != 0 || ((const double *)data)[2 * at + 1] != 0;
    case TW_U16:
        return ((const uint16_t *)data)[at] != 0;
    case TW_U32:
        return ((const uint32_t *)data)[at] != 0;
    default:
        return ((const uint8_t *)data)[at] != 0;
    }
}

#endif
