/* A program as its steps, checked and without repeats. */
#ifndef TW_FUSE_PROGRAM_H
#define TW_FUSE_PROGRAM_H

#include <pthread.h>

#include "core/context.h"
#include "fuse/kinds.h"

/* A product's flags, beside its precision. */
enum { TWI_CONJUGATES_A = 4, TWI_CONJUGATES_B = 8 };

/* A call is followed by a result for each of its outputs. Fields that are not used are 0. */
typedef struct twi_step {
    int32_t kind, operands[TW_MAX_STEP_OPERANDS];
    int32_t rows, cols, first[2], strides[2];
    int32_t index;    /* of an input, an output, a call's output, or a constant's first value */
    int16_t is_index; /* it is stored as int32, as calls take and give indices */
    int16_t is_complex;
    unsigned flags;
    const tw_operation *operation;
    double tolerance;
} twi_step;

struct tw_program {
    tw_dtype dtype;        /* of real values, and of the parts of complex ones */
    tw_dtype scalar_dtype; /* as it was created */
    twi_step *steps;       /* step 0 stands for none */
    int count, inputs, outputs;
    int status; /* the first checked value that is not 0 */
    double *constants;
    int64_t constant_count;
    pthread_mutex_t lock; /* of the plans */
    struct twi_plan *plans;
};

static inline int64_t twi_entries(const twi_step *step) { return (int64_t)step->rows * step->cols; }

/* All storage and strides count reals. An imaginary part follows its real part. */
static inline int twi_step_parts(const twi_step *step) { return 1 + step->is_complex; }
static inline int64_t twi_reals(const twi_step *step) {
    return twi_entries(step) * twi_step_parts(step);
}

static inline tw_dtype twi_step_dtype(const tw_program *program, const twi_step *step) {
    return step->is_index ? TW_I32 : step->is_complex ? program->scalar_dtype : program->dtype;
}

/* Whether a step reads or gives a complex value. */
static inline bool twi_meets_complex(const tw_program *program, const twi_step *step) {
    bool meets = step->is_complex;
    for (int i = 0; i < TW_MAX_STEP_OPERANDS; ++i)
        meets |= program->steps[step->operands[i]].is_complex;
    return meets;
}

static inline bool twi_is_part(const twi_step *step) {
    return step->kind == TW_STEP_REAL || step->kind == TW_STEP_IMAG;
}

/* Whether a step only picks entries of its operand, or parts of them. */
static inline bool twi_is_view(const twi_step *step) {
    return (step->kind >= TW_STEP_SLICE && step->kind <= TW_STEP_DIAGONAL) || twi_is_part(step);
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
