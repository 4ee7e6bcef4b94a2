/* Reachability as a bit matrix: bit (r, s) says that source s reaches row r. There is a row for
 * each component, or for each node where steps are bounded. Columns are independent, so they are
 * computed in tiles, a source range at a time. A source without edges has no column, and those of a
 * large component share one. */
#ifndef TW_GRAPH_REACH_H
#define TW_GRAPH_REACH_H

#include "boolean/boolean.h"
#include "graph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { TWI_TILE_WORDS = 8, TWI_TILE_COLUMNS = 64 * TWI_TILE_WORDS, TWI_NO_COLUMN = -1 };

/* Bounded steps need a copy of a tile's rows, two lists of them, and a stamp for each. */
enum { TWI_ROUND_BYTES = 8 * TWI_TILE_WORDS + 3 * sizeof(int32_t) };

enum { TWI_CHUNK_ROWS = 512, TWI_NO_CHUNK = -1 };

/* The rows that a GPU's block finishes together: a level, or a chunk of narrow levels. */
typedef struct twi_stage {
    int32_t first, end;
    uint32_t first_edge, end_edge; /* among which are all that leave it */
    int32_t place;                 /* of a chunk: the rows in the chunks before it */
} twi_stage;

/* Every array is on the context's device. */
typedef struct twi_reach {
    int64_t nodes, steps;
    bool reflexive;
    tw_csr rows;             /* in topological order, unless steps are bounded */
    int32_t *row_of, *sizes; /* of each node, and of each row in nodes */
    int32_t *tails;          /* of each edge; these four are for a GPU and any steps */
    twi_stage *stages;
    int64_t stage_count;
    uint32_t *descendants; /* of each row in a chunk, within that; NULL if there are no chunks */

    int64_t first, end, columns;      /* the source range, and its columns */
    int32_t *column_of;               /* each node's */
    int32_t *row_of_column, *weights; /* a column's weight is the number of its sources */
    uint64_t *shared;                 /* a bit for each column whose weight is above 1 */
    uint64_t *words;
    int64_t tile_stride, row_stride;
    uint8_t *touched; /* on a CPU, by tile and row; the other rows are zero whatever they hold */
} twi_reach;

TWI_SHARED_INLINE uint64_t *twi_tile_row(const twi_reach *reach, int64_t tile, int64_t row) {
    return reach->words + tile * reach->tile_stride + row * reach->row_stride;
}

TWI_SHARED_INLINE bool twi_is_touched(const twi_reach *reach, int64_t tile, int64_t row) {
    return !reach->touched || reach->touched[tile * reach->rows.nodes + row];
}

TWI_SHARED_INLINE bool twi_column_reaches(const twi_reach *reach, int32_t column, int32_t row) {
    const int64_t tile = column / TWI_TILE_COLUMNS;
    return column != TWI_NO_COLUMN && twi_is_touched(reach, tile, row) &&
           twi_has_bit(twi_tile_row(reach, tile, row), column % TWI_TILE_COLUMNS);
}

/* How many sources each column of some tiles stands for in a count. The last three arrays have
 * those tiles' columns, in the order of `tiles`. */
typedef struct twi_weighting {
    int64_t count;
    int32_t *tiles;             /* or NULL for the first so many */
    uint64_t *counted, *shared; /* a bit for each weight above 0, or NULL for all; and above 1 */
    int32_t *weights;
} twi_weighting;

/* That of the whole source range. */
TWI_SHARED_INLINE twi_weighting twi_weighting_of(const twi_reach *reach) {
    const twi_weighting all = {(reach->columns + TWI_TILE_COLUMNS - 1) / TWI_TILE_COLUMNS, NULL,
                               NULL, reach->shared, reach->weights};
    return all;
}

TWI_SHARED_INLINE int64_t twi_weighted_tile(const twi_weighting *weighting, int64_t place) {
    return weighting->tiles ? weighting->tiles[place] : place;
}

/* The pairs that a tile's column has with its own sources. */
TWI_SHARED_INLINE int64_t twi_column_loops(const twi_reach *reach, const twi_weighting *weighting,
                                           int64_t place, int offset) {
    const int64_t column = twi_weighted_tile(weighting, place) * TWI_TILE_COLUMNS + offset;
    return column < reach->columns &&
                   twi_column_reaches(reach, (int32_t)column, reach->row_of_column[column])
               ? weighting->weights[place * TWI_TILE_COLUMNS + offset]
               : 0;
}

typedef struct twi_queries {
    int64_t count;
    const int32_t *from, *to;
    uint8_t *answers;
} twi_queries;

/* Answers a query if its source is in the source range. False if it names an invalid node. */
TWI_SHARED_INLINE bool twi_answer(const twi_reach *reach, const twi_queries *queries, int64_t at) {
    const int32_t from = queries->from[at], to = queries->to[at];
    if (from < 0 || from >= reach->nodes || to < 0 || to >= reach->nodes)
        return false;
    if (from >= reach->first && from < reach->end)
        queries->answers[at] = (reach->reflexive && from == to) ||
                               twi_column_reaches(reach, reach->column_of[from], reach->row_of[to]);
    return true;
}

typedef struct twi_reach_kernels {
    /* Computes the source range, and waits. A reflexive count leaves out the diagonal. */
    tw_status (*fill)(tw_context *context, const twi_reach *reach, int64_t *pairs);

    /* Counts the pairs of columns that are computed already, in the same way. */
    tw_status (*count)(tw_context *context, const twi_reach *reach, twi_weighting weighting,
                       int64_t *pairs);
    tw_status (*answer)(tw_context *context, const twi_reach *reach, twi_queries queries,
                        bool *all_nodes);

    /* Transposes the columns of the sources from `first` on into rows of the closure's matrix. */
    tw_status (*write_rows)(tw_context *context, const twi_reach *reach, int64_t first,
                            tw_bits rows);

    /* Writes the transpose of a graph's matrix, with or without adding the identity. */
    tw_status (*mark_edges)(tw_context *context, tw_csr graph, bool with_identity, tw_bits bits);

    /* On a GPU, fills in `descendants`, and narrows the chunks' edges. */
    tw_status (*close_chunks)(tw_context *context, const twi_reach *reach);
} twi_reach_kernels;

extern const twi_reach_kernels TWI_GPU_REACH;

#ifdef __cplusplus
}
#endif

#endif
