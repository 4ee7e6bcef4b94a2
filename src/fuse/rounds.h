/* Cuts a job's batch into rounds, and runs its stages on each. */
#ifndef TW_FUSE_ROUNDS_H
#define TW_FUSE_ROUNDS_H

#include "fuse/job.h"

/* With `bytes` it only finds the workspace. */
tw_status twi_run_rounds(tw_context *context, twi_job *job, size_t *bytes);

/* The axis along which a CPU's lanes lie. */
static inline int twi_longest_axis(const twi_box *box) {
    int longest = 0;
    for (int axis = 1; axis < box->rank; ++axis)
        longest = box->shape[axis] >= box->shape[longest] ? axis : longest;
    return longest;
}

#endif
