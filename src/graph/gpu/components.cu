// Strong components by forward-backward colouring, in one launch with a grid barrier between
// rounds. A thread owns a live node and reads only its edges out. Three steps repeat:
//   trim    a node without a live successor is a component; chains are crossed by doubling
//   colour  each node takes the least node that it reaches, where a pivot counts as the least
//   claim   a node that kept its colour searches forward within it, and that is its component
// The pivot has the most edges, so the first pass takes a giant component. Every step has a budget,
// and what is too deep for it is left to trim_sources.cu, and then to bypass.cu. Random reads from
// the second-level cache bound the speed, and on deep graphs the barriers.
#include <string.h>

#include "graph/components.h"
#include "graph/gpu/levels.cuh"

namespace {

constexpr int DONE = INT32_MAX, PIVOT = -1; // colours
constexpr int OWN_EDGES = 4;                // that a thread walks before it asks its block
constexpr int MOST_PASSES = 16, MOST_COLOUR_ROUNDS = 48;

struct Counters {
    twi_level_counters levels;
    unsigned least_unlike;    // the complement of the least node of the pivot's component
    unsigned long long pivot; // its number of edges, above the node
};

struct Job {
    tw_csr graph;
    int *labels, *colours;
    int *links; // the end of a chain of nodes with one live successor, or the node itself
    int *lists[2];
    Counters *counters;
    int most_passes, narrow_level;
    int64_t *answer; // the number of nodes left, and their list
};

struct Search : Levels {
    const Job &job;
    int *best, *other; // for each thread, in shared memory
    int side = 0, count;

    TWI_DEVICE const int *live() const { return job.lists[side]; }
    TWI_DEVICE int *spare() const { return job.lists[side ^ 1]; }

    // Keeps the live nodes for which `stays`, which every thread calls, is true.
    template <typename Stays> TWI_DEVICE void filter(Stays stays) {
        count = round(live(), count, spare(), [&](int node) {
            if (stays(node))
                push(spare(), node);
        });
        side ^= 1;
    }

    // Calls see(head, its colour) for the first edges of a run, and leaves the rest.
    template <typename See> TWI_DEVICE void walk_own(EdgeRun &run, See see) const {
        int heads[OWN_EDGES], colours[OWN_EDGES];
        const unsigned own = min(run.count, unsigned(OWN_EDGES));
#pragma unroll
        for (unsigned i = 0; i < OWN_EDGES; ++i)
            heads[i] = i < own ? __ldg(job.graph.indices + run.first + i) : -1;
#pragma unroll
        for (unsigned i = 0; i < OWN_EDGES; ++i)
            colours[i] = i < own ? job.colours[heads[i]] : DONE;
#pragma unroll
        for (unsigned i = 0; i < OWN_EDGES; ++i)
            see(heads[i], colours[i]);
        run = {run.first + own, run.count - own};
    }

    template <typename Act> TWI_DEVICE void walk_shared(EdgeRun run, Act act) const {
        share_edges(job.graph, run, [&](int head) { return job.colours[head]; }, act);
    }

    // The only live successor; the node itself if it has more; or -1 if it has none.
    TWI_DEVICE int sole_successor(int node, EdgeRun run) const {
        int sole = -1;
        walk_own(run, [&](int head, int colour) {
            if (colour != DONE && head != node)
                sole = sole < 0 ? head : node;
        });
        best[threadIdx.x] = sole;
        other[threadIdx.x] = node;
        walk_shared(sole == node ? EdgeRun() : run, [&](int owner, int head, int colour) {
            if (colour != DONE && head != other[owner] && best[owner] != other[owner] &&
                atomicCAS(best + owner, -1, head) != -1)
                atomicExch(best + owner, other[owner]);
        });
        return best[threadIdx.x];
    }

    TWI_DEVICE bool survives_trimming(int node) const {
        const int link = node < 0 ? node : job.links[node];
        int next = sole_successor(node, node >= 0 && link == node ? EdgeRun::of(job.graph, node)
                                                                  : EdgeRun());
        if (link != node && job.colours[link] != DONE)
            next = job.links[link];
        if (next >= 0 && next != link)
            job.links[node] = next;
        if (next < 0 && node >= 0) {
            job.labels[node] = node;
            job.colours[node] = DONE;
        }
        return next >= 0;
    }

    // It goes on while a round removes more than the host would in that time, or while doubling
    // along chains makes each round remove a good share of all that the earlier ones did.
    TWI_DEVICE void trim() {
        for (const int first = count; count > 0;) {
            const int before = count;
            filter([&](int node) { return survives_trimming(node); });
            const int removed = before - count;
            if (removed <= 64 + count / 256 && removed <= (first - count) / 5)
                return;
        }
    }

    TWI_DEVICE int choose_pivot() {
        unsigned long long most = 0;
        for (int64_t at = grid_thread(); at < count; at += grid_threads()) {
            const int node = live()[at];
            job.colours[node] = node;
            most = max(most, 1ULL * EdgeRun::of(job.graph, node).count << 32 | unsigned(node));
        }
        const unsigned degree = __reduce_max_sync(ALL_LANES, unsigned(most >> 32));
        if (most >> 32 == degree && most > __ldcg(&job.counters->pivot))
            atomicMax(&job.counters->pivot, most);
        end_round();
        return int(unsigned(__ldcg(&job.counters->pivot)));
    }

    TWI_DEVICE bool recolour(int node, int pivot) const {
        const int old = node < 0 ? PIVOT : job.colours[node];
        int least = node == pivot ? PIVOT : old;
        EdgeRun run;
        if (least != PIVOT) {
            run = EdgeRun::of(job.graph, node);
            least = job.colours[old]; // a node reaches all that its colour does
            walk_own(run, [&](int, int colour) { least = min(least, colour); });
        }
        best[threadIdx.x] = least;
        walk_shared(least == PIVOT ? EdgeRun() : run, [&](int owner, int, int colour) {
            if (colour < best[owner])
                atomicMin(best + owner, colour);
        });
        least = best[threadIdx.x];
        if (least < old)
            job.colours[node] = least;
        return least < old;
    }

    TWI_DEVICE bool colour(int pivot) {
        for (int rounds = 0; rounds < MOST_COLOUR_ROUNDS; ++rounds) {
            bool changed = false;
            for_each_index(count, [&](int at) {
                changed |= recolour(at < 0 ? -1 : __ldcs(live() + at), pivot);
            });
            if (__syncthreads_or(changed) && threadIdx.x == 0)
                *tally() = 1;
            if (!end_round())
                return true;
        }
        return false;
    }

    TWI_DEVICE void take(int node, int colour, int &least) const {
        job.labels[node] = colour;
        if (colour == PIVOT)
            least = min(least, node);
    }

    TWI_DEVICE void expand(int node, int *queue, int &least) {
        const auto visit = [&](int head, int colour, int own) {
            if (colour == own && atomicExch(job.colours + head, DONE) == own) {
                take(head, own, least);
                push(queue, head);
            }
        };
        EdgeRun run = node < 0 ? EdgeRun() : EdgeRun::of(job.graph, node);
        const int own = best[threadIdx.x] = node < 0 ? PIVOT : job.labels[node];
        walk_own(run, [&](int head, int colour) { visit(head, colour, own); });
        walk_shared(run,
                    [&](int owner, int head, int colour) { visit(head, colour, best[owner]); });
    }

    // If it gives up, the live list is as it was, and all its labels will be written again.
    TWI_DEVICE bool claim(int pivot) {
        int least = DONE, *level = spare();
        const int width = round(live(), count, level, [&](int node) {
            if (node >= 0 && (node == pivot || job.colours[node] == node)) {
                job.colours[node] = DONE;
                take(node, node == pivot ? PIVOT : node, least);
                push(level, node);
            }
        });
        const auto discovers = [&](int tail, int head) {
            const int own = job.labels[tail];
            const bool is_taken = atomicCAS(job.colours + head, own, DONE) == own;
            if (is_taken)
                take(head, own, least);
            return is_taken;
        };
        if (!search(
                level, width, [&](int node, int *next) { expand(node, next, least); }, discovers))
            return false;
        least = __reduce_min_sync(ALL_LANES, least);
        if (threadIdx.x % WARP == 0 && least != DONE)
            atomicMax(&job.counters->least_unlike, ~unsigned(least));
        end_round();
        return true;
    }

    TWI_DEVICE void settle() {
        const int least = int(~__ldcg(&job.counters->least_unlike));
        filter([&](int node) {
            const bool is_done = node >= 0 && job.colours[node] == DONE;
            if (is_done && job.labels[node] == PIVOT)
                job.labels[node] = least;
            return node >= 0 && !is_done;
        });
        if (grid_thread() == 0)
            job.counters->pivot = job.counters->least_unlike = 0;
    }

    // Whether the nodes are numbered in topological order, or in its reverse. A warp stops looking
    // once it knows better.
    TWI_DEVICE bool is_ordered() {
        unsigned directions = 0;
        for (int64_t first = 0; first < count && directions != TWI_RISES_AND_FALLS;
             first += grid_threads()) {
            const int64_t node = first + grid_thread();
            directions |=
                __reduce_or_sync(ALL_LANES, node < count ? twi_directions(job.graph, node) : 0);
        }
        if (threadIdx.x % WARP == 0 && (directions & ~__ldcg(tally())))
            atomicOr(tally(), directions);
        return end_round() != TWI_RISES_AND_FALLS;
    }

    TWI_DEVICE void run() {
        buffer.open();
        if (job.most_passes > 0 && is_ordered()) {
            for (int64_t node = grid_thread(); node < count; node += grid_threads())
                job.labels[node] = int(node);
            if (grid_thread() == 0)
                job.answer[0] = job.answer[1] = 0;
            return;
        }
        for (int64_t node = grid_thread(); node < count; node += grid_threads())
            job.colours[node] = job.links[node] = job.lists[0][node] = int(node);
        end_round();
        for (int pass = 0, poor_passes = 0; pass < job.most_passes && poor_passes < 2; ++pass) {
            const int before = count;
            trim();
            if (count == 0)
                break;
            const int pivot = choose_pivot();
            if (!colour(pivot) || !claim(pivot))
                break;
            settle();
            poor_passes += before - count < before / 8;
        }
        if (grid_thread() == 0) {
            job.answer[0] = count;
            job.answer[1] = side;
        }
    }
};

__global__ void __launch_bounds__(THREADS, 3) find_components(const __grid_constant__ Job job) {
    __shared__ AppendBuffer<int> buffer;
    __shared__ int best[THREADS], other[THREADS];
    Search{{job.graph, &job.counters->levels, buffer, job.narrow_level},
           job,
           best,
           other,
           0,
           int(job.graph.nodes)}
        .run();
}

} // namespace

tw_status twi_label_on_gpu(tw_context *context, tw_csr graph, int32_t *labels) {
    const int64_t n = twi_round_up(graph.nodes, WARP);
    const char *forced = twi_forced(context, "graph"), *last = "forward_backward";
    const bool only_bypasses = strcmp(forced, "bypass") == 0;
    int64_t *answer;
    int *memory;
    TWI_TRY(twi_cuda_mailbox(context, &answer));
    TWI_TRY(twi_workspace_get(context, 4 * n * sizeof(int) + sizeof(Counters), (void **)&memory));
    Job job = {graph,
               labels,
               memory,
               memory + n,
               {memory + 2 * n, memory + 3 * n},
               reinterpret_cast<Counters *>(memory + 4 * n),
               only_bypasses || strcmp(forced, "trim_sources") == 0 ? 0 : MOST_PASSES,
               twi_narrow_level(graph),
               answer};
    TWI_TRY(twi_zero(context, job.counters, sizeof(Counters)));
    TWI_TRY(launch_rounds(context, find_components, graph, job));
    TWI_TRY(twi_cuda_synchronize(context));
    int64_t left = answer[0];
    int *live = job.lists[answer[1]], *spare = job.lists[answer[1] ^ 1];
    if (left > 0 && !only_bypasses) {
        TWI_TRY(twi_trim_sources(context, graph, live, &left, labels, spare, job.links,
                                 &job.counters->levels));
        live = spare;
        last = "trim_sources";
    }
    if (left > 0) {
        TWI_TRY(twi_label_remainder(context, graph, live, left, labels));
        last = "bypass";
    }
    twi_note_kernel(context, "graph", last);
    return TW_OK;
}
