// From a list of edges, or from a sparse matrix, to compressed rows on a GPU.
#include "boolean/bytes.h"
#include "cuda/sorted_pairs.cuh"
#include "graph/graph.h"

namespace {

struct WriteHeads : SortedPairs {
    int32_t *heads;

    TWI_DEVICE void operator()(int64_t at) const {
        if (places[at + 1] > places[at])
            heads[places[at]] = int32_t(cols[at]);
    }
};

struct Compaction {
    tw_bsr csr;
    int64_t *places; // of each entry: 1 if it is not zero, and then its edge
    tw_csr graph;
};

struct MarkNonZeros : Compaction {
    TWI_DEVICE void operator()(int64_t at) const {
        places[at] = twi_is_true(csr.values, csr.dtype, at);
    }
};

// Item i moves entry i, and writes the start of node i.
struct KeepNonZeros : Compaction {
    TWI_DEVICE void operator()(int64_t item) const {
        if (item < csr.blocks && places[item + 1] > places[item])
            graph.indices[places[item]] = csr.indices[item];
        if (item <= graph.nodes)
            graph.indptr[item] = places[csr.indptr[item]];
    }
};

} // namespace

tw_status twi_assemble_on_gpu(tw_context *context, int64_t nodes, twi_edges edges,
                              tw_graph **graph) {
    TWI_TRY(twi_graph_create(context, context->device, nodes, graph));
    return with_scratch(context, [&](Scratch &scratch) {
        SortedPairs sorted;
        TWI_TRY(sort_pairs(scratch, edges.count, reinterpret_cast<uint32_t *>(edges.tails), nodes,
                           reinterpret_cast<uint32_t *>(edges.heads), nodes, false,
                           (*graph)->arrays.indptr, sorted));
        TWI_TRY(twi_graph_reserve(context, *graph, sorted.distinct));
        return for_each_item(context, edges.count, WriteHeads{sorted, (*graph)->arrays.indices});
    });
}

tw_status twi_keep_non_zeros_on_gpu(tw_context *context, tw_bsr csr, tw_graph *graph) {
    return with_scratch(context, [&](Scratch &scratch) {
        Compaction job = {csr, nullptr, {}};
        int64_t edges;
        TWI_TRY(scratch.allocate(csr.blocks + 1, job.places));
        TWI_TRY(for_each_item(context, csr.blocks, MarkNonZeros{job}));
        TWI_TRY(scratch.scan(job.places, csr.blocks, edges));
        TWI_TRY(twi_graph_reserve(context, graph, edges));
        job.graph = graph->arrays;
        return for_each_item(context, twi_max(csr.blocks, csr.rows + 1), KeepNonZeros{job});
    });
}
