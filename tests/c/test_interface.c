/* The C interface on the CPU: contracts that the Python tests cannot reach. */
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "check.h"
#include "tilework.h"

static bool refused(tw_context *context, tw_status status, const char *cause) {
    return status == TW_ERROR_ARGUMENT && strstr(tw_context_message(context), cause);
}

static void test_known_factor_and_solution(tw_context *context) {
    double a[] = {4, 12, -16, 12, 37, -43, -16, -43, 98}, l[9] = {0}, b[] = {0, 6, 39}, x[3] = {0};
    l[1] = l[2] = l[5] = NAN;
    const double expected[] = {2, 0, 0, 6, 1, 0, -8, 5, 3};
    const tw_view av = tw_row_major(a, TW_F64, 1, 3, 3), lv = tw_row_major(l, TW_F64, 1, 3, 3);
    const tw_view bv = tw_row_major(b, TW_F64, 1, 3, 1), xv = tw_row_major(x, TW_F64, 1, 3, 1);
    int32_t info = -1;
    CHECK(tw_cholesky(context, av, lv, TW_LOWER, &info) == TW_OK && info == 0);
    for (int i = 0; i < 9; ++i)
        CHECK(l[i] == expected[i]);
    CHECK(tw_cholesky_solve(context, av, bv, xv, TW_UPPER, NULL) == TW_OK);
    CHECK(tw_cholesky_solve_factored(context, lv, bv, bv, TW_LOWER, NULL) == TW_OK);
    for (int i = 0; i < 3; ++i)
        CHECK(fabs(x[i] - 1) < 1e-13 && fabs(b[i] - 1) < 1e-13);
}

static void test_view_helpers(tw_context *context) {
    float interleaved[] = {4, 9, 2, 3, 2, 3, 5, 17}, by_columns[8] = {[2] = NAN, [6] = NAN};
    const float expected[] = {2, 1, 0, 2, 3, 1, 0, 4};
    CHECK(tw_cholesky(context, tw_interleaved(interleaved, TW_F32, 2, 2, 2),
                      tw_column_major(by_columns, TW_F32, 2, 2, 2), TW_LOWER, NULL) == TW_OK);
    for (int i = 0; i < 8; ++i)
        CHECK(by_columns[i] == expected[i]);
}

static void test_failure_is_no_error(tw_context *context) {
    float a[] = {1, -1, 4};
    int32_t info[3];
    int64_t failures;
    const tw_view view = tw_row_major(a, TW_F32, 3, 1, 1);
    CHECK(tw_cholesky(context, view, view, TW_LOWER, info) == TW_OK);
    CHECK(info[0] == 0 && info[1] == 1 && info[2] == 0 && a[0] == 1 && isnan(a[1]) && a[2] == 2);
    CHECK(tw_count_failures(context, info, 3, &failures) == TW_OK && failures == 1);
}

static void test_bad_arguments(tw_context *context) {
    float a[32] = {0}, out[32] = {0};
    const tw_view good = tw_row_major(a, TW_F32, 2, 3, 3),
                  result = tw_row_major(out, TW_F32, 2, 3, 3);
    const struct {
        tw_view a, out;
        const char *cause;
    } cases[] = {
        {tw_row_major(NULL, TW_F32, 2, 3, 3), result, "NULL"},
        {tw_row_major(a, (tw_dtype)0, 2, 3, 3), result, "unknown type"},
        {{0}, result, "is required, but its view is empty"},
        {tw_row_major(a, TW_F32, -2, 3, 3), result, "negative"},
        {tw_row_major(a, TW_F32, 2, 3, 4), result, "square"},
        {tw_row_major(a, TW_F32, 3, 3, 3), result, "(3, 3, 3) and the factor has shape (2, 3, 3)"},
        {tw_row_major(a, TW_F32, INT64_MAX, INT64_MAX, INT64_MAX), result, "2^53"},
        {{a, TW_F32, 1, {3}, {1}}, result, "2 to 8 axes"},
        {{a, TW_F32, 9, {3}, {1}}, result, "2 to 8 axes"},
        {good, tw_row_major(out, TW_F64, 1, 3, 3), "f64"},
        {good, tw_row_major(out, TW_F32, 2, 2, 2), "(2, 2, 2): the factor must be (..., n, n)"},
        {good, tw_row_major(a + 1, TW_F32, 2, 3, 3), "overlaps a"},
        {good, tw_column_major(a, TW_F32, 2, 3, 3), "overlaps a"},
        {good, {out, TW_F32, 3, {2, 3, 3}, {0, 3, 1}}, "elements overlap"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i)
        CHECK(refused(context, tw_cholesky(context, cases[i].a, cases[i].out, TW_LOWER, NULL),
                      cases[i].cause));
    CHECK(refused(context, tw_cholesky(context, good, result, (tw_triangle)2, NULL), "triangle"));
    CHECK(refused(context, tw_cholesky(context, good, result, TW_LOWER, (int32_t *)out), "info"));
    CHECK(refused(context, tw_context_set_threads(context, -1), "thread count"));
    CHECK(refused(context, tw_context_set_stream(context, a), "stream"));
    CHECK(tw_cholesky(NULL, good, result, TW_LOWER, NULL) == TW_ERROR_ARGUMENT);
    for (int i = 0; i < 32; ++i)
        CHECK(a[i] == 0 && out[i] == 0);
}

/* The queried size is enough for every call, and too small a fixed workspace is refused. */
static void test_workspace(tw_context *context, long n) {
    enum { BATCH = 40, RHS = 33 };
    double *a = calloc(BATCH * n * n, sizeof(double)), *b = calloc(BATCH * n * RHS, sizeof(double));
    CHECK(a && b);
    for (long e = 0; e < BATCH * n * n; ++e)
        a[e] = spd_entry(e / (n * n), n, e / n % n, e % n);
    const tw_view av = tw_row_major(a, TW_F64, BATCH, n, n),
                  bv = tw_row_major(b, TW_F64, BATCH, n, RHS);
    size_t bytes;
    void *memory;
    CHECK(tw_cholesky_workspace(context, TW_F64, BATCH, n, &bytes) == TW_OK);
    CHECK(tw_context_reserve_workspace(context, 64) == TW_OK);
    CHECK(tw_cholesky(context, av, av, TW_LOWER, NULL) == TW_ERROR_MEMORY);
    CHECK(tw_allocate(context, bytes, &memory) == TW_OK);
    CHECK(tw_context_set_workspace(context, memory, bytes) == TW_OK);
    CHECK(tw_cholesky_solve(context, av, bv, bv, TW_LOWER, NULL) == TW_OK && b[0] == 0);
    CHECK(tw_cholesky(context, av, av, TW_LOWER, NULL) == TW_OK && a[0] == sqrt((double)n + 1));
    CHECK(tw_context_set_workspace(context, NULL, 0) == TW_OK);
    tw_free(context, memory);
    free(a);
    free(b);
}

static void test_lu(tw_context *context) {
    double a[] = {0, 2, -4, 1}, lu[4] = {0}, inverse[4] = {0}, b[] = {2, -3}, x[2] = {0};
    double determinant = 0, sign = 0, logarithm = 0;
    int32_t rows[2] = {0}, cols[2] = {0}, info = -1, rank = 0;
    const tw_view av = tw_row_major(a, TW_F64, 1, 2, 2), luv = tw_row_major(lu, TW_F64, 1, 2, 2);
    const tw_view bv = tw_row_major(b, TW_F64, 1, 2, 1), xv = tw_row_major(x, TW_F64, 1, 2, 1);
    CHECK(tw_lu(context, av, luv, TW_PARTIAL, NULL, NULL, NULL) == TW_OK);
    CHECK(tw_lu(context, av, luv, TW_PARTIAL, rows, cols, &info) == TW_OK && info == 0);
    CHECK(rows[0] == 1 && rows[1] == 0 && cols[0] == 0 && cols[1] == 1);
    CHECK(lu[0] == -4 && lu[1] == 1 && lu[2] == 0 && lu[3] == 2);
    CHECK(tw_lu_rank(context, luv, TW_DEFAULT_TOLERANCE, &rank) == TW_OK && rank == 2);
    int32_t swaps[2] = {0}, again[2] = {0};
    const tw_view singular = tw_row_major((double[]){NAN, 1, 1, 0}, TW_F64, 1, 2, 2);
    CHECK(tw_lu_swaps(context, singular, rows, swaps, 1, &info) == TW_OK && info == 2);
    CHECK(swaps[0] == 2 && swaps[1] == 2);
    CHECK(tw_lu_from_swaps(context, luv, swaps, again, 1, &info) == TW_OK && info == 0);
    CHECK(again[0] == 1 && again[1] == 0);
    CHECK(tw_lu_from_swaps(context, luv, swaps, again, 0, &info) == TW_OK && info == -1);
    CHECK(refused(context, tw_lu_swaps(context, luv, rows, swaps, 2, NULL), "base"));
    CHECK(refused(context, tw_lu_swaps(context, luv, rows, rows, 0, NULL), "overlaps"));
    CHECK(tw_lu_solve(context, av, bv, xv, TW_COMPLETE, NULL) == TW_OK && x[0] == 1 && x[1] == 1);
    CHECK(tw_lu_solve_factored(context, luv, rows, NULL, bv, xv, TW_TRANSPOSE, NULL) == TW_OK);
    CHECK(x[0] == -1.25 && x[1] == -0.5);
    CHECK(tw_lu_solve_factored(context, luv, NULL, NULL, bv, xv, TW_NO_TRANSPOSE, NULL) == TW_OK);
    CHECK(x[0] == -0.875 && x[1] == -1.5);
    CHECK(tw_lu_inverse(context, av, tw_column_major(inverse, TW_F64, 1, 2, 2), TW_PARTIAL, NULL) ==
          TW_OK);
    CHECK(inverse[0] == 0.125 && inverse[1] == 0.5 && inverse[2] == -0.25 && inverse[3] == 0);
    CHECK(tw_determinant(context, av, &determinant, TW_PARTIAL, NULL) == TW_OK && determinant == 8);
    CHECK(tw_log_determinant(context, av, &sign, &logarithm, TW_COMPLETE, NULL) == TW_OK);
    CHECK(sign == 1 && fabs(logarithm - log(8)) < 1e-15);

    CHECK(refused(context, tw_lu(context, av, luv, (tw_pivoting)3, NULL, NULL, NULL), "pivoting"));
    CHECK(refused(context, tw_lu(context, av, luv, TW_COMPLETE, rows, rows, NULL),
                  "rows overlaps cols"));
    CHECK(refused(context, tw_determinant(context, av, a, TW_PARTIAL, NULL), "overlaps a"));
    CHECK(refused(context, tw_determinant(context, av, NULL, TW_PARTIAL, NULL), "NULL"));
    CHECK(refused(context, tw_log_determinant(context, av, NULL, x, TW_PARTIAL, NULL), "NULL"));
    CHECK(refused(context, tw_lu_rank(context, luv, NAN, &rank), "NaN"));
    CHECK(refused(context, tw_lu_rank(context, luv, 0, NULL), "NULL"));
    CHECK(refused(context,
                  tw_lu_solve_factored(context, luv, rows, NULL, bv, xv, (tw_transpose)3, NULL),
                  "transpose"));
}

/* The second solve factors one matrix once, and so keeps factors in the workspace. */
static void test_lu_workspace(tw_context *context, long n) {
    enum { BATCH = 17 };
    double *a = calloc(BATCH * n * n, sizeof(double)), *b = calloc(BATCH * n, sizeof(double));
    CHECK(a && b);
    for (long e = 0; e < BATCH * n * n; ++e)
        a[e] = e / n % n == e % n ? 2 : 0;
    b[BATCH * n - 1] = 8;
    const tw_view bv = tw_row_major(b, TW_F64, BATCH, n, 1);
    size_t bytes;
    CHECK(tw_lu_workspace(context, TW_F64, BATCH, n, &bytes) == TW_OK);
    CHECK(tw_context_reserve_workspace(context, bytes) == TW_OK);
    for (long matrices = BATCH; matrices > 0; matrices -= BATCH - 1)
        CHECK(tw_lu_solve(context, tw_row_major(a, TW_F64, matrices, n, n), bv, bv, TW_PARTIAL,
                          NULL) == TW_OK);
    CHECK(b[BATCH * n - 1] == 2 && tw_context_set_workspace(context, NULL, 0) == TW_OK);
    free(a);
    free(b);
}

static void test_workspace_is_fixed_per_thread(tw_context *context) {
    size_t few, many;
    CHECK(tw_context_set_threads(context, 1) == TW_OK);
    for (int n = 1; n <= 128; ++n) {
        const tw_dtype dtype = n % 2 ? TW_F32 : TW_F64;
        CHECK(tw_cholesky_workspace(context, dtype, 1000, n, &few) == TW_OK);
        CHECK(tw_cholesky_workspace(context, dtype, INT64_C(1) << 40, n, &many) == TW_OK);
        CHECK(few == many && many < (size_t)4 << 20);
    }
}

static void test_devices(void) {
    tw_context *context;
    tw_device_info info = {.size = sizeof info};
    const char *reason = NULL;
    const int gpus = tw_gpu_count(&reason);
    CHECK(gpus > 0 || (reason && *reason));
    CHECK(tw_context_create(gpus, &context) == TW_ERROR_NO_DEVICE && !context);
    CHECK(tw_device_describe(TW_CPU, &info) == TW_OK && info.processors > 0);
    CHECK(strcmp(tw_version(), TW_VERSION) == 0);
}

int main(void) {
    tw_context *context;
    CHECK(tw_context_create(TW_CPU, &context) == TW_OK);
    test_known_factor_and_solution(context);
    test_view_helpers(context);
    test_failure_is_no_error(context);
    test_bad_arguments(context);
    test_lu(context);
    for (long n = 1; n < 200; n += 2 + n / 2) {
        test_workspace(context, n);
        test_lu_workspace(context, n);
    }
    test_workspace_is_fixed_per_thread(context);
    test_devices();
    tw_context_destroy(context);
    puts("passed");
    return EXIT_SUCCESS;
}
