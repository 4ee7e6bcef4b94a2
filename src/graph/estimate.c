/* Estimates, from a few samples of a graph on the host, how much work a GPU would take off it. */
#include "core/internal.h"
#include "graph/closure.h"
#include "graph/components.h"

/* One thread's seconds: in finding and ordering components, for a node and for an edge; for an edge
 * in a tile; and for an edge that a search follows. */
static const double NODE_SECONDS = 5e-8, EDGE_SECONDS = 4e-9, TILE_SECONDS = 1e-9,
                    SEARCH_SECONDS = 4e-9;

enum {
    DEEP_LEVELS = 64,         /* more than a GPU colours */
    MOST_BYPASSED_DEGREE = 4, /* beyond which a bypass adds too many edges */
    DEPTH_SAMPLES = 8,
    DEPTH_SHARE = 256, /* of the graph, that each of those may search */
    COLUMN_SAMPLES = 1024
};

/* A node's only successor but itself, or -1. */
static int64_t sole_successor(tw_csr graph, int64_t node) {
    int64_t sole = -1;
    for (int64_t edge = graph.indptr[node]; edge < graph.indptr[node + 1]; ++edge) {
        if (graph.indices[edge] != node && sole >= 0)
            return -1;
        sole = graph.indices[edge] != node ? graph.indices[edge] : sole;
    }
    return sole;
}

static bool starts_long_chain(tw_csr graph, int64_t node) {
    for (int step = 0; step < TWI_SMALLEST_SHARER && node >= 0; ++step)
        node = sole_successor(graph, node);
    return node >= 0;
}

/* Whether a search finds a large component around the node, with edges that all lead both ways. */
static bool is_in_undirected_part(tw_csr graph, int32_t node) {
    int32_t found[TWI_SMALLEST_SHARER] = {node};
    for (int next = 0, count = 1; next < count; ++next)
        for (int64_t edge = graph.indptr[found[next]]; edge < graph.indptr[found[next] + 1];
             ++edge) {
            int place = 0;
            for (found[count] = graph.indices[edge]; found[place] != found[count];)
                ++place;
            if (place < count)
                continue;
            if (!twi_has_edge(graph, found[count], found[next]))
                return false;
            if (++count == TWI_SMALLEST_SHARER)
                return true;
        }
    return false;
}

/* The part of the work on components that a GPU is sure to do itself. Of a deep directed graph it
 * may hand back the components if the nodes have many edges, and their order, about half, if the
 * levels are very narrow. The components of a graph in topological order are no work. */
static double share_of_components(const twi_search *search, bool orders) {
    const tw_csr graph = search->graph->arrays;
    const int narrowest = twi_narrow_level(graph) / TWI_LEVELS_PER_ROUND;
    int deep = 0, narrow = 0;
    for (int sample = 0; sample < DEPTH_SAMPLES; ++sample) {
        const int64_t node = twi_sampled_node(graph, sample);
        if (is_in_undirected_part(graph, (int32_t)node))
            continue;
        const twi_extent found =
            twi_search_extent(search, node, (graph.nodes + graph.edges) / DEPTH_SHARE);
        deep += found.levels > DEEP_LEVELS;
        narrow += found.levels > DEEP_LEVELS && found.nodes < found.levels * narrowest;
    }
    const bool keeps_order = orders && 2 * narrow <= DEPTH_SAMPLES;
    if (twi_is_ordered(graph))
        return keeps_order ? 0.5 : 0;
    if (2 * deep > DEPTH_SAMPLES && graph.edges > MOST_BYPASSED_DEGREE * graph.nodes)
        return 0;
    return orders && !keeps_order ? 0.5 : 1;
}

/* The part of the sources that need a column of their own. With any steps, those of a large
 * component share one, and a count takes chains on the host. */
static double share_of_columns(tw_csr graph, bool is_bounded, bool only_counts) {
    int own = 0;
    for (int sample = 0; sample < COLUMN_SAMPLES; ++sample) {
        const int64_t node = twi_sampled_node(graph, sample);
        const bool shares = !is_bounded && (is_in_undirected_part(graph, (int32_t)node) ||
                                            (only_counts && starts_long_chain(graph, node)));
        own += graph.indptr[node] < graph.indptr[node + 1] && !shares;
    }
    return (double)own / COLUMN_SAMPLES;
}

static double component_seconds(tw_csr graph) {
    return NODE_SECONDS * (double)graph.nodes + EDGE_SECONDS * (double)graph.edges;
}

static double tile_seconds(tw_csr graph) {
    return TILE_SECONDS * (double)graph.nodes / TWI_TILE_COLUMNS * (double)graph.edges;
}

static double saved_seconds(const tw_context *host, const twi_search *search, twi_graph_work work) {
    const tw_csr graph = search->graph->arrays;
    if (work.result < TWI_PAIR_COUNT)
        return component_seconds(graph) *
               share_of_components(search, work.result == TWI_CONDENSATION);

    /* A GPU's context leaves fewer graphs to the search than the CPU's does. */
    const int64_t most = work.path == TW_PATH_AUTO ? twi_most_search_work(graph, false) : 0;
    if (most > 0) {
        const twi_sample sample = twi_sample_search(search, most);
        if (sample.work <= (double)twi_most_sampled_work_on_gpu(host, graph, sample))
            return 0;
        if (sample.work <= (double)most)
            return SEARCH_SECONDS * sample.work * (double)graph.nodes;
    }
    const bool is_bounded = search->steps != TW_ANY_STEPS;
    return component_seconds(graph) * (is_bounded ? 1 : share_of_components(search, true)) +
           tile_seconds(graph) * share_of_columns(graph, is_bounded, work.result == TWI_PAIR_COUNT);
}

tw_status tw_internal_gpu_saves(tw_context *host, const tw_graph *graph, twi_graph_work work,
                                double seconds, bool *saves) {
    const tw_csr arrays = graph->arrays;
    const bool finds_pairs = work.result >= TWI_PAIR_COUNT;
    *saves = false;
    if (component_seconds(arrays) + finds_pairs * tile_seconds(arrays) <= seconds)
        return TW_OK;
    tw_graph borrowed = *graph;
    twi_search search = {.graph = &borrowed,
                         .steps =
                             finds_pairs && work.steps < arrays.nodes ? work.steps : TW_ANY_STEPS,
                         .threads = 1};
    const tw_status status = twi_hold_search_scratch(host, &search);
    *saves = status == TW_OK && saved_seconds(host, &search, work) > seconds;
    twi_release(host, &search.held);
    return status;
}
