/* The opaque closure. */
#ifndef TW_GRAPH_CLOSURE_H
#define TW_GRAPH_CLOSURE_H

#include "graph/reach.h"

/* Rows of the closure's matrix, through which pairs are listed. */
typedef struct twi_panel {
    tw_bits room;
    int64_t *starts;
    int64_t first, rows;   /* that it holds for a listing */
    int64_t before, pairs; /* of earlier sources, and its own */
} twi_panel;

struct tw_closure {
    int device;
    twi_reach reach;
    twi_holdings held;
    twi_condensation condensed; /* its graph is the graph itself where steps are bounded */
    bool is_dense;              /* made whole by products, with a row and a column for each node */

    twi_reach host;         /* the arrays that strips are planned with */
    int32_t *column_of_row; /* for a large component; right only if that column agrees */
    int64_t most_columns;
    int64_t pairs; /* of the strip, or -1 if that lacks some of its sources */
    twi_panel panel;
};

/* closure.c */
const twi_reach_kernels *twi_reach_kernels_of(const tw_context *context);

/* strips.c. The first takes memory for the bits, and fills them if the whole closure fits. */
tw_status twi_plan_strips(tw_context *context, tw_closure *closure, int64_t bytes);

/* Works out as many sources from `first` up to `end` as fit: all, or those marked in `wanted`. */
tw_status twi_load_strip(tw_context *context, tw_closure *closure, int64_t first, int64_t end,
                         const uint64_t *wanted);

/* powers.c. The first two say what the last takes. */
int64_t twi_powers_bytes(int64_t nodes);
double twi_powers_seconds(const tw_context *context, int64_t nodes, int64_t steps);
tw_status twi_close_by_powers(tw_context *context, tw_csr graph, tw_closure *closure);

#endif
