// Counts what each source reaches, where that is little. A warp owns a source and searches breadth
// first, a lane to a node, with the nodes reached in a queue and a hash table in shared memory.
// Instruction issue bounds the speed.
#include "graph/gpu/edges.cuh"
#include "graph/search.h"

namespace {

constexpr int WARPS = 4, MOST_REACHED = 512, MOST_EDGES = 4096, SLOT_BITS = 10,
              SLOTS = 1 << SLOT_BITS, EMPTY = -1;

struct Job {
    tw_csr graph;
    int64_t steps;
    bool reflexive;
    int64_t *counts;
};

struct Visit {
    const tw_csr &graph;
    int *slots, *queue;
    int count = 0, edges = 0;

    TWI_DEVICE bool is_small() const { return count <= MOST_REACHED && edges <= MOST_EDGES; }

    // Each lane gives a node or EMPTY.
    TWI_DEVICE void add(int node) {
        int held = node;
        if (node != EMPTY)
            for (unsigned slot = fibonacci_hash(node) >> (32 - SLOT_BITS);
                 (held = atomicCAS(slots + slot, EMPTY, node)) != EMPTY && held != node;)
                slot = (slot + 1) % SLOTS;
        const unsigned fresh = __ballot_sync(ALL_LANES, held != node);
        if (held != node)
            queue[count + __popc(fresh & lanes_before(int(threadIdx.x)))] = node;
        count += __popc(fresh);
    }

    TWI_DEVICE void follow(int tail) {
        const EdgeRun run = tail == EMPTY ? EdgeRun() : EdgeRun::of(graph, tail);
        const unsigned longest = __reduce_max_sync(ALL_LANES, run.count);
        edges += int(__reduce_add_sync(ALL_LANES, min(run.count, unsigned(MOST_EDGES + 1))));
        for (unsigned edge = 0; edge < longest && is_small(); ++edge)
            add(edge < run.count ? __ldg(graph.indices + (run.first + edge)) : EMPTY);
        __syncwarp();
    }
};

__global__ void __launch_bounds__(WARPS *WARP) count_reached(const __grid_constant__ Job job) {
    __shared__ int4 slots[WARPS][SLOTS / 4];
    __shared__ int queues[WARPS][MOST_REACHED + WARP];
    const int warp = warp_index(), lane = int(threadIdx.x % WARP);
    for (int64_t source = grid_thread() / WARP; source < job.graph.nodes;
         source += grid_threads() / WARP) {
        for (int at = lane; at < SLOTS / 4; at += WARP)
            slots[warp][at] = {EMPTY, EMPTY, EMPTY, EMPTY};
        __syncwarp();
        Visit visit = {job.graph, &slots[warp][0].x, queues[warp]};
        const int own = lane == 0 ? int(source) : EMPTY;
        if (job.steps != 0)
            visit.follow(own);
        for (int next = 0, steps = 1; next < visit.count && steps != job.steps && visit.is_small();
             ++steps)
            for (const int end = visit.count; next < end; next = min(next + WARP, end))
                visit.follow(next + lane < end ? visit.queue[next + lane] : EMPTY);
        const bool is_whole = visit.is_small();
        if (is_whole && job.reflexive)
            visit.add(own);
        if (lane == 0)
            job.counts[source] = is_whole ? visit.count : TWI_UNCOUNTED;
        __syncwarp();
    }
}

} // namespace

tw_status twi_count_reached_on_gpu(tw_context *context, tw_csr graph, const twi_search *search,
                                   int64_t *counts) {
    constexpr int SOURCES_PER_WARP = 8;
    const size_t bytes = size_t(graph.nodes) * sizeof *counts;
    Job job = {graph, search->steps, search->reflexive, nullptr};
    TWI_TRY(twi_workspace_get(context, bytes, (void **)&job.counts));
    TWI_TRY(launch(context, count_reached,
                   {twi_divide_up(graph.nodes, WARPS * SOURCES_PER_WARP), 1}, WARPS * WARP, 0,
                   job));
    TWI_TRY(tw_copy(context, counts, job.counts, bytes));
    return tw_context_synchronize(context);
}
