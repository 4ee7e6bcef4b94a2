/* Divides the rows of a condensation into the stages that a GPU's block goes through. */
#include "graph/closure.h"

/* A chunk takes about as long as a few levels, and finding its descendants as long as a hundred. */
enum { FEWEST_LEVELS_IN_CHUNK = 8, FEWEST_LEVELS_FOR_CHUNKS = 128 };

/* The level after the stage that starts with this one. */
static int64_t end_of_stage(const twi_order *order, int64_t level) {
    int64_t end = level + 1;
    while (order->levels >= FEWEST_LEVELS_FOR_CHUNKS && end < order->levels &&
           order->level_starts[end + 1] - order->level_starts[level] <= TWI_CHUNK_ROWS)
        ++end;
    return end - level >= FEWEST_LEVELS_IN_CHUNK ? end : level + 1;
}

/* Returns the number of rows in chunks. */
static int32_t list_stages(const twi_order *order, const int64_t *indptr, twi_stage *stages) {
    int32_t chunked = 0;
    for (int64_t level = 0, next; level < order->levels; level = next) {
        next = end_of_stage(order, level);
        const int32_t first = (int32_t)order->level_starts[level],
                      end = (int32_t)order->level_starts[next];
        const bool is_chunk = next > level + 1;
        *stages++ = (twi_stage){first, end, (uint32_t)indptr[first], (uint32_t)indptr[end],
                                is_chunk ? chunked : TWI_NO_CHUNK};
        chunked += is_chunk ? end - first : 0;
    }
    return chunked;
}

tw_status twi_plan_stages(tw_context *context, tw_closure *closure, int64_t *bytes) {
    twi_reach *reach = &closure->reach;
    twi_allocations *scratch = &closure->condensed.scratch;
    twi_order order = closure->condensed.order;
    *bytes = 0;
    if (order.levels == 0)
        return TW_OK;
    TWI_TRY(TWI_TO_HOST(context, scratch, order.levels + 1, order.level_starts));
    for (int64_t level = 0; level < order.levels; level = end_of_stage(&order, level))
        ++reach->stage_count;
    TWI_TRY(TWI_ALLOCATE(context, scratch, TW_CPU, reach->stage_count, reach->stages));
    const int64_t chunked = list_stages(&order, closure->host.rows.indptr, reach->stages);
    TWI_TRY(TWI_TO_DEVICE(context, &closure->held, reach->stage_count, reach->stages));
    if (chunked == 0)
        return TW_OK;
    *bytes = chunked * TWI_CHUNK_ROWS / 8;
    TWI_TRY(TWI_ALLOCATE(context, &closure->held, context->device, chunked * TWI_CHUNK_ROWS / 32,
                         reach->descendants));
    return twi_reach_kernels_of(context)->close_chunks(context, reach);
}
