// Hands the nodes that a GPU has left to the host. They are numbered in their old order, which
// keeps each component's least node, and an edge that leaves them becomes a harmless loop.
#include "cuda/scan.h"
#include "graph/components.h"
#include "graph/edges.cuh"

namespace {

struct Remainder {
    tw_csr graph, rest;
    const int32_t *unordered;
    int64_t *places; // of each node: 1 if it is left, and then the number of those before it
    int32_t *nodes;  // that are left, in order
};

struct MarkNodes : Remainder {
    TWI_DEVICE void operator()(int64_t at) const { places[unordered[at]] = 1; }
};

struct OrderNodes : Remainder {
    TWI_DEVICE void operator()(int64_t at) const {
        const int node = unordered[at];
        nodes[places[node]] = node;
        rest.indptr[places[node]] = EdgeRun::of(graph, node).count;
    }
};

// A thread owns an edge, and finds its tail by bisection.
struct CopyEdges : Remainder {
    TWI_DEVICE void operator()(int64_t edge) const {
        int64_t tail = 0;
        for (int64_t span = rest.nodes; span > 1; span -= span / 2)
            tail += rest.indptr[tail + span / 2] <= edge ? span / 2 : 0;
        const int head = graph.indices[graph.indptr[nodes[tail]] + edge - rest.indptr[tail]];
        rest.indices[edge] = int32_t(places[head + 1] > places[head] ? places[head] : tail);
    }
};

struct WriteLabels {
    const int32_t *nodes, *found;
    int32_t *labels;

    TWI_DEVICE void operator()(int64_t at) const { labels[nodes[at]] = nodes[found[at]]; }
};

tw_status extract(tw_context *context, twi_holdings *held, Remainder &job) {
    const int device = context->device;
    int64_t *scratch, *total;
    TWI_TRY(twi_cuda_mailbox(context, &total));
    TWI_TRY(TWI_HOLD(context, held, device, TWI_SCAN_SCRATCH, scratch));
    TWI_TRY(TWI_HOLD(context, held, device, job.graph.nodes + 1, job.places));
    TWI_TRY(TWI_HOLD(context, held, device, job.rest.nodes, job.nodes));
    TWI_TRY(TWI_HOLD(context, held, device, job.rest.nodes + 1, job.rest.indptr));
    TWI_TRY(twi_zero(context, job.places, job.graph.nodes * int64_t(sizeof *job.places)));
    TWI_TRY(spread(context, job.rest.nodes, MarkNodes{job}));
    TWI_TRY(twi_cuda_scan(context, job.places, job.graph.nodes, scratch, total));
    TWI_TRY(spread(context, job.rest.nodes, OrderNodes{job}));
    TWI_TRY(twi_cuda_scan(context, job.rest.indptr, job.rest.nodes, scratch, total));
    TWI_TRY(twi_cuda_synchronize(context));
    job.rest.edges = *total;
    TWI_TRY(TWI_HOLD(context, held, device, job.rest.edges, job.rest.indices));
    return spread(context, job.rest.edges, CopyEdges{job});
}

tw_status label(tw_context *context, twi_holdings *held, Remainder job, int32_t *labels) {
    TWI_TRY(extract(context, held, job));
    tw_csr rest = job.rest;
    int32_t *found;
    char *scratch;
    TWI_TRY(TWI_FETCH(context, held, rest.nodes + 1, rest.indptr));
    TWI_TRY(TWI_FETCH(context, held, rest.edges, rest.indices));
    TWI_TRY(TWI_HOLD(context, held, TW_CPU, rest.nodes, found));
    TWI_TRY(TWI_HOLD(context, held, TW_CPU, twi_host_components_scratch(context, rest), scratch));
    twi_label_on_host(context, rest, found, scratch);
    TWI_TRY(TWI_SEND(context, held, rest.nodes, found));
    TWI_TRY(spread(context, rest.nodes, WriteLabels{job.nodes, found, labels}));
    return twi_cuda_synchronize(context);
}

} // namespace

tw_status twi_label_remainder(tw_context *context, tw_csr graph, const int32_t *nodes,
                              int64_t count, int32_t *labels) {
    twi_holdings held = {};
    const tw_status status = label(
        context, &held, {graph, {count, 0, nullptr, nullptr}, nodes, nullptr, nullptr}, labels);
    twi_release(&held);
    return status;
}
