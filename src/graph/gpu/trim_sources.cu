// A node that no cycle leads to is a component. Kahn's method finds those however deep they lie, so
// it takes the whole of an acyclic graph, unless its levels are very narrow.
#include "graph/components.h"
#include "graph/gpu/levels.cuh"

namespace {

struct Job {
    tw_csr graph;
    const int *live;
    int count, narrow_level;
    int *labels, *waiting, *queue;
    twi_level_counters *counters;
    int64_t *left;
};

__global__ void __launch_bounds__(THREADS, 2) trim_sources(const __grid_constant__ Job job) {
    __shared__ AppendBuffer<int> buffer;
    Kahn kahn = {{job.graph, job.counters, buffer, job.narrow_level}, job.waiting};
    buffer.open();
    for (int64_t node = grid_thread(); node < job.graph.nodes; node += grid_threads())
        job.waiting[node] = 1; // so a node that has its label is never reached
    kahn.end_round();
    for (int64_t at = grid_thread(); at < job.count; at += grid_threads()) {
        const int node = job.live[at];
        job.waiting[node] = 0;
        job.labels[node] = node;
    }
    kahn.end_round();

    for_each_index(job.count, [&](int at) {
        kahn.for_successors(at < 0 ? -1 : job.live[at],
                            [&](int, int head) { atomicAdd(job.waiting + head, 1); });
    });
    kahn.end_round();

    const auto list = [&](bool waits) {
        return kahn.round(job.live, job.count, job.queue, [&](int node) {
            if (node >= 0 && (__ldcg(job.waiting + node) > 0) == waits)
                kahn.push(job.queue, node);
        });
    };
    kahn.visit_levels(job.queue, list(false), [](int) {});
    const int left = list(true);
    if (grid_thread() == 0)
        *job.left = left;
}

} // namespace

tw_status twi_trim_sources(tw_context *context, tw_csr graph, const int32_t *nodes, int64_t *count,
                           int32_t *labels, int32_t *left, int32_t *waiting,
                           twi_level_counters *counters) {
    int64_t *mailbox;
    TWI_TRY(twi_cuda_mailbox(context, &mailbox));
    TWI_TRY(twi_zero(context, counters, sizeof *counters));
    TWI_TRY(launch_rounds(context, trim_sources, graph,
                          Job{graph, nodes, int(*count), twi_narrow_level(graph), labels, waiting,
                              left, counters, mailbox}));
    TWI_TRY(twi_cuda_synchronize(context));
    *count = *mailbox;
    return TW_OK;
}
