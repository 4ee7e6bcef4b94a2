/* The table of operations, and the public calls that read it. */
#include "batched/ops.h"

#include <math.h>

#include "batched/dispatch.h"
#include "core/numbers.h"

typedef struct row {
    tw_operation about;
    const twi_family *family;
    twi_task task;
    unsigned implied_flags;
} row;

#define MATRIX(name) {name, "nn", TW_SCALAR, false}
#define COLUMNS(name) {name, "nk", TW_SCALAR, false}
#define NUMBER(name) {name, "", TW_SCALAR, false}
#define RECTANGLE(name) {name, "mn", TW_SCALAR, false}
#define VALUES(name, axis) {name, axis, TW_REAL, false}
#define SHAPED(name, axes) {name, axes, TW_SCALAR, false}
#define OPTIONAL_FACTOR(name, axes) {name, axes, TW_SCALAR, true}
#define PERMUTATION(name) {name, "n", TW_INDEX, true}
#define INDICES(name) {name, "n", TW_INDEX, false}
#define INFO {"info", "", TW_INDEX, true}

/* The number of inputs, and then all the operands. */
#define OPERANDS(inputs, ...)                                                                      \
    (const tw_operand[]){__VA_ARGS__}, inputs,                                                     \
        sizeof((const tw_operand[]){__VA_ARGS__}) / sizeof(tw_operand)
#define ABOUT(...) {sizeof(tw_operation), __VA_ARGS__}

#define NOT_DEFINITE "not positive definite"
#define SINGULAR "singular or not finite"
#define NOT_DECOMPOSED "not decomposed"

enum {
    UPPER = TW_OPTION_UPPER,
    TRANSPOSE = TW_OPTION_TRANSPOSE,
    CONJUGATE = TW_OPTION_CONJUGATE,
    TRANSPOSES = TRANSPOSE | CONJUGATE,
    UNIT = TW_OPTION_UNIT_DIAGONAL,
    PIVOTING = TW_OPTION_COMPLETE | TW_OPTION_UNPIVOTED,
    ONE_BASED = TW_OPTION_ONE_BASED,
    PROPER = TW_OPTION_PROPER,
    SOLVES = TW_OPTION_VECTORS | TW_OPTION_SAME_MATRIX
};

// clang-format off
static const row TABLE[] = {
    {ABOUT("cholesky", NOT_DEFINITE, UPPER, TW_DEFINITE, 1.0 / 3,
           OPERANDS(1, MATRIX("a"), MATRIX("the factor"), INFO)),
     &TWI_CHOLESKY, TWI_FACTOR, 0},
    {ABOUT("cholesky_solve", NOT_DEFINITE, UPPER | SOLVES, TW_DEFINITE, 1.0 / 3,
           OPERANDS(2, MATRIX("a"), COLUMNS("b"), COLUMNS("the solution"), INFO)),
     &TWI_CHOLESKY, TWI_SOLVE, 0},
    {ABOUT("cholesky_solve_factored", "singular or NaN", UPPER | SOLVES, TW_TRIANGULAR, 0,
           OPERANDS(2, MATRIX("factor"), COLUMNS("b"), COLUMNS("the solution"), INFO)),
     &TWI_CHOLESKY, TWI_SUBSTITUTE, 0},
    {ABOUT("cholesky_inverse", NOT_DEFINITE, UPPER, TW_DEFINITE, 7.0 / 3,
           OPERANDS(1, MATRIX("a"), MATRIX("the inverse"), INFO)),
     &TWI_CHOLESKY, TWI_SOLVE, TWI_B_IS_IDENTITY},
    {ABOUT("lu", NULL, PIVOTING, TW_GENERAL, 2.0 / 3,
           OPERANDS(1, MATRIX("a"), MATRIX("factors"), PERMUTATION("rows"), PERMUTATION("cols"), INFO)),
     &TWI_LU, TWI_FACTOR, 0},
    {ABOUT("lu_solve", SINGULAR, PIVOTING | TRANSPOSES | SOLVES, TW_GENERAL, 2.0 / 3,
           OPERANDS(2, MATRIX("a"), COLUMNS("b"), COLUMNS("the solution"), INFO)),
     &TWI_LU, TWI_SOLVE, 0},
    {ABOUT("lu_solve_factored", SINGULAR, TRANSPOSES | SOLVES, TW_TRIANGULAR, 0,
           OPERANDS(4, MATRIX("factors"), COLUMNS("b"), PERMUTATION("rows"), PERMUTATION("cols"),
                    COLUMNS("the solution"), INFO)),
     &TWI_LU, TWI_SUBSTITUTE, 0},
    {ABOUT("lu_inverse", SINGULAR, PIVOTING, TW_GENERAL, 8.0 / 3,
           OPERANDS(1, MATRIX("a"), MATRIX("the inverse"), INFO)),
     &TWI_LU, TWI_SOLVE, TWI_B_IS_IDENTITY},
    {ABOUT("determinant", NULL, PIVOTING, TW_GENERAL, 2.0 / 3,
           OPERANDS(1, MATRIX("a"), NUMBER("the array of determinants"), INFO)),
     &TWI_LU, TWI_REDUCE, 0},
    {ABOUT("log_determinant", NULL, PIVOTING, TW_GENERAL, 2.0 / 3,
           OPERANDS(1, MATRIX("a"), VALUES("the array of logarithms", ""),
                    NUMBER("the array of signs"), INFO)),
     &TWI_LU, TWI_REDUCE, 0},
    {ABOUT("lu_rank", NULL, 0, TW_TRIANGULAR, 0,
           OPERANDS(1, MATRIX("factors"), {"the array of ranks", "", TW_INDEX, false})),
     &TWI_LU_RANK, TWI_REDUCE, 0},
    {ABOUT("solve_triangular", SINGULAR, UPPER | TRANSPOSES | UNIT | SOLVES, TW_TRIANGULAR, 0,
           OPERANDS(2, MATRIX("a"), COLUMNS("b"), COLUMNS("the solution"), INFO)),
     &TWI_TRIANGULAR, TWI_SUBSTITUTE, 0},
    {ABOUT("lu_swaps", NULL, ONE_BASED, TW_TRIANGULAR, 0,
           OPERANDS(2, MATRIX("factors"), PERMUTATION("rows"), INDICES("swaps"), INFO)),
     &TWI_LU_SWAPS, TWI_FACTOR, 0},
    {ABOUT("lu_from_swaps", NULL, ONE_BASED, TW_TRIANGULAR, 0,
           OPERANDS(2, MATRIX("factors"), PERMUTATION("swaps"), INDICES("rows"), INFO)),
     &TWI_LU_SWAPS, TWI_FACTOR, TWI_FROM_SWAPS},
    {ABOUT("eigh", NOT_DECOMPOSED, UPPER, TW_SYMMETRIC, 9,
           OPERANDS(1, MATRIX("a"), VALUES("the array of eigenvalues", "n"),
                    MATRIX("the matrix of eigenvectors"), INFO)),
     &TWI_EIGH, TWI_FACTOR, 0},
    {ABOUT("eigvalsh", NOT_DECOMPOSED, UPPER, TW_SYMMETRIC, 4.0 / 3,
           OPERANDS(1, MATRIX("a"), VALUES("the array of eigenvalues", "n"), INFO)),
     &TWI_EIGH, TWI_FACTOR, TWI_VALUES_ONLY},
    {ABOUT("svd", NOT_DECOMPOSED, 0, TW_GENERAL, 21,
           OPERANDS(1, RECTANGLE("a"), OPTIONAL_FACTOR("u", "mp"),
                    VALUES("the array of singular values", "p"), OPTIONAL_FACTOR("vh", "pn"), INFO)),
     &TWI_SVD, TWI_FACTOR, 0},
    {ABOUT("svd_full", NOT_DECOMPOSED, 0, TW_GENERAL, 21,
           OPERANDS(1, RECTANGLE("a"), OPTIONAL_FACTOR("u", "mm"),
                    VALUES("the array of singular values", "p"), OPTIONAL_FACTOR("vh", "nn"), INFO)),
     &TWI_SVD, TWI_FACTOR, TWI_FULL},
    {ABOUT("svdvals", NOT_DECOMPOSED, 0, TW_GENERAL, 8.0 / 3,
           OPERANDS(1, RECTANGLE("a"), VALUES("the array of singular values", "p"), INFO)),
     &TWI_SVD, TWI_FACTOR, TWI_VALUES_ONLY},
    {ABOUT("cond", NOT_DECOMPOSED, 0, TW_GENERAL, 8.0 / 3,
           OPERANDS(1, RECTANGLE("a"), VALUES("the array of condition numbers", ""), INFO)),
     &TWI_SVD, TWI_REDUCE, TWI_VALUES_ONLY},
    {ABOUT("polar", NOT_DECOMPOSED, PROPER, TW_GENERAL, 25,
           OPERANDS(1, MATRIX("a"), MATRIX("u"), OPTIONAL_FACTOR("p", "nn"), INFO)),
     &TWI_SVD, TWI_FACTOR, TWI_POLAR},
    {ABOUT("qr", NOT_DECOMPOSED, 0, TW_GENERAL, 8.0 / 3,
           OPERANDS(1, RECTANGLE("a"), OPTIONAL_FACTOR("q", "mp"), SHAPED("r", "pn"), INFO)),
     &TWI_QR, TWI_FACTOR, 0},
    {ABOUT("qr_full", NOT_DECOMPOSED, 0, TW_GENERAL, 8.0 / 3,
           OPERANDS(1, RECTANGLE("a"), OPTIONAL_FACTOR("q", "mm"), SHAPED("r", "mn"), INFO)),
     &TWI_QR, TWI_FACTOR, TWI_FULL},
    {ABOUT("qr_r", NOT_DECOMPOSED, 0, TW_GENERAL, 4.0 / 3,
           OPERANDS(1, RECTANGLE("a"), SHAPED("r", "pn"), INFO)),
     &TWI_QR, TWI_FACTOR, TWI_R_ALONE},
    {ABOUT("lstsq", NOT_DECOMPOSED, TW_OPTION_VECTORS, TW_GENERAL, 5.0 / 3,
           OPERANDS(2, RECTANGLE("a"), SHAPED("b", "mk"), COLUMNS("the solution"),
                    {"the array of ranks", "", TW_INDEX, true}, INFO)),
     &TWI_LSTSQ, TWI_SOLVE, TWI_LEAST_SQUARES},
    {ABOUT("pinv", NOT_DECOMPOSED, 0, TW_GENERAL, 14.0 / 3,
           OPERANDS(1, RECTANGLE("a"), SHAPED("the pseudoinverse", "nm"), INFO)),
     &TWI_LSTSQ, TWI_SOLVE, TWI_LEAST_SQUARES | TWI_B_IS_IDENTITY},
};
// clang-format on

const tw_operation *tw_operation_at(int index) {
    return index >= 0 && index < TWI_COUNT_OF(TABLE) ? &TABLE[index].about : NULL;
}

const tw_operation *tw_operation_named(const char *name) {
    for (int i = 0; name && i < TWI_COUNT_OF(TABLE); ++i)
        if (strcmp(name, TABLE[i].about.name) == 0)
            return &TABLE[i].about;
    return NULL;
}

/* The rows of a family follow each other. */
tw_kernel twi_batched_kernel_at(bool on_gpu, int *index) {
    for (int i = 0; i < TWI_COUNT_OF(TABLE); ++i) {
        const twi_family *family = TABLE[i].family;
        if (i > 0 && family == TABLE[i - 1].family)
            continue;
        for (const twi_named_kernel *listed = on_gpu ? family->gpu : family->cpu; listed->name;
             ++listed)
            if ((*index)-- == 0)
                return (tw_kernel){family->name, listed->name};
    }
    return (tw_kernel){0};
}

tw_status twi_check_call(tw_context *context, const tw_operation *operation,
                         const tw_options **options, const void *operands) {
    static const tw_options DEFAULTS = {sizeof DEFAULTS, 0, TW_DEFAULT_TOLERANCE};
    if (!context)
        return TW_ERROR_ARGUMENT;
    if ((uintptr_t)operation - (uintptr_t)TABLE >= sizeof TABLE)
        return twi_fail(context, TW_ERROR_ARGUMENT, "the operation is no row of the table");
    if (!operands)
        return twi_fail(context, TW_ERROR_ARGUMENT, "operands is NULL");
    *options = *options ? *options : &DEFAULTS;
    if ((*options)->size < sizeof DEFAULTS)
        return twi_fail(context, TW_ERROR_ARGUMENT, "options.size must be sizeof(options)");
    if ((*options)->flags & ~operation->flags)
        return twi_fail(context, TW_ERROR_ARGUMENT, "%s does not take the flags %#x",
                        operation->name, (*options)->flags & ~operation->flags);
    if (((*options)->flags & PIVOTING) == PIVOTING)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "TW_OPTION_COMPLETE and TW_OPTION_UNPIVOTED exclude each other");
    return isnan((*options)->tolerance)
               ? twi_fail(context, TW_ERROR_ARGUMENT, "the tolerance is NaN")
               : TW_OK;
}

tw_status tw_result_shapes(tw_context *context, const tw_operation *operation,
                           const tw_options *options, tw_view *operands) {
    TWI_TRY(twi_check_call(context, operation, &options, operands));
    return twi_shape_outputs(context, operation, options->flags, operands);
}

static tw_status plan(tw_context *context, const tw_operation *operation, const tw_options *options,
                      const tw_view *operands, bool has_data, twi_batch *batch) {
    const row *own = (const row *)operation;
    TWI_TRY(twi_check_call(context, operation, &options, operands));
    TWI_TRY(twi_batch_plan(context, operation, options->flags, operands, has_data, batch));
    twi_run *run = &batch->first;
    run->task = own->task;
    run->flags = options->flags | own->implied_flags;
    run->tolerance = options->tolerance;
    run->k = twi_inverts(run) ? run->n : run->k;
    return TW_OK;
}

/* With `bytes` it only finds the workspace. */
static tw_status execute(tw_context *context, const tw_operation *operation,
                         const tw_options *options, const tw_view *operands, size_t *bytes) {
    twi_batch batch;
    TWI_TRY(plan(context, operation, options, operands, !bytes, &batch));
    return twi_dispatch(context, ((const row *)operation)->family, &batch, bytes);
}

tw_status twi_prepare_call(tw_context *context, const tw_operation *operation,
                           const tw_options *options, const tw_view *operands, twi_run *run,
                           twi_choice *choice) {
    twi_batch batch;
    TWI_TRY(plan(context, operation, options, operands, false, &batch));
    const twi_family *family = ((const row *)operation)->family;
    *run = twi_family_run(family, &batch, 0);
    *choice = twi_choose(context, family, run);
    return TW_OK;
}

tw_status tw_workspace(tw_context *context, const tw_operation *operation,
                       const tw_options *options, const tw_view *operands, size_t *bytes) {
    if (context && !bytes)
        return twi_fail(context, TW_ERROR_ARGUMENT, "bytes is NULL");
    return execute(context, operation, options, operands, bytes);
}

tw_status tw_run(tw_context *context, const tw_operation *operation, const tw_options *options,
                 const tw_view *operands) {
    return execute(context, operation, options, operands, NULL);
}

tw_status twi_run_named(tw_context *context, const char *name, unsigned flags,
                        const tw_view *operands) {
    const tw_options options = {sizeof options, flags, TW_DEFAULT_TOLERANCE};
    return tw_run(context, tw_operation_named(name), &options, operands);
}

tw_status twi_add_flag(tw_context *context, unsigned *flags, unsigned flag, int value) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    *flags |= value == 1 ? flag : 0;
    if (flag == TRANSPOSE && value == TW_CONJUGATE_TRANSPOSE) {
        *flags |= TRANSPOSES;
        return TW_OK;
    }
    if (value == 0 || value == 1)
        return TW_OK;
    return twi_fail(
        context, TW_ERROR_ARGUMENT, "%s, not %d",
        flag == UPPER ? "triangle must be TW_LOWER or TW_UPPER"
        : flag == TRANSPOSE
            ? "transpose must be TW_NO_TRANSPOSE, TW_TRANSPOSE or TW_CONJUGATE_TRANSPOSE"
        : flag == UNIT      ? "diagonal must be TW_NON_UNIT or TW_UNIT"
        : flag == ONE_BASED ? "base must be 0 or 1"
        : flag == PROPER    ? "orientation must be TW_ORTHOGONAL or TW_PROPER"
        : flag == TWI_FULL  ? "extent must be TW_THIN or TW_FULL"
                            : "pivoting must be TW_PARTIAL, TW_COMPLETE or "
                              "TW_UNPIVOTED",
        value);
}

tw_status twi_add_pivoting(tw_context *context, unsigned *flags, tw_pivoting pivoting) {
    *flags |= pivoting == TW_UNPIVOTED ? TW_OPTION_UNPIVOTED : 0;
    return pivoting == TW_UNPIVOTED ? TW_OK
                                    : twi_add_flag(context, flags, TW_OPTION_COMPLETE, pivoting);
}
