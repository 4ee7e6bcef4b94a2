/* The opaque graph, and the steps that the family's calls are made of. A step that makes a graph
 * leaves it, unfinished if the step failed, for the caller to destroy. */
#ifndef TW_GRAPH_GRAPH_H
#define TW_GRAPH_GRAPH_H

#include "core/memory.h"
#include "core/view.h"

#ifdef __cplusplus
extern "C" {
#endif

struct tw_graph {
    tw_csr arrays;
    int device;
    bool borrowed;
};

typedef struct twi_edges {
    int32_t *tails, *heads;
    int64_t count;
} twi_edges;

/* The arrays are on the host. */
static inline void twi_list_tails(tw_csr arrays, int32_t *tails) {
    for (int32_t node = 0; node < arrays.nodes; ++node)
        for (int64_t edge = arrays.indptr[node]; edge < arrays.indptr[node + 1]; ++edge)
            tails[edge] = node;
}

/* What a look at untrusted arrays can find, from the least serious. */
typedef enum twi_flaw { TWI_NO_FLAW, TWI_UNSORTED, TWI_BAD_INDEX, TWI_BAD_INDPTR } twi_flaw;

/* Passes over the edges, on arrays of the context's device. Each waits for the stream. */
typedef struct twi_graph_kernels {
    tw_status (*inspect)(tw_context *context, tw_csr arrays, twi_flaw *worst);

    /* Lists, in any order, the labels of the edges between components, and of the loops. */
    tw_status (*find_crossings)(tw_context *context, tw_csr arrays, const int32_t *labels,
                                twi_edges *crossings);

    /* Writes whether each two nodes have one label. */
    tw_status (*mark_fellows)(tw_context *context, const int32_t *labels, twi_dense dense);
} twi_graph_kernels;

extern const twi_graph_kernels TWI_CPU_GRAPH, TWI_GPU_GRAPH;

/* graph.c */

const twi_graph_kernels *twi_graph_kernels_of(const tw_context *context);
tw_status twi_check_graph(tw_context *context, const tw_graph *graph);
tw_status twi_check_graph_sizes(tw_context *context, int64_t nodes, int64_t edges);
tw_status twi_check_graph_result(tw_context *context, tw_graph **result);

/* A graph with room for its indptr, and then for its indices. */
tw_status twi_graph_create(tw_context *context, int device, int64_t nodes, tw_graph **graph);
tw_status twi_graph_reserve(tw_context *context, tw_graph *graph, int64_t edges);
tw_status twi_graph_copy(tw_context *context, const tw_graph *from, int device, tw_graph **copy);

/* Ends a public call: gives the caller `made` on the context's device, or destroys it. */
tw_status twi_graph_deliver(tw_context *context, tw_status status, tw_graph *made,
                            tw_graph **result);

/* assemble.c: sorts edges in host memory, whose ends are known to be nodes, and drops repeats. */
tw_status twi_graph_assemble(tw_context *context, int64_t nodes, twi_edges edges, tw_graph **graph);

/* condense.c, in two steps. The arrays are held, and end in host memory. */

typedef struct twi_condensation {
    twi_holdings held, scratch;
    int64_t nodes, levels;
    int32_t *components;   /* each node's: its label after the first step, and then its number */
    twi_edges crossings;   /* after the first step, on the context's device */
    int32_t *sizes;        /* of each component */
    int32_t *level_starts; /* the first component of each level, and then their number */
    tw_graph *graph;       /* the caller destroys it */
} twi_condensation;

static inline void twi_release_condensation(twi_condensation *found) {
    twi_release(&found->held);
    twi_release(&found->scratch);
}

tw_status twi_find_crossings(tw_context *context, const tw_graph *graph, twi_condensation *found);

/* With `keeps_loops`, each component that holds a cycle has a loop. */
tw_status twi_order_components(tw_context *context, bool keeps_loops, twi_condensation *found);

#ifdef __cplusplus
}
#endif

#endif
