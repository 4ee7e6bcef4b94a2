/* A run of tilework matmul, as its parts share it. */
#ifndef TW_CLI_MATMUL_MATMUL_H
#define TW_CLI_MATMUL_MATMUL_H

#include "cli/common/staging.h"
#include "cli/matmul/operands.h"

typedef struct multiplication {
    const options *given;
    factors operands;
    tw_context *context;
    staging staged;
    stopwatch watch;
    int64_t blocks, saturated; /* of the result; the second only for --json */
} multiplication;

/* The block products that one block row of A, on the host, takes part in. */
static inline int64_t products_in_row(const tw_bsr *a, const tw_bsr *b, int64_t row) {
    int64_t products = 0;
    for (int64_t block = a->indptr[row]; block < a->indptr[row + 1]; ++block)
        products += b->indptr[a->indices[block] + 1] - b->indptr[a->indices[block]];
    return products;
}

static inline int64_t count_saturated(const uint32_t *values, int64_t count) {
    int64_t saturated = 0;
    for (int64_t at = 0; at < count; ++at)
        saturated += values[at] == UINT32_MAX;
    return saturated;
}

/* Moves a matrix to a context's device, unless it is there. */
int move_matrix(tw_sparse **matrix, tw_context *to, const char *name);

static inline int place_factor(const multiplication *work, factor *operand) {
    return move_matrix(&operand->sparse, work->context, operand->name);
}

/* These compute and write: two sparse operands, one sparse and one dense, and two dense ones. */
int multiply_by_row_ranges(multiplication *work);
int multiply_with_dense(multiplication *work);
int multiply_arrays(multiplication *work);

bool gpu_pays_for_arrays(const multiplication *work);

#endif
