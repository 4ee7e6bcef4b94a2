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

/* ceil(log2(count)): the bits of an index below `count`. */
static inline int twi_bits_for(int64_t count) {
    return count > 1 ? 64 - __builtin_clzll((uint64_t)count - 1) : 0;
}

/* What a check of untrusted arrays can find, from the least serious. */
typedef enum twi_flaw { TWI_NO_FLAW, TWI_UNSORTED, TWI_BAD_INDEX, TWI_BAD_INDPTR } twi_flaw;

/* Sorts edges whose ends are known to be nodes, and drops repeats. */
typedef tw_status twi_assembler(tw_context *context, int64_t nodes, twi_edges edges,
                                tw_graph **graph);
twi_assembler twi_assemble_on_cpu, twi_assemble_on_gpu;

/* Fills a graph that has room for its indptr with the non-zeros of a matrix with blocks of 1. */
tw_status twi_keep_non_zeros_on_gpu(tw_context *context, tw_bsr csr, tw_graph *graph);

/* Passes over arrays of the context's device. Those with an answer for the host wait for it. */
typedef struct twi_graph_kernels {
    tw_status (*inspect)(tw_context *context, tw_csr arrays, twi_flaw *worst);
    tw_status (*find_largest)(tw_context *context, const uint32_t *values, int64_t count,
                              int64_t *largest);
    tw_status (*list_tails)(tw_context *context, tw_csr arrays, int32_t *tails);
    twi_assembler *assemble;

    /* Writes whether each two nodes have one label. */
    tw_status (*mark_same_component)(tw_context *context, const int32_t *labels, twi_dense dense);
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

/* Destroys a graph, whose memory goes back as with twi_free_async. */
void twi_graph_release(tw_context *context, tw_graph *graph);

/* Ends a public call: gives the caller `made` on the context's device, or destroys it. */
tw_status twi_graph_deliver(tw_context *context, tw_status status, tw_graph *made,
                            tw_graph **result);

#ifdef __cplusplus
}
#endif

#endif
