/* What the library does on other machines than the one at hand, against a stand-in for the runtime.
 * Each case has a process of its own, since the library remembers some answers. */
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "core/internal.h"
#include "core/numbers.h"
#include "stand_in_runtime.h"

static tw_context *context;

static bool has_launched(const char *name) { return strstr(machine.launched, name); }

static void multiply_floats(int64_t n, tw_precision precision) {
    float *values;
    CHECK(tw_allocate(context, (size_t)(2 * n * n) * sizeof *values, (void **)&values) == TW_OK);
    const tw_view a = tw_row_major(values, TW_F32, 1, n, n),
                  c = tw_row_major(values + n * n, TW_F32, 1, n, n);
    machine.launched[0] = '\0';
    CHECK(tw_matmul(context, 1, a, a, 0, c, precision) == TW_OK);
    tw_free(context, values);
}

/* Kernels do nothing, so the results are empty. */
static void use_sparse_and_graphs(void) {
    static const uint16_t ONES[] = {1, 1, 1, 1};
    static const int32_t ENDS[] = {0, 1};
    tw_sparse *a, *c;
    tw_graph *graph;
    CHECK(tw_sparse_from_dense(context, tw_row_major((void *)ONES, TW_U16, 1, 2, 2), 2, &a) ==
          TW_OK);
    CHECK(tw_sparse_multiply(context, a, a, NULL, &c) == TW_OK);
    CHECK(tw_graph_from_edges(context, 2, 2, ENDS, ENDS, &graph) == TW_OK);
    tw_sparse_destroy(a);
    tw_sparse_destroy(c);
    tw_graph_destroy(graph);
}

static void *await_mark(void *mark) {
    CHECK(tw_internal_has_passed(mark, 1));
    tw_internal_destroy_event(mark);
    CHECK(current_context() == -1);
    return NULL;
}

static void use_second_gpu(void) {
    void *mark;
    pthread_t other;
    CHECK(tw_context_create(1, &context) == TW_OK);
    multiply_floats(512, TW_PRECISION_AUTO);
    use_sparse_and_graphs();
    CHECK(tw_internal_record_event(context, &mark) == TW_OK);
    CHECK(pthread_create(&other, NULL, await_mark, mark) == 0 && pthread_join(other, NULL) == 0);
    tw_context_destroy(context);
}

static void test_second_gpu_alone(void) {
    use_second_gpu();
    CHECK(machine.has_context[1] && !machine.has_context[0] && current_context() == -1);
}

static void test_callers_device_is_kept(void) {
    cudaSetDevice(0);
    use_second_gpu();
    CHECK(current_context() == 0);
}

static void test_without_pools(void) {
    CHECK(tw_context_create(0, &context) == TW_OK);
    use_sparse_and_graphs();
    tw_context_destroy(context);
    CHECK(machine.allocations == 0);
}

static void test_wgmma_only_in_its_own_code(void) {
    enum { N = 2048 };
    CHECK(tw_context_create(0, &context) == TW_OK);
    multiply_floats(N, TW_PRECISION_AUTO);
    CHECK(has_launched("packed_wgmma") == !machine.compiles_ptx);
    CHECK(has_launched("early") == !machine.compiles_ptx);
    CHECK(has_launched("packed_mma") == machine.compiles_ptx);
    tw_context_destroy(context);
}

static void test_split_only_where_it_pays(void) {
    CHECK(tw_context_create(0, &context) == TW_OK);
    for (int64_t n = 512; n <= 8192; n *= 4) {
        multiply_floats(n, TW_PRECISION_AUTO);
        CHECK(has_launched("multiply_natively") != has_launched("packed_mma"));
        CHECK(has_launched("multiply_natively") == (strstr(machine.name, "GeForce") != NULL));
    }
    tw_context_destroy(context);
}

static void test_cholesky_needs_no_workspace_up_to_128(void) {
    CHECK(tw_context_create(0, &context) == TW_OK);
    size_t bytes = 0;
    for (int n = 1; n <= 128; ++n)
        CHECK(tw_cholesky_workspace(context, TW_F64, 1000, n, &bytes) == TW_OK && bytes == 0);
    tw_context_destroy(context);
}

/* Whether a forced kernel takes 20 matrices of m by n itself. */
static bool takes_svd(const char *name, int m, int n) {
    enum { COUNT = 20 };
    float *a;
    CHECK(tw_allocate(context, (size_t)(COUNT * (m + 1) * n) * sizeof *a, (void **)&a) == TW_OK);
    CHECK(tw_context_force_kernel(context, "svd", name) == TW_OK);
    CHECK(tw_svdvals(context, tw_row_major(a, TW_F32, COUNT, m, n), a + (ptrdiff_t)COUNT * m * n,
                     NULL) == TW_OK);
    tw_free(context, a);
    return strcmp(tw_context_last_kernel(context).name, name) == 0;
}

static void test_svd_kernels_take_their_shapes(void) {
    CHECK(tw_context_create(0, &context) == TW_OK);
    CHECK(takes_svd("thread", 4, 4) && takes_svd("tall", 4, 3) && takes_svd("registers", 20, 20));
    CHECK(takes_svd("narrow", 4, 2) && takes_svd("narrow", 33, 6) && !takes_svd("narrow", 4, 4));
    CHECK(takes_svd("warp", 20, 20) && takes_svd("block", 64, 64) && takes_svd("global", 64, 64));
    tw_context_destroy(context);
}

static void test_driver_is_named(void) {
    const char *reason;
    CHECK(tw_gpu_count(&reason) == 0);
    CHECK(strstr(reason, machine.driver ? "it is for CUDA 11.4" : "there is no NVIDIA driver"));
    CHECK(strstr(reason, CUDART_VERSION >= 13000 ? "driver 580 or later" : "driver 525 or later"));
}

static void run(void (*test)(void), stand_in_machine own) {
    int status;
    machine = own;
    if (fork() == 0) {
        test();
        exit(EXIT_SUCCESS);
    }
    CHECK(wait(&status) > 0 && status == 0);
}

static stand_in_machine gpu(const char *name, int capability, int multiprocessors) {
    return (stand_in_machine){.name = name,
                              .capability = capability,
                              .multiprocessors = multiprocessors,
                              .driver = CUDART_VERSION};
}

int main(void) {
    const stand_in_machine hopper = gpu("NVIDIA H100", 90, 132);
    const stand_in_machine others[] = {
        gpu("NVIDIA A100", 80, 108), gpu("NVIDIA GeForce RTX 3090", 86, 82),
        gpu("NVIDIA GeForce RTX 4090", 89, 128), gpu("NVIDIA GeForce RTX 5090", 120, 170)};
    stand_in_machine virtual = hopper, compiling = hopper;
    virtual.lacks_pools = compiling.compiles_ptx = true;
    run(test_second_gpu_alone, hopper);
    run(test_second_gpu_alone, virtual);
    run(test_callers_device_is_kept, hopper);
    run(test_without_pools, virtual);
    run(test_wgmma_only_in_its_own_code, hopper);
    run(test_wgmma_only_in_its_own_code, compiling);
    run(test_svd_kernels_take_their_shapes, hopper);
    for (int i = 0; i < TWI_COUNT_OF(others); ++i) {
        run(test_split_only_where_it_pays, others[i]);
        run(test_cholesky_needs_no_workspace_up_to_128, others[i]);
    }
    run(test_driver_is_named, (stand_in_machine){.driver = 0});
    run(test_driver_is_named, (stand_in_machine){.driver = 11040});
    puts("passed");
    return EXIT_SUCCESS;
}
