/* Every GPU kernel through the C interface, on allocations of exactly the needed size. It is small
 * and quick, so that compute-sanitizer can run it; `test_gpu PART PARTS` runs one share of it.
 * Exits with 77 where there is no GPU. */
#include <cuda_runtime_api.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "check.h"
#include "core/internal.h"
#include "core/numbers.h"
#include "core/types.h"
#include "tilework.h"

enum { FAILED_MATRIX = 1 };

typedef tw_view layout(const void *data, tw_dtype dtype, int64_t batch, int64_t rows, int64_t cols);

/* The same batch on the host and on the GPU. */
typedef struct mirrored {
    tw_view host, gpu;
    size_t bytes;
} mirrored;

static mirrored mirror(tw_context *context, layout *laid, tw_dtype dtype, long batch, long rows,
                       long cols) {
    mirrored m = {.bytes = (size_t)(batch * rows * cols) * tw_dtype_size(dtype)};
    m.gpu = m.host = laid(NULL, dtype, batch, rows, cols);
    m.host.data = calloc(m.bytes, 1);
    CHECK(m.host.data && tw_allocate(context, m.bytes, &m.gpu.data) == TW_OK);
    return m;
}

static void release(tw_context *context, mirrored m) {
    free(m.host.data);
    tw_free(context, m.gpu.data);
}

/* It counts the two parts of a complex number. */
static double element(tw_view view, const void *data, size_t index) {
    return twi_real_type(view.dtype) == TW_F32 ? ((const float *)data)[index]
                                               : ((const double *)data)[index];
}

/* For pivoted LU, the rows and columns of a positive definite matrix are rotated, so that pivots
 * move. */
static double entry_of(bool rotates, long m, long seed, long n, long i, long j) {
    if (m == FAILED_MATRIX && i == n / 2)
        return 0;
    return rotates ? spd_entry(m + seed, n, (i + m + 3) % n, j) * (1 + (double)(j % 5) / 8)
                   : spd_entry(m + seed, n, i, j);
}

static void fill(tw_context *context, mirrored array, bool rotates, long seed) {
    const tw_view v = array.host;
    for (long m = 0; m < v.shape[0]; ++m)
        for (long i = 0; i < v.shape[1]; ++i)
            for (long j = 0; j < v.shape[2]; ++j) {
                const long at = m * v.strides[0] + i * v.strides[1] + j * v.strides[2];
                const double value = entry_of(rotates, m, seed, v.shape[1], i, j);
                /* The phases make it D A D^H for a unitary diagonal D, which is as definite. */
                const double angle = 0.001 * (double)(i - j),
                             phase[] = {twi_is_complex(v.dtype) ? cos(angle) : 1, sin(angle)};
                for (long p = 0, count = 1 + twi_is_complex(v.dtype); p < count; ++p) {
                    if (twi_real_type(v.dtype) == TW_F32)
                        ((float *)v.data)[at * count + p] = (float)(value * phase[p]);
                    else
                        ((double *)v.data)[at * count + p] = value * phase[p];
                }
            }
    CHECK(tw_copy(context, array.gpu.data, v.data, array.bytes) == TW_OK);
}

static void check_agreement(tw_context *context, mirrored array) {
    void *found = malloc(array.bytes);
    CHECK(found && tw_copy(context, found, array.gpu.data, array.bytes) == TW_OK);
    CHECK(tw_context_synchronize(context) == TW_OK);
    const tw_dtype real = twi_real_type(array.host.dtype);
    const double tolerance = real == TW_F32 ? 1e-4 : 1e-12;
    for (size_t i = 0; i < array.bytes / tw_dtype_size(real); ++i) {
        const double got = element(array.host, found, i),
                     expected = element(array.host, array.host.data, i);
        CHECK(isnan(expected)
                  ? isnan(got)
                  : got == expected || fabs(got - expected) <= tolerance * (1 + fabs(expected)));
    }
    free(found);
}

typedef enum method {
    PARTIAL = TW_PARTIAL,
    COMPLETE = TW_COMPLETE,
    UNPIVOTED = TW_UNPIVOTED,
    CHOLESKY,
    TRIANGULAR
} method;

/* Those up to A are compared between the devices, and those after it hold integers. */
enum { B, X, SHARED, INVERSE, SIGNS, LOGARITHMS, A, ROW_LIST, COL_LIST, INFO, ARRAYS };

static void run_calls(tw_context *context, method chosen, const mirrored *arrays) {
    tw_view v[ARRAYS];
    for (int i = 0; i < ARRAYS; ++i)
        v[i] = tw_context_device(context) == TW_CPU ? arrays[i].host : arrays[i].gpu;
    int32_t *rows = v[ROW_LIST].data, *cols = v[COL_LIST].data, *info = v[INFO].data;
    tw_view first = v[A];
    first.shape[0] = 1;
    if (chosen == TRIANGULAR) {
        CHECK(tw_solve_triangular(context, v[A], v[B], v[X], TW_LOWER, TW_NO_TRANSPOSE, TW_NON_UNIT,
                                  info) == TW_OK);
        CHECK(tw_solve_triangular(context, first, v[B], v[SHARED], TW_UPPER, TW_NO_TRANSPOSE,
                                  TW_NON_UNIT, NULL) == TW_OK);
        return;
    }
    if (chosen == CHOLESKY) {
        CHECK(tw_cholesky_solve(context, first, v[B], v[SHARED], TW_LOWER, NULL) == TW_OK);
        CHECK(tw_cholesky_solve(context, v[A], v[B], v[X], TW_LOWER, NULL) == TW_OK);
        CHECK(tw_cholesky_inverse(context, v[A], v[INVERSE], TW_LOWER, NULL) == TW_OK);
        CHECK(tw_cholesky(context, v[A], v[A], TW_LOWER, info) == TW_OK);
        CHECK(tw_cholesky_solve_factored(context, v[A], v[B], v[B], TW_LOWER, NULL) == TW_OK);
        return;
    }
    const tw_pivoting pivoting = (tw_pivoting)chosen;
    CHECK(tw_lu_solve(context, v[A], v[B], v[X], pivoting, NULL) == TW_OK);
    CHECK(tw_lu_solve(context, first, v[B], v[SHARED], pivoting, info) == TW_OK);
    CHECK(tw_lu_inverse(context, v[A], v[INVERSE], pivoting, NULL) == TW_OK);
    CHECK(tw_log_determinant(context, v[A], v[SIGNS].data, v[LOGARITHMS].data, pivoting, NULL) ==
          TW_OK);
    CHECK(tw_lu(context, v[A], v[A], pivoting, rows, cols, NULL) == TW_OK);
    CHECK(tw_lu_rank(context, v[A], TW_DEFAULT_TOLERANCE, info) == TW_OK);
    if (chosen != COMPLETE) { /* the solve below then checks that both have come back */
        CHECK(tw_lu_swaps(context, v[A], rows, cols, 1, info) == TW_OK);
        CHECK(tw_lu_from_swaps(context, v[A], cols, rows, 1, info) == TW_OK);
        CHECK(tw_lu_from_swaps(context, v[A], NULL, cols, 0, NULL) == TW_OK);
    }
    CHECK(tw_lu_solve_factored(context, v[A], rows, cols, v[B], v[B],
                               chosen == COMPLETE ? TW_CONJUGATE_TRANSPOSE : TW_NO_TRANSPOSE,
                               info) == TW_OK);
}

typedef struct trial {
    method method;
    layout *laid;
    tw_dtype dtype;
    long n, rhs;
    cudaStream_t stream; /* if there is one, the calls are captured and replayed on new data */
} trial;

static long part = 0, parts = 1;

static void run_trial(tw_context *cpu, tw_context *gpu, trial t) {
    static long trials = 0;
    if (trials++ % parts != part)
        return;
    const long n = t.n, batch = n <= 3 ? 531 : n <= 12 ? 67 : n <= 32 ? 35 : n <= 42 ? 17 : 2;
    mirrored arrays[ARRAYS];
    for (int i = 0; i < ARRAYS; ++i) {
        const bool is_number = i == SIGNS || i == LOGARITHMS || i == INFO;
        const long cols = i <= SHARED ? t.rhs : i == INVERSE || i == A ? n : 1;
        const tw_dtype dtype = i > A ? TW_F32 : i == LOGARITHMS ? twi_real_type(t.dtype) : t.dtype;
        arrays[i] = mirror(gpu, t.laid, dtype, batch, is_number ? 1 : n, cols);
        CHECK(tw_copy(gpu, arrays[i].gpu.data, arrays[i].host.data, arrays[i].bytes) == TW_OK);
    }
    size_t workspace;
    CHECK((t.method == CHOLESKY ? tw_cholesky_workspace : tw_lu_workspace)(gpu, t.dtype, batch, n,
                                                                           &workspace) == TW_OK);
    /* Cholesky's query may leave no room to factor once, so some trials let the context find it. */
    CHECK((t.method == CHOLESKY && !t.stream && t.rhs > 1
               ? tw_context_set_workspace(gpu, NULL, 0)
               : tw_context_reserve_workspace(gpu, workspace)) == TW_OK);
    cudaGraph_t graph = NULL;
    cudaGraphExec_t replay = NULL;
    if (t.stream) {
        CHECK(cudaStreamBeginCapture(t.stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
        run_calls(gpu, t.method, arrays);
        CHECK(cudaStreamEndCapture(t.stream, &graph) == cudaSuccess);
        CHECK(cudaGraphInstantiate(&replay, graph, 0) == cudaSuccess);
    }
    for (long seed = 0; seed < (t.stream ? 2 : 1); ++seed) {
        int64_t failures;
        fill(gpu, arrays[A], t.method < UNPIVOTED, seed);
        fill(gpu, arrays[B], false, seed);
        if (t.stream)
            CHECK(cudaGraphLaunch(replay, t.stream) == cudaSuccess);
        else
            run_calls(gpu, t.method, arrays);
        CHECK(tw_count_failures(gpu, arrays[INFO].gpu.data, batch, &failures) == TW_OK &&
              failures == 1);
        run_calls(cpu, t.method, arrays);
        /* Rounding may settle a near tie between pivots differently on the two devices, and without
         * pivoting the factors past a zero pivot mean nothing. */
        for (int i = 0; i < A + (t.method != COMPLETE && t.method != UNPIVOTED); ++i)
            check_agreement(gpu, arrays[i]);
    }
    if (t.stream)
        CHECK(cudaGraphExecDestroy(replay) == cudaSuccess &&
              cudaGraphDestroy(graph) == cudaSuccess);
    for (int i = 0; i < ARRAYS; ++i)
        release(gpu, arrays[i]);
}

/* Sizes, layouts and numbers of right-hand sides take turns, which keeps the sanitizers quick. */
static void test_every_kernel(tw_context *cpu, tw_context *gpu, tw_dtype dtype) {
    static const long SIZES[] = {1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13,
                                 16, 17, 19, 24, 27, 31, 33, 42, 47, 50, 60, 95, 128};
    static layout *const LAYOUTS[] = {tw_row_major, tw_column_major, tw_interleaved};
    for (int s = 0; s < TWI_COUNT_OF(SIZES); ++s)
        for (int m = 0; m < TRIANGULAR; ++m)
            for (int turn = 0;
                 turn < (SIZES[s] <= 33 && m != UNPIVOTED && twi_is_float(dtype) ? 2 : 1); ++turn)
                run_trial(cpu, gpu,
                          (trial){(method)m, LAYOUTS[(s + m + turn + dtype) % 3], dtype, SIZES[s],
                                  (s + turn + dtype) % 2 ? 19 : 1, NULL});
    for (long n = twi_is_float(dtype) ? 15 : 7; n <= (twi_is_float(dtype) ? 48 : 32);
         n += 2 + twi_is_float(dtype)) /* each class for one right-hand side */
        run_trial(cpu, gpu, (trial){PARTIAL, tw_row_major, dtype, n, 1, NULL});
    for (long n = 11; n <= 32 && twi_is_float(dtype); n += 3)
        run_trial(cpu, gpu, (trial){UNPIVOTED, LAYOUTS[n % 2], dtype, n, 1, NULL});
    for (long n = 29; n <= 128; n += 16)
        run_trial(cpu, gpu, (trial){CHOLESKY, LAYOUTS[n / 16 % 2], dtype, n, 1, NULL});
    run_trial(cpu, gpu, (trial){PARTIAL, tw_row_major, dtype, 140, 1, NULL});
    run_trial(cpu, gpu, (trial){PARTIAL, tw_row_major, dtype, 35, 300, NULL});
    for (long n = 3; n <= 131; n += n < 20 ? 4 : 16)
        for (int turn = 0; turn < 2; ++turn)
            run_trial(cpu, gpu,
                      (trial){TRIANGULAR, LAYOUTS[(n + turn) % 3], dtype, n, turn ? 37 : 1, NULL});
    for (long rhs = 3; rhs <= 19; rhs += 8)
        run_trial(cpu, gpu, (trial){TRIANGULAR, tw_row_major, dtype, 243, rhs, NULL});
    run_trial(cpu, gpu, (trial){TRIANGULAR, tw_row_major, dtype, 14, 2, NULL});
    run_trial(cpu, gpu, (trial){CHOLESKY, tw_row_major, dtype, 35, 300, NULL});
    run_trial(cpu, gpu, (trial){PARTIAL, tw_column_major, dtype, 18, 1, NULL});
    run_trial(cpu, gpu, (trial){PARTIAL, tw_column_major, dtype, 590, 3, NULL});
    CHECK(tw_context_force_kernel(gpu, "lu", "tall") == TW_OK);
    run_trial(cpu, gpu, (trial){PARTIAL, tw_row_major, dtype, 45, 1, NULL});
    for (int m = 0; m < TRIANGULAR; ++m) {
        CHECK(tw_context_force_kernel(gpu, m == CHOLESKY ? "cholesky" : "lu", "large") == TW_OK);
        run_trial(cpu, gpu, (trial){(method)m, tw_row_major, dtype, 41, 1, NULL});
        run_trial(cpu, gpu,
                  (trial){(method)m, tw_interleaved, dtype, m == COMPLETE ? 67 : 139, 35, NULL});
    }
    CHECK(tw_context_force_kernel(gpu, NULL, NULL) == TW_OK);
}

static void test_graph_replay(tw_context *cpu, tw_context *gpu) {
    static const long SIZES[] = {6, 16, 100, 250};
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    CHECK(tw_context_set_stream(gpu, stream) == TW_OK);
    for (int s = 0; s < TWI_COUNT_OF(SIZES); ++s) {
        run_trial(cpu, gpu, (trial){CHOLESKY, tw_row_major, TW_F64, SIZES[s], 1, stream});
        run_trial(cpu, gpu, (trial){PARTIAL, tw_row_major, TW_F64, SIZES[s], 1, stream});
    }
    CHECK(tw_context_set_stream(gpu, NULL) == TW_OK && cudaStreamDestroy(stream) == cudaSuccess);
}

static void test_no_workspace_up_to_128(tw_context *gpu) {
    for (int n = 0; n <= 128; ++n) {
        size_t bytes;
        CHECK(tw_cholesky_workspace(gpu, TW_F64, INT64_C(1) << 30, n, &bytes) == TW_OK &&
              bytes == 0);
    }
}

static void test_unaligned_pointer_is_refused(tw_context *gpu) {
    void *memory;
    CHECK(tw_allocate(gpu, 64, &memory) == TW_OK);
    const tw_view view = tw_row_major((char *)memory + 2, TW_F32, 1, 2, 2);
    CHECK(tw_cholesky(gpu, view, view, TW_LOWER, NULL) == TW_ERROR_ARGUMENT);
    CHECK(strstr(tw_context_message(gpu), "aligned") != NULL);
    tw_free(gpu, memory);
}

int main(int argc, char **argv) {
    if (argc == 3) {
        part = strtol(argv[1], NULL, 10);
        parts = strtol(argv[2], NULL, 10);
        CHECK(part >= 0 && part < parts);
    }
    require_gpu();
    tw_context *cpu = NULL, *gpu = NULL;
    CHECK(tw_context_create(TW_CPU, &cpu) == TW_OK && tw_context_create(0, &gpu) == TW_OK);
    test_no_workspace_up_to_128(gpu);
    test_unaligned_pointer_is_refused(gpu);
    test_every_kernel(cpu, gpu, TW_F32);
    test_every_kernel(cpu, gpu, TW_F64);
    test_every_kernel(cpu, gpu, TW_C64);
    test_every_kernel(cpu, gpu, TW_C128);
    test_graph_replay(cpu, gpu);
    tw_context_destroy(cpu);
    tw_context_destroy(gpu);
    puts("passed");
    return EXIT_SUCCESS;
}
