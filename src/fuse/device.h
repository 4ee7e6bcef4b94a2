/* What a device supplies to run a job. */
#ifndef TW_FUSE_DEVICE_H
#define TW_FUSE_DEVICE_H

#include "core/context.h"
#include "fuse/items.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { TWI_ENTRYWISE_OPERANDS = 4 };

/* operands[0] = f(the others), over fewer than 2^31 entries. The last axis is the output's fastest.
 * An absent operand has no data, and only a copy has one of int32. Strides count reals. */
typedef struct twi_entrywise {
    int kind, rank;
    int64_t count, shape[TW_MAX_RANK];
    struct {
        void *data;
        int64_t strides[TW_MAX_RANK];
        bool is_index, is_complex;
    } operands[TWI_ENTRYWISE_OPERANDS];
} twi_entrywise;

/* 1 if an operand's entries follow each other, 0 if they are one number, and otherwise -1. */
static inline int twi_entrywise_step(const twi_entrywise *job, int o) {
    bool is_dense = true, is_one = true;
    int64_t dense = 1 + job->operands[o].is_complex;
    for (int axis = job->rank - 1; axis >= 0; dense *= job->shape[axis--]) {
        is_dense &= job->operands[o].strides[axis] == dense;
        is_one &= job->operands[o].strides[axis] == 0;
    }
    return job->operands[o].is_index ? -1 : is_dense ? 1 : is_one && o > 0 ? 0 : -1;
}

static inline bool twi_has_complex(const twi_entrywise *job) {
    bool has = false;
    for (int o = 0; o < TWI_ENTRYWISE_OPERANDS; ++o)
        has |= job->operands[o].is_complex;
    return has;
}

struct twi_job;
struct twi_round;
struct twi_stage;

typedef struct twi_fuse_device {
    tw_status (*entrywise)(tw_context *context, const twi_entrywise *job);
    tw_status (*store_constants)(tw_context *context, void *to, const double *values,
                                 int64_t count);
    /* Turns the first operand into statuses, and fills the others with NaN where an item fails.
     * `are_complex` has a bit for each. */
    tw_status (*report)(tw_context *context, const twi_item_job *job, int operands,
                        int64_t are_complex);
    tw_status (*run_fused)(tw_context *context, const struct twi_job *job,
                           const struct twi_round *round, const struct twi_stage *stage);
} twi_fuse_device;

const twi_fuse_device *twi_fuse_device_of(const tw_context *context, tw_dtype dtype);

/* The GPU's run_fused. */
tw_status twi_launch_fused(tw_context *context, const struct twi_job *job,
                           const struct twi_round *round, const struct twi_stage *stage);

#ifdef __cplusplus
}
#endif

#endif
