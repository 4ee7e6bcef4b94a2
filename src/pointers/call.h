/* A checked call on arrays of pointers. It runs as ordinary calls, each on matrices of one size. */
#ifndef TW_POINTERS_CALL_H
#define TW_POINTERS_CALL_H

#include "pointers/sizes.h"

typedef struct twi_pointer_call twi_pointer_call;

/* The ordinary call. With `bytes` it only finds the workspace. */
typedef tw_status twi_ordinary_call(tw_context *context, const twi_pointer_call *call,
                                    const tw_view *views, size_t *bytes);

/* The last operand takes the statuses, or else ranks. One that is absent has no type. */
struct twi_pointer_call {
    twi_ordinary_call *ordinary;
    const tw_operation *operation;
    const void *options;
    unsigned reads; /* a bit for each operand */
    const tw_sizes *sizes;
    tw_matrices operands[TW_MAX_OPERANDS];
};

/* With `bytes` it only finds the workspace. */
tw_status twi_run_groups(tw_context *context, const twi_pointer_call *call, size_t *bytes);

#endif
