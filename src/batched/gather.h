/* Turns a batch of many short runs into one run. An axis along which A stays the same becomes more
 * columns of B, and in a product one along which B does becomes more rows of A. An operand whose
 * axes still do not merge is copied to a dense array, or from one. */
#ifndef TW_BATCHED_GATHER_H
#define TW_BATCHED_GATHER_H

#include "batched/plan.h"

/* Runs a batch run by run. With `bytes` it only finds the workspace. */
typedef tw_status twi_batch_call(tw_context *context, const void *argument, const twi_batch *batch,
                                 size_t *bytes);

typedef struct twi_gathering {
    twi_batch_call *call;
    const void *argument;
    unsigned inputs; /* the slots that are read: the batch's inputs, and any output too */
    bool joins_rows, joins_columns;
    bool changes_rounding; /* so the number of threads must not decide it */
    int64_t intensity;     /* the time that a byte takes in the call, over that in a copy */
} twi_gathering;

/* The copies take the front of a fixed workspace, and otherwise memory of their own. Where it may
 * not allocate, or the runs are few or long, it leaves the batch as it is. */
tw_status twi_gather_runs(tw_context *context, const twi_batch *batch, const twi_gathering *rules,
                          size_t *bytes);

#endif
