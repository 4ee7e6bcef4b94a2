// Strong components of a deep and sparse graph, whatever its depth. Each round drops the nodes that
// lack edges in or out, and bypasses others of low degree, no two of them neighbours, by joining
// their predecessors to their successors. That leaves a smaller graph with the same reachability,
// and the last goes to the host. On the way back, a bypassed node is in a component if it has both
// a predecessor and a successor there. Undirected parts, whose degrees would grow, are contracted
// first. Sorting each round's edges bounds the speed.
#include "cuda/scan.h"
#include "graph/components.h"
#include "graph/gpu/edges.cuh"

namespace {

// A node's rank is one of these, or more for a candidate. Of two neighbours, the lower one goes.
enum : unsigned { SETTLED, DROPPED, STAYS, FIRST_CANDIDATE };
constexpr int MOST_SUCCESSORS = 32, MOST_ROUNDS = 48;

struct Round {
    tw_csr graph;
    int32_t *labels;  // of the whole graph; until the end, any node of the component
    int32_t *origins; // each node's number there; NULL in the first round
    unsigned *ranks;
    int32_t *tails;
    int64_t *places; // of each node: its two degrees, then 1 if it stays, then its next number

    TWI_DEVICE int origin(int node) const { return origins ? origins[node] : node; }
    TWI_DEVICE bool stays(int node) const { return places[node + 1] > places[node]; }
    TWI_DEVICE bool is_bypassed(int node) const {
        return ranks[node] >= FIRST_CANDIDATE && !stays(node);
    }

    // A bypass gives at most this many edges for each that it removes.
    TWI_ANYWHERE int64_t growth() const { return graph.edges <= INT32_MAX ? 2 : 1; }
};

struct Enlist : Round {
    const int32_t *nodes;

    TWI_DEVICE void operator()(int64_t at) const {
        ranks[nodes[at]] = STAYS;
        labels[nodes[at]] = nodes[at];
    }
};

struct CountDegrees : Round {
    TWI_DEVICE void operator()(int64_t edge) const {
        const int tail = tails[edge], head = graph.indices[edge];
        if (tail == head || ranks[tail] == SETTLED || ranks[head] == SETTLED)
            return;
        atomicAdd(reinterpret_cast<unsigned *>(places + tail), 1);
        atomicAdd(reinterpret_cast<unsigned *>(places + head) + 1, 1);
    }
};

// Candidates that add the fewest edges come first, and a hash orders the rest.
struct RankNodes : Round {
    TWI_DEVICE void operator()(int64_t node) const {
        const uint64_t out = unsigned(places[node]), in = uint64_t(places[node]) >> 32;
        unsigned hash = fibonacci_hash(int(node)) + unsigned(graph.nodes), rank = STAYS;
        hash = (hash ^ hash >> 15) * 0x85ebca6b;
        if (in == 0 || out == 0)
            rank = ranks[node] == SETTLED ? SETTLED : DROPPED;
        else if (in * out <= growth() * (in + out) &&
                 EdgeRun::of(graph, int(node)).count <= MOST_SUCCESSORS)
            rank = FIRST_CANDIDATE +
                   (unsigned(min((in - 1) * (out - 1), uint64_t(127))) << 24 | hash >> 8);
        ranks[node] = rank;
        places[node] = rank == STAYS;
    }
};

struct KeepNeighbours : Round {
    TWI_DEVICE void operator()(int64_t edge) const {
        const int tail = tails[edge], head = graph.indices[edge];
        if (tail != head && min(ranks[tail], ranks[head]) >= FIRST_CANDIDATE)
            places[ranks[tail] > ranks[head] ? tail : head] = 1;
    }
};

struct CarryNodes : Round {
    Round next;

    TWI_DEVICE void operator()(int64_t node) const {
        if (stays(int(node))) {
            next.origins[places[node]] = origin(int(node));
            next.ranks[places[node]] = STAYS;
        }
    }
};

// A thread owns an edge, and a warp reserves room for all that its threads give.
struct CarryEdges : Round {
    twi_edges next;
    unsigned *length;

    template <typename Give> TWI_DEVICE void carry(int64_t edge, Give give) const {
        if (edge >= graph.edges || !stays(tails[edge]))
            return;
        const int tail = tails[edge], head = graph.indices[edge];
        const EdgeRun run =
            is_bypassed(head) ? EdgeRun::of(graph, head) : EdgeRun{unsigned(edge), 1};
        for (unsigned i = 0; i < run.count; ++i) {
            const int end = graph.indices[run.first + i];
            if (end != tail && stays(end))
                give(int32_t(places[tail]), int32_t(places[end]));
        }
    }

    TWI_DEVICE void operator()(int64_t edge) const {
        unsigned count = 0, at = 0;
        carry(edge, [&](int, int) { ++count; });
        const unsigned running = warp_running_sum(count);
        if (edge % WARP == WARP - 1 && running)
            at = atomicAdd(length, running);
        at = __shfl_sync(ALL_LANES, at, WARP - 1) + running - count;
        carry(edge, [&](int tail, int head) {
            next.tails[at] = tail;
            next.heads[at++] = head;
        });
    }
};

struct Rejoin : Round {
    TWI_DEVICE void operator()(int64_t edge) const {
        const int tail = tails[edge], node = graph.indices[edge];
        if (!is_bypassed(node) || !stays(tail))
            return;
        const int label = labels[origin(tail)];
        const EdgeRun run = EdgeRun::of(graph, node);
        for (unsigned i = 0; i < run.count; ++i) {
            const int head = graph.indices[run.first + i];
            if (head != node && labels[origin(head)] == label)
                labels[origin(node)] = label;
        }
    }
};

struct TakeLabels : Round {
    const int32_t *found;

    TWI_DEVICE void operator()(int64_t node) const { labels[origins[node]] = origins[found[node]]; }
};

struct FollowRoots : Round {
    const int32_t *roots;

    TWI_DEVICE void operator()(int64_t node) const {
        if (roots[node] != node)
            labels[node] = labels[roots[node]];
    }
};

// `places` starts as zeros, and gets the complement of each label's least node.
template <bool WRITES> struct FindLeast : Round {
    TWI_DEVICE void operator()(int64_t node) const {
        if (ranks[node] == SETTLED)
            return;
        unsigned *least = reinterpret_cast<unsigned *>(places) + labels[node];
        if constexpr (WRITES)
            labels[node] = int32_t(~*least);
        else if (~unsigned(node) > __ldcg(least))
            atomicMax(least, ~unsigned(node));
    }
};

tw_status label_on_host(tw_context *context, twi_allocations *held, const Round &round) {
    tw_csr graph = round.graph;
    int32_t *found;
    char *scratch;
    TWI_TRY(TWI_TO_HOST(context, held, graph.nodes + 1, graph.indptr));
    TWI_TRY(TWI_TO_HOST(context, held, graph.edges, graph.indices));
    TWI_TRY(TWI_ALLOCATE(context, held, TW_CPU, graph.nodes, found));
    TWI_TRY(
        TWI_ALLOCATE(context, held, TW_CPU, twi_host_components_scratch(context, graph), scratch));
    twi_label_on_host(context, graph, found, scratch);
    TWI_TRY(TWI_TO_DEVICE(context, held, graph.nodes, found));
    TWI_TRY(for_each_item(context, graph.nodes, TakeLabels{round, found}));
    return twi_cuda_synchronize(context);
}

tw_status choose_nodes(tw_context *context, twi_allocations *held, Round &round, Round &next) {
    const tw_csr graph = round.graph;
    TWI_TRY(TWI_ALLOCATE(context, held, context->device, graph.edges, round.tails));
    TWI_TRY(TWI_ALLOCATE(context, held, context->device, graph.nodes + 1, round.places));
    TWI_TRY(TWI_GPU_GRAPH.list_tails(context, graph, round.tails));
    TWI_TRY(twi_zero(context, round.places, 8 * graph.nodes));
    TWI_TRY(for_each_item(context, graph.edges, CountDegrees{round}));
    TWI_TRY(for_each_item(context, graph.nodes, RankNodes{round}));
    TWI_TRY(for_each_item(context, graph.edges, KeepNeighbours{round}));
    TWI_TRY(add_up(context, 8 * TWI_SCAN_SCRATCH, &next.graph.nodes, [&](void *sum, char *scratch) {
        return twi_cuda_scan(context, round.places, graph.nodes,
                             reinterpret_cast<int64_t *>(scratch), static_cast<int64_t *>(sum));
    }));
    TWI_TRY(TWI_ALLOCATE(context, held, context->device, next.graph.nodes, next.origins));
    TWI_TRY(TWI_ALLOCATE(context, held, context->device, next.graph.nodes, next.ranks));
    return for_each_item(context, graph.nodes, CarryNodes{round, next});
}

tw_status join_edges(tw_context *context, twi_allocations *held, const Round &round, int64_t nodes,
                     tw_graph **smaller) {
    const int64_t room = round.growth() * round.graph.edges;
    twi_edges edges = {};
    TWI_TRY(TWI_ALLOCATE(context, held, context->device, 2 * room, edges.tails));
    edges.heads = edges.tails + room;
    TWI_TRY(add_up(context, 0, &edges.count, [&](void *sum, char *) {
        return for_each_item(context, twi_round_up(round.graph.edges, WARP),
                             CarryEdges{round, edges, static_cast<unsigned *>(sum)});
    }));
    return twi_assemble_on_gpu(context, nodes, edges, smaller);
}

// Another round pays if this one saved the host more time than it took.
bool pays(tw_csr before, tw_csr after) {
    const int64_t size = after.nodes + after.edges;
    return after.edges > 0 && before.nodes + before.edges - size > 4096 + size / 12;
}

tw_status shrink(tw_context *context, Round &round, twi_allocations *held, int rounds_left) {
    Round next = {{}, round.labels, nullptr, nullptr, nullptr, nullptr};
    twi_allocations passing = {};
    tw_graph *smaller = nullptr;
    TWI_TRY(choose_nodes(context, held, round, next));
    tw_status status = join_edges(context, &passing, round, next.graph.nodes, &smaller);
    twi_release(context, &passing);
    if (status == TW_OK) {
        next.graph = smaller->arrays;
        status = rounds_left > 0 && pays(round.graph, next.graph)
                     ? shrink(context, next, &passing, rounds_left - 1)
                     : label_on_host(context, &passing, next);
    }
    twi_release(context, &passing);
    twi_graph_release(context, smaller);
    return status == TW_OK ? for_each_item(context, round.graph.edges, Rejoin{round}) : status;
}

tw_status label(tw_context *context, twi_allocations *held, Round round, const int32_t *nodes,
                int64_t count, tw_graph **contracted) {
    const int64_t all = round.graph.nodes;
    int32_t *roots;
    TWI_TRY(TWI_ALLOCATE(context, held, context->device, all, roots));
    TWI_TRY(TWI_ALLOCATE(context, held, context->device, all, round.ranks));
    TWI_TRY(twi_zero(context, round.ranks, 4 * all));
    TWI_TRY(for_each_item(context, count, Enlist{round, nodes}));
    TWI_TRY(tw_copy(context, roots, round.labels, 4 * all));
    TWI_TRY(twi_contract_undirected(context, round.graph, count / 16 + 1, roots, contracted));
    if (*contracted)
        round.graph = (*contracted)->arrays;
    TWI_TRY(shrink(context, round, held, MOST_ROUNDS));
    if (*contracted)
        TWI_TRY(for_each_item(context, all, FollowRoots{round, roots}));
    TWI_TRY(twi_zero(context, round.places, 4 * all));
    TWI_TRY(for_each_item(context, all, FindLeast<false>{round}));
    return for_each_item(context, all, FindLeast<true>{round});
}

} // namespace

tw_status twi_label_remainder(tw_context *context, tw_csr graph, const int32_t *nodes,
                              int64_t count, int32_t *labels) {
    twi_allocations held = {};
    tw_graph *contracted = nullptr;
    const tw_status status =
        label(context, &held, {graph, labels, nullptr, nullptr, nullptr, nullptr}, nodes, count,
              &contracted);
    twi_graph_release(context, contracted);
    return twi_finish(context, status, &held);
}
