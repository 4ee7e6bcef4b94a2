/* The tables of operations, types and kernels, as a binding uses them. */
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "check.h"
#include "tilework.h"

static tw_context *context;

static bool refused(tw_status status, const char *cause) {
    return status == TW_ERROR_ARGUMENT && strstr(tw_context_message(context), cause);
}

static size_t bytes_of(const tw_view *view) {
    size_t bytes = tw_dtype_size(view->dtype);
    for (int axis = 0; axis < view->rank; ++axis)
        bytes *= (size_t)view->shape[axis];
    return bytes;
}

/* A run has slots for A, B, one float output, two auxiliary operands and the statuses. */
static void test_row_fits_a_run(const tw_operation *row) {
    int floats[2] = {0}; /* inputs, outputs */
    for (int i = 0; i < row->operand_count; ++i)
        floats[i >= row->input_count] += row->operands[i].element != TW_INDEX;
    CHECK(floats[0] <= 2 && row->operand_count - 1 - floats[0] - (floats[1] > 0) <= 2);
}

/* Runs a row on identities, knowing nothing of it but what the table says. */
static void test_row(const tw_operation *row) {
    enum { BATCH = 20, N = 5, K = 2 };
    static double identities[BATCH][N][N], b[N][K];
    for (int at = 0; at < BATCH * N; ++at)
        identities[at / N][at % N][at % N] = 1;
    const int first = row->input_count, last = row->operand_count - 1;
    tw_view views[TW_MAX_OPERANDS] = {tw_row_major(NULL, TW_F64, BATCH, N, N)};
    if (first > 1 && row->operands[1].element != TW_INDEX)
        views[1] = tw_row_major(NULL, TW_F64, 1, N, K);
    size_t bytes;
    CHECK(tw_operation_named(row->name) == row);
    CHECK(tw_result_shapes(context, row, NULL, views) == TW_OK);
    CHECK(tw_workspace(context, row, NULL, views, &bytes) == TW_OK);
    CHECK(tw_context_reserve_workspace(context, bytes) == TW_OK);
    views[0].data = identities;
    views[1].data = views[1].dtype ? b : NULL;
    for (int i = first; i <= last; ++i) {
        CHECK(views[i].shape[0] == BATCH &&
              views[i].rank == 1 + (int)strlen(row->operands[i].axes));
        CHECK(views[i].dtype == (row->operands[i].element == TW_INDEX ? TW_I32 : TW_F64));
        CHECK(tw_allocate(context, bytes_of(&views[i]), &views[i].data) == TW_OK);
        memset(views[i].data, 0xff, bytes_of(&views[i]));
    }
    CHECK(tw_run(context, row, NULL, views) == TW_OK);
    CHECK(((int32_t *)views[last].data)[BATCH - 1] == (strcmp(row->name, "lu_rank") ? 0 : N));
    const size_t end = bytes_of(&views[first]) / tw_dtype_size(views[first].dtype) - 1;
    CHECK(views[first].dtype == TW_I32 ? ((int32_t *)views[first].data)[end] >= N - 1
                                       : !isnan(((double *)views[first].data)[end]));
    for (int i = first; i <= last; ++i)
        tw_free(context, views[i].data);
    CHECK(tw_context_set_workspace(context, NULL, 0) == TW_OK);
}

static void test_triangular_solve_and_refusals(void) {
    const float a[2][2] = {{2, NAN}, {1, 4}};
    float b[2] = {4, 8}, x[2] = {0};
    int32_t info[4] = {-1, -1, -1, -1};
    const tw_view matrix = tw_row_major(a, TW_F32, 1, 2, 2), rhs = tw_row_major(b, TW_F32, 1, 2, 1);
    CHECK(tw_solve_triangular(context, matrix, rhs, tw_row_major(x, TW_F32, 1, 2, 1), TW_LOWER,
                              TW_TRANSPOSE, TW_NON_UNIT, info) == TW_OK);
    CHECK(x[0] == 1 && x[1] == 2 && info[0] == 0);
    CHECK(refused(tw_solve_triangular(context, matrix, rhs, rhs, TW_LOWER, TW_TRANSPOSE, 2, NULL),
                  "TW_UNIT"));

    const tw_operation *row = tw_operation_named("solve_triangular");
    tw_options options = {sizeof options, TW_OPTION_VECTORS | TW_OPTION_UNIT_DIAGONAL, 0};
    const tw_view vectors = {b, TW_F32, 2, {1, 2}, {2, 1}};
    CHECK(tw_run(context, row, &options, (tw_view[]){matrix, vectors, vectors, {0}}) == TW_OK);
    CHECK(b[0] == 4 && b[1] == 4);
    tw_view views[] = {matrix, vectors, vectors, {info, TW_I32, 1, {4}, {1}}, {0}};
    CHECK(refused(tw_run(context, row, &options, views), "batch axes must be the same"));
    CHECK(refused(tw_run(context, NULL, &options, views), "no row"));
    CHECK(refused(tw_run(context, tw_operation_named("lu"), &options, views), "flags"));
    options.size = 0;
    CHECK(refused(tw_run(context, row, &options, views), "options.size"));
    const tw_view stepped = {info, TW_I32, 2, {1, 2}, {4, 2}};
    CHECK(refused(
        tw_run(
            context, tw_operation_named("lu"), NULL,
            (tw_view[]){matrix, tw_row_major((float[4]){0}, TW_F32, 1, 2, 2), stepped, {0}, {0}}),
        "contiguous"));
    CHECK(!tw_operation_named("schur") && !tw_operation_named(NULL) && !tw_operation_at(-1));
}

/* That a changed matrix goes unnoticed shows that its factors were kept. */
static void test_kept_factors(const char *name) {
    double a = 4, b = 8, x = 0, other = 0;
    const tw_operation *row = tw_operation_named(name);
    const tw_options same = {sizeof same, TW_OPTION_SAME_MATRIX, 0};
    const tw_view views[] = {tw_row_major(&a, TW_F64, 1, 1, 1),
                             tw_row_major(&b, TW_F64, 1, 1, 1),
                             tw_row_major(&x, TW_F64, 1, 1, 1),
                             {0}};
    CHECK(tw_run(context, row, &same, views) == TW_OK && x == 2);
    a = 16;
    CHECK(tw_run(context, row, &same, views) == TW_OK && x == 2);
    CHECK(tw_determinant(context, views[0], &other, TW_PARTIAL, NULL) == TW_OK && other == 16);
    CHECK(tw_run(context, row, &same, views) == TW_OK && x == 0.5);
    a = 1;
    CHECK(tw_run(context, row, NULL, views) == TW_OK && x == 8);
}

static void test_kept_factors_are_of_one_view(void) {
    double a[] = {2, 1, 0, 4}, b[] = {1, 1}, x[2] = {0};
    const tw_options same = {sizeof same, TW_OPTION_SAME_MATRIX, 0};
    tw_view views[] = {tw_row_major(a, TW_F64, 1, 2, 2),
                       tw_row_major(b, TW_F64, 1, 2, 1),
                       tw_row_major(x, TW_F64, 1, 2, 1),
                       {0}};
    CHECK(tw_run(context, tw_operation_named("lu_solve"), &same, views) == TW_OK && x[0] == 0.375);
    views[0] = tw_column_major(a, TW_F64, 1, 2, 2);
    CHECK(tw_run(context, tw_operation_named("lu_solve"), &same, views) == TW_OK && x[0] == 0.5);
}

static void test_workspace_covers_what_a_forced_kernel_hands_on(void) {
    size_t usual = 0, forced = 0;
    CHECK(tw_cholesky_workspace(context, TW_F64, 100, 4, &usual) == TW_OK);
    CHECK(tw_context_force_kernel(context, "cholesky", "shared") == TW_OK);
    CHECK(tw_cholesky_workspace(context, TW_F64, 100, 4, &forced) == TW_OK && forced == usual);
    CHECK(tw_context_force_kernel(context, NULL, NULL) == TW_OK);
    CHECK(refused(tw_context_force_kernel(context, "solve_triangular", "rows"), "no family"));
}

static void test_types_and_timer(void) {
    for (tw_dtype dtype = TW_F32; dtype <= TW_C128; ++dtype)
        CHECK(tw_dtype_find(tw_dtype_describe(dtype)->kind, tw_dtype_size(dtype)) == dtype);
    CHECK(tw_dtype_find('c', 8) == TW_C64 && tw_dtype_describe(TW_C64)->real == TW_F32);
    CHECK(tw_dtype_find('c', 4) == 0 && tw_dtype_describe(TW_C128 + 1)->bytes == 0);
    tw_sparse *matrix;
    CHECK(refused(
        tw_sparse_from_dense(context, tw_row_major(&(int32_t){1}, TW_I32, 1, 1, 1), 1, &matrix),
        "int32"));
    double seconds = -1;
    CHECK(tw_context_start_timer(context) == TW_OK);
    CHECK(tw_context_stop_timer(context, &seconds) == TW_OK && seconds >= 0);
}

int main(void) {
    CHECK(tw_context_create(TW_CPU, &context) == TW_OK);
    CHECK(!tw_context_last_kernel(context).name);
    for (int index = 0; tw_operation_at(index); ++index) {
        test_row_fits_a_run(tw_operation_at(index));
        test_row(tw_operation_at(index));
    }
    test_triangular_solve_and_refusals();
    test_kept_factors("cholesky_solve");
    test_kept_factors("lu_solve");
    test_kept_factors_are_of_one_view();
    test_workspace_covers_what_a_forced_kernel_hands_on();
    test_types_and_timer();
    tw_context_destroy(context);
    puts("passed");
    return EXIT_SUCCESS;
}
