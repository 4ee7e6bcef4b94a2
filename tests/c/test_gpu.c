/* Every GPU kernel through the C interface, on allocations of exactly the needed size. It is small
 * and quick, so that compute-sanitizer can run it. Exits with 77 where there is no GPU. */
#include <cuda_runtime_api.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "check.h"
#include "core/internal.h"
#include "core/numbers.h"
#include "tilework.h"

enum { SKIPPED = 77, FAILED_MATRIX = 1 };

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

static double element(tw_view view, const void *data, size_t index) {
    return view.dtype == TW_F32 ? ((const float *)data)[index] : ((const double *)data)[index];
}

static void fill(tw_context *context, mirrored array, long seed) {
    const tw_view v = array.host;
    for (long m = 0; m < v.shape[0]; ++m)
        for (long i = 0; i < v.shape[1]; ++i)
            for (long j = 0; j < v.shape[2]; ++j) {
                const long at = m * v.strides[0] + i * v.strides[1] + j * v.strides[2];
                const bool spoiled = m == FAILED_MATRIX && i == v.shape[1] / 2;
                const double value = spoiled ? -1 : spd_entry(m + seed, v.shape[1], i, j);
                if (v.dtype == TW_F32)
                    ((float *)v.data)[at] = (float)value;
                else
                    ((double *)v.data)[at] = value;
            }
    CHECK(tw_copy(context, array.gpu.data, v.data, array.bytes) == TW_OK);
}

static void check_agreement(tw_context *context, mirrored array) {
    void *found = malloc(array.bytes);
    CHECK(found && tw_copy(context, found, array.gpu.data, array.bytes) == TW_OK);
    CHECK(tw_context_synchronize(context) == TW_OK);
    const double tolerance = array.host.dtype == TW_F32 ? 1e-4 : 1e-12;
    for (size_t i = 0; i < array.bytes / tw_dtype_size(array.host.dtype); ++i) {
        const double got = element(array.host, found, i),
                     expected = element(array.host, array.host.data, i);
        CHECK(isnan(expected) ? isnan(got)
                              : fabs(got - expected) <= tolerance * (1 + fabs(expected)));
    }
    free(found);
}

static void run_calls(tw_context *context, tw_view a, tw_view b, tw_view x, int32_t *info) {
    CHECK(tw_cholesky_solve(context, a, b, x, TW_LOWER, NULL) == TW_OK);
    CHECK(tw_cholesky(context, a, a, TW_LOWER, info) == TW_OK);
    CHECK(tw_cholesky_solve_factored(context, a, b, b, TW_LOWER, NULL) == TW_OK);
}

/* With a stream, the calls are captured in a graph, which is then replayed on new data. */
static void test_case(tw_context *cpu, tw_context *gpu, cudaStream_t stream, layout *laid,
                      tw_dtype dtype, long n, long rhs) {
    const long batch = n <= 3 ? 531 : n <= 12 ? 67 : n <= 56 ? 35 : n <= 128 ? 3 : 2;
    const mirrored a = mirror(gpu, laid, dtype, batch, n, n);
    const mirrored b = mirror(gpu, laid, dtype, batch, n, rhs),
                   x = mirror(gpu, laid, dtype, batch, n, rhs);
    void *info;
    size_t workspace;
    CHECK(tw_allocate(gpu, batch * sizeof(int32_t), &info) == TW_OK);
    CHECK(tw_cholesky_workspace(gpu, dtype, batch, n, &workspace) == TW_OK);
    CHECK(tw_context_reserve_workspace(gpu, workspace) == TW_OK);
    cudaGraph_t graph = NULL;
    cudaGraphExec_t replay = NULL;
    if (stream) {
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
        run_calls(gpu, a.gpu, b.gpu, x.gpu, info);
        CHECK(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
        CHECK(cudaGraphInstantiate(&replay, graph, 0) == cudaSuccess);
    }
    for (long seed = 0; seed < (stream ? 2 : 1); ++seed) {
        int64_t failures;
        fill(gpu, a, seed);
        fill(gpu, b, seed);
        if (stream)
            CHECK(cudaGraphLaunch(replay, stream) == cudaSuccess);
        else
            run_calls(gpu, a.gpu, b.gpu, x.gpu, info);
        CHECK(tw_count_failures(gpu, info, batch, &failures) == TW_OK && failures == 1);
        run_calls(cpu, a.host, b.host, x.host, NULL);
        check_agreement(gpu, a);
        check_agreement(gpu, b);
        check_agreement(gpu, x);
    }
    if (stream)
        CHECK(cudaGraphExecDestroy(replay) == cudaSuccess &&
              cudaGraphDestroy(graph) == cudaSuccess);
    tw_free(gpu, info);
    release(gpu, a);
    release(gpu, b);
    release(gpu, x);
}

static void test_every_kernel(tw_context *cpu, tw_context *gpu, tw_dtype dtype) {
    static const long SIZES[] = {1,  2,  3,  4,  5,  6,  7,  8,  9,  12, 13,
                                 17, 24, 27, 31, 33, 42, 47, 50, 60, 95, 128};
    static layout *const LAYOUTS[] = {tw_row_major, tw_column_major, tw_interleaved};
    for (int s = 0; s < TWI_COUNT_OF(SIZES); ++s)
        for (int l = 0; l < TWI_COUNT_OF(LAYOUTS); ++l)
            test_case(cpu, gpu, NULL, LAYOUTS[l], dtype, SIZES[s], l == s % 3 ? 19 : 1);
    CHECK(tw_internal_force_kernel(gpu, "global", NULL) == TW_OK);
    test_case(cpu, gpu, NULL, tw_row_major, dtype, 67, 1);
    test_case(cpu, gpu, NULL, tw_interleaved, dtype, 165, 35);
    CHECK(tw_internal_force_kernel(gpu, NULL, NULL) == TW_OK);
}

static void test_graph_replay(tw_context *cpu, tw_context *gpu) {
    static const long SIZES[] = {6, 16, 128, 250};
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    CHECK(tw_context_set_stream(gpu, stream) == TW_OK);
    for (int s = 0; s < TWI_COUNT_OF(SIZES); ++s)
        test_case(cpu, gpu, stream, tw_row_major, TW_F64, SIZES[s], 1);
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

int main(void) {
    const char *reason;
    if (tw_gpu_count(&reason) == 0) {
        printf("skipped: %s\n", reason);
        return SKIPPED;
    }
    tw_context *cpu = NULL, *gpu = NULL;
    CHECK(tw_context_create(TW_CPU, &cpu) == TW_OK && tw_context_create(0, &gpu) == TW_OK);
    test_no_workspace_up_to_128(gpu);
    test_unaligned_pointer_is_refused(gpu);
    test_every_kernel(cpu, gpu, TW_F32);
    test_every_kernel(cpu, gpu, TW_F64);
    test_graph_replay(cpu, gpu);
    tw_context_destroy(cpu);
    tw_context_destroy(gpu);
    puts("passed");
    return EXIT_SUCCESS;
}
