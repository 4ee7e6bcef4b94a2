/* Fails each allocation of each family's calls in turn, on the host and on the GPU. A call must say
 * so or get by without, leak nothing, and leave its context giving the same results. */
#include "core/context.h"
#include "core/internal.h"
#include "core/numbers.h"
#include "device_arrays.h"
#include "failing_allocator.h"

enum { N = 150, NODES = 3000, EDGES = 2 * NODES, BLOCK = 4, OUT_BYTES = N * N * 4 * sizeof(float) };

/* On the device under test. */
static struct {
    float *matrix;
    uint16_t *integers;
    int32_t *tails, *heads;
    char *out;
} data;

/* What a scenario has made, and what it has found. */
typedef struct made {
    tw_sparse *sparse[5];
    tw_sparse_plan *plan;
    tw_sizes *sizes;
    tw_transposed_pattern *pattern;
    tw_graph *graphs[4];
    tw_closure *closure;
    tw_program *program;
    int64_t count;
} made;

typedef tw_status scenario(made *m, int variant);

static tw_view square(const void *values, tw_dtype dtype, int64_t quarter) {
    return tw_row_major((const float *)values + quarter * N * N, dtype, 1, N, N);
}

static tw_status batched(made *m, int variant) {
    const int64_t n = variant ? N : 5;
    const tw_view a = {data.matrix, TW_F32, 2, {n, n}, {N, 1}};
    tw_view b = tw_row_major(data.matrix, TW_F32, 20, n, 1), x = b, out = a;
    out.data = data.out;
    x.data = square(data.out, TW_F32, 1).data;
    int32_t *info = square(data.out, TW_F32, 2).data;
    TWI_TRY(tw_cholesky_inverse(context, a, out, TW_LOWER, info));
    TWI_TRY(tw_lu_solve(context, a, b, x, TW_COMPLETE, info + 1));
    return tw_count_failures(context, info, 21, &m->count);
}

static tw_status products(made *m, int variant) {
    (void)m;
    const tw_view a = square(data.matrix, TW_F32, 0), bits = square(data.integers, TW_BOOL, 0);
    return variant ? tw_boolean_multiply(context, bits, bits, square(data.out, TW_BOOL, 0))
                   : tw_matmul(context, 1, a, a, 0, square(data.out, TW_F32, 0), TW_PRECISION_AUTO);
}

/* A (A / 4), at a size that is fused and at one that is not. NVRTC would not survive a failure. */
static tw_status programs(made *m, int variant) {
    const int n = variant ? 25 : 3;
    const double quarter = 0.25;
    const tw_step steps[] = {{.kind = TW_STEP_INPUT, .rows = n, .cols = n},
                             {.kind = TW_STEP_CONSTANT, .rows = 1, .cols = 1, .values = &quarter},
                             {.kind = TW_STEP_MULTIPLY, .operands = {1, 2}},
                             {.kind = TW_STEP_PRODUCT, .operands = {1, 3}},
                             {.kind = TW_STEP_OUTPUT, .operands = {4}}};
    TWI_TRY(tw_program_create(context, TW_F32, &m->program));
    for (int i = 0; i < TWI_COUNT_OF(steps); ++i) {
        tw_step step = steps[i];
        step.size = sizeof step;
        TWI_TRY(tw_program_add(context, m->program, &step, NULL));
    }
    const tw_view views[] = {tw_row_major(data.matrix, TW_F32, 20, n, n),
                             tw_row_major(data.out, TW_F32, 20, n, n)};
    TWI_TRY(tw_context_force_kernel(context, "fuse", twi_on_gpu(context) ? "calls" : NULL));
    const tw_status status = tw_program_run(context, m->program, views, NULL);
    tw_context_force_kernel(context, NULL, NULL);
    return status;
}

/* A GPU refuses them. */
static tw_status mixed_sizes(made *m, int variant) {
    const int32_t sizes[] = {3, variant ? 60 : 1, 3};
    if (twi_on_gpu(context))
        return TW_OK;
    TWI_TRY(tw_sizes_create(context, sizes, TWI_COUNT_OF(sizes), &m->sizes));
    return tw_lu_pointers(context,
                          tw_ragged(data.matrix, TW_F32, m->sizes, TW_OWN_SIZE, TW_OWN_SIZE),
                          tw_ragged(data.out, TW_F32, m->sizes, TW_OWN_SIZE, TW_OWN_SIZE),
                          TW_PARTIAL, NULL, NULL, NULL);
}

static tw_status sparse_products(made *m, int variant) {
    const tw_sparse_options how = {sizeof how, variant ? TW_PATH_AUTO : TW_PATH_SPARSE, 0, 0};
    const tw_view dense = square(data.integers, TW_U16, 0);
    tw_sparse **s = m->sparse;
    TWI_TRY(tw_sparse_from_dense(context, dense, TW_DETECT_BLOCKS, &s[0]));
    TWI_TRY(tw_sparse_convert(context, s[0], TW_U16, BLOCK, &s[1]));
    TWI_TRY(tw_sparse_transpose(context, s[1], &s[2]));
    TWI_TRY(tw_sparse_multiply(context, s[1], s[2], &how, &s[3]));
    TWI_TRY(tw_sparse_to_dense(context, s[3], square(data.out, TW_U32, 0)));
    TWI_TRY(tw_sparse_plan_create(context, s[1], s[2], &how, &m->plan));
    TWI_TRY(tw_sparse_plan_result(context, m->plan, &s[4]));
    TWI_TRY(tw_sparse_plan_run(context, m->plan, tw_sparse_arrays(s[1]).values,
                               tw_sparse_arrays(s[2]).values, tw_sparse_arrays(s[4]).values));
    TWI_TRY(tw_sparse_to_dense(context, s[4], square(data.out, TW_U32, 1)));
    return tw_sparse_multiply_dense(context, s[1], dense, square(data.out, TW_U32, 2));
}

static tw_status sparse_arithmetic(made *m, int variant) {
    const tw_view dense = square(data.matrix, TW_F32, 0);
    tw_sparse **s = m->sparse;
    int64_t *rows = (int64_t *)data.out;
    tw_view corner = dense;
    corner.shape[1] = 9;
    TWI_TRY(tw_sparse_from_dense(context, corner, variant ? BLOCK : 1, &s[0]));
    TWI_TRY(tw_sparse_to_coordinates(context, s[0], rows, rows + 12 * N, rows + 24 * N, &m->count));
    TWI_TRY(tw_sparse_from_coordinates(context, TW_F32, N, 9, m->count, rows + 12 * N, rows,
                                       rows + 24 * N, variant ? BLOCK : 1, &s[1]));
    TWI_TRY(tw_sparse_transpose(context, s[1], &s[2]));
    TWI_TRY(tw_sparse_scale(context, 2, s[2], &s[3]));
    TWI_TRY(tw_sparse_add(context, 1, s[0], 3, s[3], &s[4]));
    TWI_TRY(tw_transposed_pattern_create(context, s[4], &m->pattern));
    return tw_sparse_multiply_transposed(context, s[4], m->pattern, corner,
                                         square(data.out, TW_F32, 3));
}

static tw_status components(made *m, int variant) {
    int32_t *out = (int32_t *)data.out;
    tw_graph **g = m->graphs;
    TWI_TRY(tw_graph_from_edges(context, NODES, EDGES >> variant, data.tails, data.heads, &g[0]));
    TWI_TRY(tw_strong_components(context, g[0], out));
    TWI_TRY(tw_condensation(context, g[0], out + NODES, &g[1]));
    TWI_TRY(tw_sparse_from_dense(context, square(data.integers, TW_U16, 0), BLOCK, m->sparse));
    TWI_TRY(variant ? tw_graph_from_sparse(context, m->sparse[0], &g[2])
                    : tw_graph_from_dense(context, square(data.integers, TW_U16, 0), &g[2]));
    TWI_TRY(tw_graph_copy(context, g[2], &g[3]));
    m->count = tw_graph_arrays(g[1]).edges;
    return tw_mutual_reach(context, g[3], variant ? 2 : TW_ANY_STEPS, square(data.out, TW_BOOL, 1));
}

/* With every edge reversed too, a GPU contracts the graph. */
static tw_status deep_components(made *m, int variant) {
    enum { BYTES = NODES * sizeof(int32_t) };
    int32_t *ends = (int32_t *)data.out; /* tails, heads, tails */
    for (int part = 0; part < 3; ++part)
        TWI_TRY(tw_copy(context, ends + part * NODES, part % 2 ? data.heads : data.tails, BYTES));
    TWI_TRY(tw_graph_from_edges(context, NODES, NODES << variant, ends, ends + NODES, m->graphs));
    tw_context_force_kernel(context, "graph", twi_on_gpu(context) ? "trim_sources" : "tarjan");
    const tw_status status = tw_strong_components(context, m->graphs[0], ends);
    tw_context_force_kernel(context, "graph", NULL);
    return status;
}

static tw_status ask_closure(made *m, int64_t steps, tw_closure_options how) {
    int32_t *out = (int32_t *)data.out;
    int64_t listed;
    TWI_TRY(tw_graph_from_edges(context, NODES, NODES, data.tails, data.heads, m->graphs));
    TWI_TRY(tw_closure_create(context, m->graphs[0], steps, &how, &m->closure));
    TWI_TRY(tw_closure_count(context, m->closure, 0, NODES, &m->count));
    TWI_TRY(tw_closure_pairs(context, m->closure, 7, N, out, out + N, &listed));
    return tw_closure_reaches(context, m->closure, N, data.heads, data.tails,
                              (uint8_t *)(out + 2 * N));
}

static tw_status closures(made *m, int variant) {
    return ask_closure(
        m, TW_ANY_STEPS,
        (tw_closure_options){sizeof(tw_closure_options), 0, TW_PATH_AUTO, variant ? 1 << 18 : 0});
}

static tw_status bounded_closures(made *m, int variant) {
    return ask_closure(m, 3,
                       (tw_closure_options){sizeof(tw_closure_options), 1,
                                            variant ? TW_PATH_DENSE : TW_PATH_SPARSE, 0});
}

static tw_status searched_closures(made *m, int variant) {
    tw_context_force_kernel(context, "graph", "search");
    return ask_closure(m, variant ? 3 : TW_ANY_STEPS,
                       (tw_closure_options){.size = sizeof(tw_closure_options)});
}

typedef struct outcome {
    int64_t count;
    char bytes[OUT_BYTES];
} outcome;

typedef long saboteur(long which);

static long fail_on_gpu(long which) { return tw_internal_fail_allocation(context, which); }

/* `which` is then what was left of its count. */
static tw_status play(scenario *run, int variant, saboteur *fail, long *which, outcome *found) {
    made m = {0};
    memset(found, 0, sizeof *found);
    CHECK(tw_copy(context, data.out, found->bytes, OUT_BYTES) == TW_OK);
    fail(*which);
    const tw_status status = run(&m, variant);
    *which = fail(0);
    found->count = m.count;
    CHECK(status == TW_OK || (status == TW_ERROR_MEMORY && *tw_context_message(context)));
    CHECK(tw_copy(context, found->bytes, data.out, OUT_BYTES) == TW_OK);
    CHECK(tw_context_synchronize(context) == TW_OK);
    for (int i = 0; i < TWI_COUNT_OF(m.sparse); ++i)
        tw_sparse_destroy(m.sparse[i]);
    for (int i = 0; i < TWI_COUNT_OF(m.graphs); ++i)
        tw_graph_destroy(m.graphs[i]);
    tw_sparse_plan_destroy(m.plan);
    tw_transposed_pattern_destroy(m.pattern);
    tw_program_destroy(m.program);
    tw_sizes_destroy(m.sizes);
    tw_closure_destroy(m.closure);
    return status;
}

static void renew_context(void) {
    const int device = tw_context_device(context);
    tw_context_destroy(context);
    CHECK(tw_context_create(device, &context) == TW_OK);
}

/* Returns how many allocations there were. */
static long fail_in_turn(scenario *run, int variant, saboteur *fail) {
    static outcome expected, found;
    long left = 0, which = 0;
    CHECK(play(run, variant, fail, &left, &expected) == TW_OK);
    renew_context();
    const long live = live_allocations();
    const int64_t in_use = twi_on_gpu(context) ? tw_internal_memory_in_use(context) : 0;
    while (left == 0) {
        long none = 0;
        left = ++which;
        const tw_status status = play(run, variant, fail, &left, &found);
        CHECK(status == TW_OK ? memcmp(&found, &expected, sizeof found) == 0 : left == 0);
        CHECK(play(run, variant, fail, &none, &found) == TW_OK);
        CHECK(memcmp(&found, &expected, sizeof found) == 0);
        renew_context();
        CHECK(live_allocations() == live);
    }
    CHECK(!twi_on_gpu(context) || tw_internal_memory_in_use(context) <= in_use);
    return which - 1;
}

static void upload_data(void) {
    static float matrix[N * N];
    static uint16_t integers[N * N];
    static int32_t ends[2][EDGES];
    for (int at = 0; at < N * N; ++at) {
        matrix[at] = (float)spd_entry(0, N, at / N, at % N);
        integers[at] = (uint16_t)(at % 7 ? 0 : at);
    }
    for (uint32_t at = 0; at < 2 * EDGES; ++at)
        ends[at % 2][at / 2] = (int32_t)((at * at * 2654435761U >> 8) % NODES);
    data.matrix = upload(matrix, sizeof matrix);
    data.integers = upload(integers, sizeof integers);
    data.tails = upload(ends[0], sizeof ends[0]);
    data.heads = upload(ends[1], sizeof ends[1]);
    CHECK(tw_allocate(context, OUT_BYTES, (void **)&data.out) == TW_OK);
    CHECK(holds(data.heads, ends[1], sizeof ends[1]));
}

static void test_device(int device) {
    static scenario *const SCENARIOS[] = {batched,           products,         sparse_products,
                                          sparse_arithmetic, components,       deep_components,
                                          closures,          bounded_closures, searched_closures,
                                          programs,          mixed_sizes};
    long on_host = 0, on_gpu = 0;
    tw_gpu_count(NULL); /* starts the runtime, if there is one */
    fail_allocation(1);
    CHECK(tw_context_create(device, &context) == TW_ERROR_MEMORY && !context);
    CHECK(tw_context_create(device, &context) == TW_OK);
    upload_data();
    for (int i = 0; i < 2 * TWI_COUNT_OF(SCENARIOS); ++i) {
        on_host += fail_in_turn(SCENARIOS[i / 2], i % 2, fail_allocation);
        on_gpu += device != TW_CPU ? fail_in_turn(SCENARIOS[i / 2], i % 2, fail_on_gpu) : 0;
    }
    CHECK(on_host > 0 && (device == TW_CPU || on_gpu > 0));
    printf("%s: failed %ld allocations on the host and %ld on the GPU\n",
           device == TW_CPU ? "CPU" : "GPU", on_host, on_gpu);
    void *const arrays[] = {data.matrix, data.integers, data.tails, data.heads, data.out};
    for (int i = 0; i < TWI_COUNT_OF(arrays); ++i)
        tw_free(context, arrays[i]);
    tw_context_destroy(context);
}

int main(void) {
    on_each_device(test_device);
    return EXIT_SUCCESS;
}
