// Breadth-first search, level after level, within one launch. The whole grid takes a level of many
// edges. One block takes a run of small ones alone, since its barrier costs far less than the
// grid's; two dependent reads from the second-level cache then bound each level.
#ifndef TW_GRAPH_GPU_LEVELS_CUH
#define TW_GRAPH_GPU_LEVELS_CUH

#include "graph/components.h"
#include "graph/gpu/rounds.cuh"

// In global memory, and zeros at first.
struct twi_level_counters {
    unsigned tallies[Rounds::TALLIES];
    int visited, depth,
        credit; // where the one block has got to: nodes, levels, and see credit_after
};

struct Levels : Rounds {
    static constexpr int ROUNDS_OF_CREDIT = 256;
    static constexpr int MOST_EDGES = 8; // for each thread of the one block

    const tw_csr &graph;
    twi_level_counters *counters;
    int narrow;    // the nodes that the host visits in the time of a round
    int depth = 0; // of the level that is being found

    TWI_DEVICE Levels(const tw_csr &graph, twi_level_counters *counters, AppendBuffer<int> &buffer,
                      int narrow)
        : Rounds{counters->tallies, buffer}, graph(graph), counters(counters), narrow(narrow) {}

    // Goes on from the `width` nodes at `level`, with each level stored after the last. In a round,
    // every thread calls step(node or -1, the next level). The one block calls discovers(tail,
    // head), which is true once for each node of the next level. It gives up, and is false, once
    // the levels have long been too narrow to beat the host.
    template <typename Step, typename Discovers>
    TWI_DEVICE bool search(int *level, int width, Step step, Discovers discovers) {
        int credit = ROUNDS_OF_CREDIT * narrow;
        while (width > 0 && credit > 0) {
            // The lanes of a node are a power of two, which can leave half the threads idle.
            if (width <= THREADS && width * graph.edges <= MOST_EDGES / 2 * THREADS * graph.nodes) {
                if (blockIdx.x == 0)
                    search_in_block(level, width, credit, discovers);
                width = end_round();
                level += __ldcg(&counters->visited);
                depth = __ldcg(&counters->depth);
                credit = __ldcg(&counters->credit);
            }
            if (width > 0 && credit > 0) {
                int *next = level + width;
                ++depth;
                credit = credit_after(credit, width, narrow);
                width = round(level, width, next, [&](int node) { step(node, next); });
                level = next;
            }
        }
        return width == 0;
    }

  private:
    // A level earns its nodes, and costs those that the host would visit meanwhile. Credit is
    // capped, so that wide levels long ago do not pay for narrow ones now.
    TWI_DEVICE int credit_after(int credit, int width, int cost) const {
        const int most = ROUNDS_OF_CREDIT * narrow;
        return min(credit + min(width, most) - cost, most);
    }

    // The level's nodes and their runs of edges are in the buffer, which is empty between rounds.
    template <typename Discovers>
    TWI_DEVICE void search_in_block(int *level, int width, int credit, Discovers discovers) {
        static_assert(3 * THREADS <= AppendBuffer<int>::ROOM);
        __shared__ int found; // since `level`
        int3 *held = reinterpret_cast<int3 *>(buffer.items);
        const auto entry = [&](int node) {
            const EdgeRun run = EdgeRun::of(graph, node);
            return int3{node, int(run.first), int(run.count)};
        };
        if (int(threadIdx.x) < width)
            held[threadIdx.x] = entry(__ldcg(level + threadIdx.x));
        if (threadIdx.x == 0)
            found = width;
        __syncthreads();
        int visited = 0;
        while (width > 0 && width <= THREADS && credit > 0) {
            const int log_lanes = __clz(width - 1) - __clz(THREADS - 1), lanes = 1 << log_lanes;
            const int place = int(threadIdx.x) >> log_lanes, end = visited + width;
            const int3 own = place < width ? held[place] : int3{0, 0, 0};
            if (__syncthreads_or(own.z > MOST_EDGES * lanes))
                break;
            ++depth;
            for (int edge = int(threadIdx.x) & (lanes - 1); edge < own.z; edge += lanes) {
                const int head = __ldg(graph.indices + (unsigned(own.y) + edge));
                const int3 coming = entry(head); // in flight beside the reads of discovers
                if (discovers(own.x, head)) {
                    const int at = atomicAdd(&found, 1);
                    level[at] = head;
                    if (at - end < THREADS)
                        held[at - end] = coming;
                }
            }
            __syncthreads();
            credit = credit_after(credit, width, narrow / TWI_LEVELS_PER_ROUND);
            visited = end;
            width = found - end;
        }
        if (threadIdx.x == 0) {
            *tally() = width;
            counters->visited = visited;
            counters->depth = depth;
            counters->credit = credit;
        }
    }
};

// Kahn's method: a level is the nodes whose last edge in came from the level before. Loops do not
// count.
struct Kahn : Levels {
    int *waiting; // each node's edges in that have not been followed

    // Every thread calls it, with a node or -1.
    template <typename Act> TWI_DEVICE void for_successors(int node, Act act) const {
        __shared__ int tails[THREADS];
        tails[threadIdx.x] = node;
        share_edges(
            graph, node < 0 ? EdgeRun() : EdgeRun::of(graph, node), [](int) { return 0; },
            [&](int owner, int head, int) {
                if (head != tails[owner])
                    act(tails[owner], head);
            });
    }

    // Calls reach(node) for those of each level after the given one.
    template <typename Reach> TWI_DEVICE bool visit_levels(int *level, int width, Reach reach) {
        const auto discovers = [&](int tail, int head) {
            const bool is_last = head != tail && atomicSub(waiting + head, 1) == 1;
            if (is_last)
                reach(head);
            return is_last;
        };
        const auto step = [&](int node, int *next) {
            for_successors(node, [&](int tail, int head) {
                if (discovers(tail, head))
                    push(next, head);
            });
        };
        return search(level, width, step, discovers);
    }
};

#endif
