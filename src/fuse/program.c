/* Checks a program's steps as they are added, and merges those that repeat. */
#include "fuse/program.h"

#include <math.h>
#include <stdlib.h>

#include "core/numbers.h"

#define REFUSE(...) twi_fail(context, TW_ERROR_ARGUMENT, __VA_ARGS__)

enum { ANY = -1 };

static const struct {
    const char *name;
    int operands;
} KINDS[] = {[TW_STEP_INPUT] = {"input", 0},
             [TW_STEP_OUTPUT] = {"output", 1},
             [TW_STEP_CHECK] = {"check", 1},
             [TW_STEP_CONSTANT] = {"constant", 0},
             [TW_STEP_PRODUCT] = {"matmul", 2},
             [TW_STEP_CALL] = {"call", ANY},
             [TW_STEP_RESULT] = {"result", 1},
             [TW_STEP_SLICE] = {"slice", 1},
             [TW_STEP_TRANSPOSE] = {"transpose", 1},
             [TW_STEP_DIAGONAL] = {"diagonal", 1},
             [TW_STEP_CONCAT_ROWS] = {"concat", ANY},
             [TW_STEP_CONCAT_COLS] = {"concat", ANY},
             [TW_STEP_REAL] = {"real", 1},
             [TW_STEP_IMAG] = {"imag", 1},
             [TWI_STEP_COPY] = {"copy", 1},
             [TW_STEP_NEGATIVE] = {"negative", 1},
             [TW_STEP_ABS] = {"abs", 1},
             [TW_STEP_SQRT] = {"sqrt", 1},
             [TW_STEP_EXP] = {"exp", 1},
             [TW_STEP_LOG] = {"log", 1},
             [TW_STEP_SIN] = {"sin", 1},
             [TW_STEP_COS] = {"cos", 1},
             [TW_STEP_FLOOR] = {"floor", 1},
             [TW_STEP_CONJUGATE] = {"conj", 1},
             [TW_STEP_ADD] = {"add", 2},
             [TW_STEP_SUBTRACT] = {"subtract", 2},
             [TW_STEP_MULTIPLY] = {"multiply", 2},
             [TW_STEP_DIVIDE] = {"divide", 2},
             [TW_STEP_POWER] = {"power", 2},
             [TW_STEP_MINIMUM] = {"minimum", 2},
             [TW_STEP_MAXIMUM] = {"maximum", 2},
             [TW_STEP_LESS] = {"less", 2},
             [TW_STEP_LESS_EQUAL] = {"less_equal", 2},
             [TW_STEP_EQUAL] = {"equal", 2},
             [TW_STEP_COMPLEX] = {"complex", 2},
             [TW_STEP_WHERE] = {"where", 3}};

const char *twi_step_name(const twi_step *step) {
    return step->operation                                       ? step->operation->name
           : step->kind >= 0 && step->kind < TWI_COUNT_OF(KINDS) ? KINDS[step->kind].name
                                                                 : NULL;
}

static tw_status out_of_memory(tw_context *context) {
    return twi_fail(context, TW_ERROR_MEMORY, "cannot allocate a program's steps");
}

tw_status tw_program_create(tw_context *context, tw_dtype dtype, tw_program **program) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (!program)
        return REFUSE("program is NULL");
    *program = NULL;
    if (!twi_is_inexact(dtype))
        return REFUSE("the type %d is not f32, f64, c64 or c128", (int)dtype);
    tw_program *made = malloc(sizeof *made);
    twi_step *none = calloc(1, sizeof *none);
    if (!made || !none) {
        free(made);
        free(none);
        return out_of_memory(context);
    }
    *made = (tw_program){twi_real_type(dtype), dtype, none, 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    *program = made;
    return TW_OK;
}

/* The most steps that one of the caller's becomes: a call, its results and its conversions. */
enum { MOST_APPENDED = 1 + TW_MAX_OPERANDS };

/* A repeat comes after the step's operands. There is room, and `step` has no padding. */
static int append(tw_program *program, twi_step step) {
    _Static_assert(sizeof step == 14 * sizeof(int32_t) + sizeof(void *) + sizeof(double), "");
    int start = 0;
    for (int i = 0; i < TW_MAX_STEP_OPERANDS; ++i)
        start = (int)twi_max(start, step.operands[i]);
    for (int i = start + 1; i < program->count; ++i)
        if (memcmp(&program->steps[i], &step, sizeof step) == 0) // NOLINT(bugprone-*,cert-*)
            return i;
    program->steps[program->count] = step;
    return program->count++;
}

static int converted(tw_program *program, int number, bool is_index) {
    const twi_step *x = &program->steps[number];
    if (x->is_index == is_index)
        return number;
    if (x->kind == TWI_STEP_COPY && is_index)
        return x->operands[0];
    return append(program,
                  (twi_step){TWI_STEP_COPY, {number}, x->rows, x->cols, .is_index = is_index});
}

/* Products and calls take operands of one type. */
static int promoted(tw_program *program, int number, bool is_complex) {
    const twi_step *x = &program->steps[number];
    return x->is_complex || !is_complex
               ? number
               : append(program,
                        (twi_step){TWI_STEP_COPY, {number}, x->rows, x->cols, .is_complex = true});
}

/* A product or a solve conjugates its operand as it reads it, if it has that flag. */
static void fold_conjugate(const tw_program *program, twi_step *step, int i, unsigned flag) {
    const twi_step *x = &program->steps[step->operands[i]];
    if (x->kind == TW_STEP_CONJUGATE && flag) {
        step->operands[i] = x->operands[0];
        step->flags ^= flag;
    }
}

static int conjugate_of(tw_program *program, int number) {
    const twi_step *x = &program->steps[number];
    if (x->kind == TW_STEP_CONJUGATE || !x->is_complex)
        return x->is_complex ? x->operands[0] : number;
    return append(program,
                  (twi_step){TW_STEP_CONJUGATE, {number}, x->rows, x->cols, .is_complex = true});
}

static int transpose_of(tw_program *program, int number) {
    const twi_step *x = &program->steps[number];
    if (x->kind == TW_STEP_TRANSPOSE || twi_entries(x) == 1)
        return x->kind == TW_STEP_TRANSPOSE ? x->operands[0] : number;
    return append(
        program,
        (twi_step){TW_STEP_TRANSPOSE, {number}, x->cols, x->rows, .is_complex = x->is_complex});
}

static tw_status check_size(tw_context *context, const char *name, int64_t rows, int64_t cols) {
    return rows < 1 || cols < 1 || twi_product(rows, cols) > INT32_MAX
               ? REFUSE("the %s is %lld by %lld, but must have 1 to 2^31 - 1 entries", name,
                        (long long)rows, (long long)cols)
               : TW_OK;
}

static tw_status place_constant(tw_context *context, tw_program *program, const double *values,
                                twi_step *step) {
    if (!values)
        return REFUSE("the constant's values are NULL");
    const int64_t count = twi_reals(step);
    const size_t bytes = (size_t)count * sizeof *values;
    for (const twi_step *old = program->steps; old < program->steps + program->count; ++old)
        if (old->kind == TW_STEP_CONSTANT && twi_reals(old) == count &&
            old->is_complex == step->is_complex &&
            memcmp(program->constants + old->index, values, bytes) == 0) {
            step->index = old->index;
            return TW_OK;
        }
    const int64_t start = twi_round_up(program->constant_count, twi_step_parts(step));
    TWI_TRY(check_size(context, "array of all constants", 1, start + count));
    double *all = realloc(program->constants, (size_t)start * sizeof *all + bytes);
    if (!all)
        return out_of_memory(context);
    program->constants = all;
    all[program->constant_count] = 0; /* in any gap */
    step->index = (int32_t)start;
    memcpy(all + step->index, values, bytes);
    program->constant_count = start + count;
    return TW_OK;
}

static tw_status add_call(tw_context *context, tw_program *program, const tw_step *given,
                          twi_step step, int32_t *number) {
    const tw_operation *operation = step.operation = given->operation;
    const tw_options options = {sizeof options, step.flags = given->flags,
                                step.tolerance = given->tolerance};
    tw_view views[TW_MAX_OPERANDS] = {0};
    int row = 0;
    while (tw_operation_at(row) && tw_operation_at(row) != operation)
        ++row;
    if (!operation || !tw_operation_at(row))
        return REFUSE("the operation is no row of the table");
    if (step.flags & (TW_OPTION_VECTORS | TW_OPTION_SAME_MATRIX))
        return REFUSE("a step takes neither TW_OPTION_VECTORS nor TW_OPTION_SAME_MATRIX");
    const tw_dtype dtype = twi_step_dtype(program, &step);
    if (step.is_complex && step.flags & TW_OPTION_PROPER)
        return REFUSE("TW_OPTION_PROPER is for real matrices");
    for (int i = 0; i < TW_MAX_STEP_OPERANDS && step.operands[i]; ++i) {
        if (i == operation->input_count)
            return REFUSE("%s takes at most %d operands", operation->name, i);
        const twi_step *x = &program->steps[step.operands[i]];
        const bool is_index = operation->operands[i].element == TW_INDEX;
        if (is_index && (x->rows != 1 || x->is_complex))
            return REFUSE("%s must be one row of reals", operation->operands[i].name);
        views[i] = is_index ? (tw_view){NULL, TW_I32, 1, {x->cols}, {1}}
                            : (tw_view){NULL, dtype, 2, {x->rows, x->cols}, {x->cols, 1}};
    }
    TWI_TRY(tw_result_shapes(context, operation, &options, views));
    const tw_view *results = views + operation->input_count;
    for (int i = 0; i < twi_results_of(&step); ++i)
        if (results[i].rank == 2)
            TWI_TRY(check_size(context, "result", results[i].shape[0], results[i].shape[1]));
    for (int i = 0; i < TW_MAX_STEP_OPERANDS && step.operands[i]; ++i)
        step.operands[i] = views[i].dtype == TW_I32
                               ? converted(program, step.operands[i], true)
                               : promoted(program, step.operands[i], step.is_complex);
    fold_conjugate(program, &step, 0, operation->flags & TW_OPTION_CONJUGATE);
    if (!step.is_complex)
        step.flags &= ~(unsigned)TW_OPTION_CONJUGATE;
    *number = append(program, step);
    for (int i = 0; i < twi_results_of(&step); ++i) {
        const tw_view *x = &results[i];
        append(program,
               (twi_step){TW_STEP_RESULT, .operands = {*number},
                          .rows = x->rank == 2 ? (int32_t)x->shape[0] : 1,
                          .cols = x->rank ? (int32_t)x->shape[x->rank - 1] : 1, .index = i,
                          .is_index = x->dtype == TW_I32, .is_complex = twi_is_complex(x->dtype)});
    }
    return TW_OK;
}

static tw_status shape_slice(tw_context *context, const tw_step *given, const twi_step *a,
                             twi_step *step) {
    const int32_t sizes[] = {given->rows, given->cols}, limits[] = {a->rows, a->cols};
    for (int axis = 0; axis < 2; ++axis) {
        const int64_t first = step->first[axis] = given->first[axis];
        step->strides[axis] = sizes[axis] > 1 ? given->strides[axis] : 1;
        const int64_t last = first + ((int64_t)sizes[axis] - 1) * step->strides[axis];
        if (twi_min(first, last) < 0 || twi_max(first, last) >= limits[axis])
            return REFUSE("the slice takes %s %lld to %lld of a matrix of %d by %d",
                          axis ? "columns" : "rows", (long long)first, (long long)last, a->rows,
                          a->cols);
    }
    return TW_OK;
}

/* For concatenations and entrywise steps. */
static tw_status shape_from_all(tw_context *context, const tw_program *program, twi_step *step) {
    const twi_step *a = &program->steps[step->operands[0]];
    int64_t sizes[] = {a->rows, a->cols};
    for (int i = 1; i < TW_MAX_STEP_OPERANDS && step->operands[i]; ++i) {
        const twi_step *x = &program->steps[step->operands[i]];
        const int64_t own[] = {x->rows, x->cols}, before[] = {sizes[0], sizes[1]};
        for (int axis = 0; axis < 2; ++axis) {
            if (step->kind == TW_STEP_CONCAT_ROWS + axis)
                sizes[axis] += own[axis];
            else if (twi_is_entrywise(step->kind) && (own[axis] == 1 || sizes[axis] == 1))
                sizes[axis] = twi_max(sizes[axis], own[axis]);
            else if (own[axis] != sizes[axis])
                return REFUSE("%s cannot take matrices of %lld by %lld and %d by %d",
                              twi_step_name(step), (long long)before[0], (long long)before[1],
                              x->rows, x->cols);
        }
    }
    TWI_TRY(check_size(context, "result", sizes[0], sizes[1]));
    step->rows = (int32_t)sizes[0];
    step->cols = (int32_t)sizes[1];
    return TW_OK;
}

static bool must_be_real(int kind, int operand) {
    return kind == TW_STEP_CHECK || kind == TW_STEP_FLOOR || kind == TW_STEP_COMPLEX ||
           (kind >= TW_STEP_MINIMUM && kind <= TW_STEP_LESS_EQUAL) ||
           (kind == TW_STEP_WHERE && operand == 0);
}

static tw_status check_operands(tw_context *context, const tw_program *program,
                                const tw_step *given, twi_step *step) {
    if (!twi_step_name(step) || step->kind == TWI_STEP_COPY)
        return REFUSE("%d is no tw_step_kind", step->kind);
    const int wanted = KINDS[step->kind].operands;
    for (int i = 0; i < (wanted == ANY ? TW_MAX_STEP_OPERANDS : wanted); ++i) {
        const int number = step->operands[i] = given->operands[i];
        if (wanted == ANY && i > 0 && !number)
            break;
        if (number < 1 || number >= program->count)
            return REFUSE("operand %d of the %s is %d, which is no earlier step", i,
                          twi_step_name(step), number);
        const twi_step *x = &program->steps[number];
        if (step->kind == TW_STEP_RESULT ? x->kind != TW_STEP_CALL
                                         : x->kind == TW_STEP_CALL || x->is_index)
            return REFUSE("operand %d of the %s is step %d, which is %s", i, twi_step_name(step),
                          number,
                          step->kind == TW_STEP_RESULT ? "no call" : "a call, not a result");
        if (x->is_complex && must_be_real(step->kind, i))
            return REFUSE("operand %d of the %s is complex, but must be real", i,
                          twi_step_name(step));
    }
    return TW_OK;
}

static tw_status find_type(tw_context *context, const tw_program *program, const tw_step *given,
                           twi_step *step) {
    const bool may_be_complex = twi_is_complex(program->scalar_dtype),
               meets_complex = twi_meets_complex(program, step);
    switch (step->kind) {
    case TW_STEP_INPUT:
    case TW_STEP_CONSTANT:
        step->is_complex = may_be_complex && given->flags != TW_REAL;
        return may_be_complex && given->flags > TW_REAL
                   ? REFUSE("the flags of the %s are neither 0 nor TW_REAL", twi_step_name(step))
                   : TW_OK;
    case TW_STEP_COMPLEX:
        step->is_complex = true;
        return may_be_complex ? TW_OK : REFUSE("a complex value needs a program of c64 or c128");
    case TW_STEP_IMAG:
        return meets_complex ? TW_OK : REFUSE("the operand of the imag is real");
    case TW_STEP_REAL:
    case TW_STEP_ABS:
    case TW_STEP_EQUAL:
        return TW_OK;
    default:
        step->is_complex = meets_complex;
        return TW_OK;
    }
}

static tw_status add(tw_context *context, tw_program *program, const tw_step *given,
                     int32_t *number) {
    twi_step step = {.kind = (int32_t)given->kind};
    TWI_TRY(check_operands(context, program, given, &step));
    TWI_TRY(find_type(context, program, given, &step));
    const int first = *number = step.operands[0];
    const twi_step *a = &program->steps[first], *b = &program->steps[step.operands[1]];
    switch (step.kind) {
    case TW_STEP_INPUT:
    case TW_STEP_CONSTANT:
    case TW_STEP_SLICE:
        TWI_TRY(check_size(context, twi_step_name(&step), given->rows, given->cols));
        step.rows = given->rows;
        step.cols = given->cols;
        if (step.kind == TW_STEP_INPUT)
            step.index = program->inputs++;
        else
            TWI_TRY(first ? shape_slice(context, given, a, &step)
                          : place_constant(context, program, given->values, &step));
        break;
    case TW_STEP_OUTPUT:
        append(program, (twi_step){step.kind,
                                   {first},
                                   a->rows,
                                   a->cols,
                                   .index = program->outputs++,
                                   .is_complex = a->is_complex});
        return TW_OK;
    case TW_STEP_CHECK:
        if (twi_entries(a) != 1)
            return REFUSE("a checked value must be 1 by 1, not %d by %d", a->rows, a->cols);
        program->status =
            !program->status ? first
                             : append(program, (twi_step){TW_STEP_WHERE,
                                                          {program->status, program->status, first},
                                                          .rows = 1,
                                                          .cols = 1});
        return TW_OK;
    case TW_STEP_PRODUCT:
        if (a->cols != b->rows)
            return REFUSE("cannot multiply matrices of %d by %d and %d by %d", a->rows, a->cols,
                          b->rows, b->cols);
        if (given->flags > TW_PRECISION_TF32)
            return REFUSE("%u is no tw_precision", given->flags);
        TWI_TRY(check_size(context, "product", a->rows, b->cols));
        step.rows = a->rows;
        step.cols = b->cols;
        step.flags = given->flags;
        for (int i = 0; i < 2; ++i) {
            step.operands[i] = promoted(program, step.operands[i], step.is_complex);
            fold_conjugate(program, &step, i, i ? TWI_CONJUGATES_B : TWI_CONJUGATES_A);
        }
        break;
    case TW_STEP_CALL:
        return add_call(context, program, given, step, number);
    case TW_STEP_RESULT:
        if (given->index < 0 || given->index >= twi_results_of(a))
            return REFUSE("%s has no output %d", a->operation->name, given->index);
        *number = converted(program, first + 1 + given->index, false);
        return TW_OK;
    case TW_STEP_TRANSPOSE: /* a conjugate goes last, where a product or a solve can fold it */
        *number = a->kind == TW_STEP_CONJUGATE
                      ? conjugate_of(program, transpose_of(program, a->operands[0]))
                      : transpose_of(program, first);
        return TW_OK;
    case TW_STEP_CONJUGATE:
        *number = conjugate_of(program, first);
        return TW_OK;
    case TW_STEP_REAL:
    case TW_STEP_IMAG:
        if (!a->is_complex)
            return TW_OK;
        step.rows = a->rows;
        step.cols = a->cols;
        break;
    case TW_STEP_DIAGONAL:
        step.rows = 1;
        step.cols = (int32_t)twi_min(a->rows, a->cols);
        break;
    default:
        TWI_TRY(shape_from_all(context, program, &step));
    }
    *number = append(program, step);
    return TW_OK;
}

tw_status tw_program_add(tw_context *context, tw_program *program, const tw_step *step,
                         int32_t *number) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (!program || !step)
        return REFUSE("%s is NULL", program ? "step" : "program");
    if (step->size < sizeof *step)
        return REFUSE("step.size must be sizeof(step)");
    if (program->plans)
        return REFUSE("the program has been used, and takes no more steps");
    twi_step *steps =
        realloc(program->steps, (size_t)(program->count + MOST_APPENDED) * sizeof *steps);
    if (!steps)
        return out_of_memory(context);
    program->steps = steps;
    int32_t found = 0;
    TWI_TRY(add(context, program, step, &found));
    if (number)
        *number = found;
    return TW_OK;
}
