/* The opaque closure. */
#ifndef TW_GRAPH_CLOSURE_H
#define TW_GRAPH_CLOSURE_H

#include "graph/condense.h"
#include "graph/reach.h"
#include "graph/search.h"

/* A shared column is counted bit by bit, which costs a word's worth of the others. */
enum { TWI_SMALLEST_SHARER = 64 };

/* A range of rows of the closure's matrix, as bits, from which pairs are listed. */
typedef struct twi_row_range {
    tw_bits room;
    int64_t *starts;
    int64_t first, rows;   /* that it holds for a listing */
    int64_t before, pairs; /* of earlier sources, and its own */
} twi_row_range;

/* Where a component leads while each has but one successor. */
typedef struct twi_chain {
    int32_t end, nodes; /* the first with more or none, and the nodes before it */
} twi_chain;

struct tw_closure {
    int device;
    twi_reach reach;
    twi_allocations held;
    twi_condensation condensed; /* its graph is the graph itself where steps are bounded */
    bool is_dense;              /* made whole by products, with a row and a column for each node */

    twi_reach host;         /* the arrays that source ranges are planned with */
    int32_t *column_of_row; /* for a large component; right only if that column agrees */
    int64_t most_columns;
    int64_t pairs;   /* of the source range */
    bool is_partial; /* the source range was made for one query, and lacks some sources' columns */
    bool is_whole;   /* the source range has every source, and stays */
    twi_chain *chains; /* by row, on the host; made by the first count by source ranges */
    twi_row_range row_range;
    twi_search search; /* where this has starts, the only bits are the row range's */
};

/* closure.c */
const twi_reach_kernels *twi_reach_kernels_of(const tw_context *context);

/* source_ranges.c. The first allocates the bits, and fills them if the whole closure fits. */
tw_status twi_plan_source_ranges(tw_context *context, tw_closure *closure, int64_t bytes);

/* Computes as many sources from `first` up to `end` as fit: all, or those marked in `wanted`. */
tw_status twi_load_source_range(tw_context *context, tw_closure *closure, int64_t first,
                                int64_t end, const uint64_t *wanted);

/* The same for counting alone, where a long chain needs no columns but its end's. */
tw_status twi_count_source_range(tw_context *context, tw_closure *closure, int64_t first,
                                 int64_t end, int64_t *sources, int64_t *pairs);

/* stages.c. For a GPU and any steps, once the host has the rows' indptr. It takes so many bytes. */
tw_status twi_plan_stages(tw_context *context, tw_closure *closure, int64_t *bytes);

/* range_count.c. The pairs from the sources `first` up to `end`, for a closure that is whole. */
tw_status twi_count_whole(tw_context *context, const tw_closure *closure, int64_t first,
                          int64_t end, int64_t *pairs);

/* powers.c. The first two say what the last takes. */
int64_t twi_powers_bytes(int64_t nodes);
double twi_powers_seconds(const tw_context *context, int64_t nodes, int64_t steps);
tw_status twi_close_by_powers(tw_context *context, tw_csr graph, tw_closure *closure);

#endif
