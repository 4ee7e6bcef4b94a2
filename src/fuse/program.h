/* A program as its steps, checked and without repeats. */
#ifndef TW_FUSE_PROGRAM_H
#define TW_FUSE_PROGRAM_H

#include <pthread.h>

#include "core/context.h"

/* Entry by entry, like the public kinds that follow it. It also converts to or from int32. */
enum { TWI_STEP_COPY = 31 };

/* A call is followed by a result for each of its outputs. Fields that are not used are 0. */
typedef struct twi_step {
    int32_t kind, operands[TW_MAX_STEP_OPERANDS];
    int32_t rows, cols, first[2], strides[2];
    int32_t index;    /* of an input, an output, a call's output, or a constant's first value */
    int32_t is_index; /* it is stored as int32, as calls take and give indices */
    unsigned flags;
    const tw_operation *operation;
    double tolerance;
} twi_step;

struct tw_program {
    tw_dtype dtype;
    twi_step *steps; /* step 0 stands for none */
    int count, inputs, outputs;
    int status; /* the first checked value that is not 0 */
    double *constants;
    int64_t constant_count;
    pthread_mutex_t lock; /* of the plans */
    struct twi_plan *plans;
};

static inline int64_t twi_entries(const twi_step *step) { return (int64_t)step->rows * step->cols; }

static inline bool twi_is_entrywise(int kind) { return kind >= TWI_STEP_COPY; }

/* Whether a step only picks entries of its operand. */
static inline bool twi_is_view(const twi_step *step) {
    return step->kind >= TW_STEP_SLICE && step->kind <= TW_STEP_DIAGONAL;
}

static inline int twi_under_views(const tw_program *program, int number) {
    while (twi_is_view(&program->steps[number]))
        number = program->steps[number].operands[0];
    return number;
}

static inline int twi_results_of(const twi_step *step) {
    return step->kind == TW_STEP_CALL
               ? step->operation->operand_count - step->operation->input_count
               : 0;
}

/* As in NumPy, or for a call the operation's. It is NULL for an unknown kind. */
const char *twi_step_name(const twi_step *step);

#endif
