/* Picks a family's kernel for a batch, gives it workspace and runs it. */
#ifndef TW_BATCHED_DISPATCH_H
#define TW_BATCHED_DISPATCH_H

#include "batched/kernel.h"
#include "batched/plan.h"

/* The kernel for a run, and the workspace that it needs. */
typedef struct twi_choice {
    const char *name;
    const twi_kernel *kernel; /* NULL if none supports the run */
    size_t bytes;
} twi_choice;

twi_choice twi_choose(const tw_context *context, const twi_family *family, const twi_run *run);

/* Run number `index`, normalized. */
twi_run twi_family_run(const twi_family *family, const twi_batch *batch, int64_t index);

/* For a caller that makes the same call many times, with one batch axis and no empty matrices: its
 * checked run, and the kernel. It reads no data. */
tw_status twi_prepare_call(tw_context *context, const tw_operation *operation,
                           const tw_options *options, const tw_view *operands, twi_run *run,
                           twi_choice *choice);

/* Runs the batch. With `bytes` it only finds the workspace. */
tw_status twi_dispatch(tw_context *context, const twi_family *family, const twi_batch *batch,
                       size_t *bytes);

/* Checks the arguments of a public query, and gives enough for any kernel that could be picked for
 * up to `count` matrices; with `shared`, for one that shares columns out. */
tw_status twi_family_workspace(tw_context *context, const twi_family *family, tw_dtype dtype,
                               int64_t count, int64_t n, bool shared, size_t *bytes);

#endif
