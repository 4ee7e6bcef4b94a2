/* Single passes over a graph on the CPU. Threads share out the nodes. */
#include <string.h>

#include "cpu/processor.h"
#include "graph/graph.h"

enum { GRAIN = 1 << 12 };

typedef struct pass {
    tw_csr graph;
    int *flaws; /* a bit for each that was found */
    const int32_t *labels;
    twi_edges *crossings;
    twi_dense dense;
} pass;

static void for_nodes(tw_context *context, twi_loop_body *body, const pass *job) {
    const int threads = twi_threads_for_bytes(context, 8 * job->graph.nodes + 4 * job->graph.edges);
    twi_parallel_for(threads, job->graph.nodes, GRAIN, body, job);
}

/* The edges fall in order only where a row starts, so both are counted without a loop per row. */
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

static void append(twi_edges *all, twi_edges *some) {
    const int64_t at = __atomic_fetch_add(&all->count, some->count, __ATOMIC_RELAXED);
    memcpy(all->tails + at, some->tails, (size_t)some->count * sizeof *some->tails);
    memcpy(all->heads + at, some->heads, (size_t)some->count * sizeof *some->heads);
    some->count = 0;
}

static void cross_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const pass job = *(const pass *)argument;
    int32_t tails[GRAIN], heads[GRAIN];
    twi_edges found = {tails, heads, 0};
    for (int64_t node = first; node < last; ++node)
        for (int64_t edge = job.graph.indptr[node]; edge < job.graph.indptr[node + 1]; ++edge) {
            const int32_t head = job.graph.indices[edge];
            tails[found.count] = job.labels[node];
            heads[found.count] = job.labels[head];
            found.count += (job.labels[head] != job.labels[node]) | (head == node);
            if (found.count == GRAIN)
                append(job.crossings, &found);
        }
    append(job.crossings, &found);
}

static tw_status find_crossings(tw_context *context, tw_csr graph, const int32_t *labels,
                                twi_edges *crossings) {
    crossings->count = 0;
    for_nodes(context, cross_rows, &(pass){graph, .labels = labels, .crossings = crossings});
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

static tw_status mark_fellows(tw_context *context, const int32_t *labels, twi_dense dense) {
    twi_parallel_for(twi_threads_for_bytes(context, dense.rows * dense.cols), dense.rows, 64,
                     mark_rows, &(pass){.labels = labels, .dense = dense});
    return TW_OK;
}

const twi_graph_kernels TWI_CPU_GRAPH = {inspect, find_crossings, mark_fellows};
