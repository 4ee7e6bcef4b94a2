/* Graphs from lists of edges and from matrices. */
#include <inttypes.h>

#include "boolean/boolean.h"
#include "boolean/bytes.h"
#include "graph/graph.h"
#include "sparse/steps.h"

static tw_status check_ends(tw_context *context, int64_t nodes, int64_t count, const int32_t *ends,
                            const char *name) {
    int64_t most;
    TWI_TRY(twi_check_array(context, ends, count, sizeof *ends, name));
    TWI_TRY(
        twi_graph_kernels_of(context)->find_largest(context, (const uint32_t *)ends, count, &most));
    if (count > 0 && most >= nodes)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "%s holds %d, which is not one of the %" PRId64 " nodes from 0", name,
                        (int32_t)most, nodes);
    return TW_OK;
}

tw_status tw_graph_from_edges(tw_context *context, int64_t nodes, int64_t count,
                              const int32_t *tails, const int32_t *heads, tw_graph **graph) {
    TWI_TRY(twi_check_graph_result(context, graph));
    TWI_TRY(twi_check_graph_sizes(context, nodes, count));
    TWI_TRY(check_ends(context, nodes, count, tails, "tails"));
    TWI_TRY(check_ends(context, nodes, count, heads, "heads"));
    tw_graph *made = NULL;
    const tw_status status = twi_graph_kernels_of(context)->assemble(
        context, nodes, (twi_edges){(int32_t *)tails, (int32_t *)heads, count}, &made);
    return twi_graph_deliver(context, status, made, graph);
}

static tw_status check_square(tw_context *context, int64_t rows, int64_t cols) {
    if (rows != cols)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "a graph's matrix must be square, not (%" PRId64 ", %" PRId64 ")", rows,
                        cols);
    return twi_check_graph_sizes(context, rows, 0);
}

/* Fills indptr, and the indices if there is room for them. Padding is no edge. */
static void list_non_zeros(const tw_bsr *matrix, tw_csr graph) {
    const int64_t m = matrix->block_size;
    int64_t edges = graph.indptr[0] = 0;
    for (int64_t row = 0; row < matrix->rows; graph.indptr[++row] = edges) {
        const int64_t *blocks = matrix->indptr + row / m, offset = row % m * m;
        for (int64_t block = blocks[0]; block < blocks[1]; ++block)
            for (int64_t j = 0, col = matrix->indices[block] * m; j < m; ++j, ++col) {
                if (col >= matrix->cols ||
                    !twi_is_true(matrix->values, matrix->dtype, block * m * m + offset + j))
                    continue;
                if (graph.indices)
                    graph.indices[edges] = (int32_t)col;
                ++edges;
            }
    }
}

static tw_status from_sparse(tw_context *context, tw_sparse **matrix, tw_graph **graph) {
    const tw_bsr arrays = (*matrix)->arrays;
    TWI_TRY(check_square(context, arrays.rows, arrays.cols));
    TWI_TRY(twi_graph_create(context, context->device, arrays.rows, graph));
#ifdef TW_WITH_CUDA
    if (twi_on_gpu(context)) {
        TWI_TRY(twi_set_block_size(context, 1, matrix));
        return twi_keep_non_zeros_on_gpu(context, (*matrix)->arrays, *graph);
    }
#endif
    list_non_zeros(&arrays, (*graph)->arrays);
    TWI_TRY(twi_graph_reserve(context, *graph, (*graph)->arrays.indptr[arrays.rows]));
    list_non_zeros(&arrays, (*graph)->arrays);
    return TW_OK;
}

tw_status tw_graph_from_sparse(tw_context *context, const tw_sparse *matrix, tw_graph **graph) {
    TWI_TRY(twi_check_graph_result(context, graph));
    if (!matrix || tw_sparse_device(matrix) != context->device)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "matrix is NULL, or not on the context's device");
    tw_sparse *source = NULL;
    tw_graph *made = NULL;
    tw_status status = twi_sparse_on(context, matrix, context->device, &source);
    if (status == TW_OK)
        status = from_sparse(context, &source, &made);
    twi_sparse_release(context, source);
    return twi_graph_deliver(context, status, made, graph);
}

static tw_status from_dense(tw_context *context, twi_allocations *held, const tw_view *view,
                            tw_graph **graph) {
    const twi_bit_kernels *kernels = twi_bit_kernels_of(context);
    twi_dense dense;
    TWI_TRY(twi_dense_of(context, view, "dense", &dense));
    TWI_TRY(check_square(context, dense.rows, dense.cols));
    twi_listing listing = {.bits = tw_bit_rows(NULL, dense.rows, dense.cols)};
    TWI_TRY(TWI_ALLOCATE(context, held, context->device, dense.rows * listing.bits.stride,
                         listing.bits.words));
    TWI_TRY(twi_graph_create(context, context->device, dense.rows, graph));
    TWI_TRY(kernels->pack(context, dense, view->dtype, listing.bits));
    TWI_TRY(kernels->count(context, listing.bits, (*graph)->arrays.indptr, &listing.end));
    TWI_TRY(twi_graph_reserve(context, *graph, listing.end));
    listing.starts = (*graph)->arrays.indptr;
    listing.cols = (*graph)->arrays.indices;
    return kernels->list(context, &listing);
}

tw_status tw_graph_from_dense(tw_context *context, tw_view dense, tw_graph **graph) {
    TWI_TRY(twi_check_graph_result(context, graph));
    twi_allocations held = {0};
    tw_graph *made = NULL;
    const tw_status status = from_dense(context, &held, &dense, &made);
    twi_release(context, &held);
    return twi_graph_deliver(context, status, made, graph);
}
