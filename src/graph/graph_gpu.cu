// Single passes over a graph on a GPU. Memory bounds their speed.
#include "graph/edges.cuh"
#include "graph/graph.h"

namespace {

// Sorted edges fall only where a row starts, so the first counter adds each fall, and takes off
// those at the starts. The second is the worst other flaw.
struct Inspect {
    tw_csr graph;
    unsigned *counter;

    TWI_DEVICE bool falls(int64_t edge) const {
        return edge > 0 && edge < graph.edges && graph.indices[edge] <= graph.indices[edge - 1];
    }

    TWI_DEVICE void operator()(int64_t thread) const {
        int descents = 0, flaw = TWI_NO_FLAW;
        for (int64_t edge = thread; edge < graph.edges; edge += grid_threads()) {
            descents += falls(edge);
            flaw = unsigned(graph.indices[edge]) < graph.nodes ? flaw : TWI_BAD_INDEX;
        }
        for (int64_t node = thread; node <= graph.nodes; node += grid_threads()) {
            const int64_t first = graph.indptr[node];
            const bool is_last = node == graph.nodes;
            const int64_t end = is_last ? graph.edges : graph.indptr[node + 1];
            descents -= first < end && falls(first);
            if (first > end || (node == 0 && first != 0) || (is_last && first != end))
                flaw = TWI_BAD_INDPTR;
        }
        descents = __reduce_add_sync(ALL_LANES, descents);
        if (descents && thread % WARP == 0)
            atomicAdd(counter, descents);
        if (flaw)
            atomicMax(counter + 1, flaw);
    }
};

tw_status inspect(tw_context *context, tw_csr graph, twi_flaw *worst) {
    int64_t halves = 0;
    TWI_TRY(add_up(context, 0, &halves, [&](void *sum, char *) {
        return spread(context, 2048 * context->gpu.multiprocessors,
                      Inspect{graph, static_cast<unsigned *>(sum)});
    }));
    *worst = halves >> 32 ? twi_flaw(halves >> 32) : halves ? TWI_UNSORTED : TWI_NO_FLAW;
    return TW_OK;
}

struct Crossing {
    tw_csr graph;
    const int32_t *labels;
    twi_edges found;
    unsigned *length;
};

__global__ void __launch_bounds__(THREADS) list_crossings(Crossing job) {
    __shared__ Outbox<int2> outbox;
    __shared__ int2 tails[THREADS]; // each thread's node and its label
    const auto write = [&](unsigned at, int2 edge) {
        job.found.tails[at] = edge.x;
        job.found.heads[at] = edge.y;
    };
    outbox.open();
    for_each_index(int(job.graph.nodes), [&](int node) {
        tails[threadIdx.x] = {node, node < 0 ? 0 : job.labels[node]};
        share_edges(
            job.graph, node < 0 ? EdgeRun() : EdgeRun::of(job.graph, node),
            [&](int head) { return job.labels[head]; },
            [&](int owner, int head, int label) {
                if (label != tails[owner].y || head == tails[owner].x)
                    outbox.push({tails[owner].y, label}, job.length, write);
            });
        outbox.flush(job.length, write);
    });
}

tw_status find_crossings(tw_context *context, tw_csr graph, const int32_t *labels,
                         twi_edges *crossings) {
    return add_up(context, 0, &crossings->count, [&](void *sum, char *) {
        return launch(context, list_crossings, grid_for(context, graph.nodes), THREADS, 0,
                      Crossing{graph, labels, *crossings, static_cast<unsigned *>(sum)});
    });
}

// A thread owns a column of a band of rows.
struct MarkFellows {
    static constexpr int BAND = 32;
    const int32_t *labels;
    twi_dense dense;

    TWI_DEVICE void operator()(int64_t item) const {
        const int64_t top = item / dense.cols * BAND, col = item % dense.cols;
        uint8_t *marks = static_cast<uint8_t *>(dense.data) + col * dense.col_stride;
        const int32_t label = labels[col];
        for (int64_t row = top; row < min(top + BAND, dense.rows); ++row)
            marks[row * dense.row_stride] = __ldg(labels + row) == label;
    }
};

tw_status mark_fellows(tw_context *context, const int32_t *labels, twi_dense dense) {
    TWI_TRY(spread(context, twi_divide_up(dense.rows, MarkFellows::BAND) * dense.cols,
                   MarkFellows{labels, dense}));
    return twi_cuda_synchronize(context);
}

} // namespace

const twi_graph_kernels TWI_GPU_GRAPH = {inspect, find_crossings, mark_fellows};
