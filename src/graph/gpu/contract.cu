// Nodes with edges both ways between them are in one component. Union-find joins them, a thread to
// an edge and whatever the graph's depth, which leaves one node of each connected undirected part.
#include "graph/components.h"
#include "graph/condense.h"
#include "graph/gpu/edges.cuh"

namespace {

// Linking by a hash of the roots keeps the trees shallow, also along a path.
struct Unite {
    tw_csr graph;
    const int32_t *tails;
    int *parents;
    unsigned *unions;

    // With path splitting.
    TWI_DEVICE int find(int node) const {
        int parent = __ldcg(parents + node);
        for (int above; (above = __ldcg(parents + parent)) != parent; node = parent, parent = above)
            parents[node] = above;
        return parent;
    }

    TWI_DEVICE void operator()(int64_t edge) const {
        int a = tails[edge], b = graph.indices[edge];
        if (a <= b || parents[a] == parents[b] || !twi_has_edge(graph, b, a))
            return;
        while ((a = find(a)) != (b = find(b))) {
            const int child = fibonacci_hash(a) > fibonacci_hash(b) ? a : b;
            if (atomicCAS(parents + child, child, a ^ b ^ child) == child) {
                atomicAdd(unions, 1);
                return;
            }
        }
    }
};

struct PointAtRoot {
    int *parents;

    TWI_DEVICE void operator()(int64_t node) const {
        int parent = parents[node];
        for (int above; (above = __ldcg(parents + parent)) != parent; parent = above)
            parents[node] = above;
    }
};

tw_status contract(tw_context *context, twi_allocations *held, tw_csr graph, int64_t fewest_unions,
                   int32_t *roots, tw_graph **contracted) {
    twi_edges edges = {};
    int64_t unions = 0;
    TWI_TRY(TWI_ALLOCATE(context, held, context->device, graph.edges, edges.tails));
    TWI_TRY(TWI_GPU_GRAPH.list_tails(context, graph, edges.tails));
    TWI_TRY(add_up(context, 0, &unions, [&](void *sum, char *) {
        return for_each_item(context, graph.edges,
                             Unite{graph, edges.tails, roots, static_cast<unsigned *>(sum)});
    }));
    if (unions < fewest_unions)
        return TW_OK;
    TWI_TRY(TWI_ALLOCATE(context, held, context->device, graph.edges, edges.heads));
    TWI_TRY(for_each_item(context, graph.nodes, PointAtRoot{roots}));
    TWI_TRY(TWI_GPU_ORDER.find_crossings(context, graph, roots, false, &edges));
    return twi_assemble_on_gpu(context, graph.nodes, edges, contracted);
}

} // namespace

tw_status twi_contract_undirected(tw_context *context, tw_csr graph, int64_t fewest_unions,
                                  int32_t *roots, tw_graph **contracted) {
    twi_allocations held = {};
    const tw_status status = contract(context, &held, graph, fewest_unions, roots, contracted);
    twi_release(context, &held);
    return status;
}
