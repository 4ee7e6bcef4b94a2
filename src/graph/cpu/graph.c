/* Single passes over a graph on the CPU. Threads share out the nodes. */
#include "graph/graph.h"
#include "core/internal.h"
#include "cpu/processor.h"

enum { GRAIN = 1 << 12 };

typedef struct pass {
    tw_csr graph;
    int *flaws; /* a bit for each that was found */
    const int32_t *labels;
    int32_t *tails;
    twi_dense dense;
} pass;

static void for_nodes(tw_context *context, twi_loop_body *body, const pass *job) {
    const int threads = twi_threads_for_bytes(context, 8 * job->graph.nodes + 4 * job->graph.edges);
    twi_parallel_for(context, threads, job->graph.nodes, GRAIN, body, job);
}

/* Sorted heads descend only at row starts, so counting both kinds needs no loop per row. */
static twi_flaw flaw_in_rows(tw_csr graph, int64_t first, int64_t last) {
    const int64_t *indptr = graph.indptr, begin = indptr[first], end = indptr[last];
    const uint32_t *heads = (const uint32_t *)graph.indices;
    bool falls = begin < 0 || end > graph.edges;
    for (int64_t node = first; node < last; ++node)
        falls |= indptr[node] > indptr[node + 1];
    if (falls)
        return TWI_BAD_INDPTR;
    uint32_t most = 0, descents = 0;
    for (int64_t edge = begin; edge < end; ++edge)
        most = heads[edge] > most ? heads[edge] : most;
    for (int64_t edge = begin + 1; edge < end; ++edge)
        descents += heads[edge] <= heads[edge - 1];
    for (int64_t node = first; node < last; ++node)
        if (indptr[node] > begin && indptr[node] < indptr[node + 1])
            descents -= heads[indptr[node]] <= heads[indptr[node] - 1];
    return begin < end && most >= graph.nodes ? TWI_BAD_INDEX
           : descents                         ? TWI_UNSORTED
                                              : TWI_NO_FLAW;
}

static void inspect_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const pass *job = argument;
    __atomic_fetch_or(job->flaws, 1 << flaw_in_rows(job->graph, first, last), __ATOMIC_RELAXED);
}

static tw_status inspect(tw_context *context, tw_csr graph, twi_flaw *worst) {
    const bool is_framed = graph.indptr[0] == 0 && graph.indptr[graph.nodes] == graph.edges;
    int flaws = 1 << (is_framed ? TWI_NO_FLAW : TWI_BAD_INDPTR);
    for_nodes(context, inspect_rows, &(pass){graph, .flaws = &flaws});
    *worst = (twi_flaw)(31 - __builtin_clz((unsigned)flaws));
    return TW_OK;
}

static tw_status find_largest(tw_context *context, const uint32_t *values, int64_t count,
                              int64_t *largest) {
    (void)context;
    uint32_t most = 0;
    for (int64_t at = 0; at < count; ++at)
        most = values[at] > most ? values[at] : most;
    *largest = most;
    return TW_OK;
}

static void list_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const pass job = *(const pass *)argument;
    for (int64_t node = first; node < last; ++node)
        for (int64_t edge = job.graph.indptr[node]; edge < job.graph.indptr[node + 1]; ++edge)
            job.tails[edge] = (int32_t)node;
}

static tw_status list_tails(tw_context *context, tw_csr graph, int32_t *tails) {
    for_nodes(context, list_rows, &(pass){graph, .tails = tails});
    return TW_OK;
}

static void mark_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const pass job = *(const pass *)argument;
    for (int64_t row = first; row < last; ++row) {
        uint8_t *restrict marks = (uint8_t *)job.dense.data + row * job.dense.row_stride;
        const int32_t label = job.labels[row];
        for (int64_t col = 0; col < job.dense.cols; ++col)
            marks[col * job.dense.col_stride] = job.labels[col] == label;
    }
}

static tw_status mark_same_component(tw_context *context, const int32_t *labels, twi_dense dense) {
    tw_internal_parallel_for(context, dense.rows * dense.cols, dense.rows, 64, mark_rows,
                             &(pass){.labels = labels, .dense = dense});
    return TW_OK;
}

const twi_graph_kernels TWI_CPU_GRAPH = {inspect, find_largest, list_tails, twi_assemble_on_cpu,
                                         mark_same_component};
