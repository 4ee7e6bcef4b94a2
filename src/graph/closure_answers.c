/* The public queries of a closure. Each goes through as many source ranges as it needs. */
#include <inttypes.h>
#include <string.h>

#include "core/internal.h"
#include "graph/closure.h"

static tw_status check_sources(tw_context *context, const tw_closure *closure, int64_t first,
                               int64_t count) {
    if (!context)
        return TW_ERROR_ARGUMENT;
    if (!closure || closure->device != context->device) {
        twi_fail(context, TW_ERROR_ARGUMENT, "closure is NULL, or not on the context's device");
        return TW_ERROR_ARGUMENT;
    }
    if (first < 0 || count < 0 || count > closure->reach.nodes - first)
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "%" PRId64 " sources from %" PRId64 " are not within the %" PRId64 " nodes",
                        count, first, closure->reach.nodes);
    return TW_OK;
}

static bool holds_source(const tw_closure *closure, int64_t source) {
    return !closure->is_partial && source >= closure->reach.first && source < closure->reach.end;
}

int tw_closure_is_whole(const tw_closure *closure) { return closure && closure->is_whole; }

bool tw_internal_closure_is_counted(const tw_closure *closure) {
    return closure->is_whole || closure->search.starts;
}

/* A source range that has to be computed extends to `horizon`, for the calls that follow. */
static tw_status write_rows(tw_context *context, tw_closure *closure, int64_t first, tw_bits rows,
                            int64_t horizon) {
    if (closure->search.starts)
        return twi_search_rows(context, &closure->search, first, rows);
    for (const int64_t end = first + rows.rows; first < end; first += rows.rows) {
        if (!holds_source(closure, first))
            TWI_TRY(twi_load_source_range(context, closure, first, horizon, NULL));
        rows.rows = twi_min(end, closure->reach.end) - first;
        TWI_TRY(twi_reach_kernels_of(context)->write_rows(context, &closure->reach, first, rows));
        rows.words += rows.rows * rows.stride;
    }
    return TW_OK;
}

/* Fills the row range with as many rows from `first` up to `end` as fit. */
static tw_status fill_row_range(tw_context *context, tw_closure *closure, int64_t first,
                                int64_t end, tw_bits *rows) {
    twi_row_range *row_range = &closure->row_range;
    const int64_t words = row_range->room.rows * row_range->room.stride;
    if (!row_range->room.words)
        TWI_TRY(TWI_ALLOCATE(context, &closure->held, context->device,
                             words + row_range->room.rows + 1, row_range->room.words));
    row_range->starts = (int64_t *)row_range->room.words + words;
    row_range->rows = row_range->pairs = 0;
    *rows = row_range->room;
    rows->rows = twi_min(rows->rows, end - first);
    return write_rows(context, closure, first, *rows, end);
}

static tw_status count_row_range(tw_context *context, tw_closure *closure, int64_t first,
                                 int64_t end, int64_t *sources, int64_t *pairs) {
    tw_bits rows;
    TWI_TRY(fill_row_range(context, closure, first, end, &rows));
    *sources = rows.rows;
    return twi_bit_kernels_of(context)->count(context, rows, closure->row_range.starts, pairs);
}

tw_status tw_closure_count(tw_context *context, tw_closure *closure, int64_t first, int64_t end,
                           int64_t *pairs) {
    TWI_TRY(check_sources(context, closure, first, first < 0 || end < 0 ? -1 : end - first));
    if (!pairs)
        return twi_fail(context, TW_ERROR_ARGUMENT, "pairs is NULL");
    if (closure->search.starts) {
        *pairs = closure->search.starts[end] - closure->search.starts[first];
        return TW_OK;
    }
    if (closure->is_whole && (closure->is_dense || end - first < closure->reach.nodes))
        return twi_count_whole(context, closure, first, end, pairs);
    *pairs = closure->is_whole ? closure->pairs : 0;
    for (int64_t sources, some; !closure->is_whole && first < end; first += sources, *pairs += some)
        TWI_TRY(twi_count_source_range(context, closure, first, end, &sources, &some));
    return tw_context_synchronize(context);
}

static tw_status answer(tw_context *context, const twi_reach *reach, twi_queries queries) {
    bool all_nodes;
    TWI_TRY(twi_reach_kernels_of(context)->answer(context, reach, queries, &all_nodes));
    return all_nodes
               ? TW_OK
               : twi_fail(context, TW_ERROR_ARGUMENT,
                          "a pair names a node that is outside 0 to %" PRId64, reach->nodes - 1);
}

/* Only the sources that are asked about get columns. */
static tw_status answer_by_source_ranges(tw_context *context, twi_allocations *held,
                                         tw_closure *closure, twi_queries queries) {
    const int64_t nodes = closure->reach.nodes;
    const int32_t *sources = queries.from;
    uint64_t *wanted;
    TWI_TRY(TWI_TO_HOST(context, held, queries.count, sources));
    TWI_TRY(TWI_ALLOCATE(context, held, TW_CPU, twi_words_for(nodes), wanted));
    memset(wanted, 0, (size_t)twi_words_for(nodes) * sizeof *wanted);
    for (int64_t at = 0; at < queries.count; ++at)
        twi_set_bit(wanted, sources[at]);
    for (int64_t first = 0; first < nodes; first = closure->reach.end) {
        TWI_TRY(twi_load_source_range(context, closure, first, nodes, wanted));
        TWI_TRY(answer(context, &closure->reach, queries));
    }
    return TW_OK;
}

tw_status tw_closure_reaches(tw_context *context, tw_closure *closure, int64_t count,
                             const int32_t *from, const int32_t *to, uint8_t *answers) {
    TWI_TRY(check_sources(context, closure, 0, 0));
    if (count < 0)
        return twi_fail(context, TW_ERROR_ARGUMENT, "the count %" PRId64 " is negative", count);
    TWI_TRY(twi_check_array(context, from, count, sizeof *from, "from"));
    TWI_TRY(twi_check_array(context, to, count, sizeof *to, "to"));
    TWI_TRY(twi_check_array(context, answers, count, sizeof *answers, "answers"));
    const twi_queries queries = {count, from, to, answers};
    TWI_TRY(answer(context, &(twi_reach){.nodes = closure->reach.nodes}, queries)); /* checks */
    if (closure->is_whole || count == 0)
        return answer(context, &closure->reach, queries);
    twi_allocations held = {0};
    const tw_status status = closure->search.starts
                                 ? twi_search_answers(context, &closure->search, &held, queries)
                                 : answer_by_source_ranges(context, &held, closure, queries);
    twi_release(context, &held);
    return status;
}

/* Advances the row range until it holds that pair, or has passed the last. */
static tw_status seek_pair(tw_context *context, tw_closure *closure, int64_t pair) {
    twi_row_range *row_range = &closure->row_range;
    if (pair < row_range->before)
        row_range->first = row_range->rows = row_range->before = row_range->pairs = 0;
    while (pair >= row_range->before + row_range->pairs &&
           row_range->first + row_range->rows < closure->reach.nodes) {
        int64_t rows, pairs;
        row_range->first += row_range->rows;
        row_range->before += row_range->pairs;
        row_range->rows = row_range->pairs = 0;
        TWI_TRY(count_row_range(context, closure, row_range->first, closure->reach.nodes, &rows,
                                &pairs));
        row_range->rows = rows;
        row_range->pairs = pairs;
    }
    return TW_OK;
}

tw_status tw_closure_pairs(tw_context *context, tw_closure *closure, int64_t skipped, int64_t room,
                           int32_t *from, int32_t *to, int64_t *listed) {
    TWI_TRY(check_sources(context, closure, 0, 0));
    if (!listed || skipped < 0 || room < 0)
        return twi_fail(context, TW_ERROR_ARGUMENT, "listed is NULL, or skipped or room negative");
    TWI_TRY(twi_check_array(context, from, room, sizeof *from, "from"));
    TWI_TRY(twi_check_array(context, to, room, sizeof *to, "to"));
    if (closure->search.starts) {
        *listed = twi_max(twi_min(room, closure->search.starts[closure->reach.nodes] - skipped), 0);
        return twi_search_pairs(context, &closure->search, skipped, *listed, from, to);
    }
    const twi_row_range *row_range = &closure->row_range;
    for (*listed = 0; *listed < room;) {
        TWI_TRY(seek_pair(context, closure, skipped + *listed));
        const int64_t next = skipped + *listed - row_range->before,
                      count = twi_min(row_range->pairs - next, room - *listed);
        if (count <= 0)
            break;
        twi_listing listing = {row_range->room, row_range->starts,         next,
                               next + count,    (int32_t)row_range->first, from + *listed,
                               to + *listed};
        listing.bits.rows = row_range->rows;
        TWI_TRY(twi_bit_kernels_of(context)->list(context, &listing));
        *listed += count;
    }
    return tw_context_synchronize(context);
}

static tw_status check_width(tw_context *context, int64_t cols, int64_t nodes) {
    return cols == nodes
               ? TW_OK
               : twi_fail(context, TW_ERROR_ARGUMENT,
                          "the output has %" PRId64 " columns, but there are %" PRId64 " nodes",
                          cols, nodes);
}

tw_status tw_closure_to_bits(tw_context *context, tw_closure *closure, int64_t first,
                             tw_bits rows) {
    TWI_TRY(twi_check_bits(context, rows, "rows"));
    TWI_TRY(check_sources(context, closure, first, rows.rows));
    TWI_TRY(check_width(context, rows.cols, closure->reach.nodes));
    TWI_TRY(write_rows(context, closure, first, rows, first + rows.rows));
    return tw_context_synchronize(context);
}

tw_status tw_closure_to_dense(tw_context *context, tw_closure *closure, int64_t first,
                              tw_view rows) {
    twi_dense dense;
    TWI_TRY(check_sources(context, closure, 0, 0));
    TWI_TRY(twi_boolean_output(context, &rows, "rows", &dense));
    TWI_TRY(check_sources(context, closure, first, dense.rows));
    TWI_TRY(check_width(context, dense.cols, closure->reach.nodes));
    for (const int64_t end = first + dense.rows; first < end; first += dense.rows) {
        tw_bits bits;
        TWI_TRY(fill_row_range(context, closure, first, end, &bits));
        dense.rows = bits.rows;
        TWI_TRY(twi_bit_kernels_of(context)->unpack(context, bits, dense));
        dense.data = (uint8_t *)dense.data + dense.rows * dense.row_stride;
    }
    return tw_context_synchronize(context);
}

int64_t tw_closure_bytes(const tw_closure *closure) {
    return closure->held.bytes + closure->search.held.bytes;
}
