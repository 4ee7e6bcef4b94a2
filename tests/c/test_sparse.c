/* The block-sparse calls, on the CPU and on a GPU if there is one. It reaches every GPU kernel at a
 * small size, for the sanitizers. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "core/internal.h"
#include "core/numbers.h"
#include "device_arrays.h"

static tw_context *host;

/* `expected` is on the host. */
static bool equals(const tw_sparse *matrix, const tw_sparse *expected) {
    const tw_bsr x = tw_sparse_arrays(matrix), y = tw_sparse_arrays(expected);
    const size_t m = (size_t)y.block_size, blocks = (size_t)y.blocks;
    return matrix && expected && x.dtype == y.dtype && x.blocks == y.blocks &&
           holds(x.indptr, y.indptr, (((size_t)y.rows + m - 1) / m + 1) * sizeof *y.indptr) &&
           holds(x.indices, y.indices, blocks * sizeof *y.indices) &&
           holds(x.values, y.values, blocks * m * m * tw_dtype_size(y.dtype));
}

static void test_conversions(void) {
    static const float DENSE[] = {1, 0, 2, 0, 0, 0, 0, 3, 4}, VALUES[] = {1, 2, 3, 4};
    static const int64_t ROWS[] = {0, 0, 2, 2}, COLS[] = {0, 2, 1, 2}, INDPTR[] = {0, 2, 2, 4};
    static const int32_t INDICES[] = {0, 2, 1, 2};
    float *dense = upload(DENSE, sizeof DENSE), *values = upload(VALUES, sizeof VALUES);
    int64_t *rows = upload(ROWS, sizeof ROWS), *cols = upload(COLS, sizeof COLS);
    const tw_bsr csr = {
        TW_F32, 1, 3, 3, 4, upload(INDPTR, sizeof INDPTR), upload(INDICES, sizeof INDICES), values};
    const tw_view view = tw_row_major(dense, TW_F32, 1, 3, 3);
    tw_sparse *made[7] = {0};
    CHECK(tw_sparse_borrow(context, csr, &made[0]) == TW_OK);
    CHECK(tw_sparse_arrays(made[0]).values == values);
    CHECK(tw_sparse_from_bsr(context, csr, &made[1]) == TW_OK);
    CHECK(tw_sparse_from_csr(context, TW_F32, 3, 3, csr.indptr, csr.indices, values, 2, &made[2]) ==
          TW_OK);
    CHECK(tw_sparse_from_coordinates(context, TW_F32, 3, 3, 4, rows, cols, values, TW_DETECT_BLOCKS,
                                     &made[3]) == TW_OK);
    CHECK(tw_sparse_from_dense(context, view, 2, &made[4]) == TW_OK);
    CHECK(tw_sparse_from_dense(context, tw_column_major(dense, TW_F32, 1, 3, 3), 2, &made[6]) ==
          TW_OK);
    CHECK(tw_sparse_transpose(context, made[6], &made[5]) == TW_OK);
    for (int i = 0; i < 6; ++i) {
        CHECK(tw_sparse_to_dense(context, made[6], view) == TW_OK &&
              !holds(dense, DENSE, sizeof DENSE));
        CHECK(tw_sparse_to_dense(context, made[i], view) == TW_OK &&
              holds(dense, DENSE, sizeof DENSE));
    }
    int64_t count = 0;
    CHECK(tw_sparse_to_coordinates(context, made[1], cols, rows, dense, &count) == TW_OK &&
          count == 4);
    CHECK(holds(cols, ROWS, sizeof ROWS) && holds(rows, COLS, sizeof COLS) &&
          holds(dense, VALUES, sizeof VALUES));
    CHECK(tw_sparse_diagonal_blocks(context, made[2], tw_row_major(dense, TW_F32, 2, 2, 2)) ==
          TW_OK);
    CHECK(holds(dense, (const float[]){1, 0, 0, 0, 4, 0, 0, 1}, 8 * sizeof(float)));

    tw_sparse *refused = made[0];
    CHECK(tw_sparse_multiply(context, made[1], made[2], NULL, &refused) == TW_ERROR_ARGUMENT &&
          !refused);
    CHECK(strstr(tw_context_message(context), "blocks of 2") != NULL);
    CHECK(tw_sparse_multiply(context, NULL, made[2], NULL, &refused) == TW_ERROR_ARGUMENT);
    CHECK(tw_sparse_from_dense(context, view, 33, &refused) == TW_ERROR_ARGUMENT);
    CHECK(tw_sparse_to_dense(context, made[1], tw_row_major(dense, TW_F32, 1, 3, 2)) ==
          TW_ERROR_ARGUMENT);
    CHECK(tw_cholesky(context, tw_row_major(dense, TW_U32, 1, 3, 3), view, TW_LOWER, NULL) ==
          TW_ERROR_ARGUMENT);
    for (int i = 0; i < TWI_COUNT_OF(made); ++i)
        tw_sparse_destroy(made[i]);
    void *buffers[] = {dense, values, rows, cols, csr.indptr, csr.indices};
    for (int i = 0; i < TWI_COUNT_OF(buffers); ++i)
        tw_free(context, buffers[i]);
}

/* Small whole numbers, so that floats are exact and the devices agree to the bit. */
static tw_sparse *scattered(tw_dtype dtype, int m, int64_t rows, int64_t cols, int64_t count) {
    static uint64_t state = 1;
    int64_t *places = malloc(2 * (size_t)count * sizeof *places);
    double *values = malloc((size_t)count * sizeof *values);
    tw_sparse *wide = NULL, *matrix = NULL;
    for (int64_t at = 0; places && values && at < count; ++at) {
        state = state * 6364136223846793005 + 1442695040888963407;
        places[at] = (int64_t)(state >> 44) % rows;
        places[count + at] = (int64_t)(state >> 20 & 0xffffff) % cols;
        values[at] = (double)(at % 3 + 1) * (dtype == TW_U16 ? 700 : 1);
    }
    CHECK(places && tw_sparse_from_coordinates(host, TW_F64, rows, cols, count, places,
                                               places + count, values, m, &wide) == TW_OK);
    CHECK(tw_sparse_convert(host, wide, dtype, m, &matrix) == TW_OK);
    tw_sparse_destroy(wide);
    free(places);
    free(values);
    return matrix;
}

/* After the plan is made, the workspace is fixed, so a run that allocated would fail. */
static void check_plan(const tw_sparse *a, const tw_sparse *b, const tw_sparse_options *options,
                       const tw_sparse *expected) {
    tw_sparse_plan *plan = NULL;
    tw_sparse *c = NULL;
    tw_sparse_work work = {.size = sizeof work};
    CHECK(tw_sparse_count(context, a, b, options, NULL, &work) == TW_OK &&
          work.path == options->path);
    CHECK(tw_sparse_plan_create(context, a, b, options, &plan) == TW_OK);
    CHECK(tw_sparse_plan_result(context, plan, &c) == TW_OK &&
          tw_sparse_arrays(c).blocks == work.blocks);
    CHECK(tw_context_reserve_workspace(context, work.workspace_bytes) == TW_OK);
    CHECK(tw_sparse_plan_run(context, plan, tw_sparse_arrays(a).values, tw_sparse_arrays(b).values,
                             tw_sparse_arrays(c).values) == TW_OK);
    CHECK(work.blocks > tw_sparse_arrays(expected).blocks || equals(c, expected));
    CHECK(tw_context_synchronize(context) == TW_OK);
    CHECK(tw_context_set_workspace(context, NULL, 0) == TW_OK);
    tw_sparse_destroy(c);
    tw_sparse_plan_destroy(plan);
}

/* With a transposed pattern, the host multiplies by the transpose itself. A GPU must also do
 * without workspace. */
static void check_dense_operand(const tw_sparse *own, const tw_sparse *placed,
                                const tw_transposed_pattern *pattern, int64_t cols) {
    const tw_bsr a = tw_sparse_arrays(own);
    const tw_dtype result = a.dtype == TW_U16 ? TW_U32 : a.dtype;
    const size_t x_bytes = (size_t)(a.cols * cols) * tw_dtype_size(a.dtype),
                 y_bytes = (size_t)(a.rows * cols) * tw_dtype_size(result);
    tw_sparse *source = scattered(a.dtype, 1, a.cols, cols, a.cols);
    void *x = NULL, *y = NULL;
    size_t needed = 0;
    CHECK(tw_allocate(host, x_bytes, &x) == TW_OK && tw_allocate(host, y_bytes, &y) == TW_OK);
    tw_view in = tw_row_major(x, a.dtype, 1, a.cols, cols),
            out = tw_row_major(y, result, 1, a.rows, cols);
    CHECK(tw_sparse_to_dense(host, source, in) == TW_OK);
    CHECK(tw_sparse_multiply_dense(host, own, in, out) == TW_OK);
    CHECK(tw_sparse_multiply_dense_workspace(context, placed, cols, &needed) == TW_OK);
    in.data = upload(x, x_bytes);
    for (int has_workspace = 0; has_workspace < 2; ++has_workspace) {
        CHECK(tw_allocate(context, y_bytes, &out.data) == TW_OK);
        CHECK(tw_context_reserve_workspace(context, has_workspace ? needed : 0) == TW_OK);
        CHECK((pattern ? tw_sparse_multiply_transposed(context, placed, pattern, in, out)
                       : tw_sparse_multiply_dense(context, placed, in, out)) == TW_OK);
        CHECK(holds(out.data, y, y_bytes));
        tw_free(context, out.data);
    }
    CHECK(tw_context_set_workspace(context, NULL, 0) == TW_OK);
    tw_sparse_destroy(source);
    tw_free(host, x);
    tw_free(host, y);
    tw_free(context, in.data);
}

static void check_transpose(const tw_sparse *own, const tw_sparse *placed) {
    tw_sparse *expected = NULL, *found = NULL;
    tw_transposed_pattern *pattern = NULL;
    CHECK(tw_sparse_transpose(host, own, &expected) == TW_OK);
    CHECK(tw_sparse_transpose(context, placed, &found) == TW_OK && equals(found, expected));
    CHECK(tw_transposed_pattern_create(context, placed, &pattern) == TW_OK);
    check_dense_operand(expected, placed, pattern, 1);
    check_dense_operand(expected, placed, pattern, 4);
    CHECK(tw_sparse_multiply_transposed(context, found, pattern, (tw_view){0}, (tw_view){0}) ==
          TW_ERROR_ARGUMENT);
    tw_transposed_pattern_destroy(pattern);
    tw_sparse_destroy(expected);
    tw_sparse_destroy(found);
}

/* (3 A + B) - B, against 3 A + 0 B on the host, and then in other blocks. */
static void test_arithmetic(tw_dtype dtype, int m) {
    tw_sparse *own[] = {scattered(dtype, m, 50, 700, 900), scattered(dtype, m, 50, 700, 900)},
              *s[8] = {0};
    float *diagonal = upload((const float[100]){0}, 100 * sizeof(float));
    double expected[50] = {0};
    CHECK(tw_sparse_add(host, 3, own[0], 0, own[1], &s[0]) == TW_OK);
    CHECK(tw_sparse_convert(context, own[0], dtype, m, &s[1]) == TW_OK);
    CHECK(tw_sparse_convert(context, own[1], dtype, m, &s[2]) == TW_OK);
    CHECK(tw_sparse_scale(context, 1.5, s[1], &s[3]) == TW_OK);
    CHECK(tw_sparse_add(context, 2, s[3], 1, s[2], &s[4]) == TW_OK);
    CHECK(tw_sparse_add(context, 1, s[4], -1, s[2], &s[5]) == TW_OK && equals(s[5], s[0]));
    CHECK(tw_sparse_diagonal(host, s[0], tw_row_major(expected, dtype, 1, 50, 1)) == TW_OK);
    CHECK(tw_sparse_diagonal(context, s[5], tw_row_major(diagonal, dtype, 1, 50, 1)) == TW_OK);
    CHECK(holds(diagonal, expected, 50 * tw_dtype_size(dtype)));
    CHECK(tw_sparse_convert(host, s[0], TW_U32, 4, &s[6]) == TW_OK);
    CHECK(tw_sparse_convert(context, s[5], TW_U32, 4, &s[7]) == TW_OK && equals(s[7], s[6]));
    tw_sparse *refused = s[0];
    CHECK(tw_sparse_add(context, 1, s[5], 1, s[7], &refused) == TW_ERROR_ARGUMENT && !refused);
    CHECK(strstr(tw_context_message(context), "for f32 and f64") != NULL);
    for (int i = 0; i < TWI_COUNT_OF(s); ++i)
        tw_sparse_destroy(s[i]);
    tw_sparse_destroy(own[0]);
    tw_sparse_destroy(own[1]);
    tw_free(context, diagonal);
}

typedef struct shape {
    int64_t rows, inner, cols, in_a, in_b;
} shape;

/* Against the portable kernels, if the build has them, on all but the first block row. */
static void test_product(tw_dtype dtype, int m, shape s) {
    static const char *const KERNELS[] = {"hash", "inner_product", "gustavson",
                                          "mma"}; /* in one path or the other */
    tw_sparse *left = scattered(dtype, m, s.rows, s.inner, s.in_a),
              *right = scattered(dtype, m, s.inner, s.cols, s.in_b);
    tw_sparse *a = NULL, *b = NULL, *expected = NULL;
    tw_sparse_options options = {sizeof options, TW_PATH_SPARSE, 1, 0};
    CHECK(tw_sparse_multiply(host, left, right, &options, &expected) == TW_OK);
    CHECK(tw_sparse_arrays(expected).rows == s.rows - m && tw_sparse_arrays(expected).blocks > 0);
    CHECK(tw_sparse_convert(context, left, dtype, m, &a) == TW_OK);
    CHECK(tw_sparse_convert(context, right, dtype, m, &b) == TW_OK);
    for (int way = 0; way < (dtype == TW_U16 ? 4 : 3); ++way) {
        tw_sparse *c = NULL;
        options.path = way > 1 && dtype == TW_U16 ? TW_PATH_DENSE : TW_PATH_SPARSE;
        if (tw_context_device(context) != TW_CPU)
            CHECK(tw_context_force_kernel(context, "sparse", KERNELS[way]) == TW_OK);
        CHECK(tw_sparse_multiply(context, a, b, &options, &c) == TW_OK && equals(c, expected));
        tw_sparse_destroy(c);
        check_plan(a, b, &options, expected);
    }
    tw_context_force_kernel(context, NULL, NULL);
    check_dense_operand(left, a, NULL, 1);
    check_dense_operand(left, a, NULL, 9);
    check_transpose(left, a);
    tw_sparse *all[] = {left, right, a, b, expected};
    for (int i = 0; i < TWI_COUNT_OF(all); ++i)
        tw_sparse_destroy(all[i]);
}

static bool refuses_complex(tw_status status) {
    return status == TW_ERROR_ARGUMENT && strstr(tw_context_message(context), "complex sparse");
}

static void test_complex_is_refused(tw_dtype dtype) {
    static const double VALUES[] = {1, 2, 3, 4};
    static const int64_t ORIGIN = 0;
    double *values = upload(VALUES, sizeof VALUES);
    int64_t *origin = upload(&ORIGIN, sizeof ORIGIN);
    const tw_view x = tw_row_major(values, dtype, 1, 1, 1),
                  y = tw_row_major(values + 2, dtype, 1, 1, 1);
    tw_sparse *real, *made;
    CHECK(tw_sparse_from_dense(context, tw_row_major(values, TW_F64, 1, 1, 1), 1, &real) == TW_OK);
    CHECK(refuses_complex(tw_sparse_from_dense(context, x, 1, &made)) && !made);
    CHECK(refuses_complex(
        tw_sparse_from_coordinates(context, dtype, 1, 1, 1, origin, origin, values, 1, &made)));
    CHECK(refuses_complex(tw_sparse_convert(context, real, dtype, 1, &made)));
    CHECK(refuses_complex(tw_sparse_multiply_dense(context, real, x, y)));
    tw_bsr arrays = tw_sparse_arrays(real);
    arrays.dtype = dtype;
    arrays.values = values;
    CHECK(refuses_complex(tw_sparse_borrow(context, arrays, &made)));
    CHECK(holds(values, VALUES, sizeof VALUES));
    tw_sparse_destroy(real);
    tw_free(context, values);
    tw_free(context, origin);
}

static void test_device(int device) {
    static const int SIZES[] = {1, 2, 3, 4, 5, 6, 8, 12};
    CHECK(tw_context_create(device, &context) == TW_OK);
    test_conversions();
    test_complex_is_refused(TW_C64);
    test_complex_is_refused(TW_C128);
    test_arithmetic(TW_F32, 1);
    test_arithmetic(TW_F64, 3);
    for (int i = 0; i < TWI_COUNT_OF(SIZES); ++i)
        for (int dtype = TW_F32; dtype <= TW_U16; ++dtype) {
            const int64_t m = SIZES[i];
            test_product((tw_dtype)dtype, (int)m,
                         (shape){4 * m - 1, 150 * m + 1, 40 * m - 1, 1500, 900});
        }
    test_product(TW_F32, 1, (shape){12, 100, 1000000, 400, 2000});  /* sorted */
    test_product(TW_F32, 1, (shape){4, 100, 200000, 200, 4000});    /* several windows */
    test_product(TW_F32, 1, (shape){2, 6000, 700000, 9000, 3000});  /* heavy */
    test_product(TW_F64, 1, (shape){2, 12000, 9000, 40000, 20000}); /* shared, in segments */
    test_product(TW_F64, 2, (shape){4, 12000, 20, 40000, 20000});   /* long, with few sums */
    test_product(TW_F32, 1, (shape){20000, 50, 900, 500, 100});     /* a long scan */
    tw_context_destroy(context);
}

int main(void) {
    CHECK(tw_context_create(TW_CPU, &host) == TW_OK);
    tw_internal_force_isa(host, "portable");
    on_each_device(test_device);
    tw_context_destroy(host);
    return EXIT_SUCCESS;
}
