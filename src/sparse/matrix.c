/* A matrix's memory, and copies between devices. */
#include "sparse/matrix.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/host_memory.h"
#include "core/memory.h"

static tw_status new_matrix(tw_context *context, tw_sparse content, tw_sparse **matrix) {
    *matrix = malloc(sizeof **matrix);
    if (!*matrix) {
        twi_fail(context, TW_ERROR_MEMORY, "cannot allocate a matrix");
        return TW_ERROR_MEMORY;
    }
    **matrix = content;
    return TW_OK;
}

tw_status tw_internal_sparse_wrap(tw_context *context, tw_bsr arrays, tw_sparse **matrix) {
    return new_matrix(context, (tw_sparse){arrays, context->device, true}, matrix);
}

tw_status twi_sparse_create(tw_context *context, int device, const tw_bsr *like,
                            tw_sparse **matrix) {
    const tw_bsr empty = {.dtype = like->dtype,
                          .block_size = like->block_size,
                          .rows = like->rows,
                          .cols = like->cols};
    TWI_TRY(new_matrix(context, (tw_sparse){empty, device, false}, matrix));
    return twi_allocate_on(context, device, twi_indptr_bytes(like),
                           (void **)&(*matrix)->arrays.indptr);
}

tw_status twi_sparse_reserve_parts(tw_context *context, tw_sparse *matrix, int64_t blocks,
                                   bool with_values) {
    tw_bsr *arrays = &matrix->arrays;
    arrays->blocks = blocks;
    const int64_t value_bytes = with_values ? twi_value_bytes(arrays) : 0;
    const double bytes = (double)value_bytes + (double)twi_index_bytes(arrays);
    tw_status status = matrix->device != TW_CPU || twi_host_can_hold(bytes)
                           ? twi_allocate_on(context, matrix->device, value_bytes, &arrays->values)
                           : TW_ERROR_MEMORY;
    if (status == TW_OK)
        status = twi_allocate_on(context, matrix->device, twi_index_bytes(arrays),
                                 (void **)&arrays->indices);
    if (status != TW_ERROR_MEMORY)
        return status;
    const bool is_huge = bytes >= 0x1p40;
    return twi_fail(context, status,
                    "not enough memory: a matrix of %" PRId64 " blocks of size %d needs %.4g %s",
                    blocks, arrays->block_size, bytes / (is_huge ? 0x1p40 : 0x1p30),
                    is_huge ? "TiB" : "GiB");
}

static tw_status copy_arrays(tw_context *context, const tw_bsr *to, const tw_bsr *from) {
    TWI_TRY(tw_copy(context, to->indptr, from->indptr, (size_t)twi_indptr_bytes(from)));
    TWI_TRY(tw_copy(context, to->indices, from->indices, (size_t)twi_index_bytes(from)));
    if (from->values)
        TWI_TRY(tw_copy(context, to->values, from->values, (size_t)twi_value_bytes(from)));
    return tw_context_synchronize(context);
}

tw_status twi_sparse_copy(tw_context *context, const tw_sparse *from, int device,
                          tw_sparse **copy) {
    TWI_TRY(twi_sparse_create(context, device, &from->arrays, copy));
    TWI_TRY(
        twi_sparse_reserve_parts(context, *copy, from->arrays.blocks, from->arrays.values != NULL));
    if (twi_on_gpu(context) || from->device == TW_CPU)
        return copy_arrays(context, &(*copy)->arrays, &from->arrays);
    tw_context gpu = {.device = from->device}; /* a CPU context cannot reach the source */
    const tw_status status = copy_arrays(&gpu, &(*copy)->arrays, &from->arrays);
    return status == TW_OK ? TW_OK : twi_fail(context, status, "%s", gpu.message);
}

tw_status twi_sparse_deliver(tw_status status, tw_sparse *made, tw_sparse **result) {
    *result = status == TW_OK ? made : NULL;
    if (status != TW_OK)
        tw_sparse_destroy(made);
    return status;
}

tw_status twi_sparse_on(tw_context *context, const tw_sparse *from, int device,
                        tw_sparse **matrix) {
    return from->device == device
               ? new_matrix(context, (tw_sparse){from->arrays, device, true}, matrix)
               : twi_sparse_copy(context, from, device, matrix);
}

tw_status twi_sparse_finish(tw_context *context, tw_status status, tw_sparse *made,
                            tw_sparse **result) {
    if (status == TW_OK && (made->borrowed || made->device != context->device)) {
        tw_sparse *original = made;
        made = NULL;
        status = twi_sparse_copy(context, original, context->device, &made);
        twi_sparse_release(context, original);
    }
    return twi_sparse_deliver(twi_finish(context, status, &(twi_allocations){0}), made, result);
}

void twi_sparse_release(tw_context *context, tw_sparse *matrix) {
    if (matrix && !matrix->borrowed) {
        twi_free_async(context, matrix->device, matrix->arrays.indptr);
        twi_free_async(context, matrix->device, matrix->arrays.indices);
        twi_free_async(context, matrix->device, matrix->arrays.values);
    }
    free(matrix);
}

tw_status tw_internal_sparse_move(tw_context *context, tw_sparse *matrix, tw_bsr to) {
    const tw_status status = copy_arrays(context, &to, &matrix->arrays);
    twi_sparse_release(context, matrix);
    return status;
}

void tw_sparse_destroy(tw_sparse *matrix) {
    if (matrix && !matrix->borrowed) {
        twi_free_on(matrix->device, matrix->arrays.indptr);
        twi_free_on(matrix->device, matrix->arrays.indices);
        twi_free_on(matrix->device, matrix->arrays.values);
    }
    free(matrix);
}

tw_bsr tw_internal_sparse_release(tw_sparse *matrix) {
    const tw_bsr arrays = matrix->arrays;
    free(matrix);
    return arrays;
}

int tw_sparse_device(const tw_sparse *matrix) { return matrix ? matrix->device : TW_CPU; }

tw_bsr tw_sparse_arrays(const tw_sparse *matrix) { return matrix ? matrix->arrays : (tw_bsr){0}; }
