/* The graph of the components. The device finds the labels and the edges between them, which is all
 * the work that grows with the edges inside components. The host then puts them in order. */
#include <string.h>

#include "graph/graph.h"

tw_status twi_find_crossings(tw_context *context, const tw_graph *graph, twi_condensation *found) {
    const tw_csr arrays = graph->arrays;
    found->nodes = arrays.nodes;
    TWI_TRY(TWI_HOLD(context, &found->held, context->device, arrays.nodes, found->components));
    TWI_TRY(
        TWI_HOLD(context, &found->scratch, context->device, arrays.edges, found->crossings.tails));
    TWI_TRY(
        TWI_HOLD(context, &found->scratch, context->device, arrays.edges, found->crossings.heads));
    TWI_TRY(tw_strong_components(context, graph, found->components));
    return twi_graph_kernels_of(context)->find_crossings(context, arrays, found->components,
                                                         &found->crossings);
}

/* Turns labels into numbers in the same order. Returns how many there are. */
static int32_t number_labels(int32_t *labels, int64_t nodes) {
    int32_t count = 0;
    for (int64_t node = 0; node < nodes; ++node) {
        const int32_t label = labels[node];
        labels[node] = count;
        labels[node] = labels[label];
        count += label == node;
    }
    return count;
}

static void rename_all(int32_t *values, int64_t count, const int32_t *names) {
    for (int64_t at = 0; at < count; ++at)
        values[at] = names[values[at]];
}

/* Kahn's method: a level is the nodes whose last edge in came from the level before. `waiting`
 * ends as each node's level. */
static int64_t find_levels(tw_csr graph, int32_t *waiting, int32_t *queue, int32_t *starts) {
    memset(waiting, 0, (size_t)graph.nodes * sizeof *waiting);
    for (int32_t node = 0; node < graph.nodes; ++node)
        for (int64_t edge = graph.indptr[node]; edge < graph.indptr[node + 1]; ++edge)
            waiting[graph.indices[edge]] += graph.indices[edge] != node;
    int32_t end = 0, levels = 0;
    for (int32_t node = 0; node < graph.nodes; ++node) {
        queue[end] = node;
        end += waiting[node] == 0;
    }
    for (int32_t at = starts[0] = 0; at < end; ++levels)
        for (starts[levels + 1] = end; at < starts[levels + 1]; ++at) {
            const int32_t node = queue[at];
            for (int64_t edge = graph.indptr[node]; edge < graph.indptr[node + 1]; ++edge) {
                queue[end] = graph.indices[edge];
                end += --waiting[graph.indices[edge]] == 0;
            }
            waiting[node] = levels;
        }
    return levels;
}

/* Gives each node of an acyclic graph, but for its loops, its place in the order. */
static tw_status find_places(tw_context *context, twi_condensation *found, int32_t **places) {
    const tw_csr graph = found->graph->arrays;
    int32_t *scratch;
    TWI_TRY(TWI_HOLD(context, &found->scratch, TW_CPU, graph.nodes, *places));
    TWI_TRY(TWI_HOLD(context, &found->scratch, TW_CPU, graph.nodes + 1, scratch));
    TWI_TRY(TWI_HOLD(context, &found->held, TW_CPU, graph.nodes + 1, found->level_starts));
    found->levels = find_levels(graph, *places, scratch, found->level_starts);
    memcpy(scratch, found->level_starts, (size_t)found->levels * sizeof *scratch);
    for (int64_t node = 0; node < graph.nodes; ++node)
        (*places)[node] = scratch[(*places)[node]]++;
    return TW_OK;
}

static tw_status renumber_edges(tw_context *context, bool keeps_loops, const int32_t *places,
                                twi_condensation *found) {
    const tw_csr old = found->graph->arrays;
    twi_edges edges = {0};
    TWI_TRY(TWI_HOLD(context, &found->scratch, TW_CPU, old.edges + old.nodes, edges.tails));
    TWI_TRY(TWI_HOLD(context, &found->scratch, TW_CPU, old.edges + old.nodes, edges.heads));
    for (int32_t node = 0; node < old.nodes; ++node) {
        for (int64_t edge = old.indptr[node]; edge < old.indptr[node + 1]; ++edge) {
            edges.tails[edges.count] = places[node];
            edges.heads[edges.count] = places[old.indices[edge]];
            edges.count += keeps_loops || old.indices[edge] != node;
        }
        edges.tails[edges.count] = edges.heads[edges.count] = node;
        edges.count += keeps_loops && found->sizes[node] > 1;
    }
    tw_graph_destroy(found->graph);
    found->graph = NULL;
    return twi_graph_assemble(context, old.nodes, edges, &found->graph);
}

tw_status twi_order_components(tw_context *context, bool keeps_loops, twi_condensation *found) {
    twi_edges edges = found->crossings;
    int32_t *places;
    TWI_TRY(TWI_FETCH(context, &found->held, found->nodes, found->components));
    TWI_TRY(TWI_FETCH(context, &found->scratch, edges.count, edges.tails));
    TWI_TRY(TWI_FETCH(context, &found->scratch, edges.count, edges.heads));
    const int32_t count = number_labels(found->components, found->nodes);
    rename_all(edges.tails, edges.count, found->components);
    rename_all(edges.heads, edges.count, found->components);
    TWI_TRY(twi_graph_assemble(context, count, edges, &found->graph));
    TWI_TRY(find_places(context, found, &places));
    rename_all(found->components, found->nodes, places);
    TWI_TRY(TWI_HOLD(context, &found->held, TW_CPU, count, found->sizes));
    memset(found->sizes, 0, (size_t)count * sizeof *found->sizes);
    for (int64_t node = 0; node < found->nodes; ++node)
        ++found->sizes[found->components[node]];
    TWI_TRY(renumber_edges(context, keeps_loops, places, found));
    twi_release(&found->scratch);
    return TW_OK;
}

static tw_status condense(tw_context *context, const tw_graph *graph, int32_t *components,
                          twi_condensation *found) {
    const int64_t count = components ? graph->arrays.nodes : 0;
    TWI_TRY(twi_check_array(context, components, count, sizeof *components, "components"));
    TWI_TRY(twi_find_crossings(context, graph, found));
    TWI_TRY(twi_order_components(context, false, found));
    TWI_TRY(tw_copy(context, components, found->components, (size_t)count * sizeof *components));
    return tw_context_synchronize(context);
}

tw_status tw_condensation(tw_context *context, const tw_graph *graph, int32_t *components,
                          tw_graph **condensed) {
    TWI_TRY(twi_check_graph_result(context, condensed));
    TWI_TRY(twi_check_graph(context, graph));
    twi_condensation found = {0};
    const tw_status status = condense(context, graph, components, &found);
    twi_release_condensation(&found);
    return twi_graph_deliver(context, status, found.graph, condensed);
}
