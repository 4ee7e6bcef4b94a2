/* A job: one call of a program, checked and planned. It runs in rounds, which are boxes of items.
 */
#ifndef TW_FUSE_JOB_H
#define TW_FUSE_JOB_H

#include "fuse/items.h"
#include "fuse/plan.h"

typedef struct twi_job {
    const twi_plan *plan;
    twi_box batch;        /* with its axes merged as far as the operands allow */
    const tw_view *views; /* as the caller gave them */
    twi_array *operands;  /* the inputs, the outputs, and the statuses */
    uint8_t *axes;        /* for each step, a bit for each batch axis along which it varies */
    twi_box round;        /* the shape of a round that the batch's end does not cut short */
    char *shared;         /* workspace */
} twi_job;

typedef struct twi_round {
    twi_box box;
    int64_t origin[TWI_BATCH_AXES];
    char *memory;    /* its workspace */
    size_t *scratch; /* if not NULL, nothing runs, and this is raised to what the calls need */
} twi_round;

/* Checks the operands, and gives the job its batch and its arrays. Without `has_data` these get
 * addresses that are apart and hold nothing. */
tw_status twi_bind_operands(tw_context *context, const tw_program *program, const tw_view *views,
                            bool has_data, twi_job *job);

/* Finds `axes`, once there is a plan. */
void twi_find_axes(const twi_job *job);

/* The reals of a round's workspace for each real of an item. */
int64_t twi_round_pitch(const twi_job *job);

/* The round's part of an operand, and of the value of a step that is stored or is a view. */
twi_array twi_operand_in(const twi_job *job, const twi_round *round, int operand);
twi_array twi_value_in(const twi_job *job, const twi_round *round, int step);

static inline twi_array twi_statuses_in(const twi_job *job, const twi_round *round) {
    return twi_operand_in(job, round, job->plan->program->inputs + job->plan->program->outputs);
}

/* The reals in an entry of an input or an output. */
static inline int twi_parts_in(const tw_view *view) { return 1 + twi_is_complex(view->dtype); }

/* Runs a stage that is not fused over a round, by the library's own calls. */
tw_status twi_run_ordinary(tw_context *context, const twi_job *job, const twi_round *round,
                           const twi_stage *stage);

#endif
