/* Dense products through the C interface, on both devices. Every kernel runs on arrays and
 * workspace of exactly the needed size, so that the sanitizers see any access beyond them. */
#include <complex.h>
#include <math.h>

#include "core/internal.h"
#include "core/types.h"
#include "device_arrays.h"

typedef struct sizes {
    int64_t batch, m, n, k;
} sizes;

static double complex entry(tw_dtype dtype, int64_t at) {
    return (double)(at * 7 % 11 - 5) + (twi_is_complex(dtype) ? (double)(at * 3 % 7 - 3) : 0) * I;
}

static void put_real(void *array, tw_dtype dtype, int64_t at, double value) {
    if (twi_real_type(dtype) == TW_F32)
        ((float *)array)[at] = (float)value;
    else
        ((double *)array)[at] = value;
}

static void put(void *array, tw_dtype dtype, int64_t at, double complex value) {
    put_real(array, dtype, twi_is_complex(dtype) ? 2 * at : at, creal(value));
    if (twi_is_complex(dtype))
        put_real(array, dtype, 2 * at + 1, cimag(value));
}

static void *numbered(tw_dtype dtype, int64_t count) {
    const size_t bytes = (size_t)count * tw_dtype_size(dtype);
    void *values = malloc(bytes);
    CHECK(values != NULL);
    for (int64_t at = 0; at < count; ++at)
        put(values, dtype, at, entry(dtype, at));
    void *placed = upload(values, bytes);
    CHECK(tw_context_synchronize(context) == TW_OK);
    free(values);
    return placed;
}

static double complex entry_in(tw_view view, int64_t matrix, int64_t row, int64_t col) {
    return entry(view.dtype,
                 matrix * view.strides[0] + row * view.strides[1] + col * view.strides[2]);
}

static void check_result(const tw_gemm_options *options, tw_view a, tw_view b, tw_view c, sizes s) {
    const size_t bytes = (size_t)(s.batch * s.m * s.n) * tw_dtype_size(c.dtype);
    void *expected = malloc(bytes);
    CHECK(expected != NULL);
    for (int64_t at = 0; at < s.batch * s.m * s.n; ++at) {
        const int64_t matrix = at / (s.m * s.n), row = at / s.n % s.m, col = at % s.n;
        double complex sum = 0;
        for (int64_t term = 0; term < s.k; ++term) {
            const double complex x = entry_in(a, matrix, row, term),
                                 y = entry_in(b, matrix, term, col);
            sum += (options->conjugate_a ? conj(x) : x) * (options->conjugate_b ? conj(y) : y);
        }
        put(expected, c.dtype, at,
            (options->alpha[0] + options->alpha[1] * I) * sum +
                (options->beta[0] + options->beta[1] * I) * entry(c.dtype, at));
    }
    CHECK(holds(c.data, expected, bytes));
    free(expected);
}

static void test_product(tw_dtype dtype, sizes s, bool a_by_columns, tw_precision precision) {
    const tw_view a = (a_by_columns ? tw_column_major : tw_row_major)(
                      numbered(dtype, s.batch * s.m * s.k), dtype, s.batch, s.m, s.k),
                  b = tw_row_major(numbered(dtype, s.batch * s.k * s.n), dtype, s.batch, s.k, s.n),
                  c = tw_row_major(numbered(dtype, s.batch * s.m * s.n), dtype, s.batch, s.m, s.n);
    const double turn = twi_is_complex(dtype);
    const tw_gemm_options options = {sizeof options, {2, -turn},   {3, turn},
                                     a_by_columns,   s.k % 2 != 0, precision};
    size_t bytes = 0, plain = 0, same = 0;
    void *workspace = NULL;
    CHECK(tw_gemm_workspace(context, &options, a, b, c, &bytes) == TW_OK);
    tw_gemm_options by_real_alpha = options;
    by_real_alpha.alpha[1] = 0;
    CHECK(tw_gemm_workspace(context, &by_real_alpha, a, b, c, &plain) == TW_OK);
    CHECK(tw_matmul_workspace(context, a, b, c, precision, &same) == TW_OK && same == plain);
    CHECK(tw_allocate(context, bytes + 1, &workspace) == TW_OK);
    if (bytes > 0) {
        CHECK(tw_context_set_workspace(context, workspace, bytes - 1) == TW_OK);
        CHECK(tw_gemm(context, &options, a, b, c) == TW_ERROR_MEMORY);
    }
    CHECK(tw_context_set_workspace(context, workspace, bytes) == TW_OK);
    CHECK((twi_is_complex(dtype) ? tw_gemm(context, &options, a, b, c)
                                 : tw_matmul(context, 2, a, b, 3, c, precision)) == TW_OK);
    check_result(&options, a, b, c, s);
    CHECK(tw_context_set_workspace(context, NULL, 0) == TW_OK);
    void *const arrays[] = {a.data, b.data, c.data, workspace};
    for (int i = 0; i < 4; ++i)
        tw_free(context, arrays[i]);
}

static void test_kernel(const char *name, tw_dtype dtype, tw_precision precision) {
    const bool is_small = name && strcmp(name, "small") == 0;
    const sizes large[] = {{2, 131, 67, 37}, {1, 12, 20, 600}, {2, 132, 68, 36}},
                small[] = {{601, 3, 5, 2}, {9, 16, 16, 16}};
    CHECK(tw_context_force_kernel(context, "gemm", name) == TW_OK);
    for (int i = 0; i < (is_small ? 2 : 3); ++i)
        test_product(dtype, (is_small ? small : large)[i], i == 1, precision);
}

/* An infinite entry makes a split kernel fall back. */
static void test_fallback(void) {
    enum { N = 70 };
    static float ones[N][N], expected[N][N];
    for (int at = 0; at < N * N; ++at) {
        ones[at / N][at % N] = at ? 1 : INFINITY;
        expected[at / N][at % N] = at / N && at % N ? N : INFINITY;
    }
    const tw_view a = tw_row_major(upload(ones, sizeof ones), TW_F32, 1, N, N),
                  c = tw_row_major(upload(ones, sizeof ones), TW_F32, 1, N, N);
    CHECK(tw_matmul(context, 1, a, a, 0, c, TW_PRECISION_AUTO) == TW_OK);
    CHECK(holds(c.data, expected, sizeof expected));
    tw_free(context, a.data);
    tw_free(context, c.data);
}

static bool is_refused(tw_status status, const char *cause) {
    return status == TW_ERROR_ARGUMENT && strstr(tw_context_message(context), cause);
}

static void test_refusals(void) {
    float *data = numbered(TW_F32, 64);
    const tw_view a = tw_row_major(data, TW_F32, 1, 2, 3),
                  b = tw_row_major(data + 8, TW_F32, 1, 3, 2),
                  c = tw_row_major(data + 16, TW_F32, 1, 2, 2);
    tw_view other = c;
    CHECK(tw_matmul(NULL, 1, a, b, 0, c, 0) == TW_ERROR_ARGUMENT);
    CHECK(is_refused(tw_matmul(context, 1, a, a, 0, c, 0), "(1, 2, 3) and b has shape (1, 2, 3)"));
    CHECK(is_refused(tw_matmul(context, 1, b, a, 0, c, 0), "are (3, 3)"));
    CHECK(is_refused(tw_matmul(context, 1, c, c, 0, c, 0), "overlaps"));
    CHECK(is_refused(tw_matmul_workspace(context, a, b, c, 0, NULL), "NULL"));
    tw_gemm_options options = {.size = sizeof options, .beta = {0, 1}};
    CHECK(is_refused(tw_gemm(context, &options, a, b, c),
                     "beta has an imaginary part, but c is f32"));
    CHECK(is_refused(tw_gemm(context, NULL, a, b, c), "options is NULL"));
    options.size = 0;
    CHECK(is_refused(tw_gemm(context, &options, a, b, c), "options.size"));
    other.dtype = TW_F64;
    CHECK(is_refused(tw_matmul(context, 1, a, b, 0, other, 0), "a is f32 but c is f64"));
    other = c;
    other.strides[1] = 0;
    CHECK(is_refused(tw_matmul(context, 1, a, b, 0, other, 0), "strides of c"));
    tw_free(context, data);
}

/* A GPU takes a real kernel to mean the product's real form. */
static void test_complex(int device) {
    static const char *const NAMES[][6] = {
        {"c64_64x64", "c64_48x48", "c64_32x32", "c64_64x8", "dots", "f32_64x32"},
        {"c128_64x64", "c128_48x48", "c128_32x32", "c128_64x8", "dots", "f64_64x32"}};
    for (tw_dtype dtype = TW_C64; dtype <= TW_C128; ++dtype) {
        test_kernel(NULL, dtype, TW_PRECISION_AUTO);
        test_kernel("small", dtype, TW_PRECISION_AUTO);
        for (int i = 0; i < 6 && device != TW_CPU; ++i)
            test_kernel(NAMES[dtype == TW_C128][i], dtype, TW_PRECISION_NATIVE);
    }
}

static void test_device(int device) {
    static const char *const NATIVE[][6] = {
        {"f32_128x128", "f32_64x64_k8", "f32_32x32", "f32_64x32", "f32_128x16", "dots"},
        {"f64_128x128", "f64_64x64", "f64_32x32", "f64_64x32", "f64_64x16", "dots"}};
    static const char *const SPLIT[] = {"mma", "f16x3_64x64", "f16x3_128x128"};
    tw_device_info info = {.size = sizeof info};
    CHECK(tw_device_describe(device, &info) == TW_OK);
    CHECK(tw_context_create(device, &context) == TW_OK);
    test_refusals();
    test_complex(device);
    for (tw_dtype dtype = TW_F32; dtype <= TW_F64; ++dtype) {
        test_kernel(NULL, dtype, TW_PRECISION_AUTO);
        test_kernel("small", dtype, TW_PRECISION_AUTO);
        for (int i = 0; i < 6 && device != TW_CPU; ++i)
            test_kernel(NATIVE[dtype == TW_F64][i], dtype, TW_PRECISION_NATIVE);
    }
    if (device != TW_CPU) {
        test_kernel("f32_64x64_k16", TW_F32, TW_PRECISION_NATIVE);
        test_kernel("f64_64x128", TW_F64, TW_PRECISION_NATIVE);
        test_kernel("f64_48x48", TW_F64, TW_PRECISION_NATIVE);
    }
    const bool has_wgmma = strcmp(info.architecture, "sm_90") == 0 && !getenv("CUDA_FORCE_PTX_JIT");
    for (int i = 0; i < (has_wgmma ? 3 : 1) && device != TW_CPU; ++i) {
        test_kernel(SPLIT[i], TW_F32, TW_PRECISION_AUTO);
        test_kernel(SPLIT[i], TW_F32, TW_PRECISION_TF32);
        test_fallback();
    }
    tw_context_destroy(context);
}

int main(void) {
    on_each_device(test_device);
    return EXIT_SUCCESS;
}
