/* The table of types. Nothing else knows a type's width, and nothing infers a type from one. */
#ifndef TW_CORE_TYPES_H
#define TW_CORE_TYPES_H

#include <stdbool.h>

#include "tilework.h"

/* The length of a table that is indexed by tw_dtype. */
enum { TWI_DTYPES = TW_C128 + 1 };

static inline bool twi_is_float(tw_dtype dtype) { return tw_dtype_describe(dtype)->kind == 'f'; }
static inline bool twi_is_complex(tw_dtype dtype) { return tw_dtype_describe(dtype)->kind == 'c'; }
static inline bool twi_is_inexact(tw_dtype dtype) { return tw_dtype_describe(dtype)->epsilon > 0; }
static inline tw_dtype twi_real_type(tw_dtype dtype) { return tw_dtype_describe(dtype)->real; }

/* The real numbers in an entry. */
static inline int64_t twi_parts_of(tw_dtype dtype) { return 1 + twi_is_complex(dtype); }

static inline const char *twi_dtype_name(tw_dtype dtype) { return tw_dtype_describe(dtype)->name; }

#endif
