/* The graph and Boolean calls, on the CPU and on a GPU if there is one. It reaches every GPU kernel
 * at a small size, in buffers of exactly the needed size, for the sanitizers. */
#include <malloc.h>

#include "core/internal.h"
#include "core/numbers.h"
#include "device_arrays.h"

static tw_context *host;

static uint32_t random_below(uint32_t count) {
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)(state >> 33) % count;
}

static void *allocate(tw_context *where, size_t bytes) {
    void *memory = NULL;
    CHECK(tw_allocate(where, bytes, &memory) == TW_OK);
    return memory;
}

static bool fails_with(tw_status status, const char *cause) {
    return status == TW_ERROR_ARGUMENT && strstr(tw_context_message(context), cause);
}

static void test_small_graph(void) {
    static const int64_t INDPTR[] = {0, 2, 4, 6, 8, 8};
    static const int32_t INDICES[] = {1, 1, 1, 0, 2, 0, 1, 1}, LABELS[] = {0, 0, 2, 3, 4},
                         COMPONENTS[] = {3, 3, 0, 1, 2}, PAIRS[] = {1, 2, 2, 1, 0, 1};
    const tw_csr arrays = {5, 8, upload(INDPTR, sizeof INDPTR), upload(INDICES, sizeof INDICES)};
    int32_t *out = allocate(context, sizeof PAIRS);
    tw_graph *borrowed, *sorted, *condensed, *none;
    tw_closure *closure;
    int64_t count;
    CHECK(tw_graph_borrow(context, arrays, &borrowed) == TW_OK);
    CHECK(tw_graph_from_csr(context, arrays, &sorted) == TW_OK);
    CHECK(tw_graph_arrays(borrowed).indices == arrays.indices &&
          tw_graph_arrays(sorted).edges == 6);
    CHECK(tw_strong_components(context, borrowed, out) == TW_OK &&
          holds(out, LABELS, sizeof LABELS));
    CHECK(tw_condensation(context, borrowed, out, &condensed) == TW_OK);
    CHECK(holds(out, COMPONENTS, sizeof COMPONENTS) && tw_graph_arrays(condensed).edges == 2);
    CHECK(tw_closure_create(context, borrowed, TW_ANY_STEPS, NULL, &closure) == TW_OK);
    CHECK(tw_closure_count(context, closure, 0, 5, &count) == TW_OK && count == 9);
    CHECK(tw_closure_pairs(context, closure, 8, 3, out, out + 3, &count) == TW_OK && count == 1);
    CHECK(tw_closure_pairs(context, closure, 3, 3, out, out + 3, &count) == TW_OK && count == 3);
    CHECK(holds(out, PAIRS, sizeof PAIRS));

    CHECK(fails_with(tw_closure_count(context, closure, 2, 6, &count), "not within the 5 nodes"));
    CHECK(fails_with(tw_strong_components(context, borrowed, arrays.indices), "overlaps"));
    CHECK(fails_with(tw_strong_components(context, NULL, out), "NULL"));
    CHECK(fails_with(tw_graph_borrow(context, (tw_csr){5, 7, arrays.indptr, arrays.indices}, &none),
                     "indptr"));
    CHECK(fails_with(tw_graph_borrow(context, (tw_csr){1, 2, arrays.indptr, arrays.indices}, &none),
                     "outside 0 to 0"));
    CHECK(fails_with(tw_graph_from_edges(context, 2, 8, arrays.indices, arrays.indices, &none),
                     "tails holds 2") &&
          !none);
    tw_closure_destroy(closure);
    CHECK(fails_with(tw_closure_create(context, sorted, -2, NULL, &closure), "steps") && !closure);
    tw_graph_destroy(borrowed);
    tw_graph_destroy(sorted);
    tw_graph_destroy(condensed);
    tw_free(context, out);
    tw_free(context, arrays.indptr);
    tw_free(context, arrays.indices);
}

/* Random edges, a hub, and a cycle that is too long for a GPU. */
static tw_graph *random_graph(int32_t nodes) {
    const int32_t count = 2 * nodes, ring = nodes / 4;
    int32_t *tails = allocate(host, 2 * (size_t)count * sizeof *tails), *heads = tails + count;
    tw_graph *graph;
    for (int32_t at = 0; at < count; ++at) {
        tails[at] = at < ring ? at : ring + (at % 8 ? (int32_t)random_below(nodes - ring) : 0);
        heads[at] = at < ring ? (at + 1) % ring : ring + (int32_t)random_below(nodes - ring);
    }
    CHECK(tw_graph_from_edges(host, nodes, count, tails, heads, &graph) == TW_OK);
    tw_free(host, tails);
    return graph;
}

/* Node `with_first` is in the component of node 0. It destroys the graph. */
static void test_labels(tw_graph *on_host, int32_t with_first) {
    const size_t bytes = (size_t)tw_graph_arrays(on_host).nodes * sizeof(int32_t);
    int32_t *expected = allocate(host, bytes), *found = allocate(context, bytes);
    tw_graph *graph;
    CHECK(tw_graph_copy(context, on_host, &graph) == TW_OK);
    CHECK(tw_strong_components(host, on_host, expected) == TW_OK && expected[with_first] == 0);
    CHECK(tw_strong_components(context, graph, found) == TW_OK && holds(found, expected, bytes));
    tw_graph_destroy(on_host);
    tw_graph_destroy(graph);
    tw_free(host, expected);
    tw_free(context, found);
}

static void test_closure(const tw_graph *on_host, const tw_graph *graph, int64_t steps,
                         tw_closure_options options) {
    const int64_t n = tw_graph_arrays(graph).nodes;
    uint8_t *expected = allocate(host, (size_t)(n * n)),
            *found = allocate(context, (size_t)(n * n));
    const tw_view want = tw_row_major(expected, TW_BOOL, 1, n, n),
                  got = tw_row_major(found, TW_BOOL, 1, n, n);
    tw_closure *reference, *closure;
    tw_graph *of_pairs;
    int64_t pairs;
    CHECK(tw_closure_create(host, on_host, steps, NULL, &reference) == TW_OK);
    CHECK(tw_closure_to_dense(host, reference, 0, want) == TW_OK);
    CHECK(tw_closure_create(context, graph, steps, &options, &closure) == TW_OK);
    CHECK(tw_closure_to_dense(context, closure, 0, got) == TW_OK);
    CHECK(holds(found, expected, (size_t)(n * n)));
    CHECK(tw_closure_count(context, closure, 0, n, &pairs) == TW_OK);
    CHECK(tw_graph_from_dense(context, got, &of_pairs) == TW_OK);
    CHECK(tw_graph_arrays(of_pairs).edges == pairs);
    CHECK(tw_closure_count(context, closure, 7, n - 9, &pairs) == TW_OK);
    for (int64_t at = 7 * n; at < (n - 9) * n; ++at)
        pairs -= expected[at];
    CHECK(pairs == 0);

    const int32_t from[] = {0, (int32_t)n - 1}, to[] = {1, 0};
    int32_t *u = upload(from, sizeof from), *v = upload(to, sizeof to);
    CHECK(tw_closure_reaches(context, closure, 2, u, v, found) == TW_OK);
    CHECK(holds(found, (uint8_t[]){1, 0}, 2));
    CHECK(tw_mutual_reach(host, on_host, steps, want) == TW_OK);
    CHECK(tw_mutual_reach(context, graph, steps, got) == TW_OK);
    CHECK(holds(found, expected, (size_t)(n * n)));
    tw_graph_destroy(of_pairs);
    tw_closure_destroy(reference);
    tw_closure_destroy(closure);
    tw_free(host, expected);
    tw_free(context, found);
    tw_free(context, u);
    tw_free(context, v);
}

/* Each node leads to the next `span`, except that those from `fan` on form a wide level after node
 * `hub`, and lead to the one after that. */
static tw_graph *deep_graph(int32_t nodes, int32_t span, int32_t hub, int32_t fan) {
    const size_t room = (size_t)nodes * (size_t)(span + 2);
    int32_t *tails = allocate(host, 2 * room * sizeof *tails), *heads = tails + room, count = 0;
    tw_graph *graph;
    for (int32_t node = 0; node < fan; ++node)
        for (int32_t head = node + 1; head <= node + span && head < fan; ++head) {
            tails[count] = node;
            heads[count++] = head;
        }
    for (int32_t node = fan; node < nodes; ++node) {
        tails[count] = hub;
        heads[count++] = node;
        tails[count] = node;
        heads[count++] = hub + 1;
    }
    CHECK(tw_graph_from_edges(host, nodes, count, tails, heads, &graph) == TW_OK);
    tw_free(host, tails);
    return graph;
}

static void test_closures(void) {
    tw_graph *on_host = random_graph(1100), *graph;
    CHECK(tw_graph_copy(context, on_host, &graph) == TW_OK);
    for (int64_t steps = TW_ANY_STEPS; steps < 4; steps += 2)
        for (int path = TW_PATH_SPARSE; path <= TW_PATH_DENSE; ++path)
            test_closure(
                on_host, graph, steps,
                (tw_closure_options){sizeof(tw_closure_options), 0, (tw_sparse_path)path, 1});
    test_closure(on_host, graph, TW_ANY_STEPS,
                 (tw_closure_options){sizeof(tw_closure_options), 0, TW_PATH_SPARSE, 0});
    tw_graph_destroy(on_host);
    tw_graph_destroy(graph);
}

/* On a GPU it has full and short chunks, and a wide level between them. */
static void test_deep_closure(void) {
    tw_graph *on_host = deep_graph(1300, 2, 600, 750), *graph;
    CHECK(tw_graph_copy(context, on_host, &graph) == TW_OK);
    for (size_t memory = 0; memory < 2; ++memory)
        test_closure(on_host, graph, TW_ANY_STEPS,
                     (tw_closure_options){sizeof(tw_closure_options), 0, TW_PATH_SPARSE, memory});
    tw_graph_destroy(on_host);
    tw_graph_destroy(graph);
}

/* Some sources reach too much for a GPU to count. */
static void test_searches(void) {
    tw_graph *on_host = deep_graph(700, 2, 20, 80), *graph;
    CHECK(tw_graph_copy(context, on_host, &graph) == TW_OK);
    test_closure(on_host, graph, TW_ANY_STEPS,
                 (tw_closure_options){.size = sizeof(tw_closure_options)});
    tw_graph_destroy(on_host);
    tw_graph_destroy(graph);
}

static bool gpu_saves(const tw_graph *graph, twi_graph_result result, int64_t steps,
                      tw_sparse_path path, double seconds) {
    bool saves;
    CHECK(tw_internal_gpu_saves(host, graph, (twi_graph_work){result, steps, path}, seconds,
                                &saves) == TW_OK);
    return saves;
}

static tw_graph *undirected(const tw_graph *graph) {
    const tw_csr arrays = tw_graph_arrays(graph);
    const int64_t count = arrays.edges;
    int32_t *ends = allocate(host, 3 * (size_t)count * sizeof *ends); /* tails, heads, tails */
    tw_graph *both_ways;
    for (int32_t node = 0; node < arrays.nodes; ++node)
        for (int64_t edge = arrays.indptr[node]; edge < arrays.indptr[node + 1]; ++edge) {
            ends[edge] = ends[2 * count + edge] = node;
            ends[count + edge] = arrays.indices[edge];
        }
    CHECK(tw_graph_from_edges(host, arrays.nodes, 2 * count, ends, ends + count, &both_ways) ==
          TW_OK);
    tw_free(host, ends);
    return both_ways;
}

static void test_what_a_gpu_saves(void) {
    enum { NODES = 1 << 19 };
    tw_graph *chain = deep_graph(NODES, 1, 0, NODES), *thin = deep_graph(NODES, 2, 0, NODES - 1),
             *thick = deep_graph(NODES, 5, 0, NODES - 1), *shallow = random_graph(NODES);
    CHECK(gpu_saves(thin, TWI_PAIR_COUNT, TW_ANY_STEPS, TW_PATH_AUTO, 0.1));
    CHECK(!gpu_saves(thin, TWI_PAIR_COUNT, TW_ANY_STEPS, TW_PATH_AUTO, 10));

    /* The host searches, unless a path is forced, and counts chains. */
    CHECK(!gpu_saves(thin, TWI_PAIRS, 3, TW_PATH_AUTO, 0));
    CHECK(gpu_saves(thin, TWI_PAIRS, 3, TW_PATH_SPARSE, 0.1));
    CHECK(!gpu_saves(chain, TWI_PAIR_COUNT, TW_ANY_STEPS, TW_PATH_AUTO, 0.1));
    CHECK(gpu_saves(chain, TWI_PAIRS, TW_ANY_STEPS, TW_PATH_AUTO, 0.1));

    /* It is handed the components of a deep graph with many edges, and the order of a narrow one.
     */
    CHECK(!gpu_saves(thick, TWI_LABELS, TW_ANY_STEPS, TW_PATH_AUTO, 0));
    CHECK(gpu_saves(thin, TWI_LABELS, TW_ANY_STEPS, TW_PATH_AUTO, 0.02));
    CHECK(!gpu_saves(thin, TWI_CONDENSATION, TW_ANY_STEPS, TW_PATH_AUTO, 0.02));
    CHECK(gpu_saves(shallow, TWI_CONDENSATION, TW_ANY_STEPS, TW_PATH_AUTO, 0.02));

    /* Only the chain is in topological order. */
    CHECK(!gpu_saves(chain, TWI_LABELS, TW_ANY_STEPS, TW_PATH_AUTO, 0));

    /* It keeps the components of an undirected graph, whose sources all share a column. */
    tw_graph *strip = undirected(thick);
    CHECK(gpu_saves(thick, TWI_PAIRS, TW_ANY_STEPS, TW_PATH_AUTO, 0.1));
    CHECK(gpu_saves(strip, TWI_LABELS, TW_ANY_STEPS, TW_PATH_AUTO, 0.02));
    CHECK(!gpu_saves(strip, TWI_PAIRS, TW_ANY_STEPS, TW_PATH_AUTO, 0.1));
    tw_graph_destroy(strip);
    tw_graph_destroy(chain);
    tw_graph_destroy(thin);
    tw_graph_destroy(thick);
    tw_graph_destroy(shallow);
}

static void test_product(int64_t m, int64_t n, int64_t k) {
    const size_t sizes[] = {(size_t)(m * k), (size_t)(k * n), (size_t)(m * n)};
    uint8_t *a = allocate(host, sizes[0] + sizes[1] + sizes[2]), *b = a + sizes[0],
            *c = b + sizes[1];
    for (uint8_t *entry = a; entry < c; ++entry)
        *entry = random_below(40) ? 0 : 128;
    memset(c, 0, sizes[2]);
    for (int64_t i = 0; i < m; ++i)
        for (int64_t term = 0; term < k; ++term)
            for (int64_t j = 0; a[i * k + term] && j < n; ++j)
                c[i * n + j] |= b[j * k + term] != 0;
    void *left = upload(a, sizes[0]), *right = upload(b, sizes[1]),
         *out = allocate(context, sizes[2]);
    size_t bytes;
    CHECK(tw_boolean_workspace(context, m, n, k, &bytes) == TW_OK);
    CHECK(tw_context_reserve_workspace(context, bytes) == TW_OK);
    const tw_view x = tw_row_major(left, TW_BOOL, 1, m, k),
                  y = tw_column_major(right, TW_BOOL, 1, k, n);
    CHECK(tw_boolean_multiply(context, x, y, tw_row_major(out, TW_BOOL, 1, m, n)) == TW_OK);
    CHECK(holds(out, c, sizes[2]));
    CHECK(fails_with(tw_boolean_multiply(context, x, x, x), "a row for each column"));
    CHECK(tw_context_set_workspace(context, NULL, 0) == TW_OK);
    tw_free(host, a);
    tw_free(context, left);
    tw_free(context, right);
    tw_free(context, out);
}

/* Spare bits and the gaps between rows are neither used nor written. */
static void test_packed_rows(void) {
    const uint64_t ones = UINT64_MAX, A[] = {ones << 3 | 2, ones, ones << 3, ones},
                   B[] = {ones, ones << 5 | 9, ones}, C[] = {9, ones, 0, ones};
    const tw_bits a = {upload(A, sizeof A), 2, 3, 2}, b = tw_bit_rows(upload(B, sizeof B), 3, 5),
                  c = {upload(A, sizeof A), 2, 5, 2};
    CHECK(tw_bits_multiply(context, a, b, c) == TW_OK && holds(c.words, C, sizeof C));
    CHECK(fails_with(tw_bits_multiply(context, a, b, (tw_bits){a.words, 2, 5, 2}), "overlaps"));
    CHECK(fails_with(tw_bits_multiply(context, a, b, (tw_bits){c.words, 2, 5, 0}), "stride"));
    tw_free(context, a.words);
    tw_free(context, b.words);
    tw_free(context, c.words);
}

/* A pool that is destroyed too early spoils the heap, which M_PERTURB makes show at once. */
static void test_outliving_contexts(int device) {
    const float one = 1;
    tw_sparse *on_host;
    CHECK(tw_sparse_from_dense(host, tw_row_major(&one, TW_F32, 1, 1, 1), 1, &on_host) == TW_OK);
    for (int round = 0; round < 20; ++round) {
        tw_context *brief;
        tw_sparse *matrix;
        tw_graph *graph, *condensed;
        CHECK(tw_context_create(device, &brief) == TW_OK);
        CHECK(tw_sparse_convert(brief, on_host, TW_F32, 1, &matrix) == TW_OK);
        CHECK(tw_graph_from_sparse(brief, matrix, &graph) == TW_OK);
        CHECK(tw_condensation(brief, graph, NULL, &condensed) == TW_OK);
        tw_graph_destroy(condensed);
        if (round % 2)
            tw_context_destroy(brief);
        CHECK(tw_condensation(context, graph, NULL, &condensed) == TW_OK);
        CHECK(holds(tw_sparse_arrays(matrix).values, &one, sizeof one));
        tw_graph_destroy(condensed);
        tw_sparse_destroy(matrix);
        tw_graph_destroy(graph);
        if (round % 2 == 0)
            tw_context_destroy(brief);
    }
    tw_sparse_destroy(on_host);
}

/* In each 2 by 2 matrix, the entries off the diagonal are those that are not zero. */
static void test_complex_matrices(void) {
    static const float C64[] = {0, -0.0F, 0, 1, 2, 0, -0.0F, 0};
    static const double C128[] = {0, -0.0, 0, 1e-300, 2, 0, -0.0, 0};
    static const int32_t HEADS[] = {1, 0};
    const tw_view views[] = {tw_row_major(upload(C64, sizeof C64), TW_C64, 1, 2, 2),
                             tw_column_major(upload(C128, sizeof C128), TW_C128, 1, 2, 2)};
    for (int i = 0; i < TWI_COUNT_OF(views); ++i) {
        tw_graph *graph;
        CHECK(tw_graph_from_dense(context, views[i], &graph) == TW_OK);
        const tw_csr csr = tw_graph_arrays(graph);
        CHECK(csr.edges == 2 && holds(csr.indices, HEADS, sizeof HEADS));
        tw_graph_destroy(graph);
        tw_free(context, views[i].data);
    }
}

static void test_device(int device) {
    static const char *const KERNELS[] = {"plain", "mma", NULL};
    CHECK(tw_context_create(device, &context) == TW_OK);
    for (int i = device == TW_CPU ? 2 : 0; i < 3; ++i) {
        CHECK(tw_context_force_kernel(context, "boolean", KERNELS[i]) == TW_OK);
        test_packed_rows();
        test_product(5, 7, 90);
        test_product(200, 300, 5000);
    }
    test_outliving_contexts(device);
    test_small_graph();
    test_complex_matrices();
    test_closures();
    test_deep_closure();
    tw_graph *deep = deep_graph(1300, 2, 600, 750);
    test_labels(undirected(deep), 1299);
    test_labels(random_graph(2000), 2000 / 4 - 1);
    if (device != TW_CPU)
        CHECK(tw_context_force_kernel(context, "graph", "trim_sources") == TW_OK);
    test_labels(deep, 0);
    CHECK(tw_context_force_kernel(context, "graph", "search") == TW_OK);
    test_searches();
    CHECK(tw_context_force_kernel(context, "graph", device == TW_CPU ? NULL : "bypass") == TW_OK);
    test_labels(random_graph(30000), 30000 / 4 - 1);
    tw_context_destroy(context);
}

int main(void) {
    mallopt(M_PERTURB, 0xa5);
    CHECK(tw_context_create(TW_CPU, &host) == TW_OK);
    tw_internal_force_isa(host, "portable");
    on_each_device(test_device);
    test_what_a_gpu_saves();
    tw_context_destroy(host);
    return EXIT_SUCCESS;
}
