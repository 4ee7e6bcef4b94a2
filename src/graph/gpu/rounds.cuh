// For kernels whose blocks all run at once, and wait for each other at the end of each round.
#ifndef TW_GRAPH_GPU_ROUNDS_CUH
#define TW_GRAPH_GPU_ROUNDS_CUH

#include <cooperative_groups.h>

#include "graph/gpu/edges.cuh"

struct Rounds {
    static constexpr int TALLIES = 3;
    unsigned *tallies; // they start as zeros
    AppendBuffer<int> &buffer;
    int turn = 0;

    // What the blocks add up in a round. The one that the round after next will use is cleared.
    TWI_DEVICE unsigned *tally() const { return tallies + turn; }
    TWI_DEVICE int end_round() {
        cooperative_groups::this_grid().sync();
        const int sum = int(__ldcg(tally()));
        if (grid_thread() == 0)
            tallies[(turn + 2) % 3] = 0;
        turn = (turn + 1) % 3;
        return sum;
    }

    TWI_DEVICE void push(int *list, int node) {
        buffer.push(node, tally(), [&](unsigned at, int item) { list[at] = item; });
    }
    TWI_DEVICE void flush(int *list) {
        buffer.flush(tally(), [&](unsigned at, int item) { list[at] = item; });
    }

    // Gives each thread a node of the list, or -1, and collects what it pushes onto `next`.
    template <typename Body>
    TWI_DEVICE int round(const int *list, int length, int *next, Body body) {
        int held = 0;
        for_each_index(length, [&](int at) {
            body(at < 0 ? -1 : __ldcs(list + at));
            if (next && ++held % 4 == 0)
                flush(next);
        });
        if (next)
            flush(next);
        return end_round();
    }
};

// No more blocks than the graph can occupy, since each makes the barriers slower.
template <typename Job>
tw_status launch_rounds(tw_context *context, void (*kernel)(Job), tw_csr graph, Job job) {
    return twi_cuda_launch_together(context, (const void *)kernel,
                                    (graph.nodes + graph.edges / 8) / THREADS + 1, THREADS, &job);
}

#endif
