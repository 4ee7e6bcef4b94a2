/* The plan for matrices of mixed sizes. */
#ifndef TW_POINTERS_SIZES_H
#define TW_POINTERS_SIZES_H

#include "core/context.h"

enum { TWI_LARGEST_MIXED = 1 << 20 };
#define TWI_MOST_ENTRIES (INT64_C(1) << 53)

/* The matrices of one size, which is -1 for those whose sizes are out of range. */
typedef struct twi_size_group {
    int64_t size, count;
    const int32_t *members; /* rising; NULL stands for 0, 1, 2 and so on */
} twi_size_group;

/* Over the earlier matrices. A size that is out of range counts as 0. */
typedef struct twi_sums {
    int64_t sizes, squares;
} twi_sums;

struct tw_sizes {
    int64_t count, group_count;
    twi_size_group *groups; /* by rising size, and none is empty */
    int32_t *members;
    twi_sums *before; /* count + 1 of them */
};

tw_status twi_refuse_gpu(tw_context *context);

#endif
