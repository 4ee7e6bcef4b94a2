/* The steps of a condensation on the CPU. */
#include <string.h>

#include "core/internal.h"
#include "graph/condense.h"

enum { GRAIN = 1 << 12 };

typedef struct crossing {
    tw_csr graph;
    const int32_t *labels;
    bool keeps_loops;
    twi_edges *found;
} crossing;

static void append(twi_edges *all, twi_edges *some) {
    const int64_t at = __atomic_fetch_add(&all->count, some->count, __ATOMIC_RELAXED);
    memcpy(all->tails + at, some->tails, (size_t)some->count * sizeof *some->tails);
    memcpy(all->heads + at, some->heads, (size_t)some->count * sizeof *some->heads);
    some->count = 0;
}

static void cross_rows(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    enum { AHEAD = 24 }; /* edges whose labels are prefetched */
    const crossing job = *(const crossing *)argument;
    int32_t tails[GRAIN], heads[GRAIN];
    twi_edges found = {tails, heads, 0};
    for (int64_t node = first; node < last; ++node) {
        const int32_t own = job.labels[node];
        for (int64_t edge = job.graph.indptr[node]; edge < job.graph.indptr[node + 1]; ++edge) {
            const int32_t head = job.graph.indices[edge], label = job.labels[head];
            __builtin_prefetch(job.labels +
                               job.graph.indices[twi_min(edge + AHEAD, job.graph.edges - 1)]);
            tails[found.count] = own;
            heads[found.count] = label;
            found.count += twi_is_crossing(own, head, label, job.keeps_loops);
            if (found.count == GRAIN)
                append(job.found, &found);
        }
    }
    append(job.found, &found);
}

static tw_status find_crossings(tw_context *context, tw_csr graph, const int32_t *labels,
                                bool keeps_loops, twi_edges *crossings) {
    crossings->count = 0;
    tw_internal_parallel_for(context, 8 * graph.nodes + 4 * graph.edges, graph.nodes, GRAIN,
                             cross_rows, &(crossing){graph, labels, keeps_loops, crossings});
    return TW_OK;
}

static tw_status number_labels(tw_context *context, int32_t *labels, int64_t nodes,
                               int64_t *count) {
    (void)context;
    int32_t next = 0;
    for (int64_t node = 0; node < nodes; ++node) {
        const int32_t label = labels[node];
        labels[node] = next;
        labels[node] = labels[label];
        next += label == node;
    }
    *count = next;
    return TW_OK;
}

typedef struct renaming {
    int32_t *values;
    const int32_t *names;
} renaming;

static void rename_some(const void *argument, int thread, int64_t first, int64_t last) {
    (void)thread;
    const renaming job = *(const renaming *)argument;
    for (int64_t at = first; at < last; ++at)
        job.values[at] = job.names[job.values[at]];
}

static tw_status rename_all(tw_context *context, int32_t *values, int64_t count,
                            const int32_t *names) {
    tw_internal_parallel_for(context, 4 * count, count, GRAIN, rename_some,
                             &(renaming){values, names});
    return TW_OK;
}

static tw_status count_sizes(tw_context *context, const int32_t *components, int64_t nodes,
                             int32_t *sizes) {
    (void)context;
    for (int64_t node = 0; node < nodes; ++node)
        ++sizes[components[node]];
    return TW_OK;
}

/* Kahn's method: a level is the nodes whose last edge in came from the level before. `waiting`
 * ends as each node's level. */
static int64_t find_levels(tw_csr graph, int32_t *waiting, int32_t *queue, int64_t *starts) {
    enum { AHEAD = 8 }; /* nodes whose edges are prefetched */
    memset(waiting, 0, (size_t)graph.nodes * sizeof *waiting);
    for (int32_t node = 0; node < graph.nodes; ++node)
        for (int64_t edge = graph.indptr[node]; edge < graph.indptr[node + 1]; ++edge)
            waiting[graph.indices[edge]] += graph.indices[edge] != node;
    int32_t end = 0, levels = 0;
    for (int32_t node = 0; node < graph.nodes; ++node) {
        queue[end] = node;
        end += waiting[node] == 0;
    }
    for (int64_t at = starts[0] = 0; at < end; ++levels)
        for (starts[levels + 1] = end; at < starts[levels + 1]; ++at) {
            const int32_t node = queue[at];
            __builtin_prefetch(graph.indptr + queue[twi_min(at + 2 * AHEAD, end - 1)]);
            __builtin_prefetch(graph.indices + graph.indptr[queue[twi_min(at + AHEAD, end - 1)]]);
            for (int64_t edge = graph.indptr[node]; edge < graph.indptr[node + 1]; ++edge) {
                queue[end] = graph.indices[edge];
                end += --waiting[graph.indices[edge]] == 0;
            }
            waiting[node] = levels;
        }
    return levels;
}

static tw_status find_order(tw_context *context, twi_allocations *held, tw_csr graph,
                            twi_order *order) {
    int32_t *scratch;
    TWI_TRY(TWI_ALLOCATE(context, held, TW_CPU, graph.nodes + 1, scratch));
    order->levels = find_levels(graph, order->places, scratch, order->level_starts);
    for (int64_t level = 0; level < order->levels; ++level)
        scratch[level] = (int32_t)order->level_starts[level];
    for (int64_t node = 0; node < graph.nodes; ++node)
        order->places[node] = scratch[order->places[node]]++;
    return TW_OK;
}

const twi_order_kernels TWI_CPU_ORDER = {find_crossings, number_labels, rename_all, count_sizes,
                                         find_order};
