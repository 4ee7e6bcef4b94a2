// Single passes over a graph on a GPU. Memory bounds their speed.
#include "cuda/ranks.cuh"
#include "graph/gpu/edges.cuh"
#include "graph/graph.h"

namespace {

int64_t resident_threads(const tw_context *context) { return 2048 * context->gpu.multiprocessors; }

// Sorted heads descend only where a row starts, so the first counter adds each descent, and
// subtracts those at the starts. The second is the worst other flaw.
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
        return for_each_item(context, resident_threads(context),
                             Inspect{graph, static_cast<unsigned *>(sum)});
    }));
    *worst = halves >> 32 ? twi_flaw(halves >> 32) : halves ? TWI_UNSORTED : TWI_NO_FLAW;
    return TW_OK;
}

struct FindLargest {
    const uint32_t *values;
    int64_t count;
    unsigned *largest;

    TWI_DEVICE void operator()(int64_t thread) const {
        unsigned most = 0;
        for (int64_t at = thread; at < count; at += grid_threads())
            most = max(most, values[at]);
        most = __reduce_max_sync(ALL_LANES, most);
        if (most && thread % WARP == 0)
            atomicMax(largest, most);
    }
};

tw_status find_largest(tw_context *context, const uint32_t *values, int64_t count,
                       int64_t *largest) {
    return add_up(context, 0, largest, [&](void *sum, char *) {
        return for_each_item(context, resident_threads(context),
                             FindLargest{values, count, static_cast<unsigned *>(sum)});
    });
}

tw_status list_tails(tw_context *context, tw_csr graph, int32_t *tails) {
    return for_each_entry(context, graph.indptr, graph.nodes, graph.edges,
                          WriteRank<int32_t>{tails});
}

// A thread owns a column of a band of rows.
struct MarkSameComponent {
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

tw_status mark_same_component(tw_context *context, const int32_t *labels, twi_dense dense) {
    return for_each_item(context, twi_divide_up(dense.rows, MarkSameComponent::BAND) * dense.cols,
                         MarkSameComponent{labels, dense});
}

} // namespace

const twi_graph_kernels TWI_GPU_GRAPH = {inspect, find_largest, list_tails, twi_assemble_on_gpu,
                                         mark_same_component};
