/* Gives a strip's sources their columns, on the host, and has the device work them out. */
#include <string.h>

#include "cpu/processor.h"
#include "graph/closure.h"

/* A shared column is counted bit by bit, which costs a word's worth of the others. */
enum { SMALLEST_SHARER = 64 };

static int32_t find_column(tw_closure *closure, int32_t row) {
    twi_reach *host = &closure->host;
    if (host->steps == 0 || host->rows.indptr[row] == host->rows.indptr[row + 1])
        return TWI_NO_COLUMN;
    if (host->sizes[row] >= SMALLEST_SHARER) {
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

/* Stops before a source that would need one column too many. */
static void assign_columns(tw_closure *closure, int64_t first, int64_t end,
                           const uint64_t *wanted) {
    twi_reach *host = &closure->host;
    host->columns = 0;
    for (host->first = host->end = first; host->end < end; ++host->end) {
        const bool is_wanted = !wanted || twi_has_bit(wanted, host->end);
        host->column_of[host->end] =
            is_wanted ? find_column(closure, host->row_of[host->end]) : TWI_NO_COLUMN;
        if (host->columns > closure->most_columns) {
            --host->columns;
            break;
        }
    }
}

static tw_status send(tw_context *context, void *to, const void *from, int64_t bytes) {
    return to == from ? TW_OK : tw_copy(context, to, from, (size_t)bytes);
}

static tw_status fill_strip(tw_context *context, tw_closure *closure) {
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

tw_status twi_load_strip(tw_context *context, tw_closure *closure, int64_t first, int64_t end,
                         const uint64_t *wanted) {
    assign_columns(closure, first, end, wanted);
    TWI_TRY(fill_strip(context, closure));
    closure->pairs = wanted ? -1 : closure->pairs;
    return TW_OK;
}

static tw_status hold_columns(tw_context *context, twi_holdings *held, int device,
                              twi_reach *reach) {
    const int64_t room = twi_round_up(reach->nodes + 1, TWI_TILE_COLUMNS);
    TWI_TRY(TWI_HOLD(context, held, device, 3 * room + room / 32, reach->column_of));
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
        const tw_status status = TWI_HOLD(context, &closure->held, context->device,
                                          tiles * reach->tile_stride, reach->words);
        if (status == TW_OK)
            break;
        if (status != TW_ERROR_MEMORY || tiles <= 1)
            return status;
    }
    closure->most_columns = tiles * TWI_TILE_COLUMNS;
    return twi_on_gpu(context) ? TW_OK
                               : TWI_HOLD(context, &closure->held, TW_CPU,
                                          tiles * reach->rows.nodes, reach->touched);
}

tw_status twi_plan_strips(tw_context *context, tw_closure *closure, int64_t bytes) {
    twi_reach *reach = &closure->reach, *host = &closure->host;
    const int64_t rows = reach->rows.nodes;
    TWI_TRY(hold_columns(context, &closure->held, TW_CPU, host));
    if (twi_on_gpu(context))
        TWI_TRY(hold_columns(context, &closure->held, context->device, reach));
    else
        *reach = *host;
    TWI_TRY(TWI_HOLD(context, &closure->held, TW_CPU, rows, closure->column_of_row));
    memset(closure->column_of_row, 0, (size_t)rows * sizeof *closure->column_of_row);
    closure->most_columns = reach->nodes;
    assign_columns(closure, 0, reach->nodes, NULL);

    const int64_t row_bytes = 8 * TWI_TILE_WORDS + 1 + (reach->steps > 1 ? TWI_ROUND_BYTES : 0);
    const int64_t needed = twi_divide_up(host->columns, TWI_TILE_COLUMNS);
    int64_t tiles = twi_min(twi_max(bytes / (rows * row_bytes + 1), 1), needed);
    if (tiles < needed && !twi_on_gpu(context)) /* more would only take longer to fault in */
        tiles = twi_min(tiles, 4 * twi_thread_limit(context));
    TWI_TRY(hold_tiles(context, closure, tiles));
    return host->columns <= closure->most_columns ? fill_strip(context, closure) : TW_OK;
}
