/* Transposes, and transposed patterns. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/memory.h"
#include "sparse/steps.h"

static tw_status make_room(tw_context *context, int device, const tw_bsr *from, bool with_values,
                           tw_sparse **made) {
    const tw_bsr like = twi_transposed_sizes(from);
    TWI_TRY(twi_sparse_create(context, device, &like, made));
    return twi_sparse_reserve_parts(context, *made, from->blocks, with_values);
}

tw_status tw_sparse_transpose(tw_context *context, const tw_sparse *matrix,
                              tw_sparse **transposed) {
    TWI_TRY(twi_check_source(context, matrix, transposed));
    const int device = twi_has_short_positions(matrix->arrays.blocks) ? context->device : TW_CPU;
    tw_sparse *from = NULL, *made = NULL;
    tw_status status = twi_sparse_on(context, matrix, device, &from);
    if (status == TW_OK)
        status = make_room(context, device, &from->arrays, true, &made);
    if (status == TW_OK)
        status = TWI_ON_DEVICE(device, twi_transpose)(
            context, &(twi_transposition){from->arrays, made->arrays, NULL});
    twi_sparse_release(context, from);
    return twi_sparse_finish(context, status, made, transposed);
}

static tw_status check_positions(tw_context *context, const tw_bsr *matrix) {
    return twi_has_short_positions(matrix->blocks)
               ? TW_OK
               : twi_fail(context, TW_ERROR_ARGUMENT,
                          "a transposed pattern has fewer than 2^32 blocks, not %" PRId64
                          "; transpose the matrix instead",
                          matrix->blocks);
}

tw_status tw_internal_sparse_transpose(tw_context *context, tw_bsr from, tw_bsr to,
                                       uint32_t *positions) {
    TWI_TRY(check_positions(context, &from));
    if (!positions)
        return TWI_ON_DEVICE(context->device, twi_transpose)(context,
                                                             &(twi_transposition){from, to, NULL});
    if (tw_internal_is_capturing(context))
        return twi_fail(context, TW_ERROR_ARGUMENT,
                        "the transposed pattern cannot be made while a graph is being captured; "
                        "run the product once before");
    TWI_TRY(TWI_ON_DEVICE(context->device,
                          twi_transpose)(context, &(twi_transposition){from, to, positions}));
    return tw_context_synchronize(context);
}

static tw_status make_pattern(tw_context *context, const tw_bsr *a, tw_transposed_pattern *made) {
    TWI_TRY(check_positions(context, a));
    TWI_TRY(make_room(context, context->device, a, false, &made->matrix));
    TWI_TRY(twi_allocate_on(context, context->device,
                            twi_max(a->blocks, 1) * (int64_t)sizeof *made->positions,
                            (void **)&made->positions));
    return tw_internal_sparse_transpose(context, *a, made->matrix->arrays, made->positions);
}

tw_status tw_transposed_pattern_create(tw_context *context, const tw_sparse *a,
                                       tw_transposed_pattern **pattern) {
    if (pattern)
        *pattern = NULL;
    TWI_TRY(twi_check_matrix(context, a, "a"));
    if (!pattern)
        return twi_fail(context, TW_ERROR_ARGUMENT, "pattern is NULL");
    tw_transposed_pattern *made = calloc(1, sizeof *made);
    if (!made)
        return twi_fail(context, TW_ERROR_MEMORY, "cannot allocate a pattern");
    const tw_status status = make_pattern(context, &a->arrays, made);
    if (status == TW_OK)
        *pattern = made;
    else
        tw_transposed_pattern_destroy(made);
    return status;
}

void tw_transposed_pattern_destroy(tw_transposed_pattern *pattern) {
    if (pattern && pattern->matrix) {
        twi_free_on(pattern->matrix->device, pattern->positions);
        tw_sparse_destroy(pattern->matrix);
    }
    free(pattern);
}
