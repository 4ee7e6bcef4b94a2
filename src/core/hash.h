/* FNV-1a, which can be continued from one array to the next. Its high bits are the best mixed. */
#ifndef TW_CORE_HASH_H
#define TW_CORE_HASH_H

#include <stddef.h>
#include <stdint.h>

#define TWI_EMPTY_HASH UINT64_C(0xcbf29ce484222325)

static inline uint64_t twi_hash(uint64_t hash, const void *data, size_t bytes) {
    for (size_t i = 0; i < bytes; ++i)
        hash = (hash ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

#endif
