/* Assigns columns to a range of sources, on the host, and has the device compute them. */
#include <string.h>

#include "cpu/processor.h"
#include "graph/closure.h"

static int32_t find_column(tw_closure *closure, int32_t row, bool is_shared) {
    twi_reach *host = &closure->host;
    if (host->steps == 0 || host->rows.indptr[row] == host->rows.indptr[row + 1])
        return TWI_NO_COLUMN;
    if (is_shared || host->sizes[row] >= TWI_SMALLEST_SHARER) {
        const int32_t column = closure->column_of_row[row];
        if (column < host->columns && host->row_of_column[column] == row) {
            ++host->weights[column];
            twi_set_bit(host->shared, column);
            return column;
        }
        closure->column_of_row[row] = (int32_t)host->columns;
    }
    if (host->columns % TWI_TILE_COLUMNS == 0)
        memset(host->shared + host->columns / 64, 0, TWI_TILE_WORDS * sizeof *host->shared);
    host->row_of_column[host->columns] = row;
    host->weights[host->columns] = 1;
    return (int32_t)host->columns++;
}

/* Successors come after their rows, so a loop is a row's first edge. */
static bool has_loop(tw_csr rows, int32_t row) {
    return rows.indptr[row] < rows.indptr[row + 1] && rows.indices[rows.indptr[row]] == row;
}

/* The pairs of a source on a chain that the column of the chain's end does not count. */
static int64_t pairs_on_chain(const twi_reach *host, int32_t row, twi_chain chain) {
    return chain.nodes +
           (host->reflexive ? 0 : has_loop(host->rows, row) - has_loop(host->rows, chain.end));
}

/* Stops before a source that would need one column too many. Returns the pairs along any chains. */
static int64_t assign_columns(tw_closure *closure, int64_t first, int64_t end,
                              const uint64_t *wanted, const twi_chain *chains) {
    twi_reach *host = &closure->host;
    int64_t pairs = host->columns = 0;
    for (host->first = host->end = first; host->end < end; ++host->end) {
        const int32_t row = host->row_of[host->end];
        const bool is_chained = chains && chains[row].nodes >= TWI_SMALLEST_SHARER;
        host->column_of[host->end] =
            !wanted || twi_has_bit(wanted, host->end)
                ? find_column(closure, is_chained ? chains[row].end : row, is_chained)
                : TWI_NO_COLUMN;
        if (host->columns > closure->most_columns) {
            --host->columns;
            break;
        }
        pairs += is_chained ? pairs_on_chain(host, row, chains[row]) : 0;
    }
    return pairs;
}

static tw_status send(tw_context *context, void *to, const void *from, int64_t bytes) {
    return to == from ? TW_OK : tw_copy(context, to, from, (size_t)bytes);
}

static tw_status fill_source_range(tw_context *context, tw_closure *closure) {
    const twi_reach *host = &closure->host;
    twi_reach *reach = &closure->reach;
    const int64_t first = host->first, columns = reach->columns = host->columns;
    reach->first = reach->end = closure->pairs = 0; /* until it is whole */
    TWI_TRY(
        send(context, reach->column_of + first, host->column_of + first, 4 * (host->end - first)));
    TWI_TRY(send(context, reach->row_of_column, host->row_of_column, 4 * columns));
    TWI_TRY(send(context, reach->weights, host->weights, 4 * columns));
    TWI_TRY(
        send(context, reach->shared, host->shared, twi_round_up(columns, TWI_TILE_COLUMNS) / 8));
    if (columns > 0)
        TWI_TRY(twi_reach_kernels_of(context)->fill(context, reach, &closure->pairs));
    reach->first = first;
    reach->end = host->end;
    closure->pairs += reach->reflexive ? reach->end - first : 0;
    return TW_OK;
}

tw_status twi_load_source_range(tw_context *context, tw_closure *closure, int64_t first,
                                int64_t end, const uint64_t *wanted) {
    assign_columns(closure, first, end, wanted, NULL);
    closure->is_partial = wanted;
    return fill_source_range(context, closure);
}

static tw_status find_chains(tw_context *context, tw_closure *closure) {
    twi_reach *host = &closure->host;
    int32_t *heads = closure->reach.rows.indices;
    TWI_TRY(TWI_TO_HOST(context, &closure->held, host->rows.edges, heads));
    host->rows.indices = heads;
    TWI_TRY(TWI_ALLOCATE(context, &closure->held, TW_CPU, host->rows.nodes, closure->chains));
    for (int32_t row = (int32_t)host->rows.nodes - 1; row >= 0; --row) {
        const int64_t first = host->rows.indptr[row] + has_loop(host->rows, row);
        twi_chain chain = {row, 0};
        if (first + 1 == host->rows.indptr[row + 1]) {
            chain = closure->chains[heads[first]];
            chain.nodes += host->sizes[row];
        }
        closure->chains[row] = chain;
    }
    return TW_OK;
}

tw_status twi_count_source_range(tw_context *context, tw_closure *closure, int64_t first,
                                 int64_t end, int64_t *sources, int64_t *pairs) {
    if (closure->reach.steps == TW_ANY_STEPS && !closure->chains)
        TWI_TRY(find_chains(context, closure));
    *pairs = assign_columns(closure, first, end, NULL, closure->chains);
    closure->is_partial = true;
    TWI_TRY(fill_source_range(context, closure));
    *sources = closure->reach.end - first;
    *pairs += closure->pairs;
    return TW_OK;
}

static tw_status hold_columns(tw_context *context, twi_allocations *held, int device,
                              twi_reach *reach) {
    const int64_t room = twi_round_up(reach->nodes + 1, TWI_TILE_COLUMNS);
    TWI_TRY(TWI_ALLOCATE(context, held, device, 3 * room + room / 32, reach->column_of));
    reach->row_of_column = reach->column_of + room;
    reach->weights = reach->row_of_column + room;
    reach->shared = (uint64_t *)(reach->weights + room);
    return TW_OK;
}

/* Takes memory for that many tiles, or for fewer if it must. */
static tw_status hold_tiles(tw_context *context, tw_closure *closure, int64_t tiles) {
    twi_reach *reach = &closure->reach;
    reach->row_stride = TWI_TILE_WORDS;
    reach->tile_stride = TWI_TILE_WORDS * reach->rows.nodes;
    for (;; tiles /= 2) {
        const tw_status status = TWI_ALLOCATE(context, &closure->held, context->device,
                                              tiles * reach->tile_stride, reach->words);
        if (status == TW_OK)
            break;
        if (status != TW_ERROR_MEMORY || tiles <= 1)
            return status;
    }
    closure->most_columns = tiles * TWI_TILE_COLUMNS;
    return twi_on_gpu(context) ? TW_OK
                               : TWI_ALLOCATE(context, &closure->held, TW_CPU,
                                              tiles * reach->rows.nodes, reach->touched);
}

tw_status twi_plan_source_ranges(tw_context *context, tw_closure *closure, int64_t bytes) {
    twi_reach *reach = &closure->reach, *host = &closure->host;
    const int64_t rows = reach->rows.nodes;
    TWI_TRY(hold_columns(context, &closure->held, TW_CPU, host));
    if (twi_on_gpu(context))
        TWI_TRY(hold_columns(context, &closure->held, context->device, reach));
    else
        *reach = *host;
    TWI_TRY(TWI_ALLOCATE(context, &closure->held, TW_CPU, rows, closure->column_of_row));
    memset(closure->column_of_row, 0, (size_t)rows * sizeof *closure->column_of_row);
    closure->most_columns = reach->nodes;
    assign_columns(closure, 0, reach->nodes, NULL, NULL);

    const int64_t row_bytes = 8 * TWI_TILE_WORDS + 1 + (reach->steps > 1 ? TWI_ROUND_BYTES : 0);
    const int64_t needed = twi_divide_up(host->columns, TWI_TILE_COLUMNS);
    int64_t tiles = twi_min(twi_max(bytes / (rows * row_bytes + 1), 1), needed);
    if (tiles < needed && !twi_on_gpu(context)) /* more would only take longer to fault in */
        tiles = twi_min(tiles, 4 * twi_thread_limit(context));
    TWI_TRY(hold_tiles(context, closure, tiles));
    closure->is_whole = host->columns <= closure->most_columns;
    return closure->is_whole ? fill_source_range(context, closure) : TW_OK;
}
