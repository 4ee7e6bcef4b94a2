/* Creates and destroys a closure: the rule that picks its path, and the rows of its bit matrix. */
#include "graph/closure.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cpu/processor.h"
#include "cpu/variants.h"

static const int64_t CPU_BUDGET = INT64_C(1) << 30, GPU_BUDGET = INT64_C(4) << 30;

/* A row range has at least a tile of sources, and beyond that takes a part of the budget. */
enum { ROW_RANGE_SHARE = 8, MOST_ROW_RANGE_BYTES = 64 << 20 };

TWI_DECLARE_ISA_VARIANTS(extern const twi_reach_kernels, TWI_CPU_REACH);

const twi_reach_kernels *twi_reach_kernels_of(const tw_context *context) {
#ifdef TW_WITH_CUDA
    if (twi_on_gpu(context))
        return &TWI_GPU_REACH;
#endif
    static const twi_reach_kernels *const KERNELS[] = TWI_ISA_TABLE(TWI_CPU_REACH);
    return KERNELS[context->isa];
}

/* About how long it takes to follow the edges: once for each tile, and for bounded steps as often
 * as a shallow graph needs. Otherwise they are those between components, which are sorted first. */
static double edge_seconds(const tw_context *context, const twi_reach *reach, int64_t edges) {
    const bool is_bounded = reach->steps != TW_ANY_STEPS;
    const int64_t tiles = twi_divide_up(reach->nodes, TWI_TILE_COLUMNS),
                  workers = twi_on_gpu(context) ? 2 * context->gpu.multiprocessors
                                                : twi_thread_limit(context);
    const double passes = is_bounded ? (double)twi_min(reach->steps - 1, 4) : 1;
    return (double)edges * (passes * (double)twi_divide_up(tiles, workers) * 3e-9 +
                            (is_bounded || twi_on_gpu(context) ? 0 : 2e-8));
}

static tw_status give_each_node_a_row(tw_context *context, tw_closure *closure) {
    twi_reach *host = &closure->host;
    TWI_TRY(TWI_ALLOCATE(context, &closure->held, TW_CPU, host->nodes, host->row_of));
    TWI_TRY(TWI_ALLOCATE(context, &closure->held, TW_CPU, host->nodes, host->sizes));
    for (int32_t node = 0; node < host->nodes; ++node) {
        host->row_of[node] = node;
        host->sizes[node] = 1;
    }
    closure->reach.row_of = host->row_of;
    closure->reach.sizes = host->sizes;
    TWI_TRY(TWI_TO_DEVICE(context, &closure->held, host->nodes, closure->reach.row_of));
    return TWI_TO_DEVICE(context, &closure->held, host->nodes, closure->reach.sizes);
}

static tw_status plan_on_components(tw_context *context, tw_closure *closure) {
    twi_condensation *condensed = &closure->condensed;
    twi_reach *reach = &closure->reach, *host = &closure->host;
    TWI_TRY(twi_order_components(context, condensed));
    const tw_csr rows = condensed->graph->arrays;
    TWI_TRY(TWI_ALLOCATE(context, &closure->held, context->device, rows.nodes, reach->sizes));
    TWI_TRY(twi_count_sizes(context, condensed, reach->sizes));
    reach->row_of = host->row_of = condensed->components;
    host->sizes = reach->sizes;
    if (twi_on_gpu(context)) {
        TWI_TRY(TWI_ALLOCATE(context, &closure->held, context->device, rows.edges, reach->tails));
        TWI_TRY(twi_graph_kernels_of(context)->list_tails(context, rows, reach->tails));
    }
    TWI_TRY(TWI_TO_HOST(context, &closure->held, reach->nodes, host->row_of));
    return TWI_TO_HOST(context, &closure->held, rows.nodes, host->sizes);
}

static tw_status plan_rows(tw_context *context, const tw_graph *graph, tw_closure *closure) {
    TWI_TRY(closure->reach.steps == TW_ANY_STEPS
                ? plan_on_components(context, closure)
                : twi_graph_copy(context, graph, context->device, &closure->condensed.graph));
    tw_csr *rows = &closure->host.rows;
    closure->reach.rows = *rows = closure->condensed.graph->arrays;
    return TWI_TO_HOST(context, &closure->held, rows->nodes + 1, rows->indptr);
}

static tw_status choose_path(tw_context *context, const tw_graph *graph, tw_sparse_path asked,
                             int64_t budget, tw_closure *closure) {
    const twi_reach *reach = &closure->reach;
    int64_t edges = graph->arrays.edges;
    if (reach->steps == TW_ANY_STEPS && asked != TW_PATH_DENSE) {
        TWI_TRY(twi_find_crossings(context, graph, true, &closure->condensed));
        edges = closure->condensed.crossings.count;
    }
    const bool pays = twi_powers_bytes(reach->nodes) <= budget &&
                      twi_powers_seconds(context, reach->nodes, reach->steps) <
                          edge_seconds(context, reach, edges);
    closure->is_dense =
        reach->steps != 0 && (asked == TW_PATH_DENSE || (asked == TW_PATH_AUTO && pays));
    return TW_OK;
}

static tw_status build(tw_context *context, const tw_graph *graph, tw_closure_options options,
                       tw_closure *closure) {
    const int64_t nodes = graph->arrays.nodes, row_bytes = 8 * twi_words_for(nodes) + 1;
    const int64_t usual = twi_on_gpu(context) ? GPU_BUDGET : CPU_BUDGET,
                  asked =
                      options.memory_bytes > INT64_MAX ? INT64_MAX : (int64_t)options.memory_bytes,
                  budget = asked ? asked : usual;
    const int64_t range_rows =
        twi_min(twi_max(twi_min(budget / ROW_RANGE_SHARE, MOST_ROW_RANGE_BYTES) / row_bytes,
                        TWI_TILE_COLUMNS),
                nodes);
    closure->row_range.room = tw_bit_rows(NULL, range_rows, nodes);
    closure->search =
        (twi_search){.steps = closure->reach.steps, .reflexive = closure->reach.reflexive};
    if (options.path == TW_PATH_AUTO)
        TWI_TRY(twi_try_search(context, graph, &closure->search));
    if (closure->search.starts)
        return TW_OK;
    twi_release_search(&closure->search);
    TWI_TRY(choose_path(context, graph, options.path, budget, closure));
    if (closure->is_dense)
        twi_release_condensation(context, &closure->condensed);
    if (closure->is_dense || closure->reach.steps != TW_ANY_STEPS)
        TWI_TRY(give_each_node_a_row(context, closure));
    if (closure->is_dense)
        return twi_close_by_powers(context, graph->arrays, closure);
    TWI_TRY(plan_rows(context, graph, closure));
    int64_t stage_bytes = 0;
    if (twi_on_gpu(context) && closure->reach.steps == TW_ANY_STEPS)
        TWI_TRY(twi_plan_stages(context, closure, &stage_bytes));
    return twi_plan_source_ranges(context, closure, budget - range_rows * row_bytes - stage_bytes);
}

static tw_status check_request(tw_context *context, int64_t steps,
                               const tw_closure_options *options) {
    if (steps < 0 && steps != TW_ANY_STEPS)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "steps must be TW_ANY_STEPS or at least 0, not %" PRId64, steps);
    if (options && options->size < sizeof *options)
        return twi_fail(context, TW_ERROR_ARGUMENT, "options.size must be sizeof(options)");
    if (options && (unsigned)options->path > TW_PATH_DENSE)
        return twi_fail(context, TW_ERROR_ARGUMENT, "the path %d is unknown", (int)options->path);
    return TW_OK;
}

tw_status tw_closure_create(tw_context *context, const tw_graph *graph, int64_t steps,
                            const tw_closure_options *options, tw_closure **closure) {
    if (closure)
        *closure = NULL;
    TWI_TRY(twi_check_graph(context, graph));
    if (!closure)
        return twi_fail(context, TW_ERROR_ARGUMENT, "the result's pointer is NULL");
    TWI_TRY(check_request(context, steps, options));
    tw_closure *made = calloc(1, sizeof *made);
    if (!made)
        return twi_fail(context, TW_ERROR_MEMORY, "cannot allocate a closure");
    const int64_t nodes = graph->arrays.nodes;
    made->device = context->device;
    made->reach = made->host = (twi_reach){.nodes = nodes,
                                           .steps = steps >= nodes ? TW_ANY_STEPS : steps,
                                           .reflexive = options && options->reflexive};
    tw_status status = build(context, graph, options ? *options : (tw_closure_options){0}, made);
    status = twi_finish(context, status, &made->condensed.scratch);
    twi_note_kernel(context, "graph",
                    made->search.starts ? "search"
                    : made->is_dense    ? "powers"
                                        : "reach");
    if (status == TW_OK)
        *closure = made;
    else
        tw_closure_destroy(made);
    return status;
}

void tw_closure_destroy(tw_closure *closure) {
    if (closure) {
        twi_release(NULL, &closure->held);
        twi_release_search(&closure->search);
        twi_release_condensation(NULL, &closure->condensed);
        tw_graph_destroy(closure->condensed.graph);
    }
    free(closure);
}
