/* Arrays of pointers against ordinary calls on each matrix, whose bits they must give. */
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "check.h"
#include "core/numbers.h"
#include "core/types.h"

enum { COUNT = 700, COLUMNS = 3, GAP = 0x5A };

static tw_context *context;

/* Each matrix is an allocation of its own, of exactly the needed size, and gaps hold GAP. */
typedef struct held {
    tw_matrices all;
    void *pointers[COUNT];
    int32_t leadings[COUNT];
    tw_view views[COUNT];
    size_t bytes[COUNT];
} held;

typedef struct trial {
    tw_dtype dtype;
    tw_order order;
    const tw_sizes *plan; /* or NULL if the sizes are equal */
    const int32_t *sizes;
    int count;
} trial;

static void fill(tw_view v, long m) {
    const long parts = twi_parts_of(v.dtype);
    for (long i = 0; i < v.shape[0]; ++i)
        for (long j = 0; j < v.shape[1]; ++j)
            for (long p = 0; p < parts; ++p) {
                const long at = (i * v.strides[0] + j * v.strides[1]) * parts + p;
                const double value =
                    p ? 0.001 * (double)(i - j) : spd_entry(m, v.shape[0], i, j) + 0.01 * (i > j);
                if (twi_real_type(v.dtype) == TW_F32)
                    ((float *)v.data)[at] = (float)value;
                else
                    ((double *)v.data)[at] = value;
            }
}

static held *hold(trial t, bool is_square) {
    held *h = calloc(1, sizeof *h);
    CHECK(h);
    for (int m = 0; m < t.count; ++m) {
        const int64_t rows = t.sizes[m], cols = is_square ? rows : COLUMNS;
        const bool by_rows = t.order == TW_BY_ROWS;
        const int64_t length = by_rows ? cols : rows, lines = by_rows ? rows : cols,
                      leading = h->leadings[m] =
                          (int32_t)length + (t.plan ? m % 3 : t.sizes[0] % 2);
        h->bytes[m] = rows ? (size_t)((lines - 1) * leading + length) * tw_dtype_size(t.dtype) : 0;
        h->pointers[m] = rows ? malloc(h->bytes[m]) : NULL;
        h->views[m] = (tw_view){h->pointers[m],
                                t.dtype,
                                2,
                                {rows, cols},
                                {by_rows ? leading : 1, by_rows ? 1 : leading}};
        if (h->pointers[m]) {
            memset(h->pointers[m], GAP, h->bytes[m]);
            fill(h->views[m], m);
        }
    }
    const int64_t n = t.plan ? TW_OWN_SIZE : t.sizes[0], cols = is_square ? n : COLUMNS;
    h->all = t.plan
                 ? tw_mixed_array((void *)h->pointers, t.dtype, t.plan, n, cols, h->leadings)
                 : tw_pointer_array((void *)h->pointers, t.dtype, t.count, n, cols, h->leadings[0]);
    h->all.order = t.order;
    return h;
}

static void release(held *h) {
    for (int m = 0; m < COUNT; ++m)
        free(h->pointers[m]);
    free(h);
}

static void check_same(held *found, held *expected) {
    for (int m = 0; m < found->all.count; ++m)
        CHECK(!found->bytes[m] ||
              memcmp(found->pointers[m], expected->pointers[m], found->bytes[m]) == 0);
}

/* The calls follow each other in place, so that each result is checked through the later ones. */
#define CALLS(SUFFIX, a, b, c, x, rows, cols, info)                                                \
    CHECK(tw_cholesky_solve##SUFFIX(context, a, b, x, TW_UPPER, info) == TW_OK);                   \
    CHECK(tw_lu_solve##SUFFIX(context, a, x, b, TW_UNPIVOTED, info) == TW_OK);                     \
    CHECK(tw_cholesky##SUFFIX(context, a, c, TW_LOWER, info) == TW_OK);                            \
    CHECK(tw_cholesky_solve_factored##SUFFIX(context, c, b, b, TW_LOWER, info) == TW_OK);          \
    CHECK(tw_solve_triangular##SUFFIX(context, c, b, x, TW_LOWER, TW_CONJUGATE_TRANSPOSE, TW_UNIT, \
                                      info) == TW_OK);                                             \
    CHECK(tw_cholesky_inverse##SUFFIX(context, a, c, TW_LOWER, info) == TW_OK);                    \
    CHECK(tw_lu_inverse##SUFFIX(context, c, c, TW_PARTIAL, info) == TW_OK);                        \
    CHECK(tw_lu##SUFFIX(context, a, a, TW_COMPLETE, rows, cols, info) == TW_OK);                   \
    CHECK(tw_lu_solve_factored##SUFFIX(context, a, rows, cols, x, b, TW_TRANSPOSE, info) == TW_OK)

static void test_same_bits(trial t) {
    enum { A, C, B, X, ARRAYS };
    held *h[ARRAYS], *one[ARRAYS];
    for (int i = 0; i < ARRAYS; ++i)
        h[i] = hold(t, i < B), one[i] = hold(t, i < B);
    static int32_t rows[2][COUNT * 50], cols[2][COUNT * 50], info[COUNT];
    memset(info, 1, sizeof info);
    CALLS(_pointers, h[A]->all, h[B]->all, h[C]->all, h[X]->all, rows[0], cols[0], info);
    size_t start = 0;
    for (int m = 0; m < t.count; start += (size_t)t.sizes[m++]) {
        CALLS(, one[A]->views[m], one[B]->views[m], one[C]->views[m], one[X]->views[m],
              rows[1] + start, cols[1] + start, NULL);
        CHECK(info[m] == 0);
    }
    CHECK(memcmp(rows[0], rows[1], start * sizeof **rows) == 0);
    CHECK(memcmp(cols[0], cols[1], start * sizeof **cols) == 0);
    for (int i = 0; i < ARRAYS; ++i) {
        check_same(h[i], one[i]);
        release(h[i]), release(one[i]);
    }
}

static void test_sizes_and_layouts(tw_dtype dtype) {
    static int32_t sizes[COUNT];
    static const int32_t EQUAL[] = {0, 1, 3, 8, 17, 49, 131};
    for (int m = 0; m < COUNT; ++m)
        sizes[m] = m % 233 == 5 ? 47 + m / 5 : m % 3 ? m * 7 % 35 : 4;
    tw_sizes *plan;
    CHECK(tw_sizes_create(context, sizes, COUNT, &plan) == TW_OK);
    test_same_bits((trial){dtype, (tw_order)(dtype % 2), plan, sizes, COUNT});
    tw_sizes_destroy(plan);
    for (int s = 0; s < TWI_COUNT_OF(EQUAL); ++s) {
        for (int m = 0; m < COUNT; ++m)
            sizes[m] = EQUAL[s];
        test_same_bits(
            (trial){dtype, (tw_order)((dtype + s) % 2), NULL, sizes, EQUAL[s] < 20 ? COUNT : 5});
    }
}

static void test_product(void) {
    double a[] = {1, 2, -9, 3, 4}, one[] = {5}, b[] = {1, 10, 2}, c[] = {1, 1, 1};
    const int32_t sizes[] = {2, 1}, leadings[] = {3, 1};
    int32_t info[] = {7, 7};
    tw_sizes *plan;
    CHECK(tw_sizes_create(context, sizes, 2, &plan) == TW_OK);
    const tw_matrices left = tw_mixed_array((void *)(double *[]){a, one}, TW_F64, plan, TW_OWN_SIZE,
                                            TW_OWN_SIZE, leadings),
                      right = tw_ragged(b, TW_F64, plan, TW_OWN_SIZE, 1),
                      result = tw_ragged(c, TW_F64, plan, TW_OWN_SIZE, 1);
    CHECK(tw_matmul_pointers(context, 2, left, right, 3, result, info) == TW_OK);
    CHECK(c[0] == 65 && c[1] == 87 && c[2] == 23 && !info[0] && !info[1]);
    c[0] = NAN;
    CHECK(tw_matmul_pointers(context, 1, tw_transposed_matrices(left), right, 0, result, NULL) ==
          TW_OK);
    CHECK(c[0] == 21 && c[1] == 43 && c[2] == 10);
    CHECK(tw_matmul_pointers(context, 1, tw_transposed_matrices(right), right, 0,
                             tw_ragged(c, TW_F64, plan, 1, 1), NULL) == TW_OK);
    CHECK(c[0] == 101 && c[1] == 4);
    tw_sizes_destroy(plan);

    const tw_view strided = tw_strided_batch(a, TW_F64, 1, 2, 2, 3, 0);
    CHECK(tw_matmul(context, 1, strided, tw_column_major(b, TW_F64, 1, 2, 1), 0,
                    tw_column_major(c, TW_F64, 1, 2, 1), TW_PRECISION_AUTO) == TW_OK);
    CHECK(c[0] == 31 && c[1] == 42);
}

static void test_each_fault_spoils_one_matrix(void) {
    enum { CASES = 8 };
    double good[] = {4}, zero[] = {0}, two[] = {1, 0, 0, 1}, b[] = {8, 1, 1, 1, 1, 1, 8},
           x[7] = {0};
    const int32_t sizes[CASES] = {1, -1, 1, 1, 2, 1, 0, 1},
                  leadings[CASES] = {1, 1, 1, 1, 1, 1, 0, 5},
                  expected[CASES] = {0, TW_BAD_SIZE, TW_BAD_POINTER, TW_BAD_POINTER, TW_BAD_SIZE,
                                     1};
    void *pointers[CASES] = {good, good, NULL, (char *)two + 1, two, zero, NULL, good};
    int32_t info[CASES];
    tw_sizes *plan;
    CHECK(tw_sizes_create(context, sizes, CASES, &plan) == TW_OK);
    CHECK(tw_lu_solve_pointers(
              context,
              tw_mixed_array((void *)pointers, TW_F64, plan, TW_OWN_SIZE, TW_OWN_SIZE, leadings),
              tw_ragged(b, TW_F64, plan, TW_OWN_SIZE, 1),
              tw_ragged(x, TW_F64, plan, TW_OWN_SIZE, 1), TW_PARTIAL, info) == TW_OK);
    CHECK(memcmp(info, expected, sizeof info) == 0);
    for (int i = 0; i < TWI_COUNT_OF(x); ++i)
        CHECK(i % 6 ? isnan(x[i]) : x[i] == 2);
    tw_sizes_destroy(plan);

    const tw_matrices in_place =
        tw_pointer_array((void *)(double *[]){NULL, good}, TW_F64, 2, 1, 1, 0);
    CHECK(tw_cholesky_pointers(context, in_place, in_place, TW_LOWER, info) == TW_OK);
    CHECK(info[0] == TW_BAD_POINTER && info[1] == 0 && good[0] == 2);
}

static void check_refused(tw_matrices a, tw_matrices factor, const char *cause) {
    CHECK(tw_cholesky_pointers(context, a, factor, TW_LOWER, NULL) == TW_ERROR_ARGUMENT);
    CHECK(strstr(tw_context_message(context), cause));
}

static void test_refusals_write_nothing(void) {
    double entries[] = {4, 0, 0, 4}, *pointers[] = {entries};
    const tw_matrices a = tw_pointer_array((void *)pointers, TW_F64, 1, 2, 2, 2);
    tw_sizes *plans[2];
    for (int i = 0; i < 2; ++i)
        CHECK(tw_sizes_create(context, (int32_t[]){2}, 1, &plans[i]) == TW_OK);
    const tw_matrices mixed = tw_ragged(entries, TW_F64, plans[0], TW_OWN_SIZE, TW_OWN_SIZE);
    check_refused(a, tw_pointer_array((void *)pointers, TW_F64, 1, 2, 2, 1), "leading dimension");
    check_refused(a, tw_pointer_array((void *)pointers, TW_F64, 2, 2, 2, 2), "1 matrices");
    check_refused(a, tw_pointer_array((void *)pointers, TW_F64, 1, 1, 1, 2), "shape");
    check_refused(a, tw_pointer_array((void *)pointers, TW_F32, 1, 2, 2, 2), "f32");
    check_refused(a, tw_pointer_array((void *)pointers, TW_I32, 1, 2, 2, 2), "must be f32");
    check_refused(a, tw_pointer_array(NULL, TW_F64, 1, 2, 2, 0), "NULL");
    check_refused(a, tw_pointer_array((void *)pointers, TW_F64, 1, -2, 2, 2), "negative");
    check_refused(a, tw_pointer_array((void *)pointers, TW_F64, 1, TW_OWN_SIZE, 2, 2), "no plan");
    check_refused(mixed, tw_ragged(entries, TW_F64, plans[1], 2, 2), "another plan");
    check_refused(tw_ragged(entries, TW_F64, plans[0], TW_OWN_SIZE, 2), mixed, "square");
    CHECK(entries[0] == 4);
    for (int i = 0; i < 2; ++i)
        tw_sizes_destroy(plans[i]);
    CHECK(tw_sizes_create(context, NULL, 1, plans) == TW_ERROR_ARGUMENT && !plans[0]);
    CHECK(tw_sizes_create(context, NULL, -1, plans) == TW_ERROR_ARGUMENT);
}

static void test_workspace(void) {
    static int32_t sizes[COUNT];
    for (int m = 0; m < COUNT; ++m)
        sizes[m] = m ? m % 60 : 140;
    tw_sizes *plan;
    CHECK(tw_sizes_create(context, sizes, COUNT, &plan) == TW_OK);
    held *a = hold((trial){TW_F32, TW_BY_COLUMNS, plan, sizes, COUNT}, true);
    const tw_operation *inverse = tw_operation_named("lu_inverse");
    const tw_matrices operands[] = {a->all, a->all, {0}};
    size_t bytes;
    CHECK(tw_pointers_workspace(context, inverse, NULL, operands, &bytes) == TW_OK);
    CHECK(tw_context_reserve_workspace(context, bytes / 2) == TW_OK);
    CHECK(tw_run_pointers(context, inverse, NULL, operands) == TW_ERROR_MEMORY);
    CHECK(tw_context_reserve_workspace(context, bytes) == TW_OK);
    CHECK(tw_run_pointers(context, inverse, NULL, operands) == TW_OK);
    CHECK(*(float *)a->pointers[1] == 1 / (float)spd_entry(1, 1, 0, 0));
    release(a);
    tw_sizes_destroy(plan);
}

static void test_workspace_counts_statuses_and_overwriting(void) {
    static const int32_t SIZES[] = {2, 60};
    const tw_gemm_options product = {sizeof product, .alpha = {1}};
    for (int count = 1; count <= 2; ++count) {
        tw_sizes *plan;
        int32_t info[2];
        size_t bytes;
        CHECK(tw_sizes_create(context, SIZES, count, &plan) == TW_OK);
        const trial t = {TW_F64, TW_BY_COLUMNS, plan, SIZES, count};
        held *a = hold(t, true), *b = hold(t, true);
        const tw_matrices x[] = {a->all, b->all, a->all, {0}};
        CHECK(tw_pointers_workspace(context, tw_operation_named("solve_triangular"), NULL, x,
                                    &bytes) == TW_OK);
        CHECK(tw_context_reserve_workspace(context, bytes) == TW_OK);
        CHECK(tw_solve_triangular_pointers(context, x[0], x[1], x[0], TW_LOWER, TW_NO_TRANSPOSE,
                                           TW_NON_UNIT, info) == TW_OK);
        CHECK(*(double *)a->pointers[count - 1] == 1);
        CHECK(tw_gemm_pointers_workspace(context, &product, x[1], x[1], x[0], &bytes) == TW_OK);
        CHECK(tw_context_reserve_workspace(context, bytes) == TW_OK);
        CHECK(tw_gemm_pointers(context, &product, x[1], x[1], x[0], info) == TW_OK);
        release(a), release(b);
        tw_sizes_destroy(plan);
    }
}

static void test_swaps(void) {
    double entries[] = {1, 2, 3, 4}, *pointers[] = {entries};
    const tw_matrices a = tw_pointer_array((void *)pointers, TW_F64, 1, 2, 2, 2);
    int32_t rows[2], swaps[2], again[2];
    CHECK(tw_lu_pointers(context, a, a, TW_PARTIAL, rows, NULL, NULL) == TW_OK);
    CHECK(tw_lu_swaps_pointers(context, a, rows, swaps, 1, NULL) == TW_OK);
    CHECK(tw_lu_from_swaps_pointers(context, a, swaps, again, 1, NULL) == TW_OK);
    CHECK(swaps[0] == 2 && swaps[1] == 2 && again[0] == 1 && again[1] == 0);
}

int main(void) {
    static const tw_dtype TYPES[] = {TW_F32, TW_F64, TW_C64, TW_C128};
    CHECK(tw_context_create(TW_CPU, &context) == TW_OK);
    for (int i = 0; i < TWI_COUNT_OF(TYPES); ++i) {
        CHECK(tw_context_set_threads(context, i % 3 + 1) == TW_OK);
        test_sizes_and_layouts(TYPES[i]);
    }
    test_product();
    test_each_fault_spoils_one_matrix();
    test_refusals_write_nothing();
    test_swaps();
    test_workspace();
    test_workspace_counts_statuses_and_overwriting();
    tw_context_destroy(context);
    puts("passed");
    return EXIT_SUCCESS;
}
