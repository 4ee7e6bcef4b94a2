/* Checks the views of a batched call against its operation, and turns them into runs. */
#ifndef TW_BATCHED_PLAN_H
#define TW_BATCHED_PLAN_H

#include "batched/run.h"

typedef struct twi_batch_axis {
    int64_t extent, strides[TWI_SLOTS];
} twi_batch_axis;

/* The first run, and the batch axes that could not be merged into it. */
typedef struct twi_batch {
    twi_run first;
    int64_t runs;
    int outer_rank;
    twi_batch_axis outer[TW_MAX_RANK];
    size_t element_bytes[TWI_SLOTS];          /* 0 for an absent operand */
    int64_t rows[TWI_SLOTS], cols[TWI_SLOTS]; /* of one item */
    unsigned inputs;                          /* a bit for each slot */
} twi_batch;

/* Checks the inputs' types and shapes, and describes the outputs. */
tw_status twi_shape_outputs(tw_context *context, const tw_operation *operation, unsigned flags,
                            tw_view *views);

/* Checks types and shapes, and with `has_data` pointers and overlap. It then broadcasts, and merges
 * the batch axes. The first run gets its type, sizes and operands. */
tw_status twi_batch_plan(tw_context *context, const tw_operation *operation, unsigned flags,
                         const tw_view *views, bool has_data, twi_batch *batch);

/* Only merges, for C = A B with checked views. */
void twi_batch_plan_product(const tw_view *a, const tw_view *b, const tw_view *c, twi_batch *batch);

/* Run number `index`, of batch->runs. */
twi_run twi_batch_run(const twi_batch *batch, int64_t index);

#endif
