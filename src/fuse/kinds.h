/* The entrywise kinds beside the public ones. */
#ifndef TW_FUSE_KINDS_H
#define TW_FUSE_KINDS_H

#include <stdbool.h>

#include "tilework.h"

enum {
    TWI_STEP_COPY = 31, /* it also converts to or from int32, or from real to complex */

    /* Real functions of which the complex ones are made. */
    TWI_STEP_SINH = 48,
    TWI_STEP_HYPOT = 80,
    TWI_STEP_ATAN2 = 81,
    TWI_STEP_COPYSIGN = 82
};

static inline bool twi_is_entrywise(int kind) { return kind >= TWI_STEP_COPY; }

/* Whether a step on complex values takes more than a few operations. */
static inline bool twi_is_long(int kind) {
    return (kind >= TW_STEP_ABS && kind <= TW_STEP_COS) || kind == TW_STEP_DIVIDE ||
           kind == TW_STEP_POWER;
}

#endif
