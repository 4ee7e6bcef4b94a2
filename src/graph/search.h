/* The closure of a large graph whose nodes each reach little. Rows of bits would take time in the
 * square of the nodes, so the host searches from each source instead, when it is asked about.
 * A GPU counts for the sources that reach least. */
#ifndef TW_GRAPH_SEARCH_H
#define TW_GRAPH_SEARCH_H

#include "graph/graph.h"
#include "graph/reach.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct twi_search {
    tw_graph *graph; /* on the host */
    int64_t steps;
    bool reflexive;
    int64_t *starts; /* the pairs before each source's */
    int threads;
    uint64_t *scratch; /* each thread's marks and queue */

    int32_t *from, *to; /* the pairs of the sources from `first` up to `end`, in order */
    int64_t first, end;
    twi_allocations held;
} twi_search;

/* Counts every source's pairs, unless that is not worth it; then `starts` stays NULL. The steps and
 * `reflexive` are set already. Release it either way. */
tw_status twi_try_search(tw_context *context, const tw_graph *graph, twi_search *search);
void twi_release_search(twi_search *search);

/* Writes each source's number of pairs to the host, or TWI_UNCOUNTED where its search is too long,
 * and waits. */
enum { TWI_UNCOUNTED = -1 };
tw_status twi_count_reached_on_gpu(tw_context *context, tw_csr graph, const twi_search *search,
                                   int64_t *counts);

/* The most edges that a source may follow on average for the search to be taken, or 0. */
int64_t twi_most_search_work(tw_csr graph, bool on_gpu);

/* Gives a search that has its graph and threads their scratch, ready for the first thread. */
tw_status twi_hold_search_scratch(tw_context *context, twi_search *search);

/* The samples are scattered, and do not start at node 0, which is often a root. */
static inline int64_t twi_sampled_node(tw_csr graph, int64_t sample) {
    return (sample + 1) * 2654435761 % graph.nodes;
}

/* The edges that sampled sources follow on average, and their levels. It stops once the former are
 * beyond `most`. */
typedef struct twi_sample {
    double work, levels;
} twi_sample;
twi_sample twi_sample_search(const twi_search *search, int64_t most);

/* What twi_most_search_work becomes on a GPU once there is a sample. */
int64_t twi_most_sampled_work_on_gpu(const tw_context *context, tw_csr graph, twi_sample sample);

/* How far a search from one source gets, until it has followed more than `most` edges. */
typedef struct twi_extent {
    int64_t nodes, levels;
} twi_extent;
twi_extent twi_search_extent(const twi_search *search, int64_t source, int64_t most);

/* As the public calls, with arrays on the context's device that have been checked. */
tw_status twi_search_pairs(tw_context *context, twi_search *search, int64_t skipped, int64_t count,
                           int32_t *from, int32_t *to);
tw_status twi_search_answers(tw_context *context, const twi_search *search, twi_allocations *held,
                             twi_queries queries);
tw_status twi_search_rows(tw_context *context, const twi_search *search, int64_t first,
                          tw_bits rows);

#ifdef __cplusplus
}
#endif

#endif
