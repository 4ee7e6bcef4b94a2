// The steps of a condensation on a GPU.
#include "cuda/scan.h"
#include "graph/components.h"
#include "graph/condense.h"
#include "graph/gpu/levels.cuh"

namespace {

struct Crossing {
    tw_csr graph;
    const int32_t *labels;
    bool keeps_loops;
    twi_edges found;
    unsigned *length;
};

__global__ void __launch_bounds__(THREADS) list_crossings(Crossing job) {
    __shared__ AppendBuffer<int2> buffer;
    __shared__ int tails[THREADS]; // the label of each thread's node
    const auto write = [&](unsigned at, int2 edge) {
        job.found.tails[at] = edge.x;
        job.found.heads[at] = edge.y;
    };
    buffer.open();
    for_each_index(int(job.graph.nodes), [&](int node) {
        tails[threadIdx.x] = node < 0 ? 0 : job.labels[node];
        share_edges(
            job.graph, node < 0 ? EdgeRun() : EdgeRun::of(job.graph, node),
            [&](int head) { return job.labels[head]; },
            [&](int owner, int head, int label) {
                if (twi_is_crossing(tails[owner], head, label, job.keeps_loops))
                    buffer.push({tails[owner], label}, job.length, write);
            });
        buffer.flush(job.length, write);
    });
}

tw_status find_crossings(tw_context *context, tw_csr graph, const int32_t *labels, bool keeps_loops,
                         twi_edges *crossings) {
    return add_up(context, 0, &crossings->count, [&](void *sum, char *) {
        return launch(
            context, list_crossings, grid_for(context, graph.nodes), THREADS, 0,
            Crossing{graph, labels, keeps_loops, *crossings, static_cast<unsigned *>(sum)});
    });
}

struct MarkLeast {
    const int32_t *labels;
    int64_t *marks;

    TWI_DEVICE void operator()(int64_t node) const { marks[node] = labels[node] == node; }
};

template <typename Name> struct Rename {
    int32_t *values;
    const Name *names;

    TWI_DEVICE void operator()(int64_t at) const { values[at] = int32_t(names[values[at]]); }
};

tw_status number_labels(tw_context *context, int32_t *labels, int64_t nodes, int64_t *count) {
    return add_up(context, 8 * (nodes + 1 + TWI_SCAN_SCRATCH), count,
                  [&](void *sum, char *scratch) {
                      int64_t *numbers = reinterpret_cast<int64_t *>(scratch);
                      TWI_TRY(for_each_item(context, nodes, MarkLeast{labels, numbers}));
                      TWI_TRY(twi_cuda_scan(context, numbers, nodes, numbers + nodes + 1,
                                            static_cast<int64_t *>(sum)));
                      return for_each_item(context, nodes, Rename<int64_t>{labels, numbers});
                  });
}

tw_status rename(tw_context *context, int32_t *values, int64_t count, const int32_t *names) {
    return for_each_item(context, count, Rename<int32_t>{values, names});
}

// A warp's nodes of one component, often the giant one, are added at once.
struct CountSizes {
    const int32_t *components;
    int32_t *sizes;

    TWI_DEVICE void operator()(int64_t node) const {
        const unsigned peers = __match_any_sync(__activemask(), components[node]);
        if (!(peers & lanes_before(int(threadIdx.x))))
            atomicAdd(sizes + components[node], __popc(peers));
    }
};

tw_status count_sizes(tw_context *context, const int32_t *components, int64_t nodes,
                      int32_t *sizes) {
    return for_each_item(context, nodes, CountSizes{components, sizes});
}

struct Leveling {
    tw_csr graph;
    int narrow_level;
    int *levels, *queue, *waiting; // the last starts as zeros
    twi_level_counters *counters;
    int64_t *count; // of the levels, or -1 if there are too many
};

__global__ void __launch_bounds__(THREADS, 2) find_levels(const __grid_constant__ Leveling job) {
    __shared__ AppendBuffer<int> buffer;
    Kahn kahn = {{job.graph, job.counters, buffer, job.narrow_level}, job.waiting};
    buffer.open();
    for_each_index(int(job.graph.nodes), [&](int node) {
        kahn.for_successors(node, [&](int, int head) { atomicAdd(job.waiting + head, 1); });
    });
    kahn.end_round();
    for_each_index(int(job.graph.nodes), [&](int node) {
        if (node >= 0 && job.waiting[node] == 0) {
            job.levels[node] = 0;
            kahn.push(job.queue, node);
        }
        kahn.flush(job.queue);
    });
    const bool is_done = kahn.visit_levels(job.queue, kahn.end_round(),
                                           [&](int node) { job.levels[node] = kahn.depth; });
    if (grid_thread() == 0)
        *job.count = is_done ? kahn.depth : -1;
}

struct CountUp {
    int32_t *values;

    TWI_DEVICE void operator()(int64_t at) const { values[at] = int32_t(at); }
};

struct Invert {
    const int32_t *order;
    int32_t *places;

    TWI_DEVICE void operator()(int64_t at) const { places[order[at]] = int32_t(at); }
};

// `places` holds the levels. A graph from each level to its nodes has them in order.
tw_status sort_by_level(tw_context *context, twi_allocations *held, int64_t nodes,
                        twi_order *order) {
    twi_edges members = {order->places, nullptr, nodes};
    tw_graph *sorted = nullptr;
    TWI_TRY(TWI_ALLOCATE(context, held, context->device, nodes, members.heads));
    TWI_TRY(for_each_item(context, nodes, CountUp{members.heads}));
    tw_status status = twi_assemble_on_gpu(context, nodes, members, &sorted);
    if (status == TW_OK)
        status =
            tw_copy(context, order->level_starts, sorted->arrays.indptr, 8 * (order->levels + 1));
    if (status == TW_OK)
        status = for_each_item(context, nodes, Invert{sorted->arrays.indices, order->places});
    twi_graph_release(context, sorted);
    return status;
}

tw_status order_on_host(tw_context *context, twi_allocations *held, tw_csr graph,
                        twi_order *order) {
    twi_order host = {};
    TWI_TRY(TWI_TO_HOST(context, held, graph.nodes + 1, graph.indptr));
    TWI_TRY(TWI_TO_HOST(context, held, graph.edges, graph.indices));
    TWI_TRY(TWI_ALLOCATE(context, held, TW_CPU, graph.nodes, host.places));
    TWI_TRY(TWI_ALLOCATE(context, held, TW_CPU, graph.nodes + 1, host.level_starts));
    TWI_TRY(TWI_CPU_ORDER.find_order(context, held, graph, &host));
    order->levels = host.levels;
    TWI_TRY(tw_copy(context, order->places, host.places, 4 * graph.nodes));
    TWI_TRY(tw_copy(context, order->level_starts, host.level_starts, 8 * (host.levels + 1)));
    return tw_context_synchronize(context);
}

tw_status find_order(tw_context *context, twi_allocations *held, tw_csr graph, twi_order *order) {
    constexpr int64_t COUNTER_BYTES = sizeof(twi_level_counters);
    const int64_t n = graph.nodes;
    order->levels = -1;
    if (n > 0)
        TWI_TRY(
            add_up(context, 8 * n + COUNTER_BYTES, &order->levels, [&](void *sum, char *scratch) {
                int *queue = reinterpret_cast<int *>(scratch);
                TWI_TRY(twi_zero(context, queue + n, 4 * n + COUNTER_BYTES));
                return launch_rounds(context, find_levels, graph,
                                     Leveling{graph, twi_narrow_level(graph), order->places, queue,
                                              queue + n,
                                              reinterpret_cast<twi_level_counters *>(queue + 2 * n),
                                              static_cast<int64_t *>(sum)});
            }));
    return order->levels < 0 ? order_on_host(context, held, graph, order)
                             : sort_by_level(context, held, n, order);
}

} // namespace

const twi_order_kernels TWI_GPU_ORDER = {find_crossings, number_labels, rename, count_sizes,
                                         find_order};
