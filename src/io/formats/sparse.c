#include "io/formats/sparse.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

#include "core/internal.h"
#include "sparse/bsr.h"

tw_view twi_view_of(const twi_array *array) {
    const int64_t cols = array->rank > 1 ? array->shape[1] : 1;
    return (tw_view){array->data, twi_dtype_of(array->type), 2, {array->shape[0], cols}, {cols, 1}};
}

bool twi_succeeded(tw_status status, const tw_context *context, const char *name,
                   twi_error *error) {
    return status == TW_OK ||
           TWI_RAISE(error, status == TW_ERROR_ARGUMENT ? TWI_BAD_INPUT : TWI_NO_MEMORY, "%s: %s",
                     name, context ? tw_context_message(context) : tw_status_name(status));
}

static twi_block_list list_of(const twi_array *array) {
    char *data = array->data;
    twi_block_list list = {
        .arrays = {.rows = array->shape[0], .cols = array->shape[1], .blocks = array->entries}};
    const bool has_records = array->block_size > 0;
    const int index_size = has_records ? sizeof(int32_t) : sizeof(int64_t);
    list.arrays.dtype = has_records ? twi_dtype_of(array->type) : TW_F64;
    list.arrays.block_size = has_records ? array->block_size : 1;
    list.arrays.values = data ? data + 2 * index_size : NULL;
    list.value_stride = 2 * index_size + twi_parts(array->type) * twi_block_bytes(&list.arrays);
    list.rows = (twi_index_list){data, index_size, list.value_stride};
    list.cols = (twi_index_list){data ? data + index_size : NULL, index_size, list.value_stride};
    list.repeats_add = !has_records;
    _Static_assert(offsetof(twi_entry, value) == 2 * sizeof(int64_t) &&
                       sizeof(twi_entry) == sizeof(twi_real_entry) + sizeof(double),
                   "an entry is a record too");
    return list;
}

bool twi_array_to_sparse(twi_array *array, tw_context *context, const char *name,
                         tw_sparse **matrix, twi_error *error) {
    bool ok;
    if (array->type.kind == 'c') {
        ok = TWI_RAISE(error, TWI_BAD_INPUT,
                       "%s: the values are complex: " TWI_NO_COMPLEX_SPARSE
                       "; tilework convert can make the matrix a dense .npy array",
                       name);
    } else if (array->sparse) {
        const twi_block_list list = list_of(array);
        ok = twi_succeeded(tw_internal_sparse_assemble(context, &list, matrix), context, name,
                           error) &&
             twi_sparse_recast(matrix, context, twi_dtype_of(array->type), list.arrays.block_size,
                               name, error);
    } else {
        ok = twi_array_to_dense(array, twi_promoted(array->type, array->type), name, error) &&
             twi_succeeded(tw_sparse_from_dense(context, twi_view_of(array), 1, matrix), context,
                           name, error);
    }
    if (!ok && array->block_size && strstr(tw_context_message(context), "padding"))
        twi_error_set(error, TWI_BAD_INPUT,
                      "%s: %s; tilework convert --clear-padding drops such values", name,
                      tw_context_message(context));
    twi_array_free(array);
    return ok;
}

/* Repeated entries add up in each part first. Listed zeros are stored, so the two patterns agree.
 */
bool twi_array_to_sparse_pattern(twi_array *array, tw_context *context, const char *name,
                                 tw_sparse **matrix, twi_error *error) {
    if (array->type.kind != 'c')
        return twi_array_to_sparse(array, context, name, matrix, error);
    twi_block_list list = list_of(array);
    tw_sparse *imaginary = NULL;
    tw_status status = tw_internal_sparse_assemble(context, &list, matrix);
    list.arrays.values = array->data ? (double *)list.arrays.values + 1 : NULL;
    if (status == TW_OK)
        status = tw_internal_sparse_assemble(context, &list, &imaginary);
    const tw_bsr re = tw_sparse_arrays(*matrix), im = tw_sparse_arrays(imaginary);
    for (int64_t at = 0; status == TW_OK && at < re.blocks; ++at)
        ((double *)re.values)[at] = hypot(((double *)re.values)[at], ((double *)im.values)[at]);
    tw_sparse_destroy(imaginary);
    twi_array_free(array);
    return twi_succeeded(status, context, name, error);
}

bool twi_sparse_recast(tw_sparse **matrix, tw_context *context, tw_dtype dtype, int block_size,
                       const char *name, twi_error *error) {
    const tw_bsr arrays = tw_sparse_arrays(*matrix);
    if (arrays.dtype == dtype && arrays.block_size == block_size &&
        tw_sparse_device(*matrix) == tw_context_device(context))
        return true;
    tw_sparse *old = *matrix;
    const tw_status status = tw_sparse_convert(context, old, dtype, block_size, matrix);
    tw_sparse_destroy(old);
    return twi_succeeded(status, context, name, error);
}

static bool list_entries(const tw_bsr *csr, twi_array *array, const char *name, twi_error *error) {
    const int64_t bytes = twi_product(csr->blocks, sizeof(twi_real_entry));
    int64_t capacity = 0;
    *array = (twi_array){.type = twi_type_of(TW_F64),
                         .rank = 2,
                         .shape = {csr->rows, csr->cols},
                         .sparse = true,
                         .entries = csr->blocks};
    if (!twi_array_grow(array, &capacity, bytes, bytes, name, error))
        return false;
    for (int64_t row = 0; row < csr->rows; ++row)
        for (int64_t at = csr->indptr[row]; at < csr->indptr[row + 1]; ++at)
            ((twi_real_entry *)array->data)[at] =
                (twi_real_entry){row, csr->indices[at], ((const double *)csr->values)[at]};
    return true;
}

bool twi_array_list_entries(twi_array *array, const char *name, twi_error *error) {
    tw_context *context;
    tw_sparse *matrix = NULL;
    bool ok = twi_succeeded(tw_context_create(TW_CPU, &context), NULL, name, error) &&
              twi_array_to_sparse(array, context, name, &matrix, error) &&
              twi_sparse_recast(&matrix, context, TW_F64, 1, name, error);
    const tw_bsr csr = tw_sparse_arrays(matrix);
    ok = ok && list_entries(&csr, array, name, error);
    tw_sparse_destroy(matrix);
    tw_context_destroy(context);
    return ok;
}
