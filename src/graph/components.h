/* The methods that find strong components. Each labels a node with its component's least node. */
#ifndef TW_GRAPH_COMPONENTS_H
#define TW_GRAPH_COMPONENTS_H

#include "graph/graph.h"
#include "sparse/bsr.h"

#ifdef __cplusplus
extern "C" {
#endif

/* On the CPU, a node's mark is this until it is its label with the top bit set. */
enum { TWI_UNSEEN = INT32_MAX };
#define TWI_LABELLED 0x80000000U

/* Forward-backward search: labels one large and shallow component, if it finds one, and the nodes
 * that can then be trimmed; or all of a graph in topological order. The others become unseen. */
int64_t twi_forward_backward_scratch(const tw_context *context, tw_csr graph);
void twi_forward_backward(tw_context *context, tw_csr graph, uint32_t *marks, void *scratch);

/* Finds the components of the unseen nodes, and turns every mark into a label. */
int64_t twi_tarjan_scratch(int64_t nodes);
void twi_tarjan(tw_context *context, tw_csr graph, uint32_t *marks, void *scratch);

/* Both, on a graph in host memory, whichever the context's device. */
int64_t twi_host_components_scratch(const tw_context *context, tw_csr graph);
void twi_label_on_host(tw_context *context, tw_csr graph, int32_t *labels, void *scratch);

/* The host passes a level with fewer nodes than this in less time than a GPU takes for a round. */
static inline int twi_narrow_level(tw_csr graph) {
    enum { NODES_AND_EDGES = 768, FEWEST_NODES = 64 };
    return (int)twi_max(NODES_AND_EDGES * graph.nodes / (graph.nodes + graph.edges), FEWEST_NODES);
}

/* One block of a GPU passes so many narrow levels in the time of a round. */
enum { TWI_LEVELS_PER_ROUND = 8 };

/* Whether a node has edges to higher numbers, and to lower ones. A cycle has both, so a graph that
 * lacks either kind is acyclic but for loops. */
enum { TWI_RISES = 1, TWI_FALLS = 2, TWI_RISES_AND_FALLS = 3 };
TWI_SHARED_INLINE unsigned twi_directions(tw_csr graph, int64_t node) {
    const int64_t first = graph.indptr[node], end = graph.indptr[node + 1];
    if (first == end)
        return 0;
    return (graph.indices[end - 1] > node ? TWI_RISES : 0) |
           (graph.indices[first] < node ? TWI_FALLS : 0);
}

/* Whether the nodes of a graph on the host are numbered in topological order, or in its reverse. */
bool twi_is_ordered(tw_csr graph);

TWI_SHARED_INLINE bool twi_has_edge(tw_csr graph, int32_t tail, int32_t head) {
    const int64_t end = graph.indptr[tail + 1],
                  at = twi_lower_bound(graph.indices, graph.indptr[tail], end, head);
    return at < end && graph.indices[at] == head;
}

tw_status twi_label_on_gpu(tw_context *context, tw_csr graph, int32_t *labels);

/* Labels those of the `count` listed nodes that no cycle leads to, as far as that pays. The others
 * go to `left`, and their number to `count`. `waiting` is scratch with a word for each node. */
struct twi_level_counters;
tw_status twi_trim_sources(tw_context *context, tw_csr graph, const int32_t *nodes, int64_t *count,
                           int32_t *labels, int32_t *left, int32_t *waiting,
                           struct twi_level_counters *counters);

/* On entry, roots[v] is in the component of v, and is its own root. This unites the nodes that have
 * edges both ways, and makes the graph of the roots, which keep their numbers. After fewer than
 * `fewest_unions` it makes no graph, and leaves `roots` undefined. */
tw_status twi_contract_undirected(tw_context *context, tw_csr graph, int64_t fewest_unions,
                                  int32_t *roots, tw_graph **contracted);

/* Labels the listed nodes of a graph on a GPU, which are whole components. The list may be in the
 * workspace. */
tw_status twi_label_remainder(tw_context *context, tw_csr graph, const int32_t *nodes,
                              int64_t count, int32_t *labels);

#ifdef __cplusplus
}
#endif

#endif
